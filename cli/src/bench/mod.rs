//! `stowage bench`: every algorithm on every instance with every seed.

mod best_known;
mod findings;
mod instances;
mod row;
mod standings;
mod sweep;

use std::path::PathBuf;

use anyhow::bail;

use self::instances::{Found, TraceFlags};
use self::sweep::Sweep;
use crate::exit::Answer;
use crate::flags::{GuardFlags, SearchFlags};
use crate::study::{self, SweepFlags};

const EXAMPLES: &str = "\
Examples:
  stowage bench instances/ --algorithm stowage,ffd,dot-product --seeds 5 -o results.csv
  stowage bench instances/ --ilp --time-limit 1s --threads 1
  stowage bench instances/ --external 'python3 mine.py' --algorithm ffd -o results.html
  stowage bench nodes.csv pods.csv --gpu-demand 100 --maximize gpu --algorithm stowage,fgd
  stowage bench instances/ --shard 0/8 -o part-0.csv
  stowage bench part-*.csv -o results.html

With -o, finished runs are kept in FILE.partial, and the same command takes up where it stopped.
The exit status is 3 if a run failed or gave an invalid packing.";

/// How do packing algorithms compare on these instances?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Instances, folders of them, or the CSV results of earlier sweeps
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// A CSV file with the columns instance and best_known [default: best-known.csv beside each instance]
    #[arg(long, value_name = "FILE")]
    best_known: Option<PathBuf>,
    /// Keep the items in file order; otherwise each seed shuffles them
    #[arg(long)]
    no_shuffle: bool,
    #[command(flatten)]
    sweep: SweepFlags,
    #[command(flatten)]
    traces: TraceFlags,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    guards: GuardFlags,
}

pub(crate) fn run(args: Args) -> Answer {
    let output = args.sweep.open(args.paths.iter().chain(&args.best_known))?;
    let Found { instances, rows } = instances::find(&args.paths, &args.traces)?;
    if instances.is_empty() && rows.is_empty() {
        bail!("found no instance: none of the files is a benchmark, an openb pod list or a cluster");
    }
    let options = args.search.options(args.guards.guards());
    let sweep = Sweep {
        best_known: best_known::BestKnown::read(args.best_known.as_deref(), &instances)?,
        instances: &instances,
        algorithms: args.sweep.algorithms(),
        flags: &args.sweep,
        options,
        shuffle: !args.no_shuffle,
    };
    let journal = args.sweep.journal(&output)?;
    let fresh = sweep.run(&journal)?;
    let rows = study::distinct(journal.earlier.iter().cloned().chain(rows).chain(fresh));
    args.sweep.publish((&output, journal), (&rows, &rows), &findings::findings(&rows))
}
