//! Batch placement of Kubernetes pods.
//!
//! Build a [`model::Cluster`], or read one with `stowage-ingest`. Then [`plan`] places its pending
//! pods, [`rebalance`] moves running ones, [`explain`] says why a pod fits where it does, and
//! [`capacity`] counts how many more would. Every plan has passed [`verify`], which checks other
//! programs' plans too. [`heuristics`] runs a packing algorithm of your own under the same rules.

mod aim;
mod bounds;
mod capacity;
mod dense;
mod error;
mod expansion;
mod explain;
pub mod heuristics;
mod ilp;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
pub mod model;
mod options;
mod outcome;
mod pack;
mod problem;
mod rebalance;
mod relax;
mod rule;
mod rules;
mod search;
mod solve;
mod state;
mod tables;
mod verify;
mod warnings;

pub use capacity::{Capacity, Limit, capacity};
pub use error::Error;
pub use expansion::{Added, Expansion, expand, provision};
pub use explain::{Cause, Change, Explained, Explanation, GangRefusal, Refusal, Remedy, Shortfall, explain};
pub use options::{
    Availability, Effort, Goal, Guards, Maximize, Mobility, Objective, Options, Pin, Rebalance,
};
pub use outcome::{
    Binding, Bounds, Eviction, Holdout, Move, Outcome, Plan, Purpose, Rebalanced, Timings, Unplaced,
};
pub use rebalance::rebalance;
pub use rule::Rule;
pub use solve::plan;
pub use verify::{Fault, Shortage, Step, Violation, verify};

#[cfg(test)]
mod tests;
