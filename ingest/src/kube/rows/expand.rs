//! Makes a workload of an object, as its row says.

use serde_json::{Value as Json, json};

use super::Row;
use super::reference::Scope;
use crate::json::{Document, Value};
use crate::kube::workloads::template::overlay;
use crate::kube::workloads::{Minimum, PodSet, Related, Workload, count};
use crate::kube::{Context, Kind, Object, idle, storage};

impl Row {
    pub(in crate::kube) fn expand(
        &self,
        object: Value,
        related: &Related,
        context: &mut Context,
    ) -> Workload {
        let own = object.to_json();
        let alone = Scope { object: &own, parent: &Json::Null, has_children: false, item: &Json::Null };
        let parent = self.parent.as_ref().and_then(|parent| {
            related.find(&parent.kind, &context.namespace, alone.fill(&parent.name)?.as_str()?)
        });
        let names_this = |child: &Object| {
            let parent = child.kind.row().filter(|row| row.is_child_of(self))?.parent.as_ref()?;
            Some(Scope { object: &json_of(child), ..alone }.fill(&parent.name)? == own["metadata"]["name"])
        };
        let has_children =
            related.in_namespace(&context.namespace).any(|child| names_this(child) == Some(true));
        let scope = Scope { parent: &parent.map(json_of).unwrap_or_default(), has_children, ..alone };
        let fill = |written: &Json| {
            scope.fill(written).unwrap_or_else(|| {
                object.fail_as(crate::ErrorKind::Limit, "its kind repeats too many elements with `each`");
                Json::Null
            })
        };

        let mut workload = match &self.like {
            Some(like) => {
                let inner = json!({ "metadata": own["metadata"], "spec": fill(&like.spec) });
                like.kind()
                    .and_then(|kind| inner_workload(kind, &inner, object, related, context))
                    .unwrap_or_default()
            }
            None if self.pods.is_null() => wrapped(&fill(&self.wraps), object, related, context),
            None => listed(fill(&self.pods), object, context),
        };
        let unknown = fill(&self.unknown);
        elements(&unknown).filter_map(|entry| entry["say"].as_str()).for_each(|cause| workload.doubt(cause));
        if let Some(parent) = self.parent.as_ref().filter(|_| parent.is_none()) {
            workload.doubt(format!("its {} is not in the input", parent.kind));
        }
        workload.may_be_empty = self.pods.as_array().is_some_and(Vec::is_empty) || has_children;
        workload
    }
}

fn json_of(object: &Object) -> Json {
    Document::parse(&object.json).map(|document| document.root().to_json()).unwrap_or_default()
}

/// The elements of a list, or the one value that stands for a list of it.
fn elements(value: &Json) -> impl Iterator<Item = &Json> {
    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    all.iter().filter(|element| !element.is_null())
}

fn inner_workload(
    kind: &Kind,
    inner: &Json,
    outer: Value,
    related: &Related,
    context: &mut Context,
) -> Option<Workload> {
    outer.with_json(inner.to_string().as_bytes(), |inner| kind.expand(inner, related, context)).flatten()
}

fn listed(mut sets: Json, object: Value, context: &mut Context) -> Workload {
    for set in sets.as_array_mut().into_iter().flatten().filter(|set| set.is_object()) {
        let mut template = json!({});
        elements(&set["template"]).for_each(|layer| overlay(&mut template, layer.clone()));
        set["template"] = template;
        // A reference may stand for a list of claims.
        set["claims"] = elements(&set["claims"]).flat_map(elements).cloned().collect();
    }
    let mut read = |set: Value| {
        let pods = count(set.get("replicas"), 1).saturating_mul(count(set.get("times"), 1));
        let role = set.get("role").if_set().map(Value::str);
        let claims = set.get("claims").items().map(|claim| storage::claim_template(claim, context));
        let claims = claims.filter(|claim| claim.request.bytes > 0).enumerate().map(|(at, mut claim)| {
            claim.request.modes.read_write_once |= claim.request.modes == Default::default();
            (format!("claim-{at}").into(), claim)
        });
        let claims = claims.collect();
        let minor = set.get("minor").is_true();
        PodSet { claims, minor, ..PodSet::new(role.as_deref(), set.get("template"), pods, context) }
    };
    let sets = object.with_json(sets.to_string().as_bytes(), |sets| sets.items().map(&mut read).collect());
    // Operators' pods are admitted one by one.
    Workload { gang: None, ..Workload::new(object, sets.unwrap_or_default(), context) }
}

/// Objects that are created together.
fn wrapped(objects: &Json, outer: Value, related: &Related, context: &mut Context) -> Workload {
    let (mut sets, mut doubts) = (Vec::new(), Vec::new());
    for inner in elements(objects) {
        let group = inner["apiVersion"]
            .as_str()
            .map(|version| version.split_once('/').map_or("", |(group, _)| group));
        let name = inner["kind"].as_str().unwrap_or_default();
        let kind = context.kind(group, name);
        let wrappable = kind.filter(|kind| kind.is_wrappable());
        let Some(workload) = wrappable.and_then(|kind| inner_workload(kind, inner, outer, related, context))
        else {
            let may_run = kind.map_or_else(|| !idle::is_idle(group, name), |kind| kind.is_workload);
            doubts.extend(may_run.then(|| format!("it holds a {name}, which is not planned there")));
            continue;
        };
        doubts.extend(workload.doubts.into_iter().map(|(_, cause)| cause));
        let own_name = inner["metadata"]["name"].as_str().unwrap_or(name).to_lowercase();
        sets.extend(workload.sets.into_iter().chain(workload.later_sets).map(|set| {
            let role =
                set.role.as_ref().map_or_else(|| own_name.clone(), |role| format!("{own_name}-{role}"));
            PodSet { role: Some(role.into()), stages: 0..u32::MAX, ..set }
        }));
    }
    let mut workload = Workload::new(outer, sets, context);
    workload.gang = workload.gang.map(|_| Minimum::All);
    doubts.into_iter().for_each(|cause| workload.doubt(cause));
    workload
}
