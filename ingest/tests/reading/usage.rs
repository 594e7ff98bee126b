//! Metrics, `kubectl top`, and the kubelet's summary and configuration.

use serde_json::json;
use stowage_ingest::Reader;
use stowage_solver::model::Cluster;

use crate::support::*;

fn busy(usage: &str) -> Cluster {
    read(&[&node("n"), &pod("p", json!({}), json!({ "nodeName": "n" })), usage])
}

fn summary(node: &str, image_capacity: u64) -> String {
    let disk = |capacity| json!({ "capacityBytes": capacity, "availableBytes": 400, "usedBytes": 1 });
    let memory = json!({ "workingSetBytes": 28 * GIB });
    let pods = json!([{ "podRef": { "namespace": "default", "name": "p" }, "memory": { "workingSetBytes": 14 * GIB } }]);
    let node = json!({ "nodeName": node, "memory": memory, "fs": disk(1000), "runtime": { "imageFs": disk(image_capacity) } });
    json!({ "node": node, "pods": pods }).to_string()
}

#[test]
fn every_source_gives_a_nodes_use() {
    for usage in [
        "{kind: NodeMetrics, metadata: {name: n}, usage: {cpu: 5n, memory: 28Gi}}",
        "NAME   CPU(cores)   CPU(%)   MEMORY(bytes)   MEMORY(%)\nn   250m   3%   28672Mi   87%\nx  <unknown> <unknown> <unknown> <unknown>\n",
        "n   250m   3%   28672Mi   87%\n",
        &summary("n", 1000),
    ] {
        assert_eq!(busy(usage).nodes[0].usage.as_ref().unwrap().get("memory"), 28 * GIB, "{usage}");
    }
}

#[test]
fn every_source_gives_a_pods_use() {
    for usage in [
        "{kind: PodMetrics, metadata: {name: p}, containers: [{usage: {memory: 4Gi}}, {usage: {memory: 10Gi}}]}",
        "NAME  CPU(cores)  MEMORY(bytes)\np  1m  14336Mi\n",
        "NAMESPACE  POD  NAME  CPU(cores)  MEMORY(bytes)\ndefault  p  a  1m  4096Mi\ndefault  p  b  1m  10240Mi\n",
        &summary("n", 1000),
    ] {
        let cluster = busy(usage);
        assert_eq!(
            cluster.pods[0].details.as_ref().unwrap().usage.as_ref().unwrap().get("memory"),
            14 * GIB,
            "{usage}"
        );
        assert!(cluster.warnings.is_empty());
    }
}

#[test]
fn one_disk_has_the_stricter_threshold_and_two_have_their_own() {
    let shared = busy(&summary("n", 1000)).nodes[0].disk.clone().unwrap();
    assert_eq!((shared.available, shared.eviction_threshold, shared.images), (400, 150, None));
    let apart = busy(&summary("n", 2000)).nodes[0].disk.clone().unwrap();
    assert_eq!((apart.eviction_threshold, apart.images.unwrap().eviction_threshold), (100, 300));
}

#[test]
fn a_kubelet_configuration_is_for_the_node_in_its_name_or_else_for_all() {
    let mut reader = Reader::default();
    let config = |hard| json!({ "kubeletconfig": { "evictionHard": hard } }).to_string();
    for (name, text) in [
        ("nodes", [node("w-1"), node("w-10"), summary("w-1", 1000), summary("w-10", 1000)].concat()),
        ("dump/configz-w-10.json", config(json!({ "nodefs.available": "2.5%" }))),
        ("dump/configz.json", config(json!({ "imagefs.available": "70" }))),
    ] {
        reader.read(name, text.as_bytes()).unwrap();
    }
    let nodes = reader.finish().unwrap().nodes;
    assert_eq!(
        nodes.iter().map(|node| node.disk.as_ref().unwrap().eviction_threshold).collect::<Vec<_>>(),
        [70, 25]
    );
}

#[test]
fn usage_that_is_stale_or_partial_is_called_so() {
    let later = pod("p", json!({ "creationTimestamp": "2026-03-01T12:00:00Z" }), json!({}));
    let metrics = |time| {
        format!("{{kind: NodeMetrics, metadata: {{name: n}}, timestamp: '{time}', usage: {{memory: 1Gi}}}}")
    };
    assert_eq!(codes(&read(&[&node("n"), &later, &metrics("2026-03-01T09:00:00Z")])), ["usage-stale"]);
    assert_eq!(
        codes(&read(&[&node("n"), &node("m"), &later, &metrics("2026-03-01T11:59:00Z")])),
        ["usage-partial"]
    );
}
