//! Which workload made which pod.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stowage_solver::model::{self, Labels, Text};

use super::gangs::Unit;
use crate::Error;
use crate::kube::pod::{Controller, Meta};
use crate::kube::queues::Marks;
use crate::kube::workloads::{Related, Workload};
use crate::kube::{self, Body, Context, Kind, Object, PodEntry, Stage};

const ROLLOUT_HASH: &str = "rollouts-pod-template-hash";
const LONGEST_CHAIN: usize = 12;

/// Kind, namespace and name.
pub(super) type Key<'a> = (&'a str, &'a str, &'a str);

#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    pub(super) active: u64,
    pub(super) finished: u64,
}

pub(super) struct Owners<'a> {
    /// In input order.
    pub(super) workloads: Vec<(&'a Object, &'a Workload)>,
    by_name: FxHashMap<(Key<'a>, bool), &'a Workload>,
    seen: FxHashMap<Key<'a>, Seen>,
    /// The active pods of the workloads that came as manifests.
    members: FxHashMap<Key<'a>, Vec<&'a PodEntry>>,
    /// Each kind with a label by which its pods name it, which holds even if the objects between are missing.
    name_labels: Vec<(&'a Kind, &'a str)>,
    role_labels: Vec<(&'a str, &'a str)>,
    has_marks: bool,
}

/// The workloads that can be read only with the objects that they name, in input order.
pub(super) fn joined<'a>(objects: &[&'a Object]) -> Result<Vec<(&'a Object, Workload)>, Error> {
    let is_wanted = |object: &&Object| match object.body {
        // An operator in a dump has made its own Deployments and pods, which the dump shows.
        Body::Joined { stored, .. } => object.new || !(stored && object.listed && object.kind.by_operator),
        _ => false,
    };
    let wanted: Vec<_> = objects.iter().copied().filter(is_wanted).collect();
    let may_be_named = |object: &&Object| match object.body {
        Body::Joined { .. } => object.kind.by_operator,
        Body::Workload(_) => object.kind.group == "apps",
        _ => matches!(object.body, Body::Reference),
    };
    let related: Related =
        objects.iter().copied().filter(|_| !wanted.is_empty()).filter(may_be_named).collect();
    let mut context = Context::new(None);
    let expand = |object: &'a Object| {
        context.enter(&object.namespace);
        let workload =
            context.parse_json(&object.json, |value, context| object.kind.expand(value, &related, context));
        Ok((object, workload.map_err(|problem| problem.in_file(&object.title()))?.unwrap_or_default()))
    };
    wanted.into_iter().map(expand).collect()
}

