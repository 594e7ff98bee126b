//! `--external`: a heuristic in any language. docs/heuristics.md has the protocol.

use std::io::{BufWriter, Read, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::FxHashMap;
use serde::Serialize;
use stowage_solver::heuristics::{self, Heuristic, Packing};
use stowage_solver::model::{Cluster, NodeId, PodId};
use stowage_solver::{Options, Outcome};

use crate::solved::solver_error;
use crate::text::count;

/// Far more than any number needs, so that a command that never stops printing is caught.
const BYTES_FOR_AN_ITEM: usize = 64;

pub(crate) fn solve(command: &str, cluster: &Cluster, options: &Options) -> Result<Outcome> {
    let mut external = External { command, options, verdict: Ok(()) };
    let outcome = heuristics::plan(cluster, options, &mut external);
    external.verdict.with_context(|| format!("`{command}`"))?;
    outcome.map_err(|error| solver_error(cluster, error))
}

struct External<'a> {
    command: &'a str,
    options: &'a Options,
    verdict: Result<()>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    seed: u64,
    time_limit: Option<f64>,
    resources: Vec<&'a str>,
    bins: Vec<Bin<'a>>,
    items: Vec<Item<'a>>,
    bin_sets: Vec<Vec<usize>>,
}

#[derive(Serialize)]
struct Bin<'a> {
    name: &'a str,
    room: &'a [u64],
    used: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    name: &'a str,
    size: &'a [u64],
    /// A position in the request's sets of bins; absent if any bin will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    bin_set: Option<usize>,
}

impl Heuristic for External<'_> {
    fn pack(&mut self, pods: &[PodId], packing: &mut Packing) {
        if self.verdict.is_ok() {
            self.verdict =
                self.ask(&self.request(pods, packing)).and_then(|reply| obey(&reply, pods, packing));
        }
    }
}

impl External<'_> {
    fn request<'a>(&self, pods: &[PodId], packing: &'a Packing) -> Request<'a> {
        let cluster = packing.cluster();
        let (mut bin_sets, mut known) = (Vec::new(), FxHashMap::default());
        let item = |&pod: &PodId| {
            let size = packing.size(pod);
            // Which nodes are allowed depends on the pod's rules and on which resources it asks for.
            let rules =
                (&*cluster.template_of(pod).spec, size.iter().map(|&amount| amount > 0).collect::<Vec<_>>());
            let bin_set = *known.entry(rules).or_insert_with(|| {
                let allowed: Vec<usize> = packing.allowed_nodes(pod).map(NodeId::index).collect();
                (allowed.len() < cluster.nodes.len()).then(|| {
                    bin_sets.iter().position(|set| *set == allowed).unwrap_or_else(|| {
                        bin_sets.push(allowed);
                        bin_sets.len() - 1
                    })
                })
            });
            Item { name: &cluster[pod].name, size, bin_set }
        };
        let bin = |node: NodeId| Bin {
            name: &cluster[node].name,
            room: packing.room(node),
            used: packing.is_used(node),
        };
        Request {
            seed: self.options.seed,
            time_limit: self.options.time_limit.map(|limit| limit.as_secs_f64()),
            resources: packing.resources().collect(),
            bins: (0..cluster.nodes.len()).map(NodeId::new).map(bin).collect(),
            items: pods.iter().map(item).collect(),
            bin_sets,
        }
    }

    fn ask(&self, request: &Request) -> Result<String> {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let spawned = Command::new(shell)
            .args([flag, self.command])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut child = spawned.context("cannot start it")?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("cannot reach it")?;
        let (most, mut reply) = (BYTES_FOR_AN_ITEM * (request.items.len() + 64), Vec::new());
        std::thread::scope(|scope| {
            // A command need not read its input, so a failure to write it says nothing.
            scope.spawn(move || {
                let mut input = BufWriter::new(input);
                let _ = serde_json::to_writer(&mut input, request).map(|()| writeln!(input));
            });
            let read = output.take(most as u64).read_to_end(&mut reply);
            if reply.len() == most {
                let _ = child.kill();
            }
            read
        })?;
        let status = child.wait()?;
        ensure!(reply.len() < most, "it printed far more than a bin for each item");
        ensure!(status.success(), "it failed ({status})");
        Ok(String::from_utf8_lossy(&reply).into_owned())
    }
}

/// The reply is numbers, apart by white space or as a JSON array.
fn obey(reply: &str, pods: &[PodId], packing: &mut Packing) -> Result<()> {
    let cluster = packing.cluster();
    let is_gap = |letter: char| letter.is_whitespace() || ",[]\u{feff}".contains(letter);
    let bin = |word: &str| match word.parse::<usize>() {
        Ok(bin) if bin < cluster.nodes.len() => Ok(Some(NodeId::new(bin))),
        _ if word == "-1" || word == "null" => Ok(None),
        _ => {
            Err(anyhow!("it printed \"{word:.40}\", which is not -1 or a bin below {}", cluster.nodes.len()))
        }
    };
    let bins = reply.split(is_gap).filter(|word| !word.is_empty()).map(bin).collect::<Result<Vec<_>>>()?;
    ensure!(
        bins.len() == pods.len(),
        "it printed {} for {}",
        count(bins.len(), "bin"),
        count(pods.len(), "item")
    );
    for (pod, node) in pods.iter().zip(bins).filter_map(|(&pod, node)| Some((pod, node?))) {
        if !packing.place(pod, node) {
            let mut amounts = packing.resources().zip(packing.size(pod).iter().zip(packing.room(node)));
            let cause = match amounts.find(|(_, (size, room))| size > room) {
                Some((resource, (size, room))) => {
                    format!("it needs {size} of {resource}, and {room} is left")
                }
                None => "a rule other than its size forbids that".into(),
            };
            bail!(
                "its packing is invalid: {} cannot go on {}: {cause}",
                cluster[pod].name,
                cluster[node].name
            );
        }
    }
    Ok(())
}
