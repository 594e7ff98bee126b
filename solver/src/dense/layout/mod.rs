//! An assignment of a shard's pods to bins that may be overloaded.

mod homes;
mod repair;

use fastrand::Rng;
use fearless_simd::Level;

pub(crate) use self::homes::Homes;
use self::homes::MOVE_PRICE;
use super::{Company, LANES, Shard, with_dims};
use crate::tables::id::NONE;

/// One pod.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub(crate) item: u32,
    /// [`NONE`] while it has none.
    pub(crate) bin: u32,
    /// Where it costs nothing; anywhere else counts as a move. [`NONE`] if all bins are alike to it.
    pub(crate) home: u32,
}

#[derive(Clone, Default)]
struct Bin {
    pieces: Vec<u32>,
    company: Company,
    price: f32,
    is_open: bool,
}

#[derive(Clone)]
pub(crate) struct Layout<'a> {
    pub(crate) shard: &'a Shard,
    pub(crate) rng: Rng,
    pub(super) level: Level,
    dims: usize,
    pieces: Vec<Piece>,
    bins: Vec<Bin>,
    /// By bin and dimension.
    slack: Vec<f32>,
    weights: Vec<f32>,
    /// By dimension, the weight at which a typical bin is worth one.
    worth: Vec<f32>,
    /// The same, but next to nothing for dimensions that are far from running out.
    emphasis: Vec<f32>,
    /// The direction of all pieces together, under that emphasis, at length one.
    mix: Vec<f32>,
    /// For each eight slots and dimension: size, the room without it, weight. Then a row of what
    /// its bin's overload costs now. The first slots stand for an empty place in each bin.
    rows: Vec<[f32; LANES]>,
    first_piece: usize,
    overloaded: Vec<u32>,
    /// `None` if pieces have no homes.
    pub(super) homes: Option<Homes>,
    /// Each piece moved since the last commit, and where it was then.
    journal: Vec<(u32, u32)>,
    is_journaled: Vec<bool>,
    bumps: usize,
}

impl<'a> Layout<'a> {
    /// Bins that hold a piece start open, the others closed.
    pub(crate) fn new(
        level: Level,
        shard: &'a Shard,
        pieces: Vec<Piece>,
        seed: u64,
        homes: Option<Homes>,
    ) -> Self {
        let (dims, first_piece) = (shard.dims.len(), shard.bins().next_multiple_of(LANES));
        let worth: Vec<f32> = (0..dims).map(|dim| 1.0 / shard.typical_room(dim)).collect();
        let mut rows = vec![[0.0; LANES]; (first_piece + pieces.len()).div_ceil(LANES) * (3 * dims + 1)];
        rows.iter_mut().skip(3 * dims).step_by(3 * dims + 1).for_each(|row| row.fill(f32::NEG_INFINITY));
        let mut bins: Vec<Bin> = shard
            .companies
            .iter()
            .map(|company| Bin { company: company.clone(), ..Bin::default() })
            .collect();
        for (at, piece) in pieces.iter().enumerate() {
            let slot = first_piece + at;
            for (dim, &size) in shard.size(piece.item as usize).iter().enumerate() {
                rows[slot / LANES * (3 * dims + 1) + 3 * dim][slot % LANES] = size;
            }
            if let Some(bin) = bins.get_mut(piece.bin as usize) {
                bin.pieces.push(at as u32);
                bin.company.count(shard.caps(piece.item as usize), 1);
                bin.is_open = true;
            }
        }
        let used: Vec<f32> =
            shard.demand().iter().zip(&worth).map(|(demand, worth)| demand * worth).collect();
        let most = used.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let emphasis: Vec<f32> =
            used.iter().zip(&worth).map(|(used, worth)| (used / most).powi(2) * worth).collect();
        let mix: Vec<f32> =
            shard.demand().iter().zip(&emphasis).map(|(demand, emphasis)| demand * emphasis).collect();
        let length = mix.iter().map(|part| part * part).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        let mut layout = Self {
            emphasis,
            mix: mix.iter().map(|part| part / length).collect(),
            shard,
            rng: Rng::with_seed(seed),
            level,
            dims,
            is_journaled: vec![false; pieces.len()],
            pieces,
            bins,
            slack: vec![0.0; shard.bins() * dims],
            weights: worth.repeat(shard.bins()),
            worth,
            rows,
            first_piece,
            overloaded: Vec::new(),
            homes,
            journal: Vec::new(),
            bumps: 0,
        };
        (0..shard.bins()).for_each(|bin| layout.refresh(bin));
        layout
    }

    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub(crate) fn pieces_in(&self, bin: usize) -> &[u32] {
        &self.bins[bin].pieces
    }

