//! Plain vector packing on a shard of the cluster, in lanes of eight.
//!
//! A shard knows sizes, which bins each item may use, and node-level exclusions. It only proposes:
//! whatever it finds is checked in exact integers as it enters the [`State`].

pub(crate) mod admit;
pub(crate) mod fill;
pub(crate) mod layout;
mod market;
pub(crate) mod regroup;
mod scale;
mod shelf;
pub(crate) mod shrink;

use smallvec::SmallVec;

pub(crate) use self::scale::Scale;
use crate::problem::Problem;
use crate::problem::classes::ClassId;
use crate::rules::exclusion::{Part, Presence};
use crate::state::State;
use crate::tables::node_set::NodeSet;

pub(crate) const LANES: usize = 8;

/// Who is in one bin, by exclusion.
#[derive(Clone, Debug, Default)]
pub(crate) struct Company(SmallVec<[(u32, Presence); 2]>);

impl Company {
    #[inline]
    fn get(&self, exclusion: u32) -> Presence {
        self.0.iter().find(|entry| entry.0 == exclusion).map_or(Presence::default(), |entry| entry.1)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many more pods with these parts the bin takes.
    #[inline]
    pub(crate) fn room(&self, parts: &[Part]) -> u32 {
        parts.iter().map(|part| part.room(self.get(part.exclusion))).min().unwrap_or(u32::MAX)
    }

    #[inline]
    pub(crate) fn count(&mut self, parts: &[Part], pods: i32) {
        for part in parts {
            let at = self.0.iter().position(|entry| entry.0 == part.exclusion).unwrap_or_else(|| {
                self.0.push((part.exclusion, Presence::default()));
                self.0.len() - 1
            });
            self.0[at].1.count(part, pods);
            if self.0[at].1 == Presence::default() {
                self.0.swap_remove(at);
            }
        }
    }

    /// By node, the company on those that are wanted; empty if no pod has an exclusion.
    pub(crate) fn of_nodes(state: &State, wanted: &[u32]) -> Vec<Self> {
        let problem = state.problem;
        let nodes = if problem.couplings.exclusions.is_empty() { 0 } else { problem.nodes() };
        let wanted = NodeSet::of(problem.nodes(), wanted.iter().map(|&node| node as usize));
        let mut companies = vec![Self::default(); nodes];
        for (exclusion, domain, present) in
            state.books.presences.iter().filter(|entry| problem.is_per_node(entry.0))
        {
            let node = match problem.couplings.exclusions[exclusion as usize].key() {
                Some(key) => problem.topologies[key as usize].nodes(domain).next(),
                None => Some(domain as usize),
            };
            node.filter(|&node| wanted.contains(node))
                .inspect(|&node| companies[node].0.push((exclusion, present)));
        }
        companies
    }
}

/// Pods that the shard cannot tell apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item<'a> {
    pub(crate) count: u32,
    /// A position in the shard's reaches.
    pub(crate) reach: u32,
    pub(crate) parts: &'a [Part],
}

/// Sizes are whole numbers below 2^24, which `f32` adds and compares exactly.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shard<'a> {
    /// The problem's dimensions that some item takes.
    pub(crate) dims: Vec<usize>,
    pub(crate) items: Vec<Item<'a>>,
    sizes: Vec<f32>,
    /// Sets of bins.
    pub(crate) reaches: Vec<NodeSet>,
    rooms: Vec<f32>,
    /// By bin, the pods that are no items.
    pub(crate) companies: Vec<Company>,
}

impl<'a> Shard<'a> {
    pub(crate) fn new(dims: Vec<usize>) -> Self {
        Self { dims, ..Self::default() }
    }

    #[inline]
    pub(crate) fn add_item(
        &mut self,
        problem: &'a Problem,
        scale: &Scale,
        class: ClassId,
        reach: u32,
        count: u32,
    ) {
        let demand = problem.demand(class);
        self.sizes.extend(self.dims.iter().map(|&dim| scale.size(dim, demand[dim])));
        self.items.push(Item { count, reach, parts: &problem.profile(class).parts });
    }

    /// Takes the node's free amount in each of the problem's dimensions.
    #[inline]
    pub(crate) fn add_bin(&mut self, scale: &Scale, free: impl Fn(usize) -> i64, company: Company) {
        self.rooms.extend(self.dims.iter().map(|&dim| scale.room(dim, free(dim))));
        self.companies.push(company);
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
