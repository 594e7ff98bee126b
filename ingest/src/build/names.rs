//! Names for the pods that workloads make.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::Text;

use crate::kube::PodEntry;

/// Gives out `<prefix>-<index>`, passing over names that are in use.
pub(super) struct Names<'a> {
    /// What follows the last dash in the names of existing pods, by namespace and prefix.
    existing: FxHashMap<(&'a str, &'a str), FxHashSet<&'a str>>,
    /// The next index, by namespace and prefix.
    next: FxHashMap<(Text, String), u64>,
}

impl<'a> Names<'a> {
    pub(super) fn new(pods: impl Iterator<Item = &'a PodEntry>) -> Self {
        let mut existing: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
        for pod in pods {
            if let Some((prefix, index)) = pod.name.rsplit_once('-') {
                existing.entry((&**pod.namespace(), prefix)).or_default().insert(index);
            }
        }
        Self { existing, next: FxHashMap::default() }
    }

    /// The next `count` names, which share one allocation.
    pub(super) fn series(
        &mut self,
        namespace: &Text,
        prefix: &str,
        first: u32,
        count: u64,
    ) -> impl Iterator<Item = Text> + use<> {
        let existing: &FxHashMap<(&str, &str), FxHashSet<&str>> = &self.existing;
        let taken: FxHashSet<u64> = existing
            .get(&(namespace, prefix))
            .into_iter()
            .flatten()
            .filter_map(|index| index.parse().ok())
            .collect();
        let next = self.next.entry((namespace.clone(), prefix.into())).or_insert(first.into());
        let (mut names, mut spans) = (String::new(), Vec::new());
        for index in (*next..).filter(|index| !taken.contains(index)).take(count as usize) {
            let start = names.len();
            write!(names, "{prefix}-{index}").ok();
            spans.push(start..names.len());
            *next = index + 1;
        }
        let names = Text::from(names);
        spans.into_iter().filter_map(move |span| names.part(span))
    }
}
