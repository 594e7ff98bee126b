//! Dense ids for distinct values.

use std::hash::{BuildHasher, Hash};
use std::ops::Deref;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Numbers values in the order that they are first seen, and reads as a slice of them.
#[derive(Clone, Debug)]
pub(crate) struct Interner<T> {
    ids: HashTable<u32>,
    values: Vec<T>,
}

impl<T: Hash + Eq> Interner<T> {
    #[inline]
    pub(crate) fn intern(&mut self, value: T) -> u32 {
        let hash = FxBuildHasher.hash_one(&value);
        let Self { ids, values } = self;
        if let Some(&id) = ids.find(hash, |&id| values[id as usize] == value) {
            return id;
        }
        let id = values.len() as u32;
        values.push(value);
        ids.insert_unique(hash, id, |&id| FxBuildHasher.hash_one(&values[id as usize]));
        id
    }

    pub(crate) fn find(&self, value: &T) -> Option<u32> {
        self.ids.find(FxBuildHasher.hash_one(value), |&id| self.values[id as usize] == *value).copied()
    }

    pub(crate) fn into_values(self) -> Vec<T> {
        self.values
    }
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { ids: HashTable::new(), values: Vec::new() }
    }
}

impl<T> Deref for Interner<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values
    }
}
