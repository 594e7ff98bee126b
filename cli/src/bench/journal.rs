//! The runs that are finished, kept beside the output so that a sweep can resume.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::row::{self, Row};
use crate::flags::read_text;
use crate::output::Destination;

#[derive(Default)]
pub(super) struct Journal {
    /// By fingerprint.
    finished: FxHashMap<String, Row>,
    /// What the output held, if it is being extended.
    pub(super) earlier: Vec<Row>,
    file: Option<(PathBuf, File)>,
}

impl Journal {
    /// Without an output file nothing is kept.
    pub(super) fn open(output: Option<&Path>, reuse_output: bool) -> Result<Self> {
        let Some(output) = output else { return Ok(Self::default()) };
        let path = output.with_added_extension("partial");
        let mut rows = Vec::new();
        if reuse_output && output.exists() {
            let (name, text) = read_text(output)?;
            rows = row::read_csv(&name, &text)?;
        }
        let earlier = rows.clone();
        if path.exists() {
            let (name, bytes) = (path.display().to_string(), fs::read(&path)?);
            let text = String::from_utf8_lossy(&bytes);
            ensure!(row::is_results(&text), "{name} is in the way: it is not the journal of a sweep");
            // A kill may have cut the last line short.
            rows.extend(row::read_csv(&name, text.rsplit_once('\n').map_or(&*text, |whole| whole.0))?);
        }
        rows.retain(|row| row.error.is_none());
        Destination::new(Some(&path))?.write(|out| row::write_csv(out, &rows))?;
        let file = File::options()
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            finished: rows.into_iter().map(|row| (row.fingerprint.clone(), row)).collect(),
            earlier,
            file: Some((path, file)),
        })
    }

    pub(super) fn get(&self, fingerprint: &str) -> Option<&Row> {
        self.finished.get(fingerprint)
    }

    /// A failed run is not kept, so that it is tried again.
    pub(super) fn record(&self, row: &Row) -> Result<()> {
        let Some((path, file)) = self.file.as_ref().filter(|_| row.error.is_none()) else { return Ok(()) };
        // One write keeps the lines of different threads apart.
        let mut line = Vec::new();
        row.write(&mut line)?;
        (&*file).write_all(&line).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Call it once the output is safely written.
    pub(super) fn close(self) {
        if let Some((path, _)) = self.file {
            let _ = fs::remove_file(path);
        }
    }
}
