//! Reads a plan, ours or another program's.

use serde::Deserialize;
use stowage_solver::model::Text;

use super::document::{namespace, null_as_default};
use super::{
    API_VERSION, AddedNode, Binding, Document, Eviction, KIND, Move, Settings, Summary, Unplaced, Warning,
    lenient,
};

/// Why some text is not a plan, with the line and column where there is one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// A plan, or a List of v1 Bindings.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a plan")]
struct Written {
    api_version: Option<String>,
    kind: Option<String>,
    summary: Option<Summary>,
    settings: Option<Settings>,
    #[serde(default, deserialize_with = "null_as_default")]
    added_nodes: Vec<AddedNode>,
    evictions: Option<Vec<Eviction>>,
    moves: Option<Vec<Move>>,
    bindings: Option<Vec<Binding>>,
    #[serde(default, deserialize_with = "null_as_default")]
    unplaced: Vec<Unplaced>,
    warnings: Option<Vec<Warning>>,
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Option<Reference>,
    target: Option<Reference>,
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
    /// Reads JSON or YAML. Only `bindings` or `moves` need be there; a List of Bindings also does.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let text = text.trim_start_matches('\u{feff}');
        let written = match text.trim_start().bytes().next() {
            None => Err("the file is empty".to_owned()),
            // Flow-style YAML starts as JSON does. JSON's error is the likelier one to help.
            Some(b'{') => serde_json::from_str(text).or_else(|error| match error.classify() {
                serde_json::error::Category::Eof => Err(error.to_string()),
                _ => from_yaml(text).map_err(|_| error.to_string()),
            }),
            Some(_) => from_yaml(text),
        };
        // YAML that is cut off is mostly still YAML, but our own always ends with its warnings.
        let is_ours =
            |plan: &Written| plan.kind.is_some() && plan.summary.is_some() && plan.settings.is_some();
        if written.as_ref().is_ok_and(is_ours)
            && !text.trim_start().starts_with('{')
            && !text.contains("warnings")
        {
            let line = text.lines().count();
            return Err(ParseError(format!("line {line}: the plan is cut off: `warnings` should end it")));
        }
        let second_try =
            |cause| lenient::parse(text).and_then(|plan: Written| plan.into_document().ok()).ok_or(cause);
        written.and_then(Written::into_document).or_else(second_try).map_err(ParseError)
    }
}

fn from_yaml(text: &str) -> Result<Written, String> {
    let room = text.len().saturating_mul(4).max(1 << 20);
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_events: room, max_nodes: room, max_total_scalar_bytes: room },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| match error.to_string() {
        // The parser's own words here name its functions.
        cause if cause.starts_with("multiple YAML documents") => {
            "this is not a plan: it has several documents".into()
        }
        cause if cause.contains("budget breached") => {
            "this is not a plan: it is nested or aliased too deeply".into()
        }
        cause => format!("this cannot be read as a plan: {cause}"),
    })
}

impl Written {
    fn into_document(self) -> Result<Document, String> {
        let version = self.api_version.as_deref().unwrap_or(API_VERSION);
        if version.starts_with("stowage/") && version != API_VERSION {
            return Err(format!("the plan is {version}, and this release reads {API_VERSION}"));
        }
        let not_a_plan = || "this is not a plan: it has neither bindings nor moves".to_owned();
        let has_steps = self.bindings.is_some() || self.moves.is_some() || self.evictions.is_some();
        let bindings = match self.items {
            _ if has_steps => self.bindings.unwrap_or_default(),
            Some(items) => {
                items.into_iter().map(Item::into_binding).collect::<Option<_>>().ok_or_else(not_a_plan)?
            }
            None if self.kind.as_deref() == Some(KIND) => {
                return Err("the plan has neither bindings nor moves; it may be cut off".to_owned());
            }
            None => return Err(not_a_plan()),
        };
        Ok(Document {
            summary: self.summary,
            settings: self.settings.unwrap_or_default(),
            added_nodes: self.added_nodes,
            evictions: self.evictions.unwrap_or_default(),
            moves: self.moves.unwrap_or_default(),
            bindings,
            unplaced: self.unplaced,
            warnings: self.warnings.unwrap_or_default(),
            ..Document::default()
        })
    }
}

impl Item {
    fn into_binding(self) -> Option<Binding> {
        let (pod, node) = (self.metadata?, self.target?);
        let namespace = if pod.namespace.is_empty() { "default".into() } else { pod.namespace };
        Some(Binding { namespace, pod: pod.name, uid: pod.uid, node: node.name, ..Binding::default() })
    }
}
