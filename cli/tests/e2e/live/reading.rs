//! `--live`, against the mock API server.

use serde_json::{Value, json};

use super::mock::{Mock, Reply, Request, refusal};
use super::objects::*;

const GIB: u64 = 1 << 30;

/// `n1` is full with pods of later pages and another namespace, and `n2` is empty.
fn cluster() -> Vec<Value> {
    let elsewhere = |pod| with(pod, json!({"metadata": {"namespace": "other"}}));
    let running = ["a", "b", "c", "d"].map(|name| elsewhere(on("n1", pod(name, 1))));
    [vec![node("n1", 4), node("n2", 4), pod("new", 1), elsewhere(pod("theirs", 1))], running.into()].concat()
}

fn feasible(mock: &Mock, flags: &str) -> Value {
    mock.user.run(&format!("explain --live --format json{flags}"), 0).json()["pods"]["default/new"]["feasible"].take()
}

fn forbidding(resource: &'static str) -> impl Fn(&Request) -> Reply {
    move |request| refusal(403, "forbidden").filter(|_| request.path.ends_with(resource))
}

#[test]
fn every_command_that_takes_a_cluster_reads_a_live_one_and_writes_nothing() {
    let mock = Mock::new(cluster(), |_| None);
    mock.user.save("pod.json", &pod("copy", 1));
    for command in [
        "plan -o plan.json",
        "verify plan.json",
        "report plan.json -o plan.html",
        "explain",
        "rebalance",
        "snapshot -o c.snap",
    ] {
        mock.user.run(&format!("{command} --live"), 0);
    }
    assert_eq!(mock.user.run("capacity --live -n none --of pod.json --format json", 0).json()["fits"], 4);
    assert!(mock.requests("").iter().all(|request| request.method == "GET"));
}

#[test]
fn a_namespace_narrows_the_pending_pods_and_frees_no_room() {
    let mock = Mock::new(cluster(), |_| None);
    let plan = mock.user.run("plan --live -n default --format json", 0).json();
    assert_eq!((&plan["summary"]["pending"], &plan["bindings"][0]["node"]), (&json!(1), &json!("n2")));
    assert_eq!(mock.user.run("plan --live --format json", 0).json()["summary"]["pending"], 2);
}

#[test]
fn a_list_that_fails_or_expires_halfway_is_read_again() {
    let mock = Mock::new(cluster(), |request| match (&*request.path, request.repeats) {
        ("/api/v1/pods", 1) => refusal(503, "restarting"),
        ("/api/v1/pods", 2) => refusal(410, "the continue token is too old"),
        ("/api/v1/nodes", 0) => refusal(429, "slow down"),
        _ => None,
    });
    assert_eq!(feasible(&mock, ""), json!(["n2"]));
}

#[test]
fn without_all_pods_there_is_no_answer() {
    let forbidden = Mock::new(cluster(), forbidding("v1/pods"));
    forbidden.user.run("plan --live -n default", 1).said("cannot list all pods").said("emptier");
    let cut_short =
        Mock::new(cluster(), |request| (request.query.contains("continue=2")).then(|| (200, json!({}))));
    cut_short.user.run("snapshot --live -o c.snap", 1).said("not readable");
    assert!(!cut_short.user.path("c.snap").exists());
}

#[test]
fn a_missing_api_or_permission_is_named_with_its_effect() {
    let mock = Mock::new(cluster(), forbidding("poddisruptionbudgets"));
    let plan = mock.user.run("plan --live -o plan.json", 0);
    plan.said("no permission to list poddisruptionbudgets.policy, so moves are planned without budgets")
        .said(
            "no API to list nodes.metrics.k8s.io, so nodes without a kubelet summary are judged by requests",
        );
    assert!(
        list(&mock.user.load("plan.json")["warnings"])
            .iter()
            .any(|warning| warning["code"] == "permission-missing")
    );
}

