//! What a run that moves pods promised, and what came of it.

use std::collections::BTreeSet;

use serde::Serialize;
use stowage_solver::model::Text;

use super::{Action, Application, State};
use crate::api::timestamp;

/// Its fields are stored in the cluster, so they keep their names and meanings.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub finished: String,
    pub complete: bool,
    pub planned_moves: usize,
    pub moved: usize,
    pub landed_as_planned: usize,
    pub nodes_promised: usize,
    pub nodes_freed: usize,
    pub nodes_used_before: usize,
    pub nodes_used: usize,
    /// The price of the promised nodes, if each has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving_promised: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving: Option<f64>,
}

impl Application<'_> {
    /// The record, with the promised nodes that are still in use.
    pub(super) fn record(&self, stopped: bool) -> (Record, Vec<Text>) {
        let used = self.nodes_in_use();
        let (kept, freed): (Vec<Text>, Vec<Text>) =
            self.promised.iter().cloned().partition(|node| used.contains(node));
        let moves = || self.steps.iter().filter(|step| step.action == Action::Move);
        let moved = || moves().filter(|step| step.state == State::Done);
        let price = |nodes: &mut dyn Iterator<Item = &Text>| {
            let millionths: Option<u128> =
                nodes.map(|node| self.options.prices.get(node).copied().map(u128::from)).sum();
            millionths.map(|sum| sum as f64 / 1e6)
        };
        let saving_promised = price(&mut self.promised.iter()).filter(|_| !self.promised.is_empty());
        // A node that a replacement took into use costs what a freed one saves.
        let opened: BTreeSet<&Text> =
            moved().flat_map(|step| &step.landed).filter(|node| !self.used_before.contains(*node)).collect();
        let saving = price(&mut freed.iter()).zip(price(&mut opened.into_iter()));
        let record = Record {
            finished: timestamp(),
            complete: !stopped && kept.is_empty() && self.steps.iter().all(|step| step.is_done()),
            planned_moves: moves().count(),
            moved: moved().count(),
            landed_as_planned: moved().filter(|step| step.landed == step.to).count(),
            nodes_promised: self.promised.len(),
            nodes_freed: freed.len(),
            nodes_used_before: self.used_before.len(),
            nodes_used: used.len(),
            saving: saving_promised.and(saving).map(|(freed, opened)| ((freed - opened) * 1e6).round() / 1e6),
            saving_promised,
        };
        (record, kept)
    }
}
