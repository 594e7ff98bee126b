//! Turns even counts over a few zones into lots that are each confined to one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::forms::tally::{Law, TallyId};
use crate::relax::{Lot, ReachId, Reaches};
use crate::state::Counters;
use crate::tables::masks::MaskId;
use crate::tables::topology::KeyId;

#[derive(Default)]
pub(super) struct Zones {
    /// For a reach under a tally's key and nodes, its part in each domain that it has nodes in.
    parts: FxHashMap<(ReachId, KeyId, MaskId), Vec<(u32, ReachId)>>,
}

impl Zones {
    /// Shares each lot out among its tally's domains, filling the emptiest first.
    pub(super) fn split(
        &mut self,
        counters: &Counters,
        reaches: &mut Reaches,
        lots: &[(Lot, TallyId)],
        out: &mut Vec<Lot>,
    ) {
        let problem = counters.problem;
        let mut planned = FxHashMap::<TallyId, SmallVec<[u32; 4]>>::default();
        for &(lot, id) in lots {
            let (tally, counts) = (&problem.tallies[id], &counters.tallies[id]);
            let sets = problem.topologies[tally.key].sets().unwrap_or_default();
            let parts = self.parts.entry((lot.reach, tally.key, tally.nodes)).or_insert_with(|| {
                let part = |domain: u32| {
                    let mut nodes = sets[domain as usize].clone();
                    nodes.intersect(&problem.masks[tally.nodes]);
                    nodes.intersect(reaches.get(lot.reach));
                    (!nodes.is_empty()).then(|| (domain, reaches.add(nodes)))
                };
                (0..sets.len() as u32).filter_map(part).collect()
            });
            let planned = planned
                .entry(id)
                .or_insert_with(|| (0..sets.len() as u32).map(|at| counts.cell(at).members).collect());
            // A domain that counts but is out of reach holds all the others down.
            let ceiling = match tally.law {
                Law::Even { max_skew, domains } if tally.is_hard() && parts.len() < domains as usize => {
                    counts.least().saturating_add(max_skew)
                }
                _ => u32::MAX,
            };
            let mut shares: SmallVec<[u32; 4]> = smallvec::smallvec![0; parts.len()];
            // Starting each tally at another domain keeps the odd pods from all going to the first.
            let order = (0..parts.len()).cycle().skip(id.0 as usize % parts.len().max(1)).take(parts.len());
            let order: SmallVec<[(usize, usize); 4]> = order.map(|at| (at, parts[at].0 as usize)).collect();
            for _ in 0..lot.count {
                let emptiest = order.iter().min_by_key(|&&(_, domain)| planned[domain]);
                let Some(&(at, domain)) = emptiest.filter(|&&(_, domain)| planned[domain] < ceiling) else {
                    break;
                };
                planned[domain] += 1;
                shares[at] += 1;
            }
            let lots = parts.iter().zip(shares).map(|(&(_, reach), count)| Lot { reach, count, ..lot });
            out.extend(lots.filter(|lot| lot.count > 0));
        }
    }
}
