//! Claims that wait for their pod: which volume they get, or whether one can be made.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::topology::{admits, is_everywhere};
use crate::model::{
    AccessModes, Claim, ClaimRequest, Cluster, NodeId, PersistentVolume, PodVolume, StorageClass, Text,
};
use crate::rules::reach::{NodeFinder, SHORT, Sites};
use crate::rules::stock::{Demand, MOST_WORLDS, Stock};

const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

pub(crate) struct Unbound<'a> {
    /// A position in the cluster's claims; `None` for a claim that is made for the pod.
    pub(crate) claim: Option<usize>,
    pub(super) request: &'a ClaimRequest,
    class: usize,
    /// It is already being provisioned for this node.
    selected_node: Option<&'a Text>,
    /// A volume whose `claimRef` names it.
    reserved: Option<&'a PersistentVolume>,
}

impl Unbound<'_> {
    fn picks_a_volume(&self) -> bool {
        self.selected_node.is_none() && self.reserved.is_none()
    }
}

struct Class<'a> {
    class: &'a StorageClass,
    /// The largest volume that can be made for each node, if the driver says.
    capacity: Option<FxHashMap<NodeId, u64>>,
    /// The nodes that reach its free volumes.
    stocked_nodes: Vec<NodeId>,
    /// Some node reaches free volumes of several kinds.
    has_choice: bool,
    /// Whether all its volumes are usable from any node, if it has any.
    is_everywhere: Option<bool>,
}

impl Class<'_> {
    fn has_provisioner(&self) -> bool {
        !matches!(&*self.class.provisioner, "" | NO_PROVISIONER)
    }
}

/// Storage classes and their free volumes.
pub(crate) struct Shelves<'a> {
    cluster: &'a Cluster,
    classes: IndexMap<&'a str, Class<'a>, FxBuildHasher>,
    /// One volume of each kind, with its class and the number of them.
    kinds: Vec<(&'a PersistentVolume, usize, u32)>,
    sites: Sites,
    reserved: FxHashMap<(&'a str, &'a str), Vec<&'a PersistentVolume>>,
}

impl<'a> Shelves<'a> {
    pub(super) fn new(cluster: &'a Cluster, finder: &mut NodeFinder<'a>) -> Self {
        let storage = &cluster.storage;
        let classes = storage.classes.iter().map(|class| {
            let capacity = storage.capacity_drivers.contains(&class.provisioner).then(FxHashMap::default);
            let (stocked_nodes, has_choice, is_everywhere) = Default::default();
            (&*class.name, Class { class, capacity, stocked_nodes, has_choice, is_everywhere })
        });
        let (kinds, sites, reserved) = Default::default();
        let mut shelves = Self { cluster, classes: classes.collect(), kinds, sites, reserved };
        for report in &storage.capacities {
            let class = shelves.classes.get_mut(&*report.class);
            let Some(largest) = class.and_then(|class| class.capacity.as_mut()) else { continue };
            for node in finder.labelled(&report.nodes) {
                let largest = largest.entry(node).or_default();
                *largest = report.largest_volume.max(*largest);
            }
        }
        shelves.sort_volumes(finder);
        let mut nodes: Vec<NodeId> = shelves.sites.nodes().collect();
        nodes.sort_unstable();
        for node in nodes {
            for kind in shelves.sites.kinds_at(node) {
                let class = &mut shelves.classes[shelves.kinds[kind as usize].1];
                match class.stocked_nodes.last() == Some(&node) {
                    true => class.has_choice = true,
                    false => class.stocked_nodes.push(node),
                }
            }
        }
        shelves
    }

