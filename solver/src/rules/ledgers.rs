//! The rules that follow single objects: volumes, DRA devices and images on disk.

use crate::model::{Cluster, NodeId, PodId, ShapeId};
use crate::{Guards, Rule};

/// How the ledgers bear on a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Concern {
    None,
    /// Removing another pod never makes this one's place invalid.
    Unordered,
    /// What the pod gets depends on which such pods came before it.
    Ordered,
}

/// Starts with the running pods counted. `place` and `remove` are exact inverses.
#[derive(Clone)]
pub(crate) struct Ledgers<'a> {
    cluster: &'a Cluster,
}

impl<'a> Ledgers<'a> {
    pub(crate) fn new(cluster: &'a Cluster, _guards: &Guards) -> Self {
        Self { cluster }
    }

    pub(crate) fn concern(&self, shape: ShapeId) -> Concern {
        let spec = &self.cluster[self.cluster[shape].template].spec;
        if spec.volumes.is_empty() && spec.device_claims.is_empty() {
            Concern::None
        } else {
            Concern::Ordered
        }
    }

    /// The first rule that keeps the pod off every node, whatever else is placed.
    pub(crate) fn veto(&self, _pod: PodId) -> Option<Rule> {
        None
    }

    /// A superset of the nodes that could ever take the pod, if it is a short list.
    pub(crate) fn shortlist(&self, _pod: PodId) -> Option<Vec<NodeId>> {
        None
    }

    pub(crate) fn refusal(&self, pod: PodId, _node: NodeId) -> Option<Rule> {
        (self.concern(self.cluster[pod].shape) != Concern::None).then_some(Rule::Blocked)
    }

    pub(crate) fn place(&mut self, _pod: PodId, _node: NodeId) {}

    pub(crate) fn remove(&mut self, _pod: PodId, _node: NodeId) {}
}
