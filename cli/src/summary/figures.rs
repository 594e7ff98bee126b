//! Figures that several summaries share.

use stowage_ingest::plan::millionths;
use stowage_solver::Goal;
use stowage_solver::model::Text;

use super::Review;
use crate::text::{Listing, Page, amount, count, number, percent, price};
use crate::usage;

const RESOURCES: Listing = Listing {
    section: "Resources",
    titles: &["REQUESTED", ">BEFORE", ">", ">AFTER", ">", ">ALLOCATABLE"],
    on_screen: 7,
    noun: "resource",
};

/// How far a figure to be minimised is from its proven bound, if the plan has one.
pub(super) fn gap(value: u64, bound: Option<u64>, show: impl Fn(u64) -> String) -> Option<String> {
    let bound = bound?;
    let tenths = (u128::from(value.saturating_sub(bound)) * 1000).div_ceil(bound.max(1).into());
    Some(match tenths {
        0 => "optimal".into(),
        _ if bound == 0 => "no bound is proven".into(),
        _ => format!("bound {}, gap {}.{}%", show(bound), tenths / 10, tenths % 10),
    })
}

/// ` (note)`, or nothing.
pub(super) fn aside(note: &Option<String>) -> String {
    note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default()
}

/// `least` is the bound, where the number of nodes is what the plan minimises.
pub(super) fn nodes_in_use(page: &mut Page, review: &Review, least: Option<usize>) {
    let (used, all) = (review.summary.nodes_used, review.cluster.nodes.len());
    let (before, gap) =
        (review.summary.nodes_used_before, gap(used as u64, least.map(|it| it as u64), number));
    let (before, after) = (number(before), number(used));
    page.line(format!("Nodes in use: {after} of {}, from {before}{}.", number(all), aside(&gap)));
    let stock = match review.document.added_nodes.len() {
        0 => format!("of {}", number(all)),
        added => format!("of {} and {} new", number(all.saturating_sub(added)), number(added)),
    };
    page.tile("Nodes in use", format!("{before} → {after}"), stock + &aside(&gap));
}

/// How well replicas are kept apart and preferences met, and what that costs.
pub(super) fn availability(page: &mut Page, Review { summary, plan, .. }: &Review) {
    let Some(unmet) = summary.unmet_preferences.filter(|_| !plan.bindings.is_empty()) else { return };
    let met = match unmet {
        0 => "every preference is met and replicas are apart".into(),
        1 => "1 pod lacks a preference or a place apart from replicas".into(),
        _ => format!("{} pods lack a preference or a place apart from replicas", number(unmet)),
    };
    let cost = match summary.availability_cost {
        None => String::new(),
        Some(0.0) => ", at no cost".into(),
        Some(most) if summary.cost.is_some() => {
            format!(", which adds at most {} to the price", price(millionths(most)))
        }
        Some(most) => format!(", which takes at most {} more", count(most as u64, "node")),
    };
    page.line(format!("Availability: {met}{cost}."));
}

/// Which levels of the ranking are proven, if there is more to say than the lines above it do.
pub(super) fn levels(page: &mut Page, review: &Review) {
    let (Review { summary, document, plan, .. }, goal) = (review, review.goal());
    let name = |level: &Text| match (&**level, &*document.settings.objective) {
        ("placed", _) => "pods placed".to_owned(),
        ("resolved", _) if goal == Some(Goal::Repair) => "pods mended".into(),
        ("resolved", _) if goal == Some(Goal::Relieve) => "nodes relieved".into(),
        ("resolved", _) => "nodes drained".into(),
        ("objective", "cost") => "price".into(),
        ("objective", "spread") => "peak load".into(),
        ("objective", _) => "nodes".into(),
        (other, _) => other.into(),
    };
    let [proven, open] = [&summary.optimal_in, &summary.unproven_in]
        .map(|levels| levels.iter().map(name).collect::<Vec<_>>().join(", "));
    if **plan != Default::default() && (summary.unmet_preferences.is_some() || goal.is_some()) {
        match (proven.is_empty(), open.is_empty()) {
            (true, true) => {}
            (false, true) => page.line(format!("Proven optimal in: {proven}.")),
            (true, false) => page.line(format!("Not proven optimal in: {open}.")),
            (false, false) => page.line(format!("Proven optimal in: {proven}. Not proven: {open}.")),
        }
    }
}

/// Requests against allocatable, before and after a plan. The report draws a table that has more.
pub(super) fn resources(page: &mut Page, review: &Review) {
    if page.is_whole() {
        return;
    }
    let row = |(name, total): (&str, usage::Total)| {
        [
            name.to_string(),
            amount(name, total.before),
            percent(total.before, total.allocatable_before),
            amount(name, total.after),
            percent(total.after, total.allocatable),
            amount(name, total.allocatable),
        ]
    };
    page.list(&RESOURCES, usage::totals(review.cluster, review.plan, &review.added()).into_iter().map(row));
}
