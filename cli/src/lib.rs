//! The commands: flags, wording and files. It holds no algorithm, and serves the `stowage` program and the
//! Python package alike.

mod args;
mod bench;
mod benchmark_files;
mod commands;
mod config;
mod console;
mod exit;
mod external;
mod flags;
mod forecast;
mod formats;
mod host;
mod interrupt;
mod live;
mod output;
mod progress;
mod report;
mod shell;
mod simulate;
mod solved;
mod study;
mod summary;
mod survival;
mod text;
mod usage;
mod wording;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;

use self::args::{Cli, Command};
pub use self::host::{Function, Heard, Host};

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let run = |cli: Cli| {
        if let Some(threads) = cli.threads {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
            pool.build_global().with_context(|| format!("cannot start {threads} threads"))?;
        }
        dispatch(cli)
    };
    ExitCode::from(exit::code(Cli::from_arguments().and_then(run)))
}

/// Runs a command for a host, and returns its exit status. The words start with the command's name.
pub fn call(words: Vec<OsString>, host: &Arc<Host>) -> std::io::Result<u8> {
    let cli = Cli::from_words(words);
    let threads = cli.as_ref().ok().and_then(|cli| cli.threads).map_or(0, usize::from);
    let pool = host::pool(Some(host.clone()), threads).map_err(std::io::Error::other)?;
    Ok(pool.install(|| exit::code(cli.and_then(dispatch))))
}

fn dispatch(cli: Cli) -> exit::Answer {
    console::set_verbose(cli.verbose);
    match cli.command {
        Command::Plan(args) => commands::plan::run(args),
        Command::Explain(args) => commands::explain::run(args),
        Command::Verify(args) => commands::verify::run(args),
        Command::Capacity(args) => commands::capacity::run(args),
        Command::Rebalance(args) => commands::rebalance::run(*args),
        Command::Survive(args) => commands::survive::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::Snapshot(args) => commands::snapshot::run(args),
        Command::Apply(args) => live::apply::run(args),
        Command::Run(args) => live::run::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Generate(args) => commands::generate::run(args),
        Command::Completions(args) => commands::reference::completions(args),
        Command::Man(args) => commands::reference::man(args),
        Command::Schema => commands::reference::schema(),
    }
}
