//! Services stay up while their pods move: ordinary workloads, the default scheduler, the CronJob's rights.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::lab::Lab;
use super::moves::moves;
use super::objects::*;
use super::user::{User, until};

const APPLY: &str = "apply plan.json --yes --usage none --format json";
const CLOSED: &str = "stowage/closed";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/stowage-mover";

/// The workloads run on `n1`. `n2` and `n3` are in use, and a scheduler would choose the empty `spare`.
/// The plan takes every pod from `n1` to `n2` in one wave.
pub(super) fn cluster(flags: &[&str], workloads: &[Value]) -> (Lab, User) {
    let lab = Lab::up(&[&["--controllers", "--scheduler"], flags].concat()).with_kubelet();
    lab.add_nodes(1, 16);
    workloads.iter().for_each(|workload| lab.create(workload.clone()));
    let pods: u64 = workloads.iter().flat_map(|workload| workload["spec"]["replicas"].as_u64()).sum();
    lab.await_running(pods as usize);
    for (name, load) in [("n2", 6), ("n3", 1)] {
        lab.create(node(name, 16));
        lab.create(on(name, pod(&format!("anchor-{name}"), load)));
    }
    lab.create(node("spare", 16));
    lab.await_running(pods as usize + 2);
    lab.deploy("rebalance-apply");
    let account =
        lab.act_as(&json!({"serviceAccountName": "stowage-rebalance"}), &["list pods -A", "patch nodes -A"]);
    plan_anew(&lab, &account);
    (lab, account)
}

fn plan_anew(lab: &Lab, account: &User) {
    let steps: Vec<Value> =
        moves(lab, "n1", "n2", 1).into_iter().map(|step| with(step, json!({"wave": 1}))).collect();
    account.save("plan.json", &plan(json!({"moves": steps})));
}

