//! The facts that decide whether a running pod may be disturbed.

use serde_json::{Value, json};
use stowage_solver::model::{Cluster, NodeId, OwnerKind};

use crate::support::*;

fn running(name: &str, metadata: Value) -> String {
    pod(name, metadata, json!({ "nodeName": "a" }))
}

fn with_status(pod: String, status: Value) -> String {
    let mut pod: Value = serde_json::from_str(&pod).unwrap();
    pod["status"] = status;
    pod.to_string()
}

fn controlled(version: &str, kind: &str, name: &str, labels: Value) -> Value {
    json!({ "labels": labels, "ownerReferences": [{ "apiVersion": version, "kind": kind, "name": name, "controller": true }] })
}

fn workload(cluster: &Cluster, pod: &str) -> String {
    let workload = cluster.template_of(id(cluster, pod)).workload.as_ref().unwrap();
    format!("{} {}", workload.kind, workload.name)
}

#[test]
fn readiness_and_nomination_come_from_the_status() {
    let ready = |status| json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": status }] });
    let waiting = pod("waiting", json!({ "creationTimestamp": "1970-01-01T00:01:00Z" }), json!({}));
    let pods = [
        with_status(running("ready", json!({})), ready("True")),
        with_status(running("failing", json!({})), ready("False")),
        with_status(running("pulling", json!({})), json!({ "phase": "Pending", "nominatedNodeName": "a" })),
        running("silent", json!({})),
        with_status(waiting, json!({ "phase": "Pending", "nominatedNodeName": "a" })),
        with_status(pod("lost", json!({}), json!({})), json!({ "nominatedNodeName": "gone" })),
    ];
    let cluster = read(&[&node("a"), &format!(r#"{{"kind":"List","items":[{}]}}"#, pods.join(","))]);
    let unready: Vec<_> = cluster.pods.iter().map(|pod| pod.unready).collect();
    assert_eq!(unready, [false, true, true, false, false, false]);
    let nominated: Vec<_> = cluster.pods.iter().map(|pod| pod.details.as_ref()?.nominated).collect();
    assert_eq!(nominated, [None, None, None, None, Some(NodeId::new(0)), None]);
    assert_eq!(cluster.pods[4].started, Some(60));
}

#[test]
fn a_spec_tells_its_system_and_whether_it_ends() {
    let cluster = read(&[
        &pod("job", json!({}), json!({ "os": { "name": "linux" }, "restartPolicy": "OnFailure" })),
        &pod("service", json!({}), json!({ "restartPolicy": "Always" })),
    ]);
    let facts = |name| (spec(&cluster, name).os.as_deref(), spec(&cluster, name).runs_to_completion);
    assert_eq!([facts("job"), facts("service")], [(Some("linux"), true), (None, false)]);
}

#[test]
fn only_known_controllers_bring_a_pod_back() {
    for (version, kind, expected) in [
        ("apps/v1", "ReplicaSet", OwnerKind::ReplicaSet),
        ("apps.kruise.io/v1beta1", "StatefulSet", OwnerKind::StatefulSet),
        ("example.com/v1", "ReplicaSet", OwnerKind::Other),
        ("apps/v1", "Deployment", OwnerKind::Other),
        ("ray.io/v1", "RayCluster", OwnerKind::Other),
    ] {
        let cluster = read(&[&node("a"), &running("p", controlled(version, kind, "x", json!({})))]);
        assert_eq!(cluster.templates[0].owner.as_ref().unwrap().kind, expected, "{version} {kind}");
    }
}

#[test]
fn running_and_expanded_pods_name_the_same_workload() {
    let cluster = read(&[
        &node("a"),
        &running(
            "hashed",
            controlled("apps/v1", "ReplicaSet", "api-7d9", json!({ "pod-template-hash": "7d9" })),
        ),
        &running("bare", controlled("apps/v1", "ReplicaSet", "my-cache", json!({}))),
        &running("old", controlled("apps/v1", "ReplicaSet", "web-5d8", json!({}))),
        &running(
            "member",
            controlled(
                "apps/v1",
                "StatefulSet",
                "llm-0",
                json!({ "leaderworkerset.sigs.k8s.io/name": "llm" }),
            ),
        ),
        "{kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: TEMPLATE}}",
    ]);
    assert_eq!(
        ["hashed", "bare", "old", "web-0", "member"].map(|pod| workload(&cluster, pod)),
        ["Deployment api", "ReplicaSet my-cache", "Deployment web", "Deployment web", "LeaderWorkerSet llm"]
    );
}

#[test]
fn labels_alone_tell_which_pods_restart_together() {
    let group = |index| json!({ "leaderworkerset.sigs.k8s.io/name": "llm", "leaderworkerset.sigs.k8s.io/group-index": index });
    let queued = || json!({ "kueue.x-k8s.io/podset": "main" });
    let pods = [
        controlled("apps/v1", "StatefulSet", "llm", group("0")),
        controlled("apps/v1", "StatefulSet", "llm-0", group("0")),
        controlled("apps/v1", "StatefulSet", "llm", group("1")),
        controlled("batch/v1", "Job", "train", queued()),
        controlled("ray.io/v1", "RayCluster", "ray", json!({ "ray.io/cluster": "ray" })),
        json!({ "labels": { "scheduling.x-k8s.io/pod-group": "mpi" } }),
        controlled("apps/v1", "ReplicaSet", "web-1", queued()),
        controlled("batch/v1", "Job", "sweep", json!({})),
    ];
    let pods: Vec<_> =
        pods.into_iter().enumerate().map(|(at, metadata)| running(&format!("p{at}"), metadata)).collect();
    let cluster = read(&[&node("a"), &pods.join("\n")]);
    let groups: Vec<_> =
        (0..8).map(|at| &cluster.template_of(id(&cluster, &format!("p{at}"))).restart_group).collect();
    let firsts: Vec<_> =
        groups.iter().map(|own| own.as_ref().and(groups.iter().position(|other| other == own))).collect();
    assert_eq!(firsts, [Some(0), Some(0), Some(2), Some(3), Some(4), Some(5), None, None]);
}

#[test]
fn a_status_tells_that_a_workload_is_unsettled() {
    for (status, unsettled) in [
        ("{observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 2}", false),
        ("{replicas: 2}", false),
        ("{observedGeneration: 1, replicas: 2, readyReplicas: 2, updatedReplicas: 2}", true),
        ("{observedGeneration: 2, replicas: 3, readyReplicas: 3, updatedReplicas: 2}", true),
        ("{observedGeneration: 2, replicas: 2, updatedReplicas: 2}", true),
    ] {
        let cluster = read(&[&format!(
            "{{kind: Deployment, metadata: {{name: web, generation: 2}}, spec: {{replicas: 2, template: TEMPLATE}}, status: {status}}}"
        )]);
        assert_eq!(cluster.unsettled.len(), usize::from(unsettled), "{status}");
    }
}

#[test]
fn budgets_and_leaving_nodes() {
    let cluster = read(&[
        "{kind: PodDisruptionBudget, metadata: {name: web, generation: 2}, spec: {unhealthyPodEvictionPolicy: AlwaysAllow},
          status: {observedGeneration: 1, disruptionsAllowed: 1, currentHealthy: 3, desiredHealthy: 2}}",
        &node("a"),
        "{kind: Node, metadata: {name: b, deletionTimestamp: '2026-01-01T00:00:00Z'}}",
        "{kind: Node, metadata: {name: c}, spec: {taints: [{key: DeletionCandidateOfClusterAutoscaler, effect: PreferNoSchedule}]}}",
    ]);
    let budget = &cluster.disruption_budgets[0];
    assert_eq!((budget.disruptions_allowed, budget.current_healthy, budget.desired_healthy), (0, 3, 2));
    assert!(budget.always_allows_unhealthy);
    assert_eq!(cluster.nodes.iter().map(|node| node.leaving).collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn the_longest_opt_out_holds() {
    let annotations = json!({ "karpenter.sh/do-not-disrupt": "1m", "stowage/do-not-move": "90s" });
    let cluster = read(&[&pod("p", json!({ "annotations": annotations }), json!({}))]);
    let spec = spec(&cluster, "p");
    assert_eq!((spec.opt_out.as_deref(), spec.opt_out_seconds), (Some("stowage/do-not-move"), Some(90)));
}
