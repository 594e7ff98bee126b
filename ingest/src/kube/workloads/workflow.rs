//! Argo's Workflow, as stages of pods that run in turn.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::template::merge;
use super::{METADATA, PodSet, Related, Workload};
use crate::json::{Document, Keep, Value, keep};
use crate::kube::pod::{ANNOTATIONS, CONTAINER};
use crate::kube::{Context, storage};

const DEEPEST: usize = 32;
const MOST_STAGES: usize = 200;
const MOST_TASKS: usize = 2000;
const RULES: [&str; 6] =
    ["nodeSelector", "affinity", "tolerations", "priorityClassName", "schedulerName", "hostNetwork"];

const CALL: Keep = keep! {
    name, template, templateRef, inline {}, dependencies, depends,
    withItems: Keep::Presence, withParam: Keep::Presence, withSequence { count, start, end },
};
const POD_METADATA: Keep = keep! { labels, annotations: ANNOTATIONS };
const SPEC: Keep = keep! {
    entrypoint, onExit, parallelism, workflowTemplateRef, podSpecPatch: Keep::Presence, templateDefaults {},
    podMetadata: POD_METADATA, podPriorityClassName, nodeSelector, affinity, tolerations, schedulerName, hostNetwork,
    volumes: storage::POD_VOLUMES, volumeClaimTemplates: storage::CLAIM,
    templates {
        name, steps: CALL, dag { tasks: CALL }, parallelism, daemon, resource { action }, data {},
        container: CONTAINER, script: CONTAINER, containerSet { containers: CONTAINER },
        sidecars: CONTAINER, initContainers: CONTAINER, podSpecPatch: Keep::Presence, metadata: POD_METADATA,
        nodeSelector, affinity, tolerations, priorityClassName, schedulerName, volumes: storage::POD_VOLUMES,
    },
};
pub(in crate::kube) const WORKFLOW: Keep = keep! { metadata: METADATA, spec: SPEC };
pub(in crate::kube) const TEMPLATES: Keep = keep! { spec: SPEC };

/// How many pods of each template run at once, by its position among those that are pods.
type Stage = IndexMap<usize, u32>;

struct Walk<'a> {
    related: &'a Related<'a>,
    namespace: &'a str,
    /// The templates that are pods.
    leaves: Vec<Json>,
    /// By holder and template. One that is being walked has no stages yet, which ends a recursion.
    known: FxHashMap<(String, String), Vec<Stage>>,
    depth: usize,
    doubts: IndexSet<&'static str>,
}

pub(in crate::kube) fn expand(object: Value, related: &Related, context: &mut Context) -> Workload {
    let namespace = context.namespace.clone();
    let (leaves, known, doubts) = Default::default();
    let mut walk = Walk { related, namespace: &namespace, leaves, known, depth: 0, doubts };
    let own = object.get("spec").to_json();
    let mut spec = Some(&own["workflowTemplateRef"])
        .filter(|named| named.is_object())
        .and_then(|named| walk.stored(named))
        .unwrap_or_default();
    merge(&mut spec, own);
    let mut stages = Vec::new();
    for name in ["entrypoint", "onExit"].iter().filter_map(|key| spec[key].as_str()) {
        stages.extend(walk.template(("", &spec), name));
    }
    let mut stages = at_most(stages, number(&spec["parallelism"]));
    stages.dedup();
    let Walk { leaves, mut doubts, .. } = walk;

    let mut sets = Vec::new();
    for (at, stage) in (0u32..).zip(&stages) {
        for (&leaf, &pods) in stage {
            let (leaf, role) = (&leaves[leaf], leaves[leaf]["name"].as_str().unwrap_or("step"));
            let template = pod_template(&spec, leaf);
            if RULES.iter().any(|rule| template["spec"][rule].to_string().contains("{{")) {
                doubts.insert("parameters decide where its pods may run");
            }
            // A daemon runs on until its siblings end.
            let until = if is_true(&leaf["daemon"]) { u32::MAX } else { at + 1 };
            let set = PodSet::generated(role, &template, pods, object.get("spec"), context);
            sets.extend(set.map(|set| PodSet { stages: at..until, ..set }));
        }
    }
    if [&spec].into_iter().chain(&leaves).any(|holder| !holder["podSpecPatch"].is_null()) {
        doubts.insert("its `podSpecPatch` is not applied");
    }
    doubts.extend(spec["templateDefaults"].is_object().then_some("its `templateDefaults` are not applied"));
    doubts.extend(
        spec["volumeClaimTemplates"].is_array().then_some("the claims that its steps share are not planned"),
    );
    let mut workload = Workload { gang: None, ..Workload::new(object, sets, context) };
    doubts.into_iter().for_each(|cause| workload.doubt(cause));
    workload
}

