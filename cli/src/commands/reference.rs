//! `stowage completions`, `man` and `schema`: descriptions of the program for other programs.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use clap_mangen::Man;

use crate::args::Cli;
use crate::exit::{Answer, Verdict, usage};
use crate::output::Destination;

/// Print shell completions
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  source <(stowage completions bash)")]
pub(crate) struct CompletionArgs {
    shell: clap_complete::Shell,
}

/// Print the man page
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  stowage man plan | man -l -\n  stowage man --dir ~/.local/share/man/man1"
)]
pub(crate) struct ManArgs {
    /// Print the page of this command
    #[arg(conflicts_with = "dir")]
    command: Option<String>,
    /// Write stowage.1 and a page for each command into this folder instead
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

pub(crate) fn completions(args: CompletionArgs) -> Answer {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "stowage", &mut script);
    print(|out| out.write_all(&script))
}

pub(crate) fn man(args: ManArgs) -> Answer {
    let Some(folder) = args.dir else {
        let mut page = Cli::command();
        if let Some(name) = &args.command {
            page.build();
            page = page
                .find_subcommand(name)
                .ok_or_else(|| usage(format!("there is no command {name}")))?
                .clone();
        }
        return print(|out| Man::new(page).render(out));
    };
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(Verdict::Done)
}

pub(crate) fn schema() -> Answer {
    print(|out| out.write_all(include_bytes!("../../plan.schema.json")))
}

fn print(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Answer {
    Destination::Stdout.write(content)?;
    Ok(Verdict::Done)
}
