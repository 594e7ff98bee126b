//! The waiting jobs. A pass costs time for each kind, however many jobs of it wait.

use std::collections::BTreeSet;

pub(super) struct Queue {
    jobs: BTreeSet<usize>,
    by_kind: Vec<BTreeSet<usize>>,
    /// The first job of each kind that has any, with the kind.
    heads: BTreeSet<(usize, usize)>,
    /// The kinds that have not fitted since room was last freed.
    hopeless: BTreeSet<usize>,
}

impl Queue {
    pub(super) fn new(kinds: usize) -> Self {
        let (jobs, heads, hopeless) = Default::default();
        Self { jobs, by_kind: vec![BTreeSet::new(); kinds], heads, hopeless }
    }

    pub(super) fn len(&self) -> usize {
        self.jobs.len()
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = usize> {
        self.jobs.iter().copied()
    }

    pub(super) fn push(&mut self, job: usize, kind: usize) {
        self.jobs.insert(job);
        self.heads.extend(self.by_kind[kind].is_empty().then_some((job, kind)));
        self.by_kind[kind].insert(job);
    }

    pub(super) fn remove(&mut self, job: usize, kind: usize) {
        self.jobs.remove(&job);
        self.by_kind[kind].remove(&job);
        self.heads.remove(&(job, kind));
        self.heads.extend(self.by_kind[kind].first().map(|&next| (next, kind)));
    }

    /// The first job, from this one on, that might fit.
    pub(super) fn next_hopeful(&self, from: usize) -> Option<usize> {
        self.heads.range((from, 0)..).find(|(_, kind)| !self.hopeless.contains(kind)).map(|head| head.0)
    }

    pub(super) fn is_hopeless(&self, kind: usize) -> bool {
        self.hopeless.contains(&kind)
    }

    pub(super) fn give_up(&mut self, kind: usize) {
        self.hopeless.insert(kind);
    }

    pub(super) fn hope(&mut self) {
        self.hopeless.clear();
    }
}
