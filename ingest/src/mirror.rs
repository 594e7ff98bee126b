//! A cluster whose objects keep changing.

use std::collections::BTreeMap;

use stowage_solver::model::{Cluster, Text};

use crate::json::{self, Place};
use crate::kube::{Context, Object, PodEntry};
use crate::{Error, ReadOptions, build};

/// Keeps objects in parsed form, so that a cluster can be built from them again and again.
pub struct Mirror {
    options: ReadOptions,
    context: Context,
    /// By namespace and name.
    pods: BTreeMap<(Text, Text), PodEntry>,
    /// By kind, namespace, name and API group.
    objects: BTreeMap<(&'static str, Text, Text, &'static str), Object>,
}

impl Mirror {
    pub fn new(options: ReadOptions) -> Self {
        let context = Context::new(options.namespace.as_deref()).knowing(options.kinds);
        Self { options, context, pods: BTreeMap::new(), objects: BTreeMap::new() }
    }

    /// Adds or replaces an object, or each item of a list. `name` is as for [`Reader::read`](crate::Reader::read).
    pub fn upsert(&mut self, name: &str, json: &[u8]) -> Result<(), Error> {
        self.context.file = name.into();
        let batch = json::read_text(json, &mut self.context);
        let batch = batch.map_err(|problem| Place::default().error(name, json, problem))?;
        for pod in batch.all_pods() {
            self.pods.insert((pod.namespace().clone(), pod.name.clone()), pod.clone());
        }
        for object in batch.objects {
            let key = (object.kind.name, object.namespace.clone(), object.name.clone(), object.kind.group);
            self.objects.insert(key, object);
        }
        Ok(())
    }

    /// Forgets an object. `kind` is such as `Pod`, or `PodGroup.scheduling.volcano.sh` to name one
    /// API group; `namespace` is empty for a kind that has none.
    pub fn remove(&mut self, kind: &str, namespace: &str, name: &str) {
        if kind == "Pod" {
            self.pods.remove(&(namespace.into(), name.into()));
        }
        for kind in crate::kube::kinds_called(kind) {
            self.objects.remove(&(kind.name, namespace.into(), name.into(), kind.group));
        }
    }

    /// Forgets every object of a kind.
    pub fn clear(&mut self, kind: &str) {
        if kind == "Pod" {
            self.pods.clear();
        }
        for kind in crate::kube::kinds_called(kind) {
            self.objects.retain(|&(name, _, _, group), _| (name, group) != (kind.name, kind.group));
        }
    }

    /// The cluster as it stands, with nodes and pods in the order of their names.
    pub fn cluster(&self) -> Result<Cluster, Error> {
        build::cluster(self.pods.values().collect(), true, self.objects.values(), &[], &self.options)
            .map(|(cluster, _)| cluster)
    }
}
