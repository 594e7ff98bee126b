//! What a plan takes of trees of quotas.

use crate::model::{Charge, Quota};

/// Taking and giving back are exact inverses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Ledger<'a> {
    quotas: &'a [Quota],
    /// By quota, with what those below it have passed on.
    taken: Vec<u64>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(quotas: &'a [Quota]) -> Self {
        Self { quotas, taken: vec![0; quotas.len()] }
    }

    /// One that allows everything.
    pub(crate) fn waived() -> Self {
        Self::new(&[])
    }

    /// The quota and those above it.
    #[inline]
    pub(crate) fn path(&self, quota: u32) -> impl Iterator<Item = usize> + use<'a> {
        let (quotas, first) = (self.quotas, Some(quota as usize).filter(|&at| at < self.quotas.len()));
        std::iter::successors(first, move |&at| Some(quotas[at].parent? as usize))
    }

    pub(crate) fn taken(&self, quota: usize) -> u64 {
        self.taken[quota]
    }

    /// By its own limit alone.
    #[inline]
    pub(crate) fn room(&self, quota: usize) -> u64 {
        self.quotas[quota].room.saturating_sub(self.taken[quota])
    }

    #[inline]
    pub(crate) fn kept(&self, quota: usize) -> u64 {
        self.quotas[quota].kept.saturating_sub(self.taken[quota])
    }

    /// How much more it can be charged, and the lowest quota that sets that.
    #[inline]
    pub(crate) fn available(&self, quota: u32) -> (u64, u32) {
        let (mut least, mut kept) = ((u64::MAX, quota), 0u64);
        for at in self.path(quota) {
            let here = kept.saturating_add(self.room(at));
            least = if here < least.0 { (here, at as u32) } else { least };
            kept = kept.saturating_add(self.kept(at));
        }
        least
    }

    /// How many more pods with these charges it admits.
    #[inline]
    pub(crate) fn allows(&self, charges: &[Charge]) -> u64 {
        let each =
            charges.iter().filter_map(|charge| self.available(charge.quota).0.checked_div(charge.amount));
        each.min().unwrap_or(u64::MAX)
    }

    /// How far the quota would be beyond its nominal amount with so much more.
    pub(crate) fn borrowed(&self, quota: u32, more: u64) -> u64 {
        let Quota { used, nominal, .. } = self.quotas[quota as usize];
        let total = used.saturating_add(self.taken[quota as usize]).saturating_add(more);
        nominal.map_or(0, |nominal| total.saturating_sub(nominal))
    }

    /// A negative number of pods gives back.
    #[inline]
    pub(crate) fn count(&mut self, charges: &[Charge], pods: i32) {
        for charge in charges {
            let mut amount = charge.amount.saturating_mul(pods.unsigned_abs().into());
            for at in self.path(charge.quota) {
                let (before, kept) = (self.taken[at], self.quotas[at].kept);
                self.taken[at] =
                    if pods > 0 { before.saturating_add(amount) } else { before.saturating_sub(amount) };
                amount = before.max(kept).abs_diff(self.taken[at].max(kept));
            }
        }
    }

    /// The quotas as the next plan would find them.
    pub(crate) fn settled(&self) -> Vec<Quota> {
        let settle = |(at, quota): (usize, &Quota)| {
            let used = quota.used.saturating_add(self.taken[at]);
            Quota { room: self.room(at), kept: self.kept(at), used, ..quota.clone() }
        };
        self.quotas.iter().enumerate().map(settle).collect()
    }
}
