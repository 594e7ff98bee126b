//! The report's markup. The sections that `report.js` fills start empty.

use maud::{Markup, html};
use stowage_ingest::plan::{Summary, Unplaced};

use super::Report;
use super::loads::{Loads, NodeLoad};
use crate::summary::{excess, gap, grouped, workloads};
use crate::text::{amount, count, number, percent, price, printable, some_of};
use crate::usage::{CARDS, Total};

/// Rows of a list that are written out. The search finds the rest.
const MOST_ROWS: usize = 200;
/// A longer list starts folded.
const FEW_ROWS: usize = 8;

pub(super) fn body(report: &Report, loads: &Loads) -> Markup {
    let document = report.document;
    let has_gpus = loads.resources.iter().any(|(name, _)| *name == CARDS || name.ends_with("/gpu"));
    let has_moves = !report.plan.moves.is_empty() || !report.plan.evictions.is_empty();
    let links = [
        ("resources", "Resources", true),
        ("nodes", "Nodes", true),
        ("gpus", "GPUs", has_gpus),
        ("moves", "Moves", has_moves),
        ("unplaced", "Unplaced", !document.unplaced.is_empty()),
        ("warnings", "Warnings", !document.warnings.is_empty()),
    ];
    html! {
        nav { div {
            b { "stowage plan" }
            @for (id, title, _) in links.iter().filter(|link| link.2) { a href={ "#" (id) } { (title) } }
            input #search type="search" placeholder="Find a pod or node" aria-label="Find a pod or node";
            div #results hidden aria-live="polite" {}
        } }
        main {
            (result(report, loads))
            (faults(report))
            (unplaced(&document.unplaced))
            (placed(report))
            (resources(loads))
            (map())
            @if has_gpus { (gpus()) }
            @if has_moves {
                section #moves {
                    h2 { "Moves by wave" }
                    p .faint { "A wave's steps may run at once. The room that they leave is free from the next wave on." }
                    div #waves {}
                }
            }
            (warnings(report))
        }
        dialog #detail aria-label="Node" {}
        div #tip hidden {}
        (textures())
    }
}

fn result(report: &Report, loads: &Loads) -> Markup {
    let Report { cluster, document, plan, findings } = *report;
    let nodes = |test: fn(&NodeLoad) -> bool| loads.nodes.iter().filter(|node| test(node)).count();
    let (before, after) = (nodes(|node| node.before.used), nodes(|node| node.after.used));
    let freed = nodes(|node| node.before.used && !node.after.used);
    let (pending, placed) = (cluster.pending().count(), plan.bindings.len());
    let places = document.settings.goal.as_deref().is_none_or(|goal| goal == "make-room") && pending > 0;
    let deeds = [
        places.then(|| format!("places {} of {}", number(placed), count(pending, "pending pod"))),
        (!plan.moves.is_empty()).then(|| format!("moves {}", count(plan.moves.len(), "pod"))),
        (!plan.evictions.is_empty()).then(|| format!("evicts {}", count(plan.evictions.len(), "pod"))),
        (freed > 0).then(|| format!("frees {}", count(freed, "node"))),
        (!document.added_nodes.is_empty())
            .then(|| format!("adds {}", count(document.added_nodes.len(), "node"))),
    ];
    let deeds = match deeds.into_iter().flatten().collect::<Vec<_>>().split_last() {
        None => "changes nothing".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    };
    // Bounds hold for the cluster that the plan was made for, so they are shown only if its figures still hold.
    let still_holds =
        |summary: &&Summary| findings.is_empty() && (summary.nodes_used, summary.pending) == (after, pending);
    let summary = document.summary.as_ref().filter(still_holds);
    let bounds = summary.and_then(|summary| summary.bounds.as_ref());
    let packs = &*document.settings.objective == "pack"
        && document.settings.goal.as_deref().is_none_or(|goal| goal == "consolidate");
    let waves =
        plan.moves.iter().map(|step| step.wave).chain(plan.evictions.iter().map(|step| step.wave)).max();
    html! {
        h1 { "This plan " (deeds) }
        @if findings.is_empty() {
            p .good { "✓ Verified: every step is valid at its turn on this cluster." }
        } @else {
            p .bad { b { "✗ Not valid on this cluster: " (count(findings.len(), "fault")) ". Do not apply it." } }
        }
        dl .tiles {
            @if places {
                @let note = match bounds {
                    _ if placed == pending => "all of them".to_owned(),
                    Some(bounds) if bounds.placed > placed => format!("bound {}", number(bounds.placed)),
                    Some(_) => "no plan places more".to_owned(),
                    None => "no bound is known".to_owned(),
                };
                (tile("Pods placed", format!("{} of {}", number(placed), number(pending)), note))
            }
            (tile("Nodes in use", format!("{} → {}", number(before), number(after)), format!("of {}", count(cluster.nodes.len(), "node"))))
            @if let Some(bounds) = bounds.filter(|_| packs) {
                @let gap = excess(after as u64, bounds.nodes_used as u64).unwrap_or_else(|| "optimal".into());
                (tile("Gap to the bound", gap, format!("no plan uses fewer than {}", count(bounds.nodes_used, "node"))))
            }
            @if let (Some(summary), Some(bounds)) = (summary, bounds) {
                (measure("Price", summary.cost, bounds.cost, price))
                (measure("Peak load", summary.peak_load, bounds.peak_load, |load| percent(load.into(), 1_000_000)))
            }
            @if let Some(waves) = waves {
                (tile("Pods restarted", number(plan.moves.len() + plan.evictions.len()), format!("in {}", count(waves, "wave"))))
            }
            @if !document.warnings.is_empty() {
                (tile("Warnings", number(document.warnings.len()), "listed at the end".into()))
            }
        }
    }
}

