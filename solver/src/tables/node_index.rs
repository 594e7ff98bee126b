//! An inverted index of node labels, built only for the keys that some rule mentions.

use rustc_hash::FxHashMap;

use super::interner::Interner;
use super::node_set::NodeSet;
use crate::model::{Node, NodeSelector, NodeSelectorTerm, Operator, Requirement, Selector};

/// A position in the list of [`Topology`] values.
pub(crate) type KeyId = u32;

const UNLABELLED: u32 = u32::MAX;

/// The nodes divided into domains by their value of one label.
#[derive(Debug)]
pub(crate) struct Topology<'a> {
    domain_of: Vec<u32>,
    values: Interner<&'a str>,
    /// The nodes of domain `d` are `members[starts[d]..starts[d + 1]]`.
    starts: Vec<u32>,
    members: Vec<u32>,
    pub(crate) labelled: NodeSet,
}

impl<'a> Topology<'a> {
    fn new(nodes: &'a [Node], value_of: impl Fn(&'a Node) -> Option<&'a str>) -> Self {
        let mut values = Interner::default();
        let mut previous = None;
        let mut domain = |value: &'a str| match previous {
            // Neighbours often share one allocation of a value, which saves the hashing.
            Some((last, domain)) if std::ptr::eq(last, value) => domain,
            _ => previous.insert((value, values.intern(value))).1,
        };
        let domain_of: Vec<u32> =
            nodes.iter().map(|node| value_of(node).map_or(UNLABELLED, &mut domain)).collect();
        let labelled = || domain_of.iter().enumerate().filter(|&(_, &domain)| domain != UNLABELLED);
        let (starts, members) =
            group_by(values.len(), labelled().map(|(node, &domain)| (domain, node as u32)));
        let labelled = NodeSet::of(nodes.len(), labelled().map(|(node, _)| node));
        Self { domain_of, values, starts, members, labelled }
    }

    #[inline]
    pub(crate) fn domain(&self, node: usize) -> Option<u32> {
        Some(self.domain_of[node]).filter(|&domain| domain != UNLABELLED)
    }

    pub(crate) fn domains(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn nodes(&self, domain: u32) -> impl ExactSizeIterator<Item = usize> {
        let range = self.starts[domain as usize] as usize..self.starts[domain as usize + 1] as usize;
        self.members[range].iter().map(|&node| node as usize)
    }

    /// No two nodes share a domain, as with host names.
    pub(crate) fn is_per_node(&self) -> bool {
        self.values.len() == self.members.len()
    }

    fn passing(&self, test: &'a Requirement) -> NodeSet {
        let count = self.domain_of.len();
        let listed = || {
            let domains = test.values.iter().filter_map(|value| self.values.find(&&**value));
            NodeSet::of(count, domains.flat_map(|domain| self.nodes(domain)))
        };
        let all_but = |excluded: &NodeSet| {
            let mut rest = NodeSet::all(count);
            rest.subtract(excluded);
            rest
        };
        match test.operator {
            Operator::In => listed(),
            Operator::NotIn => all_but(&listed()),
            Operator::Exists => self.labelled.clone(),
            Operator::DoesNotExist => all_but(&self.labelled),
            Operator::Gt | Operator::Lt => {
                let domains =
                    (0..self.domains() as u32).filter(|&at| test.accepts(Some(self.values[at as usize])));
                NodeSet::of(count, domains.flat_map(|domain| self.nodes(domain)))
            }
        }
    }
}

/// Sorts values by a small key. Key `k` gets `values[starts[k]..starts[k + 1]]`, in the order given.
pub(crate) fn group_by<T: Copy + Default>(
    keys: usize,
    pairs: impl Iterator<Item = (u32, T)> + Clone,
) -> (Vec<u32>, Vec<T>) {
    let mut starts = vec![0u32; keys + 2];
    pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
    for key in 2..starts.len() {
        starts[key] += starts[key - 1];
    }
    let mut values = vec![T::default(); starts[keys + 1] as usize];
    pairs.for_each(|(key, value)| {
        let next = &mut starts[key as usize + 1];
        values[*next as usize] = value;
        *next += 1;
    });
    starts.pop();
    (starts, values)
}

pub(crate) struct NodeIndex<'a> {
    nodes: &'a [Node],
    /// `None` stands for the node's name.
    keys: Interner<Option<&'a str>>,
    pub(crate) topologies: Vec<Topology<'a>>,
    passing: FxHashMap<(KeyId, &'a Requirement), NodeSet>,
}

impl<'a> NodeIndex<'a> {
    pub(crate) fn new(nodes: &'a [Node]) -> Self {
        Self { nodes, keys: Interner::default(), topologies: Vec::new(), passing: FxHashMap::default() }
    }

    pub(crate) fn key(&mut self, label: &'a str) -> KeyId {
        self.column(Some(label))
    }

    pub(crate) fn selected_by(&mut self, selector: &'a Selector) -> NodeSet {
        let mut set = NodeSet::all(self.nodes.len());
        for test in &selector.requirements {
            set.intersect(self.passing(Some(&test.key), test));
        }
        set
    }

    pub(crate) fn selected_by_term(&mut self, term: &'a NodeSelectorTerm) -> NodeSet {
        if term.is_empty() {
            return NodeSet::none(self.nodes.len());
        }
        let mut set = self.selected_by(&term.labels);
        for test in &term.names {
            set.intersect(self.passing(None, test));
        }
        set
    }

    pub(crate) fn selected_by_terms(&mut self, selector: &'a NodeSelector) -> NodeSet {
        let mut set = NodeSet::none(self.nodes.len());
        for term in &selector.terms {
            set.unite(&self.selected_by_term(term));
        }
        set
    }

    fn column(&mut self, label: Option<&'a str>) -> KeyId {
        let key = self.keys.intern(label);
        if key as usize == self.topologies.len() {
            self.topologies.push(match label {
                Some(label) => Topology::new(self.nodes, |node| node.labels.get(label).map(|value| &**value)),
                None => Topology::new(self.nodes, |node| Some(&node.name)),
            });
        }
        key
    }

    fn passing(&mut self, label: Option<&'a str>, test: &'a Requirement) -> &NodeSet {
        let key = self.column(label);
        self.passing.entry((key, test)).or_insert_with(|| self.topologies[key as usize].passing(test))
    }
}
