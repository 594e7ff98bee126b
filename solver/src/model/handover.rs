//! What a scheduler does for a pod besides naming its node.

use rustc_hash::FxHashSet;

use super::{Amounts, Cluster, NodeId, PodDeviceClaim, PodId, PodVolume};

/// Tells which pods would never start after a bare Binding.
pub struct Handover<'a> {
    cluster: &'a Cluster,
    bound_claims: FxHashSet<(&'a str, &'a str)>,
    /// Namespace, claim and the uid of a pod that it is reserved for.
    reservations: FxHashSet<(&'a str, &'a str, &'a str)>,
}

impl<'a> Handover<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let bound = cluster.storage.claims.iter().filter(|claim| claim.volume_name.is_some());
        let reservations =
            cluster.devices.claims.iter().flat_map(|claim| {
                claim.reserved_for.iter().map(|uid| (&*claim.namespace, &*claim.name, &**uid))
            });
        Self {
            cluster,
            bound_claims: bound.map(|claim| (&*claim.namespace, &*claim.name)).collect(),
            reservations: reservations.collect(),
        }
    }

    /// What a Binding to this node would skip, in words that follow "its scheduler must".
    pub fn work_for_scheduler(&self, id: PodId, node: NodeId) -> Option<&'static str> {
        let (pod, template) = (&self.cluster[id], self.cluster.template_of(id));
        let (namespace, spec) = (&*template.namespace, &template.spec);
        let is_unbound = |volume: &PodVolume| match volume {
            PodVolume::Claim(claim) => !self.bound_claims.contains(&(namespace, claim)),
            PodVolume::Ephemeral(volume) => {
                !self.bound_claims.contains(&(namespace, &format!("{}-{volume}", pod.name)))
            }
            PodVolume::NewClaim(_) => true,
            PodVolume::Inline(_) => false,
        };
        let is_reserved = |claim: &PodDeviceClaim| match (claim, &pod.uid) {
            (PodDeviceClaim::Claim(claim), Some(uid)) => self.reservations.contains(&(namespace, claim, uid)),
            _ => false,
        };
        let wants_gpu = self.cluster.shape_of(id).requests.get(Amounts::GPU) > 0;
        if spec.volumes.iter().any(is_unbound) {
            Some("bind or provision its volume")
        } else if !spec.device_claims.iter().all(is_reserved) {
            Some("allocate its devices")
        } else if !spec.cards.is_empty() || (wants_gpu && self.cluster[node].hands_out_cards) {
            Some("assign its share of a GPU")
        } else {
            None
        }
    }
}