fn tile(title: &str, figure: String, note: String) -> Markup {
    html! { div { dt { (title) } dd { (figure) } dd { (note) } } }
}

/// A tile for a decimal that the plan minimises, if it does.
fn measure(title: &str, value: Option<f64>, bound: Option<f64>, show: fn(u64) -> String) -> Markup {
    let millionths = |decimal: f64| (decimal * 1e6).round() as u64;
    html! {
        @if let Some(value) = value.map(millionths) { (tile(title, show(value), gap(value, bound.map_or(0, millionths), show))) }
    }
}

fn faults(report: &Report) -> Markup {
    html! {
        @if !report.findings.is_empty() {
            section #faults {
                h2 .bad { "Faults" }
                ul { @for finding in report.findings.iter().take(MOST_ROWS) { li { (printable(&finding.to_string())) } } }
                (rest(report.findings.len(), "more fault"))
            }
        }
    }
}

fn rest(total: usize, noun: &str) -> Markup {
    html! { @if total > MOST_ROWS { p .faint { "And " (count(total - MOST_ROWS, noun)) "." } } }
}

fn legend(entries: &[(&str, &str)]) -> Markup {
    html! { @for (class, meaning) in entries { span { i class=(class) {} (meaning) } } }
}

fn resources(loads: &Loads) -> Markup {
    html! {
        section #resources {
            h2 { "Resources and stranded capacity" }
            div .scroll { table {
                tr {
                    th { "Resource" }
                    @for title in ["Allocatable", "Requested before", "Requested after", "Stranded"] { th .number { (title) } }
                    th .wide { "After the plan" }
                }
                @for (column, (name, total)) in loads.resources.iter().enumerate() { (resource(loads, column, name, total)) }
            } }
            div .legend {
                (legend(&[("stays", "stays"), ("arrives", "arrives")]))
                (legend(&[("stranded", "stranded: free, but none of the common pod sizes that ask for it fits on that node")]))
                (legend(&[("free", "free"), ("empty", "on unused nodes")]))
            }
        }
    }
}

fn resource(loads: &Loads, column: usize, name: &str, total: &Total) -> Markup {
    let sum =
        |part: &dyn Fn(&NodeLoad) -> u64| loads.nodes.iter().map(|node| u128::from(part(node))).sum::<u128>();
    let free = |node: &NodeLoad| node.offered[column].saturating_sub(node.after.amounts[column]);
    let (stays, stranded) = (sum(&|node| node.staying.amounts[column]), sum(&|node| node.stranded[column]));
    let unused = sum(&|node| if node.after.used { 0 } else { free(node) });
    let parts = [
        ("stays", stays),
        ("arrives", total.after.saturating_sub(stays)),
        ("stranded", stranded),
        ("free", sum(&free) - unused - stranded),
        ("empty", unused),
    ];
    html! {
        tr {
            td { (printable(name)) }
            td .number { (amount(name, total.allocatable)) }
            @for value in [total.before, total.after, stranded] {
                td .number { (amount(name, value)) span .faint { " · " (percent(value, total.allocatable)) } }
            }
            td { div .bar {
                @for (class, value) in parts {
                    @let width = value as f64 * 100.0 / total.allocatable as f64;
                    span class=(class) style=(format!("width:{width:.2}%")) title={ (class) ": " (amount(name, value)) } {}
                }
            } }
        }
    }
}

