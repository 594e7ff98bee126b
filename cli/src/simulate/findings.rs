//! The tables and charts of a simulation.

use std::collections::BTreeSet;
use std::time::Duration;

use super::row::Row;
use crate::study::chart::Chart;
use crate::study::{Figure, Findings, Grid, Series, mean, spread};
use crate::text::{count, number};

const METHOD: &str = "Waits are in seconds, over the jobs that started. Utilisation is the share that the jobs hold, and \
    fragmentation the share that is free on nodes of which some is taken, both as means over time. A line is the mean of its \
    seeds, and SD their standard deviation.";

/// The seeds of one trace under one algorithm and policy.
struct Variant<'a> {
    label: String,
    rows: Vec<&'a Row>,
}

impl Variant<'_> {
    fn mean(&self, of: fn(&Row) -> f64) -> Option<f64> {
        mean(self.rows.iter().filter(|row| row.error.is_none()).map(|row| of(row)))
    }
}

fn variants(rows: &[Row]) -> Vec<Variant<'_>> {
    let has_traces = rows.iter().any(|row| row.trace != rows[0].trace);
    let mut variants: Vec<Variant> = Vec::new();
    for row in rows {
        let time = |name: &str, seconds| {
            (seconds > 0)
                .then(|| format!("{name} {}", humantime::format_duration(Duration::from_secs(seconds))))
        };
        let parts =
            [has_traces.then(|| row.trace.clone()), Some(row.algorithm.clone()), Some(row.order.clone())];
        let parts =
            parts.into_iter().chain([time("window", row.window), time("rebalance", row.rebalance_every)]);
        let label = parts.flatten().collect::<Vec<_>>().join(", ");
        match variants.iter_mut().find(|variant| variant.label == label) {
            Some(variant) => variant.rows.push(row),
            None => variants.push(Variant { label, rows: vec![row] }),
        }
    }
    variants
}

fn grid(variants: &[Variant], shows_seeds: bool) -> Grid {
    let whole = |value: f64| number(value.round() as u64);
    let any = |value: Option<f64>| value.filter(|&value| value > 0.0).map(whole);
    let percent = |share: f64| format!("{:.2}%", 100.0 * share);
    let waits = |it: &Variant| {
        spread(it.rows.iter().filter(|row| row.error.is_none()).map(|row| (row.seed, row.wait_mean)))
    };
    Grid::new(
        variants,
        &[
            ("Run", &|it| Some(it.label.clone())),
            (">Seed", &|it| shows_seeds.then(|| it.rows[0].seed.to_string())),
            (">Jobs", &|it| Some(number(it.rows[0].jobs))),
            (">Too large", &|it| any(it.mean(|row| row.too_large as f64))),
            (">Never started", &|it| any(it.mean(|row| row.never_started as f64))),
            (">Mean wait", &|it| it.mean(|row| row.wait_mean).map(whole)),
            (">SD", &|it| waits(it).map(whole)),
            (">p99", &|it| it.mean(|row| row.wait_p99 as f64).map(whole)),
            (">Longest", &|it| it.mean(|row| row.wait_max as f64).map(whole)),
            (">Utilisation", &|it| it.mean(|row| row.utilisation).map(percent)),
            (">Fragmentation", &|it| it.mean(|row| row.fragmentation).map(percent)),
            (">Moves", &|it| {
                it.mean(|row| row.moves as f64).filter(|_| it.rows[0].rebalance_every > 0).map(whole)
            }),
            ("Error", &|it| it.rows.iter().find_map(|row| row.error.clone())),
        ],
    )
}

pub(super) fn findings(rows: &[Row]) -> Findings {
    let variants = variants(rows);
    let labels: Vec<&str> = variants.iter().map(|variant| &*variant.label).collect();
    let longest = rows.iter().map(|row| row.end.saturating_sub(row.start)).max().unwrap_or(0);
    let (axis, unit) = if longest > 3 * 86_400 { ("Days", 86_400.0) } else { ("Hours", 3600.0) };
    let figure = |name, (title, hint, y), scale: f64, of: fn(&Row) -> &Series| {
        let line = |variant: &Variant| {
            let means =
                Series::mean(variant.rows.iter().map(|row| of(row)).filter(|series| !series.is_empty()));
            let step = variant.mean(|row| row.end.saturating_sub(row.start) as f64).unwrap_or(0.0)
                / unit
                / means.len() as f64;
            means.iter().enumerate().map(|(at, value)| ((at as f64 + 0.5) * step, value * scale)).collect()
        };
        Figure {
            name,
            title,
            hint,
            chart: Chart::of_lines((axis, y), &variants.iter().map(line).collect::<Vec<_>>(), &labels),
        }
    };
    let traces = rows.iter().map(|row| &row.trace).collect::<BTreeSet<_>>().len();
    let mut remarks = Vec::new();
    if let Some(row) = rows.iter().find(|row| row.error.is_none()) {
        let resource = if row.resource == "gpu" { "GPUs" } else { "CPU" };
        let are_alike = rows.iter().all(|other| other.error.is_some() || other.resource == row.resource);
        remarks.push(format!(
            "Waits are in seconds{}.",
            if are_alike { format!(", and shares are of the {resource}") } else { String::new() }
        ));
    }
    if rows.iter().any(|row| row.too_large > 0) {
        remarks.push("A job that is too large would not fit even alone, and never joins the queue.".into());
    }
    let singles: Vec<_> = variants
        .iter()
        .flat_map(|it| it.rows.iter().map(|&row| Variant { label: it.label.clone(), rows: vec![row] }))
        .collect();
    Findings {
        title: "Simulation results",
        headline: format!("{} of {}", count(rows.len(), "run"), count(traces, "trace")),
        is_good: rows.iter().all(|row| row.error.is_none() && row.too_large + row.never_started == 0),
        remarks,
        method: METHOD,
        totals: grid(&variants, false),
        runs: grid(&singles, true),
        figures: vec![
            figure("queue", ("The queue", "Lower is better.", "Jobs waiting"), 1.0, |row| &row.queue_series),
            figure(
                "utilisation",
                ("Utilisation", "Higher is better while jobs wait.", "Held by jobs, %"),
                100.0,
                |row| &row.utilisation_series,
            ),
            figure(
                "fragmentation",
                ("Fragmentation", "Lower is better.", "Free on nodes in use, %"),
                100.0,
                |row| &row.fragmentation_series,
            ),
        ],
        labels: labels.iter().map(|&label| label.to_owned()).collect(),
    }
}
