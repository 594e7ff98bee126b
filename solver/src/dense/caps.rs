//! The laws that count by node, hard and soft, as caps on a bin.

use smallvec::SmallVec;

use crate::forms::Profile;
use crate::forms::tally::{Cell, Counts, Law, Part, TallyId};
use crate::state::State;
use crate::tables::topology::EACH_NODE;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cap {
    pub(crate) part: Part,
    /// [`Law::Apart`] or [`Law::AtMost`]. It may be stricter than the tally's own.
    pub(crate) law: Law,
}

/// By tally, the law that stands for it in a shard.
pub(crate) struct Caps(Vec<Option<Law>>);

impl Caps {
    /// `span` says how many members a node may hold of a tally that must be in several, given its
    /// counts and how many members it could come to have.
    pub(crate) fn new(state: &State, span: impl Fn(&Counts, u32) -> Option<u32>) -> Self {
        let problem = state.problem;
        let law = |id: TallyId| {
            let (tally, counts) = (&problem.tallies[id], &state.counters.tallies[id]);
            let waiting = || {
                problem
                    .pending_members(id)
                    .iter()
                    .map(|&class| state.waiting(class).count() as u32)
                    .sum::<u32>()
            };
            let most = match tally.law {
                _ if tally.key != EACH_NODE => return None,
                Law::Apart => return Some(Law::Apart),
                Law::AtMost(most) => most,
                Law::Even { max_skew, .. } => counts.least().saturating_add(max_skew),
                Law::Span(_) => span(counts, counts.members + waiting())?,
                Law::Near => return None,
            };
            (most < counts.members + waiting()).then_some(Law::AtMost(most))
        };
        Self((0..problem.tallies.len() as u32).map(TallyId).map(law).collect())
    }

    #[inline]
    pub(crate) fn of(&self, profile: &Profile) -> impl Iterator<Item = Cap> {
        profile.parts.iter().filter_map(|&part| Some(Cap { part, law: self.0[part.tally]? }))
    }

    pub(crate) fn lift(&mut self, tally: TallyId) {
        self.0[tally] = None;
    }
}

/// Who is in one bin, by tally.
#[derive(Clone, Debug, Default)]
pub(crate) struct Company {
    tallies: SmallVec<[TallyId; 4]>,
    cells: Vec<Cell>,
    /// A bit for each tally that may be there, since most that are asked for are not.
    seen: [u64; 4],
}

impl Company {
    pub(crate) fn is_empty(&self) -> bool {
        self.tallies.is_empty()
    }

    /// How many more pods with these caps the bin takes.
    #[inline]
    pub(crate) fn room(&self, caps: &[Cap]) -> u32 {
        let cell = |cap: &Cap| self.find(cap.part.tally).map_or(Cell::default(), |at| self.cells[at]);
        caps.iter().map(|cap| cell(cap).room(cap.law, cap.part)).min().unwrap_or(u32::MAX)
    }

    #[inline]
    pub(crate) fn count(&mut self, caps: &[Cap], pods: i32) {
        for cap in caps {
            let at = self.find(cap.part.tally).unwrap_or_else(|| self.add(cap.part.tally, Cell::default()));
            self.cells[at].count(cap.part, pods);
            if self.cells[at] == Cell::default() {
                self.tallies.swap_remove(at);
                self.cells.swap_remove(at);
            }
        }
    }

    /// The tally must be new to the bin.
    #[inline]
    pub(super) fn add(&mut self, tally: TallyId, cell: Cell) -> usize {
        self.seen[tally.0 as usize / 64 % 4] |= 1 << (tally.0 % 64);
        self.tallies.push(tally);
        self.cells.push(cell);
        self.cells.len() - 1
    }

    #[inline]
    fn find(&self, tally: TallyId) -> Option<usize> {
        let may_be_there = self.seen[tally.0 as usize / 64 % 4] >> (tally.0 % 64) & 1 == 1;
        may_be_there.then(|| self.tallies.iter().position(|&other| other == tally)).flatten()
    }
}
