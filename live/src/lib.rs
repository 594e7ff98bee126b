//! Reads a live Kubernetes cluster and carries out stowage plans.
//!
//! Open a [`Connection`], then [`read`](Connection::read) the cluster, [`review`](Connection::review)
//! a plan and carry it out, or [`run`](Connection::run) as a near-line scheduler. Every call blocks, so
//! make none from inside an async runtime.

mod api;
mod apply;
mod connection;
mod error;
mod event;
mod evict;
mod kinds;
mod lease;
mod list;
mod nearline;
mod node;
mod place;
mod pod;
mod reason;
mod route;
mod store;
mod survey;
mod taints;
mod usage;
mod view;
mod watch;
mod workloads;

pub use apply::{Action, Application, ApplyOptions, Record, Report, State, Step};
pub use connection::{Access, Connection};
pub use error::Error;
pub use lease::LeaseName;
pub use nearline::RunOptions;
pub use reason::{Reason, Voice};
use stowage_ingest::keys::{GATE, STEERED_TO};
pub use usage::Usage;

/// Pods with this `schedulerName` wait for stowage alone.
const SCHEDULER: &str = "stowage";
/// The key of the taints that stand only while pods are being moved.
const TAINT: &str = "stowage/moving";
/// The pod annotation that names the plan's entry for it, if that came from a manifest.
const PLANNED_AS: &str = "stowage/planned-as";
