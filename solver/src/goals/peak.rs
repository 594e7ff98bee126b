//! The highest load on any node.

use super::{Criterion, Goals, Levels};
use crate::state::{Change, State};

pub(super) struct Peak;

impl Criterion for Peak {
    fn total(&self, _: &Goals, state: &State, levels: &mut Levels) {
        levels.add(state.counters.peak_load().into());
    }

    /// The first node that is still at the old peak saves looking at the rest.
    fn delta(&self, _: &Goals, state: &State, changes: &[Change], levels: &mut Levels) {
        let (before, load) = (levels.before(), |node| i128::from(state.counters.load(node, |_| 0)));
        let mut peak = changes.iter().filter_map(|change| change.to).map(load).max().unwrap_or(0);
        for node in 0..state.problem.nodes {
            if peak >= before {
                break;
            }
            peak = peak.max(load(node));
        }
        levels.add(peak - before);
    }
}
