//! The limits of ResourceQuotas and queues.

use super::{ShapeId, Text};

/// The limit on one resource. A pod is charged to at most one quota of each tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    /// Such as `ResourceQuota ml/compute` or `queue root.ml`.
    pub name: Text,
    /// Such as `limits.cpu`.
    pub resource: Text,
    /// What is left for pods that are charged to it or to a quota below it.
    pub room: u64,
    /// An earlier quota, to which charges pass on.
    pub parent: Option<u32>,
    /// What it can still take without passing any on, since it does not lend that.
    pub kept: u64,
    pub used: u64,
    pub limit: u64,
    /// Use beyond this is borrowed.
    pub nominal: Option<u64>,
    /// Its own waiting jobs get the nominal amount before others may borrow it, whether nodes have room or not.
    pub serves_own_first: bool,
    /// It admits jobs, where a ResourceQuota only refuses pods.
    pub is_queue: bool,
}

/// One pod under each of the flavors that its queue offers it, in the queue's order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flavors {
    /// Each with whether the queue passes over it when its nodes lack room.
    pub shapes: Vec<(ShapeId, bool)>,
    /// A later flavor is preferred to borrowing.
    pub avoids_borrowing: bool,
}
