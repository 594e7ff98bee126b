//! A plan's forms besides JSON and YAML, and reading a plan in any of them.

mod bindings;
mod rows;

pub(crate) use bindings::write_bindings;
pub(crate) use rows::{csv_records, write_csv};

use std::path::Path;

use anyhow::{Context, Result};
use stowage_ingest::plan::Document;

use crate::flags::read_text;

/// Reads a plan from a file or `-`.
pub(crate) fn read_plan(path: &Path) -> Result<Document> {
    let (name, text) = read_text(path)?;
    match Document::parse(&text) {
        Ok(plan) => Ok(plan),
        Err(error) => rows::read_csv(&text).unwrap_or_else(|| Err(error.into())).context(name),
    }
}
