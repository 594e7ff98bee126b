//! Keeps down the number of pieces that leave a home which stays open, only to make room.

use super::{Layout, Piece};
use crate::tables::id::NONE;

/// For every hundred pieces whose home closes, so many may move only to make room.
const DISPLACED_PERCENT: usize = 19;
const DISPLACED_ANYWAY: usize = 4;

/// Taking a piece from its home is as bad as overloading a bin by this share.
pub(super) const MOVE_PRICE: f32 = 0.06;

/// Which of like bins to close first, when pieces live in them.
#[derive(Clone, Copy)]
pub(crate) enum Homes {
    /// Those with few pieces.
    FewestMoves,
    /// Those whose free space is hard to fill, and whose many pieces give a choice in filling others.
    FewestBins,
}

/// The pieces that are away from an open home, and how many may be.
pub(super) struct Exiles {
    pieces: Vec<u32>,
    most: usize,
}

impl Layout<'_> {
    /// Sends pieces back to their home where it is open and has room. Returns the work done.
    pub(crate) fn send_home(&mut self) -> u64 {
        for piece in 0..self.pieces.len() as u32 {
            let Piece { bin, home, .. } = self.pieces[piece as usize];
            let has_room =
                || self.size(piece).iter().zip(self.slack(home as usize)).all(|(size, slack)| size <= slack);
            if bin != home
                && home != NONE
                && self.is_open(home as usize)
                && has_room()
                && self.admits(home as usize, piece, None)
            {
                self.put(piece, home);
            }
        }
        3 * self.pieces.len() as u64
    }

    /// How many pieces may be away from an open home.
    pub(crate) fn most_displaced(&self) -> usize {
        let evacuated =
            self.pieces.iter().filter(|piece| piece.home != NONE && !self.is_open(piece.home as usize));
        (evacuated.count() * DISPLACED_PERCENT / 100).max(DISPLACED_ANYWAY)
    }

    pub(crate) fn has_few_displaced(&self) -> bool {
        self.exiles().is_none_or(|exiles| exiles.pieces.len() <= exiles.most)
    }

    /// `None` if pieces have no homes.
    pub(super) fn exiles(&self) -> Option<Exiles> {
        let pieces = (0..self.pieces.len() as u32).filter(|&piece| self.is_exile(piece));
        self.homes.map(|_| Exiles { pieces: pieces.collect(), most: self.most_displaced() })
    }

    /// Notes that some pieces moved. If too many are away now, those that overload their homes
    /// least go back, so the few moves allowed drift to where they are needed. Returns the work done.
    pub(super) fn limit(&mut self, exiles: &mut Exiles, moved: [u32; 2]) -> u64 {
        exiles.pieces.retain(|piece| !moved.contains(piece));
        let (older, mut work) = (exiles.pieces.len(), 0);
        let newer =
            moved[..1 + usize::from(moved[0] != moved[1])].iter().filter(|&&piece| self.is_exile(piece));
        let newer: smallvec::SmallVec<[u32; 2]> = newer.copied().collect();
        for _ in exiles.most..older + newer.len() {
            let mut best = None;
            for (at, &piece) in exiles.pieces.iter().enumerate() {
                let home = self.pieces[piece as usize].home as usize;
                let excess = self.excess(piece, home);
                if best.is_none_or(|(least, _)| excess < least) && self.admits(home, piece, None) {
                    best = Some((excess, at));
                }
            }
            work += 8 * older as u64;
            if let Some(piece) = best.map(|(_, at)| exiles.pieces.swap_remove(at)) {
                self.put(piece, self.pieces[piece as usize].home);
            }
        }
        exiles.pieces.extend(newer);
        work + older as u64 / 2
    }

    fn is_exile(&self, piece: u32) -> bool {
        let Piece { bin, home, .. } = self.pieces[piece as usize];
        home != NONE && home != bin && self.is_open(home as usize)
    }
}
