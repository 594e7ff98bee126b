//! Says which card each running pod holds.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::Gpus;
use stowage_solver::model::{Amounts, Card, CardRequest, CardShare, CardUse, Cluster, PodId, Text};

use super::Owners;
use crate::kube::PodEntry;
use crate::kube::cards::{CardDialect, plain_card};
use crate::limits;

const KAI_GROUP: &str = "runai-gpu-group";
const RESERVATION_NAMESPACES: [&str; 2] = ["kai-resource-reservation", "runai-reservation"];

/// KAI's shared cards on which fractions run. Each also has a reservation pod that holds it whole.
#[derive(Default)]
pub(super) struct Reservations<'a>(FxHashSet<&'a Text>);

impl Reservations<'_> {
    /// Whether the pod only reserves a card that is already counted through its fractions.
    pub(super) fn is_covered(&self, pod: &PodEntry) -> bool {
        !self.0.is_empty()
            && RESERVATION_NAMESPACES.contains(&&**pod.namespace())
            && kai_groups(pod).any(|group| self.0.contains(group))
    }
}

pub(super) fn release(requests: &mut Amounts) {
    requests.set(Amounts::GPU, 0);
}

fn is_kai(pod: &PodEntry) -> bool {
    pod.parts.meta.cards.dialect == Some(CardDialect::Kai)
}

/// A pod on several cards has a label `runai-gpu-group/<id>` for each.
fn kai_groups(pod: &PodEntry) -> impl Iterator<Item = &Text> {
    pod.parts.meta.labels.iter().filter(|(key, _)| key.starts_with(KAI_GROUP)).map(|(_, group)| group)
}

/// KAI can share any GPU, so once a pod asks it to, every GPU is tracked card by card.
fn track_all(cluster: &mut Cluster) {
    for node in cluster.nodes.iter_mut().filter(|node| node.cards.is_empty()) {
        let label = |key| node.labels.get(key).cloned().unwrap_or_default();
        // As KAI reads it: some releases of NVIDIA's labeller wrote bytes, and only whole hundreds count.
        let memory: u64 = label("nvidia.com/gpu.memory").parse().unwrap_or(0);
        let mib = u32::try_from(if memory < 1 << 20 { memory } else { memory >> 20 }).unwrap_or(0);
        let card = plain_card(label("nvidia.com/gpu.product"), mib - mib % 100);
        let count = node.allocatable.get(Amounts::GPU);
        if count <= limits::CARDS_PER_NODE.into() {
            node.cards = vec![card; count as usize];
        }
    }
}

pub(super) fn prepare<'a>(pods: &[&'a PodEntry], owners: &Owners, cluster: &mut Cluster) -> Reservations<'a> {
    let mut planned = owners.workloads.iter().flat_map(|(_, workload)| &workload.sets);
    let sharers: Vec<_> = pods.iter().copied().filter(|pod| is_kai(pod)).collect();
    if !sharers.is_empty() || planned.any(|set| set.parts.meta.cards.dialect == Some(CardDialect::Kai)) {
        track_all(cluster);
    }
    Reservations(sharers.into_iter().filter(|pod| pod.node.is_some()).flat_map(kai_groups).collect())
}

/// How firmly the input says where a pod is. The firmest are seated first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Named,
    Grouped,
    WholeCards,
    Shares,
}

pub(super) fn assign(pods: &[&PodEntry], cluster: &mut Cluster) {
    if cluster.nodes.iter().all(|node| node.cards.is_empty()) {
        return;
    }
    let mut holders = Vec::new();
    for (at, (entry, pod)) in pods.iter().zip(&cluster.pods).enumerate() {
        let Some(node) = pod.node.filter(|&node| !cluster[node].cards.is_empty()) else { continue };
        let (hints, id) = (&entry.parts.meta.cards, PodId::new(at));
        let mut requests = cluster.template_of(id).spec.cards.clone();
        if let (true, count @ 1..) = (requests.is_empty(), cluster.shape_of(id).requests.get(Amounts::GPU)) {
            requests.push(CardRequest {
                count: count.min(limits::CARDS_PER_NODE.into()) as u32,
                ..CardRequest::default()
            });
        }
        let evidence = match &requests[..] {
            _ if hints.held.iter().any(|cards| !cards.is_empty()) || !hints.held_positions.is_empty() => {
                Evidence::Named
            }
            [] => continue,
            _ if kai_groups(entry).next().is_some() => Evidence::Grouped,
            [first, ..] if first.share == CardShare::WHOLE => Evidence::WholeCards,
            _ => Evidence::Shares,
        };
        holders.push((node, evidence, at, requests));
    }
    holders.sort_unstable_by(|a, b| (a.0, &a.1, a.2).cmp(&(b.0, &b.1, b.2)));
    let seated = holders.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(|run| {
        let cards = &cluster.nodes[run[0].0.index()].cards;
        let mut seating = Seating { cards, used: vec![0; cards.len()], groups: FxHashMap::default() };
        run.iter().map(move |(_, _, at, requests)| (*at, seating.seat(pods[*at], requests)))
    });
    for (at, held) in seated.collect::<Vec<_>>() {
        cluster.pods[at].details.get_or_insert_default().cards = held;
    }
}

