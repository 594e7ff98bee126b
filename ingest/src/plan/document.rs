//! The fields of a plan. Readers ignore fields that they do not know, so later releases may add some.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stowage_solver::model::Text;

use super::{API_VERSION, AddedNode, KIND, Settings};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    #[serde(serialize_with = "api_version")]
    pub(super) api_version: (),
    #[serde(serialize_with = "kind")]
    pub(super) kind: (),
    /// Absent from plans that other programs make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    pub settings: Settings,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added_nodes: Vec<AddedNode>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evictions: Vec<Eviction>,
    pub moves: Vec<Move>,
    pub bindings: Vec<Binding>,
    pub unplaced: Vec<Unplaced>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Summary {
    pub pending: usize,
    pub placed: usize,
    pub unplaced: usize,
    pub nodes_used: usize,
    pub nodes_used_before: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// A share of allocatable, where 1 is full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_load: Option<f64>,
    /// In the resource's own unit, or thousandths of a GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximized: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<Bounds>,
    pub optimal: bool,
    /// The levels of the ranking on which the plan is proven best.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub optimal_in: Vec<Text>,
    /// The other levels.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub unproven_in: Vec<Text>,
    /// Pods that go without a preference, or sit with their replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmet_preferences: Option<usize>,
    /// At most so many nodes, or so much of the price, is spent on availability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub availability_cost: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub freed_nodes: Vec<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_freed: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub relieved_nodes: Vec<Text>,
    /// Nodes that were to be drained or relieved and are not.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub unresolved_nodes: Vec<Text>,
    /// For a repair: the running pods that break a rule or preference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misplaced_before: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misplaced: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub kept_by: Vec<Holdouts>,
    /// Rollouts and workflows whose later pods fit too.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub later_pods_fit: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_scheduler: Option<DefaultScheduler>,
}

/// Pods that stand in the way of a rebalance's goal for one reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holdouts {
    pub reason: Text,
    pub nodes: usize,
    pub pods: usize,
    pub examples: Vec<String>,
}

/// How kube-scheduler would fare with the manifests that are left to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DefaultScheduler {
    PlacesAll,
    PlacesFewer,
    #[serde(other)]
    Untried,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Bounds {
    pub placed: usize,
    pub nodes_used: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_load: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximized: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    #[serde(default = "default_namespace", deserialize_with = "namespace")]
    pub namespace: Text,
    pub pod: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<Text>,
    pub node: Text,
    /// Card indices, on nodes whose cards are tracked one by one.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub devices: Vec<u32>,
    /// Set for a pod that does not exist yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
    /// The name of the pod's gang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gang: Option<Text>,
}

/// The manifest that a pod will come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Workload {
    pub kind: Text,
    pub name: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    #[serde(default = "default_namespace", deserialize_with = "namespace")]
    pub namespace: Text,
    pub pod: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<Text>,
    pub from: Text,
    pub to: Text,
    #[serde(default = "first_wave")]
    pub wave: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub devices: Vec<u32>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub reason: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Eviction {
    #[serde(default = "default_namespace", deserialize_with = "namespace")]
    pub namespace: Text,
    pub pod: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<Text>,
    pub from: Text,
    #[serde(default = "first_wave")]
    pub wave: u32,
}

/// Pods of one namespace that stay pending for one reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unplaced {
    #[serde(default = "default_namespace", deserialize_with = "namespace")]
    pub namespace: Text,
    #[serde(default, deserialize_with = "null_as_default")]
    pub pods: Vec<Text>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub reason: Text,
    /// Equal for entries that the same rules refuse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Warning {
    pub code: Text,
    pub count: u64,
    pub message: String,
}

fn api_version<S: Serializer>(_: &(), out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(API_VERSION)
}

fn kind<S: Serializer>(_: &(), out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(KIND)
}

fn default_namespace() -> Text {
    "default".into()
}

fn first_wave() -> u32 {
    1
}

pub(super) fn namespace<'de, D: Deserializer<'de>>(input: D) -> Result<Text, D::Error> {
    Ok(Option::<Text>::deserialize(input)?.filter(|name| !name.is_empty()).unwrap_or_else(default_namespace))
}

pub(super) fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}
