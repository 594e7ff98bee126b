//! The summary of `rebalance`: gain against disruption, the bound, and what stands in the way.

use stowage_solver::model::{Cluster, NodeId};
use stowage_solver::{Goal, Holdout, Outcome, Rebalance};

use super::figures::{self, gap};
use super::{grouped, plan, purchase, unplaced};
use crate::solved::Solved;
use crate::text::{Page, Table, count, number, percent, price, some_of};
use crate::wording;

const MOST_STEPS: usize = 8;
const MOST_PINS: usize = 8;
const MOST_NODES: usize = 5;
const MOST_WORKLOADS: usize = 6;

/// Whether all was done that was asked for.
pub(crate) fn reached(outcome: &Outcome, wanted: &Rebalance) -> bool {
    outcome
        .rebalanced
        .as_ref()
        .is_none_or(|gain| gain.unresolved.is_empty() && gain.breaches.is_none_or(|(_, left)| left == 0))
        && (wanted.goal != Goal::MakeRoom || outcome.unplaced.is_empty())
}

pub(crate) fn rebalance(solved: &Solved, wanted: &Rebalance) -> Page {
    let Solved { cluster, outcome, .. } = *solved;
    let gain = outcome.rebalanced.clone().unwrap_or_default();
    let names = |nodes: &[NodeId]| some_of(nodes.iter().map(|&node| &cluster[node].name), MOST_NODES);
    let mut page = Page::default();
    page.headline(reached(outcome, wanted), headline(cluster, outcome, wanted));
    for (title, nodes) in [("Freed", &gain.freed), ("Relieved", &gain.relieved)] {
        if !nodes.is_empty() {
            page.line(format!("{title}: {}.", names(nodes)));
        }
    }
    if !gain.unresolved.is_empty() {
        let title = if wanted.goal == Goal::Relieve { "Still over a threshold" } else { "Cannot be drained" };
        page.line(format!("{title}: {}.", names(&gain.unresolved)));
    }
    if !solved.added_nodes.is_empty() {
        purchase::total(&mut page, &solved.added_nodes, None);
    }
    standing(&mut page, solved, wanted);
    purchase::list(&mut page, &solved.added_nodes);
    steps(&mut page, cluster, outcome);
    if wanted.goal == Goal::MakeRoom {
        plan::placements(&mut page, cluster, &outcome.plan.bindings);
        unplaced::list(&mut page, cluster, &outcome.unplaced);
    }
    holdouts(&mut page, cluster, &gain.holdouts);
    page
}

fn headline(cluster: &Cluster, outcome: &Outcome, wanted: &Rebalance) -> String {
    let plan = &outcome.plan;
    let (freed, relieved, unresolved) = match &outcome.rebalanced {
        Some(gain) => (gain.freed.len(), gain.relieved.len(), gain.unresolved.len()),
        None => (0, 0, 0),
    };
    let (broken, left) = outcome.rebalanced.as_ref().and_then(|gain| gain.breaches).unwrap_or_default();
    let pending = cluster.pending().count();
    let gain = match wanted.goal {
        Goal::Relieve => format!("Relieves {}", count(relieved, "node")),
        Goal::MakeRoom => {
            format!("Lets in {} of {}", number(plan.bindings.len()), count(pending, "pending pod"))
        }
        Goal::Repair => {
            format!("Mends {} of {}", number(broken.saturating_sub(left)), count(broken, "misplaced pod"))
        }
        Goal::Consolidate => format!("Frees {}", count(freed, "node")),
    };
    let waves =
        plan.moves.iter().map(|step| step.wave).chain(plan.evictions.iter().map(|step| step.wave)).max();
    let Some(waves) = waves else {
        return match wanted.goal {
            Goal::Relieve if unresolved == 0 => "Nothing to move: no node is over a threshold.".into(),
            Goal::MakeRoom if pending == 0 => "Nothing to move: no pod is pending.".into(),
            Goal::MakeRoom if !plan.bindings.is_empty() => format!("{gain} without a move."),
            Goal::Consolidate if !wanted.drain.is_empty() && unresolved == 0 => {
                "Nothing to move: already empty.".into()
            }
            Goal::Repair if broken == 0 => {
                "Nothing to move: every pod meets its rules and preferences.".into()
            }
            Goal::Repair => {
                format!("Nothing moves: no allowed move helps the {}.", count(broken, "misplaced pod"))
            }
            _ if unresolved > 0 => "Nothing moves: no allowed moves are enough.".into(),
            Goal::MakeRoom => "Nothing to move: no allowed moves let a pending pod in.".into(),
            _ => "Nothing to move: no allowed move gains enough.".into(),
        };
    };
    let evictions = match plan.evictions.len() {
        0 => String::new(),
        evicted => format!(" and {}", count(evicted, "eviction")),
    };
    format!("{gain} with {}{evictions} in {}.", count(plan.moves.len(), "move"), count(waves, "wave"))
}

