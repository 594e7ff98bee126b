//! The near-line scheduler, on the real API server.

use serde_json::json;

use super::deploy::command_of;
use super::lab::Lab;
use super::objects::*;
use super::user::until;

const RUN: &str = "run --listen 127.0.0.1:0";

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_burst_is_bound_across_a_restart_of_the_api_server_and_no_node_is_overfilled() {
    let lab = Lab::up(&[]);
    lab.add_nodes(10, 30);
    lab.deploy("nearline");
    let deployment = lab.api.call("GET", "/apis/apps/v1/namespaces/stowage/deployments/stowage", None);
    let pod_spec = &deployment["spec"]["template"]["spec"];
    let account =
        lab.act_as(pod_spec, &["list pods -A", "create events -A", "update leases/stowage -n stowage"]);
    // In its pod it has its namespace from the service account, and listens on every address.
    let command = command_of(pod_spec).replace("0.0.0.0:9470", "127.0.0.1:0");
    let run = account.start(&format!("{command} --lease stowage/stowage --concurrency 1"));
    let create =
        |range: std::ops::Range<u32>| range.for_each(|at| lab.create(ours(pod(&format!("p{at}"), 1))));

    create(0..200);
    until("the first binding", || !lab.places().is_empty());
    lab.restart_api_server();
    create(200..320);
    let events = || lab.items("/api/v1/namespaces/default/events").len();
    until("every place to be taken", || {
        lab.places().len() >= 300 && run.metric("unplaced_pods") == 20.0 && events() >= 20
    });
    assert_eq!(lab.census().split(' ').filter(|node| node.ends_with(":30")).count(), 10);
    assert!(!run.terminate().exits_with(0).stderr().contains("permission"));
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_pod_is_told_once_for_each_reason_and_placed_when_room_comes() {
    let lab = Lab::up(&["--scheduler"]);
    lab.add_nodes(1, 4);
    let run = lab.admin.start(RUN);
    let events = || lab.items("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=large");
    lab.create(ours(pod("large", 8)));
    until("an event", || !events().is_empty());
    let condition = lab.pod("large")["status"]["conditions"][0].clone();
    assert_eq!(
        (&condition["reason"], &condition["message"]),
        (&json!("Unschedulable"), &events()[0]["message"])
    );

    // Each is a batch in which the large pod fails again, with other figures.
    for small in [ours(pod("bound", 1)), gated(pod("steered", 1)), ours(pod("last", 1))] {
        lab.create(small.clone());
        until("the small pod to be placed", || lab.places().contains_key(name_of(&small)));
    }
    until("the counters", || {
        (run.metric("pods_bound_total"), run.metric("pods_steered_total")) == (2.0, 1.0)
    });
    assert_eq!(events().len(), 1);

    lab.set_taints("n1", json!([{"key": "repair", "effect": "NoSchedule"}]));
    until("an event for the new reason", || events().len() == 2);
    lab.create(node("n2", 8));
    until("the large pod to be placed", || lab.census() == "n1:3 n2:1");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn one_replica_leads_and_another_takes_over_when_it_stops_or_dies() {
    let lab = Lab::up(&[]);
    lab.add_nodes(1, 4);
    lab.create(with(pod("not-ours", 1), json!({"spec": {"schedulerName": "another"}})));
    let place = |name: &str| {
        lab.create(ours(pod(name, 1)));
        until("the pod to be placed", || lab.places().contains_key(name));
    };
    let first = lab.admin.start(RUN);
    place("a");
    let second = lab.admin.start(RUN);
    second.says("standing by");
    assert!(second.http("/healthz").contains(" 200 "));
    assert_eq!(second.metric("leader"), 0.0);

    first.terminate().exits_with(0);
    place("b");
    let third = lab.admin.start(RUN);
    third.says("standing by");
    drop(second);
    place("c");
    third.terminate().exits_with(0);
    let lease = lab.api.call("GET", "/apis/coordination.k8s.io/v1/namespaces/default/leases/stowage", None);
    assert_eq!((&lease["spec"]["holderIdentity"], &*lab.census()), (&json!(null), "n1:3"));
}
