//! The one undo journal: what has changed since a mark, and the way back.

use rustc_hash::FxHashSet;

use super::State;
use crate::forms::cards::Held;
use crate::model::PodId;

#[derive(Clone)]
pub(super) enum Entry {
    /// With the turn that it had before.
    Placed(PodId, u32),
    Removed(PodId, u32, Held),
    /// The turns before they were dealt anew.
    Reordered(Vec<u32>),
}

#[derive(Clone, Default)]
pub(super) struct Journal {
    entries: Vec<Entry>,
    /// Nothing is written down while there is none.
    marks: usize,
}

impl Journal {
    #[inline]
    pub(super) fn is_kept(&self) -> bool {
        self.marks > 0
    }

    #[inline]
    pub(super) fn write(&mut self, entry: impl FnOnce() -> Entry) {
        if self.is_kept() {
            self.entries.push(entry());
        }
    }
}

/// Marks nest. Each ends in [`State::keep`] or [`State::undo`], the latest first.
#[must_use]
pub(crate) struct Mark {
    entries: usize,
    is_in_order: bool,
}

/// A pod whose node is not what it was.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Change {
    pub(crate) pod: PodId,
    pub(crate) from: Option<usize>,
    pub(crate) to: Option<usize>,
}

impl State<'_> {
    pub(crate) fn mark(&mut self) -> Mark {
        self.journal.marks += 1;
        Mark { entries: self.journal.entries.len(), is_in_order: self.is_in_order }
    }

    /// Forgets what the journal holds, and writes down everything from here on.
    pub(crate) fn keep_journal(&mut self) {
        self.journal = Journal { entries: Vec::new(), marks: 1 };
    }

    pub(crate) fn keep(&mut self, _: Mark) {
        self.journal.marks -= 1;
        if self.journal.marks == 0 {
            self.journal.entries.clear();
        }
    }

    pub(crate) fn undo(&mut self, mark: Mark) {
        while self.journal.entries.len() > mark.entries {
            match self.journal.entries.pop() {
                Some(Entry::Placed(pod, turn)) => {
                    self.count_out(pod);
                    if let Some(current) = self.turns.get_mut(pod.index()) {
                        *current = turn;
                    }
                }
                Some(Entry::Removed(pod, node, held)) => self.count_in(pod, node as usize, held),
                Some(Entry::Reordered(turns)) => self.turns = turns,
                None => {}
            }
        }
        self.is_in_order = mark.is_in_order;
        self.keep(mark);
    }

    /// Runs a step, and undoes it unless it returns something.
    pub(crate) fn try_out<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mark = self.mark();
        let result = step(self);
        if result.is_some() {
            self.keep(mark)
        } else {
            self.undo(mark)
        }
        result
    }

    /// How much the journal holds. It is valid for as long as the marks that are open now.
    pub(crate) fn position(&self) -> usize {
        self.journal.entries.len()
    }

    /// The pod of each change since a position, in order.
    pub(crate) fn touched_since(&self, position: usize) -> impl DoubleEndedIterator<Item = PodId> {
        self.journal.entries[position..].iter().filter_map(|entry| match *entry {
            Entry::Placed(pod, _) | Entry::Removed(pod, ..) => Some(pod),
            Entry::Reordered(_) => None,
        })
    }

    /// Each pod once, in the order that they were first touched.
    pub(crate) fn changes_since(&self, mark: &Mark) -> Vec<Change> {
        let entries = &self.journal.entries[mark.entries..];
        let mut seen = FxHashSet::with_capacity_and_hasher(entries.len(), Default::default());
        let change = |entry: &Entry| {
            let (pod, from) = match *entry {
                Entry::Placed(pod, _) => (pod, None),
                Entry::Removed(pod, node, _) => (pod, Some(node as usize)),
                Entry::Reordered(_) => return None,
            };
            let to = self.node_of(pod);
            (seen.insert(pod) && from != to).then_some(Change { pod, from, to })
        };
        entries.iter().filter_map(change).collect()
    }
}