impl Walk<'_> {
    /// The spec of the WorkflowTemplate that a reference names.
    fn stored(&mut self, reference: &Json) -> Option<Json> {
        let kind =
            if is_true(&reference["clusterScope"]) { "ClusterWorkflowTemplate" } else { "WorkflowTemplate" };
        let found = self.related.find(kind, self.namespace, reference["name"].as_str().unwrap_or_default());
        if found.is_none() {
            self.doubts.insert(
                "a template that it names is not in the input; add the output of \
                 `kubectl get workflowtemplates,clusterworkflowtemplates -A -o json`",
            );
        }
        Some(Document::parse(&found?.json).ok()?.root().get("spec").to_json())
    }

    fn template(&mut self, holder: (&str, &Json), name: &str) -> Vec<Stage> {
        let key = (holder.0.to_owned(), name.to_owned());
        if let Some(stages) = self.known.get(&key) {
            return stages.clone();
        }
        let found = list(&holder.1["templates"]).iter().rfind(|template| template["name"] == name);
        let Some(template) = found.filter(|_| self.depth < DEEPEST) else {
            self.doubts.insert("it calls a template that cannot be followed");
            return Vec::new();
        };
        self.known.insert(key.clone(), Vec::new());
        self.depth += 1;
        let mut stages = at_most(self.body(holder, template), number(&template["parallelism"]));
        self.depth -= 1;
        stages.dedup();
        self.known.insert(key, stages.clone());
        stages
    }

    fn body(&mut self, holder: (&str, &Json), template: &Json) -> Vec<Stage> {
        let mut stages = Vec::new();
        if ["container", "script", "containerSet", "resource", "data"]
            .iter()
            .any(|key| template[key].is_object())
        {
            if matches!(
                template["resource"]["action"].as_str(),
                Some("create" | "apply" | "replace" | "patch")
            ) {
                self.doubts.insert("the objects that its steps create are not planned");
            }
            self.leaves.push(template.clone());
            stages.push(Stage::from([(self.leaves.len() - 1, 1)]));
        }
        for group in list(&template["steps"]) {
            let start = stages.len();
            for step in group.as_array().map_or(std::slice::from_ref(group), Vec::as_slice) {
                self.call(holder, step, start, &mut stages);
            }
        }
        let mut waiting: Vec<_> =
            list(&template["dag"]["tasks"]).iter().map(|task| (task, prerequisites(task))).collect();
        if waiting.len() > MOST_TASKS {
            self.doubts.insert("it has too many steps to follow");
            waiting.clear();
        }
        // The stage after each task's last.
        let mut ends: FxHashMap<&str, usize> = FxHashMap::default();
        while let Some(at) =
            waiting.iter().position(|(_, before)| before.iter().all(|name| ends.contains_key(name)))
        {
            let (task, before) = waiting.remove(at);
            let start = before.iter().map(|name| ends[name]).max().unwrap_or(0);
            ends.insert(
                task["name"].as_str().unwrap_or_default(),
                self.call(holder, task, start, &mut stages),
            );
        }
        self.doubts.extend((!waiting.is_empty()).then_some("a task depends on one that never runs"));
        stages
    }

    /// Adds a step's pods to the stages from `start` on, and returns the stage after its last.
    fn call(&mut self, holder: (&str, &Json), step: &Json, start: usize, stages: &mut Vec<Stage>) -> usize {
        let reference = &step["templateRef"];
        let own = match reference["name"].as_str() {
            Some(name) => self.stored(reference).map_or_else(Vec::new, |spec| {
                let holder = format!("{}/{name}", reference["clusterScope"]);
                self.template((&holder, &spec), reference["template"].as_str().unwrap_or_default())
            }),
            None => self.template(holder, step["template"].as_str().unwrap_or_default()),
        };
        let copies = copies(step).unwrap_or_else(|| {
            self.doubts.insert("how many pods a step fans out to is known only when it runs");
            1
        });
        let end = start + own.len();
        if end > MOST_STAGES {
            self.doubts.insert("it has too many steps to follow");
            return start;
        }
        stages.resize_with(stages.len().max(end), Stage::new);
        for (stage, own) in stages[start..].iter_mut().zip(own) {
            for (leaf, pods) in own {
                let sum = stage.entry(leaf).or_default();
                *sum = sum.saturating_add(pods.saturating_mul(copies));
            }
        }
        end
    }
}

