//! Brings nodes back under their thresholds. A node gets all the moves that it needs, or none.

use std::cmp::Reverse;

use super::mover::Mover;
use super::{Destinations, Scene};
use crate::model::PodId;
use crate::state::State;

/// By how much the node is over each threshold that it passes.
pub(super) fn excess(state: &State, node: usize) -> Vec<(usize, f64)> {
    let thresholds = state.problem.dims.iter().enumerate().filter(|(_, dim)| dim.is_threshold());
    thresholds
        .map(|(at, _)| (at, -(state.books.free.get(node, at) as f64)))
        .filter(|excess| excess.1 > 0.0)
        .collect()
}

pub(super) fn relieve(scene: &Scene, most_moves: usize) -> Destinations {
    let problem = scene.context.problem;
    let mut mover = Mover::new(scene, State::new(problem));
    let mut hot: Vec<usize> =
        (0..problem.nodes()).filter(|&node| !excess(&mover.state, node).is_empty()).collect();
    // Under a cap the nodes that need fewest moves go first, and of those the worst.
    hot.sort_by_cached_key(|&node| {
        let moves = (most_moves < usize::MAX).then(|| cool(&mut mover, node).then_some(mover.steps.len()));
        mover.undo(0);
        let share = |(dim, over): (usize, f64)| over / problem.capacity.get(node, dim).max(1) as f64;
        (moves, Reverse(excess(&mover.state, node).into_iter().map(share).fold(0.0, f64::max).to_bits()))
    });
    loop {
        let count = hot.len();
        hot.retain(|&node| {
            let start = mover.steps.len();
            let is_relieved = cool(&mut mover, node) && mover.steps.len() <= most_moves;
            if !is_relieved {
                mover.undo(start);
            }
            !is_relieved
        });
        if hot.len() == count {
            return mover.outcome();
        }
    }
}

/// Moves the pod that helps most, the smallest of equals, until the node is under its thresholds.
fn cool(mover: &mut Mover, node: usize) -> bool {
    let (scene, problem) = (mover.scene, mover.state.problem);
    let mut pods = mover.occupants(node);
    pods.retain(|&pod| scene.pins.of(pod).is_none());
    loop {
        let excess = excess(&mover.state, node);
        let relief = |pod: PodId| {
            excess
                .iter()
                .map(|&(dim, over)| (problem.demand(problem.class_of(pod))[dim] as f64 / over).min(1.0))
                .sum::<f64>()
        };
        pods.retain(|&pod| relief(pod) > 0.0);
        let best = (0..pods.len())
            .max_by_key(|&at| (relief(pods[at]).to_bits(), Reverse(scene.bulk(pods[at]).to_bits())));
        let Some(best) = best else { return excess.is_empty() };
        mover.send(pods.swap_remove(best), None);
    }
}
