//! What is wrong with a plan.

use serde::Serialize;
use stowage_ingest::plan::{Mismatch, Resolved, Stale};
use stowage_solver::model::{Cluster, Text};
use stowage_solver::{Fault, Rule, Step, Violation};

use super::rule::{figures, lack, objection, rule_name};

/// One invalid step.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    /// `eviction`, `move` or `binding`.
    pub(crate) step: &'static str,
    pub(crate) namespace: Text,
    pub(crate) pod: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<Text>,
    pub(crate) code: &'static str,
    pub(crate) message: String,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} of {}/{}", self.step, self.namespace, self.pod)?;
        if let Some(node) = &self.node {
            write!(out, " {} {node}", if self.step == "eviction" { "from" } else { "to" })?;
        }
        write!(out, ": {}", self.message)
    }
}

/// The steps of a plan that name nothing, then those that the verifier refused.
pub(crate) fn findings(cluster: &Cluster, resolved: &Resolved, faults: &[Fault]) -> Vec<Finding> {
    let refused = faults.iter().map(|fault| Finding::of_fault(cluster, fault));
    resolved.stale.iter().map(Finding::of_stale).chain(refused).collect()
}

impl Finding {
    pub(crate) fn of_fault(cluster: &Cluster, fault: &Fault) -> Self {
        let (code, message) = violation(cluster, fault);
        Self {
            step: step_name(fault.step),
            namespace: cluster.template_of(fault.pod).namespace.clone(),
            pod: cluster[fault.pod].name.clone(),
            node: Some(cluster[fault.node].name.clone()),
            code,
            message,
        }
    }

    pub(crate) fn of_stale(stale: &Stale) -> Self {
        let (code, message) = match &stale.mismatch {
            Mismatch::UnknownNode(node) => ("unknown-node", format!("the cluster has no node {node}")),
            Mismatch::RecreatedPod => ("recreated-pod", "the pod was recreated, and has another uid".into()),
            _ => ("unknown-pod", "the input has no such pod".into()),
        };
        let step = step_name(stale.step);
        Self { step, namespace: stale.namespace.clone(), pod: stale.pod.clone(), node: None, code, message }
    }
}

fn step_name(step: Step) -> &'static str {
    match step {
        Step::Eviction(_) => "eviction",
        Step::Move(_) => "move",
        Step::Binding(_) => "binding",
    }
}

fn violation(cluster: &Cluster, fault: &Fault) -> (&'static str, String) {
    let place = || match cluster[fault.pod].node {
        Some(node) => format!("the pod is on {}", cluster[node].name),
        None => "the pod is pending".into(),
    };
    match &fault.violation {
        Violation::Rule(Rule::Blocked) => {
            let why = cluster.template_of(fault.pod).spec.blocked.as_deref().unwrap_or_default();
            (rule_name(Rule::Blocked), format!("{} ({why})", objection(Rule::Blocked)))
        }
        Violation::Rule(rule) => (rule_name(*rule), objection(*rule).into()),
        Violation::Short(short) => {
            let figures = figures(short.rule, &short.resource, short.asked, ("free", short.free));
            let lack = format!("{} ({figures})", lack(short.rule, &short.resource));
            let plain = short.rule == Rule::Resources;
            (rule_name(short.rule), if plain { lack } else { format!("{}: {lack}", objection(short.rule)) })
        }
        Violation::NotPending if cluster[fault.pod].node.is_some() => ("not-pending", place() + " already"),
        Violation::NotPending => ("not-pending", "the pod is bound twice, or is being deleted".into()),
        Violation::NotThere => ("not-there", place() + ", not where the plan takes it from"),
        Violation::Repeated => ("repeated", "the pod moves twice, or to where it is".into()),
        Violation::Immovable => ("immovable", "DaemonSet, mirror and terminating pods cannot move".into()),
        Violation::WaveOrder => ("wave-order", "waves are not in rising order from 1".into()),
        Violation::DisruptionBudget(budget) => {
            let name = cluster.disruption_budgets.get(*budget).map_or("", |budget| &budget.name);
            ("disruption-budget", format!("PodDisruptionBudget {name} does not allow it in this wave"))
        }
        Violation::NoPreemptor => ("no-preemptor", "no pod that the plan binds may preempt it".into()),
        Violation::SplitsGang => ("splits-gang", "other members of its gang are left running".into()),
        Violation::OtherPlatform => (
            "other-platform",
            "the node has another operating system or architecture than the pod is known to run on".into(),
        ),
        Violation::LeavingNode => ("leaving-node", "the node is being removed".into()),
        Violation::Strands(other) => (
            "strands-pod",
            format!("{} requires it as a neighbour, and stays behind", super::pod_name(cluster, *other)),
        ),
    }
}
