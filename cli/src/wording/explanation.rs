//! Why a pod stays pending.

use stowage_solver::model::Cluster;
use stowage_solver::{Cause, Change, Explanation, GangRefusal, QuotaStanding, Refusal, Remedy, Rule};

use super::rule::{refusal, without};
use crate::text::{amount, amount_of, count, number, sentence};

/// The whole explanation on one line, as a plan or an event carries it.
pub(crate) fn reason(cluster: &Cluster, explanation: &Explanation) -> String {
    let parts = [headline(cluster, explanation)].into_iter().chain(details(cluster, explanation));
    parts.map(|part| sentence(&part)).collect::<Vec<_>>().join(" ")
}

/// A cause's name in machine-readable results.
pub(crate) fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::TooLarge => "too-large",
        Cause::Capacity => "capacity",
        Cause::Fragmentation => "fragmentation",
        Cause::Batch => "batch",
        Cause::Gang => "gang",
        Cause::Rules => "rules",
    }
}

pub(crate) fn headline(cluster: &Cluster, explanation: &Explanation) -> String {
    if let Some(standing) = explanation.quota.as_ref().filter(|standing| !standing.admits) {
        let nodes = if standing.nodes_have_room { "the nodes have room" } else { "the nodes lack room too" };
        let (name, figures) = quota(cluster, standing);
        return format!("over quota in {name}: {figures}; {nodes}");
    }
    match (&explanation.gang, explanation.cause) {
        (Some(gang), Some(Cause::Batch)) => {
            format!(
                "its gang fits alone, but other pods of the batch take the room: {}",
                gang_headline(cluster, gang)
            )
        }
        (Some(gang), _) => gang_headline(cluster, gang),
        (_, None) => format!(
            "fits on {} of {}",
            number(explanation.feasible.len()),
            count(cluster.nodes.len(), "node")
        ),
        (_, Some(Cause::TooLarge)) => {
            let is_nowhere = |(resource, _): &(&str, u64)| {
                cluster.nodes.iter().all(|node| node.allocatable.get(resource) == 0)
            };
            match explanation.requests.iter().find(is_nowhere) {
                Some((resource, _)) => format!("too large: no node has any {resource}"),
                None => "too large for any node that it may use, even an empty one".into(),
            }
        }
        (_, Some(Cause::Capacity)) => {
            "lack of capacity: its nodes have too little free, even together".into()
        }
        (_, Some(Cause::Fragmentation)) => "fragmentation: there is enough free, but not on one node".into(),
        (_, Some(Cause::Batch)) => "it fits alone, but other pods of the batch take the room".into(),
        (_, Some(Cause::Gang)) => "it fits alone, but its gang does not".into(),
        (_, Some(_)) => "no node passes its rules".into(),
    }
}

/// A line for each rule that removes nodes, then one for each remedy.
pub(crate) fn details(cluster: &Cluster, explanation: &Explanation) -> Vec<String> {
    let blocked =
        explanation.gang.as_ref().map(|gang| &gang.blockers).filter(|blockers| !blockers.is_empty());
    // The other nodes were filled by the gang's own trial, so their lack of room is no cause.
    let refusals = match explanation.gang.as_ref().and_then(topology) {
        Some(outside) => std::slice::from_ref(outside),
        None => blocked.unwrap_or(&explanation.refusals),
    };
    let is_over_quota = explanation.quota.as_ref().is_some_and(|standing| !standing.admits);
    let is_news = |refusal: &&Refusal| refusal.rule != Rule::Quota || !is_over_quota;
    let gang = explanation.gang.iter().filter(|_| is_over_quota).map(|gang| gang_headline(cluster, gang));
    let refusals = refusals.iter().filter(is_news).flat_map(refusal);
    let mut lines: Vec<String> = gang.chain(refusals).collect();
    lines.extend(explanation.quota.iter().filter(|standing| standing.admits).map(|standing| {
        let (name, figures) = quota(cluster, standing);
        let nodes = if standing.nodes_have_room { "" } else { "; it is the nodes that lack room" };
        format!("admitted by quota in {name}: {figures}{nodes}")
    }));
    lines.extend(explanation.remedies.iter().map(|change| remedy(explanation, change)));
    lines
}

/// The quota's name, and its figures.
fn quota<'a>(cluster: &'a Cluster, standing: &QuotaStanding) -> (&'a str, String) {
    let [own, limiting] = [standing.quota, standing.limiting].map(|at| &cluster.quotas[at as usize]);
    let resource = ["requests.", "limits."].iter().find_map(|prefix| own.resource.strip_prefix(prefix));
    let show = |value| amount(resource.unwrap_or(&own.resource), value);
    let (asked, used, allowed) = (show(standing.asked), show(standing.used), show(standing.allowed));
    let mut figures = format!("{} asked {asked}, used {used}, allowed {allowed}", own.resource);
    match (own.nominal, standing.borrowed) {
        (None, _) => {}
        (_, 0) => figures += ", without borrowing",
        (_, borrowed) => figures += &format!(", counting on borrowing {}", show(borrowed)),
    }
    if standing.limiting != standing.quota {
        figures += &format!(" (limited by {})", limiting.name);
    }
    (&own.name, figures)
}

/// The nodes that have room for the next member, but lie outside the gang's domain.
fn topology(refused: &GangRefusal) -> Option<&Refusal> {
    refused.blockers.iter().find(|blocker| blocker.rule == Rule::GangTopology)
}

fn gang_headline(cluster: &Cluster, refused: &GangRefusal) -> String {
    let name = cluster.gangs.get(refused.gang as usize).map_or("", |gang| &gang.name);
    let needs = format!("gang {name} needs {}", count(refused.needed, "member"));
    let running =
        if refused.running > 0 { format!(" beside {} running", refused.running) } else { String::new() };
    let exist = refused.running.saturating_add(refused.pending);
    if let Some(key) = topology(refused).and_then(|outside| outside.subject.as_ref()) {
        if cluster.nodes.iter().all(|node| node.labels.get(key).is_none()) {
            return format!("gang {name} must keep to one {key}, and no node has that label");
        } else if refused.fit > 0 {
            return format!(
                "{needs} within one {key}, and only {} would fit in one{running}",
                number(refused.fit)
            );
        }
    }
    match refused.next {
        None if exist < refused.needed => format!("{needs}, and the input has only {}", number(exist)),
        None => format!("{needs}, and the input has too few for one of its roles"),
        Some(_) if refused.fit == 0 => format!("{needs}, and none would fit{running}"),
        Some(next) => {
            let next = &cluster[next].name;
            format!("{needs}, and only {} would fit{running}; then {next} finds no node", number(refused.fit))
        }
    }
}

fn remedy(explanation: &Explanation, remedy: &Remedy) -> String {
    let change = match &remedy.change {
        Change::Request(lowered) => {
            let lowered = lowered.iter().map(|(resource, to)| {
                let asked = amount(resource, explanation.requests.get(resource));
                format!("{} instead of {asked}", amount_of(resource, *to))
            });
            format!("at {}", lowered.collect::<Vec<_>>().join(" and "))
        }
        Change::Lift(rule) => without(*rule).into(),
    };
    format!("{change}, {} {}", count(remedy.nodes, "node"), if remedy.nodes == 1 { "fits" } else { "fit" })
}
