//! YuniKorn's state dumps and REST replies, from 1.2 on.
//!
//! Nodes, allocations and asks are rewritten as the Kubernetes objects that they stand for. What
//! Kubernetes has no object for is kept in three small records of our own.

use rustc_hash::FxHashMap;
use serde_json::{Map, json};
use stowage_solver::model::{Amounts, Text};

use super::context::amounts;
use super::groups::{self, Group};
use super::queues::marks::YUNIKORN_QUEUE;
use super::{Batch, Body, Context};
use crate::json::Value;
use crate::{ErrorKind, limits};

const ENDED: [&str; 5] = ["Completed", "Rejected", "Failed", "Expired", "Killed"];

/// What YuniKorn counts on a node.
pub(crate) struct NodeTotals {
    pub(crate) used: Amounts,
    /// What it believes to be left, which has been seen to be wrong.
    pub(crate) available: Option<Amounts>,
}

pub(crate) struct Application {
    pub(crate) queue: Option<Text>,
    pub(crate) gang: Option<Group>,
}

pub(super) fn node_totals(record: Value, _: &mut Context) -> Body {
    let available = record.get("available").if_set().map(amounts);
    Body::NodeTotals(Box::new(NodeTotals { used: amounts(record.get("used")), available }))
}

pub(super) fn application(record: Value, context: &mut Context) -> Body {
    let read = |group: Value| {
        (context.text(group.get("name")), group.get("count").count().unwrap_or(0), group.get("memory").int())
    };
    let gang = Some(Group::of_task_groups(record.get("groups").items().map(read)))
        .filter(|gang| !gang.roles.is_empty());
    Body::Application(Box::new(Application { queue: context.some_text(record.get("queue")), gang }))
}

/// Reads a dump or a reply, and says whether it was one.
pub(super) fn read(value: Value, context: &mut Context, batch: &mut Batch) -> bool {
    let cache = section(value, "rmDiagnostics").peek("cache");
    let by_name =
        |key| cache.peek(key).pairs().map(|(name, record)| (name.lossy().into_owned(), record)).collect();
    let mut dump = Dump { nodes: by_name("nodes"), pods: by_name("pods"), context, batch, found: false };
    dump.records(value);
    for key in ["nodes", "applications", "apps", "queues"] {
        dump.records(section(value, key));
    }
    // Before 1.7, other schedulers' pods are listed only here.
    for (key, pod) in cache.peek("pods").pairs().filter(|(_, pod)| !pod.peek("nodeName").lossy().is_empty()) {
        let key = key.lossy();
        let (namespace, name) = key.split_once('/').unwrap_or(("", &key));
        let mut object = cached_pod(pod);
        object["metadata"]["namespace"] = namespace.into();
        object["metadata"]["name"] = name.into();
        if dump.pods.contains_key(&*key) {
            dump.add(&object, pod);
        }
    }
    dump.found
}

/// Before 1.4 the top-level keys were capitalised.
fn section<'a>(dump: Value<'a>, name: &str) -> Value<'a> {
    dump.pairs()
        .find(|(key, _)| key.lossy().eq_ignore_ascii_case(name))
        .map_or(dump.peek(name), |(_, value)| value)
}

struct Dump<'a, 'b> {
    nodes: FxHashMap<String, Value<'a>>,
    /// By `namespace/name`. A pod leaves once it has been read as an allocation.
    pods: FxHashMap<String, Value<'a>>,
    context: &'b mut Context,
    batch: &'b mut Batch,
    found: bool,
}

impl Dump<'_, '_> {
    fn records(&mut self, value: Value) {
        if value.is_list() {
            value.elements().for_each(|record| self.records(record));
        } else if value.peek("nodesInfo").is_list() {
            self.records(value.peek("nodesInfo"));
        } else if value.peek("nodeID").is_set() {
            self.node(value);
        } else if value.peek("applicationID").is_set() {
            self.application(value);
        } else if value.peek("queuename").is_set() {
            self.queue(value, "");
        }
    }

    fn add(&mut self, object: &serde_json::Value, source: Value) {
        self.found = true;
        let (pods, objects) = (self.batch.pods.len(), self.batch.objects.len());
        if let Err(problem) = self.context.read_json(object, self.batch) {
            source.fail_as(problem.kind, &problem.message);
        }
        self.batch.pods[pods..].iter_mut().for_each(|pod| pod.secondhand = true);
        self.batch.objects[objects..].iter_mut().for_each(|object| object.secondhand = true);
    }

