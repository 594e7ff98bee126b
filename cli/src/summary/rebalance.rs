//! The summary of `rebalance`: gain against disruption, the bound, and what stands in the way.

use stowage_ingest::plan::{Holdouts, Summary, millionths};
use stowage_solver::Goal;

use super::figures::{self, aside, gap};
use super::{Review, disruption, plan, purchase};
use crate::text::{Listing, Page, count, number, price, some_of};

const MOST_NODES: usize = 5;
const HOLDOUTS: Listing = Listing {
    section: "What stands in the way",
    titles: &["KEPT BY", ">NODES", ">PODS", "SUCH AS"],
    on_screen: 8,
    noun: "reason",
};

pub(super) fn summary(page: &mut Page, review: &Review, goal: Goal) {
    let Review { document, summary, .. } = *review;
    headline(page, review, goal);
    if !summary.unresolved_nodes.is_empty() {
        let title = if goal == Goal::Relieve { "Still over a threshold" } else { "Cannot be drained" };
        page.setback(format!("{title}: {}.", some_of(&summary.unresolved_nodes, MOST_NODES)));
    }
    for (title, nodes) in [("Freed", &summary.freed_nodes), ("Relieved", &summary.relieved_nodes)] {
        if !nodes.is_empty() {
            page.line(format!("{title}: {}.", some_of(nodes, MOST_NODES)));
        }
    }
    if !document.added_nodes.is_empty() {
        purchase::total(page, &document.added_nodes, None, true);
    }
    standing(page, review, goal);
    disruption::share(page, review);
    figures::levels(page, review);
    purchase::list(page, &document.added_nodes);
    disruption::workloads(page, review);
    disruption::nodes(page, review);
    disruption::steps(page, review);
    if goal == Goal::MakeRoom {
        plan::pods(page, review);
    }
    let examples = page.most(1);
    let row = |held: &Holdouts| {
        let such_as: Vec<&str> = held.examples.iter().take(examples).map(String::as_str).collect();
        [held.reason.to_string(), number(held.nodes), number(held.pods), such_as.join(", ")]
    };
    page.list(&HOLDOUTS, summary.kept_by.iter().map(row));
}

fn headline(page: &mut Page, review: &Review, goal: Goal) {
    let Review { document, summary, plan, .. } = *review;
    let Summary { pending, placed, .. } = *summary;
    let (unresolved, drain) = (summary.unresolved_nodes.len(), document.settings.drain.len());
    let (freed, relieved) = (summary.freed_nodes.len(), summary.relieved_nodes.len());
    let broken = summary.misplaced_before.unwrap_or(0);
    let (verb, title, done, missed, noun) = match goal {
        Goal::Consolidate if drain > 0 => {
            ("Drains", "Nodes drained", drain.saturating_sub(unresolved), unresolved, "node")
        }
        Goal::Consolidate => ("Frees", "Nodes freed", freed, unresolved, "node"),
        Goal::Relieve => ("Relieves", "Nodes relieved", relieved, unresolved, "node"),
        Goal::MakeRoom => ("Lets in", "Pods let in", placed, pending.saturating_sub(placed), "pending pod"),
        Goal::Repair => {
            let left = summary.misplaced.unwrap_or(0);
            ("Mends", "Pods mended", broken.saturating_sub(left), left.min(broken), "misplaced pod")
        }
    };
    let is_share = missed > 0 || matches!(goal, Goal::MakeRoom | Goal::Repair);
    let part = if is_share { format!("{} of ", number(done)) } else { String::new() };
    let all = done.saturating_add(missed);
    let gain = format!("{verb} {part}{}", count(all, noun));
    page.tile(title, format!("{part}{}", number(all)), "");
    let text = match (disruption::last_wave(plan), goal) {
        (Some(waves), _) => {
            let evictions = match plan.evictions.len() {
                0 => String::new(),
                evicted => format!(" and {}", count(evicted, "eviction")),
            };
            format!("{gain} with {}{evictions} in {}.", count(plan.moves.len(), "move"), count(waves, "wave"))
        }
        (_, Goal::Relieve) if unresolved == 0 => "Nothing to move: no node is over a threshold.".into(),
        (_, Goal::MakeRoom) if pending == 0 => "Nothing to move: no pod is pending.".into(),
        (_, Goal::MakeRoom) if placed > 0 => format!("{gain} without a move."),
        (_, Goal::MakeRoom) => "Nothing to move: no allowed moves let a pending pod in.".into(),
        (_, Goal::Repair) if broken == 0 => {
            "Nothing to move: every pod meets its rules and preferences.".into()
        }
        (_, Goal::Repair) => format!("Nothing moves: no allowed move helps the {}.", count(broken, noun)),
        _ if unresolved > 0 => "Nothing moves: no allowed moves are enough.".into(),
        _ if drain > 0 => "Nothing to move: already empty.".into(),
        _ => "Nothing to move: no allowed move gains enough.".into(),
    };
    page.headline(review.is_complete(), text);
}

/// The nodes and price that remain. Their bound is a gap only for a plan that was free to reach it.
fn standing(page: &mut Page, review: &Review, goal: Goal) {
    let Review { document, summary, .. } = *review;
    let is_ranked =
        summary.optimal_in.iter().chain(&summary.unproven_in).any(|level| **level == *"objective");
    let bounds = summary.bounds.as_ref().filter(|_| goal == Goal::Consolidate && is_ranked);
    let is_open = summary.unproven_in.iter().any(|level| **level == *"objective");
    let cap = document.settings.max_moves.filter(|_| is_open);
    let reachable = bounds.filter(|_| cap.is_none());
    figures::nodes_in_use(page, review, reachable.filter(|_| summary.cost.is_none()).map(|it| it.nodes_used));
    if let Some(cost) = summary.cost.map(millionths) {
        let saved = summary.cost_freed.map_or(0, millionths);
        let gap = gap(cost, reachable.and_then(|bounds| bounds.cost).map(millionths), price);
        let (before, cost, saved) = (price(cost.saturating_add(saved)), price(cost), price(saved));
        page.line(format!(
            "Price of the nodes in use: {cost}, from {before}{}, which saves {saved}.",
            aside(&gap)
        ));
        page.tile("Saving", saved, format!("the nodes in use cost {before} → {cost}{}", aside(&gap)));
    }
    if let (Some(most), Some(bounds)) = (cap, bounds) {
        let least = match bounds.cost {
            Some(cost) => format!("costs less than {}", price(millionths(cost))),
            None => format!("uses fewer than {}", count(bounds.nodes_used, "node")),
        };
        page.line(format!("--max-moves allows {}. With any number of moves, no plan {least}.", number(most)));
    }
}
