//! Replays a plan against the cluster, sharing no tables with the packers.

mod fault;

pub use fault::{Fault, Shortage, Step, Violation};

use crate::model::Cluster;
use crate::{Error, Guards, Plan};

/// The steps of `plan` that are not valid, in the order that they are taken.
pub fn verify(cluster: &Cluster, _plan: &Plan, _guards: &Guards) -> Result<Vec<Fault>, Error> {
    cluster.validate()?;
    Err(Error::Options("plans cannot be verified yet".into()))
}
