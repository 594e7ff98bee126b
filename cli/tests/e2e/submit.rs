//! Whether "it fits" is true: kinds, changes, admission, and who binds the pods.

use serde_json::{Value, json};

use crate::harness::{Sandbox, column};
use crate::manifests::*;

#[test]
fn an_unknown_kind_cannot_be_told_unless_it_is_idle_or_comes_with_the_dump() {
    let cache = object("example.com/v1", "Cache", "c", json!({ "size": 3 }));
    ask(&[node("a", 4)], std::slice::from_ref(&cache))
        .exits(3)
        .says("Cannot tell")
        .says("Cache.example.com c");
    let quiet = ask(&[node("a", 4), stored(cache)], &[object("v1", "Service", "s", json!({}))]).exits(0);
    assert_eq!(quiet.stderr, "");
}

#[test]
fn the_manuals_row_describes_a_kind_and_keeps_no_secret() {
    let (sandbox, page) = (Sandbox::new(), include_str!("../../../docs/kinds.md"));
    sandbox.write("kinds.yaml", page.split("```yaml").nth(1).unwrap().split("```").next().unwrap());
    sandbox.write("node.json", node("a", 4).to_string());
    let cache = |more: &str| {
        let spec = format!(
            "{{resources: {{requests: {{cpu: 2}}}}, proxy: {{enabled: false}}, password: hunter2, {more}}}"
        );
        sandbox.write(
            "cache.yaml",
            format!("{{apiVersion: example.com/v1, kind: Cache, metadata: {{name: c}}, spec: {spec}}}")
                .replacen('{', "---\n{", 1),
        );
        sandbox.run("plan node.json cache.yaml --kinds kinds.yaml --require-all")
    };
    cache("").exits(3).says("Placed 2 of 3");
    cache("size: 1, plugins: [hunter2]").exits(3).says("its plugins may add sidecars");
    sandbox.run("snapshot node.json cache.yaml --kinds kinds.yaml -o c.snap").exits(0);
    assert!(!String::from_utf8_lossy(&std::fs::read(sandbox.path("c.snap")).unwrap()).contains("hunter2"));
    sandbox.run("plan c.snap").exits(1).says("--kinds");
    cache("size: 2").exits(0);
    sandbox.write("kinds.yaml", "- {kind: Cache, group: example.com, pods: [{replica: 1}]}");
    cache("").exits(1).says("kinds.yaml").says("row 1").says("replica");
}

#[test]
fn each_operators_kind_makes_its_pods() {
    let (two, template) = (json!({ "requests": { "cpu": 2, "memory": "1Gi" } }), json!({ "spec": spec(2) }));
    let ray = json!({ "headGroupSpec": { "template": template }, "workerGroupSpecs": [{ "replicas": 2, "template": template }] });
    let manager = json!({ "resource": { "cpu": 2, "memory": "2048m" } });
    let job = object("batch/v1", "Job", "j", json!({ "parallelism": 3, "template": template }));
    let steps = json!({ "name": "all", "steps": [[{ "template": "one", "withItems": [1, 2, 3] }]] });
    for (version, kind, spec) in [
        ("ray.io/v1", "RayService", json!({ "rayClusterConfig": ray })),
        ("argoproj.io/v1alpha1", "Rollout", json!({ "replicas": 3, "template": template })),
        (
            "argoproj.io/v1alpha1",
            "Workflow",
            json!({ "entrypoint": "all", "templates": [steps, { "name": "one", "container": { "resources": two } }] }),
        ),
        (
            "serving.kserve.io/v1beta1",
            "InferenceService",
            json!({ "predictor": { "minReplicas": 3, "sklearn": { "resources": two } } }),
        ),
        (
            "flink.apache.org/v1beta1",
            "FlinkDeployment",
            json!({ "jobManager": manager, "taskManager": manager, "job": { "parallelism": 2 } }),
        ),
        ("kafka.strimzi.io/v1", "KafkaConnect", json!({ "resources": two })),
        ("postgresql.cnpg.io/v1", "Cluster", json!({ "instances": 3, "resources": two })),
        ("monitoring.coreos.com/v1", "Prometheus", json!({ "shards": 3, "resources": two })),
        ("workload.codeflare.dev/v1beta2", "AppWrapper", json!({ "components": [{ "template": job }] })),
        (
            "sparkoperator.k8s.io/v1beta2",
            "ScheduledSparkApplication",
            json!({ "template": { "driver": { "cores": 2 }, "executor": { "cores": 2, "instances": 2 } } }),
        ),
    ] {
        let manifest = [object(version, kind, "x", spec)];
        ask(&[node("a", 7)], &manifest).exits(0).says("Placed all 3");
        ask(&[node("a", 5)], &manifest).exits(3).says("Placed 2 of 3");
    }
    let unsized_pool = object("postgresql.cnpg.io/v1", "Cluster", "db", json!({ "instances": 3 }));
    ask(&[node("a", 7)], &[unsized_pool]).exits(3).says("up to its operator");
}

