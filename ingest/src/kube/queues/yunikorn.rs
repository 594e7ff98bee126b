//! YuniKorn's queues: in its configuration, in a dump, and as namespaces ask for them.

use stowage_solver::model::{Amounts, Text};

use super::trees::limits;
use super::{Limits, Queue, System};
use crate::json::{Keep, Value, keep};
use crate::kube::context::amounts;
use crate::kube::{Body, Context};
use crate::{quantity, yaml};

const FILE: &str = "queues.yaml";
const QUOTA: &str = "yunikorn.apache.org/namespace.quota";
const MAX_CPU: &str = "yunikorn.apache.org/namespace.max.cpu";
const MAX_MEMORY: &str = "yunikorn.apache.org/namespace.max.memory";
const PARENT: &str = "yunikorn.apache.org/parentqueue";

pub(in crate::kube) const CONFIG_NAME: &str = "yunikorn-configs";
pub(in crate::kube) const CONFIG: Keep = keep! { data: Keep::Keys(&[&[FILE]]) };
pub(in crate::kube) const NAMESPACE_ANNOTATIONS: &[&str] = &[QUOTA, MAX_CPU, MAX_MEMORY, PARENT];

#[derive(Default)]
pub(crate) struct Config {
    /// By full name, each with the limits of the queues that are made below it.
    pub(crate) queues: Vec<(Text, Queue, Limits)>,
    pub(crate) rules: Vec<PlacementRule>,
}

pub(crate) struct PlacementRule {
    /// From the queue's own name up to the rule's last parent.
    pub(crate) parts: Vec<NamePart>,
    /// The queue is made if it does not exist.
    pub(crate) creates: bool,
}

pub(crate) enum NamePart {
    Provided,
    Namespace,
    NamespaceParent,
    Fixed(Text),
    /// It goes by who submits, which no object says.
    Unknown,
}

/// What a namespace asks of the queue that is made for it.
pub(crate) struct NamespaceQueue {
    pub(crate) parent: Option<Text>,
    pub(crate) most: Limits,
}

pub(in crate::kube) fn of_namespace(annotations: Value, context: &mut Context) -> NamespaceQueue {
    // YuniKorn ignores what it cannot read here.
    let listed = context.parse_json(annotations.label(QUOTA).lossy().as_bytes(), limits).ok();
    let single =
        [(Amounts::CPU, MAX_CPU), (Amounts::MEMORY, MAX_MEMORY)].into_iter().filter_map(|(name, key)| {
            Some((name.into(), quantity::parse_quantity(name, &annotations.label(key).str()).ok()?))
        });
    NamespaceQueue {
        parent: context.some_text(annotations.label(PARENT)),
        most: listed.unwrap_or_else(|| single.collect()),
    }
}

/// A queue of a dump.
pub(in crate::kube) fn dumped(record: Value, context: &mut Context) -> Body {
    Body::Queue(Box::new(Queue {
        used: amounts(record.get("used")),
        closed: context.some_text(record.get("status")).filter(|status| **status != *"Active"),
        ..Queue::new(System::YuniKorn, None, limits(record.get("most"), context))
    }))
}

pub(in crate::kube) fn config(object: Value, context: &mut Context) -> Body {
    let (file, mut config) = (object.get("data").label(FILE), Config::default());
    let json = yaml::to_json(FILE, &file.str(), 0).map_err(|error| file.fail(error.to_string()));
    if let Some(json) = json.ok().filter(|json| !json.trim_ascii().is_empty()) {
        file.with_json(&json, |root| {
            let Some(partition) = root.get("partitions").items().next() else { return };
            config.rules = partition.get("placementrules").items().map(|it| rule(it, context)).collect();
            partition.get("queues").items().for_each(|queue| add(queue, "root", &mut config, context));
        });
    }
    Body::YuniKornConfig(Box::new(config))
}

fn add(queue: Value, parent: &str, config: &mut Config, context: &mut Context) {
    let own = queue.get("name").str().to_lowercase();
    let name = if (parent, &*own) == ("root", "root") { own } else { format!("{parent}.{own}") };
    let [most, deserved, of_children] =
        ["resources.max", "resources.guaranteed", "childtemplate.resources.max"]
            .map(|path| resources(queue.path(path), context));
    config.queues.push((
        (*name).into(),
        Queue { deserved, ..Queue::new(System::YuniKorn, None, most) },
        of_children,
    ));
    queue.get("queues").items().for_each(|child| add(child, &name, config, context));
}

fn resources(list: Value, context: &mut Context) -> Limits {
    let each = crate::kube::context::quantities(list).map(|(name, millis)| {
        let name = if name == "vcore" { Amounts::CPU } else { &name };
        (context.intern(name), quantity::amount(name, millis))
    });
    each.collect()
}

fn rule(rule: Value, context: &mut Context) -> PlacementRule {
    let part = |rule: Value| match (&*rule.get("name").str().to_lowercase(), &*rule.get("value").str()) {
        ("provided", _) => NamePart::Provided,
        ("tag", "namespace") => NamePart::Namespace,
        ("tag", "namespace.parentqueue") => NamePart::NamespaceParent,
        ("fixed", name) if !rule.get("filter").is_set() => NamePart::Fixed(context.intern(name)),
        _ => NamePart::Unknown,
    };
    let lineage = std::iter::successors(Some(rule), |rule| rule.get("parent").if_set());
    PlacementRule { parts: lineage.map(part).collect(), creates: rule.get("create").is_true() }
}
