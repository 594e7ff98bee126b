//! The results of a sweep as one self-contained HTML file.

use maud::{Markup, html};

use super::chart::{self, Axis, Chart};
use super::row::Row;
use super::standings::{self, Grid, Standing};
use crate::report::shell;
use crate::text::{number, printable};

const MOST_RUNS_LISTED: usize = 5000;

pub(super) fn page(rows: &[Row]) -> Markup {
    let standings = standings::standings(rows);
    let labels: Vec<&str> = standings.iter().map(|standing| &*standing.label).collect();
    let listed = &rows[..rows.len().min(MOST_RUNS_LISTED)];
    let body = html! {
        main {
            h1 { "Benchmark results" }
            p { (standings::headline(rows)) "." }
            section {
                h2 { "Totals" }
                (table(&Grid::of_totals(&standings), |at| chart::key(at, labels[at])))
                p.faint {
                    "A run's gap is how much worse it is than the best run on its instance and seed, or than the best known \
                     result if that is better. A run that fails, or leaves out items that another places, has no gap and \
                     never counts in the profile of quality."
                }
            }
            div.charts {
                (figure("Quality against time", "Lower is tighter, and left is quicker.", trade_off(&standings, &labels)))
                (figure("Performance profile: quality", "Higher is better. The left edge is how often it is the best.", gap_profile(&standings, &labels)))
                (figure("Performance profile: time", "Higher is better. The left edge is how often it is the quickest.", time_profile(&standings, &labels)))
            }
            section {
                details {
                    summary {
                        "Every run"
                        @if listed.len() < rows.len() { " (the first " (number(listed.len())) "; the CSV has all)" }
                    }
                    (table(&Grid::of_runs(listed), |_| html! {}))
                }
            }
        }
    };
    shell::page("Benchmark results", include_str!("page.css"), body, "")
}

fn figure(title: &str, hint: &str, chart: Markup) -> Markup {
    html! { section { h2 { (title) } p.faint { (hint) } (chart) } }
}

fn table(grid: &Grid, lead: impl Fn(usize) -> Markup) -> Markup {
    html! {
        div.scroll {
            table {
                tr { @for title in &grid.titles { th.number[title.starts_with('>')] { (title.trim_start_matches('>')) } } }
                @for (at, line) in grid.lines.iter().enumerate() {
                    tr {
                        @for (column, (cell, title)) in line.iter().zip(&grid.titles).enumerate() {
                            td.number[title.starts_with('>')] { @if column == 0 { (lead(at)) } (printable(cell)) }
                        }
                    }
                }
            }
        }
    }
}

fn trade_off(standings: &[Standing], labels: &[&str]) -> Markup {
    let point = |standing: &Standing| {
        Some(((standing.seconds() / standing.rows.len() as f64).max(1e-6), standing.mean_gap()?))
    };
    let points: Vec<_> = standings.iter().map(point).collect();
    let x = Axis::logarithmic("Mean seconds for a run", points.iter().flatten().map(|point| point.0));
    let y = Axis::widening("Mean gap, %", points.iter().flatten().map(|point| point.1).fold(0.0, f64::max));
    Chart { x, y }.points(&points, labels)
}

fn gap_profile(standings: &[Standing], labels: &[&str]) -> Markup {
    let gaps = |standing: &Standing| standing.ratios.iter().map(|ratio| 100.0 * (ratio - 1.0)).collect();
    let mut gaps: Vec<Vec<f64>> = standings.iter().map(gaps).collect();
    // A few far-off runs would squeeze all the others against the left edge.
    let mut finite: Vec<f64> = gaps.iter().flatten().copied().filter(|gap| gap.is_finite()).collect();
    finite.sort_by(f64::total_cmp);
    let x = Axis::linear("Gap, %", finite.get(finite.len() * 9 / 10).copied().unwrap_or(0.0));
    gaps.iter_mut().flatten().filter(|gap| **gap > x.end()).for_each(|gap| *gap = f64::INFINITY);
    Chart { x, y: Axis::linear("Runs within that gap, %", 100.0) }.profiles(&gaps, labels)
}

fn time_profile(standings: &[Standing], labels: &[&str]) -> Markup {
    let ratios: Vec<Vec<f64>> = standings.iter().map(|standing| standing.time_ratios.clone()).collect();
    let x = Axis::logarithmic("Times as long as the quickest", ratios.iter().flatten().copied());
    Chart { x, y: Axis::linear("Runs within that time, %", 100.0) }.profiles(&ratios, labels)
}
