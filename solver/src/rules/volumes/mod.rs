//! The VolumeRestrictions, NodeVolumeLimits, VolumeZone and VolumeBinding filters.

mod binding;
mod catalog;
mod topology;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::catalog::{Attachable, Catalog, Mounts};
use super::counts::{Counter, Settled};
use super::stock::{Receipt, Stock};
use crate::Rule;
use crate::model::{Cluster, NodeId, PodId, TemplateId, Text};

struct Fixed<'a> {
    catalog: Catalog<'a>,
    /// Attachments of volumes that a running pod uses there. Pod and attachment share one slot.
    attached_for_pods: FxHashSet<(NodeId, usize, Attachable<'a>)>,
    ordered: FxHashSet<TemplateId>,
}

#[derive(Clone)]
pub(super) struct Volumes<'a> {
    cluster: &'a Cluster,
    fixed: Arc<Fixed<'a>>,
    books: Books<'a>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Books<'a> {
    /// Uses of ReadWriteOncePod claims, in all and by pod.
    exclusive: Counter<(usize, Option<PodId>)>,
    /// Uses of inline disks, by whether they are shareable.
    disks: Counter<(NodeId, &'a str, bool)>,
    mounted: Counter<(NodeId, usize, Attachable<'a>)>,
    /// By node and driver. An attachment keeps its slot whatever the pods do, so that the count
    /// holds in any order of binding.
    slots: Counter<(NodeId, usize)>,
    settled: Settled,
    stock: Stock,
    receipts: FxHashMap<PodId, Receipt>,
}

impl<'a> Volumes<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Option<Self> {
        let catalog = Catalog::new(cluster)?;
        let with_mounts = || {
            let pods = (0..cluster.pods.len()).map(PodId::new);
            pods.filter_map(|pod| Some((pod, cluster[pod].node, catalog.mounts(pod)?)))
        };
        let attachments: FxHashSet<_> = catalog.attachments.iter().copied().collect();
        let running: Vec<_> = with_mounts().filter_map(|(pod, node, _)| Some((pod, node?))).collect();
        let mut attached_for_pods = FxHashSet::default();
        let mut users = Counter::default();
        for (pod, node, mounts) in with_mounts() {
            let used = mounts.attachables(pod).filter_map(|(driver, volume)| Some((node?, driver, volume)));
            attached_for_pods.extend(used.filter(|key| attachments.contains(key)));
            for claim in mounts.unbound.iter().filter_map(|unbound| unbound.claim) {
                users.change(claim, true);
            }
        }
        // One pod that decides for others makes the order matter to all that want existing volumes.
        let shelves = &catalog.shelves;
        let waiting =
            || with_mounts().flat_map(|(pod, _, mounts)| mounts.unbound.iter().map(move |it| (pod, it)));
        let any_shared = waiting().any(|(_, it)| {
            shelves.uses_existing_volume(it) && it.claim.is_some_and(|claim| users.get(&claim) > 1)
        });
        let any_ordered = any_shared || waiting().any(|(_, it)| shelves.depends_on_order(it));
        let ordered = waiting().filter(|(_, it)| any_ordered && shelves.uses_existing_volume(it));
        let ordered = ordered.map(|(pod, _)| cluster.shape_of(pod).template).collect();

        let mut books = Books { stock: shelves.stock(), ..Books::default() };
        for &(node, driver, _) in &attachments {
            books.slots.change((node, driver), true);
        }
        let mut volumes =
            Self { cluster, fixed: Arc::new(Fixed { catalog, attached_for_pods, ordered }), books };
        running.into_iter().for_each(|(pod, node)| volumes.count(pod, node, true));
        Some(volumes)
    }

    pub(super) fn is_ordered(&self, template: TemplateId) -> bool {
        self.fixed.ordered.contains(&template)
    }

    pub(super) fn broken_claim(&self, pod: PodId) -> Option<&Text> {
        self.fixed.catalog.mounts(pod)?.broken.as_ref()
    }

    pub(super) fn shortlist(&self, pod: PodId) -> Option<Vec<NodeId>> {
        self.fixed.catalog.mounts(pod)?.shortlist.clone()
    }

    /// The first rule that refuses, with the name of the claim, disk, driver or volume.
    pub(super) fn refusal(&self, pod: PodId, node: NodeId) -> Option<(Rule, &str)> {
        let (catalog, books) = (&self.fixed.catalog, &self.books);
        let mounts = catalog.mounts(pod)?;
        let claim_name = |claim: usize| &*self.cluster.storage.claims[claim].name;
        if let Some(claim) = &mounts.broken {
            return Some((Rule::VolumeClaim, claim));
        }
        let is_taken = |claim| books.exclusive.get(&(claim, None)) > books.exclusive.get(&(claim, Some(pod)));
        if let Some(&claim) = mounts.exclusive.iter().find(|&&claim| is_taken(claim)) {
            return Some((Rule::VolumeConflict, claim_name(claim)));
        }
        let in_use = |id, shareable| books.disks.get(&(node, id, shareable)) > 0;
        if let Some(disk) =
            mounts.disks.iter().find(|it| in_use(&it.id, false) || (!it.shareable && in_use(&it.id, true)))
        {
            return Some((Rule::VolumeConflict, &disk.id));
        }
        let new = mounts
            .attachables(pod)
            .filter(|&(driver, volume)| books.mounted.get(&(node, driver, volume)) == 0);
        for (driver, _) in new.clone() {
            let needed =
                books.slots.get(&(node, driver)) as usize + new.clone().filter(|it| it.0 == driver).count();
            if catalog.limits.get(&(node, driver)).is_some_and(|&limit| needed > limit as usize) {
                return Some((Rule::AttachLimit, catalog.drivers[driver]));
            }
        }
        if let Some(volume) = mounts.out_of_reach(self.cluster, node) {
            return Some((Rule::VolumeAffinity, volume));
        }
        let first = mounts.unbound.first()?;
        let follows = mounts.unbound.iter().all(|unbound| {
            books
                .settled
                .node(unbound.claim)
                .is_none_or(|first| catalog.shelves.follows(unbound, first, node))
        });
        let open = mounts.unbound.iter().filter(|unbound| books.settled.node(unbound.claim).is_none());
        let binds = follows && books.stock.meets(&catalog.shelves.demand(open, node));
        (!binds).then(|| (Rule::VolumeBinding, &*first.request.class))
    }

    pub(super) fn count(&mut self, pod: PodId, node: NodeId, arrives: bool) {
        let (Fixed { catalog, attached_for_pods, .. }, books) = (&*self.fixed, &mut self.books);
        let Some(mounts) = catalog.mounts(pod) else { return };
        for &claim in &mounts.exclusive {
            books.exclusive.change((claim, None), arrives);
            books.exclusive.change((claim, Some(pod)), arrives);
        }
        for disk in &mounts.disks {
            books.disks.change((node, &disk.id, disk.shareable), arrives);
        }
        for (driver, volume) in mounts.attachables(pod) {
            let key = (node, driver, volume);
            if books.mounted.change(key, arrives) && !attached_for_pods.contains(&key) {
                books.slots.change((node, driver), arrives);
            }
        }
        if !mounts.unbound.is_empty() && self.cluster[pod].node != Some(node) {
            books.count_claims(catalog, mounts, pod, node, arrives);
        }
    }

    #[cfg(test)]
    pub(super) fn books(&self) -> &Books<'a> {
        &self.books
    }
}

impl Books<'_> {
    fn count_claims(&mut self, catalog: &Catalog, mounts: &Mounts, pod: PodId, node: NodeId, arrives: bool) {
        if arrives {
            let open = mounts.unbound.iter().filter(|unbound| self.settled.node(unbound.claim).is_none());
            self.receipts.insert(pod, self.stock.take(&catalog.shelves.demand(open, node)));
        } else if let Some(receipt) = self.receipts.remove(&pod) {
            self.stock.give_back(receipt);
        }
        for claim in mounts.unbound.iter().filter_map(|unbound| unbound.claim) {
            self.settled.change(claim, node, arrives);
        }
    }
}
