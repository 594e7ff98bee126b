//! The figures of a rebalance: its gain, its bounds, and what stands in the way of more.

use super::sequence::Realised;
use super::{RebalanceContext, holdouts, waves};
use crate::bounds::{self, Proof};
use crate::conclude::conclude;
use crate::error::Error;
use crate::model::NodeId;
use crate::options::{Goal, Objective};
use crate::outcome::{Level, Outcome, Plan, Rebalanced};
use crate::relax::Lot;
use crate::state::State;

pub(super) fn outcome(context: &RebalanceContext, taken: &Realised) -> Result<Outcome, Error> {
    let (problem, goals, wanted, start) =
        (context.pack.problem, context.pack.goals, context.wanted, &context.as_read);
    let ((mut plan, mut state), mut reserved) = (waves::in_waves(context, taken), &taken.state);
    let was_unresolved = unresolved(context, start);
    let gain = match wanted.goal {
        _ if context.is_open_ended() => goals.cost(start).saturating_sub(goals.cost(&state)),
        Goal::MakeRoom => plan.bindings.len() as u128,
        Goal::Repair => breaches(start).saturating_sub(breaches(&state)) as u128,
        _ => was_unresolved.len().saturating_sub(unresolved(context, &state).len()) as u128,
    };
    let size = |state: &State| (goals.cost(state), state.counters.used.count());
    // Draining is an order, so it has no gain to fall short of.
    if (gain < wanted.min_gain.into() && wanted.drain.is_empty())
        || (context.is_open_ended() && size(&state) >= size(start))
    {
        (plan, state, reserved) = (Plan::default(), start.clone(), &context.start);
    }
    let unresolved = unresolved(context, &state);
    let freed = start.counters.used.iter().filter(|&node| !state.is_used(node) && !reserved.is_used(node));
    let saved = u64::try_from(goals.cost(start).saturating_sub(goals.cost(&state))).unwrap_or(u64::MAX);
    let is_relieved = |node: &NodeId| wanted.goal == Goal::Relieve && unresolved.binary_search(node).is_err();
    let (holdouts, proof) =
        rayon::join(|| holdouts::holdouts(context, reserved, &unresolved), || proof(context, &state, &plan));
    let rebalanced = Rebalanced {
        freed: freed.map(NodeId::new).collect(),
        cost_freed: (goals.objective == Objective::Cost).then_some(saved),
        relieved: was_unresolved.into_iter().filter(is_relieved).collect(),
        breaches: (wanted.goal == Goal::Repair).then(|| (breaches(start), breaches(&state))),
        holdouts,
        unresolved,
    };
    let mut outcome = conclude(&state, goals, &proof, context.options, plan, wanted.goal == Goal::MakeRoom)?;
    let (own, least_moves) = match wanted.goal {
        _ if context.is_open_ended() => {
            ((Level::Objective, goals.cost(&state) <= proof.objective), least_moves(context, saved))
        }
        Goal::MakeRoom => {
            let needs_a_move = context.reserves_most
                && state.placed() + outcome.plan.evictions.len() > context.reserved.len();
            ((Level::Placed, proof.places_most), usize::from(needs_a_move))
        }
        Goal::Repair => {
            let misplaced =
                problem.running.iter().filter(|&&(pod, node)| start.is_misplaced(pod, Some(node as usize)));
            (
                (Level::Resolved, breaches(&state) == 0),
                misplaced.count().max(usize::from(breaches(start) > 0)),
            )
        }
        Goal::Relieve => ((Level::Resolved, rebalanced.unresolved.is_empty()), rebalanced.relieved.len()),
        Goal::Consolidate => {
            let drained = rebalanced.freed.iter().map(|node| start.counters.occupants[node.index()] as usize);
            ((Level::Resolved, rebalanced.unresolved.is_empty()), drained.sum())
        }
    };
    let has_fewest =
        state.displaced() == 0 || (state.displaced() <= least_moves && outcome.plan.evictions.is_empty());
    outcome.set_levels(vec![own, (Level::Moves, has_fewest)]);
    if !context.is_open_ended() {
        (outcome.peak_load, outcome.bounds.peak_load, outcome.availability) = (None, None, None);
    }
    Ok(Outcome { rebalanced: Some(rebalanced), ..outcome })
}

/// The nodes that were to be drained or relieved and are not.
fn unresolved(context: &RebalanceContext, state: &State) -> Vec<NodeId> {
    let nodes = 0..state.problem.nodes;
    match context.wanted.goal {
        Goal::Relieve => {
            nodes.filter(|&node| state.counters.excess(node).next().is_some()).map(NodeId::new).collect()
        }
        _ => context.wanted.drain.iter().copied().filter(|node| state.is_used(node.index())).collect(),
    }
}

/// The running pods that break a rule or preference.
fn breaches(state: &State) -> usize {
    state
        .problem
        .running
        .iter()
        .filter(|&&(pod, _)| state.is_in_violation(pod) || state.lacks_availability(pod))
        .count()
}

/// Saving so much takes at least the pods of the nodes that have fewest for their price.
fn least_moves(context: &RebalanceContext, saved: u64) -> usize {
    let (start, goals) = (&context.as_read, context.pack.goals);
    let may_leave =
        |&pod: &_| context.pins.of(pod).is_none() || start.cluster.template_of(pod).belongs_to_node();
    let nodes = start
        .counters
        .used
        .iter()
        .filter(|&node| goals.price(node) > 0 && start.residents(node).iter().all(may_leave));
    let mut nodes: Vec<(u128, u128)> =
        nodes.map(|node| (start.counters.occupants[node].into(), goals.price(node).into())).collect();
    nodes.sort_by(|a, b| (a.0 * b.1).cmp(&(b.0 * a.1)));
    let mut left = u128::from(saved);
    let moves = nodes.into_iter().map(|(pods, price)| {
        let part = left.min(price);
        left -= part;
        (pods * part).div_ceil(price) as usize
    });
    moves.sum()
}

/// Bounds for plans that move only what may move.
fn proof(context: &RebalanceContext, state: &State, plan: &Plan) -> Proof {
    let (problem, goals) = (context.pack.problem, context.pack.goals);
    let bare = context.without_movable();
    let lots = Lot::merged([bare.lots, Lot::placed(state)].concat());
    let least = |price: &dyn Fn(usize) -> u64| {
        if plan.evictions.is_empty() {
            bounds::least_price(&bare.state.counters, price, &lots, false)
        } else {
            0
        }
    };
    let nodes = least(&|_| 1);
    let objective = match goals.objective {
        Objective::Pack => nodes,
        Objective::Spread => 0,
        Objective::Cost => least(&|node| goals.price(node)),
    };
    let binds = context.wanted.goal == Goal::MakeRoom;
    let pending: Vec<Lot> =
        Lot::all(problem).filter(|lot| binds && problem.profile(lot.class).veto.is_none()).collect();
    let placed =
        goals.worth(problem, &pending).iter().fold((0, 0), |sum, tier| (sum.0 + tier.0, sum.1 + tier.1));
    Proof {
        placed,
        places_most: plan.bindings.len() >= placed.1,
        nodes: nodes as usize,
        objective,
        objective_if_available: objective,
    }
}
