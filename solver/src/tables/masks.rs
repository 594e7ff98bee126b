//! Node sets by number, so that rules which allow the same nodes share one.

use rustc_hash::FxHashMap;

use super::id::id;
use super::interner::Interner;
use super::node_index::NodeIndex;
use super::node_set::NodeSet;
use super::topology::{EACH_NODE, KeyId};
use crate::model::Node;

id! {
    /// Equal sets of nodes have equal ids.
    MaskId
}

pub(crate) const EVERYWHERE: MaskId = MaskId(0);

pub(crate) struct Masks<'a> {
    nodes: &'a [Node],
    pub(crate) index: NodeIndex<'a>,
    pub(crate) sets: Interner<NodeSet>,
    by_key: FxHashMap<&'a str, (KeyId, MaskId)>,
    intersections: FxHashMap<(MaskId, MaskId), MaskId>,
}

impl<'a> Masks<'a> {
    pub(crate) fn new(nodes: &'a [Node]) -> Self {
        let mut sets = Interner::default();
        sets.intern(NodeSet::all(nodes.len()));
        let (by_key, intersections) = Default::default();
        Self { nodes, index: NodeIndex::new(nodes), sets, by_key, intersections }
    }

    pub(crate) fn add(&mut self, set: NodeSet) -> MaskId {
        MaskId(self.sets.intern(set))
    }

    /// The nodes that pass a test, which gets each with its position.
    pub(crate) fn matching(&mut self, test: impl Fn(usize, &'a Node) -> bool) -> MaskId {
        let nodes = self.nodes;
        self.add(NodeSet::of(nodes.len(), (0..nodes.len()).filter(|&at| test(at, &nodes[at]))))
    }

    #[inline]
    pub(crate) fn both(&mut self, first: MaskId, second: MaskId) -> MaskId {
        if first == EVERYWHERE || second == EVERYWHERE || first == second {
            return first.max(second);
        }
        *self.intersections.entry((first, second)).or_insert_with(|| {
            let mut set = self.sets[first].clone();
            set.intersect(&self.sets[second]);
            MaskId(self.sets.intern(set))
        })
    }

    /// The nodes that are also wished for, unless that leaves none.
    pub(crate) fn narrowed(&mut self, nodes: MaskId, wished: MaskId) -> MaskId {
        let both = self.both(nodes, wished);
        if self.sets[both].is_empty() { nodes } else { both }
    }

    /// The domains of a label, and the nodes that have it. Labels such as the host name give [`EACH_NODE`].
    pub(crate) fn domains(&mut self, label: &'a str) -> (KeyId, MaskId) {
        *self.by_key.entry(label).or_insert_with(|| {
            let key = self.index.key(label);
            let topology = &self.index.topologies[key];
            let labelled = MaskId(self.sets.intern(topology.labelled.clone()));
            (if topology.is_per_node() { EACH_NODE } else { key }, labelled)
        })
    }
}
