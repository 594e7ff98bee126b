//! Queues decide before nodes do.

use serde_json::{Value, json};

use crate::harness::column;
use crate::manifests::*;

fn kueue(kind: &str, name: &str, spec: Value) -> Value {
    stored(object("kueue.x-k8s.io/v1beta2", kind, name, spec))
}

/// A resource group of CPU and plenty of memory, with these limits on the CPU of each flavor.
fn groups(flavors: &[(&str, Value)]) -> Value {
    let flavor = |(name, cpu): &(&str, Value)| {
        let resources =
            [with(json!({ "name": "cpu" }), cpu.clone()), json!({ "name": "memory", "nominalQuota": "1Ti" })];
        json!({ "name": name, "resources": resources })
    };
    json!([{ "coveredResources": ["cpu", "memory"], "flavors": flavors.iter().map(flavor).collect::<Vec<_>>() }])
}

/// A ClusterQueue in the cohort `all`, and a LocalQueue of the same name.
fn queue(name: &str, flavors: &[(&str, Value)]) -> [Value; 2] {
    let spec = json!({ "namespaceSelector": {}, "cohortName": "all", "resourceGroups": groups(flavors) });
    [kueue("ClusterQueue", name, spec), kueue("LocalQueue", name, json!({ "clusterQueue": name }))]
}

fn cohort_of(a: Value, b: Value) -> Vec<Value> {
    let base = [node("n", 64), kueue("ResourceFlavor", "f", json!({}))];
    base.into_iter().chain(queue("a", &[("f", a)])).chain(queue("b", &[("f", b)])).collect()
}

fn nominal(cpus: u32) -> Value {
    json!({ "nominalQuota": cpus })
}

fn job(name: &str, queue: &str, pods: u32, cpus: u32) -> Value {
    let job =
        object("batch/v1", "Job", name, json!({ "parallelism": pods, "template": { "spec": spec(cpus) } }));
    with(job, json!({ "metadata": { "labels": { "kueue.x-k8s.io/queue-name": queue } } }))
}

fn jobs(queue: &str, count: u32) -> Vec<Value> {
    (0..count).map(|at| job(&format!("{queue}{at}"), queue, 1, 1)).collect()
}

fn admitted(cluster: &[Value], queue: &str) -> usize {
    nodes_of(cluster, &jobs(queue, 30), "").len()
}

/// The figures are those of the examples in Kueue's pages on ClusterQueues and cohorts.
#[test]
fn a_cohort_lends_within_the_borrowing_and_lending_limits() {
    assert_eq!(admitted(&cohort_of(nominal(9), nominal(12)), "a"), 21);
    let limited = cohort_of(json!({ "nominalQuota": 9, "borrowingLimit": 1 }), nominal(12));
    assert_eq!((admitted(&limited, "a"), admitted(&limited, "b")), (10, 21));
    let stingy = cohort_of(nominal(9), json!({ "nominalQuota": 12, "lendingLimit": 1 }));
    assert_eq!((admitted(&stingy, "a"), admitted(&stingy, "b")), (10, 21));
    let mut pooled = cohort_of(nominal(0), nominal(0));
    pooled.push(kueue("Cohort", "all", json!({ "resourceGroups": groups(&[("f", nominal(12))]) })));
    assert_eq!(admitted(&pooled, "a"), 12);
}

#[test]
fn a_queues_own_jobs_get_its_quota_before_a_borrowers() {
    let manifests: Vec<_> = jobs("a", 30).into_iter().chain([job("own", "b", 1, 12)]).collect();
    let plan = run(&cohort_of(nominal(9), nominal(12)), &manifests, "--format json").json();
    let pods = column(&plan["bindings"], "pod");
    assert_eq!((pods.len(), pods.contains(&"own-0")), (10, true));
}

