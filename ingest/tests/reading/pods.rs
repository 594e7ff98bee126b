//! Quantities, requests, rules and repeats.

use std::sync::Arc;

use serde_json::json;
use stowage_ingest::parse_quantity;
use stowage_solver::model::{Amounts, Health, OwnerKind, PodVolume, Selector};

use crate::support::*;

#[test]
fn quantities_round_up_and_stop_at_the_largest() {
    for (resource, text, amount) in [
        ("cpu", "1.5", 1500),
        ("cpu", ".1", 100),
        ("cpu", "144965184n", 145),
        ("cpu", "1e-9", 1),
        ("memory", "1.5Gi", 3 << 29),
        ("memory", "40M", 40_000_000),
        ("memory", "1E", 10u64.pow(18)),
        ("memory", "1E3", 1000),
        ("memory", "512m", 1),
        ("memory", "+1k", 1000),
        ("memory", "-0", 0),
        ("memory", "99999999999999999999999Ei", Amounts::MAX),
        ("memory", "1e2000000000", Amounts::MAX),
        ("memory", "1.000000000000000000000000001", 2),
    ] {
        assert_eq!(parse_quantity(resource, text).unwrap(), amount, "{text}");
    }
    for text in ["", ".", "1.2.3", "Gi", "-1", "1K", "1,5", "1 Gi", "1e", "0x10"] {
        assert!(parse_quantity("memory", text).is_err(), "{text}");
    }
}

#[test]
fn a_wrong_quantity_is_refused_with_its_place_and_a_hint() {
    let manifest = "kind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n  - resources:\n      limits:\n        memory: 4GB\n";
    assert_eq!(
        refusal(manifest),
        "input: line 8: Pod `web`: spec.containers[0].resources.limits.memory: \
         `4GB` is not a quantity; write 4Gi (binary) or 4G (decimal)"
    );
    assert_eq!(codes(&read(&[&manifest.replace("4GB", "512m")])), ["millibytes"]);
    assert!(read(&[&manifest.replace("4GB", "1181116006400m")]).warnings.is_empty());
}

#[test]
fn requests_are_counted_as_the_kubelet_does() {
    let cpu = |cpu: &str| json!({ "name": "main", "resources": { "requests": { "cpu": cpu } } });
    let sidecar = json!({ "restartPolicy": "Always", "resources": { "limits": { "cpu": "2" } } });
    for (spec, millicores) in [
        (json!({ "containers": [cpu("1"), cpu("250m")], "overhead": { "cpu": "5m" } }), 1255),
        (json!({ "containers": [cpu("1")], "initContainers": [cpu("4"), sidecar] }), 4000),
        (json!({ "containers": [cpu("1")], "initContainers": [sidecar, cpu("4")] }), 6000),
        (json!({ "containers": [cpu("1")], "resources": { "requests": { "cpu": "3" } } }), 3000),
        (json!({ "containers": [cpu("1")], "resources": { "limits": { "cpu": "3" } } }), 1000),
        (json!({ "containers": [{}], "resources": { "limits": { "cpu": "3" } } }), 3000),
        (json!({ "containers": [{ "resources": { "requests": { "cpu": 0 }, "limits": { "cpu": 2 } } }] }), 0),
    ] {
        assert_eq!(request(&read(&[&pod("p", json!({}), spec.clone())]), "p", "cpu"), millicores, "{spec}");
    }
}

#[test]
fn a_resize_counts_the_largest_size_unless_it_is_infeasible() {
    let resizing =
        "{kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, resources: {requests: {cpu: 3}}}]},
        status: {phase: Running, conditions: [{type: PodResizePending, reason: REASON}],
          containerStatuses: [{name: c, resources: {requests: {cpu: 1}}, allocatedResources: {cpu: 2}}]}}";
    for (reason, millicores) in [("Deferred", 3000), ("Infeasible", 2000)] {
        assert_eq!(request(&read(&[&resizing.replace("REASON", reason)]), "p", "cpu"), millicores);
    }
}

#[test]
fn rules_gain_the_pods_namespace_labels_and_host_network() {
    let cluster = read(&["{kind: Pod, metadata: {name: p, namespace: ml, labels: {rev: 1.10}}, spec: {
        hostNetwork: true, containers: [{image: nginx, ports: [{containerPort: 80}]}],
        schedulingGates: [{name: stowage/plan}, {name: wait}],
        affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
          [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [rev, absent]}]}}}}"]);
    let spec = spec(&cluster, "p");
    assert_eq!(spec.pod_anti_affinity[0].selector, Selector::equals("rev", "1.10"));
    assert_eq!(spec.pod_anti_affinity[0].namespaces, ["ml".into()]);
    assert_eq!((spec.host_ports[0].port, &*spec.host_ports[0].protocol), (80, "TCP"));
    assert_eq!(spec.gates, ["wait".into()]);
    assert_eq!(spec.images, ["docker.io/library/nginx:latest".into()]);
}

#[test]
fn a_hard_rule_that_is_not_modelled_blocks_the_pod() {
    let affinity = json!({ "nodeAffinity": { "requiredDuringSchedulingRequiredDuringExecution": {} } });
    let cluster = read(&[&pod("p", json!({}), json!({ "affinity": affinity }))]);
    assert!(spec(&cluster, "p").blocked.as_deref().unwrap().contains("not modelled"));
}

