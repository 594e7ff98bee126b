//! Kubeflow's training jobs.

use serde_json::json;

use super::sets::{JOB_SET_SPEC, replicated_jobs};
use super::template::merge;
use super::{METADATA, Minimum, PodSet, Related, STATUS, Workload, count};
use crate::json::{Document, Keep, Value, keep};
use crate::kube::pod::{SPEC, TEMPLATE};
use crate::kube::queues::marks;
use crate::kube::{Body, Context};

const ROLES: Keep = Keep::Each(&keep! { replicas, template: TEMPLATE });
pub(in crate::kube) const JOB: Keep = keep! {
    metadata: METADATA,
    spec {
        pytorchReplicaSpecs: ROLES, mpiReplicaSpecs: ROLES, tfReplicaSpecs: ROLES,
        xgbReplicaSpecs: ROLES, paddleReplicaSpecs: ROLES, jaxReplicaSpecs: ROLES,
        elasticPolicy { minReplicas }, runPolicy { schedulingPolicy { minAvailable, queue } },
    },
    status: STATUS,
};
pub(in crate::kube) const TRAIN_JOB: Keep = keep! {
    metadata: METADATA,
    spec {
        runtimeRef, trainer { numNodes, image, resourcesPerNode },
        podTemplateOverrides { targetJobs, metadata: METADATA, spec: SPEC },
        podSpecOverrides { targetJobs, nodeSelector, affinity, tolerations },
        runtimePatches { trainingRuntimeSpec { template { spec: JOB_SET_SPEC } } },
    },
    status: STATUS,
};
pub(in crate::kube) const RUNTIME: Keep = keep! {
    spec { mlPolicy { numNodes, mpi { runLauncherAsNode } }, podGroupPolicy, template { spec: JOB_SET_SPEC } }
};

pub(in crate::kube) fn job(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let roles = spec.entries().filter(|(key, _)| key.ends_with("ReplicaSpecs"));
    let mut sets = Vec::new();
    for (family, roles) in roles {
        for (role, set) in roles.entries() {
            let default = if family == "mpiReplicaSpecs" && role == "Worker" { 0 } else { 1 };
            sets.push(PodSet::new(
                Some(&role),
                set.get("template"),
                count(set.get("replicas"), default),
                context,
            ));
        }
    }
    let is_worker = |set: &PodSet| set.role.as_deref() == Some("worker");
    sets.sort_by_key(|set| (is_worker(set), set.role.clone()));
    let mut workload = Workload::new(object, sets, context);
    if let Some(policy) = spec.path("runPolicy.schedulingPolicy").if_set() {
        let others = workload
            .sets
            .iter()
            .filter(|set| !is_worker(set))
            .fold(0, |sum: u32, set| sum.saturating_add(set.pods));
        let elastic =
            spec.path("elasticPolicy.minReplicas").count().map(|workers| workers.saturating_add(others));
        let own = policy.get("minAvailable").count().or(elastic).map_or(Minimum::All, Minimum::Count);
        workload.gang = workload.gang.or(Some(own));
        workload.marks.set(marks::VOLCANO_QUEUE, context.some_text(policy.get("queue")));
    }
    workload.into_body()
}

/// Only checks it.
pub(in crate::kube) fn runtime(object: Value, context: &mut Context) -> Body {
    replicated_jobs(object.path("spec.template"), context);
    Body::Reference
}

