//! What to try for next in a region: cheaper open bins, one more pod, or fewer moves.

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::Terms;
use super::pieces::{Bins, NOWHERE, Region, bins_in};
use crate::budget::Budget;
use crate::pack::Context;
use crate::relax::Blends;

/// So many sets of bins are drawn for one proposal, each at most so many bins from the present one.
const DRAWS: usize = 400;
const MOST_FLIPS: usize = 7;
const DRAW_WORK: u64 = 40;
/// After so many proposals in a row that came to nothing, there is taken to be none.
const PROPOSALS: usize = 64;
const WATCHED_REACHES: usize = 6;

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
    /// For each busy reach and dimension: by bin, its room as a share of what is confined there.
    shares: Vec<Vec<f32>>,
}

impl Targets {
    pub(super) fn new(context: &Context, region: &Region, terms: &Terms, spare_moves: usize) -> Self {
        let bins = || bins_in(region.all());
        let is_drained = |bin: usize| terms.drained.iter().any(|node| node.index() == region.nodes[bin]);
        let closed = bins().filter(|&bin| is_drained(bin) && region.used() >> bin & 1 == 0);
        let usable = closed.fold(region.all(), |bins, bin| bins & !(1 << bin));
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
            shares: shares(region),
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
        (0..PROPOSALS).take_while(|_| budget.spend(DRAW_WORK * DRAWS as u64)).find_map(|_| {
            match rng.u8(..4) {
                0 => fewer_moves,
                1 if self.trades => self.trade(failures, rng),
                1 => fewer_moves,
                _ if !self.has_waiting => self.trades.then(|| self.trade(failures, rng)).flatten(),
                // A loose cap lets the search wander into moves that wait for one another.
                _ => Some(Target {
                    open: self.usable,
                    most_moves: self.most_moves.min(self.moves + rng.i32(0..12)),
                    admits: true,
                }),
            }
        })
    }

    /// Of some sets of bins near the present one, the least tried, and then the most promising.
    fn trade(&self, failures: &FxHashMap<Key, u32>, rng: &mut Rng) -> Option<Target> {
        let (saves, boldness, is_sideways) = (rng.bool(), rng.f32().powi(3), rng.u8(..8) == 0);
        let total = bins_in(self.open).map(|bin| self.prices[bin]).sum::<i128>().max(1) as f32;
        let draw = |_| {
            let flips =
                (0..rng.usize(1..=MOST_FLIPS)).map(|_| rng.choice(&self.free).map_or(0, |&bin| 1 << bin));
            let flips = flips.fold(0, |flips, bin| flips ^ bin);
            let saving: i128 = bins_in(flips)
                .map(|bin| if self.open >> bin & 1 == 1 { self.prices[bin] } else { -self.prices[bin] })
                .sum();
            let open = Some(self.open ^ flips)
                .filter(|_| flips != 0 && if saves { saving > 0 } else { saving == 0 })?;
            let most_moves = if saves { self.most_moves } else { self.moves - i32::from(!is_sideways) };
            let evacuated = Some(self.evacuated(open)).filter(|&evacuated| evacuated <= most_moves)?;
            let margin = Some(self.margin(open)).filter(|&margin| margin >= -1e-5)?;
            let target = Target { open, most_moves, admits: false };
            let spare_moves =
                (most_moves - evacuated).min(8) as f32 / self.natives.iter().sum::<i32>() as f32;
            let merit = margin + 4.0 * boldness * saving as f32 / total + spare_moves;
            Some((failures.get(&target.key()).copied().unwrap_or(0), -merit, target))
        };
        let best = (0..DRAWS).filter_map(draw).min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        best.map(|best| best.2)
    }

    fn evacuated(&self, open: Bins) -> i32 {
        self.free.iter().filter(|&&bin| open >> bin & 1 == 0).map(|&bin| self.natives[bin]).sum()
    }

    /// The room to spare where it is scarcest, as a share of the demand.
    fn margin(&self, open: Bins) -> f32 {
        let spare = self.shares.iter().map(|shares| bins_in(open).map(|bin| shares[bin]).sum::<f32>() - 1.0);
        spare.fold(1.0, f32::min)
    }
}

fn shares(region: &Region) -> Vec<Vec<f32>> {
    let (dims, room) = (region.dims, |bin: usize, dim: usize| f64::from(region.room(bin)[dim]));
    let blends = Blends::new(region.nodes.len(), dims, room);
    let rooms: Vec<_> = (0..region.nodes.len()).map(|bin| blends.of(dims, |dim| room(bin, dim))).collect();
    let placed = || region.pieces.iter().enumerate().filter(|(_, piece)| piece.bin != NOWHERE);
    let mut counts = FxHashMap::<Bins, usize>::default();
    placed().for_each(|(_, piece)| *counts.entry(piece.reach).or_default() += 1);
    let mut reaches: Vec<(usize, Bins)> = counts.into_iter().map(|(reach, count)| (count, reach)).collect();
    reaches.sort_unstable();
    let reaches = reaches.into_iter().rev().map(|it| it.1).filter(|&reach| reach != region.all());
    let mut shares = Vec::new();
    for reach in reaches.take(WATCHED_REACHES).chain([region.all()]) {
        let mut demand = vec![0.0; dims + blends.len()];
        for (at, _) in placed().filter(|(_, piece)| piece.reach & !reach == 0) {
            blends.add(&mut demand, |dim| region.size(at)[dim].into(), 1.0);
        }
        for (dim, &demand) in demand.iter().enumerate().filter(|&(_, &demand)| demand > 0.0) {
            let share =
                |bin: usize| if reach >> bin & 1 == 1 { (rooms[bin][dim] / demand) as f32 } else { 0.0 };
            shares.push((0..rooms.len()).map(share).collect());
        }
    }
    shares
}
