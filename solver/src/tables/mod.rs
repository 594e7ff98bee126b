//! Look-up structures that are built once: node sets, label indexes and the fit kernel.

pub(crate) mod id;
pub(crate) mod interner;
pub(crate) mod kernel;
pub(crate) mod lists;
pub(crate) mod masks;
pub(crate) mod node_index;
pub(crate) mod node_set;
pub(crate) mod partition;
pub(crate) mod pod_groups;
pub(crate) mod topology;

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
