//! The cheapest whole numbers of nodes that meet some needs: a bound on the price, and a hint of what to buy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use good_lp::{Expression, ProblemVariables, Solution, SolverModel, variable};
use rustc_hash::FxHashMap;

use super::catalogue::counted;
use super::needs::Needs;
use super::yard::{Counts, Yard};
use crate::tables::gcd;
use crate::tables::id::NONE;

const TOLERANCE: f64 = 1e-6;
/// Falling short of a row by what its best node adds costs so many of the dearest nodes.
const PENALTY: f64 = 1000.0;
/// Branching stops after so many coefficients, summed over its LPs.
const EFFORT: usize = 400_000;

/// A node that may be had for a price.
struct Column {
    price: u64,
    /// `None` for a node that exists, of which there is just the one.
    offer: Option<usize>,
    /// By row: what it adds, or takes of a limit.
    shares: Vec<f64>,
}

pub(super) struct Estimate {
    columns: Vec<Column>,
    /// By node.
    column_of: Vec<u32>,
    /// By row, what it must reach; a limit is negated.
    needs: Vec<f64>,
    limits: usize,
    offers: usize,
}

pub(super) struct Estimated {
    /// No nodes that meet the needs cost less.
    pub(super) least: u128,
    pub(super) counts: Counts,
    /// The counts cost just that.
    pub(super) is_exact: bool,
}

/// Columns that are alike, with how many can be had.
struct Kind<'a> {
    column: &'a Column,
    most: f64,
}

type Ranges = Vec<(usize, f64, f64)>;

impl Estimate {
    /// `samples` has a node of each offer that is for sale. Other nodes cost nothing unless they are `priced`.
    pub(super) fn new(
        yard: &Yard,
        bought: &[u32],
        samples: &[super::Added],
        priced: impl Iterator<Item = (usize, u64)>,
    ) -> Self {
        let offered =
            samples.iter().map(|added| (added.node.index(), yard.price(added.offer), Some(added.offer)));
        let mut estimate = Self {
            columns: Vec::new(),
            column_of: vec![NONE; yard.cluster.nodes.len()],
            needs: Vec::new(),
            limits: 0,
            offers: bought.len(),
        };
        for (node, price, offer) in offered.chain(priced.map(|(node, price)| (node, price, None))) {
            estimate.column_of[node] = estimate.columns.len() as u32;
            estimate.columns.push(Column { price, offer, shares: Vec::new() });
        }
        let offers = &yard.catalogue.offers;
        for (pool, (resource, room)) in yard
            .catalogue
            .limits
            .iter()
            .enumerate()
            .flat_map(|(pool, all)| all.iter().map(move |one| (pool, one)))
        {
            let takes = |offer: usize| {
                if offers[offer].limit == Some(pool) {
                    counted(&offers[offer].node, resource) as f64
                } else {
                    0.0
                }
            };
            let used: f64 =
                bought.iter().enumerate().map(|(offer, &count)| takes(offer) * f64::from(count)).sum();
            let unit = (0..offers.len()).map(takes).fold(1.0, f64::max);
            estimate
                .columns
                .iter_mut()
                .for_each(|column| column.shares.push(-column.offer.map_or(0.0, takes) / unit));
            estimate.needs.push((used - *room as f64).min(0.0) / unit);
        }
        estimate.limits = estimate.needs.len();
        estimate
    }

    pub(super) fn require(&mut self, needs: &Needs) {
        needs.rows(&mut |need, nodes, adds| {
            let (mut lack, mut shares) = (need, vec![0.0; self.columns.len()]);
            for node in nodes.iter() {
                match shares.get_mut(self.column_of[node] as usize) {
                    Some(share) => *share = adds(node),
                    None => lack -= adds(node),
                }
            }
            // Nodes come whole, so one counts for no more than is lacking.
            let best = shares.iter().fold(0.0, |best: f64, &share| best.max(share.min(lack)));
            if lack > need * 1e-9 && best > 0.0 {
                self.columns
                    .iter_mut()
                    .zip(shares)
                    .for_each(|(column, share)| column.shares.push(share.min(lack) / best));
                self.needs.push(lack / best * (1.0 - 1e-9));
            }
        });
    }

