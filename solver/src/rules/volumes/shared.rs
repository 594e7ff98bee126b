//! The check for volumes that pods share, and for claims that have a real choice of volumes.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::binding::Unbound;
use super::catalog::{Attachable, Catalog, Mounts, has_claims_by_pod};
use super::local::LocalVolumes;
use super::users::Users;
use crate::Rule;
use crate::forms::{Check, Forms, Order};
use crate::model::{Amounts, Cluster, NodeId, PodId, PodVolume, Text};
use crate::rules::counts::{Counter, Settled};
use crate::rules::stock::{Receipt, Stock};
use crate::tables::kernel::Columns;

/// Which of the pods' volumes the forms cover, and which are left to the check.
pub(super) struct Sorting {
    pub(super) catalog: Catalog,
    pub(super) users: Users,
    pub(super) local: LocalVolumes,
}

impl Sorting {
    /// Whether other claims can take what this one needs.
    pub(super) fn depends_on_stock(&self, unbound: &Unbound) -> bool {
        unbound.picks_a_volume()
            && !self.catalog.provisioning.classes[unbound.class as usize].kinds.is_empty()
    }

    /// The attachments that the check counts: shared ones, and all of a pod that has no forms.
    fn slots(
        &self,
        cluster: &Cluster,
        pod: PodId,
        mounts: Mounts,
    ) -> impl Iterator<Item = (usize, Attachable)> + Clone {
        let is_formless = has_claims_by_pod(cluster.template_of(pod));
        mounts.attachables().filter(move |&(_, volume)| is_formless || self.users.share_slot(volume))
    }
}

#[derive(Clone)]
pub(super) struct Shared {
    pub(super) sorting: Arc<Sorting>,
    /// By driver, the dimension of its attach slots. The check takes from it for what it counts.
    pub(super) slot_dims: Arc<[usize]>,
    /// Attachments of volumes that a running pod uses there. Pod and attachment share one slot.
    attached_for_pods: Arc<FxHashSet<(NodeId, usize, Attachable)>>,
    order: Order,
    /// Uses of ReadWriteOncePod claims, in all and by pod.
    exclusive: Counter<(usize, Option<PodId>)>,
    /// Uses of inline disks, by whether they are shareable.
    disks: Counter<(NodeId, u32, bool)>,
    mounted: Counter<(NodeId, usize, Attachable)>,
    settled: Settled,
    stock: Stock,
    receipts: FxHashMap<PodId, Receipt>,
}

impl Shared {
    /// Adds the dimensions of attach slots, less what attachments and shared volumes hold at the start.
    pub(super) fn new(forms: &mut Forms, sorting: Sorting) -> Self {
        let (cluster, catalog) = (forms.cluster, &sorting.catalog);
        let most_per_pod =
            cluster.templates.iter().map(|template| template.spec.volumes.len()).max().unwrap_or(0);
        let limit = |driver: usize, at: usize| {
            let all_pods = cluster.nodes[at].allocatable.get(Amounts::PODS).min(cluster.pods.len() as u64);
            let limit = catalog.limits.get(&(NodeId::new(at), driver));
            limit.map_or(Err(all_pods as i64 * most_per_pod as i64), |&limit| Ok(i64::from(limit)))
        };
        let mut taken = vec![vec![0; cluster.nodes.len()]; catalog.drivers.len()];
        let attachments: FxHashSet<_> = catalog.attachments.iter().copied().collect();
        attachments.iter().for_each(|&(node, driver, _)| taken[driver][node.index()] += 1);
        let (mut attached_for_pods, mut counted) = (FxHashSet::default(), Vec::new());
        let (mut exclusive, mut disks, mut mounted) =
            (Counter::default(), Counter::default(), Counter::default());
        let mut own = taken.iter().map(|nodes| vec![0; nodes.len()]).collect::<Vec<_>>();
        for &(pod, at) in forms.running {
            let (Some(mounts), node) = (catalog.mounts(cluster, pod), NodeId::new(at as usize)) else {
                continue;
            };
            count_uses(&mut exclusive, &mut disks, mounts, pod, node, true);
            counted.clear();
            counted.extend(sorting.slots(cluster, pod, mounts));
            for (driver, volume) in mounts.attachables() {
                let (key, is_checked) = ((node, driver, volume), counted.contains(&(driver, volume)));
                let is_attached = attachments.contains(&key);
                let is_first = is_checked && mounted.change(key, true);
                attached_for_pods.extend((is_checked && is_attached).then_some(key));
                // A volume of the pod's own is taken by its forms, and so not again by its attachment.
                taken[driver][node.index()] +=
                    i64::from(is_first && !is_attached) - i64::from(!is_checked && is_attached);
                own[driver][node.index()] += i64::from(!is_checked);
            }
        }
        let slot_dims = (catalog.drivers.iter().enumerate())
            .map(|(driver, name)| {
                let free = |at: usize| match limit(driver, at) {
                    Ok(limit) => limit - taken[driver][at],
                    Err(enough) => enough + own[driver][at],
                };
                forms.dimension(Rule::AttachLimit, name, (0..cluster.nodes.len()).map(free).collect())
            })
            .collect();
        let (stock, order) = (catalog.provisioning.stock(), Order::None);
        let (sorting, attached_for_pods) = (Arc::new(sorting), Arc::new(attached_for_pods));
        let (settled, receipts) = Default::default();
        Self {
            sorting,
            slot_dims,
            attached_for_pods,
            order,
            exclusive,
            disks,
            mounted,
            settled,
            stock,
            receipts,
        }
    }

