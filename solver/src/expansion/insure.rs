//! The cheapest nodes to add so that every loss is survived.

use std::cmp::Reverse;
use std::time::Instant;

use super::catalogue::Catalogue;
use super::estimate::{Estimate, Estimated};
use super::needs::Needs;
use super::yard::{Added, Counts, Yard};
use crate::budget::Budget;
use crate::error::Error;
use crate::model::Cluster;
use crate::options::Options;
use crate::relax::Lot;
use crate::survival::{Drill, Loss, Scenario, survive};

/// One estimate covers so many of the worst scenarios.
const SCENARIOS: usize = 8;
const ROUNDS: usize = 24;
/// Nodes are given back one at a time, for as long as the clusters tried hold this many pods in all.
const PRUNING_PODS: usize = 4_000_000;

#[derive(Clone, Debug, Default)]
pub struct Insurance {
    /// As they turn out with the added nodes, which may be lost like any others.
    pub scenarios: Vec<Scenario>,
    pub added: Vec<Added>,
    pub cost: u64,
    /// If every scenario is survived: no nodes that achieve this cost less.
    pub least_cost: u64,
}

/// Leaves the nodes that it buys in `cluster`. It buys none for pods that no new node would take.
pub fn insure(
    cluster: &mut Cluster,
    catalogue: &Catalogue,
    loss: &Loss,
    options: &Options,
) -> Result<Insurance, Error> {
    let clock = Budget::new(options, Instant::now());
    let options = &Options { time_limit: None, ..options.clone() };
    Yard::with(cluster, catalogue, |yard| {
        let judge = |yard: &mut Yard, counts: &[u32]| {
            yard.stock(counts)?;
            let scenarios = survive(yard.cluster, loss, options)?;
            Ok::<_, Error>((
                scenarios.iter().map(|it| it.displaced - it.placed + it.preempted.len()).sum::<usize>(),
                scenarios,
            ))
        };
        let (mut counts, mut least) = (yard.none(), 0);
        let (mut missing, mut scenarios) = judge(yard, &counts)?;
        let (mut wanted, mut latest) = (counts.clone(), scenarios.clone());
        for round in (0..ROUNDS).take_while(|_| !clock.is_cut_short()) {
            if missing == 0 {
                break;
            }
            let estimated = estimate(yard, &wanted, loss, &latest, options, round == 0)?;
            least = if round == 0 { estimated.least } else { least };
            if round > 0 && estimated.counts == yard.none() {
                break;
            }
            let grown: Counts =
                wanted.iter().zip(&estimated.counts).map(|(a, b)| a.saturating_add(*b)).collect();
            wanted = yard.within_limits(&wanted, &grown);
            let now;
            (now, latest) = judge(yard, &wanted)?;
            if now < missing {
                (counts, missing, scenarios) = (wanted.clone(), now, latest.clone());
            }
        }
        let mut dearest: Vec<usize> = (0..counts.len()).filter(|&offer| counts[offer] > 0).collect();
        dearest.sort_by_key(|&offer| Reverse(yard.price(offer)));
        let mut tries = PRUNING_PODS / (yard.cluster.pods.len() * scenarios.len().clamp(1, SCENARIOS)).max(1);
        for offer in dearest {
            while counts[offer] > 0 && tries > 0 && yard.price_of(&counts) > least && !clock.is_cut_short() {
                (counts[offer], tries) = (counts[offer] - 1, tries - 1);
                let (now, latest) = judge(yard, &counts)?;
                if now > missing {
                    counts[offer] += 1;
                    break;
                }
                (missing, scenarios) = (now, latest);
            }
        }
        yard.stock(&counts)?;
        let narrow = |price: u128| u64::try_from(price).unwrap_or(u64::MAX);
        let cost = yard.price_of(&counts);
        Ok(Insurance {
            scenarios,
            added: yard.added.clone(),
            cost: narrow(cost),
            least_cost: narrow(if missing == 0 { least.min(cost) } else { 0 }),
        })
    })
}

/// What the worst scenarios need beyond the nodes that are bought: for all their displaced pods, which
/// gives a bound, or else for those that find no place, beside the others as they are.
fn estimate(
    yard: &mut Yard,
    bought: &[u32],
    loss: &Loss,
    scenarios: &[Scenario],
    options: &Options,
    is_whole: bool,
) -> Result<Estimated, Error> {
    yard.stock(&bought.iter().map(|count| count + 1).collect::<Counts>())?;
    let samples: Vec<Added> =
        yard.added.chunk_by(|a, b| a.offer == b.offer).filter_map(|copies| copies.last().cloned()).collect();
    let mut worst: Vec<&Scenario> = scenarios.iter().filter(|scenario| !scenario.survives()).collect();
    worst.sort_by_key(|scenario| Reverse(scenario.displaced - scenario.placed + scenario.preempted.len()));
    let (cluster, mut estimate) = (&*yard.cluster, Estimate::new(yard, bought, &samples, std::iter::empty()));
    let (problem, all) = (Drill::compile(cluster, options)?, loss.scenarios(cluster));
    let goals = crate::goals::Goals::of_plan(cluster, &problem, options);
    let mut drill = Drill::new(cluster, &problem, &goals);
    for (_, lost) in
        worst.into_iter().take(SCENARIOS).filter_map(|scenario| all.iter().find(|it| it.0 == scenario.name))
    {
        drill.with_loss(lost, |drill, displaced, alive| {
            let lots = |pods: &[_]| {
                Lot::merged(pods.iter().map(|&pod| Lot::new(&problem, problem.class_of(pod), 1)).collect())
            };
            if is_whole {
                return estimate.require(&Needs {
                    counters: &drill.state.counters,
                    lots: &lots(displaced),
                    nodes: alive,
                    is_wishful: false,
                });
            }
            let (mut existing, mut for_sale) = (alive.clone(), alive.clone());
            samples.iter().for_each(|sample| existing.remove(sample.node.index()));
            for_sale.subtract(&existing);
            let mut left = drill.rehouse(displaced.to_vec(), &existing);
            left.retain(|&pod| for_sale.iter().any(|node| drill.state.counters.allows(pod, node)));
            estimate.require(&Needs {
                counters: &drill.state.counters,
                lots: &lots(&left),
                nodes: &for_sale,
                is_wishful: true,
            });
        });
    }
    Ok(estimate.solve())
}
