//! What the scheduler has learnt since Kubernetes 1.34.

use serde_json::{Value, json};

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
        let declaring = |name| {
            node("n").replace(r#""status":{"#, &format!(r#""status":{{"declaredFeatures":["{name}"],"#))
        };
        assert_eq!(
            [feature, "Other"].map(|name| placed(&read(&[&declaring(name), &pod]))),
            [1, 0],
            "{feature}"
        );
    }
}

#[test]
fn a_pod_that_is_resized_as_a_whole_counts_the_larger_figure() {
    let refused = json!([{ "type": "PodResizePending", "reason": "Infeasible" }]);
    for (asked, conditions, counted) in [(1, json!([]), 3000), (5, json!([]), 5000), (5, refused, 3000)] {
        let spec =
            json!({ "nodeName": "n", "containers": [{}], "resources": { "requests": { "cpu": asked } } });
        let status = json!({ "allocatedResources": { "cpu": 2 }, "resources": { "requests": { "cpu": 3 } }, "conditions": conditions });
        let pod = json!({ "kind": "Pod", "metadata": { "name": "p" }, "spec": spec, "status": status });
        assert_eq!(request(&read(&[&node("n"), &pod.to_string()]), "p", "cpu"), counted);
    }
}

#[test]
fn a_driver_may_keep_pods_off_nodes_where_it_is_missing() {
    let storage = "{kind: StorageClass, metadata: {name: s}, provisioner: d, volumeBindingMode: WaitForFirstConsumer}
---
{kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: s, accessModes: [ReadWriteOnce]}}";
    let pod = pod(
        "p",
        json!({}),
        json!({ "volumes": [{ "name": "v", "persistentVolumeClaim": { "claimName": "c" } }] }),
    );
    for (prevents, on, drivers, fit) in [
        (true, "n", "[]", 0),
        (true, "other", "[{name: d}]", 0),
        (true, "n", "[{name: d}]", 1),
        (false, "n", "[]", 1),
    ] {
        let driver = format!(
            "{{kind: CSIDriver, metadata: {{name: d}}, spec: {{preventPodSchedulingIfMissing: {prevents}}}}}"
        );
        let registered = format!("{{kind: CSINode, metadata: {{name: {on}}}, spec: {{drivers: {drivers}}}}}");
        assert_eq!(placed(&read(&[&node("n"), storage, &driver, &registered, &pod])), fit, "{registered}");
    }
}

#[test]
fn a_workloads_template_needs_features_too() {
    let job = "{kind: Job, metadata: {name: j}, spec: {template: {spec: {hostNetwork: true, hostUsers: false,
        containers: [{restartPolicyRules: [{action: RestartAllContainers}]}]}}}}";
    assert_eq!(spec(&read(&[job]), "j-0").node_selector.requirements.len(), 2);
}

const CLASS: &str =
    "{kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}";

fn slice(node: &str, mut spec: Value) -> String {
    (spec["driver"], spec["nodeName"], spec["pool"]) = ("d".into(), node.into(), json!({ "name": node }));
    json!({ "kind": "ResourceSlice", "metadata": { "name": node }, "spec": spec }).to_string()
}

fn job(name: &str, pods: u32, spec: Value) -> String {
    let spec = json!({ "parallelism": pods, "template": { "spec": spec } });
    json!({ "kind": "Job", "metadata": { "name": name }, "spec": spec }).to_string()
}

/// How many of forty pods get devices, each with one such request.
fn served(objects: &[&str], mut request: Value, constraints: Value) -> usize {
    request["deviceClassName"] = "gpu".into();
    let devices = json!({ "requests": [{ "name": "r", "exactly": request }], "constraints": constraints });
    let template = json!({ "kind": "ResourceClaimTemplate", "metadata": { "name": "t" }, "spec": { "spec": { "devices": devices } } });
    let claims = json!([{ "name": "c", "resourceClaimTemplateName": "t" }]);
    let job = job("j", 40, json!({ "containers": [{}], "resourceClaims": claims }));
    placed(&read(&[&[&*node("n"), CLASS, &template.to_string(), &job], objects].concat()))
}

fn holding(mut result: Value) -> String {
    (result["driver"], result["pool"]) = ("d".into(), "n".into());
    let status = json!({ "allocation": { "devices": { "results": [result] } } });
    json!({ "kind": "ResourceClaim", "metadata": { "name": "held" }, "status": status }).to_string()
}

