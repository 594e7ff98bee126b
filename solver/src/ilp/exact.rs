//! The integer program over a list of patterns, through good_lp.
//!
//! The models are kept small and their search trees are limited, which makes the answers
//! repeatable and keeps a back end that rarely reads the clock from overrunning a deadline.

use good_lp::{Expression, ProblemVariables, SolverModel, Variable, variable};

use super::instance::Pattern;
use super::relaxation::Relaxation;
use crate::budget::Budget;

pub(super) use backend::{MOST_PATTERNS, MOST_TYPES};

/// Bins for all that `lp` still wants, at a cost of at most `most_cost`. `None` if there are none
/// among the patterns, or the back end fails or runs out of time.
pub(super) fn cover(
    lp: &Relaxation,
    patterns: &[Pattern],
    most_cost: u64,
    budget: &mut Budget,
) -> Option<Vec<Pattern>> {
    let mut variables = ProblemVariables::new();
    let mut supplies = vec![None; lp.wanted.len()];
    let mut bins_taken = vec![Expression::default(); lp.bins_left.len()];
    let mut cost = Expression::default();
    let step = lp.instance.cost_step();
    let mut uses = Vec::new();
    for pattern in patterns {
        let kind = pattern.kind as usize;
        let times = variables.add(variable().integer().min(0).max(lp.bins_left[kind]));
        for &(item, copies) in &pattern.items {
            supplies[item as usize].get_or_insert_with(Expression::default).add_mul(copies, times);
        }
        bins_taken[kind] += times;
        cost.add_mul((lp.instance.kinds[kind].cost / step) as f64, times);
        uses.push(times);
    }
    let mut model = backend::model(variables.minimise(&cost));
    model.add_constraint(cost.leq((most_cost / step) as f64));
    for (supply, &wanted) in supplies.into_iter().zip(&lp.wanted).filter(|&(_, &wanted)| wanted > 0) {
        model.add_constraint(supply?.geq(f64::from(wanted)));
    }
    for (taken, &left) in bins_taken.into_iter().zip(&lp.bins_left).filter(|&(_, &left)| left > 0) {
        model.add_constraint(taken.leq(left));
    }
    budget.charge(backend::WORK_FOR_A_PATTERN * (patterns.len() as u64 + 10))?;
    let values = backend::solve(model, &uses, budget.time_left())?;

    // A cover may hold an item too often.
    let (mut wanted, mut bins) = (lp.wanted.clone(), Vec::new());
    for (pattern, times) in patterns.iter().zip(values) {
        for _ in 0..times.round() as u32 {
            let bin = pattern.within(&wanted);
            bin.items.iter().for_each(|&(item, copies)| wanted[item as usize] -= copies);
            bins.extend((!bin.items.is_empty()).then_some(bin));
        }
    }
    Some(bins)
}

#[cfg(not(feature = "highs"))]
mod backend {
    use std::time::Duration;

    use good_lp::solvers::microlp::MicroLpProblem;
    pub(super) use good_lp::solvers::microlp::microlp as model;

    use super::Variable;

    pub(in crate::ilp) const MOST_TYPES: usize = 40;
    pub(in crate::ilp) const MOST_PATTERNS: usize = 300;
    pub(super) const WORK_FOR_A_PATTERN: u64 = 20_000;

    /// good_lp has no setting for microlp's node limit.
    pub(super) fn solve(model: MicroLpProblem, _: &[Variable], time: Option<Duration>) -> Option<Vec<f64>> {
        let mut options = microlp::SolveOptions::default();
        (options.node_limit, options.time_limit) = (Some(50), time);
        let solution = model.as_inner().solve_with(options).ok()?.into_solution().ok()?;
        Some(solution.iter().map(|(_, value)| value).collect())
    }
}

#[cfg(feature = "highs")]
mod backend {
    use std::time::Duration;

    use good_lp::solvers::highs::HighsProblem;
    pub(super) use good_lp::solvers::highs::highs as model;
    use good_lp::{Solution, SolverModel};

    use super::Variable;

    pub(in crate::ilp) const MOST_TYPES: usize = 80;
    pub(in crate::ilp) const MOST_PATTERNS: usize = 1000;
    pub(super) const WORK_FOR_A_PATTERN: u64 = 100_000;

    pub(super) fn solve(model: HighsProblem, uses: &[Variable], time: Option<Duration>) -> Option<Vec<f64>> {
        let seconds = time.map_or(f64::INFINITY, |time| time.as_secs_f64());
        let solution =
            model.set_threads(1).set_option("mip_max_nodes", 200).set_time_limit(seconds).solve().ok()?;
        Some(uses.iter().map(|&times| solution.value(times)).collect())
    }
}
