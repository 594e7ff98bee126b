//! Whether a pod can be bound directly, or must go through its own scheduler, and in which order.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use stowage_solver::model::{Cluster, NodeId, PodDeviceClaim, PodId, PodVolume, Text};

use crate::Reason;
use crate::place::Placement;
use crate::pod::LivePod;
use crate::store::Store;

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
    store: &'a Store,
    cluster: &'a Cluster,
    /// The schedulers whose pods may be bound past their queues.
    take_over: &'a [Text],
    bound_claims: FxHashSet<(&'a str, &'a str)>,
    /// Namespace, claim and the uid of a pod that it is reserved for.
    reservations: FxHashSet<(&'a str, &'a str, &'a str)>,
}

impl<'a> Router<'a> {
    pub(crate) fn new(store: &'a Store, cluster: &'a Cluster, take_over: &'a [Text]) -> Self {
        let bound = cluster.storage.claims.iter().filter(|claim| claim.volume_name.is_some());
        let reservations =
            cluster.devices.claims.iter().flat_map(|claim| {
                claim.reserved_for.iter().map(|uid| (&*claim.namespace, &*claim.name, &**uid))
            });
        Self {
            store,
            cluster,
            take_over,
            bound_claims: bound.map(|claim| (&*claim.namespace, &*claim.name)).collect(),
            reservations: reservations.collect(),
        }
    }

    pub(crate) fn placement(&self, pod: &LivePod, id: PodId, node: NodeId) -> Result<Placement, Reason> {
        let route = self.route(pod, id, node)?;
        let lane = if route == Route::Steer { self.lane(pod, id, node) } else { None };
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
        self.work_for_scheduler(pod, id, node)
            .map_or(Ok(Route::Bind), |work| Err(Reason::NeedsScheduler(work)))
    }

    fn lane(&self, pod: &LivePod, id: PodId, node: NodeId) -> Option<Lane> {
        let template = self.cluster.template_of(id);
        if template.gang.is_some() {
            // A gang's scheduler binds none until it has seen all.
            None
        } else if !template.spec.pod_affinity.is_empty() {
            Some(Lane::Affinity(FxBuildHasher.hash_one(&template.namespace)))
        } else if let Some(spread) = template.spec.spread.first() {
            Some(Lane::Spread(FxBuildHasher.hash_one((&template.namespace, &spread.selector))))
        } else {
            self.work_for_scheduler(pod, id, node).map(|_| Lane::Claims(node))
        }
    }

    /// What a direct binding would skip, so that the pod would never start.
    fn work_for_scheduler(&self, pod: &LivePod, id: PodId, node: NodeId) -> Option<&'static str> {
        let (namespace, name) = (&*pod.key.0, &*pod.key.1);
        let spec = &self.cluster.template_of(id).spec;
        let is_unbound = |volume: &PodVolume| match volume {
            PodVolume::Claim(claim) => !self.bound_claims.contains(&(namespace, claim)),
            PodVolume::Ephemeral(volume) => {
                !self.bound_claims.contains(&(namespace, &format!("{name}-{volume}")))
            }
            PodVolume::Inline(_) => false,
            _ => true,
        };
        let is_reserved = |claim: &PodDeviceClaim| matches!(claim, PodDeviceClaim::Claim(claim) if self.reservations.contains(&(namespace, claim, &pod.uid)));
        let mut requests = self.cluster.shape_of(id).requests.iter();
        let wants_gpu = !spec.cards.is_empty() || requests.any(|(name, n)| name == "nvidia.com/gpu" && n > 0);
        let on_hami = self.store.nodes.get(&self.cluster[node].name).is_some_and(|node| node.hami);
        if spec.volumes.iter().any(is_unbound) {
            Some("bind or provision its volume")
        } else if !spec.device_claims.iter().all(is_reserved) {
            Some("allocate its devices")
        } else if pod.gpu_fraction || (wants_gpu && on_hami) {
            Some("assign its share of a GPU")
        } else {
            None
        }
    }
}
