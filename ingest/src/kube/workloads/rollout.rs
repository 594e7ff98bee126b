//! Argo's Rollout.

use super::{METADATA, PodSet, Related, STATUS, Strategy, Workload, count};
use crate::json::{Document, Keep, Value, keep};
use crate::kube::Context;
use crate::kube::pod::TEMPLATE;

pub(in crate::kube) const ROLLOUT: Keep = keep! {
    metadata: METADATA,
    spec {
        replicas, template: TEMPLATE, workloadRef { kind, name },
        strategy {
            blueGreen: Keep::Presence,
            canary { maxSurge, maxUnavailable, dynamicStableScale, trafficRouting: Keep::Presence },
        },
    },
    status: STATUS,
};

pub(in crate::kube) fn expand(object: Value, related: &Related, context: &mut Context) -> Workload {
    let (spec, canary) = (object.get("spec"), object.path("spec.strategy.canary"));
    let (pods, reference) = (count(spec.get("replicas"), 1), spec.get("workloadRef"));
    let set = match reference.is_set() {
        false => Some(PodSet::new(None, spec.get("template"), pods, context)),
        true => related
            .find(&reference.get("kind").str(), &context.namespace, &reference.get("name").str())
            .and_then(|holder| Document::parse(&holder.json).ok())
            .map(|holder| PodSet::new(None, holder.root().path("spec.template"), pods, context)),
    };
    // Behind a traffic router the stable pods all stay, so that a rollback is immediate.
    let keeps_stable = spec.path("strategy.blueGreen").is_set()
        || (canary.get("trafficRouting").is_set() && !canary.get("dynamicStableScale").is_true());
    let mut workload = Workload {
        gang: None,
        strategy: Some(if keeps_stable { Strategy::BlueGreen } else { Strategy::rolling(canary) }),
        keeps_replicas: !spec.get("replicas").is_set(),
        ..Workload::new(object, set.into_iter().collect(), context)
    };
    if workload.sets.is_empty() {
        workload.doubt("the workload that holds its template is not in the input");
    }
    workload
}
