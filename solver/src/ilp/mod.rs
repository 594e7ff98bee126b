//! Refinement by integer programming over *patterns*, the ways to fill one node.
//!
//! [`region`] turns nodes and the pods on them into a plain [`instance`]. Starting from the patterns
//! of the current plan, [`relaxation`] solves the LP that covers the pods with patterns, while
//! [`pricing`] finds new ones from its duals and proves bounds. [`solve`] rounds the LP bin by bin,
//! and hands small neighbourhoods that rounding cannot finish to [`exact`].

mod bulk;
mod exact;
mod instance;
mod master;
mod pool;
mod pricing;
mod region;
mod relaxation;
mod solve;
#[cfg(test)]
mod tests;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::region::{Bin, Region};
use crate::budget::Budget;
use crate::problem::Problem;
use crate::state::State;

/// The most that one LP takes on.
struct Extent {
    classes: usize,
    /// Nodes that differ in room or cost.
    kinds: usize,
    /// Different sets of allowed nodes, each of which can split the kinds further.
    reaches: usize,
    used_nodes: usize,
}

/// A problem up to this size is solved whole, which also gives a bound. Larger ones go by regions.
const WHOLE: Extent = Extent { classes: 2000, kinds: 16, reaches: 32, used_nodes: 3000 };
const REGION: Extent = Extent { classes: 500, kinds: 8, reaches: 16, used_nodes: 300 };
const WORK_FOR_A_REGION: u64 = 300_000_000;
const REGIONS_AT_ONCE: usize = 8;

/// Repacks placed pods onto nodes of lower total cost, if it finds a way. Pods with rules beyond
/// amounts and node selection stay where they are. Returns a proven bound on the cost of any plan
/// that places the same pods, or zero.
pub(crate) fn refine(
    state: &mut State,
    node_cost: &(dyn Fn(usize) -> u64 + Sync),
    seed: u64,
    budget: &mut Budget,
) -> u64 {
    let (problem, mut rng) = (state.problem, Rng::with_seed(seed));
    let bins = region::bins(state, node_cost);
    if prefix_within(problem, &bins, &WHOLE) < bins.len() {
        refine_regions(state, bins, &mut rng, budget);
        return 0;
    }
    let region = Region::new(problem, &bins);
    let solved = solve::solve(&region.instance, region.packing.clone(), &mut rng, budget);
    if region.instance.cost(&solved.packing) < region.instance.cost(&region.packing) {
        region.apply(&solved.packing, state);
    }
    let placed = problem.pending().iter().filter(|&&pod| state.node_of(pod).is_some()).count();
    if placed > bins.iter().map(|bin| bin.pods.len()).sum() {
        return 0;
    }
    bins.iter()
        .filter(|bin| bin.is_kept)
        .map(|bin| node_cost(bin.node))
        .fold(solved.bound, u64::saturating_add)
}

fn refine_regions(state: &mut State, mut bins: Vec<Bin>, rng: &mut Rng, budget: &mut Budget) {
    let problem = state.problem;
    rng.shuffle(&mut bins);
    let mut rest = &bins[..];
    while !rest.is_empty() && budget.spend(0) {
        let mut wave = Vec::new();
        while !rest.is_empty() && wave.len() < REGIONS_AT_ONCE {
            let region;
            (region, rest) = rest.split_at(prefix_within(problem, rest, &REGION).max(1));
            wave.push((region, rng.fork()));
        }
        let work = WORK_FOR_A_REGION.min(budget.left() / wave.len() as u64);
        let solve = |(bins, mut rng): (&[Bin], Rng)| {
            let (region, mut budget) = (Region::new(problem, bins), budget.with_work(work));
            let solved = solve::solve(&region.instance, region.packing.clone(), &mut rng, &mut budget);
            (region, solved.packing, work - budget.left())
        };
        for (region, packing, spent) in wave.into_par_iter().map(solve).collect::<Vec<_>>() {
            if region.instance.cost(&packing) < region.instance.cost(&region.packing) {
                region.apply(&packing, state);
            }
            budget.spend(spent);
        }
    }
}

/// How many of the first bins stay within the extent.
fn prefix_within(problem: &Problem, bins: &[Bin], extent: &Extent) -> usize {
    let (mut classes, mut kinds, mut used) = (FxHashSet::default(), FxHashSet::default(), 0);
    let mut reaches = FxHashSet::default();
    let is_within = |bin: &&'_ Bin| {
        for class in bin.pods.iter().map(|&pod| problem.class_of(pod)) {
            classes.insert(class);
            reaches.insert(problem.classes[class].reach);
        }
        kinds.insert((bin.room.clone(), bin.cost));
        used += usize::from(!bin.pods.is_empty());
        classes.len() <= extent.classes
            && kinds.len() <= extent.kinds
            && reaches.len() <= extent.reaches
            && used <= extent.used_nodes
    };
    bins.iter().take_while(is_within).count()
}
