//! Nodes.

use stowage_solver::model::{Amounts, Health, Image, Node};

use super::context::amounts;
use super::{Body, Context, cards, features};
use crate::json::{Keep, Value, keep};

const OPT_OUTS: [&str; 3] = [
    "karpenter.sh/do-not-disrupt",
    "karpenter.sh/do-not-consolidate",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
];

/// What autoscalers and termination handlers put on a node that they mean to remove.
const LEAVING_TAINTS: [&str; 11] = [
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cluster.x-k8s.io/outdated-revision",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/scheduled-maintenance",
];

const HOSTED_LABELS: [&str; 3] =
    ["cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "kubernetes.azure.com/cluster"];

pub(super) const NODE: Keep = keep! {
    metadata {
        labels, deletionTimestamp,
        annotations: Keep::Keys(&[cards::NODE_ANNOTATIONS, &OPT_OUTS]),
    },
    spec { unschedulable, taints { key, value, effect } },
    status {
        allocatable, declaredFeatures,
        conditions { type, status, lastHeartbeatTime },
        images,
        nodeInfo { containerRuntimeVersion, kubeletVersion },
    },
};

pub(crate) struct NodeInfo {
    /// Without its name.
    pub(crate) node: Node,
    pub(crate) last_heartbeat: Option<u32>,
    /// It is of GKE, EKS or AKS, whose API servers run ExtendedResourceToleration.
    pub(crate) is_hosted: bool,
}

pub(super) fn parse(object: Value, context: &mut Context) -> Body {
    let (metadata, spec, status) = (object.get("metadata"), object.get("spec"), object.get("status"));
    let (annotations, conditions) = (metadata.get("annotations"), status.get("conditions"));
    let mut node = Node {
        labels: context.labels(metadata.get("labels")),
        taints: context.taints(spec.get("taints")),
        cordoned: spec.get("unschedulable").is_true(),
        allocatable: amounts(status.get("allocatable")),
        health: health(conditions),
        images: status.get("images").items().map(|item| image(item, context)).collect(),
        images_compressed: status.path("nodeInfo.containerRuntimeVersion").str().starts_with("containerd"),
        opt_out: OPT_OUTS.into_iter().find(|key| annotations.label(key).str() == "true").map(Into::into),
        ..Node::default()
    };
    features::declare(status.get("declaredFeatures"), &mut node.labels, context);
    node.hands_out_cards = annotations.label(crate::keys::HAMI_REGISTER).is_set();
    node.leaving = metadata.get("deletionTimestamp").is_set()
        || node.taints.iter().any(|taint| LEAVING_TAINTS.contains(&&*taint.key));
    if node.allocatable.get(Amounts::PODS) > 0 {
        cards::add_to_node(&mut node, object, context);
    }
    let version = status.path("nodeInfo.kubeletVersion").str();
    Body::Node(Box::new(NodeInfo {
        is_hosted: ["-gke.", "-eks-"].iter().any(|mark| version.contains(mark))
            || HOSTED_LABELS.iter().any(|label| node.labels.get(label).is_some()),
        node,
        last_heartbeat: conditions
            .items()
            .filter_map(|condition| condition.get("lastHeartbeatTime").time())
            .max(),
    }))
}

fn health(conditions: Value) -> Health {
    let worst_first = [
        ("Ready", Health::NotReady),
        ("DiskPressure", Health::DiskPressure),
        ("MemoryPressure", Health::MemoryPressure),
        ("PIDPressure", Health::PidPressure),
    ];
    let ailments = conditions.items().filter_map(|condition| {
        let (name, holds) =
            (condition.get("type").str(), condition.get("status").str().eq_ignore_ascii_case("true"));
        worst_first.iter().position(|&(known, _)| known == name && holds != (known == "Ready"))
    });
    ailments.min().map_or(Health::Ready, |at| worst_first[at].1)
}

fn image(image: Value, context: &mut Context) -> Image {
    let names = image.get("names").items().map(Value::str).filter(|name| !name.starts_with("<none>"));
    Image {
        names: names.map(|name| context.intern(&Image::full_name(&name))).collect(),
        bytes: image.get("sizeBytes").int::<i64>().map_or(0, |bytes| bytes.max(0) as u64),
    }
}
