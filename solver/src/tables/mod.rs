//! Look-up structures that are built once: node sets, label indexes and the fit kernel.

pub(crate) mod interner;
pub(crate) mod kernel;
pub(crate) mod node_index;
pub(crate) mod node_set;
pub(crate) mod pod_groups;
