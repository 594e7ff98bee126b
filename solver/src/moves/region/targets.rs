//! What to try for next in a region: cheaper open bins, one more pod, or fewer moves.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Terms;
use super::needs::{self, Row};
use super::pieces::{Bins, NOWHERE, Region, bins_in};
use crate::budget::Budget;
use crate::pack::Context;

/// A proposal draws so many sets for each bin, each at most so many bins from the last.
const DRAWS_PER_BIN: usize = 16;
const MOST_FLIPS: usize = 3;
const DRAW_WORK: u64 = 120;
/// After so many proposals in a row that came to nothing, there is taken to be none.
const PROPOSALS: usize = 64;
/// In bins of spare room: the most that saving a bin's price and a spare move are worth, what each
/// failed try takes off, and the highest temperature.
const BOLDNESS: f32 = 0.7;
const THRIFT: f32 = 0.5;
const STALENESS: f32 = 0.3;
const HEAT: f32 = 0.6;
const MOVES_TO_ADMIT: i32 = 12;

#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) open: Bins,
    pub(super) most_moves: i32,
    pub(super) admits: bool,
}

pub(super) type Key = (Bins, i32, bool);

impl Target {
    pub(super) fn key(&self) -> Key {
        (self.open, self.most_moves, self.admits)
    }
}

pub(super) struct Targets {
    /// The open bins are for it to choose.
    trades: bool,
    has_waiting: bool,
    open: Bins,
    usable: Bins,
    /// The bins that may be opened or closed.
    free: Vec<usize>,
    prices: Vec<i128>,
    /// By bin, the pieces that are at home there.
    natives: Vec<i32>,
    moves: i32,
    most_moves: i32,
    shares: Vec<Row>,
    /// So many of those rows are of amounts.
    amounts: usize,
}

impl Targets {
    pub(super) fn new(context: &Context, region: &Region, terms: &Terms, spare_moves: usize) -> Self {
        let bins = || bins_in(region.all());
        let is_drained = |bin: usize| terms.drained.iter().any(|node| node.index() == region.nodes[bin]);
        let closed = bins().filter(|&bin| is_drained(bin) && region.used() >> bin & 1 == 0);
        let usable = closed.fold(region.all(), |bins, bin| bins & !(1 << bin));
        let (amounts, places) = if terms.trades { needs::rows(region) } else { Default::default() };
        let mut natives = vec![0; NOWHERE + 1];
        region.pieces.iter().for_each(|piece| natives[piece.home] += 1);
        Self {
            trades: terms.trades,
            has_waiting: !region.members[NOWHERE].is_empty(),
            open: if terms.trades { region.used() } else { usable },
            usable,
            free: bins_in(region.all() & !region.pinned).collect(),
            prices: bins().map(|bin| context.goals.price(region.nodes[bin]).into()).collect(),
            natives,
            moves: region.moves,
            most_moves: region.moves + spare_moves.min(region.pieces.len()) as i32,
            amounts: amounts.len(),
            shares: [amounts, places].concat(),
        }
    }

