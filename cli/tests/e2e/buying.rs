//! What to buy.

use serde_json::{Value, json};

use crate::harness::column;
use crate::manifests::*;

const ZONE: &str = "topology.kubernetes.io/zone";

fn typed(name: &str, zone: &str) -> Value {
    let labels = json!({ ZONE: zone, "node.kubernetes.io/instance-type": "m4", "stowage/price": "2" });
    with(node(name, 4), json!({ "metadata": { "labels": labels } }))
}

fn job(pods: u32, spec: Value) -> Value {
    let template = json!({ "metadata": { "labels": { "app": "web" } }, "spec": spec });
    object("batch/v1", "Job", "web", json!({ "parallelism": pods, "template": template }))
}

#[test]
fn a_cluster_is_sized_from_nothing_and_a_table_less_the_reserve() {
    let sandbox = files(&[], &[job(8, spec(2))]);
    sandbox.write("types.csv", "name,cpu,memory,price\nsmall,4,16,1\nlarge,16,64,3\n");
    let types = |flags: &str| {
        let plan = sandbox.run(&format!("plan app.json --add-nodes types.csv --format json {flags}")).json();
        column(&plan["addedNodes"], "type").join(" ")
    };
    assert_eq!(types("--system-reserve cpu=0"), "large");
    assert_eq!(types(""), "small large");
}

#[test]
fn a_type_is_bought_in_each_zone_where_it_runs_without_passing_taints() {
    let taint =
        json!({ "spec": { "taints": [{ "key": "node.kubernetes.io/not-ready", "effect": "NoSchedule" }] } });
    let cluster = [with(typed("a", "a"), taint), typed("b", "b"), typed("c", "c")];
    let selector = json!({ "matchLabels": { "app": "web" } });
    let spread = json!([{ "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector }]);
    let job = job(6, with(spec(4), json!({ "topologySpreadConstraints": spread })));
    let plan = run(&cluster, &[job], "--add-nodes m4 --require-all --format json").exits(0).json();
    assert_eq!(column(&plan["addedNodes"], "zone"), ["a", "a", "b", "c"]);
}

#[test]
fn a_node_pool_sets_a_limit() {
    let member =
        with(typed("a", "a"), json!({ "metadata": { "labels": { "karpenter.sh/nodepool": "main" } } }));
    let pool = object(
        "karpenter.sh/v1",
        "NodePool",
        "main",
        json!({ "limits": { "cpu": 12 }, "template": { "spec": {} } }),
    );
    let plan = run(&[member, pool], &[job(9, spec(4))], "--add-nodes m4 --format json").json();
    assert_eq!(column(&plan["addedNodes"], "pool"), ["main", "main"]);
}

#[test]
fn a_node_is_bought_to_keep_replicas_apart_unless_they_run_together_now() {
    let bought = |cluster: &[Value], replicas| {
        let plan =
            run(cluster, &[web("Deployment", replicas, spec(2))], "--add-nodes m4 --format json").json();
        column(&plan["addedNodes"], "type").len()
    };
    assert_eq!(bought(&[typed("a", "a"), pod("other", "Job", "a", spec(4))], 2), 2);
    let leaving = |name| {
        with(
            pod(name, "ReplicaSet", "a", spec(2)),
            json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }),
        )
    };
    assert_eq!(bought(&[typed("a", "a"), leaving("old-0"), leaving("old-1")], 2), 1);
}

#[test]
fn a_dear_node_is_replaced_by_a_cheap_one() {
    let sandbox = files(&[typed("a", "a"), pod("web-0", "ReplicaSet", "a", spec(1))], &[]);
    sandbox.write("types.csv", "name,cpu,memory,price\ntiny,2,8,0.5\n");
    sandbox.run("rebalance cluster.json --add-nodes types.csv -o plan.json").exits(0);
    let plan = sandbox.json("plan.json");
    assert_eq!(
        (column(&plan["addedNodes"], "type"), column(&plan["moves"], "from")),
        (vec!["tiny"], vec!["a"])
    );
    sandbox.run("verify plan.json cluster.json").exits(0);
}
