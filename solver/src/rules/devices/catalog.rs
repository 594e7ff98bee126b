//! Each pod's device claims, resolved. Nothing here changes.

use rustc_hash::FxHashMap;

use super::allocation::{Allocation, Ask, Constraint, MOST_DEVICES, Request};
use super::inventory::Inventory;
use crate::model::{
    Cluster, DeviceClaim, DeviceRequirements, Effect, NodeId, PodDeviceClaim, PodId, PodSpec, Template,
    TemplateId, Text,
};
use crate::rules::reach::NodeFinder;
use crate::rules::stock::Stock;

/// The most pods that the API lets one claim serve.
const MOST_CONSUMERS: usize = 256;

/// A claim that has no devices yet.
pub(crate) struct Open {
    /// A position in the cluster's claims; `None` for a claim that is made for the pod.
    pub(crate) claim: Option<usize>,
    pub(super) requests: Vec<Request>,
    pub(super) for_resource: Option<Text>,
}

impl Open {
    pub(super) fn asks(&self) -> impl Iterator<Item = &Ask> + Clone {
        self.requests.iter().flatten()
    }
}

#[derive(Default)]
pub(crate) struct Claims {
    /// A claim, class or request that keeps the pod off every node.
    pub(crate) broken: Option<Text>,
    /// Positions in the cluster's claims, allocated or not.
    pub(crate) named: Vec<usize>,
    pub(crate) open: Vec<Open>,
}

pub(crate) struct Catalog {
    pub(super) inventory: Inventory,
    pub(super) by_template: FxHashMap<TemplateId, Claims>,
    /// The nodes on which a request is an error, by its filter and whether it asks for all devices.
    failing: FxHashMap<(usize, bool), Vec<NodeId>>,
}

/// What an entry of a pod refers to: an existing claim with its position, or the spec of a new one.
type Found<'a> = Result<(Option<(usize, &'a DeviceClaim)>, &'a DeviceRequirements), &'a Text>;