    /// Takes the order that the templates with forms need, and adds what the others and the volumes do.
    pub(super) fn with_order(mut self, cluster: &Cluster, mut order: Order) -> Self {
        let (catalog, provisioning) = (&self.sorting.catalog, &self.sorting.catalog.provisioning);
        let formless = catalog.pods_with_own_claims().filter_map(|pod| catalog.mounts(cluster, pod));
        order = formless
            .flat_map(Mounts::unbound)
            .map(|it| provisioning.order(&it, false))
            .fold(order, Order::max);
        let is_local = |kind| provisioning.sites.only_node(kind).is_some();
        let is_wide = order == Order::OnNode && !(0..provisioning.kinds.len() as u32).all(is_local);
        self.order = if is_wide { Order::InCluster } else { order };
        self
    }

    /// The claims that still have to find a volume in the stock.
    fn open(&self, mounts: Mounts) -> impl Iterator<Item = Unbound> {
        mounts.unbound().filter(|it| self.settled.node(it.claim()).is_none() && !self.sorting.local.serve(it))
    }

    fn lacks_slots(
        &self,
        cluster: &Cluster,
        free: &Columns,
        pod: PodId,
        mounts: Mounts,
        node: NodeId,
    ) -> bool {
        let new =
            mounts.attachables().filter(|&(driver, volume)| self.mounted.get(&(node, driver, volume)) == 0);
        self.sorting.slots(cluster, pod, mounts).any(|(driver, _)| {
            let needed = new.clone().filter(|it| it.0 == driver).count() as i64;
            needed > 0 && needed > free.get(node.index(), self.slot_dims[driver])
        })
    }

    fn taken_claim(&self, mounts: Mounts, pod: PodId) -> Option<usize> {
        mounts
            .exclusive()
            .find(|&claim| self.exclusive.get(&(claim, None)) > self.exclusive.get(&(claim, Some(pod))))
    }

    /// Its position among the pod's disks.
    fn disk_in_use(&self, mounts: Mounts, node: NodeId) -> Option<usize> {
        let in_use = |id, shareable| self.disks.get(&(node, id, shareable)) > 0;
        mounts.disks().position(|it| in_use(it.id, false) || (!it.shareable && in_use(it.id, true)))
    }
}

fn count_uses(
    exclusive: &mut Counter<(usize, Option<PodId>)>,
    disks: &mut Counter<(NodeId, u32, bool)>,
    mounts: Mounts,
    pod: PodId,
    node: NodeId,
    arrives: bool,
) {
    for claim in mounts.exclusive() {
        exclusive.change((claim, None), arrives);
        exclusive.change((claim, Some(pod)), arrives);
    }
    for disk in mounts.disks() {
        disks.change((node, disk.id, disk.shareable), arrives);
    }
}

