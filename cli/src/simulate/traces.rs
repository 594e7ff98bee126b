//! Tells traces from the cluster among the inputs, and reads both.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use stowage_ingest::{ReadOptions, Reader};
use stowage_solver::model::Cluster;
use stowage_solver::simulation::Trace;

use super::row::Row;
use crate::flags::{Inputs, read_text};
use crate::text::count;
use crate::{benchmark_files, console, study};

/// A trace with the cluster that it plays on.
pub(super) struct Scene {
    pub(super) name: String,
    pub(super) cluster: Cluster,
    pub(super) trace: Trace,
    pub(super) digest: u64,
}

/// Also returns the rows of earlier sweeps.
pub(super) fn read(paths: &[PathBuf]) -> Result<(Vec<Scene>, Vec<Row>)> {
    let (mut traces, mut others, mut rows) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths {
        let start = benchmark_files::start_of(path);
        if study::is_results::<Row>(&start) {
            let (name, text) = read_text(path)?;
            rows.extend(study::read_csv(&name, &text)?);
        } else if stowage_datasets::is_trace(&start) {
            traces.push((path, read_text(path)?));
        } else if path.extension().is_some_and(|it| it == "csv")
            && path.is_file()
            && !is_cluster_table(&start)
        {
            bail!("{}: a trace needs a column submit, and one of duration and end", path.display());
        } else {
            others.push(path.clone());
        }
    }
    if traces.is_empty() && (rows.is_empty() || !others.is_empty()) {
        others.iter().filter(|&path| path != "-").try_for_each(|path| {
            std::fs::metadata(path).map(drop).with_context(|| format!("cannot read {}", path.display()))
        })?;
        bail!("no input is a trace: a table with the columns submit and duration");
    }
    let mut scenes = Vec::new();
    for (path, (name, text)) in traces {
        let mut reader = Reader::new(ReadOptions::default());
        Inputs::feed(&mut reader, &others)?;
        let is_openb = stowage_ingest::openb_list(&text).is_some();
        if is_openb {
            reader.read(&name, std::io::Cursor::new(text.clone()))?;
        }
        let cluster = reader.finish()?;
        if cluster.nodes.is_empty() {
            bail!(
                "the input has no nodes; give a dump, Node manifests or an openb node list beside the trace"
            );
        }
        let trace = stowage_datasets::read_trace(&text, &cluster).context(name)?;
        let idle = cluster.pending().count().saturating_sub(if is_openb { trace.jobs.len() } else { 0 });
        if scenes.is_empty() {
            console::warnings(&cluster.warnings);
            (idle > 0).then(|| {
                console::note(&format!("the cluster's {} play no part", count(idle, "pending pod")))
            });
        }
        let mut hasher = DefaultHasher::new();
        (&text, &cluster.shapes, &cluster.templates, format!("{:?}{:?}", cluster.nodes, cluster.pods))
            .hash(&mut hasher);
        let name = benchmark_files::name_of(path);
        scenes.push(Scene { name, cluster, trace, digest: hasher.finish() });
    }
    Ok((scenes, rows))
}

fn is_cluster_table(start: &str) -> bool {
    stowage_ingest::openb_list(start) == Some(stowage_ingest::OpenbList::Nodes)
}
