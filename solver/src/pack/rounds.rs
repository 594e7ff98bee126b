//! Fills a family's nodes in rounds of parallel shards.
//!
//! The number of shards follows from the input alone, so threads never change the plan. Each gets
//! a representative slice of nodes and lots; what they leave meets in the next round.

use rayon::prelude::*;

use super::batch::Packing;
use super::commit::Loads;
use crate::dense::Shard;
use crate::dense::fill::{self, Filled};
use crate::relax::{Cover, Family, Lot, Supply};
use crate::tables::interner::Interner;
use crate::tables::node_set::NodeSet;

const NODES_PER_SHARD: usize = 400;
/// Beyond this many shards they grow instead, since large lots let like nodes copy one load.
const SHARDS_FOR_NODES: usize = 16;
/// Small lots are dealt in hands of this many, so that a shard's pods lie together in memory.
const HAND: usize = 8;
/// Every choice scans all of a shard's items, so this trades speed for tightness.
const ITEMS_PER_SHARD: usize = 1500;
/// Where few pods share a node, fewer items will do: as many as fill this many nodes.
const BINS_FOR_ITEMS: usize = 32;
/// Large lots are cut so that a shard has about this many items or more.
const PIECES_PER_SHARD: usize = 200;
/// For each lot and node.
const ROUND_WORK: u64 = 200;
/// The share of its demand that one of several shards leaves to the next round.
const DREGS: f32 = 0.1;

pub(super) struct Slice {
    pub(super) nodes: Vec<u32>,
    pub(super) lots: Vec<Lot>,
}

fn shard_count(nodes: usize, lots: usize) -> usize {
    let items = (BINS_FOR_ITEMS * lots / nodes.max(1)).clamp(ITEMS_PER_SHARD / 3, ITEMS_PER_SHARD);
    let for_items = if lots > ITEMS_PER_SHARD { lots.div_ceil(items) } else { 1 };
    nodes.div_ceil(NODES_PER_SHARD).min(SHARDS_FOR_NODES).max(for_items).min(nodes / 4).max(1)
}

impl Packing<'_, '_> {
    /// Places what it can of the lots. `cover` may hold the first round's choice of nodes.
    pub(super) fn fill_family(
        &mut self,
        family: &Family,
        mut lots: Vec<Lot>,
        mut supply: Supply,
        mut cover: Option<Cover>,
    ) {
        let problem = self.state.problem;
        let refusing = family
            .nodes
            .iter()
            .map(|&node| node as usize)
            .filter(|&node| !self.state.counters.takes_pods(node));
        // Nodes that take no more of these lots.
        let mut spent = NodeSet::of(problem.nodes, refusing);
        let mut is_stuck = false;
        while !lots.is_empty() && self.budget.spend(ROUND_WORK * (lots.len() + family.nodes.len()) as u64) {
            let is_open = |&node: &u32| !spent.contains(node as usize) && self.state.is_used(node as usize);
            let open: Vec<u32> = family.nodes.iter().copied().filter(is_open).collect();
            let is_closed = |node: usize| !spent.contains(node) && !self.state.is_used(node);
            let Cover { mut nodes, pressure, .. } = cover.take().unwrap_or_else(|| {
                supply.narrow((self.families, family), &self.state.counters.free, &open, is_closed);
                supply.cover(&self.demand(family, &lots))
            });
            nodes.retain(|&node| is_closed(node as usize));
            nodes.extend(open);
            self.order_for_filling(&mut nodes, &pressure);

            let shards = shard_count(nodes.len(), lots.len());
            let has_large_lots = lots.iter().map(|lot| lot.count as usize).sum::<usize>() >= 2 * lots.len();
            let slices = self.deal(&nodes, lots, shards, has_large_lots);
            let keep = if shards > 1 && !is_stuck { DREGS } else { 0.0 };
            let filled: Vec<(Filled, Loads)> =
                slices.par_iter().map(|slice| self.fill_slice(slice, &pressure, keep)).collect();

            lots = Vec::new();
            for (slice, (filled, loads)) in slices.iter().zip(&filled) {
                self.commit(slice, filled, loads);
                slice.nodes[..filled.finished].iter().for_each(|&node| spent.insert(node as usize));
                lots.extend(
                    slice
                        .lots
                        .iter()
                        .zip(&filled.left)
                        .filter(|&(_, &left)| left > 0)
                        .map(|(&lot, &count)| Lot { count, ..lot }),
                );
            }
            if shards > 1 && has_large_lots {
                lots = Lot::merged(lots);
            }
            if filled.iter().all(|(filled, loads)| filled.runs.is_empty() && loads.lone_pods.is_empty()) {
                if std::mem::replace(&mut is_stuck, true) && nodes.is_empty() {
                    return;
                }
                // Nodes of these kinds are too small for what is left, whatever they add up to.
                let tried = nodes.iter().filter(|&&node| spent.contains(node as usize));
                let useless: Vec<u32> =
                    supply.alike(&NodeSet::of(problem.nodes, tried.map(|&node| node as usize))).collect();
                useless.into_iter().for_each(|node| spent.insert(node as usize));
            }
        }
    }

