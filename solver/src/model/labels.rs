//! Labels and the selectors that read them.

use super::{Node, Text};

/// Key-value pairs. When collecting, the last value of a repeated key wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Vec<(Text, Text)>);

impl Labels {
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Text> {
        // Most keys differ in length, so a scan beats a binary search on real label sets.
        self.0.iter().find(|(name, _)| **name == *key).map(|(_, value)| value)
    }

    pub fn set(&mut self, key: impl Into<Text>, value: impl Into<Text>) {
        let key = key.into();
        match self.0.binary_search_by(|(name, _)| name.cmp(&key)) {
            Ok(at) => self.0[at].1 = value.into(),
            Err(at) => self.0.insert(at, (key, value.into())),
        }
    }

    /// The pairs, sorted by key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Text)> {
        self.0.iter().map(|(key, value)| (key, value))
    }
}

impl<K: Into<Text>, V: Into<Text>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Text, Text)> = pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        pairs.reverse();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        Self(pairs)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operator {
    #[default]
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

/// One test of one label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: Text,
    pub operator: Operator,
    pub values: Vec<Text>,
}

impl Requirement {
    #[inline]
    pub(crate) fn holds(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key).map(|value| &**value))
    }

    pub fn new<V: Into<Text>>(
        key: impl Into<Text>,
        operator: Operator,
        values: impl IntoIterator<Item = V>,
    ) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    /// Whether a label with this value, or a missing one, passes.
    pub(crate) fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|v| **v == *value));
        let order = || match &self.values[..] {
            [bound] => Some(value?.parse::<i64>().ok()?.cmp(&bound.parse().ok()?)),
            _ => None,
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
        }
    }
}

/// Requirements that must all hold. An empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub requirements: Vec<Requirement>,
}

impl Selector {
    /// Matches one label's value.
    pub fn equals(key: impl Into<Text>, value: impl Into<Text>) -> Self {
        [Requirement::new(key, Operator::In, [value])].into_iter().collect()
    }

    /// Matches nothing, as a null selector does in Kubernetes.
    pub fn nothing() -> Self {
        [Requirement::default()].into_iter().collect()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(|test| test.holds(labels))
    }
}

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        Self { requirements: requirements.into_iter().collect() }
    }
}

/// Tests of a node's labels and name. A term with no test matches no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeSelectorTerm {
    pub labels: Selector,
    /// `matchFields` on `metadata.name`; the keys are not read.
    pub names: Vec<Requirement>,
}

impl NodeSelectorTerm {
    pub(crate) fn is_empty(&self) -> bool {
        self.labels.requirements.is_empty() && self.names.is_empty()
    }

    pub(crate) fn matches(&self, node: &Node) -> bool {
        !self.is_empty()
            && self.labels.matches(&node.labels)
            && self.names.iter().all(|test| test.accepts(Some(&node.name)))
    }
}

/// Terms of which one must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeSelector {
    pub terms: Vec<NodeSelectorTerm>,
}

impl NodeSelector {
    pub fn matches(&self, node: &Node) -> bool {
        self.terms.iter().any(|term| term.matches(node))
    }
}
