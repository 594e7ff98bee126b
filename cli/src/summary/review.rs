//! A plan as the terminal and the report see it: nothing but its file, and the cluster.

use rustc_hash::FxHashSet;
use stowage_ingest::plan::{Document, Summary};
use stowage_solver::model::Cluster;
use stowage_solver::{Goal, Plan};

use super::{outlook, plan, rebalance};
use crate::text::Page;

#[derive(Clone, Copy)]
pub(crate) struct Review<'a> {
    /// With the plan's added nodes.
    pub(crate) cluster: &'a Cluster,
    /// Its bindings are not read.
    pub(crate) document: &'a Document,
    pub(crate) summary: &'a Summary,
    pub(crate) plan: &'a Plan,
}

impl Review<'_> {
    pub(crate) fn write_on(&self, mut page: Page) -> Page {
        outlook::objections(&mut page, self);
        match self.goal() {
            Some(goal) => rebalance::summary(&mut page, self, goal),
            None => plan::summary(&mut page, self),
        }
        outlook::remarks(&mut page, self);
        page
    }

    /// Whether all was done that was asked for.
    pub(crate) fn is_complete(&self) -> bool {
        let Summary { pending, placed, unresolved_nodes, misplaced, .. } = self.summary;
        let places = self.goal().is_none_or(|goal| goal == Goal::MakeRoom);
        unresolved_nodes.is_empty()
            && misplaced.is_none_or(|left| left == 0)
            && (!places || placed >= pending)
    }

    pub(crate) fn has_objections(&self) -> bool {
        self.document.warnings.iter().any(|warning| outlook::objection(warning).is_some())
    }

    /// By node, whether the plan adds it.
    pub(crate) fn added(&self) -> Vec<bool> {
        let added: FxHashSet<_> = self.document.added_nodes.iter().map(|node| &node.name).collect();
        self.cluster.nodes.iter().map(|node| added.contains(&node.name)).collect()
    }

    /// Another program's plan names none, so its steps tell.
    pub(super) fn goal(&self) -> Option<Goal> {
        let Plan { evictions, moves, bindings, .. } = self.plan;
        let implied = if bindings.is_empty() { Goal::Consolidate } else { Goal::MakeRoom };
        self.document.settings.goal().or((evictions.len() + moves.len() > 0).then_some(implied))
    }
}
