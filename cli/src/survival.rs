//! The result of `survive`, from which its JSON, its CSV and its summary are made.

use std::io::{self, Write};

use serde::Serialize;
use stowage_ingest::plan::AddedNode;
use stowage_solver::model::{Cluster, PodId, Text};

use crate::summary::grouped;
use crate::text::csv_row;
use crate::wording;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Survival {
    pub(crate) survives: bool,
    pub(crate) scenarios: Vec<Scenario>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) added_nodes: Vec<AddedNode>,
    /// No nodes with which every scenario is survived cost less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) least_cost: Option<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Scenario {
    pub(crate) name: Text,
    pub(crate) nodes: usize,
    pub(crate) displaced: usize,
    pub(crate) placed: usize,
    pub(crate) survives: bool,
    pub(crate) proven: bool,
    /// Services without a ready replica until a new one starts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) down: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) not_back: Vec<Absence>,
}

/// Pods of one workload that do not run again, for one reason.
#[derive(Serialize)]
pub(crate) struct Absence {
    pub(crate) workload: String,
    pub(crate) pods: usize,
    pub(crate) code: &'static str,
    pub(crate) reason: &'static str,
}

impl Survival {
    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        csv_row(out, ["name", "nodes", "displaced", "placed", "survives", "down", "not_back"])?;
        self.scenarios.iter().try_for_each(|it| {
            let [nodes, displaced, placed] =
                [it.nodes, it.displaced, it.placed].map(|count| count.to_string());
            let absent: Vec<&str> = it.not_back.iter().map(|absence| &*absence.workload).collect();
            csv_row(
                out,
                [
                    &*it.name,
                    &nodes,
                    &displaced,
                    &placed,
                    &it.survives.to_string(),
                    &it.down.join(" "),
                    &absent.join(" "),
                ],
            )
        })
    }
}

impl Scenario {
    pub(crate) fn new(cluster: &Cluster, found: &stowage_solver::Scenario) -> Self {
        let workload = |pod: PodId| {
            let (namespace, name) = wording::controller(cluster, pod);
            format!("{namespace}/{name}")
        };
        let stranded = found
            .stranded
            .iter()
            .map(|&(pod, rule)| (pod, wording::rule_name(rule), wording::objection(rule)));
        let preempted = found.preempted.iter().map(|&pod| (pod, "preempted", "preempted by a displaced pod"));
        let ownerless = found.ownerless.iter().map(|&pod| (pod, "ownerless", "no controller makes it again"));
        let absent = stranded
            .chain(preempted)
            .chain(ownerless)
            .map(|(pod, code, reason)| (workload(pod), code, reason));
        let absence = |mut alike: Vec<_>| {
            let (pods, (workload, code, reason)) = (alike.len(), alike.swap_remove(0));
            Absence { workload, pods, code, reason }
        };
        let mut down: Vec<String> = found.down.iter().map(|&pod| workload(pod)).collect();
        down.sort_unstable();
        Self {
            name: found.name.clone(),
            nodes: found.nodes,
            displaced: found.displaced,
            placed: found.placed,
            survives: found.survives(),
            proven: found.is_proven,
            down,
            not_back: grouped(absent, Clone::clone).into_iter().map(absence).collect(),
        }
    }
}
