//! Each kind of object, read on its own. What needs another object is left to `build`.

mod batch;
pub(crate) mod cards;
mod context;
pub(crate) mod devices;
mod dispatch;
mod features;
pub(crate) mod groups;
mod idle;
mod kind;
mod kinds;
mod lint;
pub(crate) mod mesh;
pub(crate) mod namespace;
pub(crate) mod node;
mod node_pool;
pub(crate) mod pod;
pub(crate) mod policy;
pub(crate) mod queues;
pub(crate) mod reservation;
mod rows;
mod selectors;
pub(crate) mod storage;
pub(crate) mod usage;
pub(crate) mod workloads;
pub(crate) mod yunikorn;

pub(crate) use batch::{Batch, Note, Object, Part, PodEntry, PodParts, Stage};
pub(crate) use context::{Context, PodPart};
pub(crate) use dispatch::ListType;
pub(crate) use kind::Kind;
pub(crate) use kinds::{
    Body, KUBELET_CONFIG, KUBELET_SUMMARY, OURS, coded as coded_kinds, kind, kinds, kinds_called,
};
pub use rows::{Kinds, WorkloadKind};
