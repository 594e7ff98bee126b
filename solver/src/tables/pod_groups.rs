//! Which selectors match a pod, without trying them all.

use rustc_hash::FxHashMap;

use super::interner::Interner;
use crate::model::{AffinityTerm, Cluster, Operator, Requirement, Selector, Template, Text};

pub(crate) type GroupId = u32;

/// The pods that a selector matches in some namespaces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Group<'a> {
    /// Those before and after the test that `digit` stands in for.
    tests: [&'a [Requirement]; 2],
    digit: Option<Digit<'a>>,
    namespaces: &'a [Text],
    namespace_selector: Option<&'a Selector>,
}

/// Selects by one binary digit of the number that [`Spared`] gives a label's value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Digit<'a> {
    label: &'a str,
    place: u32,
    is_set: bool,
}

/// By label, the values that anti-affinity terms of the form "all but mine" spare, numbered from 1.
///
/// Jobs that each avoid all the others would give every pod a part in every job's rule. But two
/// numbers differ only if one of their digits does, so two rules for each digit say the same.
#[derive(Default)]
pub(crate) struct Spared<'a>(FxHashMap<&'a str, FxHashMap<&'a str, u32>>);

impl<'a> Spared<'a> {
    /// Fewer terms than this make fewer rules as they are.
    const FEW: usize = 8;

    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        let mut spared = Self::default();
        for term in cluster.templates.iter().flat_map(|template| &template.spec.pod_anti_affinity) {
            if let Some((_, test)) = Self::test_of(term) {
                let numbers = spared.0.entry(&test.key).or_default();
                let next = numbers.len() as u32 + 1;
                numbers.entry(&test.values[0]).or_insert(next);
            }
        }
        spared.0.retain(|_, numbers| numbers.len() >= Self::FEW);
        spared
    }

    fn test_of(term: &AffinityTerm) -> Option<(usize, &Requirement)> {
        let mut tests = term.selector.requirements.iter().enumerate();
        tests.find(|(_, test)| test.operator == Operator::NotIn && test.values.len() == 1)
    }

    /// Groups that together hold just the pods that the term selects.
    pub(crate) fn groups(&self, term: &'a AffinityTerm) -> Vec<Group<'a>> {
        let split = || {
            let (at, test) = Self::test_of(term)?;
            let (numbers, all) = (self.0.get(&*test.key)?, &term.selector.requirements);
            let own = numbers.get(&*test.values[0])?;
            let unlike = |place| Group {
                tests: [&all[..at], &all[at + 1..]],
                digit: Some(Digit { label: &test.key, place, is_set: own >> place & 1 == 0 }),
                ..Group::of_term(term)
            };
            Some((0..=numbers.len().ilog2()).map(unlike).collect())
        };
        split().unwrap_or_else(|| vec![Group::of_term(term)])
    }

    fn has(&self, digit: Digit, pod: &Template) -> bool {
        let number = pod.labels.get(digit.label).and_then(|value| self.0.get(digit.label)?.get(&**value));
        (number.unwrap_or(&0) >> digit.place & 1 == 1) == digit.is_set
    }
}

impl<'a> Group<'a> {
    pub(crate) fn of_term(term: &'a AffinityTerm) -> Self {
        let namespace_selector = term.namespace_selector.as_ref();
        Self {
            tests: [&term.selector.requirements, &[]],
            digit: None,
            namespaces: &term.namespaces,
            namespace_selector,
        }
    }

    pub(crate) fn within(namespace: &'a Text, selector: &'a Selector) -> Self {
        Self {
            tests: [&selector.requirements, &[]],
            digit: None,
            namespaces: std::slice::from_ref(namespace),
            namespace_selector: None,
        }
    }

    fn holds(&self, cluster: &Cluster, pod: &Template) -> bool {
        let selects_namespace =
            |selector: &Selector| selector.matches(cluster.namespace_labels(&pod.namespace));
        (self.namespaces.contains(&pod.namespace) || self.namespace_selector.is_some_and(selects_namespace))
            && self.tests.into_iter().flatten().all(|test| test.holds(&pod.labels))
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
        self.tests.into_iter().flatten().filter_map(of_label).chain([of_namespace])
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
    spared: Spared<'a>,
}

impl<'a> GroupMatcher<'a> {
    pub(crate) fn new(cluster: &'a Cluster, groups: Interner<Group<'a>>, spared: Spared<'a>) -> Self {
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
        Self { cluster, groups, filed, uses_keys, spared }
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
        let holds = |group: &Group| {
            group.digit.is_none_or(|digit| self.spared.has(digit, pod)) && group.holds(self.cluster, pod)
        };
        let mut found: Vec<_> = suspects.filter(|&id| holds(&self.groups[id as usize])).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}
