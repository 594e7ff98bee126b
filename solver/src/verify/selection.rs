//! Finds the few selectors, among thousands, that may match a pod.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Operator, Requirement, Selector, Template, Text};

/// A namespace, a label's key and its value. `None` stands for any.
type Address<'a> = (Option<&'a str>, Option<&'a str>, Option<&'a str>);

/// Files each selector under one label that every pod it matches must have.
pub(super) struct SelectorIndex<'a> {
    filed: FxHashMap<Address<'a>, Vec<usize>>,
    keys: FxHashSet<&'a str>,
}

impl<'a> SelectorIndex<'a> {
    /// Each selector comes with its namespaces, or with `None` if they are not listed.
    pub(super) fn new(selectors: impl Iterator<Item = (Option<&'a [Text]>, &'a Selector)> + Clone) -> Self {
        let mut mentions: FxHashMap<&Requirement, usize> = FxHashMap::default();
        for test in selectors.clone().flat_map(|(_, selector)| &selector.requirements) {
            *mentions.entry(test).or_default() += 1;
        }
        let mut index = Self { filed: FxHashMap::default(), keys: FxHashSet::default() };
        for (at, (namespaces, selector)) in selectors.enumerate() {
            let rarest = (selector.requirements.iter())
                .filter(|test| matches!(test.operator, Operator::In | Operator::Exists))
                .min_by_key(|test| (test.operator != Operator::In, mentions[test]));
            let key = rarest.map(|test| &*test.key);
            let values = rarest.filter(|test| test.operator == Operator::In).map(|test| &test.values[..]);
            index.keys.extend(key);
            for namespace in each_or_any(namespaces) {
                for value in each_or_any(values) {
                    index.filed.entry((namespace, key, value)).or_default().push(at);
                }
            }
        }
        index
    }

    /// The positions of all selectors that match, and of some that do not, in order.
    pub(super) fn candidates(&self, template: &'a Template) -> Vec<usize> {
        let mut found = Vec::new();
        let mut look_up = |key, value| {
            for namespace in [Some(&*template.namespace), None] {
                found.extend(self.filed.get(&(namespace, key, value)).into_iter().flatten());
            }
        };
        look_up(None, None);
        for (key, value) in template.labels.iter().filter(|(key, _)| self.keys.contains(&***key)) {
            look_up(Some(key), None);
            look_up(Some(key), Some(value));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

fn each_or_any(listed: Option<&[Text]>) -> impl Iterator<Item = Option<&str>> {
    listed.into_iter().flatten().map(|text| Some(&**text)).chain(listed.is_none().then_some(None))
}
