//! `stowage verify`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use stowage_ingest::plan::{Document, Mismatch, Stale};
use stowage_solver::model::Cluster;
use stowage_solver::{Plan, Step};

use crate::exit::{Answer, Verdict};
use crate::flags::{Format, GuardFlags, Inputs, OutputFlags};
use crate::host::Bulky;
use crate::text::csv_row;
use crate::wording::{self, Finding};
use crate::{console, formats, summary};

const EXAMPLES: &str = "\
Examples:
  stowage verify plan.json cluster.json my-job.yaml
  stowage verify plan.json --live
  stowage verify theirs.yaml cluster.json --guards none --format json";

/// Is this plan, whoever made it, still valid?
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: PlanArgs,
    #[command(flatten)]
    output: OutputFlags,
}

/// A plan and the cluster to check it against.
#[derive(Debug, clap::Args)]
pub(crate) struct PlanArgs {
    /// A plan as JSON, YAML or CSV, or a List of Bindings
    plan: PathBuf,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    guards: GuardFlags,
}

pub(crate) struct Checked {
    pub(crate) document: Document,
    /// With the plan's added nodes.
    pub(crate) cluster: Bulky<Cluster>,
    /// The steps whose names were found.
    pub(crate) plan: Plan,
    pub(crate) findings: Vec<Finding>,
}

impl PlanArgs {
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.paths.iter().chain([&self.plan])
    }

    pub(crate) fn check(&self) -> Result<Checked> {
        self.inputs.share_stdin_with([&self.plan])?;
        let document = formats::read_plan(&self.plan)?;
        let mut inputs = self.inputs.clone();
        inputs.gang |= document.settings.gang;
        inputs.namespace = inputs.namespace.or(document.settings.namespace.as_deref().map(String::from));
        let mut cluster = Bulky::new(inputs.load()?);
        console::warnings(&cluster.warnings);
        let known: rustc_hash::FxHashSet<_> = cluster.nodes.iter().map(|node| node.name.clone()).collect();
        for added in document.added_nodes.iter().filter(|added| !known.contains(&added.name)) {
            stowage_solver::provision(&mut cluster, added.to_node())?;
        }

        let planned_guards = document.settings.guards();
        let guards = self.guards.on_top_of(planned_guards.clone());
        let resolved = document.resolve(&cluster);
        let faults = stowage_solver::verify(&cluster, &resolved.plan, &guards)?;
        if !faults.is_empty() && guards.enabled && !planned_guards.enabled {
            console::note(
                "the plan was made with --guards none; give that here too to check it the same way",
            );
        }
        let is_from_manifest = |stale: &Stale| {
            let Step::Binding(at) = stale.step else { return false };
            stale.mismatch == Mismatch::UnknownPod && document.bindings[at].workload.is_some()
        };
        if resolved.stale.iter().any(is_from_manifest) {
            console::note(
                "the plan places pods of a manifest; give the manifests that it was made from as inputs too",
            );
        }
        let findings = wording::findings(&cluster, &resolved, &faults);
        Ok(Checked { document, cluster, plan: resolved.plan, findings })
    }
}

#[derive(Serialize)]
struct Validity<'a> {
    valid: bool,
    faults: &'a [Finding],
}

pub(crate) fn run(args: Args) -> Answer {
    let output = args.output.open(Format::COMMON, args.subject.files())?;
    let Checked { document, findings, .. } = &args.subject.check()?;
    output.data(&Validity { valid: findings.is_empty(), faults: findings }, |out| {
        csv_row(out, ["step", "namespace", "pod", "node", "code", "message"])?;
        findings.iter().try_for_each(|fault| {
            let node = fault.node.as_deref().unwrap_or_default();
            csv_row(out, [fault.step, &fault.namespace, &fault.pod, node, fault.code, &fault.message])
        })
    })?;
    output.summary(|| summary::verify(document, findings))?;
    Ok(Verdict::no_if(!findings.is_empty()))
}
