//! Figures that several summaries share.

use stowage_solver::Plan;
use stowage_solver::model::Cluster;

use crate::text::{Page, Table, amount, count, percent};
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
