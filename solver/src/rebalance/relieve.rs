//! Brings nodes back under their thresholds. A node gets all the moves that it needs, or none.

use std::cmp::Reverse;

use super::mover::Mover;
use super::{Destinations, RebalanceContext};
use crate::budget::Budget;
use crate::model::PodId;

pub(super) fn relieve(context: &RebalanceContext, most_moves: usize, clock: &Budget) -> Destinations {
    let (problem, mut mover) = (context.pack.problem, Mover::new(context, &context.start));
    let mut hot: Vec<usize> =
        (0..problem.nodes).filter(|&node| mover.state.counters.excess(node).next().is_some()).collect();
    // Under a cap the nodes that need fewest moves go first, and of those the worst.
    hot.sort_by_cached_key(|&node| {
        let moves = (most_moves < usize::MAX)
            .then(|| mover.foresee(|mover| cool(mover, node).then_some(mover.state.displaced())));
        let share = |(dim, over): (usize, f64)| over / problem.capacity.get(node, dim).max(1) as f64;
        (moves, Reverse(mover.state.counters.excess(node).map(share).fold(0.0, f64::max).to_bits()))
    });
    loop {
        let count = hot.len();
        hot.retain(|&node| {
            clock.is_cut_short()
                || !mover.try_out(|mover| cool(mover, node) && mover.state.displaced() <= most_moves)
        });
        if hot.len() == count {
            return mover.destinations();
        }
    }
}

/// Moves the pod that helps most, the smallest of equals, until the node is under its thresholds.
fn cool(mover: &mut Mover, node: usize) -> bool {
    let (context, problem) = (mover.context, mover.state.problem);
    let mut pods = mover.occupants(node);
    pods.retain(|&pod| context.may_move(pod));
    loop {
        let excess: Vec<_> = mover.state.counters.excess(node).collect();
        let relief = |pod: PodId| {
            excess
                .iter()
                .map(|&(dim, over)| (problem.demand(problem.class_of(pod))[dim] as f64 / over).min(1.0))
                .sum::<f64>()
        };
        pods.retain(|&pod| relief(pod) > 0.0);
        let best = (0..pods.len())
            .max_by_key(|&at| (relief(pods[at]).to_bits(), Reverse(context.bulk(pods[at]).to_bits())));
        let Some(best) = best else { return excess.is_empty() };
        let pod = pods.swap_remove(best);
        mover.try_out(|mover| mover.send(pod, None) && mover.state.counters.tallies.breaches.harm() == 0);
    }
}
