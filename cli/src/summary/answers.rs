//! The summaries of `explain`, `verify` and `capacity`.

use stowage_ingest::plan::Document;
use stowage_solver::model::{Amounts, Cluster, PodId};
use stowage_solver::{Capacity, Explained, Rule};

use super::{grouped, unplaced};
use crate::text::{Page, amount_of, count, number, sentence, some_of};
use crate::wording::{self, Finding};

/// With more groups than this, `explain` merges them by cause.
const MOST_IN_DETAIL: usize = 8;
const MOST_LINES: usize = 42;
const MOST_FAULT_KINDS: usize = 8;
const MOST_EXAMPLES: usize = 3;

pub(crate) fn explain(cluster: &Cluster, groups: &[Explained]) -> Page {
    let pods = |groups: &[&Explained]| groups.iter().map(|group| group.pods.len()).sum::<usize>();
    let (refused, fitting): (Vec<_>, Vec<_>) =
        groups.iter().partition(|group| group.explanation.cause.is_some());
    let (fit, total) = (pods(&fitting), pods(&fitting) + pods(&refused));
    let mut page = Page::default();
    match total {
        0 => page.headline(true, "No pod is pending. Give a manifest as another input, or use --shape."),
        1 => {}
        _ => page.headline(
            fit == total,
            format!("Taken alone, {} of {} pods can be placed.", number(fit), number(total)),
        ),
    }
    // Each has a gap, a title, a headline and its nodes as well.
    let lines = |group: &Explained| 4 + wording::details(cluster, &group.explanation).len();
    if groups.len() == 1
        || (groups.len() <= MOST_IN_DETAIL && groups.iter().map(lines).sum::<usize>() <= MOST_LINES)
    {
        refused.iter().chain(&fitting).for_each(|group| detail(&mut page, cluster, group));
    } else {
        page.line("For one pod's figures and nodes, add --pod NS/NAME.");
        let cause = |groups: Vec<&Explained>| {
            let pods: Vec<PodId> = groups.iter().flat_map(|group| &group.pods).copied().collect();
            let first = &groups[0].explanation;
            let differ =
                first.gang.is_none() && groups.iter().any(|it| it.explanation.requests != first.requests);
            unplaced::Cause {
                pods: pods.len(),
                names: wording::pod_names(cluster, &pods),
                reason: wording::reason(cluster, first),
                example: differ.then(|| cluster[first.pod].name.to_string()),
            }
        };
        let causes = grouped(refused, |group| group.explanation.likeness()).into_iter().map(cause).collect();
        unplaced::describe(&mut page, causes, "pod", MOST_LINES);
    }
    page
}

fn detail(page: &mut Page, cluster: &Cluster, Explained { pods, explanation, .. }: &Explained) {
    page.heading(format!("{}: {}", wording::pod_names(cluster, pods), requests(&explanation.requests)));
    page.line(format!("  {}", sentence(&wording::headline(cluster, explanation))));
    if !explanation.feasible.is_empty() {
        let title = if explanation.gang.is_some() { "Without its gang, feasible" } else { "Feasible" };
        let nodes = some_of(explanation.feasible.iter().map(|&node| &cluster[node].name), 8);
        page.line(format!("  {title}: {nodes}."));
    }
    for line in wording::details(cluster, explanation) {
        page.line(format!("  {}", sentence(&line)));
    }
}

fn requests(amounts: &Amounts) -> String {
    match some_of(amounts.iter().map(|(name, value)| amount_of(name, value)), 8) {
        none if none.is_empty() => "no requests".into(),
        listed => listed,
    }
}

pub(crate) fn verify(plan: &Document, findings: &[Finding]) -> Page {
    let lists =
        [("eviction", plan.evictions.len()), ("move", plan.moves.len()), ("binding", plan.bindings.len())];
    let mut page = Page::default();
    if findings.is_empty() {
        let present = lists.iter().filter(|(_, steps)| *steps > 0).map(|(noun, steps)| count(steps, noun));
        let steps = Some(some_of(present, lists.len())).filter(|steps| !steps.is_empty());
        page.headline(true, format!("The plan is valid: {}.", steps.as_deref().unwrap_or("it has no steps")));
        if !plan.added_nodes.is_empty() {
            page.line(format!("It counts on {} being added.", count(plan.added_nodes.len(), "node")));
        }
        return page;
    }
    let steps = count(lists.iter().map(|(_, steps)| steps).sum::<usize>(), "step");
    page.headline(false, format!("The plan is not valid: {} in {steps}.", count(findings.len(), "fault")));
    let kinds = grouped(findings, |finding| finding.code);
    for faults in kinds.iter().take(MOST_FAULT_KINDS) {
        page.heading(format!("{} x {}", number(faults.len()), faults[0].code));
        faults.iter().take(MOST_EXAMPLES).for_each(|fault| page.line(format!("  {fault}")));
    }
    page.more(kinds.len(), MOST_FAULT_KINDS, "kind");
    page
}

pub(crate) fn capacity(cluster: &Cluster, set: &[PodId], capacity: &Capacity) -> Page {
    let what = match set {
        [pod] => {
            format!("{} ({})", wording::pod_name(cluster, *pod), requests(&cluster.shape_of(*pod).requests))
        }
        _ => {
            let workloads = grouped(set, |&&pod| wording::workload_name(cluster, pod));
            let names = some_of(workloads.iter().map(|pods| wording::workload_name(cluster, *pods[0])), 3);
            format!("{names} ({} pods a copy)", number(set.len()))
        }
    };
    let (copies, fit) = if capacity.fits == 1 { ("copy", "fits") } else { ("copies", "fit") };
    let mut page = Page::default();
    page.headline(capacity.fits > 0, format!("{} more {copies} of {what} {fit}.", number(capacity.fits)));
    let Some(limit) = &capacity.limited_by else {
        page.line(format!("More may fit: counting stops at {} pods.", number(Capacity::MOST_PODS)));
        return page;
    };
    let rule = wording::rule_name(limit.rule);
    let limit = match &limit.resource {
        Some(resource) if limit.rule == Rule::Resources => resource.to_string(),
        Some(resource) => format!("{resource} ({rule})"),
        None => rule.into(),
    };
    let bound = match capacity.bound > capacity.fits {
        true => format!("No plan places more than {}.", number(capacity.bound)),
        false => "No plan places more.".into(),
    };
    page.line(format!("Limited by {limit}. {bound}"));
    page.heading("The next copy:");
    for line in wording::details(cluster, &capacity.next) {
        page.line(format!("  {}", sentence(&line)));
    }
    page
}
