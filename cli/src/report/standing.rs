//! The figures of a plan that was read from a file, on a cluster that may have changed since.

use stowage_ingest::plan::{Document, Summary};
use stowage_solver::Plan;
use stowage_solver::model::Cluster;

use crate::usage::{self, Seat};

/// The plan's own if they still hold. Otherwise they are counted again, and its bounds are dropped.
pub(crate) fn standing(cluster: &Cluster, document: &Document, plan: &Plan, is_valid: bool) -> Summary {
    let used = |seats: &mut dyn Iterator<Item = Seat>| {
        let mut used = vec![false; cluster.nodes.len()];
        seats.for_each(|seat| used[seat.node.index()] |= !cluster.template_of(seat.pod).belongs_to_node());
        used
    };
    let (before, after) =
        (used(&mut usage::seats_now(cluster)), used(&mut usage::seats_after(cluster, plan)));
    let count = |used: &[bool]| used.iter().filter(|&&used| used).count();
    let (mut summary, counted) = (Summary::default(), (count(&before), count(&after), plan.bindings.len()));
    match &document.summary {
        Some(own) if is_valid && (own.nodes_used_before, own.nodes_used, own.placed) == counted => {
            return own.clone();
        }
        Some(own) => {
            summary.pending = own.pending.max(plan.bindings.len());
            (summary.misplaced_before, summary.misplaced) = (own.misplaced_before, own.misplaced);
            summary.relieved_nodes = own.relieved_nodes.clone();
            summary.unresolved_nodes = own.unresolved_nodes.clone();
        }
        None => summary.pending = cluster.pending().count(),
    }
    (summary.nodes_used_before, summary.nodes_used, summary.placed) = counted;
    for ((node, before), after) in cluster.nodes.iter().zip(before).zip(after) {
        if before && !after {
            summary.freed_nodes.push(node.name.clone());
        } else if after
            && document.settings.drain.contains(&node.name)
            && !summary.unresolved_nodes.contains(&node.name)
        {
            summary.unresolved_nodes.push(node.name.clone());
        }
    }
    summary
}