#[test]
fn pods_that_differ_only_in_what_placement_ignores_share_a_shape() {
    let with_token = |name: &str| {
        let volumes = json!([{ "name": format!("token-{name}"), "projected": {} }]);
        pod(name, json!({ "annotations": { "note": name } }), json!({ "volumes": volumes }))
    };
    let labelled = pod("c", json!({ "labels": { "index": "2" } }), json!({}));
    let cluster = read(&[&with_token("a"), &with_token("b"), &labelled]);
    assert_eq!(cluster.pods[0].shape, cluster.pods[1].shape);
    assert!(Arc::ptr_eq(&cluster.templates[0].spec, &cluster.templates[1].spec));
}

#[test]
fn an_object_met_twice_counts_once_and_a_binding_stands() {
    let (bound, unbound) = (pod("p", json!({}), json!({ "nodeName": "n" })), pod("p", json!({}), json!({})));
    let manifest = "{kind: Pod, metadata: {name: p}, spec: {containers: [{}]}}";
    for inputs in [[&*bound, &*unbound], [&*unbound, &*bound], [&*bound, manifest], [manifest, &*bound]] {
        let cluster = read(&[&node("n"), inputs[0], &node("n"), inputs[1]]);
        assert_eq!((cluster.nodes.len(), cluster.pods.len(), pending(&cluster).len()), (1, 1, 0));
    }
}

#[test]
fn finished_pods_and_pods_on_unknown_nodes_are_left_out() {
    let finished = "{kind: Pod, metadata: {name: done}, spec: {nodeName: n}, status: {phase: Succeeded}}";
    let lost = |name| pod(name, json!({}), json!({ "nodeName": "gone" }));
    let cluster = read(&[&node("n"), finished, &lost("a"), &lost("b")]);
    assert!(cluster.pods.is_empty());
    assert_eq!((codes(&cluster), cluster.warnings[0].count), (vec!["unknown-node"], 2));
}

#[test]
fn a_node_has_its_worst_condition_and_no_invented_capacity() {
    let cluster = read(&["{kind: Node, metadata: {name: n}, status: {capacity: {cpu: 4}, conditions:
        [{type: MemoryPressure, status: 'True'}, {type: Ready, status: Unknown}]}}"]);
    assert_eq!(
        (cluster.nodes[0].health, &cluster.nodes[0].allocatable),
        (Health::NotReady, &Amounts::default())
    );
    assert_eq!(codes(&cluster), ["no-allocatable"]);
}

#[test]
fn what_keeps_a_pod_in_place_is_read() {
    let annotated = |name, key: &str, value: &str| {
        let volumes = json!([{ "name": "scratch", "emptyDir": {} }, { "name": "shm", "emptyDir": { "medium": "Memory" } }]);
        pod(name, json!({ "annotations": { key: value } }), json!({ "volumes": volumes }))
    };
    let cluster = read(&[
        &annotated("timed", "karpenter.sh/do-not-disrupt", "1h30m"),
        &annotated(
            "agreed",
            "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
            "other, scratch",
        ),
        &annotated("mirror", "kubernetes.io/config.mirror", "hash"),
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {}}, status: {disruptionsAllowed: 2}}",
    ]);
    assert_eq!(
        (spec(&cluster, "timed").opt_out_seconds, spec(&cluster, "timed").local_data),
        (Some(5400), true)
    );
    assert!(!spec(&cluster, "agreed").local_data);
    assert_eq!(cluster.template_of(id(&cluster, "mirror")).owner.as_ref().unwrap().kind, OwnerKind::Node);
    let budget = &cluster.disruption_budgets[0];
    assert_eq!((&budget.selector, budget.disruptions_allowed), (&Selector::default(), 2));
}

#[test]
fn claims_without_any_volumes_in_the_input_get_one_message() {
    let claiming = |name| {
        pod(name, json!({}), json!({ "volumes": [{ "persistentVolumeClaim": { "claimName": name } }] }))
    };
    let cluster = read(&[&claiming("a"), &claiming("b")]);
    assert_eq!(spec(&cluster, "a").volumes, [PodVolume::Claim("a".into())]);
    assert_eq!(codes(&cluster), ["no-volumes"]);
    assert!(cluster.warnings[0].message.contains("kubectl get pv,pvc"));
}

#[test]
fn steering_pins_a_pod_only_until_it_is_bound() {
    let term = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": ["n"] }] });
    let required =
        json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } });
    let pinned = |name, annotations, node| {
        let spec = json!({ "nodeName": node, "affinity": { "nodeAffinity": required } });
        pod(name, json!({ "annotations": annotations }), spec)
    };
    let cluster = read(&[
        &node("n"),
        &pinned("bound", json!({ "stowage/node": "n" }), "n"),
        &pinned("waiting", json!({ "stowage/node": "n" }), ""),
        &pinned("by-its-owner", json!({}), "n"),
    ]);
    let is_pinned = |name| spec(&cluster, name).node_affinity.is_some();
    assert_eq!(["bound", "waiting", "by-its-owner"].map(is_pinned), [false, true, true]);
}

#[test]
fn a_pod_waits_while_its_status_names_the_claim_of_another() {
    let waiting = |name: &str| {
        format!(
            "{{kind: Pod, metadata: {{name: {name}, uid: {name}}}, spec: {{containers: [{{name: c}}],
            resourceClaims: [{{name: gpu, resourceClaimTemplateName: t}}]}},
            status: {{resourceClaimStatuses: [{{name: gpu, resourceClaimName: made}}]}}}}"
        )
    };
    let claim =
        "{kind: ResourceClaim, metadata: {name: made, ownerReferences: [{uid: a, controller: true}]}}";
    let cluster = read(&[claim, &waiting("a"), &waiting("b")]);
    assert_eq!(spec(&cluster, "a").blocked, None);
    assert_eq!(spec(&cluster, "b").blocked.as_deref(), Some("ResourceClaim made was not made for it"));
}
