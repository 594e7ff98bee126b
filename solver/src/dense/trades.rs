//! Which bins to give up, and which to open in their place.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};

use super::layout::{Homes, Layout};
use crate::relax::Blends;
use crate::tables::id::NONE;
use crate::tables::node_set::NodeSet;

/// Trades are formed from this many kinds of open bin and of closed bin.
const KINDS: usize = 12;
/// How many of the most used reaches are checked for room before a trade is tried.
const WATCHED_REACHES: usize = 12;

type Bins = SmallVec<[usize; 2]>;

pub(super) struct Trade {
    pub(super) close: Bins,
    open: Bins,
    pub(super) saving: i128,
    /// Greater if it leaves more room to spare where room is scarcest.
    pub(super) merit: u32,
    /// Equal for trades of like bins.
    pub(super) key: u64,
}

impl Trade {
    /// Opens and closes the bins, or takes that back. No piece moves.
    pub(super) fn switch(&self, layout: &mut Layout, is_made: bool) {
        self.close.iter().for_each(|&bin| layout.set_open(bin, !is_made));
        self.open.iter().for_each(|&bin| layout.set_open(bin, is_made));
    }
}

/// What does not change while bins are traded.
pub(super) struct BinTrades<'a> {
    prices: &'a [Option<u64>],
    /// By bin, a number that is equal for like bins.
    kinds: Vec<u64>,
    /// Sets of bins, each with what the pieces confined to it take.
    confined: Vec<(NodeSet, Vec<f64>)>,
    /// By bin. Like the demands, they end with blends.
    rooms: Vec<Vec<f64>>,
}

impl<'a> BinTrades<'a> {
    /// Opens the bins that are used in any case.
    pub(super) fn new(layout: &mut Layout, prices: &'a [Option<u64>]) -> Self {
        (0..prices.len()).filter(|&bin| prices[bin].is_none()).for_each(|bin| layout.set_open(bin, true));
        let shard = layout.shard;
        let (dims, room) = (shard.dims.len(), |bin: usize, dim: usize| f64::from(shard.room(bin)[dim]));
        let blends = Blends::new(shard.bins(), dims, room);
        let mut demands = vec![vec![0.0; dims + blends.len()]; shard.reaches.len()];
        for item in layout.pieces().iter().filter(|piece| piece.bin != NONE).map(|piece| piece.item as usize)
        {
            blends.add(
                &mut demands[shard.items[item].reach as usize],
                |dim| shard.size(item)[dim].into(),
                1.0,
            );
        }
        let mut busiest: Vec<usize> = (0..demands.len()).collect();
        busiest.sort_by(|&a, &b| demands[b][0].total_cmp(&demands[a][0]));
        let sets = busiest.iter().take(WATCHED_REACHES).map(|&reach| shard.reaches[reach].clone());
        let confined: Vec<_> = (sets.chain([NodeSet::all(shard.bins())]))
            .map(|set| {
                let inside: Vec<_> =
                    (0..demands.len()).filter(|&reach| shard.reaches[reach].is_subset(&set)).collect();
                let total = |dim: usize| inside.iter().map(|&reach| demands[reach][dim]).sum::<f64>();
                (set, (0..dims + blends.len()).map(total).collect())
            })
            .collect();
        let kind = |bin: usize| {
            let room: SmallVec<[u32; 8]> = shard.room(bin).iter().map(|room| room.to_bits() >> 19).collect();
            let sets = confined.iter().fold(0u32, |bits, (set, _)| bits << 1 | u32::from(set.contains(bin)));
            FxBuildHasher.hash_one((room, sets, prices[bin]))
        };
        let rooms = (0..shard.bins()).map(|bin| blends.of(dims, |dim| room(bin, dim)).to_vec()).collect();
        Self { prices, rooms, kinds: (0..shard.bins()).map(kind).collect(), confined }
    }

    /// Every trade that leaves enough room in total, and saves money or else gains room.
    pub(super) fn list(&self, layout: &mut Layout) -> Vec<Trade> {
        let shard = layout.shard;
        let room_in = |set: &NodeSet, dim: usize, bins: &Bins| {
            bins.iter().filter(|&&bin| set.contains(bin)).map(|&bin| self.rooms[bin][dim]).sum::<f64>()
        };
        let mut rows = Vec::new();
        for (set, demand) in &self.confined {
            let mut rooms = vec![0.0; demand.len()];
            for bin in set.iter().filter(|&bin| layout.is_open(bin)) {
                rooms.iter_mut().zip(&self.rooms[bin]).for_each(|(sum, room)| *sum += room);
            }
            rows.extend(
                (0..demand.len())
                    .filter(|&dim| demand[dim] > 0.0)
                    .map(|dim| (set, dim, demand[dim], rooms[dim])),
            );
        }
        let margin = |close: &Bins, open: &Bins| {
            let after = |&(set, dim, need, room): &(_, _, f64, f64)| {
                (room - room_in(set, dim, close) + room_in(set, dim, open)) / need - 1.0
            };
            (rows.iter().map(after).fold(f64::INFINITY, f64::min) + 1e-9) as f32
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
            // Each further bin in a trade means more pieces to seat, so it must be worth a part of a bin.
            let merit =
                (1.0 + margin - 0.1 * (close.len() + open.len()) as f32 / shard.bins() as f32).to_bits();
            (margin >= needed).then(|| Trade { close: close.clone(), open: open.clone(), saving, merit, key })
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
                let ease = (1.0 - layout.lopsidedness(layout.slack(bin)) / room.max(1e-9)).max(0.01);
                let residents = at_home.count() as f32 + 4.0;
                let burden = match layout.homes {
                    None => room - slack,
                    Some(Homes::FewestMoves) => residents * ease,
                    Some(Homes::FewestBins) => ease.powi(4) / residents.sqrt().sqrt(),
                };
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
