//! Lowers the peak load, by moving or swapping pods off the most loaded nodes.

use std::collections::BinaryHeap;

use fastrand::Rng;

use super::Budget;
use super::extract::{self, Tenants};
use crate::aim;
use crate::model::PodId;
use crate::state::State;

/// How many draws a node gets before it counts as levelled.
const DRAWS: usize = 600;
const DRAW_WORK: u64 = 80;

pub(super) fn level(state: &mut State, budget: &mut Budget, rng: &mut Rng) {
    let problem = state.problem;
    let loose = problem.pending_classes().filter(|&class| extract::is_loose(problem, class));
    let tenants = Tenants::new(state, loose.flat_map(|class| problem.pending_of(class)).copied());
    let mut tenants: Vec<Vec<PodId>> = (0..problem.nodes()).map(|node| tenants.on(node).to_vec()).collect();
    let load = |state: &State, node| aim::load(state, node, |_| 0);
    let mut hottest: BinaryHeap<(u64, usize)> =
        (0..problem.nodes()).map(|node| (load(state, node), node)).collect();
    while let Some((peak, from)) = hottest.pop() {
        if peak != load(state, from) || tenants[from].is_empty() {
            continue;
        }
        for _ in 0..DRAWS {
            if !budget.spend(DRAW_WORK) {
                return;
            }
            let (leaving, to) = (rng.usize(..tenants[from].len()), rng.usize(..problem.nodes()));
            let returning =
                Some(rng.usize(..tenants[to].len() * 3 / 2 + 1)).filter(|&at| at < tenants[to].len());
            let (pod, other) = (tenants[from][leaving], returning.map(|at| tenants[to][at]));
            let amount = |pod: PodId, dim: usize| problem.demand(problem.class_of(pod))[dim];
            let shifted = |dim| amount(pod, dim) - other.map_or(0, |other| amount(other, dim));
            let helps =
                aim::load(state, from, |dim| -shifted(dim)) < peak && aim::load(state, to, shifted) < peak;
            let changes: Vec<_> = [(pod, Some(to))]
                .into_iter()
                .chain(other.map(|other| (other, Some(from))))
                .filter(|_| helps)
                .collect();
            if helps
                && to != from
                && extract::are_tethered(state, &changes)
                && extract::enter(state, &changes)
            {
                tenants[from].swap_remove(leaving);
                tenants[from].extend(other);
                returning.map(|at| tenants[to].swap_remove(at));
                tenants[to].push(pod);
                hottest.extend([from, to].map(|node| (load(state, node), node)));
                break;
            }
        }
    }
}
