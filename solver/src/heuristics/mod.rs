//! The classic packing heuristics, and the trait for adding your own.
//!
//! A [`Heuristic`] says where pods go; the [`Packing`] that it works on refuses whatever breaks a
//! rule. The example `heuristic` of `stowage-datasets` is a complete one.

mod classic;
mod curve;
mod fgd;
mod fgd_baselines;
mod packing;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::Instant;

pub use self::classic::Classic;
pub use self::curve::{Curves, curves};
pub use self::packing::Packing;
use crate::bounds::Proof;
use crate::budget::{Budget, Stopwatch};
use crate::conclude::conclude;
use crate::forms::Scope;
use crate::goals::Goals;
use crate::model::{Cluster, PodId};
use crate::order::{self, gangs::Squad};
use crate::problem::Problem;
use crate::state::State;
use crate::{Error, Options, Outcome, Plan, Timings};

pub trait Heuristic {
    /// Places what it can of the pods, which come in input order and have one priority.
    ///
    /// It is called for each priority, highest first. If that leaves a gang incomplete, everything
    /// starts again without that gang.
    fn pack(&mut self, pods: &[PodId], packing: &mut Packing);
}

/// Like [`crate::plan`], with the heuristic in place of the packer and the search.
///
/// The plan is verified and bounded all the same. The options' effort and ILP play no part.
pub fn plan(cluster: &Cluster, options: &Options, heuristic: &mut dyn Heuristic) -> Result<Outcome, Error> {
    let (mut watch, clock) = (Stopwatch::start(), Budget::new(options, Instant::now()));
    let problem = Problem::new(cluster, Scope::of(options))?;
    let (goals, start) = (Goals::of_plan(cluster, &problem, options), State::new(cluster, &problem));
    let priority = |pod: &PodId| Reverse(problem.profile_of_pod(cluster, *pod).priority);
    let mut pods: Vec<PodId> = cluster.pending().collect();
    pods.sort_by_key(priority);
    let index = watch.lap();

    let mut is_left_out = vec![false; cluster.gangs.len()];
    let state = loop {
        let mut packing = Packing::new(start.clone(), &is_left_out, options, clock.clone());
        for tier in pods.chunk_by(|a, b| priority(a) == priority(b)) {
            heuristic.pack(tier, &mut packing);
        }
        let state = packing.into_state();
        let broken: Vec<usize> =
            (0..is_left_out.len()).filter(|&gang| !Squad::new(&state, gang).is_sound(&state)).collect();
        if broken.is_empty() {
            break state;
        }
        broken.into_iter().for_each(|gang| is_left_out[gang] = true);
        pods.retain(|&pod| {
            problem.profile_of_pod(cluster, pod).gang.is_none_or(|member| !is_left_out[member.gang as usize])
        });
    };
    let pack = watch.lap();

    let plan = Plan { bindings: order::bindings(&state), ..Plan::default() };
    let mut outcome =
        conclude(&state, &goals, &Proof::new(&start.counters, &goals, &state), options, plan, true)?;
    outcome.timings = Timings { index, pack, verify: watch.lap(), ..Timings::default() };
    Ok(outcome)
}
