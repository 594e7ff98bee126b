//! Pods and pod templates.

mod meta;
mod owner;
mod rules;
pub(crate) mod security;
mod size;

pub(super) use meta::ANNOTATIONS;
pub(crate) use meta::Meta;
pub(crate) use owner::Controller;
pub(super) use owner::{OWNERS, controller};
pub(crate) use rules::{ClaimSource, LabelKeys, Rules, Volume};
pub(crate) use size::{Quantities, Resources, Size};

use security::SECURITY;

use super::{Context, PodEntry, Stage, features, storage};
use crate::json::{Keep, Value, keep};

pub(super) const CONTAINER: Keep = keep! {
    name, image, resources, restartPolicy, ports: rules::PORTS, securityContext: SECURITY,
    restartPolicyRules: features::RESTART_RULES, volumeMounts: features::MOUNTS,
};

/// All that the three parts keep of a spec, for objects that hold a template.
pub(super) const SPEC: Keep = keep! {
    containers: CONTAINER, initContainers: CONTAINER, overhead, resources, nodeName,
    nodeSelector, affinity, tolerations, topologySpreadConstraints, hostNetwork, hostUsers, volumes: storage::POD_VOLUMES,
    priority, priorityClassName, preemptionPolicy, runtimeClassName, activeDeadlineSeconds, schedulerName,
    schedulingGates, resourceClaims, schedulingGroup, workloadRef, os, restartPolicy,
    hostPID, hostIPC, securityContext: SECURITY,
};
pub(super) const TEMPLATE: Keep = keep! { metadata { labels, annotations: ANNOTATIONS }, spec: SPEC };

pub(super) fn entry(name: &str, pod: Value, context: &mut Context) -> PodEntry {
    let (metadata, spec, status) = (pod.get("metadata"), pod.get("spec"), pod.get("status"));
    let uid = Some(metadata.get("uid").str()).filter(|uid| !uid.is_empty());
    let node = context.some_text(spec.get("nodeName"));
    let stage = match &*status.get("phase").str() {
        "Succeeded" | "Failed" => Stage::Finished,
        "" if uid.is_none() && node.is_none() => Stage::Manifest,
        _ => Stage::Created,
    };
    if node.is_none() && stage != Stage::Finished {
        require_containers(pod);
    }
    PodEntry {
        name: name.into(),
        uid: uid.map(|uid| (*uid).into()),
        node,
        parts: context.parts_of_pod(pod),
        started: status.get("startTime").or(metadata.get("creationTimestamp")).time(),
        stage,
        terminating: metadata.get("deletionTimestamp").is_set(),
        secondhand: false,
        new: false,
    }
}

/// Without this, a manifest that is cut off or wrongly indented would ask for nothing.
pub(super) fn require_containers(pod: Value) {
    if pod.path("spec.containers").items().next().is_none() {
        pod.fail("the pod has no spec.containers; is the file cut off or wrongly indented?");
    }
}