fn list(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// YAML's values all arrive as text.
fn is_true(value: &Json) -> bool {
    *value == true || *value == "true"
}

fn number(value: &Json) -> Option<u32> {
    let number = value.as_u64().or_else(|| value.as_str()?.parse().ok())?;
    Some(u32::try_from(number).unwrap_or(u32::MAX))
}

/// The tasks in `dependencies`, and in a `depends` such as `a && (b.Failed || !c)`.
fn prerequisites(task: &Json) -> Vec<&str> {
    let words = task["depends"].as_str().unwrap_or_default().split([' ', '\n', '&', '|', '!', '(', ')']);
    let named = words.filter_map(|word| word.split('.').next()).filter(|name| !name.is_empty());
    named.chain(list(&task["dependencies"]).iter().filter_map(Json::as_str)).collect()
}

/// `None` if a parameter decides.
fn copies(step: &Json) -> Option<u32> {
    let sequence = &step["withSequence"];
    if let Some(items) = step["withItems"].as_array() {
        u32::try_from(items.len()).ok()
    } else if !sequence["count"].is_null() {
        number(&sequence["count"])
    } else if sequence.is_object() {
        let start = if sequence["start"].is_null() { 0 } else { number(&sequence["start"])? };
        Some(number(&sequence["end"])?.abs_diff(start).saturating_add(1))
    } else {
        step["withParam"].is_null().then_some(1)
    }
}

/// Splits the stages that have more pods than may run at once.
fn at_most(stages: Vec<Stage>, parallelism: Option<u32>) -> Vec<Stage> {
    let Some(most) = parallelism.filter(|&most| most > 0) else { return stages };
    let mut split: Vec<Stage> = Vec::new();
    for stage in stages {
        let mut room = 0;
        for (leaf, pods) in stage {
            let pods = pods.min(most);
            if pods > room {
                split.push(Stage::new());
                room = most;
            }
            room -= pods;
            split.last_mut().into_iter().for_each(|last| last.extend([(leaf, pods)]));
        }
    }
    split
}

fn pod_template(workflow: &Json, leaf: &Json) -> Json {
    let main = [&leaf["container"], &leaf["script"]].into_iter().filter(|container| container.is_object());
    let mut containers: Vec<_> = main
        .chain(list(&leaf["containerSet"]["containers"]))
        .chain(list(&leaf["sidecars"]))
        .cloned()
        .collect();
    // The executor, which asks for nothing unless the controller is configured otherwise.
    containers.push(json!({ "name": "wait" }));
    let volumes = [list(&workflow["volumes"]), list(&leaf["volumes"])].concat();
    let mut spec = json!({
        "containers": containers, "initContainers": leaf["initContainers"], "volumes": volumes,
        "restartPolicy": "Never", "priorityClassName": workflow["podPriorityClassName"],
    });
    for rule in RULES {
        if let Some(stated) = [&leaf[rule], &workflow[rule]].into_iter().find(|stated| !stated.is_null()) {
            spec[rule] = stated.clone();
        }
    }
    let mut metadata = workflow["podMetadata"].clone();
    merge(&mut metadata, leaf["metadata"].clone());
    json!({ "metadata": metadata, "spec": spec })
}
