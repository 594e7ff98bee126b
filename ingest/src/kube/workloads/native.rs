//! Workloads of one template.

use stowage_solver::model::Text;

use super::strategy::STRATEGY;
use super::{METADATA, PodSet, STATUS, Strategy, Workload, count, job_pods, kueue_minimum};
use crate::json::{Keep, Value, keep};
use crate::kube::pod::TEMPLATE;
use crate::kube::queues::Marks;
use crate::kube::{Body, Context, PodParts, storage};

pub(super) const JOB_SPEC: Keep = keep! { parallelism, completions, template: TEMPLATE };
pub(in crate::kube) const JOB: Keep = keep! { metadata: METADATA, spec: JOB_SPEC, status: STATUS };
pub(in crate::kube) const CRON_JOB: Keep = keep! {
    metadata: METADATA, spec { jobTemplate { metadata: METADATA, spec: JOB_SPEC } }
};
pub(in crate::kube) const SCALED_JOB: Keep =
    keep! { metadata: METADATA, spec { maxReplicaCount, jobTargetRef: JOB_SPEC } };
pub(in crate::kube) const REPLICATED: Keep = keep! {
    metadata: METADATA,
    spec { replicas, ordinals, template: TEMPLATE, volumeClaimTemplates: storage::CLAIM, strategy: STRATEGY, updateStrategy: STRATEGY },
    status: STATUS,
};

pub(crate) struct DaemonSet {
    pub(crate) parts: PodParts,
    /// How many pods it says that it runs; `None` if it does not exist yet.
    pub(crate) running: Option<u32>,
    pub(crate) strategy: Strategy,
}

fn single(object: Value, template: Value, pods: u32, context: &mut Context) -> Workload {
    Workload::new(object, vec![PodSet::new(None, template, pods, context)], context)
}

pub(in crate::kube) fn unnamed_pod(object: Value, context: &mut Context) -> Body {
    Workload { gang: None, owner: None, ..single(object, object, 1, context) }.into_body()
}

pub(in crate::kube) fn job(object: Value, context: &mut Context) -> Body {
    let pods = job_pods(object.get("spec"), count(object.path("status.succeeded"), 0));
    single(object, object.path("spec.template"), pods, context).into_body()
}

pub(in crate::kube) fn cron_job(object: Value, context: &mut Context) -> Body {
    let job = object.path("spec.jobTemplate");
    let workload = single(object, job.path("spec.template"), job_pods(job.get("spec"), 0), context);
    let gang = kueue_minimum(job.get("metadata")).or(workload.gang);
    let marks = workload.marks.clone().under(&Marks::of(job.get("metadata"), context));
    Workload { recurring: true, gang, marks, ..workload }.into_body()
}

/// At its largest.
pub(in crate::kube) fn scaled_job(object: Value, context: &mut Context) -> Body {
    let job = object.path("spec.jobTargetRef");
    let replicas = count(object.path("spec.maxReplicaCount"), 100);
    let set = PodSet { replicas, ..PodSet::new(None, job.get("template"), job_pods(job, 0), context) };
    Workload { recurring: true, grouped_by_replica: true, ..Workload::new(object, vec![set], context) }
        .into_body()
}

pub(in crate::kube) fn deployment(object: Value, context: &mut Context) -> Body {
    replicated(object, Strategy::of_deployment(object.path("spec.strategy")), context).into_body()
}

pub(in crate::kube) fn replica_set(object: Value, context: &mut Context) -> Body {
    replicated(object, Strategy::OnDelete, context).into_body()
}

pub(in crate::kube) fn stateful_set(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let mut workload = replicated(object, Strategy::of_stateful_set(spec.get("updateStrategy")), context);
    for set in &mut workload.sets {
        set.first_index = count(spec.path("ordinals.start"), 0);
        set.claims = claim_templates(spec, context);
    }
    // Kueue admits these as a group.
    Workload { gang: kueue_minimum(object.get("metadata")), ..workload }.into_body()
}

fn replicated(object: Value, strategy: Strategy, context: &mut Context) -> Workload {
    let replicas = object.path("spec.replicas");
    let workload = single(object, object.path("spec.template"), count(replicas, 1), context);
    // Kueue admits these pods one by one.
    Workload { gang: None, strategy: Some(strategy), keeps_replicas: !replicas.is_set(), ..workload }
}

pub(super) fn claim_templates(holder: Value, context: &mut Context) -> Vec<(Text, storage::ClaimTemplate)> {
    let read =
        |claim: Value| (context.text(claim.path("metadata.name")), storage::claim_template(claim, context));
    holder.get("volumeClaimTemplates").items().map(read).collect()
}

pub(in crate::kube) fn daemon_set(object: Value, context: &mut Context) -> Body {
    let running = object.path("status.currentNumberScheduled").count();
    let running = running.or(object.path("metadata.uid").is_set().then_some(0));
    if running.is_none() {
        crate::kube::pod::require_containers(object.path("spec.template"));
    }
    let strategy = Strategy::of_daemon_set(object.path("spec.updateStrategy"));
    Body::DaemonSet(Box::new(DaemonSet {
        parts: context.parts(object.path("spec.template")),
        running,
        strategy,
    }))
}
