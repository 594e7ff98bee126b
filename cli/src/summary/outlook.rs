//! What overrules a plan's figures, and what qualifies them.

use stowage_ingest::plan::{DefaultScheduler, Warning};

use super::Review;
use crate::forecast::STALLS;
use crate::text::{Page, sentence, some_of};

/// The words that lead the warning in, if it keeps the answer from being yes.
pub(super) fn objection(warning: &Warning) -> Option<&'static str> {
    match &*warning.code {
        STALLS => Some("No"),
        code => stowage_ingest::is_doubt(code).then_some("Cannot tell whether everything fits"),
    }
}

pub(super) fn objections(page: &mut Page, review: &Review) {
    let warnings = review.document.warnings.iter().filter(|_| review.goal().is_none());
    let mut found: Vec<_> = warnings.filter_map(|warning| Some((objection(warning)?, warning))).collect();
    found.sort_by_key(|(_, warning)| *warning.code != *STALLS);
    for (lead, warning) in found {
        page.headline(false, format!("{lead}:"));
        page.line(format!("  {}", sentence(&warning.message)));
        page.gap();
    }
}

pub(super) fn remarks(page: &mut Page, Review { summary, .. }: &Review) {
    if !summary.later_pods_fit.is_empty() || summary.default_scheduler.is_some() {
        page.section("Outlook");
    }
    if !summary.later_pods_fit.is_empty() {
        page.line(format!("The later pods fit too: {}.", some_of(&summary.later_pods_fit, 4)));
    }
    let Some(verdict) = summary.default_scheduler else { return };
    page.line(match verdict {
        DefaultScheduler::PlacesAll => "The default scheduler would likely place them all too.",
        DefaultScheduler::PlacesFewer => {
            "This plan holds only if it is applied: the default scheduler would place fewer."
        }
        DefaultScheduler::Untried => {
            "The default scheduler may place fewer; `--algorithm least-allocated` tries its way."
        }
    });
}
