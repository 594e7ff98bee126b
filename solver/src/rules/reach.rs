//! Which nodes reach a volume or device, without trying each against every node.

use rustc_hash::FxHashMap;

use crate::model::{Cluster, NodeId, NodeSelector, NodeSelectorTerm, Operator, Requirement, Selector};

pub(super) struct NodeFinder<'a> {
    cluster: &'a Cluster,
    /// Nodes by label key and value, for the keys asked for so far. `None` is the node's name.
    index: FxHashMap<Option<&'a str>, FxHashMap<&'a str, Vec<NodeId>>>,
}

impl<'a> NodeFinder<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, index: FxHashMap::default() }
    }

    pub(super) fn named(&mut self, name: &str) -> Vec<NodeId> {
        self.by_value(None).get(name).cloned().unwrap_or_default()
    }

    pub(super) fn labelled(&mut self, selector: &'a Selector) -> Vec<NodeId> {
        let mut nodes = self.narrow(selector, &[]).unwrap_or_else(|| self.all());
        nodes.retain(|&node| selector.matches(&self.cluster[node].labels));
        nodes
    }

    /// A superset of the nodes that match, as short as the index can make it.
    pub(super) fn candidates(&mut self, selector: &'a NodeSelector, by_name: bool) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        for NodeSelectorTerm { labels, names } in &selector.terms {
            let Some(found) = self.narrow(labels, if by_name { names } else { &[] }) else {
                return self.all();
            };
            nodes.extend(found);
        }
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    pub(super) fn all(&self) -> Vec<NodeId> {
        (0..self.cluster.nodes.len()).map(NodeId::new).collect()
    }

    fn narrow(&mut self, labels: &'a Selector, names: &'a [Requirement]) -> Option<Vec<NodeId>> {
        let labels = labels.requirements.iter().map(|test| (Some(&*test.key), test));
        let tests = labels.chain(names.iter().map(|test| (None, test)));
        let sized = tests.filter(|(_, test)| test.operator == Operator::In).map(|(key, test)| {
            let index = self.by_value(key);
            (
                test.values.iter().filter_map(|value| index.get(&**value)).map(Vec::len).sum::<usize>(),
                key,
                test,
            )
        });
        let (_, key, test) = sized.min_by_key(|it| it.0)?;
        let index = self.by_value(key);
        Some(test.values.iter().filter_map(|value| index.get(&**value)).flatten().copied().collect())
    }

    fn by_value(&mut self, key: Option<&'a str>) -> &FxHashMap<&'a str, Vec<NodeId>> {
        self.index.entry(key).or_insert_with(|| {
            let mut nodes: FxHashMap<&str, Vec<NodeId>> = FxHashMap::default();
            for (at, node) in self.cluster.nodes.iter().enumerate() {
                if let Some(value) = key.map_or(Some(&node.name), |key| node.labels.get(key)) {
                    nodes.entry(value).or_default().push(NodeId::new(at));
                }
            }
            nodes
        })
    }
}

/// Kinds of unit by *site*: a set of nodes that reach the same units.
#[derive(Default)]
pub(super) struct Sites {
    kinds: Vec<Vec<u32>>,
    site_of_kind: Vec<usize>,
    /// By site, its node if it has just one.
    only_nodes: Vec<Option<NodeId>>,
    by_node: FxHashMap<NodeId, Vec<usize>>,
}

impl Sites {
    pub(super) fn add_site(&mut self, nodes: Vec<NodeId>) -> usize {
        self.only_nodes.push(nodes.first().copied().filter(|_| nodes.len() == 1));
        for node in nodes {
            self.by_node.entry(node).or_default().push(self.kinds.len());
        }
        self.kinds.push(Vec::new());
        self.kinds.len() - 1
    }

    /// Kinds are numbered in the order that they are added.
    pub(super) fn add_kind(&mut self, site: usize) -> usize {
        self.kinds[site].push(self.site_of_kind.len() as u32);
        self.site_of_kind.push(site);
        self.site_of_kind.len() - 1
    }

    pub(super) fn kinds_at(&self, node: NodeId) -> impl Iterator<Item = u32> + Clone {
        self.by_node.get(&node).into_iter().flatten().flat_map(|&site| &self.kinds[site]).copied()
    }

    pub(super) fn reaches(&self, node: NodeId, kind: u32) -> bool {
        self.by_node.get(&node).is_some_and(|sites| sites.contains(&self.site_of_kind[kind as usize]))
    }

    /// The node that reaches the kind, if just one does.
    pub(super) fn only_node(&self, kind: u32) -> Option<NodeId> {
        self.only_nodes[self.site_of_kind[kind as usize]]
    }

    /// The nodes that reach anything, in no order.
    pub(super) fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.by_node.keys().copied()
    }
}
