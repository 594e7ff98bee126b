//! Meets a target by relocations and swaps, while the overloads and moves that persist get dearer.

use fastrand::Rng;
use smallvec::{SmallVec, smallvec};

use super::pieces::{Bins, LANES, NOWHERE, Piece, Region, bins_in};
use super::targets::Target;
use crate::budget::Budget;

/// Prices are in typical bins of overload: of any move, and at first of one beyond the cap.
const MOVE_PRICE: f32 = 0.01;
const EXCESS_MOVE_PRICE: f32 = 0.2;
const WEIGHT_GROWTH: f32 = 2.0;
const EXCESS_GROWTH: f32 = 1.4;
/// After this many raises for each open bin, the logarithms of all weights shrink to this share.
const RAISES_PER_BIN: usize = 6;
const WEIGHT_KEPT: f32 = 0.6;
/// A step tries at most this many pieces.
const TRIES: usize = 5;
const MANY_BINS: u32 = 16;

/// Pieces, each with its next bin.
type Steps = SmallVec<[(usize, usize); 2]>;

struct Search<'s, 'a> {
    region: &'s mut Region<'a>,
    target: Target,
    rng: &'s mut Rng,
    /// By dimension, the weight at which a typical bin is worth one.
    worth: Vec<f32>,
    /// By bin and dimension.
    weights: Vec<f32>,
    excess_move_price: f32,
    /// By piece, the bins where it has waited for a move that waited for its own.
    barred: Vec<Bins>,
    /// The harm at the start, which may not grow.
    harm: i128,
    work: u64,
}

/// Returns whether the region now meets the target, in an order of moves that room allows.
pub(super) fn meet(
    region: &mut Region,
    target: &Target,
    work: u64,
    rng: &mut Rng,
    budget: &mut Budget,
) -> bool {
    let typical = |dim: usize| {
        bins_in(target.open).map(|bin| region.room(bin)[dim]).sum::<f32>() / target.open.count_ones() as f32
    };
    let worth: Vec<f32> = (0..region.dims).map(|dim| 1.0 / typical(dim).max(1.0)).collect();
    let mut search = Search {
        weights: worth.repeat(region.nodes.len()),
        barred: vec![0; region.pieces.len()],
        harm: region.harm(),
        excess_move_price: EXCESS_MOVE_PRICE,
        work: 0,
        target: *target,
        worth,
        region,
        rng,
    };
    let stop = budget.left().saturating_sub(work);
    if !search.start() {
        budget.spend(search.work);
        return false;
    }
    let mut raises = 0;
    while budget.spend(std::mem::take(&mut search.work)) && budget.left() > stop {
        let Some(trouble) = search.trouble() else {
            let Some(stuck) = search.deadlocked() else { return true };
            if !search.divert(stuck) {
                return false;
            }
            continue;
        };
        if let Some(steps) = search.best_steps(trouble) {
            steps.into_iter().for_each(|(at, to)| search.region.put(at, to));
            continue;
        }
        search.raise(trouble);
        raises += 1;
        if raises % (RAISES_PER_BIN * (1 + target.open.count_ones() as usize)) == 0 {
            search.fade();
        }
    }
    false
}

impl Search<'_, '_> {
    /// Empties the closed bins, brings pieces back to reopened ones, and lets one in.
    fn start(&mut self) -> bool {
        let (region, open) = (&mut *self.region, self.target.open);
        let reopened = open & !region.used();
        let is_in = |bins: Bins, bin: usize| bin != NOWHERE && bins >> bin & 1 == 1;
        let must_move =
            |&at: &usize| is_in(!open, region.pieces[at].bin) || is_in(reopened, region.pieces[at].home);
        let mut homeless: Vec<usize> = (0..region.pieces.len()).filter(must_move).collect();
        let volume = |at: usize| {
            region.size(at).iter().zip(&self.worth).map(|(size, worth)| size * worth).sum::<f32>()
        };
        let volumes: Vec<f32> = (0..region.pieces.len()).map(volume).collect();
        let volume = |at: usize| volumes[at];
        if self.target.admits {
            let some = (0..3).filter_map(|_| self.rng.choice(&region.members[NOWHERE]).copied());
            let tier = |at: usize| region.pieces[at].worth.map(|worth| worth.0);
            let newcomer = some.min_by_key(|&at| (tier(at), volume(at).to_bits()));
            // Any number of pods of lower priority are worth giving up for it.
            let lower: Vec<usize> = (0..region.pieces.len())
                .filter(|&at| newcomer.is_some_and(|it| tier(at) > tier(it)))
                .collect();
            homeless.extend(newcomer);
            lower.into_iter().for_each(|at| region.put(at, NOWHERE));
        }
        homeless.sort_by_cached_key(|&at| {
            (!is_in(reopened, region.pieces[at].home), !(volume(at) * (1.0 + self.rng.f32())).to_bits())
        });
        homeless.iter().for_each(|&at| region.put(at, NOWHERE));
        self.work += 20 * region.pieces.len() as u64;
        homeless.into_iter().all(|at| self.insert(at)) && self.region.harm() <= self.harm
    }