fn map() -> Markup {
    html! {
        section #nodes {
            div .controls {
                h2 { "Nodes" }
                label { "Resource " select #resource {} }
                label { "Group by " select #group {} }
                label { "Order " select #order {
                    option value="after" { "fullest after" }
                    option value="before" { "fullest before" }
                    option value="stranded" { "most stranded" }
                    option value="name" { "name" }
                } }
            }
            div .legend {
                span { "Each box is a node, filled to its requests; select one for its pods." }
                (legend(&[("stays", "stays"), ("arrives", "arrives"), ("leaves", "leaves"), ("empty", "unused")]))
                span { b { "×" } "freed" }
                span { b { "+" } "added" }
            }
            div #map .pair {}
            noscript { p { "The map, the GPUs, the moves and the search need JavaScript." } }
        }
    }
}

fn gpus() -> Markup {
    html! {
        section #gpus {
            h2 { "GPUs, card by card" }
            div .legend {
                span { "After the plan, with each card's share in use. Cards that a node only counts are filled from the left." }
                (legend(&[("stays", "stays"), ("arrives", "arrives"), ("free", "free")]))
            }
            div #racks {}
        }
    }
}

/// A pod's name without its index or random suffix.
fn job_of(pod: &str) -> &str {
    pod.rsplit_once('-').map_or(pod, |(job, _)| job)
}

fn unplaced(groups: &[Unplaced]) -> Markup {
    let mut groups: Vec<&Unplaced> = groups.iter().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.pods.len()));
    let row = |group: &Unplaced| {
        let jobs = grouped(&group.pods, |&pod| job_of(pod)).into_iter().map(|pods| match pods[..] {
            [pod] => format!("{}/{pod}", group.namespace),
            _ => format!("{}/{}-* ({})", group.namespace, job_of(pods[0]), number(pods.len())),
        });
        html! { tr {
            td { b { (printable(&some_of(jobs, 5))) } }
            td .number { (number(group.pods.len())) }
            td {
                @let (cause, details) = group.reason.split_once(". ").unwrap_or((&group.reason, ""));
                (printable(cause)) div .faint { (printable(details)) }
            }
        } }
    };
    let table = |groups: &[&Unplaced]| {
        html! { table {
            tr { th { "Job" } th .number { "Pods" } th { "Reason" } }
            @for group in groups { (row(group)) }
        } }
    };
    let (first, others) = groups[..groups.len().min(MOST_ROWS)].split_at(groups.len().min(4));
    html! {
        @if !groups.is_empty() {
            section #unplaced {
                h2 .warn { (count(groups.iter().map(|group| group.pods.len()).sum::<usize>(), "unplaced pod")) }
                (table(first))
                @if !others.is_empty() {
                    details {
                        summary { (count(groups.len() - first.len(), "more group")) }
                        (table(others))
                        (rest(groups.len(), "more group"))
                    }
                }
            }
        }
    }
}

fn placed(report: &Report) -> Markup {
    let rows = workloads(report.cluster, &report.plan.bindings);
    let total = rows.len();
    html! {
        @if total > 0 {
            section #placed {
                h2 { "Where the pods go" }
                details open[total <= FEW_ROWS] {
                    summary { (count(total, "workload")) }
                    table {
                        tr { th { "Workload" } th .number { "Pods" } th { "Nodes" } }
                        @for [name, pods, nodes] in rows.take(MOST_ROWS) {
                            tr { td { b { (printable(&name)) } } td .number { (pods) } td { (printable(&nodes)) } }
                        }
                    }
                    (rest(total, "more workload"))
                }
            }
        }
    }
}

fn warnings(report: &Report) -> Markup {
    let warnings = &report.document.warnings;
    html! {
        @if !warnings.is_empty() {
            section #warnings {
                h2 { "Warnings" }
                ul { @for warning in warnings.iter().take(MOST_ROWS) {
                    li { (printable(&warning.message)) " " span .faint { "[" (printable(&warning.code)) "]" } }
                } }
                (rest(warnings.len(), "more warning"))
            }
        }
    }
}

/// The map's equivalents of the striped backgrounds in `report.css`.
fn textures() -> Markup {
    html! {
        svg width="0" height="0" aria-hidden="true" {
            pattern #arrives width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="5" height="5" style="fill:var(--accent)" {}
                rect width="1.5" height="5" style="fill:var(--card);opacity:.45" {}
            }
            pattern #leaves width="3" height="3" patternUnits="userSpaceOnUse" {
                rect width="2" height="3" style="fill:var(--leaves)" {}
            }
        }
    }
}
