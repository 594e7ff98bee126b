//! Lowers the price of a shard's open bins by trading some for none or for cheaper ones.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::layout::Layout;
use crate::problem::NONE;
use crate::search::Budget;
use crate::tables::node_set::NodeSet;

/// Trades are formed from this many kinds of open bin and of closed bin.
const KINDS: usize = 12;
/// How many of the most used reaches are checked for room before a trade is tried.
const WATCHED_REACHES: usize = 12;
/// The work for a first try at a trade. Each failure doubles it.
const FIRST_TRY: u64 = 1_500_000;

const DISPLACED_PERCENT: usize = 18;
const DISPLACED_ANYWAY: usize = 4;

type Bins = SmallVec<[usize; 2]>;

struct Trade {
    close: Bins,
    open: Bins,
    saving: i128,
    /// The smallest share by which room would still exceed demand.
    margin: f32,
    /// Equal for trades of like bins.
    key: u64,
}

/// `prices` holds `None` for bins that stay used whatever happens. Stops once `enough` is saved.
pub(crate) fn shrink(layout: &mut Layout, prices: &[Option<u64>], enough: u128, budget: &mut Budget) {
    (0..prices.len()).filter(|&bin| prices[bin].is_none()).for_each(|bin| layout.set_open(bin, true));
    let market = Market::new(layout, prices);
    let mut failures: FxHashMap<u64, u32> = FxHashMap::default();
    let mut saved = 0;
    while saved < enough && budget.spend(layout.insert_work() * 20) {
        let trades = market.trades(layout);
        let failed = |trade: &Trade| failures.get(&trade.key).copied().unwrap_or(0);
        let merit = |trade: &&Trade| (Reverse(failed(trade)), trade.saving > 0, trade.margin.to_bits());
        let Some(trade) = trades.iter().max_by_key(merit) else { return };
        let work = if trades.len() == 1 { u64::MAX } else { FIRST_TRY << failed(trade).min(20) };
        if attempt(layout, trade, work, budget) {
            saved += trade.saving as u128;
            for (bin, price) in prices.iter().enumerate().filter_map(|(bin, price)| Some((bin, (*price)?))) {
                if layout.is_open(bin) && layout.pieces_in(bin).is_empty() {
                    layout.set_open(bin, false);
                    saved += u128::from(price);
                }
            }
        } else {
            *failures.entry(trade.key).or_default() += 1;
        }
    }
}

fn attempt(layout: &mut Layout, trade: &Trade, work: u64, budget: &mut Budget) -> bool {
    let switch = |layout: &mut Layout, is_done: bool| {
        trade.close.iter().for_each(|&bin| layout.set_open(bin, !is_done));
        trade.open.iter().for_each(|&bin| layout.set_open(bin, is_done));
    };
    layout.relax_weights(0.0);
    switch(layout, true);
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
        switch(layout, false);
    }
    is_done
}

/// Whether the pieces that moved only to make room are few beside those whose home closed.
fn is_calm(layout: &mut Layout, budget: &mut Budget) -> bool {
    layout.move_price == 0.0 || {
        budget.spend(layout.send_home());
        let (displaced, evacuated) = layout.away_from_home();
        displaced <= (evacuated * DISPLACED_PERCENT / 100).max(DISPLACED_ANYWAY)
    }
}

/// What does not change while bins are traded.
struct Market<'a> {
    prices: &'a [Option<u64>],
    /// By bin, a number that is equal for like bins.
    kinds: Vec<u64>,
    /// Sets of bins, each with what the pieces confined to it take.
    confined: Vec<(NodeSet, Vec<f32>)>,
}

impl<'a> Market<'a> {
    fn new(layout: &Layout, prices: &'a [Option<u64>]) -> Self {
        let shard = layout.shard;
        let mut demands = vec![vec![0.0f64; shard.dims.len()]; shard.reaches.len()];
        for piece in layout.pieces().iter().filter(|piece| piece.bin != NONE) {
            let demand = &mut demands[shard.items[piece.item as usize].reach as usize];
            demand
                .iter_mut()
                .zip(shard.size(piece.item as usize))
                .for_each(|(sum, &size)| *sum += f64::from(size));
        }
        let mut busiest: Vec<usize> = (0..demands.len()).collect();
        busiest.sort_by(|&a, &b| demands[b][0].total_cmp(&demands[a][0]));
        let sets = busiest.iter().take(WATCHED_REACHES).map(|&reach| shard.reaches[reach].clone());
        let confined: Vec<_> = (sets.chain([NodeSet::all(shard.bins())]))
            .map(|set| {
                let inside: Vec<_> =
                    (0..demands.len()).filter(|&reach| shard.reaches[reach].is_subset(&set)).collect();
                let total = |dim: usize| inside.iter().map(|&reach| demands[reach][dim]).sum::<f64>() as f32;
                (set, (0..shard.dims.len()).map(total).collect())
            })
            .collect();
        let kind = |bin: usize| {
            let room: SmallVec<[u32; 8]> = shard.room(bin).iter().map(|room| room.to_bits() >> 19).collect();
            let sets = confined.iter().fold(0u32, |bits, (set, _)| bits << 1 | u32::from(set.contains(bin)));
            FxBuildHasher.hash_one((room, sets, prices[bin]))
        };
        Self { prices, kinds: (0..shard.bins()).map(kind).collect(), confined }
    }

