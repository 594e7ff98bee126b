//! The templates in use, indexed so that those which bear on one another are found without a scan.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use slab::Slab;

use crate::model::{AffinityTerm, Labels, Operator, Requirement, Selector, Template, Text};
use crate::rules::replicas::is_service;

#[derive(Clone, Default)]
pub(super) struct Kin {
    entries: Slab<(Arc<Template>, FxHashSet<usize>)>,
    by_value: FxHashMap<Arc<Template>, usize>,
    /// By the hash of a tag. Tags that collide only cost a test.
    by_tag: FxHashMap<u64, FxHashSet<usize>>,
}

#[derive(Hash)]
enum Tag<'a> {
    Namespace(&'a Text),
    Label(&'a Text, &'a Text),
    Workload(&'a Text, &'a Text),
    Gang(u32),
    /// It has a rule about pods with this label, or with none about any pods.
    Watches(Option<(&'a Text, &'a Text)>),
}

/// A selector of pods, with the term that says in which namespaces. Without one it is the pod's own.
type Watch<'a> = (&'a Selector, Option<&'a AffinityTerm>);

pub(super) fn terms(template: &Template) -> impl Iterator<Item = &AffinityTerm> {
    let spec = &template.spec;
    let soft = spec.preferences.pods.iter().map(|(_, term)| term);
    spec.pod_affinity.iter().chain(&spec.pod_anti_affinity).chain(soft)
}

/// The rules that keep their force once the pod runs.
fn lasting(template: &Template) -> impl Iterator<Item = Watch<'_>> {
    let limits = template.spec.node_limits.iter().map(|limit| (&limit.selector, None));
    terms(template).map(|term| (&term.selector, Some(term))).chain(limits)
}

/// A test that only pods with one of some labels pass.
fn anchor(selector: &Selector) -> Option<&Requirement> {
    selector.requirements.iter().find(|test| test.operator == Operator::In)
}

fn workload(template: &Template) -> Option<Tag<'_>> {
    let name = template.workload.as_ref().map(|it| &it.name).or(template.owner.as_ref().map(|it| &it.name));
    name.filter(|_| !template.belongs_to_node()).map(|name| Tag::Workload(&template.namespace, name))
}

fn gang(template: &Template) -> Option<Tag<'_>> {
    template.gang.map(|member| Tag::Gang(member.gang))
}

fn tags(template: &Template) -> Vec<u64> {
    let mut tags = vec![Tag::Namespace(&template.namespace)];
    tags.extend(template.labels.iter().map(|(key, value)| Tag::Label(key, value)));
    tags.extend(workload(template).into_iter().chain(gang(template)));
    for (selector, _) in lasting(template) {
        match anchor(selector) {
            Some(test) => tags.extend(test.values.iter().map(|value| Tag::Watches(Some((&test.key, value))))),
            None => tags.push(Tag::Watches(None)),
        }
    }
    tags.iter().map(|tag| FxBuildHasher.hash_one(tag)).collect()
}

impl Kin {
    pub(super) fn template(&self, id: usize) -> &Template {
        &self.entries[id].0
    }

    pub(super) fn pods(&self, id: usize) -> impl Iterator<Item = usize> {
        self.entries[id].1.iter().copied()
    }

    /// A pod must join it next.
    pub(super) fn intern(&mut self, template: &Template) -> usize {
        self.by_value.get(template).copied().unwrap_or_else(|| {
            let shared = Arc::new(template.clone());
            let id = self.entries.insert((shared.clone(), FxHashSet::default()));
            self.by_value.insert(shared, id);
            tags(template).into_iter().for_each(|tag| _ = self.by_tag.entry(tag).or_default().insert(id));
            id
        })
    }

    pub(super) fn join(&mut self, id: usize, pod: usize) {
        self.entries[id].1.insert(pod);
    }

    /// A template goes with its last pod.
    pub(super) fn leave(&mut self, id: usize, pod: usize) {
        self.entries[id].1.remove(&pod);
        if !self.entries[id].1.is_empty() {
            return;
        }
        let (template, _) = self.entries.remove(id);
        self.by_value.remove(&template);
        for tag in tags(&template) {
            if self.by_tag.get_mut(&tag).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.by_tag.remove(&tag);
            }
        }
    }

    fn tagged(&self, tag: Tag) -> impl Iterator<Item = usize> + use<'_> {
        self.by_tag.get(&FxBuildHasher.hash_one(tag)).into_iter().flatten().copied()
    }

    /// The templates of its workload.
    pub(super) fn siblings(&self, id: usize) -> impl Iterator<Item = usize> {
        workload(self.template(id)).into_iter().flat_map(|tag| self.tagged(tag))
    }

    /// Adds the templates of its service and gang, those that it selects, and those that select it.
    pub(super) fn relatives<'a>(
        &self,
        id: usize,
        labels_of: impl Fn(&Text) -> &'a Labels,
        found: &mut Vec<usize>,
    ) {
        let own = self.template(id);
        let sees = |watcher: &Template, (selector, term): Watch, seen: &Template| {
            let covers =
                |term: &AffinityTerm| term.covers_namespace(&seen.namespace, labels_of(&seen.namespace));
            selector.matches(&seen.labels) && term.map_or(watcher.namespace == seen.namespace, covers)
        };
        found.extend(gang(own).into_iter().flat_map(|tag| self.tagged(tag)));
        found.extend(self.siblings(id).filter(|_| is_service(own)));
        let spreads = own.spec.spread.iter().chain(&own.spec.preferences.spread);
        for watch in lasting(own).chain(spreads.map(|rule| (&rule.selector, None))) {
            let likely: Vec<usize> = match (anchor(watch.0), watch.1) {
                (Some(test), _) => {
                    test.values.iter().flat_map(|value| self.tagged(Tag::Label(&test.key, value))).collect()
                }
                (None, None) => self.tagged(Tag::Namespace(&own.namespace)).collect(),
                (None, Some(_)) => self.entries.iter().map(|(id, _)| id).collect(),
            };
            found.extend(likely.into_iter().filter(|&other| sees(own, watch, self.template(other))));
        }
        let watchers = own.labels.iter().map(Some).chain([None]).flat_map(|it| self.tagged(Tag::Watches(it)));
        found.extend(watchers.filter(|&other| {
            lasting(self.template(other)).any(|watch| sees(self.template(other), watch, own))
        }));
    }

    #[cfg(test)]
    pub(super) fn size(&self) -> usize {
        self.entries.capacity() + self.by_value.capacity() + self.by_tag.capacity()
    }
}
