//! The items that are still to be placed, laid out for one vector scan per choice.

use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};

use super::{LANES, Shard, with_dims};

/// A number by which a scan multiplies each item's score. Zero hides the item.
#[derive(Clone, Copy)]
pub(super) enum Factor {
    /// Turns a dot product into a cosine, with a bonus for size.
    Direction,
    /// Leaves it a volume.
    Volume,
}

const FACTORS: usize = 2;

pub(super) struct UnplacedItems {
    level: Level,
    dims: usize,
    /// For each eight slots: a row per dimension, then one per factor.
    rows: Vec<[f32; LANES]>,
    /// The item in each slot.
    pub(super) items: Vec<u32>,
    /// By item; past the end once it is removed.
    slots: Vec<u32>,
}

impl UnplacedItems {
    pub(super) fn new(level: Level, shard: &Shard) -> Self {
        let (dims, count) = (shard.dims.len(), shard.items.len());
        let mut rows = vec![[0.0; LANES]; count.div_ceil(LANES) * (dims + FACTORS)];
        for slot in 0..count {
            for (row, &size) in rows[slot / LANES * (dims + FACTORS)..].iter_mut().zip(shard.size(slot)) {
                row[slot % LANES] = size;
            }
        }
        Self { level, dims, rows, items: (0..count as u32).collect(), slots: (0..count as u32).collect() }
    }

    #[inline]
    pub(super) fn set_factors(&mut self, item: u32, factors: [f32; FACTORS]) {
        let slot = self.slots[item as usize] as usize;
        let first = slot / LANES * (self.dims + FACTORS) + self.dims;
        self.rows[first][slot % LANES] = factors[0];
        self.rows[first + 1][slot % LANES] = factors[1];
    }

    /// Gives the item's slot to the last item, unless it is gone already.
    pub(super) fn remove(&mut self, item: u32) {
        let (slot, stride) = (self.slots[item as usize] as usize, self.dims + FACTORS);
        let Some(&last) = self.items.last().filter(|_| slot < self.items.len()) else { return };
        let from = self.items.len() - 1;
        for row in 0..stride {
            self.rows[slot / LANES * stride + row][slot % LANES] =
                self.rows[from / LANES * stride + row][from % LANES];
        }
        self.set_factors(last, [0.0; FACTORS]);
        self.items.swap_remove(slot);
        self.slots[last as usize] = slot as u32;
        self.slots[item as usize] = u32::MAX;
        self.rows.truncate(self.items.len().div_ceil(LANES) * stride);
    }

    /// The item with the highest positive score among those that fit.
    #[inline]
    pub(super) fn best(&self, free: &[f32], weights: &[f32], factor: Factor) -> Option<u32> {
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
    ) -> Option<u32> {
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
        (top > 0.0).then(|| self.items[best_block.as_slice()[lane] as usize * LANES + lane])
    }
}
