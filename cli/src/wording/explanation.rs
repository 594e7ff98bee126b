//! Why a pod stays pending.

use stowage_solver::model::Cluster;
use stowage_solver::{Cause, Change, Explanation, GangRefusal, Remedy};

use super::rule::{refusal, without};
use crate::text::{amount, amount_of, count, number, sentence};

/// The whole explanation on one line, as a plan or an event carries it.
pub(crate) fn reason(cluster: &Cluster, explanation: &Explanation) -> String {
    let parts = [headline(cluster, explanation)].into_iter().chain(details(explanation));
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
    match (&explanation.gang, explanation.cause) {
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
pub(crate) fn details(explanation: &Explanation) -> Vec<String> {
    let blocked =
        explanation.gang.as_ref().map(|gang| &gang.blockers).filter(|blockers| !blockers.is_empty());
    let mut lines: Vec<String> = blocked.unwrap_or(&explanation.refusals).iter().flat_map(refusal).collect();
    lines.extend(explanation.remedies.iter().map(|change| remedy(explanation, change)));
    lines
}

fn gang_headline(cluster: &Cluster, refused: &GangRefusal) -> String {
    let name = cluster.gangs.get(refused.gang as usize).map_or("", |gang| &gang.name);
    let needs = format!("gang {name} needs {}", count(refused.needed, "member"));
    let running =
        if refused.running > 0 { format!(" beside {} running", refused.running) } else { String::new() };
    let exist = refused.running.saturating_add(refused.pending);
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
