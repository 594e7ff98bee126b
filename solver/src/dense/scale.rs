//! Narrows 64-bit amounts to whole numbers that an `f32` holds exactly.

use crate::forms::dims::SLOTS;
use crate::problem::{ClassId, Problem};
use crate::tables::gcd;

/// Leaves a bit to spare, so that two full bins still add exactly.
const LARGEST: i64 = 1 << 23;

/// One unit per dimension. It divides every demand if it can, and then nothing is lost; otherwise
/// sizes round up and room rounds down, so that what fits here fits in truth.
pub(crate) struct Scale {
    units: Vec<Unit>,
}

#[derive(Clone, Copy)]
enum Unit {
    PowerOfTwo(u32),
    Divisor(i64),
}

impl Scale {
    pub(crate) fn new(problem: &Problem) -> Self {
        let unit = |dim: usize| {
            let demands =
                || (0..problem.classes.len()).map(|class| problem.demand(ClassId(class as u32))[dim]);
            let capacity = (0..problem.nodes).map(|node| problem.capacity.get(node, dim)).max().unwrap_or(0);
            let shift = (0..63).find(|shift| capacity >> shift <= LARGEST).unwrap_or(63);
            if dim == SLOTS || shift == 0 {
                return Unit::PowerOfTwo(0);
            }
            if demands().all(|amount| amount.trailing_zeros() >= shift) {
                return Unit::PowerOfTwo(shift);
            }
            let needed = capacity / LARGEST + 1;
            let common = demands().try_fold(0, |common, amount| {
                Some(gcd(amount as u64, common as u64) as i64).filter(|&gcd| gcd == 0 || gcd >= needed)
            });
            common.filter(|&common| common > 0).map_or(Unit::PowerOfTwo(shift), Unit::Divisor)
        };
        Self { units: (0..problem.dims.len()).map(unit).collect() }
    }

    #[inline]
    pub(crate) fn size(&self, dim: usize, amount: i64) -> f32 {
        let units = match self.units[dim] {
            _ if amount == 0 => 0,
            Unit::PowerOfTwo(shift) => ((amount - 1) >> shift) + 1,
            Unit::Divisor(unit) => amount / unit,
        };
        units.min(LARGEST + 1) as f32
    }

    #[inline]
    pub(crate) fn room(&self, dim: usize, free: i64) -> f32 {
        let units = match self.units[dim] {
            Unit::PowerOfTwo(shift) => free >> shift,
            Unit::Divisor(unit) => free / unit,
        };
        units.clamp(0, LARGEST) as f32
    }
}
