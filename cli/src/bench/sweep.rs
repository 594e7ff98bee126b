//! A shard's runs, and the row that each gives.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use stowage_solver::model::Cluster;
use stowage_solver::{Effort, Gpus, Maximize, Objective, Options, Outcome};

use super::best_known::BestKnown;
use super::instances::Instance;
use super::row::Row;
use crate::flags::Algorithm;
use crate::study::{self, Journal, Series, SweepFlags};

pub(super) struct Sweep<'a> {
    pub(super) instances: &'a [Instance],
    pub(super) algorithms: Vec<Algorithm>,
    pub(super) flags: &'a SweepFlags,
    pub(super) options: Options,
    pub(super) shuffle: bool,
    pub(super) best_known: BestKnown,
}

struct Run<'a> {
    instance: &'a Instance,
    algorithm: &'a Algorithm,
    options: Options,
    fingerprint: String,
}

impl Sweep<'_> {
    /// The rows come in the order of instance, algorithm and seed, whatever order they finish in.
    pub(super) fn run(&self, journal: &Journal<Row>) -> Result<Vec<Row>> {
        let runs = self.runs()?;
        let fingerprints: Vec<&str> = runs.iter().map(|run| &*run.fingerprint).collect();
        let rows = study::run_all(&fingerprints, journal, self.flags.jobs, |at| self.measure(&runs[at]))?;
        Ok(runs.iter().zip(rows).map(|(run, row)| self.compared(run, row)).collect())
    }

    /// A shard takes every algorithm for its instances and seeds, so that they meet on one machine.
    fn runs(&self) -> Result<Vec<Run<'_>>> {
        let (mut runs, seeds) = (Vec::new(), self.flags.seeds(self.options.seed));
        for (at, instance) in self.instances.iter().enumerate() {
            let is_mine = |turn: usize| self.flags.takes(at * seeds.len() + turn);
            for algorithm in &self.algorithms {
                for (_, &seed) in seeds.iter().enumerate().filter(|&(turn, _)| is_mine(turn)) {
                    let (mut options, mut hasher) = (algorithm.options(&self.options), DefaultHasher::new());
                    options.seed = seed;
                    instance.hash_input(seed, &mut hasher)?;
                    (
                        env!("CARGO_PKG_VERSION"),
                        instance.folder(),
                        algorithm.name(),
                        format!("{options:?}"),
                        self.shuffle,
                    )
                        .hash(&mut hasher);
                    // The letter keeps spreadsheets from reading it as a number.
                    runs.push(Run {
                        instance,
                        algorithm,
                        options,
                        fingerprint: format!("r{:016x}", hasher.finish()),
                    });
                }
            }
        }
        Ok(runs)
    }

    /// Bad input is an error. A run that fails, or packs wrongly, is a row that says so.
    fn measure(&self, run: &Run) -> Result<Row> {
        let cluster = run.instance.load(run.options.seed, self.shuffle)?;
        let mut row = Row {
            instance: run.instance.name.clone(),
            algorithm: run.algorithm.name().to_owned(),
            seed: run.options.seed,
            mode: if run.algorithm.is_online() { "online" } else { "offline" }.into(),
            items: cluster.pending().count() as u64,
            folder: run.instance.folder(),
            settings: self.settings(run),
            fingerprint: run.fingerprint.clone(),
            ..Row::default()
        };
        match run.algorithm.solve(&cluster, &run.options) {
            Ok(outcome) => fill_in(&mut row, run, &cluster, &outcome)?,
            Err(error) => row.error = Some(format!("{error:#}")),
        }
        Ok(row)
    }

    fn compared(&self, run: &Run, row: Row) -> Row {
        let known_percent = |demand| self.best_known.gpu_percent(run.instance, row.seed, demand);
        let gpu_best_known_percent = run.instance.gpu_demand().and_then(known_percent);
        Row { best_known: self.best_known.bins(run.instance), gpu_best_known_percent, ..row }
    }

    /// Only what differs from the defaults.
    fn settings(&self, run: &Run) -> String {
        let Options { effort, time_limit, ilp, objective, maximize, .. } = &run.options;
        let is_solver = matches!(run.algorithm, Algorithm::Solver | Algorithm::SolverIlp);
        let lower = |text: String| text.to_lowercase();
        let settings = [
            (*ilp && *run.algorithm == Algorithm::Solver).then(|| "ilp".to_owned()),
            (is_solver && *effort != Effort::Normal).then(|| lower(format!("effort={effort:?}"))),
            time_limit.map(|limit| format!("time={limit:?}")),
            (*objective != Objective::Pack).then(|| lower(format!("objective={objective:?}"))),
            match maximize {
                Maximize::Gpu => Some("maximize=gpu".to_owned()),
                Maximize::Resource(resource) => Some(format!("maximize={resource}")),
                _ => None,
            },
            run.instance.gpu_demand().map(|demand| format!("demand={demand}%")),
            (!self.shuffle).then(|| "unshuffled".to_owned()),
        ];
        settings.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

fn fill_in(row: &mut Row, run: &Run, cluster: &Cluster, outcome: &Outcome) -> Result<()> {
    let (timings, bindings) = (&outcome.timings, &outcome.plan.bindings);
    row.seconds = (timings.index + timings.pack + timings.improve).as_secs_f64();
    row.placed = bindings.len() as u64;
    row.bins = Some(outcome.nodes_used as u64);
    row.lower_bound = Some(outcome.bounds.nodes_used as u64);
    if run.instance.is_trace() {
        let gpus = Gpus::of(cluster);
        let percent = |millionths: u64| 100.0 * millionths as f64 / gpus.total().max(1) as f64;
        let placed = bindings.iter().map(|binding| gpus.asked(cluster[binding.pod].shape));
        row.gpu_percent = Some(percent(placed.fold(0, u64::saturating_add)));
        let bound = outcome.bounds.maximized.filter(|_| run.options.maximize == Maximize::Gpu);
        row.gpu_bound_percent = bound.map(|thousandths| percent(thousandths.saturating_mul(1000)));
        if run.algorithm.is_online() {
            let curves = stowage_solver::heuristics::curves(cluster, &outcome.plan, &run.options)?;
            [row.gpu_curve, row.fragmentation_curve] =
                [curves.allocated, curves.fragmented].map(Series::rounded);
        }
    }
    Ok(())
}
