//! What a plan does to running pods.

use super::{Criterion, Goals, Levels};
use crate::model::PodId;
use crate::state::{Change, State};

/// Running pods that end up without a node.
pub(crate) struct Evictions;

/// Running pods that end up on another.
pub(crate) struct Moves;

trait Disruption: Send + Sync {
    fn applies(home: usize, node: Option<usize>) -> bool;
}

impl Disruption for Evictions {
    fn applies(_: usize, node: Option<usize>) -> bool {
        node.is_none()
    }
}

impl Disruption for Moves {
    fn applies(home: usize, node: Option<usize>) -> bool {
        node.is_some_and(|node| node != home)
    }
}

impl<D: Disruption> Criterion for D {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        let running = state.problem.running.iter();
        levels.add(
            running.filter(|&&(pod, home)| D::applies(home as usize, state.node_of(pod))).count() as i128
        );
    }

    fn delta(&self, _: &Goals, state: &State, changes: &[Change], levels: &mut Levels) {
        let count = |pod: PodId, node| {
            i128::from(state.cluster[pod].node.is_some_and(|home| D::applies(home.index(), node)))
        };
        levels.add(changes.iter().map(|&Change { pod, from, to }| count(pod, to) - count(pod, from)).sum());
    }
}
