//! Turns destinations into steps that are each valid at their turn, and groups the steps into waves.

use rustc_hash::{FxHashMap, FxHashSet};

use super::mover::Mover;
use super::{Destinations, Scene};
use crate::model::{NodeId, PodId};
use crate::state::State;
use crate::{Eviction, Goal, Move, Plan, Purpose, solve};

/// Takes as many of the steps as can be taken in some order, each pod once, and none that gains nothing.
pub(super) fn realise<'a>(scene: &'a Scene<'a>, mut destinations: Destinations) -> Mover<'a> {
    let cluster = scene.context.problem.cluster;
    let home = |pod: PodId| cluster[pod].node.map(NodeId::index);
    destinations.retain(|&(pod, to)| home(pod) != to);
    loop {
        let mut mover = take_steps(scene, &destinations);
        // Without its idle moves a node may no longer be free, so this goes on until none is left.
        let needless = if scene.wanted.goal == Goal::Consolidate {
            needless_moves(&mut mover)
        } else {
            FxHashSet::default()
        };
        if needless.is_empty() {
            return mover;
        }
        destinations = mover.outcome();
        destinations.retain(|(pod, _)| !needless.contains(pod));
    }
}

fn take_steps<'a>(scene: &'a Scene<'a>, destinations: &Destinations) -> Mover<'a> {
    let (problem, cluster) = (scene.context.problem, scene.context.problem.cluster);
    let mut mover = Mover::new(scene, State::new(problem));
    let (mut moves, mut bindings) = (Vec::new(), Vec::new());
    for &(pod, to) in destinations {
        match (cluster[pod].node, to) {
            (_, None) => mover.put(pod, None),
            (Some(_), Some(to)) => moves.push((pod, to)),
            (None, Some(to)) => bindings.push((pod, to)),
        }
    }
    let receivers = crate::tables::node_set::NodeSet::of(problem.nodes(), moves.iter().map(|step| step.1));
    if scene.wanted.goal == Goal::Consolidate {
        // Pods that leave a node that others go to are what unblocks the rest.
        moves.sort_by_key(|&(pod, _)| !mover.state.node_of(pod).is_some_and(|from| receivers.contains(from)));
    }
    take_in_some_order(&mut mover, &mut moves);
    let mut staying = receivers;
    let leaving: FxHashSet<PodId> = moves.iter().map(|step| step.0).collect();
    (0..problem.nodes())
        .filter(|&node| mover.occupants(node).iter().any(|pod| !leaving.contains(pod)))
        .for_each(|node| staying.insert(node));
    scene.wanted.drain.iter().for_each(|node| staying.remove(node.index()));
    if scene.wanted.goal == Goal::Consolidate {
        while !moves.is_empty() {
            let (pod, _) = moves.remove(0);
            if mover.send(pod, Some(&staying)) {
                take_in_some_order(&mut mover, &mut moves);
            }
        }
    }
    let first_binding = mover.steps.len();
    take_in_some_order(&mut mover, &mut bindings);
    // A gang that lost a member on the way must not start, and later bindings may rest on it.
    let gang_of = |pod: PodId| cluster.template_of(pod).gang.map(|member| member.gang as usize);
    loop {
        let started: FxHashSet<usize> =
            mover.steps[first_binding..].iter().filter_map(|step| gang_of(step.pod)).collect();
        let broken: FxHashSet<usize> =
            started.into_iter().filter(|&gang| !scene.context.rosters.is_sound(&mover.state, gang)).collect();
        if broken.is_empty() {
            return mover;
        }
        let kept = mover.steps[first_binding..]
            .iter()
            .filter(|step| gang_of(step.pod).is_none_or(|gang| !broken.contains(&gang)));
        bindings = kept.filter_map(|step| Some((step.pod, step.to?))).collect();
        mover.undo(first_binding);
        take_in_some_order(&mut mover, &mut bindings);
    }
}

/// Leaves the steps that are stuck.
fn take_in_some_order(mover: &mut Mover, steps: &mut Vec<(PodId, usize)>) {
    loop {
        let count = steps.len();
        steps.retain(|&(pod, to)| {
            let is_stuck = !mover.may_go(pod, to);
            if !is_stuck {
                mover.put(pod, Some(to));
            }
            is_stuck
        });
        if steps.len() == count {
            return;
        }
    }
}

