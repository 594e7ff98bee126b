//! What keeps each node in use.

use super::RebalanceContext;
use super::mover::Mover;
use crate::model::{NodeId, PodId};
use crate::options::{Goal, Pin};
use crate::outcome::Holdout;
use crate::rule::Rule;
use crate::state::State;

/// So many kinds of waiting pod are tried, each on so many nodes.
const CLASSES: usize = 16;
const NODES: usize = 256;

/// The pinned pods of the nodes that matter, or a pod that has nowhere to go where none is pinned.
pub(super) fn holdouts(context: &RebalanceContext, state: &State, unresolved: &[NodeId]) -> Vec<Holdout> {
    let mut mover = Mover::new(context, state);
    let mut nodes: Vec<usize> = unresolved.iter().map(|node| node.index()).collect();
    if context.is_open_ended() {
        mover.targets = state.counters.used.clone();
        nodes = mover.targets.iter().filter(|&node| context.as_read.is_used(node)).collect();
    }
    let mut holdouts = match context.wanted.goal {
        Goal::MakeRoom => in_the_way(&mut mover),
        Goal::Repair => unmended(&mover),
        Goal::Consolidate | Goal::Relieve => Vec::new(),
    };
    for node in nodes {
        let (pods, known) = (mover.occupants(node), holdouts.len());
        let pinned = pods.iter().filter(|&&pod| state.home(pod).is_some());
        holdouts.extend(pinned.filter_map(|&pod| Some(Holdout { pod, pin: context.pins.of(pod)? })));
        if holdouts.len() == known {
            holdouts.extend(mover.foresee(|mover| stuck(mover, node, pods)));
        }
    }
    holdouts
}

/// The pods that still break a rule or preference.
fn unmended(Mover { context, state, .. }: &Mover) -> Vec<Holdout> {
    let pods =
        state.problem.running.iter().map(|it| it.0).filter(|&pod| state.node_of(pod) == state.home(pod));
    let broken = pods.filter(|&pod| state.is_in_violation(pod) || state.lacks_availability(pod));
    broken.map(|pod| Holdout { pod, pin: context.pins.of(pod).unwrap_or(Pin::NoTarget) }).collect()
}

/// For some of the pods that still wait: the pinned pods on a node that would take one, were they elsewhere.
fn in_the_way(mover: &mut Mover) -> Vec<Holdout> {
    let (context, problem) = (mover.context, mover.state.problem);
    let waiting: Vec<PodId> = problem
        .pending_classes()
        .filter_map(|class| mover.state.waiting(class).next())
        .take(CLASSES)
        .collect();
    let mut holdouts = Vec::new();
    for pod in waiting {
        let clear = |mover: &mut Mover, node| {
            let mut others = mover.occupants(node);
            others.retain(|&other| {
                mover.state.home(other) == Some(node) && context.pins.of(other) != Some(Pin::Terminating)
            });
            others.sort_by_key(|&other| context.pins.of(other).is_some());
            others.retain(|&other| !mover.state.counters.allows(pod, node) && mover.send(other, None));
            let pinned =
                others.into_iter().filter_map(|pod| Some(Holdout { pod, pin: context.pins.of(pod)? }));
            Some(pinned.collect::<Vec<_>>())
                .filter(|pinned| !pinned.is_empty() && mover.state.counters.allows(pod, node))
        };
        let nodes = problem.reach(problem.class_of(pod)).iter().take(NODES);
        holdouts.extend(
            nodes
                .filter_map(|node| mover.foresee(|mover| clear(mover, node)))
                .min_by_key(Vec::len)
                .unwrap_or_default(),
        );
    }
    holdouts.sort_by_key(|holdout| holdout.pod);
    holdouts.dedup();
    holdouts
}

/// Pods that the plan brings to the node are not why it is there, so they only take room elsewhere.
fn stuck(mover: &mut Mover, node: usize, mut pods: Vec<PodId>) -> Option<Holdout> {
    pods.sort_by_key(|&pod| mover.state.home(pod).is_none_or(|home| home == node));
    let is_named = |mover: &Mover, pod: PodId| mover.state.home(pod).is_none_or(|home| home == node);
    let is_stuck = |mover: &mut Mover, pod| {
        !mover.try_out(|mover| mover.send(pod, None) && mover.state.counters.tallies.breaches.harm() == 0)
    };
    let pod = pods.into_iter().find(|&pod| is_stuck(mover, pod) && is_named(mover, pod))?;
    let (problem, class) = (mover.state.problem, mover.state.problem.class_of(pod));
    let pin = mover.as_departed(pod, |Mover { state, targets, .. }| {
        let roomy = state.counters.roomy(class).filter(|&other| other != node && targets.contains(other));
        let pin = |other| match state.counters.refusal(pod, other) {
            None => Pin::Availability,
            Some(Rule::Spread | Rule::PodAffinity | Rule::PodAntiAffinity) => Pin::Affinity,
            Some(_) => Pin::NoTarget,
        };
        let is_confined = || {
            problem.masks[problem.profile(class).allowed].iter().any(|other| {
                other != node
                    && targets.contains(other)
                    && state.counters.has_room(class, other)
                    && problem.unmet_wishes(problem.profile(class), other) > 0
            })
        };
        roomy
            .take(64)
            .map(pin)
            .max()
            .unwrap_or_else(|| if is_confined() { Pin::Availability } else { Pin::NoTarget })
    });
    Some(Holdout { pod, pin: if mover.state.home(pod).is_none() { Pin::Pending } else { pin } })
}
