//! The figures of a rebalance: its gain, its bound, and what stands in the way of more.

use super::mover::Mover;
use super::{Scene, relieve, sequence};
use crate::model::NodeId;
use crate::solve::{self, Proof};
use crate::state::State;
use crate::{Error, Goal, Holdout, Objective, Options, Outcome, Pin, Rebalanced, bounds};

/// The nodes that were to be drained or relieved and are not.
pub(super) fn unresolved(scene: &Scene, state: &State) -> Vec<NodeId> {
    match scene.wanted.goal {
        Goal::Relieve => (0..state.problem.nodes())
            .filter(|&node| !relieve::excess(state, node).is_empty())
            .map(NodeId::new)
            .collect(),
        _ => scene.wanted.drain.iter().copied().filter(|node| state.is_used(node.index())).collect(),
    }
}

pub(super) fn outcome(scene: &Scene, options: &Options, taken: &Mover) -> Result<Outcome, Error> {
    let (problem, aim, wanted) = (scene.context.problem, scene.context.aim, scene.wanted);
    let start = State::new(problem);
    let (mut plan, mut state) = sequence::in_waves(taken);
    let was_unresolved = unresolved(scene, &start);
    let gain = match wanted.goal {
        Goal::Consolidate if wanted.drain.is_empty() => aim.cost(&start).saturating_sub(aim.cost(&state)),
        Goal::MakeRoom => plan.bindings.len() as u128,
        _ => was_unresolved.len().saturating_sub(unresolved(scene, &state).len()) as u128,
    };
    // Draining is an order, so it has no gain to fall short of.
    if gain < wanted.min_gain.into() && wanted.drain.is_empty() {
        (plan, state) = (Default::default(), start.clone());
    }
    let unresolved = unresolved(scene, &state);
    let freed = (0..problem.nodes()).filter(|&node| start.is_used(node) && !state.is_used(node));
    let rebalanced = Rebalanced {
        freed: freed.map(NodeId::new).collect(),
        cost_freed: (aim.objective == Objective::Cost)
            .then(|| u64::try_from(aim.cost(&start).saturating_sub(aim.cost(&state))).unwrap_or(u64::MAX)),
        relieved: was_unresolved
            .into_iter()
            .filter(|node| wanted.goal == Goal::Relieve && unresolved.binary_search(node).is_err())
            .collect(),
        holdouts: holdouts(&mut Mover::new(scene, state.clone()), &unresolved),
        unresolved,
    };
    let proof = proof(scene, &state, !plan.evictions.is_empty());
    let mut outcome = solve::conclude(&state, aim, &proof, options, plan, wanted.goal == Goal::MakeRoom)?;
    match wanted.goal {
        Goal::Consolidate if wanted.drain.is_empty() => {}
        Goal::MakeRoom => {
            outcome.optimal =
                outcome.unplaced.is_empty() && outcome.plan.moves.len() + outcome.plan.evictions.len() <= 1
        }
        _ => (outcome.optimal, outcome.peak_load, outcome.bounds.peak_load) = (false, None, None),
    }
    outcome.rebalanced = Some(rebalanced);
    Ok(outcome)
}

/// Bounds for plans that move only what may move.
fn proof(scene: &Scene, state: &State, has_evictions: bool) -> Proof {
    let (problem, aim) = (scene.context.problem, scene.context.aim);
    let bare = scene.without_movable();
    let lots = [bare.lots, bounds::placed_lots(state)].concat();
    let least = |price: &dyn Fn(usize) -> u64| match has_evictions {
        true => 0,
        false => bounds::least_price(
            problem,
            &bare.state.books.free,
            |node| bare.state.is_used(node),
            price,
            &lots,
        ),
    };
    let nodes = least(&|_| 1);
    let objective = match aim.objective {
        Objective::Pack => nodes,
        Objective::Spread => 0,
        Objective::Cost => least(&|node| aim.price(node)),
    };
    let binds = scene.wanted.goal == Goal::MakeRoom;
    let pending = problem.pending_classes().filter(|&class| binds && problem.profile(class).veto.is_none());
    let pending: Vec<_> = pending
        .map(|class| crate::relax::Lot::new(problem, class, problem.pending_of(class).len()))
        .collect();
    Proof { placed: solve::running_totals(&aim.worth(problem, &pending)), nodes: nodes as usize, objective }
}

/// The pinned pods of the nodes that matter, or a pod that has nowhere to go where none is pinned.
fn holdouts(mover: &mut Mover, unresolved: &[NodeId]) -> Vec<Holdout> {
    let (scene, cluster) = (mover.scene, mover.state.problem.cluster);
    let is_open_ended = scene.wanted.goal == Goal::Consolidate && scene.wanted.drain.is_empty();
    let nodes: Vec<usize> = match is_open_ended {
        true => (0..cluster.nodes.len()).filter(|&node| mover.state.is_used(node)).collect(),
        false => unresolved.iter().map(|node| node.index()).collect(),
    };
    if is_open_ended {
        mover.targets = mover.placer.open.clone();
    }
    scene.wanted.drain.iter().for_each(|node| mover.targets.remove(node.index()));
    let mut holdouts = Vec::new();
    for node in nodes {
        let (mut pods, known) = (mover.occupants(node), holdouts.len());
        holdouts.extend(pods.iter().filter_map(|&pod| Some(Holdout { pod, pin: scene.pins.of(pod)? })));
        if holdouts.len() == known {
            pods.sort_by_cached_key(|&pod| std::cmp::Reverse(scene.bulk(pod).to_bits()));
            holdouts.extend(
                pods.into_iter()
                    .find(|&pod| !mover.send(pod, None))
                    .map(|pod| Holdout { pod, pin: Pin::NoTarget }),
            );
            mover.undo(0);
        }
    }
    holdouts
}
