//! The change in what is placed, compared priority by priority.

use std::cmp::Ordering;

use smallvec::SmallVec;

/// By tier, in ascending order: the change in value and in pods.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gain(SmallVec<[(usize, i128, isize); 2]>);

impl Gain {
    /// Counts pods in (`sign` 1) or out (-1).
    pub(crate) fn add(&mut self, tier: usize, value: u128, pods: usize, sign: i8) {
        let at = self.0.binary_search_by_key(&tier, |entry| entry.0).unwrap_or_else(|at| {
            self.0.insert(at, (tier, 0, 0));
            at
        });
        self.0[at].1 += value as i128 * i128::from(sign);
        self.0[at].2 += pods as isize * isize::from(sign);
    }

    pub(crate) fn sign(&self) -> Ordering {
        let signs = self.0.iter().map(|&(_, value, pods)| (value, pods).cmp(&(0, 0)));
        signs.fold(Ordering::Equal, Ordering::then)
    }
}
