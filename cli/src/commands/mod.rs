//! One module for each command: its flags, its help and its `run`.

pub(crate) mod capacity;
pub(crate) mod explain;
pub(crate) mod generate;
pub(crate) mod plan;
pub(crate) mod rebalance;
pub(crate) mod reference;
pub(crate) mod report;
pub(crate) mod snapshot;
pub(crate) mod survive;
pub(crate) mod verify;
