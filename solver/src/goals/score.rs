//! A number for each level, compared from the highest level down.

use std::cmp::Ordering;

use smallvec::SmallVec;

/// Lower is better. Only levels other than zero are stored, so a change costs nothing for each priority.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Score(SmallVec<[(u64, i128); 4]>);

impl Score {
    #[inline]
    pub(crate) fn add(&mut self, level: u64, amount: i128) {
        match self.0.binary_search_by_key(&level, |entry| entry.0) {
            _ if amount == 0 => {}
            Ok(at) if self.0[at].1 == -amount => drop(self.0.remove(at)),
            Ok(at) => self.0[at].1 += amount,
            Err(at) => self.0.insert(at, (level, amount)),
        }
    }

    pub(crate) fn get(&self, level: u64) -> i128 {
        self.0.binary_search_by_key(&level, |entry| entry.0).map_or(0, |at| self.0[at].1)
    }

    /// As a change: less is an improvement.
    #[inline]
    pub(crate) fn sign(&self) -> Ordering {
        self.0.first().map_or(Ordering::Equal, |entry| entry.1.cmp(&0))
    }

    /// The same, by the levels above this one only.
    pub(crate) fn sign_above(&self, level: u64) -> Ordering {
        self.0.first().filter(|entry| entry.0 < level).map_or(Ordering::Equal, |entry| entry.1.cmp(&0))
    }

    pub(crate) fn apply(&mut self, change: &Self) {
        change.0.iter().for_each(|&(level, amount)| self.add(level, amount));
    }

    /// The change that leads from another score to this.
    pub(crate) fn since(&self, before: &Self) -> Self {
        let mut change = self.clone();
        before.0.iter().for_each(|&(level, amount)| change.add(level, -amount));
        change
    }
}

impl Ord for Score {
    fn cmp(&self, other: &Self) -> Ordering {
        self.since(other).sign()
    }
}

impl PartialOrd for Score {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One criterion's part of a score that is being added up.
pub(crate) struct Levels<'s> {
    pub(super) sum: &'s mut Score,
    pub(super) first: u64,
    /// When the sum is a change: the score before it.
    pub(super) before: &'s Score,
}

impl Levels<'_> {
    #[inline]
    pub(crate) fn add(&mut self, amount: i128) {
        self.add_at(0, amount);
    }

    /// For a criterion of several levels.
    #[inline]
    pub(crate) fn add_at(&mut self, level: usize, amount: i128) {
        self.sum.add(self.first + level as u64, amount);
    }

    pub(crate) fn before(&self) -> i128 {
        self.before.get(self.first)
    }
}
