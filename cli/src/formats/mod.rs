//! The files that only the command reads or writes, and reading a plan in any form.

mod bindings;
pub(crate) mod decimal;
pub(crate) mod price_list;
mod rows;
pub(crate) mod type_table;

pub(crate) use bindings::write_bindings;
pub(crate) use rows::write_csv;

use std::path::Path;

use anyhow::{Context, Result};
use stowage_ingest::plan::Document;

use crate::flags::read_text;

/// Reads a plan from a file or `-`.
pub(crate) fn read_plan(path: &Path) -> Result<Document> {
    let (name, text) = read_text(path)?;
    Document::parse(&text).context(name)
}
