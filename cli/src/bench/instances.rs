//! Finds the instances among the paths, and makes a cluster of each for a seed.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use stowage_datasets::{Arrivals, Format};
use stowage_ingest::OpenbList;
use stowage_solver::model::Cluster;

use super::row::Row;
use crate::benchmark_files::{self, name_of, uncompressed};
use crate::exit::usage;
use crate::flags::read_text;
use crate::{console, study, text};

/// In a folder, files with these endings are instances even if they do not look like one.
const BENCHMARK_ENDINGS: [&str; 3] = ["vbp", "vmp", "bpp"];
const CLUSTER_ENDINGS: [&str; 4] = ["json", "yaml", "yml", "snap"];
/// Its files are lists of numbers too, but not instances.
const ARRIVALS_FOLDER: &str = "arrivals";

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "GPU traces (openb)")]
pub(super) struct TraceFlags {
    /// The node list for the pod lists [default: the one among the paths, or beside the pod list]
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    /// Let pods arrive, with repeats, until they ask for this percentage of all GPUs
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(1..=1000))]
    gpu_demand: Option<u32>,
    /// The order of arrival: a file with a row of the pod list on each line, or a folder of them
    /// named LIST_SEED.txt [default: drawn from the seed]
    #[arg(long, value_name = "PATH")]
    arrivals: Option<PathBuf>,
}

pub(super) struct Instance {
    pub(super) path: PathBuf,
    pub(super) name: String,
    source: Source,
    /// Of the file's bytes.
    digest: u64,
}

enum Source {
    Benchmark,
    Trace { nodes: PathBuf, flags: TraceFlags },
    Cluster,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Benchmark,
    PodList,
    NodeList,
    Results,
    Other,
}

pub(super) struct Found {
    pub(super) instances: Vec<Instance>,
    /// From the results of earlier sweeps.
    pub(super) rows: Vec<Row>,
}

/// Benchmarks are read once now, so that a bad one stops the sweep before it starts.
pub(super) fn find(paths: &[PathBuf], flags: &TraceFlags) -> Result<Found> {
    let mut files = Vec::new();
    for path in paths {
        if fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
            walk(path, &mut files)?;
        } else if path.is_file() {
            files.push((path.clone(), content(path), true));
        } else {
            bail!("{} is not a file or a folder; a sweep reads each instance several times", path.display());
        }
    }
    let named_nodes =
        files.iter().filter(|&&(_, content, is_named)| is_named && content == Content::NodeList);
    let named_nodes: Vec<&PathBuf> = named_nodes.map(|file| &file.0).collect();
    let mut found = Found { instances: Vec::new(), rows: Vec::new() };
    let (mut seen, mut warned) = (rustc_hash::FxHashSet::default(), Vec::new());
    for (path, content, is_named) in files.iter().filter(|file| seen.insert(file.0.canonicalize().ok())) {
        let source = match content {
            Content::Benchmark => {
                let warnings = benchmark_files::read(path)?.warnings().to_vec();
                warned.extend(warnings.into_iter().map(|warning| (warning, name_of(path))));
                Source::Benchmark
            }
            Content::PodList => {
                Source::Trace { nodes: node_list(path, flags, &named_nodes)?, flags: flags.clone() }
            }
            Content::Results if *is_named => {
                let (name, text) = read_text(path)?;
                found.rows.extend(study::read_csv(&name, &text)?);
                continue;
            }
            Content::Other if *is_named || has_ending(path, &CLUSTER_ENDINGS) => Source::Cluster,
            _ => continue,
        };
        found.instances.push(Instance {
            name: name_of(path),
            digest: digest(path)?,
            path: path.clone(),
            source,
        });
    }
    if let Some((first, _)) = warned.first() {
        let names = text::some_of(warned.iter().map(|(_, name)| name), 3);
        console::warning(&format!("{} in {names} [{}]", first.message, first.code));
    }
    let wants_traces = flags.nodes.is_some() || flags.gpu_demand.is_some() || flags.arrivals.is_some();
    if wants_traces && !found.instances.iter().any(Instance::is_trace) {
        return Err(usage("--nodes, --gpu-demand and --arrivals need an openb pod list among the paths"));
    }
    Ok(found)
}

