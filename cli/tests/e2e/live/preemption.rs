//! What `run` does for pods that do not fit, beside the default scheduler and with its own account's rights.

use serde_json::{Value, json};

use super::lab::Lab;
use super::objects::*;
use super::user::{Process, User, eventually, until};

const GUARD: &str = "stowage/preempting";

fn cluster(nodes: usize) -> (Lab, User) {
    let lab = Lab::up(&["--controllers", "--scheduler"]).with_kubelet();
    lab.add_high_priority();
    lab.deploy("nearline");
    // The test plays these pods, so they must take no room.
    lab.kubectl(&["-n", "stowage", "scale", "deployment/stowage", "--replicas=0"]).exits_with(0);
    until("the Deployment to be empty", || {
        let status =
            &lab.api.call("GET", "/apis/apps/v1/namespaces/stowage/deployments/stowage", None)["status"];
        status["observedGeneration"] == 2 && lab.items("/api/v1/namespaces/stowage/pods").is_empty()
    });
    lab.add_nodes(nodes, 4);
    let proof = ["list pods -A", "patch nodes -A", "update leases/stowage -n stowage"];
    let account = lab.act_as(&json!({"serviceAccountName": "stowage-run"}), &proof);
    (lab, account)
}

fn run(account: &User, flags: &str) -> Process {
    account.start(format!("run --listen 127.0.0.1:0 --usage none --lease stowage/stowage {flags}").trim_end())
}

fn await_refusal(lab: &Lab, name: &str) {
    until("the refusal", || lab.pod(name)["status"]["conditions"][0]["reason"] == "Unschedulable");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn the_fewest_pods_of_lower_priority_give_way_and_their_replacements_do_not_take_the_room() {
    let (lab, account) = cluster(1);
    lab.create(deployment(4, template("filler", 1)));
    lab.await_running(4);
    let run = run(&account, "");
    for (name, equal) in
        [("equal-named", ours(pod("equal-named", 1))), ("equal-gated", gated(pod("equal-gated", 1)))]
    {
        lab.create(equal);
        await_refusal(&lab, name);
    }
    for (preemptor, evicted) in [(ours(pod("named", 2)), 2), (gated(pod("gated", 1)), 3)] {
        lab.create(urgent(preemptor.clone()));
        until("the preemptor to be bound", || lab.places().contains_key(name_of(&preemptor)));
        until("the events", || lab.pods_with_event("Preempted").len() >= evicted);
        assert_eq!(
            (lab.homes("filler").len(), run.metric("pods_preempted_total")),
            (4 - evicted, evicted as f64)
        );
    }
    until("the taint to go", || lab.taint_keys().is_empty());
    assert!(lab.homes("equal").is_empty());
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_preemption_spares_a_pod_that_may_not_go_and_outlives_its_leader() {
    let (lab, account) = cluster(2);
    lab.create(on("n1", pod("protected", 4)));
    ["a", "b"].into_iter().for_each(|name| lab.create(on("n2", pod(name, 2))));
    lab.await_running(3);
    lab.deny_evictions("protected");
    lab.hold("a", true);
    lab.create(urgent(ours(pod("large", 4))));
    let first = run(&account, "");
    until("the evictions", || lab.pods_with_event("Preempted").len() == 2);
    assert_eq!(
        (&lab.pod("large")["status"]["nominatedNodeName"], lab.tainted(GUARD)),
        (&json!("n2"), vec!["n2".into()])
    );

    drop(first);
    lab.create(ours(pod("small", 1)));
    let second = run(&account, "");
    second.says("watching");
    lab.hold("a", false);
    until("the large pod to be bound", || lab.homes("large") == ["n2"] && lab.tainted(GUARD).is_empty());
    await_refusal(&lab, "small");
    assert_eq!(lab.census(), "n1:1 n2:1");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_large_pod_that_later_ones_overtook_gets_the_room_that_they_leave() {
    let (lab, account) = cluster(1);
    lab.create(on("n1", pod("first", 2)));
    lab.create(ours(pod("large", 4)));
    let run = run(&account, "--reserve-after 0s");
    await_refusal(&lab, "large");
    // Creation times are whole seconds.
    let created = |pod: Value| pod["metadata"]["creationTimestamp"].clone();
    let probe = || lab.api.call("POST", &format!("{PODS}?dryRun=All"), Some(&pod("probe", 1)));
    until("a later second", || created(probe()) != created(lab.pod("large")));
    lab.create(ours(pod("overtaker", 2)));
    until("a pod that fits beside the first", || lab.homes("overtaker") == ["n1"]);

    lab.delete_pod("first");
    run.says("keeping room on n1 for default/large");
    lab.create(ours(pod("late", 2)));
    await_refusal(&lab, "late");
    assert!(lab.pod("large")["status"]["nominatedNodeName"].is_null(), "autoscalers would pass it over");
    lab.delete_pod("overtaker");
    assert_eq!(eventually("the next binding", || lab.places().into_keys().next()), "large");
}
