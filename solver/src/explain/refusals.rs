//! Counts the nodes that each rule removes, and says what it objects to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::survey::Survey;
use crate::Rule;
use crate::explanation::{Refusal, Shortfall};
use crate::forms::cards::MILLION;
use crate::model::{Amounts, CardShare, Effect, NodeId, PodSpec, Text};

/// A rule's subject is the commonest among this many of its nodes.
const SAMPLE: usize = 64;

pub(super) fn list(survey: &Survey) -> Vec<Refusal> {
    let mut by_rule: BTreeMap<Rule, Vec<usize>> = BTreeMap::new();
    for (node, found) in survey.objections.iter().enumerate() {
        found.first.inspect(|&rule| by_rule.entry(rule).or_default().push(node));
    }
    let describe = |(rule, nodes): (Rule, Vec<usize>)| {
        let mut subjects: BTreeMap<Text, usize> = BTreeMap::new();
        for &node in nodes.iter().step_by(nodes.len().div_ceil(SAMPLE)) {
            if let Some(subject) = subject(survey, rule, node) {
                *subjects.entry(subject).or_default() += 1;
            }
        }
        let subject =
            subjects.into_iter().min_by_key(|&(_, count)| Reverse(count)).map(|(subject, _)| subject);
        Refusal { rule, nodes: nodes.len(), subject, shortfalls: shortfalls(survey, rule, &nodes) }
    };
    by_rule.into_iter().map(describe).collect()
}

fn subject(survey: &Survey, rule: Rule, at: usize) -> Option<Text> {
    let cluster = survey.cluster;
    let (spec, node): (&PodSpec, _) = (&cluster.template_of(survey.pod).spec, &cluster.nodes[at]);
    match rule {
        Rule::SchedulingGate => spec.gates.first().cloned(),
        Rule::Blocked => spec.blocked.clone(),
        Rule::Quota => exceeded_quota(survey).map(|(quota, ..)| cluster.quotas[quota].name.clone()),
        Rule::Taint => {
            let taint =
                node.taints.iter().find(|it| it.effect != Effect::PreferNoSchedule && !spec.tolerates(it))?;
            Some(if taint.value.is_empty() {
                taint.key.clone()
            } else {
                format!("{}={}", taint.key, taint.value).into()
            })
        }
        Rule::NodeAffinity => {
            let terms =
                spec.node_affinity.iter().flat_map(|affinity| &affinity.terms).map(|term| &term.labels);
            let mut tests = [&spec.node_selector].into_iter().chain(terms).flat_map(|it| &it.requirements);
            let failed = tests.find(|test| !test.holds(&node.labels));
            let mut terms = spec.node_affinity.iter().flat_map(|affinity| &affinity.terms);
            failed
                .map(|test| test.key.clone())
                .or_else(|| terms.any(|term| !term.names.is_empty()).then(|| "node name".into()))
        }
        Rule::HostPort => one_of(spec.host_ports.iter().map(|it| format!("{}/{}", it.port, it.protocol))),
        Rule::Spread => one_of(spec.spread.iter().map(|it| it.topology_key.to_string())),
        Rule::PodAffinity => one_of(spec.pod_affinity.iter().map(|it| it.topology_key.to_string())),
        Rule::PodAntiAffinity => {
            let profile = survey.problem.profile(survey.class);
            let (_, tally) = survey
                .counters
                .tallies
                .refusals(survey.problem, profile, at, |_| true)
                .find(|it| it.0 == rule)?;
            let refusing = profile.parts.iter().find(|part| part.tally == tally);
            let own = spec.pod_anti_affinity.iter().map(|it| it.topology_key.to_string());
            if refusing?.is_owner { one_of(own) } else { Some("of another pod".into()) }
        }
        Rule::VolumeClaim
        | Rule::VolumeConflict
        | Rule::AttachLimit
        | Rule::VolumeAffinity
        | Rule::VolumeBinding
        | Rule::Devices => survey
            .counters
            .checks
            .iter()
            .find_map(|check| check.subject(cluster, rule, survey.pod, NodeId::new(at))),
        Rule::Nominated => {
            Some(cluster.nodes.get(cluster[survey.pod].details.as_ref()?.nominated?.index())?.name.clone())
        }
        _ => None,
    }
}