/// Moved pods whose old node stays in use and still has room for them.
fn needless_moves(mover: &mut Mover) -> FxHashSet<PodId> {
    let (problem, taken) = (mover.state.problem, mover.steps.len());
    let receivers: FxHashSet<usize> = mover.steps.iter().filter_map(|step| step.to).collect();
    let mut needless = FxHashSet::default();
    for pod in mover.steps.iter().map(|step| step.pod).collect::<Vec<_>>() {
        let Some(home) =
            problem.cluster[pod].node.map(NodeId::index).filter(|&home| mover.state.is_used(home))
        else {
            continue;
        };
        if !receivers.contains(&home) || mover.state.books.admits_out_of_turn(pod, home).is_some() {
            mover.put(pod, Some(home));
            needless.insert(pod);
        }
    }
    mover.undo(taken);
    needless
}

/// The steps as a plan with few waves, and the state that it leads to.
pub(super) fn in_waves<'a>(taken: &Mover<'a>) -> (Plan, State<'a>) {
    // Overtaking makes for fewer waves, but can leave a step with no turn.
    schedule(taken, true)
        .or_else(|| schedule(taken, false))
        .unwrap_or_else(|| (Plan::default(), State::new(taken.state.problem)))
}

fn schedule<'a>(taken: &Mover<'a>, may_overtake: bool) -> Option<(Plan, State<'a>)> {
    let (scene, problem, cluster) = (taken.scene, taken.state.problem, taken.state.problem.cluster);
    let (mut steps, bindings): (Vec<_>, Vec<_>) =
        taken.steps.iter().map(|step| (step.pod, step.to)).partition(|step| cluster[step.0].node.is_some());
    let (mut plan, mut state) = (Plan::default(), State::new(problem));
    for wave in 1.. {
        if steps.is_empty() {
            break;
        }
        let (mut spent, mut leaving, mut is_closed) = (FxHashMap::<usize, u32>::default(), Vec::new(), false);
        steps.retain(|&(pod, to)| {
            let (Some(from), budget) = (cluster[pod].node, scene.pins.budget(cluster, pod)) else {
                return false;
            };
            let is_allowed = |&budget: &usize| {
                spent.get(&budget).copied().unwrap_or(0)
                    < cluster.disruption_budgets[budget].disruptions_allowed
            };
            if is_closed || !budget.as_ref().is_none_or(is_allowed) {
                is_closed = !may_overtake;
                return true;
            }
            state.books.count_presence(pod, from.index(), -1);
            let is_valid = to.is_none_or(|to| state.books.allows(pod, to));
            state.books.count_presence(pod, from.index(), i32::from(!is_valid));
            if !is_valid {
                is_closed = !may_overtake;
                return true;
            }
            budget.inspect(|&budget| *spent.entry(budget).or_default() += 1);
            let held =
                to.and_then(|to| state.books.choose_cards(problem.class_of(pod), to)).unwrap_or_default();
            match to {
                None => plan.evictions.push(Eviction { pod, from, wave }),
                Some(to) => {
                    state.books.count(pod, to, &held, 1);
                    let (cards, purpose) =
                        (held.iter().map(|held| held.card).collect(), purpose(taken, from.index()));
                    plan.moves.push(Move { pod, from, to: NodeId::new(to), wave, cards, purpose });
                }
            }
            leaving.push((pod, from.index(), to.map(|to| (to, held))));
            false
        });
        if leaving.is_empty() {
            return None;
        }
        for (pod, from, to) in leaving {
            state.books.count_presence(pod, from, 1);
            state.finish_move(pod, to);
        }
    }
    for (pod, to) in bindings {
        state.place(pod, to.filter(|&to| state.books.allows(pod, to))?);
    }
    plan.bindings = solve::bindings(&state);
    Some((plan, state))
}

fn purpose(taken: &Mover, from: usize) -> Purpose {
    match taken.scene.wanted.goal {
        Goal::Consolidate if taken.state.is_used(from) => Purpose::RoomForMoves,
        Goal::Consolidate => Purpose::EmptyNode,
        Goal::Relieve => Purpose::RelieveNode,
        Goal::MakeRoom => Purpose::RoomForPending,
    }
}