fn is_released(pod: &Value) -> bool {
    pod["metadata"]["annotations"]["stowage/released-from"].is_string()
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_deployment_loses_no_replica_and_any_other_service_one_at_a_time() {
    let no_surge = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let workloads = [
        deployment(2, template("api", 1)),
        deployment(1, template("single", 1)),
        stateful_set(3, template("quorum", 1)),
        with(deployment(2, template("recreated", 1)), no_surge),
    ];
    let (lab, account) = cluster(&[], &workloads);
    let (history, before) = (lab.history(), lab.places());
    let apply = account.run(APPLY, 0);
    assert_eq!(["api", "single", "quorum", "recreated"].map(|app| history.fewest_ready(app)), [2, 1, 2, 1]);
    assert_eq!(lab.census(), "n2:9 n3:1");
    assert!(lab.pods_with_event("Moved").iter().eq(before.keys().filter(|pod| before[*pod] == "n1")));

    let last = "complete: moved 8 of 8 pods (8 to the planned node), freed 1 of 1 node promised, nodes in use 2 from 3";
    assert_eq!(apply.stderr().lines().last(), Some(&*format!("note: {last}")));
    let stored = lab.api.call("GET", LEASE, None)["metadata"]["annotations"]["stowage/runs"].clone();
    assert_eq!(
        serde_json::from_str::<Value>(stored.as_str().unwrap()).unwrap(),
        json!([apply.json()["record"]])
    );
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn freed_and_empty_nodes_take_only_what_fits_nowhere_else_until_their_time_is_up() {
    let (lab, account) = cluster(&[], &[deployment(2, template("api", 1))]);
    lab.api.call(
        "PATCH",
        "/api/v1/nodes/n1",
        Some(&json!({"metadata": {"labels": {"stowage/price": "0.25"}}})),
    );
    let rebalance = "rebalance --live --usage none --availability ignore --apply --yes";
    account.run(rebalance, 0).said("saved 0.25 of 0.25 promised");
    assert_eq!(lab.tainted(CLOSED), ["n1", "spare"]);
    lab.create(pod("next", 1));
    until("the next pod", || !lab.homes("next").is_empty());
    assert!(!lab.tainted(CLOSED).contains(&lab.homes("next")[0]));

    lab.set_taints("n1", json!([{"key": CLOSED, "value": "1", "effect": "PreferNoSchedule"}]));
    account.run(rebalance, 0);
    assert_eq!(lab.tainted(CLOSED), ["spare"]);
    lab.create(with(pod("picky", 1), json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "spare"}}})));
    until("the pod that fits nowhere else", || lab.homes("picky") == ["spare"]);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn an_only_replica_that_cannot_be_replaced_first_stays_and_so_do_its_neighbours() {
    let (lab, account) =
        cluster(&[], &[deployment(1, template("api", 1)), stateful_set(1, template("db", 1))]);
    let before = lab.places();
    assert_eq!(account.run(APPLY, 3).fates(), ["node-kept", "only-replica"]);
    assert_eq!((lab.places(), lab.taint_keys()), (before, vec![]));
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_replacement_that_is_never_ready_fails_the_run_and_protects_its_service() {
    let (lab, account) =
        cluster(&[], &[deployment(2, template("api", 1)), stateful_set(3, template("quorum", 1))]);
    let history = lab.history();
    lab.kubelet().set_broken(true);
    let fates = account.run(&format!("{APPLY} --timeout 5s"), 3).fates();
    assert_eq!(fates, ["undone", "not-reached", "not-ready", "not-reached", "not-reached"]);
    assert_eq!((lab.tainted(CLOSED), lab.taint_keys().len()), (vec!["spare".to_owned()], 1));
    assert!(!lab.pods().iter().any(is_released));
    assert_eq!(lab.pods_with_event("MoveFailed").len(), 2);

    lab.kubelet().set_broken(false);
    lab.delete_pod("quorum-0");
    until("both services to be whole", || lab.pods().iter().filter(|pod| is_serving(pod)).count() == 7);
    plan_anew(&lab, &account);
    let fates = account.run(&format!("{APPLY} --timeout 1s"), 3).fates();
    assert!(fates.len() >= 4 && fates.iter().all(|fate| fate == "service-unsettled"), "{fates:?}");
    assert_eq!(["api", "quorum"].map(|app| history.fewest_ready(app)), [2, 2]);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn the_last_move_of_a_run_must_become_ready_too() {
    let (lab, account) = cluster(&[], &[deployment(1, template("api", 1))]);
    let before = lab.places();
    lab.kubelet().set_broken(true);
    assert_eq!(account.run(&format!("{APPLY} --timeout 5s"), 3).fates(), ["undone"]);
    assert_eq!(lab.places(), before);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_service_whose_rollout_is_stuck_is_left_alone() {
    let (lab, account) = cluster(&[], &[deployment(2, template("api", 1))]);
    let history = lab.history();
    lab.kubelet().set_broken(true);
    let release = json!({"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}});
    lab.api.call("PATCH", "/apis/apps/v1/namespaces/default/deployments/api", Some(&release));
    until("the new pod", || lab.homes("api").len() == 3);
    assert_eq!(account.run(&format!("{APPLY} --timeout 1s"), 3).fates(), ["service-unsettled"; 2]);
    assert_eq!(history.fewest_ready("api"), 2);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_run_in_mid_move_keeps_others_out_and_does_no_harm_when_stopped_or_killed() {
    let (lab, account) = cluster(&[], &[deployment(1, template("api", 1))]);
    let (history, before) = (lab.history(), lab.places());
    lab.kubelet().set_broken(true);
    let mid_move = || {
        let apply = account.start(APPLY);
        until("the replacement", || lab.homes("api") == ["n1", "n2"]);
        apply
    };
    let apply = mid_move();
    account.run(APPLY, 1).said("is moving pods");
    apply.terminate().exits_with(3).said("interrupted");
    assert_eq!((lab.places(), lab.taint_keys()), (before.clone(), vec![]));

    drop(mid_move());
    assert!(lab.pods().iter().any(is_released) && lab.tainted(CLOSED).contains(&"n1".into()));
    account
        .run("rebalance --live --usage none --max-moves 0 --apply --yes", 0)
        .said("cleared from earlier runs");
    until("the replacement to go", || lab.places() == before);
    assert_eq!((lab.tainted(CLOSED), lab.taint_keys().len()), (vec!["spare".to_owned()], 1));
    assert!(!lab.pods().iter().any(is_released) && history.fewest_ready("api") == 1);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_replacement_may_wait_for_as_long_as_the_old_pod_takes_to_stop() {
    let lab = Lab::up(&["--controllers", "--scheduler"]).with_kubelet();
    let in_zone = |name, zone| with(node(name, 4), json!({"metadata": {"labels": {"zone": zone}}}));
    [("n1", "a"), ("other", "b")].into_iter().for_each(|(name, zone)| lab.create(in_zone(name, zone)));
    let apart = |app| {
        let term = json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": app}}});
        let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        with(template(app, 1), json!({"spec": {"affinity": affinity}}))
    };
    lab.create(deployment(2, apart("plain")));
    lab.await_running(2);
    lab.create(deployment(2, ours(apart("named"))));
    until("the pods to be made", || lab.pods().len() == 4);
    lab.admin.run("plan --live -o bindings.json", 0);
    lab.admin.run("apply bindings.json --yes", 0);
    lab.await_running(4);
    lab.create(in_zone("n2", "a"));

    for step in moves(&lab, "n1", "n2", 1) {
        let old = step["pod"].as_str().unwrap();
        lab.hold(old, true);
        lab.admin.save("plan.json", &plan(json!({"moves": [step]})));
        let apply = lab.admin.start(APPLY);
        until("the eviction", || lab.pods_with_event("Moved").contains(old));
        // A scheduler's refusal stands after 15 s, and the Lease is renewed every 2 s.
        let mut renewals = BTreeSet::new();
        until("ten renewals", || {
            renewals.insert(lab.api.call("GET", LEASE, None)["spec"]["renewTime"].to_string());
            renewals.len() > 10
        });
        lab.hold(old, false);
        assert_eq!(apply.exits_with(0).json()["steps"][0]["landed"], "n2");
    }
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_pod_that_fits_more_nodes_than_its_scheduler_scores_costs_them_no_write() {
    let (lab, account) = cluster(&[], &[deployment(1, template("api", 1))]);
    for name in (0..110).map(|at| format!("used-{at}")) {
        lab.create(node(&name, 16));
        lab.create(on(&name, pod(&name, 1)));
    }
    let before = lab.items("/api/v1/nodes");
    account.run(APPLY, 0).said("fits more than 100 nodes").said("freed 1 of 1 node");
    let after = lab.items("/api/v1/nodes");
    let written: Vec<&str> = after.iter().filter(|node| !before.contains(node)).map(name_of).collect();
    assert_eq!(written, ["n1", "spare"]);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_refused_eviction_costs_its_own_node_and_not_the_run() {
    let lab = Lab::up(&["--controllers", "--scheduler"]).with_kubelet();
    lab.add_nodes(3, 4);
    ["broker", "web", "worker"].into_iter().for_each(|app| lab.create(deployment(1, template(app, 3))));
    lab.await_running(3);
    lab.create(node("big", 32));
    lab.create(on("big", pod("anchor", 0)));
    lab.deny_evictions("broker");
    let (history, broker) = (lab.history(), lab.homes("broker"));

    lab.admin.run("rebalance --live --apply --yes", 3).said("freed 2 of 3 nodes promised");
    assert_eq!([lab.homes("web"), lab.homes("worker")], [["big"]; 2]);
    assert_eq!(["broker", "web", "worker"].map(|app| history.fewest_ready(app)), [1; 3]);
    lab.admin.run("rebalance --live --apply --yes", 0);
    assert_eq!(lab.homes("broker"), broker);
}
