//! The additive quantities that pods take from nodes.

use super::Scope;
use super::cards::MILLION;
use crate::gpus::Gpus;
use crate::model::{Amounts, Cluster, Node, PodId, Shape, ShapeId, Text};
use crate::{Error, Rule};

/// Besides pod slots.
const MOST_DIMENSIONS: usize = 128;

/// Every pod takes one of these.
pub(crate) const SLOTS: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    /// Requests against allocatable, as NodeResourcesFit counts.
    Requested,
    /// The larger of request and measured use.
    InUse,
    /// Like the others, but it keeps an amount free, even from pods that take none.
    Reserve { amount: u64, in_use: bool },
    /// A percentage of the node that it should stay within: by measured use where known, else by requests.
    Threshold { percent: u8 },
    /// A percentage of the node that requests stay within when a running pod moves there.
    Headroom { percent: u8 },
    /// Units that a rule counts, such as attach slots. Its profile says how many a pod takes.
    Counted(Rule),
    /// Millionths of a GPU. Implied by the cards themselves, it lets the kernel and bounds see them.
    CardShare { largest_card_mib: u32 },
}

#[derive(Clone, Debug)]
pub(crate) struct Dim {
    pub(crate) resource: Text,
    pub(crate) measure: Measure,
    /// Its place among the resources that [`Amounts`] stores inline.
    common: Option<usize>,
}

impl Dim {
    pub(super) fn new(resource: &str, measure: Measure) -> Self {
        Self { resource: resource.into(), measure, common: Amounts::common_slot(resource) }
    }

    pub(crate) fn rule(&self) -> Rule {
        match self.measure {
            Measure::Requested => Rule::Resources,
            Measure::InUse => Rule::RealUse,
            Measure::Reserve { .. } | Measure::Threshold { .. } | Measure::Headroom { .. } => Rule::MinFree,
            Measure::Counted(rule) => rule,
            Measure::CardShare { .. } => Rule::Cards,
        }
    }

    /// Whether a pod that takes this amount is checked against the dimension.
    #[inline]
    pub(crate) fn checks(&self, amount: i64) -> bool {
        amount > 0 || matches!(self.measure, Measure::Reserve { .. } | Measure::Threshold { .. })
    }

    pub(crate) fn is_card_share(&self) -> bool {
        matches!(self.measure, Measure::CardShare { .. })
    }

    pub(crate) fn is_threshold(&self) -> bool {
        matches!(self.measure, Measure::Threshold { .. })
    }

    /// The node's measured use of the resource, for a threshold.
    fn measured(&self, node: &Node) -> Option<u64> {
        match &*self.resource {
            Amounts::STORAGE => node.disk.as_ref().map(|disk| disk.capacity.saturating_sub(disk.available)),
            _ => node.usage.as_ref().map(|usage| self.of(usage) as u64).filter(|&used| used > 0),
        }
    }

    pub(crate) fn follows_use(&self) -> bool {
        let measured = matches!(self.measure, Measure::InUse | Measure::Reserve { in_use: true, .. });
        measured && [Amounts::CPU, Amounts::MEMORY].contains(&&*self.resource)
    }

    #[inline]
    fn of(&self, amounts: &Amounts) -> i64 {
        match self.common {
            Some(slot) => amounts.common[slot] as i64,
            None => amounts
                .extended
                .iter()
                .find(|(name, _)| is_same(name, &self.resource))
                .map_or(0, |entry| entry.1 as i64),
        }
    }

    /// What the node offers when it is empty.
    #[inline]
    pub(crate) fn capacity(&self, node: &Node) -> i64 {
        match self.measure {
            Measure::CardShare { .. } if node.cards.is_empty() => {
                self.of(&node.allocatable).saturating_mul(MILLION)
            }
            Measure::CardShare { .. } => node.cards.len() as i64 * MILLION,
            Measure::Threshold { percent } => {
                let disk = node.disk.as_ref().filter(|_| &*self.resource == Amounts::STORAGE);
                let whole = disk.map_or(self.of(&node.allocatable).into(), |disk| i128::from(disk.capacity));
                (whole * i128::from(percent) / 100).min(i64::MAX.into()) as i64
            }
            Measure::Headroom { percent } => {
                (i128::from(self.of(&node.allocatable)) * i128::from(100 - percent.min(100)) / 100) as i64
            }
            _ => self.of(&node.allocatable),
        }
    }

