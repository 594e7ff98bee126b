//! What a plan's bindings leave open: whether all that was submitted is in it, whether the pods that come
//! later will fit, and whether it holds when kube-scheduler does the placing.

mod default_scheduler;
mod sequels;

use anyhow::Result;
use stowage_solver::model::{Cluster, Warning};
use stowage_solver::{Options, Outcome};

use crate::text::{Page, sentence};

pub(crate) struct Forecast {
    /// Each with the words that lead it in, and whether it keeps the answer from being yes.
    findings: Vec<(&'static str, Warning, bool)>,
    /// The rollouts and staged workloads that get to their end.
    completed: Vec<String>,
}

impl Forecast {
    /// Adds its findings to the outcome's warnings. `by_solver` is false for another algorithm's plan.
    pub(crate) fn new(
        cluster: &Cluster,
        outcome: &mut Outcome,
        options: &Options,
        by_solver: bool,
    ) -> Result<Self> {
        let played = sequels::play(cluster, &outcome.plan, options)?;
        let unbound =
            if by_solver { default_scheduler::check(cluster, &outcome.plan, options)? } else { None };
        let mut findings: Vec<_> =
            played.stalled.iter().map(|warning| ("No", warning.clone(), true)).collect();
        outcome.warnings.extend(played.stalled.into_iter().chain(played.untried));
        let doubts = outcome.warnings.iter().filter(|warning| stowage_ingest::is_doubt(warning));
        findings.extend(doubts.map(|warning| ("Cannot tell whether everything fits", warning.clone(), true)));
        for warning in played.cannot_grow.into_iter().chain(unbound) {
            outcome.warnings.push(warning.clone());
            findings.push(("Note", warning, false));
        }
        Ok(Self { findings, completed: played.completed })
    }

    pub(crate) fn is_clear(&self) -> bool {
        !self.findings.iter().any(|&(.., bars)| bars)
    }

    /// A plan's summary, after what overrules it and before what qualifies it.
    pub(crate) fn around(&self, summary: Page) -> Page {
        let mut page = Page::default();
        let say = |page: &mut Page, wanted: bool| {
            for (lead, warning, _) in self.findings.iter().filter(|&&(.., bars)| bars == wanted) {
                page.gap();
                page.headline(false, format!("{lead}:"));
                page.line(format!("  {}", sentence(warning.message.trim_end_matches('.'))));
            }
        };
        say(&mut page, true);
        page.append(summary);
        if !self.completed.is_empty() {
            page.gap();
            page.line(format!("The later pods fit too: {}.", crate::text::some_of(&self.completed, 4)));
        }
        say(&mut page, false);
        page
    }
}
