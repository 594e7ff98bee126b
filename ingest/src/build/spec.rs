//! Completes a pod's rules with its labels, its annotations and the objects that it names.

use stowage_solver::model::{
    CardRequest, CardShare, ClaimRequest, Effect, Labels, NodeSelector, NodeSelectorTerm, Operator,
    PodDeviceClaim, PodSpec, PodVolume, Requirement, Selector, Text,
};

use super::admission::{extend_without_repeats, toleration};
use super::{Catalog, Standing};
use crate::kube::PodEntry;
use crate::kube::cards::CardDialect;
use crate::kube::pod::{ClaimSource, LabelKeys, Meta, Rules, Size, Volume};
use crate::kube::storage::{ClaimTemplate, Class};

/// A pod as its controller will make it.
pub(super) struct Draft<'a> {
    pub(super) meta: &'a Meta,
    pub(super) rules: &'a Rules,
    pub(super) size: &'a Size,
    pub(super) labels: &'a Labels,
    /// Volumes that replace those of the same name.
    pub(super) volumes: &'a [(Text, PodVolume)],
    pub(super) standing: Standing,
}

impl Draft<'_> {
    pub(super) fn spec(&self, catalog: &Catalog) -> PodSpec {
        let mut spec = self.rules.spec.clone();
        spec.lowest_memory_limit = self.size.lowest_memory_limit;
        spec.safe_to_evict = self.meta.safe_to_evict;
        if let Some((key, seconds)) = self.meta.opt_out.clone() {
            (spec.opt_out, spec.opt_out_seconds) = (Some(key), seconds);
        }
        if let (Some(node), Standing::Running) = (&self.meta.steered_to, self.standing) {
            unsteer(&mut spec, node);
        }
        spec.cards = self.cards(catalog);
        if let Some(key) = self.meta.cards.unmodelled(&self.size.cards) {
            spec.blocked = Some(format!("its annotation {key} is not modelled").into());
        }
        self.add_peer_rules(&mut spec);
        self.add_volumes(&mut spec, catalog);
        self.add_device_claims(&mut spec, catalog);
        spec
    }

    fn add_peer_rules(&self, spec: &mut PodSpec) {
        for affinity in &self.rules.affinity {
            let mut term = affinity.term.clone();
            if term.namespaces.is_empty() && term.namespace_selector.is_none() {
                term.namespaces.push(self.meta.namespace.clone());
            }
            // The API server merged the keys when it created the pod, whose labels may have changed since.
            let mut tests = self.label_tests(&affinity.keys);
            let merged = |test: &Requirement| {
                term.selector
                    .requirements
                    .iter()
                    .any(|old| (&old.key, old.operator) == (&test.key, test.operator))
            };
            tests.retain(|test| self.standing == Standing::Manifest || !merged(test));
            narrow(&mut term.selector, tests);
            // Some releases of kube-scheduler test an arriving pod's selector against no labels at all.
            if affinity.repels && affinity.weight.is_none() && self.standing != Standing::Running {
                let selector = term.namespace_selector.as_mut().filter(|it| it.matches(&Labels::default()));
                selector.into_iter().for_each(|selector| selector.requirements.clear());
            }
            match (affinity.weight, affinity.repels) {
                (None, false) => spec.pod_affinity.push(term),
                (None, true) => spec.pod_anti_affinity.push(term),
                (Some(weight), repels) => {
                    spec.preferences.pods.push((if repels { -weight } else { weight }, term))
                }
            }
        }
        for (spread, keys, required) in &self.rules.spread {
            let list = if *required { &mut spec.spread } else { &mut spec.preferences.spread };
            narrow(&mut list.push_mut(spread.clone()).selector, self.label_tests(keys));
        }
    }

    fn label_tests(&self, keys: &LabelKeys) -> Vec<Requirement> {
        let keys = (keys.same.iter().map(|key| (key, Operator::In)))
            .chain(keys.different.iter().map(|key| (key, Operator::NotIn)));
        keys.filter_map(|(key, operator)| {
            Some(Requirement::new(key.clone(), operator, [self.labels.get(key)?.clone()]))
        })
        .collect()
    }

    fn add_volumes(&self, spec: &mut PodSpec, catalog: &Catalog) {
        spec.volumes.reserve_exact(self.rules.volumes.len() + self.volumes.len());
        let stands = |name: &Text| !self.volumes.iter().any(|(replaced, _)| replaced == name);
        for (name, volume) in self.rules.volumes.iter().filter(|(name, _)| stands(name)) {
            match volume {
                Volume::Known(volume) => spec.volumes.push(volume.clone()),
                Volume::Ephemeral(claim) if self.standing == Standing::Manifest => {
                    spec.volumes.push(PodVolume::NewClaim(new_claim(claim, catalog)));
                }
                Volume::Ephemeral(_) => spec.volumes.push(PodVolume::Ephemeral(name.clone())),
                Volume::Local => spec.local_data |= !self.meta.expendable_volumes.contains(name),
            }
        }
        spec.volumes.extend(self.volumes.iter().map(|(_, volume)| volume.clone()));
    }

    fn add_device_claims(&self, spec: &mut PodSpec, catalog: &Catalog) {
        let namespace = &*self.meta.namespace;
        spec.device_claims = catalog.device_resources.claims(&self.size.requests);
        for source in &self.rules.device_claims {
            let known = match source {
                ClaimSource::Claim(name) | ClaimSource::Own(name) => {
                    spec.device_claims.push(PodDeviceClaim::Claim(name.clone()));
                    catalog.device_claims.get(&(namespace, &**name)).copied()
                }
                ClaimSource::Template(name) => {
                    let template = catalog.device_claim_templates.get(&(namespace, &**name)).copied();
                    match template {
                        Some(template) if self.standing == Standing::Manifest => {
                            spec.device_claims
                                .push(PodDeviceClaim::NewClaim(template.claim.requirements.clone()));
                        }
                        Some(_) => {
                            spec.blocked = Some(
                                format!("its ResourceClaim from template {name} is not created yet").into(),
                            )
                        }
                        None => {
                            spec.blocked = Some(
                                format!("ResourceClaimTemplate {namespace}/{name} is not in the input")
                                    .into(),
                            )
                        }
                    }
                    template
                }
            };
            if let Some(field) = known.and_then(|claim| claim.unmodelled) {
                spec.blocked = Some(format!("its device claim uses `{field}`, which is not modelled").into());
            }
        }
    }

    fn cards(&self, catalog: &Catalog) -> Vec<CardRequest> {
        let hints = &self.meta.cards;
        let mut request = hints.request.clone();
        if hints.dialect == Some(CardDialect::Openb) {
            // Models match by substring, and here `A10` must not admit an `A100`.
            let looks_listed = |model: &&Text| request.models.iter().any(|listed| model.contains(&**listed));
            let is_other = |model: &&Text| !request.models.iter().any(|listed| listed.contains(&***model));
            request.excluded_models =
                catalog.card_models.iter().filter(looks_listed).filter(is_other).cloned().collect();
        }
        if hints.dialect.is_some() {
            return vec![request];
        }
        let is_plain = |asked: &CardRequest| asked.share == CardShare::WHOLE && asked.cores == 0;
        if request == CardRequest::default() && self.size.cards.iter().all(is_plain) {
            return Vec::new();
        }
        self.size.cards.iter().map(|asked| hints.restrict(asked)).collect()
    }
}

