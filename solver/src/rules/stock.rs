//! Volumes or devices that the scheduler, not the plan, hands out.
//!
//! Units that no claim can tell apart are one *kind*. Where the scheduler may choose between
//! kinds, the stock keeps every *world* that could result, and a pod must fit in all of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// Past this many worlds, the kinds concerned are given to no further pod.
pub(crate) const MOST_WORLDS: usize = 2048;

/// What one pod needs on one node. Each `free` is in the order of `kinds`.
pub(crate) trait Demand {
    /// The kinds that it could draw from, without repeats.
    fn kinds(&self) -> &[u32];
    fn is_met(&self, free: &[u32]) -> bool;
    /// All that could be left afterwards; `None` if that is too much to list.
    fn outcomes(&self, free: &[u32]) -> Option<BTreeSet<Vec<u32>>>;
}

/// Kinds whose free counts depend on the scheduler's choices.
#[derive(Debug, PartialEq)]
struct Doubt {
    kinds: Vec<u32>,
    /// Empty if there were too many.
    worlds: Vec<Vec<u32>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stock {
    /// By kind. Not read for a kind in doubt.
    free: Vec<u32>,
    doubts: FxHashMap<u32, Arc<Doubt>>,
}

/// Undoes one `take`: a kind, how many were surely taken, and its earlier doubt.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Receipt(Vec<(u32, u32, Option<Arc<Doubt>>)>);

impl Stock {
    pub(crate) fn new(free: Vec<u32>) -> Self {
        Self { free, doubts: FxHashMap::default() }
    }

    #[cfg(test)]
    pub(super) fn counters(&self) -> String {
        format!("{:?}", (&self.free, super::counts::sorted(&self.doubts)))
    }

    pub(crate) fn meets(&self, demand: &impl Demand) -> bool {
        let Doubt { worlds, .. } = self.worlds(demand.kinds());
        !worlds.is_empty() && worlds.iter().all(|free| demand.is_met(&free[..demand.kinds().len()]))
    }

    pub(crate) fn take(&mut self, demand: &impl Demand) -> Receipt {
        if demand.kinds().is_empty() {
            return Receipt::default();
        }
        let Doubt { kinds, worlds } = self.worlds(demand.kinds());
        let worlds = successors(demand, &worlds).unwrap_or_default();
        let is_sure = |&at: &usize| !worlds.is_empty() && worlds.iter().all(|free| free[at] == worlds[0][at]);
        let (sure, unsure): (Vec<usize>, Vec<usize>) = (0..kinds.len()).partition(is_sure);
        let mut receipt = Receipt::default();
        for at in sure {
            let left = &mut self.free[kinds[at] as usize];
            let taken = left.saturating_sub(worlds[0][at]);
            *left -= taken;
            receipt.0.push((kinds[at], taken, self.doubts.remove(&kinds[at])));
        }
        if !unsure.is_empty() {
            let pick = |row: &Vec<u32>| unsure.iter().map(|&at| row[at]).collect::<Vec<_>>();
            let doubt = Arc::new(Doubt { kinds: pick(&kinds), worlds: worlds.iter().map(pick).collect() });
            for &kind in &doubt.kinds {
                receipt.0.push((kind, 0, self.doubts.insert(kind, doubt.clone())));
            }
        }
        receipt
    }

    /// Receipts that involve doubt must come back in reverse order; others in any.
    pub(crate) fn give_back(&mut self, receipt: Receipt) {
        for (kind, taken, doubt) in receipt.0 {
            self.free[kind as usize] += taken;
            match doubt {
                Some(doubt) => self.doubts.insert(kind, doubt),
                None => self.doubts.remove(&kind),
            };
        }
    }

    /// The worlds of these kinds, followed by the kinds that are tied to them.
    fn worlds(&self, wanted: &[u32]) -> Doubt {
        let mut kinds = wanted.to_vec();
        let mut doubts: Vec<&Arc<Doubt>> = Vec::new();
        for doubt in wanted.iter().filter_map(|kind| self.doubts.get(kind)) {
            if !doubts.iter().any(|seen| Arc::ptr_eq(seen, doubt)) {
                doubts.push(doubt);
                kinds.extend(doubt.kinds.iter().filter(|kind| !wanted.contains(kind)));
            }
        }
        let mut worlds = vec![kinds.iter().map(|&kind| self.free[kind as usize]).collect::<Vec<_>>()];
        for doubt in doubts {
            if worlds.len() * doubt.worlds.len() > MOST_WORLDS {
                return Doubt { kinds, worlds: Vec::new() };
            }
            let places: Vec<usize> =
                doubt.kinds.iter().filter_map(|kind| kinds.iter().position(|it| it == kind)).collect();
            let combine = |base: &Vec<u32>, part: &Vec<u32>| {
                let mut world = base.clone();
                places.iter().zip(part).for_each(|(&at, &free)| world[at] = free);
                world
            };
            worlds =
                worlds.iter().flat_map(|base| doubt.worlds.iter().map(|part| combine(base, part))).collect();
        }
        Doubt { kinds, worlds }
    }
}

fn successors(demand: &impl Demand, worlds: &[Vec<u32>]) -> Option<Vec<Vec<u32>>> {
    let mut after = BTreeSet::new();
    for world in worlds {
        let (own, tied) = world.split_at(demand.kinds().len());
        after.extend(demand.outcomes(own)?.into_iter().map(|left| [&left, tied].concat()));
        if after.len() > MOST_WORLDS {
            return None;
        }
    }
    Some(after.into_iter().collect())
}
