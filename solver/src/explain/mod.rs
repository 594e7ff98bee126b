//! Why a pod fits where it does, and nowhere else.

mod explanation;

pub use explanation::{Cause, Change, Explained, Explanation, GangRefusal, Refusal, Remedy, Shortfall};

use crate::model::{Cluster, PodId};
use crate::{Error, Guards};

/// Explains pending pods, each taken alone against the running ones. Groups come in the order
/// of their first pod.
pub fn explain(cluster: &Cluster, _pods: &[PodId], _guards: &Guards) -> Result<Vec<Explained>, Error> {
    cluster.validate()?;
    Err(Error::Options("pods cannot be explained yet".into()))
}

pub(crate) fn unplaced(
    _state: &crate::state::State,
    _guards: &Guards,
    pods: &[PodId],
) -> Vec<crate::Unplaced> {
    let group = |&pod| crate::Unplaced {
        pods: pods.to_vec(),
        explanation: Explanation { pod, ..Explanation::default() },
    };
    pods.first().map(group).into_iter().collect()
}
