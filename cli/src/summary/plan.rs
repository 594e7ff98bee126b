//! The summary of `plan`.

use stowage_solver::model::Cluster;
use stowage_solver::{Binding, Maximize};

use super::figures::{self, gap};
use super::{grouped, purchase, unplaced};
use crate::solved::Solved;
use crate::text::{Page, Table, amount, count, number, price, some_of};
use crate::usage::CARDS;
use crate::wording::workload_name;

/// A larger batch gets no list of where its workloads go.
const MOST_WORKLOADS: usize = 8;
const MOST_PODS_LISTED: usize = 20_000;

/// `expanding` says that the plan was free to add nodes.
pub(crate) fn plan(solved: &Solved, expanding: bool) -> Page {
    let Solved { cluster, outcome, .. } = *solved;
    let (pending, placed) = (cluster.pending().count(), outcome.plan.bindings.len());
    let mut page = Page::default();
    let headline = match pending - placed {
        _ if pending == 0 => "No pod is pending. To plan a job, give its manifest as another input.".into(),
        0 if pending == 1 => "Placed the 1 pending pod.".into(),
        0 => format!("Placed all {} pending pods.", number(pending)),
        _ => {
            let limit = match outcome.bounds.placed {
                most if most <= placed => "no plan places more".into(),
                most => format!("bound {}", number(most)),
            };
            format!("Placed {} of {} ({limit}).", number(placed), count(pending, "pending pod"))
        }
    };
    page.headline(placed == pending, headline);
    objectives(&mut page, solved, expanding);
    figures::resources(&mut page, cluster, &outcome.plan);
    placements(&mut page, cluster, &outcome.plan.bindings);
    unplaced::list(&mut page, cluster, &outcome.unplaced);
    page
}

fn objectives(page: &mut Page, solved: &Solved, expanding: bool) {
    let Solved { cluster, outcome, options, .. } = *solved;
    let bounds = &outcome.bounds;
    if let Some(value) = outcome.maximized {
        let (name, unit) = match &options.maximize {
            Maximize::Resource(name) => (&**name, &**name),
            _ => ("GPUs", CARDS),
        };
        let limit = match bounds.maximized {
            Some(most) if most > value => format!(" (bound {})", amount(unit, most)),
            Some(_) => " (optimal)".into(),
            None => String::new(),
        };
        page.line(format!("Placed of {name}: {}{limit}.", amount(unit, value)));
    }
    let before = number(outcome.nodes_used_before);
    let nodes = format!(
        "Nodes in use: {} of {}, from {before}",
        number(outcome.nodes_used),
        number(cluster.nodes.len())
    );
    if outcome.cost.is_some() || outcome.peak_load.is_some() || outcome.plan.bindings.is_empty() {
        page.line(nodes + ".");
    } else {
        page.line(format!("{nodes} ({}).", gap(outcome.nodes_used as u64, bounds.nodes_used as u64, number)));
    }
    if let Some(load) = outcome.peak_load {
        let show = |millionths: u64| format!("{:.1}%", millionths as f64 / 1e4);
        page.line(format!("Peak load: {} ({}).", show(load), gap(load, bounds.peak_load.unwrap_or(0), show)));
    }
    match (outcome.cost, &solved.added_nodes[..]) {
        (None, _) => {}
        (Some(cost), _) if !expanding => page.line(format!(
            "Price of those nodes: {} ({}).",
            price(cost),
            gap(cost, bounds.cost.unwrap_or(0), price)
        )),
        (_, []) if outcome.unplaced.is_empty() => page.line("Nodes to add: none."),
        (_, []) => page.line("Nodes to add: none, since no type on offer lets a pod in."),
        (_, nodes) => purchase::total(page, nodes, bounds.cost),
    }
    figures::availability(page, solved);
    figures::levels(page, solved);
    purchase::list(page, &solved.added_nodes);
}

/// Where each workload's pods go.
pub(super) fn placements(page: &mut Page, cluster: &Cluster, bindings: &[Binding]) {
    let rows = (bindings.len() <= MOST_PODS_LISTED).then(|| workloads(cluster, bindings));
    if let Some(rows) = rows.filter(|rows| rows.len() <= MOST_WORKLOADS) {
        let mut table = Table::new(&["WORKLOAD", ">PODS", "NODES"]);
        rows.for_each(|row| table.row(row));
        page.table(table);
    }
}

/// For each workload, in the order of names: its name, its number of pods, and its fullest nodes.
pub(crate) fn workloads<'a>(
    cluster: &'a Cluster,
    bindings: &'a [Binding],
) -> impl ExactSizeIterator<Item = [String; 3]> {
    let name = |step: &Binding| (&cluster.template_of(step.pod).namespace, workload_name(cluster, step.pod));
    let mut workloads = grouped(bindings, |step| name(step));
    workloads.sort_by_key(|steps| name(steps[0]));
    workloads.into_iter().map(move |mut steps| {
        steps.sort_by_key(|step| step.node);
        let ((namespace, workload), pods) = (name(steps[0]), steps.len());
        let nodes = grouped(steps, |step| step.node).into_iter().map(|steps| match steps.len() {
            1 => cluster[steps[0].node].name.to_string(),
            pods => format!("{} ({pods})", cluster[steps[0].node].name),
        });
        [format!("{namespace}/{workload}"), number(pods), some_of(nodes, 4)]
    })
}