#[test]
fn a_changed_deployment_needs_room_for_its_surge_and_for_its_last_pod() {
    let cluster = [
        node("a", 4),
        node("b", 3),
        pod("web-abc-x", "ReplicaSet", "a", spec(3)),
        pod("web-abc-y", "ReplicaSet", "b", spec(3)),
    ];
    let in_place =
        json!({ "spec": { "strategy": { "rollingUpdate": { "maxSurge": 0, "maxUnavailable": 1 } } } });
    ask(&cluster, &[web("Deployment", 2, spec(3))]).exits(0).says("no-room-to-surge");
    ask(&cluster, &[web("Deployment", 2, spec(2))]).exits(3);
    ask(&cluster, &[web("Deployment", 2, spec(1))]).exits(0).says("the rollout of Deployment default/web");
    ask(&cluster, &[with(web("Deployment", 2, spec(2)), in_place.clone())]).exits(0);
    ask(&cluster, &[with(web("Deployment", 2, spec(4)), in_place)]).exits(3);
    let reconfigured =
        json!({ "spec": { "template": { "metadata": { "annotations": { "checksum/config": "1" } } } } });
    ask(&cluster, &[with(web("Deployment", 2, spec(3)), reconfigured)]).exits(3);
}

#[test]
fn stateful_sets_and_daemon_sets_are_replaced_in_place() {
    for kind in ["StatefulSet", "DaemonSet"] {
        let cluster =
            [node("a", 2), node("b", 3), pod("web-0", kind, "a", spec(1)), pod("web-1", kind, "b", spec(1))];
        ask(&cluster, &[web(kind, 2, spec(2))]).exits(0);
        ask(&cluster, &[web(kind, 2, spec(3))]).exits(3);
    }
}

#[test]
fn autoscalers_set_the_least_and_stages_run_in_turn() {
    let target = json!({ "scaleTargetRef": { "kind": "Deployment", "name": "web" }, "minReplicas": 5, "maxReplicas": 9 });
    let scaled =
        [web("Deployment", 1, spec(1)), object("autoscaling/v2", "HorizontalPodAutoscaler", "h", target)];
    ask(&[node("a", 4)], &scaled).exits(3).says("Placed 4 of 5");

    let job = |name: &str, spec: Value| json!({ "name": name, "template": { "spec": { "template": { "spec": spec } } } });
    let after = |first: Value| {
        let second =
            with(job("train", spec(4)), json!({ "dependsOn": [{ "name": "fetch", "status": "Complete" }] }));
        [object(
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            "s",
            json!({ "replicatedJobs": [job("fetch", first), second] }),
        )]
    };
    ask(&[node("a", 4)], &after(spec(3))).exits(0);
    ask(&[node("a", 4)], &after(with(spec(3), json!({ "nodeSelector": { "disk": "ssd" } }))))
        .exits(3)
        .says("a stage of JobSet");
}

