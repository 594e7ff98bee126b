//! What acting on a node needs to know, beyond the solver's model of it.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use stowage_solver::model::Text;

use crate::list::read;
use crate::{Error, TAINT};

#[derive(Clone)]
pub(crate) struct LiveNode {
    pub(crate) name: Text,
    pub(crate) resource_version: String,
    pub(crate) taints: Vec<Value>,
    /// It carries a taint that stands only while pods are being moved.
    pub(crate) tainted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeWire {
    metadata: NodeMetadata,
    spec: NodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct NodeMetadata {
    name: Text,
    resource_version: String,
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
            resource_version: metadata.resource_version,
            taints: spec.taints,
        })
    }
}
