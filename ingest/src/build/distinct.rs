//! An object met twice counts once. It keeps its first place and takes its last content.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::kube::{Body, Object, PodEntry, Stage};

/// Items without a key are never repeats.
fn last_of_each<T: Copy, K: Hash + Eq>(
    items: impl Iterator<Item = T>,
    key: impl Fn(T) -> Option<K>,
    stands: impl Fn(T, T) -> bool,
) -> Vec<T> {
    let expected = items.size_hint().1.unwrap_or(0);
    let mut places = FxHashMap::with_capacity_and_hasher(expected, Default::default());
    let mut kept = Vec::with_capacity(expected);
    for item in items {
        match key(item).map(|key| places.entry(key)) {
            Some(Entry::Occupied(place)) => {
                let earlier = &mut kept[*place.get() as usize];
                if !stands(*earlier, item) {
                    *earlier = item;
                }
                continue;
            }
            Some(Entry::Vacant(place)) => drop(place.insert(kept.len() as u32)),
            None => {}
        }
        kept.push(item);
    }
    kept
}

pub(super) fn objects<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<&'a Object> {
    let key = |object: &'a Object| {
        let is_copy = object.new && object.is_workload();
        (!object.name.is_empty()).then_some((
            std::ptr::from_ref(object.kind),
            &*object.namespace,
            &*object.name,
            is_copy,
        ))
    };
    // Applying a manifest does not unbind the claim or volume that was made from it.
    let stands = |earlier: &Object, later: &Object| {
        let is_storage = matches!(later.body, Body::Claim(_) | Body::Volume(_));
        (later.secondhand && !earlier.secondhand)
            || (is_storage && earlier.is_stored() && !later.is_stored() && !later.listed)
    };
    last_of_each(objects, key, stands)
}

pub(crate) fn pods<'a: 'b, 'b>(
    pods: impl Iterator<Item = &'a PodEntry>,
    secondhand: &'b [PodEntry],
) -> Vec<&'b PodEntry> {
    let pods = pods.filter(|pod| !pod.secondhand).map(|pod| -> &'b PodEntry { pod }).chain(secondhand);
    // A binding is never undone, and a manifest does not replace the pod that was made from it.
    let stands = |earlier: &PodEntry, later: &PodEntry| {
        let unbinds = earlier.node.is_some() && later.node.is_none() && later.stage != Stage::Finished;
        let same_pod = earlier.uid == later.uid || later.uid.is_none();
        (later.secondhand && !earlier.secondhand)
            || (earlier.stage == Stage::Created && (later.stage == Stage::Manifest || (unbinds && same_pod)))
    };
    last_of_each(pods, |pod| Some(Name(pod)), stands)
}

/// A pod as a key, which is a fifth of the size of its namespace and name.
struct Name<'a>(&'a PodEntry);

impl Name<'_> {
    fn parts(&self) -> (&str, &str, bool) {
        (&self.0.name, self.0.namespace(), self.0.new)
    }
}

impl PartialEq for Name<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Eq for Name<'_> {}

impl Hash for Name<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}

/// YuniKorn lists a pod under its node and its application, and knows it by uid alone.
pub(crate) fn secondhand_pods<'a>(pods: impl Iterator<Item = &'a PodEntry>) -> Vec<PodEntry> {
    let pods: Vec<_> = pods.filter(|pod| pod.secondhand).collect();
    let key = |pod: &'a PodEntry| Some(pod.uid.as_deref().ok_or((pod.namespace(), &pod.name)));
    let pods = last_of_each(pods.into_iter(), key, |earlier, _| earlier.node.is_some());
    let mut names = FxHashSet::default();
    let named_apart = |pod: &'a PodEntry| match (names.insert((pod.namespace(), &pod.name)), &pod.uid) {
        (false, Some(uid)) => PodEntry { name: format!("{}-{uid}", pod.name).into(), ..pod.clone() },
        _ => pod.clone(),
    };
    pods.into_iter().map(named_apart).collect()
}