impl Catalog {
    /// `None` if no pod has a device claim.
    pub(crate) fn new<'a>(cluster: &'a Cluster) -> Option<Self> {
        let templates =
            cluster.templates.iter().enumerate().filter(|(_, it)| !it.spec.device_claims.is_empty());
        templates.clone().next()?;
        let claims = cluster.devices.claims.iter().enumerate();
        let names: FxHashMap<_, _> = claims.map(|it| ((&it.1.namespace, &it.1.name), it)).collect();
        let find = |template: &'a Template| -> Vec<Found<'a>> {
            let entry = |entry: &'a PodDeviceClaim| match entry {
                PodDeviceClaim::NewClaim(requirements) => Ok((None, requirements)),
                PodDeviceClaim::Claim(name) => match names.get(&(&template.namespace, name)) {
                    Some(&(at, claim)) if !claim.terminating => Ok((Some((at, claim)), &claim.requirements)),
                    _ => Err(name),
                },
            };
            template.spec.device_claims.iter().map(entry).collect()
        };
        let found: Vec<_> = templates.map(|(at, template)| (TemplateId::new(at), find(template))).collect();
        let entries = found.iter().flat_map(|(_, entries)| entries).flatten();
        let open: Vec<_> = entries
            .filter(|(claim, _)| claim.is_none_or(|it| it.1.allocation.is_none()))
            .map(|it| it.1)
            .collect();

        let mut finder = NodeFinder::new(cluster);
        let inventory = Inventory::new(cluster, &open, &mut finder);
        let failing = failing_nodes(&inventory, &open);
        let mut catalog = Self { inventory, by_template: FxHashMap::default(), failing };
        for (template, entries) in found {
            let mut claims = Claims::default();
            let spec = &cluster[template].spec;
            let mut entries = entries.into_iter();
            claims.broken =
                entries.try_for_each(|it| catalog.add(cluster, &mut claims, spec, it)).err().cloned();
            catalog.by_template.insert(template, claims);
        }
        Some(catalog)
    }

    fn add<'a>(
        &self,
        cluster: &Cluster,
        claims: &mut Claims,
        spec: &PodSpec,
        entry: Found<'a>,
    ) -> Result<(), &'a Text> {
        let (existing, requirements) = entry?;
        if let Some((at, claim)) = existing {
            // The scheduler reserves a claim once, but looks for devices for each mention of it.
            if !claims.named.contains(&at) {
                claims.named.push(at);
            }
            if claim.allocation.is_some() {
                return Ok(());
            }
        }
        let for_resource = requirements.for_resource.clone();
        let mut open = Open { claim: existing.map(|it| it.0), requests: Vec::new(), for_resource };
        for request in &requirements.requests {
            let mut asks = Vec::new();
            for alternative in &request.alternatives {
                let filter = self.inventory.filter(alternative).ok_or(&alternative.class)?;
                // An error on one node ends the pod's scheduling on all.
                if asks.is_empty()
                    && self
                        .failing
                        .get(&(filter, alternative.count.is_none()))
                        .is_some_and(|nodes| Self::may_use_any(cluster, spec, nodes))
                {
                    return Err(existing.map_or(&request.name, |it| &it.1.name));
                }
                let is_full_name =
                    |name: &Text| name.split_once('/') == Some((&request.name, &alternative.name));
                let constraints = requirements.constraints.iter().enumerate().filter(|(_, it)| {
                    it.requests.is_empty()
                        || it.requests.iter().any(|name| *name == request.name || is_full_name(name))
                });
                let constraints = constraints.filter_map(|(position, it)| {
                    let attribute = self.inventory.attributes.get_index_of(&*it.attribute)?;
                    Some(Constraint { position, attribute, distinct: it.distinct })
                });
                let (count, admin_access) = (alternative.count, alternative.admin_access);
                asks.push(Ask { filter, count, admin_access, constraints: constraints.collect() });
            }
            open.requests.push(asks);
        }
        claims.open.push(open);
        Ok(())
    }

    fn may_use_any(cluster: &Cluster, spec: &PodSpec, nodes: &[NodeId]) -> bool {
        nodes.iter().map(|&node| &cluster[node]).any(|node| {
            !node.cordoned
                && spec.node_selector.matches(&node.labels)
                && spec.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
                && node
                    .taints
                    .iter()
                    .all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
        })
    }

    #[inline]
    pub(crate) fn claims(&self, cluster: &Cluster, pod: PodId) -> Option<&Claims> {
        self.by_template.get(&cluster.shape_of(pod).template)
    }

    pub(crate) fn stock(&self) -> Stock {
        self.inventory.stock()
    }

    /// Whether a claim lets the pod use it on the node, after `newcomers` other pods of the plan.
    pub(crate) fn admits(
        cluster: &Cluster,
        claim: usize,
        pod: PodId,
        node: NodeId,
        newcomers: usize,
    ) -> bool {
        let (claim, pod) = (&cluster.devices.claims[claim], &cluster[pod]);
        let is_reserved = || pod.uid.as_ref().is_some_and(|uid| claim.reserved_for.contains(uid));
        claim.allocated_nodes.as_ref().is_none_or(|nodes| nodes.matches(&cluster[node]))
            && (claim.reserved_for.len() + newcomers < MOST_CONSUMERS || is_reserved())
    }

    /// Whether so many more pods could be too many for the claim.
    pub(super) fn could_run_out(claim: &DeviceClaim, users: u32) -> bool {
        claim.reserved_for.len() + users as usize > MOST_CONSUMERS
    }

    /// Whether a claim that was allocated for a pod on `first` surely serves one on `node` too.
    pub(crate) fn follows(&self, open: &Open, first: NodeId, node: NodeId) -> bool {
        let sites = &self.inventory.sites;
        let wanted = |&kind: &u32| {
            open.asks().any(|ask| self.inventory.looks_of(kind).accepted[ask.filter] == Some(true))
        };
        sites.kinds_at(first).filter(wanted).all(|kind| sites.reaches(node, kind))
    }

    pub(crate) fn demand<'s>(
        &'s self,
        cluster: &Cluster,
        open: impl Iterator<Item = &'s Open>,
        node: NodeId,
    ) -> Allocation<'s> {
        let applies = |open: &&Open| {
            open.for_resource.as_ref().is_none_or(|it| cluster[node].device_resources.contains(it))
        };
        Allocation::new(&self.inventory, open.filter(applies).collect(), node)
    }
}

fn failing_nodes(
    inventory: &Inventory,
    claims: &[&DeviceRequirements],
) -> FxHashMap<(usize, bool), Vec<NodeId>> {
    let mut failing = FxHashMap::default();
    let firsts = claims.iter().flat_map(|claim| &claim.requests).filter_map(|it| it.alternatives.first());
    for (filter, wants_all) in firsts.filter_map(|it| Some((inventory.filter(it)?, it.count.is_none()))) {
        let fails_on = |&node: &NodeId| {
            let mut matching = 0;
            inventory.sites.kinds_at(node).any(|at| {
                let (kind, looks) = (&inventory.kinds[at as usize], inventory.looks_of(at));
                matching += if looks.accepted[filter] == Some(true) { kind.total } else { 0 };
                match wants_all {
                    true => {
                        looks.accepted[filter].is_none() || looks.pool_incomplete || matching > MOST_DEVICES
                    }
                    false => looks.accepted[filter].is_none() && kind.free > 0,
                }
            })
        };
        failing.entry((filter, wants_all)).or_insert_with(|| {
            let can_fail = wants_all || inventory.looks.iter().any(|looks| looks.accepted[filter].is_none());
            if can_fail { inventory.sites.nodes().filter(fails_on).collect() } else { Vec::new() }
        });
    }
    failing
}