    pub(crate) fn size(&self, piece: u32) -> &'a [f32] {
        self.shard.size(self.pieces[piece as usize].item as usize)
    }

    /// Amounts as a number of typical bins, summed over the dimensions.
    pub(crate) fn volume(&self, amounts: &[f32]) -> f32 {
        amounts.iter().zip(&self.worth).map(|(amount, worth)| amount * worth).sum()
    }

    /// How much of some free space lies off the direction of the pieces at large.
    pub(super) fn lopsidedness(&self, free: &[f32]) -> f32 {
        let free = free.iter().zip(&self.emphasis).map(|(free, emphasis)| free.max(0.0) * emphasis);
        let along: f32 = free.clone().zip(&self.mix).map(|(free, mix)| free * mix).sum();
        (free.map(|free| free * free).sum::<f32>().sqrt() - along).max(0.0)
    }

    pub(super) fn company(&self, bin: usize) -> &Company {
        &self.bins[bin].company
    }

    pub(crate) fn slack(&self, bin: usize) -> &[f32] {
        &self.slack[bin * self.dims..][..self.dims]
    }

    pub(crate) fn overloaded(&self) -> &[u32] {
        &self.overloaded
    }

    pub(crate) fn is_open(&self, bin: usize) -> bool {
        self.bins[bin].is_open
    }

    /// A closed bin takes no piece.
    pub(crate) fn set_open(&mut self, bin: usize, is_open: bool) {
        self.bins[bin].is_open = is_open;
        self.refresh(bin);
    }

    /// Keeps what was done since the last commit.
    pub(crate) fn commit(&mut self) {
        self.journal.drain(..).for_each(|(piece, _)| self.is_journaled[piece as usize] = false);
    }

    /// Puts every piece where it was at the last commit. Returns the work done.
    pub(crate) fn roll_back(&mut self) -> u64 {
        let mut touched = Vec::new();
        for at in 0..self.journal.len() {
            let (piece, bin) = self.journal[at];
            touched.extend([self.relink(piece, bin), bin]);
        }
        self.commit();
        touched.sort_unstable();
        touched.dedup();
        touched.into_iter().filter(|&bin| bin != NONE).map(|bin| self.refresh_counted(bin as usize)).sum()
    }

    /// Moves a piece, or takes it out if the bin is [`NONE`].
    pub(crate) fn put(&mut self, piece: u32, bin: u32) {
        let from = self.relink(piece, bin);
        [from, bin].into_iter().filter(|&bin| bin != NONE).for_each(|bin| self.refresh(bin as usize));
    }

    /// Whether the piece may enter the bin once `leaving` has gone, room aside.
    pub(crate) fn admits(&mut self, bin: usize, piece: u32, leaving: Option<u32>) -> bool {
        let (shard, item) = (self.shard, self.pieces[piece as usize].item as usize);
        let caps = shard.caps(item);
        if caps.is_empty() || !shard.may_use(item, bin) {
            return shard.may_use(item, bin);
        }
        let company = &mut self.bins[bin].company;
        company.room(caps) > 0 || {
            let gone = leaving.map_or(&[][..], |piece| shard.caps(self.pieces[piece as usize].item as usize));
            company.count(gone, -1);
            let room = company.room(caps);
            company.count(gone, 1);
            room > 0
        }
    }

    /// Puts the piece where it adds least overload, or else agrees best with the free space.
    /// Fails if no open bin admits it.
    pub(crate) fn insert(&mut self, piece: u32) -> bool {
        let (size, mut best) = (self.size(piece), None);
        for bin in 0..self.bins.len() {
            if !self.bins[bin].is_open {
                continue;
            }
            let (excess, mut dot, mut length) = (self.excess(piece, bin), 0.0, f32::MIN_POSITIVE);
            for (dim, (&size, &slack)) in size.iter().zip(self.slack(bin)).enumerate() {
                let free = slack.max(0.0) * self.emphasis[dim];
                (dot, length) = (dot + free * size * self.emphasis[dim], length + free * free);
            }
            let badness = if excess > 0.0 { excess } else { -dot * dot / length };
            if best.is_none_or(|(least, _)| badness < least) && self.admits(bin, piece, None) {
                best = Some((badness, bin));
            }
        }
        best.map(|(_, bin)| self.put(piece, bin as u32)).is_some()
    }

    /// The price of the overload that the piece would add to the bin.
    #[inline]
    fn excess(&self, piece: u32, bin: usize) -> f32 {
        let amounts = self.size(piece).iter().zip(self.slack(bin)).zip(&self.weights[bin * self.dims..]);
        amounts.map(|((size, slack), weight)| (size - slack.max(0.0)).max(0.0) * weight).sum()
    }

    /// The work of one [`Self::insert`].
    pub(crate) fn insert_work(&self) -> u64 {
        (self.bins.len() * (2 + self.dims)) as u64
    }

    /// Changes a piece's bin, and returns the old one. Both then need a refresh.
    fn relink(&mut self, piece: u32, to: u32) -> u32 {
        let Piece { item, bin: from, .. } = self.pieces[piece as usize];
        let caps = self.shard.caps(item as usize);
        if !std::mem::replace(&mut self.is_journaled[piece as usize], true) {
            self.journal.push((piece, from));
        }
        if let Some(bin) = self.bins.get_mut(from as usize) {
            bin.pieces.iter().position(|&other| other == piece).map(|at| bin.pieces.swap_remove(at));
            bin.company.count(caps, -1);
        }
        if let Some(bin) = self.bins.get_mut(to as usize) {
            bin.pieces.push(piece);
            bin.company.count(caps, 1);
        } else {
            let slot = self.first_piece + piece as usize;
            self.rows[slot / LANES * (3 * self.dims + 1) + 3 * self.dims][slot % LANES] = f32::NEG_INFINITY;
        }
        self.pieces[piece as usize].bin = to;
        from
    }

    fn refresh_counted(&mut self, bin: usize) -> u64 {
        self.refresh(bin);
        (20 + self.bins[bin].pieces.len() * 3 * self.dims) as u64
    }

    /// Recounts a bin from its pieces, so that rounding under heavy overload cannot build up.
    fn refresh(&mut self, bin: usize) {
        with_dims!(self.dims, dims => self.refresh_with(dims, bin));
    }

    #[inline(always)]
    fn refresh_with(&mut self, dims: usize, at: usize) {
        let (shard, stride, bin) = (self.shard, 3 * dims + 1, &mut self.bins[at]);
        let (slack, weights) = (&mut self.slack[at * dims..][..dims], &self.weights[at * dims..][..dims]);
        slack.copy_from_slice(shard.room(at));
        for &piece in &bin.pieces {
            let slot = self.first_piece + piece as usize;
            let rows = &self.rows[slot / LANES * stride..][..stride];
            (0..dims).for_each(|dim| slack[dim] -= rows[3 * dim][slot % LANES]);
        }
        let was_overloaded = bin.price > 0.0;
        bin.price = slack.iter().zip(weights).map(|(slack, weight)| (-slack).max(0.0) * weight).sum();
        let empty_place = (at, if bin.is_open { bin.price } else { f32::NEG_INFINITY });
        let slots = bin.pieces.iter().map(|&piece| {
            let is_home = self.homes.is_some() && self.pieces[piece as usize].home as usize == at;
            (self.first_piece + piece as usize, bin.price - if is_home { MOVE_PRICE } else { 0.0 })
        });
        for (slot, credit) in slots.chain([empty_place]) {
            let (rows, lane) = (&mut self.rows[slot / LANES * stride..][..stride], slot % LANES);
            for dim in 0..dims {
                rows[3 * dim + 1][lane] = slack[dim] + rows[3 * dim][lane];
                rows[3 * dim + 2][lane] = weights[dim];
            }
            rows[3 * dims][lane] = credit;
        }
        match (was_overloaded, bin.price > 0.0) {
            (false, true) => self.overloaded.push(at as u32),
            (true, false) => self.overloaded.retain(|&other| other as usize != at),
            _ => {}
        }
    }
}