    /// Used nodes first, since they are paid for. Then the most lopsided, while the choice of pods is wide.
    pub(super) fn order_for_filling(&self, nodes: &mut [u32], pressure: &[f64]) {
        let free = |node: u32, dim: usize| self.state.counters.free.get(node as usize, dim).max(0) as f32;
        let highest = pressure.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let weight = |dim: usize| {
            (
                (pressure[dim] / highest).powi(2) as f32,
                nodes.iter().map(|&node| free(node, dim)).sum::<f32>().max(1.0),
            )
        };
        let weights: Vec<(f32, f32)> = (0..pressure.len()).map(weight).collect();
        nodes.sort_by_cached_key(|&node| {
            let (mut dot, mut length) = (0.0, f32::MIN_POSITIVE);
            for (dim, &(weight, total)) in weights.iter().enumerate() {
                let share = weight * free(node, dim) / total * 1e3;
                (dot, length) = (dot + share * weight, length + share * share);
            }
            let alignment = (dot / length.sqrt() * 200.0) as u64;
            (u64::from(!self.state.is_used(node as usize)) << 32 | alignment) << 16
                | u64::from(self.families.signatures[node as usize])
        });
    }

    fn deal(&self, nodes: &[u32], mut lots: Vec<Lot>, shards: usize, has_large_lots: bool) -> Vec<Slice> {
        if shards == 1 {
            return vec![Slice { nodes: nodes.to_vec(), lots }];
        }
        let problem = self.state.problem;
        let mut slices: Vec<Slice> =
            (0..shards).map(|_| Slice { nodes: Vec::new(), lots: Vec::new() }).collect();
        // A turn for each signature gives every shard its share of every watched set.
        let (mut signatures, mut turns) = (Interner::default(), Vec::new());
        for &node in nodes {
            let kind = signatures.intern(self.families.signatures[node as usize]) as usize;
            if kind == turns.len() {
                turns.push(kind * 7);
            }
            slices[turns[kind] % shards].nodes.push(node);
            turns[kind] += 1;
        }
        if !has_large_lots {
            slices.iter_mut().for_each(|slice| slice.lots.reserve(lots.len() / shards + HAND));
            lots.chunks(HAND)
                .zip((0..shards).cycle())
                .for_each(|(hand, shard)| slices[shard].lots.extend(hand));
            return slices;
        }
        let total = |dim: usize| {
            lots.iter()
                .map(|lot| problem.demand(lot.class)[dim] as f32 * lot.count as f32)
                .sum::<f32>()
                .max(1.0)
        };
        let totals: Vec<f32> = (0..problem.dims.len()).map(total).collect();
        let shares = |lot: &Lot| {
            problem.demand(lot.class).iter().zip(&totals).map(|(&amount, total)| amount as f32 / total)
        };
        // Neighbours in this order are alike, and go to different shards.
        lots.sort_by_cached_key(|lot| {
            let lean =
                shares(lot).nth(1).unwrap_or(0.0) / shares(lot).skip(1).sum::<f32>().max(f32::MIN_POSITIVE);
            (lot.reach, lean.to_bits())
        });
        let mut turn = 0;

        for lot in lots {
            let bulk =
                shares(&lot).fold(0.0, f32::max) * lot.count as f32 * (shards * PIECES_PER_SHARD) as f32;
            let wanted = if self.caps.of(problem.profile(lot.class)).next().is_none() {
                bulk.ceil() as usize
            } else {
                lot.count as usize / 8
            };
            let pieces = wanted.clamp(1, shards.min(lot.count as usize)) as u32;
            for piece in 0..pieces {
                let count = lot.count / pieces + u32::from(piece < lot.count % pieces);
                slices[turn % shards].lots.push(Lot { count, ..lot });
                turn += 1;
            }
        }
        slices
    }

    pub(super) fn fill_slice(&self, slice: &Slice, pressure: &[f64], keep: f32) -> (Filled, Loads) {
        let (problem, free) = (self.state.problem, &self.state.counters.free);
        let mut shard = Shard::new((0..pressure.len()).filter(|&dim| pressure[dim] > 0.0).collect());
        for &node in &slice.nodes {
            shard.add_bin(|dim| self.scale.room(dim, free.get(node as usize, dim)));
        }
        let mut reaches = Interner::default();
        for lot in &slice.lots {
            let caps = self.caps.of(problem.profile(lot.class));
            shard.add_item(self.scale, problem.demand(lot.class), caps, reaches.intern(lot.reach), lot.count);
        }
        shard.meet_company(&self.state.counters.tallies, &slice.nodes);
        let bins_of = |nodes: &NodeSet| {
            NodeSet::of(
                slice.nodes.len(),
                (0..slice.nodes.len()).filter(|&bin| nodes.contains(slice.nodes[bin] as usize)),
            )
        };
        shard.reaches = reaches.iter().map(|&reach| bins_of(self.reaches.get(reach))).collect();
        let pressure: Vec<f32> = shard.dims.iter().map(|&dim| pressure[dim].min(1.0) as f32).collect();
        let mut filled = fill::fill(problem.level, &shard, &pressure, keep);
        let loads = Loads::take_from(problem, slice, &mut filled);
        (filled, loads)
    }
}
