//! The runs that are finished, kept beside the output so that a sweep can resume.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::{Record, is_results, read_csv, write_csv};
use crate::flags::read_text;
use crate::output::Destination;
use crate::text::csv_row;

pub(crate) struct Journal<R> {
    /// By fingerprint.
    finished: FxHashMap<String, R>,
    /// What the output held, if it is being extended.
    pub(crate) earlier: Vec<R>,
    file: Option<(PathBuf, File)>,
}

impl<R: Record> Journal<R> {
    /// Without an output file nothing is kept.
    pub(super) fn open(output: Option<&Path>, reuse_output: bool) -> Result<Self> {
        let Some(output) = output else {
            return Ok(Self { finished: FxHashMap::default(), earlier: Vec::new(), file: None });
        };
        let path = output.with_added_extension("partial");
        let mut rows = Vec::<R>::new();
        if reuse_output && output.exists() {
            let (name, text) = read_text(output)?;
            rows = read_csv(&name, &text)?;
        }
        let earlier = rows.clone();
        if path.exists() {
            let (name, bytes) = (path.display().to_string(), fs::read(&path)?);
            let text = String::from_utf8_lossy(&bytes);
            ensure!(is_results::<R>(&text), "{name} is in the way: it is not the journal of a sweep");
            // A kill may have cut the last line short.
            rows.extend(read_csv(&name, text.rsplit_once('\n').map_or(&*text, |whole| whole.0))?);
        }
        rows.retain(|row| row.error().is_none());
        Destination::new(Some(&path))?.write(|out| write_csv(out, &rows))?;
        let file = File::options()
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            finished: rows.into_iter().map(|row| (row.fingerprint().to_owned(), row)).collect(),
            earlier,
            file: Some((path, file)),
        })
    }

    pub(super) fn get(&self, fingerprint: &str) -> Option<&R> {
        self.finished.get(fingerprint)
    }

    /// A failed run is not kept, so that it is tried again.
    pub(super) fn record(&self, row: &R) -> Result<()> {
        let Some((path, file)) = self.file.as_ref().filter(|_| row.error().is_none()) else { return Ok(()) };
        // One write keeps the lines of different threads apart.
        let mut line = Vec::new();
        csv_row(&mut line, row.cells())?;
        (&*file).write_all(&line).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Call it once the output is safely written.
    pub(super) fn close(self) {
        if let Some((path, _)) = self.file {
            let _ = fs::remove_file(path);
        }
    }
}
