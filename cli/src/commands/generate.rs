//! `stowage generate`.

use std::mem::take;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use stowage_datasets::{Burst, Rule, Scenario, Services, SingleRule, Synthetic, VectorClass};

use crate::exit::{Answer, Verdict, usage};
use crate::output::Destination;

const ABOUT_KINDS: &str = "\
Clusters, written as a v1 List:
  burst              mixed node pools, a few running pods and many small pending ones
  planted            equal nodes, and pods that fill exactly four fifths of them
  gangs              partly taken 8-GPU nodes, and gangs that ask for more than is free
  fragmented         a running cluster that is less than half full, to rebalance
  services-pending   services with spread, affinity and volumes, none of which runs yet
  services-running   the same, running and with disruption budgets, to rebalance

Clusters that lean on one rule:
  plain              no rule, to compare with
  host-spread        a hard spread over hosts for every app
  affinity           every second app must share a host or a rack with the one before
  pairs              the same by host, with equal pods on empty nodes
  rack-gangs         every app is a Kueue gang that must stay in one rack
  volumes            a claim for each pod, on local or zonal disks
  dra                eight devices on each node, claimed with CEL selectors
  shared-gpu         eight HAMi cards on each node, and a part of one for each pod
  priorities         every app has one of 300 priorities
  quotas             each namespace has a quota for most of what it asks
  usage              metrics, an image for each app, and small disks
  preempt            nearly full nodes, and two urgent pods waiting for each

Vector packing instances, written as .vbp:
  uniform      sizes from 100 to 400 in bins of 1,000; the same as panigrahy-1
  panigrahy-1 to panigrahy-9, new-1 to new-6, triplet-f, triplet-c

Examples:
  stowage generate burst --nodes 500 --pods 15000 -o burst.json
  stowage generate affinity --nodes 500 --demand 0.7 -o affinity.json
  stowage generate uniform --items 100000 -o large.vbp
  stowage generate triplet-f --items 249 --dimensions 5 --seed 7";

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
    single_rule: SingleRuleFlags,
    #[command(flatten)]
    vectors: VectorFlags,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Clusters")]
