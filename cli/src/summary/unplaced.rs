//! Pending pods by cause, within a fixed number of lines.

use stowage_ingest::plan::Unplaced;

use super::grouped;
use crate::text::{Page, count, some_of};

const MOST_LINES: usize = 21;
/// The report's search finds the reason of any pod beyond these.
const MOST_LINES_IN_REPORT: usize = 1000;

/// Pods with one cause.
pub(super) struct Cause {
    pub(super) pods: usize,
    /// The first few.
    pub(super) names: String,
    /// The first one's explanation.
    pub(super) reason: String,
    /// Its name, if the others' figures differ.
    pub(super) example: Option<String>,
}

pub(super) fn list(page: &mut Page, unplaced: &[Unplaced]) {
    let named = if page.is_whole() { 8 } else { 2 };
    let cause = |entries: Vec<&Unplaced>| {
        let pods = entries.iter().flat_map(|entry| entry.pods.iter().map(|pod| (&entry.namespace, pod)));
        let names = pods
            .clone()
            .map(|(namespace, pod)| std::fmt::from_fn(move |out| write!(out, "{namespace}/{pod}")));
        let (first, differ) = (entries[0], entries.iter().any(|entry| entry.reason != entries[0].reason));
        let example = first.pods.first().filter(|_| differ).map(|pod| pod.to_string());
        Cause { pods: pods.count(), names: some_of(names, named), reason: first.reason.to_string(), example }
    };
    let causes = grouped(unplaced, |entry| entry.group.ok_or(&entry.reason)).into_iter().map(cause).collect();
    if !unplaced.is_empty() {
        page.section("Unplaced");
    }
    describe(page, causes, "unplaced pod", if page.is_whole() { MOST_LINES_IN_REPORT } else { MOST_LINES });
}

/// As many causes as fit in `lines`, the most pods first, then a count of the rest.
pub(super) fn describe(page: &mut Page, mut causes: Vec<Cause>, noun: &str, mut lines: usize) {
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.pods));
    for (at, Cause { pods, names, reason, example }) in causes.iter().enumerate() {
        let mut sentences = reason.split_inclusive(". ").map(str::trim_end);
        let (headline, details) = (sentences.next().unwrap_or_default(), sentences.collect::<Vec<_>>());
        let Some(room) = lines.checked_sub(3).filter(|&room| at == 0 || room >= details.len()) else {
            let rest = &causes[at..];
            let pods = count(rest.iter().map(|cause| cause.pods).sum::<usize>(), &format!("more {noun}"));
            page.heading(format!("And {pods}, in {}; --format json lists all.", count(rest.len(), "group")));
            return;
        };
        page.heading(format!("{}: {names}", count(pods, noun)));
        let whose = example.as_ref().map(|pod| format!(" For {pod}:")).unwrap_or_default();
        page.line(format!("  {headline}{whose}"));
        details.iter().take(room).for_each(|detail| page.line(format!("  {detail}")));
        lines = room.saturating_sub(details.len());
    }
}
