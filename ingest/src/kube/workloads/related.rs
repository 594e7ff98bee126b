//! The objects that a workload may name, such as its runtime.

use rustc_hash::FxHashMap;

use crate::kube::Object;

/// By namespace, which is empty for kinds that have none.
#[derive(Default)]
pub(crate) struct Related<'a>(FxHashMap<&'a str, Vec<&'a Object>>);

impl<'a> FromIterator<&'a Object> for Related<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Object>>(objects: I) -> Self {
        let mut related = Self::default();
        objects.into_iter().for_each(|object| related.0.entry(&object.namespace).or_default().push(object));
        related
    }
}

impl<'a> Related<'a> {
    /// The namespace's own objects, and then the cluster's.
    pub(in crate::kube) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &'a Object> {
        [self.0.get(namespace), self.0.get("")].into_iter().flatten().flatten().copied()
    }

    pub(in crate::kube) fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Object> {
        self.in_namespace(namespace).find(|object| object.kind.name == kind && *object.name == *name)
    }
}
