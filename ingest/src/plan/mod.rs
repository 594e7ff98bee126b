//! The plan file: steps by name, for people and for other programs.
//!
//! A [`Draft`] names the steps of a solver's outcome and writes them. [`Document::parse`] reads a plan,
//! whoever made it, and [`Document::resolve`] turns its names back into a cluster's ids.

mod added;
mod document;
mod draft;
mod read;
mod resolve;
mod rows;
mod settings;
mod write;

pub use added::AddedNode;
pub use document::{
    Binding, Bounds, DefaultScheduler, Document, Eviction, Holdouts, Move, Summary, Unplaced, Warning,
    Workload,
};
pub use draft::Draft;
pub use read::ParseError;
pub use resolve::{Mismatch, Resolved, Stale};
pub use rows::CSV_COLUMNS;
pub use settings::Settings;

const API_VERSION: &str = "stowage/v1";
const KIND: &str = "Plan";

/// Prices and loads are millionths in the solver and decimals in the file.
pub fn decimal(millionths: u64) -> f64 {
    millionths as f64 / 1e6
}

pub fn millionths(decimal: f64) -> u64 {
    (decimal * 1e6).round() as u64
}

#[cfg(test)]
mod tests;
