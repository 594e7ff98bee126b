//! Reads cluster dumps, manifests, snapshots and plans for stowage.
//!
//! A [`Reader`] takes any number of inputs, tells each one's format from its content, and merges
//! them into one [`Cluster`].
//!
//! ```
//! let cluster = stowage_ingest::read_str(
//!     "kind: Job
//! metadata: {name: train}
//! spec:
//!   parallelism: 2
//!   template: {spec: {containers: [{resources: {limits: {cpu: 1.5}}}]}}",
//! )?;
//! assert_eq!(&*cluster.pods[1].name, "train-1");
//! assert_eq!(cluster.shapes[0].requests.get("cpu"), 1500);
//! # Ok::<(), stowage_ingest::Error>(())
//! ```
//!
//! Reading has two steps. `source` cuts bytes into objects, and `kube` keeps of each only the
//! fields that placement needs, both as slim JSON and parsed. `build` then resolves the objects
//! against each other. A stored snapshot holds the slim JSON, so it merges like any other input.

mod build;
mod error;
mod json;
pub mod keys;
mod kube;
mod limits;
mod mirror;
pub mod plan;
mod quantity;
mod reader;
mod snapshot;
mod source;
mod table;
mod yaml;

use std::path::Path;

use stowage_solver::model::Cluster;

pub use error::{Error, ErrorKind};
pub use kube::Kinds;
pub use kube::WorkloadKind;
pub use mirror::Mirror;
pub use quantity::parse_quantity;
pub use reader::{ReadOptions, Reader};
pub use source::{decode_start, decode_text, read_text};
pub use table::{FORMULA_STARTS, OpenbList, Record, Sheet, openb_list};

/// Reads files and folders into one cluster, with the default options.
pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Cluster, Error> {
    let mut reader = Reader::default();
    for path in paths {
        reader.read_path(path.as_ref())?;
    }
    reader.finish()
}

/// Reads one text into a cluster, with the default options.
pub fn read_str(text: &str) -> Result<Cluster, Error> {
    let mut reader = Reader::default();
    reader.read("input", text.as_bytes())?;
    reader.finish()
}

/// Whether a warning says that the input may run pods which the cluster lacks, so that nobody can tell
/// whether everything fits.
pub fn is_doubt(code: &str) -> bool {
    [keys::CANNOT_TELL, keys::UNKNOWN_KIND, keys::MISSING_RUNTIME].contains(&code)
}