/// In the order of names, so that every shard sees the same sweep. Links to folders are not followed.
fn walk(folder: &Path, files: &mut Vec<(PathBuf, Content, bool)>) -> Result<()> {
    for path in entries(folder)? {
        if path.is_file() {
            files.push((path.clone(), content(&path), false));
        } else if path.is_dir() && !path.is_symlink() && !path.ends_with(ARRIVALS_FOLDER) {
            walk(&path, files)?;
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    Ok(paths)
}

fn content(path: &Path) -> Content {
    let start = benchmark_files::start_of(path);
    match stowage_ingest::openb_list(&start) {
        Some(OpenbList::Pods) => Content::PodList,
        Some(OpenbList::Nodes) => Content::NodeList,
        None if study::is_results::<Row>(&start) => Content::Results,
        None if Format::of_text(&start).is_some() || has_ending(path, &BENCHMARK_ENDINGS) => {
            Content::Benchmark
        }
        None => Content::Other,
    }
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    uncompressed(path)
        .extension()
        .is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Of several lists beside the pods, the published experiment uses the one with only GPU nodes.
fn node_list(pods: &Path, flags: &TraceFlags, named: &[&PathBuf]) -> Result<PathBuf> {
    let mut lists: Vec<PathBuf> = flags.nodes.iter().cloned().collect();
    if lists.is_empty() {
        lists.extend(named.iter().map(|&path| path.clone()));
    }
    if lists.is_empty() {
        lists = entries(pods.parent().filter(|folder| *folder != "").unwrap_or(Path::new(".")))?;
        lists.retain(|path| content(path) == Content::NodeList);
    }
    if lists.len() > 1 {
        lists.retain(|path| name_of(path).contains("gpu"));
    }
    match <[PathBuf; 1]>::try_from(lists) {
        Ok([list]) => Ok(list),
        Err(_) => Err(usage(format!("{} needs one node list; name it with --nodes", pods.display()))),
    }
}

fn digest(path: &Path) -> Result<u64> {
    let read = || -> std::io::Result<u64> {
        let (mut file, mut hasher) = (BufReader::new(File::open(path)?), DefaultHasher::new());
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.write(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        Ok(hasher.finish())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

impl Instance {
    pub(super) fn is_trace(&self) -> bool {
        matches!(self.source, Source::Trace { .. })
    }

    pub(super) fn gpu_demand(&self) -> Option<u32> {
        if let Source::Trace { flags, .. } = &self.source { flags.gpu_demand } else { None }
    }

    /// What published tables call a pod list.
    pub(super) fn list_name(&self) -> &str {
        self.name.trim_start_matches("openb_pod_list_")
    }

    pub(super) fn folder(&self) -> String {
        let path = self.path.canonicalize().unwrap_or_default();
        path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
    }

    fn arrivals_file(&self, flags: &TraceFlags, seed: u64) -> Option<PathBuf> {
        let path = flags.arrivals.as_ref()?;
        Some(if path.is_dir() { path.join(format!("{}_{seed}.txt", self.list_name())) } else { path.clone() })
    }

    /// Adds all that [`Instance::load`] reads for the seed.
    pub(super) fn hash_input(&self, seed: u64, hasher: &mut impl Hasher) -> Result<()> {
        (&self.name, self.digest).hash(hasher);
        if let Source::Trace { nodes, flags } = &self.source {
            let arrivals = self.arrivals_file(flags, seed).as_deref().map(digest).transpose()?;
            (digest(nodes)?, arrivals, flags.gpu_demand).hash(hasher);
        }
        Ok(())
    }

    pub(super) fn load(&self, seed: u64, shuffle: bool) -> Result<Cluster> {
        let mut cluster = match &self.source {
            Source::Benchmark => {
                let instance = benchmark_files::read(&self.path)?;
                if shuffle { instance.shuffled(seed) } else { instance }.to_cluster()
            }
            Source::Cluster => stowage_ingest::read([&self.path])?,
            Source::Trace { nodes, flags } => {
                let trace = stowage_ingest::read([nodes, &self.path])?;
                if let Some(arrived) = self.arrive(&trace, flags, seed)? {
                    return Ok(arrived);
                }
                trace
            }
        };
        if cluster.nodes.is_empty() && !matches!(self.source, Source::Benchmark) {
            bail!("{}: there are no nodes in it, so it is not an instance", self.path.display());
        }
        if shuffle {
            fastrand::Rng::with_seed(!seed).shuffle(&mut cluster.pods);
        }
        Ok(cluster)
    }

    fn arrive(&self, trace: &Cluster, flags: &TraceFlags, seed: u64) -> Result<Option<Cluster>> {
        let (name, arrivals) = match (self.arrivals_file(flags, seed), flags.gpu_demand) {
            (Some(path), _) => read_text(&path).map(|(name, text)| (name, text.parse::<Arrivals>()))?,
            (None, Some(demand)) => (self.path.display().to_string(), Arrivals::draw(trace, demand, seed)),
            (None, None) => return Ok(None),
        };
        arrivals.and_then(|arrivals| arrivals.apply(trace, flags.gpu_demand)).map(Some).context(name)
    }
}
