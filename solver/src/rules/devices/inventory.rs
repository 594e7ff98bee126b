//! Sorts devices into kinds that no claim can tell apart.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::cel::{self, Program, Reads};
use super::draws::{self, Draws, Units};
use crate::model::{
    Attribute, Cluster, Device, DeviceAlternative, DeviceClass, DeviceRequirements, NodeId, Text, Toleration,
};
use crate::rules::reach::{NodeFinder, Sites};
use crate::rules::stock::Stock;

/// All that claims can see of a device.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Looks {
    /// By filter: whether it accepts the device; `None` if a selector fails.
    pub(super) accepted: Vec<Option<bool>>,
    /// By constrained attribute.
    pub(super) values: Vec<Option<Attribute>>,
    /// The filters that may not have it for its taints or capacities.
    pub(super) refusing: Vec<usize>,
    pub(super) pool_incomplete: bool,
}

pub(super) struct Kind {
    pub(super) looks: usize,
    pub(super) total: u32,
    /// For a shared device, one until it has a user.
    pub(super) free: u32,
    /// Set for a partition or a shared device, which is a kind of its own.
    pub(super) draws: Option<Box<Draws>>,
}

pub(super) struct Inventory {
    filters: IndexSet<Filter, FxBuildHasher>,
    pub(super) attributes: IndexSet<Text, FxBuildHasher>,
    pub(super) looks: IndexSet<Looks, FxBuildHasher>,
    pub(super) kinds: Vec<Kind>,
    pub(super) sites: Sites,
    /// In the stock they follow the kinds.
    counters: Vec<u32>,
}

/// What a request asks of each of its devices: a class, selectors, tolerations and capacities.
type Filter = (Text, Vec<Text>, Vec<Toleration>, Vec<(Text, u128)>);

/// Looks a filter up without copying it.
#[derive(Hash)]
struct Borrowed<'a>(&'a Text, &'a Vec<Text>, &'a Vec<Toleration>, &'a Vec<(Text, u128)>);

impl indexmap::Equivalent<Filter> for Borrowed<'_> {
    fn equivalent(&self, filter: &Filter) -> bool {
        (self.0, self.1, self.2, self.3) == (&filter.0, &filter.1, &filter.2, &filter.3)
    }
}

impl Looks {
    /// Whether a request with this filter could be given it.
    pub(super) fn serves(&self, filter: usize) -> bool {
        self.accepted[filter] == Some(true) && !self.refusing.contains(&filter)
    }
}