#[test]
fn admitted_workloads_use_up_the_quota() {
    let mut cluster = cohort_of(nominal(9), nominal(12));
    let assignment = json!({ "flavors": { "cpu": "f" }, "resourceUsage": { "cpu": "15" }, "count": 1 });
    let status =
        json!({ "status": { "admission": { "clusterQueue": "b", "podSetAssignments": [assignment] } } });
    cluster.push(with(kueue("Workload", "running", json!({})), status));
    assert_eq!(admitted(&cluster, "a"), 6);
}

#[test]
fn a_job_is_admitted_whole_and_a_refusal_gives_the_figures() {
    let cluster = cohort_of(json!({ "nominalQuota": 2, "borrowingLimit": 0 }), nominal(12));
    assert_eq!(nodes_of(&cluster, &[job("big", "a", 10, 2)], "").len(), 0);
    ask(&cluster, &[job("big", "a", 10, 2)]).exits(3).says("ClusterQueue a").says("20");
    ask(&cohort_of(nominal(2), nominal(12)), &[job("big", "a", 2, 2)]).exits(0).says("borrow");
}

#[test]
fn a_job_that_the_quota_admits_may_still_fit_on_no_node() {
    ask(&cohort_of(nominal(100), nominal(0)), &[job("wide", "a", 1, 80)])
        .exits(3)
        .says("it is the nodes that lack room");
}

#[test]
fn flavors_are_taken_in_order_with_their_nodes() {
    let labelled = |name| with(node(name, 64), json!({ "metadata": { "labels": { "type": name } } }));
    let flavor = |name| kueue("ResourceFlavor", name, json!({ "nodeLabels": { "type": name } }));
    let mut cluster = vec![labelled("steady"), labelled("spot"), flavor("steady"), flavor("spot")];
    cluster.extend(queue("a", &[("spot", nominal(2)), ("steady", nominal(2))]));
    assert_eq!(nodes_of(&cluster, &jobs("a", 3), ""), ["spot", "spot", "steady"]);
    assert_eq!(nodes_of(&cluster, &jobs("a", 9), "").len(), 4);
}

#[test]
fn a_stopped_queue_admits_nothing() {
    let mut cluster = cohort_of(nominal(9), nominal(12));
    cluster[2]["spec"]["stopPolicy"] = json!("Hold");
    ask(&cluster, &jobs("a", 1)).exits(3).says("ClusterQueue a is stopped");
}

#[test]
fn a_queue_that_the_input_lacks_draws_the_command_that_includes_it() {
    run(&[node("n", 4)], &jobs("a", 1), "").exits(0).says("kubectl get localqueues").says("[missing-queue]");
    let foreign = object("v1", "Pod", "p", with(spec(1), json!({ "schedulerName": "mystery" })));
    run(&[node("n", 4)], &[foreign], "").exits(0).says("[unknown-scheduler]");
}

#[test]
fn capacity_and_verify_keep_to_the_quota() {
    let sandbox = files(&cohort_of(nominal(9), nominal(12)), &jobs("a", 1));
    sandbox.run("capacity cluster.json --of app.json").exits(0).says("21");
    let sandbox = files(&cohort_of(nominal(9), nominal(12)), &jobs("a", 12));
    sandbox.run("plan cluster.json app.json -o plan.json").exits(0);
    sandbox.run("verify plan.json cluster.json app.json").exits(0);
    sandbox.write("cluster.json", files(&cohort_of(nominal(9), nominal(1)), &[]).read("cluster.json"));
    sandbox.run("verify plan.json cluster.json app.json").exits(3).says("quota");
}

/// Ten pods of one CPU and one GPU.
fn burst(scheduler: &str, metadata: Value) -> Vec<Value> {
    let mut spec = with(spec(1), json!({ "schedulerName": scheduler }));
    spec["containers"][0]["resources"]["limits"] = json!({ "nvidia.com/gpu": 1 });
    let pod =
        |at| with(object("v1", "Pod", &format!("p{at}"), spec.clone()), json!({ "metadata": metadata }));
    (0..10).map(pod).collect()
}