impl Check for Shared {
    fn veto(&self, cluster: &Cluster, pod: PodId) -> Option<Rule> {
        self.sorting.catalog.mounts(cluster, pod)?.broken().map(|_| Rule::VolumeClaim)
    }

    fn refusal(&self, cluster: &Cluster, free: &Columns, pod: PodId, node: NodeId) -> Option<Rule> {
        let (mounts, provisioning) =
            (self.sorting.catalog.mounts(cluster, pod)?, &self.sorting.catalog.provisioning);
        let follows = |unbound: Unbound| {
            let first = self.settled.node(unbound.claim());
            first.is_none_or(|first| provisioning.follows(cluster, &unbound, first, node))
        };
        let binds = || {
            mounts.unbound().all(follows)
                && self.stock.meets(&provisioning.demand(cluster, self.open(mounts), node))
        };
        if self.taken_claim(mounts, pod).is_some() || self.disk_in_use(mounts, node).is_some() {
            Some(Rule::VolumeConflict)
        } else if self.lacks_slots(cluster, free, pod, mounts, node) {
            Some(Rule::AttachLimit)
        } else if mounts.out_of_reach(cluster, node).is_some() {
            Some(Rule::VolumeAffinity)
        } else {
            (mounts.unbound().next().is_some() && !binds()).then_some(Rule::VolumeBinding)
        }
    }

    fn count(&mut self, cluster: &Cluster, free: &mut Columns, pod: PodId, node: NodeId, arrives: bool) {
        let sorting = Arc::clone(&self.sorting);
        let Some(mounts) = sorting.catalog.mounts(cluster, pod) else { return };
        count_uses(&mut self.exclusive, &mut self.disks, mounts, pod, node, arrives);
        for (driver, volume) in sorting.slots(cluster, pod, mounts) {
            let key = (node, driver, volume);
            if self.mounted.change(key, arrives) && !self.attached_for_pods.contains(&key) {
                free.take(node.index(), self.slot_dims[driver], if arrives { 1 } else { -1 });
            }
        }
        if mounts.unbound().next().is_none() || cluster[pod].node == Some(node) {
            return;
        }
        if arrives {
            let demand = sorting.catalog.provisioning.demand(cluster, self.open(mounts), node);
            self.receipts.insert(pod, self.stock.take(&demand));
        } else if let Some(receipt) = self.receipts.remove(&pod) {
            self.stock.give_back(receipt);
        }
        mounts
            .unbound()
            .filter_map(|it| it.claim())
            .for_each(|claim| self.settled.change(claim, node, arrives));
    }

    fn order(&self) -> Order {
        self.order
    }

    fn subject(&self, cluster: &Cluster, rule: Rule, pod: PodId, node: NodeId) -> Option<Text> {
        let catalog = &self.sorting.catalog;
        let mounts = catalog.mounts(cluster, pod)?;
        let name = match rule {
            Rule::VolumeClaim => mounts.broken(),
            Rule::VolumeConflict => {
                self.taken_claim(mounts, pod).map(|at| &cluster.storage.claims[at].name).or_else(|| {
                    let volumes = cluster.template_of(pod).spec.volumes.iter();
                    let mut ids = volumes.filter_map(|it| {
                        if let PodVolume::Inline(disk) = it { Some(&disk.id) } else { None }
                    });
                    ids.nth(self.disk_in_use(mounts, node)?)
                })
            }
            Rule::AttachLimit => {
                let mut drivers = mounts.attachables().map(|(driver, _)| driver);
                drivers
                    .find(|&driver| catalog.limits.contains_key(&(node, driver)))
                    .map(|at| &catalog.drivers[at])
            }
            Rule::VolumeAffinity => mounts.out_of_reach(cluster, node),
            Rule::VolumeBinding => {
                mounts.unbound().next().map(|first| &catalog.provisioning.request(&first).class)
            }
            _ => None,
        };
        name.cloned()
    }

    fn duplicate(&self) -> Box<dyn Check> {
        Box::new(self.clone())
    }

    #[cfg(test)]
    fn counters(&self) -> Vec<String> {
        use crate::rules::counts::sorted;
        let uses = format!("{:?}", (&self.exclusive, &self.disks, &self.mounted));
        [sorted(&self.settled.0), sorted(&self.receipts), vec![uses, self.stock.counters()]].concat()
    }
}
