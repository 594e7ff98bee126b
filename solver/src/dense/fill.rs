//! Construction: fills one bin after another, so that all its dimensions run out together.
//!
//! Each choice takes the item that points most nearly along the bin's free space, favouring large
//! items and those with few bins left. Exchanges then top the bin off.

use fearless_simd::Level;
use smallvec::SmallVec;

use super::shelf::{Factor, Shelf};
use super::{Company, Shard, tune};

type Vector = SmallVec<[f32; 8]>;

/// Some pods of one item in one bin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub(crate) item: u32,
    pub(crate) bin: u32,
    pub(crate) count: u32,
}

pub(crate) struct Filled {
    pub(crate) runs: Vec<Run>,
    /// By item, the pods that are left.
    pub(crate) left: Vec<u32>,
    /// How many of the first bins took all that they could.
    pub(crate) finished: usize,
}

/// `pressure` is each dimension's demand over supply. Filling stops when only the share `keep` of
/// the demand is left, because the dregs of many shards pack better together.
pub(crate) fn fill(level: Level, shard: &Shard, pressure: &[f32], keep: f32) -> Filled {
    let mut filler = Filler::new(level, shard, pressure);
    let floor: Vector = filler.demand.iter().map(|demand| demand * keep).collect();
    let mut finished = 0;
    while finished < shard.bins() && !filler.shelf.items.is_empty() {
        let runs_out = |dim: usize| filler.tightness[dim] > 0.9 && filler.demand[dim] < floor[dim];
        if keep > 0.0 && (0..floor.len()).any(runs_out) {
            break;
        }
        filler.fill_bin(finished);
        finished += 1;
    }
    Filled { runs: filler.runs, left: filler.left, finished }
}

/// How the pods of one reach stand against the bins that remain to them.
struct Outlook {
    bins: f32,
    demand: f32,
    room: f32,
    urgency: f32,
}

struct Filler<'a> {
    shard: &'a Shard<'a>,
    shelf: Shelf,
    left: Vec<u32>,
    runs: Vec<Run>,
    demand: Vector,
    /// Each dimension's pressure relative to the highest.
    tightness: Vector,
    /// What one unit of each dimension is worth, such that a typical bin is worth about one.
    worth: Vector,
    /// By item, its direction factor before urgency.
    merit: Vec<f32>,
    outlooks: Vec<Outlook>,
    // The bin being filled.
    bin: usize,
    free: Vector,
    company: Company,
    /// Slots and counts.
    taken: Vec<(usize, u32)>,
    hidden: Vec<usize>,
    t: [f32; 8],
}

impl<'a> Filler<'a> {
    fn new(level: Level, shard: &'a Shard<'a>, pressure: &[f32]) -> Self {
        let t = [
            tune("T0", 2.0),
            tune("T1", 0.05),
            tune("T2", 0.3),
            tune("T3", 0.5),
            tune("T4", 0.003),
            tune("T5", 4.0),
            tune("T6", 0.2),
            tune("T7", 1.0),
        ];
        let highest = pressure.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let tightness: Vector = pressure.iter().map(|pressure| (pressure / highest).max(0.02)).collect();
        let worth: Vector =
            (0..pressure.len()).map(|dim| tightness[dim].powf(t[0]) / shard.typical_room(dim)).collect();
        let mut outlooks: Vec<Outlook> = (shard.reaches.iter())
            .map(|bins| {
                let room = bins.iter().map(|bin| dot(shard.room(bin), &worth)).sum();
                Outlook { bins: bins.count() as f32, demand: 0.0, room, urgency: 0.0 }
            })
            .collect();
        let merit = (shard.items.iter().enumerate())
            .map(|(at, item)| {
                outlooks[item.reach as usize].demand += dot(shard.size(at), &worth) * item.count as f32;
                let length = shard
                    .size(at)
                    .iter()
                    .zip(&worth)
                    .map(|(size, worth)| (size * worth).powi(2))
                    .sum::<f32>()
                    .sqrt();
                (1.0 + t[1] * length.sqrt()) / length.max(1e-20)
            })
            .collect();
        Self {
            shard,
            shelf: Shelf::new(level, shard),
            left: shard.items.iter().map(|item| item.count).collect(),
            runs: Vec::with_capacity(shard.items.len()),
            demand: shard.demand().into(),
            tightness,
            worth,
            merit,
            outlooks,
            bin: 0,
            free: Vector::new(),
            company: Company::default(),
            taken: Vec::new(),
            hidden: Vec::new(),
            t,
        }
    }

    fn fill_bin(&mut self, bin: usize) {
        let room = self.shard.room(bin);
        self.bin = bin;
        self.free = room.into();
        self.company.clone_from(&self.shard.companies[bin]);
        self.weigh_urgency();
        while self.add_aligned() {}
        let waste_limit = self.t[4] * dot(room, &self.worth);
        let mut tries = self.t[5] as usize;
        let mut at = self.taken.len();
        while tries > 0 && at > 0 && self.waste(room) > waste_limit {
            (tries, at) = (tries - 1, at - 1);
            if self.exchange(at) {
                while self.add_aligned() {}
            }
        }
        self.close_bin();
    }

    /// The worth of what is free, beyond what slack dimensions are expected to leave.
    fn waste(&self, room: &[f32]) -> f32 {
        (0..room.len()).map(|dim| self.wanted(room, dim) * self.worth[dim]).sum()
    }

    #[inline]
    fn wanted(&self, room: &[f32], dim: usize) -> f32 {
        (self.free[dim] - room[dim] * (1.0 - self.tightness[dim]) * self.t[7]).max(0.0)
    }

