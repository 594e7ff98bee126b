//! The summary of `plan`.

use stowage_ingest::plan::{Summary, millionths};
use stowage_solver::Binding;

use super::figures::{self, aside, gap};
use super::{Review, grouped, purchase, quotas, unplaced};
use crate::text::{Listing, Page, amount, count, number, price, some_of};
use crate::usage::CARDS;
use crate::wording::workload_name;

/// A larger batch gets no list on the screen.
const PLACEMENTS: Listing = Listing {
    section: "Where the pods go",
    titles: &["WORKLOAD", ">PODS", "NODES"],
    on_screen: 8,
    noun: "workload",
};
const MOST_PODS_LISTED: usize = 20_000;

pub(super) fn summary(page: &mut Page, review: &Review) {
    let Summary { pending, placed, .. } = *review.summary;
    let limit =
        review.summary.bounds.as_ref().filter(|_| placed < pending).map(|bounds| match bounds.placed {
            most if most <= placed => "no plan places more".into(),
            most => format!("bound {}", number(most)),
        });
    let headline = match pending.saturating_sub(placed) {
        _ if pending == 0 => "No pod is pending. To plan a job, give its manifest as another input.".into(),
        0 if pending == 1 => "Placed the 1 pending pod.".into(),
        0 => format!("Placed all {} pending pods.", number(pending)),
        _ => format!("Placed {} of {}{}.", number(placed), count(pending, "pending pod"), aside(&limit)),
    };
    page.headline(review.is_complete(), headline);
    page.tile("Pods placed", format!("{} of {}", number(placed), number(pending)), limit.unwrap_or_default());
    objectives(page, review);
    purchase::list(page, &review.document.added_nodes);
    figures::resources(page, review);
    pods(page, review);
}

fn objectives(page: &mut Page, review: &Review) {
    let Review { document, summary, plan, .. } = *review;
    let (settings, bounds) = (&document.settings, summary.bounds.as_ref());
    if let Some(value) = summary.maximized {
        let (name, unit) = if *settings.maximize == *"gpu" {
            ("GPUs", CARDS)
        } else {
            (&*settings.maximize, &*settings.maximize)
        };
        let limit = bounds.and_then(|bounds| bounds.maximized).map(|most| match most > value {
            true => format!("bound {}", amount(unit, most)),
            false => "optimal".into(),
        });
        page.line(format!("Placed of {name}: {}{}.", amount(unit, value), aside(&limit)));
    }
    let packs = summary.cost.is_none() && summary.peak_load.is_none() && !plan.bindings.is_empty();
    figures::nodes_in_use(page, review, bounds.filter(|_| packs).map(|bounds| bounds.nodes_used));
    let mut measure = |title: &str, value: f64, bound: Option<f64>, show: fn(u64) -> String| {
        let gap = gap(millionths(value), bound.map(millionths), show);
        page.line(format!("{title}: {}{}.", show(millionths(value)), aside(&gap)));
        page.tile(title, show(millionths(value)), gap.unwrap_or_default());
    };
    if let Some(load) = summary.peak_load {
        let show = |millionths: u64| format!("{:.1}%", millionths as f64 / 1e4);
        measure("Peak load", load, bounds.and_then(|bounds| bounds.peak_load), show);
    }
    let least = bounds.and_then(|bounds| bounds.cost);
    if settings.add_nodes || !document.added_nodes.is_empty() {
        purchase::total(page, &document.added_nodes, least, review.is_complete());
    } else if let Some(cost) = summary.cost {
        measure("Price of the nodes in use", cost, least, price);
    }
    figures::availability(page, review);
    figures::levels(page, review);
}

/// What becomes of the pending pods.
pub(super) fn pods(page: &mut Page, review: &Review) {
    if page.is_whole() {
        unplaced::list(page, &review.document.unplaced);
        quotas::list(page, review);
        placements(page, review);
    } else {
        placements(page, review);
        unplaced::list(page, &review.document.unplaced);
    }
}

/// For each workload, in the order of names: its number of pods, and its fullest nodes.
fn placements(page: &mut Page, &Review { cluster, plan, .. }: &Review) {
    if plan.bindings.len() > page.most(MOST_PODS_LISTED) {
        return;
    }
    let name = |step: &Binding| (&cluster.template_of(step.pod).namespace, workload_name(cluster, step.pod));
    let mut workloads = grouped(&plan.bindings, |step| name(step));
    if workloads.len() > page.most(PLACEMENTS.on_screen) {
        return;
    }
    workloads.sort_by_key(|steps| name(steps[0]));
    let row = |mut steps: Vec<&Binding>| {
        steps.sort_by_key(|step| step.node);
        let ((namespace, workload), pods) = (name(steps[0]), steps.len());
        let nodes = grouped(steps, |step| step.node).into_iter().map(|steps| match steps.len() {
            1 => cluster[steps[0].node].name.to_string(),
            pods => format!("{} ({pods})", cluster[steps[0].node].name),
        });
        [format!("{namespace}/{workload}"), number(pods), some_of(nodes, 4)]
    };
    page.list(&PLACEMENTS, workloads.into_iter().map(row));
}
