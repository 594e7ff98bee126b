//! Bindings, on the real API server.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::lab::Lab;
use super::objects::*;
use super::user::until;

fn planned_places(plan: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    list(&plan["bindings"]).iter().map(|binding| (text(&binding["pod"]), text(&binding["node"]))).collect()
}

fn assert_as_planned(lab: &Lab, plan: &Value) {
    let (planned, mut places) = (planned_places(plan), lab.places());
    places.retain(|pod, _| planned.contains_key(pod));
    assert!(!planned.is_empty() && places == planned);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn every_pod_reaches_its_planned_node_once_the_plan_is_confirmed() {
    let lab = Lab::up(&[]);
    lab.load_workload("burst --nodes 30 --pods 300");
    let before = lab.places();
    lab.admin.run("snapshot --live -o cluster.snap", 0).said("300 pending");
    lab.admin.run("plan --live --effort fast --require-all -o plan.json", 0).said("metrics.k8s.io");
    let plan = lab.admin.load("plan.json");
    assert_eq!(lab.admin.run("plan cluster.snap --effort fast --format json", 0).json(), plan);

    lab.admin.run("verify plan.json --live", 0);
    lab.admin.run("apply plan.json --dry-run", 0).said("would bind 300 pods");
    lab.admin.run("apply plan.json", 3).said("nothing was changed");
    lab.admin.start("apply plan.json").answering("n\n").exits_with(3);
    assert_eq!(lab.places(), before);

    lab.admin.start("apply plan.json").answering("y\n").exits_with(0).said("bound 300 pods");
    assert_as_planned(&lab, &plan);
    assert_eq!(lab.admin.apply(&plan, 0), ["already-done"; 300]);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_killed_apply_is_finished_by_the_next() {
    let lab = Lab::up(&[]);
    lab.load_workload("burst --nodes 50 --pods 1500 --coupled 0.3");
    lab.admin.run("plan --live --effort fast -o plan.json", 0);
    let plan = lab.admin.load("plan.json");
    let first_try = lab.admin.start("apply plan.json --yes --concurrency 1");
    until("some bindings", || node_of(&lab.pod(plan["bindings"][50]["pod"].as_str().unwrap())).is_some());
    drop(first_try);

    let fates = lab.admin.apply(&plan, 0);
    let count = |fate| fates.iter().filter(|found| *found == fate).count();
    assert!(count("already-done") > 50 && count("done") > 0);
    assert_as_planned(&lab, &plan);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn stale_steps_are_reported_and_the_others_taken() {
    let lab = Lab::up(&[]);
    lab.add_nodes(3, 4);
    let steps = [
        ("crowded", "n1"),
        ("recreated", "n2"),
        ("deleted", "n2"),
        ("taken", "n2"),
        ("lost", "n9"),
        ("fine", "n2"),
    ];
    let binding = |(name, node)| {
        lab.create(pod(name, 1));
        json!({"pod": name, "uid": lab.pod(name)["metadata"]["uid"], "node": node})
    };
    let plan = plan(json!({"bindings": steps.map(binding)}));
    lab.create(on("n1", pod("intruder", 4)));
    ["recreated", "deleted"].into_iter().for_each(|name| lab.delete_pod(name));
    lab.create(pod("recreated", 1));
    lab.api.call(
        "POST",
        &format!("{PODS}/taken/binding"),
        Some(&json!({"metadata": {"name": "taken"}, "target": {"name": "n3"}})),
    );

    assert_eq!(
        lab.admin.apply(&plan, 3),
        ["invalid", "recreated", "gone", "elsewhere", "unknown-node", "done"]
    );
    assert_eq!(lab.places().into_keys().collect::<Vec<_>>(), ["fine", "intruder", "taken"]);
    lab.admin.run("apply plan.json --yes", 3).said("default/recreated: stale: the pod was recreated");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_gang_with_a_stale_member_gets_no_binding() {
    let lab = Lab::up(&[]);
    lab.add_nodes(3, 4);
    ["a", "b", "c"].into_iter().for_each(|name| lab.create(in_gang(3, pod(name, 3))));
    lab.admin.run("plan --live --require-all -o plan.json", 0);
    let plan = lab.admin.load("plan.json");
    lab.create(on("n3", pod("intruder", 2)));
    lab.admin.apply(&plan, 3);
    assert_eq!(lab.census(), "n3:1");

    lab.delete_pod("intruder");
    assert_eq!(lab.admin.apply(&plan, 0), ["done"; 3]);
    assert_as_planned(&lab, &plan);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn pods_planned_from_manifests_are_matched_once_their_controllers_make_them() {
    let lab = Lab::up(&["--controllers"]).with_kubelet();
    lab.add_nodes(4, 4);
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": "default", "name": "train"},
        "spec": {"completionMode": "Indexed", "completions": 3, "parallelism": 3,
                 "template": with(template("train", 3), json!({"spec": {"restartPolicy": "Never"}}))},
    });
    // Its second pod is only made once the first is ready.
    let set = with(deployment(2, template("db", 1)), json!({"kind": "StatefulSet"}));
    let workloads = [job, set, deployment(4, template("web", 1))];
    lab.admin.save("workloads.json", &json!({"apiVersion": "v1", "kind": "List", "items": workloads}));
    lab.admin.run("plan --live workloads.json --require-all -o plan.json", 0);
    let planned = planned_places(&lab.admin.load("plan.json"));
    assert_eq!(lab.admin.run("apply plan.json --yes --wait 0s --format json", 3).fates(), ["not-created"; 9]);

    let apply = lab.admin.start("apply plan.json --yes --wait 4m --format json");
    apply.says("waiting for the pods");
    workloads.into_iter().for_each(|workload| lab.create(workload));
    assert_eq!(apply.exits_with(0).fates(), ["done"; 9]);
    let mut real = BTreeMap::new();
    for pod in lab.pods() {
        let entry = pod["metadata"]["annotations"]["stowage/planned-as"].as_str().unwrap();
        assert!(name_of(&pod).starts_with(if entry.starts_with("web") { "web" } else { entry }));
        real.insert(entry.to_owned(), node_of(&pod).unwrap().to_owned());
    }
    assert_eq!(real, planned);
    assert_eq!(lab.admin.run("apply plan.json --yes --format json", 0).fates(), ["already-done"; 9]);
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn a_pod_with_an_unbound_volume_is_steered_if_it_has_the_gate_and_refused_if_not() {
    let lab = Lab::up(&["--controllers", "--scheduler"]);
    lab.add_nodes(3, 4);
    lab.create(json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"},
        "provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer",
    }));
    let with_volume = |name: &str| {
        let (class, size) = (
            json!({"storageClassName": "late", "accessModes": ["ReadWriteOnce"]}),
            json!({"storage": "1Gi"}),
        );
        let volume = with(class.clone(), json!({"capacity": size, "hostPath": {"path": "/data"}}));
        lab.create(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}));
        let path = format!("/api/v1/persistentvolumes/{name}");
        until("the volume", || lab.api.call("GET", &path, None)["status"]["phase"] == "Available");
        let (metadata, claim) = (
            json!({"namespace": "default", "name": name}),
            with(class, json!({"resources": {"requests": size}})),
        );
        lab.create(
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim}),
        );
        with(
            pod(name, 1),
            json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}}),
        )
    };
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    lab.create(with(
        gated(with_volume("steered")),
        json!({"spec": {"affinity": {"nodeAffinity": required}}}),
    ));
    lab.create(ours(with_volume("ungated")));
    lab.create(ours(gated(pod("both", 1))));
    // The scheduler would choose any node but this one.
    lab.create(on("n2", pod("ballast", 1)));

    let plan = plan(
        json!({"bindings": (["steered", "ungated", "both"].map(|name| json!({"pod": name, "node": "n2"})))}),
    );
    assert_eq!(lab.admin.apply(&plan, 3), ["done", "needs-scheduler", "done"]);
    until("the scheduler to finish", || lab.census() == "n2:3");
    let claim = lab.api.call("GET", "/api/v1/namespaces/default/persistentvolumeclaims/steered", None);
    assert!(claim["spec"]["volumeName"].is_string());
    lab.admin
        .run("apply plan.json --yes", 3)
        .said("2 steps already done")
        .said("scheduling gate stowage/plan");
}
