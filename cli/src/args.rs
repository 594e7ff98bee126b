//! The list of commands. Each command's flags and help stand in its own module.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{commands, config, live};

const AFTER_HELP: &str = "\
Examples:
  stowage snapshot --live -o cluster.snap
  stowage plan cluster.snap my-job.yaml -o plan.json
  stowage report plan.json cluster.snap my-job.yaml -o plan.html
  stowage rebalance cluster.snap --max-moves 20

Exit status: 0 done, 1 bad input or a failure, 2 bad usage, 3 the answer is no.
Set NO_COLOR to turn colour off.";

/// A batch placement solver for Kubernetes
#[derive(Debug, Parser)]
#[command(name = "stowage", version, after_help = AFTER_HELP, max_term_width = 110)]
#[command(args_override_self = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Take settings from a YAML file, whose keys are the names of flags; a flag overrides the file
    #[arg(long, global = true, value_name = "FILE", help_heading = "General")]
    config: Option<PathBuf>,
    /// Threads to use; the plan does not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
    /// Log details to standard error, a few lines for each topic
    #[arg(short, long, global = true, help_heading = "General")]
    pub(crate) verbose: bool,
}

impl Cli {
    /// Parses the command line. kubectl runs its plugin as `kubectl-stowage`, which nobody types.
    pub(crate) fn from_arguments() -> anyhow::Result<Self> {
        let program = std::env::args_os().next().unwrap_or_default();
        let mut command = Self::command();
        if Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-stowage") {
            command = command.bin_name("kubectl stowage");
        }
        let arguments = config::expand(&command, std::env::args_os().collect())?;
        Ok(Self::from_arg_matches(&command.get_matches_from(arguments)).unwrap_or_else(|error| error.exit()))
    }

    /// The same for a host, which gets the first paragraph of what is wrong.
    pub(crate) fn from_words(words: Vec<OsString>) -> anyhow::Result<Self> {
        let arguments =
            config::expand(&Self::command(), ["stowage".into()].into_iter().chain(words).collect())?;
        Self::try_parse_from(arguments).map_err(|error| {
            let text = error.to_string();
            let said = text
                .split("\n\nUsage")
                .next()
                .and_then(|said| said.split("\n\nFor more").next())
                .unwrap_or_default();
            crate::exit::usage(
                said.trim_start_matches("error: ").split_whitespace().collect::<Vec<_>>().join(" "),
            )
        })
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    Plan(commands::plan::Args),
    Explain(commands::explain::Args),
    Verify(commands::verify::Args),
    Capacity(commands::capacity::Args),
    Rebalance(Box<commands::rebalance::Args>),
    Survive(commands::survive::Args),
    Report(commands::report::Args),
    Snapshot(commands::snapshot::Args),
    Apply(live::apply::Args),
    Run(live::run::Args),
    Bench(crate::bench::Args),
    Simulate(crate::simulate::Args),
    Generate(commands::generate::Args),
    Completions(commands::reference::CompletionArgs),
    Man(commands::reference::ManArgs),
    /// Print the JSON Schema of a plan
    Schema,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn flags_do_not_clash() {
        super::Cli::command().debug_assert();
    }
}
