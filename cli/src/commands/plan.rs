//! `stowage plan`.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use stowage_ingest::plan::AddedNode;
use stowage_ingest::{ReadOptions, Reader};
use stowage_solver::model::{Cluster, Node};
use stowage_solver::{Added, Objective, Options, Outcome};

use crate::exit::{Answer, Verdict, usage};
use crate::flags::{
    AlgorithmFlags, Format, GuardFlags, Inputs, OutputFlags, PodChoice, PriceFlags, SearchFlags, StatsFlag,
};
use crate::solved::{self, Solved};
use crate::summary;
use crate::text::suggestion;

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
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    choice: PodChoice,
    #[command(flatten)]
    output: OutputFlags,
    /// Exit with status 3 if a pod stays unplaced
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
    /// Add the cheapest nodes that make everything fit: a file with a Node for each type, or a
    /// comma-separated list of the cluster's instance types or nodes to copy
    #[arg(long, value_name = "TYPES", conflicts_with_all = ["algorithm", "external"], help_heading = "Prices")]
    add_nodes: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Answer {
    let files = || args.inputs.paths.iter().chain(args.prices.file()).chain(&args.add_nodes);
    let output = args.output.open(FORMATS, files())?;
    let stats = args.stats.open(files())?;
    let mut options = args.search.options(args.guards.guards());
    if args.add_nodes.is_some() {
        if options.objective == Objective::Spread {
            return Err(usage("--add-nodes minimises cost, so it cannot go with --objective spread"));
        }
        options.objective = Objective::Cost;
    }

    let started = Instant::now();
    // Freeing a large cluster takes longer than packing it, and the process is about to end.
    let mut cluster = ManuallyDrop::new(args.inputs.load()?);
    args.choice.narrow(&mut cluster, args.inputs.namespace.as_deref())?;
    let types =
        args.add_nodes.as_deref().map(|types| node_types(types, &cluster, &args.prices)).transpose()?;
    if types.is_none() {
        args.prices.price_cluster(&mut cluster, options.objective)?;
    }
    let read = started.elapsed();

    let interrupt = solved::catch_interrupt(&mut options)?;
    let progress = solved::show_search();
    let (outcome, added_nodes) = match &types {
        Some(types) => expand(&mut cluster, types, &options)?,
        None => (args.algorithm.algorithm().solve(&cluster, &options)?, Vec::new()),
    };
    drop(progress);

    let (cluster, outcome, inputs) = (&*cluster, &*ManuallyDrop::new(outcome), &args.inputs);
    let solved = Solved { cluster, outcome, options: &options, goal: None, inputs, added_nodes };
    let write = solved.publish(&output, &interrupt, || summary::plan(&solved, types.is_some()))?;
    stats.write(read, &outcome.timings, write)?;
    Ok(Verdict::no_if(args.require_all && !outcome.unplaced.is_empty()))
}

fn expand(cluster: &mut Cluster, types: &[Node], options: &Options) -> Result<(Outcome, Vec<AddedNode>)> {
    let expansion = stowage_solver::expand(cluster, types, options)?;
    let entry = |added: &Added| AddedNode::new(&cluster[added.node], types[added.of_type].name.clone());
    let added = expansion.added.iter().map(entry).collect();
    Ok((expansion.outcome, added))
}

/// The priced nodes that `--add-nodes` may copy, each named after its type.
fn node_types(given: &Path, cluster: &Cluster, prices: &PriceFlags) -> Result<Vec<Node>> {
    let mut types = if given.exists() {
        let mut reader = Reader::new(ReadOptions::default());
        reader.read_path(given)?;
        reader.finish()?.nodes
    } else {
        let copy = |name: &str| {
            let is_named = |node: &&Node| {
                *node.name == *name || PriceFlags::instance_type(node).is_some_and(|found| **found == *name)
            };
            let found = cluster.nodes.iter().find(is_named);
            let mut node = found
                .with_context(|| {
                    let hint = suggestion(
                        name,
                        cluster.nodes.iter().filter_map(PriceFlags::instance_type).map(|known| &**known),
                    );
                    format!("--add-nodes: {name} is not a file, an instance type or a node{hint}")
                })?
                .clone();
            node.name = name.into();
            Ok(node)
        };
        given.to_string_lossy().split(',').map(str::trim).map(copy).collect::<Result<_>>()?
    };
    if types.is_empty() {
        bail!("{}: there is no Node in it to copy", given.display());
    }
    prices.price_types(&mut types)?;
    Ok(types)
}
