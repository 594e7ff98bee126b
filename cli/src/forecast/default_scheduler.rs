//! Whether manifests that are left to kube-scheduler fit its way too.

use anyhow::Result;
use stowage_ingest::plan::DefaultScheduler;
use stowage_solver::heuristics::{self, Classic, Heuristic, Packing};
use stowage_solver::model::{Cluster, PodId, Warning};
use stowage_solver::{Effort, Options, Outcome, Plan};

use crate::text::{count, number};

/// Pending pods times nodes. Past it, scoring every node for every pod takes longer than the plan.
const MOST_PAIRS: usize = 2_500_000;
const MOST_PAIRS_WHEN_FAST: usize = 100_000;

/// Controllers race to create their pods, so the input's order is only one of those that may come.
struct LastFirst;

impl Heuristic for LastFirst {
    fn pack(&mut self, pods: &[PodId], packing: &mut Packing) {
        Classic::LeastAllocated.pack(&pods.iter().rev().copied().collect::<Vec<_>>(), packing);
    }
}

/// `None` if it has nothing to place, or the plan is no better than its own.
pub(super) fn try_out(
    cluster: &Cluster,
    outcome: &mut Outcome,
    options: &Options,
) -> Result<Option<DefaultScheduler>> {
    let placed = |plan: &Plan| {
        plan.bindings.iter().filter(|step| cluster.template_of(step.pod).spec.for_default_scheduler).count()
    };
    let (plan, pending) = (&outcome.plan, cluster.pending().count());
    let most = if options.effort == Effort::Fast { MOST_PAIRS_WHEN_FAST } else { MOST_PAIRS };
    if pending < 2 || cluster.templates.iter().all(|template| !template.spec.for_default_scheduler) {
        return Ok(None);
    } else if pending.saturating_mul(cluster.nodes.len()) > most {
        return Ok(Some(DefaultScheduler::Untried));
    }
    // A trial that a time limit cut short would seem to place fewer.
    let options = &Options { time_limit: None, ..options.clone() };
    let mut its_plan = heuristics::plan(cluster, options, &mut Classic::LeastAllocated)?.plan;
    if its_plan.bindings.len() >= plan.bindings.len() {
        its_plan = heuristics::plan(cluster, options, &mut LastFirst)?.plan;
    }
    let (ours, theirs) = (placed(plan), placed(&its_plan));
    // With as many placed in all, the two only chose differently among pods that cannot all fit.
    if theirs >= ours || its_plan.bindings.len() >= plan.bindings.len() {
        return Ok(outcome.unplaced.is_empty().then_some(DefaultScheduler::PlacesAll));
    }
    let message = format!(
        "the default scheduler spreads pods one at a time, and would likely place only {} of the {} that this plan \
         places for it; to have the plan hold, give them `schedulerName: stowage` or the scheduling gate \
         `stowage/plan`, and run `stowage apply`",
        number(theirs),
        count(ours, "pod"),
    );
    outcome.warnings.push(Warning::new("needs-packing", (ours - theirs) as u64, message));
    Ok(Some(DefaultScheduler::PlacesFewer))
}
