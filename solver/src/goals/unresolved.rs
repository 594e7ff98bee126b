//! Nodes that a rebalance was asked to deal with and has not.

use super::{Criterion, Goals, Levels};
use crate::state::State;

/// Of these nodes, those that are still in use.
pub(crate) struct Undrained(pub(crate) Vec<usize>);

impl Criterion for Undrained {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        levels.add(self.0.iter().filter(|&&node| state.is_used(node)).count() as i128);
    }
}

/// Nodes that are over a threshold.
pub(crate) struct Overloaded;

impl Criterion for Overloaded {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        levels.add(
            (0..state.problem.nodes).filter(|&node| state.counters.excess(node).next().is_some()).count()
                as i128,
        );
    }
}
