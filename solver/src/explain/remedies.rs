//! The smallest changes that would let a pod in.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::survey::Survey;
use crate::Rule;
use crate::explanation::{Change, Remedy};
use crate::forms::dims::usage_of;
use crate::model::Amounts;

const MOST_RULES_TO_LIFT: usize = 2;

/// By requested resource, the most that one node could give, up to the request.
type Offer = SmallVec<[u64; 4]>;

pub(super) fn list(survey: &Survey) -> Vec<Remedy> {
    let mut alone: BTreeMap<Rule, usize> = BTreeMap::new();
    for rule in survey.objections.iter().filter_map(|found| found.only()) {
        *alone.entry(rule).or_default() += 1;
    }
    let liftable = alone
        .into_iter()
        .filter(|(rule, _)| !matches!(rule, Rule::Resources | Rule::Blocked | Rule::Nominated));
    let mut lifts: Vec<_> =
        liftable.map(|(rule, nodes)| Remedy { change: Change::Lift(rule), nodes }).collect();
    lifts.sort_by_key(|remedy| Reverse(remedy.nodes));
    smaller_requests(survey).into_iter().chain(lifts.into_iter().take(MOST_RULES_TO_LIFT)).collect()
}

/// The smallest cut of each resource that is enough by itself, or else the smallest joint cut.
fn smaller_requests(survey: &Survey) -> Vec<Remedy> {
    let requests = &survey.cluster.shape_of(survey.pod).requests;
    let asked: Vec<(&str, u64)> = requests.iter().filter(|&(name, _)| name != Amounts::PODS).collect();
    let offers: Vec<Offer> = survey
        .nodes_where(|found| found.are_about_room())
        .filter_map(|node| offer(survey, &asked, node))
        .collect();
    let lowered =
        |offer: &Offer| (0..asked.len()).filter(|&at| offer[at] < asked[at].1).collect::<SmallVec<[_; 4]>>();
    let loss = |offer: &Offer| {
        offer.iter().zip(&asked).map(|(&to, &(_, from))| 1.0 - to as f64 / from as f64).sum::<f64>()
    };
    let by_loss = |a: &&Offer, b: &&Offer| loss(a).total_cmp(&loss(b));

    let best_of =
        |at: usize| offers.iter().filter(|offer| lowered(offer)[..] == [at]).max_by_key(|offer| offer[at]);
    let mut best: Vec<&Offer> = (0..asked.len()).filter_map(best_of).collect();
    if best.is_empty() {
        best.extend(offers.iter().min_by(by_loss));
    }
    best.sort_by(by_loss);
    let remedy = |chosen: &Offer| Remedy {
        change: Change::Request(
            lowered(chosen).into_iter().map(|at| (asked[at].0.into(), chosen[at])).collect(),
        ),
        nodes: offers
            .iter()
            .filter(|offer| offer.iter().zip(chosen).all(|(has, wanted)| has >= wanted))
            .count(),
    };
    best.into_iter().map(remedy).collect()
}

/// `None` unless lower requests, none of them zero, are all that the node needs.
fn offer(survey: &Survey, asked: &[(&str, u64)], node: usize) -> Option<Offer> {
    let (problem, found) = (survey.problem, survey.objections[node]);
    let usage = usage_of(survey.cluster, survey.pod);
    let is_curable = |&(at, amount): &(usize, i64)| {
        let (dim, free) = (&problem.dims[at], survey.counters.free.get(node, at));
        let used = usage.filter(|_| dim.follows_use()).map_or(0, |usage| usage.get(&dim.resource));
        free >= amount || (asked.iter().any(|(name, _)| **name == *dim.resource) && free >= used as i64)
    };
    let is_hopeless =
        found.has(Rule::Disk) || (found.has(Rule::Cards) && problem.extras(survey.class).needs_cards);
    if is_hopeless || !survey.needs.iter().all(is_curable) {
        return None;
    }
    let most = |&(name, amount): &(&str, u64)| {
        u64::try_from(survey.most_of(name, node)).ok().filter(|&most| most > 0).map(|most| most.min(amount))
    };
    let offer: Offer = asked.iter().map(most).collect::<Option<_>>()?;
    offer.iter().zip(asked).any(|(&most, &(_, amount))| most < amount).then_some(offer)
}
