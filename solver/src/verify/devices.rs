//! The devices that a plan's pods claim.

use rustc_hash::FxHashMap;

use crate::model::{Cluster, NodeId, PodId};
use crate::rules::devices::Catalog;
use crate::rules::stock::Stock;

pub(super) struct Devices<'a> {
    cluster: &'a Cluster,
    catalog: Catalog,
    stock: Stock,
    /// By claim: the nodes of the plan's pods that use it.
    users: FxHashMap<usize, Vec<NodeId>>,
}

impl<'a> Devices<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Option<Self> {
        let catalog = Catalog::new(cluster)?;
        Some(Self { cluster, stock: catalog.stock(), catalog, users: FxHashMap::default() })
    }

    pub(super) fn serve(&self, pod: PodId, node: NodeId) -> bool {
        let Some(claims) = self.catalog.claims(self.cluster, pod) else { return true };
        let users = |claim: usize| self.users.get(&claim).map_or(&[][..], |nodes| nodes);
        let first_user = |claim: Option<usize>| users(claim?).first().copied();
        let (shared, open): (Vec<_>, Vec<_>) =
            claims.open.iter().partition(|it| first_user(it.claim).is_some());
        claims.broken.is_none()
            && claims
                .named
                .iter()
                .all(|&claim| Catalog::admits(self.cluster, claim, pod, node, users(claim).len()))
            && shared
                .iter()
                .all(|it| first_user(it.claim).is_some_and(|first| self.catalog.follows(it, first, node)))
            && self.stock.meets(&self.catalog.demand(self.cluster, open.into_iter(), node))
    }

    pub(super) fn allocate(&mut self, pod: PodId, node: NodeId) {
        let Some(claims) = self.catalog.claims(self.cluster, pod) else { return };
        let open =
            claims.open.iter().filter(|it| it.claim.is_none_or(|claim| !self.users.contains_key(&claim)));
        self.stock.take(&self.catalog.demand(self.cluster, open, node));
        for &claim in &claims.named {
            self.users.entry(claim).or_default().push(node);
        }
    }
}
