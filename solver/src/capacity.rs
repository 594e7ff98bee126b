//! How many more copies of some pods fit.

use crate::model::{Cluster, PodId, Text};
use crate::{Error, Explanation, Options, Rule};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Capacity {
    /// Whole copies for which a verified plan was found.
    pub fits: u64,
    /// No plan places more copies.
    pub bound: u64,
    /// What runs out first. `None` if counting stopped at [`Capacity::MOST_PODS`].
    pub limited_by: Option<Limit>,
    /// Why a pod of the next copy finds no node. Its pod ids are those of the original set.
    pub next: Explanation,
}

impl Capacity {
    /// Counting stops when the copies have this many pods.
    pub const MOST_PODS: u64 = 2_000_000;
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    pub rule: Rule,
    /// For rules that count amounts.
    pub resource: Option<Text>,
}

/// Counts the copies of `set`, some pending pods of the cluster, that fit beside the running
/// pods. Other pending pods are left out. Each copy of a gang is a gang of its own.
pub fn capacity(cluster: &Cluster, _set: &[PodId], _options: &Options) -> Result<Capacity, Error> {
    cluster.validate()?;
    Err(Error::Options("capacity cannot be counted yet".into()))
}