impl<'a> Owners<'a> {
    pub(super) fn new(
        objects: &[&'a Object],
        joined: &'a [(&'a Object, Workload)],
        pods: &[&'a PodEntry],
    ) -> Self {
        let mut joined = joined.iter().peekable();
        let with_workload = |&object: &&'a Object| match &object.body {
            Body::Workload(workload) => Some((object, &**workload)),
            _ => joined
                .next_if(|(next, _)| std::ptr::eq(*next, object))
                .map(|(_, workload)| (object, workload)),
        };
        let workloads: Vec<_> = objects.iter().filter_map(with_workload).collect();
        let by_name =
            workloads.iter().map(|&(object, workload)| ((key(object), object.new), workload)).collect();
        let mut kinds: Vec<&Kind> =
            kube::coded_kinds().filter(|kind| kind.is_workload && !kind.by_operator).collect();
        for (object, _) in workloads.iter().filter(|(object, _)| object.kind.by_operator) {
            if !kinds.iter().any(|&kind| std::ptr::eq(kind, object.kind)) {
                kinds.push(object.kind);
            }
        }
        let name_labels =
            kinds.iter().flat_map(|&kind| kind.name_labels.iter().map(move |&label| (kind, label))).collect();
        let role_labels = kinds.iter().filter_map(|kind| Some((kind.name, kind.role_label?))).collect();
        let manifests = workloads.iter().filter(|(object, workload)| !(object.listed && workload.exists));
        let daemon_sets = objects.iter().filter(|object| matches!(object.body, Body::DaemonSet(_)));
        let members = manifests
            .map(|(object, _)| object)
            .chain(daemon_sets)
            .map(|object| (key(object), Vec::new()))
            .collect();
        let has_marks = workloads.iter().any(|(_, workload)| !workload.marks.is_empty());
        let seen = FxHashMap::default();
        let mut owners = Self { workloads, by_name, seen, members, name_labels, role_labels, has_marks };
        if owners.workloads.is_empty() && owners.members.is_empty() {
            return owners;
        }
        let alike = |a: &&PodEntry, b: &&PodEntry| std::sync::Arc::ptr_eq(&a.parts.meta, &b.parts.meta);
        for run in pods.chunk_by(alike) {
            // A ReplicaSet replaces a pod as soon as that is told to go.
            let is_replaced =
                run[0].parts.meta.owner.as_ref().is_some_and(|owner| *owner.kind == *"ReplicaSet");
            let counted = run.iter().filter(|pod| !(pod.new || (is_replaced && pod.terminating)));
            let at = |finished| counted.clone().filter(move |pod| (pod.stage == Stage::Finished) == finished);
            for owner in owners.ancestors(&run[0].parts.meta) {
                let seen = owners.seen.entry(owner).or_default();
                seen.active += at(false).count() as u64;
                seen.finished += at(true).count() as u64;
                owners.members.get_mut(&owner).into_iter().for_each(|members| members.extend(at(false)));
            }
        }
        owners
    }

    /// The active pods of a DaemonSet, or of a workload that came as a manifest.
    pub(super) fn members(&self, object: &'a Object) -> &[&'a PodEntry] {
        self.members.get(&key(object)).filter(|_| !object.new).map_or(&[], Vec::as_slice)
    }

    /// The pods of the input that an object made.
    pub(super) fn seen(&self, object: &Object) -> Seen {
        let seen: &FxHashMap<Key, Seen> = &self.seen;
        seen.get(&key(object)).copied().filter(|_| !object.new).unwrap_or_default()
    }

    /// Whether another workload of the input made this one, and so stands for its pods.
    pub(super) fn is_made_by_another(&self, object: &Object, workload: &Workload) -> bool {
        let by_name: &FxHashMap<(Key, bool), &Workload> = &self.by_name;
        let owner = workload
            .owner
            .as_ref()
            .and_then(|owner| by_name.get(&((&owner.kind, &object.namespace, &owner.name), object.new)));
        owner.is_some_and(|owner| !owner.recurring)
    }

    /// The top controller of an existing pod.
    pub(super) fn workload_of(&self, meta: &Meta) -> Option<model::Workload> {
        let by_name: &FxHashMap<(Key, bool), &Workload> = &self.by_name;
        let owned = meta.owner.as_ref().map(|owner| (&*owner.kind, &*meta.namespace, &*owner.name));
        let labelled = (self.name_labels.iter().filter(|(kind, _)| kind.name != "Job" && !kind.by_operator))
            .filter_map(|&(kind, label)| Some((kind.name, &*meta.namespace, &**meta.labels.get(label)?)));
        let labelled: SmallVec<[Key; 4]> = labelled.collect();
        let start = (labelled.iter().rfind(|&&key| by_name.contains_key(&(key, false))))
            .or(labelled.iter().find(|&&key| Some(key) == owned))
            .or(labelled.first());
        Some(self.climb(start.copied().or(owned)?, &meta.labels))
    }

    pub(super) fn top_of(&self, object: &Object) -> model::Workload {
        self.climb(key(object), &Labels::default())
    }

    /// Stops below an owner that is no workload, since that may own several services.
    fn climb(&self, start: Key, labels: &Labels) -> model::Workload {
        let by_name: &FxHashMap<(Key, bool), &Workload> = &self.by_name;
        let hashed = |name: &str, label| name.rsplit('-').next() == labels.get(label).map(|hash| &**hash);
        let mut top = start;
        for _ in 0..LONGEST_CHAIN {
            let (kind, namespace, name) = top;
            let maker = match by_name.get(&(top, false)) {
                Some(Workload { owner: Some(owner), .. }) => Some((&*owner.kind, namespace, &*owner.name))
                    .filter(|(kind, ..)| {
                        *kind == "Rollout"
                            || kube::coded_kinds().any(|known| known.name == *kind && !known.by_operator)
                    }),
                _ if kind == "ReplicaSet" && hashed(name, ROLLOUT_HASH) => {
                    maker_by_name(top).map(|(_, namespace, name)| ("Rollout", namespace, name))
                }
                _ => maker_by_name(top).filter(|&maker| match kind {
                    _ if by_name.contains_key(&(maker, false)) => true,
                    "ReplicaSet" => hashed(name, "pod-template-hash"),
                    "RayCluster" => {
                        labels.get("ray.io/originated-from-crd").is_some_and(|of| **of == *maker.0)
                    }
                    _ => true,
                }),
            };
            let Some(maker) = maker else { break };
            top = maker;
        }
        model::Workload { kind: top.0.into(), name: top.2.into() }
    }

    pub(super) fn unsettled(&self) -> Vec<(Text, model::Workload)> {
        let unsettled = self.workloads.iter().filter(|(object, workload)| workload.unsettled && !object.new);
        let mut tops: Vec<_> =
            unsettled.map(|(object, _)| (object.namespace.clone(), self.top_of(object))).collect();
        tops.sort();
        tops.dedup();
        tops
    }

    /// The workload that an existing pod is placed with.
    pub(super) fn unit_of(&self, meta: &Meta, new: bool) -> Option<Unit> {
        let Controller { kind, name, .. } = meta.owner.clone()?;
        let by_name: &FxHashMap<(Key, bool), &Workload> = &self.by_name;
        let chain = self.ancestors(meta);
        let mut known = chain.iter().filter_map(|&key| Some((key, *by_name.get(&(key, false))?)));
        let gang = known.rfind(|(_, workload)| workload.gang.is_some() && !workload.recurring);
        let of_many_roles = chain.iter().rev().find(|(kind, ..)| {
            self.role_labels.iter().any(|(known, _)| known == kind) || *kind == "LeaderWorkerSet"
        });
        let (kind, name) = match gang.map(|(key, _)| key).or(of_many_roles.copied()) {
            Some((kind, _, name)) => (if kind == "TrainJob" { "JobSet" } else { kind }.into(), name.into()),
            None => (kind, name),
        };
        Some(Unit {
            kind,
            name,
            new,
            replica: meta.labels.get("leaderworkerset.sigs.k8s.io/group-index").cloned().unwrap_or_default(),
            minimum: gang.and_then(|(_, workload)| workload.gang),
            role: self.role_labels.iter().find_map(|(_, label)| meta.labels.get(label)).cloned(),
            ..Unit::default()
        })
    }

    /// How an existing pod, or a workload above it, addresses queues.
    pub(super) fn marks_of(&self, meta: &Meta) -> Marks {
        let by_name: &FxHashMap<(Key, bool), &Workload> = &self.by_name;
        let chain = if self.has_marks { self.ancestors(meta) } else { SmallVec::new() };
        let known = chain.iter().filter_map(|&key| by_name.get(&(key, false)));
        known.fold(meta.marks.clone(), |marks, workload| marks.under(&workload.marks))
    }

    /// Every workload that a pod may descend from, the nearest first.
    fn ancestors<'b>(&self, meta: &'b Meta) -> SmallVec<[Key<'b>; 4]>
    where
        'a: 'b,
    {
        let by_name: &FxHashMap<(Key<'b>, bool), &'b Workload> = &self.by_name;
        let key = |owner: &'b Controller| (&*owner.kind, &*meta.namespace, &*owner.name);
        let labelled = (self.name_labels.iter())
            .filter_map(|&(kind, label)| Some((kind.name, &*meta.namespace, &**meta.labels.get(label)?)));
        let mut chain: SmallVec<[Key; 4]> = SmallVec::new();
        let mut waiting: SmallVec<[Key; 4]> = labelled.rev().chain(meta.owner.iter().map(key)).collect();
        while let Some(next) = waiting.pop().filter(|_| chain.len() < LONGEST_CHAIN) {
            if chain.contains(&next) {
                continue;
            }
            chain.push(next);
            match (by_name.get(&(next, false)), maker_by_name(next)) {
                (Some(workload), _) => waiting.extend(workload.owner.as_ref().map(key)),
                (_, Some(("Deployment", namespace, name))) if meta.labels.get(ROLLOUT_HASH).is_some() => {
                    waiting.push(("Rollout", namespace, name));
                }
                (_, Some(job @ ("RayJob", namespace, name))) => {
                    waiting.extend([("RayService", namespace, name), job])
                }
                (_, maker) => waiting.extend(maker),
            }
        }
        chain
    }
}

pub(super) fn key(object: &Object) -> Key<'_> {
    (object.kind.name, &object.namespace, &object.name)
}

/// Controllers name what they make after themselves, with a suffix.
fn maker_by_name((kind, namespace, name): Key<'_>) -> Option<Key<'_>> {
    let (stem, suffix) = name.rsplit_once('-')?;
    match kind {
        "ReplicaSet" => Some(("Deployment", namespace, stem)),
        "Job" if suffix.len() >= 8 && suffix.bytes().all(|byte| byte.is_ascii_digit()) => {
            Some(("CronJob", namespace, stem))
        }
        "RayCluster" => Some(("RayJob", namespace, stem.trim_end_matches("-raycluster"))),
        _ => None,
    }
}
