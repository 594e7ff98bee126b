//! What `plan` and `rebalance` do around the solver: watch the search, then write its plan.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use stowage_ingest::plan::{AddedNode, Draft};
use stowage_solver::model::Cluster;
use stowage_solver::{Goal, Options, Outcome};

use crate::flags::{Format, Output};
use crate::interrupt::Interrupt;
use crate::output::Destination;
use crate::progress::Progress;
use crate::report::Report;
use crate::text::Page;
use crate::wording::{self, Finding};
use crate::{console, formats};

/// Lets Ctrl-C end the search that `options` are for, as long as the result is held.
pub(crate) fn catch_interrupt(options: &mut Options) -> Result<Interrupt> {
    let interrupt = Interrupt::catch()?;
    options.interrupt = Some(interrupt.flag());
    console::debug("search", [options.effort], |effort| format!("started at effort {effort:?}"));
    Ok(interrupt)
}

pub(crate) fn show_search() -> Progress {
    Progress::show(|| "searching; Ctrl-C returns the best plan so far".into())
}

/// Words a solver's error, with names in place of ids.
pub(crate) fn solver_error(cluster: &Cluster, error: stowage_solver::Error) -> anyhow::Error {
    match error {
        stowage_solver::Error::Unverified(fault) => anyhow::anyhow!(
            "the plan failed its own verification and was withheld, which is a defect in stowage: {}",
            Finding::of_fault(cluster, &fault)
        ),
        other => other.into(),
    }
}

/// An outcome with all that its plan file records.
pub(crate) struct Solved<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) outcome: &'a Outcome,
    pub(crate) options: &'a Options,
    pub(crate) goal: Option<Goal>,
    pub(crate) gang: bool,
    pub(crate) added_nodes: Vec<AddedNode>,
}

impl Solved<'_> {
    pub(crate) fn draft(&self) -> Draft<'_> {
        let reason = |group: &stowage_solver::Unplaced| wording::reason(self.cluster, &group.explanation);
        let mut draft = Draft::new(self.cluster, self.outcome, self.options, reason);
        draft.settings_mut().gang = self.gang;
        if let Some(goal) = self.goal {
            draft.settings_mut().set_goal(goal);
        }
        draft.set_added_nodes(self.added_nodes.clone());
        draft
    }

    /// Writes the warnings, the plan and the summary, and returns how long that took.
    pub(crate) fn publish(
        &self,
        output: &Output,
        interrupt: &Interrupt,
        summary: impl FnOnce() -> Page,
    ) -> Result<Duration> {
        let started = Instant::now();
        console::warnings(&self.outcome.warnings);
        if interrupt.happened() {
            console::note("interrupted; this is the best plan so far, and it is verified");
        }
        console::debug("time", [&self.outcome.timings], |timings| format!("{timings:.1?}"));
        console::debug("unplaced", &self.outcome.unplaced, |group| {
            let reason = wording::reason(self.cluster, &group.explanation);
            format!("{}: {reason}", wording::pod_names(self.cluster, &group.pods))
        });
        output.result(|out| self.write(output.format, out))?;
        output.summary(summary)?;
        Ok(started.elapsed())
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Yaml => self.draft().write_yaml(out),
            Format::Csv => formats::write_csv(out, &self.draft().into_document()),
            Format::Bindings => formats::write_bindings(out, self.cluster, &self.outcome.plan.bindings),
            Format::Html => {
                let (document, plan) = (&self.draft().into_document(), &self.outcome.plan);
                Report { cluster: self.cluster, document, plan, findings: &[] }.write(out)
            }
            _ => self.draft().write_json(out),
        }
    }
}

/// The file of `--stats`, if one was asked for.
pub(crate) struct Stats(Option<Destination>);

impl Stats {
    pub(crate) fn open(
        path: Option<&Path>,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let destination = path.map(|path| Destination::new(Some(path))).transpose()?;
        if let Some(destination) = &destination {
            destination.spare(inputs)?;
        }
        Ok(Self(destination))
    }

    pub(crate) fn write(&self, read: Duration, outcome: &Outcome, write: Duration) -> Result<()> {
        let Some(destination) = &self.0 else { return Ok(()) };
        let solver = outcome.timings;
        let stats = json!({"seconds": {
            "read": read.as_secs_f64(),
            "index": solver.index.as_secs_f64(),
            "pack": solver.pack.as_secs_f64(),
            "improve": solver.improve.as_secs_f64(),
            "verify": solver.verify.as_secs_f64(),
            "write": write.as_secs_f64(),
        }});
        destination.write(|out| writeln!(out, "{stats}"))
    }
}
