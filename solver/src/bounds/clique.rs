//! The nodes needed by pods of which no two fit on one.

use std::cmp::Reverse;

use crate::relax::{Family, Lot};
use crate::state::Counters;

/// The largest lots are compared pair by pair.
const MOST_LOTS: usize = 1000;
/// The greedy choice starts anew from other lots until it has looked at so many pairs.
const PAIRS: usize = 3_000_000;

/// Zero where it could not beat the sum of the sizes.
pub(super) fn nodes_for_rivals(start: &Counters, family: &Family, lots: &[Lot]) -> u64 {
    let problem = start.problem;
    let most_free = |dim| family.nodes.iter().map(|&node| start.free.get(node as usize, dim)).max();
    let room: Vec<i64> = (0..problem.dims.len()).map(|dim| most_free(dim).unwrap_or(0).max(0)).collect();
    let clash = |a: &Lot, b: &Lot| {
        let sizes = problem.demand(a.class).iter().zip(problem.demand(b.class));
        sizes.zip(&room).any(|((&a, &b), &room)| a > 0 && b > 0 && a > room - b.min(room))
    };
    // Of two that clash, one is more than half a node.
    let large: u64 = lots.iter().filter(|lot| clash(lot, lot)).map(|lot| u64::from(lot.count)).sum();
    let filled = |dim: usize| {
        let sizes = lots.iter().map(|lot| problem.demand(lot.class)[dim] as f64 * f64::from(lot.count));
        sizes.sum::<f64>() / room[dim].max(1) as f64
    };
    if large == 0 || (0..room.len()).any(|dim| filled(dim) > large as f64) {
        return 0;
    }
    let (mut lots, scale) = (lots.to_vec(), room.iter().map(|&room| room as f64).collect::<Vec<_>>());
    lots.sort_by_cached_key(|lot| Reverse((clash(lot, lot), problem.bulk(lot.class, &scale).to_bits())));
    lots.truncate(MOST_LOTS);
    let weights: Vec<u64> =
        lots.iter().map(|lot| if clash(lot, lot) { lot.count.into() } else { 1 }).collect();
    let partners_of =
        |at: usize| (0..lots.len()).filter(|&other| other != at && !clash(&lots[at], &lots[other])).collect();
    let partners: Vec<Vec<usize>> = (0..lots.len()).map(partners_of).collect();
    let firsts = (0..lots.len()).map(Some).take(PAIRS / lots.len().pow(2));
    [None].into_iter().chain(firsts).map(|first| independent(&partners, &weights, first)).max().unwrap_or(0)
}

/// The weight of a set without partners in it. It takes next what rules out least for its own weight.
fn independent(partners: &[Vec<usize>], weights: &[u64], mut first: Option<usize>) -> u64 {
    let mut losses: Vec<u64> = partners.iter().map(|all| all.iter().map(|&at| weights[at]).sum()).collect();
    let (mut is_open, mut total) = (vec![true; weights.len()], 0);
    loop {
        let open = (0..weights.len()).filter(|&at| is_open[at]);
        let cheapest = || open.min_by_key(|&at| (losses[at] as f64 / weights[at] as f64).to_bits());
        let Some(chosen) = first.take().or_else(cheapest) else { return total };
        total += weights[chosen];
        for &gone in partners[chosen].iter().chain([&chosen]) {
            if std::mem::take(&mut is_open[gone]) {
                partners[gone].iter().for_each(|&at| losses[at] -= weights[gone]);
            }
        }
    }
}
