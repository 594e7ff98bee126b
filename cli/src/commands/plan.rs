//! `stowage plan`.

use std::time::Instant;

use anyhow::Result;
use stowage_ingest::plan::AddedNode;
use stowage_solver::model::Cluster;
use stowage_solver::{Catalogue, Objective, Options, Outcome};

use crate::exit::{Answer, Verdict, usage};
use crate::flags::{
    AlgorithmFlags, Format, GuardFlags, Inputs, OutputFlags, PodChoice, PriceFlags, SearchFlags, StatsFlag,
};
use crate::flags::{CatalogueFlags, added_nodes};
use crate::forecast::Forecast;
use crate::host::Bulky;
use crate::solved::{self, Solved};

const EXAMPLES: &str = "\
Examples:
  stowage plan cluster.json my-job.yaml
  stowage plan cluster.json my-job.yaml --job my-job --gang --require-all -o plan.json
  helm template ./chart | stowage plan cluster.snap - --min-free memory=8Gi
  stowage plan cluster.json my-job.yaml --add-nodes node-types.yaml";

const FORMATS: &[Format] =
    &[Format::Table, Format::Json, Format::Yaml, Format::Csv, Format::Bindings, Format::Html];

/// Where does each pending pod go?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("add_nodes", |flag| flag.conflicts_with_all(["algorithm", "external"])))]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    choice: PodChoice,
    #[command(flatten)]
    output: OutputFlags,
    /// Exit with status 3 if a pod stays unplaced, a rollout would stall, or a manifest is not understood
    #[arg(long, help_heading = "Output")]
    require_all: bool,
    #[command(flatten)]
    stats: StatsFlag,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    algorithm: AlgorithmFlags,
    #[command(flatten)]
    guards: GuardFlags,
    #[command(flatten)]
    prices: PriceFlags,
    #[command(flatten)]
    catalogue: CatalogueFlags,
}

pub(crate) fn run(args: Args) -> Answer {
    let files = || args.inputs.paths.iter().chain(args.prices.file()).chain(args.catalogue.file());
    let output = args.output.open(FORMATS, files())?;
    let stats = args.stats.open(files())?;
    let mut options = args.search.options(args.guards.guards());
    let buys = args.catalogue.file().is_some();
    if buys {
        if options.objective == Objective::Spread {
            return Err(usage("--add-nodes minimises cost, so it cannot go with --objective spread"));
        }
        options.objective = Objective::Cost;
    }

    let started = Instant::now();
    let mut cluster = Bulky::new(if buys { args.inputs.load_any() } else { args.inputs.load() }?);
    args.choice.narrow(&mut cluster, args.inputs.namespace.as_deref())?;
    let types = args.catalogue.catalogue(&cluster, &args.prices)?;
    if types.is_none() {
        args.prices.price_cluster(&mut cluster, options.objective)?;
    }
    let read = started.elapsed();

    let interrupt = solved::catch_interrupt(&mut options)?;
    let progress = solved::show_search();
    let (mut outcome, added_nodes) = match &types {
        Some(types) => {
            expand(&mut cluster, types, &options).map(|(outcome, added)| (outcome, Some(added)))?
        }
        None => (args.algorithm.algorithm().solve(&cluster, &options)?, None),
    };
    let by_solver = args.algorithm.algorithm().is_solver();
    let forecast = Forecast::new(&cluster, &mut outcome, &options, by_solver)?;
    drop(progress);

    let (started, outcome) = (Instant::now(), &*Bulky::new(outcome));
    let mut solved = Solved::new(&cluster, outcome, (&options, &args.inputs), added_nodes);
    forecast.record(solved.draft.rest.summary.get_or_insert_default());
    solved.publish(&output, &interrupt)?;
    stats.write(read, &outcome.timings, started.elapsed())?;
    let review = solved.review();
    Ok(Verdict::no_if(args.require_all && (!review.is_complete() || review.has_objections())))
}

fn expand(
    cluster: &mut Cluster,
    catalogue: &Catalogue,
    options: &Options,
) -> Result<(Outcome, Vec<AddedNode>)> {
    let expansion = stowage_solver::expand(cluster, catalogue, options)?;
    Ok((expansion.outcome, added_nodes(cluster, catalogue, &expansion.added)))
}
