//! Batch placement of Kubernetes pods.
//!
//! Build a [`model::Cluster`], or read one with `stowage-ingest`. Then [`plan`] places its pending
//! pods, [`rebalance`] moves running ones, [`explain`] says why a pod fits where it does, and
//! [`capacity`] counts how many more would. Every plan has passed [`verify`], which checks other
//! programs' plans too. [`heuristics`] runs a packing algorithm of your own under the same rules.

mod bounds;
mod budget;
mod capacity;
mod conclude;
mod dense;
mod error;
mod expansion;
mod explain;
mod explanation;
mod fault;
mod flavors;
mod forms;
mod goals;
mod gpus;
pub mod heuristics;
mod ilp;
#[cfg(feature = "internals")]
pub mod internals;
pub mod model;
mod moves;
mod options;
mod order;
mod outcome;
mod pack;
mod parallel;
mod placer;
mod planner;
mod problem;
mod rebalance;
mod relax;
mod rule;
mod rules;
pub mod simulation;
mod solve;
mod state;
mod survival;
mod tables;
mod validate;
mod verify;
mod warnings;

pub use capacity::{Capacity, Limit, capacity};
pub use error::Error;
pub use expansion::{Added, Catalogue, Expansion, Insurance, Offer, expand, insure, provision, replace};
pub use explain::explain;
pub use explanation::{
    Cause, Change, Explained, Explanation, GangRefusal, QuotaStanding, Refusal, Remedy, Shortfall,
};
pub use fault::{Fault, Shortage, Step, Violation};
pub use flavors::assign_flavors;
pub use gpus::Gpus;
pub use options::{
    Availability, Effort, Goal, Guards, Maximize, Mobility, Objective, Options, Pin, Rebalance,
};
pub use outcome::{
    AvailabilityReport, Binding, Bounds, Eviction, Holdout, Level, Move, Outcome, Plan, Purpose, Rebalanced,
    Timings, Unplaced,
};
pub use planner::{Breadth, Excerpt, Planner};
pub use rebalance::rebalance;
pub use rule::Rule;
pub use rules::devices::device_counts;
pub use solve::plan;
pub use survival::{Loss, Scenario, survive};
pub use verify::verify;

#[cfg(test)]
mod tests;
