//! The kinds of object that placement reads, and what is lost without each.

use std::time::Duration;

use serde::Deserialize;

use crate::Error;
use crate::api::{Api, Failure};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) plural: &'static str,
    group: &'static str,
    /// The first that the server has is used.
    versions: &'static [&'static str],
    pub(crate) need: Need,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Without it the cluster would look emptier than it is.
    Essential,
    /// The kinds that share this effect are used together or not at all: devices without their
    /// claims, say, would all look free.
    Together(&'static str),
    /// The effect of doing without it.
    Alone(&'static str),
    /// One object of this name, which few clusters have. Reading warns of the pods that need it.
    Named(&'static str),
}

const VOLUMES: Need = Need::Together("pods with volume claims are neither placed nor moved");
const DEVICES: Need = Need::Together("pods with device claims are neither placed nor moved");
const GANGS: Need = Need::Alone("gangs that these objects define are not known, and may be split");
const TAINTS: Need = Need::Alone("devices that a rule has tainted look usable");
const KUEUE: Need = Need::Together("jobs are not checked against Kueue's quotas");
const QUEUES: Need = Need::Alone("pods are not checked against these queues");
const RESERVATIONS: Need = Need::Alone("room that Koordinator has reserved looks free");
const POOLS: Need = Need::Alone("nodes to be added are not held to Karpenter's pools");
const BETA: &[&str] = &["v1beta2", "v1beta1"];
const V1: &[&str] = &["v1"];
const DRA: &[&str] = &["v1", "v1beta2", "v1beta1"];

const fn kind(
    name: &'static str,
    plural: &'static str,
    group: &'static str,
    versions: &'static [&'static str],
    need: Need,
) -> Kind {
    Kind { name, plural, group, versions, need }
}

/// In reading order. What offers room comes before what takes it, so that a node or device that
/// appears meanwhile is missed rather than seen empty. Workloads have a table of their own.
#[rustfmt::skip]
static KINDS: &[Kind] = &[
    kind("Node", "nodes", "", V1, Need::Essential),
    kind("Namespace", "namespaces", "", V1, Need::Alone("affinity terms that select namespaces by label may be misjudged")),
    kind("PriorityClass", "priorityclasses", "scheduling.k8s.io", V1, Need::Alone("manifests get no priority from their class")),
    kind("RuntimeClass", "runtimeclasses", "node.k8s.io", V1, Need::Alone("manifests get no overhead or node rules from their class")),
    kind("LimitRange", "limitranges", "", V1, Need::Alone("manifests get no default requests")),
    kind("ResourceQuota", "resourcequotas", "", V1, Need::Alone("manifests are not checked against quotas")),
    kind("DaemonSet", "daemonsets", "apps", V1, Need::Alone("no room is left for DaemonSets on nodes to be added")),
    kind("PodDisruptionBudget", "poddisruptionbudgets", "policy", V1, Need::Alone("moves are planned without budgets, so evictions may be refused")),
    kind("StorageClass", "storageclasses", "storage.k8s.io", V1, VOLUMES),
    kind("CSIDriver", "csidrivers", "storage.k8s.io", V1, VOLUMES),
    kind("CSINode", "csinodes", "storage.k8s.io", V1, VOLUMES),
    kind("CSIStorageCapacity", "csistoragecapacities", "storage.k8s.io", V1, VOLUMES),
    kind("PersistentVolume", "persistentvolumes", "", V1, VOLUMES),
    kind("PersistentVolumeClaim", "persistentvolumeclaims", "", V1, VOLUMES),
    kind("VolumeAttachment", "volumeattachments", "storage.k8s.io", V1, VOLUMES),
    kind("DeviceClass", "deviceclasses", "resource.k8s.io", DRA, DEVICES),
    kind("ResourceSlice", "resourceslices", "resource.k8s.io", DRA, DEVICES),
    kind("DeviceTaintRule", "devicetaintrules", "resource.k8s.io", V1, TAINTS),
    kind("ResourceClaimTemplate", "resourceclaimtemplates", "resource.k8s.io", DRA, DEVICES),
    kind("ResourceClaim", "resourceclaims", "resource.k8s.io", DRA, DEVICES),
    kind("PodGroup", "podgroups", "scheduling.x-k8s.io", &["v1alpha1"], GANGS),
    kind("PodGroup", "podgroups", "scheduling.volcano.sh", &["v1beta1"], GANGS),
    kind("PodGroup", "podgroups", "scheduling.run.ai", &["v2alpha2"], GANGS),
    kind("PodGroup", "podgroups", "scheduling.k8s.io", &["v1beta1", "v1alpha3", "v1alpha2"], GANGS),
    kind("Workload", "workloads", "scheduling.k8s.io", &["v1alpha1"], GANGS),
    kind("ResourceFlavor", "resourceflavors", "kueue.x-k8s.io", BETA, KUEUE),
    kind("Cohort", "cohorts", "kueue.x-k8s.io", BETA, KUEUE),
    kind("ClusterQueue", "clusterqueues", "kueue.x-k8s.io", BETA, KUEUE),
    kind("LocalQueue", "localqueues", "kueue.x-k8s.io", BETA, KUEUE),
    kind("WorkloadPriorityClass", "workloadpriorityclasses", "kueue.x-k8s.io", BETA, KUEUE),
    kind("Workload", "workloads", "kueue.x-k8s.io", BETA, KUEUE),
    kind("Queue", "queues", "scheduling.volcano.sh", &["v1beta1"], QUEUES),
    kind("Queue", "queues", "scheduling.run.ai", &["v2"], QUEUES),
    kind("ElasticQuota", "elasticquotas", "scheduling.sigs.k8s.io", &["v1alpha1"], QUEUES),
    kind("ConfigMap", "configmaps", "", V1, Need::Named("yunikorn-configs")),
    kind("Reservation", "reservations", "scheduling.koordinator.sh", &["v1alpha1"], RESERVATIONS),
    kind("NodePool", "nodepools", "karpenter.sh", &["v1", "v1beta1"], POOLS),
    kind("Pod", "pods", "", V1, Need::Essential),
];

impl Kind {
    /// Most clusters lack it, so that is not worth a warning.
    pub(crate) fn is_add_on(&self) -> bool {
        [GANGS, DEVICES, TAINTS, KUEUE, QUEUES, RESERVATIONS, POOLS].contains(&self.need)
    }
}

/// A kind at the version that one server has.
#[derive(Clone, Debug)]
pub(crate) struct Collection {
    pub(crate) kind: &'static Kind,
    pub(crate) api_version: String,
}

impl Collection {
    pub(crate) fn path(&self) -> String {
        let root = if self.kind.group.is_empty() { "api" } else { "apis" };
        format!("/{root}/{}/{}", self.api_version, self.kind.plural)
    }

    /// The path with a query that more parameters can follow.
    pub(crate) fn query(&self) -> String {
        match self.kind.need {
            Need::Named(name) => format!("{}?fieldSelector=metadata.name%3D{name}&", self.path()),
            _ => format!("{}?", self.path()),
        }
    }

    pub(crate) fn qualified_kind(&self) -> String {
        [self.kind.name, self.kind.group].join(".").trim_end_matches('.').to_owned()
    }

    /// As RBAC and kubectl name it.
    pub(crate) fn resource(&self) -> String {
        [self.kind.plural, self.kind.group].join(".").trim_end_matches('.').to_owned()
    }
}

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
pub(crate) struct Group {
    pub(crate) name: String,
    /// The server's favourite comes first.
    pub(crate) versions: Vec<Version>,
}

#[derive(Deserialize)]
pub(crate) struct Version {
    pub(crate) version: String,
}

pub(crate) async fn served(api: &Api) -> Result<Vec<Group>, Failure> {
    Ok(api.get_json::<Groups>("/apis").await?.groups)
}

pub(crate) fn is_always_read(group: &str, name: &str) -> bool {
    KINDS.iter().any(|kind| (kind.group, kind.name) == (group, name))
}

/// The kinds that the server has. Asking first matters: a kind that does not exist is answered
/// with "forbidden" like one that does.
pub(crate) async fn discover(api: &Api, server: &str) -> Result<Vec<Collection>, Error> {
    // The first contact, so a wrong address should be said soon.
    let api = api.hurried(Duration::from_secs(2), Duration::from_secs(30));
    let served = match served(&api).await {
        Ok(served) => Some(served),
        Err(failure) if failure.code.is_none() || failure.is(401) => {
            return Err(failure.during(format!("reach {server}")));
        }
        Err(_) => None,
    };
    let is_served = |name: &str, version: &str| {
        let has = |group: &Group| group.name == name && group.versions.iter().any(|v| v.version == version);
        name.is_empty() || served.as_ref().is_none_or(|groups| groups.iter().any(has))
    };
    let collection = |kind: &'static Kind| {
        let version = kind.versions.iter().find(|version| is_served(kind.group, version))?;
        let api_version = [kind.group, version].join("/").trim_start_matches('/').to_owned();
        Some(Collection { kind, api_version })
    };
    Ok(KINDS.iter().filter_map(collection).collect())
}

/// Nodes, then pods.
#[cfg(test)]
pub(crate) fn essential() -> Vec<Collection> {
    let kinds = KINDS.iter().filter(|kind| kind.need == Need::Essential);
    kinds.map(|kind| Collection { kind, api_version: "v1".into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reader_role_may_list_every_kind_that_is_read() {
        let role = include_str!("../../deploy/common/reader.yaml");
        let listed = |text: &str, name: &str| {
            text.split(['[', ',', ']']).any(|it| it.trim().trim_matches('"') == name)
        };
        let workloads = crate::workloads::wanted(stowage_ingest::Kinds::default());
        let of_workloads = workloads.iter().map(|kind| (kind.group, &*kind.plural));
        for (group, plural) in KINDS.iter().map(|kind| (kind.group, kind.plural)).chain(of_workloads) {
            let mut rules = role.split("- apiGroups: [").filter_map(|rule| rule.split_once(']'));
            let is_granted = rules.any(|(groups, rest)| listed(groups, group) && listed(rest, plural));
            assert!(is_granted, "deploy/common/reader.yaml lacks {plural}.{group}");
        }
    }
}