#[test]
fn tainted_devices_go_only_to_claims_that_tolerate_them() {
    let taints = |effect| json!([{ "key": "k", "effect": effect }]);
    let devices = json!([{ "name": "a", "taints": taints("NoExecute") }, { "name": "b", "taints": taints("None") }, { "name": "c" }]);
    let slice = slice("n", json!({ "devices": devices }));
    let tolerant = json!({ "tolerations": [{ "key": "k", "operator": "Exists" }] });
    for (selector, strict_fit) in [("{device: c}", 1), ("{}", 0), ("null", 2), ("{driver: other}", 2)] {
        let rule = format!(
            "{{kind: DeviceTaintRule, metadata: {{name: r}}, spec: {{deviceSelector: {selector}, taint: {{key: k, effect: NoSchedule}}}}}}"
        );
        let fit = [json!({}), tolerant.clone()].map(|request| served(&[&slice, &rule], request, json!([])));
        assert_eq!(fit, [strict_fit, 3], "{selector}");
    }
}

#[test]
fn partitions_last_as_long_as_their_cards_counters() {
    let slots = |slots: std::ops::Range<u32>| -> Value {
        slots.map(|at| (format!("s{at}"), json!({ "value": 1 }))).collect()
    };
    let (mut devices, mut sets) = (Vec::new(), Vec::new());
    for card in ["a", "b", "c", "d"] {
        sets.push(json!({ "name": card, "counters": slots(0..7) }));
        for taken in (0..7).map(|at| at..at + 1).chain([0..3, 3..6, 0..7]) {
            devices.push(json!({
                "name": format!("{card}-{}-{}", taken.start, taken.end),
                "attributes": { "size": { "int": taken.len() } },
                "consumesCounters": [{ "counterSet": card, "counters": slots(taken) }],
            }));
        }
    }
    let slice = slice("n", json!({ "devices": devices, "sharedCounters": sets }));
    let held = holding(json!({ "device": "a-0-3" }));
    for (size, fit) in [(1, 25), (3, 7), (7, 3)] {
        let selector = json!({ "cel": { "expression": format!("device.attributes['d'].size == {size}") } });
        assert_eq!(served(&[&slice, &held], json!({ "selectors": [selector] }), json!([])), fit, "{size}");
    }
}

#[test]
fn shares_of_a_device_are_rounded_by_its_policy() {
    let held = holding(json!({ "device": "a", "shareID": "1", "consumedCapacity": { "memory": "4Gi" } }));
    let range = json!({ "default": "6Gi", "validRange": { "min": "2Gi", "step": "2Gi", "max": "6Gi" } });
    let values = json!({ "default": "1Gi", "validValues": ["1Gi", "5Gi"] });
    for (policy, asked, fit) in [
        (&Value::Null, json!({ "memory": "3Gi" }), 4),
        (&Value::Null, json!({}), 0),
        (&Value::Null, json!({ "other": "1" }), 0),
        (&range, json!({ "memory": "1" }), 6),
        (&range, json!({ "d/memory": "3Gi" }), 3),
        (&range, json!({ "memory": "7Gi" }), 0),
        (&range, json!({}), 2),
        (&values, json!({ "memory": "2Gi" }), 2),
        (&values, json!({ "memory": "6Gi" }), 0),
    ] {
        let capacity = json!({ "memory": { "value": "16Gi", "requestPolicy": policy } });
        let slice = slice(
            "n",
            json!({ "devices": [{ "name": "a", "allowMultipleAllocations": true, "capacity": capacity }] }),
        );
        let request = json!({ "capacity": { "requests": asked } });
        assert_eq!(served(&[&slice, &held], request, json!([])), fit, "{policy} {asked}");
    }
}

#[test]
fn capacities_and_distinct_attributes_narrow_whole_devices() {
    let device = |name, numa, memory| json!({ "name": name, "attributes": { "numa": { "int": numa } }, "capacity": { "memory": { "value": memory } } });
    let slice = slice(
        "n",
        json!({ "devices": [device("a", 0, 8), device("b", 0, 8), device("c", 0, 8), device("d", 1, 4)] }),
    );
    assert_eq!(served(&[&slice], json!({ "capacity": { "requests": { "memory": 5 } } }), json!([])), 3);
    assert_eq!(served(&[&slice], json!({ "count": 2 }), json!([{ "distinctAttribute": "d/numa" }])), 1);
}

#[test]
fn an_extended_resource_comes_from_a_plugin_or_else_from_devices() {
    let devices = json!({ "devices": [{ "name": "a" }, { "name": "b" }, { "name": "c" }] });
    let (slice, held) = (slice("n", devices), holding(json!({ "device": "a" })));
    let with_plugin = node("m").replace("nvidia.com/gpu", "example.com/gpu");
    for (resource, other, fit) in [
        ("example.com/gpu", node("m"), 2),
        ("example.com/gpu", with_plugin.clone(), 4),
        ("deviceclass.resource.kubernetes.io/gpu", with_plugin, 2),
    ] {
        let job = job("j", 9, json!({ "containers": [{ "resources": { "limits": { resource: 1 } } }] }));
        assert_eq!(placed(&read(&[&node("n"), &other, CLASS, &slice, &held, &job])), fit, "{resource}");
    }
}
