//! `stowage apply`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use stowage_ingest::plan::Document;
use stowage_live::{ApplyOptions, Connection, Step};

use super::report::Account;
use super::{ClusterFlags, Console, catch_signals, concurrency};
use crate::exit::{Answer, Verdict, usage};
use crate::flags::{Format, Output, OutputFlags, values};
use crate::formats;
use crate::text::Page;

const EXAMPLES: &str = "\
Examples:
  stowage plan --live -o plan.json && stowage apply plan.json
  stowage apply moves.json --dry-run
  stowage apply plan.json --yes --format json

A run that was killed can be repeated: steps that are already done count as done.";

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
    }
    let mut options = args.manner.options(&args.cluster);
    options.wait = args.wait;
    let account =
        args.manner.carry_out(&args.cluster.connect()?, &plan, options, &Console::default(), &output)?;
    output.data(&account, |out| account.write_csv(out))?;
    output.summary(|| account.page())?;
    Ok(Verdict::no_if(!account.complete))
}

impl ApplyFlags {
    /// Connects if the plan is to be applied, and clears the taints that a killed run left: the plan
    /// would keep off those nodes.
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
            connection.remove_taints()?;
        }
        Ok(Some(connection))
    }

    /// Carries out a plan that has just been written to `output`.
    pub(crate) fn follow_up(
        &self,
        connection: &Connection,
        cluster: &ClusterFlags,
        plan: &Document,
        output: &Output,
    ) -> Answer {
        let account = self.carry_out(
            connection,
            plan,
            self.options(cluster),
            &Console { said: &plan.warnings },
            output,
        )?;
        show_beside(output, &account.page())?;
        Ok(Verdict::no_if(!account.complete))
    }

    fn options(&self, cluster: &ClusterFlags) -> ApplyOptions {
        let (concurrency, timeout) = (self.concurrency.into(), self.timeout);
        ApplyOptions { concurrency, timeout, usage: cluster.usage(), ..ApplyOptions::default() }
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
        Ok(Account::outcome(connection.server(), application.carry_out()))
    }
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
