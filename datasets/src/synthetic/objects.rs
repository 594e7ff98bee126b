//! The pieces of Kubernetes objects that all generated clusters share.

use serde_json::{Value, json};

pub(super) const APP: &str = "app";
pub(super) const HOST: &str = "kubernetes.io/hostname";
pub(super) const ZONE: &str = "topology.kubernetes.io/zone";
pub(super) const RACK: &str = "example.com/rack";
pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const ZONES: usize = 3;
pub(super) const NODES_IN_RACK: usize = 16;

const DISK_DRIVER: &str = "disk.csi.example.com";
const STORAGE_API: &str = "storage.k8s.io/v1";

/// `fields` with a type and a name. The namespace is empty for a kind that has none.
pub(super) fn object(api: &str, kind: &str, namespace: &str, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"], fields["metadata"]["name"]) =
        (api.into(), kind.into(), name.into());
    if !namespace.is_empty() {
        fields["metadata"]["namespace"] = namespace.into();
    }
    fields
}

pub(super) fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name, json!({}))
}

pub(super) fn quantities(millicores: u64, mib: u64) -> Value {
    json!({"cpu": format!("{millicores}m"), "memory": format!("{mib}Mi")})
}

fn ready() -> Value {
    json!([{"type": "Ready", "status": "True"}])
}

pub(super) fn node_name(node: usize) -> String {
    format!("node-{node:06}")
}

pub(super) fn zone_name(zone: usize) -> String {
    format!("zone-{zone}")
}

pub(super) fn node(at: usize, zone: usize, mut size: Value, slots: u64) -> Value {
    size["pods"] = slots.to_string().into();
    let labels = json!({HOST: node_name(at), ZONE: zone_name(zone), "kubernetes.io/os": "linux"});
    let status = json!({"allocatable": size, "capacity": size, "conditions": ready()});
    object(
        "v1",
        "Node",
        "",
        &node_name(at),
        json!({"metadata": {"labels": labels}, "spec": {}, "status": status}),
    )
}

/// Whole racks go to the zones in turn.
pub(super) fn zone_of_racked(node: usize) -> usize {
    node / NODES_IN_RACK % ZONES
}

pub(super) fn racked_node(at: usize, size: Value, slots: u64) -> Value {
    let mut node = node(at, zone_of_racked(at), size, slots);
    node["metadata"]["labels"][RACK] = format!("rack-{:05}", at / NODES_IN_RACK).into();
    node
}

pub(super) fn set_price(node: &mut Value, instance_type: &str, price: f64) {
    let labels = &mut node["metadata"]["labels"];
    labels["node.kubernetes.io/instance-type"] = instance_type.into();
    labels["stowage/price"] = price.to_string().into();
}

pub(super) fn template(app: &str, requests: Value) -> Value {
    let container =
        json!({"name": "main", "image": "example.com/work:1", "resources": {"requests": requests}});
    json!({"metadata": {"labels": {APP: app}}, "spec": {"containers": [container]}})
}

/// The pod of a template, running if it has a node.
pub(super) fn pod(template: Value, namespace: &str, name: &str, node: Option<usize>) -> Value {
    let mut pod = object("v1", "Pod", namespace, name, template);
    pod["status"] = json!({"phase": "Pending"});
    if let Some(node) = node {
        pod["spec"]["nodeName"] = node_name(node).into();
        pod["status"] = json!({"phase": "Running", "conditions": ready()});
    }
    pod
}

pub(super) fn set_controller(pod: &mut Value, kind: &str, name: &str) {
    let api = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": api, "kind": kind, "name": name, "uid": name, "controller": true}]);
}

fn pods_of(app: &str) -> Value {
    json!({"matchLabels": {APP: app}})
}

/// A term of pod affinity or anti-affinity.
pub(super) fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": pods_of(app), "topologyKey": key})
}

pub(super) fn spread(app: &str, key: &str, max_skew: u32, when_unsatisfiable: &str) -> Value {
    let mut spread = term(app, key);
    (spread["maxSkew"], spread["whenUnsatisfiable"]) = (max_skew.into(), when_unsatisfiable.into());
    spread
}

/// A node selector for one value of a label.
pub(super) fn confined_to(key: &str, value: &str) -> Value {
    json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]})
}

/// A disruption budget over `pods` healthy pods, which lets `allowed` of them go.
pub(super) fn budget(namespace: &str, app: &str, pods: usize, allowed: usize) -> Value {
    let fields = json!({
        "metadata": {"generation": 1},
        "spec": {"maxUnavailable": allowed, "selector": pods_of(app)},
        "status": {
            "observedGeneration": 1, "disruptionsAllowed": allowed,
            "expectedPods": pods, "currentHealthy": pods, "desiredHealthy": pods - allowed,
        },
    });
    object("policy/v1", "PodDisruptionBudget", namespace, app, fields)
}

/// A storage class.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    /// Disks inside the nodes.
    Local,
    /// Disks that a CSI driver makes in a zone, and attaches to a node.
    Zonal,
}

impl Storage {
    fn name(self) -> &'static str {
        if self == Self::Local { "local" } else { "disk" }
    }

    pub(super) fn class(self) -> Value {
        let provisioner = if self == Self::Local { "kubernetes.io/no-provisioner" } else { DISK_DRIVER };
        let fields = json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
        object(STORAGE_API, "StorageClass", "", self.name(), fields)
    }

    /// A free volume that the node can reach.
    pub(super) fn volume(self, name: &str, gib: u64, node: usize, zone: usize) -> Value {
        let mut spec = json!({
            "accessModes": ["ReadWriteOnce"], "storageClassName": self.name(),
            "capacity": {"storage": format!("{gib}Gi")},
        });
        if self == Self::Local {
            spec["local"] = json!({"path": format!("/mnt/{name}")});
            spec["nodeAffinity"]["required"] = confined_to(HOST, &node_name(node));
        } else {
            spec["csi"] = json!({"driver": DISK_DRIVER, "volumeHandle": name});
            spec["nodeAffinity"]["required"] = confined_to(ZONE, &zone_name(zone));
        }
        object("v1", "PersistentVolume", "", name, json!({"spec": spec, "status": {"phase": "Available"}}))
    }

    /// Gives the pod an unbound claim of this name.
    pub(super) fn claim(self, pod: &mut Value, namespace: &str, name: &str, gib: u64) -> Value {
        pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        let spec = json!({
            "accessModes": ["ReadWriteOnce"], "storageClassName": self.name(),
            "resources": {"requests": {"storage": format!("{gib}Gi")}},
        });
        object(
            "v1",
            "PersistentVolumeClaim",
            namespace,
            name,
            json!({"spec": spec, "status": {"phase": "Pending"}}),
        )
    }
}

/// The volume and the claim, bound to each other.
pub(super) fn bound(mut volume: Value, mut claim: Value) -> [Value; 2] {
    volume["spec"]["claimRef"] = claim["metadata"].clone();
    claim["spec"]["volumeName"] = volume["metadata"]["name"].clone();
    claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
    (volume["status"]["phase"], claim["status"]["phase"]) = ("Bound".into(), "Bound".into());
    [volume, claim]
}

/// How many zonal disks the node can attach.
pub(super) fn attach_limit(node: usize, count: u32) -> Value {
    let driver = json!({"name": DISK_DRIVER, "nodeID": node_name(node), "allocatable": {"count": count}});
    object(STORAGE_API, "CSINode", "", &node_name(node), json!({"spec": {"drivers": [driver]}}))
}
