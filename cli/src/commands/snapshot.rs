//! `stowage snapshot`.

use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use crate::console;
use crate::exit::{Answer, Verdict, usage};
use crate::flags::{Inputs, Output};
use crate::output::Destination;
use crate::text::{Page, count, number};

const EXAMPLES: &str = "\
Examples:
  stowage snapshot cluster.json metrics.json -o cluster.snap
  stowage snapshot --live -o cluster.snap
  stowage plan cluster.snap my-job.yaml";

/// Store a cluster in a small file that loads at once
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Write the snapshot there, atomically
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub(crate) fn run(args: Args) -> Answer {
    let destination = Destination::new(Some(&args.output))?;
    if destination == Destination::Stdout && io::stdout().is_terminal() {
        return Err(usage("a snapshot is binary; give -o a file"));
    }
    // Adding to a snapshot in place loses nothing, but replacing a dump would.
    destination
        .spare(args.inputs.paths.iter().filter(|path| path.extension().is_none_or(|end| end != "snap")))?;
    let reader = args.inputs.read()?;
    let mut bytes = Vec::new();
    reader.write_snapshot(&mut bytes)?;
    let cluster = ManuallyDrop::new(reader.finish()?);
    console::warnings(&cluster.warnings);
    destination.write(|out| out.write_all(&bytes))?;
    if destination != Destination::Stdout {
        let (nodes, pods) = (count(cluster.nodes.len(), "node"), count(cluster.pods.len(), "pod"));
        let pending = number(cluster.pending().count());
        let mut page = Page::default();
        page.headline(
            true,
            format!("Stored {nodes} and {pods} ({pending} pending) in {}.", args.output.display()),
        );
        Output::print(&page)?;
    }
    Ok(Verdict::Done)
}
