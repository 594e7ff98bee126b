//! The cheapest nodes to add so that every pending pod fits.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::Expansion;
use super::catalogue::Catalogue;
use super::needs::Needs;
use super::shortlist::Shortlist;
use super::yard::{Counts, Yard};
use crate::error::Error;
use crate::forms::Scope;
use crate::model::{Cluster, PodId, Spread, Template};
use crate::options::{Effort, Objective, Options};
use crate::outcome::{Binding, Level, Outcome};
use crate::problem::Problem;
use crate::relax::Lot;
use crate::solve::{plan, resume};
use crate::state::Counters;
use crate::tables::node_set::NodeSet;

/// So many times the candidates grow without letting in a pod, since a gang needs them all at once.
const FRUITLESS_ROUNDS: usize = 3;
/// Below this many nodes, luck with the last one decides between quick plans.
const FEW_NODES: u32 = 20;

/// Plans `cluster` with as cheap a set of new nodes as the search finds, and leaves those in it.
///
/// The outcome's cost, and the bound on it, are those of the added nodes alone.
pub fn expand(cluster: &mut Cluster, catalogue: &Catalogue, options: &Options) -> Result<Expansion, Error> {
    let prices: Vec<_> = cluster.nodes.iter_mut().map(|node| node.price.replace(0)).collect();
    let options = Options { objective: Objective::Cost, buys: true, ..options.clone() };
    let expansion =
        Yard::with(cluster, catalogue, |yard| Buyer { yard, options, started: Instant::now() }.buy());
    cluster.nodes.iter_mut().zip(prices).for_each(|(node, price)| node.price = price);
    expansion
}

/// A plan that is valid with just these nodes added, and uses them all.
struct Purchase {
    counts: Counts,
    outcome: Outcome,
}

struct Buyer<'y, 'a> {
    yard: &'y mut Yard<'a>,
    options: Options,
    started: Instant,
}

impl Buyer<'_, '_> {
    fn buy(mut self) -> Result<Expansion, Error> {
        let alone = plan(self.yard.cluster, &self.quick())?;
        let pending: Vec<PodId> = self.yard.cluster.pending().collect();
        let (mut best, mut most_placed, mut least) = (None, pending.len(), None);
        if !alone.unplaced.is_empty() {
            let (Shortlist { estimated, counts, others }, placeable) = self.shortlist(&pending, true)?;
            (most_placed, least) = (placeable, Some(estimated.least));
            let is_best =
                |it: &Purchase| it.outcome.plan.bindings.len() == placeable && unmet(&it.outcome) == 0;
            if estimated.is_exact {
                best = Some(self.attempt(&estimated.counts, false, &self.for_share(0.2))?);
            }
            if !best.as_ref().is_some_and(is_best) {
                let grown = self.grow(&estimated.counts, counts, placeable)?;
                let mut lists: Vec<Counts> = [grown].into_iter().chain(others).collect();
                lists.dedup();
                for (counts, is_lenient) in self.promising(lists)? {
                    let found = self.attempt(&counts, is_lenient, &self.for_share(0.7))?;
                    best = best.into_iter().chain([found]).min_by_key(|it| self.rank(it));
                }
            }
        }
        let Purchase { counts, mut outcome } =
            best.map_or_else(|| self.attempt(&self.yard.none(), false, &self.for_share(1.0)), Ok)?;
        let (placed, price) = (outcome.plan.bindings.len(), self.yard.price_of(&counts));
        let least = match least.filter(|_| placed == most_placed) {
            _ if price == 0 => 0,
            Some(least) => least,
            None => self.least_price(&outcome.plan.bindings)?,
        };
        self.yard.stock(&counts)?;
        let least = u64::try_from(least.min(price)).unwrap_or(u64::MAX);
        (outcome.bounds.cost, outcome.bounds.placed) = (Some(least), most_placed.max(placed));
        (outcome.bounds.nodes_used, outcome.bounds.maximized) = (outcome.nodes_used_before, None);
        let over = outcome.cost.unwrap_or(0).saturating_sub(least);
        outcome.availability.iter_mut().for_each(|report| report.cost_at_most = over);
        let proven = |&(level, is_proven): &(Level, bool)| match level {
            Level::Placed => (level, placed >= most_placed),
            Level::Objective => (level, over == 0),
            _ => (level, is_proven),
        };
        outcome.set_levels(outcome.levels.iter().map(proven).collect());
        Ok(Expansion { outcome, added: self.yard.added.clone() })
    }

