//! Lowers the price of a shard's open bins by trading some for none or for cheaper ones.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::trades::{BinTrades, Trade};
use crate::budget::Budget;
use crate::tables::id::NONE;

/// The work for a first try at a trade. Failures raise it, and successes lower it again.
const FIRST_TRY: u64 = 1_500_000;

/// `prices` holds `None` for bins that stay used whatever happens. Stops once `enough` is saved.
pub(crate) fn shrink(layout: &mut Layout, prices: &[Option<u64>], enough: u128, budget: &mut Budget) {
    let bin_trades = BinTrades::new(layout, prices);
    let mut failures: FxHashMap<u64, u32> = FxHashMap::default();
    let (mut saved, mut setbacks) = (0, 0u32);
    while saved < enough && budget.spend(layout.insert_work() * 20) {
        let trades = bin_trades.list(layout);
        let failed = |trade: &Trade| failures.get(&trade.key).copied().unwrap_or(0);
        let merit = |trade: &&Trade| (Reverse(failed(trade)), trade.saving > 0, trade.merit);
        let Some(trade) = trades.iter().max_by_key(merit) else { return };
        let work = if trades.len() == 1 { u64::MAX } else { FIRST_TRY << (setbacks / 2).min(20) };
        if attempt(layout, trade, work, budget) {
            (saved, setbacks) = (saved + trade.saving as u128, setbacks.saturating_sub(1));
            for (bin, price) in prices.iter().enumerate().filter_map(|(bin, price)| Some((bin, (*price)?))) {
                if layout.is_open(bin) && layout.pieces_in(bin).is_empty() {
                    layout.set_open(bin, false);
                    saved += u128::from(price);
                }
            }
        } else {
            *failures.entry(trade.key).or_default() += 1;
            setbacks += 1;
        }
    }
}

fn attempt(layout: &mut Layout, trade: &Trade, work: u64, budget: &mut Budget) -> bool {
    layout.relax_weights(0.0);
    trade.switch(layout, true);
    let mut homeless: Vec<u32> = trade.close.iter().flat_map(|&bin| layout.pieces_in(bin)).copied().collect();
    homeless.sort_by_cached_key(|&piece| Reverse(layout.volume(layout.size(piece)).to_bits()));
    homeless.iter().for_each(|&piece| layout.put(piece, NONE));
    budget.spend(layout.insert_work() * homeless.len() as u64);
    let is_done = homeless.iter().all(|&piece| layout.insert(piece))
        && layout.repair(budget, work)
        && is_calm(layout, budget);
    if is_done {
        layout.commit();
    } else {
        budget.spend(layout.roll_back());
        trade.switch(layout, false);
    }
    is_done
}

/// Whether the pieces that moved only to make room are few beside those whose home closed.
pub(super) fn is_calm(layout: &mut Layout, budget: &mut Budget) -> bool {
    layout.homes.is_none() || {
        budget.spend(layout.send_home());
        layout.has_few_displaced()
    }
}
