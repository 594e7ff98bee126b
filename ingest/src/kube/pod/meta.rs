//! A pod's namespace, labels, owner, annotations and readiness.

use stowage_solver::model::{Labels, Text};

use super::{Controller, OWNERS, controller};
use crate::json::{Keep, Value, keep};
use crate::keys::{DO_NOT_MOVE, STEERED_TO};
use crate::kube::Context;
use crate::kube::cards::{self, CardHints};
use crate::kube::context::{Cache, PodPart};
use crate::kube::groups::{self, GroupHints};
use crate::kube::queues::{Marks, marks};

const READY: &str = "Ready";
/// The causes that requests and labels do not show, so that a scheduler sends the next pod there too.
const REJECTIONS: [&str; 7] = [
    "TopologyAffinityError",
    "SMTAlignmentError",
    "UnexpectedAdmissionError",
    "SysctlForbidden",
    "AppArmor",
    "PodOSNotSupported",
    "PodFeatureUnsupported",
];
const MIRROR: &str = "kubernetes.io/config.mirror";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const DO_NOT_EVICT: &str = "karpenter.sh/do-not-evict";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";

pub(in crate::kube) const ANNOTATIONS: Keep = Keep::Keys(&[
    &[
        MIRROR,
        DO_NOT_MOVE,
        DO_NOT_DISRUPT,
        DO_NOT_EVICT,
        SAFE_TO_EVICT,
        SAFE_VOLUMES,
        PREFER_NO_EVICTION,
        EVICT,
        STEERED_TO,
        // Charts use these to restart pods when their configuration changes.
        "checksum/*",
    ],
    &[crate::kube::workloads::kserve::DEPLOYMENT_MODE],
    groups::ANNOTATIONS,
    marks::ANNOTATIONS,
    cards::ANNOTATIONS,
    crate::kube::mesh::ANNOTATIONS,
]);

pub(crate) struct Meta {
    pub(crate) namespace: Text,
    pub(crate) labels: Labels,
    pub(crate) owner: Option<Controller>,
    pub(crate) has_phase: bool,
    pub(crate) succeeded: bool,
    pub(crate) unready: bool,
    /// Its node's kubelet would not start it.
    pub(crate) rejected: bool,
    pub(crate) nominated: Option<Text>,
    pub(crate) mirror: bool,
    /// The annotation, and the seconds after the pod's start for which it holds.
    pub(crate) opt_out: Option<(Text, Option<u32>)>,
    pub(crate) safe_to_evict: bool,
    /// Local volumes that may be lost.
    pub(crate) expendable_volumes: Vec<Text>,
    /// The node that stowage narrowed its node affinity to.
    pub(crate) steered_to: Option<Text>,
    pub(crate) group: GroupHints,
    pub(crate) marks: Marks,
    pub(crate) cards: CardHints,
}

impl PodPart for Meta {
    const KEEP: Keep = keep! {
        metadata { namespace, labels, annotations: ANNOTATIONS, ownerReferences: OWNERS },
        status { phase, reason, nominatedNodeName, conditions: Keep::OfType(READY, &keep! { type, status }) },
    };

    fn parse(pod: Value, context: &mut Context) -> Self {
        let metadata = pod.get("metadata");
        let annotations = metadata.get("annotations");
        Self {
            namespace: context.namespace.clone(),
            labels: context.labels(metadata.get("labels")),
            owner: controller(metadata, context),
            has_phase: pod.path("status.phase").is_set(),
            succeeded: pod.path("status.phase").str() == "Succeeded",
            rejected: REJECTIONS.contains(&&*pod.path("status.reason").str()),
            unready: is_unready(pod.get("status")),
            nominated: context.some_text(pod.path("status.nominatedNodeName")),
            mirror: annotations.label(MIRROR).is_set(),
            opt_out: opt_out(annotations).map(|(key, seconds)| (context.intern(key), seconds)),
            safe_to_evict: annotations.label(SAFE_TO_EVICT).str() == "true"
                || annotations.label(EVICT).is_set(),
            expendable_volumes: context.split(annotations.label(SAFE_VOLUMES), ','),
            steered_to: context.some_text(annotations.label(STEERED_TO)),
            group: groups::hints(metadata, context),
            marks: Marks::of(metadata, context),
            cards: cards::hints(annotations, context),
        }
    }

    fn cache(context: &mut Context) -> &mut Cache<Self> {
        &mut context.metas
    }

    fn suits(&self, namespace: &str) -> bool {
        *self.namespace == *namespace
    }
}

fn is_unready(status: Value) -> bool {
    let denies =
        |condition: Value| condition.get("type").str() == READY && condition.get("status").str() != "True";
    status.get("phase").str() == "Pending" || status.get("conditions").items().any(denies)
}

fn opt_out(annotations: Value) -> Option<(&'static str, Option<u32>)> {
    let protections = [DO_NOT_DISRUPT, DO_NOT_MOVE].map(|key| (key, annotations.label(key).str()));
    let lasting = [
        (DO_NOT_DISRUPT, protections[0].1 == "true"),
        (DO_NOT_MOVE, protections[1].1 == "true"),
        (DO_NOT_EVICT, annotations.label(DO_NOT_EVICT).str() == "true"),
        (SAFE_TO_EVICT, annotations.label(SAFE_TO_EVICT).str() == "false"),
        (PREFER_NO_EVICTION, annotations.label(PREFER_NO_EVICTION).is_set()),
    ];
    let for_a_while = || {
        let timed = protections.iter().filter(|(_, text)| !text.is_empty()).filter_map(|(key, text)| {
            let duration = text.parse::<jiff::SignedDuration>().ok()?;
            Some((*key, Some(duration.as_secs().clamp(0, u32::MAX.into()) as u32)))
        });
        timed.max_by_key(|&(_, seconds)| seconds)
    };
    lasting.into_iter().find(|&(_, set)| set).map(|(key, _)| (key, None)).or_else(for_a_while)
}
