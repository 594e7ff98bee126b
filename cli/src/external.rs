//! `--external`: a heuristic in any language. docs/heuristics.md has the protocol.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::FxHashMap;
use serde::Serialize;
use stowage_solver::heuristics::{self, Heuristic, Packing};
use stowage_solver::model::{Cluster, NodeId, PodId};
use stowage_solver::{Options, Outcome};

use crate::solved::solver_error;
use crate::text::count;
use crate::{host, shell};

/// Far more than any number needs, so that a command that never stops printing is caught.
const BYTES_FOR_AN_ITEM: usize = 64;
/// A command has this long beyond the time limit, or a tenth of it, to start and to print.
const GRACE: Duration = Duration::from_millis(500);
/// One more than any node has.
const MOST_CARDS: u64 = 257;

pub(crate) fn solve(command: &str, cluster: &Cluster, options: &Options) -> Result<Outcome> {
    let deadline = options
        .time_limit
        .and_then(|limit| Instant::now().checked_add(limit.checked_add(GRACE.max(limit / 10))?));
    let mut external = External { command, options, deadline, verdict: Ok(()) };
    let outcome = heuristics::plan(cluster, options, &mut external);
    external.verdict.with_context(|| format!("`{command}`"))?;
    outcome.map_err(|error| solver_error(cluster, error))
}

struct External<'a> {
    command: &'a str,
    options: &'a Options,
    deadline: Option<Instant>,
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
    /// The millionths that are free of each card, where they are tracked one by one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cards: Vec<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    name: &'a str,
    size: &'a [u64],
    /// A position in the request's sets of bins; absent if any bin will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    bin_set: Option<usize>,
    /// The millionths that it needs of each of so many cards.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cards: Vec<u64>,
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
        let has_cards = cluster.nodes.iter().any(|node| !node.cards.is_empty());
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
            let (cards, each) = if has_cards { packing.card_demand(pod) } else { (0, 0) };
            Item {
                name: &cluster[pod].name,
                size,
                bin_set,
                cards: vec![each; cards.min(MOST_CARDS) as usize],
            }
        };
        let bin = |node: NodeId| Bin {
            name: &cluster[node].name,
            room: packing.room(node),
            used: packing.is_used(node),
            cards: packing.card_room(node).collect(),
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
        let json = serde_json::to_string(request)?;
        match host::current().as_ref().and_then(|host| host.heuristic.as_ref()) {
            Some(function) => function(&json).map_err(|cause| anyhow!(cause)),
            None => {
                shell::ask(self.command, json, BYTES_FOR_AN_ITEM * (request.items.len() + 64), self.deadline)
            }
        }
    }
}

/// The reply is numbers, apart by white space or as a JSON array. `3:1` is card 1 of bin 3.
fn obey(reply: &str, pods: &[PodId], packing: &mut Packing) -> Result<()> {
    let cluster = packing.cluster();
    let is_gap = |letter: char| letter.is_whitespace() || ",[]\"\u{feff}".contains(letter);
    let bin = |word: &str| {
        let (bin, card) =
            word.split_once(':').map_or((word, None), |(bin, card)| (bin, Some(card.parse::<usize>())));
        match (bin.parse::<usize>(), card.transpose()) {
            (Ok(bin), Ok(card)) if bin < cluster.nodes.len() => Ok(Some((NodeId::new(bin), card))),
            _ if word == "-1" || word == "null" => Ok(None),
            _ => Err(anyhow!(
                "it printed \"{word:.40}\", which is not -1 or a bin below {}",
                cluster.nodes.len()
            )),
        }
    };
    let bins = reply.split(is_gap).filter(|word| !word.is_empty()).map(bin).collect::<Result<Vec<_>>>()?;
    ensure!(
        bins.len() == pods.len(),
        "it printed {} for {}",
        count(bins.len(), "bin"),
        count(pods.len(), "item")
    );
    for (pod, (node, card)) in pods.iter().zip(bins).filter_map(|(&pod, node)| Some((pod, node?))) {
        let is_placed = match card {
            Some(card) => packing.place_on_card(pod, node, card),
            None => packing.place(pod, node),
        };
        if !is_placed {
            let ((cards, each), free) =
                (packing.card_demand(pod), packing.card_room(node).collect::<Vec<_>>());
            let chosen = free.iter().enumerate().filter(|&(at, _)| card.is_none_or(|card| card == at));
            let lacks_cards =
                !free.is_empty() && (chosen.filter(|(_, room)| **room >= each).count() as u64) < cards;
            let mut amounts = packing.resources().zip(packing.size(pod).iter().zip(packing.room(node)));
            let cause = match amounts.find(|(_, (size, room))| size > room) {
                Some((resource, (size, room))) => {
                    format!("it needs {size} of {resource}, and {room} is left")
                }
                None if lacks_cards => format!(
                    "it needs {each} on each of {}, and they have {free:?} left",
                    count(cards, "card")
                ),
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
