//! The fit kernel: which of 64 nodes have room for a pod.

use fearless_simd::{Level, dispatch, prelude::*};

/// The nodes whose free amounts share one word of a node set.
pub(crate) const BLOCK: usize = 64;

/// Free capacity in exact integers: for each block of nodes, one column per dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Columns {
    dims: usize,
    blocks: Vec<[i64; BLOCK]>,
}

impl Columns {
    pub(crate) fn new(nodes: usize, dims: usize) -> Self {
        Self { dims, blocks: vec![[0; BLOCK]; nodes.div_ceil(BLOCK) * dims] }
    }

    #[inline]
    pub(crate) fn get(&self, node: usize, dim: usize) -> i64 {
        self.blocks[node / BLOCK * self.dims + dim][node % BLOCK]
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, node: usize, dim: usize) -> &mut i64 {
        &mut self.blocks[node / BLOCK * self.dims + dim][node % BLOCK]
    }

    #[inline]
    pub(crate) fn column(&self, block: usize, dim: usize) -> &[i64; BLOCK] {
        &self.blocks[block * self.dims + dim]
    }

    /// One bit for each node of the block that has at least the amount of every dimension listed.
    #[inline]
    pub(crate) fn fitting(&self, level: Level, block: usize, needs: &[(usize, i64)]) -> u64 {
        dispatch!(level, simd => self.fitting_with(simd, block, needs))
    }

    #[inline(always)]
    fn fitting_with<S: Simd>(&self, simd: S, block: usize, needs: &[(usize, i64)]) -> u64 {
        // Half a block is as many vectors as stay in registers.
        const HALF: usize = BLOCK / 2;
        let mut short = 0;
        for half in 0..2 {
            let mut lacking = [fearless_simd::mask64x8::splat(simd, false); HALF / 8];
            for &(dim, amount) in needs {
                let free = &self.column(block, dim)[half * HALF..][..HALF];
                let amount = fearless_simd::i64x8::splat(simd, amount);
                for (lacking, free) in lacking.iter_mut().zip(free.chunks_exact(8)) {
                    *lacking |= amount.simd_gt(fearless_simd::i64x8::from_slice(simd, free));
                }
            }
            for (at, lacking) in lacking.into_iter().enumerate() {
                short |= lacking.to_bitmask() << (half * HALF + at * 8);
            }
        }
        !short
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

    fn amount() -> impl Strategy<Value = i64> {
        prop_oneof![-2..6i64, any::<i64>(), Just(i64::MAX), Just(i64::MIN)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_vector_kernel_equals_its_scalar_twin(
            free in prop::collection::vec(amount(), 100 * 3),
            needs in prop::collection::vec((0..3usize, amount()), 0..4),
        ) {
            let mut columns = Columns::new(100, 3);
            for (at, amount) in free.into_iter().enumerate() {
                *columns.get_mut(at / 3, at % 3) = amount;
            }
            for level in [Level::new(), Level::baseline()] {
                for block in 0..2 {
                    prop_assert_eq!(columns.fitting(level, block, &needs), columns.fitting_scalar(block, &needs));
                }
            }
        }
    }
}
