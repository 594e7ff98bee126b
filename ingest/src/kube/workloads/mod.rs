//! Controllers, each read as sets of like pods.

pub(crate) mod autoscalers;
pub(super) mod flink;
pub(super) mod kserve;
pub(super) mod kubeflow;
pub(crate) mod native;
pub(super) mod ray;
mod related;
pub(super) mod rollout;
pub(super) mod sets;
pub(super) mod spark;
mod strategy;
pub(super) mod template;
pub(super) mod workflow;

use std::cmp::Reverse;
use std::ops::Range;

pub(crate) use related::Related;
use stowage_solver::model::{Amounts, Text};
pub(crate) use strategy::{Share, Strategy};

use super::groups::Domain;
use super::pod::{self, ANNOTATIONS, Controller, OWNERS};
use super::queues::{Marks, marks};
use super::storage::ClaimTemplate;
use super::{Body, Context, PodParts};
use crate::json::{Keep, Value, keep};
use crate::{ErrorKind, limits};

const METADATA: Keep = keep! {
    generateName, uid, generation, deletionTimestamp, labels, annotations: ANNOTATIONS, ownerReferences: OWNERS
};
const STATUS: Keep = keep! {
    replicas, active, succeeded, desiredNumberScheduled, currentNumberScheduled, conditions { type, status },
    state, applicationState { state }, jobDeploymentStatus,
    observedGeneration, readyReplicas, updatedReplicas, unavailableReplicas,
};
/// What is read of every workload, whatever its spec.
pub(super) const ENVELOPE: Keep = keep! { metadata: METADATA };
pub(super) const UNNAMED_POD: Keep = keep! { metadata: METADATA, spec: pod::SPEC };

/// How many pods must start together.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Minimum {
    All,
    Count(u32),
}

#[derive(Default)]
pub(crate) struct Workload {
    /// Stands in for a missing name.
    pub(crate) name_prefix: Option<Text>,
    pub(crate) owner: Option<Controller>,
    /// An API server has stored it.
    pub(crate) exists: bool,
    /// It will make no more pods.
    pub(crate) finished: bool,
    /// Its status says that it is rolling out, or short of ready replicas.
    pub(crate) unsettled: bool,
    /// It makes its pods anew from time to time.
    pub(crate) recurring: bool,
    /// How many pods its status says that it has.
    pub(crate) reported_pods: u32,
    /// Of its stages, the one that asks for most.
    pub(crate) sets: Vec<PodSet>,
    /// Those that run only in its other stages.
    pub(crate) later_sets: Vec<PodSet>,
    /// It is right to have no sets.
    pub(crate) may_be_empty: bool,
    /// Set if it is known how its pods are replaced.
    pub(crate) strategy: Option<Strategy>,
    /// It states no number of replicas, so applying it leaves that as it is.
    pub(crate) keeps_replicas: bool,
    /// Why its sets may not be all that it runs, each with a warning's code.
    pub(crate) doubts: Vec<(&'static str, String)>,
    pub(crate) gang: Option<Minimum>,
    pub(crate) marks: Marks,
    /// The nth replicas of all sets form a group of their own.
    pub(crate) grouped_by_replica: bool,
    pub(crate) domain: Option<Domain>,
}

/// `replicas` jobs or groups, each of `pods` like pods.
pub(crate) struct PodSet {
    pub(crate) role: Option<Text>,
    pub(crate) parts: PodParts,
    pub(crate) pods: u32,
    pub(crate) replicas: u32,
    pub(crate) first_index: u32,
    /// How many of them the workload's gang needs.
    pub(crate) min_members: u32,
    pub(crate) node: Option<Text>,
    /// The node label of which each replica has one value to itself.
    pub(crate) exclusive: Option<Text>,
    pub(crate) domain: Option<Domain>,
    /// By volume name.
    pub(crate) claims: Vec<(Text, ClaimTemplate)>,
    /// The stages of its workload in which it runs.
    pub(crate) stages: Range<u32>,
    /// It has no pods until an autoscaler asks for them.
    pub(crate) on_demand: bool,
    /// A helper, whose requests do not tell whether the workload has been sized.
    pub(crate) minor: bool,
    /// Its template is our own account of what the controller makes.
    pub(crate) is_inferred: bool,
}

impl PodSet {
    pub(super) fn new(role: Option<&str>, template: Value, pods: u32, context: &mut Context) -> Self {
        if pods > 0 {
            pod::require_containers(template);
        }
        Self {
            role: role.map(|role| context.intern(&role.to_lowercase())),
            parts: context.parts(template),
            pods,
            replicas: 1,
            first_index: 0,
            min_members: 0,
            node: context.some_text(template.path("spec.nodeName")),
            exclusive: None,
            domain: None,
            claims: Vec::new(),
            stages: 0..u32::MAX,
            on_demand: false,
            minor: false,
            is_inferred: false,
        }
    }

    /// From a template that the controller makes up out of `source`.
    fn generated(
        role: &str,
        template: &serde_json::Value,
        pods: u32,
        source: Value,
        context: &mut Context,
    ) -> Option<Self> {
        source.with_json(template.to_string().as_bytes(), |template| Self {
            is_inferred: true,
            ..Self::new(Some(role), template, pods, context)
        })
    }

