//! Fills a family's nodes in rounds of parallel shards.
//!
//! The number of shards follows from the input alone, so threads never change the plan. Each gets
//! a representative slice of nodes and lots; what they leave meets in the next round.

use rayon::prelude::*;

use super::Packing;
use crate::dense::fill::{self, Filled};
use crate::dense::{Company, Shard, tune};
use crate::relax::{Cover, Demand, Family, Lot, Supply};
use crate::tables::interner::Interner;
use crate::tables::node_set::NodeSet;

const NODES_PER_SHARD: usize = 400;
/// Every choice scans all of a shard's items, so this trades speed for tightness.
const ITEMS_PER_SHARD: usize = 1500;
/// Large lots are cut so that a shard has about this many items or more.
const PIECES_PER_SHARD: usize = 200;
/// The share of its demand that one of several shards leaves to the next round.
const DREGS: f32 = 0.1;

struct Slice {
    nodes: Vec<u32>,
    lots: Vec<Lot>,
}

impl Packing<'_, '_> {
    /// Places what it can of the lots. `cover` may hold the first round's choice of nodes.
    pub(super) fn fill_family(&mut self, family: &Family, mut lots: Vec<Lot>, mut cover: Option<Cover>) {
        let mut candidates: Vec<u32> =
            family.nodes.iter().copied().filter(|&node| self.state.books.takes_pods(node as usize)).collect();
        let mut is_stuck = false;
        while !lots.is_empty() && !candidates.is_empty() {
            let (mut nodes, pressure) = {
                let Cover { nodes, pressure, .. } =
                    cover.take().unwrap_or_else(|| self.cover(family, &candidates, &lots));
                (nodes, pressure)
            };
            nodes.retain(|&node| {
                !self.state.is_used(node as usize) && self.state.books.takes_pods(node as usize)
            });
            nodes.extend(candidates.iter().filter(|&&node| self.state.is_used(node as usize)));
            self.order_for_filling(&mut nodes, &pressure);

            let wanted = nodes
                .len()
                .div_ceil(tune("NS", NODES_PER_SHARD as f32) as usize)
                .max(lots.len().div_ceil(tune("IS", ITEMS_PER_SHARD as f32) as usize));
            let shards = wanted.min(nodes.len() / 4).max(1);
            let slices = self.deal(&nodes, lots, shards);
            let keep = if shards > 1 && !is_stuck { tune("DR", DREGS) } else { 0.0 };
            let companies = Company::of_nodes(self.state);
            let filled: Vec<Filled> =
                slices.par_iter().map(|slice| self.fill_slice(slice, &companies, &pressure, keep)).collect();

            let mut spent = NodeSet::none(self.state.problem.nodes());
            lots = Vec::new();
            for (slice, filled) in slices.iter().zip(&filled) {
                for run in &filled.runs {
                    self.commit(
                        slice.lots[run.item as usize].class,
                        slice.nodes[run.bin as usize] as usize,
                        run.count,
                    );
                }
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
            if shards > 1 {
                lots = Lot::merged(lots);
            }
            if filled.iter().all(|filled| filled.runs.is_empty()) {
                if std::mem::replace(&mut is_stuck, true) && nodes.is_empty() {
                    return;
                }
                // Nodes of these kinds are too small for what is left, whatever they add up to.
                let supply = self.supply(family, &candidates);
                for &node in &nodes {
                    if !self.state.is_used(node as usize) && spent.contains(node as usize) {
                        supply.alike(node).iter().for_each(|&other| spent.insert(other as usize));
                    }
                }
            }
            candidates.retain(|&node| !spent.contains(node as usize));
        }
    }

    pub(super) fn supply(&self, family: &Family, nodes: &[u32]) -> Supply {
        let state = &*self.state;
        let priced = nodes.iter().map(|&node| {
            (node, (!state.is_used(node as usize)).then(|| self.aim.reluctance(state.problem, node as usize)))
        });
        Supply::new(state.problem, self.families, family, &state.books.free, priced)
    }

    fn cover(&self, family: &Family, nodes: &[u32], lots: &[Lot]) -> Cover {
        self.supply(family, nodes).cover(&Demand::of(self.state.problem, self.families, family, lots))
    }

    /// Used nodes first, since they are paid for. Then the most lopsided, while the choice of pods is wide.
    fn order_for_filling(&self, nodes: &mut [u32], pressure: &[f64]) {
        let free = |node: u32, dim: usize| self.state.books.free.get(node as usize, dim).max(0) as f32;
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
            u64::from(!self.state.is_used(node as usize)) << 32 | alignment
        });
    }

    fn deal(&self, nodes: &[u32], mut lots: Vec<Lot>, shards: usize) -> Vec<Slice> {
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
        let pods: usize = lots.iter().map(|lot| lot.count as usize).sum();
        if pods < 2 * lots.len() {
            lots.iter().zip((0..shards).cycle()).for_each(|(&lot, shard)| slices[shard].lots.push(lot));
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
        let per = tune("PS", PIECES_PER_SHARD as f32) as usize;
        for lot in lots {
            let bulk = shares(&lot).fold(0.0, f32::max) * lot.count as f32 * (shards * per) as f32;
            let wanted = if problem.profile(lot.class).parts.is_empty() {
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

    fn fill_slice(&self, slice: &Slice, companies: &[Company], pressure: &[f64], keep: f32) -> Filled {
        let (problem, free) = (self.state.problem, &self.state.books.free);
        let mut shard = Shard::new((0..pressure.len()).filter(|&dim| pressure[dim] > 0.0).collect());
        for &node in &slice.nodes {
            let company = companies.get(node as usize).cloned().unwrap_or_default();
            shard.add_bin(self.scale, |dim| free.get(node as usize, dim), company);
        }
        let mut reaches = Interner::default();
        for lot in &slice.lots {
            shard.add_item(problem, self.scale, lot.class, reaches.intern(lot.reach), lot.count);
        }
        let bins_of = |nodes: &NodeSet| {
            NodeSet::of(
                slice.nodes.len(),
                (0..slice.nodes.len()).filter(|&bin| nodes.contains(slice.nodes[bin] as usize)),
            )
        };
        shard.reaches = reaches.iter().map(|&reach| bins_of(self.reaches.get(reach))).collect();
        let pressure: Vec<f32> = shard.dims.iter().map(|&dim| pressure[dim].min(1.0) as f32).collect();
        fill::fill(problem.level, &shard, &pressure, keep)
    }
}
