//! Consolidation that may buy nodes to replace dearer ones.

use super::Expansion;
use super::catalogue::Catalogue;
use super::yard::Yard;
use crate::error::Error;
use crate::forms::cards::MILLION;
use crate::model::{Cluster, NodeId};
use crate::options::{Goal, Objective, Options, Rebalance};
use crate::outcome::{Level, Outcome, Plan};
use crate::rebalance::{self, rebalance};
use crate::tables::node_set::NodeSet;
use crate::verify::verify;

/// Consolidates by price, and leaves the nodes that it buys in `cluster`. They must exist before the first move.
pub fn replace(
    cluster: &mut Cluster,
    catalogue: &Catalogue,
    options: &Options,
    wanted: &Rebalance,
) -> Result<Expansion, Error> {
    if wanted.goal != Goal::Consolidate || !wanted.drain.is_empty() {
        return Err(Error::Options("only a consolidation that names no nodes to drain can buy nodes".into()));
    }
    if let Some(unpriced) = catalogue.offers.iter().find(|offer| offer.node.price.is_none()) {
        return Err(Error::Options(format!("the node type {} has no price", unpriced.node.name)));
    }
    let time_limit = options.time_limit.map(|limit| limit / 2);
    let options = &Options { objective: Objective::Cost, time_limit, ..options.clone() };
    Yard::with(cluster, catalogue, |yard| {
        let dearest = yard.cluster.nodes.iter().filter_map(|node| node.price).max().unwrap_or(MILLION as u64);
        yard.cluster.nodes.iter_mut().for_each(|node| node.price = node.price.or(Some(dearest)));
        yard.stock_samples()?;
        let (shortlist, pinned) =
            rebalance::with_movable(yard.cluster, options, wanted, |counters, lots| {
                let price = |node: usize| (node, counters.cluster.nodes[node].price.unwrap_or(0));
                let (pinned, free): (Vec<_>, Vec<_>) =
                    (0..yard.nodes).map(price).partition(|it| counters.used.contains(it.0));
                let nodes = NodeSet::all(counters.problem.nodes);
                (
                    yard.shortlist(counters, lots, &nodes, &free),
                    pinned.iter().map(|it| u128::from(it.1)).sum::<u128>(),
                )
            })?;
        yard.stock(&shortlist.counts)?;
        let mut outcome = rebalance(yard.cluster, options, wanted)?;
        let (_, ids) = yard.keep(outcome.plan.moves.iter().map(|step| step.to))?;
        outcome.plan.moves.iter_mut().for_each(|step| step.to = ids[step.to.index()]);
        let is_own = |node: &NodeId| node.index() < yard.nodes;
        outcome.rebalanced.iter_mut().for_each(|gain| gain.freed.retain(is_own));
        // Empty candidates make a spread stricter than it is, and fewer domains can break `minDomains`.
        let has_spread = yard.cluster.templates.iter().any(|template| !template.spec.spread.is_empty());
        let is_valid = verify(yard.cluster, &outcome.plan, &options.guards)?.is_empty();
        if !is_valid || has_spread || outcome.plan == Plan::default() {
            let (added, counts) =
                (yard.added.clone(), yard.keep(yard.added.clone().iter().map(|added| added.node))?.0);
            yard.stock(&yard.none())?;
            let without = rebalance(yard.cluster, options, wanted)?;
            let rank = |outcome: &Outcome| (outcome.cost, outcome.plan.moves.len());
            if !is_valid
                || added.is_empty() && outcome.plan == Plan::default()
                || rank(&without) <= rank(&outcome)
            {
                outcome = without;
            } else {
                yard.stock(&counts)?;
            }
        }
        let least = u64::try_from(pinned + shortlist.estimated.least)
            .unwrap_or(u64::MAX)
            .min(outcome.cost.unwrap_or(0));
        (outcome.bounds.cost, outcome.bounds.nodes_used) = (Some(least), 0);
        outcome.availability = None;
        let proven = |&(level, is_proven): &(Level, bool)| {
            (level, if level == Level::Objective { outcome.cost == Some(least) } else { is_proven })
        };
        outcome.set_levels(outcome.levels.iter().map(proven).collect());
        Ok(Expansion { outcome, added: yard.added.clone() })
    })
}
