//! What a pod's labels, annotations and spec say about its group.

use stowage_solver::model::Text;

use super::{Dialect, Domain, Group, GroupName};
use crate::json::Value;
use crate::kube::Context;

pub(in crate::kube) const APP_ID: &str = "yunikorn.apache.org/app-id";
pub(in crate::kube) const TASK_GROUP: &str = "yunikorn.apache.org/task-group-name";
pub(in crate::kube) const PLACEHOLDER: &str = "internal.yunikorn.apache.org/placeholder";
const OLD_PLACEHOLDER: &str = "yunikorn.apache.org/placeholder";
const TASK_GROUPS: &str = "yunikorn.apache.org/task-groups";
const VOLCANO_TASK: &str = "volcano.sh/task-spec";
const KUEUE_WORKLOAD: &str = "kueue.x-k8s.io/workload";
pub(super) const LINKED: &str = "gang.scheduling.koordinator.sh/groups";
const KOORDINATOR_MINIMUM: &str = "gang.scheduling.koordinator.sh/min-available";
const GROUP_SIZE: &str = "leaderworkerset.sigs.k8s.io/size";

/// Labels whose value names a job or cluster that does not carry on unharmed without one of its pods.
const SHARED_FATE: [&str; 8] = [
    "jobset.sigs.k8s.io/jobset-name",
    "training.kubeflow.org/job-name",
    "ray.io/cluster",
    "spark-app-selector",
    "sparkoperator.k8s.io/app-name",
    "volcano.sh/job-name",
    "workload.codeflare.dev/appwrapper",
    "dask.org/cluster-name",
];

/// The label or annotation that names a group, in each dialect that has one.
const GROUP_KEYS: [(&str, Dialect); 8] = [
    ("scheduling.x-k8s.io/pod-group", Dialect::Coscheduling),
    ("pod-group.scheduling.sigs.k8s.io", Dialect::Coscheduling),
    ("scheduling.k8s.io/group-name", Dialect::Volcano),
    ("scheduling.volcano.sh/group-name", Dialect::Volcano),
    ("kueue.x-k8s.io/pod-group-name", Dialect::Kueue),
    ("pod-group-name", Dialect::Kai),
    ("gang.scheduling.koordinator.sh/name", Dialect::Coscheduling),
    ("pod-group.scheduling.sigs.k8s.io/name", Dialect::Coscheduling),
];

pub(in crate::kube) const ANNOTATIONS: &[&str] = &[
    APP_ID,
    TASK_GROUP,
    TASK_GROUPS,
    PLACEHOLDER,
    OLD_PLACEHOLDER,
    VOLCANO_TASK,
    KUEUE_WORKLOAD,
    GROUP_SIZE,
    GROUP_KEYS[0].0,
    GROUP_KEYS[1].0,
    GROUP_KEYS[2].0,
    GROUP_KEYS[3].0,
    GROUP_KEYS[4].0,
    GROUP_KEYS[5].0,
    GROUP_KEYS[6].0,
    KOORDINATOR_MINIMUM,
    LINKED,
    "kueue.x-k8s.io/pod*",
    "kueue.x-k8s.io/job-min*",
    "*/exclusive-topology",
];

#[derive(Default)]
pub(crate) struct GroupHints {
    pub(crate) name: Option<GroupName>,
    pub(crate) role: Option<Text>,
    /// The group's size, where its pods carry it.
    pub(crate) definition: Option<Box<Group>>,
    /// Kueue's rules for the pods of this template.
    pub(crate) domains: Vec<Domain>,
    /// Templates with the same one share their domains.
    pub(crate) shared_domains: Option<Text>,
    pub(crate) placeholder: bool,
    /// Names the pods that fail or restart with this one.
    pub(crate) restart_group: Option<Text>,
    /// Kueue admits and evicts it together with the rest of its workload.
    pub(crate) admitted_whole: bool,
    /// YuniKorn's.
    pub(crate) application: Option<Text>,
    /// The gangs, as `namespace/name`, that start together with its own.
    pub(crate) linked: Vec<Text>,
}

