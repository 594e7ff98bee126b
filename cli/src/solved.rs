//! What `plan` and `rebalance` do around the solver: watch the search, then write its plan.

use std::io::{self, Write};

use std::time::{Duration, Instant};

use anyhow::Result;

use stowage_ingest::plan::{AddedNode, Draft};
use stowage_solver::model::{Cluster, Text};
use stowage_solver::{Goal, Options, Outcome};

use crate::flags::{Format, Inputs, Output};
use crate::interrupt::Interrupt;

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
    pub(crate) inputs: &'a Inputs,
    pub(crate) added_nodes: Vec<AddedNode>,
}

impl Solved<'_> {
    pub(crate) fn draft(&self) -> Draft<'_> {
        let reason = |group: &stowage_solver::Unplaced| wording::reason(self.cluster, &group.explanation);
        let mut draft = Draft::new(self.cluster, self.outcome, self.options, reason);
        draft.settings_mut().gang = self.inputs.gang;
        draft.settings_mut().namespace = self.inputs.namespace.as_deref().map(Text::from);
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
        if !self.added_nodes.is_empty() && matches!(output.format, Format::Csv | Format::Bindings) {
            console::warning("only JSON and YAML list the added nodes, which `verify` and `report` need");
        }
        output.result(|out| self.write(output.format, out))?;
        output.summary(summary)?;
        Ok(started.elapsed())
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Yaml => self.draft().write_yaml(out),
            Format::Csv => formats::write_csv(out, &self.draft().into_document()),
            Format::Bindings => {
                formats::write_bindings(out, self.cluster, &self.outcome.plan.bindings, &self.added_nodes)
            }
            Format::Html => {
                let (document, plan) = (&self.draft().into_document(), &self.outcome.plan);
                Report { cluster: self.cluster, document, plan, findings: &[] }.write(out)
            }
            _ => self.draft().write_json(out),
        }
    }
}
