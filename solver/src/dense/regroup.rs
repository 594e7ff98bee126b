//! Consolidation in one stroke: closes many bins, and refills the rest around the pods that stay.
//!
//! Closing bins one at a time spends its few moves of residents wherever it first gets stuck. Here
//! they go to the residents that leave their bins most lopsided, before anything is refilled.

use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::layout::Layout;
use super::trades::{BinTrades, Trade};
use super::{Shard, fill, shrink};
use crate::budget::Budget;
use crate::tables::id::NONE;
use crate::tables::node_set::NodeSet;

/// With fewer trades in sight, trying them one by one is as good.
const FEWEST_TRADES: usize = 6;

/// Every piece must be at home. Finds, by bisection, how many of the best trades can be made at once.
pub(crate) fn regroup(layout: &mut Layout, prices: &[Option<u64>], budget: &mut Budget) {
    let bin_trades = BinTrades::new(layout, prices);
    let mut trades: Vec<Trade> = Vec::new();
    let mut outlook = layout.clone();
    while budget.spend(layout.insert_work() * 20) {
        let savings = bin_trades.list(&mut outlook).into_iter().filter(|trade| trade.saving > 0);
        let Some(trade) = savings.max_by_key(|trade| trade.merit) else { break };
        trade.switch(&mut outlook, true);
        trades.push(trade);
    }
    if trades.len() < FEWEST_TRADES {
        return;
    }
    let (mut best, mut possible, mut impossible) = (None, 0, trades.len() + 1);
    while impossible - possible > 1 && budget.spend(0) {
        let count = possible.midpoint(impossible);
        let mut trial = layout.clone();
        trades[..count].iter().for_each(|trade| trade.switch(&mut trial, true));
        if refill(&mut trial, budget) {
            (best, possible) = (Some(trial), count);
        } else {
            impossible = count;
        }
    }
    if let Some(best) = best {
        *layout = best;
        layout.commit();
    }
}

fn refill(layout: &mut Layout, budget: &mut Budget) -> bool {
    let (open, closed): (Vec<usize>, Vec<usize>) =
        (0..layout.shard.bins()).partition(|&bin| layout.is_open(bin));
    let mut pool: Vec<u32> = closed.iter().flat_map(|&bin| layout.pieces_in(bin)).copied().collect();
    pool.iter().for_each(|&piece| layout.put(piece, NONE));
    // The rest is left for repair.
    let allowance = layout.most_displaced() * 85 / 100;
    pool.extend(displace(layout, &open, allowance));

    let mut bins = open;
    bins.sort_by_cached_key(|&bin| {
        let slack = layout.slack(bin);
        !(layout.lopsidedness(slack) / layout.volume(slack).max(1e-9)).to_bits()
    });
    let (shard, mut waiting) = remainder(layout, &bins, &pool);
    let room = |dim: usize| (0..shard.bins()).map(|bin| shard.room(bin)[dim]).sum::<f32>().max(1.0);
    let pressure: Vec<f32> =
        shard.demand().iter().enumerate().map(|(dim, demand)| demand / room(dim)).collect();
    for run in fill::fill(layout.level, &shard, &pressure, 0.0).runs {
        let pieces = &mut waiting[run.item as usize];
        pieces
            .drain(pieces.len() - run.count as usize..)
            .for_each(|piece| layout.put(piece, bins[run.bin as usize] as u32));
    }
    budget.spend(pool.len() as u64 * 1000);
    let work = budget.left() / 6;
    waiting.into_iter().flatten().all(|piece| layout.insert(piece))
        && layout.repair(budget, work)
        && shrink::is_calm(layout, budget)
}

/// Takes out the residents whose leaving does most to even out the free space of their bins.
fn displace(layout: &mut Layout, open: &[usize], allowance: usize) -> Vec<u32> {
    let best_in = |layout: &Layout, bin: usize| {
        let relief = |&piece: &u32| {
            let after: SmallVec<[f32; 8]> =
                layout.slack(bin).iter().zip(layout.size(piece)).map(|(slack, size)| slack + size).collect();
            let relief = layout.lopsidedness(layout.slack(bin)) - layout.lopsidedness(&after);
            (relief > 0.0).then_some((relief.to_bits(), piece, bin))
        };
        layout.pieces_in(bin).iter().filter_map(relief).max()
    };
    let mut offers: BinaryHeap<_> = open.iter().filter_map(|&bin| best_in(layout, bin)).collect();
    let mut displaced = Vec::new();
    while let Some((_, piece, bin)) = offers.pop().filter(|_| displaced.len() < allowance) {
        layout.put(piece, NONE);
        displaced.push(piece);
        offers.extend(best_in(layout, bin));
    }
    displaced
}

/// The pool and what is free in the bins as a shard of their own, with the pieces of each item.
fn remainder(layout: &Layout, bins: &[usize], pool: &[u32]) -> (Shard, Vec<Vec<u32>>) {
    let whole = layout.shard;
    let mut pieces = vec![Vec::new(); whole.items.len()];
    pool.iter().for_each(|&piece| pieces[layout.pieces()[piece as usize].item as usize].push(piece));
    let mut shard = Shard { caps: whole.caps.clone(), ..Shard::new(whole.dims.clone()) };
    for (at, pieces) in pieces.iter().enumerate().filter(|(_, pieces)| !pieces.is_empty()) {
        shard.items.push(super::Item { count: pieces.len() as u32, ..whole.items[at] });
        shard.sizes.extend(whole.size(at));
    }
    for &bin in bins {
        shard.rooms.extend(layout.slack(bin));
        shard.companies.push(layout.company(bin).clone());
    }
    let narrowed =
        |reach: &NodeSet| NodeSet::of(bins.len(), (0..bins.len()).filter(|&at| reach.contains(bins[at])));
    shard.reaches = whole.reaches.iter().map(narrowed).collect();
    pieces.retain(|pieces| !pieces.is_empty());
    (shard, pieces)
}