pub(in crate::kube) fn hints(metadata: Value, context: &mut Context) -> GroupHints {
    let (labels, annotations) = (metadata.get("labels"), metadata.get("annotations"));
    let either = |key| labels.label(key).or(annotations.label(key));
    let application = either(APP_ID).or(labels.label("applicationId")).or(labels.label("spark-app-selector"));
    let mut hints = GroupHints {
        application: context.some_text(application),
        domains: kueue_domains(annotations, context),
        shared_domains: context.some_text(annotations.label("kueue.x-k8s.io/podset-group-name")),
        restart_group: restart_group(labels, annotations).map(|key| context.intern(&key)),
        admitted_whole: annotations.label(KUEUE_WORKLOAD).is_set()
            || labels.entries().any(|(key, _)| key.starts_with("kueue.x-k8s.io/")),
        ..GroupHints::default()
    };
    let named = |dialect, name| Some(GroupName { dialect, name, replica: Text::default() });
    let (task_group, task_groups) = (annotations.label(TASK_GROUP), annotations.label(TASK_GROUPS));
    if task_group.or(task_groups).is_set() {
        hints.name = named(Dialect::YuniKorn, hints.application.clone().unwrap_or_default());
        hints.role = context.some_text(task_group);
        hints.definition = yunikorn_groups(task_groups, context).map(Box::new);
        let marks =
            [annotations.label(PLACEHOLDER), annotations.label(OLD_PLACEHOLDER), labels.label("placeholder")];
        hints.placeholder = marks.iter().any(|mark| mark.str() == "true");
    } else if let Some((name, dialect)) =
        GROUP_KEYS.iter().find_map(|&(key, dialect)| Some((context.some_text(either(key))?, dialect)))
    {
        hints.name = named(dialect, name);
        hints.role = context.some_text(either(VOLCANO_TASK).or(labels.label("kai.scheduler/subgroup-name")));
        hints.linked = linked(metadata, context);
        let total = (annotations.label("kueue.x-k8s.io/pod-group-total-count"))
            .or(annotations.label(KOORDINATOR_MINIMUM))
            .or(labels.label("pod-group.scheduling.sigs.k8s.io/min-available"))
            .count();
        hints.definition = total.map(|total| Box::new(Group::new(dialect, total)));
    }
    hints
}

/// Koordinator ignores a list that it cannot read.
pub(super) fn linked(metadata: Value, context: &mut Context) -> Vec<Text> {
    let list = metadata.get("annotations").label(LINKED).if_set().map(Value::lossy);
    let read =
        list.and_then(|list| context.parse_json(list.as_bytes(), |list, context| context.texts(list)).ok());
    read.unwrap_or_default()
}

fn restart_group(labels: Value, annotations: Value) -> Option<String> {
    let value = |key| labels.label(key).str();
    labels
        .entries()
        .find_map(|(key, name)| match &*key {
            "leaderworkerset.sigs.k8s.io/name" if annotations.label(GROUP_SIZE).str() != "1" => {
                Some(format!("{key}={}/{}", name.str(), value("leaderworkerset.sigs.k8s.io/group-index")))
            }
            "type" if name.str().starts_with("flink-") => Some(format!("flink={}", value("app"))),
            _ => None,
        })
        .or_else(|| {
            let known = labels
                .entries()
                .filter_map(|(key, name)| Some((SHARED_FATE.iter().position(|known| *known == key)?, name)));
            known.min_by_key(|&(at, _)| at).map(|(at, name)| format!("{}={}", SHARED_FATE[at], name.str()))
        })
}

fn yunikorn_groups(annotation: Value, context: &mut Context) -> Option<Group> {
    let json = Some(annotation.str()).filter(|json| !json.trim().is_empty())?;
    let group = annotation.with_json(json.as_bytes(), |list| {
        Group::of_task_groups(list.items().map(|group| {
            let size = crate::kube::context::amounts(group.get("minResource"));
            (
                context.text(group.get("name")),
                group.get("minMember").count().unwrap_or(0),
                Some(size.get("memory")),
            )
        }))
    });
    group.filter(|group| !group.roles.is_empty())
}

fn kueue_domains(annotations: Value, context: &mut Context) -> Vec<Domain> {
    let mut level = |key| context.some_text(annotations.label(key));
    let required = level("kueue.x-k8s.io/podset-required-topology").map(|key| Domain::new(key, true));
    let preferred = level("kueue.x-k8s.io/podset-preferred-topology").map(|key| Domain::new(key, false));
    // Zero stands for the size of one Job, until that is known.
    let slice_size = Some(annotations.label("kueue.x-k8s.io/podset-slice-size").count().unwrap_or(0));
    let slices = level("kueue.x-k8s.io/podset-slice-required-topology").map(|key| Domain {
        key,
        required: true,
        slice_size,
    });
    let mut domains: Vec<_> = [required, preferred, slices].into_iter().flatten().collect();
    if let Some(layers) =
        annotations.label("kueue.x-k8s.io/podset-slice-required-topology-constraints").if_set()
    {
        layers.with_json(layers.str().as_bytes(), |layers| {
            for layer in layers.items() {
                let slice_size = layer.get("size").count();
                domains.push(Domain { key: context.text(layer.get("topology")), required: true, slice_size });
            }
        });
    }
    domains
}

pub(in crate::kube) fn named_in_spec(spec: Value, context: &mut Context) -> Option<GroupName> {
    let reference = spec.get("workloadRef");
    let name = match reference.if_set() {
        Some(_) => format!("{}/{}", reference.get("name").str(), reference.get("podGroup").str()).into(),
        None => context.some_text(spec.path("schedulingGroup.podGroupName"))?,
    };
    Some(GroupName {
        dialect: Dialect::Upstream,
        name,
        replica: context.text(reference.get("podGroupReplicaKey")),
    })
}
