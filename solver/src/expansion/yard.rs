//! A cluster with copies of some offers in it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::catalogue::{Catalogue, counted};
use crate::error::Error;
use crate::forms::cards::MILLION;
use crate::model::{Cluster, Effect, Node, NodeId, Pod, PodSpec, Text};

pub(super) const HOSTNAME: &str = "kubernetes.io/hostname";
const MOST_NEW_NODES: usize = 200_000;

/// By offer, how many copies there are.
pub(super) type Counts = Vec<u32>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Added {
    pub node: NodeId,
    /// A position in the catalogue's offers.
    pub offer: usize,
}

/// Adds a new node, with a pod of each DaemonSet that would run there.
pub fn provision(cluster: &mut Cluster, node: Node) -> Result<NodeId, Error> {
    let id = cluster.add_node(node);
    for at in 0..cluster.daemons.len() {
        let shape = cluster.daemons[at];
        let template =
            cluster.shapes.get(shape.index()).and_then(|shape| cluster.templates.get(shape.template.index()));
        let template =
            template.ok_or(Error::Inconsistent("a DaemonSet names a shape that does not exist"))?;
        if may_run_on(&template.spec, &cluster[id]) {
            let owner = template.owner.as_ref().map_or("daemon", |owner| &owner.name);
            let pod = Pod::new(format!("{owner}-{}", cluster[id].name), shape);
            cluster.add_pod(Pod { node: Some(id), ..pod });
        }
    }
    Ok(id)
}

/// The DaemonSet controller's test, which looks at neither room nor other pods.
fn may_run_on(spec: &PodSpec, node: &Node) -> bool {
    spec.node_selector.matches(&node.labels)
        && spec.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
        && node.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
}

pub(super) struct Yard<'a> {
    pub(super) cluster: &'a mut Cluster,
    pub(super) catalogue: &'a Catalogue,
    /// The copies, which come after the cluster's own nodes, offer by offer.
    pub(super) added: Vec<Added>,
    /// How many nodes and pods are the cluster's own.
    pub(super) nodes: usize,
    pods: usize,
}

impl<'a> Yard<'a> {
    /// Runs a task, and leaves the cluster without copies if it fails.
    pub(super) fn with<T>(
        cluster: &'a mut Cluster,
        catalogue: &'a Catalogue,
        task: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        cluster.validate()?;
        let (offers, is_priced) =
            (&catalogue.offers, catalogue.offers.iter().any(|offer| offer.node.price.is_some()));
        let has_choice = offers.iter().any(|offer| offer.node.name != offers[0].node.name);
        if let Some(unpriced) =
            offers.iter().find(|offer| offer.node.price.is_none() && (is_priced || has_choice))
        {
            return Err(Error::Options(format!("the node type {} has no price", unpriced.node.name)));
        }
        let mut yard = Self {
            nodes: cluster.nodes.len(),
            pods: cluster.pods.len(),
            cluster,
            catalogue,
            added: Vec::new(),
        };
        task(&mut yard).inspect_err(|_| yard.clear())
    }

    /// A lone type needs no price, and then nodes are counted.
    pub(super) fn price(&self, offer: usize) -> u64 {
        self.catalogue.offers[offer].node.price.unwrap_or(MILLION as u64)
    }

    pub(super) fn price_of(&self, counts: &[u32]) -> u128 {
        counts
            .iter()
            .enumerate()
            .map(|(offer, &count)| u128::from(self.price(offer)) * u128::from(count))
            .sum()
    }

    pub(super) fn none(&self) -> Counts {
        vec![0; self.catalogue.offers.len()]
    }

    /// Replaces the copies. Those of type `t` are named `new-t-0`, `new-t-1` and so on.
    pub(super) fn stock(&mut self, counts: &[u32]) -> Result<(), Error> {
        let found = counts.iter().map(|&count| count as usize).sum();
        if found > MOST_NEW_NODES {
            return Err(Error::Limit { what: "the number of candidate nodes", limit: MOST_NEW_NODES, found });
        }
        self.clear();
        let taken: FxHashSet<Text> = self.cluster.nodes.iter().map(|node| node.name.clone()).collect();
        let mut next = FxHashMap::default();
        for (offer, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            let model = &self.catalogue.offers[offer].node;
            let names = next
                .entry(&model.name)
                .or_insert(0u64..)
                .map(|index| Text::from(format!("new-{}-{index}", model.name)));
            for name in names.filter(|name| !taken.contains(name)).take(count as usize) {
                let mut node = Node { name: name.clone(), price: Some(self.price(offer)), ..model.clone() };
                node.labels.set(HOSTNAME, name);
                self.added.push(Added { node: provision(self.cluster, node)?, offer });
            }
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.cluster.nodes.truncate(self.nodes);
        self.cluster.pods.truncate(self.pods);
        self.added.clear();
    }

    /// Keeps only these of the copies. Returns their counts, and every node's id from now on.
    pub(super) fn keep(
        &mut self,
        used: impl Iterator<Item = NodeId>,
    ) -> Result<(Counts, Vec<NodeId>), Error> {
        let used: FxHashSet<NodeId> = used.collect();
        let (mut counts, mut ids) =
            (self.none(), (0..self.cluster.nodes.len()).map(NodeId::new).collect::<Vec<_>>());
        for (nth, added) in self.added.iter().filter(|added| used.contains(&added.node)).enumerate() {
            counts[added.offer] += 1;
            ids[added.node.index()] = NodeId::new(self.nodes + nth);
        }
        self.stock(&counts)?;
        Ok((counts, ids))
    }

    /// As many of the wanted copies as the pools' limits allow, the `first` before the rest.
    pub(super) fn within_limits(&self, first: &[u32], wanted: &[u32]) -> Counts {
        let (mut room, mut counts) = (self.catalogue.limits.clone(), self.none());
        for goal in [first, wanted] {
            let mut grows = true;
            while std::mem::take(&mut grows) {
                for (at, offer) in self.catalogue.offers.iter().enumerate().filter(|&(at, _)| goal[at] > 0) {
                    let Some(room) = offer.limit.map(|limit| &mut room[limit]) else {
                        counts[at] = counts[at].max(goal[at]);
                        continue;
                    };
                    if counts[at] < goal[at]
                        && room.iter().all(|(name, left)| counted(&offer.node, name) <= *left)
                    {
                        room.iter_mut().for_each(|(name, left)| *left -= counted(&offer.node, name));
                        (counts[at], grows) = (counts[at] + 1, true);
                    }
                }
            }
        }
        counts
    }
}
