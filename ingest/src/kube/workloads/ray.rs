//! KubeRay's clusters and jobs.

use serde_json::json;

use super::template::merge;
use super::{METADATA, Minimum, PodSet, STATUS, Workload, count};
use crate::json::{Keep, Value, keep};
use crate::kube::pod::TEMPLATE;
use crate::kube::{Body, Context};

const SPEC: Keep = keep! {
    enableInTreeAutoscaling,
    autoscalerOptions { resources },
    headGroupSpec { template: TEMPLATE },
    workerGroupSpecs { groupName, replicas, minReplicas, maxReplicas, numOfHosts, suspend, template: TEMPLATE },
};
pub(in crate::kube) const CLUSTER: Keep = keep! { metadata: METADATA, spec: SPEC, status: STATUS };
pub(in crate::kube) const JOB: Keep = keep! {
    metadata: METADATA,
    spec { rayClusterSpec: SPEC, clusterSelector, submissionMode, submitterPodTemplate: TEMPLATE },
    status: STATUS,
};

pub(in crate::kube) fn cluster(object: Value, context: &mut Context) -> Body {
    let sets = cluster_sets(object.get("spec"), None, context);
    workload(object, sets, context)
}

pub(in crate::kube) fn job(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let submitter = json!({
        "resources": { "requests": { "cpu": "500m", "memory": "200Mi" }, "limits": { "cpu": "1", "memory": "1Gi" } }
    });
    let mode = spec.get("submissionMode").str();
    let mut sets = Vec::new();
    if spec.get("clusterSelector").pairs().next().is_none() {
        sets = cluster_sets(
            spec.get("rayClusterSpec"),
            (mode == "SidecarMode").then(|| submitter.clone()),
            context,
        );
    }
    if matches!(&*mode, "" | "K8sJobMode") {
        sets.extend(match spec.get("submitterPodTemplate").if_set() {
            Some(template) => Some(PodSet::new(Some("submitter"), template, 1, context)),
            None => PodSet::generated(
                "submitter",
                &json!({ "spec": { "containers": [submitter] } }),
                1,
                spec,
                context,
            ),
        });
    }
    workload(object, sets, context)
}

fn workload(object: Value, sets: Vec<PodSet>, context: &mut Context) -> Body {
    let mut workload = Workload::new(object, sets, context);
    let labels = object.path("metadata.labels");
    if labels.label("ray.io/gang-scheduling-enabled").is_set()
        || labels.label("ray.io/scheduler-name").is_set()
    {
        workload.gang = Some(Minimum::All);
    }
    workload.into_body()
}

fn cluster_sets(spec: Value, sidecar: Option<serde_json::Value>, context: &mut Context) -> Vec<PodSet> {
    let is_autoscaled = spec.get("enableInTreeAutoscaling").is_true();
    let autoscaler = is_autoscaled.then(|| {
        let default = || json!({ "limits": { "cpu": "500m", "memory": "512Mi" } });
        json!({ "resources": spec.path("autoscalerOptions.resources").if_set().map_or_else(default, Value::to_json) })
    });
    let head = spec.path("headGroupSpec.template");
    // Read as written first, so that a fault in it has its own line.
    let mut sets = vec![PodSet::new(Some("head"), head, 1, context)];
    let added: Vec<_> = autoscaler.into_iter().chain(sidecar).collect();
    if !added.is_empty() {
        let mut template = head.to_json();
        merge(&mut template, json!({ "spec": { "containers": added } }));
        sets = PodSet::generated("head", &template, 1, spec, context).into_iter().collect();
    }
    for group in spec.get("workerGroupSpecs").items().filter(|group| !group.get("suspend").is_true()) {
        let least = count(group.get("minReplicas"), 0);
        let replicas =
            count(group.get("replicas"), least).min(count(group.get("maxReplicas"), u32::MAX)).max(least);
        let pods = replicas.saturating_mul(count(group.get("numOfHosts"), 1).max(1));
        let role = group.get("groupName").if_set().map_or("worker".into(), Value::str);
        let on_demand = pods == 0 && is_autoscaled && count(group.get("maxReplicas"), 1) > 0;
        sets.push(PodSet { on_demand, ..PodSet::new(Some(&role), group.get("template"), pods, context) });
    }
    sets
}
