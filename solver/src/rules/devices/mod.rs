//! The DynamicResources filter.

mod allocation;
mod catalog;
mod cel;
mod inventory;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::catalog::Catalog;
use super::counts::{Counter, Settled};
use super::stock::{Receipt, Stock};
use crate::model::{Cluster, NodeId, PodId, TemplateId, Text};

#[derive(Clone)]
pub(super) struct Devices<'a> {
    cluster: &'a Cluster,
    catalog: Arc<Catalog<'a>>,
    /// Some claim has a choice of devices, or decides for several pods.
    ordered: bool,
    books: Books,
}

/// Running pods are not in the books: their claims keep their devices.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Books {
    settled: Settled,
    stock: Stock,
    receipts: FxHashMap<PodId, Receipt>,
}

impl<'a> Devices<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Option<Self> {
        let catalog = Catalog::new(cluster)?;
        let ordered = has_choice(&catalog) || has_shared_claim(cluster, &catalog);
        let books = Books { stock: catalog.stock(), ..Books::default() };
        Some(Self { cluster, catalog: Arc::new(catalog), ordered, books })
    }

    pub(super) fn is_ordered(&self, template: TemplateId) -> bool {
        self.ordered && self.catalog.by_template.get(&template).is_some_and(|claims| !claims.open.is_empty())
    }

    pub(super) fn broken_claim(&self, pod: PodId) -> Option<&Text> {
        self.catalog.claims(pod)?.broken.as_ref()
    }

    pub(super) fn shortlist(&self, pod: PodId) -> Option<Vec<NodeId>> {
        self.catalog.claims(pod)?.shortlist.clone()
    }

    pub(super) fn refuses(&self, pod: PodId, node: NodeId) -> bool {
        let (catalog, Books { settled, stock, .. }) = (&self.catalog, &self.books);
        let Some(claims) = catalog.claims(pod) else { return false };
        let open = claims.open.iter().filter(|open| settled.node(open.claim).is_none());
        let served = claims.broken.is_none()
            && claims.named.iter().all(|&claim| catalog.admits(claim, pod, node, settled.users(claim)))
            && (claims.open.iter())
                .all(|open| settled.node(open.claim).is_none_or(|first| catalog.follows(open, first, node)))
            && stock.meets(&catalog.demand(open, node));
        !served
    }

    pub(super) fn count(&mut self, pod: PodId, node: NodeId, arrives: bool) {
        let Books { settled, stock, receipts } = &mut self.books;
        let Some(claims) = self.catalog.claims(pod).filter(|_| self.cluster[pod].node != Some(node)) else {
            return;
        };
        if arrives {
            let open = claims.open.iter().filter(|open| settled.node(open.claim).is_none());
            receipts.insert(pod, stock.take(&self.catalog.demand(open, node)));
        } else if let Some(receipt) = receipts.remove(&pod) {
            stock.give_back(receipt);
        }
        claims.named.iter().for_each(|&claim| settled.change(claim, node, arrives));
    }

    #[cfg(test)]
    pub(super) fn books(&self) -> &Books {
        &self.books
    }
}

/// Whether some request has alternatives, or finds devices of two kinds on one node.
fn has_choice(catalog: &Catalog) -> bool {
    let inventory = &catalog.inventory;
    let mut requests =
        catalog.by_template.values().flat_map(|claims| &claims.open).flat_map(|open| &open.requests);
    let overlap = |node| {
        let mut seen = FxHashSet::default();
        inventory.sites.kinds_at(node).any(|kind| {
            let mut verdicts = inventory.looks_of(kind).accepted.iter().enumerate();
            verdicts.any(|(filter, &verdict)| verdict != Some(false) && !seen.insert(filter))
        })
    };
    requests.any(|alternatives| alternatives.len() > 1)
        || inventory
            .sites
            .nodes()
            .filter(|&node| inventory.sites.kinds_at(node).nth(1).is_some())
            .any(overlap)
}

fn has_shared_claim(cluster: &Cluster, catalog: &Catalog) -> bool {
    let mut users = Counter::default();
    let claims = (0..cluster.pods.len()).filter_map(|at| catalog.claims(PodId::new(at)));
    claims
        .flat_map(|claims| &claims.open)
        .filter_map(|open| open.claim)
        .any(|claim| !users.change(claim, true))
}
