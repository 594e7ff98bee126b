//! The items that are still to be placed, laid out for one vector scan per choice.

use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};

use super::{LANES, Shard, with_dims};

/// A number by which a scan multiplies each item's score. Zero hides the item.
#[derive(Clone, Copy)]
pub(super) enum Factor {
    /// Turns a dot product into a cosine, with the item's urgency.
    Direction,
    /// Leaves it a volume.
    Volume,
}

const FACTORS: usize = 2;

pub(super) struct Shelf {
    level: Level,
    dims: usize,
    /// For each eight slots: a row per dimension, then one per factor.
    rows: Vec<[f32; LANES]>,
    /// The item in each slot.
    pub(super) items: Vec<u32>,
}

impl Shelf {
    pub(super) fn new(level: Level, shard: &Shard) -> Self {
        let (dims, count) = (shard.dims.len(), shard.items.len());
        let mut rows = vec![[0.0; LANES]; count.div_ceil(LANES) * (dims + FACTORS)];
        for slot in 0..count {
            for (row, &size) in rows[slot / LANES * (dims + FACTORS)..].iter_mut().zip(shard.size(slot)) {
                row[slot % LANES] = size;
            }
        }
        Self { level, dims, rows, items: (0..count as u32).collect() }
    }

    #[inline]
    pub(super) fn set_factors(&mut self, slot: usize, factors: [f32; FACTORS]) {
        let first = slot / LANES * (self.dims + FACTORS) + self.dims;
        self.rows[first][slot % LANES] = factors[0];
        self.rows[first + 1][slot % LANES] = factors[1];
    }

    /// Moves the last slot's item into this one.
    pub(super) fn swap_remove(&mut self, slot: usize) {
        let (last, stride) = (self.items.len() - 1, self.dims + FACTORS);
        for row in 0..stride {
            self.rows[slot / LANES * stride + row][slot % LANES] =
                self.rows[last / LANES * stride + row][last % LANES];
        }
        self.set_factors(last, [0.0; FACTORS]);
        self.items.swap_remove(slot);
        self.rows.truncate(self.items.len().div_ceil(LANES) * stride);
    }

    /// The slot with the highest positive score among the items that fit, and that score.
    #[inline]
    pub(super) fn best(&self, free: &[f32], weights: &[f32], factor: Factor) -> Option<(usize, f32)> {
        dispatch!(self.level, simd => with_dims!(self.dims, dims => self.scan(simd, dims, free, weights, factor)))
    }

    #[inline(always)]
    fn scan<S: Simd>(
        &self,
        simd: S,
        dims: usize,
        free: &[f32],
        weights: &[f32],
        factor: Factor,
    ) -> Option<(usize, f32)> {
        let (free, weights, zero) = (&free[..dims], &weights[..dims], f32x8::splat(simd, 0.0));
        let (mut best, mut best_block, mut block) = (zero, i32x8::splat(simd, 0), i32x8::splat(simd, 0));
        for rows in self.rows.chunks_exact(dims + FACTORS) {
            let first = f32x8::load_array_ref(simd, &rows[0]);
            let (mut fits, mut dot) = (first.simd_le(free[0]), first * weights[0]);
            for dim in 1..dims {
                let size = f32x8::load_array_ref(simd, &rows[dim]);
                fits &= size.simd_le(free[dim]);
                dot += size * weights[dim];
            }
            let factor = f32x8::load_array_ref(simd, &rows[dims + (factor as usize).min(FACTORS - 1)]);
            let score = fits.select(dot * factor, zero);
            best_block = score.simd_gt(best).select(block, best_block);
            best = best.max(score);
            block += 1;
        }
        let top = best.reduce_max();
        let lane = best.simd_eq(top).to_bitmask().trailing_zeros() as usize % LANES;
        (top > 0.0).then(|| (best_block.as_slice()[lane] as usize * LANES + lane, top))
    }
}
