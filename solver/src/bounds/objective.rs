//! The least number of nodes, price or peak load at which some pods can be housed.

use rustc_hash::FxHashMap;

use crate::forms::cards::MILLION;
use crate::forms::dims::SLOTS;
use crate::forms::tally::{Cell, Law, TallyId};
use crate::relax::{Demand, Families, Family, Lot, Reaches, Supply};
use crate::state::Counters;
use crate::tables::masks::MaskId;

/// The least total price of nodes that hold the lots and what `start` has counted. If `is_available`,
/// it holds only for plans that meet every preference.
pub(crate) fn least_price(
    start: &Counters,
    price: impl Fn(usize) -> u64,
    lots: &[Lot],
    is_available: bool,
) -> u128 {
    let problem = start.problem;
    // DaemonSet and mirror pods take room without making a node count as used.
    let lots = lots.iter().filter(|lot| !problem.profile(lot.class).belongs_to_node);
    let lots = lots.map(|&lot| if is_available { lot.preferred(problem) } else { lot });
    let families = Families::new(problem, &Reaches::new(problem), lots.clone());
    let opened = families.list.iter().zip(families.sort(lots)).map(|(family, lots)| {
        let nodes = || family.nodes.iter().map(|&node| node as usize);
        let closed_price = |node: usize| (!start.used.contains(node)).then(|| price(node));
        let priced = nodes().map(|node| (node as u32, closed_price(node).map(|price| price as f64)));
        let mut demand = Demand::of(problem, &families, family, &lots);
        demand.spread_over(1, nodes_for_large_pods(start, family, &lots));
        demand.spread_over(1, super::clique::nodes_for_rivals(start, family, &lots));
        nodes_apart(start, &lots, is_available, |lot, nodes| {
            demand.spread_over(families.within(lot.reach), nodes)
        });
        let poured = Supply::new(problem, &families, family, &start.free, priced).cover(&demand).least_price;
        // Some node must be opened even for a trickle.
        let cheapest = nodes().filter_map(closed_price).min().filter(|_| poured > 0.0).unwrap_or(0);
        (poured.ceil() as u128).max(cheapest.into())
    });
    opened.sum::<u128>() + start.used.iter().map(|node| u128::from(price(node))).sum::<u128>()
}

/// The nodes needed because only so many of some pods fit on any one.
fn nodes_for_large_pods(start: &Counters, family: &Family, lots: &[Lot]) -> u64 {
    const MOST_PER_NODE: usize = 8;
    let problem = start.problem;
    let by_size = (0..problem.dims.len()).filter(|&dim| dim != SLOTS).flat_map(|dim| {
        let most_free =
            family.nodes.iter().map(|&node| start.free.get(node as usize, dim)).max().unwrap_or(0);
        // A pod of which exactly `k` fit takes at least a `k`th of a node, as far as such pods go.
        let mut pods = [0u64; MOST_PER_NODE + 1];
        for lot in lots {
            let amount = problem.demand(lot.class)[dim];
            if amount > most_free / (MOST_PER_NODE as i64 + 1) && amount > 0 {
                pods[((most_free / amount).max(0) as usize).min(MOST_PER_NODE)] += u64::from(lot.count);
            }
        }
        (1..=MOST_PER_NODE).map(move |fitting| pods[..=fitting].iter().sum::<u64>().div_ceil(fitting as u64))
    });
    by_size.max().unwrap_or(0)
}

/// Tells, for lots whose laws keep them apart, how many nodes in reach they need. Soft laws count if `is_available`.
pub(crate) fn nodes_apart(
    counters: &Counters,
    lots: &[Lot],
    is_available: bool,
    mut need: impl FnMut(&Lot, u64),
) {
    let problem = counters.problem;
    // By tally and reach, the pods so far.
    let mut earlier = FxHashMap::<(TallyId, u32), u64>::default();
    for lot in lots.iter().filter(|_| !problem.tallies.is_empty()) {
        for &part in problem.profile(lot.class).parts.iter().filter(|part| part.is_owner && part.is_member) {
            let tally = &problem.tallies[part.tally];
            let is_counted = || {
                tally.nodes == MaskId(lot.reach)
                    || problem.reach(lot.class).is_subset(&problem.masks[tally.nodes])
            };
            if !(tally.is_hard() || is_available)
                || matches!(tally.law, Law::Near | Law::Span(_))
                || !is_counted()
            {
                continue;
            }
            let pods = earlier.entry((part.tally, lot.reach)).or_default();
            *pods += u64::from(lot.count);
            let nodes = match tally.law {
                // Until every domain has a member, none holds more than the skew.
                Law::Even { max_skew, domains } => {
                    let lacking = domains.saturating_sub(counters.tallies[part.tally].occupied());
                    let is_alone = !problem.moves_pods && problem.pending_members(part.tally) == [lot.class];
                    pods.div_ceil(max_skew.max(1).into()).min(if is_alone { lacking.into() } else { 0 })
                }
                law => pods.div_ceil(Cell::default().room(law, part).max(1).into()),
            };
            need(lot, nodes);
        }
    }
}

/// No plan that places the lots has a lower peak load, in millionths.
pub(super) fn least_peak(start: &Counters, lots: &[Lot]) -> u64 {
    let problem = start.problem;
    let families = Families::new(problem, &Reaches::new(problem), lots.iter().copied());
    let mut peak = start.peak_load();
    for (family, lots) in families.list.iter().zip(families.sort(lots.iter().copied())) {
        for dim in (0..problem.dims.len()).filter(|&dim| problem.is_load(dim)) {
            let amounts = |&node: &u32| {
                (problem.capacity.get(node as usize, dim) as f64, start.free.get(node as usize, dim) as f64)
            };
            let offering = || family.nodes.iter().map(amounts).filter(|&(capacity, _)| capacity > 0.0);
            let taken: f64 = offering().map(|(capacity, free)| capacity - free).sum();
            let sizes =
                || lots.iter().map(|lot| (problem.demand(lot.class)[dim] as f64, f64::from(lot.count)));
            let added: f64 = sizes().map(|(amount, count)| amount * count).sum();
            let mean = (taken + added) / offering().map(|node| node.0).sum::<f64>().max(1.0);
            let largest = sizes().map(|lot| lot.0).fold(0.0, f64::max);
            let alone = offering().map(|(capacity, free)| 1.0 - (free - largest) / capacity);
            let least = mean.max(alone.reduce(f64::min).unwrap_or(0.0));
            peak = peak.max((least * MILLION as f64 - 1e-3).round() as u64);
        }
    }
    peak
}
