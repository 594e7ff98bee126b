//! What a person reads in five seconds. On a screen every list is capped; the report has them whole.

mod answers;
mod disruption;
mod figures;
mod outlook;
mod plan;
mod purchase;
mod quotas;
mod rebalance;
mod review;
mod survival;
mod unplaced;

pub(crate) use answers::{capacity, explain, verify};
pub(crate) use review::Review;
pub(crate) use survival::survival;

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// `items` in groups of one key: the largest first, then in order of appearance.
pub(crate) fn grouped<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut positions, mut groups) = (FxHashMap::default(), Vec::<Vec<T>>::new());
    for item in items {
        let at = *positions.entry(key(&item)).or_insert(groups.len());
        if at == groups.len() {
            groups.push(Vec::new());
        }
        groups[at].push(item);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}
