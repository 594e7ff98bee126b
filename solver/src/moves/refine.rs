//! Repacks by integer programming, which may also raise the bound.

use super::{Neighbourhood, Search, mend};
use crate::budget::Budget;
use crate::ilp;
use crate::options::Objective;

const WORK: f64 = 1e9;

pub(super) struct Refine;

impl Neighbourhood for Refine {
    fn share(&self, search: &Search) -> f64 {
        if search.is_timed { f64::INFINITY } else { WORK }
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
