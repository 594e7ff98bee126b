//! Devices among which no claim has a choice are a dimension, like any counted resource.

use rustc_hash::FxHashMap;

use super::allocation::{Ask, MOST_DEVICES};
use super::catalog::{Catalog, Open};
use crate::Rule;
use crate::forms::{Forms, Order};
use crate::model::TemplateId;
use crate::tables::masks::MaskId;
use crate::tables::node_set::NodeSet;
use crate::tables::partition::Partition;

/// Filters that accept a device in common compete for one *pool*. It is a dimension if each node has
/// one kind of device in it, for itself alone, and every claim on it just asks for a number of them.
pub(super) struct Pools {
    /// By filter: its pool's dimension and the nodes whose devices it accepts, if the pool is one.
    counted: Vec<Option<(usize, MaskId)>>,
    /// Of the claims on the other pools.
    pub(super) order: Order,
}

impl Pools {
    pub(super) fn new(forms: &mut Forms, catalog: &Catalog, is_shared: impl Fn(&Open) -> bool) -> Self {
        let (inventory, nodes) = (&catalog.inventory, forms.cluster.nodes.len());
        let filters = inventory.looks.first().map_or(0, |looks| looks.accepted.len());
        let wanting =
            |looks: usize| (0..filters).filter(move |&at| inventory.looks[looks].accepted[at] != Some(false));
        let claims = || catalog.by_template.values().flat_map(|claims| &claims.open).filter(|_| filters > 0);
        let mut pools = Partition::new(filters);
        (0..inventory.looks.len()).for_each(|looks| pools.unite(wanting(looks)));
        claims().for_each(|open| pools.unite(open.asks().map(|ask| ask.filter)));

        let (mut is_plain, mut has_choice, mut is_local) = (vec![true; filters], false, true);
        for open in claims().filter(|open| is_shared(open) || !is_a_number(open)) {
            open.asks().for_each(|ask| is_plain[pools.root(ask.filter)] = false);
            has_choice |= open.requests.iter().any(|alternatives| alternatives.len() > 1);
        }
        let pool_of: Vec<_> =
            (0..inventory.looks.len()).map(|at| Some(pools.root(wanting(at).next()?))).collect();
        let mut kind_at = FxHashMap::default();
        for (kind, at) in inventory.kinds.iter().zip(0..) {
            let (looks, node) = (&inventory.looks[kind.looks], inventory.sites.only_node(at));
            let Some(pool) = pool_of[kind.looks] else { continue };
            is_plain[pool] &= !looks.accepted.contains(&None);
            if !(0..filters).any(|filter| looks.serves(filter)) {
                continue;
            }
            let is_alone = kind.draws.is_none()
                && node.is_some_and(|node| kind_at.insert((pool, node.index()), kind).is_none());
            is_plain[pool] &= is_alone;
            (has_choice, is_local) = (has_choice || !is_alone, is_local && node.is_some());
        }

        let mut dims = FxHashMap::default();
        let counted = (0..filters).map(|filter| {
            let pool = Some(pools.root(filter)).filter(|&pool| is_plain[pool])?;
            let usable = |node| kind_at.get(&(pool, node));
            let dim = *dims.entry(pool).or_insert_with(|| {
                let free = (0..nodes).map(|node| usable(node).map_or(0, |kind| kind.free.into()));
                forms.dimension(Rule::Devices, "devices", free.collect())
            });
            let accepts =
                |&node: &usize| usable(node).is_some_and(|kind| inventory.looks[kind.looks].serves(filter));
            Some((dim, forms.masks.add(NodeSet::of(nodes, (0..nodes).filter(accepts)))))
        });
        let order = match (has_choice, is_local) {
            (false, _) => Order::None,
            (true, true) => Order::OnNode,
            (true, false) => Order::InCluster,
        };
        Self { counted: counted.collect(), order }
    }

    /// Whether dimensions serve the claim.
    pub(super) fn serve(&self, open: &Open) -> bool {
        open.asks().next().is_some_and(|ask| self.counted.get(ask.filter).is_some_and(Option::is_some))
    }

    /// Returns whether that says all about the claim.
    pub(super) fn compile(&self, forms: &mut Forms, template: TemplateId, open: &Open) -> bool {
        for ask in open.asks().filter(|_| self.serve(open)) {
            if let (Some((dim, nodes)), Some(count)) = (self.counted[ask.filter], ask.count) {
                forms.allow(template, Rule::Devices, nodes);
                forms.take(template, dim, count);
            }
        }
        self.serve(open)
    }
}

fn is_a_number(open: &Open) -> bool {
    let count = |alternatives: &Vec<Ask>| match &alternatives[..] {
        [Ask { count: Some(count @ 1..), admin_access: false, constraints, .. }]
            if constraints.is_empty() =>
        {
            Some(u64::from(*count))
        }
        _ => None,
    };
    open.for_resource.is_none()
        && open.requests.iter().map(count).sum::<Option<u64>>().is_some_and(|sum| sum <= MOST_DEVICES.into())
}
