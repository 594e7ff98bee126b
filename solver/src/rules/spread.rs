//! PodTopologySpread's `DoNotSchedule` constraints.

use rustc_hash::FxHashMap;

use super::fixed::MaskId;
use crate::tables::node_index::KeyId;
use crate::tables::pod_groups::GroupId;

/// A count of some pods by domain, on the nodes that take part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Census {
    /// `None` for an empty selector, under which the scheduler counts no existing pod.
    pub(crate) group: Option<GroupId>,
    pub(crate) key: KeyId,
    pub(crate) nodes: MaskId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SkewLimit {
    pub(crate) census: u32,
    pub(crate) max_skew: u32,
    pub(crate) min_domains: u32,
    pub(crate) counts_self: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Skews {
    by_domain: FxHashMap<(u32, u32), u32>,
    levels: Vec<Levels>,
}

/// A histogram of one census, which keeps its minimum without a scan of the domains.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Levels {
    domains: u32,
    /// How many domains hold each number of pods; never ends in a zero.
    holding: Vec<u32>,
    least: u32,
}

impl Skews {
    /// Takes the number of domains in each census.
    pub(crate) fn new(domains: impl Iterator<Item = u32>) -> Self {
        let levels = domains.map(|domains| Levels { domains, holding: vec![domains], least: 0 }).collect();
        Self { by_domain: FxHashMap::default(), levels }
    }

    #[inline]
    pub(crate) fn pods(&self, census: u32, domain: u32) -> u32 {
        self.by_domain.get(&(census, domain)).copied().unwrap_or(0)
    }

    /// How many domains take part in the census.
    pub(crate) fn domains(&self, census: u32) -> u32 {
        self.levels[census as usize].domains
    }

    /// The most pods that a domain may hold once this one has joined it.
    #[inline]
    pub(crate) fn ceiling(&self, limit: &SkewLimit) -> u32 {
        let levels = &self.levels[limit.census as usize];
        let least = if levels.domains < limit.min_domains { 0 } else { levels.least };
        least.saturating_add(limit.max_skew)
    }

    #[inline]
    pub(crate) fn allows(&self, limit: &SkewLimit, domain: u32) -> bool {
        self.pods(limit.census, domain) + u32::from(limit.counts_self) <= self.ceiling(limit)
    }

    /// Counts one pod in or out.
    #[inline]
    pub(crate) fn count(&mut self, census: u32, domain: u32, pod: i32) {
        let pods = self.by_domain.entry((census, domain)).or_default();
        let (before, after) = (*pods, pods.wrapping_add_signed(pod));
        *pods = after;
        if after == 0 {
            self.by_domain.remove(&(census, domain));
        }
        let Levels { holding, least, .. } = &mut self.levels[census as usize];
        if holding.len() == after as usize {
            holding.push(0);
        }
        holding[before as usize] -= 1;
        holding[after as usize] += 1;
        if after < *least || holding[*least as usize] == 0 {
            *least = after;
        }
        if holding.last() == Some(&0) {
            holding.pop();
        }
    }
}
