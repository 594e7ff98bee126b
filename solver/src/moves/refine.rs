//! Repacks by integer programming, which may also raise the bound.

use super::{Neighbourhood, Search, mend};
use crate::budget::Budget;
use crate::ilp;
use crate::options::Objective;

const WORK: f64 = 1e9;

/// Unasked, it gets so much for each pod, where there are no more pods than this and few share a node.
const WORK_FOR_A_POD: f64 = 2e6;
const MOST_PODS: usize = 1000;
const MOST_PODS_ON_A_NODE: usize = 5;

pub(super) struct Refine {
    pub(super) is_asked_for: bool,
}

impl Neighbourhood for Refine {
    fn share(&self, search: &Search) -> f64 {
        let (problem, state) = (search.context.problem, &search.best.state);
        let pays = state.placed() <= MOST_PODS.min(MOST_PODS_ON_A_NODE * state.counters.used.count())
            && problem.tallies.is_empty()
            && !problem.has_cards;
        match self.is_asked_for {
            _ if search.context.goals.objective == Objective::Spread => 0.0,
            true if search.is_timed => f64::INFINITY,
            true => WORK,
            false if pays && search.gap() > 0 => WORK.min(WORK_FOR_A_POD * state.placed() as f64),
            false => 0.0,
        }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        let goals = search.context.goals;
        let bound = ilp::refine(
            &mut search.best.state,
            &|node| goals.price(node),
            search.rng.u64(..),
            &mut budget.clone(),
        );
        search.proof.objective = search.proof.objective.max(bound.into());
        if goals.objective == Objective::Pack {
            search.proof.nodes = search.proof.objective as usize;
        }
        // Patterns do not keep replicas apart.
        search.best.rescore();
        let work = 10_000 * search.context.problem.pending().len() as u64;
        mend::Mend.run(search, &mut budget.with_work(work));
    }
}
