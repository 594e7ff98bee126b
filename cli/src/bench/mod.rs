//! `stowage bench`: every algorithm on every instance with every seed.

mod best_known;
mod chart;
mod instances;
mod journal;
mod page;
mod row;
mod standings;
mod sweep;

use std::path::PathBuf;

use anyhow::bail;

use self::instances::{Found, TraceFlags};
use self::journal::Journal;
use self::sweep::Sweep;
use crate::console;
use crate::exit::{Answer, Verdict, usage};
use crate::flags::{Algorithm, AlgorithmParser, Format, GuardFlags, OutputFlags, SearchFlags};
use crate::text::count;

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

const FORMATS: &[Format] = &[Format::Table, Format::Csv, Format::Json, Format::Yaml, Format::Html];
const MOST_SEEDS: i64 = 10_000;

/// How do packing algorithms compare on these instances?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Instances, folders of them, or the CSV results of earlier sweeps
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The algorithms to run, apart by commas [default: stowage]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = AlgorithmParser, alias = "algorithms")]
    algorithm: Vec<Algorithm>,
    /// Run every built-in algorithm
    #[arg(long, conflicts_with = "algorithm")]
    all: bool,
    /// Also run this shell command, which reads the instance as JSON and prints a bin for each item
    #[arg(long, value_name = "COMMAND")]
    external: Vec<String>,
    /// Run this many seeds, counting up from --seed
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MOST_SEEDS))]
    seeds: u32,
    /// A CSV file with the columns instance and best_known [default: best-known.csv beside each instance]
    #[arg(long, value_name = "FILE")]
    best_known: Option<PathBuf>,
    /// Keep the items in file order; otherwise each seed shuffles them
    #[arg(long)]
    no_shuffle: bool,
    /// Run only part I of N equal parts of the sweep; parts count from 0, and N/N is 0/N
    #[arg(long, default_value = "0/1", value_name = "I/N", value_parser = shard)]
    shard: (usize, usize),
    /// Also keep the runs that an existing CSV output already holds
    #[arg(long, requires = "output")]
    resume: bool,
    /// Runs at a time, which share the threads [default: one for each thread]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    #[command(flatten)]
    traces: TraceFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    guards: GuardFlags,
}

fn shard(text: &str) -> Result<(usize, usize), String> {
    let numbers = text
        .split_once('/')
        .and_then(|(part, parts)| part.parse::<usize>().ok().zip(parts.parse::<usize>().ok()));
    match numbers {
        Some((part, parts)) if parts > 0 && part <= parts => Ok((part % parts, parts)),
        _ => Err("expected a part and the number of parts, such as 0/8".into()),
    }
}

impl Args {
    fn algorithms(&self) -> Vec<Algorithm> {
        let named = self.algorithm.iter().cloned().chain(Algorithm::built_in().filter(|_| self.all));
        let mut algorithms = Vec::new();
        for algorithm in named.chain(self.external.iter().cloned().map(Algorithm::External)) {
            if !algorithms.contains(&algorithm) {
                algorithms.push(algorithm);
            }
        }
        if algorithms.is_empty() { vec![Algorithm::default()] } else { algorithms }
    }
}

pub(crate) fn run(args: Args) -> Answer {
    let output = args.output.open(FORMATS, args.paths.iter().chain(&args.best_known))?;
    if args.resume && output.format != Format::Csv {
        return Err(usage(
            "--resume reads the output, which must then be CSV; an interrupted sweep resumes without it",
        ));
    }
    let Found { instances, rows } = instances::find(&args.paths, &args.traces)?;
    if instances.is_empty() && rows.is_empty() {
        bail!("found no instance: none of the files is a benchmark, an openb pod list or a cluster");
    }
    let options = args.search.options(args.guards.guards());
    let sweep = Sweep {
        best_known: best_known::BestKnown::read(args.best_known.as_deref(), &instances)?,
        instances: &instances,
        algorithms: args.algorithms(),
        seeds: (0..args.seeds).map(|offset| options.seed.wrapping_add(offset.into())).collect(),
        options,
        shuffle: !args.no_shuffle,
        shard: args.shard,
    };
    let journal = Journal::open(output.file(), args.resume)?;
    let fresh = sweep.run(&journal, args.jobs.map(usize::from))?;
    let rows = row::distinct(journal.earlier.iter().cloned().chain(rows).chain(fresh));

    match output.format {
        Format::Html => output.result(|out| out.write_all(page::page(&rows).0.as_bytes()))?,
        _ => output.data(&rows, |out| row::write_csv(out, &rows))?,
    }
    let failed: Vec<_> = rows.iter().filter(|row| row.error.is_some()).collect();
    if let Some(first) = failed.first() {
        let cause = first.error.as_deref().unwrap_or_default();
        console::warning(&format!(
            "{} failed, the first on {}: {cause}",
            count(failed.len(), "run"),
            first.instance
        ));
    }
    journal.close();
    output.summary(|| standings::summary(&rows))?;
    Ok(Verdict::no_if(!failed.is_empty()))
}
