//! A bin packing instance, and the cluster that stands for it.

mod bins;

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

impl std::str::FromStr for Instance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        crate::formats::read(text)
    }
}

impl Instance {
    /// Reads a file in any [`Format`].
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        stowage_ingest::decode_text("", bytes)?.parse()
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
}
