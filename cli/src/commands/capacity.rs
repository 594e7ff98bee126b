//! `stowage capacity`.

use std::path::PathBuf;

use anyhow::bail;
use serde::Serialize;
use stowage_solver::{Capacity, Rule};

use crate::exit::{Answer, Verdict};
use crate::flags::{Format, GuardFlags, Inputs, OutputFlags, SearchFlags, require_nodes};
use crate::host::Bulky;
use crate::progress::Progress;
use crate::text::{self, csv_row, some_of};
use crate::{console, summary, wording};

const EXAMPLES: &str = "\
Examples:
  stowage capacity cluster.json --of worker-pod.yaml
  stowage capacity cluster.json --of api.yaml --of cache.yaml --format json";

/// How many more of these fit, and what runs out first?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// A pod or workload; one copy is all the pods of all the manifests given
    #[arg(long, value_name = "MANIFEST", required = true)]
    of: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    guards: GuardFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Count<'a> {
    fits: u64,
    limited_by: &'a str,
    bound: u64,
    pods_per_copy: usize,
    message: String,
}

pub(crate) fn run(args: Args) -> Answer {
    let output = args.output.open(Format::COMMON, args.inputs.paths.iter().chain(&args.of))?;
    args.inputs.share_stdin_with(&args.of)?;
    let mut reader = args.inputs.read()?;
    reader.begin_new();
    Inputs::feed(&mut reader, &args.of)?;
    let (cluster, set) = &*Bulky::new(reader.finish_with_new()?);
    require_nodes(cluster)?;
    console::warnings(&cluster.warnings);
    if set.is_empty() && cluster.warnings.iter().any(|warning| stowage_ingest::is_doubt(&warning.code)) {
        bail!("cannot tell how many fit, since the manifest's pods are not known");
    } else if set.is_empty() {
        bail!("{}: there is no pod in it to count", some_of(args.of.iter().map(|path| path.display()), 3));
    }

    if let others @ 1.. = cluster.pending().count() - set.len() {
        console::note(&format!(
            "the count leaves no room for the {} in the input",
            text::count(others, "pending pod")
        ));
    }

    let progress = Progress::show(|| "counting".into());
    let capacity = stowage_solver::capacity(cluster, set, &args.search.options(args.guards.guards()))?;
    drop(progress);

    let count = Count {
        fits: capacity.fits,
        limited_by: limit_name(&capacity),
        bound: capacity.bound,
        pods_per_copy: set.len(),
        message: capacity
            .limited_by
            .as_ref()
            .map(|_| wording::reason(cluster, &capacity.next))
            .unwrap_or_default(),
    };
    output.data(&count, |out| {
        let [fits, bound] = [count.fits, count.bound].map(|copies| copies.to_string());
        csv_row(out, ["fits", "limited_by", "bound", "pods_per_copy", "message"])?;
        csv_row(out, [&fits, count.limited_by, &bound, &set.len().to_string(), &count.message])
    })?;
    output.summary(|| summary::capacity(cluster, set, &capacity))?;
    Ok(Verdict::Done)
}

/// The resource that runs out, or else the rule.
fn limit_name(capacity: &Capacity) -> &str {
    match &capacity.limited_by {
        None => "counting-limit",
        Some(limit) => match &limit.resource {
            Some(resource) if matches!(limit.rule, Rule::Resources | Rule::RealUse | Rule::MinFree) => {
                resource
            }
            _ => wording::rule_name(limit.rule),
        },
    }
}