    fn reach(&self, at: usize) -> Bins {
        self.region.pieces[at].reach & self.target.open & !self.barred[at]
    }

    /// Whether it is away from a home that it could return to.
    fn is_exile(&self, at: usize) -> bool {
        let piece = &self.region.pieces[at];
        piece.moves_to(piece.bin) > 0 && self.reach(at) >> piece.home & 1 == 1
    }

    /// Gives a piece whose move is deadlocked another bin: that of its like, or any.
    fn divert(&mut self, at: usize) -> bool {
        let piece = self.region.pieces[at];
        let is_alike = |&other: &usize| {
            let theirs = &self.region.pieces[other];
            theirs.class == piece.class && theirs.bin != piece.bin && theirs.moves_to(theirs.bin) > 0
        };
        let likes: SmallVec<[usize; 8]> = (0..self.region.pieces.len()).filter(is_alike).collect();
        if let Some(other) = self.rng.choice(likes).filter(|_| self.rng.bool()) {
            self.region.put(at, self.region.pieces[other].bin);
            self.region.put(other, piece.bin);
            return true;
        }
        self.barred[at] = 1 << piece.bin;
        self.insert(at) && self.region.harm() <= self.harm
    }

    /// Puts the piece where it does least harm, and then costs least.
    fn insert(&mut self, at: usize) -> bool {
        let (piece, mut best) = (self.region.pieces[at], None);
        for to in bins_in(self.reach(at)) {
            let harm = if piece.has_laws { self.region.harm_after(&[(at, to)]).max(self.harm) } else { 0 };
            let price = self.price(to, Some(at), None) - self.price(to, None, None)
                + EXCESS_MOVE_PRICE * (piece.moves_to(to) as f32 + self.rng.f32());
            if best.is_none_or(|(least, _)| (harm, price) < least) {
                best = Some(((harm, price), to));
            }
            self.work += if piece.has_laws { 100 } else { 20 };
        }
        best.map(|(_, to)| self.region.put(at, to)).is_some()
    }

    /// What the bin's overload would cost, were one piece to come and one to go.
    #[inline(always)]
    fn price(&self, bin: usize, coming: Option<usize>, going: Option<usize>) -> f32 {
        let (region, mut prices) = (&*self.region, [0.0; LANES]);
        for first in (0..region.dims).step_by(LANES) {
            let lanes = |amounts: &[f32]| amounts[first..].first_chunk().copied().unwrap_or([0.0; LANES]);
            let size = |piece: Option<usize>| piece.map_or([0.0; LANES], |at| lanes(region.size(at)));
            let (slack, weights) = (lanes(region.slack(bin)), lanes(&self.weights[bin * region.dims..]));
            let (coming, going) = (size(coming), size(going));
            for lane in 0..LANES {
                let excess = coming[lane] - going[lane] - slack[lane];
                prices[lane] += if excess > 0.0 { excess } else { 0.0 } * weights[lane];
            }
        }
        (prices[0] + prices[2]) + (prices[1] + prices[3])
    }

    /// The moves that taking the piece to the bin would add.
    #[inline(always)]
    fn moves_to(&self, at: usize, to: usize) -> i32 {
        let piece = &self.region.pieces[at];
        piece.moves_to(to) - piece.moves_to(piece.bin)
    }

    #[inline(always)]
    fn price_of_moves(&self, more: i32) -> f32 {
        let excess = |moves: i32| (moves - self.target.most_moves).max(0);
        let moves = self.region.moves;
        MOVE_PRICE * more as f32 + self.excess_move_price * (excess(moves + more) - excess(moves)) as f32
    }

    /// One of the overloaded bins, or [`NOWHERE`] for too many moves.
    fn trouble(&mut self) -> Option<usize> {
        let region = &*self.region;
        let overloaded =
            bins_in(self.target.open).filter(|&bin| region.slack(bin).iter().any(|&slack| slack < 0.0));
        let all: SmallVec<[usize; 16]> =
            overloaded.chain((region.moves > self.target.most_moves).then_some(NOWHERE)).collect();
        self.work += 50 + 4 * region.nodes.len() as u64;
        self.rng.choice(all)
    }

