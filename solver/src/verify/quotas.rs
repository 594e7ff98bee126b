//! Quotas, with what the plan's bindings have put on each.

use super::{Shortage, Violation};
use crate::Rule;
use crate::model::{Charge, Quota};

pub(super) struct Quotas<'a> {
    quotas: &'a [Quota],
    spent: Vec<u128>,
}

impl<'a> Quotas<'a> {
    pub(super) fn new(quotas: &'a [Quota]) -> Self {
        Self { quotas, spent: vec![0; quotas.len()] }
    }

    /// What each quota would have to bear. A quota passes on whatever lies beyond what it keeps.
    pub(super) fn check(&self, charges: &[Charge]) -> Result<Vec<(usize, u128)>, Violation> {
        let mut bill: Vec<(usize, u128)> = Vec::new();
        for charge in charges {
            let (mut next, mut amount) = (Some(charge.quota), u128::from(charge.amount));
            while let Some(at) = next.filter(|_| amount > 0).map(|at| at as usize) {
                let (quota, earlier) = (&self.quotas[at], bill.iter().filter(|it| it.0 == at).map(|it| it.1));
                let spent = self.spent[at] + earlier.sum::<u128>();
                if spent + amount > quota.room.into() {
                    let narrow = |amount| u64::try_from(amount).unwrap_or(u64::MAX);
                    let asked = narrow(spent - self.spent[at] + amount);
                    let (resource, free) =
                        (quota.resource.clone(), quota.room.saturating_sub(narrow(self.spent[at])));
                    return Err(Violation::Short(Shortage { rule: Rule::Quota, resource, asked, free }));
                }
                bill.push((at, amount));
                (next, amount) =
                    (quota.parent, amount.min((spent + amount).saturating_sub(quota.kept.into())));
            }
        }
        Ok(bill)
    }

    pub(super) fn pay(&mut self, bill: Vec<(usize, u128)>) {
        bill.into_iter().for_each(|(at, amount)| self.spent[at] += amount);
    }
}
