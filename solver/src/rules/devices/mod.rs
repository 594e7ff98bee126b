//! The DynamicResources filter.

mod allocation;
mod catalog;
mod cel;
mod draws;
mod interchangeable;
mod inventory;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use self::catalog::Catalog;
use self::catalog::Open;
use self::interchangeable::Pools;
use self::inventory::Inventory;
use super::counts::Settled;
use super::reach::NodeFinder;
use super::stock::{Receipt, Stock};
use crate::Rule;
use crate::forms::{Check, Forms, Order};
use crate::model::{Amounts, Cluster, DeviceRequirements, NodeId, PodId, Text};
use crate::tables::kernel::Columns;

pub(super) fn compile(forms: &mut Forms) {
    let cluster = forms.cluster;
    let Some(catalog) = Catalog::new(cluster) else { return };
    let mut users = vec![0u32; cluster.devices.claims.len()];
    let claims = (0..cluster.pods.len()).filter_map(|at| catalog.claims(cluster, PodId::new(at)));
    claims.flat_map(|claims| &claims.named).for_each(|&claim| users[claim] += 1);
    let is_shared = |open: &Open| open.claim.is_some_and(|claim| users[claim] > 1);
    let pools = Pools::new(forms, &catalog, is_shared);

    let (mut asked, mut order, mut allocated) = (Vec::new(), Order::None, FxHashMap::default());
    for (id, _) in forms.placed().filter(|(_, template)| !template.spec.device_claims.is_empty()) {
        let claims = &catalog.by_template[&id];
        if claims.broken.is_some() {
            forms.veto(id, Rule::Devices);
            continue;
        }
        let named = claims.named.iter().map(|&claim| (&cluster.devices.claims[claim], users[claim]));
        for nodes in named.clone().filter_map(|(claim, _)| claim.allocated_nodes.as_ref()) {
            let nodes = *allocated.entry(nodes).or_insert_with(|| {
                let set = forms.masks.index.selected_by_terms(nodes);
                forms.masks.add(set)
            });
            forms.allow(id, Rule::Devices, nodes);
        }
        let mut needs_check = named.into_iter().any(|(claim, users)| Catalog::could_run_out(claim, users));
        for open in claims.open.iter().filter(|open| !pools.compile(forms, id, open)) {
            needs_check = true;
            order = order.max(if is_shared(open) { Order::InCluster } else { pools.order });
        }
        asked.extend(needs_check.then_some((id, id.index() as u32)));
    }
    let (stock, settled, receipts) = (catalog.stock(), Settled::default(), FxHashMap::default());
    let (catalog, pools) = (Arc::new(catalog), Arc::new(pools));
    forms.ask(Box::new(Choices { catalog, pools, order, settled, stock, receipts }), asked);
}

/// By node, how many claims like this one its devices could serve if all were free, a device for each.
pub fn device_counts(cluster: &Cluster, claim: &DeviceRequirements) -> Result<Vec<u64>, crate::Error> {
    cluster.validate_tables()?;
    let inventory = Inventory::new(cluster, &[claim], &mut NodeFinder::new(cluster));
    let count = |node: usize| {
        let kinds = inventory.sites.kinds_at(NodeId::new(node));
        let accepted = kinds.filter(|&kind| inventory.looks_of(kind).accepted.contains(&Some(true)));
        let each = accepted.map(|kind| &inventory.kinds[kind as usize]).map(|kind| match &kind.draws {
            Some(draws) if draws.shared => cluster.nodes[node].allocatable.get(Amounts::PODS),
            _ => kind.total.into(),
        });
        each.fold(0, u64::saturating_add)
    };
    Ok((0..cluster.nodes.len()).map(count).collect())
}

/// Claims that are shared, or that have a real choice of devices. Running pods are not counted: their
/// claims keep their devices.
#[derive(Clone)]
struct Choices {
    catalog: Arc<Catalog>,
    pools: Arc<Pools>,
    order: Order,
    settled: Settled,
    stock: Stock,
    receipts: FxHashMap<PodId, Receipt>,
}

impl Check for Choices {
    fn refusal(&self, cluster: &Cluster, _: &Columns, pod: PodId, node: NodeId) -> Option<Rule> {
        let Self { catalog, settled, stock, pools, .. } = self;
        let claims = catalog.claims(cluster, pod)?;
        let open = claims.open.iter().filter(|open| settled.node(open.claim).is_none() && !pools.serve(open));
        let served = claims
            .named
            .iter()
            .all(|&claim| Catalog::admits(cluster, claim, pod, node, settled.users(claim)))
            && (claims.open.iter())
                .all(|open| settled.node(open.claim).is_none_or(|first| catalog.follows(open, first, node)))
            && stock.meets(&catalog.demand(cluster, open, node));
        (!served).then_some(Rule::Devices)
    }

    fn count(&mut self, cluster: &Cluster, _: &mut Columns, pod: PodId, node: NodeId, arrives: bool) {
        let Self { catalog, settled, stock, receipts, pools, .. } = self;
        let Some(claims) = catalog.claims(cluster, pod).filter(|_| cluster[pod].node != Some(node)) else {
            return;
        };
        if arrives {
            let open =
                claims.open.iter().filter(|open| settled.node(open.claim).is_none() && !pools.serve(open));
            receipts.insert(pod, stock.take(&catalog.demand(cluster, open, node)));
        } else if let Some(receipt) = receipts.remove(&pod) {
            stock.give_back(receipt);
        }
        claims.named.iter().for_each(|&claim| settled.change(claim, node, arrives));
    }

    fn order(&self) -> Order {
        self.order
    }

    fn subject(&self, cluster: &Cluster, rule: Rule, pod: PodId, _: NodeId) -> Option<Text> {
        self.catalog.claims(cluster, pod)?.broken.clone().filter(|_| rule == Rule::Devices)
    }

    fn duplicate(&self) -> Box<dyn Check> {
        Box::new(self.clone())
    }

    #[cfg(test)]
    fn counters(&self) -> Vec<String> {
        use super::counts::sorted;
        [sorted(&self.settled.0), sorted(&self.receipts), vec![self.stock.counters()]].concat()
    }
}
