//! The result of one simulation.

use serde::{Deserialize, Serialize};
use stowage_solver::simulation::{Played, Sample};

use crate::study::{Record, Series};

/// Each series has the means of so many equal parts of the time.
const PARTS: usize = 100;

/// Times are in seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all(serialize = "camelCase"), default)]
pub(super) struct Row {
    pub(super) trace: String,
    pub(super) algorithm: String,
    pub(super) order: String,
    pub(super) window: u64,
    pub(super) rebalance_every: u64,
    pub(super) seed: u64,
    pub(super) jobs: usize,
    pub(super) too_large: usize,
    pub(super) never_started: usize,
    pub(super) wait_sum: u64,
    pub(super) wait_mean: f64,
    pub(super) wait_p50: u64,
    pub(super) wait_p99: u64,
    pub(super) wait_max: u64,
    pub(super) longest_queue: usize,
    /// What the two shares are of.
    pub(super) resource: String,
    pub(super) utilisation: f64,
    pub(super) fragmentation: f64,
    pub(super) moves: usize,
    pub(super) start: u64,
    pub(super) end: u64,
    /// What the simulation itself took.
    pub(super) seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    pub(super) fingerprint: String,
    pub(super) queue_series: Series,
    pub(super) utilisation_series: Series,
    pub(super) fragmentation_series: Series,
}

impl Row {
    pub(super) fn fill_in(&mut self, played: &Played) {
        let waits = &played.waits;
        let percentile =
            |p: usize| waits.get((p * waits.len()).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0);
        let rounded = |value: f64, scale: f64| (value * scale).round() / scale;
        self.wait_sum = waits.iter().copied().fold(0, u64::saturating_add);
        self.wait_mean = rounded(self.wait_sum as f64 / waits.len().max(1) as f64, 1e2);
        [self.wait_p50, self.wait_p99, self.wait_max] = [50, 99, 100].map(percentile);
        (self.too_large, self.never_started) = (played.too_large, played.never_started);
        (self.longest_queue, self.moves) = (played.longest_queue, played.moves);
        self.resource = if played.counts_gpus { "gpu" } else { "cpu" }.into();
        [self.start, self.end] =
            [played.samples.first(), played.samples.last()].map(|it| it.map_or(0, |it| it.time));
        let shares: [fn(&Sample) -> f64; 2] = [|it| it.utilisation, |it| it.fragmentation];
        [self.utilisation, self.fragmentation] = shares.map(|of| rounded(played.means(1, of)[0], 1e5));
        [self.utilisation_series, self.fragmentation_series] =
            shares.map(|of| Series::rounded(played.means(PARTS, of)));
        self.queue_series = Series::rounded(played.means(PARTS, |it| it.queue as f64));
    }
}

impl Record for Row {
    const COLUMNS: &[&str] = &[
        "trace",
        "algorithm",
        "order",
        "window",
        "rebalance_every",
        "seed",
        "jobs",
        "too_large",
        "never_started",
        "wait_sum",
        "wait_mean",
        "wait_p50",
        "wait_p99",
        "wait_max",
        "longest_queue",
        "resource",
        "utilisation",
        "fragmentation",
        "moves",
        "start",
        "end",
        "seconds",
        "error",
        "fingerprint",
        "queue_series",
        "utilisation_series",
        "fragmentation_series",
    ];

    fn cells(&self) -> Vec<String> {
        let cells: [&dyn ToString; Self::COLUMNS.len()] = [
            &self.trace,
            &self.algorithm,
            &self.order,
            &self.window,
            &self.rebalance_every,
            &self.seed,
            &self.jobs,
            &self.too_large,
            &self.never_started,
            &self.wait_sum,
            &self.wait_mean,
            &self.wait_p50,
            &self.wait_p99,
            &self.wait_max,
            &self.longest_queue,
            &self.resource,
            &self.utilisation,
            &self.fragmentation,
            &self.moves,
            &self.start,
            &self.end,
            &format!("{:.6}", self.seconds),
            &self.error.clone().unwrap_or_default(),
            &self.fingerprint,
            &self.queue_series.cell(),
            &self.utilisation_series.cell(),
            &self.fragmentation_series.cell(),
        ];
        cells.map(|cell| cell.to_string()).into()
    }

    fn subject(&self) -> &str {
        &self.trace
    }

    fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}
