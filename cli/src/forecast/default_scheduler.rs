//! Whether manifests that are left to kube-scheduler fit its way too.

use anyhow::Result;
use stowage_solver::heuristics::Classic;
use stowage_solver::model::{Cluster, Warning};
use stowage_solver::{Options, Plan};

use crate::flags::Algorithm;
use crate::text::{count, number};

/// Pending pods times nodes. Past it, scoring every node for every pod takes longer than the plan.
const MOST_PAIRS: usize = 20_000_000;

pub(super) fn check(cluster: &Cluster, plan: &Plan, options: &Options) -> Result<Option<Warning>> {
    let placed = |plan: &Plan| {
        plan.bindings.iter().filter(|step| cluster.template_of(step.pod).spec.for_default_scheduler).count()
    };
    let ours = placed(plan);
    if ours == 0 || cluster.pending().count().saturating_mul(cluster.nodes.len()) > MOST_PAIRS {
        return Ok(None);
    }
    let its_plan = Algorithm::Classic(Classic::LeastAllocated).solve(cluster, options)?.plan;
    let theirs = placed(&its_plan);
    // With as many placed in all, the two only chose differently among pods that cannot all fit.
    if theirs >= ours || its_plan.bindings.len() >= plan.bindings.len() {
        return Ok(None);
    }
    let message = format!(
        "the default scheduler spreads pods one at a time, and would likely place only {} of the {} that this plan \
         places for it; to have the plan hold, give them `schedulerName: stowage` or the scheduling gate \
         `stowage/plan`, and run `stowage apply`",
        number(theirs),
        count(ours, "pod"),
    );
    Ok(Some(Warning::new("needs-packing", (ours - theirs) as u64, message)))
}
