//! The objects that the live tests start from.

use serde_json::{Value, json};

pub(super) const PODS: &str = "/api/v1/namespaces/default/pods";

/// `base` with `patch` merged into it.
pub(super) fn with(mut base: Value, patch: Value) -> Value {
    match (base.as_object_mut(), patch) {
        (Some(fields), Value::Object(patch)) => {
            for (key, value) in patch {
                let merged = with(fields.remove(&key).unwrap_or_default(), value);
                fields.insert(key, merged);
            }
            base
        }
        (_, patch) => patch,
    }
}

pub(super) fn node(name: &str, cpus: u32) -> Value {
    let size = json!({"cpu": cpus.to_string(), "memory": "32Gi", "pods": "110"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {
            "allocatable": size,
            "capacity": size,
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

pub(super) fn spec(cpus: u32) -> Value {
    let requests = json!({"cpu": cpus.to_string()});
    json!({"containers": [{"name": "main", "image": "example.com/app:1", "resources": {"requests": requests}}]})
}

pub(super) fn pod(name: &str, cpus: u32) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "default", "name": name}, "spec": spec(cpus)})
}

pub(super) fn on(node: &str, pod: Value) -> Value {
    with(pod, json!({"spec": {"nodeName": node}}))
}

/// A pod, or a template, that waits for `stowage run`.
pub(super) fn ours(pod: Value) -> Value {
    with(pod, json!({"spec": {"schedulerName": "stowage"}}))
}

pub(super) fn gated(pod: Value) -> Value {
    with(pod, json!({"spec": {"schedulingGates": [{"name": "stowage/plan"}]}}))
}

pub(super) fn urgent(pod: Value) -> Value {
    with(pod, json!({"spec": {"priorityClassName": "high"}}))
}

pub(super) fn in_gang(size: u32, pod: Value) -> Value {
    let labels = json!({"kueue.x-k8s.io/pod-group-name": "team"});
    let annotations = json!({"kueue.x-k8s.io/pod-group-total-count": size.to_string()});
    with(pod, json!({"metadata": {"labels": labels, "annotations": annotations}}))
}

pub(super) fn template(app: &str, cpus: u32) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": spec(cpus)})
}

pub(super) fn deployment(replicas: u32, template: Value) -> Value {
    let labels = &template["metadata"]["labels"];
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": "default", "name": labels["app"]},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    })
}

pub(super) fn stateful_set(replicas: u32, template: Value) -> Value {
    with(deployment(replicas, template), json!({"kind": "StatefulSet"}))
}

pub(super) fn budget(app: &str, max_unavailable: u32) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "default", "name": app},
        "spec": {"maxUnavailable": max_unavailable, "selector": {"matchLabels": {"app": app}}},
    })
}

pub(super) fn plan(steps: Value) -> Value {
    with(json!({"apiVersion": "stowage/v1", "kind": "Plan", "moves": [], "bindings": []}), steps)
}

pub(super) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub(super) fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

pub(super) fn is_serving(pod: &Value) -> bool {
    let is_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    pod["metadata"]["deletionTimestamp"].is_null() && list(&pod["status"]["conditions"]).iter().any(is_ready)
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