/// Why the scheduler holds a pod back whose status names a claim that was made for another pod.
pub(super) fn foreign_claim(pod: &PodEntry, catalog: &Catalog) -> Option<Text> {
    pod.parts.rules.device_claims.iter().filter(|_| pod.node.is_none()).find_map(|source| {
        let ClaimSource::Own(name) = source else { return None };
        let owner = &catalog.device_claims.get(&(&**pod.namespace(), &**name))?.owner_uid;
        (owner.is_none() || *owner != pod.uid)
            .then(|| format!("ResourceClaim {name} was not made for it").into())
    })
}

fn narrow(selector: &mut Selector, tests: Vec<Requirement>) {
    extend_without_repeats(&mut selector.requirements, tests);
}

pub(super) fn new_claim(template: &ClaimTemplate, catalog: &Catalog) -> ClaimRequest {
    let mut request = template.request.clone();
    if template.class == Class::Default {
        request.class = catalog.default_storage_class.clone();
    }
    request
}

/// Keeps a pod to one node, on top of its other rules.
pub(super) fn pin(spec: &mut PodSpec, node: &Text) {
    let anywhere = || NodeSelector { terms: vec![NodeSelectorTerm::default()] };
    for term in &mut spec.node_affinity.get_or_insert_with(anywhere).terms {
        term.names.push(Requirement::new("metadata.name", Operator::In, [node.clone()]));
    }
}

/// A pod with a `nodeName` goes past the scheduler, and so past cordons and `NoSchedule` taints.
pub(super) fn assign(spec: &mut PodSpec, node: &Text) {
    pin(spec, node);
    spec.tolerations.push(toleration("", Effect::NoSchedule));
    spec.for_default_scheduler = false;
}

/// Undoes the pin that steering gave a pod. Its replacement would not have it, so it may move.
fn unsteer(spec: &mut PodSpec, node: &Text) {
    let Some(affinity) = &mut spec.node_affinity else { return };
    let pin = Requirement::new("metadata.name", Operator::In, [node.clone()]);
    if affinity.terms.iter().all(|term| term.names.last() == Some(&pin)) {
        affinity.terms.iter_mut().for_each(|term| drop(term.names.pop()));
        if affinity.terms == [NodeSelectorTerm::default()] {
            spec.node_affinity = None;
        }
    }
}

/// Undoes the pin that a DaemonSet gives each of its pods.
pub(super) fn unpin(spec: &mut PodSpec) {
    let Some(affinity) = &mut spec.node_affinity else { return };
    affinity.terms.iter_mut().for_each(|term| term.names.clear());
    if affinity.terms.iter().any(|term| term.labels.requirements.is_empty()) {
        spec.node_affinity = None;
    }
}