impl Inventory {
    pub(super) fn new<'a>(
        cluster: &'a Cluster,
        claims: &[&'a DeviceRequirements],
        finder: &mut NodeFinder<'a>,
    ) -> Self {
        let constraints = claims.iter().flat_map(|claim| &claim.constraints);
        let mut inventory = Self {
            filters: IndexSet::default(),
            attributes: constraints.map(|constraint| constraint.attribute.clone()).collect(),
            looks: IndexSet::default(),
            kinds: Vec::new(),
            sites: Sites::default(),
            counters: Vec::new(),
        };
        let alternatives = claims.iter().flat_map(|claim| &claim.requests).flat_map(|it| &it.alternatives);
        let classes: FxHashMap<_, _> =
            cluster.devices.classes.iter().map(|class| (&class.name, class)).collect();
        for alternative in alternatives.filter(|it| classes.contains_key(&it.class)) {
            if inventory.filter(alternative).is_none() {
                let DeviceAlternative { class, selectors, tolerations, capacity, .. } =
                    (*alternative).clone();
                inventory.filters.insert((class, selectors, tolerations, capacity));
            }
        }

        let devices = &cluster.devices.devices;
        let allocations = cluster.devices.claims.iter().filter_map(|claim| claim.allocation.as_ref());
        let allocated: FxHashSet<_> = allocations.flatten().collect();
        let (verdicts, verdict_of) = inventory.judge(devices, &classes);
        let (mut sites, mut kinds, mut known) =
            (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        let mut drawing = Vec::new();
        for (at, (device, verdict)) in devices.iter().zip(verdict_of).enumerate() {
            let values: Vec<_> = inventory.attributes.iter().map(|name| attribute(device, name)).collect();
            let (refusing, pool_incomplete) = (inventory.refusing(device), device.pool_incomplete);
            let looks =
                *known.entry((verdict, values, refusing, pool_incomplete)).or_insert_with_key(|key| {
                    let (accepted, values) =
                        (verdicts[verdict].clone(), key.1.iter().map(|it| it.cloned()).collect());
                    inventory
                        .looks
                        .insert_full(Looks { accepted, values, refusing: key.2.clone(), pool_incomplete })
                        .0
                });
            let site = *(sites.entry((&device.node_name, &device.nodes)))
                .or_insert_with(|| inventory.sites.add_site(nodes_reaching(cluster, device, finder)));
            let draws = Draws::of(device, inventory.filters.iter().map(|filter| &filter.3[..]));
            let kind = *kinds.entry((site, looks, draws.as_ref().map(|_| at))).or_insert_with(|| {
                inventory.kinds.push(Kind { looks, total: 0, free: 0, draws: None });
                inventory.sites.add_kind(site)
            });
            inventory.kinds[kind].total += 1;
            inventory.kinds[kind].free += u32::from(!allocated.contains(&device.id));
            drawing.extend(draws.map(|draws| (kind, draws)));
        }
        let left = &cluster.devices.counters;
        let units = Units::new(left, drawing.iter().map(|it| &it.1), inventory.kinds.len() as u32);
        inventory.counters = units.stock(left);
        for (kind, draws) in drawing {
            inventory.kinds[kind].draws = Some(Box::new(units.measure(&draws)));
        }
        inventory
    }

    pub(super) fn stock(&self) -> Stock {
        Stock::new(self.kinds.iter().map(|kind| kind.free).chain(self.counters.iter().copied()).collect())
    }

    pub(super) fn looks_of(&self, kind: u32) -> &Looks {
        &self.looks[self.kinds[kind as usize].looks]
    }

    /// `None` if the class does not exist.
    pub(super) fn filter(&self, alternative: &DeviceAlternative) -> Option<usize> {
        let DeviceAlternative { class, selectors, tolerations, capacity, .. } = alternative;
        self.filters.get_index_of(&Borrowed(class, selectors, tolerations, capacity))
    }

    fn refusing(&self, device: &Device) -> Vec<usize> {
        let suits = |(_, _, tolerations, capacity): &Filter| {
            device.taints.iter().all(|taint| tolerations.iter().any(|it| it.tolerates(taint)))
                && (capacity.is_empty() || draws::share(device, capacity).is_some())
        };
        (0..self.filters.len()).filter(|&at| !suits(&self.filters[at])).collect()
    }

    /// Rows of verdicts by filter, and each device's row. Devices that differ only in what no
    /// selector reads, such as a serial number, are evaluated once.
    fn judge(
        &self,
        devices: &[Device],
        classes: &FxHashMap<&Text, &DeviceClass>,
    ) -> (Vec<Vec<Option<bool>>>, Vec<usize>) {
        let filters = self.filters.iter().map(|(class, own, ..)| classes[class].selectors.iter().chain(own));
        let filters: Vec<Vec<&str>> =
            filters.map(|sources| sources.map(|source| &**source).collect()).collect();
        let sources: IndexSet<&str, FxBuildHasher> = filters.iter().flatten().copied().collect();
        let run = || {
            let mut reads = Reads::default();
            let programs: Vec<_> =
                sources.iter().map(|source| Program::compile(source, &mut reads)).collect();
            let mut samples: IndexMap<_, &Device, FxBuildHasher> = IndexMap::default();
            let mut rows = Vec::with_capacity(devices.len());
            for device in devices {
                let attributes: SmallVec<[_; 4]> =
                    device.attributes.iter().filter(|it| reads.includes(&it.0)).collect();
                let capacity: SmallVec<[_; 4]> = (device.capacity.iter().map(|it| (&it.name, &it.quantity)))
                    .filter(|it| reads.includes(it.0))
                    .collect();
                rows.push(samples.insert_full((&device.id.driver, attributes, capacity), device).0);
            }
            (cel::evaluate(&programs, &samples.into_values().collect::<Vec<_>>()), rows)
        };
        let all_failing = || (vec![vec![None; sources.len()]], vec![0; devices.len()]);
        let (by_source, rows) = cel::isolated(run).unwrap_or_else(all_failing);
        let by_filter = |verdicts: Vec<Option<bool>>| {
            let verdict = |source: &&str| verdicts[sources.get_index_of(source)?];
            let first_objection =
                |filter: &Vec<&str>| filter.iter().map(verdict).find(|&it| it != Some(true));
            filters.iter().map(|filter| first_objection(filter).unwrap_or(Some(true))).collect()
        };
        (by_source.into_iter().map(by_filter).collect(), rows)
    }
}

fn attribute<'a>(device: &'a Device, qualified: &str) -> Option<&'a Attribute> {
    let named = |name: &str| device.attributes.iter().find(|it| *it.0 == *name).map(|it| &it.1);
    named(qualified).or_else(|| named(qualified.strip_prefix(&*device.id.driver)?.strip_prefix('/')?))
}

fn nodes_reaching<'a>(cluster: &Cluster, device: &'a Device, finder: &mut NodeFinder<'a>) -> Vec<NodeId> {
    match (&device.node_name, &device.nodes) {
        (Some(name), _) => finder.named(name),
        (None, Some(selector)) => {
            let mut nodes = finder.candidates(selector, true);
            nodes.retain(|&node| selector.matches(&cluster[node]));
            nodes
        }
        (None, None) => finder.all(),
    }
}
