//! What acting on a pod needs to know, beyond the solver's model of it.

mod lineage;
pub(crate) mod marks;

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use stowage_ingest::keys::OPENB_COUNT;
use stowage_solver::model::Text;

use self::lineage::{Lineage, lineage};
use crate::api::escaped;
use crate::list::{items, read};
use crate::{Error, GATE, PLANNED_AS, SCHEDULER, STEERED_TO};

/// A namespace and a name.
pub(crate) type Key = (Text, Text);

#[derive(Clone, Debug, Default)]
pub(crate) struct LivePod {
    pub(crate) key: Key,
    pub(crate) uid: Text,
    pub(crate) resource_version: String,
    pub(crate) node: Option<Text>,
    /// Where it was sent, while the API server does not show it there yet.
    pub(crate) assumed: Option<Text>,
    pub(crate) created: i64,
    pub(crate) started: i64,
    pub(crate) priority: i32,
    pub(crate) never_preempts: bool,
    pub(crate) terminating: bool,
    /// When its eviction or deletion was asked for, if that can still be told.
    pub(crate) evicted_at: Option<i64>,
    /// When its grace period ends.
    pub(crate) gone_by: Option<i64>,
    pub(crate) finished: bool,
    pub(crate) ready: bool,
    /// Empty for the default scheduler.
    pub(crate) scheduler: Text,
    /// Its `schedulerName` is ours.
    pub(crate) ours: bool,
    pub(crate) gated: bool,
    pub(crate) other_gates: bool,
    /// It asks for cards by the openb annotations.
    pub(crate) gpu_annotations: bool,
    pub(crate) steered_to: Option<Text>,
    pub(crate) nominated: Option<Text>,
    pub(crate) planned_as: Option<Text>,
    /// It has the gate from our admission policy, not from its template.
    pub(crate) gated_by_policy: bool,
    /// Its `pod-template-hash`.
    pub(crate) revision: Option<Text>,
    /// The value of [`marks::RELEASED_FROM`].
    pub(crate) released_from: Option<Text>,
    /// When a replacement in its service last failed to become ready.
    pub(crate) replacement_failed_at: Option<i64>,
    /// Someone has opted it out of moves for good.
    pub(crate) never_moves: bool,
    /// Its controller makes the rest of its group only once it has a node.
    pub(crate) goes_first: bool,
    /// The message of a false `PodScheduled` condition.
    pub(crate) refusal: Option<String>,
    /// A scheduler has tried it, and found no node.
    pub(crate) unschedulable: bool,
    pub(crate) generate_name: Option<String>,
    /// The uid of its controller.
    pub(crate) owner: Option<Text>,
    pub(crate) owner_kind: Text,
    pub(crate) owner_name: Text,
    pub(crate) lineage: Lineage,
    /// The whole object, kept until it is bound.
    pub(crate) json: Option<Box<RawValue>>,
}

type Strings<'a> = BTreeMap<Cow<'a, str>, Cow<'a, str>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata<'a> {
    namespace: Text,
    name: Text,
    uid: Text,
    resource_version: String,
    generate_name: Option<String>,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<String>,
    deletion_grace_period_seconds: Option<i64>,
    #[serde(borrow)]
    labels: Strings<'a>,
    #[serde(borrow)]
    annotations: Strings<'a>,
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    name: String,
    uid: Text,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    node_name: Option<Text>,
    scheduler_name: String,
    scheduling_gates: Vec<Gate>,
    priority: i32,
    preemption_policy: String,
}

