//! The report's markup around the summary. The sections that `report.js` fills start empty.

use maud::{Markup, html};

use super::loads::{Loads, NodeLoad};
use super::{gpus, markup};
use crate::summary::Review;
use crate::text::{Page, amount, count, percent, printable};
use crate::usage::Total;
use crate::wording::Finding;

/// Faults and warnings that are written out.
const MOST_ROWS: usize = 200;

pub(super) fn body(review: &Review, summary: &Page, findings: &[Finding], loads: &Loads) -> Markup {
    let has_gpus = loads.resources.iter().any(|(name, _)| gpus::is_gpu(name));
    let has_warnings = !review.document.warnings.is_empty();
    let own = [("Cards", has_gpus), ("Resources", true), ("Map", true)];
    let links = (has_warnings.then_some("Warnings").into_iter().chain(markup::titles(summary)))
        .chain(own.iter().filter(|link| link.1).map(|link| link.0));
    html! {
        nav { div {
            b { "stowage plan" }
            span .links { @for title in links { a href={ "#" (markup::anchor(title)) } { (title) } } }
            input #search type="search" placeholder="Find a pod or node" aria-label="Find a pod or node";
            div #results hidden aria-live="polite" {}
        } }
        main {
            (faults(findings))
            (markup::lead(summary, verdict(review, findings)))
            (warnings(review))
            (markup::sections(summary))
            @if has_gpus { (cards()) }
            (resources(loads))
            (map())
        }
        dialog #detail aria-label="Node" {}
        div #tip hidden role="status" {}
        (textures())
    }
}

/// Valid steps are no cause for green while the plan falls short of what was asked.
fn verdict(review: &Review, findings: &[Finding]) -> Markup {
    let others = review.cluster.pending().count().saturating_sub(review.summary.pending);
    html! {
        @if others > 0 { p { "The plan was not asked to place the cluster's " (count(others, "other pending pod")) "." } }
        @if !findings.is_empty() {
            p .bad { "These figures count the faulty steps too." }
        } @else if review.is_complete() && !review.has_objections() {
            p .good { "✓ Verified: every step is valid at its turn on this cluster." }
        } @else {
            p .warn { "Every step is valid at its turn on this cluster, but the plan does not do all that was asked." }
        }
    }
}

fn faults(findings: &[Finding]) -> Markup {
    html! {
        @if !findings.is_empty() {
            section #faults {
                h1 .bad { "✗ Not valid on this cluster: " (count(findings.len(), "fault")) ". Do not apply it." }
                ul { @for finding in findings.iter().take(MOST_ROWS) { li { (printable(&finding.to_string())) } } }
                (rest(findings.len(), "more fault"))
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
            @for (value, all) in [(total.before, total.allocatable_before), (total.after, total.allocatable), (stranded, total.allocatable)] {
                td .number { (amount(name, value)) span .faint { " · " (percent(value, all)) } }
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
        section #map {
            div .controls {
                h2 { "Map" }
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
                span { "Each box is a node, filled to its requests; select one for its pods, by pointer or with the arrow keys and Enter." }
                (legend(&[("stays", "stays"), ("arrives", "arrives"), ("leaves", "leaves"), ("empty", "unused")]))
                span { b { "×" } "freed" }
                span { b { "+" } "added" }
            }
            div #boxes .pair {}
            noscript { p { "The map, the cards and the search need JavaScript." } }
        }
    }
}

fn cards() -> Markup {
    html! {
        section #cards {
            h2 { "GPUs, card by card" }
            div .legend {
                span { "After the plan, with each card's share in use. Cards that a node only counts are filled from the left." }
                (legend(&[("stays", "stays"), ("arrives", "arrives"), ("free", "free")]))
            }
            div #racks {}
        }
    }
}

fn warnings(review: &Review) -> Markup {
    let warnings = &review.document.warnings;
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
