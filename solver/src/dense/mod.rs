//! Plain vector packing on a shard of the cluster, in lanes of eight.
//!
//! A shard knows sizes, which bins each item may use, and caps on each bin. It only proposes:
//! whatever it finds is checked in exact integers as it enters the state.

pub(crate) mod admit;
mod caps;
pub(crate) mod fill;
pub(crate) mod layout;
pub(crate) mod regroup;
mod scale;
pub(crate) mod shrink;
mod trades;
mod unplaced;

pub(crate) use self::caps::{Cap, Caps, Company};
pub(crate) use self::scale::Scale;
use crate::forms::tally::TallyId;
use crate::state::Tallies;
use crate::tables::id::NONE;
use crate::tables::node_set::NodeSet;

pub(crate) const LANES: usize = 8;

/// Pods that the shard cannot tell apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item {
    pub(crate) count: u32,
    /// A position in the shard's reaches.
    pub(crate) reach: u32,
    /// Where its caps start and end.
    caps: (u32, u32),
}

/// Sizes are whole numbers below 2^24, which `f32` adds and compares exactly.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shard {
    /// The problem's dimensions that some item takes.
    pub(crate) dims: Vec<usize>,
    pub(crate) items: Vec<Item>,
    sizes: Vec<f32>,
    caps: Vec<Cap>,
    /// Sets of bins.
    pub(crate) reaches: Vec<NodeSet>,
    rooms: Vec<f32>,
    /// By bin, the pods that are no items.
    pub(crate) companies: Vec<Company>,
}

impl Shard {
    pub(crate) fn new(dims: Vec<usize>) -> Self {
        Self { dims, ..Self::default() }
    }

    #[inline]
    pub(crate) fn add_item(
        &mut self,
        scale: &Scale,
        demand: &[i64],
        caps: impl Iterator<Item = Cap>,
        reach: u32,
        count: u32,
    ) {
        self.add_sized_item(|dim| scale.size(dim, demand[dim]), caps, reach, count);
    }

    /// Takes the item's size in each of the problem's dimensions.
    #[inline]
    pub(crate) fn add_sized_item(
        &mut self,
        size: impl Fn(usize) -> f32,
        caps: impl Iterator<Item = Cap>,
        reach: u32,
        count: u32,
    ) {
        let start = self.caps.len() as u32;
        self.sizes.extend(self.dims.iter().map(|&dim| size(dim)));
        self.caps.extend(caps);
        self.items.push(Item { count, reach, caps: (start, self.caps.len() as u32) });
    }

    /// Takes the bin's room in each of the problem's dimensions.
    #[inline]
    pub(crate) fn add_bin(&mut self, room: impl Fn(usize) -> f32) {
        self.rooms.extend(self.dims.iter().map(|&dim| room(dim)));
        self.companies.push(Company::default());
    }

    /// Tells each bin who is on its node, as far as the items' caps count them.
    pub(crate) fn meet_company(&mut self, tallies: &Tallies, nodes: &[u32]) {
        let mut counted: Vec<_> = self.caps.iter().map(|cap| cap.part.tally).collect();
        counted.retain(|&tally| tallies[tally].cells().len() > 0);
        counted.sort_unstable();
        counted.dedup();
        let Some(&last) = nodes.iter().max().filter(|_| !counted.is_empty()) else { return };
        let mut bin_of = vec![NONE; last as usize + 1];
        nodes.iter().zip(0..).for_each(|(&node, bin)| bin_of[node as usize] = bin);
        for tally in counted {
            for (node, cell) in tallies[tally].cells() {
                let company = bin_of.get(node as usize).and_then(|&bin| self.companies.get_mut(bin as usize));
                company.map(|company| company.add(tally, cell));
            }
        }
    }

    /// Takes a pod of the item out of the bin's company, under the tallies that count it there.
    pub(crate) fn part_company(&mut self, item: usize, bin: usize, counts: impl Fn(TallyId) -> bool) {
        let (start, end) = self.items[item].caps;
        for cap in self.caps[start as usize..end as usize].iter().filter(|cap| counts(cap.part.tally)) {
            self.companies[bin].count(std::slice::from_ref(cap), -1);
        }
    }

    #[inline]
    pub(crate) fn caps(&self, item: usize) -> &[Cap] {
        let (start, end) = self.items[item].caps;
        &self.caps[start as usize..end as usize]
    }

    #[inline]
    pub(crate) fn bins(&self) -> usize {
        self.companies.len()
    }

    #[inline]
    pub(crate) fn size(&self, item: usize) -> &[f32] {
        &self.sizes[item * self.dims.len()..][..self.dims.len()]
    }

    #[inline]
    pub(crate) fn room(&self, bin: usize) -> &[f32] {
        &self.rooms[bin * self.dims.len()..][..self.dims.len()]
    }

    #[inline]
    pub(crate) fn may_use(&self, item: usize, bin: usize) -> bool {
        self.reaches[self.items[item].reach as usize].contains(bin)
    }

    /// The mean room of the bins that have any.
    pub(crate) fn typical_room(&self, dim: usize) -> f32 {
        let rooms = (0..self.bins()).map(|bin| self.room(bin)[dim]).filter(|&room| room > 0.0);
        let (count, sum) = rooms.fold((0.0, 0.0), |(count, sum), room| (count + 1.0, sum + room));
        if count > 0.0 { sum / count } else { 1.0 }
    }

    /// By dimension, what the items take in all.
    pub(crate) fn demand(&self) -> Vec<f32> {
        let total = |dim: usize| {
            (0..self.items.len()).map(|at| self.size(at)[dim] * self.items[at].count as f32).sum()
        };
        (0..self.dims.len()).map(total).collect()
    }
}

/// Calls a function with the number of dimensions as a constant, for the usual numbers.
macro_rules! with_dims {
    ($count:expr, $dims:ident => $call:expr) => {
        with_dims!($count, $dims => $call; 2 3 4)
    };
    ($count:expr, $dims:ident => $call:expr; $($usual:literal)*) => {
        match $count {
            $($usual => { let $dims = $usual; $call })*
            $dims => $call,
        }
    };
}
pub(crate) use with_dims;
