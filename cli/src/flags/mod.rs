//! Flags that several commands share, each with the code that turns it into a solver's value.

mod algorithm;
mod catalogue;
mod choice;
mod guards;
mod inputs;
mod moves;
mod output;
mod prices;
mod search;
mod stats;
pub(crate) mod values;

pub(crate) use algorithm::{Algorithm, AlgorithmFlags, AlgorithmParser};
pub(crate) use catalogue::{CatalogueFlags, added_nodes};
pub(crate) use choice::PodChoice;
pub(crate) use guards::GuardFlags;
pub(crate) use inputs::{Inputs, read_text, require_nodes};
pub(crate) use moves::MoveFlags;
pub(crate) use output::{Format, Output, OutputFlags};
pub(crate) use prices::PriceFlags;
pub(crate) use search::SearchFlags;
pub(crate) use stats::StatsFlag;
