//! Sorts devices into kinds that no claim can tell apart.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::cel::{self, Program, Reads};
use crate::model::{
    Attribute, Cluster, Device, DeviceAlternative, DeviceClass, DeviceRequirements, NodeId, Text,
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
    pub(super) usable: bool,
    pub(super) pool_incomplete: bool,
}

pub(super) struct Kind {
    pub(super) looks: usize,
    pub(super) total: u32,
    pub(super) free: u32,
}

pub(super) struct Inventory {
    /// The distinct pairs of a class and a request's own selectors.
    filters: IndexSet<(Text, Vec<Text>), FxBuildHasher>,
    pub(super) attributes: IndexSet<Text, FxBuildHasher>,
    pub(super) looks: IndexSet<Looks, FxBuildHasher>,
    pub(super) kinds: Vec<Kind>,
    pub(super) sites: Sites,
}

/// Looks a filter up without copying it.
#[derive(Hash)]
struct Filter<'a>(&'a Text, &'a Vec<Text>);

impl indexmap::Equivalent<(Text, Vec<Text>)> for Filter<'_> {
    fn equivalent(&self, (class, selectors): &(Text, Vec<Text>)) -> bool {
        (self.0, self.1) == (class, selectors)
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
        };
        let alternatives = claims.iter().flat_map(|claim| &claim.requests).flat_map(|it| &it.alternatives);
        let classes: FxHashMap<_, _> =
            cluster.devices.classes.iter().map(|class| (&class.name, class)).collect();
        for alternative in alternatives.filter(|it| classes.contains_key(&it.class)) {
            if inventory.filter(alternative).is_none() {
                inventory.filters.insert((alternative.class.clone(), alternative.selectors.clone()));
            }
        }

        let devices = &cluster.devices.devices;
        let allocations = cluster.devices.claims.iter().filter_map(|claim| claim.allocation.as_ref());
        let allocated: FxHashSet<_> = allocations.flatten().collect();
        let (verdicts, verdict_of) = inventory.judge(devices, &classes);
        let (mut sites, mut kinds, mut known) =
            (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        for (device, verdict) in devices.iter().zip(verdict_of) {
            let values: Vec<_> = inventory.attributes.iter().map(|name| attribute(device, name)).collect();
            let (usable, pool_incomplete) = (!device.unusable, device.pool_incomplete);
            let looks = *known.entry((verdict, values, usable, pool_incomplete)).or_insert_with_key(|key| {
                let (accepted, values) =
                    (verdicts[verdict].clone(), key.1.iter().map(|it| it.cloned()).collect());
                inventory.looks.insert_full(Looks { accepted, values, usable, pool_incomplete }).0
            });
            let site = *(sites.entry((&device.node_name, &device.nodes)))
                .or_insert_with(|| inventory.sites.add_site(nodes_reaching(cluster, device, finder)));
            let kind = *kinds.entry((site, looks)).or_insert_with(|| {
                inventory.kinds.push(Kind { looks, total: 0, free: 0 });
                inventory.sites.add_kind(site)
            });
            inventory.kinds[kind].total += 1;
            inventory.kinds[kind].free += u32::from(!allocated.contains(&device.id));
        }
        inventory
    }

    pub(super) fn stock(&self) -> Stock {
        Stock::new(self.kinds.iter().map(|kind| kind.free).collect())
    }

    pub(super) fn looks_of(&self, kind: u32) -> &Looks {
        &self.looks[self.kinds[kind as usize].looks]
    }

    /// `None` if the class does not exist.
    pub(super) fn filter(&self, alternative: &DeviceAlternative) -> Option<usize> {
        self.filters.get_index_of(&Filter(&alternative.class, &alternative.selectors))
    }

    /// Rows of verdicts by filter, and each device's row. Devices that differ only in what no
    /// selector reads, such as a serial number, are evaluated once.
    fn judge(
        &self,
        devices: &[Device],
        classes: &FxHashMap<&Text, &DeviceClass>,
    ) -> (Vec<Vec<Option<bool>>>, Vec<usize>) {
        let filters = self.filters.iter().map(|(class, own)| classes[class].selectors.iter().chain(own));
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
                let capacity: SmallVec<[_; 4]> =
                    device.capacity.iter().filter(|it| reads.includes(&it.0)).collect();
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
