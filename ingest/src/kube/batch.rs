//! What has been read, before objects are resolved against each other.

use std::ops::Deref;
use std::sync::Arc;

use stowage_solver::model::Text;

use super::pod::{Meta, Rules, Size};
use super::workloads::template::merge;
use super::{Body, Context, Kind};
use crate::{Error, ErrorKind, limits};

/// In input order, repeats included.
#[derive(Default)]
pub(crate) struct Batch {
    /// Kept as they were parsed, since copying them into one list would double the memory touched.
    pub(crate) earlier_pods: Vec<Vec<PodEntry>>,
    pub(crate) pods: Vec<PodEntry>,
    /// The length of all of `earlier_pods`.
    pub(crate) earlier_count: usize,
    /// It is known that no pod is a repeat.
    pub(crate) distinct: bool,
    pub(crate) objects: Vec<Object>,
    pub(crate) notes: Vec<Note>,
    /// The input was cluster data, even if none of it was needed.
    pub(crate) recognised: bool,
}

impl Batch {
    pub(crate) fn pod_count(&self) -> usize {
        self.earlier_count + self.pods.len()
    }

    pub(crate) fn all_pods(&self) -> impl Iterator<Item = &PodEntry> {
        self.earlier_pods.iter().flatten().chain(&self.pods)
    }

    pub(crate) fn add_run(&mut self, run: Vec<PodEntry>) {
        let earlier = std::mem::replace(&mut self.pods, run);
        self.earlier_count += earlier.len();
        self.earlier_pods.extend(Some(earlier).filter(|run| !run.is_empty()));
    }

