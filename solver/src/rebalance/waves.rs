//! Groups the steps into few waves, none of which disrupts a service more than it may be.

use rustc_hash::FxHashMap;

use super::RebalanceContext;
use super::mobility::Allowance;
use super::mover::may_move;
use super::sequence::Realised;
use crate::model::{NodeId, PodId};
use crate::options::Goal;
use crate::order;
use crate::outcome::{Eviction, Move, Plan, Purpose};
use crate::state::State;

/// The plan, and the state that it leads to. Pending pods are bound only to make room.
pub(super) fn in_waves<'a>(context: &RebalanceContext<'a>, taken: &Realised<'a>) -> (Plan, State<'a>) {
    // Overtaking makes for fewer waves, but can leave a step with no turn.
    let scheduled = schedule(context, taken, true).or_else(|| schedule(context, taken, false));
    scheduled.unwrap_or_else(|| (Plan::default(), context.as_read.clone()))
}

fn schedule<'a>(
    context: &RebalanceContext<'a>,
    taken: &Realised<'a>,
    may_overtake: bool,
) -> Option<(Plan, State<'a>)> {
    let (mut plan, mut state, problem) = (Plan::default(), context.as_read.clone(), context.pack.problem);
    let running = taken.steps.iter().filter_map(|&(pod, to)| Some((pod, state.home(pod)?, to)));
    let mut steps: Vec<_> =
        running.map(|(pod, from, to)| (pod, from, to, context.pins.allowance(pod, to.is_some()))).collect();
    for wave in 1.. {
        if steps.is_empty() {
            break;
        }
        let (mut spent, mut leaving, mut is_closed) =
            (FxHashMap::<Allowance, u32>::default(), Vec::new(), false);
        let counters = &mut state.counters;
        steps.retain(|&(pod, from, to, allowance)| {
            let is_due = !is_closed
                && allowance
                    .is_none_or(|it| spent.get(&it).copied().unwrap_or(0) < it.pods(context.pack.cluster))
                && to.is_none_or(|to| may_move(context, counters, pod, from, to));
            if !is_due {
                is_closed = !may_overtake;
                return true;
            }
            allowance.inspect(|&it| *spent.entry(it).or_default() += 1);
            counters.count_presence(pod, from, -1);
            let to = to.map(|to| (to, counters.choose_cards(problem.class_of(pod), to).unwrap_or_default()));
            match &to {
                None => plan.evictions.push(Eviction { pod, from: NodeId::new(from), wave }),
                Some((to, held)) => {
                    counters.count(pod, *to, held, 1);
                    let (cards, purpose) =
                        (held.iter().map(|held| held.card).collect(), purpose(context, taken, pod, from));
                    plan.moves.push(Move {
                        pod,
                        from: NodeId::new(from),
                        to: NodeId::new(*to),
                        wave,
                        cards,
                        purpose,
                    });
                }
            }
            leaving.push((pod, from, to));
            false
        });
        if leaving.is_empty() {
            return None;
        }
        for (pod, from, to) in leaving {
            state.counters.count_presence(pod, from, 1);
            to.as_ref().inspect(|(to, held)| state.counters.count(pod, *to, held, -1));
            state.remove(pod);
            if let Some((to, held)) = to {
                state.place_on_cards(pod, to, held);
            }
        }
    }
    if context.wanted.goal == Goal::MakeRoom {
        for &(pod, to) in taken.steps.iter().filter(|step| context.as_read.home(step.0).is_none()) {
            state.place(pod, to.filter(|&to| state.counters.allows(pod, to))?);
        }
        plan.bindings = order::bindings(&state);
    }
    Some((plan, state))
}

fn purpose(context: &RebalanceContext, taken: &Realised, pod: PodId, from: usize) -> Purpose {
    match context.wanted.goal {
        Goal::Consolidate if !taken.state.is_used(from) => Purpose::EmptyNode,
        Goal::Repair if context.as_read.is_discontent(pod) || context.as_read.is_in_violation(pod) => {
            Purpose::Repair
        }
        Goal::Consolidate | Goal::Repair => Purpose::RoomForMoves,
        Goal::Relieve => Purpose::RelieveNode,
        Goal::MakeRoom => Purpose::RoomForPending,
    }
}