/// The nodes and price that remain, against their bounds, and the share of pods that is disturbed.
fn standing(page: &mut Page, solved: &Solved, wanted: &Rebalance) {
    let Solved { cluster, outcome, .. } = *solved;
    let is_bounded = wanted.goal == Goal::Consolidate && wanted.drain.is_empty();
    let bound = |value, bound, show: fn(u64) -> String| match is_bounded {
        true => format!(" ({})", gap(value, bound, show)),
        false => String::new(),
    };
    let (used, before) = (outcome.nodes_used, number(outcome.nodes_used_before));
    let nodes = format!("Nodes in use: {} of {}, from {before}", number(used), number(cluster.nodes.len()));
    match outcome.cost {
        Some(cost) => {
            let saved = price(outcome.rebalanced.as_ref().and_then(|gain| gain.cost_freed).unwrap_or(0));
            let bound = bound(cost, outcome.bounds.cost.unwrap_or(0), price);
            page.line(format!("{nodes}. Their price: {}{bound}, which saves {saved}.", price(cost)));
        }
        None => {
            page.line(format!("{nodes}{}.", bound(used as u64, outcome.bounds.nodes_used as u64, number)))
        }
    }
    if let Some(most) = wanted.max_moves.filter(|_| is_bounded && !outcome.optimal) {
        page.line(format!("The bound is for any number of moves, and --max-moves allows {}.", number(most)));
    }
    let restarted = outcome.plan.moves.len() + outcome.plan.evictions.len();
    if restarted > 0 {
        let running = cluster.pods.len() - cluster.pending().count();
        let share = percent(restarted as u128, running as u128);
        page.line(format!("Disrupts {} of {} ({share}).", number(restarted), count(running, "running pod")));
        let pods = outcome
            .plan
            .moves
            .iter()
            .map(|step| step.pod)
            .chain(outcome.plan.evictions.iter().map(|step| step.pod));
        let name = |&pod: &_| (&cluster.template_of(pod).namespace, wording::workload_name(cluster, pod));
        let workloads = grouped(pods, name).into_iter().map(|pods| {
            let (namespace, workload) = name(&pods[0]);
            format!("{namespace}/{workload} ({})", number(pods.len()))
        });
        page.line(format!("Workloads touched: {}.", some_of(workloads, MOST_WORKLOADS)));
    }
    figures::levels(page, solved);
}

fn steps(page: &mut Page, cluster: &Cluster, outcome: &Outcome) {
    let evictions = outcome.plan.evictions.iter().map(|step| (step.wave, step.pod, step.from, "(evicted)"));
    let moves =
        outcome.plan.moves.iter().map(|step| (step.wave, step.pod, step.from, &*cluster[step.to].name));
    let mut steps: Vec<_> = evictions.chain(moves).collect();
    steps.sort_by_key(|step| step.0);
    let mut table = Table::new(&[">WAVE", "POD", "FROM", "TO"]);
    for &(wave, pod, from, to) in steps.iter().take(MOST_STEPS) {
        table.row([
            &wave.to_string(),
            &wording::pod_name(cluster, pod).to_string(),
            &*cluster[from].name,
            to,
        ]);
    }
    page.table(table);
    figures::more(page, steps.len(), MOST_STEPS, "more step");
}

fn holdouts(page: &mut Page, cluster: &Cluster, holdouts: &[Holdout]) {
    let pins = grouped(holdouts, |holdout| holdout.pin);
    let mut table = Table::new(&["KEPT BY", ">NODES", ">PODS", "SUCH AS"]);
    for held in pins.iter().take(MOST_PINS) {
        let Holdout { pod, pin, .. } = *held[0];
        let nodes = grouped(held, |holdout| cluster[holdout.pod].node).len();
        let place = cluster[pod].node.map(|node| format!(" on {}", cluster[node].name)).unwrap_or_default();
        let example = format!("{}{place}", wording::pod_name(cluster, pod));
        table.row([wording::pin(pin), &number(nodes), &number(held.len()), &example]);
    }
    page.table(table);
    figures::more(page, pins.len(), MOST_PINS, "more reason");
}
