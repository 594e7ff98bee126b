//! Merges inputs into a cluster.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use stowage_solver::model::{Cluster, PodId};

use crate::kube::{Batch, Context, Kinds, Note};
use crate::{Error, build, snapshot, source};

#[derive(Clone, Default)]
pub struct ReadOptions {
    /// Makes each workload a gang: all of its pods are placed, or none.
    pub gang: bool,
    /// For objects that name none; otherwise `default`.
    pub namespace: Option<String>,
    /// Workload kinds beyond those that are shipped.
    pub kinds: Kinds,
    /// Called, from any thread, with the number of stored bytes read so far.
    pub progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
}

/// Reads inputs one after another. An object met twice counts once.
///
/// An input that is refused adds nothing.
pub struct Reader {
    options: ReadOptions,
    context: Context,
    kept: Batch,
    bytes: AtomicU64,
    /// What is read from now on is new.
    new: bool,
}

impl Default for Reader {
    fn default() -> Self {
        Self::new(ReadOptions::default())
    }
}

impl Reader {
    pub fn new(options: ReadOptions) -> Self {
        let context = Context::new(options.namespace.as_deref()).knowing(options.kinds);
        Self { options, context, kept: Batch::default(), bytes: AtomicU64::new(0), new: false }
    }

    /// Reads a file, an archive, or everything under a folder.
    pub fn read_path(&mut self, path: &Path) -> Result<(), Error> {
        let batch = source::read_path(path, &mut self.context, &progress(&self.options, &self.bytes))?;
        self.keep(batch, &path.display().to_string())
    }

    /// Reads a stream. `name` is for messages, and says which node a kubelet configuration is of.
    pub fn read(&mut self, name: &str, input: impl Read) -> Result<(), Error> {
        let batch = source::read(name, input, &mut self.context, &progress(&self.options, &self.bytes))?;
        self.keep(batch, name)
    }

    /// Reads one page of an API list, on the promise that the other pages are read too.
    pub fn read_page(&mut self, name: &str, input: impl Read) -> Result<(), Error> {
        let mut batch = source::read(name, input, &mut self.context, &progress(&self.options, &self.bytes))?;
        batch.notes.clear();
        self.keep(batch, name)
    }

    /// The same, for workloads that only explain the pods and manifests of other inputs, and add no pods.
    pub fn read_background(&mut self, name: &str, input: impl Read) -> Result<(), Error> {
        let mut batch = source::read(name, input, &mut self.context, &progress(&self.options, &self.bytes))?;
        batch.notes.clear();
        batch.objects.iter_mut().for_each(|object| object.secondhand = true);
        self.keep(batch, name)
    }

    /// Takes the pods and workloads that are read from now on as yet to be created, even if
    /// others of the same names exist.
    pub fn begin_new(&mut self) {
        self.new = true;
    }

    /// Adds a warning to the cluster, and to its snapshot.
    pub fn warn(&mut self, code: &str, message: impl Into<String>) {
        self.kept.notes.push(Note::new(code, message));
    }

    /// Stores what has been read, in a file that loads at once and merges like the inputs themselves.
    pub fn write_snapshot(&self, output: impl Write) -> Result<(), Error> {
        snapshot::write(&self.kept, output)
    }

    pub fn finish(self) -> Result<Cluster, Error> {
        self.finish_with_new().map(|(cluster, _)| cluster)
    }

    /// Also lists the pods that came from inputs read after [`Reader::begin_new`].
    pub fn finish_with_new(self) -> Result<(Cluster, Vec<PodId>), Error> {
        let Batch { objects, notes, distinct, .. } = &self.kept;
        let mut pods = Vec::with_capacity(self.kept.pod_count());
        pods.extend(self.kept.all_pods());
        let built = build::cluster(pods, *distinct, objects.iter(), notes, &self.options);
        // Freeing what was read takes as long as a fast plan, and nothing waits for it.
        let read = (self.kept, self.context);
        rayon::spawn(move || drop(read));
        built
    }

    fn keep(&mut self, mut batch: Batch, name: &str) -> Result<(), Error> {
        // A cluster that is written by hand has such pods too, and they run.
        let follows_dump = || self.kept.all_pods().any(|pod| pod.uid.is_some());
        if !batch.has_nodes() && batch.all_pods().all(|pod| pod.uid.is_none()) && (self.new || follows_dump())
        {
            batch.unbind_manifests(&mut self.context);
        }
        if self.new {
            batch.mark_new();
            if batch.has_nodes() {
                let message = format!("{name} holds nodes, where only pods and workloads are expected");
                batch.notes.push(Note::new("doubtful-manifest", message));
            }
        }
        self.kept.append(batch, name)
    }
}

fn progress(options: &ReadOptions, total: &AtomicU64) -> impl Fn(usize) + Sync {
    move |bytes| {
        if let Some(tell) = &options.progress {
            tell(total.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64);
        }
    }
}
