//! Lowers the peak load, by moving or swapping pods off the most loaded nodes.

use std::collections::BinaryHeap;

use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::model::PodId;
use crate::options::Objective;
use crate::state::State;

/// How many draws a node gets before it counts as levelled.
const DRAWS: usize = 600;
const DRAW_WORK: u64 = 80;

pub(super) struct Level;

impl Neighbourhood for Level {
    fn share(&self, search: &Search) -> f64 {
        if search.context.goals.objective == Objective::Spread && search.gap() > 0 { 1.0 } else { 0.0 }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        let (state, rng, problem) = (&mut search.best.state, &mut search.rng, search.context.problem);
        let load = |state: &State, node| state.counters.load(node, |_| 0);
        let mut hottest: BinaryHeap<(u64, usize)> =
            (0..problem.nodes).map(|node| (load(state, node), node)).collect();
        while let Some((peak, from)) = hottest.pop() {
            if peak != load(state, from) || state.residents(from).is_empty() {
                continue;
            }
            for _ in 0..DRAWS {
                if !budget.spend(DRAW_WORK) {
                    return;
                }
                let (pod, to) = (
                    state.residents(from)[rng.usize(..state.residents(from).len())],
                    rng.usize(..problem.nodes),
                );
                let other =
                    state.residents(to).get(rng.usize(..state.residents(to).len() * 3 / 2 + 1)).copied();
                let amount = |pod: PodId, dim: usize| problem.demand(problem.class_of(pod))[dim];
                let shifted = |dim| amount(pod, dim) - other.map_or(0, |other| amount(other, dim));
                let helps = state.counters.load(from, |dim| -shifted(dim)) < peak
                    && state.counters.load(to, shifted) < peak;
                if helps && to != from && exchange(state, [Some((pod, to)), other.map(|other| (other, from))])
                {
                    hottest.extend([from, to].map(|node| (load(state, node), node)));
                    break;
                }
            }
        }
    }
}

/// Makes the moves if the rules allow them and availability does not suffer.
fn exchange(state: &mut State, moves: [Option<(PodId, usize)>; 2]) -> bool {
    let problem = state.problem;
    let standing = |state: &State| (state.counters.tallies.breaches.new_hard, state.counters.shortfall());
    let stays_in_domains = |state: &State, pod: PodId, to: usize| {
        let keys = problem
            .profile(problem.class_of(pod))
            .gang
            .map_or(&[][..], |it| &problem.gangs[it.gang as usize].keys);
        let from = state.node_of(pod).unwrap_or(to);
        keys.iter().all(|&key| problem.topologies[key].domain(from) == problem.topologies[key].domain(to))
    };
    let before = standing(state);
    let made = state.try_out(|state| {
        for &(pod, to) in moves.iter().flatten() {
            stays_in_domains(state, pod, to).then(|| state.remove(pod))??;
        }
        for &(pod, to) in moves.iter().flatten() {
            state.counters.allows(pod, to).then(|| state.place(pod, to))?;
        }
        (standing(state) <= before).then_some(())
    });
    made.is_some()
}
