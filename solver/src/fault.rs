//! What can be wrong with a plan.

use crate::Rule;
use crate::model::{NodeId, PodId, Text};

/// One step of a plan that is not valid at its turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub step: Step,
    pub pod: PodId,
    /// Where the step sends the pod, or where an eviction takes it from.
    pub node: NodeId,
    pub violation: Violation,
}

/// A position in one of a plan's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Eviction(usize),
    Move(usize),
    Binding(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// The first rule that refuses the pod there. A gang's fault is reported at each of its steps.
    Rule(Rule),
    /// The same, for a rule that counts an amount.
    Short(Shortage),
    /// A binding of a pod that has a node already, or is being deleted.
    NotPending,
    /// A move or eviction of a pod that is not on the node given.
    NotThere,
    /// A second move or eviction of one pod, or a move to where it is.
    Repeated,
    /// A move or eviction of a DaemonSet, mirror or terminating pod.
    Immovable,
    /// Waves are not in rising order from 1.
    WaveOrder,
    /// The wave exceeds the budget at this position in the cluster's, or it is one of several
    /// that select the pod, which the eviction API refuses.
    DisruptionBudget(usize),
    /// An eviction, though no pod that is then bound may preempt this one.
    NoPreemptor,
    /// An eviction that leaves other members of the pod's gang running, or pods that restart with it.
    SplitsGang,
    /// A move to another operating system or architecture, which the pod does not say that it runs on.
    OtherPlatform,
    /// A move to a node that is being removed.
    LeavingNode,
    /// A move that leaves this pod without the neighbour that its affinity requires.
    Strands(PodId),
}

/// An amount that a pod needs and does not get, in the units of [`Amounts`](crate::model::Amounts).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    pub rule: Rule,
    /// For [`Rule::Quota`], the quota's resource.
    pub resource: Text,
    /// For [`Rule::MinFree`], the reserve is included.
    pub asked: u64,
    pub free: u64,
}
