//! Turns destinations into steps that are each valid at their turn.

use rustc_hash::{FxHashMap, FxHashSet};

use super::mover::Mover;
use super::{Destinations, RebalanceContext};
use crate::goals::{Incumbent, Score};
use crate::model::PodId;
use crate::order;
use crate::placer::Ask;
use crate::state::State;
use crate::tables::node_set::NodeSet;

/// Evictions, moves and bindings that can be made in this order, and what they lead to.
#[derive(Clone)]
pub(super) struct Realised<'a> {
    pub(super) steps: Destinations,
    pub(super) state: State<'a>,
    pub(super) score: Score,
}

impl Realised<'_> {
    /// The better of the two, of those that are allowed. This one is.
    pub(super) fn or(self, other: Self, most_moves: usize) -> Self {
        if other.is_allowed(most_moves) && other.score < self.score { other } else { self }
    }

    /// Its steps, and then others that override them. Pending pods that it leaves out stay out.
    pub(super) fn followed_by(
        &self,
        context: &RebalanceContext,
        more: impl DoubleEndedIterator<Item = (PodId, Option<usize>)>,
    ) -> Destinations {
        let unreserved = context.reserved.iter().map(|&(pod, _)| (pod, None));
        super::last_of_each(unreserved.chain(self.steps.iter().copied()).chain(more))
    }

    pub(super) fn is_allowed(&self, most_moves: usize) -> bool {
        let state = &self.state;
        let spec = |step: &(PodId, _)| &state.cluster.template_of(step.0).spec;
        let is_preemptor = |step: &&(PodId, _)| state.home(step.0).is_none() && !spec(step).never_preempts;
        let highest_victim =
            self.steps.iter().filter(|step| step.1.is_none()).map(|step| spec(step).priority).max();
        let is_justified = highest_victim.is_none()
            || highest_victim < self.steps.iter().filter(is_preemptor).map(|step| spec(step).priority).max();
        is_justified && state.displaced() <= most_moves
    }
}

/// Takes as many of the steps as can be taken in some order, each pod once, and none that gains
/// nothing. Pending pods that are not named keep the room that they have at the start.
pub(super) fn realise<'a>(context: &'a RebalanceContext<'a>, destinations: Destinations) -> Realised<'a> {
    let reserved = context.reserved.iter().map(|&(pod, node)| (pod, Some(node)));
    let mut destinations = super::last_of_each(reserved.chain(destinations));
    let is_free = |pod, to: Option<usize>| match (context.as_read.home(pod), to) {
        (None, _) => true,
        (_, None) => context.pins.is_preemptible(pod),
        _ => context.pins.of(pod).is_none(),
    };
    destinations.retain(|&(pod, to)| context.as_read.home(pod) != to && is_free(pod, to));
    let mut best = take_steps(context, &destinations);
    // Without its idle moves a node may no longer be free, so this goes on until none is left.
    loop {
        let needless = needless(context, &best);
        if needless.is_empty() {
            return best;
        }
        let fewer = take_steps(
            context,
            &best.steps.iter().copied().filter(|(pod, _)| !needless.contains(pod)).collect(),
        );
        if fewer.score >= best.score {
            return best;
        }
        best = fewer;
    }
}

fn take_steps<'a>(context: &'a RebalanceContext<'a>, destinations: &Destinations) -> Realised<'a> {
    let (problem, mut mover) = (context.pack.problem, Mover::new(context, &context.as_read));
    let (mut moves, mut bindings) = (Vec::new(), Vec::new());
    for &(pod, to) in destinations {
        match (mover.state.home(pod), to) {
            (_, None) => drop(mover.state.remove(pod)),
            (Some(_), Some(to)) => moves.push((pod, to)),
            (None, Some(to)) => bindings.push((pod, to)),
        }
    }
    // Whoever may be preempted takes its share of availability along.
    mover.state.counters.tallies.tolerate(problem, |_| true);
    let receivers = NodeSet::of(problem.nodes, moves.iter().map(|step| step.1));
    // Pods that leave a node that others go to are what unblocks the rest.
    moves.sort_by_key(|&(pod, _)| !mover.state.node_of(pod).is_some_and(|from| receivers.contains(from)));
    take_in_some_order(&mut mover, &mut moves);
    if !moves.is_empty() {
        divert(&mut mover, moves, receivers);
    }
    let is_harmless = mover.state.counters.tallies.breaches.harm() == 0;
    take_in_some_order(&mut mover, &mut bindings);
    let Mover { state, placer, targets, .. } = &mut mover;
    for (pod, _) in
        bindings.into_iter().filter(|&(pod, _)| problem.profile(problem.class_of(pod)).gang.is_none())
    {
        placer.place(state, pod, Ask { among: Some(targets), ..Ask::default() });
    }
    order::settle(state);
    state.counters.tallies.tolerate(problem, |_| is_harmless);
    let mut steps = mover.destinations();
    steps.retain(|&(pod, to)| mover.state.home(pod) != to);
    Realised { steps, score: context.pack.goals.score(&mover.state), state: mover.state }
}