/// The JobSet that a TrainJob makes of its runtime. Without that, the trainer's own fields still give its pods.
pub(in crate::kube) fn train_job(object: Value, related: &Related, context: &mut Context) -> Workload {
    let (spec, trainer) = (object.get("spec"), object.path("spec.trainer"));
    // Read as written first, so that a fault in it has its own line.
    for side in ["resourcesPerNode.requests", "resourcesPerNode.limits"] {
        crate::kube::pod::Quantities::parse(trainer.path(side), context);
    }
    let kind = spec.path("runtimeRef.kind").if_set().map_or("ClusterTrainingRuntime".into(), Value::str);
    let found = related.find(&kind, &context.namespace, &spec.path("runtimeRef.name").str());
    let Ok(runtime) = Document::parse(found.map_or(BARE_RUNTIME.as_bytes(), |runtime| &runtime.json)) else {
        return Workload::default();
    };
    let runtime = runtime.root().get("spec");
    let nodes = match trainer.get("numNodes").if_set().map(|nodes| count(nodes, 1)) {
        Some(nodes) if runtime.path("mlPolicy.mpi.runLauncherAsNode").is_true() => {
            nodes.saturating_sub(1).max(1)
        }
        stated => stated.unwrap_or_else(|| count(runtime.path("mlPolicy.numNodes"), 1)),
    };
    let mut jobs = Vec::new();
    for replicated in runtime.path("template.spec.replicatedJobs").items() {
        let (name, mut job) = (replicated.get("name").str(), replicated.to_json());
        let step =
            replicated.path("template.metadata.labels").label("trainer.kubeflow.org/trainjob-ancestor-step");
        if step.str() == "trainer" || name == "node" {
            // An MPI launcher is labelled as the trainer too, but stays one pod.
            if name != "launcher" {
                merge(
                    &mut job,
                    json!({ "template": { "spec": { "parallelism": nodes, "completions": nodes } } }),
                );
            }
            set_trainer(&mut job, trainer);
        }
        patches(spec, &name)
            .for_each(|pod| merge(&mut job, json!({ "template": { "spec": { "template": pod } } })));
        jobs.push(job);
    }
    let mut job_set = object.to_json();
    merge(&mut job_set, json!({ "spec": { "replicatedJobs": jobs } }));
    let read = |job_set: Value| replicated_jobs(job_set, context);
    let mut workload = object.with_json(job_set.to_string().as_bytes(), read).unwrap_or_default();
    if runtime.get("podGroupPolicy").pairs().next().is_some() {
        workload.gang = Some(Minimum::All);
    }
    if found.is_none() {
        let cause = "a TrainJob's runtime is not in the input, so its pods have only the trainer's own resources; \
                     add the output of `kubectl get clustertrainingruntimes,trainingruntimes -A -o json`";
        workload.doubts.push((crate::keys::MISSING_RUNTIME, cause.into()));
    }
    workload
}

const BARE_RUNTIME: &str = r#"{"spec": {"template": {"spec": {"replicatedJobs": [
    {"name": "node", "template": {"spec": {"template": {"spec": {"containers": [{"name": "node"}]}}}}}]}}}}"#;

fn set_trainer(job: &mut serde_json::Value, trainer: Value) {
    let containers =
        job.pointer_mut("/template/spec/template/spec/containers").and_then(|list| list.as_array_mut());
    let Some(containers) = containers else { return };
    let main = containers.iter().position(|container| container["name"] == "node").unwrap_or(0);
    for (from, to) in [("image", "image"), ("resourcesPerNode", "resources")] {
        if let (Some(value), Some(container)) = (trainer.get(from).if_set(), containers.get_mut(main)) {
            merge(container, json!({ to: value.to_json() }));
        }
    }
}

/// What a TrainJob changes in the pod template of one job, in each of the API's three spellings.
fn patches(spec: Value, job: &str) -> impl Iterator<Item = serde_json::Value> {
    let targets = move |patch: &Value| {
        patch.get("targetJobs").items().any(|target| target.peek("name").or(target).lossy() == job)
    };
    let of_specs =
        spec.get("podSpecOverrides").items().filter(targets).map(|patch| json!({ "spec": patch.to_json() }));
    let of_templates = spec.get("podTemplateOverrides").items().filter(targets).map(Value::to_json);
    let jobs = spec
        .get("runtimePatches")
        .items()
        .flat_map(|patch| patch.path("trainingRuntimeSpec.template.spec.replicatedJobs").items());
    let of_runtime = jobs
        .filter(move |patch| patch.get("name").str() == job)
        .map(|patch| patch.path("template.spec.template").to_json());
    of_specs.chain(of_templates).chain(of_runtime).map(|mut patch| {
        // Containers may only gain mounts and variables, and replacing the lists would lose their requests.
        if let Some(spec) = patch.pointer_mut("/spec").and_then(|spec| spec.as_object_mut()) {
            spec.retain(|key, _| key != "containers" && key != "initContainers");
        }
        patch
    })
}
