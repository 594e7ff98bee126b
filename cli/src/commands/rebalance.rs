//! `stowage rebalance`.

use std::time::Instant;

use stowage_solver::Objective;

use crate::exit::{Answer, Verdict};
use crate::flags::{
    CatalogueFlags, Format, GuardFlags, Inputs, MoveFlags, OutputFlags, PriceFlags, SearchFlags, StatsFlag,
    added_nodes,
};
use crate::host::Bulky;
use crate::live::apply::ApplyFlags;
use crate::solved::{self, Solved, solver_error};

const EXAMPLES: &str = "\
Examples:
  stowage rebalance cluster.json --max-moves 20 -o moves.json
  stowage rebalance cluster.json --drain node-7
  stowage rebalance cluster.json metrics.json --goal relieve --threshold memory=80%
  stowage rebalance cluster.json my-job.yaml --goal make-room --preempt
  stowage rebalance cluster.json --add-nodes types.csv
  stowage rebalance --live --max-moves 20 --apply";

/// The cap on moves when a plan is applied as soon as it is made.
const MOST_APPLIED_MOVES: usize = 50;

const FORMATS: &[Format] = &[Format::Table, Format::Json, Format::Yaml, Format::Csv, Format::Html];

/// Which few moves free nodes, relieve them or make room?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    moves: MoveFlags,
    #[command(flatten)]
    output: OutputFlags,
    /// Exit with status 3 if a node is not drained or relieved, or a pod is not let in
    #[arg(long, help_heading = "Output")]
    require_all: bool,
    #[command(flatten)]
    stats: StatsFlag,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    guards: GuardFlags,
    #[command(flatten)]
    prices: PriceFlags,
    #[command(flatten)]
    catalogue: CatalogueFlags,
    /// Carry the plan out, as `stowage apply` would
    #[arg(long, requires = "live", conflicts_with = "add_nodes", help_heading = "Apply")]
    apply: bool,
    #[command(flatten)]
    manner: ApplyFlags,
}

pub(crate) fn run(args: Args) -> Answer {
    let files = || args.inputs.paths.iter().chain(args.prices.file()).chain(args.catalogue.file());
    let output = args.output.open(FORMATS, files())?;
    let stats = args.stats.open(files())?;
    let mut options = args.search.options(args.guards.guards());
    if args.catalogue.file().is_some() {
        options.objective = Objective::Cost;
    }
    let mut wanted = args.moves.rebalance(options.objective, args.inputs.namespace.as_deref())?;
    if args.apply {
        wanted.max_moves.get_or_insert(MOST_APPLIED_MOVES);
    }

    let connection = args.manner.prepare(args.apply, &args.inputs.cluster)?;

    let started = Instant::now();
    let mut cluster = Bulky::new(args.inputs.load()?);
    args.prices.price_cluster(&mut cluster, options.objective)?;
    let catalogue = args.catalogue.catalogue(&cluster, &args.prices)?;
    args.moves.prepare(&mut cluster);
    wanted.drain = args.moves.drained(&cluster)?;
    let read = started.elapsed();

    let interrupt = solved::catch_interrupt(&mut options)?;
    let progress = solved::show_search();
    let found = match &catalogue {
        Some(catalogue) => stowage_solver::replace(&mut cluster, catalogue, &options, &wanted)
            .map(|found| (found.outcome, Some(added_nodes(&cluster, catalogue, &found.added)))),
        None => stowage_solver::rebalance(&cluster, &options, &wanted).map(|outcome| (outcome, None)),
    };
    let cluster = &*cluster;
    let (ref outcome, added_nodes) = found.map_err(|error| solver_error(cluster, error))?;
    drop(progress);

    let started = Instant::now();
    let mut solved = Solved::new(cluster, outcome, (&options, &args.inputs), added_nodes);
    solved.draft.rest.settings.set_rebalance(cluster, &wanted);
    solved.publish(&output, &interrupt)?;
    stats.write(read, &outcome.timings, started.elapsed())?;
    if let Some(connection) = &connection {
        let plan = solved.draft.to_document();
        let (flags, prices) = (&args.inputs.cluster, args.prices.known(&cluster.nodes));
        if interrupt.happened()
            || args.manner.follow_up(connection, flags, &plan, prices, &args.moves, &output)? == Verdict::No
        {
            return Ok(Verdict::No);
        }
    }
    Ok(Verdict::no_if(args.require_all && !solved.review().is_complete()))
}
