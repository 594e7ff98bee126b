//! From a packing to a cheaper one: solve the pattern LP, round it, then redo the worst bins.

use fastrand::Rng;

use super::exact;
use super::instance::{Instance, Pattern};
use super::pool::Pool;
use super::relaxation::Relaxation;
use crate::budget::Budget;

/// How hard pricing tries for each item: in the first LP, in a dive, and for the sake of a proof.
const ROOT_STEPS: u64 = 1000;
const DIVE_STEPS: u64 = 200;
const PROOF_STEPS: u64 = 200_000;

pub(super) struct Solved {
    /// Valid, and no dearer than the start.
    pub(super) packing: Vec<Pattern>,
    /// No packing costs less.
    pub(super) bound: u64,
}

pub(super) fn solve(instance: &Instance, start: Vec<Pattern>, rng: &mut Rng, budget: &mut Budget) -> Solved {
    let mut solver =
        Solver { instance, pool: Pool::default(), cost: instance.cost(&start), best: start, rng };
    let mut root = Relaxation::new(instance);
    solver.run(&mut root, budget);
    Solved { packing: solver.best, bound: root.bound() }
}

struct Solver<'a> {
    instance: &'a Instance,
    pool: Pool,
    best: Vec<Pattern>,
    cost: u64,
    rng: &'a mut Rng,
}