    /// Branches and bounds, best first, for as long as that is cheap.
    pub(super) fn solve(&self) -> Estimated {
        let kinds = self.kinds();
        let dearest = kinds.iter().map(|kind| kind.column.price).max().unwrap_or(0).max(1) as f64;
        let relaxed = |ranges: &Ranges| self.relax(&kinds, dearest, ranges);
        let mut estimated =
            Estimated { least: 0, counts: vec![0; self.offers], is_exact: self.needs.len() == self.limits };
        let Some(root) = relaxed(&Ranges::new()).filter(|_| !estimated.is_exact) else { return estimated };
        let (mut open, mut nodes) =
            (BinaryHeap::from([Reverse((root.0.to_bits(), 0))]), vec![(Ranges::new(), root.1)]);
        let (mut price, mut chosen, mut is_whole) = (0.0, 0, false);
        let mut effort = EFFORT;
        while let Some(Reverse((bits, at))) = open.pop() {
            price = f64::from_bits(bits);
            let (ranges, counts) = nodes[at].clone();
            let fraction = |kind: usize| (counts[kind] - counts[kind].round()).abs();
            let stake = |kind: usize| (fraction(kind) * (1.0 + kinds[kind].column.price as f64)).to_bits();
            let Some(split) =
                (0..kinds.len()).filter(|&kind| fraction(kind) > 1e-5).max_by_key(|&kind| stake(kind))
            else {
                (chosen, is_whole) = (at, true);
                break;
            };
            let Some(left) = effort.checked_sub(2 * (200 + kinds.len() * self.needs.len())) else { break };
            effort = left;
            for range in [(split, 0.0, counts[split].floor()), (split, counts[split].ceil(), f64::INFINITY)] {
                let ranges: Ranges = ranges.iter().copied().chain([range]).collect();
                // An LP that fails proves no more than its parent.
                let (least, counts) = relaxed(&ranges).unwrap_or_else(|| (price, counts.clone()));
                open.push(Reverse((least.max(price).to_bits(), nodes.len())));
                nodes.push((ranges, counts));
            }
        }
        let counts = || {
            kinds
                .iter()
                .zip(&nodes[chosen].1)
                .map(|(kind, count)| (kind.column, (count - 1e-5).ceil().max(0.0) as u32))
        };
        counts().for_each(|(column, count)| _ = column.offer.map(|offer| estimated.counts[offer] = count));
        let whole: u128 = counts().map(|(column, count)| u128::from(column.price) * u128::from(count)).sum();
        let step = u128::from(kinds.iter().fold(0, |step, kind| gcd(step, kind.column.price)).max(1));
        let poured = ((price * (1.0 - TOLERANCE) - TOLERANCE) * dearest).max(0.0).ceil() as u128;
        estimated.is_exact = is_whole && (whole as f64 / dearest - price).abs() <= TOLERANCE * (1.0 + price);
        estimated.least = if estimated.is_exact { whole } else { poured.div_ceil(step).saturating_mul(step) };
        estimated
    }

    /// Without the columns that an offer without limits makes needless.
    fn kinds(&self) -> Vec<Kind<'_>> {
        let (mut kinds, mut known) = (Vec::<Kind>::new(), FxHashMap::default());
        let mut columns: Vec<&Column> =
            self.columns.iter().filter(|column| column.shares.iter().any(|&share| share > 0.0)).collect();
        columns.sort_by_cached_key(|column| {
            (column.price, Reverse(column.shares.iter().sum::<f64>().to_bits()))
        });
        for column in columns {
            let outdoes = |kind: &Kind| {
                kind.most.is_infinite() && kind.column.shares.iter().zip(&column.shares).all(|(a, b)| a >= b)
            };
            if !kinds.iter().any(outdoes) {
                let key = (
                    column.price,
                    column.offer,
                    column.shares.iter().map(|share| share.to_bits()).collect::<Vec<_>>(),
                );
                let at = *known.entry(key).or_insert(kinds.len());
                kinds.extend((at == kinds.len()).then_some(Kind { column, most: 0.0 }));
                kinds[at].most += if column.offer.is_some() { f64::INFINITY } else { 1.0 };
            }
        }
        kinds
    }

    /// The LP's least price, in dearest nodes, with its counts.
    fn relax(&self, kinds: &[Kind], dearest: f64, ranges: &Ranges) -> Option<(f64, Vec<f64>)> {
        let mut limits: Vec<(f64, f64)> = kinds.iter().map(|kind| (0.0, kind.most)).collect();
        ranges.iter().for_each(|&(kind, least, most)| {
            limits[kind] = (limits[kind].0.max(least), limits[kind].1.min(most))
        });
        let mut variables = ProblemVariables::new();
        let counts: Vec<_> =
            limits.iter().map(|&(least, most)| variables.add(variable().min(least).max(most))).collect();
        let lacks: Vec<_> = self.needs.iter().map(|_| variables.add(variable().min(0))).collect();
        let prices =
            kinds.iter().zip(&counts).map(|(kind, &count)| kind.column.price as f64 / dearest * count);
        // A limit yields last of all.
        let penalties = lacks
            .iter()
            .enumerate()
            .map(|(row, &lack)| if row < self.limits { PENALTY * PENALTY } else { PENALTY } * lack);
        let price: Expression = prices.chain(penalties).sum();
        let mut model = variables.minimise(price.clone()).using(good_lp::microlp);
        for (row, (&need, &lack)) in self.needs.iter().zip(&lacks).enumerate() {
            let terms = kinds.iter().zip(&counts).filter(|(kind, _)| kind.column.shares[row] != 0.0);
            let met: Expression = terms.map(|(kind, &count)| kind.column.shares[row] * count).sum();
            model.add_constraint((met + lack).geq(need));
        }
        let solution = model.solve().ok()?;
        Some((solution.eval(price).max(0.0), counts.iter().map(|&count| solution.value(count)).collect()))
    }
}
