//! From a solver's outcome to a plan file.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stowage_solver::model::{Cluster, NodeId, Template, Text};
use stowage_solver::{self as solver, Options, Outcome, Purpose};

use super::{
    Binding, Bounds, Document, Eviction, Move, Settings, Summary, Unplaced, Warning, Workload, decimal,
};

/// A plan whose bindings are named only as they are written, since there may be a million.
#[derive(Debug)]
pub struct Draft<'a> {
    /// All but the bindings.
    pub rest: Document,
    pub(super) cluster: &'a Cluster,
    pub(super) bindings: &'a [solver::Binding],
}

impl<'a> Draft<'a> {
    /// `outcome` must be the solver's answer for `cluster`. `reason` words why a group stays unplaced.
    pub fn new(
        cluster: &'a Cluster,
        outcome: &'a Outcome,
        options: &Options,
        mut reason: impl FnMut(&solver::Unplaced) -> String,
    ) -> Self {
        let plan = &outcome.plan;
        let mut causes = FxHashMap::default();
        let unplaced = outcome.unplaced.iter().flat_map(|group| {
            let next = causes.len();
            let cause = *causes.entry(group.explanation.likeness()).or_insert(next);
            by_namespace(cluster, group, reason(group), cause)
        });
        let warning = |warning: &solver::model::Warning| Warning {
            code: warning.code.clone(),
            count: warning.count,
            message: warning.message.clone(),
        };
        let rest = Document {
            summary: Some(summary(cluster, outcome)),
            settings: Settings::of(options),
            evictions: plan.evictions.iter().map(|step| named_eviction(cluster, step)).collect(),
            moves: plan.moves.iter().map(|step| named_move(cluster, step)).collect(),
            unplaced: unplaced.collect(),
            warnings: outcome.warnings.iter().map(warning).collect(),
            ..Document::default()
        };
        Self { rest, cluster, bindings: &plan.bindings }
    }

    pub fn to_document(&self) -> Document {
        let bindings = self.bindings.iter().map(|step| named_binding(self.cluster, step)).collect();
        Document { bindings, ..self.rest.clone() }
    }
}

fn summary(cluster: &Cluster, outcome: &Outcome) -> Summary {
    let names = |nodes: &[NodeId]| nodes.iter().map(|&node| cluster[node].name.clone()).collect();
    let (pending, placed) = (cluster.pending().count(), outcome.plan.bindings.len());
    let bounds = &outcome.bounds;
    let levels = |is_proven| {
        let levels = outcome.levels.iter().filter(|level| level.1 == is_proven);
        levels.map(|level| level_name(level.0).into()).collect()
    };
    let mut summary = Summary {
        pending,
        placed,
        unplaced: pending.saturating_sub(placed),
        nodes_used: outcome.nodes_used,
        nodes_used_before: outcome.nodes_used_before,
        cost: outcome.cost.map(decimal),
        peak_load: outcome.peak_load.map(decimal),
        maximized: outcome.maximized,
        bounds: Some(Bounds {
            placed: bounds.placed,
            nodes_used: bounds.nodes_used,
            cost: bounds.cost.map(decimal),
            peak_load: bounds.peak_load.map(decimal),
            maximized: bounds.maximized,
        }),
        optimal: outcome.optimal,
        optimal_in: levels(true),
        unproven_in: levels(false),
        unmet_preferences: outcome.availability.as_ref().map(|report| report.unmet),
        availability_cost: outcome.availability.as_ref().filter(|_| outcome.peak_load.is_none()).map(
            |report| {
                if outcome.cost.is_some() { decimal(report.cost_at_most) } else { report.cost_at_most as f64 }
            },
        ),
        ..Summary::default()
    };
    if let Some(gain) = &outcome.rebalanced {
        summary.freed_nodes = names(&gain.freed);
        summary.cost_freed = gain.cost_freed.map(decimal);
        summary.relieved_nodes = names(&gain.relieved);
        summary.unresolved_nodes = names(&gain.unresolved);
        (summary.misplaced_before, summary.misplaced) = gain.breaches.unzip();
    }
    summary
}

fn level_name(level: solver::Level) -> &'static str {
    match level {
        solver::Level::Placed => "placed",
        solver::Level::Resolved => "resolved",
        solver::Level::Availability => "availability",
        solver::Level::Objective => "objective",
        solver::Level::Moves => "moves",
    }
}

fn by_namespace(cluster: &Cluster, group: &solver::Unplaced, reason: String, cause: usize) -> Vec<Unplaced> {
    let reason = Text::from(reason);
    let mut pods: BTreeMap<&Text, Vec<Text>> = BTreeMap::new();
    for &pod in &group.pods {
        pods.entry(&cluster.template_of(pod).namespace).or_default().push(cluster[pod].name.clone());
    }
    pods.into_iter()
        .map(|(namespace, pods)| Unplaced {
            namespace: namespace.clone(),
            pods,
            reason: reason.clone(),
            group: Some(cause),
        })
        .collect()
}

fn workload_of(template: &Template) -> Option<Workload> {
    let origin = template.origin.as_ref()?;
    Some(Workload { kind: origin.kind.clone(), name: origin.name.clone(), role: origin.role.clone() })
}

pub(super) fn gang_of(cluster: &Cluster, template: &Template) -> Option<Text> {
    Some(cluster.gangs.get(template.gang?.gang as usize)?.name.clone())
}

fn named_binding(cluster: &Cluster, step: &solver::Binding) -> Binding {
    let (pod, template) = (&cluster[step.pod], cluster.template_of(step.pod));
    Binding {
        namespace: template.namespace.clone(),
        pod: pod.name.clone(),
        uid: pod.uid.clone(),
        node: cluster[step.node].name.clone(),
        devices: step.cards.clone(),
        workload: workload_of(template),
        gang: gang_of(cluster, template),
    }
}

fn named_move(cluster: &Cluster, step: &solver::Move) -> Move {
    let from = &cluster[step.from].name;
    let reason = match step.purpose {
        Purpose::RelieveNode => format!("to relieve {from}"),
        Purpose::RoomForMoves => format!("to make room on {from} for later moves"),
        Purpose::RoomForPending => format!("to make room on {from} for pending pods"),
        Purpose::EmptyNode => format!("to empty {from}"),
        Purpose::Repair => format!("to mend a rule or preference that it breaks on {from}"),
    };
    Move {
        namespace: cluster.template_of(step.pod).namespace.clone(),
        pod: cluster[step.pod].name.clone(),
        uid: cluster[step.pod].uid.clone(),
        from: from.clone(),
        to: cluster[step.to].name.clone(),
        wave: step.wave,
        devices: step.cards.clone(),
        reason: reason.into(),
    }
}

fn named_eviction(cluster: &Cluster, step: &solver::Eviction) -> Eviction {
    Eviction {
        namespace: cluster.template_of(step.pod).namespace.clone(),
        pod: cluster[step.pod].name.clone(),
        uid: cluster[step.pod].uid.clone(),
        from: cluster[step.from].name.clone(),
        wave: step.wave,
    }
}
