//! Column generation: the LP over all patterns, for the items that are not yet in a fixed bin.

use fastrand::Rng;

use super::bulk::fluid_prices;
use super::instance::{Instance, Pattern};
use super::master::{Entries, Master};
use super::pool::Pool;
use super::pricing::{Knapsack, Order};
use crate::budget::Budget;

/// How fast prices follow a shortfall, in mean prices for each missing item, and in costs for each bin too many.
const ITEM_STIFFNESS: f64 = 0.15;
const BIN_STIFFNESS: f64 = 0.02;

/// The LP has a row for each item type, then one for each kind of bin. Costs are in the instance's unit.
#[derive(Clone)]
pub(super) struct Relaxation<'a> {
    pub(super) instance: &'a Instance,
    master: Master,
    costs: Vec<f64>,
    pub(super) wanted: Vec<u32>,
    pub(super) bins_left: Vec<u32>,
    pub(super) fixed: Vec<Pattern>,
    /// The patterns of the pool that hold only wanted items, of those before `next_tag`.
    usable: Vec<u32>,
    next_tag: u32,
    /// No packing of the wanted items costs less.
    proven: f64,
    order: Order,
    /// For each first item of a pattern.
    steps: u64,
}

impl<'a> Relaxation<'a> {
    pub(super) fn new(instance: &'a Instance) -> Self {
        let wanted = instance.counts();
        let bins_left: Vec<u32> = instance.kinds.iter().map(|kind| kind.count).collect();
        let costs: Vec<f64> =
            instance.kinds.iter().map(|kind| kind.cost as f64 / instance.cost_unit()).collect();
        let prices = fluid_prices(instance, &costs);
        let items = wanted.iter().map(|&count| f64::from(count));
        let mean_price = items.clone().zip(&prices).map(|(count, price)| count * price).sum::<f64>()
            / items.clone().sum::<f64>();
        let stiffness = ITEM_STIFFNESS * mean_price.max(1e-3);
        let demands = items.chain(bins_left.iter().map(|&count| -f64::from(count)));
        let rows = demands.zip(prices).map(|(demand, price)| {
            let stiffness = if demand > 0.0 { stiffness } else { BIN_STIFFNESS };
            (demand, price, stiffness / demand.abs().max(1.0).sqrt())
        });
        let master = Master::new(rows, 4.0);
        let (fixed, usable, order) = (Vec::new(), Vec::new(), Order::Price);
        Self {
            instance,
            master,
            costs,
            wanted,
            bins_left,
            fixed,
            usable,
            next_tag: 0,
            proven: 0.0,
            order,
            steps: 30,
        }
    }

    pub(super) fn prices(&self) -> Vec<f64> {
        self.master.prices()
    }

    /// The LP's cost with that of the fixed bins.
    pub(super) fn value(&self) -> f64 {
        self.master.objective() + self.instance.cost(&self.fixed) as f64 / self.instance.cost_unit()
    }

    /// The value, rounded up to a cost that a packing can have.
    pub(super) fn estimate(&self) -> u64 {
        self.whole_cost(self.master.objective() - 0.02).max(self.bound())
    }

    /// No packing with the fixed bins costs less.
    pub(super) fn bound(&self) -> u64 {
        self.whole_cost(self.proven)
    }

    fn whole_cost(&self, rest: f64) -> u64 {
        let step = self.instance.cost_step();
        let steps = (rest * self.instance.cost_unit() / step as f64).ceil() as u64;
        steps.saturating_mul(step).saturating_add(self.instance.cost(&self.fixed))
    }

    /// The patterns in use, with their values.
    pub(super) fn solution(&self) -> impl Iterator<Item = (u32, f64)> {
        self.master.columns().filter(|&(_, value)| value > 1e-3)
    }

    pub(super) fn types_left(&self) -> usize {
        self.wanted.iter().filter(|&&count| count > 0).count()
    }

    /// How much more the pattern is worth than it costs.
    pub(super) fn gain(&self, pattern: &Pattern, prices: &[f64]) -> f64 {
        pattern.worth(prices) - self.price_of_bin(pattern.kind as usize, prices)
    }

