//! The flags of a sweep, and writing its results.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::{Findings, Journal, Record, write_csv};
use crate::console;
use crate::exit::{Answer, Verdict, usage};
use crate::flags::{Algorithm, AlgorithmParser, Format, Output, OutputFlags};
use crate::text::count;

const FORMATS: &[Format] = &[
    Format::Table,
    Format::Csv,
    Format::Json,
    Format::Yaml,
    Format::Html,
    Format::Markdown,
    Format::Latex,
    Format::Svg,
];
const MOST_SEEDS: i64 = 10_000;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sweep")]
pub(crate) struct SweepFlags {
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
    /// Run only part I of N equal parts of the sweep; parts count from 0, and N/N is 0/N
    #[arg(long, default_value = "0/1", value_name = "I/N", value_parser = shard)]
    shard: (usize, usize),
    /// Also keep the runs that an existing CSV output already holds
    #[arg(long, requires = "output")]
    resume: bool,
    /// Runs at a time, which share the threads [default: one for each thread]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) jobs: Option<u16>,
    #[command(flatten)]
    output: OutputFlags,
    /// Write the table of totals as CSV, in place of the runs
    #[arg(long, conflicts_with = "resume", help_heading = "Output")]
    totals: bool,
    /// The chart to write as SVG [default: the page's first]
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    chart: Option<String>,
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

impl SweepFlags {
    pub(crate) fn algorithms(&self) -> Vec<Algorithm> {
        let named = self.algorithm.iter().cloned().chain(Algorithm::built_in().filter(|_| self.all));
        let mut algorithms = Vec::new();
        for algorithm in named.chain(self.external.iter().cloned().map(Algorithm::External)) {
            if !algorithms.contains(&algorithm) {
                algorithms.push(algorithm);
            }
        }
        if algorithms.is_empty() { vec![Algorithm::default()] } else { algorithms }
    }

    pub(crate) fn seeds(&self, first: u64) -> Vec<u64> {
        (0..self.seeds).map(|offset| first.wrapping_add(offset.into())).collect()
    }

    /// Whether this shard takes the part of the sweep with that number.
    pub(crate) fn takes(&self, part: usize) -> bool {
        part % self.shard.1 == self.shard.0
    }

    pub(crate) fn open<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Output> {
        let output = self.output.open(FORMATS, inputs)?;
        match output.format {
            Format::Csv => {}
            _ if self.resume => {
                return Err(usage(
                    "--resume reads the output, which must then be CSV; an interrupted sweep resumes without it",
                ));
            }
            _ if self.totals => {
                return Err(usage("--totals goes with CSV; Markdown and LaTeX always hold the totals"));
            }
            _ => {}
        }
        if self.chart.is_some() && output.format != Format::Svg {
            return Err(usage("--chart goes with SVG, such as -o chart.svg"));
        }
        Ok(output)
    }

    pub(crate) fn journal<R: Record>(&self, output: &Output) -> Result<Journal<R>> {
        Journal::open(output.file(), self.resume)
    }

    /// `data` is what JSON and YAML hold.
    pub(crate) fn publish<R: Record>(
        &self,
        (output, journal): (&Output, Journal<R>),
        (rows, data): (&[R], &impl serde::Serialize),
        findings: &Findings,
    ) -> Answer {
        match output.format {
            Format::Html => output.result(|out| out.write_all(findings.html().0.as_bytes()))?,
            Format::Markdown => output.result(|out| findings.totals.write_markdown(out))?,
            Format::Latex => output.result(|out| findings.totals.write_latex(out))?,
            Format::Svg => {
                let svg = findings
                    .svg(self.chart.as_deref())
                    .map_err(|names| anyhow!("--chart: these results have {names}"))?;
                output.result(|out| out.write_all(svg.0.as_bytes()))?
            }
            _ => output.data(data, |out| {
                if self.totals { findings.totals.write_csv(out) } else { write_csv(out, rows) }
            })?,
        }
        let failed: Vec<_> = rows.iter().filter_map(|row| Some((row.subject(), row.error()?))).collect();
        if let Some((subject, cause)) = failed.first() {
            console::warning(&format!(
                "{} failed, the first on {subject}: {cause}",
                count(failed.len(), "run")
            ));
        }
        journal.close();
        output.summary(|| findings.summary())?;
        Ok(Verdict::no_if(!failed.is_empty()))
    }
}