#[test]
fn devices_are_not_offered_when_their_claims_cannot_be_read() {
    let dra = |kind, spec| json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": "gpu"}, "spec": spec});
    let pool = json!({"name": "n1", "generation": 1, "resourceSliceCount": 1});
    let wanted =
        json!({"spec": {"devices": {"requests": [{"name": "one", "exactly": {"deviceClassName": "gpu"}}]}}});
    let objects = vec![
        node("n1", 4),
        dra("DeviceClass", json!({})),
        dra(
            "ResourceSlice",
            json!({"driver": "gpu.example.com", "nodeName": "n1", "pool": pool, "devices": [{"name": "d0"}]}),
        ),
        with(dra("ResourceClaimTemplate", wanted), json!({"metadata": {"namespace": "default"}})),
    ];
    let claims = json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}});
    for (forbidden, status) in [("nothing", 0), ("resourceclaims", 3)] {
        let mock = Mock::new(objects.clone(), forbidding(forbidden));
        mock.user.save("job.json", &deployment(1, with(template("job", 1), claims.clone())));
        mock.user.run("plan --live job.json --require-all", status);
    }
}

fn summary(node: &str, memory_used: u64, disk_free: u64) -> Reply {
    let memory = json!({"workingSetBytes": memory_used * GIB, "availableBytes": (32 - memory_used) * GIB});
    let disk = json!({"capacityBytes": 100 * GIB, "availableBytes": disk_free * GIB});
    Some((
        200,
        json!({"node": {"nodeName": node, "memory": memory, "fs": disk, "runtime": {"imageFs": disk}}, "pods": []}),
    ))
}

#[test]
fn kubelets_and_metrics_keep_a_pod_off_nodes_that_are_fuller_than_they_look() {
    let mut hungry = pod("new", 1);
    hungry["spec"]["containers"][0]["resources"]["requests"]["memory"] = "8Gi".into();
    let nodes = ["fine", "memory", "disk", "strict", "silent"].map(|name| node(name, 4));
    let mock = Mock::new([&nodes[..], &[hungry]].concat(), |request| {
        match request.path.trim_start_matches("/api/v1/nodes/") {
            "fine/proxy/stats/summary" => summary("fine", 1, 30),
            "memory/proxy/stats/summary" => summary("memory", 28, 30),
            "disk/proxy/stats/summary" => summary("disk", 1, 17),
            "strict/proxy/stats/summary" => summary("strict", 1, 30),
            "strict/proxy/configz" => {
                Some((200, json!({"kubeletconfig": {"evictionHard": {"imagefs.available": "28%"}}})))
            }
            "silent/proxy/stats/summary" => refusal(503, "no route to host"),
            "/apis/metrics.k8s.io/v1beta1/nodes" => {
                let items =
                    [json!({"metadata": {"name": "silent"}, "usage": {"cpu": "1", "memory": "28Gi"}})];
                Some((
                    200,
                    json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "NodeMetricsList", "items": items}),
                ))
            }
            _ => None,
        }
    });
    let image = " --image-size example.com/app:1=5Gi";
    assert_eq!(feasible(&mock, image), json!(["fine"]));
    mock.user.run("plan --live", 0).said("kubelet summary of 1 of 5 nodes").said("no route to host");

    let asked = mock.requests("summary").len();
    assert_eq!(list(&feasible(&mock, " --usage metrics")).len(), 4);
    assert_eq!(list(&feasible(&mock, " --usage none")).len(), 5);
    assert_eq!(mock.requests("summary").len(), asked);
}

#[test]
fn a_kubeconfig_that_does_not_work_is_named_and_its_secrets_are_not() {
    let mock = Mock::new(cluster(), |_| refusal(401, "Unauthorized"));
    mock.user.run("plan --live", 1).said("Unauthorized");
    mock.user.run("plan --live --context typo", 1).said("typo");
    mock.user.run("plan --live --kubeconfig absent", 1).said("absent");
    std::fs::write(mock.user.path("broken"), "users:\n- user: {token: s3cret\n").unwrap();
    assert!(!mock.user.run("plan --live --kubeconfig broken", 1).stderr().contains("s3cret"));
}

#[test]
fn nothing_connects_without_being_asked_to() {
    let mock = Mock::new(cluster(), |_| None);
    mock.user.save("node.json", &node("n1", 4));
    mock.user.run("plan node.json", 0);
    mock.user.run("plan node.json --kubeconfig kubeconfig", 2).said("--live");
    mock.user.run("rebalance node.json --apply", 2).said("--live");
    assert!(mock.requests("").is_empty());
}
