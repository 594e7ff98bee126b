//! Workload kinds that are described by data: the shipped ones, and those of `--kinds`.

mod expand;
mod reference;

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::pod::TEMPLATE;
use super::{Kind, kinds, storage, workloads};
use crate::error::quoted;
use crate::json::{Document, Keep, keep};
use crate::{Error, yaml};
use reference::Needs;

const POD_SET: Keep = keep! { role, replicas, times, minor, template: TEMPLATE, claims: storage::CLAIM };

/// Only a test can fail to read them, and it does so with the cause.
pub(super) static SHIPPED: LazyLock<Kinds> =
    LazyLock::new(|| Kinds::parse("", include_str!("shipped.yaml")).unwrap_or_default());

/// Further workload kinds, for [`ReadOptions`](crate::ReadOptions).
#[derive(Clone, Copy, Default)]
pub struct Kinds(pub(super) &'static [Kind]);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Row {
    kind: String,
    group: String,
    plural: Option<String>,
    name_label: Option<String>,
    parent: Option<Parent>,
    like: Option<Like>,
    #[serde(default)]
    wraps: Value,
    #[serde(default)]
    pods: Value,
    #[serde(default)]
    unknown: Value,
}

/// An object of the same API group and namespace, which `$parent` stands for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parent {
    kind: String,
    name: Value,
}

/// A kind that is read by code, and where its spec is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Like {
    kind: String,
    spec: Value,
}

impl Kinds {
    /// Reads a YAML or JSON list of rows. `name` is for messages. The rows last as long as the process.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let json = yaml::to_json(name, text, 0)?;
        if !json.trim_ascii_start().starts_with(b"[") {
            return Err(Error::invalid(name, "expected a list of kinds, each starting with `- kind:`"));
        }
        let document = Document::parse(&json).map_err(|problem| problem.in_file(name))?;
        let fault = |at: usize, cause: String| Error::invalid(name, format!("row {}: {cause}", at + 1));
        let read = |(at, row): (usize, crate::json::Value)| {
            let row: Row =
                serde_json::from_value(row.to_json()).map_err(|error| fault(at, error.to_string()))?;
            let needs = row.needs().map_err(|cause| fault(at, format!("{}: {cause}", row.kind)))?;
            Ok((&*Box::leak(Box::new(row)), needs))
        };
        let rows: Vec<(&'static Row, Needs)> =
            document.root().items().enumerate().map(read).collect::<Result<_, Error>>()?;
        let kind = |&(row, ref needs): &(&'static Row, Needs)| {
            let is_parent = |path: &[String]| path.first().is_some_and(|key| key == "parent");
            let own =
                needs.0.iter().filter(|(path, _)| !is_parent(path)).map(|(path, keep)| (&path[..], keep));
            let children = rows.iter().filter(|(child, _)| child.is_child_of(row));
            let lent = children.flat_map(|(_, needs)| &needs.0).filter(|(path, _)| is_parent(path));
            let needed = own.chain(lent.map(|(path, keep)| (&path[1..], keep)));
            let keep = Keep::union(needed.map(|(path, keep)| keep.under(path)).chain([workloads::ENVELOPE]));
            let labels = row.name_label.as_deref().into_iter().collect::<Vec<_>>().leak();
            Kind::described(&row.group, &row.kind, keep, row).named_by(labels)
        };
        Ok(Self(rows.iter().map(kind).collect::<Vec<_>>().leak()))
    }

    /// Of rows for one kind, the last counts.
    pub(super) fn find(self, group: Option<&str>, name: &str) -> Option<&'static Kind> {
        let is_meant = |kind: &&Kind| match group {
            Some(group) => kind.group == group,
            None => kinds::coded().all(|coded| coded.name != name),
        };
        self.0.iter().filter(|kind| kind.name == name).rfind(is_meant)
    }

    /// These and the built-in kinds that run pods, or say how a workload does.
    pub fn workloads(self) -> Vec<WorkloadKind> {
        let is_current = |&kind: &&Kind| {
            self.find(Some(kind.group), kind.name).is_none_or(|last| std::ptr::eq(last, kind))
        };
        let wanted = kinds::kinds()
            .chain(self.0)
            .filter(is_current)
            .filter(|kind| kind.is_for_workloads && kind.name != "Pod");
        let describe = |kind: &'static Kind| WorkloadKind {
            name: kind.name,
            group: kind.group,
            plural: kind.plural(),
            by_operator: kind.by_operator,
            name_labels: kind.name_labels,
            role_label: kind.role_label,
        };
        wanted.map(describe).collect()
    }
}

/// What reading a live cluster needs to know of a kind.
#[derive(Clone, Debug)]
pub struct WorkloadKind {
    pub name: &'static str,
    pub group: &'static str,
    pub plural: String,
    pub by_operator: bool,
    pub name_labels: &'static [&'static str],
    pub role_label: Option<&'static str>,
}

impl Row {
    pub(super) fn likeness(&self) -> Option<&'static Kind> {
        self.like.as_ref()?.kind()
    }

    pub(super) fn plural(&self) -> Option<&str> {
        self.plural.as_deref()
    }

    fn is_child_of(&self, other: &Self) -> bool {
        self.group == other.group && self.parent.as_ref().is_some_and(|parent| parent.kind == other.kind)
    }

    fn needs(&self) -> Result<Needs, String> {
        if kinds::coded().any(|kind| (kind.group, kind.name) == (&self.group, &self.kind)) {
            return Err("it is built in, and cannot be described again".into());
        }
        if [self.like.is_some(), !self.wraps.is_null(), !self.pods.is_null()]
            .iter()
            .filter(|&&set| set)
            .count()
            != 1
        {
            return Err(
                "give one of `pods`, `like` and `wraps`; for a kind that runs nothing, `pods: []`".into()
            );
        }
        if [&self.pods, &self.unknown].iter().any(|list| !list.is_null() && !list.is_array()) {
            return Err("`pods` and `unknown` are lists".into());
        }
        let mut needs = Needs::default();
        needs.add(&self.pods, POD_SET)?;
        needs.add(&self.unknown, keep! { say })?;
        if !self.wraps.is_null() {
            let wrappable = kinds::coded().filter(|kind| kind.is_wrappable()).map(|kind| kind.keep);
            needs.add(
                &self.wraps,
                Keep::union(wrappable.chain([keep! { apiVersion, kind, metadata { name } }])),
            )?;
        }
        if let Some(parent) = &self.parent {
            needs.add(&parent.name, Keep::All)?;
        }
        if let Some(like) = &self.like {
            let spec = like.kind().and_then(|kind| kind.keep.of_field("spec"));
            needs.add(
                &like.spec,
                spec.ok_or_else(|| format!("{} is not a built-in workload", quoted(&like.kind)))?,
            )?;
        }
        Ok(needs)
    }
}

impl Like {
    fn kind(&self) -> Option<&'static Kind> {
        kinds::coded().find(|kind| kind.is_workload && kind.is_called(&self.kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_rows_are_valid() {
        let kinds = Kinds::parse("shipped.yaml", include_str!("shipped.yaml")).unwrap();
        assert!(kinds.0.iter().any(|kind| kind.name == "KafkaNodePool"));
    }
}