    /// What is taken of the node at the start, given what its listed pods take.
    #[inline]
    pub(crate) fn taken(&self, node: &Node, by_pods: u64) -> i128 {
        let mut taken = i128::from(by_pods);
        if !matches!(self.measure, Measure::CardShare { .. } | Measure::Counted(_)) {
            taken += i128::from(self.of(&node.occupied));
        }
        if let Some(usage) = node.usage.as_ref().filter(|_| self.follows_use()) {
            taken = taken.max(self.of(usage).into());
        }
        if let Some(used) = self.is_threshold().then(|| self.measured(node)).flatten() {
            taken = used.into();
        }
        taken + i128::from(self.reserve())
    }

    /// What it keeps free, and has taken off its free amounts already.
    pub(crate) fn reserve(&self) -> u64 {
        if let Measure::Reserve { amount, .. } = self.measure { amount } else { 0 }
    }

    #[inline]
    pub(crate) fn demand(&self, cluster: &Cluster, shape: &Shape, usage: Option<&Amounts>) -> i64 {
        match (self.measure, usage) {
            (Measure::CardShare { largest_card_mib }, _) => {
                let shares = &cluster[shape.template].spec.cards;
                let taken = match shares.is_empty() {
                    // Other vendors' GPUs and slices are never tracked as cards.
                    true => shape.requests.get(Amounts::GPU).saturating_mul(Gpus::ONE),
                    false => Gpus::taken(&shape.requests, shares, largest_card_mib),
                };
                taken.min(Amounts::MAX) as i64
            }
            (Measure::Counted(_), _) => 0,
            _ if self.common == Some(SLOTS) => 1,
            (Measure::Threshold { .. }, Some(usage)) if self.of(usage) > 0 => self.of(usage),
            (_, Some(usage)) if self.follows_use() => self.of(&shape.requests).max(self.of(usage)),
            _ => self.of(&shape.requests),
        }
    }
}

/// Resource names are short and often differ only at the end, where this starts.
#[inline]
fn is_same(a: &str, b: &str) -> bool {
    a.len() == b.len() && a.bytes().rev().eq(b.bytes().rev())
}

pub(crate) fn usage_of(cluster: &Cluster, pod: PodId) -> Option<&Amounts> {
    cluster[pod].details.as_ref()?.usage.as_ref()
}

/// The dimensions that can refuse one of the shapes.
pub(crate) fn dimensions(
    cluster: &Cluster,
    Scope { guards, thresholds, headroom, .. }: Scope,
    shapes: &[ShapeId],
    has_usage: bool,
) -> Result<Vec<Dim>, Error> {
    let mut common = [1, 0, 0, 0];
    let mut extended = std::collections::BTreeSet::new();
    let mut previous: &[(Text, u64)] = &[];
    for &shape in shapes {
        let requests = &cluster[shape].requests;
        common.iter_mut().zip(requests.common).for_each(|(seen, amount)| *seen |= amount);
        let is_known = |(at, (name, _)): (usize, &(Text, u64))| {
            previous.get(at).is_some_and(|known| is_same(&known.0, name))
        };
        if !requests.extended.iter().enumerate().all(is_known) {
            extended.extend(requests.extended.iter().map(|(name, _)| &**name));
            previous = &requests.extended;
        }
    }
    let common = Amounts::COMMON.into_iter().zip(common).filter(|&(_, seen)| seen > 0).map(|(name, _)| name);
    let mut dims: Vec<Dim> = common.chain(extended).map(|name| Dim::new(name, Measure::Requested)).collect();
    if dims.len() - 1 > MOST_DIMENSIONS {
        return Err(Error::Limit {
            what: "the number of resources",
            limit: MOST_DIMENSIONS,
            found: dims.len() - 1,
        });
    }
    let cards = cluster.nodes.iter().flat_map(|node| &node.cards);
    if let Some(largest_card_mib) = cards.map(|card| card.memory_mib).max() {
        dims.push(Dim::new(Amounts::GPU, Measure::CardShare { largest_card_mib }));
    }
    let in_use = guards.enabled && has_usage;
    if in_use {
        dims.extend([Amounts::CPU, Amounts::MEMORY].map(|name| Dim::new(name, Measure::InUse)));
    }
    dims.extend(
        guards.min_free.iter().map(|(name, amount)| Dim::new(name, Measure::Reserve { amount, in_use })),
    );
    dims.extend(thresholds.iter().map(|&(ref name, percent)| Dim::new(name, Measure::Threshold { percent })));
    let with_headroom = [Amounts::CPU, Amounts::MEMORY].into_iter().filter(|_| headroom > 0);
    dims.extend(with_headroom.map(|name| Dim::new(name, Measure::Headroom { percent: headroom })));
    Ok(dims)
}