    fn price_of_bin(&self, kind: usize, prices: &[f64]) -> f64 {
        self.costs[kind] + prices[self.wanted.len() + kind]
    }

    fn open_kinds(&self) -> impl Iterator<Item = usize> {
        (0..self.costs.len()).filter(|&kind| self.bins_left[kind] > 0)
    }

    pub(super) fn can_fix(&self, pattern: &Pattern) -> bool {
        self.bins_left[pattern.kind as usize] > 0 && pattern.is_within(&self.wanted)
    }

    /// Sets a bin aside. Call [`Relaxation::settle`] afterwards.
    pub(super) fn fix(&mut self, pool: &Pool, tag: u32) {
        let pattern = &pool[tag];
        pattern.items.iter().for_each(|&(item, copies)| self.wanted[item as usize] -= copies);
        self.bins_left[pattern.kind as usize] -= 1;
        self.master.fix(tag, &self.entries(pattern));
        self.fixed.push(pattern.clone());
        self.proven = 0.0;
    }

    /// Patterns in use lose the items that are no longer wanted; other patterns with such items go.
    pub(super) fn settle(&mut self, pool: &mut Pool, budget: &mut Budget) -> Option<()> {
        budget.charge(self.usable.len() as u64 * 10 + self.wanted.len() as u64 * 50)?;
        let (wanted, bins_left) = (&self.wanted, &self.bins_left);
        let has_bin = |pattern: &Pattern| bins_left[pattern.kind as usize] > 0;
        let is_usable = |pattern: &Pattern| has_bin(pattern) && pattern.is_within(wanted);
        self.usable.retain(|&tag| is_usable(&pool[tag]));
        let mut trimmed = Vec::new();
        self.master.retain(|tag, value| {
            let stays = is_usable(&pool[tag]);
            if !stays && value > 0.0 && has_bin(&pool[tag]) {
                trimmed.push(pool[tag].within(wanted));
            }
            stays
        });
        trimmed.retain(|pattern| !pattern.items.is_empty());
        let tags = trimmed.into_iter().map(|pattern| pool.insert(pattern)).collect();
        self.add(pool, tags);
        Some(())
    }

    /// Brings the pool's best patterns into the LP, and moves towards its optimum.
    pub(super) fn advance(&mut self, pool: &Pool, rng: &mut Rng, budget: &mut Budget) -> Option<()> {
        let prices = self.prices();
        self.drop_dearest(pool, &prices);
        // The best pattern for each item makes a varied choice.
        let mut best = vec![(0.0, None); self.wanted.len()];
        let columns = self.sorted_tags();
        self.catch_up(pool);
        for &tag in &self.usable {
            let gain = self.gain(&pool[tag], &prices);
            if gain > 0.0 && columns.binary_search(&tag).is_err() {
                for &(item, _) in &pool[tag].items {
                    if gain > best[item as usize].0 {
                        best[item as usize] = (gain, Some(tag));
                    }
                }
            }
        }
        self.add(pool, best.into_iter().filter_map(|(_, tag)| tag).collect());
        let work = self.usable.len() * 14 + columns.len() * 150 + self.wanted.len() * 10 + 1000;
        budget.charge(work as u64 + self.master.iterate(10, rng))
    }

    /// Searches for patterns that gain at the current prices, harder each time that few are new, up
    /// to `most_steps`. A complete search proves a bound. Says whether it can still search harder.
    pub(super) fn price(&mut self, pool: &mut Pool, most_steps: u64, budget: &mut Budget) -> Option<bool> {
        self.order = if self.order == Order::Price { Order::PriceForSize } else { Order::Price };
        self.steps = self.steps.min(most_steps);
        let (prices, known) = (self.prices(), pool.next_tag());
        let (mut highest, mut exact) = (Vec::new(), true);
        for kind in self.open_kinds() {
            let knapsack = Knapsack::new(self.instance, kind, &self.wanted, &prices, self.order);
            let priced =
                knapsack.best_patterns(self.price_of_bin(kind, &prices) + 1e-9, self.steps, budget)?;
            exact &= priced.exact;
            highest.push((kind, priced.highest));
            pool.extend(priced.patterns);
        }
        if exact {
            self.proven = self.proven.max(self.lagrangian_bound(&prices, &highest));
        }
        let found = (pool.next_tag() - known) as usize;
        let can_try_harder = !exact && self.steps < most_steps;
        if can_try_harder && 3 * found < self.types_left() {
            self.steps = self.steps * 3 / 2;
        }
        budget.charge(200 * found as u64).map(|()| can_try_harder)
    }

