//! The fit kernel: which of 64 nodes have room for a pod.

use fearless_simd::{Level, dispatch, i32x16, mask32x16, prelude::*};

/// The nodes whose free amounts share one word of a node set.
pub(crate) const BLOCK: usize = 64;

/// Amounts in units of a power of two, rounded down and clamped. Half the bytes take half the time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(align(64))]
struct Narrow([i32; BLOCK]);

/// What each unit that a node has free of one dimension weighs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub(crate) dim: usize,
    pub(crate) weight: f32,
}

/// Free capacity in exact integers: for each block of nodes, one column per dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Columns {
    /// By dimension, the power of two that is the unit of its narrow copy.
    shifts: Vec<u32>,
    blocks: Vec<[i64; BLOCK]>,
    narrow: Vec<Narrow>,
}

impl Columns {
    /// `typical` has a large amount for each dimension. It bears only on speed.
    pub(crate) fn new(nodes: usize, typical: impl IntoIterator<Item = i64>) -> Self {
        let shift = |amount: i64| (amount.max(1).ilog2() + 1).saturating_sub(i32::BITS - 1);
        let shifts: Vec<u32> = typical.into_iter().map(shift).collect();
        let columns = nodes.div_ceil(BLOCK) * shifts.len();
        Self { shifts, blocks: vec![[0; BLOCK]; columns], narrow: vec![Narrow([0; BLOCK]); columns] }
    }

    #[inline]
    pub(crate) fn get(&self, node: usize, dim: usize) -> i64 {
        self.column(node / BLOCK, dim)[node % BLOCK]
    }

    #[inline]
    pub(crate) fn set(&mut self, node: usize, dim: usize, amount: i64) {
        let column = node / BLOCK * self.shifts.len() + dim;
        self.blocks[column][node % BLOCK] = amount;
        self.narrow[column].0[node % BLOCK] =
            (amount >> self.shifts[dim]).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    }

    #[inline]
    pub(crate) fn take(&mut self, node: usize, dim: usize, amount: i64) {
        self.set(node, dim, self.get(node, dim) - amount);
    }

    #[inline]
    fn column(&self, block: usize, dim: usize) -> &[i64; BLOCK] {
        &self.blocks[block * self.shifts.len() + dim]
    }

    /// One bit for each node of the block that has at least the amount of every dimension listed.
    #[inline]
    pub(crate) fn fitting(&self, level: Level, block: usize, needs: &[(usize, i64)]) -> u64 {
        dispatch!(level, simd => self.fitting_with(simd, block, needs))
    }

    #[inline(always)]
    fn fitting_with<S: Simd>(&self, simd: S, block: usize, needs: &[(usize, i64)]) -> u64 {
        const LANES: usize = 16;
        let columns = &self.narrow[block * self.shifts.len()..][..self.shifts.len()];
        let (mut lacking, mut short) = ([mask32x16::splat(simd, false); BLOCK / LANES], 0);
        for &(dim, amount) in needs {
            let units = (amount >> self.shifts[dim]) as i32;
            // Against a whole number of units, rounding and clamping change no answer.
            if units > i32::MIN && i64::from(units) << self.shifts[dim] == amount {
                let units = i32x16::splat(simd, units);
                for (lacking, free) in lacking.iter_mut().zip(columns[dim].0.chunks_exact(LANES)) {
                    *lacking |= units.simd_gt(i32x16::from_slice(simd, free));
                }
            } else {
                short |= self.lacking_wide(simd, block, dim, amount);
            }
        }
        for (at, lacking) in lacking.into_iter().enumerate() {
            short |= lacking.to_bitmask() << (at * LANES);
        }
        !short
    }

    #[inline(always)]
    fn lacking_wide<S: Simd>(&self, simd: S, block: usize, dim: usize, amount: i64) -> u64 {
        let (amount, mut short) = (fearless_simd::i64x8::splat(simd, amount), 0);
        for (at, free) in self.column(block, dim).chunks_exact(8).enumerate() {
            short |= amount.simd_gt(fearless_simd::i64x8::from_slice(simd, free)).to_bitmask() << (at * 8);
        }
        short
    }

    /// For each node of the block, the sum of the terms.
    #[inline]
    pub(crate) fn weigh(&self, level: Level, block: usize, terms: &[Term]) -> [f32; BLOCK] {
        dispatch!(level, simd => self.weigh_with(simd, block, terms))
    }

    #[inline(always)]
    fn weigh_with<S: Simd>(&self, _: S, block: usize, terms: &[Term]) -> [f32; BLOCK] {
        let mut sums = [0.0; BLOCK];
        for &Term { dim, weight } in terms {
            let weight = weight * (1u64 << self.shifts[dim]) as f32;
            for (sum, &free) in sums.iter_mut().zip(&self.narrow[block * self.shifts.len() + dim].0) {
                *sum += free.max(0) as f32 * weight;
            }
        }
        sums
    }

    /// The scalar twin of [`Self::fitting`], which defines what it must answer.
    #[cfg(any(test, feature = "internals"))]
    pub(crate) fn fitting_scalar(&self, block: usize, needs: &[(usize, i64)]) -> u64 {
        let fits = |lane: &usize| needs.iter().all(|&(dim, amount)| self.column(block, dim)[*lane] >= amount);
        (0..BLOCK).filter(fits).fold(0, |word, lane| word | 1 << lane)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Small numbers, and those at the edges of units and of both widths.
    fn amount() -> impl Strategy<Value = i64> {
        let near = |(sign, power, offset): (i64, u32, i64)| (sign << power) + offset;
        let edges =
            (-2..3i64, prop::sample::select(vec![0, 9, 10, 30, 31, 32, 40, 41]), -1..2i64).prop_map(near);
        prop_oneof![edges.clone(), edges, any::<i64>(), Just(i64::MAX), Just(i64::MIN)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_vector_kernel_equals_its_scalar_twin(
            free in prop::collection::vec(amount(), 100 * 3),
            needs in prop::collection::vec((0..3usize, amount()), 0..4),
        ) {
            let mut columns = Columns::new(100, [0, 1 << 40, i64::MAX]);
            for (at, amount) in free.into_iter().enumerate() {
                columns.set(at / 3, at % 3, amount);
            }
            for level in [Level::new(), Level::baseline()] {
                for block in 0..2 {
                    prop_assert_eq!(columns.fitting(level, block, &needs), columns.fitting_scalar(block, &needs));
                }
            }
        }
    }
}
