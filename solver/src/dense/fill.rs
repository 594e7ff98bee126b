//! Construction: fills one bin after another, so that all its dimensions run out together.
//!
//! A bin first takes its share of the pods that only some bins can take. After that each choice is
//! the item that points most nearly along the free space, and exchanges top the bin off.

use fearless_simd::Level;
use smallvec::SmallVec;

use super::unplaced::{Factor, UnplacedItems};
use super::{Company, Shard};
use crate::tables::id::NONE;

type Vector = SmallVec<[f32; 8]>;

/// Added to the cosine of large items, which get harder to place as the choice narrows.
const SIZE_BONUS: f32 = 0.07;
/// Multiplies the cosine of items that only some bins can take.
const SCARCITY_BONUS: f32 = 1.04;
/// A duty aims to be done while this share of its bins remains.
const RESERVE: f32 = 0.3;
/// A duty with room to spare stops once it has made a bin more lopsided than this.
const LEAST_EVENNESS: f32 = 0.7;
/// How many of a bin's last choices may be exchanged, if more than a negligible share is free.
const EXCHANGES: usize = 4;
const NEGLIGIBLE_WASTE: f32 = 0.003;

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
    while finished < shard.bins() && !filler.unplaced.items.is_empty() {
        let runs_out = |dim: usize| filler.is_tight(dim) && filler.demand[dim] < floor[dim];
        if keep > 0.0 && (0..floor.len()).any(runs_out) {
            break;
        }
        finished += filler.fill_bin(finished);
    }
    Filled { runs: filler.runs, left: filler.left, finished }
}

/// Pods that must not be left for last, and that the bins in their reach take at a steady pace.
///
/// It is either all the items of a narrow reach, counted by volume, or one item whose pods keep
/// apart, counted in pods and bins.
struct Duty {
    items: Vec<u32>,
    reach: usize,
    counts_pods: bool,
    demand: f32,
    /// What remains of the bins in reach.
    room: f32,
    /// It aims to be done while this much remains.
    reserve: f32,
    /// How far it is behind its pace.
    arrears: f32,
}

impl Duty {
    /// Adds one bin's share of the demand to what is carried over.
    #[inline]
    fn pass(&mut self, volume: f32, carried: f32) {
        let share = if self.counts_pods { 1.0 } else { volume };
        self.arrears = carried + self.demand * (share / (self.room - self.reserve).max(share));
        self.room -= share;
    }
}

struct Filler<'a> {
    shard: &'a Shard,
    unplaced: UnplacedItems,
    left: Vec<u32>,
    runs: Vec<Run>,
    demand: Vector,
    /// Each dimension's pressure relative to the highest.
    tightness: Vector,
    /// What one unit of each dimension is worth, such that a typical bin is worth about one.
    worth: Vector,
    /// By item, what turns its dot product into its score.
    merit: Vec<f32>,
    duties: Vec<Duty>,
    /// By item, the duty that it counts towards.
    duty_of: Vec<u32>,
    /// By reach: its items, and whether they are on show.
    reaches: Vec<(Vec<u32>, bool)>,
    // The bin being filled.
    bin: usize,
    free: Vector,

    weights: Vector,
    company: Company,
    /// Items and counts.
    taken: Vec<(u32, u32)>,
    hidden: Vec<u32>,
}

impl<'a> Filler<'a> {
    fn new(level: Level, shard: &'a Shard, pressure: &[f32]) -> Self {
        let highest = pressure.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let tightness: Vector = pressure.iter().map(|pressure| (pressure / highest).max(0.02)).collect();
        let worth: Vector =
            (0..pressure.len()).map(|dim| tightness[dim].powi(4) / shard.typical_room(dim)).collect();
        let is_everywhere: Vec<bool> =
            shard.reaches.iter().map(|bins| bins.count() == shard.bins()).collect();
        let merit = |item: usize| {
            let length = shard
                .size(item)
                .iter()
                .zip(&worth)
                .map(|(size, worth)| (size * worth).powi(2))
                .sum::<f32>()
                .sqrt();
            (1.0 + SIZE_BONUS * length.sqrt()) / length.max(1e-20)
                * if shard.caps(item).is_empty() && is_everywhere[shard.items[item].reach as usize] {
                    1.0
                } else {
                    SCARCITY_BONUS
                }
        };
        let mut reaches = vec![(Vec::new(), false); shard.reaches.len()];
        shard.items.iter().zip(0..).for_each(|(item, at)| reaches[item.reach as usize].0.push(at));
        let mut filler = Self {
            shard,
            unplaced: UnplacedItems::new(level, shard),
            left: shard.items.iter().map(|item| item.count).collect(),
            runs: Vec::with_capacity(shard.items.len()),
            demand: shard.demand().into(),
            merit: (0..shard.items.len()).map(merit).collect(),
            duties: Vec::new(),
            duty_of: vec![NONE; shard.items.len()],
            reaches,
            bin: 0,
            free: worth.clone(),

            weights: worth.clone(),
            tightness,
            worth,
            company: Company::default(),
            taken: Vec::new(),
            hidden: Vec::new(),
        };
        filler.list_duties();
        filler
    }

