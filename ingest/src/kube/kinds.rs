//! The kinds that placement needs: what to keep of each, and how to read it.

use stowage_solver::model::{
    Amounts, Claim, DisruptionBudget, Labels, PersistentVolume, StorageCapacity, StorageClass, Text,
};

use super::workloads::{self, Workload, kubeflow, native, ray, sets, spark};
use super::{Context, PodParts, devices, groups, node, policy, storage, usage, yunikorn};
use crate::json::{Keep, Value, keep};

/// A parsed object. Its namespace and name are in the [`Object`](super::Object) around it.
pub(crate) enum Body {
    Node(Box<node::NodeInfo>),
    Namespace(Labels),
    Workload(Box<Workload>),
    DaemonSet(Box<PodParts>, native::DaemonStatus),
    /// These two are read together, once both are known.
    TrainJob,
    TrainingRuntime,
    Groups(Vec<groups::Group>),
    HyperNode(Box<groups::HyperNode>),
    Claim(Box<(Claim, storage::Class)>),
    Volume(Box<PersistentVolume>),
    StorageClass(Box<StorageClass>, storage::DefaultRank),
    StorageCapacity(Option<Box<StorageCapacity>>),
    CsiDriver {
        publishes_capacity: bool,
        must_be_present: bool,
    },
    /// A node's CSI drivers, each with its limit.
    AttachLimits(Vec<(Text, Option<u32>)>),
    Attachment(Box<storage::AttachmentInfo>),
    DeviceSlice(Box<devices::Slice>),
    DeviceClass(Box<devices::Class>),
    DeviceTaintRule(Box<devices::TaintRule>),
    DeviceClaim(Box<devices::ClaimInfo>),
    DeviceClaimTemplate(Box<devices::ClaimInfo>),
    Budget(Box<DisruptionBudget>),
    PriorityClass(policy::PriorityClass),
    RuntimeClass(Box<policy::RuntimeClass>),
    LimitRange(Vec<policy::Limits>),
    ResourceQuota(Box<policy::ResourceQuota>),
    NodeUsage(Box<usage::Measured>),
    PodUsage(Box<usage::Measured>),
    Summary(Box<usage::Summary>),
    KubeletConfig(usage::Thresholds),
    NodeTotals(Box<yunikorn::NodeTotals>),
    Application(Box<yunikorn::Application>),
    Queue(Box<(Vec<(Text, u64)>, Amounts)>),
}

pub(crate) struct Kind {
    pub(crate) group: &'static str,
    pub(crate) name: &'static str,
    pub(super) namespaced: bool,
    pub(crate) keep: Keep,
    pub(super) parse: Parse,
}

type Parse = fn(Value, &mut Context) -> Body;

const fn namespaced(group: &'static str, name: &'static str, keep: Keep, parse: Parse) -> Kind {
    Kind { group, name, namespaced: true, keep, parse }
}

const fn global(group: &'static str, name: &'static str, keep: Keep, parse: Parse) -> Kind {
    Kind { group, name, namespaced: false, keep, parse }
}

/// A pod with only `generateName` is a workload of one.
pub(super) const UNNAMED_POD: Kind = namespaced("", "Pod", workloads::UNNAMED_POD, native::unnamed_pod);
pub(super) const KUBELET_CONFIG: &str = "KubeletConfiguration";
pub(super) const KUBELET_SUMMARY: &str = "KubeletSummary";
/// For records that are not Kubernetes objects.
pub(crate) const OURS: &str = "stowage";
const STORAGE: &str = "storage.k8s.io";
const DRA: &str = "resource.k8s.io";
const TRAINER: &str = "trainer.kubeflow.org";

