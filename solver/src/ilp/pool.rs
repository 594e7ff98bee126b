//! Every pattern seen so far, each under a tag.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::instance::Pattern;

#[derive(Default)]
pub(super) struct Pool(IndexSet<Pattern, FxBuildHasher>);

impl Pool {
    pub(super) fn insert(&mut self, pattern: Pattern) -> u32 {
        self.0.insert_full(pattern).0 as u32
    }

    /// Tags count up from zero.
    pub(super) fn next_tag(&self) -> u32 {
        self.0.len() as u32
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.len() >= 300_000
    }
}

impl Extend<Pattern> for Pool {
    fn extend<I: IntoIterator<Item = Pattern>>(&mut self, patterns: I) {
        self.0.extend(patterns);
    }
}

impl std::ops::Index<u32> for Pool {
    type Output = Pattern;

    fn index(&self, tag: u32) -> &Pattern {
        &self.0[tag as usize]
    }
}
