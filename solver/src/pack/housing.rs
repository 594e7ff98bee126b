//! Gangs that must share a domain: packs gangs into domains as if those were bins, then fills each domain.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::batch::Packing;
use super::commit::Loads;
use super::rounds::Slice;
use super::route::{Route, route_alone};
use crate::dense::Shard;
use crate::dense::fill::{self, Filled};
use crate::gpus::Gpus;
use crate::order::gangs::Squad;
use crate::relax::Lot;
use crate::state::State;
use crate::tables::interner::Interner;
use crate::tables::node_set::NodeSet;
use crate::tables::topology::KeyId;

/// The share of a domain's room that each round hands out, since its nodes cannot be filled to the brim.
const ROUNDS: [f32; 3] = [0.95, 0.7, 0.5];
/// So many times a domain gives up a small gang to seat the rest, before it gives up those that do not fit.
const SMALL_SACRIFICES: usize = 2;
const POD_WORK: u64 = 100;

/// The lots of one gang.
type Party = Vec<Lot>;

/// Takes the lots of the gangs that can be housed this way, by the key of their domains.
pub(super) fn take_parties(
    state: &State,
    lots: &mut Vec<Lot>,
    is_exempt: impl Fn(&Lot) -> bool,
) -> Vec<(KeyId, Vec<Party>)> {
    let problem = state.problem;
    let gang_of = |lot: &Lot| problem.profile(lot.class).gang.map(|member| member.gang as usize);
    let mut parties = FxHashMap::<usize, Party>::default();
    let is_plain = |lot: &&Lot| route_alone(problem, lot.class) == Route::Dense && !is_exempt(lot);
    for (gang, &lot) in lots
        .iter()
        .filter(|lot| gang_of(lot).is_some())
        .filter(is_plain)
        .filter_map(|lot| Some((gang_of(lot)?, lot)))
    {
        parties.entry(gang).or_default().push(lot);
    }
    parties.retain(|&gang, party| {
        let squad = Squad::new(state, gang);
        let is_whole = party.iter().map(|lot| lot.count as usize).sum::<usize>()
            == squad.roster.pending.len()
            && squad.roster.pending.iter().all(|&pod| state.node_of(pod).is_none());
        matches!(&squad.gang.topology[..], [rule] if rule.roles.is_empty() && rule.slice_size.is_none())
            && (is_whole && squad.roster.running.is_empty() && squad.has_enough())
    });
    lots.retain(|lot| gang_of(lot).is_none_or(|gang| !parties.contains_key(&gang)));
    let mut parties: Vec<(KeyId, usize, Party)> =
        parties.into_iter().map(|(gang, party)| (problem.gangs[gang].keys[0], gang, party)).collect();
    parties.sort_unstable_by_key(|party| {
        (std::cmp::Reverse(problem.topologies[party.0].domains()), party.0, party.1)
    });
    let by_key = parties.chunk_by(|a, b| a.0 == b.0);
    by_key.map(|chunk| (chunk[0].0, chunk.iter().map(|party| party.2.clone()).collect())).collect()
}