#[test]
fn what_the_api_server_refuses_does_not_fit() {
    let sized = |resources: Value| json!({ "containers": [{ "resources": resources }] });
    let level = |level| namespace(json!({ "labels": { "pod-security.kubernetes.io/enforce": level } }));
    let quota = |hard: Value| stored(object("v1", "ResourceQuota", "q", json!({ "hard": hard })));
    let mounts =
        with(spec(1), json!({ "volumes": [{ "name": "d", "persistentVolumeClaim": { "claimName": "d" } }] }));
    let claim = object(
        "v1",
        "PersistentVolumeClaim",
        "d",
        json!({ "resources": { "requests": { "storage": "2Gi" } } }),
    );
    for (setting, spec, cause) in [
        (level("privileged"), sized(json!({ "limits": { "nvidia.com/gpu": 0.5 } })), "not a whole number"),
        (level("privileged"), sized(json!({ "requests": { "nvidia.com/gpu": 1 } })), "needs an equal limit"),
        (
            level("privileged"),
            sized(json!({ "requests": { "cpu": 2 }, "limits": { "cpu": 1 } })),
            "above its limit",
        ),
        (level("baseline"), with(spec(1), json!({ "hostPID": true })), "forbids host namespaces"),
        (level("restricted"), spec(1), "runAsNonRoot"),
        (
            stored(object("scheduling.k8s.io/v1", "PriorityClass", "high", json!({}))),
            with(spec(1), json!({ "priorityClassName": "hihg" })),
            "no PriorityClass hihg",
        ),
        (quota(json!({ "count/deployments.apps": 0 })), spec(1), "count/deployments.apps"),
        (quota(json!({ "requests.storage": "1Gi" })), mounts, "requests.storage"),
    ] {
        ask(&[node("a", 4), setting], &[claim.clone(), web("Deployment", 1, spec)]).exits(3).says(cause);
    }
    let hardened = json!({
        "securityContext": { "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } },
        "containers": [{ "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } } }],
        "volumes": [{ "name": "a", "configMap": {} }, { "name": "b", "csi": {} }, { "name": "c", "emptyDir": {} }],
    });
    ask(
        &[node("a", 4), level("restricted"), quota(json!({ "count/deployments.apps": 1 }))],
        &[web("Deployment", 1, hardened)],
    )
    .exits(0);
}

#[test]
fn admission_adds_selectors_tolerations_and_proxies() {
    let confined =
        namespace(json!({ "annotations": { "openshift.io/node-selector": "kubernetes.io/hostname=a" } }));
    assert_eq!(
        nodes_of(&[node("a", 2), node("b", 9), confined], &[web("Deployment", 3, spec(1))], ""),
        ["a", "a"]
    );

    let tainted = with(
        node("a", 4),
        json!({ "spec": { "taints": [{ "key": "nvidia.com/gpu", "effect": "NoSchedule" }] } }),
    );
    let gpu = [web(
        "Deployment",
        1,
        json!({ "containers": [{ "resources": { "limits": { "nvidia.com/gpu": 1 } } }] }),
    )];
    ask(std::slice::from_ref(&tainted), &gpu).exits(3);
    ask(&[with(tainted, json!({ "status": { "nodeInfo": { "kubeletVersion": "v1.34.1-eks-1" } } }))], &gpu)
        .exits(0);

    let meshed = [node("a", 4), namespace(json!({ "labels": { "istio-injection": "enabled" } }))];
    let marked = |metadata: Value| {
        [with(web("Deployment", 4, spec(1)), json!({ "spec": { "template": { "metadata": metadata } } }))]
    };
    assert_eq!(nodes_of(&meshed, &marked(json!({})), "").len(), 3);
    assert_eq!(
        nodes_of(&meshed, &marked(json!({ "annotations": { "sidecar.istio.io/proxyCPU": "1" } })), "").len(),
        2
    );
    assert_eq!(
        nodes_of(&meshed, &marked(json!({ "labels": { "sidecar.istio.io/inject": "false" } })), "").len(),
        4
    );
}

#[test]
fn a_manifest_that_names_its_node_must_fit_there() {
    let cluster = [node("a", 4), node("b", 9), pod("web-0", "StatefulSet", "a", spec(3))];
    let pinned = |cpus| [object("v1", "Pod", "p", with(spec(cpus), json!({ "nodeName": "a" })))];
    ask(&cluster, &pinned(2)).exits(3);
    assert_eq!(nodes_of(&cluster, &pinned(1), ""), ["a"]);
}

#[test]
fn a_volume_that_attaches_to_one_node_keeps_its_pods_there() {
    let modes = json!({ "accessModes": ["ReadWriteOnce"] });
    let claim = object("v1", "PersistentVolumeClaim", "d", modes.clone());
    let bound = json!({ "metadata": { "annotations": { "pv.kubernetes.io/bind-completed": "yes" } }, "spec": { "volumeName": "v" } });
    let volume = object(
        "v1",
        "PersistentVolume",
        "v",
        with(modes, json!({ "csi": { "driver": "disk", "volumeHandle": "v" } })),
    );
    let mut cluster = vec![node("a", 4), node("b", 4), with(stored(claim.clone()), bound), volume];
    let mounts =
        with(spec(2), json!({ "volumes": [{ "name": "d", "persistentVolumeClaim": { "claimName": "d" } }] }));
    // The chart brings its claim again, which stays bound.
    let app = [claim, web("Deployment", 3, mounts)];
    let nodes = nodes_of(&cluster, &app, "");
    assert!(nodes.len() == 2 && nodes[0] == nodes[1], "{nodes:?}");
    assert_eq!(nodes_of(&cluster, &app, "--guards none").len(), 3);
    cluster.push(object("storage.k8s.io/v1", "CSIDriver", "disk", json!({ "attachRequired": false })));
    assert_eq!(nodes_of(&cluster, &app, "").len(), 3);
}

#[test]
fn a_pod_avoids_the_kubelet_that_rejected_its_twin_and_expects_their_use() {
    let rejected = |cpus| {
        with(
            pod("old", "Job", "a", spec(cpus)),
            json!({ "status": { "phase": "Failed", "reason": "TopologyAffinityError" } }),
        )
    };
    ask(&[node("a", 4), rejected(2), pod("new", "Job", "", spec(2))], &[])
        .exits(3)
        .says("kubelet has just rejected");
    ask(&[node("a", 4), rejected(3), pod("new", "Job", "", spec(2))], &[]).exits(0);

    let metrics = json!({
        "apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": { "name": "web-0" },
        "containers": [{ "usage": { "memory": "10Gi" } }],
    });
    let cluster = [node("a", 64), pod("web-0", "StatefulSet", "a", spec(1)), metrics];
    assert_eq!(nodes_of(&cluster, &[web("StatefulSet", 9, spec(1))], "").len(), 2);
}

#[test]
fn a_daemon_sets_pod_goes_before_more_pods_of_others() {
    let others = (0..3).map(|at| pod(&format!("job-{at}"), "Job", "", spec(1)));
    let cluster: Vec<_> = others.chain([node("a", 3), pod("logs", "DaemonSet", "", spec(2))]).collect();
    assert!(column(&run(&cluster, &[], "--format json").json()["bindings"], "pod").contains(&"logs"));
}

#[test]
fn a_plan_that_needs_packing_says_so() {
    let (cluster, large) = ([node("a", 8), node("b", 8)], |spec| object("v1", "Pod", "large", spec));
    ask(&cluster, &[web("Deployment", 2, spec(1)), large(spec(4))])
        .exits(0)
        .says("would likely place them all too");
    ask(&cluster, &[web("Deployment", 2, spec(1)), large(spec(8))]).exits(0).says("schedulerName: stowage");
    let ours = |cpus| with(spec(cpus), json!({ "schedulerName": "stowage" }));
    assert_eq!(ask(&cluster, &[web("Deployment", 2, ours(1)), large(ours(8))]).exits(0).stderr, "");
}

#[test]
fn no_binding_is_written_that_would_leave_a_claim_unbound() {
    let class = json!({ "kind": "StorageClass", "metadata": { "name": "late" }, "provisioner": "disk", "volumeBindingMode": "WaitForFirstConsumer" });
    let claim = stored(object("v1", "PersistentVolumeClaim", "d", json!({ "storageClassName": "late" })));
    let mounts =
        with(spec(1), json!({ "volumes": [{ "name": "d", "persistentVolumeClaim": { "claimName": "d" } }] }));
    let cluster =
        [node("a", 4), class, claim, pod("db", "Job", "", mounts), pod("plain", "Job", "", spec(1))];
    let written = run(&cluster, &[], "--format bindings").says("provision its volume").json();
    assert_eq!(written["items"].as_array().unwrap().len(), 1);
    assert_eq!(written["items"][0]["metadata"]["name"], "plain");
    assert_eq!(run(&cluster, &[], "--format bindings --gang").json()["items"], json!([]));
}
