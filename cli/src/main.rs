//! The `stowage` command: flags, wording and files. It holds no algorithm.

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
mod interrupt;
mod live;
mod output;
mod progress;
mod report;
mod solved;
mod summary;
mod survival;
mod text;
mod usage;
mod wording;

use std::process::ExitCode;

use anyhow::Context;
use args::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    exit::code(Cli::from_arguments().and_then(run))
}

fn run(cli: Cli) -> exit::Answer {
    console::set_verbose(cli.verbose);
    if let Some(threads) = cli.threads {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads.into())
            .build_global()
            .with_context(|| format!("cannot start {threads} threads"))?;
    }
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
        Command::Generate(args) => commands::generate::run(args),
        Command::Completions(args) => commands::reference::completions(args),
        Command::Man(args) => commands::reference::man(args),
        Command::Schema => commands::reference::schema(),
    }
}
