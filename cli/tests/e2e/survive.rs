//! What happens after nodes are lost.

use serde_json::{Value, json};

use crate::harness::Ran;
use crate::manifests::*;

const ZONE: &str = "topology.kubernetes.io/zone";

fn zoned(name: &str) -> Value {
    let labels = json!({ ZONE: name, "node.kubernetes.io/instance-type": "m4", "stowage/price": "2" });
    with(node(name, 4), json!({ "metadata": { "labels": labels } }))
}

/// Nodes `a` and `b`, each a zone with one replica.
fn pair(spec: Value) -> Vec<Value> {
    vec![
        zoned("a"),
        zoned("b"),
        pod("web-a", "ReplicaSet", "a", spec.clone()),
        pod("web-b", "ReplicaSet", "b", spec),
    ]
}

fn survive(cluster: &[Value], flags: &str) -> Ran {
    files(cluster, &[]).run(&format!("survive cluster.json --require-all {flags}"))
}

fn placed_after_losing_a(cluster: &[Value]) -> Value {
    survive(cluster, &format!("--lose {ZONE}=a --format json")).exits(3).stdout.parse::<Value>().unwrap()["scenarios"][0]["placed"].take()
}

#[test]
fn each_node_is_tried_and_a_budget_does_not_matter() {
    let mut cluster = pair(spec(2));
    cluster.push(object(
        "policy/v1",
        "PodDisruptionBudget",
        "b",
        json!({ "maxUnavailable": 0, "selector": {} }),
    ));
    cluster.push(pod("agent", "DaemonSet", "a", spec(0)));
    let found = survive(&cluster, "--each kubernetes.io/hostname --format json").exits(0).json();
    let first = &found["scenarios"][0];
    assert_eq!(
        (&found["survives"], &first["nodes"], &first["displaced"]),
        (&json!(true), &json!(1), &json!(1))
    );
    survive(&pair(spec(3)), "--each kubernetes.io/hostname").exits(3).says("2 of 2");
}

#[test]
fn a_lost_zone_still_counts_for_a_hard_spread() {
    let selector = json!({ "matchLabels": { "app": "web" } });
    let spread = json!([{ "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector }]);
    let cluster = pair(with(spec(1), json!({ "topologySpreadConstraints": spread })));
    survive(&cluster, &format!("--each {ZONE}")).exits(3).says("topology spread");
}

#[test]
fn a_zonal_volume_does_not_move() {
    let terms = json!([{ "matchExpressions": [{ "key": ZONE, "operator": "In", "values": ["a"] }] }]);
    let volumes =
        json!({ "volumes": [{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }] });
    let cluster = [
        zoned("a"),
        zoned("b"),
        object(
            "v1",
            "PersistentVolume",
            "disk",
            json!({ "nodeAffinity": { "required": { "nodeSelectorTerms": terms } } }),
        ),
        with(
            object("v1", "PersistentVolumeClaim", "data", json!({ "volumeName": "disk" })),
            json!({ "metadata": { "annotations": { "pv.kubernetes.io/bind-completed": "yes" } } }),
        ),
        pod("web-0", "StatefulSet", "a", with(spec(1), volumes)),
    ];
    assert_eq!(placed_after_losing_a(&cluster), 0);
    survive(&cluster, &format!("--lose {ZONE}=a")).exits(3).says("default/web").says("volume out of reach");
}

#[test]
fn a_higher_priority_takes_the_place_of_a_lower() {
    let mut cluster = pair(spec(3));
    assert_eq!(placed_after_losing_a(&cluster), 0);
    cluster[2]["spec"]["priority"] = json!(100);
    assert_eq!(placed_after_losing_a(&cluster), 1);
    survive(&cluster, &format!("--lose {ZONE}=a")).exits(3);
}

#[test]
fn the_cheapest_spare_nodes_are_named() {
    let bought = |each: &str| {
        let found =
            survive(&pair(spec(3)), &format!("--each {each} --add-nodes m4 --format json")).exits(0).json();
        found["addedNodes"].as_array().unwrap().len()
    };
    // A spare in the zone that is lost goes with it.
    assert_eq!((bought("kubernetes.io/hostname"), bought(ZONE)), (1, 2));
}
