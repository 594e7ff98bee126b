//! What to aim for, and how hard to try.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::model::{Amounts, NodeId, Selector, Text};

/// The same cluster and options give the same plan on any number of rayon threads, unless
/// `time_limit` or `interrupt` ends the search.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub effort: Effort,
    /// Improve until then, whatever the effort, or until the plan is proven optimal.
    pub time_limit: Option<Duration>,
    /// Set it to get the best plan so far.
    pub interrupt: Option<Arc<AtomicBool>>,
    pub ilp: bool,
    pub objective: Objective,
    pub maximize: Maximize,
    pub availability: Availability,
    pub guards: Guards,
    pub seed: u64,
    /// Some nodes are only for sale.
    pub buys: bool,
}

impl Options {
    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

/// A budget of work, not of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// Only construct.
    Fast,
    #[default]
    Normal,
    Thorough,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    /// Fewest nodes.
    #[default]
    Pack,
    /// Lowest peak load.
    Spread,
    /// Lowest total price of the nodes used. A node without a price costs as much as the dearest.
    Cost,
}

/// Whether replicas are kept apart and stated preferences are honoured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Availability {
    /// They rank below pods placed and above the objective.
    #[default]
    Keep,
    /// Pure packing. A wave of moves may also take several replicas of a service.
    Ignore,
}

/// What to place most of, within each priority, when not all fits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Maximize {
    #[default]
    Pods,
    /// Whole and shared GPUs of any vendor.
    Gpu,
    Resource(Text),
}

/// The checks that go beyond kube-scheduler's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guards {
    /// Check node health, real use, and disk space for images.
    pub enabled: bool,
    /// What a node that receives a pod must have left. It holds even if `enabled` is off.
    pub min_free: Amounts,
    /// Unpacked bytes by image reference; these override the nodes' lists.
    pub image_sizes: Vec<(Text, u64)>,
    /// Memory limits below this draw a warning.
    pub min_memory_limit: u64,
    /// Leave pods with such limits unplaced, and their gangs too.
    pub strict: bool,
}

impl Guards {
    /// Only what kube-scheduler checks.
    pub fn none() -> Self {
        Self { enabled: false, ..Self::default() }
    }
}

impl Default for Guards {
    fn default() -> Self {
        Self {
            enabled: true,
            min_free: Amounts::default(),
            image_sizes: Vec::new(),
            min_memory_limit: 20_000_000,
            strict: false,
        }
    }
}

/// What a rebalance is after, and how much churn it may cause.
#[derive(Clone, Debug, Default)]
pub struct Rebalance {
    pub goal: Goal,
    /// Empty these nodes and no others.
    pub drain: Vec<NodeId>,
    /// For [`Goal::Relieve`]: the percentage of each resource that a node should stay within.
    pub thresholds: Vec<(Text, u8)>,
    /// For [`Goal::MakeRoom`]: evict pods of lower priority as a last resort.
    pub preempt: bool,
    /// With that: move no pod, and spare only those that kube-scheduler would.
    pub only_evicts: bool,
    pub max_moves: Option<usize>,
    /// Moves leave this percentage of a node's CPU and memory unrequested.
    pub headroom: u8,
    /// Propose nothing for less: nodes freed or relieved, pods let in, or millionths of a price.
    pub min_gain: u64,
    pub mobility: Mobility,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    #[default]
    Consolidate,
    Relieve,
    MakeRoom,
    /// Mend running pods that break their rules or preferences, or sit with their replicas.
    Repair,
}

/// Which running pods may move.
#[derive(Clone, Debug, Default)]
pub struct Mobility {
    /// Pins to disregard. Only those that protect a pod, such as [`Pin::Job`], can be lifted.
    pub lifted: Vec<Pin>,
    /// If any are listed, only pods in these move.
    pub namespaces: Vec<Text>,
    pub excluded_namespaces: Vec<Text>,
    pub selector: Selector,
    pub excluded_selector: Option<Selector>,
    pub min_age: Duration,
    /// The present, in Unix seconds, for ages and for opt-outs that expire.
    pub now: u32,
}

/// Why a running pod stays where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pin {
    /// A DaemonSet or mirror pod.
    BelongsToNode,
    Terminating,
    /// Its budget allows no disruption, or several budgets select it.
    DisruptionBudget,
    /// It has a rule that is not modelled, or devices that cannot follow it.
    Unsupported,
    /// Namespaces or selectors leave it out.
    NotSelected,
    TooYoung,
    Ownerless,
    SystemCritical,
    Job,
    GangMember,
    LocalData,
    OptOut,
    /// Its node has opted out.
    NodeOptOut,
    /// Nothing is known of what its controller loses with it.
    UnknownOwner,
    /// Its workload is rolling out, or short of ready replicas.
    Unsettled,
    /// It is the only replica of a service, and must stop before its replacement can start.
    SingleReplica,
    /// It could move, but no other node in use has room for it.
    NoTarget,
    /// Nodes have room for it, but its spread, affinity or anti-affinity refuses them.
    Affinity,
    /// Nodes would take it, but that would bring replicas together, or break a preference or another pod's rule.
    Availability,
    /// A pending pod needs this room.
    Pending,
}

impl Pin {
    pub(crate) fn can_be_lifted(self) -> bool {
        use Pin::*;
        matches!(
            self,
            Ownerless
                | SystemCritical
                | Job
                | GangMember
                | LocalData
                | OptOut
                | NodeOptOut
                | UnknownOwner
                | SingleReplica
        )
    }
}
