//! Which offers a search gets copies of, and how many.

use rustc_hash::FxHashMap;

use super::estimate::{Estimate, Estimated};
use super::needs::Needs;
use super::yard::{Counts, Yard};
use crate::relax::Lot;
use crate::state::Counters;
use crate::tables::node_set::NodeSet;

/// Besides what the estimates buy, so many other offers get a few copies, for the last pods.
const FILLERS: usize = 15;
const COPIES_OF_A_FILLER: u32 = 3;
/// No search fills nodes to the brim.
const MARGIN: f64 = 1.25;

pub(super) struct Shortlist {
    /// For the hard rules alone.
    pub(super) estimated: Estimated,
    pub(super) counts: Counts,
    /// Shorter lists: one for nodes filled to the brim, and one for what packs well, the same in each zone.
    pub(super) others: [Counts; 2],
}

impl Yard<'_> {
    /// Leaves one copy of each offer, to be measured.
    pub(super) fn stock_samples(&mut self) -> Result<(), crate::error::Error> {
        self.stock(&vec![1; self.catalogue.offers.len()])
    }

    /// The copies must be samples. Nodes that are not `priced` cost nothing.
    pub(super) fn estimate(&self, needs: &Needs, priced: &[(usize, u64)]) -> Estimated {
        let mut estimate = Estimate::new(self, &self.none(), &self.added, priced.iter().copied());
        estimate.require(needs);
        estimate.solve()
    }

    pub(super) fn shortlist(
        &self,
        counters: &Counters,
        lots: &[Lot],
        nodes: &NodeSet,
        priced: &[(usize, u64)],
    ) -> Shortlist {
        let plain = Needs { counters, lots, nodes, is_wishful: false };
        let estimated = self.estimate(&plain, priced);
        let wishful = self.estimate(&Needs { is_wishful: true, ..plain }, priced).counts;
        let both = estimated.counts.iter().zip(&wishful).map(|(&one, &other)| one.max(other)).collect();
        let takers: Vec<NodeSet> = lots.iter().map(|&lot| plain.takers(lot)).collect();
        Shortlist {
            counts: self.within_limits(&estimated.counts, &self.around(both, &takers, false)),
            others: [(&estimated.counts, false), (&wishful, true)].map(|(counts, is_even)| {
                self.within_limits(counts, &self.around(counts.clone(), &takers, is_even))
            }),
            estimated,
        }
    }

    /// The wanted copies with a margin, and something for each set of `takers`.
    fn around(&self, mut wanted: Counts, takers: &[NodeSet], is_even: bool) -> Counts {
        let offers = &self.catalogue.offers;
        let (mut useful, mut by_price) =
            (NodeSet::none(self.cluster.nodes.len()), (0..offers.len()).collect::<Vec<_>>());
        by_price.sort_by_key(|&offer| self.price(offer));
        for takers in takers {
            useful.unite(takers);
            let mut taking = by_price.iter().copied().filter(|&offer| takers.contains(self.nodes + offer));
            if !taking.clone().any(|offer| wanted[offer] > 0) {
                taking.next().inspect(|&offer| wanted[offer] = 1);
            }
        }
        // The estimates do not see zones' shares, so a type is had wherever it runs.
        let mut types = FxHashMap::<_, (u32, u32)>::default();
        for (offer, &count) in offers.iter().zip(&wanted) {
            let (total, places) = types.entry(&offer.node.name).or_default();
            (*total, *places) = (total.saturating_add(count), *places + 1);
        }
        by_price.retain(|&offer| useful.contains(self.nodes + offer));
        let mut counts = self.none();
        by_price
            .iter()
            .step_by(by_price.len().div_ceil(FILLERS).max(1))
            .for_each(|&offer| counts[offer] = COPIES_OF_A_FILLER);
        for (offer, (total, places)) in
            by_price.iter().map(|&offer| (offer, types[&offers[offer].node.name])).filter(|it| it.1.0 > 0)
        {
            let share = total.div_ceil(places).max(if is_even { 0 } else { wanted[offer] });
            counts[offer] = (f64::from(share) * MARGIN) as u32 + COPIES_OF_A_FILLER;
        }
        counts
    }
}
