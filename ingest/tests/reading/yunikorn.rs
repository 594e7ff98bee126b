//! YuniKorn's dumps and replies.

use serde_json::{Value, json};

use crate::support::*;

fn allocation(name: &str) -> Value {
    let tags = json!({ "kubernetes.io/meta/namespace": "ml", "kubernetes.io/meta/podName": name });
    json!({ "allocationKey": name, "allocationTags": tags, "resource": { "vcore": 100 }, "priority": "3",
            "nodeId": "n", "applicationId": "app" })
}

/// As version 1.2 writes it: capitalised, and with no `pods` in any allocation.
fn dump(occupied: Value, cache: Value) -> String {
    let allocations = ["a", "b", "c", "d"].map(allocation);
    let node = json!({ "nodeID": "n", "capacity": { "vcore": 4000, "pods": 12 }, "allocated": { "vcore": 400 },
        "occupied": occupied, "available": { "vcore": 3600, "pods": 12 }, "allocations": allocations, "schedulable": true });
    let application = json!({ "applicationID": "app", "queueName": "root.ml.small", "applicationState": "Running",
        "allocations": allocations, "requests": [allocation("d"), allocation("ask")] });
    let ended =
        json!({ "applicationID": "old", "applicationState": "Completed", "requests": [allocation("stale")] });
    let queue = json!({ "queuename": "root.ml", "maxResource": { "vcore": 1000 }, "children": [{ "queuename": "root.ml.small" }] });
    json!({
        "Nodes": [{ "partitionName": "default", "nodesInfo": [node] }],
        "Applications": [application, ended],
        "Queues": [{ "queuename": "root", "maxResource": { "vcore": 4000 }, "children": [queue] }],
        "RMDiagnostics": { "cache": cache },
    })
    .to_string()
}

#[test]
fn slots_are_recounted_and_the_disagreement_is_reported() {
    for (occupied, taken) in [(json!({}), 4), (json!({ "vcore": 250 }), 5)] {
        let cluster = read(&[&dump(occupied, json!({}))]);
        let running = cluster.pods.iter().filter(|pod| pod.node.is_some()).count() as u64;
        assert_eq!(running + cluster.nodes[0].occupied.get("pods"), taken);
        assert_eq!(codes(&cluster), ["yunikorn-recount"]);
        assert!(cluster.warnings[0].message.contains(&format!("pods 12 reported, {} counted", 12 - taken)));
    }
}

#[test]
fn asks_are_pending_and_charged_to_the_queues_above_them() {
    let cluster = read(&[&dump(json!({}), json!({}))]);
    assert_eq!((pending(&cluster), spec(&cluster, "ask").priority), (vec!["ask"], 3));
    let [charge] = cluster.shape_of(id(&cluster, "ask")).charges[..] else { panic!("expected one charge") };
    let quota = &cluster.quotas[charge.quota as usize];
    assert_eq!((&*quota.name, quota.room, charge.amount), ("queue root.ml", 600, 100));
}

#[test]
fn the_cache_gives_rules_and_other_schedulers_pods() {
    let foreign = json!({ "uid": "f", "nodeName": "n", "containers": [{ "resources": { "requests": { "cpu": "200m" } } }] });
    let cache = json!({
        "nodes": { "n": { "labels": { "zone": "a" }, "taints": [{ "key": "gpu", "effect": "NoSchedule" }] } },
        "pods": { "ml/ask": { "nodeSelector": { "zone": "a" } }, "ml/a": { "uid": "a", "nodeName": "n" }, "kube-system/dns": foreign },
    });
    let cluster = read(&[&dump(json!({ "vcore": 250 }), cache)]);
    assert_eq!(
        (cluster.pods.len(), request(&cluster, "a", "cpu"), request(&cluster, "dns", "cpu")),
        (6, 100, 200)
    );
    assert_eq!(cluster.nodes[0].occupied.iter().collect::<Vec<_>>(), [("cpu", 50)]);
    assert_eq!(cluster.nodes[0].taints.len(), 1);
    assert!(spec(&cluster, "ask").node_selector.matches(&cluster.nodes[0].labels));
}
