//! An inverted index of node labels, built only for the keys that some rule mentions.

use rustc_hash::FxHashMap;

use super::id::NONE;
use super::interner::Interner;
use super::node_set::NodeSet;
use super::topology::{KeyId, Topology};
use crate::model::{Node, NodeSelector, NodeSelectorTerm, Operator, Requirement, Selector};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Column<'a> {
    Position,
    Name,
    Label(&'a str),
}

pub(crate) struct NodeIndex<'a> {
    nodes: &'a [Node],
    columns: Interner<Column<'a>>,
    pub(crate) topologies: Vec<Topology>,
    /// By key, the value of each domain.
    values: Vec<Interner<&'a str>>,
    passing: FxHashMap<(KeyId, &'a Requirement), NodeSet>,
}

impl<'a> NodeIndex<'a> {
    pub(crate) fn new(nodes: &'a [Node]) -> Self {
        let mut columns = Interner::default();
        columns.intern(Column::Position);
        let topologies = vec![Topology::new((0..nodes.len() as u32).collect(), nodes.len())];
        Self { nodes, columns, topologies, values: vec![Interner::default()], passing: FxHashMap::default() }
    }

    pub(crate) fn key(&mut self, label: &'a str) -> KeyId {
        self.column(Column::Label(label))
    }

    pub(crate) fn named(&mut self, name: &'a str) -> impl Iterator<Item = usize> {
        let key = self.column(Column::Name);
        self.with_value(key, name)
    }

    pub(crate) fn selected_by(&mut self, selector: &'a Selector) -> NodeSet {
        let mut set = NodeSet::all(self.nodes.len());
        for test in &selector.requirements {
            set.intersect(self.passing(Column::Label(&test.key), test));
        }
        set
    }

    pub(crate) fn selected_by_term(&mut self, term: &'a NodeSelectorTerm) -> NodeSet {
        if term.is_empty() {
            return NodeSet::none(self.nodes.len());
        }
        let mut set = self.selected_by(&term.labels);
        for test in &term.names {
            set.intersect(self.passing(Column::Name, test));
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

    fn column(&mut self, column: Column<'a>) -> KeyId {
        let key = KeyId(self.columns.intern(column));
        if key.0 as usize == self.topologies.len() {
            let (mut values, mut previous) = (Interner::default(), None);
            let mut domain = |value: &'a str| match previous {
                // Neighbours often share one allocation of a value, which saves the hashing.
                Some((last, domain)) if std::ptr::eq(last, value) => domain,
                _ => previous.insert((value, values.intern(value))).1,
            };
            let value_of = |node: &'a Node| match column {
                Column::Label(label) => node.labels.get(label).map(|value| &**value),
                _ => Some(&*node.name),
            };
            let domain_of = self.nodes.iter().map(|node| value_of(node).map_or(NONE, &mut domain)).collect();
            self.topologies.push(Topology::new(domain_of, values.len()));
            self.values.push(values);
        }
        key
    }

    fn with_value(&self, key: KeyId, value: &'a str) -> impl Iterator<Item = usize> {
        self.values[key].find(&value).into_iter().flat_map(move |domain| self.topologies[key].nodes(domain))
    }

    fn passing(&mut self, column: Column<'a>, test: &'a Requirement) -> &NodeSet {
        let key = self.column(column);
        if !self.passing.contains_key(&(key, test)) {
            self.passing.insert((key, test), self.evaluate(key, test));
        }
        &self.passing[&(key, test)]
    }

    fn evaluate(&self, key: KeyId, test: &'a Requirement) -> NodeSet {
        let (count, topology) = (self.nodes.len(), &self.topologies[key]);
        let listed = || NodeSet::of(count, test.values.iter().flat_map(|value| self.with_value(key, value)));
        let all_but = |excluded: &NodeSet| {
            let mut rest = NodeSet::all(count);
            rest.subtract(excluded);
            rest
        };
        match test.operator {
            Operator::In => listed(),
            Operator::NotIn => all_but(&listed()),
            Operator::Exists => topology.labelled.clone(),
            Operator::DoesNotExist => all_but(&topology.labelled),
            Operator::Gt | Operator::Lt => {
                let domains =
                    (0..).zip(self.values[key].iter()).filter(|(_, value)| test.accepts(Some(value)));
                NodeSet::of(count, domains.flat_map(|(domain, _)| topology.nodes(domain)))
            }
        }
    }
}
