//! Runs a sweep's share of the runs, several at a time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use stowage_solver::model::Cluster;
use stowage_solver::{Effort, Gpus, Maximize, Objective, Options, Outcome};

use super::best_known::BestKnown;
use super::instances::Instance;
use super::journal::Journal;
use super::row::Row;
use crate::console;
use crate::flags::Algorithm;
use crate::progress::Progress;
use crate::text::{count, number};

pub(super) struct Sweep<'a> {
    pub(super) instances: &'a [Instance],
    pub(super) algorithms: Vec<Algorithm>,
    pub(super) seeds: Vec<u64>,
    pub(super) options: Options,
    pub(super) shuffle: bool,
    /// This part, and how many there are.
    pub(super) shard: (usize, usize),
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
    pub(super) fn run(&self, journal: &Journal, jobs: Option<usize>) -> Result<Vec<Row>> {
        let runs = self.runs()?;
        let mut rows: Vec<Option<Row>> =
            runs.iter().map(|run| journal.get(&run.fingerprint).cloned()).collect();
        let to_do: Vec<usize> = (0..runs.len()).filter(|&at| rows[at].is_none()).collect();
        if to_do.len() < runs.len() {
            console::note(&format!(
                "resuming: {} of {} done",
                number(runs.len() - to_do.len()),
                count(runs.len(), "run")
            ));
        }
        let (next, threads) = (Arc::new(AtomicUsize::new(0)), rayon::current_num_threads());
        let jobs = jobs.unwrap_or(threads).min(to_do.len());
        let (started, total) = (next.clone(), to_do.len());
        let _progress =
            Progress::show(move || format!("run {} of {total}", started.load(Ordering::Relaxed).min(total)));
        // A pool of its own keeps a run from taking on another's work while its clock runs.
        let work = || {
            let pool = rayon::ThreadPoolBuilder::new().num_threads((threads / jobs).max(1)).build()?;
            let mine = std::iter::from_fn(|| to_do.get(next.fetch_add(1, Ordering::Relaxed)));
            let finish = |&at: &usize| {
                let row = pool.install(|| self.measure(&runs[at]))?;
                journal.record(&row).map(|()| (at, row))
            };
            mine.map(finish).collect::<Result<Vec<_>>>().inspect_err(|_| next.store(total, Ordering::Relaxed))
        };
        let finished: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        for finished in finished {
            finished?.into_iter().for_each(|(at, row)| rows[at] = Some(row));
        }
        Ok(runs.iter().zip(rows).filter_map(|(run, row)| Some(self.compared(run, row?))).collect())
    }

    /// A shard takes every algorithm for its instances and seeds, so that they meet on one machine.
    fn runs(&self) -> Result<Vec<Run<'_>>> {
        let mut runs = Vec::new();
        for (at, instance) in self.instances.iter().enumerate() {
            let is_mine = |turn: usize| (at * self.seeds.len() + turn) % self.shard.1 == self.shard.0;
            for algorithm in &self.algorithms {
                for (_, &seed) in self.seeds.iter().enumerate().filter(|&(turn, _)| is_mine(turn)) {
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
            items: cluster.pending().count() as u64,
            folder: run.instance.folder(),
            settings: self.settings(run),
            fingerprint: run.fingerprint.clone(),
            ..Row::default()
        };
        match run.algorithm.solve(&cluster, &run.options) {
            Ok(outcome) => fill_in(&mut row, run, &cluster, &outcome),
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

fn fill_in(row: &mut Row, run: &Run, cluster: &Cluster, outcome: &Outcome) {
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
    }
}
