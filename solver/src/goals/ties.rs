//! What decides among plans that are otherwise equally good.

use super::{Criterion, Goals, Levels};
use crate::model::PodId;
use crate::problem::waits_since;
use crate::state::{Change, State};

/// The pods that have waited longest are the ones placed.
pub(super) struct Seniority;

impl Criterion for Seniority {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        let pods = state.problem.pending().iter().take_while(|_| state.problem.has_ages);
        levels.add(pods.map(|&pod| youth(state, pod, state.node_of(pod))).sum());
    }

    fn delta(&self, _: &Goals, state: &State, changes: &[Change], levels: &mut Levels) {
        let changes = changes
            .iter()
            .filter(|change| state.problem.has_ages && state.cluster[change.pod].node.is_none());
        levels.add(
            changes.map(|&Change { pod, from, to }| youth(state, pod, to) - youth(state, pod, from)).sum(),
        );
    }
}

fn youth(state: &State, pod: PodId, node: Option<usize>) -> i128 {
    node.map_or(0, |_| waits_since(state.cluster, pod).into())
}

/// Pending pods go to the nodes that they favour, such as those that have their images.
pub(super) struct Locality;

impl Criterion for Locality {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        let problem = state.problem;
        let classes = problem.pending_classes().filter(|&class| !problem.profile(class).favoured.is_empty());
        let pods = classes.flat_map(|class| problem.pending_of(class));
        levels.add(pods.map(|&pod| distance(state, pod, state.node_of(pod))).sum());
    }

    fn delta(&self, _: &Goals, state: &State, changes: &[Change], levels: &mut Levels) {
        let changes = changes.iter().filter(|change| state.cluster[change.pod].node.is_none());
        levels.add(
            changes
                .map(|&Change { pod, from, to }| distance(state, pod, to) - distance(state, pod, from))
                .sum(),
        );
    }
}

fn distance(state: &State, pod: PodId, node: Option<usize>) -> i128 {
    let problem = state.problem;
    let favoured = problem.profile(problem.class_of(pod)).favoured.iter();
    node.map_or(0, |node| favoured.filter(|&&nodes| !problem.masks[nodes].contains(node)).count() as i128)
}
