//! A cluster whose objects keep changing.

mod follower;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use stowage_solver::model::{Cluster, Text};

use self::follower::{Follower, is_entangled};
use crate::json::{self, Place};
use crate::kube::{Context, Object, PodEntry};
use crate::{Error, ReadOptions, build};

/// Namespace and name.
type PodKey = (Text, Text);

/// Keeps objects in parsed form, so that a cluster can be built from them again and again.
pub struct Mirror {
    options: ReadOptions,
    context: Context,
    pods: BTreeMap<PodKey, PodEntry>,
    /// By kind, namespace, name and API group.
    objects: BTreeMap<(&'static str, Text, Text, &'static str), Object>,
    /// The kinds that there have been objects of.
    kinds: BTreeSet<&'static str>,
    /// The pods that the planner cannot follow.
    entangled: BTreeSet<PodKey>,
    follower: RefCell<Option<Follower>>,
}

impl Mirror {
    pub fn new(options: ReadOptions) -> Self {
        let context = Context::new(options.namespace.as_deref()).knowing(options.kinds);
        let (pods, objects, kinds, entangled, follower) = Default::default();
        Self { options, context, pods, objects, kinds, entangled, follower }
    }

    /// Adds or replaces an object, or each item of a list. `name` is as for [`Reader::read`](crate::Reader::read).
    pub fn upsert(&mut self, name: &str, json: &[u8]) -> Result<(), Error> {
        self.context.file = name.into();
        let batch = json::read_text(json, &mut self.context);
        let batch = batch.map_err(|problem| Place::default().error(name, json, problem))?;
        for pod in batch.all_pods() {
            let key = (pod.namespace().clone(), pod.name.clone());
            self.note_pod(&key, is_entangled(pod));
            self.pods.insert(key, pod.clone());
        }
        for object in batch.objects {
            let key = (object.kind.name, object.namespace.clone(), object.name.clone(), object.kind.group);
            self.note_object(key.0, &key.2);
            self.kinds.insert(key.0);
            self.objects.insert(key, object);
        }
        Ok(())
    }

    /// Forgets an object. `kind` is such as `Pod`, or `PodGroup.scheduling.volcano.sh` to name one
    /// API group; `namespace` is empty for a kind that has none.
    pub fn remove(&mut self, kind: &str, namespace: &str, name: &str) {
        if kind == "Pod" {
            let key = (namespace.into(), name.into());
            self.note_pod(&key, false);
            self.pods.remove(&key);
        }
        for kind in crate::kube::kinds_called(kind) {
            self.note_object(kind.name, &name.into());
            self.objects.remove(&(kind.name, namespace.into(), name.into(), kind.group));
        }
    }

    /// Forgets every object of a kind.
    pub fn clear(&mut self, kind: &str) {
        self.follower.take();
        if kind == "Pod" {
            self.entangled.clear();
            self.pods.clear();
        }
        for kind in crate::kube::kinds_called(kind) {
            self.objects.retain(|&(name, _, _, group), _| (name, group) != (kind.name, kind.group));
        }
    }

    fn note_pod(&mut self, key: &PodKey, is_entangled: bool) {
        let was_entangled = self.entangled.remove(key);
        self.entangled.extend(is_entangled.then(|| key.clone()));
        self.follower.get_mut().take_if(|follower| was_entangled || !follower.note_pod(key));
    }

    fn note_object(&mut self, kind: &str, name: &Text) {
        self.follower.get_mut().take_if(|follower| !follower.note_object(kind, name));
    }

    /// The cluster as it stands, with nodes and pods in the order of their names.
    pub fn cluster(&self) -> Result<Cluster, Error> {
        build::cluster(self.pods.values().collect(), true, self.objects.values(), &[], &self.options)
            .map(|(cluster, _)| cluster)
    }
}
