//! Plans one scenario as the cluster that the scheduler would see.

use rustc_hash::FxHashSet;

use super::{Scenario, comes_back};
use crate::error::Error;
use crate::model::{Amounts, Cluster, Effect, Health, NodeId, PodId, Taint};
use crate::options::{Effort, Goal, Options, Rebalance};
use crate::outcome::{Outcome, Unplaced};
use crate::rebalance::rebalance;
use crate::rule::Rule;
use crate::solve;

/// Corrects the drill's figures.
pub(super) fn plan(
    before: &Cluster,
    lost: &[NodeId],
    options: &Options,
    scenario: &mut Scenario,
) -> Result<(), Error> {
    let cluster = after_loss(before, lost);
    let mut outcome = solve::plan(&cluster, options)?;
    scenario.is_proven =
        outcome.plan.bindings.len() == scenario.displaced || outcome.bounds.placed < scenario.displaced;
    let priority = |pod: PodId| cluster.template_of(pod).spec.priority;
    let highest = stranded(&cluster, &outcome).map(|(pod, _)| priority(pod)).max();
    if (0..cluster.pods.len())
        .map(PodId::new)
        .any(|pod| cluster[pod].node.is_some() && Some(priority(pod)) < highest)
    {
        let wanted =
            Rebalance { goal: Goal::MakeRoom, preempt: true, only_evicts: true, ..Rebalance::default() };
        let preempting = rebalance(&cluster, &Options { effort: Effort::Fast, ..options.clone() }, &wanted)?;
        outcome = if preempting.plan.evictions.is_empty() { outcome } else { preempting };
    }
    scenario.placed = outcome.plan.bindings.len();
    scenario.stranded = stranded(&cluster, &outcome).collect();
    scenario.preempted = outcome.plan.evictions.iter().map(|step| step.pod).collect();
    Ok(())
}

fn stranded<'a>(cluster: &'a Cluster, outcome: &'a Outcome) -> impl Iterator<Item = (PodId, Rule)> {
    outcome.unplaced.iter().flat_map(move |Unplaced { pods, explanation }| {
        let furthest =
            explanation.refusals.iter().map(|refusal| refusal.rule).max().unwrap_or(Rule::Resources);
        let rule = if explanation.gang.is_some() { Rule::GangMinimum } else { furthest };
        pods.iter().filter(|&&pod| !cluster[pod].terminating).map(move |&pod| (pod, rule))
    })
}

/// Every pod keeps its id: those that play no part are pending and terminating.
fn after_loss(before: &Cluster, lost: &[NodeId]) -> Cluster {
    let (mut cluster, is_lost) = (before.clone(), lost.iter().collect::<FxHashSet<_>>());
    for node in lost {
        let node = &mut cluster.nodes[node.index()];
        node.taints.push(Taint::new("node.kubernetes.io/unreachable", "", Effect::NoSchedule));
        node.allocatable.set(Amounts::PODS, 0);
        node.health = Health::NotReady;
    }
    let mut gone = FxHashSet::default();
    for (at, pod) in cluster
        .pods
        .iter_mut()
        .enumerate()
        .filter(|(_, pod)| pod.node.is_none_or(|node| is_lost.contains(&node)))
    {
        gone.extend(pod.uid.clone().filter(|_| pod.node.is_some()));
        pod.terminating = pod.node.take().is_none() || !comes_back(before, PodId::new(at));
        pod.details.iter_mut().for_each(|details| (details.cards, details.nominated) = Default::default());
    }
    for claim in &mut cluster.devices.claims {
        let users = claim.reserved_for.len();
        claim.reserved_for.retain(|uid| !gone.contains(uid));
        if users > 0 && claim.reserved_for.is_empty() {
            (claim.allocation, claim.allocated_nodes) = (None, None);
        }
    }
    // A replacement takes the quota that its predecessor leaves.
    cluster.shapes.iter_mut().for_each(|shape| shape.charges.clear());
    cluster.disruption_budgets.clear();
    cluster
}
