//! Claims that wait for their pod: which volume they get, or whether one can be made.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::topology::{admits, is_everywhere};
use crate::forms::Order;
use crate::model::{
    AccessModes, ClaimRequest, Cluster, NodeId, PersistentVolume, PodVolume, Storage, StorageClass, Text,
};
use crate::rules::reach::{NodeFinder, Sites};
use crate::rules::stock::{Demand, MOST_WORLDS, Stock};

const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

#[derive(Clone, Copy)]
pub(crate) struct Unbound {
    /// A position in the cluster's claims; `None` for a claim that is made for the pod.
    claim: Option<u32>,
    /// A position among the distinct requests.
    pub(super) request: u32,
    pub(super) class: u32,
    /// It is already being provisioned for a node.
    has_node: bool,
    /// A volume whose `claimRef` names it.
    reserved: Option<u32>,
}

impl Unbound {
    pub(crate) fn claim(&self) -> Option<usize> {
        self.claim.map(|at| at as usize)
    }

    pub(super) fn picks_a_volume(&self) -> bool {
        !self.has_node && self.reserved.is_none()
    }
}

pub(super) struct Class {
    pub(super) class: StorageClass,
    /// The largest volume that can be made for each node, if the driver says.
    pub(super) capacity: Option<FxHashMap<NodeId, u64>>,
    /// The kinds of its free volumes.
    pub(super) kinds: Vec<u32>,
    /// Some node reaches free volumes of several kinds.
    has_choice: bool,
    /// Whether all its volumes are usable from any node, if it has any.
    is_everywhere: Option<bool>,
}

impl Class {
    pub(super) fn has_provisioner(&self) -> bool {
        !matches!(&*self.class.provisioner, "" | NO_PROVISIONER)
    }
}

/// Free volumes that no claim can tell apart.
pub(super) struct Kind {
    /// The position of one of them in the cluster's volumes.
    pub(super) sample: u32,
    class: u32,
    pub(super) count: u32,
}

/// Storage classes and their free volumes.
pub(crate) struct Provisioning {
    pub(super) classes: IndexMap<Text, Class, FxBuildHasher>,
    pub(super) kinds: Vec<Kind>,
    pub(super) sites: Sites,
    pub(super) requests: IndexSet<ClaimRequest, FxBuildHasher>,
}

/// Volumes with a `claimRef` that no claim is bound to yet, by its namespace and name.
pub(super) type Reserved<'a> = FxHashMap<(&'a str, &'a str), Vec<u32>>;

