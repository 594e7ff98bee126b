//! Queues are read from a real API server, with the shipped rights.

use serde_json::json;

use super::lab::Lab;
use super::objects::*;
use super::user::until;

#[test]
#[ignore = "needs tools/kube-lab"]
fn volcanos_queues_and_yunikorns_configuration_hold_with_live() {
    let lab = Lab::up(&[]);
    lab.add_nodes(1, 16);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    lab.create(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "queues.scheduling.volcano.sh"},
        "spec": {
            "group": "scheduling.volcano.sh",
            "scope": "Cluster",
            "names": {"kind": "Queue", "plural": "queues"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    until("the kind", || lab.api.try_call("GET", "/apis/scheduling.volcano.sh/v1beta1/queues", None).is_ok());
    lab.create(json!({
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "Queue",
        "metadata": {"name": "default"},
        "spec": {"capability": {"cpu": "2"}},
    }));
    let queues = "partitions: [{name: default, queues: [{name: root, queues: [{name: team, resources: {max: {vcore: 3}}}]}]}]";
    let metadata = json!({"namespace": "default", "name": "yunikorn-configs"});
    lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"queues.yaml": queues}}));
    for (scheduler, at) in
        ["volcano", "yunikorn"].into_iter().flat_map(|name| (0..5).map(move |at| (name, at)))
    {
        let marks =
            json!({"metadata": {"labels": {"queue": "root.team"}}, "spec": {"schedulerName": scheduler}});
        lab.create(with(pod(&format!("{scheduler}-{at}"), 1), marks));
    }
    lab.deploy("rebalance");
    let account = lab.act_as(&json!({"serviceAccountName": "stowage-rebalance"}), &["list pods -A"]);
    let plan = account.run("plan --live --usage none --format json", 0).json();
    assert_eq!(json!([plan["summary"]["placed"], plan["warnings"]]), json!([5, []]));
}
