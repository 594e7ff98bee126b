//! Which pods to take when not all fit: a fractional knapsack over capacities and quotas.
//!
//! Each row that can bind gets a price. Any prices prove a bound (Lagrangian relaxation), and good
//! ones rank pods by what they are worth for what they take.

use super::cover::{TOLERANCE, bits};
use super::{Demand, Families, Lot};
use crate::state::Counters;
use crate::tables::id::NONE;
use crate::tables::lists::Lists;

/// Prices move only part of the way at first, or the first row would set them for all.
const STEPS: [f64; 8] = [0.5, 0.5, 0.5, 0.5, 0.7, 0.7, 1.0, 1.0];

struct Row {
    room: f64,
    is_quota: bool,
    /// Positions of lots, each with what one of its pods takes.
    takes: Vec<(u32, f64)>,
}

pub(crate) struct Knapsack {
    /// By lot; zero if it reaches no node.
    counts: Vec<u32>,
    rows: Vec<Row>,
}

pub(crate) struct Prices {
    /// No choice of pods that fits is worth more.
    pub(crate) most: f64,
    /// By lot, the price of what one pod takes.
    pub(crate) charges: Vec<f64>,
}

impl Knapsack {
    /// Keeps the rows that the lots would fill beyond `share`.
    pub(crate) fn new(counters: &Counters, families: &Families, lots: &[Lot], share: f64) -> Self {
        let problem = counters.problem;
        let members =
            (0..).zip(lots).filter_map(|(at, lot)| Some((families.family_of(lot.reach)? as u32, at)));
        let members = Lists::new(families.list.len(), members);
        let mut rows = Vec::new();
        for (id, family) in families.list.iter().enumerate() {
            let members = || members.get(id).iter().map(|&at: &u32| (at, &lots[at as usize]));
            let demand = Demand::of(problem, families, family, members().map(|(_, lot)| lot));
            let room = Demand::offered(problem, families, family, &counters.free);
            let (mut row_of, known) = (vec![NONE; room.amounts.len()], rows.len());
            for (at, (&need, &room)) in demand.amounts.iter().zip(&room.amounts).enumerate() {
                if need * (1.0 - TOLERANCE) > room * share {
                    row_of[at] = rows.len() as u32;
                    rows.push(Row { room, is_quota: false, takes: Vec::new() });
                }
            }
            let may_bind = rows.len() > known;
            for (at, lot) in members().filter(|_| may_bind) {
                let size = family.blends.of(problem.dims.len(), |dim| problem.demand(lot.class)[dim] as f64);
                for set in bits(families.within(lot.reach)) {
                    for (&row, &amount) in row_of[set * room.width..].iter().zip(&size) {
                        if let Some(row) = rows.get_mut(row as usize).filter(|_| amount > 0.0) {
                            row.takes.push((at, amount));
                        }
                    }
                }
            }
        }
        let counts: Vec<u32> =
            lots.iter().map(|lot| families.family_of(lot.reach).map_or(0, |_| lot.count)).collect();
        let mut quotas = quota_rows(counters, lots, &counts);
        quotas.append(&mut rows);
        Self { counts, rows: quotas }
    }

    pub(crate) fn holds_all(&self) -> bool {
        self.rows.is_empty()
    }

    /// `values` has what one pod of each lot is worth.
    pub(crate) fn prices(&self, values: &[f64]) -> Prices {
        let mut best = Prices { most: f64::INFINITY, charges: Vec::new() };
        let mut consider = |prices: &[f64], charges: &[f64]| {
            let rents = self.rows.iter().zip(prices).map(|(row, price)| row.room * price);
            let lots = self.counts.iter().zip(values.iter().zip(charges));
            let profits = lots.map(|(&count, (value, charge))| f64::from(count) * (value - charge).max(0.0));
            let most = rents.chain(profits).sum::<f64>() * (1.0 + TOLERANCE);
            if most < best.most {
                best = Prices { most, charges: charges.to_vec() };
            }
        };
        let (mut prices, mut charges) = (vec![0.0; self.rows.len()], vec![0.0; values.len()]);
        let mut offers = Vec::new();
        let mut adjust = |at: usize, step: f64, prices: &mut [f64], charges: &mut [f64]| {
            let (row, old) = (&self.rows[at], prices[at]);
            offers.clear();
            offers.extend(row.takes.iter().filter_map(|&(lot, amount)| {
                let (lot, bid) =
                    (lot as usize, (values[lot as usize] - charges[lot as usize]) / amount + old);
                (bid > 0.0).then(|| (bid, amount * f64::from(self.counts[lot])))
            }));
            prices[at] += (clearing_price(&mut offers, row.room) - old) * step;
            row.takes.iter().for_each(|&(lot, amount)| charges[lot as usize] += (prices[at] - old) * amount);
        };
        consider(&prices, &charges);
        // One capacity alone is the answer often enough, and the descent only comes near it.
        for at in (0..self.rows.len()).filter(|&at| !self.rows[at].is_quota).take(8) {
            adjust(at, 1.0, &mut prices, &mut charges);
            consider(&prices, &charges);
            prices[at] = 0.0;
            charges.fill(0.0);
        }
        for step in
            STEPS.into_iter().filter(|_| self.rows.len() > 1 || self.rows.iter().any(|row| row.is_quota))
        {
            (0..self.rows.len()).for_each(|at| adjust(at, step, &mut prices, &mut charges));
            consider(&prices, &charges);
        }
        best
    }

