//! What any nodes that hold some pods must offer, as rows that add up node by node.

use std::cmp::Reverse;

use crate::forms::tally::{Law, Part};
use crate::relax::{Blends, Lot};
use crate::state::Counters;
use crate::tables::interner::Interner;
use crate::tables::masks::MaskId;
use crate::tables::node_set::{NodeSet, Word};
use crate::tables::topology::EACH_NODE;

/// Rows are made for so many sets of nodes, classes of large pods, and groups that keep apart.
const WATCHED_SETS: usize = 16;
const WATCHED_SIZES: usize = 24;
const WATCHED_GROUPS: usize = 12;
/// The share of a typical pod that a full node is expected to have left.
const REMNANT: f64 = 0.5;
/// The same, of what a node has beyond the proportions of the demand.
const LOPSIDED: f64 = 0.2;
/// Pods that keep apart pack well on so many times the nodes that they need.
const ELBOW_ROOM: f64 = 3.0;

/// The pods, and the nodes that they may count on.
pub(super) struct Needs<'s> {
    pub(super) counters: &'s Counters<'s>,
    pub(super) lots: &'s [Lot],
    pub(super) nodes: &'s NodeSet,
    /// Preferences and spread over hosts count too, and no node is filled to the brim. Such rows prove nothing.
    pub(super) is_wishful: bool,
}

/// Takes a need, the nodes that can help to meet it, and what each of those adds.
pub(super) type Sink<'s> = &'s mut dyn FnMut(f64, &NodeSet, &dyn Fn(usize) -> f64);

