//! Decides what an object is.

use std::borrow::Cow;

use super::{Batch, Context, Note, idle, kinds, lint, pod, queues, yunikorn};
use crate::build::CLUSTER_INFO_DUMP;
use crate::error::Problem;
use crate::json::Value;
use crate::keys::UNKNOWN_KIND;

/// What a list says of items that do not name their own kind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ListType {
    version: String,
    kind: String,
}

impl ListType {
    pub(crate) const UNKNOWN: Self = Self { version: String::new(), kind: String::new() };

    pub(crate) fn of(list: Value) -> Self {
        match list.peek("kind").lossy().strip_suffix("List") {
            None | Some("") => Self::UNKNOWN,
            Some(kind) => Self { version: list.peek("apiVersion").lossy().into(), kind: kind.to_owned() },
        }
    }
}

impl Context {
    /// Reads a document, or an item of `list`.
    pub(crate) fn read(&mut self, value: Value, list: Option<&ListType>, batch: &mut Batch) {
        if value.is_list() {
            return value.items().for_each(|item| self.read(item, Some(&ListType::UNKNOWN), batch));
        }
        if !value.is_mapping() {
            if value.is_set() && list.is_some_and(|list| !list.kind.is_empty()) {
                value.fail("expected an object");
            }
            return;
        }
        let (mut version, mut kind) = (value.peek("apiVersion").lossy(), value.peek("kind").lossy());
        let items = value.peek("items");
        if items.is_list() || (kind.ends_with("List") && !value.peek("spec").is_set()) {
            self.read_list_metadata(value.peek("metadata"), batch);
            let list = ListType::of(value);
            // Hardly anything else asks for these, and it asks in every namespace.
            if list.kind == "ReplicationController" {
                batch.came_from(CLUSTER_INFO_DUMP);
            }
            return items.items().for_each(|item| self.read(item, Some(&list), batch));
        }
        if let Some(list) = list.filter(|_| kind.is_empty()) {
            (version, kind) = (Cow::from(&list.version), Cow::from(&list.kind));
        }
        if kind.is_empty() {
            return self.read_kindless(value, list.is_some(), batch);
        }
        let group = (!version.is_empty()).then(|| version.split_once('/').map_or("", |(group, _)| group));
        self.read_as(group, &kind, value, list.is_some(), batch);
    }

    /// Reads an object that stands for a row of a table, or for another system's record.
    pub(crate) fn read_json(&mut self, object: &serde_json::Value, batch: &mut Batch) -> Result<(), Problem> {
        self.parse_json(object.to_string().as_bytes(), |value, context| context.read(value, None, batch))
    }

    pub(crate) fn read_list_metadata(&mut self, metadata: Value, batch: &mut Batch) {
        batch.recognised = true;
        if !metadata.peek("continue").lossy().is_empty() {
            let message =
                "a list is only one page of a longer one; pods on other pages read as free capacity";
            batch.notes.push(Note::new("partial-dump", message));
        }
    }

    fn read_as(&mut self, group: Option<&str>, name: &str, value: Value, listed: bool, batch: &mut Batch) {
        batch.recognised = true;
        let is_pod = name == "Pod" && group.is_none_or(str::is_empty);
        let known = if is_pod { Some(&kinds::UNNAMED_POD) } else { self.kind(group, name) };
        let is_wanted = || value.peek("metadata").peek("name").lossy() == queues::yunikorn::CONFIG_NAME;
        let known = known.filter(|kind| kind.name != kinds::CONFIG_MAP || is_wanted());
        let Some(kind) = known else { return self.skip(group, name, value, listed, batch) };
        let metadata = value.get("metadata");
        self.enter(&metadata.get("namespace").str());
        let own_name = match kind.name {
            kinds::KUBELET_CONFIG => Cow::Owned(self.file.to_string()),
            kinds::KUBELET_SUMMARY => value.path("node.nodeName").str(),
            _ => metadata.get("name").str(),
        };
        if own_name.is_empty() && metadata.get("generateName").str().is_empty() {
            return value.fail(format!("a {name} has no metadata.name"));
        }
        // Nobody types a list of pods, and it may be very long.
        let is_from_program = (is_pod && listed) || metadata.get("uid").is_set();
        if !is_from_program && !name.starts_with("PersistentVolume") {
            batch.notes.extend(lint::notes(name, &own_name, value));
        }
        if is_pod && !own_name.is_empty() {
            return batch.pods.push(pod::entry(&own_name, value, self));
        }
        let mut object = self.object(kind, &own_name, value);
        object.listed = listed;
        batch.objects.push(object);
    }