    fn weigh_urgency(&mut self) {
        let bins_left = (self.shard.bins() - self.bin) as f32;
        let mut changed = self.bin % 16 == 0;
        for (outlook, bins) in self.outlooks.iter_mut().zip(&self.shard.reaches) {
            let crowding = (outlook.demand / outlook.room.max(1e-9)).min(1.5);
            let scarcity = 1.0 - outlook.bins / bins_left;
            let urgency = if bins.contains(self.bin) {
                1.0 + scarcity * (self.t[2] + 2.0 * crowding * crowding)
            } else {
                0.0
            };
            if (urgency - outlook.urgency).abs() > 0.02 {
                (outlook.urgency, changed) = (urgency, true);
            }
        }
        if changed {
            (0..self.shelf.items.len()).for_each(|slot| self.show(slot));
        }
    }

    #[inline]
    fn show(&mut self, slot: usize) {
        let at = self.shelf.items[slot] as usize;
        let item = &self.shard.items[at];
        let outlook = &self.outlooks[item.reach as usize];
        let mut urgency = if self.left[at] > 0 { outlook.urgency } else { 0.0 };
        if !item.parts.is_empty() {
            // Pods that must keep apart need as many bins as they are.
            let each = Company::default().room(item.parts).max(1) as f32;
            urgency *= 1.0 + self.t[6] + 2.0 * (self.left[at] as f32 / each / outlook.bins.max(1.0)).min(1.0);
        }
        self.shelf.set_factors(slot, [urgency * self.merit[at], urgency.min(1.0)]);
    }

    fn hide(&mut self, slot: usize) {
        self.shelf.set_factors(slot, [0.0; 2]);
        self.hidden.push(slot);
    }

    /// The best slot whose item the bin's company admits, and how many of it.
    fn pick(&mut self, weights: &[f32], factor: Factor) -> Option<(usize, u32, f32)> {
        loop {
            let (slot, score) = self.shelf.best(&self.free, weights, factor)?;
            let item = self.shelf.items[slot] as usize;
            match self.company.room(self.shard.items[item].parts).min(self.left[item]) {
                0 => self.hide(slot),
                most => return Some((slot, most, score)),
            }
        }
    }

    fn add_aligned(&mut self) -> bool {
        let room = self.shard.room(self.bin);
        let along =
            |dim: usize| (self.wanted(room, dim) + 1e-3 * self.free[dim]) * self.worth[dim] * self.worth[dim];
        let weights: Vector = (0..room.len()).map(|dim| along(dim) * 1e6).collect();
        let Some((slot, most, _)) = self.pick(&weights, Factor::Direction) else { return false };
        let size = self.shard.size(self.shelf.items[slot] as usize);
        let fitting =
            size.iter().zip(&self.free).map(|(size, free)| free / size).fold(f32::INFINITY, f32::min);
        // Part of what fits, so that later choices can correct the direction.
        let count = ((fitting * self.t[3]) as u32).clamp(1, most);
        self.take(slot, count as i32);
        self.taken.push((slot, count));
        true
    }

    /// Replaces one pod of a run with the largest that fits in its place, if that is larger.
    fn exchange(&mut self, run: usize) -> bool {
        let (slot, _) = self.taken[run];
        let old = self.shelf.items[slot] as usize;
        let item = &self.shard.items[old];
        if !item.parts.is_empty() || self.outlooks[item.reach as usize].urgency > 1.05 {
            return false;
        }
        self.take(slot, -1);
        let worth = self.worth.clone();
        let larger = self
            .pick(&worth, Factor::Volume)
            .filter(|&(.., volume)| volume > dot(self.shard.size(old), &worth) * 1.0001);
        self.take(larger.map_or(slot, |(slot, ..)| slot), 1);
        if let Some((slot, ..)) = larger {
            self.taken[run].1 -= 1;
            self.taken.push((slot, 1));
        }
        larger.is_some()
    }

    #[inline]
    fn take(&mut self, slot: usize, count: i32) {
        let at = self.shelf.items[slot] as usize;
        self.free.iter_mut().zip(self.shard.size(at)).for_each(|(free, size)| *free -= size * count as f32);
        self.company.count(self.shard.items[at].parts, count);
        self.left[at] = self.left[at].wrapping_add_signed(-count);
        if self.left[at] == 0
            || !self.shard.items[at].parts.is_empty() && self.company.room(self.shard.items[at].parts) == 0
        {
            self.hide(slot);
        }
    }

    fn close_bin(&mut self) {
        let shard = self.shard;
        for (slot, count) in self.taken.drain(..).filter(|&(_, count)| count > 0) {
            let item = self.shelf.items[slot];
            let size = shard.size(item as usize);
            self.runs.push(Run { item, bin: self.bin as u32, count });
            self.demand.iter_mut().zip(size).for_each(|(demand, size)| *demand -= size * count as f32);
            self.outlooks[shard.items[item as usize].reach as usize].demand -=
                dot(size, &self.worth) * count as f32;
        }
        let room = dot(shard.room(self.bin), &self.worth);
        for (outlook, _) in
            self.outlooks.iter_mut().zip(&shard.reaches).filter(|(_, bins)| bins.contains(self.bin))
        {
            (outlook.bins, outlook.room) = (outlook.bins - 1.0, outlook.room - room);
        }
        // From the back, so that a removal does not move a slot that is still listed.
        self.hidden.sort_unstable();
        self.hidden.dedup();
        while let Some(slot) = self.hidden.pop() {
            match self.left[self.shelf.items[slot] as usize] {
                0 => self.shelf.swap_remove(slot),
                _ => self.show(slot),
            }
        }
    }
}

#[inline]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
