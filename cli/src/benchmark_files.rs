//! Packing benchmarks as inputs. Each is a whole cluster, and is told from its content.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use stowage_datasets::{Format, Instance};
use stowage_solver::model::Cluster;

use crate::flags::read_text;

/// The cluster, if the input is a benchmark.
pub(crate) fn load(paths: &[PathBuf]) -> Result<Option<Cluster>> {
    let Some(path) = paths.iter().find(|path| Format::of_text(&start_of(path)).is_some()) else {
        return Ok(None);
    };
    let instance = read(path)?;
    if paths.len() > 1 {
        bail!(
            "{} is a benchmark, which cannot merge with other inputs; `stowage bench` takes many",
            path.display()
        );
    }
    Ok(Some(instance.to_cluster()))
}

pub(crate) fn read(path: &Path) -> Result<Instance> {
    let (name, text) = read_text(path)?;
    text.parse::<Instance>().context(name)
}

/// The first decoded bytes of a file or of standard input, which stay unread. Whatever is wrong
/// with the input is left for its reader to report.
pub(crate) fn start_of(path: &Path) -> String {
    let start = if path == "-" && !io::stdin().is_terminal() {
        io::stdin().lock().fill_buf().ok().map(stowage_ingest::decode_start)
    } else {
        path.is_file().then(|| File::open(path).ok().map(stowage_ingest::decode_start)).flatten()
    };
    start.unwrap_or_default()
}

pub(crate) fn uncompressed(path: &Path) -> &Path {
    let is_compressed = path.extension().is_some_and(|ending| ending == "gz" || ending == "zst");
    path.file_stem().filter(|_| is_compressed).map_or(path, Path::new)
}

pub(crate) fn name_of(path: &Path) -> String {
    uncompressed(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