/// The cards of one node.
struct Seating<'a> {
    cards: &'a [Card],
    /// In millionths.
    used: Vec<u64>,
    groups: FxHashMap<&'a Text, usize>,
}

impl<'a> Seating<'a> {
    fn seat(&mut self, pod: &'a PodEntry, requests: &[CardRequest]) -> Vec<CardUse> {
        let hints = &pod.parts.meta.cards;
        if let Some(held) = self.named_by_uuid(pod).filter(|held| !held.is_empty()) {
            return held
                .into_iter()
                .map(|(card, mib, cores)| self.take(card, CardShare::Mib(mib), cores))
                .collect();
        }
        let mut named =
            hints.held_positions.iter().map(|&card| card as usize).filter(|&card| card < self.cards.len());
        let mut groups = kai_groups(pod);
        let mut uses = Vec::new();
        for request in requests {
            let mut taken = Vec::new();
            for _ in 0..(request.count as usize).min(self.cards.len()) {
                let card = match (named.next(), groups.next()) {
                    (Some(card), _) => card,
                    (None, Some(group)) => {
                        let empty = self.first_fit(CardShare::WHOLE, &taken);
                        *self.groups.entry(group).or_insert(empty)
                    }
                    (None, None) => self.first_fit(request.share, &taken),
                };
                taken.push(card);
                uses.push(self.take(card, request.share, request.cores));
            }
        }
        uses
    }

    /// The card, MiB and cores of each use. Init containers count only by what they take beyond the
    /// others, and only until the pod is ready.
    fn named_by_uuid(&self, pod: &PodEntry) -> Option<Vec<(usize, u32, u32)>> {
        let (containers, passing) = (&pod.parts.meta.cards.held, &pod.parts.size.passing);
        let mut uses: Vec<(usize, u32, u32)> = Vec::new();
        for (at, cards) in containers.iter().enumerate().rev() {
            // Older releases of HAMi list no init containers.
            let is_passing = containers.len() == passing.len() && passing[at];
            for (uuid, mib, cores) in cards.iter().filter(|_| !is_passing || pod.parts.meta.unready) {
                let card = self.cards.iter().position(|card| card.uuid == *uuid)?;
                let mut earlier = uses.iter_mut().filter(|it| is_passing && it.0 == card);
                match earlier.next() {
                    Some(first) => {
                        let beyond = earlier.fold((*mib, *cores), |left, other| {
                            (left.0.saturating_sub(other.1), left.1.saturating_sub(other.2))
                        });
                        (first.1, first.2) = (first.1.max(beyond.0), first.2.max(beyond.1));
                    }
                    None => uses.push((card, *mib, *cores)),
                }
            }
        }
        uses.sort_unstable();
        Some(uses)
    }

    /// If none has room, the emptiest.
    fn first_fit(&self, share: CardShare, taken: &[usize]) -> usize {
        let others = (0..self.cards.len()).filter(|card| !taken.contains(card));
        let fits = |&card: &usize| {
            self.cards[card].max_sharers > 0
                && self.used[card] + share.of(self.cards[card].memory_mib) <= Gpus::ONE
        };
        others.clone().find(fits).or_else(|| others.min_by_key(|&card| self.used[card])).unwrap_or(0)
    }

    fn take(&mut self, card: usize, share: CardShare, cores: u32) -> CardUse {
        // Of a card of unknown size, any number of MiB may be all.
        let share = if matches!(share, CardShare::Mib(_)) && self.cards[card].memory_mib == 0 {
            CardShare::WHOLE
        } else {
            share
        };
        self.used[card] += share.of(self.cards[card].memory_mib);
        CardUse { card: card as u32, share, cores }
    }
}