impl Packing<'_, '_> {
    /// Places whole gangs on the open nodes, and leaves the rest waiting.
    pub(super) fn house(&mut self, key: KeyId, mut parties: Vec<Party>, open: &NodeSet, pressure: &[f64]) {
        let topology = &self.state.problem.topologies[key];
        let mut domains = vec![Vec::new(); topology.domains()];
        for node in open.iter().filter(|&node| self.state.counters.takes_pods(node)) {
            topology.domain(node).inspect(|&domain| domains[domain as usize].push(node as u32));
        }
        domains.retain(|nodes| !nodes.is_empty());
        // The large ones stay whole for as long as they can.
        domains.sort_by_key(Vec::len);
        for share in ROUNDS {
            let pods: u64 = parties.iter().flatten().map(|lot| u64::from(lot.count)).sum();
            if pods == 0 || !self.budget.spend(POD_WORK * pods) {
                return;
            }
            let (shard, mut guests) =
                (self.domains_as_bins(&domains, &parties, pressure, share), vec![Vec::new(); domains.len()]);
            let weights: Vec<f32> = shard.dims.iter().map(|&dim| pressure[dim].min(1.0) as f32).collect();
            for run in fill::fill(self.state.problem.level, &shard, &weights, 0.0).runs {
                guests[run.bin as usize].push(run.item as usize);
            }
            let bulk = |party: usize| {
                (0..shard.dims.len())
                    .map(|dim| shard.size(party)[dim] * weights[dim] / shard.typical_room(dim))
                    .sum::<f32>()
            };
            let seat = |(nodes, mut guests): (&Vec<u32>, Vec<usize>)| {
                guests.sort_by_cached_key(|&party| bulk(party).to_bits());
                self.seat(nodes, guests, &parties, pressure)
            };
            let seated: Vec<_> = domains.par_iter().zip(guests).filter_map(seat).collect();
            for (guests, slice, filled, loads) in seated {
                self.commit(&slice, &filled, &loads);
                guests.into_iter().for_each(|party| parties[party].clear());
            }
            parties.retain(|party| !party.is_empty());
        }
    }

    fn domains_as_bins(
        &self,
        domains: &[Vec<u32>],
        parties: &[Party],
        pressure: &[f64],
        share: f32,
    ) -> Shard {
        let (problem, free) = (self.state.problem, &self.state.counters.free);
        let mut shard = Shard::new((0..pressure.len()).filter(|&dim| pressure[dim] > 0.0).collect());
        for nodes in domains {
            let room = |dim| {
                nodes.iter().map(|&node| self.scale.room(dim, free.get(node as usize, dim))).sum::<f32>()
            };
            // Whole devices can all be used.
            shard.add_bin(|dim| {
                room(dim) * if Gpus::are_counted_by(&problem.dims[dim].resource) { 1.0 } else { share }
            });
        }
        let mut reaches = Interner::default();
        for party in parties {
            let size = |dim| {
                party
                    .iter()
                    .map(|lot| self.scale.size(dim, problem.demand(lot.class)[dim]) * lot.count as f32)
                    .sum()
            };
            let largest = party.iter().max_by_key(|lot| lot.count).map_or(0, |lot| lot.reach);
            shard.add_sized_item(size, std::iter::empty(), reaches.intern(largest), 1);
        }
        let is_mostly_in = |reach: &NodeSet, nodes: &[u32]| {
            2 * nodes.iter().filter(|&&node| reach.contains(node as usize)).count() >= nodes.len()
        };
        let bins_of = |&reach| {
            NodeSet::of(
                domains.len(),
                (0..domains.len()).filter(|&at| is_mostly_in(self.reaches.get(reach), &domains[at])),
            )
        };
        shard.reaches = reaches.iter().map(bins_of).collect();
        shard
    }

    /// Fills a domain with as many of its guests as fit whole. They come smallest first.
    fn seat(
        &self,
        nodes: &[u32],
        mut guests: Vec<usize>,
        parties: &[Party],
        pressure: &[f64],
    ) -> Option<(Vec<usize>, Slice, Filled, Loads)> {
        let mut slice = Slice { nodes: nodes.to_vec(), lots: Vec::new() };
        self.order_for_filling(&mut slice.nodes, pressure);
        for sacrifices in 0.. {
            slice.lots = guests.iter().flat_map(|&party| &parties[party]).copied().collect();
            let (filled, loads) = (!guests.is_empty()).then(|| self.fill_slice(&slice, pressure, 0.0))?;
            let owners =
                guests.iter().enumerate().flat_map(|(at, &party)| parties[party].iter().map(move |_| at));
            let Some((short, _)) = owners.zip(&filled.left).find(|&(_, &left)| left > 0) else {
                return Some((guests, slice, filled, loads));
            };
            let left: u32 = filled.left.iter().sum();
            let covers = |&party: &usize| {
                sacrifices < SMALL_SACRIFICES
                    && parties[party].iter().map(|lot| lot.count).sum::<u32>() > left
            };
            guests.remove(guests[..short].iter().position(covers).unwrap_or(short));
        }
        None
    }
}
