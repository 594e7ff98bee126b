//! Small clusters and manifests, and plans of them.

use serde_json::{Value, json};

use crate::harness::{Ran, Sandbox, column};

pub(crate) fn node(name: &str, cpus: u32) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": { "kubernetes.io/hostname": name } },
        "status": { "allocatable": { "cpu": cpus, "memory": "32Gi", "pods": 110, "nvidia.com/gpu": 8 } },
    })
}

pub(crate) fn spec(cpus: u32) -> Value {
    json!({ "containers": [{ "name": "main", "image": "app:1", "resources": { "requests": { "cpu": cpus, "memory": "1Gi" } } }] })
}

pub(crate) fn with(mut base: Value, patch: Value) -> Value {
    match patch {
        Value::Object(fields) if base.is_object() => {
            for (key, field) in fields {
                base[&key] = with(base[&key].take(), field);
            }
            base
        }
        _ => patch,
    }
}

pub(crate) fn object(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

pub(crate) fn stored(object: Value) -> Value {
    let uid = object["metadata"]["name"].clone();
    with(object, json!({ "metadata": { "uid": uid } }))
}

/// A pod of the workload `web`, whose controller is of this kind. It is pending if `node` is empty.
pub(crate) fn pod(name: &str, kind: &str, node: &str, spec: Value) -> Value {
    let owner = if kind == "ReplicaSet" { "web-abc" } else { "web" };
    let metadata = json!({
        "labels": { "app": "web", "pod-template-hash": "abc" },
        "ownerReferences": [{ "kind": kind, "name": owner, "controller": true }],
    });
    let status = json!({ "phase": if node.is_empty() { "Pending" } else { "Running" } });
    with(
        stored(object("v1", "Pod", name, spec)),
        json!({ "metadata": metadata, "spec": { "nodeName": node }, "status": status }),
    )
}

pub(crate) fn web(kind: &str, replicas: u32, spec: Value) -> Value {
    let template = json!({ "metadata": { "labels": { "app": "web" } }, "spec": spec });
    object("apps/v1", kind, "web", json!({ "replicas": replicas, "template": template }))
}

pub(crate) fn namespace(metadata: Value) -> Value {
    with(object("v1", "Namespace", "default", json!({})), json!({ "metadata": metadata }))
}

/// Holds `cluster.json` and `app.json`.
pub(crate) fn files(cluster: &[Value], manifests: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("cluster.json", json!({ "apiVersion": "v1", "kind": "List", "items": cluster }).to_string());
    sandbox.write("app.json", manifests.iter().map(|object| format!("{object}\n")).collect::<String>());
    sandbox
}

pub(crate) fn run(cluster: &[Value], manifests: &[Value], flags: &str) -> Ran {
    files(cluster, manifests)
        .run(&format!("plan cluster.json {} {flags}", if manifests.is_empty() { "" } else { "app.json" }))
}

pub(crate) fn ask(cluster: &[Value], manifests: &[Value]) -> Ran {
    run(cluster, manifests, "--require-all")
}

pub(crate) fn nodes_of(cluster: &[Value], manifests: &[Value], flags: &str) -> Vec<String> {
    let plan = run(cluster, manifests, &format!("--format json {flags}")).json();
    let mut nodes: Vec<_> = column(&plan["bindings"], "node").into_iter().map(str::to_owned).collect();
    nodes.sort();
    nodes
}
