//! `stowage run`.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use stowage_live::RunOptions;
use stowage_solver::Objective;

use super::{ClusterFlags, Console, LeaseFlag, catch_signals, concurrency};
use crate::console;
use crate::exit::{Answer, Verdict, usage};
use crate::flags::{GuardFlags, SearchFlags, values};

const EXAMPLES: &str = "\
It takes pods with `schedulerName: stowage`, and pods with the scheduling gate `stowage/plan`.

Examples:
  stowage run
  stowage run --effort fast --window 1s --min-free memory=2Gi
  stowage run --listen 0.0.0.0:9470 --lease stowage/stowage";

const DEFAULT_PORT: u16 = 9470;

/// Keep placing pods, in batches, as they arrive
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A burst ends when no pod has arrived for this long, or after ten times as long
    #[arg(long, default_value = "20ms", value_name = "DURATION", value_parser = values::duration)]
    window: Duration,
    /// Requests in flight at once
    #[arg(long, default_value_t = 32, value_name = "N", value_parser = concurrency())]
    concurrency: u16,
    /// Place only the pods of this namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The Lease that replicas compete for; without a namespace, in the context's
    #[arg(long, default_value = "stowage", value_name = "[NS/]NAME", value_parser = LeaseFlag::parse)]
    lease: LeaseFlag,
    /// Never evict pods of lower priority for one that does not fit
    #[arg(long)]
    no_preempt: bool,
    /// Keep room for a pod that has waited this long while later ones overtook it
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = values::duration)]
    reserve_after: Duration,
    /// Serve /healthz and /metrics there [default: 127.0.0.1:9470]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Implied.
    #[arg(long, hide = true)]
    live: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    guards: GuardFlags,
}

pub(crate) fn run(args: Args) -> Answer {
    let mut solver = args.search.options(args.guards.guards());
    if solver.objective == Objective::Cost {
        return Err(usage("run has no prices; use --objective pack or spread"));
    }
    let stop = solver.interrupt.insert(Arc::default()).clone();
    let _signals = catch_signals(&stop)?;
    let listener = listen(args.listen)?;
    let connection = args.cluster.connect()?;
    let options = RunOptions {
        solver,
        window: args.window,
        concurrency: args.concurrency.into(),
        namespace: args.namespace,
        lease: args.lease.within(connection.namespace()),
        usage: args.cluster.usage(),
        preempts: !args.no_preempt,
        reserve_after: args.reserve_after,
    };
    console::note(&format!("serving /healthz and /metrics on http://{}", listener.local_addr()?));
    connection.run(&options, listener, &stop, &Console::default())?;
    console::note("stopped");
    Ok(Verdict::Done)
}

/// Only an address that was asked for has to be had: a standby may share its machine with the leader.
fn listen(asked: Option<SocketAddr>) -> Result<TcpListener> {
    let address = asked.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    match TcpListener::bind(address) {
        Err(error) if asked.is_none() && error.kind() == ErrorKind::AddrInUse => {
            TcpListener::bind((address.ip(), 0))
        }
        bound => bound,
    }
    .with_context(|| format!("cannot listen on {address}"))
}
