//! `apply` and `run`, against a mock API server that misbehaves.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::mock::{Mock, refusal};
use super::objects::*;
use super::user::until;

fn binding_all(names: &[&str]) -> Value {
    plan(json!({"bindings": names.iter().map(|name| json!({"pod": name, "node": "n1"})).collect::<Vec<_>>()}))
}

#[test]
fn a_binding_carries_the_uid_and_outlasts_rate_limits_and_server_errors() {
    let mock = Mock::new(vec![node("n1", 4), pod("a", 1)], |request| {
        let code = [429, 500, 503].get(request.repeats).filter(|_| request.path.ends_with("/binding"))?;
        refusal(*code, "try again")
    });
    assert_eq!(mock.user.apply(&binding_all(&["a"]), 0), ["done"]);
    let tries = mock.requests("/binding");
    assert!(tries.len() == 4 && tries.iter().all(|request| request.body["metadata"]["uid"] == "a"));
}

#[test]
fn a_conflict_is_judged_by_what_became_of_the_pod() {
    let names = ["answer-lost", "raced", "recreated", "denied"];
    let objects = [&[node("n1", 4)][..], &names.map(|name| pod(name, 1))].concat();
    let mock = Mock::new(objects, |request| {
        let now =
            |name, uid, node| Some((200, with(on(node, pod(name, 1)), json!({"metadata": {"uid": uid}}))));
        match request.path.strip_prefix(PODS)? {
            "/answer-lost" => now("answer-lost", "answer-lost", "n1"),
            "/raced" => now("raced", "raced", "n2"),
            "/recreated" => now("recreated", "another", "n1"),
            "/denied/binding" => refusal(403, "a webhook denied the request"),
            _ => refusal(409, "conflict"),
        }
    });
    assert_eq!(mock.user.apply(&binding_all(&names), 3), ["done", "elsewhere", "recreated", "refused"]);
}

#[test]
fn requests_run_side_by_side_up_to_the_limit() {
    let (in_flight, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mock = Mock::new([&[node("n1", 8)][..], &names.map(|name| pod(name, 1))].concat(), move |request| {
        if request.path.ends_with("/binding") {
            seen.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            until("three requests at once", || seen.load(Ordering::SeqCst) >= 3);
            in_flight.fetch_sub(1, Ordering::SeqCst);
        }
        None
    });
    mock.user.save("plan.json", &binding_all(&names));
    mock.user.run("apply plan.json --yes --concurrency 3", 0);
    assert_eq!(most.load(Ordering::SeqCst), 3);
}

#[test]
fn a_gang_of_which_one_binding_would_be_refused_is_only_rehearsed() {
    let objects = vec![node("n1", 4), in_gang(2, pod("a", 1)), in_gang(2, pod("b", 1))];
    let mock =
        Mock::new(objects, |request| refusal(403, "denied").filter(|_| request.path.ends_with("/b/binding")));
    assert_eq!(mock.user.apply(&binding_all(&["a", "b"]), 3), ["gang", "refused"]);
    assert!(mock.requests("/binding").iter().all(|request| request.query == "dryRun=All"));
}

#[test]
fn bindings_that_a_kill_left_out_of_order_are_completed() {
    let spread = |name| {
        let rule = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
                          "labelSelector": {"matchLabels": {"app": "web"}}});
        with(
            pod(name, 1),
            json!({"metadata": {"labels": {"app": "web"}}, "spec": {"topologySpreadConstraints": [rule]}}),
        )
    };
    let mock = Mock::new(
        vec![node("n1", 4), node("n2", 4), spread("a"), spread("b"), on("n1", spread("c"))],
        |_| None,
    );
    let bindings =
        [("a", "n1"), ("b", "n2"), ("c", "n1")].map(|(pod, node)| json!({"pod": pod, "node": node}));
    assert_eq!(mock.user.apply(&plan(json!({"bindings": bindings})), 0), ["done", "done", "already-done"]);
}

#[test]
fn a_share_of_a_gpu_needs_the_pods_own_scheduler() {
    let cards = json!({"hami.io/node-nvidia-register": "GPU-0,10,16000,100,NVIDIA-T4,0,true:"});
    let gpu_node = with(
        node("n1", 4),
        json!({"metadata": {"annotations": cards}, "status": {"allocatable": {"nvidia.com/gpu": "10"}}}),
    );
    let sharing = |name| {
        let mut pod = pod(name, 1);
        pod["spec"]["containers"][0]["resources"]["limits"] =
            json!({"nvidia.com/gpu": "1", "nvidia.com/gpumem": "2000"});
        pod
    };
    let mock = Mock::new(vec![gpu_node, sharing("plain"), gated(sharing("gated"))], |_| None);
    mock.user.run("plan --live --require-all -o plan.json", 0);
    let apply = mock.user.start("apply plan.json --yes --format json");
    let bound = with(on("n1", sharing("gated")), json!({"metadata": {"uid": "gated"}}));
    until("the steering", || {
        !mock.requests("/pods/gated").is_empty() && mock.tell_pod_watch("MODIFIED", &bound)
    });
    let mut fates = apply.exits_with(3).fates();
    fates.sort();
    assert_eq!(fates, ["done", "needs-scheduler"]);
    assert!(mock.requests("/binding").is_empty());
    assert_eq!(mock.requests("/pods/gated")[0].body["spec"]["schedulingGates"], json!([]));
}

