//! The solver answers in data; its words are all here.

mod explanation;
mod fault;
mod rule;

pub(crate) use explanation::{cause_name, details, headline, reason};
pub(crate) use fault::{Finding, findings};
pub(crate) use rule::{objection, pin, refusal, rule_name};

use std::fmt;

use stowage_solver::model::{Cluster, PodId};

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
