//! Each node's load before and after a plan, and the free capacity that no pod can use.

use rustc_hash::FxHashMap;
use stowage_solver::model::{Amounts, Cluster, Node, ShapeId};
use stowage_solver::{Gpus, Plan};

use crate::usage::{self, CARDS, Seat, Total, WHOLE_CARD};

const MOST_RESOURCES: usize = 16;
/// Free capacity is tried against this many of the commonest pod sizes that ask for it.
const SIZES_TRIED: usize = 256;

pub(super) struct Loads<'a> {
    pub(super) resources: Vec<(&'a str, Total)>,
    pub(super) nodes: Vec<NodeLoad>,
    gpus: Gpus<'a>,
}

/// The vectors of amounts follow [`Loads::resources`].
#[derive(Clone, Debug, Default)]
pub(super) struct NodeLoad {
    pub(super) offered: Vec<u64>,
    pub(super) before: Load,
    /// Of the pods that neither arrive nor leave.
    pub(super) staying: Load,
    pub(super) after: Load,
    pub(super) stranded: Vec<u64>,
}

#[derive(Clone, Debug, Default, serde::Serialize)]
pub(super) struct Load {
    pub(super) amounts: Vec<u64>,
    /// Thousandths of each tracked card.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) cards: Vec<u64>,
    /// It holds a pod other than DaemonSet and mirror pods.
    pub(super) used: bool,
}

impl<'a> Loads<'a> {
    pub(super) fn new(cluster: &'a Cluster, plan: &Plan, added: &[bool]) -> Self {
        let mut resources = usage::totals(cluster, plan, added);
        resources.truncate(MOST_RESOURCES);
        let mut loads = Self { resources, nodes: Vec::new(), gpus: Gpus::of(cluster) };
        loads.nodes = cluster.nodes.iter().map(|node| loads.unloaded(node)).collect();
        for seat in usage::seats_before(cluster, added) {
            let taken = loads.taken(cluster, seat);
            loads.nodes[seat.node.index()].before.add(&taken);
        }
        for seat in usage::seats_after(cluster, plan) {
            let taken = loads.taken(cluster, seat);
            let node = &mut loads.nodes[seat.node.index()];
            node.after.add(&taken);
            if seat.cards.is_none() {
                node.staying.add(&taken);
            }
        }
        loads.find_stranded(cluster);
        loads
    }

