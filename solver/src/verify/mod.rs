//! Replays a plan against the cluster, sharing no tables with the packers.

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {}
