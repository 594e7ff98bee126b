//! Counts a YuniKorn placeholder and the pod that replaces it once.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Amounts, Cluster, PodSpec};

use super::{Catalog, NodeIndex, Warnings, spec};
use crate::kube::PodEntry;
use crate::kube::groups::{Dialect, Group};

/// For each pending pod that has one, the running placeholder that it will replace.
#[derive(Default)]
pub(super) struct Replacements<'a>(FxHashMap<*const PodEntry, &'a PodEntry>);

impl<'a> Replacements<'a> {
    pub(super) fn of(&self, pod: &PodEntry) -> Option<&'a PodEntry> {
        self.0.get(&std::ptr::from_ref(pod)).copied()
    }
}

#[derive(Default)]
struct TaskGroup<'a> {
    placeholders: Vec<&'a PodEntry>,
    waiting: Vec<&'a PodEntry>,
    running: usize,
}

/// Removes the placeholders that real pods stand for.
///
/// A running placeholder keeps its room until it is replaced, so that room stays charged to the
/// node, where nothing else can take it, and its replacement is planned into it.
pub(super) fn settle<'a>(
    pods: &mut Vec<&'a PodEntry>,
    catalog: &Catalog,
    nodes: &NodeIndex,
    cluster: &mut Cluster,
    warnings: &mut Warnings,
) -> Replacements<'a> {
    let mut replacements = Replacements::default();
    if !pods.iter().any(|pod| pod.parts.meta.group.placeholder) {
        return replacements;
    }
    let mut groups: IndexMap<_, TaskGroup> = IndexMap::new();
    let mut definitions: FxHashMap<_, &Group> = FxHashMap::default();
    for &pod in pods.iter().filter(|pod| !pod.new) {
        let hints = &pod.parts.meta.group;
        let Some(named) = hints.name.as_ref().filter(|named| named.dialect == Dialect::YuniKorn) else {
            continue;
        };
        let application = (pod.namespace(), &named.name);
        definitions.extend(hints.definition.as_deref().map(|group| (application, group)));
        let group = groups.entry((application, &hints.role)).or_default();
        match (hints.placeholder, &pod.node) {
            (true, _) => group.placeholders.push(pod),
            (false, None) => group.waiting.push(pod),
            (false, Some(_)) => group.running += 1,
        }
    }
    let mut gone = FxHashSet::default();
    for ((application, role), mut group) in groups {
        let definition = definitions
            .get(&application)
            .copied()
            .or_else(|| catalog.group(Dialect::YuniKorn, "", application.1));
        let size =
            definition.and_then(|group| group.roles.iter().find(|known| Some(&known.name) == role.as_ref()));
        let unfilled =
            size.map_or(usize::MAX, |role| (role.min_members as usize).saturating_sub(group.running));
        group.placeholders.sort_by_key(|pod| (pod.terminating, pod.node.is_none()));
        gone.extend(group.placeholders.iter().skip(unfilled).map(|&pod| std::ptr::from_ref(pod)));
        for (&placeholder, &pod) in group.placeholders.iter().take(unfilled).zip(&group.waiting) {
            gone.insert(std::ptr::from_ref(placeholder));
            if let Some(node) = placeholder.node.as_ref().and_then(|name| nodes.get(name)) {
                cluster.nodes[node.index()].occupied.add(&placeholder.parts.size.requests);
                replacements.0.insert(pod, placeholder);
                let cause = "pods are planned into the room of running placeholders, which YuniKorn must release first";
                warnings.about("placeholder-replaced", cause, &pod.name);
            }
        }
    }
    pods.retain(|&pod| !gone.contains(&std::ptr::from_ref(pod)));
    replacements
}

/// Keeps a pod to its placeholder's node, where it needs only what the placeholder does not hold.
pub(super) fn take_over(placeholder: &PodEntry, requests: &mut Amounts, spec: &mut PodSpec) {
    for (resource, held) in placeholder.parts.size.requests.iter() {
        requests.set(resource, requests.get(resource).saturating_sub(held));
    }
    placeholder.node.iter().for_each(|node| spec::pin(spec, node));
}