impl Provisioning {
    pub(super) fn new<'a>(cluster: &'a Cluster, finder: &mut NodeFinder<'a>) -> Self {
        let storage = &cluster.storage;
        let classes = storage.classes.iter().map(|class| {
            let capacity = storage.capacity_drivers.contains(&class.provisioner).then(FxHashMap::default);
            let (kinds, has_choice, is_everywhere) = Default::default();
            (class.name.clone(), Class { class: class.clone(), capacity, kinds, has_choice, is_everywhere })
        });
        let (kinds, sites, requests) = Default::default();
        let mut all = Self { classes: classes.collect(), kinds, sites, requests };
        for report in &storage.capacities {
            let class = all.classes.get_mut(&*report.class);
            let Some(largest) = class.and_then(|class| class.capacity.as_mut()) else { continue };
            for node in finder.labelled(&report.nodes) {
                let largest = largest.entry(node).or_default();
                *largest = report.largest_volume.max(*largest);
            }
        }
        all.sort_volumes(cluster, finder);
        for node in all.sites.nodes() {
            let classes = all.sites.kinds_at(node).map(|kind| all.kinds[kind as usize].class);
            for (at, class) in classes.clone().enumerate() {
                let class = (class, &mut all.classes[class as usize]);
                class.1.has_choice =
                    class.1.has_choice || classes.clone().take(at).any(|other| other == class.0);
            }
        }
        all
    }

    fn sort_volumes<'a>(&mut self, cluster: &'a Cluster, finder: &mut NodeFinder<'a>) {
        let selected_keys = selected_label_keys(cluster);
        let (mut sites, mut kinds) = (FxHashMap::default(), FxHashMap::default());
        for (volume, sample) in cluster.storage.volumes.iter().zip(0..).filter(|it| !it.0.terminating) {
            let Some((at, _, class)) = self.classes.get_full_mut(&*volume.class) else { continue };
            class.is_everywhere = Some(class.is_everywhere.unwrap_or(true) && is_everywhere(volume));
            if !(class.class.waits_for_first_consumer && volume.claim.is_none() && volume.available) {
                continue;
            }
            let site = *sites
                .entry(&volume.node_affinity)
                .or_insert_with(|| self.sites.add_site(nodes_admitting(cluster, volume, finder)));
            let labels: Vec<_> =
                volume.labels.iter().filter(|(key, _)| selected_keys.contains(key)).collect();
            let looks =
                (site, at, volume.bytes, volume.modes, volume.block, &volume.attributes_class, labels);
            let kind = *kinds.entry(looks).or_insert_with(|| {
                class.kinds.push(self.kinds.len() as u32);
                self.kinds.push(Kind { sample, class: at as u32, count: 0 });
                self.sites.add_kind(site)
            });
            self.kinds[kind].count += 1;
        }
    }

    pub(crate) fn stock(&self) -> Stock {
        Stock::new(self.kinds.iter().map(|kind| kind.count).collect())
    }

    /// Whether the class makes volumes, and all that it has made can be used from any node.
    pub(super) fn provisions_everywhere(&self, name: &str) -> bool {
        self.classes.get(name).is_some_and(|it| {
            it.has_provisioner() && it.is_everywhere == Some(true) && it.class.allowed_topologies.is_empty()
        })
    }

    /// `None` if the claim's class does not wait for a pod.
    pub(super) fn unbound(
        &mut self,
        storage: &Storage,
        reserved: &Reserved,
        request: &ClaimRequest,
        claim: Option<u32>,
    ) -> Option<Unbound> {
        let (class, ..) =
            self.classes.get_full(&*request.class).filter(|it| it.2.class.waits_for_first_consumer)?;
        let existing = claim.map(|at| &storage.claims[at as usize]);
        let has_node = existing.is_some_and(|claim| claim.selected_node.is_some());
        let reserved = existing.filter(|_| !has_node).and_then(|claim| {
            reserved.get(&(&*claim.namespace, &*claim.name))?.iter().copied().find(|&at| {
                let volume = &storage.volumes[at as usize];
                let uid = volume.claim.as_ref().and_then(|(_, _, uid)| uid.as_ref());
                could_hold(volume, request) && uid.is_none_or(|uid| claim.uid.as_ref() == Some(uid))
            })
        });
        let known = self.requests.get_index_of(request);
        let request = known.unwrap_or_else(|| self.requests.insert_full(request.clone()).0) as u32;
        Some(Unbound { claim, request, class: class as u32, has_node, reserved })
    }

    pub(super) fn request(&self, unbound: &Unbound) -> &ClaimRequest {
        &self.requests[unbound.request as usize]
    }

    /// How what the claim gets can depend on which claims were bound before it.
    pub(super) fn order(&self, unbound: &Unbound, is_shared: bool) -> Order {
        let class = &self.classes[unbound.class as usize];
        if class.kinds.is_empty() && unbound.reserved.is_none() {
            Order::None
        } else if is_shared {
            Order::InCluster
        } else if class.has_choice || class.has_provisioner() {
            Order::OnNode
        } else {
            Order::None
        }
    }

    /// Whether a claim that was settled for a pod on `first` surely serves one on `node` too.
    pub(crate) fn follows(&self, cluster: &Cluster, unbound: &Unbound, first: NodeId, node: NodeId) -> bool {
        let mut kinds = self.sites.kinds_at(first).filter(|&kind| self.suits(cluster, kind, unbound));
        first == node
            || match unbound.reserved.map(|at| &cluster.storage.volumes[at as usize]) {
                Some(volume) => admits(volume, &cluster[first]) && admits(volume, &cluster[node]),
                None => {
                    !self.can_provision(cluster, unbound, first)
                        && kinds.all(|kind| self.sites.reaches(node, kind))
                }
            }
    }

    pub(crate) fn demand(
        &self,
        cluster: &Cluster,
        claims: impl Iterator<Item = Unbound>,
        node: NodeId,
    ) -> Bindings {
        let mut demand = Bindings::default();
        for unbound in claims {
            let mut choices = Vec::new();
            for kind in self.sites.kinds_at(node).filter(|&kind| self.suits(cluster, kind, &unbound)) {
                let at = demand.kinds.iter().position(|&it| it == kind).unwrap_or(demand.kinds.len());
                if at == demand.kinds.len() {
                    demand.kinds.push(kind);
                }
                choices.push((self.sample(cluster, kind).bytes, at));
            }
            let can_do_without = self.needs_no_free_volume(cluster, &unbound, node);
            if !(choices.is_empty() && can_do_without) {
                demand.claims.push((choices, can_do_without));
            }
        }
        demand
    }

    /// Whether a volume is reserved for the claim, or can be made, within the node's reach.
    pub(super) fn needs_no_free_volume(&self, cluster: &Cluster, unbound: &Unbound, node: NodeId) -> bool {
        unbound.reserved.is_some_and(|at| admits(&cluster.storage.volumes[at as usize], &cluster[node]))
            || self.can_provision(cluster, unbound, node)
    }

    pub(super) fn sample<'c>(&self, cluster: &'c Cluster, kind: u32) -> &'c PersistentVolume {
        &cluster.storage.volumes[self.kinds[kind as usize].sample as usize]
    }

    fn suits(&self, cluster: &Cluster, kind: u32, unbound: &Unbound) -> bool {
        let (volume, request) = (self.sample(cluster, kind), self.request(unbound));
        unbound.picks_a_volume() && volume.bytes >= request.bytes && suits_but_for_size(volume, request)
    }

    /// Like the scheduler, this holds each claim against the reported capacity alone.
    fn can_provision(&self, cluster: &Cluster, unbound: &Unbound, at: NodeId) -> bool {
        let (class, node) = (&self.classes[unbound.class as usize], &cluster[at]);
        let selected = unbound.claim().and_then(|claim| cluster.storage.claims[claim].selected_node.as_ref());
        let (topologies, bytes) = (&class.class.allowed_topologies, self.request(unbound).bytes);
        class.has_provisioner()
            && selected.is_none_or(|name| *name == node.name)
            && (topologies.is_empty() || topologies.iter().any(|topology| topology.matches(&node.labels)))
            && class.capacity.as_ref().is_none_or(|largest| largest.get(&at).copied().unwrap_or(0) >= bytes)
    }
}

/// The nodes that pass the volume's node affinity.
pub(super) fn nodes_admitting<'a>(
    cluster: &Cluster,
    volume: &'a PersistentVolume,
    finder: &mut NodeFinder<'a>,
) -> Vec<NodeId> {
    let near = volume.node_affinity.as_ref().map(|affinity| finder.candidates(affinity, false));
    let mut nodes = near.unwrap_or_else(|| finder.all());
    nodes.retain(|&node| admits(volume, &cluster[node]));
    nodes
}

pub(super) fn suits_but_for_size(volume: &PersistentVolume, request: &ClaimRequest) -> bool {
    let modes =
        |it: AccessModes| [it.read_write_once, it.read_only_many, it.read_write_many, it.read_write_once_pod];
    is_of_sort(volume, request)
        && modes(request.modes).into_iter().zip(modes(volume.modes)).all(|(asked, offered)| offered || !asked)
        && request.selector.matches(&volume.labels)
}

fn could_hold(volume: &PersistentVolume, request: &ClaimRequest) -> bool {
    volume.bytes >= request.bytes && is_of_sort(volume, request)
}

fn is_of_sort(volume: &PersistentVolume, request: &ClaimRequest) -> bool {
    volume.class == request.class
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