fn one_of(names: impl Iterator<Item = String>) -> Option<Text> {
    let mut names: Vec<String> = names.collect();
    names.dedup();
    (!names.is_empty()).then(|| names.join(", ").into())
}

/// The position of the quota that is too full, what the pod would take and what it may.
fn exceeded_quota(survey: &Survey) -> Option<(usize, u64, u64)> {
    survey.problem.extras(survey.class).charges.iter().find_map(|charge| {
        let (free, limiting) = survey.counters.quotas.available(charge.quota);
        (charge.amount > free).then_some((limiting as usize, charge.amount, free))
    })
}

fn shortfalls(survey: &Survey, rule: Rule, nodes: &[usize]) -> Vec<Shortfall> {
    let (problem, nodes) = (survey.problem, nodes.iter().copied());
    let single = match rule {
        Rule::Quota => exceeded_quota(survey).map(|(quota, asked, free)| {
            let resource = survey.cluster.quotas[quota].resource.clone();
            Shortfall { resource, nodes: nodes.len(), asked, most_free: free, total_free: free }
        }),
        Rule::Disk => summarize(Amounts::STORAGE, nodes.filter_map(|node| survey.disk_shortage(node))),
        Rule::Cards => of_cards(survey, nodes),
        _ => {
            let of_dimension = |&(at, amount): &(usize, i64)| {
                let kept = i128::from(problem.dims[at].reserve());
                let with_reserve = |amount: i64| u64::try_from(i128::from(amount) + kept).unwrap_or(0);
                let short = nodes
                    .clone()
                    .map(|node| survey.counters.free.get(node, at))
                    .filter(|&free| free < amount);
                summarize(
                    &problem.dims[at].resource,
                    short.map(|free| (with_reserve(amount), with_reserve(free))),
                )
            };
            let counted = survey.needs.iter().filter(|&&(at, _)| problem.dims[at].rule() == rule);
            return counted.filter_map(of_dimension).collect();
        }
    };
    single.into_iter().collect()
}

/// For a pod with one request: its share, against the card that would have to be the last to serve it.
fn of_cards(survey: &Survey, nodes: impl Iterator<Item = usize> + Clone) -> Option<Shortfall> {
    let [request] = &survey.problem.extras(survey.class).cards[..] else { return None };
    let cards = nodes.clone().map(|node| survey.cluster.nodes[node].cards.len() as u64);
    if cards.clone().all(|cards| cards < request.count.into()) {
        return summarize(Amounts::GPU, cards.map(|cards| (request.count.into(), cards)));
    }
    let (resource, asked) = match request.share {
        CardShare::Millionths(share) => (Shortfall::CARD_SHARE, u64::from(share).div_ceil(1000)),
        CardShare::Mib(mib) => (Shortfall::CARD_MEMORY, u64::from(mib) << 20),
    };
    let free_on = |node: usize| {
        let cards = survey.counters.cards.rooms(node).iter().zip(&survey.cluster.nodes[node].cards);
        let free = cards.filter(|(_, card)| request.accepts(card)).map(|(room, card)| match request.share {
            CardShare::Millionths(_) => room.memory.max(0) as u64 / u64::from(card.memory_mib.max(1)) / 1000,
            CardShare::Mib(_) => ((room.memory.max(0) / MILLION) as u64) << 20,
        });
        let mut free: Vec<u64> = free.collect();
        free.sort_unstable_by_key(|&free| Reverse(free));
        free.get((request.count as usize).checked_sub(1)?).copied()
    };
    summarize(resource, nodes.filter_map(free_on).filter(|&free| free < asked).map(|free| (asked, free)))
}

/// Takes what is asked and what is free on each node that is short.
fn summarize(resource: &str, nodes: impl Iterator<Item = (u64, u64)>) -> Option<Shortfall> {
    let mut all = Shortfall { resource: resource.into(), ..Shortfall::default() };
    for (asked, free) in nodes {
        if all.nodes == 0 || asked.saturating_sub(free) < all.asked.saturating_sub(all.most_free) {
            (all.asked, all.most_free) = (asked, free);
        }
        all.nodes += 1;
        all.total_free = all.total_free.saturating_add(free);
    }
    (all.nodes > 0).then_some(all)
}
