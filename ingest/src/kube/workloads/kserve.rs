//! KServe's InferenceService, joined with its serving runtime.

use serde_json::{Value as Json, json};

use super::template::{merge, overlay};
use super::{METADATA, PodSet, Related, Workload, count};
use crate::json::{Document, Keep, Value, keep};
use crate::kube::Context;
use crate::kube::pod::{ANNOTATIONS, CONTAINER};

const MAIN: &str = "kserve-container";
/// Older fields that each stand for a model of that format.
const FORMATS: [&str; 10] = [
    "sklearn",
    "xgboost",
    "tensorflow",
    "pytorch",
    "triton",
    "onnx",
    "huggingface",
    "pmml",
    "lightgbm",
    "paddle",
];
const MODEL: Keep =
    keep! { image, resources, runtime, modelFormat { name }, storageUri: Keep::Presence, storage {} };
const VOLUMES: Keep = crate::kube::storage::POD_VOLUMES;
const COMPONENT: Keep = keep! {
    minReplicas, labels, annotations: ANNOTATIONS, containers: CONTAINER, initContainers: CONTAINER, volumes: VOLUMES,
    nodeSelector, affinity, tolerations, topologySpreadConstraints, priorityClassName, runtimeClassName,
    schedulerName, resourceClaims, workerSpec {},
    model: MODEL, art: MODEL, sklearn: MODEL, xgboost: MODEL, tensorflow: MODEL, pytorch: MODEL, triton: MODEL,
    onnx: MODEL, huggingface: MODEL, pmml: MODEL, lightgbm: MODEL, paddle: MODEL,
};
pub(in crate::kube) const SERVICE: Keep =
    keep! { metadata: METADATA, spec { predictor: COMPONENT, transformer: COMPONENT, explainer: COMPONENT } };
pub(in crate::kube) const RUNTIME: Keep = keep! {
    spec {
        disabled, multiModel, supportedModelFormats { name, autoSelect, priority },
        containers: CONTAINER, nodeSelector, affinity, tolerations, volumes: VOLUMES,
    }
};
pub(in crate::kube) const DEPLOYMENT_MODE: &str = "serving.kserve.io/deploymentMode";

pub(in crate::kube) fn expand(object: Value, related: &Related, context: &mut Context) -> Workload {
    let mode = object.path("metadata.annotations").label(DEPLOYMENT_MODE).str();
    let (mut sets, mut doubts) = (Vec::new(), Vec::new());
    for role in ["predictor", "transformer", "explainer"] {
        let Some(component) = object.get("spec").get(role).if_set() else { continue };
        let named = FORMATS
            .iter()
            .chain(&["model", "art"])
            .find_map(|&key| Some((key, component.get(key).if_set()?)));
        let runtime = named.and_then(|(key, model)| runtime(model, key, related, &context.namespace));
        let is_runtime_missing = runtime.is_none() && named.is_some_and(|(key, _)| key != "art");

        let mut spec = runtime.unwrap_or_else(|| json!({}));
        if let Some((_, model)) = named {
            let main = json!({ "name": MAIN, "image": model.get("image").to_json(), "resources": model.get("resources").to_json() });
            overlay(&mut spec, json!({ "containers": [main] }));
            if model.get("storageUri").or(model.get("storage")).is_set() {
                let resources = json!({ "requests": { "cpu": "100m", "memory": "100Mi" }, "limits": { "cpu": "1", "memory": "1Gi" } });
                merge(
                    &mut spec,
                    json!({ "initContainers": [{ "name": "storage-initializer", "resources": resources }] }),
                );
            }
        }
        overlay(&mut spec, component.to_json());
        if spec.pointer_mut("/containers/0").is_some_and(fill_defaults) && is_runtime_missing {
            doubts.push(
                "its size is left to a ServingRuntime that is not in the input; add the output of \
                 `kubectl get clusterservingruntimes,servingruntimes -A -o json`",
            );
        }
        if !matches!(&*mode, "RawDeployment" | "Standard") && spec["containers"].is_array() {
            // Knative's proxy.
            merge(
                &mut spec,
                json!({ "containers": [{ "name": "queue-proxy", "resources": { "requests": { "cpu": "25m" } } }] }),
            );
        }
        doubts.extend(
            component.get("workerSpec").is_set().then_some("the workers of its `workerSpec` are not planned"),
        );
        if !spec["containers"].is_array() {
            doubts.push("a component has no container, and none that is known for its type");
            continue;
        }
        let mut labels = object.path("metadata.labels").to_json();
        [component.get("labels").to_json(), json!({ "component": role })]
            .into_iter()
            .for_each(|more| merge(&mut labels, more));
        let template = json!({ "metadata": { "labels": labels, "annotations": component.get("annotations").to_json() }, "spec": spec });
        // A service that scales to zero still has to start once.
        let pods = count(component.get("minReplicas"), 1).max(1);
        sets.extend(PodSet::generated(role, &template, pods, component, context));
    }
    doubts.extend((mode == "ModelMesh").then_some("ModelMesh loads it into pods of its own"));
    let mut workload = Workload { gang: None, ..Workload::new(object, sets, context) };
    doubts.into_iter().for_each(|cause| workload.doubt(cause));
    workload
}

/// Gives a container KServe's default of what it does not state, and tells whether there was any such.
fn fill_defaults(container: &mut Json) -> bool {
    let mut filled = false;
    for (resource, amount) in [("cpu", "1"), ("memory", "2Gi")] {
        if ["requests", "limits"].iter().all(|side| container["resources"][side][resource].is_null()) {
            merge(container, json!({ "resources": { "limits": { resource: amount } } }));
            filled = true;
        }
    }
    filled
}

/// The spec of the runtime that a model names, or else of the best one for its format.
fn runtime(model: Value, field: &str, related: &Related, namespace: &str) -> Option<Json> {
    let (name, format) = (
        model.get("runtime").str(),
        model.path("modelFormat.name").if_set().map_or(field.into(), Value::str),
    );
    let runtimes =
        related.in_namespace(namespace).filter(|object| object.kind.name.ends_with("ServingRuntime"));
    let candidates =
        runtimes.filter(|runtime| name.is_empty() || *runtime.name == *name).filter_map(|runtime| {
            let document = Document::parse(&runtime.json).ok()?;
            let spec = document.root().get("spec");
            let serves =
                |entry: &Value| entry.get("name").str() == format && entry.get("autoSelect").is_true();
            let priority = spec
                .get("supportedModelFormats")
                .items()
                .find(serves)
                .map(|entry| count(entry.get("priority"), 0));
            let is_usable = !spec.get("disabled").is_true() && !spec.get("multiModel").is_true();
            (is_usable && (priority.is_some() || !name.is_empty()))
                .then(|| ((runtime.namespace.is_empty(), std::cmp::Reverse(priority)), spec.to_json()))
        });
    candidates.min_by_key(|(rank, _)| *rank).map(|(_, spec)| spec)
}