    fn quick(&self) -> Options {
        Options { effort: Effort::Fast, time_limit: None, ilp: false, ..self.options.clone() }
    }

    /// The options with this share of the time that is left.
    fn for_share(&self, share: f64) -> Options {
        let left = self.options.time_limit.map(|limit| limit.saturating_sub(self.started.elapsed()));
        Options { time_limit: left.map(|left| left.mul_f64(share)), ..self.options.clone() }
    }

    /// The variant whose quick plan is the best, or all of them for a small purchase.
    fn promising(&mut self, lists: Vec<Counts>) -> Result<Vec<(Counts, bool)>, Error> {
        let variants: Vec<_> = lists.into_iter().flat_map(|counts| self.variants(counts)).collect();
        let mut tried = Vec::new();
        for (counts, is_lenient) in variants {
            let found = self.attempt(&counts, is_lenient, &self.quick())?;
            tried.push((self.rank(&found), found.counts, (counts, is_lenient)));
        }
        tried.sort_by(|a, b| a.0.cmp(&b.0));
        let is_small = tried.first().is_none_or(|best| best.1.iter().sum::<u32>() < FEW_NODES);
        Ok(tried.into_iter().map(|it| it.2).take(if is_small { usize::MAX } else { 1 }).collect())
    }

    /// Measures one sample of each offer against some of the pending pods.
    fn measure<T>(
        &mut self,
        pods: &[PodId],
        task: impl FnOnce(&Yard, &Counters, Vec<Lot>) -> T,
    ) -> Result<T, Error> {
        self.yard.stock_samples()?;
        let problem = Problem::new(self.yard.cluster, Scope::of(&self.options))?;
        let counters = Counters::new(self.yard.cluster, &problem);
        let lots = pods
            .iter()
            .filter(|&&pod| counters.veto(pod).is_none())
            .map(|&pod| Lot::new(&problem, problem.class_of(pod), 1));
        Ok(task(self.yard, &counters, Lot::merged(lots.collect())))
    }

    /// Also returns how many of the pods some node could take.
    fn shortlist(&mut self, pods: &[PodId], uses_own_nodes: bool) -> Result<(Shortlist, usize), Error> {
        self.measure(pods, |yard, counters, lots| {
            let all = counters.problem.nodes;
            let nodes = NodeSet::of(all, if uses_own_nodes { 0 } else { yard.nodes }..all);
            let needs = Needs { counters, lots: &lots, nodes: &nodes, is_wishful: false };
            let placeable =
                lots.iter().filter(|&&lot| !needs.takers(lot).is_empty()).map(|lot| lot.count as usize).sum();
            (yard.shortlist(counters, &lots, &nodes, &[]), placeable)
        })
    }

    fn least_price(&mut self, bindings: &[Binding]) -> Result<u128, Error> {
        self.measure(&bindings.iter().map(|step| step.pod).collect::<Vec<_>>(), |yard, counters, lots| {
            let nodes = &NodeSet::all(counters.problem.nodes);
            yard.estimate(&Needs { counters, lots: &lots, nodes, is_wishful: false }, &[]).least
        })
    }

    /// Adds candidates for the pods that a quick plan leaves out, for as long as that helps.
    fn grow(&mut self, first: &[u32], mut counts: Counts, placeable: usize) -> Result<Counts, Error> {
        let (mut best, mut fruitless) = ((0, counts.clone()), 0);
        loop {
            self.yard.stock(&counts)?;
            let outcome = plan(self.yard.cluster, &self.quick())?;
            let waiting: Vec<PodId> = outcome.unplaced.into_iter().flat_map(|group| group.pods).collect();
            let has_gang = waiting.iter().any(|&pod| self.yard.cluster.template_of(pod).gang.is_some());
            match outcome.plan.bindings.len() {
                placed if placed > best.0 => (best, fruitless) = ((placed, counts.clone()), 0),
                _ => fruitless += if has_gang { 1 } else { FRUITLESS_ROUNDS },
            }
            if best.0 >= placeable || fruitless > FRUITLESS_ROUNDS || self.is_cut_short() {
                return Ok(best.1);
            }
            let more = self.shortlist(&waiting, false)?.0.counts;
            let wanted: Counts =
                counts.iter().zip(more).map(|(count, more)| count.saturating_add(more)).collect();
            counts = self.yard.within_limits(first, &wanted);
        }
    }

