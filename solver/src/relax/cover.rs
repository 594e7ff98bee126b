//! The cheapest nodes whose free capacity covers a family's demand.
//!
//! For each watched set and dimension, the pods confined to the set must not ask for more than its
//! open nodes have free. That is a small covering LP over kinds of node.

use good_lp::{Expression, ProblemVariables, Solution, SolverModel, variable};

use super::blends::Amounts;
use super::{Families, Family, Lot};
use crate::problem::Problem;
use crate::tables::interner::Interner;
use crate::tables::kernel::Columns;
use crate::tables::node_set::{NodeSet, nodes_in};

/// Sums of floats may be off by this share, so no conclusion rests on less.
pub(super) const TOLERANCE: f64 = 1e-9;
/// And the LP solver's answers by this.
const LP_TOLERANCE: f64 = 1e-6;

/// For each watched set: an amount for each dimension and blend, and last a number of nodes.
#[derive(Clone, Debug)]
pub(crate) struct Demand {
    dims: usize,
    pub(super) width: usize,
    pub(super) amounts: Vec<f64>,
}

impl Demand {
    pub(crate) fn none(problem: &Problem, family: &Family) -> Self {
        let width = problem.dims.len() + family.blends.len() + 1;
        Self { dims: problem.dims.len(), width, amounts: vec![0.0; family.watched * width] }
    }

    pub(crate) fn of<'l>(
        problem: &Problem,
        families: &Families,
        family: &Family,
        lots: impl IntoIterator<Item = &'l Lot>,
    ) -> Self {
        let mut demand = Self::none(problem, family);
        let (mut sums, mut sets) = (vec![0.0; demand.width - 1], 0);
        for lot in lots {
            if families.within(lot.reach) != sets {
                demand.add(std::mem::replace(&mut sets, families.within(lot.reach)), sums.iter().copied());
                sums.fill(0.0);
            }
            let size = problem.demand(lot.class);
            family.blends.add(&mut sums, |dim| size[dim] as f64, lot.count.into());
        }
        demand.add(sets, sums.iter().copied());
        demand
    }

    /// What is free on the family's nodes.
    pub(crate) fn offered(problem: &Problem, families: &Families, family: &Family, free: &Columns) -> Self {
        Supply::new(problem, families, family, free, family.nodes.iter().map(|&node| (node, None))).open
    }

    /// Some pods that are confined to these sets need so many nodes, however small they are.
    pub(crate) fn spread_over(&mut self, sets: u16, nodes: u64) {
        for set in bits(sets) {
            let least = &mut self.amounts[(set + 1) * self.width - 1];
            *least = least.max(nodes as f64);
        }
    }

    #[inline]
    fn add(&mut self, sets: u16, amounts: impl Iterator<Item = f64> + Clone) {
        for set in bits(sets) {
            self.amounts[set * self.width..]
                .iter_mut()
                .zip(amounts.clone())
                .for_each(|(sum, amount)| *sum += amount);
        }
    }

    /// The amounts of the whole family.
    pub(crate) fn total(&self) -> &[f64] {
        &self.amounts[..self.dims]
    }
}

pub(super) fn bits(sets: u16) -> impl Iterator<Item = usize> {
    nodes_in(0, sets.into())
}

/// Closed nodes that the relaxation treats alike.
struct Kind {
    signature: u16,
    price: f64,
    /// The most that any of them has free, so that the relaxation errs on the safe side.
    free: Amounts,
    nodes: Vec<u32>,
}

/// What a family's nodes offer.
pub(crate) struct Supply {
    /// On nodes that are paid for already.
    open: Demand,
    kinds: Vec<Kind>,
}

pub(crate) struct Cover {
    /// No choice of nodes that holds the demand is cheaper.
    pub(crate) least_price: f64,
    /// Closed nodes that cover as much of the demand as can be covered.
    pub(crate) nodes: Vec<u32>,
    /// By dimension, the demand over what the open and chosen nodes have free.
    pub(crate) pressure: Vec<f64>,
}