    /// Refuses what would be too much together.
    pub(crate) fn check_size(&self, more: &Self, file: &str) -> Result<(), Error> {
        let pods = ("pods", self.pod_count() + more.pod_count(), limits::PODS);
        let others = self.objects.len() + more.objects.len() + self.notes.len() + more.notes.len();
        for (what, count, limit) in [pods, ("objects other than pods", others, limits::OBJECTS)] {
            if count > limit {
                return Err(Error::new(
                    ErrorKind::Limit,
                    file,
                    format!("the input is limited to {limit} {what}"),
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn append(&mut self, mut more: Self, file: &str) -> Result<(), Error> {
        self.check_size(&more, file)?;
        if more.pod_count() > 0 {
            self.distinct = more.distinct && self.pod_count() == 0;
            more.earlier_pods.into_iter().chain([more.pods]).for_each(|run| self.add_run(run));
        }
        self.objects.append(&mut more.objects);
        self.notes.append(&mut more.notes);
        self.recognised |= more.recognised;
        Ok(())
    }

    /// Notes the tool that wrote the input.
    pub(crate) fn came_from(&mut self, tool: &str) {
        if !self.notes.iter().any(|note| *note.code == *tool) {
            self.notes.push(Note::new(tool, ""));
        }
    }

    /// Tells that this was one file of many, as the objects of some dumps are.
    pub(crate) fn mark_as_member(&mut self) {
        self.objects.iter_mut().for_each(|object| object.listed = true);
        self.notes.retain(|note| !note.unless_dumped);
    }

    pub(crate) fn has_nodes(&self) -> bool {
        self.objects.iter().any(|object| matches!(object.body, Body::Node(_)))
    }

    /// Takes a pod that names its node, but that no API server has seen, as a manifest that is tied to that node.
    pub(crate) fn unbind_manifests(&mut self, context: &mut Context) {
        for pod in self.earlier_pods.iter_mut().flatten().chain(&mut self.pods) {
            let is_typed = pod.uid.is_none() && !pod.parts.meta.has_phase && !pod.secondhand;
            let Some(node) = pod.node.as_deref().filter(|_| is_typed) else { continue };
            let mut rules = serde_json::from_slice(&pod.parts.rules.json).unwrap_or_default();
            merge(&mut rules, serde_json::json!({ "spec": { "nodeName": node } }));
            if let Ok(rules) = context.stored_part(pod.namespace(), rules.to_string().as_bytes()) {
                Arc::make_mut(&mut pod.parts).rules = rules;
                (pod.node, pod.stage) = (None, Stage::Manifest);
            }
        }
    }

    /// Makes the pods and workloads copies that are yet to be created.
    pub(crate) fn mark_new(&mut self) {
        for pod in self.earlier_pods.iter_mut().flatten().chain(&mut self.pods) {
            (pod.new, pod.stage, pod.terminating) = (true, Stage::Manifest, false);
            (pod.node, pod.uid, pod.started) = (None, None, None);
        }
        self.objects.iter_mut().for_each(|object| object.new = true);
    }
}

/// A warning about the input itself.
pub(crate) struct Note {
    pub(crate) code: Text,
    pub(crate) message: String,
    /// It is about a stored object, which is mere clutter in a dump.
    pub(crate) unless_dumped: bool,
}

impl Note {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), unless_dumped: false }
    }
}

/// Anything but a pod.
pub(crate) struct Object {
    pub(crate) kind: &'static Kind,
    /// Empty for a kind that has none.
    pub(crate) namespace: Text,
    pub(crate) name: Text,
    pub(crate) json: Box<[u8]>,
    pub(crate) body: Body,
    /// It was an item of a list, and so most likely came with a dump.
    pub(crate) listed: bool,
    /// It was pieced together from another system's view, or is only background. It gives way to the real
    /// object, and adds no pods.
    pub(crate) secondhand: bool,
    pub(crate) new: bool,
}

impl Object {
    pub(crate) fn is_workload(&self) -> bool {
        matches!(self.body, Body::Workload(_) | Body::Joined { .. })
    }

    /// An API server holds it, as far as a workload, claim or volume shows that.
    pub(crate) fn is_stored(&self) -> bool {
        match &self.body {
            Body::Workload(workload) => workload.exists,
            Body::Joined { stored, .. } => *stored,
            Body::DaemonSet(set) => set.running.is_some(),
            Body::Claim(claim) => !claim.0.is_new,
            Body::Volume(volume) => !volume.available,
            Body::DeviceClaim(read) => {
                self.listed || read.claim.allocation.is_some() || read.owner_uid.is_some()
            }
            _ => false,
        }
    }

    /// Such as `Deployment shop/web`.
    pub(crate) fn title(&self) -> String {
        let name = match &self.body {
            Body::Workload(workload) if self.name.is_empty() => workload.name_prefix.as_ref(),
            Body::Joined { name_prefix, .. } if self.name.is_empty() => name_prefix.as_ref(),
            _ => None,
        };
        format!("{} {}/{}", self.kind.name, self.namespace, name.unwrap_or(&self.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// No API server has seen it, so admission is still to come.
    Manifest,
    Created,
    Finished,
}

/// What is a pod's own. The rest it shares with its like.
#[derive(Clone)]
pub(crate) struct PodEntry {
    pub(crate) name: Text,
    pub(crate) uid: Option<Text>,
    pub(crate) node: Option<Text>,
    pub(crate) parts: Arc<PodParts>,
    pub(crate) started: Option<u32>,
    pub(crate) stage: Stage,
    pub(crate) terminating: bool,
    pub(crate) secondhand: bool,
    pub(crate) new: bool,
}

impl PodEntry {
    pub(crate) fn namespace(&self) -> &Text {
        &self.parts.meta.namespace
    }
}

/// Three parts, because pods often differ in just one: an index label, a claim's name, a request.
#[derive(Clone)]
pub(crate) struct PodParts {
    pub(crate) meta: Arc<Part<Meta>>,
    pub(crate) rules: Arc<Part<Rules>>,
    pub(crate) size: Arc<Part<Size>>,
}

impl PodParts {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (Arc::ptr_eq(&self.meta, &other.meta)
                && Arc::ptr_eq(&self.rules, &other.rules)
                && Arc::ptr_eq(&self.size, &other.size))
    }
}

/// A parsed value and the slim JSON that it came from.
pub(crate) struct Part<T> {
    pub(crate) json: Arc<[u8]>,
    pub(super) value: T,
}

impl<T> Deref for Part<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
