//! JobSet, LeaderWorkerSet and Volcano's Job.

use rustc_hash::FxHashMap;

use super::native::{JOB_SPEC, claim_templates};
use super::{METADATA, Minimum, PodSet, STATUS, Workload, count, job_pods};
use crate::json::{Keep, Value, keep};
use crate::kube::groups::{Domain, network_topology};
use crate::kube::pod::TEMPLATE;
use crate::kube::queues::marks;
use crate::kube::{Body, Context, storage};

pub(super) const JOB_SET_SPEC: Keep = keep! {
    replicatedJobs { name, replicas, dependsOn, template { metadata: METADATA, spec: JOB_SPEC } }
};
pub(in crate::kube) const JOB_SET: Keep = keep! { metadata: METADATA, spec: JOB_SET_SPEC, status: STATUS };
pub(in crate::kube) const LEADER_WORKER_SET: Keep = keep! {
    metadata: METADATA,
    spec {
        replicas,
        leaderWorkerTemplate {
            size, leaderTemplate: TEMPLATE, workerTemplate: TEMPLATE, volumeClaimTemplates: storage::CLAIM,
        },
    },
    status: STATUS,
};
pub(in crate::kube) const VOLCANO_JOB: Keep = keep! {
    metadata: METADATA,
    spec {
        minAvailable, networkTopology, priorityClassName, queue,
        tasks { name, replicas, minAvailable, partitionPolicy, template: TEMPLATE },
    },
    status: STATUS,
};

pub(in crate::kube) fn job_set(object: Value, context: &mut Context) -> Body {
    replicated_jobs(object, context).into_body()
}

pub(super) fn replicated_jobs(object: Value, context: &mut Context) -> Workload {
    let exclusive = |holder: Value<'_>, context: &mut Context| {
        context.some_text(
            holder.path("metadata.annotations").label("alpha.jobset.sigs.k8s.io/exclusive-topology"),
        )
    };
    let read = |job: Value| {
        let spec = job.path("template.spec");
        PodSet {
            replicas: count(job.get("replicas"), 1),
            exclusive: exclusive(job.get("template"), context).or_else(|| exclusive(object, context)),
            ..PodSet::new(Some(&job.get("name").str()), spec.get("template"), job_pods(spec, 0), context)
        }
    };
    let jobs = object.path("spec.replicatedJobs");
    let mut sets: Vec<_> = jobs.items().map(read).collect();
    // A job may depend only on those before it.
    let mut positions = FxHashMap::default();
    for (at, job) in jobs.items().enumerate() {
        let awaited = |entry: Value| {
            Some((*positions.get(&entry.get("name").str())?, entry.get("status").str() == "Complete"))
        };
        let awaited: Vec<(usize, bool)> = job.get("dependsOn").items().filter_map(awaited).collect();
        let start = awaited
            .iter()
            .map(|&(other, ends)| sets[other].stages.start + u32::from(ends))
            .max()
            .unwrap_or(0);
        sets[at].stages.start = start;
        for &(other, _) in awaited.iter().filter(|(_, ends)| *ends) {
            sets[other].stages.end = sets[other].stages.end.min(start);
        }
        positions.insert(job.get("name").str(), at);
    }
    Workload::new(object, sets, context)
}

pub(in crate::kube) fn leader_worker_set(object: Value, context: &mut Context) -> Body {
    let group = object.path("spec.leaderWorkerTemplate");
    let exclusive =
        object.path("metadata.annotations").label("leaderworkerset.sigs.k8s.io/exclusive-topology");
    let worker = group.get("workerTemplate");
    let workers = count(group.get("size"), 1).saturating_sub(1);
    let roles = [("leader", group.get("leaderTemplate").or(worker), 1), ("worker", worker, workers)];
    let sets = roles.map(|(role, template, pods)| PodSet {
        replicas: count(object.path("spec.replicas"), 1),
        exclusive: context.some_text(exclusive),
        claims: claim_templates(group, context),
        ..PodSet::new(Some(role), template, pods, context)
    });
    Workload { grouped_by_replica: true, ..Workload::new(object, sets.into(), context) }.into_body()
}

pub(in crate::kube) fn volcano_job(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let read = |(position, task): (usize, Value)| {
        let role = task.get("name").if_set().map_or(format!("default{position}").into(), Value::str);
        let (pods, partitions) = (count(task.get("replicas"), 0), task.get("partitionPolicy"));
        let slice_size = partitions.get("partitionSize").count();
        let mut template = task.get("template").to_json();
        if let (Some(class), Some(pod)) =
            (spec.get("priorityClassName").if_set(), template.pointer_mut("/spec"))
        {
            pod.as_object_mut().map(|pod| pod.entry("priorityClassName").or_insert(class.to_json()));
        }
        Some(PodSet {
            is_inferred: false,
            min_members: count(task.get("minAvailable"), pods),
            domain: network_topology(partitions).map(|domain| Domain { slice_size, ..domain }),
            ..PodSet::generated(&role, &template, pods, task.get("template"), context)?
        })
    };
    let mut sets: Vec<_> = spec.get("tasks").items().enumerate().filter_map(read).collect();
    let of_tasks = sets.iter().fold(0, |sum: u32, set| sum.saturating_add(set.min_members));
    let least = spec.get("minAvailable").count().filter(|&least| least > 0).unwrap_or(of_tasks);
    // Volcano ignores the tasks' minimums when the job's own is below their sum.
    if least < of_tasks {
        sets.iter_mut().for_each(|set| set.min_members = 0);
    }
    let mut workload = Workload::new(object, sets, context);
    workload.marks.set(marks::VOLCANO_QUEUE, context.some_text(spec.get("queue")).or(Some("default".into())));
    Workload { gang: Some(Minimum::Count(least)), domain: network_topology(spec), ..workload }.into_body()
}