impl Needs<'_> {
    /// The nodes that have room for one pod of the lot.
    pub(super) fn takers(&self, lot: Lot) -> NodeSet {
        let (problem, free) = (self.counters.problem, &self.counters.free);
        let (lot, needs) =
            (if self.is_wishful { lot.preferred(problem) } else { lot }, problem.amounts_needed(lot.class));
        let roomy = problem.words(MaskId(lot.reach)).iter().flat_map(|&Word { block, bits }| {
            let bits = bits & self.nodes.words()[block as usize];
            Word { block, bits: bits & free.fitting(problem.level, block as usize, &needs) }.nodes()
        });
        NodeSet::of(problem.nodes, roomy)
    }

    /// Pods that no node takes are left out.
    pub(super) fn rows(&self, sink: Sink) {
        let (problem, mut sets) = (self.counters.problem, Interner::default());
        let lots =
            self.lots.iter().map(|&lot| (lot, sets.intern(self.takers(lot)) as usize)).collect::<Vec<_>>();
        let sets: Vec<NodeSet> = sets.into_values();
        let lots: Vec<(Lot, usize)> = lots.into_iter().filter(|&(_, set)| !sets[set].is_empty()).collect();
        let room = self.counters.total_free();
        let bulk = |lot: &Lot| problem.bulk(lot.class, &room);

        let (mut bulks, mut everywhere) = (vec![0.0; sets.len()], NodeSet::none(problem.nodes));
        lots.iter().for_each(|(lot, set)| bulks[*set] += bulk(lot) * f64::from(lot.count));
        sets.iter().for_each(|set| everywhere.unite(set));
        let mut busiest: Vec<usize> =
            (0..sets.len()).filter(|&at| bulks[at] > 0.0 && sets[at] != everywhere).collect();
        busiest.sort_by_key(|&at| Reverse(bulks[at].to_bits()));
        for nodes in busiest.iter().take(WATCHED_SETS).map(|&at| &sets[at]).chain([&everywhere]) {
            let is_inside: Vec<bool> = sets.iter().map(|set| set.is_subset(nodes)).collect();
            self.amounts(lots.iter().filter(|(_, set)| is_inside[*set]).map(|(lot, _)| lot), nodes, sink);
        }

        let mut sizes = lots.clone();
        sizes.sort_by_cached_key(|(lot, set)| (Reverse(bulk(lot).to_bits()), *set));
        sizes.dedup_by_key(|(lot, set)| (problem.demand(lot.class), *set));
        for (lot, set) in sizes.into_iter().take(WATCHED_SIZES) {
            let size = problem.demand(lot.class);
            let is_as_large = |(other, own): &&(Lot, usize)| {
                problem.demand(other.class).iter().zip(size).all(|(theirs, own)| theirs >= own)
                    && sets[*own].is_subset(&sets[set])
            };
            let copies = |node: usize| {
                let amounts = size.iter().enumerate();
                amounts
                    .filter_map(|(dim, &amount)| self.counters.free.get(node, dim).max(0).checked_div(amount))
                    .min()
                    .unwrap_or(0) as f64
            };
            sink(
                lots.iter().filter(is_as_large).map(|(other, _)| f64::from(other.count)).sum(),
                &sets[set],
                &copies,
            );
        }

        let mut groups: Vec<_> =
            lots.iter().filter_map(|(lot, set)| Some((lot.count, *set, self.cap(lot)?))).collect();
        groups.sort_by_key(|&(count, _, (_, most))| Reverse(count / most));
        for (count, set, (part, most)) in groups.into_iter().take(WATCHED_GROUPS) {
            let is_free = |node| self.counters.tallies.regret(problem, part, node) == 0;
            sink(count.into(), &sets[set], &|node| if is_free(node) { most.into() } else { 0.0 });
        }
    }

    fn amounts<'l>(&self, lots: impl Iterator<Item = &'l Lot>, nodes: &NodeSet, sink: Sink) {
        let (problem, listed) = (self.counters.problem, nodes.iter().collect::<Vec<_>>());
        let (dims, free) =
            (problem.dims.len(), |node: usize, dim| self.counters.free.get(node, dim).max(0) as f64);
        let blends = Blends::new(listed.len(), dims, |at, dim| free(listed[at], dim));
        let (mut demand, mut squares) = (vec![0.0; dims + blends.len()], vec![0.0; dims]);
        let mut hosts = 0;
        for lot in lots {
            hosts = hosts.max(self.cap(lot).map_or(0, |(_, most)| lot.count / most));
            let (size, count) = (|dim: usize| problem.demand(lot.class)[dim] as f64, f64::from(lot.count));
            blends.add(&mut demand, size, count);
            squares.iter_mut().enumerate().for_each(|(dim, sum)| *sum += size(dim).powi(2) * count);
        }
        let expected = |node: usize, dim: usize| {
            let shared = (0..dims).filter(|&dim| demand[dim] > 0.0 && free(node, dim) > 0.0);
            let in_proportion = shared.map(|dim| free(node, dim) / demand[dim]).fold(f64::MAX, f64::min);
            let excess = (free(node, dim) - in_proportion * demand[dim]).max(0.0);
            (free(node, dim) - LOPSIDED * excess - REMNANT * squares[dim] / demand[dim])
                .min(demand[dim] / (ELBOW_ROOM * f64::from(hosts)))
                .max(free(node, dim) / 2.0)
        };
        let usable = |node: usize, dim: usize| {
            if self.is_wishful && demand[dim] > 0.0 { expected(node, dim) } else { free(node, dim) }
        };
        for (dim, &need) in demand.iter().enumerate().filter(|&(_, &need)| need > 0.0) {
            sink(need, nodes, &|node| {
                if dim < dims { usable(node, dim) } else { blends.of(dims, |dim| usable(node, dim))[dim] }
            });
        }
    }

    /// A law that lets only so many of the lot's pods onto a node.
    fn cap(&self, lot: &Lot) -> Option<(Part, u32)> {
        let problem = self.counters.problem;
        let parts = problem.profile(lot.class).parts.iter().filter(|part| part.is_owner && part.is_member);
        let cap = |&part: &Part| {
            let tally = Some(&problem.tallies[part.tally]).filter(|tally| tally.key == EACH_NODE)?;
            let is_counted = problem.masks[MaskId(lot.reach)].is_subset(&problem.masks[tally.nodes]);
            match tally.law {
                Law::Apart if is_counted && (tally.is_hard() || self.is_wishful) => Some((part, 1)),
                Law::Even { max_skew, .. } if self.is_wishful => Some((part, max_skew.max(1))),
                _ => None,
            }
        };
        parts.filter_map(cap).min_by_key(|cap| cap.1)
    }
}
