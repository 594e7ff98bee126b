//! Each kind of workload, and workloads whose pods exist.

use serde_json::json;
use stowage_ingest::Reader;
use stowage_solver::model::PodId;

use crate::support::*;

#[test]
fn each_kind_makes_its_pods() {
    let ray = "headGroupSpec: {template: TEMPLATE},
        workerGroupSpecs: [{groupName: g, replicas: 9, maxReplicas: 1, numOfHosts: 2, template: TEMPLATE}]";
    for (kind, spec, names) in [
        ("Job", "parallelism: 5, completions: 2, template: TEMPLATE", "w-0 w-1"),
        ("CronJob", "jobTemplate: {spec: {parallelism: '2', template: TEMPLATE}}", "w-0 w-1"),
        ("Deployment", "template: TEMPLATE", "w-0"),
        ("Deployment", "replicas: 0, template: TEMPLATE", ""),
        ("DeploymentConfig", "replicas: 2, template: TEMPLATE", "w-0 w-1"),
        ("StatefulSet", "replicas: 2, ordinals: {start: 5}, template: TEMPLATE", "w-5 w-6"),
        ("ScaledJob", "maxReplicaCount: 2, jobTargetRef: {template: TEMPLATE}", "w-0 w-1"),
        (
            "JobSet",
            "replicatedJobs: [{name: r, replicas: 2, template: {spec: {template: TEMPLATE}}}]",
            "w-r-0 w-r-1",
        ),
        (
            "LeaderWorkerSet",
            "leaderWorkerTemplate: {size: 2, workerTemplate: TEMPLATE}",
            "w-leader-0 w-worker-0",
        ),
        (
            "PyTorchJob",
            "pytorchReplicaSpecs: {Worker: {template: TEMPLATE}, Master: {template: TEMPLATE}}",
            "w-master-0 w-worker-0",
        ),
        (
            "MPIJob",
            "mpiReplicaSpecs: {Launcher: {template: TEMPLATE}, Worker: {template: TEMPLATE}}",
            "w-launcher-0",
        ),
        ("RayCluster", ray, "w-head-0 w-g-0 w-g-1"),
        ("RayJob", &format!("rayClusterSpec: {{{ray}}}"), "w-head-0 w-g-0 w-g-1 w-submitter-0"),
        ("SparkApplication", "executor: {instances: 2}", "w-driver-0 w-executor-0 w-executor-1"),
    ] {
        let cluster = read(&[&format!("{{kind: {kind}, metadata: {{name: w}}, spec: {{{spec}}}}}")]);
        assert_eq!(pending(&cluster).join(" "), names, "{kind}");
    }
}

#[test]
fn spark_adds_its_overheads() {
    let cluster = read(&["{kind: SparkApplication, metadata: {name: s}, spec: {type: Python,
        sparkConf: {spark.executor.pyspark.memory: '100', spark.executor.cores: '3'},
        driver: {memory: 512M, cores: 2, coreRequest: 500m}, executor: {memory: 10g, gpu: {name: nvidia.com/gpu, quantity: 1}}}}"]);
    let size = |name| ["cpu", "memory", "nvidia.com/gpu"].map(|resource| request(&cluster, name, resource));
    assert_eq!(size("s-driver-0"), [500, (512 + 384) * MIB, 0]);
    assert_eq!(size("s-executor-0"), [3000, (10240 + 4096 + 100) * MIB, 1]);
}

#[test]
fn a_train_job_takes_its_template_from_its_runtime() {
    let job = "{kind: TrainJob, metadata: {name: t}, spec: {runtimeRef: {name: torch}, trainer: {resourcesPerNode: {requests: {memory: 1Gi}}}}}";
    let runtime = "{kind: ClusterTrainingRuntime, metadata: {name: torch}, spec: {mlPolicy: {numNodes: 2},
        template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: TEMPLATE}}}]}}}}";
    let cluster = read(&[job, runtime]);
    assert_eq!(pending(&cluster), ["t-node-0", "t-node-1"]);
    assert_eq!((request(&cluster, "t-node-1", "cpu"), request(&cluster, "t-node-1", "memory")), (1000, GIB));
    assert_eq!(codes(&read(&[job])), ["missing-runtime"]);
}

const WEB: &str = "{kind: Deployment, metadata: {name: web}, spec: {replicas: 3, template: TEMPLATE}}";

