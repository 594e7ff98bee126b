//! The kinds that placement needs: what to keep of each, and how to read it.

use stowage_solver::model::{
    Claim, DisruptionBudget, NodePool, PersistentVolume, StorageCapacity, StorageClass, Text,
};

use super::kind::{global, joined, namespaced, reference, workload};
use super::queues::{self, kueue, trees};
use super::rows::SHIPPED;
use super::workloads::{
    self, Workload, autoscalers, flink, kserve, kubeflow, native, ray, rollout, sets, spark, workflow,
};
use super::{
    Kind, devices, groups, namespace, node, node_pool, policy, reservation, storage, usage, yunikorn,
};
use crate::json::keep;

/// A parsed object. Its namespace and name are in the [`Object`](super::Object) around it.
pub(crate) enum Body {
    Node(Box<node::NodeInfo>),
    Namespace(Box<namespace::Namespace>),
    Workload(Box<Workload>),
    DaemonSet(Box<native::DaemonSet>),
    /// A workload that is read once the objects that it may name are known.
    Joined {
        stored: bool,
        name_prefix: Option<Text>,
    },
    /// Something that a workload may name, such as a runtime.
    Reference,
    Autoscaler(Box<autoscalers::Autoscaler>),
    Groups(Vec<groups::Group>),
    HyperNode(Box<groups::HyperNode>),
    Claim(Box<(Claim, storage::Class)>),
    Volume(Box<PersistentVolume>),
    StorageClass(Box<StorageClass>, storage::DefaultRank),
    StorageCapacity(Option<Box<StorageCapacity>>),
    CsiDriver {
        attaches: bool,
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
    YuniKornConfig(Box<queues::yunikorn::Config>),
    Queue(Box<queues::Queue>),
    Kueue(Box<kueue::Object>),
    /// `None` unless it holds room.
    Reservation(Option<Box<reservation::Reservation>>),
    NodePool(Box<NodePool>),
}

/// A pod with only `generateName` is a workload of one.
pub(super) const UNNAMED_POD: Kind = workload("", "Pod", workloads::UNNAMED_POD, native::unnamed_pod);
/// Only that of YuniKorn is read.
pub(super) const CONFIG_MAP: &str = "ConfigMap";
pub(crate) const KUBELET_CONFIG: &str = "KubeletConfiguration";
pub(crate) const KUBELET_SUMMARY: &str = "KubeletSummary";
/// For records that are not Kubernetes objects.
pub(crate) const OURS: &str = "stowage";
const STORAGE: &str = "storage.k8s.io";
const DRA: &str = "resource.k8s.io";
const KUEUE: &str = "kueue.x-k8s.io";
const TRAINER: &str = "trainer.kubeflow.org";
const ARGO: &str = "argoproj.io";
const KSERVE: &str = "serving.kserve.io";
const JOB_SET_NAME: &[&str] = &["jobset.sigs.k8s.io/jobset-name"];
const JOB_SET_ROLE: &str = "jobset.sigs.k8s.io/replicatedjob-name";
const REPLICA_TYPE: &str = "training.kubeflow.org/replica-type";
const RAY_GROUP: &str = "ray.io/group";

const fn kubeflow_job(name: &'static str) -> Kind {
    workload("kubeflow.org", name, kubeflow::JOB, kubeflow::job).named_by(&["training.kubeflow.org/job-name"])
}

/// Snapshots store these groups and names, so a row may be added but never renamed or removed.
/// Of kinds with one name, the first is assumed when there is no `apiVersion`.
static KINDS: &[Kind] = &[
    global("", "Node", node::NODE, node::parse),
    global("", "Namespace", namespace::NAMESPACE, namespace::parse),
    UNNAMED_POD,
    workload("batch", "Job", native::JOB, native::job)
        .named_by(&["batch.kubernetes.io/job-name", "job-name"]),
    workload("batch", "CronJob", native::CRON_JOB, native::cron_job),
    workload("apps", "Deployment", native::REPLICATED, native::deployment),
    workload("apps", "ReplicaSet", native::REPLICATED, native::replica_set),
    workload("apps", "StatefulSet", native::REPLICATED, native::stateful_set),
    workload("apps", "DaemonSet", native::REPLICATED, native::daemon_set),
    workload("", "ReplicationController", native::REPLICATED, native::replica_set),
    workload("apps.openshift.io", "DeploymentConfig", native::REPLICATED, native::deployment)
        .named_by(&["deploymentconfig"]),
    workload("keda.sh", "ScaledJob", native::SCALED_JOB, native::scaled_job)
        .named_by(&["scaledjob.keda.sh/name"]),
    workload("batch.volcano.sh", "Job", sets::VOLCANO_JOB, sets::volcano_job)
        .named_by(&["volcano.sh/job-name"]),
    workload("jobset.x-k8s.io", "JobSet", sets::JOB_SET, sets::job_set)
        .named_by(JOB_SET_NAME)
        .roles_by(JOB_SET_ROLE),
    joined(TRAINER, "TrainJob", kubeflow::TRAIN_JOB, kubeflow::train_job)
        .named_by(JOB_SET_NAME)
        .roles_by(JOB_SET_ROLE),
    workload("leaderworkerset.x-k8s.io", "LeaderWorkerSet", sets::LEADER_WORKER_SET, sets::leader_worker_set)
        .named_by(&["leaderworkerset.sigs.k8s.io/name"]),
    kubeflow_job("PyTorchJob").roles_by(REPLICA_TYPE),
    kubeflow_job("TFJob").roles_by(REPLICA_TYPE),
    kubeflow_job("MPIJob").roles_by("training.kubeflow.org/job-role"),
    kubeflow_job("XGBoostJob"),
    kubeflow_job("PaddleJob"),
    kubeflow_job("JAXJob"),
    workload("ray.io", "RayCluster", ray::CLUSTER, ray::cluster)
        .named_by(&["ray.io/cluster"])
        .roles_by(RAY_GROUP),
    workload("ray.io", "RayJob", ray::JOB, ray::job).roles_by(RAY_GROUP),
    workload("sparkoperator.k8s.io", "SparkApplication", spark::APPLICATION, spark::application)
        .named_by(&["sparkoperator.k8s.io/app-name"]),
    joined(ARGO, "Rollout", rollout::ROLLOUT, rollout::expand),
    joined(ARGO, "Workflow", workflow::WORKFLOW, workflow::expand)
        .named_by(&["workflows.argoproj.io/workflow"])
        .of_operator(),
    joined(KSERVE, "InferenceService", kserve::SERVICE, kserve::expand)
        .named_by(&["serving.kserve.io/inferenceservice"])
        .of_operator(),
    joined("flink.apache.org", "FlinkDeployment", flink::DEPLOYMENT, flink::expand)
        .named_by(&["app"])
        .of_operator(),
    namespaced(TRAINER, "TrainingRuntime", kubeflow::RUNTIME, kubeflow::runtime).for_workloads(),
    global(TRAINER, "ClusterTrainingRuntime", kubeflow::RUNTIME, kubeflow::runtime).for_workloads(),
    namespaced(ARGO, "WorkflowTemplate", workflow::TEMPLATES, reference).for_workloads(),
    global(ARGO, "ClusterWorkflowTemplate", workflow::TEMPLATES, reference).for_workloads(),
    namespaced(KSERVE, "ServingRuntime", kserve::RUNTIME, reference).for_workloads(),
    global(KSERVE, "ClusterServingRuntime", kserve::RUNTIME, reference).for_workloads(),
    namespaced("autoscaling", "HorizontalPodAutoscaler", autoscalers::AUTOSCALER, autoscalers::horizontal)
        .for_workloads(),
    namespaced("keda.sh", "ScaledObject", autoscalers::AUTOSCALER, autoscalers::scaled_object)
        .for_workloads(),
    namespaced("scheduling.x-k8s.io", "PodGroup", groups::POD_GROUP, groups::coscheduling),
    namespaced("scheduling.sigs.k8s.io", "PodGroup", groups::POD_GROUP, groups::coscheduling),
    namespaced("scheduling.volcano.sh", "PodGroup", groups::POD_GROUP, groups::volcano),
    namespaced("scheduling.run.ai", "PodGroup", groups::POD_GROUP, groups::kai),
    namespaced("scheduling.k8s.io", "PodGroup", groups::POD_GROUP, groups::upstream),
    namespaced("scheduling.k8s.io", "CompositePodGroup", groups::POD_GROUP, groups::composite),
    namespaced("scheduling.k8s.io", "Workload", groups::POD_GROUP, groups::upstream_workload),
    global("topology.volcano.sh", "HyperNode", groups::HYPER_NODE, groups::hyper_node),
    global(KUEUE, "ClusterQueue", kueue::CLUSTER_QUEUE, kueue::cluster_queue),
    global(KUEUE, "Cohort", kueue::COHORT, kueue::cohort),
    namespaced(KUEUE, "LocalQueue", kueue::LOCAL_QUEUE, kueue::local_queue),
    global(KUEUE, "ResourceFlavor", kueue::FLAVOR, kueue::flavor),
    namespaced(KUEUE, "Workload", kueue::WORKLOAD, kueue::workload),
    global(KUEUE, "WorkloadPriorityClass", keep! { value }, kueue::priority),
    global("scheduling.volcano.sh", "Queue", trees::VOLCANO, trees::volcano),
    global("scheduling.run.ai", "Queue", trees::KAI, trees::kai),
    namespaced("scheduling.sigs.k8s.io", "ElasticQuota", trees::ELASTIC, trees::elastic),
    global("scheduling.koordinator.sh", "Reservation", reservation::RESERVATION, reservation::parse),
    namespaced("", CONFIG_MAP, queues::yunikorn::CONFIG, queues::yunikorn::config),
    global("karpenter.sh", "NodePool", node_pool::NODE_POOL, node_pool::parse),
    namespaced("", "PersistentVolumeClaim", storage::CLAIM, storage::claim),
    global("", "PersistentVolume", storage::VOLUME, storage::volume),
    global(STORAGE, "StorageClass", storage::CLASS, storage::class),
    namespaced(STORAGE, "CSIStorageCapacity", storage::CAPACITY, storage::capacity),
    global(
        STORAGE,
        "CSIDriver",
        keep! { spec { attachRequired, storageCapacity, preventPodSchedulingIfMissing } },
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
    global(OURS, "YuniKornQueue", keep! { most, used, status }, queues::yunikorn::dumped),
];

/// Those that are read by code.
pub(crate) fn coded() -> impl Iterator<Item = &'static Kind> + Clone {
    KINDS.iter()
}

/// The shipped rows are parsed only by an input that gets as far as them.
pub(crate) fn kinds() -> impl Iterator<Item = &'static Kind> {
    coded().chain(std::iter::once(&SHIPPED).flat_map(|shipped| shipped.0))
}

/// `group` is `None` when the object does not say.
pub(crate) fn kind(group: Option<&str>, name: &str) -> Option<&'static Kind> {
    // Several kinds began in these groups.
    let is_vague = matches!(group, None | Some("" | "extensions"));
    let mut named = coded().filter(|kind| kind.name == name);
    let exact = named.clone().find(|kind| Some(kind.group) == group);
    exact.or_else(|| named.next().filter(|_| is_vague)).or_else(|| SHIPPED.find(group, name))
}

/// The kinds that `Kind` or `Kind.group` stands for.
pub(crate) fn kinds_called(name: &str) -> impl Iterator<Item = &'static Kind> {
    coded().filter(move |kind| kind.is_called(name))
}

/// The kind that was meant, if only case or stray spaces and dots tell this from one.
pub(super) fn misspelt(group: &str, name: &str) -> Option<&'static str> {
    let tidy = name.trim_matches([' ', '.']);
    let is_meant = |kind: &&Kind| {
        kind.name != name && kind.name.eq_ignore_ascii_case(tidy) && (group.is_empty() || kind.group == group)
    };
    KINDS.iter().find(is_meant).map(|kind| kind.name)
}
