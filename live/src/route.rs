//! Whether a pod can be bound directly, or must go through its own scheduler.

use rustc_hash::FxHashSet;
use stowage_solver::model::{Cluster, NodeId, PodDeviceClaim, PodId, PodVolume};

use crate::Reason;
use crate::pod::LivePod;
use crate::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Bind,
    /// Narrow its node affinity and lift the gate.
    Steer,
    /// It has the gate, but no other scheduler.
    SteerThenBind,
}

pub(crate) struct Router<'a> {
    store: &'a Store,
    cluster: &'a Cluster,
    bound_claims: FxHashSet<(&'a str, &'a str)>,
    /// Namespace, claim and the uid of a pod that it is reserved for.
    reservations: FxHashSet<(&'a str, &'a str, &'a str)>,
}

impl<'a> Router<'a> {
    pub(crate) fn new(store: &'a Store, cluster: &'a Cluster) -> Self {
        let bound = cluster.storage.claims.iter().filter(|claim| claim.volume_name.is_some());
        let reservations =
            cluster.devices.claims.iter().flat_map(|claim| {
                claim.reserved_for.iter().map(|uid| (&*claim.namespace, &*claim.name, &**uid))
            });
        Self {
            store,
            cluster,
            bound_claims: bound.map(|claim| (&*claim.namespace, &*claim.name)).collect(),
            reservations: reservations.collect(),
        }
    }

    pub(crate) fn route(&self, pod: &LivePod, id: PodId, node: NodeId) -> Result<Route, Reason> {
        if pod.gated && !pod.ours {
            return Ok(Route::Steer);
        }
        match self.work_for_scheduler(pod, id, node) {
            Some(work) => Err(Reason::NeedsScheduler(work)),
            None if pod.gated => Ok(Route::SteerThenBind),
            None => Ok(Route::Bind),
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
