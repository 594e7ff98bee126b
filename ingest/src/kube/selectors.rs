//! Label selectors, node selectors, taints and tolerations.

use stowage_solver::model::{
    Effect, NodeSelector, NodeSelectorTerm, Operator, Requirement, Selector, Taint, Toleration,
};

use super::Context;
use crate::json::Value;

pub(super) const OPERATORS: [(&str, Operator); 6] = [
    ("In", Operator::In),
    ("NotIn", Operator::NotIn),
    ("Exists", Operator::Exists),
    ("DoesNotExist", Operator::DoesNotExist),
    ("Gt", Operator::Gt),
    ("Lt", Operator::Lt),
];
const EFFECTS: [(&str, Effect); 3] = [
    ("NoSchedule", Effect::NoSchedule),
    ("PreferNoSchedule", Effect::PreferNoSchedule),
    ("NoExecute", Effect::NoExecute),
];

impl Context {
    /// A plain mapping of labels to the values that they must have.
    pub(super) fn equalities(&mut self, mapping: Value) -> Selector {
        let labels = self.labels(mapping);
        labels
            .iter()
            .map(|(key, value)| Requirement::new(key.clone(), Operator::In, [value.clone()]))
            .collect()
    }

    pub(super) fn requirements(&mut self, list: Value) -> Vec<Requirement> {
        let read = |test: Value| {
            let operator = test.get("operator").one_of(&OPERATORS).unwrap_or_default();
            Requirement::new(self.text(test.get("key")), operator, self.texts(test.get("values")))
        };
        list.items().map(read).collect()
    }

    /// `None` if it is not set.
    pub(super) fn selector(&mut self, selector: Value) -> Option<Selector> {
        let mut read = self.equalities(selector.if_set()?.get("matchLabels"));
        read.requirements.extend(self.requirements(selector.get("matchExpressions")));
        Some(read)
    }

    pub(super) fn selector_or_nothing(&mut self, selector: Value) -> Selector {
        self.selector(selector).unwrap_or_else(Selector::nothing)
    }

    pub(super) fn node_term(&mut self, term: Value) -> NodeSelectorTerm {
        NodeSelectorTerm {
            labels: self.requirements(term.get("matchExpressions")).into_iter().collect(),
            names: self.requirements(term.get("matchFields")),
        }
    }

    pub(super) fn node_selector(&mut self, selector: Value) -> Option<NodeSelector> {
        let terms =
            selector.if_set()?.get("nodeSelectorTerms").items().map(|term| self.node_term(term)).collect();
        Some(NodeSelector { terms })
    }

    pub(super) fn taints(&mut self, list: Value) -> Vec<Taint> {
        let read = |taint: Value| {
            let effect = taint.get("effect").one_of(&EFFECTS).unwrap_or_default();
            Taint::new(self.text(taint.get("key")), self.text(taint.get("value")), effect)
        };
        list.items().map(read).collect()
    }

    pub(super) fn tolerations(&mut self, list: Value) -> Vec<Toleration> {
        let read = |toleration: Value| {
            // Comparisons are behind a feature gate; without it they tolerate nothing.
            let operators = [("Equal", Some(true)), ("Exists", Some(false)), ("Gt", None), ("Lt", None)];
            let compares = toleration.get("operator").one_of(&operators).unwrap_or(Some(true))?;
            Some(Toleration {
                key: self.text(toleration.get("key")),
                value: compares.then(|| self.text(toleration.get("value"))),
                effect: toleration.get("effect").one_of(&EFFECTS),
            })
        };
        list.items().filter_map(read).collect()
    }
}
