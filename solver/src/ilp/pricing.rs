//! Finds the patterns that are worth more than their bin costs: a vector knapsack, by branch and bound.

use super::bulk::{bulk, bulk_weights};
use super::instance::{Instance, Pattern};
use crate::budget::Budget;

/// Sizes are rounded to this many steps for the tables.
const STEPS: usize = 128;
const DEEPEST: usize = 256;

/// Which items a pattern tries first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Suits bins with few items.
    Price,
    /// Suits bins with many.
    PriceForSize,
}

pub(super) struct Priced {
    pub(super) patterns: Vec<Pattern>,
    /// The most that any pattern found is worth, and at least the threshold.
    pub(super) highest: f64,
    /// No pattern is worth more than `highest`.
    pub(super) exact: bool,
}

struct Candidate {
    item: u32,
    price: f64,
    /// Its share of the bin, averaged over the dimensions.
    bulk: f64,
    copies_left: u32,
    /// The highest price, and price for bulk, from this candidate on.
    best_price: f64,
    best_rate: f64,
}

pub(super) struct Knapsack {
    kind: usize,
    dims: usize,
    words: usize,
    candidates: Vec<Candidate>,
    sizes: Vec<u64>,
    shifts: Vec<u32>,
    /// By dimension and step of room: the candidates that may fit, and how many can at once.
    may_fit: Vec<u64>,
    most_items: Vec<u32>,
    /// By depth.
    rooms: Vec<u64>,
    masks: Vec<u64>,
    chosen: Vec<u32>,
    deepest: usize,
    to_beat: f64,
    /// Keep every pattern above the threshold, not just the best for each first item.
    keep_all: bool,
    found: Vec<Pattern>,
    best: Vec<u32>,
    steps: u64,
    exact: bool,
}

impl Knapsack {
    pub(super) fn new(
        instance: &Instance,
        kind: usize,
        wanted: &[u32],
        prices: &[f64],
        order: Order,
    ) -> Self {
        let capacity = &instance.kinds[kind].capacity;
        let weights = bulk_weights(instance, capacity, wanted);
        let mut candidates = Vec::new();
        for (at, item) in instance.types.iter().enumerate() {
            let fits = item.allowed[kind] && item.size.iter().zip(capacity).all(|(size, room)| size <= room);
            if fits && wanted[at] > 0 && prices[at] > 0.0 {
                let (price, bulk) = (prices[at], bulk(&item.size, &weights));
                let best_rate = price / bulk.max(1e-30);
                candidates.push(Candidate {
                    item: at as u32,
                    price,
                    bulk,
                    copies_left: wanted[at],
                    best_price: price,
                    best_rate,
                });
            }
        }
        let key =
            |candidate: &Candidate| if order == Order::Price { candidate.price } else { candidate.best_rate };
        candidates.sort_by(|a, b| key(b).total_cmp(&key(a)));
        for at in (1..candidates.len()).rev() {
            candidates[at - 1].best_price = candidates[at - 1].price.max(candidates[at].best_price);
            candidates[at - 1].best_rate = candidates[at - 1].best_rate.max(candidates[at].best_rate);
        }
        let (dims, words) = (capacity.len(), candidates.len().div_ceil(64));
        let mut rooms = vec![0; dims * (DEEPEST + 1)];
        rooms[..dims].copy_from_slice(capacity);
        let mut knapsack = Self {
            kind,
            dims,
            words,
            sizes: candidates.iter().flat_map(|c| &instance.types[c.item as usize].size).copied().collect(),
            candidates,
            shifts: capacity
                .iter()
                .map(|room| (64 - room.leading_zeros()).saturating_sub(STEPS.ilog2()))
                .collect(),
            may_fit: vec![0; dims * STEPS * words],
            most_items: Vec::with_capacity(dims * STEPS),
            rooms,
            masks: vec![0; words * (DEEPEST + 1)],
            chosen: Vec::new(),
            deepest: DEEPEST,
            to_beat: 0.0,
            keep_all: false,
            found: Vec::new(),
            best: Vec::new(),
            steps: 0,
            exact: true,
        };
        (0..dims).for_each(|dim| knapsack.tabulate(dim));
        knapsack
    }

    fn tabulate(&mut self, dim: usize) {
        let (words, shift) = (self.words, self.shifts[dim]);
        let table = &mut self.may_fit[dim * STEPS * words..][..STEPS * words];
        let mut copies_by_step = [0_u64; STEPS];
        for (at, candidate) in self.candidates.iter().enumerate() {
            let step = (self.sizes[at * self.dims + dim] >> shift) as usize;
            table[step * words + at / 64] |= 1 << (at % 64);
            copies_by_step[step] += u64::from(candidate.copies_left);
        }
        (words..table.len()).for_each(|at| table[at] |= table[at - words]);
        // Sizes rounded down add up to no more than their sum rounded down.
        let (mut count, mut load, mut smallest) = (copies_by_step[0], 0, 1);
        for room in 0..STEPS {
            while load + smallest <= room {
                if copies_by_step[smallest] == 0 {
                    smallest += 1;
                } else {
                    copies_by_step[smallest] -= 1;
                    (count, load) = (count + 1, load + smallest);
                }
            }
            self.most_items.push(u32::try_from(count).unwrap_or(u32::MAX));
        }
    }