#[derive(Deserialize)]
struct Gate {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    phase: String,
    start_time: Option<String>,
    nominated_node_name: Option<Text>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Condition {
    last_transition_time: Option<String>,
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

impl LivePod {
    pub(crate) fn parse(json: &RawValue) -> Result<Self, Error> {
        let Wire { metadata, spec, status } = read(json.get().as_bytes())?;
        let condition =
            |name, value| status.conditions.iter().find(|c| c.r#type == name && c.status == value);
        let annotation = |key: &str| metadata.annotations.get(key).map(|value| Text::from(&**value));
        let seconds = |time: &String| time.parse::<Timestamp>().map_or(0, Timestamp::as_second);
        // Cutting the grace period to nothing moves the deletion's own time.
        let grace = metadata.deletion_grace_period_seconds.filter(|&grace| grace > 0);
        let deleted_at = metadata
            .deletion_timestamp
            .as_ref()
            .zip(grace)
            .map(|(at, grace)| seconds(at).saturating_sub(grace));
        let disrupted_at =
            condition("DisruptionTarget", "True").and_then(|c| c.last_transition_time.as_ref());
        let owner = metadata.owner_references.iter().find(|owner| owner.controller);
        let node = spec.node_name.filter(|name| !name.is_empty());
        let created = metadata.creation_timestamp.as_ref().map_or(0, seconds);
        Ok(Self {
            assumed: None,
            created,
            started: status.start_time.as_ref().map_or(created, seconds),
            priority: spec.priority,
            never_preempts: spec.preemption_policy == "Never",
            gone_by: metadata.deletion_timestamp.as_ref().map(seconds),
            scheduler: if spec.scheduler_name == "default-scheduler" { "" } else { &spec.scheduler_name }
                .into(),
            nominated: status.nominated_node_name.clone().filter(|name| !name.is_empty()),
            gated_by_policy: annotation(marks::GATED_BY_POLICY).is_some(),
            revision: metadata.labels.get(marks::REVISION).map(|hash| Text::from(&**hash)),
            released_from: annotation(marks::RELEASED_FROM),
            replacement_failed_at: annotation(marks::REPLACEMENT_FAILED).map(|at| seconds(&at.to_string())),
            never_moves: annotation(marks::DO_NOT_MOVE).as_deref() == Some("true"),
            goes_first: goes_first(&metadata),
            owner_kind: owner.map_or("", |owner| &owner.kind).into(),
            owner_name: owner.map_or("", |owner| &owner.name).into(),
            terminating: metadata.deletion_timestamp.is_some(),
            evicted_at: disrupted_at.map(seconds).or(deleted_at),
            finished: matches!(&*status.phase, "Succeeded" | "Failed"),
            ready: condition("Ready", "True").is_some(),
            ours: spec.scheduler_name == SCHEDULER,
            gated: spec.scheduling_gates.iter().any(|gate| gate.name == GATE),
            other_gates: spec.scheduling_gates.iter().any(|gate| gate.name != GATE),

            gpu_annotations: annotation(OPENB_COUNT).is_some(),
            steered_to: annotation(STEERED_TO),
            planned_as: annotation(PLANNED_AS),
            refusal: condition("PodScheduled", "False").map(|condition| condition.message.clone()),
            unschedulable: condition("PodScheduled", "False").is_some_and(|c| c.reason == "Unschedulable"),
            owner: owner.map(|owner| owner.uid.clone()),
            lineage: lineage(&metadata, owner),
            json: node.is_none().then(|| json.to_owned()),
            node,
            key: (metadata.namespace, metadata.name),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generate_name: metadata.generate_name,
        })
    }

    pub(crate) fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", escaped(&self.key.0), escaped(&self.key.1))
    }

    /// The node that it is on, or on its way to.
    pub(crate) fn place(&self) -> Option<&Text> {
        self.node.as_ref().or(self.assumed.as_ref())
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.terminating && !self.finished
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.is_alive() && self.place().is_none()
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.ready && self.is_alive()
    }

    /// DaemonSet and mirror pods come with their node, and keep none in use.
    pub(crate) fn belongs_to_node(&self) -> bool {
        matches!(&*self.owner_kind, "DaemonSet" | "Node")
    }

    pub(crate) fn name(&self) -> String {
        format!("{}/{}", self.key.0, self.key.1)
    }

    /// The node that its own scheduler has been left to bind it to, until that says it cannot.
    pub(crate) fn handed_over_to(&self) -> Option<&Text> {
        self.steered_to.as_ref().filter(|_| !self.gated && !self.ours && !self.unschedulable)
    }
}

fn goes_first(metadata: &Metadata) -> bool {
    let value = |key: &str| metadata.labels.get(key).or(metadata.annotations.get(key)).map(|value| &**value);
    let leads = |exclusive, index| value(exclusive).is_some() && value(index) == Some("0");
    leads("alpha.jobset.sigs.k8s.io/exclusive-topology", "batch.kubernetes.io/job-completion-index")
        || leads("leaderworkerset.sigs.k8s.io/exclusive-topology", "leaderworkerset.sigs.k8s.io/worker-index")
        || value("spark-role") == Some("driver")
}

pub(crate) fn list_of<'a>(pods: impl Iterator<Item = &'a str>) -> Vec<u8> {
    format!(r#"{{"kind":"PodList","apiVersion":"v1","items":[{}]}}"#, pods.collect::<Vec<_>>().join(","))
        .into()
}

/// The pod as it will be once it is bound.
pub(crate) fn on_node(mut pod: Value, node: &str) -> String {
    pod["spec"]["nodeName"] = node.into();
    pod["spec"]["schedulingGates"] = Value::Array(Vec::new());
    pod.to_string()
}

/// A page of pods without those that wait in other namespaces. Those that are steered hold their room.
pub(crate) fn pending_only_in(namespace: &str, page: &[u8]) -> Result<Vec<u8>, Error> {
    let mut kept = Vec::new();
    for json in items::<&RawValue>(page)? {
        let pod = LivePod::parse(json)?;
        if pod.node.is_some() || &*pod.key.0 == namespace {
            kept.push(Cow::from(json.get()));
        } else if let Some(node) = pod.handed_over_to() {
            kept.push(on_node(read(json.get().as_bytes())?, node).into());
        }
    }
    Ok(list_of(kept.iter().map(|json| &**json)))
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    pub(crate) fn parsed(pod: &Value) -> LivePod {
        LivePod::parse(&serde_json::value::to_raw_value(pod).unwrap()).unwrap()
    }

    #[test]
    fn a_deletion_dates_from_when_it_was_asked_for() {
        let metadata = json!({"deletionTimestamp": "1970-01-01T00:01:40Z", "deletionGracePeriodSeconds": 30});
        assert_eq!(parsed(&json!({"metadata": metadata})).evicted_at, Some(70));
        let cut_short = json!({"deletionTimestamp": "1970-01-01T00:01:40Z", "deletionGracePeriodSeconds": 0});
        assert_eq!(parsed(&json!({"metadata": cut_short})).evicted_at, None);
        let evicted = [
            json!({"type": "DisruptionTarget", "status": "True", "lastTransitionTime": "1970-01-01T00:01:00Z"}),
        ];
        assert_eq!(
            parsed(&json!({"metadata": cut_short, "status": {"conditions": evicted}})).evicted_at,
            Some(60)
        );
    }
}
