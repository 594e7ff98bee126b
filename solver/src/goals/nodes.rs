//! The nodes in use, by number and by price.

use smallvec::SmallVec;

use super::{Criterion, Goals, Levels};
use crate::state::{Change, State};

pub(crate) struct Nodes;

impl Criterion for Nodes {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        levels.add(state.counters.used.count() as i128);
    }
}

pub(crate) struct Price;

impl Criterion for Price {
    fn total(&self, goals: &Goals, state: &State, levels: &mut Levels) {
        levels.add(goals.cost(state) as i128);
    }

    fn delta(&self, goals: &Goals, state: &State, changes: &[Change], levels: &mut Levels) {
        let problem = state.problem;
        let occupants =
            changes.iter().filter(|change| !problem.profile(problem.class_of(change.pod)).belongs_to_node);
        let arrivals = occupants.flat_map(|change| [(change.from, -1i64), (change.to, 1)]);
        let mut arrivals: SmallVec<[(usize, i64); 32]> =
            arrivals.filter_map(|(node, pods)| Some((node?, pods))).collect();
        arrivals.sort_unstable();
        for run in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let (node, arrived) = (run[0].0, run.iter().map(|arrival| arrival.1).sum::<i64>());
            let was_used = i64::from(state.counters.occupants[node]) > arrived;
            levels.add(
                (i128::from(state.is_used(node)) - i128::from(was_used)) * i128::from(goals.price(node)),
            );
        }
    }
}
