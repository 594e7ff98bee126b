//! What the scheduler has learnt since Kubernetes 1.34.

use serde_json::json;

use crate::cards::placed;
use crate::support::*;

#[test]
fn a_pod_goes_only_where_the_features_that_it_needs_are_declared() {
    let restart = json!({ "restartPolicyRules": [{ "action": "RestartAllContainers" }] });
    let mount = json!({ "volumeMounts": [{ "name": "a" }, { "name": "b", "bindMountOptions": ["noexec"] }] });
    for (feature, spec) in [
        ("RestartAllContainersOnContainerExits", json!({ "initContainers": [restart] })),
        ("UserNamespacesHostNetworkSupport", json!({ "hostNetwork": true, "hostUsers": false })),
        ("VolumeBindMountOptions", json!({ "containers": [mount] })),
    ] {
        let pod = pod("p", json!({}), spec);
        let declaring = |name| node("n").replace(r#""status":{"#, &format!(r#""status":{{"declaredFeatures":["{name}"],"#));
        assert_eq!([feature, "Other"].map(|name| placed(&read(&[&declaring(name), &pod]))), [1, 0], "{feature}");
    }
}

#[test]
fn a_pod_that_is_resized_as_a_whole_counts_the_larger_figure() {
    let refused = json!([{ "type": "PodResizePending", "reason": "Infeasible" }]);
    for (asked, conditions, counted) in [(1, json!([]), 3000), (5, json!([]), 5000), (5, refused, 3000)] {
        let spec = json!({ "nodeName": "n", "containers": [{}], "resources": { "requests": { "cpu": asked } } });
        let status =
            json!({ "allocatedResources": { "cpu": 2 }, "resources": { "requests": { "cpu": 3 } }, "conditions": conditions });
        let pod = json!({ "kind": "Pod", "metadata": { "name": "p" }, "spec": spec, "status": status });
        assert_eq!(request(&read(&[&node("n"), &pod.to_string()]), "p", "cpu"), counted);
    }
}

#[test]
fn a_driver_may_keep_pods_off_nodes_where_it_is_missing() {
    let storage = "{kind: StorageClass, metadata: {name: s}, provisioner: d, volumeBindingMode: WaitForFirstConsumer}
---
{kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: s, accessModes: [ReadWriteOnce]}}";
    let pod = pod("p", json!({}), json!({ "volumes": [{ "name": "v", "persistentVolumeClaim": { "claimName": "c" } }] }));
    for (prevents, on, drivers, fit) in
        [(true, "n", "[]", 0), (true, "other", "[{name: d}]", 0), (true, "n", "[{name: d}]", 1), (false, "n", "[]", 1)]
    {
        let driver = format!("{{kind: CSIDriver, metadata: {{name: d}}, spec: {{preventPodSchedulingIfMissing: {prevents}}}}}");
        let registered = format!("{{kind: CSINode, metadata: {{name: {on}}}, spec: {{drivers: {drivers}}}}}");
        assert_eq!(placed(&read(&[&node("n"), storage, &driver, &registered, &pod])), fit, "{registered}");
    }
}
