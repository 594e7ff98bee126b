//! `stowage apply`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use stowage_ingest::plan::Document;
use stowage_live::{ApplyOptions, Connection, Step};
use stowage_solver::model::Text;

use super::report::Account;
use super::{ClusterFlags, Console, LeaseFlag, catch_signals, concurrency};
use crate::exit::{Answer, Verdict, usage};
use crate::flags::{Format, MoveFlags, Output, OutputFlags, values};
use crate::text::Page;
use crate::{console, formats};

const EXAMPLES: &str = "\
Examples:
  stowage plan --live -o plan.json && stowage apply plan.json
  stowage apply moves.json --dry-run
  stowage apply plan.json --yes --format json

A run that was killed can be repeated: steps that are already done count as done.";

/// Every mover of a cluster must take the same Lease, so its namespace cannot be the context's.
const LEASE_NAMESPACE: &str = "kube-system";
const DEFAULT_WAIT: Duration = Duration::from_secs(30);

/// Carry a plan out on a cluster
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A plan as JSON, YAML or CSV, or a List of Bindings
    plan: PathBuf,
    #[command(flatten)]
    manner: ApplyFlags,
    /// How long to wait for the next pod of a manifest to be created
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = values::duration)]
    #[arg(help_heading = "Apply")]
    wait: Duration,
    /// Take only the steps in this namespace
    #[arg(short, long, value_name = "NAME", help_heading = "Apply")]
    namespace: Option<String>,
    /// Implied.
    #[arg(long, hide = true)]
    live: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Apply")]
pub(crate) struct ApplyFlags {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Requests in flight at once
    #[arg(long, default_value_t = 32, value_name = "N", value_parser = concurrency())]
    concurrency: u16,
    /// How long to wait for evicted pods to leave, and for replacements to land or be ready
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = values::duration)]
    timeout: Duration,
    /// How long new pods avoid empty nodes after a consolidation; the first run after that opens them
    #[arg(long, default_value = "50m", value_name = "DURATION", value_parser = values::duration)]
    keep_closed: Duration,
    /// Move a service's only replica even if its replacement cannot start first
    #[arg(long)]
    allow_downtime: bool,
    /// Bind the pods of these schedulers directly, past their queues
    #[arg(long, value_name = "SCHEDULER", value_delimiter = ',')]
    take_over: Vec<String>,
    /// The Lease that keeps two runs from moving pods at once; without a namespace, in kube-system
    #[arg(long, default_value = "stowage-mover", value_name = "[NS/]NAME", value_parser = LeaseFlag::parse)]
    mover_lease: LeaseFlag,
}

pub(crate) fn run(args: Args) -> Answer {
    if args.plan.as_os_str() == "-" && !args.manner.yes && !args.manner.dry_run {
        return Err(usage("the plan takes standard input, so nothing can be asked: give --yes or --dry-run"));
    }
    let output = args.output.open(Format::COMMON, [&args.plan])?;
    let mut plan = formats::read_plan(&args.plan)?;
    if let Some(only) = args.namespace.as_deref() {
        plan.evictions.retain(|step| &*step.namespace == only);
        plan.moves.retain(|step| &*step.namespace == only);
        plan.bindings.retain(|step| &*step.namespace == only);
        // It is the whole plan that frees the nodes which it names.
        plan.summary = None;
    }
    let mut options = args.manner.options(&args.cluster);
    options.wait = args.wait;
    let account =
        args.manner.carry_out(&args.cluster.connect()?, &plan, options, &Console::default(), &output)?;
    output.data(&account, |out| account.write_csv(out))?;
    output.summary(|| account.page())?;
    Ok(conclude(&account))
}

impl ApplyFlags {
    /// Connects if the plan is to be applied. If nobody will be asked, it also takes the Lease and
    /// clears what a killed run left, which would mislead the plan.
    pub(crate) fn prepare(&self, apply: bool, cluster: &ClusterFlags) -> Result<Option<Connection>> {
        if !apply {
            return if self.yes || self.dry_run {
                Err(usage("--yes and --dry-run go with --apply"))
            } else {
                Ok(None)
            };
        }
        let connection = cluster.connect()?;
        if self.yes && !self.dry_run {
            connection.take_turn(&self.options(cluster), &Console::default())?;
        }
        Ok(Some(connection))
    }

    /// Carries out a plan that has just been written to `output`.
    pub(crate) fn follow_up(
        &self,
        connection: &Connection,
        cluster: &ClusterFlags,
        plan: &Document,
        prices: BTreeMap<Text, u64>,
        moves: &MoveFlags,
        output: &Output,
    ) -> Answer {
        let allow_downtime = self.allow_downtime || moves.allows_downtime();
        let options =
            ApplyOptions { own_pod: moves.own_pod(), prices, allow_downtime, ..self.options(cluster) };
        let account = self.carry_out(connection, plan, options, &Console { said: &plan.warnings }, output)?;
        show_beside(output, &account.page())?;
        Ok(conclude(&account))
    }

    fn options(&self, cluster: &ClusterFlags) -> ApplyOptions {
        ApplyOptions {
            concurrency: self.concurrency.into(),
            wait: DEFAULT_WAIT,
            timeout: self.timeout,
            usage: cluster.usage(),
            lease: self.mover_lease.within(LEASE_NAMESPACE),
            keep_closed: self.keep_closed,
            allow_downtime: self.allow_downtime,
            take_over: self.take_over.iter().map(|name| Text::from(&**name)).collect(),
            own_pod: None,
            prices: BTreeMap::new(),
            interrupt: None,
        }
    }

    fn carry_out(
        &self,
        connection: &Connection,
        plan: &Document,
        mut options: ApplyOptions,
        console: &Console,
        output: &Output,
    ) -> Result<Account> {
        let stop = options.interrupt.insert(Arc::default()).clone();
        let application = connection.review(plan, &options, console)?;
        let preview = Account::preview(connection.server(), application.steps());
        if self.dry_run {
            return Ok(preview);
        }
        let has_work = application.steps().iter().any(Step::is_open);
        if has_work {
            // A reader that has gone away is no reason to leave a confirmed plan undone.
            show_beside(output, &preview.page())
                .or_else(|error| if self.yes { Ok(()) } else { Err(error) })?;
        }
        if has_work && !self.yes && !is_confirmed()? {
            return Ok(preview.declined());
        }
        let _signals = catch_signals(&stop)?;
        Ok(Account::outcome(connection.server(), application.carry_out()?))
    }
}

/// Ends the log with what was promised and what came of it.
fn conclude(account: &Account) -> Verdict {
    if let Some(line) = account.last_line() {
        console::note(&line);
    }
    Verdict::no_if(!account.complete)
}

/// Shows a page without spoiling a result that programs read.
fn show_beside(output: &Output, page: &Page) -> Result<()> {
    if output.format == Format::Table {
        Output::print(page)
    } else {
        Ok(page.write(&mut io::stderr(), false)?)
    }
}

fn is_confirmed() -> Result<bool> {
    write!(io::stderr(), "Bindings and evictions cannot be undone. Go ahead? [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(io::stderr())?;
    }
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
