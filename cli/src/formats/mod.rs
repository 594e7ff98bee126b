//! The files that only the command reads or writes, and reading a plan in any form.

mod bindings;
pub(crate) mod price_list;
mod rows;
mod sheet;

pub(crate) use bindings::write_bindings;
pub(crate) use rows::write_csv;
pub(crate) use sheet::{Record, Sheet, with_decimal_point};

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
