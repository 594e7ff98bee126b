//! Whether a pod can be bound directly, or must go through its own scheduler, and in which order.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use stowage_solver::model::{Cluster, Handover, NodeId, PodId, Text};

use crate::Reason;
use crate::place::Placement;
use crate::pod::LivePod;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Lift the gate, if it has it, and bind it.
    Bind,
    /// Nominate the node and lift the gate, if it has it. Its own scheduler binds it.
    Steer,
}

/// Steered pods whose rules hold only in the plan's order. A scheduler takes pods in an order of its
/// own, so each in a lane is steered once the one before it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    /// Pods that count one another for a topology spread.
    Spread(u64),
    /// Pods that choose among one node's devices or volumes.
    Claims(NodeId),
    /// A namespace's pods with a required affinity. They go after all others.
    Affinity(u64),
}

pub(crate) struct Router<'a> {
    cluster: &'a Cluster,
    /// The schedulers whose pods may be bound past their queues.
    take_over: &'a [Text],
    handover: Handover<'a>,
}

impl<'a> Router<'a> {
    pub(crate) fn new(cluster: &'a Cluster, take_over: &'a [Text]) -> Self {
        Self { cluster, take_over, handover: Handover::new(cluster) }
    }

    pub(crate) fn placement(&self, pod: &LivePod, id: PodId, node: NodeId) -> Result<Placement, Reason> {
        let route = self.route(pod, id, node)?;
        let lane = if route == Route::Steer { self.lane(id, node) } else { None };
        Ok(Placement { lane, ..Placement::new(pod.clone(), self.cluster[node].name.clone(), route) })
    }

    fn route(&self, pod: &LivePod, id: PodId, node: NodeId) -> Result<Route, Reason> {
        let is_default = pod.scheduler.is_empty();
        let is_taken_over =
            |name: &Text| *name == pod.scheduler || (is_default && &**name == "default-scheduler");
        if !pod.ours && pod.gated {
            return Ok(Route::Steer);
        }
        if !pod.ours && !self.take_over.iter().any(is_taken_over) {
            if !is_default {
                return Err(Reason::OtherScheduler(pod.scheduler.clone()));
            }
            // kube-scheduler tries every pod at once, so a pod without its verdict is served by none.
            if pod.unschedulable {
                return Ok(Route::Steer);
            }
        }
        self.handover
            .work_for_scheduler(id, node)
            .map_or(Ok(Route::Bind), |work| Err(Reason::NeedsScheduler(work)))
    }

    fn lane(&self, id: PodId, node: NodeId) -> Option<Lane> {
        let template = self.cluster.template_of(id);
        if template.gang.is_some() {
            // A gang's scheduler binds none until it has seen all.
            None
        } else if !template.spec.pod_affinity.is_empty() {
            Some(Lane::Affinity(FxBuildHasher.hash_one(&template.namespace)))
        } else if let Some(spread) = template.spec.spread.first() {
            Some(Lane::Spread(FxBuildHasher.hash_one((&template.namespace, &spread.selector))))
        } else {
            self.handover.work_for_scheduler(id, node).map(|_| Lane::Claims(node))
        }
    }
}
