//! The search that rids a layout of overload.
//!
//! Overload is priced per bin and dimension. A step makes the relocation or swap that lowers the
//! total price most; when there is none, the overload that remains gets dearer (the breakout method).

use fearless_simd::{dispatch, f32x8, prelude::*};
use smallvec::SmallVec;

use super::{Layout, MOVE_PRICE, Piece};
use crate::budget::Budget;
use crate::dense::{LANES, with_dims};
use crate::tables::id::NONE;

/// A step compares a pod with at most this many others, so its cost does not grow with the shard.
const WINDOW: usize = 1024;
/// And tries at most this many of the bin's pods.
const TRIES: usize = 6;

const WEIGHT_GROWTH: f32 = 1.5;
/// After this many raises for each bin, all weights fade: their logarithms shrink to this share.
const RAISES_PER_BIN: usize = 3;
const WEIGHT_KEPT: f32 = 0.7;

/// A swap with the piece in a slot, or a relocation if the slot stands for a bin.
#[derive(Clone, Copy)]
struct Move {
    change: f32,
    piece: u32,
    slot: usize,
}

impl Layout<'_> {
    /// Searches until no bin is overloaded, or until `work` or the budget is spent.
    pub(crate) fn repair(&mut self, budget: &mut Budget, work: u64) -> bool {
        let dims = self.dims;
        let stop = budget.left().saturating_sub(work);
        let (bin_blocks, all_blocks) = (self.first_piece / LANES, self.rows.len() / (3 * dims + 1));
        let window = (all_blocks - bin_blocks).min(WINDOW / LANES);
        let mut exiles = self.exiles();
        while !self.overloaded.is_empty() {
            let bin = self.overloaded[self.rng.usize(..self.overloaded.len())] as usize;
            let mut best = Move { change: -1e-4 * self.bins[bin].price, piece: NONE, slot: 0 };
            let suspects = self.suspects(bin);
            for &piece in &suspects {
                let start = self.rng.usize(bin_blocks..=all_blocks - window);
                for blocks in [0..bin_blocks, start..start + window] {
                    self.scan(piece, blocks, &mut best);
                }
            }
            let mut spent = (60 + suspects.len() * (bin_blocks + window) * (1 + dims)) as u64;
            spent += match best.piece {
                NONE => self.raise_weights(bin),
                piece => {
                    let moved = [piece, self.target(best.slot).1.unwrap_or(piece)];
                    self.apply(best, bin) + exiles.as_mut().map_or(0, |exiles| self.limit(exiles, moved))
                }
            };
            if !budget.spend(spent) || budget.left() <= stop {
                break;
            }
        }
        self.overloaded.is_empty()
    }

    /// Forgets which overloads were stubborn.
    pub(crate) fn relax_weights(&mut self, keep: f32) {
        for bin in 0..self.bins.len() {
            let weights = &mut self.weights[bin * self.dims..][..self.dims];
            if weights != &self.worth[..] {
                for (weight, &worth) in weights.iter_mut().zip(&self.worth) {
                    *weight = (worth * (*weight / worth).powf(keep)).max(worth);
                }
                self.refresh(bin);
            }
        }
    }

    /// A few pieces of the bin, no two alike, that take some of what it lacks.
    #[inline]
    fn suspects(&mut self, bin: usize) -> SmallVec<[u32; TRIES]> {
        let mut suspects = SmallVec::<[u32; TRIES]>::new();
        let pieces = &self.bins[bin].pieces;
        let (before, after) = pieces.split_at(self.rng.usize(..=pieces.len()));
        for &piece in after.iter().chain(before) {
            let is_alike =
                |&other: &u32| self.pieces[other as usize].item == self.pieces[piece as usize].item;
            let helps =
                self.size(piece).iter().zip(self.slack(bin)).any(|(&size, &slack)| size > 0.0 && slack < 0.0);
            if helps && !suspects.iter().any(is_alike) {
                suspects.push(piece);
                if suspects.len() == TRIES {
                    break;
                }
            }
        }
        suspects
    }

    /// Improves on `best` by exchanging the piece with those in some blocks of slots.
    fn scan(&mut self, piece: u32, mut blocks: std::ops::Range<usize>, best: &mut Move) {
        let (dims, Piece { bin, home, .. }) = (self.dims, self.pieces[piece as usize]);
        let (size, from) = (self.size(piece), bin as usize);
        let own: SmallVec<[[f32; 3]; 12]> = (0..dims)
            .map(|dim| {
                [size[dim], self.slack[from * dims + dim] + size[dim], self.weights[from * dims + dim]]
            })
            .collect();
        let base = if home == bin { MOVE_PRICE } else { 0.0 } - self.bins[from].price;
        loop {
            let (rows, limit) =
                (&self.rows[blocks.start * (3 * dims + 1)..blocks.end * (3 * dims + 1)], best.change - base);
            let found = dispatch!(self.level, simd => with_dims!(dims, dims => first_cheaper(simd, rows, &own[..dims], limit)));
            let Some((skipped, changes)) = found else { return };
            blocks.start += skipped + 1;
            for (lane, change) in changes.into_iter().enumerate() {
                let candidate =
                    Move { change: change + base, piece, slot: (blocks.start - 1) * LANES + lane };
                if candidate.change < best.change && self.is_allowed(candidate, from) {
                    *best = candidate;
                }
            }
        }
    }

    /// The target bin, and the piece that comes back from it.
    #[inline]
    fn target(&self, slot: usize) -> (usize, Option<u32>) {
        match slot.checked_sub(self.first_piece) {
            Some(other) => (self.pieces[other].bin as usize, Some(other as u32)),
            None => (slot, None),
        }
    }

    fn is_allowed(&mut self, candidate: Move, from: usize) -> bool {
        let (to, other) = self.target(candidate.slot);
        to != from
            && self.admits(to, candidate.piece, other)
            && other.is_none_or(|other| self.admits(from, other, Some(candidate.piece)))
    }

    fn apply(&mut self, chosen: Move, from: usize) -> u64 {
        let (to, other) = self.target(chosen.slot);
        self.relink(chosen.piece, to as u32);
        other.map(|other| self.relink(other, from as u32));
        self.refresh_counted(from) + self.refresh_counted(to)
    }

    fn raise_weights(&mut self, bin: usize) -> u64 {
        let mut is_extreme = false;
        for dim in (0..self.dims).filter(|dim| self.slack[bin * self.dims + dim] < 0.0) {
            let weight = &mut self.weights[bin * self.dims + dim];
            *weight *= WEIGHT_GROWTH;
            is_extreme |= *weight > 1e12 * self.worth[dim];
        }
        self.bumps += 1;
        if is_extreme || self.bumps >= RAISES_PER_BIN * self.bins.len() {
            self.bumps = 0;
            self.relax_weights(WEIGHT_KEPT);
            return (self.pieces.len() * 4 * self.dims) as u64;
        }
        self.refresh_counted(bin)
    }
}

/// The first block of slots with an exchange that changes the price by less than the limit, and
/// the change for each of its slots. `own` has the size, room and weight of the piece that leaves.
#[inline(always)]
fn first_cheaper<S: Simd>(
    simd: S,
    rows: &[[f32; LANES]],
    own: &[[f32; 3]],
    limit: f32,
) -> Option<(usize, [f32; LANES])> {
    let zero = f32x8::splat(simd, 0.0);
    for (at, rows) in rows.chunks_exact(3 * own.len() + 1).enumerate() {
        let mut change = zero - f32x8::load_array_ref(simd, &rows[3 * own.len()]);
        for (&[size, room, weight], theirs) in own.iter().zip(rows.chunks_exact(3)) {
            let here = (f32x8::load_array_ref(simd, &theirs[0]) - room).max(zero) * weight;
            let there = (f32x8::splat(simd, size) - f32x8::load_array_ref(simd, &theirs[1])).max(zero);
            change += here + there * f32x8::load_array_ref(simd, &theirs[2]);
        }
        if change.simd_lt(limit).any_true() {
            return Some((at, change.to_array()));
        }
    }
    None
}
