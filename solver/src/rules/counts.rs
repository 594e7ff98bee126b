//! Small containers that checks share. Each is as it was once a change is undone.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::model::NodeId;

#[derive(Clone)]
pub(super) struct Counter<K>(FxHashMap<K, u32>);

impl<K> Default for Counter<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

#[cfg(test)]
impl<K: std::fmt::Debug> std::fmt::Debug for Counter<K> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        sorted(&self.0).fmt(out)
    }
}

/// The entries of a map, in a form that is equal for equal maps.
#[cfg(test)]
pub(super) fn sorted<K: std::fmt::Debug, V: std::fmt::Debug>(map: &FxHashMap<K, V>) -> Vec<String> {
    let mut entries: Vec<String> = map.iter().map(|entry| format!("{entry:?}")).collect();
    entries.sort();
    entries
}

impl<K: Hash + Eq> Counter<K> {
    #[inline]
    pub(super) fn get(&self, key: &K) -> u32 {
        self.0.get(key).copied().unwrap_or(0)
    }

    /// Counts one up or down. Returns whether that was the key's first or last.
    pub(super) fn change(&mut self, key: K, up: bool) -> bool {
        match self.0.entry(key) {
            Entry::Vacant(entry) => up && *entry.insert(1) == 1,
            Entry::Occupied(entry) if !up && *entry.get() == 1 => entry.remove() == 1,
            Entry::Occupied(mut entry) => {
                *entry.get_mut() = if up { entry.get() + 1 } else { entry.get() - 1 };
                false
            }
        }
    }
}

/// For each claim that pods of the plan use: the node of the first, and how many they are.
#[derive(Clone, Default)]
pub(super) struct Settled(pub(super) FxHashMap<usize, (NodeId, usize)>);

impl Settled {
    pub(super) fn node(&self, claim: Option<usize>) -> Option<NodeId> {
        Some(self.0.get(&claim?)?.0)
    }

    pub(super) fn users(&self, claim: usize) -> usize {
        self.0.get(&claim).map_or(0, |it| it.1)
    }

    pub(super) fn change(&mut self, claim: usize, node: NodeId, up: bool) {
        let (_, users) = self.0.entry(claim).or_insert((node, 0));
        *users = if up { *users + 1 } else { users.saturating_sub(1) };
        if *users == 0 {
            self.0.remove(&claim);
        }
    }
}