impl Supply {
    /// Each node comes with its price, or with `None` if it is open.
    pub(crate) fn new(
        problem: &Problem,
        families: &Families,
        family: &Family,
        free: &Columns,
        nodes: impl Iterator<Item = (u32, Option<f64>)>,
    ) -> Self {
        let mut supply = Self { open: Demand::none(problem, family), kinds: Vec::new() };
        let (mut keys, mut most_free) = (Interner::default(), Vec::new());
        let dims = problem.dims.len();
        for (node, price) in nodes {
            let Some(price) = price else {
                supply.add_open(families, family, free, node);
                continue;
            };
            let free = (0..dims).map(|dim| free.get(node as usize, dim).max(0) as f64);
            let signature = families.signatures[node as usize];
            // Five bits of each amount tell kinds apart; a few stray DaemonSet pods do not.
            let rough =
                free.clone().fold(0u64, |key, amount| key.wrapping_mul(0x2_0003) ^ (amount.to_bits() >> 47));
            let kind = keys.intern((signature, price.to_bits(), rough)) as usize;
            if kind == supply.kinds.len() {
                supply.kinds.push(Kind { signature, price, free: Amounts::new(), nodes: Vec::new() });
                most_free.resize(most_free.len() + dims, 0.0f64);
            }
            most_free[kind * dims..].iter_mut().zip(free).for_each(|(most, amount)| *most = most.max(amount));
            supply.kinds[kind].nodes.push(node);
        }
        for (kind, free) in supply.kinds.iter_mut().zip(most_free.chunks_exact(dims)) {
            kind.free = family.blends.of(dims, |dim| free[dim]);
            kind.free.push(1.0);
        }
        supply
    }

    /// Keeps the closed nodes that pass the test, and counts the open ones anew.
    pub(crate) fn narrow(
        &mut self,
        (families, family): (&Families, &Family),
        free: &Columns,
        open: &[u32],
        is_closed: impl Fn(usize) -> bool,
    ) {
        self.kinds.iter_mut().for_each(|kind| kind.nodes.retain(|&node| is_closed(node as usize)));
        self.kinds.retain(|kind| !kind.nodes.is_empty());
        self.open.amounts.fill(0.0);
        open.iter().for_each(|&node| self.add_open(families, family, free, node));
    }

    fn add_open(&mut self, families: &Families, family: &Family, free: &Columns, node: u32) {
        let free = family.blends.of(self.open.dims, |dim| free.get(node as usize, dim).max(0) as f64);
        self.open.add(families.signatures[node as usize], free.iter().copied().chain([1.0]));
    }

    /// What is free on all the nodes together.
    pub(crate) fn everything(&self) -> Demand {
        let mut all = self.open.clone();
        for kind in &self.kinds {
            all.add(kind.signature, kind.free.iter().map(|amount| amount * kind.nodes.len() as f64));
        }
        all
    }

    /// The closed nodes of the same kind as one of these.
    pub(crate) fn alike(&self, nodes: &NodeSet) -> impl Iterator<Item = u32> {
        let kinds =
            self.kinds.iter().filter(|kind| kind.nodes.iter().any(|&node| nodes.contains(node as usize)));
        kinds.flat_map(|kind| &kind.nodes).copied()
    }

    pub(crate) fn cover(&self, demand: &Demand) -> Cover {
        let everything = self.everything();
        // Where even all nodes fall short, all that help are wanted and no others.
        let needs = demand
            .amounts
            .iter()
            .zip(&everything.amounts)
            .map(|(need, room)| need.min(*room) * (1.0 - TOLERANCE));
        let lacking = needs.zip(&self.open.amounts).map(|(need, room)| need - room);
        let rows: Vec<Row> = (lacking.enumerate().filter(|&(_, lack)| lack > 0.0))
            .map(|(at, lack)| {
                let (set, dim) = (at / demand.width, at % demand.width);
                let share =
                    |kind: &Kind| if kind.signature >> set & 1 == 1 { kind.free[dim] / lack } else { 0.0 };
                Row { shares: self.kinds.iter().map(share).collect() }
            })
            .collect();
        let (least_price, counts) = self.cheapest(&rows);
        let mut offered = self.open.clone();
        let mut nodes = Vec::new();
        for (kind, count) in self.kinds.iter().zip(counts) {
            offered.add(1, kind.free.iter().map(|amount| amount * count as f64));
            nodes.extend(&kind.nodes[..count]);
        }
        let pressure =
            demand.total().iter().zip(offered.total()).map(|(need, room)| need / room.max(1.0)).collect();
        Cover { least_price, nodes, pressure }
    }

    /// Solves the LP, adding rows only as they prove to be violated, and rounds it.
    fn cheapest(&self, rows: &[Row]) -> (f64, Vec<usize>) {
        let alone: Vec<Vec<f64>> = rows.iter().map(|row| self.cheapest_for(row)).collect();
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by(|&a, &b| self.price_of(&alone[b]).total_cmp(&self.price_of(&alone[a])));
        let mut counts = order.first().map_or(vec![0.0; self.kinds.len()], |&row| alone[row].clone());
        let exact = self.price_of(&counts) * (1.0 - TOLERANCE);
        let mut active: Vec<usize> = order.iter().copied().take(1).collect();
        loop {
            let known = active.len();
            let is_short = |row: &&usize| rows[**row].covered(&counts) < 1.0 - LP_TOLERANCE;
            active.extend(
                order
                    .iter()
                    .filter(is_short)
                    .filter(|row| !active[..known].contains(row))
                    .collect::<Vec<_>>(),
            );
            let solved = (active.len() > known).then(|| self.solve(active.iter().map(|&row| &rows[row])));
            match solved.flatten() {
                Some(solved) => counts = solved,
                None => {
                    let dearest = self.kinds.iter().map(|kind| kind.price).fold(0.0, f64::max);
                    let poured = self.price_of(&counts) * (1.0 - LP_TOLERANCE) - dearest * LP_TOLERANCE;
                    return (exact.max(poured), self.round(rows, &counts));
                }
            }
        }
    }

