//! Pending pods by cause, within a fixed number of lines.

use stowage_solver::model::{Cluster, PodId};
use stowage_solver::{Explanation, Unplaced};

use super::grouped;
use crate::text::{Page, count, sentence};
use crate::wording;

const MOST_LINES: usize = 21;

/// Pods with one cause, and the explanation of the first.
pub(super) struct Cause<'a> {
    pub(super) pods: Vec<PodId>,
    pub(super) example: &'a Explanation,
}

/// Merges groups that the same rules refuse, whatever their sizes. The most pods come first.
pub(super) fn by_cause<'a>(
    groups: impl IntoIterator<Item = (&'a [PodId], &'a Explanation)>,
) -> Vec<Cause<'a>> {
    let key = |&(_, explanation): &(_, &'a Explanation)| {
        let rules: Vec<_> =
            explanation.refusals.iter().map(|refusal| (refusal.rule, &refusal.subject)).collect();
        let short = explanation.refusals.iter().flat_map(|refusal| &refusal.shortfalls);
        let short: Vec<_> = short.map(|short| &short.resource).collect();
        (explanation.cause, explanation.gang.as_ref().map(|gang| gang.gang), rules, short)
    };
    let merge = |groups: Vec<(&[PodId], &'a Explanation)>| Cause {
        pods: groups.iter().flat_map(|group| group.0).copied().collect(),
        example: groups[0].1,
    };
    let mut causes: Vec<Cause> = grouped(groups, key).into_iter().map(merge).collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.pods.len()));
    causes
}

pub(super) fn list(page: &mut Page, cluster: &Cluster, unplaced: &[Unplaced]) {
    let groups = unplaced.iter().map(|group| (&group.pods[..], &group.explanation));
    describe(page, cluster, &by_cause(groups), "unplaced pod", MOST_LINES);
}

/// As many causes as fit in `lines`, then a count of the rest.
pub(super) fn describe(page: &mut Page, cluster: &Cluster, causes: &[Cause], noun: &str, mut lines: usize) {
    for (at, Cause { pods, example }) in causes.iter().enumerate() {
        let details = wording::details(cluster, example);
        let Some(room) = lines.checked_sub(3).filter(|&room| at == 0 || room >= details.len()) else {
            let rest = &causes[at..];
            let pods =
                count(rest.iter().map(|cause| cause.pods.len()).sum::<usize>(), &format!("more {noun}"));
            page.heading(format!("And {pods}, in {}; --format json lists all.", count(rest.len(), "group")));
            return;
        };
        page.heading(format!("{}: {}", count(pods.len(), noun), wording::pod_names(cluster, pods)));
        let alike = pods.iter().all(|&pod| cluster.shape_of(pod).requests == example.requests);
        let whose = if alike || example.gang.is_some() {
            String::new()
        } else {
            format!(" For {}:", cluster[example.pod].name)
        };
        page.line(format!("  {}{whose}", sentence(&wording::headline(cluster, example))));
        details.iter().take(room).for_each(|detail| page.line(format!("  {}", sentence(detail))));
        lines = room.saturating_sub(details.len());
    }
}
