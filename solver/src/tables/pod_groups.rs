//! Which selectors match a pod, without trying them all.

use rustc_hash::FxHashMap;

use super::interner::Interner;
use crate::model::{AffinityTerm, Cluster, Operator, Requirement, Selector, Template, Text};

pub(crate) type GroupId = u32;

/// The pods that a selector matches in some namespaces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Group<'a> {
    selector: &'a Selector,
    namespaces: &'a [Text],
    namespace_selector: Option<&'a Selector>,
}

impl<'a> Group<'a> {
    pub(crate) fn of_term(term: &'a AffinityTerm) -> Self {
        let namespace_selector = term.namespace_selector.as_ref();
        Self { selector: &term.selector, namespaces: &term.namespaces, namespace_selector }
    }

    pub(crate) fn within(namespace: &'a Text, selector: &'a Selector) -> Self {
        Self { selector, namespaces: std::slice::from_ref(namespace), namespace_selector: None }
    }

    fn holds(&self, cluster: &Cluster, pod: &Template) -> bool {
        let selects_namespace =
            |selector: &Selector| selector.matches(cluster.namespace_labels(&pod.namespace));
        (self.namespaces.contains(&pod.namespace) || self.namespace_selector.is_some_and(selects_namespace))
            && self.selector.matches(&pod.labels)
    }

    /// Lists of clues, such that every member shows at least one clue of each list.
    fn clues(&self) -> impl Iterator<Item = Vec<Clue<'a>>> {
        let of_label = |test: &'a Requirement| match test.operator {
            Operator::In => Some(test.values.iter().map(|value| Clue::Label(&test.key, value)).collect()),
            Operator::Exists => Some(vec![Clue::Key(&test.key)]),
            _ => None,
        };
        let of_namespace = match self.namespace_selector {
            None => self.namespaces.iter().map(|name| Clue::Namespace(name)).collect(),
            Some(_) => vec![Clue::Any],
        };
        self.selector.requirements.iter().filter_map(of_label).chain([of_namespace])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Clue<'a> {
    Label(&'a str, &'a str),
    Key(&'a str),
    Namespace(&'a str),
    Any,
}

/// Files each group under its rarest clue, so a pod meets only the groups that might hold it.
pub(crate) struct GroupMatcher<'a> {
    cluster: &'a Cluster,
    groups: Vec<Group<'a>>,
    filed: FxHashMap<Clue<'a>, Vec<GroupId>>,
    uses_keys: bool,
}

impl<'a> GroupMatcher<'a> {
    pub(crate) fn new(cluster: &'a Cluster, groups: Interner<Group<'a>>) -> Self {
        let groups = groups.into_values();
        let mut popularity: FxHashMap<Clue, usize> = FxHashMap::default();
        for clue in groups.iter().flat_map(Group::clues).flatten() {
            *popularity.entry(clue).or_default() += 1;
        }
        let mut filed: FxHashMap<Clue, Vec<GroupId>> = FxHashMap::default();
        for (id, group) in groups.iter().enumerate() {
            let rarest = group.clues().min_by_key(|clues| clues.iter().map(|clue| popularity[clue]).max());
            for clue in rarest.into_iter().flatten() {
                filed.entry(clue).or_default().push(id as GroupId);
            }
        }
        let uses_keys = filed.keys().any(|clue| matches!(clue, Clue::Key(_)));
        Self { cluster, groups, filed, uses_keys }
    }

    pub(crate) fn len(&self) -> usize {
        self.groups.len()
    }

    /// The groups that hold the pod, in ascending order.
    pub(crate) fn groups_of(&self, pod: &'a Template) -> Vec<GroupId> {
        if self.groups.is_empty() {
            return Vec::new();
        }
        let labels = pod.labels.iter().map(|(key, value)| Clue::Label(key, value));
        let keys = pod.labels.iter().filter(|_| self.uses_keys).map(|(key, _)| Clue::Key(key));
        let clues = labels.chain(keys).chain([Clue::Namespace(&pod.namespace), Clue::Any]);
        let suspects = clues.filter_map(|clue| self.filed.get(&clue)).flatten().copied();
        let mut found: Vec<_> =
            suspects.filter(|&id| self.groups[id as usize].holds(self.cluster, pod)).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}