    fn skip(&mut self, group: Option<&str>, kind: &str, value: Value, listed: bool, batch: &mut Batch) {
        if kind == "Status" && value.peek("status").lossy() == "Failure" {
            let cause = crate::error::quoted(&value.peek("message").lossy());
            value.fail(format!("this is the API server's refusal, not data: {cause}"));
        }
        if let Some(meant) = kinds::misspelt(group.unwrap_or_default(), kind) {
            value.peek("kind").fail(format!("write `{meant}`, as Kubernetes would refuse this spelling"));
        }
        let metadata = value.peek("metadata");
        let is_stored = ["uid", "resourceVersion"].iter().any(|key| !metadata.peek(key).lossy().is_empty());
        // What a stored object runs is among the pods, unless it was fetched by itself to be changed.
        let is_fetched = || {
            !listed && value.pairs().any(|(key, field)| key.lossy() != "status" && holds_containers(field))
        };
        if (!is_stored || is_fetched()) && !idle::is_idle(group, kind) {
            let group = group.filter(|group| !group.is_empty()).map(|group| format!(".{group}"));
            let name = metadata.peek("name").or(metadata.peek("generateName")).lossy();
            let subject = format!("{kind}{} {name}", group.unwrap_or_default());
            batch
                .notes
                .push(Note { unless_dumped: is_stored, ..Note::new(UNKNOWN_KIND, subject.trim_end()) });
        }
    }

    fn read_kindless(&mut self, value: Value, listed: bool, batch: &mut Batch) {
        let has = |path: &str| path.split('.').fold(value, Value::peek).is_set();
        let signs = [
            ("node.nodeName", kinds::KUBELET_SUMMARY),
            ("spec.containers", "Pod"),
            ("status.allocatable", "Node"),
            ("status.nodeInfo", "Node"),
            ("usage.memory", "NodeMetrics"),
            ("spec.capacity.storage", "PersistentVolume"),
            ("spec.accessModes", "PersistentVolumeClaim"),
            ("provisioner", "StorageClass"),
            ("status.disruptionsAllowed", "PodDisruptionBudget"),
        ];
        let shaped = signs
            .iter()
            .find(|&&(path, kind)| has(path) && (has("metadata") || kind == kinds::KUBELET_SUMMARY));
        if let Some((_, kind)) = shaped {
            self.read_as(None, kind, value, listed, batch);
        } else if has("metadata.name") && has("containers") {
            self.read_as(None, "PodMetrics", value, listed, batch);
        } else if has("kubeletconfig") {
            self.read_as(None, kinds::KUBELET_CONFIG, value.peek("kubeletconfig"), listed, batch);
        } else if has("object.kind") && has("type") {
            // An event of `kubectl get --watch --output-watch-events`.
            self.read_watch_event(value, batch);
        } else if yunikorn::read(value, self, batch) {
            batch.recognised = true;
        } else if has("metadata.name") && !has("metadata.uid") {
            let name = value.peek("metadata").peek("name").lossy();
            batch.notes.push(Note::new(UNKNOWN_KIND, format!("{name}, which has no `kind`")));
        }
    }

    fn read_watch_event(&mut self, event: Value, batch: &mut Batch) {
        let known = batch.pods.len();
        self.read(event.peek("object"), Some(&ListType::UNKNOWN), batch);
        if event.peek("type").lossy() == "DELETED" {
            batch.pods[known..].iter_mut().for_each(|pod| pod.stage = super::Stage::Finished);
        }
    }
}

fn holds_containers(value: Value) -> bool {
    let is_container = |item: Value| item.peek("image").is_set() || item.peek("resources").is_set();
    value.peek("containers").elements().any(is_container)
        || value.peek("container").peek("image").raw().starts_with(b"\"")
        || value.elements().chain(value.pairs().map(|(_, field)| field)).any(holds_containers)
}