    /// The relocation or swap, of a few pieces that have a part in the trouble, that lowers the price most.
    fn best_steps(&mut self, trouble: usize) -> Option<Steps> {
        let mut suspects: SmallVec<[usize; 32]> = match trouble {
            NOWHERE => (0..self.region.pieces.len()).filter(|&at| self.is_exile(at)).collect(),
            bin => self.region.members[bin].iter().copied().collect(),
        };
        self.rng.shuffle(&mut suspects);
        let mut best = (-1e-5, None);
        for &at in suspects.iter().take(TRIES) {
            let piece @ Piece { bin: from, .. } = self.region.pieces[at];
            let present = self.price(from, None, None);
            let alone = self.price(from, None, Some(at)) - present;
            let bins = if trouble == NOWHERE { 1 << piece.home } else { self.reach(at) & !(1 << from) };
            for to in bins_in(self.sample(bins, piece.home)) {
                let (there, own) = (self.price(to, None, None), self.moves_to(at, to));
                let change = alone + self.price(to, Some(at), None) - there + self.price_of_moves(own);
                self.offer(&mut best, change, || smallvec![(at, to)]);
                for nth in 0..self.region.members[to].len() {
                    let other = self.region.members[to][nth];
                    let change = self.price_of_moves(own + self.moves_to(other, from))
                        + (self.price(from, Some(other), Some(at)) - present - there);
                    if change < best.0 && self.reach(other) >> from & 1 == 1 {
                        let change = change + self.price(to, Some(at), Some(other));
                        self.offer(&mut best, change, || smallvec![(at, to), (other, from)]);
                    }
                }
                self.work += 8 * (2 + self.region.members[to].len() as u64);
            }
            // A pending pod may leave its place to an equal.
            for _ in (0..4).take_while(|_| piece.worth.is_some()) {
                let Some(&other) = self.rng.choice(&self.region.members[NOWHERE]) else { break };
                let bins = if self.region.pieces[other].worth == piece.worth { self.reach(other) } else { 0 };
                for to in bins_in(bins) {
                    let going = (to == from).then_some(at);
                    let change = self.price(to, Some(other), going) - self.price(to, None, going) + alone;
                    self.offer(&mut best, change, || smallvec![(at, NOWHERE), (other, to)]);
                    self.work += 20;
                }
            }
        }
        best.1
    }

    /// About half of many bins, and the home in any case.
    fn sample(&mut self, bins: Bins, home: usize) -> Bins {
        let home = (1 as Bins).checked_shl(home as u32).unwrap_or(0);
        if bins.count_ones() > MANY_BINS { bins & (self.rng.u64(..) | home) } else { bins }
    }

    #[inline]
    fn offer(&mut self, best: &mut (f32, Option<Steps>), change: f32, steps: impl FnOnce() -> Steps) {
        if change < best.0 {
            let steps = steps();
            let has_laws = steps.iter().any(|step| self.region.pieces[step.0].has_laws);
            self.work += 150 * u64::from(has_laws);
            if !has_laws || self.region.harm_after(&steps) <= self.harm {
                *best = (change, Some(steps));
            }
        }
    }

    fn raise(&mut self, trouble: usize) {
        if trouble == NOWHERE {
            self.excess_move_price *= EXCESS_GROWTH;
            return;
        }
        let weights = &mut self.weights[trouble * self.region.dims..];
        let lacking = weights.iter_mut().zip(self.region.slack(trouble)).filter(|(_, slack)| **slack < 0.0);
        lacking.for_each(|(weight, _)| *weight = (*weight * WEIGHT_GROWTH).min(1e12));
    }

    fn fade(&mut self) {
        let faded = |weight: f32, base: f32| base * (weight / base).powf(WEIGHT_KEPT);
        self.weights
            .iter_mut()
            .zip(self.worth.iter().cycle())
            .for_each(|(weight, &worth)| *weight = faded(*weight, worth));
        self.excess_move_price = faded(self.excess_move_price.min(1e12), EXCESS_MOVE_PRICE);
        self.work += 20 * self.weights.len() as u64;
    }

    /// A piece whose move waits for room that only waiting moves would leave.
    fn deadlocked(&mut self) -> Option<usize> {
        let region = &*self.region;
        let (dims, mut slack) = (region.dims, region.slack.clone());
        let shift = |slack: &mut [f32], at: usize, bin: usize, sign: f32| {
            slack
                .iter_mut()
                .skip(bin * dims)
                .zip(region.size(at))
                .for_each(|(slack, size)| *slack += sign * size);
        };
        let mut waiting = Vec::new();
        for (at, piece) in region.pieces.iter().enumerate().filter(|(_, piece)| piece.bin != piece.home) {
            shift(&mut slack, at, piece.bin, 1.0);
            shift(&mut slack, at, piece.home, -1.0);
            waiting.extend((piece.home != NOWHERE).then_some(at));
        }
        loop {
            let count = waiting.len();
            self.work += 30 * count as u64;
            // The moves out of closed bins unblock nothing, so they come last.
            waiting.retain(|&at| {
                let Piece { bin, home, .. } = region.pieces[at];
                let fits = region
                    .size(at)
                    .iter()
                    .zip(&slack[bin * dims..])
                    .all(|(size, slack)| size <= slack || *size == 0.0);
                let is_last = self.target.open >> home & 1 == 0;
                if fits && !is_last {
                    shift(&mut slack, at, bin, -1.0);
                    shift(&mut slack, at, home, 1.0);
                }
                !(fits || is_last)
            });
            if waiting.len() == count {
                return self.rng.choice(waiting);
            }
        }
    }
}
