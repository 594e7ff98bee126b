//! The nodes that a plan frees, and the taints that a run puts on nodes.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_ingest::plan::Document;
use stowage_solver::model::{Text, Warning};

use super::{Application, Halt, State, Step, positions};
use crate::Reason;
use crate::api::now;
use crate::pod::LivePod;
use crate::taints::{AVOID, CLOSED, RESERVED, Taint};

/// A scheduler hears of a node and of a pod by different watches, so the node gets a start.
const SCHEDULER_LAG: Duration = Duration::from_millis(150);

impl Application<'_> {
    /// The pods that keep a node in use, each with that node.
    pub(super) fn occupants(&self) -> impl Iterator<Item = (&Text, &LivePod)> {
        let counts = |pod: &&LivePod| {
            pod.is_alive() && !pod.belongs_to_node() && self.options.own_pod.as_ref() != Some(&pod.key)
        };
        self.view.store.pods.values().filter(counts).filter_map(|pod| Some((pod.place()?, pod)))
    }

    pub(super) fn nodes_in_use(&self) -> FxHashSet<Text> {
        self.occupants().map(|(node, _)| node.clone()).collect()
    }

    /// For each node with pods that no open step takes away, one of them.
    fn stayers(&self) -> FxHashMap<Text, String> {
        let leaving: FxHashSet<&Text> = self
            .steps
            .iter()
            .filter(|step| step.is_open() && !step.is_binding())
            .flat_map(|step| &step.uid)
            .collect();
        let mut stayers = FxHashMap::<&Text, &LivePod>::default();
        for (node, pod) in self.occupants().filter(|(_, pod)| !leaving.contains(&pod.uid)) {
            let first = stayers.entry(node).or_insert(pod);
            *first = std::cmp::min_by_key(*first, pod, |pod| &pod.key);
        }
        stayers.into_iter().map(|(node, pod)| (node.clone(), pod.name())).collect()
    }

    /// The nodes that the steps empty, for a plan that does not say.
    pub(super) fn emptied_nodes(&self) -> BTreeSet<Text> {
        let (stayers, targets) = (self.stayers(), self.targets());
        let emptied = |step: &Step| {
            let awaits_a_node = matches!(step.state, State::Skipped(Reason::NotAdded(_)));
            step.from
                .clone()
                .filter(|node| (awaits_a_node || !stayers.contains_key(node)) && !targets.contains(node))
        };
        self.steps.iter().filter_map(emptied).collect()
    }

    fn targets(&self) -> FxHashSet<Text> {
        self.steps.iter().filter(|step| step.is_open()).flat_map(Step::target).cloned().collect()
    }

    /// Skips the steps onto nodes that the plan adds and that are not there yet.
    pub(super) fn skip_steps_to_missing_nodes(&mut self, plan: &Document) {
        let mut missing: FxHashSet<&Text> = plan.added_nodes.iter().map(|node| &node.name).collect();
        missing.retain(|node| !self.view.store.nodes.contains_key(*node));
        for step in &mut self.steps {
            if let Some(node) = step.to.as_ref().filter(|node| missing.contains(node)) {
                step.state = State::Skipped(Reason::NotAdded(node.clone()));
            }
        }
        if !missing.is_empty() {
            let message = format!(
                "{} of the {} nodes that the plan adds do not exist yet, so no pod is sent to them and no node is \
                 drained for them; add them, and plan again",
                missing.len(),
                plan.added_nodes.len()
            );
            self.voice.warn(&Warning::new("nodes-not-added", missing.len() as u64, message));
        }
    }

    /// Leaves the other pods where they are on each promised node that can no longer be freed.
    pub(super) fn spare_kept_nodes(&mut self) {
        if self.promised.is_empty() {
            return;
        }
        let mut stayers = self.stayers();
        stayers.retain(|node, _| self.promised.contains(node));
        // With no node left to free, the moves that only make way for others are pointless too.
        let last = stayers.values().min().filter(|_| stayers.len() == self.promised.len());
        for step in self.steps.iter_mut().filter(|step| step.is_ahead() && !step.is_binding()) {
            if let Some(pod) = step.from.as_ref().and_then(|node| stayers.get(node)).or(last) {
                step.state = State::Skipped(Reason::NodeKept(pod.clone()));
            }
        }
        while self.drop_moves_for_skipped_ones() {}
    }

    /// Skips the moves that make way on a node which only skipped steps were headed for. Says if there were any.
    fn drop_moves_for_skipped_ones(&mut self) -> bool {
        let is_skipped = |step: &&Step| matches!(step.state, State::Skipped(_));
        let mut forsaken: FxHashSet<Text> =
            self.steps.iter().filter(is_skipped).flat_map(|step| &step.to).cloned().collect();
        let targets = self.targets();
        forsaken.retain(|node| !targets.contains(node) && !self.promised.contains(node));
        let is_pointless =
            |step: &Step| step.is_ahead() && step.from.as_ref().is_some_and(|it| forsaken.contains(it));
        let pointless = positions(&self.steps, is_pointless);
        pointless.iter().for_each(|&at| self.steps[at].state = State::Skipped(Reason::Pointless));
        !pointless.is_empty()
    }

    /// Closes the nodes that a consolidation empties, and those that are empty: a scheduler that
    /// spreads load would send every replacement there. A closed node that is a target is opened.
    pub(super) fn close_nodes(&mut self) -> Result<(), Halt> {
        let (used, targets, nodes) = (self.nodes_in_use(), self.targets(), &self.view.store.nodes);
        let is_closed = |node: &&Text| nodes.get(*node).is_some_and(|node| CLOSED.on(node).is_some());
        let sources: FxHashSet<&Text> =
            self.steps.iter().filter(|step| step.is_open()).flat_map(|step| &step.from).collect();
        let empty = nodes
            .keys()
            .filter(|node| !self.promised.is_empty() && !used.contains(*node) && !is_closed(node));
        let closing = self.promised.iter().filter(|node| sources.contains(node)).chain(empty);
        let closing = closing.filter(|node| !targets.contains(*node)).cloned().collect();
        self.tainted.entry(CLOSED).or_default().extend(targets.iter().filter(is_closed).cloned());
        self.taint(CLOSED, closing)
    }

    /// Brings this run's `taint` to the `wanted` nodes and no others, and lets schedulers see that.
    pub(super) fn taint(&mut self, taint: Taint, wanted: BTreeSet<Text>) -> Result<(), Halt> {
        let standing = self.tainted.entry(taint).or_default();
        let changes: Vec<Text> = standing.symmetric_difference(&wanted).cloned().collect();
        if changes.is_empty() {
            return Ok(());
        }
        self.write_taint(taint, &changes, &wanted)?;
        self.wait_for("the taints to show", |_, store| {
            let shows = |name| {
                store.nodes.get(name).is_none_or(|node| taint.on(node).is_some() == wanted.contains(name))
            };
            changes.iter().all(shows)
        })?;
        if !wanted.is_empty() {
            std::thread::sleep(SCHEDULER_LAG);
        }
        Ok(())
    }

    /// Afterwards, also on failure, `self.tainted` holds every node that may have the taint.
    fn write_taint(&mut self, taint: Taint, nodes: &[Text], wanted: &BTreeSet<Text>) -> Result<(), Halt> {
        let until = now().saturating_add_unsigned(self.options.keep_closed.as_secs()).to_string();
        let value = if taint == CLOSED { &*until } else { "" };
        let known = nodes.iter().filter_map(|name| self.view.store.nodes.get(name));
        let writes = known.map(|node| (node, wanted.contains(&node.name).then_some(value)));
        let failures = self.connection.runtime.block_on(taint.write(&self.connection.api, writes));
        let standing = self.tainted.entry(taint).or_default();
        standing.clone_from(wanted);
        standing.extend(failures.iter().map(|(node, _)| node.clone()));
        failures.into_iter().next().map_or(Ok(()), |(_, error)| Err(error.into()))
    }

    /// Removes this run's taints, but leaves empty nodes closed, for the whole time from now on.
    pub(super) fn reopen_nodes(&mut self) -> Result<(), Halt> {
        let stays_closed = !self.options.keep_closed.is_zero() && self.steps.iter().any(|step| step.evicted);
        let (used, mut outcome) = (self.nodes_in_use(), Ok(()));
        for taint in [AVOID, RESERVED, CLOSED] {
            let standing = self.tainted.get(&taint).cloned().unwrap_or_default();
            let mut wanted = standing.clone();
            wanted.retain(|node| taint == CLOSED && stays_closed && !used.contains(node));
            let changes: Vec<Text> = standing
                .into_iter()
                .filter(|node| !wanted.contains(node) || self.promised.contains(node))
                .collect();
            outcome = outcome.and(self.write_taint(taint, &changes, &wanted));
        }
        outcome
    }
}
