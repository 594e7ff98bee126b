//! The packing problem as the ILP sees it: counts of item types, and kinds of bin.

use smallvec::SmallVec;

#[derive(Clone, Debug, Default)]
pub(super) struct Instance {
    pub(super) types: Vec<ItemType>,
    pub(super) kinds: Vec<BinKind>,
}

#[derive(Clone, Debug)]
pub(super) struct ItemType {
    pub(super) size: Vec<u64>,
    pub(super) count: u32,
    /// By kind, whether these items may go there.
    pub(super) allowed: Vec<bool>,
}

#[derive(Clone, Debug)]
pub(super) struct BinKind {
    pub(super) capacity: Vec<u64>,
    pub(super) count: u32,
    /// Zero for bins that count as used anyway.
    pub(super) cost: u64,
}

/// The contents of one bin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub(super) kind: u32,
    /// Item types in rising order, each with its number of copies.
    pub(super) items: SmallVec<[(u32, u32); 4]>,
}

impl Pattern {
    pub(super) fn new(kind: usize, items: impl IntoIterator<Item = u32>) -> Self {
        let mut sorted: SmallVec<[u32; 16]> = items.into_iter().collect();
        sorted.sort_unstable();
        let items = sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect();
        Self { kind: kind as u32, items }
    }

    pub(super) fn worth(&self, prices: &[f64]) -> f64 {
        self.items.iter().map(|&(item, copies)| prices[item as usize] * f64::from(copies)).sum()
    }

    pub(super) fn is_within(&self, wanted: &[u32]) -> bool {
        self.items.iter().all(|&(item, copies)| copies <= wanted[item as usize])
    }

    /// The part of the pattern that is still wanted.
    pub(super) fn within(&self, wanted: &[u32]) -> Self {
        let items = self.items.iter().map(|&(item, copies)| (item, copies.min(wanted[item as usize])));
        Self { kind: self.kind, items: items.filter(|&(_, copies)| copies > 0).collect() }
    }
}

impl Instance {
    pub(super) fn cost(&self, packing: &[Pattern]) -> u64 {
        packing.iter().map(|bin| self.kinds[bin.kind as usize].cost).fold(0, u64::saturating_add)
    }

    pub(super) fn counts(&self) -> Vec<u32> {
        self.types.iter().map(|item| item.count).collect()
    }

    /// Every packing's cost is a multiple of this.
    pub(super) fn cost_step(&self) -> u64 {
        let gcd = |mut a: u64, mut b: u64| {
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a
        };
        self.kinds.iter().map(|kind| kind.cost).fold(0, gcd).max(1)
    }

    /// The cost that is 1 in the linear programs.
    pub(super) fn cost_unit(&self) -> f64 {
        self.kinds.iter().map(|kind| kind.cost).fold(1, u64::max) as f64
    }

    /// Whether the bins hold every item exactly once, within every limit, in exact arithmetic.
    pub(super) fn accepts(&self, packing: &[Pattern]) -> bool {
        let mut packed = vec![0; self.types.len()];
        let mut used = vec![0; self.kinds.len()];
        for bin in packing {
            used[bin.kind as usize] += 1;
            bin.items.iter().for_each(|&(item, copies)| packed[item as usize] += copies);
        }
        packing.iter().all(|bin| self.fits(bin))
            && self.types.iter().zip(packed).all(|(item, packed)| item.count == packed)
            && self.kinds.iter().zip(used).all(|(kind, used)| used <= kind.count)
    }

    pub(super) fn fits(&self, bin: &Pattern) -> bool {
        let items =
            || bin.items.iter().map(|&(item, copies)| (&self.types[item as usize], u128::from(copies)));
        let load =
            |dim: usize| items().map(|(item, copies)| u128::from(item.size[dim]) * copies).sum::<u128>();
        let mut capacity = self.kinds[bin.kind as usize].capacity.iter().enumerate();
        items().all(|(item, _)| item.allowed[bin.kind as usize])
            && capacity.all(|(dim, &room)| load(dim) <= u128::from(room))
    }
}