    pub(super) fn propose(
        &self,
        failures: &FxHashMap<Key, u32>,
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Option<Target> {
        let same = Target { open: self.open, most_moves: self.moves - 1, admits: false };
        let fewer_moves = Some(same).filter(|_| self.evacuated(self.open) < self.moves);
        (0..PROPOSALS).take_while(|_| budget.spend(DRAW_WORK * self.draws() as u64)).find_map(|_| {
            match rng.u8(..4) {
                0 => fewer_moves
                    .filter(|it| rng.u32(..=failures.get(&it.key()).map_or(0, |tries| tries / 4)) == 0),
                1 if self.trades => self.trade(failures, rng),
                1 => fewer_moves,
                _ if !self.has_waiting => self.trades.then(|| self.trade(failures, rng)).flatten(),
                // A loose cap lets the search wander into moves that wait for one another.
                _ => Some(Target {
                    open: self.usable,
                    most_moves: self.most_moves.min(self.moves + rng.i32(0..MOVES_TO_ADMIT)),
                    admits: true,
                }),
            }
        })
    }

    /// Anneals the set of open bins towards one that is cheaper or as cheap, and likely to be met.
    fn trade(&self, failures: &FxHashMap<Key, u32>, rng: &mut Rng) -> Option<Target> {
        let (saves, is_sideways) = (rng.bool(), rng.u8(..8) == 0);
        let most_moves = if saves { self.most_moves } else { self.moves - i32::from(!is_sideways) };
        let bins = self.open.count_ones().max(1) as f32;
        let bin_price = bins_in(self.open).map(|bin| self.prices[bin]).sum::<i128>().max(1) as f32 / bins;
        let (boldness, thrift) = (BOLDNESS * rng.f32().powi(2), THRIFT * rng.f32());
        let judge = |choice: &Choice| {
            let (amounts, places) = choice.spare.split_at(self.amounts);
            let lacking: f32 = places.iter().map(|spare| (spare + 1e-4).min(0.0)).sum();
            let margin = bins * amounts.iter().copied().fold(f32::MAX, f32::min);
            let margin = if lacking < 0.0 { margin.min(0.0) + lacking } else { margin };
            let (spare_moves, lack) =
                ((most_moves - choice.evacuated) as f32, (i128::from(saves) - choice.saving).max(0) as f32);
            let target = Target { open: choice.open, most_moves, admits: false };
            let is_valid = margin >= -1e-4 && spare_moves >= 0.0 && lack == 0.0 && choice.open != self.open;
            let tries =
                is_valid.then(|| failures.get(&target.key())).flatten().map_or(0.0, |&tries| tries as f32);
            let merit =
                margin.min(3.0) + thrift * spare_moves.min(8.0) + boldness * choice.saving as f32 / bin_price
                    - STALENESS * tries;
            let fault = 2.0 * (-margin).max(0.0)
                + 0.5 * (-spare_moves).max(0.0)
                + 3.0 * lack / bin_price
                + if is_valid { 0.0 } else { 1.0 };
            (merit - fault, is_valid.then_some(target))
        };
        let spare =
            self.shares.iter().map(|shares| bins_in(self.open).map(|bin| shares[bin]).sum::<f32>() - 1.0);
        let mut choice = Choice {
            open: self.open,
            saving: 0,
            evacuated: self.evacuated(self.open),
            spare: spare.collect(),
        };
        let (mut present, mut best, heat) = (f32::MIN, None, HEAT * rng.f32());
        for draw in 0..self.draws() {
            let flips: SmallVec<[usize; 4]> =
                (0..rng.usize(1..=MOST_FLIPS)).filter_map(|_| rng.choice(&self.free).copied()).collect();
            flips.iter().for_each(|&bin| self.flip(&mut choice, bin));
            let (merit, target) = judge(&choice);
            if let Some(target) = target.filter(|_| best.is_none_or(|(most, _)| merit > most)) {
                best = Some((merit, target));
            }
            if merit >= present + heat * (1.0 - draw as f32 / self.draws() as f32) * rng.f32().ln() {
                present = merit;
            } else {
                flips.iter().for_each(|&bin| self.flip(&mut choice, bin));
            }
        }
        best.map(|(_, target)| target)
    }

    fn draws(&self) -> usize {
        if self.trades { DRAWS_PER_BIN * self.free.len() } else { 1 }
    }

    /// Opens the bin if it is closed, and closes it if it is open.
    fn flip(&self, choice: &mut Choice, bin: usize) {
        let sign = if choice.open >> bin & 1 == 1 { -1 } else { 1 };
        choice.open ^= 1 << bin;
        choice.saving -= i128::from(sign) * self.prices[bin];
        choice.evacuated -= sign * self.natives[bin];
        choice
            .spare
            .iter_mut()
            .zip(&self.shares)
            .for_each(|(spare, shares)| *spare += sign as f32 * shares[bin]);
    }

    fn evacuated(&self, open: Bins) -> i32 {
        self.free.iter().filter(|&&bin| open >> bin & 1 == 0).map(|&bin| self.natives[bin]).sum()
    }
}

/// A set of open bins, beside the present one.
struct Choice {
    open: Bins,
    saving: i128,
    /// The pieces whose home it closes.
    evacuated: i32,
    /// For each row of shares, the room to spare.
    spare: Vec<f32>,
}