/// Leaves the steps that are stuck. One that waits for room is tried again when a pod leaves its node.
fn take_in_some_order(mover: &mut Mover, steps: &mut Vec<(PodId, usize)>) {
    loop {
        let count = steps.len();
        let mut waiting = FxHashMap::<usize, Vec<usize>>::default();
        let (mut is_taken, mut ready) = (vec![false; count], (0..count).rev().collect::<Vec<_>>());
        while let Some(at) = ready.pop() {
            let ((pod, to), from) = (steps[at], mover.state.node_of(steps[at].0));
            is_taken[at] = mover.go(pod, to);
            match is_taken[at] {
                true => ready.extend(from.and_then(|from| waiting.remove(&from)).into_iter().flatten().rev()),
                false => waiting.entry(to).or_default().push(at),
            }
        }
        let mut is_taken = is_taken.into_iter();
        steps.retain(|_| is_taken.next() == Some(false));
        if steps.len() == count || steps.is_empty() {
            return;
        }
    }
}

/// Sends pods that cannot reach their node to any other that stays in use, which may unblock the rest.
fn divert(mover: &mut Mover, mut moves: Vec<(PodId, usize)>, mut staying: NodeSet) {
    let leaving: FxHashSet<PodId> = moves.iter().map(|step| step.0).collect();
    let (state, problem) = (&mover.state, mover.state.problem);
    let stays =
        |pod: &PodId| !leaving.contains(pod) && !problem.profile(problem.class_of(*pod)).belongs_to_node;
    (0..problem.nodes)
        .filter(|&node| state.residents(node).iter().any(stays))
        .for_each(|node| staying.insert(node));
    staying.intersect(&mover.targets);
    let targets = std::mem::replace(&mut mover.targets, staying);
    while let Some((pod, to)) = moves.pop() {
        let from = mover.state.node_of(pod);
        if mover.go(pod, to) || mover.send(pod, None) {
            let mut unblocked: Vec<_> = moves.iter().copied().filter(|step| Some(step.1) == from).collect();
            while let Some((other, to)) = unblocked.pop() {
                let from = mover.state.node_of(other);
                if moves.contains(&(other, to)) && mover.go(other, to) {
                    moves.retain(|step| step.0 != other);
                    unblocked.extend(moves.iter().filter(|step| Some(step.1) == from));
                }
            }
        }
    }
    mover.targets = targets;
}

/// Moved and evicted pods that could be at home with no loss to the goal.
fn needless(context: &RebalanceContext, realised: &Realised) -> FxHashSet<PodId> {
    if realised.state.displaced() == 0 {
        return FxHashSet::default();
    }
    let (goals, problem) = (context.pack.goals, context.pack.problem);
    let mut best = Incumbent { goals, state: realised.state.clone(), score: realised.score.clone() };
    let receivers = NodeSet::of(problem.nodes, realised.steps.iter().filter_map(|step| step.1));
    let go_home = |state: &mut State, pod: PodId| {
        let Some(home) = state.home(pod) else { return false };
        state.remove(pod);
        // Room that nobody has come for is still there, whatever the rules now say.
        let held = match receivers.contains(home) {
            true => state
                .counters
                .has_room(problem.class_of(pod), home)
                .then(|| state.counters.seat(pod, home, |_| true))
                .flatten(),
            false => Some(context.as_read.held(pod).iter().cloned().collect()),
        };
        held.map(|held| state.place_on_cards(pod, home, held)).is_some()
    };
    let mut pods: Vec<(PodId, bool)> = realised
        .steps
        .iter()
        .filter(|step| best.state.home(step.0).is_some())
        .map(|&(pod, to)| (pod, to.is_some()))
        .collect();
    pods.sort_by_cached_key(|&(pod, is_moved)| {
        (is_moved, (!is_moved).then(|| super::preempt::claim_to_stay(context, pod)))
    });
    let mut needless = FxHashSet::default();
    for (pod, is_moved) in pods {
        let unit = if is_moved { std::slice::from_ref(&pod) } else { context.pins.companions(&pod) };
        let is_away = |state: &State| state.node_of(pod) != state.home(pod);
        let may_gain =
            !context.is_open_ended() || best.state.home(pod).is_some_and(|home| best.state.is_used(home));
        if may_gain
            && is_away(&best.state)
            && best.improve(|state| unit.iter().all(|&pod| go_home(state, pod)))
        {
            needless.extend(unit);
        }
    }
    needless
}
