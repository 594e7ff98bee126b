//! Which workload made which pod.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stowage_solver::model::{self, Labels, Text};

use super::Warnings;
use super::gangs::Unit;
use crate::Error;
use crate::kube::pod::{Controller, Meta};
use crate::kube::workloads::{Workload, kubeflow};
use crate::kube::{Body, Object, PodEntry, Stage};

/// The label by which each kind's pods name it, which holds even if the objects between are missing.
pub(super) const NAME_LABELS: [(&str, &str); 16] = [
    ("Job", "batch.kubernetes.io/job-name"),
    ("Job", "job-name"),
    ("Job", "volcano.sh/job-name"),
    ("JobSet", "jobset.sigs.k8s.io/jobset-name"),
    ("TrainJob", "jobset.sigs.k8s.io/jobset-name"),
    ("LeaderWorkerSet", "leaderworkerset.sigs.k8s.io/name"),
    ("RayCluster", "ray.io/cluster"),
    ("SparkApplication", "sparkoperator.k8s.io/app-name"),
    ("ScaledJob", "scaledjob.keda.sh/name"),
    ("DeploymentConfig", "deploymentconfig"),
    ("MPIJob", KUBEFLOW_NAME),
    ("PyTorchJob", KUBEFLOW_NAME),
    ("TFJob", KUBEFLOW_NAME),
    ("XGBoostJob", KUBEFLOW_NAME),
    ("PaddleJob", KUBEFLOW_NAME),
    ("JAXJob", KUBEFLOW_NAME),
];
const KUBEFLOW_NAME: &str = "training.kubeflow.org/job-name";
/// The label by which the pods of some kinds name their role.
pub(super) const ROLE_LABELS: [(&str, &str); 7] = [
    ("JobSet", "jobset.sigs.k8s.io/replicatedjob-name"),
    ("TrainJob", "jobset.sigs.k8s.io/replicatedjob-name"),
    ("PyTorchJob", "training.kubeflow.org/replica-type"),
    ("TFJob", "training.kubeflow.org/replica-type"),
    ("MPIJob", "training.kubeflow.org/job-role"),
    ("RayCluster", "ray.io/group"),
    ("RayJob", "ray.io/group"),
];
const LONGEST_CHAIN: usize = 12;

/// Kind, namespace and name.
type Key<'a> = (&'a str, &'a str, &'a str);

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
}

/// Each TrainJob, in input order, joined with its runtime.
pub(super) fn train_jobs(objects: &[&Object], warnings: &mut Warnings) -> Result<Vec<Workload>, Error> {
    let runtimes: Vec<_> =
        objects.iter().copied().filter(|object| matches!(object.body, Body::TrainingRuntime)).collect();
    let expand = |job: &&Object| {
        let find = |kind: &str, name: &str| {
            let reachable =
                |runtime: &Object| runtime.namespace.is_empty() || runtime.namespace == job.namespace;
            runtimes
                .iter()
                .copied()
                .find(|runtime| runtime.kind.name == kind && *runtime.name == *name && reachable(runtime))
        };
        let expanded = kubeflow::expand_train_job(job, find);
        let (workload, found) =
            expanded.map_err(|problem| problem.in_file(&format!("TrainJob {}", job.name)))?;
        if !found {
            let cause =
                "a TrainJob's runtime is not in the input, so its pods have only the trainer's own resources";
            warnings.about("missing-runtime", cause, &job.name);
        }
        Ok(workload)
    };
    objects.iter().filter(|object| matches!(object.body, Body::TrainJob)).map(expand).collect()
}

impl<'a> Owners<'a> {
    pub(super) fn new(objects: &[&'a Object], train_jobs: &'a [Workload], pods: &[&'a PodEntry]) -> Self {
        let mut train_jobs = train_jobs.iter();
        let with_workload = |object: &&'a Object| match &object.body {
            Body::Workload(workload) => Some((*object, &**workload)),
            Body::TrainJob => Some((*object, train_jobs.next()?)),
            _ => None,
        };
        let workloads: Vec<_> = objects.iter().filter_map(with_workload).collect();
        let by_name =
            workloads.iter().map(|&(object, workload)| ((key(object), object.new), workload)).collect();
        let mut owners = Self { workloads, by_name, seen: FxHashMap::default() };
        if owners.workloads.is_empty()
            && !objects.iter().any(|object| matches!(object.body, Body::DaemonSet(..)))
        {
            return owners;
        }
        let alike = |a: &&PodEntry, b: &&PodEntry| std::sync::Arc::ptr_eq(&a.parts.meta, &b.parts.meta);
        for run in pods.chunk_by(alike) {
            let count = |stage| {
                run.iter().filter(|pod| !pod.new && (pod.stage == Stage::Finished) == stage).count() as u64
            };
            for owner in ancestors(&owners.by_name, &run[0].parts.meta) {
                let seen = owners.seen.entry(owner).or_default();
                *seen = Seen { active: seen.active + count(false), finished: seen.finished + count(true) };
            }
        }
        owners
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
        let labelled = (NAME_LABELS.iter().filter(|(kind, _)| *kind != "Job"))
            .filter_map(|&(kind, label)| Some((kind, &*meta.namespace, &**meta.labels.get(label)?)));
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
                        *kind == "Rollout" || crate::kube::kinds_called(kind).next().is_some()
                    }),
                _ if kind == "ReplicaSet" && hashed(name, "rollouts-pod-template-hash") => {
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
        let chain = ancestors(by_name, meta);
        let mut known = chain.iter().filter_map(|&key| Some((key, *by_name.get(&(key, false))?)));
        let gang = known.rfind(|(_, workload)| workload.gang.is_some() && !workload.recurring);
        let of_many_roles = chain.iter().rev().find(|(kind, ..)| {
            ROLE_LABELS.iter().any(|(known, _)| known == kind) || *kind == "LeaderWorkerSet"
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
            role: ROLE_LABELS.iter().find_map(|(_, label)| meta.labels.get(label)).cloned(),
            ..Unit::default()
        })
    }
}

fn key(object: &Object) -> Key<'_> {
    (object.kind.name, &object.namespace, &object.name)
}

/// Every workload that a pod may descend from, the nearest first.
fn ancestors<'a>(
    workloads: &FxHashMap<(Key<'a>, bool), &'a Workload>,
    meta: &'a Meta,
) -> SmallVec<[Key<'a>; 4]> {
    let key = |owner: &'a Controller| (&*owner.kind, &*meta.namespace, &*owner.name);
    let labelled = NAME_LABELS
        .iter()
        .filter_map(|&(kind, label)| Some((kind, &*meta.namespace, &**meta.labels.get(label)?)));
    let mut chain: SmallVec<[Key; 4]> = SmallVec::new();
    let mut waiting: SmallVec<[Key; 4]> = labelled.rev().chain(meta.owner.iter().map(key)).collect();
    while let Some(next) = waiting.pop().filter(|_| chain.len() < LONGEST_CHAIN) {
        if !chain.contains(&next) {
            chain.push(next);
            waiting.extend(match workloads.get(&(next, false)) {
                Some(workload) => workload.owner.as_ref().map(key),
                None => maker_by_name(next),
            });
        }
    }
    chain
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
