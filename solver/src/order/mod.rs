//! From a final placement to bindings that the scheduler accepts one after another.
//!
//! Search judges where pods end up. Spread, affinity and some claims are judged on arrival, and a
//! gang only as a whole, so this finds the order and takes out what has none.

pub(crate) mod gangs;
mod replay;

use std::cmp::Reverse;

use crate::model::{NodeId, PodId};
use crate::outcome::Binding;
use crate::state::State;

/// Leaves only pending pods that can be bound. Returns whether those were all.
pub(crate) fn settle(state: &mut State) -> bool {
    let (problem, before) = (state.problem, state.placed());
    loop {
        let count = state.placed();
        for gang in 0..problem.gangs.len() {
            if !gangs::Squad::new(state, gang).is_sound(state) {
                problem.gangs[gang].pending.iter().for_each(|&pod| state.remove_with_later(pod));
            }
        }
        if !state.is_in_order() {
            let (order, stuck) = replay::replay(state);
            state.set_order(&order);
            stuck.into_iter().for_each(|pod| state.remove_with_later(pod));
        }
        if state.placed() == count {
            return count == before;
        }
    }
}

/// Pods whose order is free come first, by priority, and then the others in their turns.
pub(crate) fn bindings(state: &State) -> Vec<Binding> {
    let problem = state.problem;
    let profile = |pod: PodId| problem.profile(problem.class_of(pod));
    let binding = |pod| {
        let node = NodeId::new(state.node_of(pod)?);
        Some(Binding { pod, node, cards: state.held(pod).iter().map(|held| held.card).collect() })
    };
    let mut bindings = Vec::with_capacity(problem.pending().len());
    if problem.profiles.iter().all(|profile| !profile.is_ordered && profile.priority == 0) {
        bindings.extend(problem.pending_in_order().filter_map(binding));
        return bindings;
    }
    let (mut ordered, mut free): (Vec<PodId>, Vec<PodId>) =
        problem.pending_in_order().partition(|&pod| profile(pod).is_ordered);
    free.sort_by_key(|&pod| Reverse(profile(pod).priority));
    ordered.sort_unstable_by_key(|&pod| state.turn(pod));
    bindings.extend(free.into_iter().chain(ordered).filter_map(binding));
    bindings
}
