//! What is used of each quota, by its own status and by the pods of the input.

use stowage_solver::model::{Amounts, Charge, Quota};

/// No real tree is this deep, so a longer chain of parents is a circle.
const DEEPEST: usize = 64;

#[derive(Default)]
pub(super) struct Books {
    pub(super) quotas: Vec<Quota>,
    /// By quota: what the pods of the input hold, since a status may be missing or behind.
    counted: Vec<u64>,
    /// By quota: what the pods held that manifests replace.
    freed: Vec<u64>,
}

impl Books {
    /// `quota.used` is what its status says, and `quota.kept` all that it does not lend.
    pub(super) fn open(&mut self, quota: Quota) -> u32 {
        self.quotas.push(quota);
        self.counted.push(0);
        self.freed.push(0);
        self.quotas.len() as u32 - 1
    }

    pub(super) fn count(&mut self, charge: Charge, is_freed: bool) {
        let sum = &mut if is_freed { &mut self.freed } else { &mut self.counted }[charge.quota as usize];
        *sum = sum.saturating_add(charge.amount);
    }

    /// Passes use up each tree, and works out what is left.
    pub(super) fn settle(&mut self) {
        for at in (0..self.quotas.len()).rev() {
            let quota = &mut self.quotas[at];
            quota.used = quota.used.saturating_sub(self.freed[at]).max(self.counted[at]);
            quota.room = quota.limit.saturating_sub(quota.used);
            let passed_on = quota.used.saturating_sub(quota.kept);
            quota.kept = quota.kept.saturating_sub(quota.used);
            if let Some(parent) = quota.parent {
                self.count(Charge { quota: parent, amount: passed_on }, false);
                self.count(Charge { quota: parent, amount: self.freed[at] }, true);
            }
        }
    }

    /// The quota at or above this one that is used beyond its limit.
    pub(super) fn overdrawn(&self, quota: u32) -> Option<&Quota> {
        let at = |quota: u32| &self.quotas[quota as usize];
        std::iter::successors(Some(at(quota)), |it| it.parent.map(at)).find(|it| it.used > it.limit)
    }
}

pub(super) fn charge(quota: u32, amount: u64) -> Option<Charge> {
    (amount > 0).then(|| Charge { quota, amount: amount.min(Amounts::MAX) })
}

/// Positions with each parent before its children. One in or below a circle is left out.
pub(super) fn top_down(parents: &[Option<usize>]) -> Vec<usize> {
    let depth = |at: usize| std::iter::successors(parents[at], |&at| parents[at]).take(DEEPEST).count();
    let mut order: Vec<_> =
        (0..parents.len()).map(|at| (depth(at), at)).filter(|it| it.0 < DEEPEST).collect();
    order.sort_unstable();
    order.into_iter().map(|(_, at)| at).collect()
}