    fn list_duties(&mut self) {
        let shard = self.shard;
        for (reach, bins) in shard.reaches.iter().enumerate() {
            let duty = |items, counts_pods, demand, room| Duty {
                items,
                reach,
                counts_pods,
                demand,
                room,
                reserve: room * RESERVE,
                arrears: 0.0,
            };
            let keeps_apart = |&item: &u32| {
                Company::default().room(shard.caps(item as usize)).saturating_mul(2)
                    < self.left[item as usize]
            };
            let (apart, others): (Vec<u32>, Vec<u32>) =
                self.reaches[reach].0.iter().partition(|item| keeps_apart(item));
            let count = bins.count();
            self.duties.extend(
                apart
                    .into_iter()
                    .map(|item| duty(vec![item], true, self.left[item as usize] as f32, count as f32)),
            );
            if count < shard.bins() && !others.is_empty() {
                let demand =
                    others.iter().map(|&item| self.volume(item) * self.left[item as usize] as f32).sum();
                self.duties.push(duty(
                    others,
                    false,
                    demand,
                    bins.iter().map(|bin| dot(shard.room(bin), &self.worth)).sum(),
                ));
            }
        }
        self.duties.sort_by(|a, b| (b.demand * a.room).total_cmp(&(a.demand * b.room)));
        for (duty, at) in self.duties.iter().zip(0..) {
            duty.items.iter().for_each(|&item| self.duty_of[item as usize] = at);
        }
    }

    /// Returns how many bins it filled: this one, and any that take copies of its load.
    fn fill_bin(&mut self, bin: usize) -> usize {
        let (shard, room) = (self.shard, self.shard.room(bin));
        self.bin = bin;
        self.free.copy_from_slice(room);

        self.company.clone_from(&shard.companies[bin]);
        for (reach, bins) in shard.reaches.iter().enumerate() {
            if std::mem::replace(&mut self.reaches[reach].1, bins.contains(bin)) != bins.contains(bin) {
                let mut items = std::mem::take(&mut self.reaches[reach].0);
                items.retain(|&item| self.left[item as usize] > 0);
                items.iter().for_each(|&item| self.show(item));
                self.reaches[reach].0 = items;
            }
        }
        let volume = dot(room, &self.worth);
        for duty in 0..self.duties.len() {
            self.serve(duty, volume);
        }
        let served = self.taken.len();
        while self.add_aligned() {}
        for run in (served..self.taken.len()).rev().take(EXCHANGES) {
            let waste: f32 = (0..room.len())
                .filter(|&dim| self.is_tight(dim))
                .map(|dim| self.free[dim] * self.worth[dim])
                .sum();
            if waste > NEGLIGIBLE_WASTE * volume && self.exchange(run) {
                while self.add_aligned() {}
            }
        }
        let copies = self.copies();
        self.close_bin(copies, volume);
        1 + copies
    }

