//! Construction: a good first placement, made in one sweep.

mod batch;
mod commit;
mod housing;
mod rounds;
mod route;
mod tiers;
mod zoned;

use self::batch::Way;
use crate::budget::Budget;
use crate::dense::Scale;
use crate::forms::tally::Tally;
use crate::goals::Goals;
use crate::model::Cluster;
use crate::options::Objective;
use crate::placer::Placer;
use crate::problem::{ClassId, Problem, waits_since};
use crate::relax::{Families, Knapsack, Lot, Reaches};
use crate::state::State;

/// Construction does this much before it heeds the clock, so that a short limit still gets a plan.
const GRACE: u64 = 200_000_000;
/// Up to this many pods, a second construction is cheap enough to try when the first leaves some out.
const FEW_PODS: usize = 4000;
/// Pods that are left out of a cluster that they would fill no further than this have been badly placed.
const AMPLE: f64 = 0.9;

/// What construction and search share.
pub(crate) struct Context<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) problem: &'a Problem,
    pub(crate) goals: &'a Goals,
    pub(crate) scale: Scale,
}

impl<'a> Context<'a> {
    pub(crate) fn new(cluster: &'a Cluster, problem: &'a Problem, goals: &'a Goals) -> Self {
        Self { cluster, problem, goals, scale: Scale::new(problem) }
    }
}

/// Places what it can of the pods that wait in `start`, in an order that the scheduler accepts.
pub(crate) fn construct<'a>(context: &Context<'a>, start: &State<'a>, clock: &Budget) -> State<'a> {
    let Context { problem, goals, .. } = *context;
    let mut budget = clock.with_grace(GRACE);
    let mut lots = if start.placed() == 0 { Lot::all(problem).collect() } else { Lot::waiting(start) };
    lots.retain(|lot| problem.profile(lot.class).veto.is_none());
    let mut build = |way: Way| {
        let mut state = start.clone();
        tiers::pack(context, &mut state, &lots, way, &mut budget);
        state.counters.tallies.tolerate(problem, Tally::is_hard);
        state
    };
    let first = if goals.objective == Objective::Spread { Way::Singly } else { Way::Dense(&[]) };
    let mut best = build(first);
    if best.is_complete() {
        return best;
    }
    let is_left = |&class: &ClassId| best.waiting(class).next().is_some() && problem.is_hopeful(class);
    let left: Vec<ClassId> = lots.iter().map(|lot| lot.class).filter(is_left).collect();
    let is_small = problem.pending().len() <= FEW_PODS;
    if left.is_empty() || clock.is_cut_short() || !(is_small || knapsack(start, &lots, AMPLE).holds_all()) {
        return best;
    }
    // A few pods left over have usually lost their nodes to others, and get them by going first.
    for way in [Way::Dense(&left), Way::Singly].into_iter().take(1 + usize::from(is_small)) {
        let other = build(way);
        if goals.score(&other) < goals.score(&best) {
            best = other;
        }
    }
    best
}

/// Places any waiting pod that fits as things stand.
pub(crate) fn top_up<'a>(context: &Context<'a>, state: &mut State<'a>, budget: &mut Budget) {
    let placer = Placer::for_what_is_taken(&state.counters, context.goals);
    place_best_first(context, state, Lot::waiting(state), placer, budget);
}

/// Highest priority first, then most value for the room taken, then the longest wait.
fn place_best_first<'a>(
    context: &Context<'a>,
    state: &mut State<'a>,
    mut lots: Vec<Lot>,
    mut placer: Placer<'a>,
    budget: &mut Budget,
) {
    let Context { problem, goals, .. } = *context;
    let room = state.counters.total_free();
    lots.sort_by_cached_key(|lot| {
        let bulk = problem.bulk(lot.class, &room);
        (
            goals.tier(problem, lot.class),
            (bulk / goals.value(lot.class) as f64).to_bits(),
            bulk.to_bits(),
            age(context, lot),
        )
    });
    placer.place_lots(state, lots, budget);
}

fn age(context: &Context, lot: &Lot) -> u32 {
    let oldest = context.problem.pending_of(lot.class).first().filter(|_| context.problem.has_ages);
    oldest.map_or(0, |&pod| waits_since(context.cluster, pod))
}

fn knapsack(state: &State, lots: &[Lot], share: f64) -> Knapsack {
    let families = Families::new(state.problem, &Reaches::new(state.problem), lots.iter().copied());
    Knapsack::new(&state.counters, &families, lots, share)
}
