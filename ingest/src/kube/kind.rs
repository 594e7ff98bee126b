//! What is known of one kind of object.

use super::rows::Row;
use super::workloads::{Related, Workload};
use super::{Body, Context, kinds};
use crate::json::{Keep, Value};

pub(crate) struct Kind {
    pub(crate) group: &'static str,
    pub(crate) name: &'static str,
    pub(super) namespaced: bool,
    pub(crate) keep: Keep,
    reading: Reading,
    /// It runs pods.
    pub(crate) is_workload: bool,
    /// It runs pods, or says how a workload does.
    pub(crate) is_for_workloads: bool,
    /// Its operator makes up the pods, and adds what the object does not show.
    pub(crate) by_operator: bool,
    /// By these labels its pods name it, which holds even if the objects between are missing.
    pub(crate) name_labels: &'static [&'static str],
    pub(crate) role_label: Option<&'static str>,
}

type Parse = fn(Value, &mut Context) -> Body;
type Expand = fn(Value, &Related, &mut Context) -> Workload;

#[derive(Clone, Copy)]
enum Reading {
    Alone(Parse),
    /// With the objects that it names.
    Joined(Expand),
    Described(&'static Row),
}

const fn new(group: &'static str, name: &'static str, keep: Keep, reading: Reading) -> Kind {
    Kind {
        group,
        name,
        namespaced: true,
        keep,
        reading,
        is_workload: false,
        is_for_workloads: false,
        by_operator: false,
        name_labels: &[],
        role_label: None,
    }
}

pub(super) const fn namespaced(group: &'static str, name: &'static str, keep: Keep, parse: Parse) -> Kind {
    new(group, name, keep, Reading::Alone(parse))
}

pub(super) const fn global(group: &'static str, name: &'static str, keep: Keep, parse: Parse) -> Kind {
    Kind { namespaced: false, ..namespaced(group, name, keep, parse) }
}

pub(super) const fn workload(group: &'static str, name: &'static str, keep: Keep, parse: Parse) -> Kind {
    namespaced(group, name, keep, parse).running_pods()
}

pub(super) const fn joined(group: &'static str, name: &'static str, keep: Keep, expand: Expand) -> Kind {
    new(group, name, keep, Reading::Joined(expand)).running_pods()
}

pub(super) fn reference(_: Value, _: &mut Context) -> Body {
    Body::Reference
}

impl Kind {
    pub(super) const fn described(
        group: &'static str,
        name: &'static str,
        keep: Keep,
        row: &'static Row,
    ) -> Self {
        new(group, name, keep, Reading::Described(row)).running_pods().of_operator()
    }

    const fn running_pods(self) -> Self {
        Self { is_workload: true, ..self.for_workloads() }
    }

    pub(super) const fn for_workloads(self) -> Self {
        Self { is_for_workloads: true, ..self }
    }

    pub(super) const fn of_operator(self) -> Self {
        Self { by_operator: true, ..self }
    }

    pub(super) const fn named_by(self, name_labels: &'static [&'static str]) -> Self {
        Self { name_labels, ..self }
    }

    pub(super) const fn roles_by(self, label: &'static str) -> Self {
        Self { role_label: Some(label), ..self }
    }

    pub(super) fn read(&self, object: Value, context: &mut Context) -> Body {
        if let Reading::Alone(parse) = self.reading {
            return parse(object, context);
        }
        let metadata = object.get("metadata");
        let stored = !metadata.get("uid").str().is_empty();
        if !stored {
            // Only now does a fault in it have a line.
            self.expand(object, &Related::default(), context);
        }
        Body::Joined { stored, name_prefix: context.some_text(metadata.get("generateName")) }
    }

    pub(crate) fn expand(&self, object: Value, related: &Related, context: &mut Context) -> Option<Workload> {
        match self.reading {
            Reading::Alone(parse) => match parse(object, context) {
                Body::Workload(workload) => Some(*workload),
                _ => None,
            },
            Reading::Joined(expand) => Some(expand(object, related, context)),
            Reading::Described(row) => Some(row.expand(object, related, context)),
        }
    }

    pub(super) fn row(&self) -> Option<&'static Row> {
        if let Reading::Described(row) = self.reading { Some(row) } else { None }
    }

    /// The kind whose pods its own are like.
    pub(crate) fn likeness(&self) -> &Self {
        self.row().and_then(Row::likeness).unwrap_or(self)
    }

    /// Whether it can be planned as a part of another object.
    pub(super) fn is_wrappable(&self) -> bool {
        self.is_workload && self.row().is_none() && self.name != "DaemonSet"
    }

    /// By `Kind` or `Kind.group`.
    pub(super) fn is_called(&self, name: &str) -> bool {
        name.split_once('.').map_or(self.name == name, |both| both == (self.name, self.group))
    }

    /// Its name in the API's paths, in RBAC and in quotas.
    pub(crate) fn plural(&self) -> String {
        let name = self.name.to_lowercase();
        match (self.row().and_then(Row::plural), name.strip_suffix('y')) {
            (Some(plural), _) => plural.to_owned(),
            (_, Some(stem)) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if name.ends_with(['s', 'x']) => name + "es",
            _ => name + "s",
        }
    }
}

impl Context {
    /// The user's rows come before the shipped ones.
    pub(crate) fn kind(&self, group: Option<&str>, name: &str) -> Option<&'static Kind> {
        self.kinds.find(group, name).or_else(|| kinds::kind(group, name))
    }
}
