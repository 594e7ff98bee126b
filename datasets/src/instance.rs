//! A bin packing instance, and the cluster that stands for it.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use stowage_solver::model::{
    Amounts, Cluster, Node, NodeLimit, Pod, PodSpec, Selector, Template, TemplateId, Warning,
};

use crate::{Error, Format};

/// Items with a size in each dimension, to be packed into the fewest bins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instance {
    pub(crate) resources: Vec<String>,
    pub(crate) bins: Vec<BinKind>,
    pub(crate) items: Vec<Items>,
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BinKind {
    pub(crate) capacity: Vec<u64>,
    /// `None` for as many as it takes.
    pub(crate) count: Option<usize>,
}

/// Copies of one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Items {
    pub(crate) size: Vec<u64>,
    pub(crate) count: usize,
    /// A bin with one of these holds at most so many of the items at that position.
    pub(crate) limits: Vec<(usize, u32)>,
}

impl Items {
    pub(crate) fn new(size: Vec<u64>, count: usize) -> Self {
        Self { size, count, limits: Vec::new() }
    }
}

const GROUP_LABEL: &str = "app";

impl Instance {
    /// Reads a file in any [`Format`].
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        crate::formats::read(bytes)
    }

    pub(crate) fn with_unlimited_bins(capacity: Vec<u64>, items: Vec<Items>) -> Self {
        let resources = match capacity.len() {
            1 => vec!["size".to_owned()],
            dimensions => (1..=dimensions).map(|dimension| format!("size-{dimension}")).collect(),
        };
        Self { resources, bins: vec![BinKind { capacity, count: None }], items, warnings: Vec::new() }
    }

    /// What reading the file had to say about it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The same items in a random order. Some files list them in an order that gives the optimum away.
    #[must_use]
    pub fn shuffled(&self, seed: u64) -> Self {
        let mut positions: Vec<usize> = (0..self.items.len()).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut positions);
        let mut shuffled = self.clone();
        for (items, &position) in self.items.iter().zip(&positions) {
            let limits = items.limits.iter().map(|&(other, most)| (positions[other], most)).collect();
            shuffled.items[position] = Items { limits, ..items.clone() };
        }
        shuffled
    }

    /// Item `i`, in file order, is the pod `item-i`, and the bins are the nodes `bin-0` and so on.
    pub fn to_cluster(&self) -> Cluster {
        let mut cluster = Cluster::default();
        let item_count: usize = self.items.iter().map(|items| items.count).sum();
        for kind in &self.bins {
            let mut allocatable = self.amounts(&kind.capacity);
            allocatable.set(Amounts::PODS, item_count.max(1) as u64);
            for _ in 0..kind.count.unwrap_or_else(|| self.bins_to_offer(&kind.capacity).min(item_count)) {
                cluster.add_node(Node::new(format!("bin-{}", cluster.nodes.len()), allocatable.clone()));
            }
        }
        let templates = self.add_templates(&mut cluster);
        let mut shapes = HashMap::with_capacity(self.items.len());
        for (items, template) in self.items.iter().zip(templates) {
            let shape = *shapes
                .entry((template, &items.size))
                .or_insert_with(|| cluster.add_shape(template, self.amounts(&items.size)));
            for _ in 0..items.count {
                cluster.add_pod(Pod::new(format!("item-{}", cluster.pods.len()), shape));
            }
        }
        cluster.namespaces.insert("default".into(), Default::default());
        cluster.warnings.clone_from(&self.warnings);
        cluster
    }

    /// Writes the instance as [`Format::Vbp`], which has room for one kind of bin and no rules.
    pub fn write_vbp(&self, out: &mut dyn Write) -> io::Result<()> {
        let ([bin], false) = (&self.bins[..], self.has_limits()) else {
            let cause = format!("{} cannot hold rules or several kinds of bin", Format::Vbp);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        };
        let spaced = |sizes: &[u64]| sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
        writeln!(out, "{}\n{}\n{}", bin.capacity.len(), spaced(&bin.capacity), self.items.len())?;
        self.items.iter().try_for_each(|items| writeln!(out, "{} {}", spaced(&items.size), items.count))
    }

    fn has_limits(&self) -> bool {
        self.items.iter().any(|items| !items.limits.is_empty())
    }

    fn amounts(&self, sizes: &[u64]) -> Amounts {
        self.resources.iter().zip(sizes.iter().copied()).collect()
    }

    /// Items that no rule mentions share one template.
    fn add_templates(&self, cluster: &mut Cluster) -> Vec<TemplateId> {
        let mut is_limited = vec![false; self.items.len()];
        for &(other, _) in self.items.iter().flat_map(|items| &items.limits) {
            is_limited[other] = true;
        }
        let plain = cluster.add_template(Template::default());
        let template_of = |(at, items): (usize, &Items)| {
            if items.limits.is_empty() && !is_limited[at] {
                return plain;
            }
            let mut spec = PodSpec::default();
            for &(other, most) in &items.limits {
                let mut limit = NodeLimit::default();
                (limit.selector, limit.most) = (Selector::equals(GROUP_LABEL, format!("app-{other}")), most);
                spec.node_limits.push(limit);
            }
            let mut template = Template::default();
            template.labels.set(GROUP_LABEL, format!("app-{at}"));
            template.spec = Arc::new(spec);
            cluster.add_template(template)
        };
        self.items.iter().enumerate().map(template_of).collect()
    }

    /// Enough for any heuristic that opens a bin only when the item fits in no open one.
    ///
    /// Count each item as its largest share of any dimension. Such a heuristic leaves more than a
    /// whole bin in any two bins, and more than a bin less the largest item in all but the last.
    fn bins_to_offer(&self, capacity: &[u64]) -> usize {
        let (mut total, mut largest) = (0.0, 0.0_f64);
        for items in &self.items {
            let shares =
                items.size.iter().zip(capacity).map(|(&size, &room)| size as f64 / room.max(1) as f64);
            let share = shares.fold(0.0, f64::max).min(1.0);
            total += share * items.count as f64;
            largest = largest.max(share);
        }
        let by_size = (total / (1.0 - largest.min(0.5))).ceil() as usize + 1;
        if self.has_limits() { by_size.max(2 * self.first_fit_bins(capacity)) } else { by_size }
    }

    /// Rules can force more bins than sizes do. Only the latest bins stay open, to keep this linear.
    fn first_fit_bins(&self, capacity: &[u64]) -> usize {
        const OPEN: usize = 1024;
        let mut limited_by = vec![Vec::new(); self.items.len()];
        for (at, items) in self.items.iter().enumerate() {
            items.limits.iter().for_each(|&(other, most)| limited_by[other].push((at, most)));
        }
        let mut free: Vec<Vec<u64>> = Vec::new();
        let mut homes: Vec<Vec<(usize, usize)>> = vec![Vec::new(); self.items.len()];
        for (at, items) in self.items.iter().enumerate() {
            let first_open = free.len().saturating_sub(OPEN);
            let alone = items.limits.iter().filter(|limit| limit.0 == at).map(|limit| limit.1 as usize).min();
            let alone = alone.unwrap_or(usize::MAX);
            let mut allowed = [alone; OPEN];
            let open_homes = |of: usize| homes[of].iter().rev().take_while(|home| home.0 >= first_open);
            for &(other, most) in &items.limits {
                let crowded = open_homes(other).filter(|home| home.1 > most as usize);
                crowded.for_each(|home| allowed[home.0 - first_open] = 0);
            }
            for &(other, most) in &limited_by[at] {
                for &(bin, _) in open_homes(other) {
                    allowed[bin - first_open] = allowed[bin - first_open].min(most as usize);
                }
            }
            let mut left = if alone == 0 || copies(&items.size, capacity) == 0 { 0 } else { items.count };
            let mut bin = first_open;
            while left > 0 {
                if bin == free.len() {
                    free.push(capacity.to_vec());
                }
                let allowed = allowed.get(bin - first_open).copied().unwrap_or(alone);
                let taken = copies(&items.size, &free[bin]).min(allowed).min(left);
                if taken > 0 {
                    free[bin]
                        .iter_mut()
                        .zip(&items.size)
                        .for_each(|(room, size)| *room -= size * taken as u64);
                    homes[at].push((bin, taken));
                    left -= taken;
                }
                bin += 1;
            }
        }
        free.len()
    }
}

/// How many items of this size fit.
fn copies(size: &[u64], room: &[u64]) -> usize {
    if size.iter().zip(room).any(|(size, room)| size > room) {
        return 0;
    }
    let fitting = room.iter().zip(size).filter_map(|(room, &size)| room.checked_div(size)).min();
    fitting.and_then(|copies| usize::try_from(copies).ok()).unwrap_or(usize::MAX)
}
