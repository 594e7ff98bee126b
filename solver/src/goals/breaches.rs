//! How far pods are from their rules and preferences, where they are.

use super::{Criterion, Goals, Levels};
use crate::state::{Change, State};

/// Breaches of hard laws beyond those that are tolerated. A change without any can nearly always
/// be put in an order that the scheduler accepts.
pub(crate) struct NewViolations;

impl Criterion for NewViolations {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        levels.add(state.counters.tallies.breaches.new_hard);
    }
}

/// The same for every law, so that no workload pays for another's gain.
pub(crate) struct Harm;

impl Criterion for Harm {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        levels.add(state.counters.tallies.breaches.harm());
    }
}

/// Availability: preferences that are not met, and replicas that sit together.
pub(crate) struct Shortfall;

impl Criterion for Shortfall {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        levels.add(state.counters.shortfall());
    }
}

/// Running pods on nodes that their selectors or tolerations refuse, and then breaches of hard laws.
pub(crate) struct Violations;

impl Criterion for Violations {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        let misplaced =
            state.problem.running.iter().filter(|&&(pod, _)| state.is_misplaced(pod, state.node_of(pod)));
        levels.add(misplaced.count() as i128);
        levels.add_at(1, state.counters.tallies.breaches.hard);
    }

    fn delta(&self, _: &Goals, state: &State, changes: &[Change], levels: &mut Levels) {
        for &Change { pod, from, to } in
            changes.iter().filter(|change| state.cluster[change.pod].node.is_some())
        {
            levels.add(i128::from(state.is_misplaced(pod, to)) - i128::from(state.is_misplaced(pod, from)));
        }
        levels.add_at(1, state.counters.tallies.breaches.hard - levels.before.get(levels.first + 1));
    }
}