    /// Every trade that leaves enough room in total, and saves money or else gains room.
    fn trades(&self, layout: &mut Layout) -> Vec<Trade> {
        let shard = layout.shard;
        let room_in = |set: &NodeSet, dim: usize, bins: &mut dyn Iterator<Item = usize>| {
            bins.filter(|&bin| set.contains(bin)).map(|bin| f64::from(shard.room(bin)[dim])).sum::<f64>()
        };
        let rows = self
            .confined
            .iter()
            .flat_map(|(set, demand)| demand.iter().enumerate().map(move |(dim, &need)| (set, dim, need)));
        let rows: Vec<_> = (rows.filter(|row| row.2 > 0.0))
            .map(|(set, dim, need)| {
                (
                    set,
                    dim,
                    f64::from(need),
                    room_in(set, dim, &mut set.iter().filter(|&bin| layout.is_open(bin))),
                )
            })
            .collect();
        let margin = |close: &Bins, open: &Bins| {
            let margins = rows.iter().map(|&(set, dim, need, room)| {
                (room - room_in(set, dim, &mut close.iter().copied())
                    + room_in(set, dim, &mut open.iter().copied()))
                    / need
                    - 1.0
            });
            (margins.fold(f64::INFINITY, f64::min) + 2e-7) as f32
        };
        let present = margin(&Bins::new(), &Bins::new());
        let price =
            |bins: &Bins| bins.iter().map(|&bin| i128::from(self.prices[bin].unwrap_or(0))).sum::<i128>();
        let (open, closed) = (self.choices(layout, true), self.choices(layout, false));
        let pairs = open
            .iter()
            .filter(|close| !close.is_empty())
            .flat_map(|close| closed.iter().map(move |open| (close, open)));
        let trade = |(close, open): (&Bins, &Bins)| {
            let saving = price(close) - price(open);
            let is_simple = close.len() + open.len() <= if saving == 0 { 2 } else { 3 }
                && (close.len() == 1 || !open.is_empty());
            let margin = (saving >= 0 && is_simple).then(|| margin(close, open))?;
            let needed = if saving > 0 { 0.0 } else { present.max(0.0) + 0.1 / shard.bins() as f32 };
            let kinds = |bins: &Bins| bins.iter().map(|&bin| self.kinds[bin]).collect::<SmallVec<[u64; 2]>>();
            let key = FxBuildHasher.hash_one((kinds(close), kinds(open)));
            (margin >= needed).then(|| Trade {
                close: close.clone(),
                open: open.clone(),
                saving,
                margin,
                key,
            })
        };
        pairs.filter_map(trade).collect()
    }

    /// No bin, and the best one or two of a few kinds. Open bins are best when lightly loaded.
    fn choices(&self, layout: &mut Layout, is_open: bool) -> Vec<Bins> {
        let mut bins: Vec<(f32, usize)> = Vec::new();
        for bin in (0..self.prices.len()).filter(|&bin| self.prices[bin].is_some()) {
            if layout.is_open(bin) == is_open {
                let (room, slack) = (layout.volume(layout.shard.room(bin)), layout.volume(layout.slack(bin)));
                let at_home = layout
                    .pieces_in(bin)
                    .iter()
                    .filter(|&&piece| layout.pieces()[piece as usize].home as usize == bin);
                let burden = if layout.move_price > 0.0 { at_home.count() as f32 } else { room - slack };
                bins.push((if is_open { burden } else { -room } * (1.0 + 0.2 * layout.rng.f32()), bin));
            }
        }
        bins.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut kinds: Vec<Bins> = Vec::new();
        for (_, bin) in bins {
            match kinds.iter().position(|kind| self.kinds[kind[0]] == self.kinds[bin]) {
                Some(kind) if kinds[kind].len() < 2 => kinds[kind].push(bin),
                None if kinds.len() < KINDS => kinds.push(smallvec![bin]),
                _ => {}
            }
        }
        let mut choices = vec![Bins::new()];
        for (at, kind) in kinds.iter().enumerate() {
            choices.push(smallvec![kind[0]]);
            choices.extend(
                kind[1..]
                    .iter()
                    .chain(kinds[..at].iter().take(3).map(|other| &other[0]))
                    .map(|&other| smallvec![kind[0], other]),
            );
        }
        choices
    }
}
