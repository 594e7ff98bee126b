//! The solver answers in data; its words are all here.

mod explanation;
mod fault;
mod rule;

pub(crate) use explanation::{cause_name, details, headline, reason};
pub(crate) use fault::{Finding, findings};
pub(crate) use rule::{objection, refusal, rule_name};

use std::fmt;

use stowage_ingest::plan::Holdouts;
use stowage_solver::Holdout;
use stowage_solver::model::{Cluster, PodId};

use crate::summary::grouped;

/// `namespace/name`, formatted only if it is shown.
pub(crate) fn pod_name(cluster: &Cluster, pod: PodId) -> impl fmt::Display {
    fmt::from_fn(move |out| write!(out, "{}/{}", cluster.template_of(pod).namespace, cluster[pod].name))
}

/// The first few of some pods, and how many more there are.
pub(crate) fn pod_names(cluster: &Cluster, pods: &[PodId]) -> String {
    crate::text::some_of(pods.iter().map(|&pod| pod_name(cluster, pod)), 2)
}

/// The name of the manifest or controller that a pod comes from, or else its own.
pub(crate) fn workload_name(cluster: &Cluster, pod: PodId) -> &str {
    let template = cluster.template_of(pod);
    let origin = template.origin.as_ref().map(|origin| &origin.name);
    origin.or(template.owner.as_ref().map(|owner| &owner.name)).unwrap_or(&cluster[pod].name)
}

/// A running pod's namespace, and its top controller, such as the Deployment behind its ReplicaSet.
pub(crate) fn controller(cluster: &Cluster, pod: PodId) -> (&str, &str) {
    let template = cluster.template_of(pod);
    (
        &template.namespace,
        template.workload.as_ref().map_or_else(|| workload_name(cluster, pod), |top| &top.name),
    )
}

/// The pods that stand in a rebalance's way, by reason, the commonest first.
pub(crate) fn holdouts(cluster: &Cluster, holdouts: &[Holdout]) -> Vec<Holdouts> {
    const MOST_EXAMPLES: usize = 10;
    let example = |&&Holdout { pod, .. }: &&Holdout| {
        let place = cluster[pod].node.map(|node| format!(" on {}", cluster[node].name)).unwrap_or_default();
        format!("{}{place}", pod_name(cluster, pod))
    };
    let entry = |held: Vec<&Holdout>| Holdouts {
        reason: rule::pin(held[0].pin).into(),
        nodes: grouped(&held, |holdout| cluster[holdout.pod].node).len(),
        pods: held.len(),
        examples: held.iter().take(MOST_EXAMPLES).map(example).collect(),
    };
    grouped(holdouts, |holdout| holdout.pin).into_iter().map(entry).collect()
}
