//! Searches a few dozen nodes closely: for cheaper nodes, one more pod, or fewer moves.
//!
//! It sets a target, and looks for any placement that meets it. A dense shard ties pods to their
//! zones and only prices moves, so it ends a little short of the best. This sees every law and
//! holds a cap on moves exactly, at several times the work for each step.

mod needs;
mod pieces;
mod search;
mod targets;

use std::cmp::Ordering;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use self::pieces::{MOST_BINS, Region};
use self::targets::{Key, Targets};
use super::extract::{self, Changes};
use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::model::{NodeId, PodId};
use crate::options::Objective;
use crate::order;
use crate::pack::Context;
use crate::placer::Placer;
use crate::state::State;

/// The work of a first try at a target, for each pod of the region. Every failure adds as much.
const TRY_WORK: u64 = 4_000;
/// The work of cutting a region and of judging what it proposes, for each pod and node of the cluster.
const PASS_WORK: u64 = 300;
/// A region that is not the whole cluster is left after so many tries.
const TRIES: u32 = 48;

/// What a search is after, and what it may do.
pub(crate) struct Terms<'s> {
    pub(crate) may_move: &'s dyn Fn(PodId) -> bool,
    /// It chooses which nodes are used.
    pub(crate) trades: bool,
    /// It lets waiting pods in.
    pub(crate) admits: bool,
    /// Nodes that stay empty if they are.
    pub(crate) drained: &'s [NodeId],
    pub(crate) most_moves: usize,
}

/// Whoever holds the best placement so far.
pub(crate) trait Judge<'a> {
    fn state(&self) -> &State<'a>;

    /// Takes the changes if they are valid and no worse, and says how the score went.
    fn consider(&mut self, changes: Changes) -> Option<Ordering>;
}

pub(crate) fn improve<'a>(
    context: &Context<'a>,
    terms: &Terms,
    judge: &mut dyn Judge<'a>,
    seed: u64,
    budget: &mut Budget,
) {
    let (cluster, mut rng) = (context.cluster, Rng::with_seed(seed));
    let pass_work = PASS_WORK * (cluster.pods.len() + cluster.nodes.len()) as u64;
    let (is_whole, mut failures) = (cluster.nodes.len() <= MOST_BINS, FxHashMap::<Key, u32>::default());
    while budget.spend(pass_work) {
        let mut region = Region::new(context, judge.state(), terms, &mut rng);
        let targets =
            Targets::new(context, &region, terms, terms.most_moves.saturating_sub(judge.state().displaced()));
        for _ in 0..if is_whole { u32::MAX } else { TRIES } {
            let Some(target) = targets.propose(&failures, &mut rng, budget) else {
                if is_whole {
                    return;
                }
                break;
            };
            let failed = failures.entry(target.key()).or_default();
            *failed += 1;
            let work = TRY_WORK * region.pieces.len() as u64 * u64::from(*failed);
            let is_met =
                search::meet(&mut region, &target, work, &mut rng, budget) && budget.spend(pass_work);
            if let Some(change) = is_met.then(|| judge.consider(region.changes().collect())).flatten() {
                failures.retain(|_, _| change.is_eq());
                break;
            }
            region.reset();
        }
    }
}

/// The same as a move of the driver. It gets less work the less of the cluster a region holds.
pub(super) struct Closely;

impl Neighbourhood for Closely {
    fn share(&self, search: &Search) -> f64 {
        let trades = search.context.goals.objective != Objective::Spread && search.gap() > 0;
        let pods = search.context.problem.pending().len() as f64;
        let part = (MOST_BINS as f64 / search.context.problem.nodes as f64).min(1.0);
        if trades || !search.proof.places_most { 20.0 * (pods / 100.0).min(1.0) * part * part } else { 0.0 }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        let (context, seed) = (search.context, search.rng.u64(..));
        let terms = Terms {
            may_move: &|pod| context.cluster[pod].node.is_none(),
            trades: context.goals.objective != Objective::Spread && search.gap() > 0,
            admits: !search.proof.places_most,
            drained: &[],
            most_moves: 0,
        };
        improve(context, &terms, search, seed, budget);
    }
}

impl<'a> Judge<'a> for Search<'_, 'a> {
    fn state(&self) -> &State<'a> {
        &self.best.state
    }

    fn consider(&mut self, changes: Changes) -> Option<Ordering> {
        let mut placer = Placer::for_what_is_taken(&self.best.state.counters, self.context.goals);
        let before = self.best.score.clone();
        let is_kept = self.best.attempt(Ordering::is_le, |state| {
            extract::enter(state, &mut placer, &changes);
            order::settle(state);
            true
        });
        is_kept.then(|| self.context.goals.progress(&self.best.score.since(&before)))
    }
}
