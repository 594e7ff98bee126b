//! Who mounts what, and which claims have found a volume.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Violation;
use super::world::require;
use crate::Rule;
use crate::model::{Cluster, NodeId, PodId};
use crate::rules::stock::Stock;
use crate::rules::volumes::{Attachable, Catalog, Disk};

/// The volumes of one driver on one node.
#[derive(Default)]
struct Slots {
    /// With the number of pods that mount each. One that only an attachment holds has none.
    mounts: FxHashMap<Attachable, u32>,
    attached: Vec<Attachable>,
}

pub(super) struct Volumes<'a> {
    cluster: &'a Cluster,
    catalog: Catalog,
    exclusive_users: FxHashMap<usize, Vec<PodId>>,
    /// By claim whose volume attaches to one node, the node of each pod that uses it.
    attached_at: Vec<SmallVec<[NodeId; 2]>>,
    disks: FxHashMap<NodeId, Vec<Disk>>,
    slots: FxHashMap<(NodeId, usize), Slots>,
    /// The node of the first pod to use each claim that was unbound.
    settled: Vec<Option<NodeId>>,
    stock: Stock,
}

impl<'a> Volumes<'a> {
    /// Starts without the running pods.
    pub(super) fn new(cluster: &'a Cluster) -> Option<Self> {
        let catalog = Catalog::new(cluster)?;
        let mut slots: FxHashMap<_, Slots> = FxHashMap::default();
        for &(node, driver, volume) in &catalog.attachments {
            let slots = slots.entry((node, driver)).or_default();
            slots.mounts.insert(volume, 0);
            slots.attached.push(volume);
        }
        let (exclusive_users, disks) = Default::default();
        Some(Self {
            cluster,
            stock: catalog.provisioning.stock(),
            catalog,
            exclusive_users,
            attached_at: vec![SmallVec::new(); cluster.storage.claims.len()],
            disks,
            slots,
            settled: vec![None; cluster.storage.claims.len()],
        })
    }

    pub(super) fn check(&self, pod: PodId, node: NodeId) -> Result<(), Violation> {
        let Some(mounts) = self.catalog.mounts(self.cluster, pod) else { return Ok(()) };
        require(mounts.broken().is_none(), Rule::VolumeClaim)?;

        let mut users = mounts.exclusive().filter_map(|claim| self.exclusive_users.get(&claim)).flatten();
        require(users.all(|&user| user == pod), Rule::VolumeConflict)?;
        for disk in mounts.disks() {
            let mut same = self.disks.get(&node).into_iter().flatten().filter(|other| other.id == disk.id);
            require(same.all(|other| other.shareable && disk.shareable), Rule::VolumeConflict)?;
        }

        for (driver, _) in mounts.attachables() {
            let Some(&limit) = self.catalog.limits.get(&(node, driver)) else { continue };
            let held = self.slots.get(&(node, driver)).map(|slots| &slots.mounts);
            let is_new = |volume| held.and_then(|held| held.get(&volume)).is_none_or(|&pods| pods == 0);
            let new = mounts.attachables().filter(|&(own, volume)| own == driver && is_new(volume)).count();
            require(
                new == 0 || held.map_or(0, |held| held.len()) + new <= limit as usize,
                Rule::AttachLimit,
            )?;
        }

        require(mounts.out_of_reach(self.cluster, node).is_none(), Rule::VolumeAffinity)?;

        let provisioning = &self.catalog.provisioning;
        let mut open = Vec::new();
        for unbound in mounts.unbound() {
            match unbound.claim().and_then(|claim| self.settled[claim]) {
                Some(first) => {
                    require(provisioning.follows(self.cluster, &unbound, first, node), Rule::VolumeBinding)?
                }
                None => open.push(unbound),
            }
        }
        require(
            open.is_empty() || self.stock.meets(&provisioning.demand(self.cluster, open.into_iter(), node)),
            Rule::VolumeBinding,
        )
    }

    pub(super) fn may_attach(&self, pod: PodId, node: NodeId) -> bool {
        let claims = self.catalog.mounts(self.cluster, pod).into_iter().flat_map(|it| it.on_one_node());
        claims.map(|claim| &self.attached_at[claim]).all(|nodes| nodes.is_empty() || nodes.contains(&node))
    }

    pub(super) fn count_attached(&mut self, pod: PodId, node: NodeId, arrives: bool) {
        for claim in self.catalog.mounts(self.cluster, pod).into_iter().flat_map(|it| it.on_one_node()) {
            let nodes = &mut self.attached_at[claim];
            if arrives {
                nodes.push(node);
            } else if let Some(at) = nodes.iter().position(|&other| other == node) {
                nodes.swap_remove(at);
            }
        }
    }

    /// Finds volumes for the claims of a pod that the plan places.
    pub(super) fn bind_claims(&mut self, pod: PodId, node: NodeId) {
        let Some(mounts) =
            self.catalog.mounts(self.cluster, pod).filter(|mounts| mounts.unbound().next().is_some())
        else {
            return;
        };
        let open = mounts.unbound().filter(|it| it.claim().is_none_or(|claim| self.settled[claim].is_none()));
        self.stock.take(&self.catalog.provisioning.demand(self.cluster, open, node));
        for claim in mounts.unbound().filter_map(|unbound| unbound.claim()) {
            self.settled[claim].get_or_insert(node);
        }
    }

    pub(super) fn mount(&mut self, pod: PodId, node: NodeId) {
        let Some(mounts) = self.catalog.mounts(self.cluster, pod) else { return };
        for claim in mounts.exclusive() {
            self.exclusive_users.entry(claim).or_default().push(pod);
        }
        for disk in mounts.disks() {
            self.disks.entry(node).or_default().push(disk);
        }
        for (driver, volume) in mounts.attachables() {
            *self.slots.entry((node, driver)).or_default().mounts.entry(volume).or_default() += 1;
        }
    }

    pub(super) fn unmount(&mut self, pod: PodId, node: NodeId) {
        let Some(mounts) = self.catalog.mounts(self.cluster, pod) else { return };
        for claim in mounts.exclusive() {
            remove_one(self.exclusive_users.entry(claim).or_default(), &pod);
        }
        for disk in mounts.disks() {
            remove_one(self.disks.entry(node).or_default(), &disk);
        }
        for (driver, volume) in mounts.attachables() {
            let slots = self.slots.entry((node, driver)).or_default();
            let pods = slots.mounts.entry(volume).or_default();
            *pods = pods.saturating_sub(1);
            if *pods == 0 && !slots.attached.contains(&volume) {
                slots.mounts.remove(&volume);
            }
        }
    }
}

pub(super) fn remove_one<T: PartialEq>(list: &mut Vec<T>, item: &T) {
    if let Some(at) = list.iter().position(|other| other == item) {
        list.swap_remove(at);
    }
}