    fn sort_volumes(&mut self, finder: &mut NodeFinder<'a>) {
        let cluster = self.cluster;
        let selected_keys = selected_label_keys(cluster);
        let (mut sites, mut kinds) = (FxHashMap::default(), FxHashMap::default());
        for volume in cluster.storage.volumes.iter().filter(|volume| !volume.terminating) {
            let Some((at, _, class)) = self.classes.get_full_mut(&*volume.class) else { continue };
            class.is_everywhere = Some(class.is_everywhere.unwrap_or(true) && is_everywhere(volume));
            if !class.class.waits_for_first_consumer {
                continue;
            }
            if let Some((namespace, name, _)) = &volume.claim {
                self.reserved.entry((namespace, name)).or_default().push(volume);
            } else if volume.available {
                let site = *sites.entry(&volume.node_affinity).or_insert_with(|| {
                    let near =
                        volume.node_affinity.as_ref().and_then(|it| finder.candidates(it, false, usize::MAX));
                    let mut nodes = near.unwrap_or_else(|| finder.all());
                    nodes.retain(|&node| admits(volume, &cluster[node]));
                    self.sites.add_site(nodes)
                });
                let labels: Vec<_> =
                    volume.labels.iter().filter(|(key, _)| selected_keys.contains(key)).collect();
                let looks =
                    (site, at, volume.bytes, volume.modes, volume.block, &volume.attributes_class, labels);
                let kind = *kinds.entry(looks).or_insert_with(|| {
                    self.kinds.push((volume, at, 0));
                    self.sites.add_kind(site)
                });
                self.kinds[kind].2 += 1;
            }
        }
    }

    pub(crate) fn stock(&self) -> Stock {
        Stock::new(self.kinds.iter().map(|kind| kind.2).collect())
    }

    pub(super) fn class(&self, name: &str) -> Option<&'a StorageClass> {
        Some(self.classes.get(name)?.class)
    }

    /// Whether the class makes volumes, and all that it has made can be used from any node.
    pub(super) fn provisions_everywhere(&self, name: &str) -> bool {
        self.classes.get(name).is_some_and(|it| {
            it.has_provisioner() && it.is_everywhere == Some(true) && it.class.allowed_topologies.is_empty()
        })
    }

    /// `None` if the claim's class does not wait for a pod.
    pub(super) fn unbound(&self, request: &'a ClaimRequest, claim: Option<usize>) -> Option<Unbound<'a>> {
        let (class, ..) =
            self.classes.get_full(&*request.class).filter(|it| it.2.class.waits_for_first_consumer)?;
        let existing = claim.map(|at| &self.cluster.storage.claims[at]);
        let selected_node = existing.and_then(|claim| claim.selected_node.as_ref());
        let reserved =
            existing.filter(|_| selected_node.is_none()).and_then(|claim| self.reserved_for(claim));
        Some(Unbound { claim, request, class, selected_node, reserved })
    }

    fn reserved_for(&self, claim: &'a Claim) -> Option<&'a PersistentVolume> {
        self.reserved.get(&(&*claim.namespace, &*claim.name))?.iter().copied().find(|volume| {
            let uid = volume.claim.as_ref().and_then(|(_, _, uid)| uid.as_ref());
            could_hold(volume, &claim.request) && uid.is_none_or(|uid| claim.uid.as_ref() == Some(uid))
        })
    }

    pub(super) fn shortlist(
        &self,
        unbound: &Unbound<'a>,
        finder: &mut NodeFinder<'a>,
    ) -> Option<Vec<NodeId>> {
        let class = &self.classes[unbound.class];
        match (unbound.selected_node, unbound.reserved) {
            (Some(name), _) => Some(finder.named(name)),
            _ if class.has_provisioner() => None,
            (_, Some(volume)) => finder.candidates(volume.node_affinity.as_ref()?, false, SHORT),
            _ => (class.stocked_nodes.len() <= SHORT).then(|| class.stocked_nodes.clone()),
        }
    }

    /// Whether what the claim gets can depend on which claims were bound before it.
    pub(super) fn depends_on_order(&self, unbound: &Unbound) -> bool {
        let class = &self.classes[unbound.class];
        class.has_choice || (class.has_provisioner() && !class.stocked_nodes.is_empty())
    }

    pub(super) fn uses_existing_volume(&self, unbound: &Unbound) -> bool {
        unbound.reserved.is_some() || !self.classes[unbound.class].stocked_nodes.is_empty()
    }

    /// Whether a claim that was settled for a pod on `first` surely serves one on `node` too.
    pub(crate) fn follows(&self, unbound: &Unbound, first: NodeId, node: NodeId) -> bool {
        let mut kinds = self.sites.kinds_at(first).filter(|&kind| self.suits(kind, unbound));
        first == node
            || match unbound.reserved {
                Some(volume) => admits(volume, &self.cluster[first]) && admits(volume, &self.cluster[node]),
                None => {
                    !self.can_provision(unbound, first) && kinds.all(|kind| self.sites.reaches(node, kind))
                }
            }
    }

    pub(crate) fn demand<'s>(&self, claims: impl Iterator<Item = &'s Unbound<'s>>, node: NodeId) -> Bindings {
        let mut demand = Bindings::default();
        for unbound in claims {
            let mut choices = Vec::new();
            for kind in self.sites.kinds_at(node).filter(|&kind| self.suits(kind, unbound)) {
                let at = demand.kinds.iter().position(|&it| it == kind).unwrap_or(demand.kinds.len());
                if at == demand.kinds.len() {
                    demand.kinds.push(kind);
                }
                choices.push((self.kinds[kind as usize].0.bytes, at));
            }
            let is_reserved_here = unbound.reserved.is_some_and(|volume| admits(volume, &self.cluster[node]));
            let can_do_without = is_reserved_here || self.can_provision(unbound, node);
            if !(choices.is_empty() && can_do_without) {
                demand.claims.push((choices, can_do_without));
            }
        }
        demand
    }

    fn suits(&self, kind: u32, unbound: &Unbound) -> bool {
        let (volume, request) = (self.kinds[kind as usize].0, unbound.request);
        let modes = |it: AccessModes| {
            [it.read_write_once, it.read_only_many, it.read_write_many, it.read_write_once_pod]
        };
        unbound.picks_a_volume()
            && could_hold(volume, request)
            && modes(request.modes)
                .into_iter()
                .zip(modes(volume.modes))
                .all(|(asked, offered)| offered || !asked)
            && request.selector.matches(&volume.labels)
    }

    /// Like the scheduler, this holds each claim against the reported capacity alone.
    fn can_provision(&self, unbound: &Unbound, at: NodeId) -> bool {
        let (class, node, bytes) = (&self.classes[unbound.class], &self.cluster[at], unbound.request.bytes);
        let topologies = &class.class.allowed_topologies;
        class.has_provisioner()
            && unbound.selected_node.is_none_or(|name| *name == node.name)
            && (topologies.is_empty() || topologies.iter().any(|topology| topology.matches(&node.labels)))
            && class.capacity.as_ref().is_none_or(|largest| largest.get(&at).copied().unwrap_or(0) >= bytes)
    }
}

