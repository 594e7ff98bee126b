//! `stowage simulate`: every trace under every algorithm and policy.

mod findings;
mod row;
mod traces;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use stowage_solver::Options;
use stowage_solver::simulation::{Order, Policy, simulate};

use self::row::Row;
use self::traces::Scene;
use crate::exit::Answer;
use crate::flags::{Algorithm, GuardFlags, SearchFlags, values};
use crate::study::{self, SweepFlags};

const EXAMPLES: &str = "\
Examples:
  stowage simulate nodes.yaml jobs.csv --order strict,skip,backfill --algorithm stowage,best-fit
  stowage simulate openb_node_list_gpu_node.csv openb_pod_list_default.csv --algorithm fgd -o results.html
  stowage simulate cluster.snap jobs.csv --window 0s,1m --rebalance-every 0s,1h
  stowage simulate part-*.csv -o results.html

A trace has the columns submit and duration in seconds, and any of cpu, memory, gpu and pods.
With -o, finished runs are kept in FILE.partial, and the same command takes up where it stopped.";

#[derive(Clone, Copy, Debug, Hash, clap::ValueEnum)]
enum OrderFlag {
    /// No job starts before an earlier one
    Strict,
    /// Every job that fits starts
    Skip,
    /// A later job starts if that does not delay the first
    Backfill,
}

/// How long do jobs wait, as a trace plays out over time?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("effort", |flag| flag.default_value("fast")))]
pub(crate) struct Args {
    /// Traces and the cluster that they play on, or the CSV results of earlier sweeps
    #[arg(value_name = "INPUT", required = true)]
    paths: Vec<PathBuf>,
    /// The orders in which the queue is served, apart by commas
    #[arg(long, default_value = "skip", value_delimiter = ',')]
    order: Vec<OrderFlag>,
    /// Start jobs only at multiples of this time; several are compared
    #[arg(long, default_value = "0s", value_name = "DURATION", value_delimiter = ',', value_parser = seconds)]
    window: Vec<u64>,
    /// Move running jobs this often, or with 0s never; several are compared
    #[arg(long, default_value = "0s", value_name = "DURATION", value_delimiter = ',', value_parser = seconds)]
    rebalance_every: Vec<u64>,
    /// The most moves of one rebalance
    #[arg(long, value_name = "N")]
    max_moves: Option<usize>,
    #[command(flatten)]
    sweep: SweepFlags,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    guards: GuardFlags,
}

fn seconds(text: &str) -> Result<u64, String> {
    let duration = if matches!(text, "0" | "0s") { Duration::ZERO } else { values::duration(text)? };
    if duration.subsec_nanos() > 0 {
        Err("a trace's times are whole seconds".into())
    } else {
        Ok(duration.as_secs())
    }
}

struct Run<'a> {
    scene: &'a Scene,
    algorithm: &'a Algorithm,
    policy: Policy,
    options: Options,
    fingerprint: String,
}

pub(crate) fn run(args: Args) -> Answer {
    let output = args.sweep.open(&args.paths)?;
    let (scenes, earlier) = traces::read(&args.paths)?;
    let (algorithms, journal) = (args.sweep.algorithms(), args.sweep.journal::<Row>(&output)?);
    let runs = args.runs(&scenes, &algorithms);
    let fingerprints: Vec<&str> = runs.iter().map(|run| &*run.fingerprint).collect();
    let fresh = study::run_all(&fingerprints, &journal, args.sweep.jobs, |at| Ok(runs[at].play()))?;
    let rows = study::distinct(journal.earlier.iter().cloned().chain(earlier).chain(fresh));
    let data = std::collections::BTreeMap::from([("runs", &rows)]);
    args.sweep.publish((&output, journal), (&rows, &data), &findings::findings(&rows))
}

impl Args {
    fn policies(&self, algorithm: &Algorithm) -> Vec<Policy> {
        let mut policies = Vec::new();
        for (order, &window) in
            self.order.iter().flat_map(|order| self.window.iter().map(move |it| (order, it)))
        {
            policies.extend(self.rebalance_every.iter().map(|&rebalance_every| Policy {
                order: match order {
                    OrderFlag::Strict => Order::Strict,
                    OrderFlag::Skip => Order::Skip,
                    OrderFlag::Backfill => Order::Backfill,
                },
                window,
                is_offline: !algorithm.is_online(),
                is_solver: algorithm.is_solver(),
                rebalance_every,
                max_moves: self.max_moves,
            }));
        }
        policies
    }

    fn runs<'a>(&self, scenes: &'a [Scene], algorithms: &'a [Algorithm]) -> Vec<Run<'a>> {
        let (options, mut runs) = (self.search.options(self.guards.guards()), Vec::new());
        for (scene, algorithm) in scenes.iter().flat_map(|scene| algorithms.iter().map(move |it| (scene, it)))
        {
            for policy in self.policies(algorithm) {
                for seed in self.sweep.seeds(options.seed) {
                    let (mut options, mut hasher) = (algorithm.options(&options), DefaultHasher::new());
                    options.seed = seed;
                    // One that is cut short would have a job wait although it fits.
                    options.time_limit.take_if(|_| matches!(algorithm, Algorithm::Classic(_)));
                    (
                        env!("CARGO_PKG_VERSION"),
                        scene.digest,
                        algorithm.name(),
                        format!("{policy:?}{options:?}"),
                    )
                        .hash(&mut hasher);
                    options.interrupt = crate::host::current().map(|host| host.interrupt.clone());
                    let fingerprint = format!("r{:016x}", hasher.finish());
                    runs.push(Run { scene, algorithm, policy: policy.clone(), options, fingerprint });
                }
            }
        }
        runs.into_iter().enumerate().filter(|&(at, _)| self.sweep.takes(at)).map(|(_, run)| run).collect()
    }
}

impl Run<'_> {
    fn play(&self) -> Row {
        let (Self { scene, algorithm, policy, options, .. }, started) = (self, Instant::now());
        let mut row = Row {
            trace: scene.name.clone(),
            algorithm: algorithm.name().to_owned(),
            order: format!("{:?}", policy.order).to_lowercase(),
            window: policy.window,
            rebalance_every: policy.rebalance_every,
            seed: options.seed,
            jobs: scene.trace.jobs.len(),
            fingerprint: self.fingerprint.clone(),
            ..Row::default()
        };
        let mut solve = |cluster: &_| algorithm.solve(cluster, options);
        match simulate(&scene.cluster, &scene.trace, (policy, options), &mut solve) {
            Ok(played) => row.fill_in(&played),
            Err(error) => row.error = Some(format!("{error:#}")),
        }
        row.seconds = started.elapsed().as_secs_f64();
        row
    }
}