    fn node(&mut self, node: Value) {
        let name = node.get("nodeID").str();
        let is_label = |key: &str| key != "ready" && !key.starts_with("si.io/") && !key.starts_with("si/");
        let attributes = node.get("attributes");
        let mut labels: Map<_, _> = attributes
            .entries()
            .filter(|(key, _)| is_label(key))
            .map(|(key, value)| (key.into(), value.str().into()))
            .collect();
        labels.entry("kubernetes.io/hostname").or_insert((*name).into());
        let ready = if attributes.get("ready").str() == "false" { "False" } else { "True" };
        let mut object = json!({
            "kind": "Node",
            "metadata": { "name": name, "labels": labels },
            "spec": { "unschedulable": node.get("schedulable").boolean() == Some(false) },
            "status": { "allocatable": written(&resources(node.get("capacity"))), "conditions": [{ "type": "Ready", "status": ready }] },
        });
        if let Some(&cached) = self.nodes.get(&*name) {
            for (section, key) in [
                ("metadata", "labels"),
                ("metadata", "annotations"),
                ("spec", "taints"),
                ("status", "conditions"),
            ] {
                if let Some(value) = cached.get(key).if_set() {
                    object[section][key] = value.to_json();
                }
            }
        }
        self.add(&object, node);

        let mut used = Amounts::default();
        for (total, list) in [("allocated", "allocations"), ("occupied", "foreignAllocations")] {
            used.add(&recount(resources(node.get(total)), node.get(list)));
            node.get(list)
                .items()
                .for_each(|allocation| self.pod(allocation, Some(&name), allocation.get("applicationId")));
        }
        let available = node.get("available").if_set().map(|available| written(&resources(available)));
        self.add(&json!({ "kind": "YuniKornNode", "metadata": { "name": name }, "used": written(&used), "available": available }), node);
    }

    fn application(&mut self, application: Value) {
        self.found = true;
        if ENDED.contains(&&*application.get("applicationState").str()) {
            return;
        }
        let groups = application.get("placeholderData").items();
        // Once placeholders have timed out, the application is scheduled pod by pod.
        let is_gang = groups.clone().all(|group| group.get("timedout").count().unwrap_or(0) == 0);
        let describe = |group: Value| {
            let memory = resources(group.get("minResource")).get(Amounts::MEMORY);
            json!({ "name": group.get("taskGroupName").str(), "count": group.get("count").count(), "memory": memory })
        };
        let record = json!({
            "kind": "YuniKornApplication",
            "metadata": { "name": application.get("applicationID").str() },
            "queue": application.get("queueName").str(),
            "groups": groups.filter(|_| is_gang).map(describe).collect::<Vec<_>>(),
        });
        self.add(&record, application);
        for allocation in application.get("allocations").items() {
            self.pod(allocation, Some(&allocation.get("nodeId").str()), application.get("applicationID"));
        }
        for ask in application.get("requests").items() {
            self.pod(ask, None, application.get("applicationID"));
        }
    }

