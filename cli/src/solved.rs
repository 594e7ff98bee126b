//! What `plan` and `rebalance` do around the solver: watch the search, then write its plan.

use std::io::{self, Write};
use std::sync::LazyLock;

use anyhow::Result;
use stowage_ingest::plan::{AddedNode, Document, Draft, Summary};
use stowage_solver::model::{Cluster, Text};
use stowage_solver::{Options, Outcome};

use crate::flags::{Format, Inputs, Output};
use crate::interrupt::Interrupt;
use crate::progress::Progress;
use crate::summary::Review;
use crate::text::Page;
use crate::wording::{self, Finding};
use crate::{console, formats, report};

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

/// A plan as it is written. Its summary and its report are made from that, and from nothing else.
pub(crate) struct Solved<'a> {
    cluster: &'a Cluster,
    outcome: &'a Outcome,
    pub(crate) draft: Draft<'a>,
}

impl<'a> Solved<'a> {
    /// `added_nodes` is `None` if no node was on offer.
    pub(crate) fn new(
        cluster: &'a Cluster,
        outcome: &'a Outcome,
        (options, inputs): (&Options, &Inputs),
        added_nodes: Option<Vec<AddedNode>>,
    ) -> Self {
        let reason = |group: &stowage_solver::Unplaced| wording::reason(cluster, &group.explanation);
        let mut draft = Draft::new(cluster, outcome, options, reason);
        let Document { settings, summary, .. } = &mut draft.rest;
        settings.gang = inputs.gang;
        settings.namespace = inputs.namespace.as_deref().map(Text::from);
        settings.add_nodes = added_nodes.is_some();
        if let (Some(summary), Some(gain)) = (summary, &outcome.rebalanced) {
            summary.kept_by = wording::holdouts(cluster, &gain.holdouts);
        }
        draft.rest.added_nodes = added_nodes.unwrap_or_default();
        Self { cluster, outcome, draft }
    }

    pub(crate) fn review(&self) -> Review<'_> {
        static NONE: LazyLock<Summary> = LazyLock::new(Summary::default);
        let (document, plan) = (&self.draft.rest, &self.outcome.plan);
        Review { cluster: self.cluster, document, summary: document.summary.as_ref().unwrap_or(&NONE), plan }
    }

    /// Writes the warnings, the plan and the summary.
    pub(crate) fn publish(&self, output: &Output, interrupt: &Interrupt) -> Result<()> {
        console::warnings(&self.outcome.warnings);
        if interrupt.happened() {
            console::note("interrupted; this is the best plan so far, and it is verified");
        }
        console::debug("time", [&self.outcome.timings], |timings| format!("{timings:.1?}"));
        console::debug("unplaced", &self.outcome.unplaced, |group| {
            let reason = wording::reason(self.cluster, &group.explanation);
            format!("{}: {reason}", wording::pod_names(self.cluster, &group.pods))
        });
        if !self.draft.rest.added_nodes.is_empty() && matches!(output.format, Format::Csv | Format::Bindings)
        {
            console::warning("only JSON and YAML list the added nodes, which `verify` and `report` need");
        }
        output.result(|out| self.write(output.format, out))?;
        output.summary(|| self.review().write_on(Page::default()))
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Yaml => self.draft.write_yaml(out),
            Format::Csv => formats::write_csv(out, &self.draft.to_document()),
            Format::Bindings => {
                let added = &self.draft.rest.added_nodes;
                formats::write_bindings(out, self.cluster, &self.outcome.plan.bindings, added)
            }
            Format::Html => report::write_plan(out, &self.review(), &[]),
            _ => self.draft.write_json(out),
        }
    }
}