    pub(super) fn columns<'b>(&self, amounts: impl Iterator<Item = (&'b str, u64)>) -> Vec<u64> {
        let mut columns = vec![0; self.resources.len()];
        for (name, amount) in amounts {
            if let Some(column) = self.column(name) {
                columns[column] = amount;
            }
        }
        columns
    }

    /// What a pod of this shape asks for, wherever it goes.
    pub(super) fn size(&self, cluster: &Cluster, shape: ShapeId) -> Vec<u64> {
        let shares = !cluster[cluster[shape].template].spec.cards.is_empty();
        let takes_cards = shares || cluster[shape].requests.get(Amounts::GPU) > 0;
        let on_cards = if takes_cards { usage::thousandths(self.gpus.asked(shape)).max(1) } else { 0 };
        self.columns(usage::requested(cluster, shape, shares).chain([(CARDS, on_cards)]))
    }

    fn column(&self, resource: &str) -> Option<usize> {
        self.resources.iter().position(|(name, _)| *name == resource)
    }

    fn unloaded(&self, node: &Node) -> NodeLoad {
        let used = node.occupied.iter().next().is_some();
        let load =
            Load { amounts: self.columns(node.occupied.iter()), cards: vec![0; node.cards.len()], used };
        let (offered, stranded) = (self.columns(usage::offered(node)), vec![0; self.resources.len()]);
        NodeLoad { offered, before: load.clone(), staying: load.clone(), after: load, stranded }
    }

    fn taken(&self, cluster: &Cluster, seat: Seat) -> Load {
        let mut cards = vec![0; cluster[seat.node].cards.len()];
        usage::card_shares(cluster, seat).into_iter().for_each(|(card, share)| cards[card] += share);
        let requested = usage::requested(cluster, cluster[seat.pod].shape, !cards.is_empty());
        let amounts = self.columns(requested.chain([(CARDS, cards.iter().sum())]));
        Load { amounts, cards, used: !cluster.template_of(seat.pod).belongs_to_node() }
    }

    fn find_stranded(&mut self, cluster: &Cluster) {
        let sizes = self.sizes_by_frequency(cluster);
        let (cards, gpus) = (self.column(CARDS), self.column(Amounts::GPU));
        let slots = self.column(Amounts::PODS);
        // Spare pod slots cost nothing.
        for column in (0..self.resources.len()).filter(|&column| Some(column) != slots) {
            let asking: Vec<_> = sizes.iter().filter(|size| size[column] > 0).take(SIZES_TRIED).collect();
            for node in self.nodes.iter_mut().filter(|node| node.after.used && !asking.is_empty()) {
                let free = |at: usize| node.offered[at].saturating_sub(node.after.amounts[at]);
                let tracked = !node.after.cards.is_empty();
                let has_room = |(at, &asked): (usize, &u64)| match Some(at) {
                    at if at == cards && tracked => node.after.has_card_room(asked),
                    at if (at == cards && gpus.is_some()) || (at == gpus && tracked) => true,
                    _ => asked <= free(at),
                };
                if !asking.iter().any(|size| size.iter().enumerate().all(has_room)) {
                    node.stranded[column] = free(column);
                }
            }
        }
    }

    fn sizes_by_frequency(&self, cluster: &Cluster) -> Vec<Vec<u64>> {
        let mut pods = vec![0usize; cluster.shapes.len()];
        cluster.pods.iter().for_each(|pod| pods[pod.shape.index()] += 1);
        let mut sizes: FxHashMap<Vec<u64>, usize> = FxHashMap::default();
        for (shape, pods) in (0..).map(ShapeId::new).zip(pods) {
            if pods > 0 && !cluster[cluster[shape].template].belongs_to_node() {
                *sizes.entry(self.size(cluster, shape)).or_default() += pods;
            }
        }
        let mut sizes: Vec<_> = sizes.into_iter().collect();
        sizes.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        sizes.into_iter().map(|(size, _)| size).collect()
    }
}

impl Load {
    fn add(&mut self, other: &Load) {
        let pairs =
            self.amounts.iter_mut().zip(&other.amounts).chain(self.cards.iter_mut().zip(&other.cards));
        pairs.for_each(|(sum, amount)| *sum = sum.saturating_add(*amount));
        self.used |= other.used;
    }

    /// Whether one card has room for a fraction, or enough cards are idle for whole ones.
    fn has_card_room(&self, asked: u64) -> bool {
        let with_room = self.cards.iter().filter(|&&taken| taken + asked.min(WHOLE_CARD) <= WHOLE_CARD);
        with_room.count() as u64 >= asked.div_ceil(WHOLE_CARD)
    }
}

#[cfg(test)]
mod tests {
    use stowage_solver::Binding;
    use stowage_solver::model::{Pod, Template};

    use super::*;

    #[test]
    fn gpus_are_stranded_where_the_cpu_has_run_out() {
        let mut cluster = Cluster::default();
        let template = cluster.add_template(Template::default());
        let shape = cluster.add_shape(template, [("cpu", 4), (Amounts::GPU, 1)]);
        let mut plan = Plan::default();
        for cpu in [5, 8, 8] {
            cluster.add_node(Node::new("n", [("cpu", cpu), (Amounts::GPU, 8), ("pods", 9)]));
        }
        for node in [0, 1].map(stowage_solver::model::NodeId::new) {
            plan.bindings.push(Binding::new(cluster.add_pod(Pod::new("p", shape)), node));
        }
        let loads = Loads::new(&cluster, &plan, &[false; 3]);
        let gpus = loads.column(Amounts::GPU).unwrap();
        assert_eq!(loads.nodes.iter().map(|node| node.stranded[gpus]).collect::<Vec<_>>(), [7, 0, 0]);
    }
}
