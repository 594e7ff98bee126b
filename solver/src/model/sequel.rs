//! What a workload does after its pending pods have started.

use super::{Charge, Pod, Text, Workload};

/// Pods that come later. A plan does not place them, but the workload fits only if they will.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sequel {
    pub namespace: Text,
    pub workload: Workload,
    pub kind: SequelKind,
    /// The pending pods, by name, that must have a node first.
    pub after: Vec<Text>,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SequelKind {
    /// Each turn waits for all the pods of the one before.
    #[default]
    Stages,
    /// Each turn brings at most one pod, and those of `window` turns may wait for a node at once.
    Rollout { window: u32 },
    /// Each turn is a pod that an autoscaler may ask for, or never.
    OnDemand,
    /// The one turn is the first pod of a rollout that may never be.
    Surge,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    /// The pods that go before the new ones come, by name.
    pub leaving: Vec<Text>,
    /// What they give back to quotas, beyond the charges of their shapes.
    pub refunds: Vec<Charge>,
    pub arriving: Vec<Pod>,
}
