//! The queues of batch schedulers, and how a pod or workload names one.

pub(crate) mod kueue;
pub(crate) mod marks;
pub(super) mod trees;
pub(crate) mod yunikorn;

pub(crate) use marks::Marks;
use stowage_solver::model::{Amounts, Text};

/// A scheduler that keeps a tree of queues, and charges a pod when it places it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum System {
    Volcano,
    Kai,
    YuniKorn,
    Koordinator,
}

/// Amounts by resource, where zero differs from absent.
pub(crate) type Limits = Vec<(Text, u64)>;

#[derive(Clone)]
pub(crate) struct Queue {
    pub(crate) system: System,
    pub(crate) parent: Option<Text>,
    pub(crate) most: Limits,
    /// What it has without borrowing.
    pub(crate) deserved: Limits,
    /// What its siblings may never take.
    pub(crate) reserved: Amounts,
    /// As its status says.
    pub(crate) used: Amounts,
    /// The state in which it takes no new work.
    pub(crate) closed: Option<Text>,
    /// Whose pods it takes unless they name a queue.
    pub(crate) namespaces: Vec<Text>,
}

impl Queue {
    pub(crate) fn new(system: System, parent: Option<Text>, most: Limits) -> Self {
        let (deserved, reserved, used, closed, namespaces) = Default::default();
        Self { system, parent, most, deserved, reserved, used, closed, namespaces }
    }
}