    /// For each first item, the best pattern above the threshold that about `steps` steps find.
    pub(super) fn best_patterns(mut self, threshold: f64, steps: u64, budget: &mut Budget) -> Option<Priced> {
        budget.charge(self.cost_of_tables())?;
        let mut highest = threshold;
        for first in 0..self.candidates.len() {
            self.to_beat = threshold;
            self.search_from(first, steps, budget)?;
            highest = highest.max(self.to_beat);
            if !self.best.is_empty() {
                self.found.push(Pattern::new(self.kind, self.best.drain(..)));
            }
        }
        Some(Priced { patterns: self.found, highest, exact: self.exact })
    }

    /// The patterns of up to `items` items above the threshold, as far as `steps` steps for each first item go.
    pub(super) fn all_patterns(
        mut self,
        threshold: f64,
        items: usize,
        steps: u64,
        budget: &mut Budget,
    ) -> Option<Vec<Pattern>> {
        budget.charge(self.cost_of_tables())?;
        (self.keep_all, self.deepest, self.to_beat) = (true, items.min(DEEPEST), threshold);
        (0..self.candidates.len()).try_for_each(|first| self.search_from(first, steps, budget))?;
        Some(self.found)
    }

    fn cost_of_tables(&self) -> u64 {
        (self.may_fit.len() + self.candidates.len() * (200 + 10 * self.dims) + 1000 * (self.dims + 2)) as u64
    }

    fn search_from(&mut self, first: usize, steps: u64, budget: &mut Budget) -> Option<()> {
        self.steps = 0;
        self.take(first, 0.0, 1.0, steps);
        budget.charge(self.steps * (32 + self.dims * (4 + self.words) / 3) as u64)
    }

    /// Adds a candidate to the pattern, if it fits, and goes on from there.
    fn take(&mut self, at: usize, worth: f64, bulk_left: f64, last_step: u64) {
        self.steps += 1;
        let (depth, dims) = (self.chosen.len(), self.dims);
        let (room, next_room) = self.rooms[depth * dims..][..2 * dims].split_at_mut(dims);
        let mut fits = self.candidates[at].copies_left > 0;
        for ((next, room), size) in next_room.iter_mut().zip(&*room).zip(&self.sizes[at * dims..]) {
            fits &= size <= room;
            *next = room.wrapping_sub(*size);
        }
        if !fits {
            return;
        }
        let candidate = &mut self.candidates[at];
        let (worth, bulk_left) = (worth + candidate.price, (bulk_left - candidate.bulk).max(0.0) + 1e-12);
        candidate.copies_left -= 1;
        self.chosen.push(candidate.item);
        if worth > self.to_beat && self.keep_all {
            self.found.push(Pattern::new(self.kind, self.chosen.iter().copied()));
            self.steps += 20;
        } else if worth > self.to_beat {
            self.to_beat = worth;
            self.best.clone_from(&self.chosen);
        }
        let next = at + usize::from(self.candidates[at].copies_left == 0);
        if depth + 1 == self.deepest {
            self.exact = false;
        } else if next < self.candidates.len() {
            self.extend(next, worth, bulk_left, last_step);
        }
        self.chosen.pop();
        self.candidates[at].copies_left += 1;
    }

    fn extend(&mut self, from: usize, worth: f64, bulk_left: f64, last_step: u64) {
        let (depth, words) = (self.chosen.len(), self.words);
        let room = &self.rooms[depth * self.dims..][..self.dims];
        let rows = room
            .iter()
            .zip(&self.shifts)
            .enumerate()
            .map(|(dim, (room, shift))| dim * STEPS + (room >> shift) as usize);
        let mut slots = rows.clone().map(|row| self.most_items[row]).min().unwrap_or(u32::MAX);
        if self.keep_all {
            slots = slots.min((self.deepest - depth) as u32);
        }
        let reach = |candidate: &Candidate| {
            worth + (candidate.best_rate * bulk_left).min(candidate.best_price * f64::from(slots))
        };
        if slots == 0 || reach(&self.candidates[from]) <= self.to_beat {
            return;
        }
        let first_word = from / 64;
        let mask = &mut self.masks[depth * words..][first_word..words];
        mask.fill(u64::MAX);
        mask[0] <<= from % 64;
        for row in rows {
            mask.iter_mut()
                .zip(&self.may_fit[row * words + first_word..])
                .for_each(|(mask, fit)| *mask &= fit);
        }
        let mut has_tried = false;
        for word in first_word..words {
            let mut bits = self.masks[depth * words + word];
            while bits != 0 {
                let at = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                if at >= self.candidates.len() || reach(&self.candidates[at]) <= self.to_beat {
                    return;
                }
                if has_tried && self.steps >= last_step {
                    self.exact = false;
                    return;
                }
                // No branch may use up the steps, so that a search cut short is still a broad one.
                let before = self.steps;
                self.take(at, worth, bulk_left, before + last_step.saturating_sub(before) / 4);
                has_tried = true;
            }
        }
    }
}
