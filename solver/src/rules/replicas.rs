//! Keeps a long-running service off a single node and out of a single zone, though it does not ask.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::forms::Forms;
use crate::forms::tally::{Force, Law, Part, Tally};
use crate::model::{AffinityTerm, Cluster, Node, Owner, OwnerKind, Pod, Spread, Template, TemplateId};
use crate::tables::id::NONE;
use crate::tables::interner::Interner;
use crate::tables::lists::Lists;
use crate::tables::masks::{EVERYWHERE, MaskId};
use crate::tables::topology::{EACH_NODE, KeyId};

/// The label by which the cluster's nodes name their zone.
pub(crate) fn zone_label(cluster: &Cluster) -> Option<&'static str> {
    Node::ZONES.into_iter().find(|label| cluster.nodes.iter().any(|node| node.labels.get(label).is_some()))
}

/// Whether its pods are replicas of one another, and run until they are stopped.
pub(crate) fn is_service(template: &Template) -> bool {
    let Template { owner, spec, gang, restart_group, .. } = template;
    let lasts = |owner: &Owner| {
        matches!(owner.kind, OwnerKind::ReplicaSet | OwnerKind::StatefulSet | OwnerKind::Other)
    };
    owner.as_ref().is_some_and(lasts) && !spec.runs_to_completion && gang.is_none() && restart_group.is_none()
}

/// Numbers the services.
pub(crate) struct Services {
    by_template: Vec<u32>,
    pub(crate) count: usize,
}

impl Services {
    pub(crate) fn new<'a>(cluster: &'a Cluster) -> Self {
        let mut names = Interner::default();
        let number = |template: &'a Template| {
            let owner = template.owner.as_ref().filter(|_| is_service(template))?;
            let name = template.workload.as_ref().map_or(("", &*owner.name), |it| (&*it.kind, &*it.name));
            Some(names.intern((&*template.namespace, name)))
        };
        let by_template = cluster.templates.iter().map(number).map(|id| id.unwrap_or(NONE)).collect();
        Self { by_template, count: names.len() }
    }

    #[inline]
    pub(crate) fn of(&self, template: TemplateId) -> Option<usize> {
        Some(self.by_template[template.index()]).filter(|&id| id != NONE).map(|id| id as usize)
    }
}

pub(super) fn compile(forms: &mut Forms) {
    let cluster = forms.cluster;
    let Some(services) = forms.scope.keeps_availability.then(|| Services::new(cluster)) else { return };
    if forms.placed().all(|(id, _)| services.of(id).is_none()) {
        return;
    }
    // Moving a pod that is not ready takes nothing from its service.
    let moves_pods = forms.scope.moves_pods;
    let serves = |pod: &Pod| !(pod.terminating || (pod.unready && moves_pods));
    let service_of = |pod: &Pod| services.of(cluster[pod.shape].template).filter(|_| serves(pod));
    let mut replicas = vec![0u32; services.count];
    cluster.pods.iter().filter_map(service_of).for_each(|service| replicas[service] += 1);
    let homes =
        forms.running.iter().filter_map(|&(pod, node)| Some((service_of(&cluster[pod])? as u32, node)));
    let homes = Lists::new(services.count, homes);
    let is_left_together = sole_homes(forms, &services);
    let templates = forms.present().filter_map(|(id, _)| Some((services.of(id)? as u32, id)));
    let templates = Lists::new(services.count, templates);

    let zones = zone_label(cluster).map(|label| forms.masks.domains(label));
    // Sharing a node is the worse of the two.
    for ((key, nodes), weight) in
        [((EACH_NODE, EVERYWHERE), 2)].into_iter().chain(zones.map(|zones| (zones, 1)))
    {
        let mut choices = Choices { key, nodes, known: FxHashMap::default() };
        for service in
            (0..services.count).filter(|&service| replicas[service] > 1 && !is_left_together[service])
        {
            let templates = templates.get(service);
            let Some(&first) = templates.iter().find(|&&id| forms.is_placed(id)) else { continue };
            if !forms.scope.moves_pods && is_stated(forms, first, key) {
                continue;
            }
            let domains = choices.domains(forms, templates, homes.get(service), weight == 1);
            if domains > 1 {
                let tally =
                    forms.tally(Tally { law: Law::Span(domains), key, nodes, force: Force::Implied(weight) });
                templates
                    .iter()
                    .for_each(|&id| forms.join(id, Part { tally, is_owner: true, is_member: true }));
            }
        }
    }
}

