//! Which claims and volumes have more than one user.

use super::catalog::{Attachable, Catalog, has_claims_by_pod};
use crate::model::{Cluster, PodId};

/// A pod whose claims are named after it counts twice, since its template cannot speak for it.
pub(super) struct Users {
    of_claim: Vec<u8>,
    of_handle: Vec<u8>,
    of_future_volume: Vec<u8>,
}

impl Users {
    pub(super) fn new(cluster: &Cluster, catalog: &Catalog, moves_pods: bool) -> Self {
        let (claims, add) =
            (vec![0; cluster.storage.claims.len()], |n: &mut u8, more| *n = n.saturating_add(more));
        let mut users =
            Self { of_claim: claims.clone(), of_handle: vec![0; catalog.handles], of_future_volume: claims };
        let mut stays_put = vec![false; catalog.handles];
        for pod in (0..cluster.pods.len()).map(PodId::new) {
            let Some(mounts) = catalog.mounts(cluster, pod) else { continue };
            let weight = 1 + u8::from(has_claims_by_pod(cluster.template_of(pod)));
            for claim in mounts.exclusive().chain(mounts.unbound().filter_map(|unbound| unbound.claim())) {
                add(&mut users.of_claim[claim], weight);
            }
            for (_, volume) in mounts.attachables() {
                match volume {
                    Attachable::Handle(at) => {
                        add(&mut users.of_handle[at as usize], weight);
                        stays_put[at as usize] = !moves_pods && cluster[pod].node.is_some();
                    }
                    Attachable::OfClaim(at) => add(&mut users.of_future_volume[at as usize], weight),
                    Attachable::OfPod(..) => {}
                }
            }
        }
        // An attachment keeps its slot when the pod has gone.
        for &(.., volume) in &catalog.attachments {
            if let Attachable::Handle(at) = volume {
                add(&mut users.of_handle[at as usize], u8::from(!stays_put[at as usize]));
            }
        }
        users
    }

    pub(super) fn share_claim(&self, claim: usize) -> bool {
        self.of_claim[claim] > 1
    }

    /// Whether the volume's slot does not simply come and go with one pod.
    pub(super) fn share_slot(&self, volume: Attachable) -> bool {
        match volume {
            Attachable::Handle(at) => self.of_handle[at as usize] > 1,
            Attachable::OfClaim(at) => self.of_future_volume[at as usize] > 1,
            Attachable::OfPod(..) => false,
        }
    }
}
