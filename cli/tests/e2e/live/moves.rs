//! Moves, with the real controllers and scheduler.

use serde_json::{Value, json};

use super::lab::Lab;
use super::objects::*;
use super::user::until;

/// Three nodes of 4 CPUs, and a Deployment `web` with a pod of 1 CPU on each of `nodes`.
fn running(nodes: &[&str], shape: fn(Value) -> Value) -> Lab {
    let lab = Lab::up(&["--controllers", "--scheduler"]).with_kubelet();
    lab.add_nodes(3, 4);
    lab.create(deployment(nodes.len() as u32, shape(template("web", 1))));
    until("the pods to be made", || lab.pods().len() == nodes.len());
    let bindings: Vec<Value> =
        lab.pods().iter().zip(nodes).map(|(pod, node)| json!({"pod": name_of(pod), "node": node})).collect();
    lab.admin.apply(&plan(json!({"bindings": bindings})), 0);
    lab.await_running(nodes.len());
    lab
}

/// Moves each pod of a node, the first in `first_wave` and the others a wave apart.
pub(super) fn moves(lab: &Lab, from: &str, to: &str, first_wave: u32) -> Vec<Value> {
    let step = |(pod, wave): (&Value, u32)| json!({"pod": name_of(pod), "uid": pod["metadata"]["uid"], "from": from, "to": to, "wave": wave});
    lab.pods().iter().filter(|pod| node_of(pod) == Some(from)).zip(first_wave..).map(step).collect()
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn gated_replacements_land_as_planned_wave_by_wave_also_after_a_kill() {
    let lab = running(&["n1", "n1", "n2", "n3"], gated);
    lab.create(budget("web", 1));
    lab.await_budget("web", 4);
    let plan = plan(json!({"moves": ([moves(&lab, "n1", "n3", 1), moves(&lab, "n2", "n3", 3)].concat())}));

    // What a run leaves that is killed just after its first eviction.
    lab.set_taints("n1", json!([{"key": "stowage/moving", "effect": "NoSchedule"}, {"key": "theirs", "effect": "PreferNoSchedule"}]));
    lab.delete_pod(plan["moves"][0]["pod"].as_str().unwrap());
    until("the replacement", || lab.pods().len() == 4);

    assert_eq!(lab.admin.apply(&plan, 0), ["done"; 3]);
    assert_eq!(
        (&*lab.census(), lab.tainted("stowage/moving").len(), lab.tainted("theirs").len()),
        ("n3:4", 0, 1)
    );
    let settled = lab.places();
    assert_eq!(lab.admin.apply(&plan, 0), ["already-done"; 3]);
    assert_eq!(lab.places(), settled);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_budget_or_a_recreated_pod_keeps_an_eviction_from_happening() {
    let lab = running(&["n1", "n2"], ours);
    let mut steps = [moves(&lab, "n1", "n3", 1), moves(&lab, "n2", "n3", 1)].concat();
    steps[1]["uid"] = "that-of-an-earlier-pod".into();
    lab.create(budget("web", 0));
    lab.await_budget("web", 2);
    let before = lab.places();

    lab.admin.save("plan.json", &plan(json!({"moves": steps})));
    let apply =
        lab.admin.run("apply plan.json --yes --format json", 3).said("The disruption budget web needs 2");
    assert_eq!(apply.fates(), ["disruption-budget", "recreated"]);
    assert_eq!((lab.places(), lab.taint_keys()), (before, vec![]));
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn moves_stop_when_the_cluster_drifts_or_the_process_is_told_to() {
    let lab = running(&["n1", "n1", "n1"], ours);
    let steps = moves(&lab, "n1", "n2", 1);
    let first = steps[0]["pod"].as_str().unwrap();
    lab.hold(first, true);
    lab.admin.save("plan.json", &plan(json!({"moves": steps})));

    let apply = lab.admin.start("apply plan.json --yes --format json");
    until("the first move", || lab.census() == "n1:2 n2:1");
    until("the old pod's eviction", || lab.pods_with_event("Moved").len() == 1);
    apply.terminate().exits_with(3).said("interrupted");
    // The empty node stays closed.
    let is_only_n3_tainted = || lab.tainted("stowage/closed") == ["n3"] && lab.taint_keys().len() == 1;
    assert!(is_only_n3_tainted());

    let apply = lab.admin.start("apply plan.json --yes --format json");
    apply.says("would move 2 pods");
    lab.create(on("n2", pod("intruder", 3)));
    lab.hold(first, false);
    assert_eq!(apply.exits_with(3).fates()[..2], ["already-done", "invalid"]);
    assert_eq!((&*lab.census(), is_only_n3_tainted()), ("n1:2 n2:2", true));
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_replacement_that_its_scheduler_sends_elsewhere_is_reported_where_it_landed() {
    let lab = Lab::up(&["--controllers", "--scheduler"]).with_kubelet();
    lab.add_nodes(1, 4);
    lab.create(stateful_set(1, template("db", 1)));
    lab.await_running(1);
    lab.create(node("n2", 4));
    lab.create(node("n3", 8));
    let unloved = |key| json!({"key": key, "effect": "PreferNoSchedule"});
    lab.set_taints("n2", json!(["a", "b", "c"].map(unloved)));
    lab.create(on("n3", pod("anchor", 0)));

    lab.admin.save("plan.json", &plan(json!({"moves": moves(&lab, "n1", "n2", 1)})));
    let report = lab.admin.run("apply plan.json --yes --allow-downtime --format json", 0).json();
    assert_eq!((&report["steps"][0]["landed"], &*lab.census()), (&json!("n3"), "n3:2"));
    assert_eq!(report["record"]["landedAsPlanned"], 0);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn room_is_made_and_then_taken() {
    let lab = running(&["n1", "n2", "n3"], gated);
    lab.create(ours(pod("large", 4)));
    let apply = lab.admin.run("rebalance --live --goal make-room --apply --yes", 0);
    apply.said("moved 1 pod, bound 1 pod");
    let places = lab.places();
    assert_eq!((places.len(), places.values().filter(|node| **node == places["large"]).count()), (4, 1));
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_pod_is_preempted_only_for_one_that_is_still_there() {
    let lab = Lab::up(&[]).with_kubelet();
    lab.add_nodes(1, 4);
    lab.create(on("n1", pod("victim", 4)));
    lab.add_high_priority();
    let plan = plan(
        json!({"evictions": [{"pod": "victim", "from": "n1"}], "bindings": [{"pod": "urgent", "node": "n1"}]}),
    );
    assert_eq!(lab.admin.apply(&plan, 3), ["invalid", "gone"]);

    lab.create(urgent(pod("urgent", 4)));
    assert_eq!(lab.admin.apply(&plan, 0), ["done", "done"]);
    assert_eq!(lab.places().into_keys().collect::<Vec<_>>(), ["urgent"]);
}