    /// Takes lots in the order given, into `share` of each capacity and all of each quota. Returns
    /// how many pods of each fit. A lot for which `is_whole` holds is taken whole or not at all.
    pub(crate) fn pour(
        &self,
        order: impl Iterator<Item = usize>,
        share: f64,
        is_whole: impl Fn(usize) -> bool,
    ) -> Vec<u32> {
        let entries = (0..)
            .zip(&self.rows)
            .flat_map(|(at, row)| row.takes.iter().map(move |&(lot, amount)| (lot, (at, amount))));
        let rows_of = Lists::<(usize, f64)>::new(self.counts.len(), entries);
        let mut rooms: Vec<f64> =
            self.rows.iter().map(|row| if row.is_quota { row.room } else { row.room * share }).collect();
        let mut taken = vec![0; self.counts.len()];
        for lot in order {
            let fitting = rows_of.get(lot).iter().map(|&(row, amount)| (rooms[row] / amount) as u32);
            let count = fitting.fold(self.counts[lot], u32::min);
            if count == self.counts[lot] || !is_whole(lot) {
                taken[lot] = count;
                rows_of.get(lot).iter().for_each(|&(row, amount)| rooms[row] -= amount * f64::from(count));
            }
        }
        taken
    }
}

/// A row for each quota that the lots would overfill. What those below it keep never reaches it, so
/// that adds to its room.
fn quota_rows(counters: &Counters, lots: &[Lot], counts: &[u32]) -> Vec<Row> {
    let (quotas, ledger) = (&counters.cluster.quotas, &counters.quotas);
    let charges = || {
        let lots = (0u32..).zip(lots).take_while(|_| !quotas.is_empty());
        lots.flat_map(|(at, lot)| counters.problem.extras(lot.class).charges.iter().map(move |it| (at, it)))
    };
    let (mut asked, mut kept_below) = (vec![0.0; quotas.len()], vec![0.0; quotas.len()]);
    for (lot, charge) in charges() {
        asked[charge.quota as usize] += charge.amount as f64 * f64::from(counts[lot as usize]);
    }
    let (mut rows, mut row_of) = (Vec::new(), vec![NONE; quotas.len()]);
    for (at, quota) in quotas.iter().enumerate().rev() {
        let own = if quota.kept > 0 { ledger.available(at as u32).0 } else { ledger.room(at) };
        let room = own as f64 + kept_below[at];
        if asked[at] > room {
            row_of[at] = rows.len() as u32;
            rows.push(Row { room, is_quota: true, takes: Vec::new() });
        }
        if let Some(parent) = quota.parent.map(|parent| parent as usize) {
            asked[parent] += asked[at];
            kept_below[parent] += f64::min(asked[at], kept_below[at] + ledger.kept(at) as f64);
        }
    }
    for (lot, charge) in charges() {
        for at in ledger.path(charge.quota) {
            rows.get_mut(row_of[at] as usize)
                .into_iter()
                .for_each(|row| row.takes.push((lot, charge.amount as f64)));
        }
    }
    rows
}

/// The highest bid that is not served in full. Each offer is a bid for a unit, and the units wanted.
fn clearing_price(mut offers: &mut [(f64, f64)], mut room: f64) -> f64 {
    let mut price = 0.0;
    while !offers.is_empty() {
        let (higher, &mut (bid, wanted), lower) =
            offers.select_nth_unstable_by(offers.len() / 2, |a, b| b.0.total_cmp(&a.0));
        let wanted = wanted + higher.iter().map(|offer| offer.1).sum::<f64>();
        if wanted > room {
            (offers, price) = (higher, bid);
        } else {
            (offers, room) = (lower, room - wanted);
        }
    }
    price
}