#[test]
fn only_the_pods_that_a_workload_lacks_are_added() {
    let replica = pod("web-7d9-x", owned_by("ReplicaSet", "web-7d9"), json!({ "nodeName": "n" }));
    let set = "{kind: ReplicaSet, metadata: {name: web-7d9, ownerReferences: [{kind: Deployment, name: web, controller: true}]},
        spec: {replicas: 3, template: TEMPLATE}}";
    assert_eq!(pending(&read(&[&node("n"), &replica, WEB])), ["web-0", "web-1"]);
    assert_eq!(pending(&read(&[&node("n"), set, WEB, &replica])), ["web-0", "web-1"]);
    let ordinal = pod("web-1", owned_by("StatefulSet", "web"), json!({ "nodeName": "n" }));
    assert_eq!(
        pending(&read(&[&node("n"), &ordinal, &WEB.replace("Deployment", "StatefulSet")])),
        ["web-0", "web-2"]
    );
}

#[test]
fn workloads_of_a_dump_make_no_pods_that_their_controllers_would_not() {
    let cluster = read(&["{kind: List, items: [
        {kind: CronJob, metadata: {name: nightly, uid: a}, spec: {jobTemplate: {spec: {template: TEMPLATE}}}},
        {kind: Job, metadata: {name: done, uid: b}, spec: {template: TEMPLATE}, status: {conditions: [{type: Complete, status: 'True'}]}},
        {kind: Deployment, metadata: {name: elsewhere, uid: c}, spec: {template: TEMPLATE}, status: {replicas: 1}}]}"]);
    assert_eq!((pending(&cluster), codes(&cluster)), (vec![], vec!["partial-dump"]));
}

#[test]
fn generated_names_do_not_collide() {
    let unnamed = "{kind: Pod, metadata: {generateName: web-}, spec: {containers: [{}]}}";
    assert_eq!(pending(&read(&[unnamed, unnamed, WEB])), ["web-0", "web-1", "web-2", "web-3", "web-4"]);
}

#[test]
fn new_copies_ignore_the_pods_that_exist() {
    let mut reader = Reader::default();
    let replica = pod("web-7d9-x", owned_by("ReplicaSet", "web-7d9"), json!({ "nodeName": "n" }));
    reader.read("dump", format!("{}{replica}", node("n")).as_bytes()).unwrap();
    reader.begin_new();
    reader.read("of", replica.as_bytes()).unwrap();
    reader.read("of", WEB.replace("TEMPLATE", TEMPLATE).as_bytes()).unwrap();
    let (cluster, new) = reader.finish_with_new().unwrap();
    assert_eq!(new, (1..5).map(PodId::new).collect::<Vec<_>>());
    assert_eq!(cluster.pending().collect::<Vec<_>>(), new);
}

#[test]
fn a_daemon_set_gives_one_shape_that_fits_any_node() {
    let term = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": ["n"] }] });
    let pin = json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } } });
    let running = pod("agent-x", owned_by("DaemonSet", "agent"), json!({ "nodeName": "n", "affinity": pin }));
    let object = "{kind: DaemonSet, metadata: {name: agent}, spec: {template: TEMPLATE}}";
    for inputs in [&[&*node("n"), &running][..], &[&node("n"), &running, object]] {
        let cluster = read(inputs);
        let [shape] = cluster.daemons[..] else { panic!("expected one DaemonSet") };
        assert_eq!(
            (cluster[shape].requests.get("cpu"), &cluster[cluster[shape].template].spec.node_affinity),
            (1000, &None)
        );
    }
}

#[test]
fn an_unknown_kind_is_named_only_if_it_holds_a_pod_template() {
    let cluster = read(&[
        "{apiVersion: example.com/v1, kind: Job, metadata: {name: x}, spec: {workers: [{template: TEMPLATE}]}}",
        "{apiVersion: longhorn.io/v1, kind: Node, metadata: {name: y}}",
    ]);
    assert_eq!((cluster.nodes.len(), codes(&cluster)), (0, vec!["unknown-kind"]));
    assert!(cluster.warnings[0].message.contains("Job.example.com x"));
}

#[test]
fn names_that_would_fill_the_memory_are_refused() {
    let name = "x".repeat(1000);
    let job = format!(
        "{{kind: Job, metadata: {{name: {name}}}, spec: {{parallelism: 999999, template: {TEMPLATE}}}}}"
    );
    assert!(refusal(job).contains("limited to 256 MiB"));
}
