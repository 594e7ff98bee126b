//! Small inputs, and questions about the cluster that they give.

use serde_json::{Value, json};
use stowage_ingest::{Error, ReadOptions, Reader};
use stowage_solver::model::{Cluster, PodId, PodSpec};

pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;
/// A pod template of one CPU, in YAML's flow style.
pub(crate) const TEMPLATE: &str = "{spec: {containers: [{resources: {requests: {cpu: 1}}}]}}";

/// Reads YAML documents, in which `TEMPLATE` stands for that constant, and checks on the way that
/// their snapshot gives the same cluster.
pub(crate) fn read(documents: &[&str]) -> Cluster {
    read_with(documents, ReadOptions::default())
}

pub(crate) fn read_with(documents: &[&str], options: ReadOptions) -> Cluster {
    let mut reader = Reader::new(options.clone());
    for document in documents {
        reader.read("input", document.replace("TEMPLATE", TEMPLATE).as_bytes()).unwrap();
    }
    let mut stored = Vec::new();
    reader.write_snapshot(&mut stored).unwrap();
    let cluster = reader.finish().unwrap();
    cluster.validate().unwrap();
    let mut reader = Reader::new(options);
    reader.read("snapshot", &stored[..]).unwrap();
    assert_eq!(reader.finish().unwrap(), cluster);
    cluster
}

pub(crate) fn read_bytes(bytes: impl AsRef<[u8]>) -> Result<Cluster, Error> {
    let mut reader = Reader::default();
    reader.read("input", bytes.as_ref())?;
    reader.finish()
}

pub(crate) fn refusal(bytes: impl AsRef<[u8]>) -> String {
    read_bytes(bytes).expect_err("the input should be refused").to_string()
}

pub(crate) fn node(name: &str) -> String {
    let allocatable = json!({ "cpu": "8", "memory": "32Gi", "pods": "110", "nvidia.com/gpu": "2" });
    json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name }, "status": { "allocatable": allocatable } })
        .to_string()
}

/// A pod of one CPU that exists, with `metadata` and `spec` added to its own.
pub(crate) fn pod(name: &str, mut metadata: Value, mut spec: Value) -> String {
    metadata["name"] = name.into();
    metadata["uid"] = format!("uid-{name}").into();
    if spec["containers"].is_null() {
        spec["containers"] = json!([{ "name": "main", "resources": { "requests": { "cpu": "1" } } }]);
    }
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }).to_string()
}

pub(crate) fn owned_by(kind: &str, name: &str) -> Value {
    json!({ "ownerReferences": [{ "kind": kind, "name": name, "controller": true }] })
}

pub(crate) fn id(cluster: &Cluster, name: &str) -> PodId {
    PodId::new(
        cluster.pods.iter().position(|pod| *pod.name == *name).unwrap_or_else(|| panic!("no pod {name}")),
    )
}

pub(crate) fn spec<'a>(cluster: &'a Cluster, name: &str) -> &'a PodSpec {
    &cluster.template_of(id(cluster, name)).spec
}

pub(crate) fn request(cluster: &Cluster, name: &str, resource: &str) -> u64 {
    cluster.shape_of(id(cluster, name)).requests.get(resource)
}

pub(crate) fn pending(cluster: &Cluster) -> Vec<&str> {
    cluster.pending().map(|pod| &*cluster[pod].name).collect()
}

pub(crate) fn codes(cluster: &Cluster) -> Vec<&str> {
    cluster.warnings.iter().map(|warning| &*warning.code).collect()
}
