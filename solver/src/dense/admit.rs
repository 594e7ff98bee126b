//! Lets waiting pods and gangs into a shard, ejecting only what is worth no more.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::layout::Layout;
use crate::budget::Budget;
use crate::goals::{Score, count_placed};
use crate::tables::id::NONE;

/// How many units are drawn when one is to be chosen.
const DRAWS: usize = 6;
/// The work of repair that a unit gets before anything is ejected for it.
const FIRST_TRY: u64 = 200_000;

/// Pieces that are placed or left out together.
pub(crate) struct Unit {
    pub(crate) pieces: SmallVec<[u32; 2]>,
    pub(crate) tier: usize,
    pub(crate) value: u128,
}

/// Pieces that belong to no unit are never ejected. Returns whether anything was gained.
pub(crate) fn admit(layout: &mut Layout, units: &[Unit], budget: &mut Budget) -> bool {
    (0..layout.shard.bins()).for_each(|bin| layout.set_open(bin, true));
    let mut unit_of = vec![NONE; layout.pieces().len()];
    for (at, unit) in units.iter().enumerate() {
        unit.pieces.iter().for_each(|&piece| unit_of[piece as usize] = at as u32);
    }
    let total = |unit: &Unit| unit.pieces.iter().map(|&piece| layout.volume(layout.size(piece))).sum();
    let volumes = units.iter().map(total).collect();
    let mut admission =
        Admission { layout, units, unit_of, volumes, ejected: Vec::new(), change: Score::default() };
    let mut outside: Vec<usize> = (0..units.len()).filter(|&unit| !admission.is_inside(unit)).collect();
    let mut has_gained = false;
    let mut misses = 0u32;
    while !outside.is_empty() && budget.spend(admission.layout.insert_work()) {
        let draws: SmallVec<[usize; DRAWS]> = (0..admission.layout.rng.usize(1..=DRAWS))
            .map(|_| admission.layout.rng.usize(..outside.len()))
            .collect();
        let Some(at) = draws.into_iter().min_by(|&a, &b| admission.rank(outside[a], outside[b])) else {
            break;
        };
        // With few waiting, longer tries pay; they are rare enough to leave work for the short ones.
        let patience = (misses / outside.len() as u32 + 1).trailing_zeros().min(10);
        if admission.let_in(outside[at], FIRST_TRY << patience, budget) {
            has_gained |= admission.change.sign().is_lt();
            outside.swap_remove(at);
            outside.append(&mut admission.ejected);
            admission.layout.commit();
        } else {
            budget.spend(admission.layout.roll_back());
            misses += 1;
        }
    }
    has_gained
}

struct Admission<'l, 'a> {
    layout: &'l mut Layout<'a>,
    units: &'l [Unit],
    unit_of: Vec<u32>,
    volumes: Vec<f32>,
    // The attempt in hand.
    ejected: Vec<usize>,
    change: Score,
}

impl Admission<'_, '_> {
    fn is_inside(&self, unit: usize) -> bool {
        self.layout.pieces()[self.units[unit].pieces[0] as usize].bin != NONE
    }

    /// Higher priority first, then more value for the room taken.
    fn rank(&self, a: usize, b: usize) -> Ordering {
        let yield_of = |unit: usize| self.units[unit].value as f32 / self.volumes[unit];
        self.units[a].tier.cmp(&self.units[b].tier).then(yield_of(b).total_cmp(&yield_of(a)))
    }

    fn let_in(&mut self, newcomer: usize, work: u64, budget: &mut Budget) -> bool {
        let unit = &self.units[newcomer];
        (self.ejected, self.change) = (Vec::new(), Score::default());
        count_placed(&mut self.change, 0, unit.tier, (unit.value, unit.pieces.len()), 1);
        let shard = self.layout.shard;
        let reach = &shard.reaches
            [shard.items[self.layout.pieces()[unit.pieces[0] as usize].item as usize].reach as usize];
        let mut lack = vec![0.0f32; shard.dims.len()];
        for bin in 0..shard.bins() {
            lack.iter_mut().zip(self.layout.slack(bin)).for_each(|(lack, slack)| *lack -= slack);
        }
        self.add_sizes(&mut lack, newcomer, 1.0);
        while lack.iter().any(|&lack| lack > 0.0) {
            let draws = (0..4 * DRAWS)
                .map(|_| self.layout.rng.usize(..self.units.len()))
                .collect::<SmallVec<[usize; 4 * DRAWS]>>();
            let is_near = |&unit: &usize| {
                self.is_inside(unit)
                    && reach.contains(self.layout.pieces()[self.units[unit].pieces[0] as usize].bin as usize)
            };
            let Some(victim) = self.cheapest(draws.into_iter().filter(is_near).take(DRAWS), &lack) else {
                return false;
            };
            self.add_sizes(&mut lack, victim, -1.0);
            if !self.eject(victim) {
                return false;
            }
        }
        budget.spend(self.layout.insert_work() * unit.pieces.len() as u64);
        if !unit.pieces.iter().all(|&piece| self.layout.insert(piece)) {
            return false;
        }
        self.layout.repair(budget, work);
        while let Some(&bin) = self.layout.overloaded().first() {
            let lack: Vec<f32> = self.layout.slack(bin as usize).iter().map(|slack| -slack).collect();
            let present = self
                .layout
                .pieces_in(bin as usize)
                .iter()
                .map(|&piece| self.unit_of[piece as usize] as usize);
            let victim =
                self.cheapest(present.filter(|&unit| unit != newcomer && unit < self.units.len()), &lack);
            if !victim.is_some_and(|victim| self.eject(victim)) {
                return false;
            }
        }
        // An even exchange is progress if it frees room, and now and then if it does not.
        let freed = self.ejected.iter().map(|&unit| self.volumes[unit]).sum::<f32>();
        self.change.sign().is_lt() || freed >= self.volumes[newcomer] * (1.0 - 0.1 * self.layout.rng.f32())
    }

    fn add_sizes(&self, sums: &mut [f32], unit: usize, sign: f32) {
        for &piece in &self.units[unit].pieces {
            sums.iter_mut().zip(self.layout.size(piece)).for_each(|(sum, size)| *sum += sign * size);
        }
    }

    /// The unit of lowest priority that makes up most of the lack for its value.
    fn cheapest(&self, units: impl Iterator<Item = usize>, lack: &[f32]) -> Option<usize> {
        let merit = |unit: usize| {
            let mut freed: SmallVec<[f32; 8]> = smallvec::smallvec![0.0; lack.len()];
            self.add_sizes(&mut freed, unit, 1.0);
            let relief: f32 = freed
                .iter()
                .zip(lack)
                .filter(|&(_, &lack)| lack > 0.0)
                .map(|(freed, lack)| (freed / lack).min(1.0))
                .sum();
            let cost = self.units[unit].value as f32 + 1e-3;
            (relief > 0.0).then(|| {
                (self.units[unit].tier, (relief / cost).to_bits(), self.volumes[unit].to_bits(), unit)
            })
        };
        units.filter_map(merit).max().map(|best| best.3)
    }

    /// Returns whether the exchange is still no loss.
    fn eject(&mut self, victim: usize) -> bool {
        let unit = &self.units[victim];
        unit.pieces.iter().for_each(|&piece| self.layout.put(piece, NONE));
        self.ejected.push(victim);
        count_placed(&mut self.change, 0, unit.tier, (unit.value, unit.pieces.len()), -1);
        self.change.sign().is_le()
    }
}