/// By service, whether nodes are for sale and its owner has let it run on one node so far. No node is
/// bought to change that.
fn sole_homes(forms: &Forms, services: &Services) -> Vec<bool> {
    let mut homes = vec![(NONE, 0u32); services.count];
    for &(pod, node) in forms.running.iter().filter(|_| forms.scope.buys) {
        let Some(service) = services.of(forms.cluster[forms.cluster[pod].shape].template) else { continue };
        let (home, replicas) = homes[service];
        homes[service] = (if replicas == 0 || home == node { node } else { NONE }, replicas + 1);
    }
    homes.into_iter().map(|(home, replicas)| home != NONE && replicas > 1).collect()
}

/// Whether the template itself asks for its pods to be apart, or together, under this key.
fn is_stated(forms: &mut Forms, id: TemplateId, key: KeyId) -> bool {
    let Template { spec, labels, .. } = &forms.cluster[id];
    let terms = spec.pod_anti_affinity.iter().chain(&spec.pod_affinity);
    let terms = terms.chain(spec.preferences.pods.iter().map(|(_, term)| term));
    let terms = terms.map(|AffinityTerm { selector, topology_key, .. }| (selector, topology_key));
    let spreads = spec.spread.iter().chain(&spec.preferences.spread).filter(|rule| rule.max_skew == 1);
    let spreads = spreads.map(|Spread { selector, topology_key, .. }| (selector, topology_key));
    terms.chain(spreads).any(|(selector, label)| {
        !selector.requirements.is_empty() && selector.matches(labels) && forms.masks.domains(label).0 == key
    })
}

/// The domains under one key that services could be in.
struct Choices {
    key: KeyId,
    nodes: MaskId,
    /// Up to two of those in each set of nodes.
    known: FxHashMap<MaskId, SmallVec<[u32; 2]>>,
}

impl Choices {
    /// Two if the service has that choice. If it `keeps_all`, moves leave it as many as it has.
    fn domains(
        &mut self,
        forms: &mut Forms,
        templates: &[TemplateId],
        homes: &[u32],
        keeps_all: bool,
    ) -> u32 {
        let (topology, counted) = (&forms.masks.index.topologies[self.key], &forms.masks.sets[self.nodes]);
        let homes = homes.iter().map(|&node| node as usize).filter(|&node| counted.contains(node));
        let mut domains: SmallVec<[u32; 8]> = SmallVec::new();
        let most = if keeps_all && forms.scope.moves_pods { usize::MAX } else { 2 };
        add_distinct(&mut domains, homes.filter_map(|node| topology.domain(node)), most);
        for &id in templates {
            if domains.len() < 2 && forms.is_placed(id) {
                let nodes = best_nodes(forms, id);
                let nodes = forms.masks.both(nodes, self.nodes);
                let known = self.known.entry(nodes).or_insert_with(|| {
                    let (topology, mut found) = (&forms.masks.index.topologies[self.key], SmallVec::new());
                    add_distinct(
                        &mut found,
                        forms.masks.sets[nodes].iter().filter_map(|at| topology.domain(at)),
                        2,
                    );
                    found
                });
                add_distinct(&mut domains, known.iter().copied(), 2);
            }
        }
        domains.len() as u32
    }
}

/// The allowed nodes, narrowed by each preference that leaves any.
fn best_nodes(forms: &mut Forms, id: TemplateId) -> MaskId {
    let preferred: SmallVec<[MaskId; 4]> = forms.preferred(id).collect();
    preferred.into_iter().fold(forms.allowed(id), |nodes, preferred| forms.masks.narrowed(nodes, preferred))
}

fn add_distinct<A: smallvec::Array<Item = u32>>(
    list: &mut SmallVec<A>,
    more: impl Iterator<Item = u32>,
    most: usize,
) {
    for domain in more {
        if list.len() >= most {
            return;
        }
        if !list.contains(&domain) {
            list.push(domain);
        }
    }
}
