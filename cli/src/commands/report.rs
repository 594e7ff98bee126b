//! `stowage report`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::verify::{Checked, PlanArgs};
use crate::exit::{Answer, Verdict, usage};
use crate::flags::Output;
use crate::output::Destination;
use crate::report;
use crate::summary::{self, Review};

const EXAMPLES: &str = "\
Example:
  stowage report plan.json cluster.json my-job.yaml -o plan.html

The plan is verified first. If it is not valid, the report says why and the exit status is 3.";

/// What does the plan look like? Writes one self-contained HTML file
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Write the report there, atomically [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    subject: PlanArgs,
}

pub(crate) fn run(args: Args) -> Answer {
    let destination = Destination::new(args.output.as_deref())?;
    if args.output.is_none() && io::stdout().is_terminal() {
        return Err(usage("the report is a web page; name a file with -o plan.html"));
    }
    destination.spare(args.subject.files())?;
    let Checked { document, cluster, plan, findings } = &args.subject.check()?;
    let summary = &report::standing(cluster, document, plan, findings.is_empty());
    destination
        .write(|out| report::write_plan(out, &Review { cluster, document, summary, plan }, findings))?;
    if let Destination::File(path) = &destination {
        let mut page = summary::verify(document, findings);
        page.gap();
        page.line(format!("Wrote {}.", path.display()));
        Output::print(&page)?;
    }
    Ok(Verdict::no_if(!findings.is_empty()))
}