#[test]
fn a_pod_is_bound_past_another_schedulers_queue_only_on_request() {
    let queued = with(pod("a", 1), json!({"spec": {"schedulerName": "volcano"}}));
    let mock = Mock::new(vec![node("n1", 4), queued], |_| None);
    assert_eq!(mock.user.apply(&binding_all(&["a"]), 3), ["other-scheduler"]);
    assert!(mock.requests("/binding").is_empty());
    mock.user.run("apply plan.json --yes --take-over volcano", 0).said("bound 1 pod");
}

#[test]
fn a_steered_pod_that_no_scheduler_binds_fails_the_run() {
    let mock = Mock::new(vec![node("n1", 4), gated(pod("a", 1))], |_| None);
    mock.user.save("plan.json", &binding_all(&["a"]));
    assert_eq!(mock.user.run("apply plan.json --yes --timeout 0s --format json", 3).fates(), ["not-bound"]);
}

#[test]
fn a_plan_that_is_applied_at_once_has_fifty_moves_at_most() {
    let owner = |name: &str| json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true}]);
    let with_pod = |at| {
        let name = format!("n{at}");
        [
            node(&name, 64),
            with(on(&name, pod(&name, 1)), json!({"metadata": {"ownerReferences": owner(&name)}})),
        ]
    };
    let mock = Mock::new((0..60).flat_map(with_pod).collect(), |_| None);
    let moves = |flags| {
        list(
            &mock.user.run(&format!("rebalance --live --usage none --format json{flags}"), 0).json()["moves"],
        )
        .len()
    };
    assert_eq!((moves(""), moves(" --apply --dry-run")), (59, 50));
}

#[test]
fn no_node_is_drained_for_one_that_is_yet_to_be_added() {
    let running = [("n1", "a"), ("n1", "b"), ("n2", "in-the-way"), ("n2", "anchor"), ("n4", "c")];
    let nodes = ["n1", "n2", "n3", "n4"].map(|name| node(name, 4));
    let mock =
        Mock::new([&nodes[..], &running.map(|(node, name)| on(node, pod(name, 1)))].concat(), |_| None);
    let moves = [("in-the-way", "n2", "n3"), ("a", "n1", "new"), ("b", "n1", "n2"), ("c", "n4", "n3")];
    let moves = moves.map(|(pod, from, to)| json!({"pod": pod, "from": from, "to": to, "wave": 1}));
    let steps = json!({"addedNodes": [{"name": "new", "allocatable": {"cpu": 4000}}], "moves": moves});
    for summary in [json!({"summary": {"freedNodes": ["n1", "n4"]}}), json!({})] {
        mock.user.save("plan.json", &plan(with(steps.clone(), summary)));
        let apply =
            mock.user.run("apply plan.json --dry-run --format json", 3).said("add them, and plan again");
        assert_eq!(apply.fates(), ["pointless", "unknown-node", "node-kept", "ready"]);
    }
}

#[test]
fn a_pod_that_leaves_does_not_keep_a_nominee_from_its_own_node() {
    let leaving =
        with(on("n1", pod("leaving", 1)), json!({"metadata": {"deletionTimestamp": "2999-01-01T00:00:00Z"}}));
    let nominee =
        with(ours(pod("a", 1)), json!({"spec": {"priority": 9}, "status": {"nominatedNodeName": "n1"}}));
    let mock = Mock::new(vec![node("n1", 4), leaving, nominee], |_| None);
    assert_eq!(mock.user.apply(&binding_all(&["a"]), 0), ["done"]);
}

#[test]
fn run_counts_bindings_that_no_watch_confirms_and_lists_again_when_its_watch_is_lost() {
    let mock = Mock::new(vec![node("n1", 4), ours(pod("a", 3))], |_| None);
    let run = mock.user.start("run --listen 127.0.0.1:0 --window 10ms");
    let bound = || {
        let mut names: Vec<String> =
            mock.requests("/binding").iter().map(|request| name_of(&request.body).into()).collect();
        names.sort();
        names
    };
    until("the first binding", || bound() == ["a"]);

    let too_large = mock.add(ours(pod("b", 3)));
    until("a watch", || mock.tell_pod_watch("ADDED", &too_large));
    until("its event", || !mock.requests("/events").is_empty());

    mock.add(ours(pod("c", 1)));
    mock.tell_pod_watch(
        "ERROR",
        &json!({"kind": "Status", "code": 410, "message": "too old resource version"}),
    );
    until("the pod that only a list shows", || bound().contains(&"c".into()));
    run.terminate().exits_with(0).said("lost the watch on pods");
    assert_eq!(bound(), ["a", "c"]);
}

#[test]
fn run_names_a_missing_permission_instead_of_idling() {
    for resource in ["leases/stowage", "v1/nodes"] {
        let mock = Mock::new(vec![], move |request| {
            refusal(403, "is forbidden").filter(|_| request.path.ends_with(resource))
        });
        mock.user.run("run --listen 127.0.0.1:0", 1).said("is forbidden");
    }
}