struct ClusterFlags {
    /// How many nodes [default: 100]
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// Write pods with all the detail of a real dump, indented as kubectl does
    #[arg(long)]
    full: bool,
    /// Demand as a share of capacity [default: 0.7 for a burst, 0.5 for services]
    #[arg(long, value_name = "SHARE")]
    load: Option<f64>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Burst")]
struct BurstFlags {
    /// How many pending pods [default: 30 for each node]
    #[arg(long, value_name = "N")]
    pods: Option<usize>,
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

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "One rule")]
struct SingleRuleFlags {
    /// The CPU of running pods as a share of capacity [default: 0.4]
    #[arg(long, value_name = "SHARE")]
    running: Option<f64>,
    /// The same with the pending pods [default: 1]
    #[arg(long, value_name = "SHARE")]
    demand: Option<f64>,
    /// About how many pods there are for each node [default: 30]
    #[arg(long, value_name = "N")]
    density: Option<f64>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Vector classes")]
struct VectorFlags {
    /// How many items [default: 120]
    #[arg(long, value_name = "N")]
    items: Option<usize>,
    /// How many sizes each has [default: 3]
    #[arg(long, visible_alias = "dims", value_name = "N")]
    dimensions: Option<usize>,
}

fn clusters() -> [(&'static str, Scenario); 18] {
    let single = |rule| Scenario::SingleRule(SingleRule::new(rule));
    [
        ("burst", Scenario::Burst(Burst::new(0))),
        ("planted", Scenario::Planted),
        ("gangs", Scenario::Gangs),
        ("fragmented", Scenario::Fragmented),
        ("services-pending", Scenario::Services(Services::new(false))),
        ("services-running", Scenario::Services(Services::new(true))),
        ("plain", single(Rule::Plain)),
        ("host-spread", single(Rule::HostSpread)),
        ("affinity", single(Rule::Affinity)),
        ("pairs", single(Rule::Pairs)),
        ("rack-gangs", single(Rule::RackGangs)),
        ("volumes", single(Rule::Volumes)),
        ("dra", single(Rule::Dra)),
        ("shared-gpu", single(Rule::SharedGpu)),
        ("priorities", single(Rule::Priorities)),
        ("quotas", single(Rule::Quotas)),
        ("usage", single(Rule::Usage)),
        ("preempt", single(Rule::Preempt)),
    ]
}

fn kinds() -> PossibleValuesParser {
    let classes = VectorClass::ALL.iter().map(|class| class.name());
    clusters().map(|(name, _)| name).into_iter().chain([UNIFORM]).chain(classes).into()
}

pub(crate) fn run(mut args: Args) -> Answer {
    let destination = Destination::new(args.output.as_deref())?;
    let refused = |error: stowage_datasets::Error| usage(error.to_string());
    if let Some((_, mut scenario)) = clusters().into_iter().find(|(name, _)| *name == args.kind) {
        let (nodes, full) = (args.cluster.nodes.take().unwrap_or(100), take(&mut args.cluster.full));
        args.take_flags_of(&mut scenario, nodes);
        args.refuse_flags_left()?;
        let cluster = Synthetic::generate(&scenario, nodes, args.seed).map_err(refused)?;
        destination.write(|out| cluster.write_json(out, full))?;
    } else {
        let (items, dimensions) = (args.vectors.items.take(), args.vectors.dimensions.take());
        args.refuse_flags_left()?;
        let class: VectorClass = if args.kind == UNIFORM { "panigrahy-1" } else { &args.kind }.parse()?;
        let instance =
            class.generate(items.unwrap_or(120), dimensions.unwrap_or(3), args.seed).map_err(refused)?;
        destination.write(|out| instance.write_vbp(out))?;
    }
    Ok(Verdict::Done)
}

impl Args {
    fn take_flags_of(&mut self, scenario: &mut Scenario, nodes: usize) {
        let set = |share: &mut f64, flag: &mut Option<f64>| *share = flag.take().unwrap_or(*share);
        match scenario {
            Scenario::Burst(burst) => {
                burst.pods = self.burst.pods.take().unwrap_or(nodes.saturating_mul(PODS_FOR_A_NODE));
                set(&mut burst.load, &mut self.cluster.load);
                set(&mut burst.coupled, &mut self.burst.coupled);
                (burst.distinct, burst.as_jobs) =
                    (take(&mut self.burst.distinct), take(&mut self.burst.as_jobs));
            }
            Scenario::Services(services) => set(&mut services.load, &mut self.cluster.load),
            Scenario::SingleRule(single) if single.rule != Rule::Preempt => {
                set(&mut single.demand, &mut self.single_rule.demand);
                if single.rule != Rule::Pairs {
                    set(&mut single.running, &mut self.single_rule.running);
                    set(&mut single.density, &mut self.single_rule.density);
                }
            }
            _ => {}
        }
    }

    fn refuse_flags_left(&self) -> Result<()> {
        let Self { cluster, burst, single_rule, vectors, kind, .. } = self;
        let flags = [
            ("--nodes", cluster.nodes.is_some()),
            ("--full", cluster.full),
            ("--load", cluster.load.is_some()),
            ("--pods", burst.pods.is_some()),
            ("--coupled", burst.coupled.is_some()),
            ("--distinct", burst.distinct),
            ("--as-jobs", burst.as_jobs),
            ("--running", single_rule.running.is_some()),
            ("--demand", single_rule.demand.is_some()),
            ("--density", single_rule.density.is_some()),
            ("--items", vectors.items.is_some()),
            ("--dimensions", vectors.dimensions.is_some()),
        ];
        match flags.into_iter().find(|(_, is_left)| *is_left) {
            Some((flag, _)) => Err(usage(format!("{flag} does not apply to {kind}"))),
            None => Ok(()),
        }
    }
}
