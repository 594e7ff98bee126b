//! The pending pods that have a node, priority by priority.

use super::{Criterion, Goals, Levels, Score};
use crate::relax::Lot;
use crate::state::{Change, State};

/// What is placed of one priority: first the maximised amount, then pods.
pub(crate) type Worth = (u128, usize);

pub(crate) struct Placed;

impl Criterion for Placed {
    fn total(&self, goals: &Goals, state: &State, levels: &mut Levels) {
        for (tier, worth) in goals.worth(state.problem, &Lot::placed(state)).into_iter().enumerate() {
            count_placed(levels.sum, levels.first, tier, worth, 1);
        }
    }

    fn delta(&self, goals: &Goals, state: &State, changes: &[Change], levels: &mut Levels) {
        for &Change { pod, from, to } in changes {
            if from.is_some() != to.is_some() && state.cluster[pod].node.is_none() {
                let class = state.problem.class_of(pod);
                let (tier, sign) = (goals.tier(state.problem, class), if to.is_some() { 1 } else { -1 });
                count_placed(levels.sum, levels.first, tier, (goals.value(class).into(), 1), sign);
            }
        }
    }
}

/// Counts pods in (`sign` 1) or out (-1), on the levels from `first` on.
#[inline]
pub(crate) fn count_placed(score: &mut Score, first: u64, tier: usize, (value, pods): Worth, sign: i128) {
    score.add(first + 2 * tier as u64, -sign * value as i128);
    score.add(first + 2 * tier as u64 + 1, -sign * pods as i128);
}