    /// At any prices, a packing costs at least the items' worth less the most that each bin can
    /// gain. The best scale for the prices is one at which some kind of bin just stops gaining.
    fn lagrangian_bound(&self, prices: &[f64], highest: &[(usize, f64)]) -> f64 {
        const ROUNDING: f64 = 1e-9;
        let worth: f64 = self.wanted.iter().zip(prices).map(|(&count, price)| f64::from(count) * price).sum();
        let bound = |scale: f64| {
            let gain = |&(kind, highest): &(usize, f64)| {
                f64::from(self.bins_left[kind]) * (scale * highest - self.costs[kind]).max(0.0)
            };
            scale * worth * (1.0 - ROUNDING) - highest.iter().map(gain).sum::<f64>() * (1.0 + ROUNDING)
        };
        highest.iter().map(|&(kind, highest)| bound(self.costs[kind] / highest)).fold(0.0, f64::max)
    }

    /// Patterns of up to `items` items that lose less than `loss`.
    pub(super) fn enumerate(
        &self,
        loss: f64,
        items: usize,
        steps: u64,
        budget: &mut Budget,
    ) -> Option<Vec<Pattern>> {
        let prices: Vec<f64> = self.prices().iter().map(|price| price.max(1e-9)).collect();
        let mut patterns = Vec::new();
        for kind in self.open_kinds() {
            let knapsack = Knapsack::new(self.instance, kind, &self.wanted, &prices, Order::Price);
            patterns.extend(knapsack.all_patterns(
                self.price_of_bin(kind, &prices) - loss,
                items,
                steps,
                budget,
            )?);
        }
        Some(patterns)
    }

    fn catch_up(&mut self, pool: &Pool) {
        for tag in std::mem::replace(&mut self.next_tag, pool.next_tag())..pool.next_tag() {
            if self.can_fix(&pool[tag]) {
                self.usable.push(tag);
            }
        }
    }

    /// Keeps about one idle column for each row.
    fn drop_dearest(&mut self, pool: &Pool, prices: &[f64]) {
        let most = self.types_left() + 20;
        let gain =
            |(tag, value): (u32, f64)| if value > 0.0 { f64::MAX } else { self.gain(&pool[tag], prices) };
        let gains: Vec<f64> = self.master.columns().map(gain).collect();
        let mut idle: Vec<f64> = gains.iter().copied().filter(|&gain| gain < f64::MAX).collect();
        if idle.len() > most {
            let least = *idle.select_nth_unstable_by(most, |a, b| b.total_cmp(a)).1;
            let mut gains = gains.into_iter();
            self.master.retain(|_, _| gains.next().is_some_and(|gain| gain > least));
        }
    }

    fn sorted_tags(&self) -> Vec<u32> {
        let mut tags: Vec<u32> = self.master.columns().map(|(tag, _)| tag).collect();
        tags.sort_unstable();
        tags
    }

    fn add(&mut self, pool: &Pool, mut tags: Vec<u32>) {
        tags.sort_unstable();
        tags.dedup();
        let present = self.sorted_tags();
        for tag in tags.into_iter().filter(|tag| present.binary_search(tag).is_err()) {
            self.master.add(tag, self.costs[pool[tag].kind as usize], self.entries(&pool[tag]));
        }
    }

    fn entries(&self, pattern: &Pattern) -> Entries {
        let items = pattern.items.iter().map(|&(item, copies)| (item, copies as f32));
        // With one kind of bin, the fewest bins are also within any limit on them.
        let bin = (self.costs.len() > 1).then_some((self.wanted.len() as u32 + pattern.kind, -1.0));
        items.chain(bin).collect()
    }
}