fn could_hold(volume: &PersistentVolume, request: &ClaimRequest) -> bool {
    volume.class == request.class
        && volume.bytes >= request.bytes
        && volume.block == request.block
        && volume.attributes_class == request.attributes_class
}

fn selected_label_keys(cluster: &Cluster) -> FxHashSet<&Text> {
    let volumes = cluster.templates.iter().flat_map(|template| &template.spec.volumes);
    let new = volumes
        .filter_map(|volume| if let PodVolume::NewClaim(request) = volume { Some(request) } else { None });
    let requests = cluster.storage.claims.iter().map(|claim| &claim.request).chain(new);
    requests.flat_map(|request| &request.selector.requirements).map(|test| &test.key).collect()
}

/// One pod's claims on one node. Each in turn takes a smallest volume that suits it, with no
/// second thoughts, and is provisioned only if there is none.
#[derive(Default)]
pub(crate) struct Bindings {
    kinds: Vec<u32>,
    /// The sizes and positions of the kinds that suit each claim, and whether it can do without.
    claims: Vec<(Vec<(u64, usize)>, bool)>,
}

impl Demand for Bindings {
    fn kinds(&self) -> &[u32] {
        &self.kinds
    }

    fn is_met(&self, free: &[u32]) -> bool {
        match &self.claims[..] {
            [] => true,
            [(choices, can_do_without)] => *can_do_without || choices.iter().any(|&(_, at)| free[at] > 0),
            _ => self.outcomes(free).is_some(),
        }
    }

    /// Also `None` if some choice leaves a claim with nothing.
    fn outcomes(&self, free: &[u32]) -> Option<BTreeSet<Vec<u32>>> {
        let mut worlds = BTreeSet::from([free.to_vec()]);
        for (choices, can_do_without) in &self.claims {
            for free in std::mem::take(&mut worlds) {
                let open = choices.iter().filter(|&&(_, at)| free[at] > 0);
                let smallest = open.clone().map(|&(bytes, _)| bytes).min();
                for &(_, at) in open.filter(|&&(bytes, _)| Some(bytes) == smallest) {
                    let mut left = free.clone();
                    left[at] -= 1;
                    worlds.insert(left);
                }
                if smallest.is_none() {
                    worlds.insert(can_do_without.then_some(free)?);
                }
                if worlds.len() > MOST_WORLDS {
                    return None;
                }
            }
        }
        Some(worlds)
    }
}
