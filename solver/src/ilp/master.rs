//! The covering LP, solved roughly but incrementally, by the method of multipliers.
//!
//! A dive re-solves the LP hundreds of times with a few columns more or a few demands less, and
//! good_lp's back ends would start afresh each time. A sweep here takes time in proportion to the
//! columns, and goes on from where the last one ended. The result only steers: bounds are proven
//! from the prices by pricing, and packings are checked in integers.

use fastrand::Rng;
use smallvec::SmallVec;

/// Between changes of the prices.
const SWEEPS: usize = 2;

/// Coefficients by row.
pub(super) type Entries = SmallVec<[(u32, f32); 7]>;

#[derive(Clone)]
struct Column {
    entries: Entries,
    cost: f64,
    value: f64,
    /// How far the value moves for each unit of gain.
    response: f64,
    tag: u32,
}

#[derive(Clone)]
struct Row {
    demand: f64,
    /// The multiplier, which is the dual value in the end.
    price: f64,
    /// How much the price rises for each unit that is missing.
    stiffness: f64,
    /// The pull that is given up to keep it from zero to the ceiling: a surplus, or a purchase.
    surplus: f64,
}

/// Minimises cost subject to `row >= demand`.
#[derive(Clone)]
pub(super) struct Master {
    columns: Vec<Column>,
    rows: Vec<Row>,
    /// By row: the price plus the stiffness times what is missing.
    pull: Vec<f64>,
    /// No price rises higher, as if any demand could be bought in for this.
    ceiling: f64,
}

impl Master {
    /// Each row comes with its demand, a guess at its price, and its stiffness.
    pub(super) fn new(rows: impl Iterator<Item = (f64, f64, f64)>, ceiling: f64) -> Self {
        let rows: Vec<Row> =
            rows.map(|(demand, price, stiffness)| Row { demand, price, stiffness, surplus: 0.0 }).collect();
        let pull = rows.iter().map(|row| row.price + row.stiffness * row.demand).collect();
        Self { columns: Vec::new(), rows, pull, ceiling }
    }

    pub(super) fn prices(&self) -> Vec<f64> {
        self.rows.iter().map(|row| row.price.max(0.0)).collect()
    }

    /// The Lagrangian, whose error is the product of the errors in values and in prices.
    pub(super) fn objective(&self) -> f64 {
        let worth = |column: &Column| -> f64 {
            column.entries.iter().map(|&(row, k)| self.rows[row as usize].price * f64::from(k)).sum()
        };
        let used = self.columns.iter().filter(|column| column.value > 0.0);
        self.rows.iter().map(|row| row.demand * row.price).sum::<f64>()
            + used.map(|column| column.value * (column.cost - worth(column))).sum::<f64>()
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = (u32, f64)> {
        self.columns.iter().map(|column| (column.tag, column.value))
    }

    pub(super) fn add(&mut self, tag: u32, cost: f64, entries: Entries) {
        let curvature: f64 =
            entries.iter().map(|&(row, k)| self.rows[row as usize].stiffness * f64::from(k * k)).sum();
        self.columns.push(Column { entries, cost, value: 0.0, response: 1.0 / curvature, tag });
    }

    /// Drops the columns for which `keep`, given the tag and the value, says no.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(u32, f64) -> bool) {
        self.columns.retain(|column| {
            let stays = keep(column.tag, column.value);
            if !stays {
                deliver(&mut self.pull, &self.rows, &column.entries, -column.value);
            }
            stays
        });
    }

    /// Takes one whole use of a column out of the problem.
    pub(super) fn fix(&mut self, tag: u32, entries: &Entries) {
        for &(row, k) in entries {
            self.rows[row as usize].demand -= f64::from(k);
        }
        deliver(&mut self.pull, &self.rows, entries, 1.0);
        if let Some(column) = self.columns.iter_mut().find(|column| column.tag == tag) {
            let taken = column.value.min(1.0);
            column.value -= taken;
            deliver(&mut self.pull, &self.rows, &column.entries, -taken);
        }
    }

    /// Returns the work done.
    pub(super) fn iterate(&mut self, steps: usize, rng: &mut Rng) -> u64 {
        rng.shuffle(&mut self.columns);
        for _ in 0..steps {
            (0..SWEEPS).for_each(|_| self.sweep());
            for (row, pull) in self.rows.iter_mut().zip(&mut self.pull) {
                let rise = *pull - row.price;
                row.price = *pull;
                *pull += rise;
            }
        }
        let entries: usize = self.columns.iter().map(|column| column.entries.len() + 3).sum();
        (steps * SWEEPS * (entries * 3 / 2 + 4 * self.rows.len())) as u64
    }

    /// Gives each column, then each surplus, its best value while the others stand still.
    fn sweep(&mut self) {
        for column in &mut self.columns {
            let worth: f64 =
                column.entries.iter().map(|&(row, k)| self.pull[row as usize] * f64::from(k)).sum();
            let change = ((worth - column.cost) * column.response).max(-column.value);
            if change != 0.0 {
                column.value += change;
                deliver(&mut self.pull, &self.rows, &column.entries, change);
            }
        }
        for (row, pull) in self.rows.iter_mut().zip(&mut self.pull) {
            let bare = *pull - row.surplus;
            *pull = bare.clamp(0.0, self.ceiling);
            row.surplus = *pull - bare;
        }
    }
}

fn deliver(pull: &mut [f64], rows: &[Row], entries: &[(u32, f32)], amount: f64) {
    for &(row, k) in entries {
        pull[row as usize] -= rows[row as usize].stiffness * f64::from(k) * amount;
    }
}
