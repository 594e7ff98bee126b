//! Priorities need no pass each: those that fit together are packed at once, and only the edge one by one.

use super::batch::{self, Way};
use super::{Context, knapsack, place_best_first};
use crate::budget::Budget;
use crate::placer::Placer;
use crate::relax::Lot;
use crate::state::State;

/// Priorities are packed together as far as they would fill this share of the room.
const SAFE_SHARE: f64 = 0.95;
/// So many batches may turn out to have held too many priorities.
const RETRIES: usize = 8;
/// A batch costs a pass over the nodes, so it needs a pod for every so many.
const NODES_PER_POD: usize = 4;

pub(super) fn pack<'a>(
    context: &Context<'a>,
    state: &mut State<'a>,
    lots: &[Lot],
    way: Way,
    budget: &mut Budget,
) {
    let Context { problem, goals, .. } = *context;
    if goals.tiers == 1 {
        return batch::pack(context, state, lots, way, budget);
    }
    let tier = |lot: &Lot| goals.tier(problem, lot.class);
    let mut lots = lots.to_vec();
    lots.sort_by_key(tier);
    let (mut rest, mut retries) = (&lots[..], RETRIES);
    // Where the tier of the lot at this position starts, but past the first tier.
    let edge = |lots: &[Lot], at: usize| {
        let next = lots.get(at).map_or(usize::MAX, tier).max(tier(&lots[0]) + 1);
        lots.partition_point(|lot| tier(lot) < next)
    };
    while !rest.is_empty() && budget.spend(0) {
        let is_first = rest.len() == lots.len();
        let fitting = |state: &State, share: f64| {
            let taken = knapsack(state, rest, share).pour(0..rest.len(), share, |_| true);
            let is_short = |(lot, &taken): (&Lot, &u32)| taken < lot.count && problem.is_hopeful(lot.class);
            rest.iter().zip(&taken).position(is_short).unwrap_or(rest.len())
        };
        let fits_whole = is_first && knapsack(state, rest, 1.0).holds_all();
        let mut end = edge(
            rest,
            if fits_whole {
                rest.len()
            } else if retries > 0 {
                fitting(state, SAFE_SHARE)
            } else {
                0
            },
        );
        if end == edge(rest, 0) && !is_first {
            let sums =
                rest.iter().scan(0, |pods, lot| Some(*pods + lot.count as usize).inspect(|&sum| *pods = sum));
            let few = sums.take_while(|pods| pods * NODES_PER_POD < problem.nodes).count();
            if few >= end {
                let (some, later) = rest.split_at(edge(rest, few));
                place_best_first(
                    context,
                    state,
                    some.to_vec(),
                    Placer::for_what_is_taken(&state.counters, goals),
                    budget,
                );
                rest = later;
                continue;
            }
        }
        loop {
            let (together, last) = (&rest[..end], tier(&rest[end - 1]));
            let mark = state.mark();
            batch::pack(context, state, together, way, budget);
            let has_lost = |lot: &Lot| {
                tier(lot) < last && state.waiting(lot.class).next().is_some() && problem.is_hopeful(lot.class)
            };
            if !together.iter().any(has_lost) || !budget.spend(0) {
                state.keep(mark);
                break;
            }
            state.undo(mark);
            retries = retries.saturating_sub(1);
            let safe = edge(rest, fitting(state, SAFE_SHARE));
            end = if retries == 0 {
                edge(rest, 0)
            } else if safe < end {
                safe
            } else {
                edge(rest, (end - 1) / 2)
            };
        }
        rest = &rest[end..];
    }
}
