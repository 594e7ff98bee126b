//! Nodes that a plan needs and that do not exist yet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stowage_solver::Offer;
use stowage_solver::model::{Card, Effect, Node, Taint, Text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AddedNode {
    pub name: Text,
    #[serde(rename = "type", default)]
    pub node_type: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    price: Option<f64>,
    allocatable: BTreeMap<Text, u64>,
    #[serde(default)]
    labels: BTreeMap<Text, Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    taints: Vec<NodeTaint>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cards: Vec<NodeCard>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct NodeTaint {
    key: Text,
    #[serde(default)]
    value: Text,
    effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeCard {
    model: Text,
    memory_mib: u32,
    cores: u32,
    max_sharers: u32,
}

impl AddedNode {
    pub fn new(node: &Node, offer: &Offer) -> Self {
        let taint = |taint: &Taint| NodeTaint {
            key: taint.key.clone(),
            value: taint.value.clone(),
            effect: match taint.effect {
                Effect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
                Effect::NoExecute => TaintEffect::NoExecute,
                Effect::NoSchedule => TaintEffect::NoSchedule,
            },
        };
        let card = |card: &Card| NodeCard {
            model: card.model.clone(),
            memory_mib: card.memory_mib,
            cores: card.cores,
            max_sharers: card.max_sharers,
        };
        Self {
            name: node.name.clone(),
            node_type: offer.node.name.clone(),
            zone: offer.zone().cloned(),
            pool: offer.pool().cloned(),
            price: offer.node.price.map(super::decimal),
            allocatable: node.allocatable.iter().map(|(name, amount)| (name.into(), amount)).collect(),
            labels: node.labels.iter().map(|(key, value)| (key.clone(), value.clone())).collect(),
            taints: node.taints.iter().map(taint).collect(),
            cards: node.cards.iter().map(card).collect(),
        }
    }

    /// In millionths.
    pub fn price(&self) -> Option<u64> {
        self.price.map(super::millionths)
    }

    /// The empty node that this entry describes.
    pub fn to_node(&self) -> Node {
        let taint = |taint: &NodeTaint| {
            let effect = match taint.effect {
                TaintEffect::NoSchedule => Effect::NoSchedule,
                TaintEffect::PreferNoSchedule => Effect::PreferNoSchedule,
                TaintEffect::NoExecute => Effect::NoExecute,
            };
            Taint::new(taint.key.clone(), taint.value.clone(), effect)
        };
        let card = |listed: &NodeCard| Card {
            model: listed.model.clone(),
            memory_mib: listed.memory_mib,
            cores: listed.cores,
            max_sharers: listed.max_sharers,
            ..Card::default()
        };
        let mut node = Node::new(self.name.clone(), []);
        node.allocatable = self.allocatable.iter().map(|(name, amount)| (name, *amount)).collect();
        node.labels = self.labels.clone().into_iter().collect();
        node.taints = self.taints.iter().map(taint).collect();
        node.cards = self.cards.iter().map(card).collect();
        node.price = self.price();
        node
    }
}