    fn is_cut_short(&self) -> bool {
        crate::budget::Budget::new(&self.options, self.started).is_cut_short()
    }

    /// A candidate counts as a domain of a spread even while it is empty, and one that is not bought
    /// is none. So the search also runs without new zones, and without the spread over hosts.
    fn variants(&self, counts: Counts) -> Vec<(Counts, bool)> {
        let cluster = &*self.yard.cluster;
        let rules = cluster.pending().flat_map(|pod| &cluster.template_of(pod).spec.spread);
        let keys: std::collections::BTreeSet<_> =
            rules.map(|rule| (is_by_host(rule), &rule.topology_key)).collect();
        let mut known = counts.clone();
        for (count, offer) in
            known.iter_mut().zip(&self.yard.catalogue.offers).filter(|(count, _)| **count > 0)
        {
            let is_new = |&(is_by_host, key): &(bool, &crate::model::Text)| {
                !is_by_host
                    && cluster.nodes[..self.yard.nodes]
                        .iter()
                        .all(|node| node.labels.get(key) != offer.node.labels.get(key))
            };
            *count *= u32::from(!keys.iter().any(is_new));
        }
        let has_fewer_zones = known != counts && known.iter().any(|&count| count > 0);
        let lenient = keys.iter().any(|key| key.0).then(|| (counts.clone(), true));
        [(counts, false)]
            .into_iter()
            .chain(has_fewer_zones.then_some((known, false)))
            .chain(lenient)
            .collect()
    }

    /// Searches among the candidates, and then plans on those that it chose.
    fn attempt(
        &mut self,
        candidates: &[u32],
        is_lenient: bool,
        options: &Options,
    ) -> Result<Purchase, Error> {
        self.yard.stock(candidates)?;
        let templates = is_lenient.then(|| without_host_spread(&mut self.yard.cluster.templates));
        let outcome = plan(self.yard.cluster, options);
        if let Some(templates) = templates {
            self.yard.cluster.templates = templates;
        }
        let (mut outcome, mut is_final) = (outcome?, !is_lenient);
        loop {
            let offered = self.yard.added.len();
            let (counts, ids) = self.yard.keep(outcome.plan.bindings.iter().map(|step| step.node))?;
            if is_final && self.yard.added.len() == offered {
                return Ok(Purchase { counts, outcome });
            }
            let kept = outcome
                .plan
                .bindings
                .iter()
                .map(|step| Binding { node: ids[step.node.index()], ..step.clone() });
            let (kept, timings) = (kept.collect::<Vec<_>>(), outcome.timings);
            outcome = match std::mem::replace(&mut is_final, true) {
                true => resume(self.yard.cluster, &self.quick(), &kept)?,
                false => {
                    plan(self.yard.cluster, &Options { time_limit: None, ilp: false, ..options.clone() })?
                }
            };
            outcome.timings = timings;
        }
    }

    /// Lower is better, as in the score.
    fn rank(&self, purchase: &Purchase) -> impl Ord + use<> {
        let mut placed = BTreeMap::<i32, usize>::new();
        for step in &purchase.outcome.plan.bindings {
            *placed.entry(self.yard.cluster.template_of(step.pod).spec.priority).or_default() += 1;
        }
        let placed: Vec<_> = placed.into_iter().rev().collect();
        (
            Reverse((purchase.outcome.maximized, placed)),
            unmet(&purchase.outcome),
            self.yard.price_of(&purchase.counts),
        )
    }
}

fn unmet(outcome: &Outcome) -> usize {
    outcome.availability.as_ref().map_or(0, |report| report.unmet)
}

fn is_by_host(rule: &Spread) -> bool {
    *rule.topology_key == *super::yard::HOSTNAME
}

/// Returns the templates as they were.
fn without_host_spread(templates: &mut [Template]) -> Vec<Template> {
    let before = templates.to_vec();
    for template in templates.iter_mut().filter(|template| template.spec.spread.iter().any(is_by_host)) {
        Arc::make_mut(&mut template.spec).spread.retain(|rule| !is_by_host(rule));
    }
    before
}
