//! What a plan's bindings leave open: whether all that was submitted is in it, whether the pods that come
//! later will fit, and whether it holds when kube-scheduler does the placing.

mod default_scheduler;
mod sequels;

use anyhow::Result;
use stowage_solver::model::Cluster;
use stowage_solver::{Options, Outcome};

use crate::text::{Page, sentence, some_of};
use default_scheduler::Trial;

pub(crate) struct Forecast {
    /// What keeps the answer from being yes, each with the words that lead it in.
    objections: Vec<(&'static str, String)>,
    remarks: Vec<String>,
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
        let mut objections: Vec<_> =
            played.stalled.iter().map(|warning| ("No", warning.message.clone())).collect();
        outcome.warnings.extend(
            [played.stalled, played.untried, played.cannot_grow, played.cannot_surge].into_iter().flatten(),
        );
        let doubts = outcome.warnings.iter().filter(|warning| stowage_ingest::is_doubt(warning));
        objections
            .extend(doubts.map(|warning| ("Cannot tell whether everything fits", warning.message.clone())));

        let mut remarks = Vec::new();
        if !played.completed.is_empty() {
            remarks.push(format!("The later pods fit too: {}.", some_of(&played.completed, 4)));
        }
        match by_solver.then(|| default_scheduler::try_out(cluster, outcome, options)).transpose()? {
            Some(Trial::Agrees) => {
                remarks.push("The default scheduler would likely place them all too.".into())
            }
            Some(Trial::TooLarge) => remarks.push(
                "The default scheduler may place fewer; `--algorithm least-allocated` tries its way.".into(),
            ),
            Some(Trial::FallsShort(warning)) => {
                remarks.push(
                    "This plan holds only if it is applied: the default scheduler would place fewer.".into(),
                );
                outcome.warnings.push(warning);
            }
            _ => {}
        }
        Ok(Self { objections, remarks })
    }

    pub(crate) fn is_clear(&self) -> bool {
        self.objections.is_empty()
    }

    /// A plan's summary, after what overrules it and before what qualifies it.
    pub(crate) fn around(&self, summary: Page) -> Page {
        let mut page = Page::default();
        for (lead, message) in &self.objections {
            page.gap();
            page.headline(false, format!("{lead}:"));
            page.line(format!("  {}", sentence(message)));
        }
        page.append(summary);
        if !self.remarks.is_empty() {
            page.gap();
        }
        self.remarks.iter().for_each(|remark| page.line(remark));
        page
    }
}
