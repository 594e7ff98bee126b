//! Reads a plan, ours or another program's.

use serde::Deserialize;
use stowage_solver::model::Text;

use super::document::namespace;
use super::{
    API_VERSION, AddedNode, Binding, Document, Eviction, KIND, Move, Settings, Summary, Unplaced, Warning,
    rows,
};
use crate::error::Problem;
use crate::json::{self, Place, Value};
use crate::{Error, Sheet, limits, source, yaml};

const NO_STEPS: &str = "this is not a plan: it has neither bindings nor moves";

/// Why some text is not a plan, with the line and column where there is one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    summary: Option<Summary>,
    #[serde(default)]
    settings: Settings,
    #[serde(default)]
    added_nodes: Vec<AddedNode>,
    #[serde(default)]
    evictions: Vec<Eviction>,
    #[serde(default)]
    moves: Vec<Move>,
    #[serde(default)]
    bindings: Vec<Binding>,
    #[serde(default)]
    unplaced: Vec<Unplaced>,
    #[serde(default)]
    warnings: Vec<Warning>,
}

/// A v1 Binding.
#[derive(Deserialize)]
struct Item {
    metadata: Reference,
    target: Reference,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(default)]
    name: Text,
    #[serde(default, deserialize_with = "namespace")]
    namespace: Text,
    uid: Option<Text>,
}

impl Document {
    /// Reads JSON, YAML or CSV. Only `bindings` or `moves` need be there; bare steps and v1 Bindings also do.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        read(text.trim_start_matches('\u{feff}')).map_err(|error| ParseError(error.to_string()))
    }
}

fn read(text: &str) -> Result<Document, Error> {
    if source::is_json(text) {
        let json = text.as_bytes();
        return read_json(json, false).map_err(|problem| Place::default().error("", json, problem));
    }
    if let Some(sheet) = Sheet::with_columns(text, &["pod", "node"]) {
        return rows::read(&sheet);
    }
    let json = yaml::to_json("", text, 0)?;
    read_json(&json, true).map_err(|problem| {
        let line = Place::end_of(&json[..problem.offset.min(json.len())]).line + 1;
        problem.in_file("").at(line, 0)
    })
}

fn read_json(json: &[u8], was_yaml: bool) -> Result<Document, Problem> {
    let mut documents = json::Document::each(json, limits::PLAN_VALUES).peekable();
    if documents.peek().is_none() {
        return Err(Problem::invalid(0, "this is not a plan: it is empty, or plain text"));
    }
    let (mut plan, mut is_first) = (Document::default(), true);
    while let Some(document) = documents.next().transpose()? {
        let root = document.root();
        if is_step(root) {
            add_step(root, &mut plan);
        } else if !is_first || documents.peek().is_some() {
            documents.next().transpose()?;
            let message = "this is not a plan: it has several documents that are not steps";
            return Err(Problem::invalid(root.offset(), message));
        } else if root.is_list() || (root.peek("items").is_list() && !has_steps(root)) {
            root.peek("items").or(root).items().for_each(|step| add_step(step, &mut plan));
        } else if let Some(whole) = read_whole(root, was_yaml, json.len())? {
            plan = whole;
        }
        document.check()?;
        is_first = false;
    }
    Ok(plan)
}

fn is_step(value: Value) -> bool {
    ["target", "node", "to"].iter().any(|key| value.peek(key).is_set()) && !has_steps(value)
}

fn has_steps(value: Value) -> bool {
    ["bindings", "moves", "evictions"].iter().any(|key| value.peek(key).is_set())
}

fn add_step(step: Value, plan: &mut Document) {
    if step.peek("target").is_set() {
        plan.bindings.extend(step.typed().map(Item::into_binding));
    } else if step.peek("to").is_set() {
        plan.moves.extend(step.typed());
    } else if step.peek("node").is_set() {
        plan.bindings.extend(step.typed());
    } else {
        step.fail("this is not a plan: expected a binding or a move");
    }
}

fn read_whole(root: Value, was_yaml: bool, end: usize) -> Result<Option<Document>, Problem> {
    let version = root.peek("apiVersion").lossy();
    if version.starts_with("stowage/") && version != API_VERSION {
        let message = format!("the plan is {version}, and this release reads {API_VERSION}");
        return Err(Problem::invalid(root.peek("apiVersion").offset(), message));
    }
    let is_ours = root.peek("kind").lossy() == KIND;
    // YAML that is cut off is mostly still YAML, but our own always has its warnings after the steps.
    let has = |key| root.peek(key).is_set();
    if was_yaml && is_ours && has("summary") && has("settings") && !has("warnings") {
        return Err(Problem::invalid(end, "the plan is cut off: `warnings` should follow the steps"));
    }
    if !has_steps(root) {
        let message =
            if is_ours { "the plan has neither bindings nor moves; it may be cut off" } else { NO_STEPS };
        return Err(Problem::invalid(root.offset(), message));
    }
    Ok(root.typed().map(Written::into_document))
}

impl Written {
    fn into_document(self) -> Document {
        let Self { summary, settings, added_nodes, evictions, moves, bindings, unplaced, warnings } = self;
        Document {
            summary,
            settings,
            added_nodes,
            evictions,
            moves,
            bindings,
            unplaced,
            warnings,
            ..Document::default()
        }
    }
}

impl Item {
    fn into_binding(self) -> Binding {
        let Self { metadata: pod, target: node } = self;
        let namespace = if pod.namespace.is_empty() { "default".into() } else { pod.namespace };
        Binding { namespace, pod: pod.name, uid: pod.uid, node: node.name, ..Binding::default() }
    }
}