    /// An allocation on `node`, or else an ask.
    fn pod(&mut self, record: Value, node: Option<&str>, application: Value) {
        let (tags, key) =
            (record.get("allocationTags"), record.get("allocationKey").or(record.get("uuid")).str());
        let namespace = tags.label("kubernetes.io/meta/namespace").str();
        let name = tags.label("kubernetes.io/meta/podName").if_set().map_or(key.clone(), Value::str);
        let cache_key = format!("{namespace}/{name}");
        let cached =
            if node.is_some() { self.pods.remove(&cache_key) } else { self.pods.get(&cache_key).copied() };
        let mut pod = cached.map_or_else(|| tagged_pod(record), cached_pod);
        let mut requests = resources(record.get("resource"));
        requests.set(Amounts::PODS, 0);
        // The cache lacks init containers, so it gives only the limits.
        let mut size = written(&requests);
        let limits = cached
            .into_iter()
            .flat_map(|pod| pod.get("containers").items())
            .map(|c| c.path("resources.limits.memory"));
        let lowest = limits.filter_map(Value::quantity).min();
        size.entry(Amounts::MEMORY).or_insert(0.into());
        pod["spec"]["containers"] =
            json!([{ "resources": { "requests": size, "limits": { "memory": lowest } } }]);
        pod["spec"]["nodeName"] = node.into();
        pod["status"] = json!({ "phase": if node.is_some() { "Running" } else { "Pending" } });
        if let Some(required) = Some(record.get("requiredNodeId").str()).filter(|name| !name.is_empty()) {
            let term = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [required] }] });
            pod["spec"]["affinity"] = json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } } });
        }
        let placeholder = if record.get("placeholder").is_true() { "true" } else { "" };
        let marks = [
            (groups::APP_ID, application.str()),
            (groups::TASK_GROUP, record.get("taskGroupName").str()),
            (YUNIKORN_QUEUE[0], tags.label("kubernetes.io/label/queue").str()),
            (groups::PLACEHOLDER, placeholder.into()),
            (
                "kubernetes.io/config.mirror",
                if tags.get("foreign").str() == "static" { "true" } else { "" }.into(),
            ),
        ];
        for (key, value) in marks.into_iter().filter(|(_, value)| !value.is_empty()) {
            pod["metadata"]["annotations"][key] = value.into();
        }
        pod["metadata"]["namespace"] = namespace.into();
        let copies = if node.is_some() { 1 } else { record.get("pendingCount").count().unwrap_or(1) };
        if copies > limits::GROUPS || self.batch.pods.len() > limits::PODS {
            return record
                .fail_as(ErrorKind::Limit, &format!("an ask is limited to {} pods", limits::GROUPS));
        }
        for copy in 0..copies {
            let numbered = |text: &str| if copies > 1 { format!("{text}-{copy}") } else { text.to_owned() };
            pod["metadata"]["name"] = numbered(&name).into();
            pod["metadata"]["uid"] = numbered(&key).into();
            self.add(&pod, record);
        }
    }

    fn queue(&mut self, queue: Value, parent: &str) {
        let own = queue.get("queuename").str();
        let name =
            if parent.is_empty() || own.contains('.') { own.into() } else { format!("{parent}.{own}") };
        let most: Map<_, _> =
            numbers(queue.get("maxResource")).map(|(name, amount)| entry(&name, amount)).collect();
        let used = written(&resources(queue.get("allocatedResource")));
        self.add(
            &json!({ "kind": "YuniKornQueue", "metadata": { "name": name }, "most": most, "used": used, "status": queue.get("status").str() }),
            queue,
        );
        queue.get("children").items().for_each(|child| self.queue(child, &name));
    }
}

/// All that is known of a pod from its allocation or ask alone.
fn tagged_pod(record: Value) -> serde_json::Value {
    let tags = record.get("allocationTags").entries();
    let labels: Map<_, _> = tags
        .filter_map(|(key, value)| {
            Some((key.strip_prefix("kubernetes.io/label/")?.to_owned(), value.str().into()))
        })
        .collect();
    // Old versions write `<nil>` for no priority.
    let priority = record.get("priority").str().parse::<i32>().ok();
    json!({ "kind": "Pod", "metadata": { "labels": labels }, "spec": { "priority": priority } })
}

fn cached_pod(pod: Value) -> serde_json::Value {
    let copy = |keys: &[&str]| -> Map<_, _> {
        keys.iter().map(|&key| (key.to_owned(), pod.get(key).to_json())).collect()
    };
    let texts = |key| -> Map<_, _> {
        pod.get(key).entries().map(|(key, value)| (key.into(), value.str().into())).collect()
    };
    json!({
        "kind": "Pod",
        "metadata": { "uid": pod.get("uid").str(), "labels": texts("labels"), "annotations": texts("annotations") },
        "spec": copy(&["nodeName", "nodeSelector", "affinity", "tolerations", "priority", "priorityClassName", "containers"]),
        "status": { "phase": pod.get("status").peek("phase").lossy() },
    })
}

/// The larger of a total and the sum of its items. Whatever is there takes a slot.
fn recount(mut total: Amounts, items: Value) -> Amounts {
    let mut sum = Amounts::default();
    items.items().for_each(|item| sum.add(&resources(item.get("resource"))));
    let at_least = u64::from(total.iter().next().is_some());
    sum.set(Amounts::PODS, at_least.max(items.items().count() as u64));
    sum.iter().for_each(|(name, amount)| total.set(name, amount.max(total.get(name))));
    total
}

/// By Kubernetes' names. Overcommitted nodes report negative amounts, which read as zero.
fn numbers(mapping: Value) -> impl Iterator<Item = (String, u64)> {
    mapping.entries().take(limits::RESOURCES + 1).map(|(name, amount)| {
        let name = if name == "vcore" { Amounts::CPU } else { &name };
        (name.to_owned(), amount.int::<i64>().map_or(0, |amount| amount.max(0) as u64))
    })
}

fn resources(mapping: Value) -> Amounts {
    numbers(mapping).collect()
}

fn entry(name: &str, amount: u64) -> (String, serde_json::Value) {
    (name.to_owned(), if name == Amounts::CPU { format!("{amount}m").into() } else { amount.into() })
}

fn written(amounts: &Amounts) -> Map<String, serde_json::Value> {
    amounts.iter().map(|(name, amount)| entry(name, amount)).collect()
}