    fn price_of(&self, counts: &[f64]) -> f64 {
        self.kinds.iter().zip(counts).map(|(kind, count)| kind.price * count).sum()
    }

    /// The optimum under one row alone: the best value first.
    fn cheapest_for(&self, row: &Row) -> Vec<f64> {
        let mut order: Vec<usize> = (0..self.kinds.len()).filter(|&kind| row.shares[kind] > 0.0).collect();
        let dearness = |kind: usize| (self.kinds[kind].price / row.shares[kind], -row.shares[kind]);
        order.sort_by(|&a, &b| dearness(a).partial_cmp(&dearness(b)).unwrap_or(std::cmp::Ordering::Equal));
        let (mut counts, mut lacking) = (vec![0.0; self.kinds.len()], 1.0f64);
        for kind in order {
            counts[kind] = (lacking / row.shares[kind]).min(self.kinds[kind].nodes.len() as f64);
            lacking -= counts[kind] * row.shares[kind];
            if lacking < TOLERANCE {
                break;
            }
        }
        counts
    }

    fn solve<'r>(&self, rows: impl Iterator<Item = &'r Row>) -> Option<Vec<f64>> {
        let mut variables = ProblemVariables::new();
        let counts: Vec<_> = self
            .kinds
            .iter()
            .map(|kind| variables.add(variable().min(0).max(kind.nodes.len() as f64)))
            .collect();
        let dearest = self.kinds.iter().map(|kind| kind.price).fold(f64::MIN_POSITIVE, f64::max);
        let price: Expression =
            self.kinds.iter().zip(&counts).map(|(kind, &count)| kind.price / dearest * count).sum();
        let mut model = variables.minimise(price).using(good_lp::microlp);
        for row in rows {
            let largest = row.shares.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            let terms = row.shares.iter().zip(&counts).filter(|&(&share, _)| share > 0.0);
            let covered: Expression = terms.map(|(share, &count)| share / largest * count).sum();
            model.add_constraint(covered.geq(1.0 / largest));
        }
        let solution = model.solve().ok()?;
        Some(counts.iter().map(|&count| solution.value(count)).collect())
    }

    /// Keeps the whole parts, then adds the node that covers most of the rest for its price.
    fn round(&self, rows: &[Row], counts: &[f64]) -> Vec<usize> {
        let whole = self
            .kinds
            .iter()
            .zip(counts)
            .map(|(kind, count)| (count + LP_TOLERANCE).floor().clamp(0.0, kind.nodes.len() as f64));
        let mut counts: Vec<f64> = whole.collect();
        let mut lacking: Vec<f64> = rows.iter().map(|row| 1.0 - row.covered(&counts)).collect();
        loop {
            let merit = |kind: usize| {
                let short = rows.iter().zip(&lacking).filter(|&(_, &lack)| lack > LP_TOLERANCE);
                let covered: f64 = short.map(|(row, lack)| (row.shares[kind] / lack).min(1.0)).sum();
                let size: f64 = rows.iter().map(|row| row.shares[kind]).sum();
                (covered > 0.0)
                    .then(|| (covered / self.kinds[kind].price.max(f64::MIN_POSITIVE.sqrt()), size, kind))
            };
            let spare = (0..self.kinds.len())
                .rev()
                .filter(|&kind| counts[kind] < self.kinds[kind].nodes.len() as f64);
            let best = spare.filter_map(merit).max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let Some((.., kind)) = best else {
                return counts.into_iter().map(|count| count as usize).collect();
            };
            counts[kind] += 1.0;
            lacking.iter_mut().zip(rows).for_each(|(lack, row)| *lack -= row.shares[kind]);
        }
    }
}

/// One set and dimension that the open nodes do not cover.
struct Row {
    /// By kind, the share of the lack that one node makes up.
    shares: Vec<f64>,
}

impl Row {
    fn covered(&self, counts: &[f64]) -> f64 {
        self.shares.iter().zip(counts).map(|(share, count)| share * count).sum()
    }
}