/// Snapshots store these groups and names, so a row may be added but never renamed or removed.
/// Of kinds with one name, the first is assumed when there is no `apiVersion`.
static KINDS: &[Kind] = &[
    global("", "Node", node::NODE, node::parse),
    global("", "Namespace", keep! { metadata { labels } }, policy::namespace),
    UNNAMED_POD,
    namespaced("batch", "Job", native::JOB, native::job),
    namespaced("batch", "CronJob", native::CRON_JOB, native::cron_job),
    namespaced("apps", "Deployment", native::REPLICATED, native::replicated),
    namespaced("apps", "ReplicaSet", native::REPLICATED, native::replicated),
    namespaced("apps", "StatefulSet", native::REPLICATED, native::stateful_set),
    namespaced("apps", "DaemonSet", native::REPLICATED, native::daemon_set),
    namespaced("", "ReplicationController", native::REPLICATED, native::replicated),
    namespaced("apps.openshift.io", "DeploymentConfig", native::REPLICATED, native::replicated),
    namespaced("keda.sh", "ScaledJob", native::SCALED_JOB, native::scaled_job),
    namespaced("jobset.x-k8s.io", "JobSet", sets::JOB_SET, sets::job_set),
    namespaced(
        "leaderworkerset.x-k8s.io",
        "LeaderWorkerSet",
        sets::LEADER_WORKER_SET,
        sets::leader_worker_set,
    ),
    namespaced("batch.volcano.sh", "Job", sets::VOLCANO_JOB, sets::volcano_job),
    namespaced("kubeflow.org", "PyTorchJob", kubeflow::JOB, kubeflow::job),
    namespaced("kubeflow.org", "MPIJob", kubeflow::JOB, kubeflow::job),
    namespaced("kubeflow.org", "TFJob", kubeflow::JOB, kubeflow::job),
    namespaced("kubeflow.org", "XGBoostJob", kubeflow::JOB, kubeflow::job),
    namespaced("kubeflow.org", "PaddleJob", kubeflow::JOB, kubeflow::job),
    namespaced("kubeflow.org", "JAXJob", kubeflow::JOB, kubeflow::job),
    namespaced(TRAINER, "TrainJob", kubeflow::TRAIN_JOB, kubeflow::train_job),
    namespaced(TRAINER, "TrainingRuntime", kubeflow::RUNTIME, kubeflow::runtime),
    global(TRAINER, "ClusterTrainingRuntime", kubeflow::RUNTIME, kubeflow::runtime),
    namespaced("ray.io", "RayCluster", ray::CLUSTER, ray::cluster),
    namespaced("ray.io", "RayJob", ray::JOB, ray::job),
    namespaced("sparkoperator.k8s.io", "SparkApplication", spark::APPLICATION, spark::application),
    namespaced("scheduling.x-k8s.io", "PodGroup", groups::POD_GROUP, groups::coscheduling),
    namespaced("scheduling.sigs.k8s.io", "PodGroup", groups::POD_GROUP, groups::coscheduling),
    namespaced("scheduling.volcano.sh", "PodGroup", groups::POD_GROUP, groups::volcano),
    namespaced("scheduling.run.ai", "PodGroup", groups::POD_GROUP, groups::kai),
    namespaced("scheduling.k8s.io", "PodGroup", groups::POD_GROUP, groups::upstream),
    namespaced("scheduling.k8s.io", "CompositePodGroup", groups::POD_GROUP, groups::composite),
    namespaced("scheduling.k8s.io", "Workload", groups::POD_GROUP, groups::upstream_workload),
    global("topology.volcano.sh", "HyperNode", groups::HYPER_NODE, groups::hyper_node),
    namespaced("", "PersistentVolumeClaim", storage::CLAIM, storage::claim),
    global("", "PersistentVolume", storage::VOLUME, storage::volume),
    global(STORAGE, "StorageClass", storage::CLASS, storage::class),
    namespaced(STORAGE, "CSIStorageCapacity", storage::CAPACITY, storage::capacity),
    global(
        STORAGE,
        "CSIDriver",
        keep! { spec { storageCapacity, preventPodSchedulingIfMissing } },
        storage::driver,
    ),
    global(STORAGE, "CSINode", keep! { spec { drivers { name, allocatable } } }, storage::attach_limits),
    global(STORAGE, "VolumeAttachment", storage::ATTACHMENT, storage::attachment),
    global(DRA, "ResourceSlice", keep! { spec }, devices::slice),
    global(DRA, "DeviceClass", devices::CLASS, devices::class),
    global(DRA, "DeviceTaintRule", devices::TAINT_RULE, devices::taint_rule),
    namespaced(DRA, "ResourceClaim", devices::CLAIM, devices::claim),
    namespaced(DRA, "ResourceClaimTemplate", devices::TEMPLATE, devices::template),
    namespaced("policy", "PodDisruptionBudget", policy::BUDGET, policy::budget),
    global("scheduling.k8s.io", "PriorityClass", policy::PRIORITY_CLASS, policy::priority_class),
    global("node.k8s.io", "RuntimeClass", keep! { overhead, scheduling }, policy::runtime_class),
    namespaced("", "LimitRange", keep! { spec }, policy::limit_range),
    namespaced("", "ResourceQuota", keep! { spec, status }, policy::resource_quota),
    global("metrics.k8s.io", "NodeMetrics", usage::METRICS, usage::node_metrics),
    namespaced("metrics.k8s.io", "PodMetrics", usage::METRICS, usage::pod_metrics),
    global(OURS, "PodTop", usage::METRICS, usage::pod_metrics),
    global(OURS, KUBELET_SUMMARY, usage::SUMMARY, usage::summary),
    global("kubelet.config.k8s.io", KUBELET_CONFIG, usage::CONFIG, usage::kubelet_config),
    global(OURS, "YuniKornNode", keep! { used, available }, yunikorn::node_totals),
    global(OURS, "YuniKornApplication", keep! { queue, groups }, yunikorn::application),
    global(OURS, "YuniKornQueue", keep! { most, used }, yunikorn::queue),
];

pub(crate) fn kinds() -> impl Iterator<Item = &'static Kind> {
    KINDS.iter()
}

/// `group` is `None` when the object does not say.
pub(crate) fn kind(group: Option<&str>, name: &str) -> Option<&'static Kind> {
    let mut named = KINDS.iter().filter(|kind| kind.name == name);
    let exact = named.clone().find(|kind| Some(kind.group) == group);
    // Several kinds began in these groups.
    exact.or_else(|| named.next().filter(|_| matches!(group, None | Some("" | "extensions"))))
}

/// The kinds that `Kind` or `Kind.group` stands for.
pub(crate) fn kinds_called(name: &str) -> impl Iterator<Item = &'static Kind> {
    let (name, group) = name.split_once('.').map_or((name, None), |(name, group)| (name, Some(group)));
    KINDS.iter().filter(move |kind| kind.name == name && group.is_none_or(|group| group == kind.group))
}

/// The kind that was meant, if only case or stray spaces and dots tell this from one.
pub(super) fn misspelt(group: &str, name: &str) -> Option<&'static str> {
    let tidy = name.trim_matches([' ', '.']);
    let is_meant = |kind: &&Kind| {
        kind.name != name && kind.name.eq_ignore_ascii_case(tidy) && (group.is_empty() || kind.group == group)
    };
    KINDS.iter().find(is_meant).map(|kind| kind.name)
}
