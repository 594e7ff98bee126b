//! Pods that their own scheduler binds: by nomination, in the plan's order, and through the admission policy.

use serde_json::{Value, json};

use super::availability::cluster;
use super::lab::Lab;
use super::objects::*;
use super::user::until;

fn plan_and_apply(lab: &Lab) {
    lab.admin.run("plan --live --require-all -o plan.json", 0);
    let report = lab.admin.run("apply plan.json --yes --format json", 0).json();
    assert!(list(&report["steps"]).iter().all(|step| step["landed"] == step["to"]), "{report}");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_spread_with_a_least_number_of_domains_is_steered_whole() {
    let lab = Lab::up(&["--scheduler"]);
    lab.add_nodes(2, 4);
    let rule = json!({"maxSkew": 1, "minDomains": 2, "topologyKey": "kubernetes.io/hostname",
                      "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "w"}}});
    let spread = json!({"metadata": {"labels": {"app": "w"}}, "spec": {"topologySpreadConstraints": [rule]}});
    (0..4).for_each(|at| lab.create(with(gated(pod(&format!("w-{at}"), 1)), spread.clone())));
    plan_and_apply(&lab);
    assert_eq!(lab.census(), "n1:2 n2:2");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn devices_are_allocated_in_the_order_of_the_plan() {
    let lab = Lab::up(&["--scheduler"]);
    lab.add_nodes(12, 2);
    let create = |kind: &str, metadata: Value, spec: Value| {
        lab.create(
            json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}),
        );
    };
    create("DeviceClass", json!({"name": "gpu"}), json!({}));
    let device = |size| json!({"name": size, "attributes": {"size": {"string": size}}});
    let large = json!([{"cel": {"expression": "device.attributes['gpu.example.com'].size == 'large'"}}]);
    for node in (1..=12).map(|at| format!("n{at}")) {
        let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
        let slice = json!({"driver": "gpu.example.com", "nodeName": node, "pool": pool, "devices": (["large", "small"].map(device))});
        create("ResourceSlice", json!({"name": node}), slice);
        // A claim for any device takes the large one, if it comes first.
        for (name, selectors) in
            [(format!("any-{node}"), json!([])), (format!("large-{node}"), large.clone())]
        {
            let request = json!({"name": "r", "exactly": {"deviceClassName": "gpu", "selectors": selectors}});
            create(
                "ResourceClaim",
                json!({"namespace": "default", "name": name}),
                json!({"devices": {"requests": [request]}}),
            );
            let claims = json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}});
            lab.create(with(gated(pod(&name, 1)), claims));
        }
    }
    plan_and_apply(&lab);
    assert_eq!(lab.places().len(), 24);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_leader_is_bound_before_the_followers_that_wait_for_it_exist() {
    let lab = Lab::up(&[]);
    lab.add_nodes(1, 4);
    let exclusive = json!({"alpha.jobset.sigs.k8s.io/exclusive-topology": "kubernetes.io/hostname"});
    let job = json!({"parallelism": 2, "completions": 2, "template": ours(json!({"spec": spec(1)}))});
    let set = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "js", "annotations": exclusive},
        "spec": {"replicatedJobs": [{"name": "w", "template": {"spec": job}}]},
    });
    lab.admin.save("set.json", &set);
    lab.admin.run("plan --live set.json --require-all -o plan.json", 0);
    let member = |index: &str| {
        let labels = json!({
            "jobset.sigs.k8s.io/jobset-name": "js", "jobset.sigs.k8s.io/replicatedjob-name": "w",
            "jobset.sigs.k8s.io/job-index": "0", "batch.kubernetes.io/job-completion-index": index,
        });
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "js-w-0", "uid": "1", "controller": true});
        let metadata = json!({"labels": labels, "annotations": exclusive, "ownerReferences": [owner]});
        with(ours(pod(&format!("js-w-0-{index}-abcde"), 1)), json!({"metadata": metadata}))
    };
    lab.create(member("0"));
    let apply = lab.admin.start("apply plan.json --yes --wait 4m");
    until("the leader to be bound", || lab.census() == "n1:1");
    lab.create(member("1"));
    apply.exits_with(0).said("bound 2 pods");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn the_admission_policy_steers_what_no_taint_can_and_is_inert_without_its_mover() {
    let tolerant = |app| with(template(app, 1), json!({"spec": {"tolerations": [{"operator": "Exists"}]}}));
    let (lab, account) =
        cluster(&["--policies"], &[deployment(2, tolerant("api")), stateful_set(2, tolerant("db"))]);
    lab.deploy("steering");
    let labels = json!({"app.kubernetes.io/name": "stowage", "app.kubernetes.io/component": "rebalance"});
    let own =
        json!({"metadata": {"namespace": "stowage", "labels": labels}, "spec": {"schedulerName": "none"}});
    lab.create(with(pod("mover", 0), own));
    let mover = "/api/v1/namespaces/stowage/pods/mover";
    let set_ready = |ready: &str| {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": ready}]}});
        lab.api.call("PATCH", &format!("{mover}/status"), Some(&status));
    };
    let gates_pods_of = |owner: &str| {
        let announcement = json!({"metadata": {"annotations": {"stowage/moving-owners": "one two"}}});
        lab.api.call("PATCH", mover, Some(&announcement));
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "set", "uid": owner});
        let new = with(pod("new", 1), json!({"metadata": {"ownerReferences": [owner]}}));
        lab.api.call("POST", &format!("{PODS}?dryRun=All"), Some(&new))["spec"]["schedulingGates"].is_array()
    };
    set_ready("True");
    until("the policy to be in force", || gates_pods_of("two"));
    assert!(!gates_pods_of("three"));

    let (history, nodes) = (lab.history(), lab.items("/api/v1/nodes"));
    let rebalance =
        "rebalance --live --usage none --availability ignore --own-pod stowage/mover --apply --yes";
    account
        .run(rebalance, 0)
        .said("the admission policy is in force")
        .said("moved 4 of 4 pods (4 to the planned node)");
    assert_eq!(["api", "db"].map(|app| history.fewest_ready(app)), [2, 1]);
    assert_eq!(lab.items("/api/v1/nodes")[1..3], nodes[1..3], "nodes that stay in use get no write");

    set_ready("False");
    until("the policy to be inert", || !gates_pods_of("two"));
}