impl Solver<'_> {
    /// `None` when the budget stopped it.
    fn run(&mut self, root: &mut Relaxation, budget: &mut Budget) -> Option<()> {
        if self.cost == 0 {
            return Some(());
        }
        budget.share(8, |budget| self.stock_pool(root, budget));
        budget.share(2, |budget| self.converge(root, ROOT_STEPS, budget));
        if root.estimate() < self.cost {
            self.dive(root.clone(), budget)?;
        }
        // A small instance has few neighbourhoods to try.
        let (patience, mut vain_turns) = (10 + 5 * self.best.len(), 0);
        while root.bound() < self.cost && !self.pool.is_full() && vain_turns < patience {
            if root.estimate() < self.cost {
                let before = self.cost;
                self.redo_worst_bins(root, budget)?;
                vain_turns = if self.cost < before { 0 } else { vain_turns + 1 };
                continue;
            }
            self.converge(root, PROOF_STEPS, budget)?;
            if root.estimate() >= self.cost {
                break;
            }
        }
        Some(())
    }

    /// Where bins hold few items and must be nearly full, prices give no hint of the rare patterns
    /// that fill one, so those are listed in advance.
    fn stock_pool(&mut self, root: &Relaxation, budget: &mut Budget) -> Option<()> {
        self.pool.extend(self.best.iter().cloned());
        for item in 0..self.instance.types.len() as u32 {
            let alone = (0..self.instance.kinds.len()).map(|kind| Pattern::new(kind, [item]));
            self.pool.extend(alone.filter(|pattern| self.instance.fits(pattern)).take(16));
        }
        let items: u32 = root.wanted.iter().sum();
        if items as usize <= 4 * self.best.len() {
            self.pool.extend(root.enumerate(0.002, 3, 5000, budget)?);
        }
        Some(())
    }

    /// Generates columns until the value stands still, or the bound shows that there is nothing to gain.
    fn converge(&mut self, lp: &mut Relaxation, most_steps: u64, budget: &mut Budget) -> Option<()> {
        let mut values = Vec::new();
        while lp.bound() < self.cost && !self.pool.is_full() && values.len() < 500 {
            let can_try_harder = lp.price(&mut self.pool, most_steps, budget)?;
            lp.advance(&self.pool, self.rng, budget)?;
            let value = lp.value();
            values.push(value);
            let still_for =
                values.iter().rev().take_while(|&&earlier| (earlier - value).abs() < 0.005).count();
            let patience = if lp.bound() >= lp.estimate() { 6 } else { 16 };
            if still_for > patience && !can_try_harder {
                break;
            }
        }
        Some(())
    }

    /// Repeated rounding: fixes the patterns that the LP uses most, and solves it again for the rest.
    fn dive(&mut self, mut lp: Relaxation, budget: &mut Budget) -> Option<()> {
        let (at_start, types) = (budget.with_time_share(1.0), lp.types_left() as f64);
        let mut idle_turns = 0;
        while lp.types_left() > 0 {
            // An unfinished dive is worth nothing, so one that falls behind takes longer strides.
            let is_late = budget.share_spent_since(&at_start) > 0.8 - 0.7 * lp.types_left() as f64 / types;
            let haste = if is_late { 4 } else { 1 };
            let stride = 1 + haste * lp.types_left() / 80;
            idle_turns = if self.round_up(&mut lp, stride) { 0 } else { idle_turns + 1 };
            lp.settle(&mut self.pool, budget)?;
            self.resolve(&mut lp, DIVE_STEPS / haste as u64, budget)?;
            if lp.bound() > self.cost || idle_turns > 20 {
                return Some(());
            }
        }
        self.offer(lp.fixed);
        Some(())
    }

    /// Fixes the whole uses of patterns, and at least `stride` bins. Says whether it fixed any.
    fn round_up(&mut self, lp: &mut Relaxation, stride: usize) -> bool {
        let mut used: Vec<(u32, f64)> = lp.solution().collect();
        used.sort_by(|a, b| b.1.total_cmp(&a.1));
        let before = lp.fixed.len();
        for (tag, value) in used {
            if value < 0.98 && lp.fixed.len() >= before + stride {
                break;
            }
            for _ in 0..(value as usize).max(1) {
                if lp.can_fix(&self.pool[tag]) {
                    lp.fix(&self.pool, tag);
                }
            }
        }
        lp.fixed.len() > before
    }

    fn resolve(&mut self, lp: &mut Relaxation, steps: u64, budget: &mut Budget) -> Option<()> {
        lp.advance(&self.pool, self.rng, budget)?;
        lp.price(&mut self.pool, steps, budget)?;
        lp.advance(&self.pool, self.rng, budget)
    }

    /// Keeps most bins, and packs afresh those that lose most at the LP's prices.
    fn redo_worst_bins(&mut self, root: &Relaxation, budget: &mut Budget) -> Option<()> {
        let (prices, bins) = (root.prices(), self.best.len() as f64);
        let gap = self.cost as f64 / self.instance.cost_unit() - root.value();
        let noise = 2.0 * self.rng.f64() * gap / bins + 1e-3;
        let blurred_gain =
            |bin: &Pattern| (root.gain(bin, &prices) + noise * self.rng.f64(), self.pool.insert(bin.clone()));
        let mut ranked: Vec<(f64, u32)> = self.best.iter().map(blurred_gain).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Every scale from a few bins to all of them is as likely.
        let fewest = bins.min(8.0);
        let redone = (fewest * (bins / fewest).powf(self.rng.f64())).round() as usize;

        let mut lp = root.clone();
        ranked.iter().skip(redone).for_each(|&(_, tag)| lp.fix(&self.pool, tag));
        budget.charge(ranked.len() as u64 * (500 + 3 * lp.wanted.len() as u64))?;
        lp.settle(&mut self.pool, budget)?;
        (0..3).try_for_each(|_| self.resolve(&mut lp, DIVE_STEPS, budget))?;
        self.dive(lp.clone(), budget)?;
        if lp.estimate() < self.cost && lp.types_left() <= exact::MOST_TYPES {
            self.finish_exactly(lp, budget)?;
        }
        Some(())
    }

    /// A cheaper packing can only use patterns that lose less than the gap between its cost and the LP's.
    fn finish_exactly(&mut self, lp: Relaxation, budget: &mut Budget) -> Option<()> {
        let goal = self.cost - self.instance.cost_step();
        let gap = goal as f64 / self.instance.cost_unit() - lp.value() + 0.02;
        let prices = lp.prices();
        let mut patterns = lp.enumerate(gap, usize::MAX, 1000, budget)?;
        patterns.sort_by(|a, b| lp.gain(b, &prices).total_cmp(&lp.gain(a, &prices)));
        patterns.truncate(exact::MOST_PATTERNS);
        patterns.extend(lp.solution().map(|(tag, _)| self.pool[tag].clone()));
        let most_cost = goal.saturating_sub(self.instance.cost(&lp.fixed));
        if let Some(bins) = exact::cover(&lp, &patterns, most_cost, budget) {
            self.offer([lp.fixed, bins].concat());
        }
        Some(())
    }

    /// An equally cheap packing is taken too, so that the next neighbourhood differs.
    fn offer(&mut self, packing: Vec<Pattern>) {
        let cost = self.instance.cost(&packing);
        if cost <= self.cost && self.instance.accepts(&packing) {
            (self.best, self.cost) = (packing, cost);
        }
    }
}