    /// How many of the next bins can take the same load.
    fn copies(&mut self) -> usize {
        let (shard, bin) = (self.shard, self.bin);
        self.taken.sort_unstable();
        self.taken.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 += later.1).is_some());
        self.taken.retain(|&(_, count)| count > 0);
        let affordable = self.taken.iter().map(|&(item, count)| self.left[item as usize] / count).min();
        let is_alike = |&other: &usize| {
            shard.room(other) == shard.room(bin)
                && shard.companies[other].is_empty()
                && shard.reaches.iter().all(|bins| bins.contains(other) == bins.contains(bin))
        };
        // Duties set their pace anew only after the copies, so a run of them must stay short.
        (bin + 1..shard.bins())
            .take((affordable.unwrap_or(0) as usize).min(shard.bins() / 64))
            .take_while(is_alike)
            .count()
    }

    #[inline]
    fn serve(&mut self, at: usize, volume: f32) {
        let duty = &mut self.duties[at];
        if duty.demand <= 0.0 || !self.reaches[duty.reach].1 {
            return;
        }
        let ease = 1.0 - (duty.demand / duty.room).min(1.0).powi(2);
        duty.pass(volume, duty.arrears.min(0.0));
        while self.duties[at].arrears > 0.0 && self.evenness() >= LEAST_EVENNESS * ease {
            self.aim();
            let (duty, shard) = (&self.duties[at], self.shard);
            let fits = |&item: &usize| {
                self.left[item] > 0
                    && shard.size(item).iter().zip(&self.free).all(|(size, free)| size <= free)
            };
            let fitting = duty
                .items
                .iter()
                .map(|&item| item as usize)
                .filter(fits)
                .filter(|&item| self.company.room(shard.caps(item)) > 0);
            let score = |&item: &usize| (dot(shard.size(item), &self.weights) * self.merit[item]).to_bits();
            let Some(item) = fitting.max_by_key(score).map(|item| item as u32) else { return };
            let wanted = duty.arrears / if duty.counts_pods { 1.0 } else { self.volume(item) };
            self.add(item, (wanted as u32).saturating_add(1), 0.25);
        }
    }

    /// Among the tight dimensions, the least free share of the bin over the greatest.
    fn evenness(&self) -> f32 {
        let rooms = self
            .shard
            .room(self.bin)
            .iter()
            .enumerate()
            .filter(|&(dim, &room)| self.is_tight(dim) && room > 0.0);
        let (least, most) = rooms
            .map(|(dim, room)| self.free[dim] / room)
            .fold((1.0f32, 1e-9f32), |(a, b), share| (a.min(share), b.max(share)));
        least / most
    }

    /// Sets the weights that make a dot product measure agreement with the free space.
    #[inline]
    fn aim(&mut self) {
        for ((weight, free), worth) in self.weights.iter_mut().zip(&self.free).zip(&self.worth) {
            *weight = free * worth * worth * 1e6;
        }
    }

    /// Whether the dimension is among those that decide how many bins are needed.
    #[inline]
    fn is_tight(&self, dim: usize) -> bool {
        self.tightness[dim] > 0.85
    }

    /// The item with the best score that the bin admits.
    #[inline]
    fn pick(&mut self, factor: Factor) -> Option<u32> {
        loop {
            let weights = if matches!(factor, Factor::Volume) { &self.worth } else { &self.weights };
            let item = self.unplaced.best(&self.free, weights, factor)?;
            if self.company.room(self.shard.caps(item as usize)) > 0 {
                return Some(item);
            }
            self.hide(item);
        }
    }

    #[inline]
    fn add_aligned(&mut self) -> bool {
        self.aim();
        self.pick(Factor::Direction).map(|item| self.add(item, u32::MAX, 0.5)).is_some()
    }

    /// Takes only part of what fits, so that later choices can correct the direction.
    #[inline]
    fn add(&mut self, item: u32, wanted: u32, part: f32) {
        let mut count = wanted.min(self.left[item as usize]);
        if count > 1 {
            let fitting =
                self.shard.size(item as usize).iter().zip(&self.free).map(|(size, free)| free / size);
            let part = (fitting.fold(f32::INFINITY, f32::min) * part) as u32;
            count = count.min(part.max(1)).min(self.company.room(self.shard.caps(item as usize)));
        }
        self.take(item, count as i32);
        self.taken.push((item, count));
    }

    /// Replaces one pod of a run with the largest that fits in its place, if that is larger.
    fn exchange(&mut self, run: usize) -> bool {
        let (old, _) = self.taken[run];
        self.take(old, -1);
        let larger = self.pick(Factor::Volume).filter(|&item| self.volume(item) > self.volume(old) * 1.0001);
        self.take(larger.unwrap_or(old), 1);
        if let Some(item) = larger {
            self.taken[run].1 -= 1;
            self.taken.push((item, 1));
        }
        larger.is_some()
    }

    #[inline]
    fn take(&mut self, item: u32, count: i32) {
        let (at, size) = (item as usize, self.shard.size(item as usize));
        for ((free, demand), size) in self.free.iter_mut().zip(&mut self.demand).zip(size) {
            (*free, *demand) = (*free - size * count as f32, *demand - size * count as f32);
        }
        self.company.count(self.shard.caps(at), count);
        self.left[at] = self.left[at].wrapping_add_signed(-count);
        if let Some(duty) = self.duties.get_mut(self.duty_of[at] as usize) {
            let amount = count as f32 * if duty.counts_pods { 1.0 } else { dot(size, &self.worth) };
            (duty.demand, duty.arrears) = (duty.demand - amount, duty.arrears - amount);
        }
        if self.left[at] == 0 || self.company.room(self.shard.caps(at)) == 0 {
            self.hide(item);
        }
    }

    #[inline]
    fn volume(&self, item: u32) -> f32 {
        dot(self.shard.size(item as usize), &self.worth)
    }

    #[inline]
    fn show(&mut self, item: u32) {
        let is_in_reach = self.reaches[self.shard.items[item as usize].reach as usize].1;
        self.unplaced
            .set_factors(item, if is_in_reach { [self.merit[item as usize], 1.0] } else { [0.0; 2] });
    }

    #[inline]
    fn hide(&mut self, item: u32) {
        self.unplaced.set_factors(item, [0.0; 2]);
        self.hidden.push(item);
    }

    fn close_bin(&mut self, copies: usize, volume: f32) {
        for bin in self.bin..=self.bin + copies {
            self.runs.extend(self.taken.iter().map(|&(item, count)| Run { item, bin: bin as u32, count }));
        }
        if copies > 0 {
            for duty in self.duties.iter_mut().filter(|duty| self.reaches[duty.reach].1) {
                (0..copies).for_each(|_| duty.pass(volume, duty.arrears));
            }
            for at in 0..self.taken.len() {
                self.take(self.taken[at].0, (self.taken[at].1 * copies as u32) as i32);
            }
        }
        self.taken.clear();
        while let Some(item) = self.hidden.pop() {
            match self.left[item as usize] {
                0 => self.unplaced.remove(item),
                _ => self.show(item),
            }
        }
    }
}

#[inline]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
