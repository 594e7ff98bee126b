//! `survive` beside what the real controllers and scheduler do after the loss.

use serde_json::{Value, json};

use super::lab::Lab;
use super::objects::*;
use super::user::until;

const ZONE: &str = "topology.kubernetes.io/zone";
const PODS_IN_ALL: usize = 12;

fn is_refused(pod: &Value) -> bool {
    list(&pod["status"]["conditions"]).iter().any(|condition| condition["reason"] == "Unschedulable")
}

/// Loses the nodes as the node controller would see to it, and returns how many pods go and come back.
fn lose(lab: &Lab, nodes: &[&str]) -> (usize, usize) {
    let unreachable = json!([{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]);
    nodes.iter().for_each(|node| lab.set_taints(node, unreachable.clone()));
    // Once the scheduler refuses a pod for these nodes, it has seen the taints.
    let hosts =
        json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]}]);
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": hosts}}});
    until("the scheduler to see the loss", || {
        lab.create(with(pod("probe", 0), json!({"spec": {"affinity": affinity}})));
        until("its verdict", || node_of(&lab.pod("probe")).is_some() || is_refused(&lab.pod("probe")));
        let is_seen = is_refused(&lab.pod("probe"));
        lab.delete_pod("probe");
        is_seen
    });
    let mut gone = lab.places();
    gone.retain(|_, node| nodes.contains(&node.as_str()));
    gone.keys().for_each(|pod| lab.delete_pod(pod));
    until("the scheduler's verdict on each", || {
        let pods = lab.pods();
        pods.len() == PODS_IN_ALL && pods.iter().all(|pod| node_of(pod).is_some() || is_refused(pod))
    });
    (gone.len(), gone.len() + lab.places().len() - PODS_IN_ALL)
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn the_answer_for_a_lost_node_and_a_lost_zone_comes_true() {
    let lab = Lab::up(&["--controllers", "--scheduler"]).with_kubelet();
    for (name, zone) in [("n1", "a"), ("n2", "a"), ("n3", "b"), ("n4", "c")] {
        lab.create(with(node(name, 16), json!({"metadata": {"labels": {ZONE: zone}}})));
    }
    let selector = json!({"matchLabels": {"app": "spread"}});
    let rule = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector});
    lab.create(deployment(
        6,
        with(template("spread", 1), json!({"spec": {"topologySpreadConstraints": [rule]}})),
    ));
    lab.create(deployment(6, template("plain", 1)));
    lab.await_running(PODS_IN_ALL);

    for (selector, nodes, survives) in [
        ("kubernetes.io/hostname=n1".to_owned(), &["n1"][..], true),
        (format!("{ZONE}=a"), &["n1", "n2"], false),
    ] {
        let answer =
            lab.admin.run(&format!("survive --live --usage none --lose {selector} --format json"), 0).json();
        let (displaced, placed) = lose(&lab, nodes);
        let scenario = &answer["scenarios"][0];
        assert_eq!(
            json!([scenario["displaced"], scenario["placed"], answer["survives"]]),
            json!([displaced, placed, survives])
        );
        if survives {
            lab.await_running(PODS_IN_ALL);
        }
    }
}