    pub(crate) fn total(&self) -> u64 {
        u64::from(self.pods) * u64::from(self.replicas)
    }
}

impl Workload {
    /// Reads what all kinds have in common.
    pub(super) fn new(object: Value, sets: Vec<PodSet>, context: &mut Context) -> Self {
        let (metadata, status) = (object.get("metadata"), object.get("status"));
        if sets.iter().fold(0, |sum: u64, set| sum.saturating_add(set.total())) > limits::REPLICAS {
            object.fail_as(ErrorKind::Limit, &format!("a workload is limited to {} pods", limits::REPLICAS));
        } else if sets.iter().any(|set| set.replicas > limits::GROUPS) {
            object.fail_as(
                ErrorKind::Limit,
                &format!("a workload is limited to {} jobs or groups", limits::GROUPS),
            );
        }
        let is_final = |state: Value| {
            let state = state.lossy().to_lowercase();
            ["complete", "completed", "succeeded", "failed", "aborted", "terminated"].contains(&&*state)
        };
        let ended =
            |condition: Value| is_final(condition.get("type")) && condition.get("status").str() == "True";
        let states = [
            status.peek("state").peek("phase"),
            status.path("applicationState.state"),
            status.get("jobDeploymentStatus"),
        ];
        let main = largest_stage(&sets);
        let (sets, later_sets) = sets.into_iter().partition(|set| set.stages.contains(&main));
        let reported = status.get("replicas").or(status.get("active"));
        Self {
            name_prefix: context.some_text(metadata.get("generateName")),
            owner: pod::controller(metadata, context),
            exists: !metadata.get("uid").str().is_empty()
                || status.pairs().any(|(_, field)| !matches!(field.raw(), b"0" | b"\"0\"" | b"null")),
            finished: metadata.get("deletionTimestamp").is_set()
                || status.get("conditions").items().any(ended)
                || states.into_iter().any(is_final),
            // A CronJob lists its active Jobs here.
            reported_pods: if reported.is_list() { 0 } else { reported.count().unwrap_or(0) },
            unsettled: is_unsettled(object),
            gang: kueue_minimum(metadata),
            marks: Marks::of(metadata, context),
            sets,
            later_sets,
            ..Self::default()
        }
    }

    pub(super) fn doubt(&mut self, cause: impl Into<String>) {
        self.doubts.push((crate::keys::CANNOT_TELL, cause.into()));
    }

    pub(crate) fn all_sets(&self) -> impl Iterator<Item = &PodSet> + Clone {
        self.sets.iter().chain(&self.later_sets)
    }

    pub(crate) fn has_roles(&self) -> bool {
        self.sets.len() + self.later_sets.len() > 1
    }

    fn into_body(self) -> Body {
        Body::Workload(Box::new(self))
    }
}

/// The earliest of the stages with most GPUs, then CPU, then memory.
fn largest_stage(sets: &[PodSet]) -> u32 {
    let size = |stage: &u32| {
        let running = || sets.iter().filter(|set| set.stages.contains(stage));
        let total = |resource| {
            let each = running()
                .map(|set| u128::from(set.total()) * u128::from(set.parts.size.requests.get(resource)));
            each.fold(0, u128::saturating_add)
        };
        ([Amounts::GPU, Amounts::CPU, Amounts::MEMORY].map(total), Reverse(*stage))
    };
    let stages: std::collections::BTreeSet<_> = sets.iter().map(|set| set.stages.start).collect();
    stages.into_iter().max_by_key(size).unwrap_or(0)
}

fn is_unsettled(object: Value) -> bool {
    let status = object.get("status");
    let number = |value: Value| value.str().parse::<u64>().ok();
    let [observed, ready, updated, unavailable, present] =
        ["observedGeneration", "readyReplicas", "updatedReplicas", "unavailableReplicas", "replicas"]
            .map(|key| number(status.get(key)));
    let Some(desired) = number(object.path("spec.replicas")).or(present) else { return false };
    // A controller that has written a status leaves out the counts that are zero.
    let ready = ready.or(observed.map(|_| 0));
    (observed.is_some() && observed < number(object.path("metadata.generation")))
        || ready.is_some_and(|ready| ready < desired)
        || updated.is_some_and(|updated| updated < desired.max(present.unwrap_or(0)))
        || unavailable > Some(0)
}

/// Kueue admits a job whole, unless it may shrink.
fn kueue_minimum(metadata: Value) -> Option<Minimum> {
    metadata.get("labels").label(marks::KUEUE_QUEUE[0]).if_set()?;
    let least = metadata.get("annotations").label("kueue.x-k8s.io/job-min-parallelism").count();
    Some(least.map_or(Minimum::All, Minimum::Count))
}

/// A number of pods or replicas. One too large for Kubernetes is still past our own limit.
pub(super) fn count(value: Value, default: u32) -> u32 {
    value.int::<u64>().map_or(default, |count| u32::try_from(count).unwrap_or(u32::MAX))
}

/// How many pods a Job runs at once.
fn job_pods(spec: Value, succeeded: u32) -> u32 {
    count(spec.get("parallelism"), 1).min(count(spec.get("completions"), u32::MAX).saturating_sub(succeeded))
}
