//! What acting on a node needs to know, beyond the solver's model of it.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use stowage_solver::model::Text;

use crate::list::read;
use crate::{Error, TAINT};

pub(crate) struct LiveNode {
    pub(crate) name: Text,
    /// It carries our taint.
    pub(crate) tainted: bool,
    /// HAMi hands out its GPUs.
    pub(crate) hami: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeWire {
    metadata: NodeMetadata,
    spec: NodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeMetadata {
    name: Text,
    annotations: FxHashMap<String, serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Vec<Value>,
}

impl LiveNode {
    pub(crate) fn parse(json: &RawValue) -> Result<Self, Error> {
        let NodeWire { metadata, spec } = read(json.get().as_bytes())?;
        Ok(Self {
            name: metadata.name,
            tainted: spec.taints.iter().any(|taint| taint["key"] == TAINT),
            hami: metadata.annotations.contains_key(stowage_ingest::keys::HAMI_REGISTER),
        })
    }
}
