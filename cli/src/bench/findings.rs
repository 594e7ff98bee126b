//! The tables and charts of a benchmark.

use maud::Markup;

use super::row::Row;
use super::standings::{self, Standing};
use crate::study::chart::{Axis, Chart};
use crate::study::{Figure, Findings, Series};

const METHOD: &str = "The best comes first. A run's gap is how much worse it is than the best run on its instance and seed, or \
    than the best known result if that is better and not below a proven bound. A run that fails, or leaves out items that \
    another places, has no gap and never counts in the profile of quality. SD is the standard deviation of the seeds' totals.";

pub(super) fn findings(rows: &[Row]) -> Findings {
    let standings = standings::ranked(rows);
    let labels: Vec<&str> = standings.iter().map(|standing| &*standing.label).collect();
    let figure = |name, title, hint, chart: Option<Markup>| Some(Figure { name, title, hint, chart: chart? });
    let figures = [
        figure(
            "allocation",
            "Allocation as pods arrive",
            "Higher is better.",
            curve(&standings, &labels, "GPUs allocated, %", |row| &row.gpu_curve),
        ),
        figure(
            "fragmentation",
            "Fragmentation as pods arrive",
            "The free share that a typical pod could not use. Lower is better.",
            curve(&standings, &labels, "GPUs fragmented, %", |row| &row.fragmentation_curve),
        ),
        figure(
            "trade-off",
            "Quality against time",
            "Lower is tighter, and left is quicker.",
            Some(trade_off(&standings, &labels)),
        ),
        figure(
            "quality",
            "Performance profile: quality",
            "Higher is better. The left edge is how often it is the best.",
            Some(gap_profile(&standings, &labels)),
        ),
        figure(
            "time",
            "Performance profile: time",
            "Higher is better. The left edge is how often it is the quickest.",
            Some(time_profile(&standings, &labels)),
        ),
    ];
    Findings {
        title: "Benchmark results",
        headline: standings::headline(rows),
        is_good: rows.iter().all(|row| row.error.is_none()),
        remarks: standings::remarks(&standings),
        method: METHOD,
        labels: labels.iter().map(|&label| label.to_owned()).collect(),
        totals: standings::totals(&standings),
        runs: standings::runs(rows),
        figures: figures.into_iter().flatten().collect(),
    }
}

/// The mean of each algorithm's runs. `None` if none has a curve.
fn curve(
    standings: &[Standing],
    labels: &[&str],
    title: &'static str,
    of: fn(&Row) -> &Series,
) -> Option<Markup> {
    let line = |standing: &Standing| {
        let means = Series::mean(standing.rows.iter().map(|row| of(row)).filter(|series| !series.is_empty()));
        (0..).map(f64::from).zip(means).collect::<Vec<_>>()
    };
    let lines: Vec<_> = standings.iter().map(line).collect();
    lines
        .iter()
        .any(|line| !line.is_empty())
        .then(|| Chart::of_lines(("Arrived demand, % of all GPUs", title), &lines, labels))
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
