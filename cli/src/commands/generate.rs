//! `stowage generate`.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use stowage_datasets::{Burst, Scenario, Synthetic, VectorClass};

use crate::exit::{Answer, Verdict, usage};
use crate::output::Destination;

const ABOUT_KINDS: &str = "\
Clusters, written as a v1 List:
  burst        mixed node pools, a few running pods and many small pending ones
  planted      equal nodes, and pods that fill exactly four fifths of them
  gangs        partly taken 8-GPU nodes, and gangs that ask for more than is free
  fragmented   a running cluster that is less than half full, to rebalance

Vector packing instances, written as .vbp:
  uniform      sizes from 100 to 400 in bins of 1,000; the same as panigrahy-1
  panigrahy-1 to panigrahy-9, new-1 to new-6, triplet-f, triplet-c

Examples:
  stowage generate burst --nodes 500 --pods 15000 -o burst.json
  stowage generate uniform --items 100000 -o large.vbp
  stowage generate triplet-f --items 249 --dimensions 5 --seed 7";

const CLUSTERS: [&str; 4] = ["burst", "planted", "gangs", "fragmented"];
const UNIFORM: &str = "uniform";
const PODS_FOR_A_NODE: usize = 30;

/// Write a seeded instance
#[derive(Debug, clap::Args)]
#[command(after_help = ABOUT_KINDS)]
pub(crate) struct Args {
    /// A kind of cluster or a class of vector packing instance; see below
    #[arg(value_parser = kinds(), hide_possible_values = true)]
    kind: String,
    /// On one release and platform, the same seed gives the same bytes
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
    /// Write the instance there, atomically [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    burst: BurstFlags,
    #[command(flatten)]
    vectors: VectorFlags,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Clusters")]
struct ClusterFlags {
    /// How many nodes [default: 100]
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// Write pods with all the detail of a real dump, indented as kubectl does
    #[arg(long)]
    full: bool,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Burst")]
struct BurstFlags {
    /// How many pending pods [default: 30 for each node]
    #[arg(long, value_name = "N")]
    pods: Option<usize>,
    /// Their demand as a share of capacity [default: 0.7]
    #[arg(long, value_name = "SHARE")]
    load: Option<f64>,
    /// The share of jobs with anti-affinity or zone spread [default: 0]
    #[arg(long, value_name = "SHARE")]
    coupled: Option<f64>,
    /// Give every pod without GPUs a size of its own
    #[arg(long)]
    distinct: bool,
    /// Write Job objects in place of their pods
    #[arg(long, conflicts_with = "distinct")]
    as_jobs: bool,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Vector classes")]
struct VectorFlags {
    /// How many items [default: 120]
    #[arg(long, value_name = "N")]
    items: Option<usize>,
    /// How many sizes each has [default: 3]
    #[arg(long, visible_alias = "dims", value_name = "N")]
    dimensions: Option<usize>,
}

fn kinds() -> PossibleValuesParser {
    CLUSTERS.into_iter().chain([UNIFORM]).chain(VectorClass::ALL.iter().map(|class| class.name())).into()
}

pub(crate) fn run(args: Args) -> Answer {
    let destination = Destination::new(args.output.as_deref())?;
    let refused = |error: stowage_datasets::Error| usage(error.to_string());
    if args.kind != "burst" {
        args.refuse(&args.burst, "--pods, --load, --coupled, --distinct and --as-jobs")?;
    }
    let nodes = args.cluster.nodes.unwrap_or(100);
    if let Some(scenario) = args.scenario(nodes) {
        args.refuse(&args.vectors, "--items and --dimensions")?;
        let cluster = Synthetic::generate(&scenario, nodes, args.seed).map_err(refused)?;
        destination.write(|out| cluster.write_json(out, args.cluster.full))?;
    } else {
        args.refuse(&args.cluster, "--nodes and --full")?;
        let class: VectorClass = if args.kind == UNIFORM { "panigrahy-1" } else { &args.kind }.parse()?;
        let VectorFlags { items, dimensions } = args.vectors;
        let instance =
            class.generate(items.unwrap_or(120), dimensions.unwrap_or(3), args.seed).map_err(refused)?;
        destination.write(|out| instance.write_vbp(out))?;
    }
    Ok(Verdict::Done)
}

impl Args {
    fn refuse<F: Default + PartialEq>(&self, flags: &F, names: &str) -> Result<()> {
        if *flags == F::default() {
            Ok(())
        } else {
            Err(usage(format!("{names} do not apply to {}", self.kind)))
        }
    }

    fn scenario(&self, nodes: usize) -> Option<Scenario> {
        let flags = &self.burst;
        let mut burst = Burst::new(flags.pods.unwrap_or(nodes.saturating_mul(PODS_FOR_A_NODE)));
        burst.load = flags.load.unwrap_or(burst.load);
        burst.coupled = flags.coupled.unwrap_or(burst.coupled);
        (burst.distinct, burst.as_jobs) = (flags.distinct, flags.as_jobs);
        let scenarios = [Scenario::Burst(burst), Scenario::Planted, Scenario::Gangs, Scenario::Fragmented];
        CLUSTERS.into_iter().zip(scenarios).find(|(name, _)| *name == self.kind).map(|(_, scenario)| scenario)
    }
}