#[test]
fn a_volcano_queue_is_held_by_its_parent_and_may_be_closed() {
    let volcano = |name, spec| object("scheduling.volcano.sh/v1beta1", "Queue", name, spec);
    let mut cluster = vec![
        node("n", 64),
        volcano("org", json!({ "capability": { "cpu": 3 } })),
        volcano("team", json!({ "parent": "org", "capability": { "cpu": 5 } })),
    ];
    let pods = burst("volcano", json!({ "annotations": { "scheduling.volcano.sh/queue-name": "team" } }));
    assert_eq!(nodes_of(&cluster, &pods, "").len(), 3);
    cluster[2]["status"] = json!({ "state": "Closed" });
    assert_eq!(nodes_of(&cluster, &pods, "").len(), 0);
}

#[test]
fn a_kai_queue_holds_lasting_pods_to_its_quota_and_others_to_its_limit() {
    let open = json!({ "quota": -1, "limit": -1 });
    let resources =
        json!({ "resources": { "gpu": { "quota": 2, "limit": 5 }, "cpu": open, "memory": open } });
    let cluster = [node("n", 64), object("scheduling.run.ai/v2", "Queue", "team", resources)];
    for (kind, expected) in [("preemptible", 5), ("non-preemptible", 2)] {
        let labels =
            json!({ "labels": { "kai.scheduler/queue": "team", "kai.scheduler/preemptibility": kind } });
        assert_eq!(nodes_of(&cluster, &burst("kai-scheduler", labels), "").len(), expected);
    }
}

#[test]
fn yunikorn_is_read_from_its_configuration_and_from_namespaces() {
    let queues = "partitions: [{name: default, queues: [{name: root, queues: [{name: team, resources: {max: {vcore: 4}}}]}]}]";
    let config = with(
        object("v1", "ConfigMap", "yunikorn-configs", json!({})),
        json!({ "data": { "queues.yaml": queues } }),
    );
    let pods = burst("yunikorn", json!({ "labels": { "queue": "root.team" } }));
    assert_eq!(nodes_of(&[node("n", 64), config], &pods, "").len(), 4);
    let quota =
        namespace(json!({ "annotations": { "yunikorn.apache.org/namespace.quota": r#"{"cpu": "6"}"# } }));
    assert_eq!(nodes_of(&[node("n", 64), quota], &burst("yunikorn", json!({})), "").len(), 6);
}

#[test]
fn koordinator_has_elastic_quotas_and_keeps_a_reservation_for_its_owners() {
    let quota =
        object("scheduling.sigs.k8s.io/v1alpha1", "ElasticQuota", "team", json!({ "max": { "cpu": 3 } }));
    let member = json!({ "labels": { "quota.scheduling.koordinator.sh/name": "team" } });
    assert_eq!(nodes_of(&[node("n", 64), quota], &burst("koord-scheduler", member), "").len(), 3);

    let owners = json!([{ "labelSelector": { "matchLabels": { "app": "vip" } } }]);
    let spec = json!({ "template": { "spec": spec(6) }, "owners": owners, "allocateOnce": false });
    let status = json!({ "status": { "phase": "Available", "nodeName": "n", "allocatable": { "cpu": 6, "memory": "8Gi" } } });
    let cluster =
        [node("n", 8), with(object("scheduling.koordinator.sh/v1alpha1", "Reservation", "r", spec), status)];
    assert_eq!(nodes_of(&cluster, &burst("koord-scheduler", json!({})), "").len(), 2);
    assert!(
        nodes_of(&cluster, &burst("koord-scheduler", json!({ "labels": { "app": "vip" } })), "").len() > 2
    );
}

#[test]
fn making_room_lets_in_no_more_than_the_queue_allows() {
    let queue =
        object("scheduling.volcano.sh/v1beta1", "Queue", "default", json!({ "capability": { "cpu": 3 } }));
    let pending = burst("volcano", json!({})).into_iter().map(stored);
    let cluster: Vec<_> = pending.chain([node("n", 64), queue]).collect();
    let plan = files(&cluster, &[]).run("rebalance cluster.json --goal make-room --format json").json();
    assert_eq!(column(&plan["bindings"], "pod").len(), 3);
}
