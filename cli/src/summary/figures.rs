//! Figures that several summaries share.

use stowage_solver::model::Cluster;
use stowage_solver::{Goal, Level, Objective, Plan};

use crate::solved::Solved;
use crate::text::{Page, Table, amount, count, percent, price};
use crate::usage;

const MOST_RESOURCES: usize = 7;

/// How far a figure to be minimised is from its proven bound.
pub(crate) fn gap(value: u64, bound: u64, show: impl Fn(u64) -> String) -> String {
    match excess(value, bound) {
        None => "optimal".into(),
        Some(_) if bound == 0 => "no bound is proven".into(),
        Some(gap) => format!("bound {}, gap {gap}", show(bound)),
    }
}

/// By how many percent `value` exceeds `bound`, rounded up, if it does.
pub(crate) fn excess(value: u64, bound: u64) -> Option<String> {
    let tenths = (u128::from(value.saturating_sub(bound)) * 1000).div_ceil(bound.max(1).into());
    (tenths > 0).then(|| format!("{}.{}%", tenths / 10, tenths % 10))
}

/// How well replicas are kept apart and preferences met, and what that costs.
pub(super) fn availability(page: &mut Page, solved: &Solved) {
    let Some(report) =
        solved.outcome.availability.as_ref().filter(|_| !solved.outcome.plan.bindings.is_empty())
    else {
        return;
    };
    let met = match report.unmet {
        0 => "every preference is met and replicas are apart".into(),
        unmet => format!(
            "{} a preference or a place apart from replicas",
            count(unmet, "pod") + if unmet == 1 { " lacks" } else { " lack" }
        ),
    };
    let most = report.cost_at_most;
    let cost = match solved.options.objective {
        Objective::Spread => String::new(),
        _ if most == 0 => ", at no cost".into(),
        Objective::Cost => format!(", which adds at most {} to the price", price(most)),
        _ => format!(", which takes at most {} more", count(most as usize, "node")),
    };
    page.line(format!("Availability: {met}{cost}."));
}

/// Which levels of the ranking are proven, if there is more to say than the lines above it do.
pub(super) fn levels(page: &mut Page, solved: &Solved) {
    let Solved { outcome, options, goal, .. } = *solved;
    let name = |level| match level {
        Level::Placed => "pods placed",
        Level::Resolved if goal == Some(Goal::Repair) => "pods mended",
        Level::Resolved if goal == Some(Goal::Relieve) => "nodes relieved",
        Level::Resolved => "nodes drained",
        Level::Availability => "availability",
        Level::Objective if options.objective == Objective::Cost => "price",
        Level::Objective if options.objective == Objective::Spread => "peak load",
        Level::Objective => "nodes",
        Level::Moves => "moves",
    };
    let names = |is_proven| {
        let levels = outcome.levels.iter().filter(|level| level.1 == is_proven);
        levels.map(|level| name(level.0)).collect::<Vec<_>>().join(", ")
    };
    let has_steps = outcome.plan != Plan::default();
    if has_steps && (outcome.availability.is_some() || goal.is_some()) {
        page.line(match (names(true), names(false)) {
            (proven, open) if open.is_empty() => format!("Proven optimal in: {proven}."),
            (proven, open) if proven.is_empty() => format!("Not proven optimal in: {open}."),
            (proven, open) => format!("Proven optimal in: {proven}. Not proven: {open}."),
        });
    }
}

/// Requests against allocatable, before and after a plan.
pub(super) fn resources(page: &mut Page, cluster: &Cluster, plan: &Plan) {
    let totals = usage::totals(cluster, plan);
    let mut table = Table::new(&["REQUESTED", ">BEFORE", ">", ">AFTER", ">", ">ALLOCATABLE"]);
    for (name, total) in totals.iter().take(MOST_RESOURCES) {
        table.row([
            name.to_string(),
            amount(name, total.before),
            percent(total.before, total.allocatable),
            amount(name, total.after),
            percent(total.after, total.allocatable),
            amount(name, total.allocatable),
        ]);
    }
    page.table(table);
    more(page, totals.len(), MOST_RESOURCES, "more resource");
}

/// Says how many of `total` entries a list of at most `shown` leaves out.
pub(super) fn more(page: &mut Page, total: usize, shown: usize, noun: &str) {
    if total > shown {
        page.line(format!("and {}", count(total - shown, noun)));
    }
}
