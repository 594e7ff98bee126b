//! The rules that a pod carries.

use super::{
    CardRequest, Effect, Labels, NodeSelector, NodeSelectorTerm, PodDeviceClaim, PodVolume, Selector, Taint,
    Text,
};

/// A pod's rules after defaulting and admission, with label keys merged into their selectors.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSpec {
    pub priority: i32,
    /// Stands in for `priority` among the pods that wait. It preempts nothing.
    pub queue_priority: Option<i32>,
    /// `preemptionPolicy: Never`.
    pub never_preempts: bool,
    /// `os.name`: a kubelet on another operating system rejects the pod.
    pub os: Option<Text>,
    /// `restartPolicy` is `Never` or `OnFailure`.
    pub runs_to_completion: bool,
    pub node_selector: Selector,
    pub node_affinity: Option<NodeSelector>,
    pub tolerations: Vec<Toleration>,
    pub host_ports: Vec<HostPort>,
    pub pod_affinity: Vec<AffinityTerm>,
    pub pod_anti_affinity: Vec<AffinityTerm>,
    /// The `DoNotSchedule` constraints.
    pub spread: Vec<Spread>,
    pub node_limits: Vec<NodeLimit>,
    pub volumes: Vec<PodVolume>,
    pub device_claims: Vec<PodDeviceClaim>,
    pub cards: Vec<CardRequest>,
    pub preferences: Preferences,
    /// Without repeats, in the form of [`Image::full_name`](super::Image::full_name).
    pub images: Vec<Text>,
    /// The smallest memory limit of any container that has one.
    pub lowest_memory_limit: Option<u64>,
    /// Scheduling gates that keep the pod unplaced: all but `stowage/plan`.
    pub gates: Vec<Text>,
    /// It is yet to be created, and kube-scheduler will then place it without regard to any plan.
    pub for_default_scheduler: bool,
    /// Why the pod can be neither placed nor moved: a hard rule that is not modelled, or a
    /// refusal by admission.
    pub blocked: Option<Text>,
    /// It has a `hostPath` or an `emptyDir` on disk whose loss nobody has agreed to.
    pub local_data: bool,
    /// The annotation that forbids moving the pod.
    pub opt_out: Option<Text>,
    /// The opt-out ends this many seconds after the pod's start.
    pub opt_out_seconds: Option<u32>,
    /// An annotation declares the pod safe to evict.
    pub safe_to_evict: bool,
}

impl PodSpec {
    pub(crate) fn waiting_priority(&self) -> i32 {
        self.queue_priority.unwrap_or(self.priority)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// Empty for any key.
    pub key: Text,
    /// `None` for `operator: Exists`.
    pub value: Option<Text>,
    /// `None` for any effect.
    pub effect: Option<Effect>,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: u16,
    pub protocol: Text,
    /// `None` for `0.0.0.0`, the only wildcard.
    pub address: Option<Text>,
}

/// Selects pods, and the node label whose value says which nodes are near them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AffinityTerm {
    pub selector: Selector,
    /// Holds the pod's own namespace when the term gave neither a list nor a selector.
    pub namespaces: Vec<Text>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Text,
}

impl AffinityTerm {
    pub(crate) fn covers_namespace(&self, name: &Text, labels: &Labels) -> bool {
        self.namespaces.contains(name) || self.namespace_selector.as_ref().is_some_and(|s| s.matches(labels))
    }
}

/// A topology spread constraint over pods of the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spread {
    pub selector: Selector,
    pub topology_key: Text,
    pub max_skew: u32,
    /// Zero if not given.
    pub min_domains: u32,
    /// `nodeAffinityPolicy: Ignore`.
    pub ignores_node_affinity: bool,
    /// `nodeTaintsPolicy: Honor`.
    pub honors_taints: bool,
}

/// The pod's node holds at most `most` selected pods of its namespace, the pod itself included.
///
/// Kubernetes has no such rule; benchmark sets use it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeLimit {
    pub selector: Selector,
    pub most: u32,
}

/// What a pod would rather have, each with its weight.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Preferences {
    pub nodes: Vec<(i32, NodeSelectorTerm)>,
    /// Anti-affinity has a negative weight.
    pub pods: Vec<(i32, AffinityTerm)>,
    /// The `ScheduleAnyway` constraints.
    pub spread: Vec<Spread>,
}
