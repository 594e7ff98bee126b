//! Every command loads its cluster here.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, bail};
use stowage_ingest::{Kinds, ReadOptions, Reader};
use stowage_solver::model::{Amounts, Cluster};

use crate::exit::usage;
use crate::live::ClusterFlags;
use crate::progress::Progress;
use crate::text::{amount, count, number};
use crate::{benchmark_files, console};

const STDIN: &str = "standard input";

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Inputs {
    /// Files, folders or `-`: dumps, manifests, metrics and snapshots, merged into one cluster
    #[arg(value_name = "INPUT", required_unless_present = "live")]
    pub(crate) paths: Vec<PathBuf>,
    /// The namespace of manifests that name none; with --live, also the only one whose pods are planned
    #[arg(short, long, value_name = "NAME", help_heading = "Input")]
    pub(crate) namespace: Option<String>,
    /// Treat each workload as a gang: all of its pods are placed, or none
    #[arg(long, help_heading = "Input")]
    pub(crate) gang: bool,
    /// A YAML file that describes further workload kinds
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    kinds: Option<PathBuf>,
    /// Read the cluster from its API server, and add any INPUT to it
    #[arg(long, help_heading = "Live cluster")]
    live: bool,
    #[command(flatten)]
    pub(crate) cluster: ClusterFlags,
}

impl Inputs {
    /// The cluster, which has at least one node.
    pub(crate) fn load(&self) -> Result<Cluster> {
        let cluster = self.load_any()?;
        require_nodes(&cluster)?;
        Ok(cluster)
    }

    pub(crate) fn load_any(&self) -> Result<Cluster> {
        if let Some(cluster) = benchmark_files::load(&self.paths)? {
            return Ok(cluster);
        }
        let cluster = self.read()?.finish()?;
        console::debug("read", [&cluster], |cluster| {
            let (nodes, pods) = (count(cluster.nodes.len(), "node"), count(cluster.pods.len(), "pod"));
            format!("{nodes} and {pods} in {} shapes", number(cluster.shapes.len()))
        });
        Ok(cluster)
    }

    /// A reader that has taken every input.
    pub(crate) fn read(&self) -> Result<Reader> {
        self.share_stdin_with([])?;
        let bytes = Arc::new(AtomicU64::new(0));
        let shown = bytes.clone();
        let _progress = Progress::show(move || {
            format!("reading: {}B", amount(Amounts::MEMORY, shown.load(Ordering::Relaxed)))
        });
        let mut options =
            ReadOptions { gang: self.gang, namespace: self.namespace.clone(), ..ReadOptions::default() };
        if let Some((name, text)) = self.kinds.as_deref().map(read_text).transpose()? {
            options.kinds = Kinds::parse(&name, &text)?;
        }
        options.progress = Some(Arc::new(move |so_far| bytes.store(so_far, Ordering::Relaxed)));
        let mut reader = if self.live {
            let connection = self.cluster.connect()?;
            options.namespace.get_or_insert_with(|| connection.namespace().to_owned());
            connection.read(&options, self.namespace.as_deref(), self.cluster.usage())?
        } else if self.cluster.are_given() {
            return Err(usage("--kubeconfig, --context and --usage go with --live"));
        } else {
            Reader::new(options)
        };
        Self::feed(&mut reader, &self.paths)?;
        Ok(reader)
    }

    pub(crate) fn feed(reader: &mut Reader, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            if is_stdin(path) { reader.read(STDIN, stdin())? } else { reader.read_path(path)? }
        }
        Ok(())
    }

    /// Checks that `-` stands at most once among the inputs and a command's other files.
    pub(crate) fn share_stdin_with<'a>(
        &'a self,
        others: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        if self.paths.iter().chain(&self.kinds).chain(others).filter(|path| is_stdin(path)).count() > 1 {
            return Err(usage("`-` is given twice, and standard input can be read only once"));
        }
        Ok(())
    }
}

pub(crate) fn require_nodes(cluster: &Cluster) -> Result<()> {
    if cluster.nodes.is_empty() {
        console::warnings(&cluster.warnings);
        bail!("the input has no nodes; add the output of `kubectl get nodes,pods -A -o json`, or use --live");
    }
    Ok(())
}

/// A file or `-` as text, however it is compressed or encoded, with the name to call it by.
pub(crate) fn read_text(path: &Path) -> Result<(String, String)> {
    Ok(match is_stdin(path) {
        true => (STDIN.into(), stowage_ingest::decode_text(STDIN, stdin())?),
        false => (path.display().to_string(), stowage_ingest::read_text(path)?),
    })
}

fn is_stdin(path: &Path) -> bool {
    path == "-"
}

fn stdin() -> io::Stdin {
    if io::stdin().is_terminal() {
        console::note("reading standard input from the terminal; end it with Ctrl-D");
    }
    io::stdin()
}
