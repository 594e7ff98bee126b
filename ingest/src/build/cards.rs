//! Says which card each running pod holds.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Amounts, Card, CardRequest, CardShare, CardUse, Cluster, PodId, Text};

use super::Owners;
use crate::kube::cards::{CardDialect, plain_card};
use crate::kube::{PodEntry, model};
use crate::limits;

const KAI_GROUP: &str = "runai-gpu-group";
const RESERVATION_NAMESPACES: [&str; 2] = ["kai-resource-reservation", "runai-reservation"];
const WHOLE: u64 = 1_000_000;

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
        let card =
            plain_card(label("nvidia.com/gpu.product"), label("nvidia.com/gpu.memory").parse().unwrap_or(0));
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
            requests.push(model!(CardRequest { count: count.min(limits::CARDS_PER_NODE.into()) as u32 }));
        }
        let evidence = match &requests[..] {
            _ if !hints.held.is_empty() || !hints.held_positions.is_empty() => Evidence::Named,
            [] => continue,
            _ if kai_groups(entry).next().is_some() => Evidence::Grouped,
            [first, ..] if first.share == CardShare::WHOLE => Evidence::WholeCards,
            _ => Evidence::Shares,
        };
        holders.push((node, evidence, at, requests));
    }
    holders.sort_by(|a, b| (a.0, &a.1, a.2).cmp(&(b.0, &b.1, b.2)));
    for run in holders.chunk_by(|a, b| a.0 == b.0) {
        let cards = &cluster.nodes[run[0].0.index()].cards;
        let mut seating = Seating { cards, used: vec![0; cards.len()], groups: FxHashMap::default() };
        for (_, _, at, requests) in run {
            cluster.pods[*at].details.get_or_insert_default().cards = seating.seat(pods[*at], requests);
        }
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
        let by_uuid = |(uuid, mib, cores): &(Text, u32, u32)| {
            Some((self.cards.iter().position(|card| card.uuid == *uuid)?, CardShare::Mib(*mib), *cores))
        };
        if let Some(held) =
            hints.held.iter().map(by_uuid).collect::<Option<Vec<_>>>().filter(|held| !held.is_empty())
        {
            return held.into_iter().map(|(card, share, cores)| self.take(card, share, cores)).collect();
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

    /// If none has room, the emptiest.
    fn first_fit(&self, share: CardShare, taken: &[usize]) -> usize {
        let others = (0..self.cards.len()).filter(|card| !taken.contains(card));
        let fits = |&card: &usize| {
            self.cards[card].max_sharers > 0 && self.used[card] + self.millionths(card, share) <= WHOLE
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
        self.used[card] += self.millionths(card, share);
        model!(CardUse { card: card as u32, share, cores })
    }

    fn millionths(&self, card: usize, share: CardShare) -> u64 {
        match share {
            CardShare::Millionths(share) => share.into(),
            CardShare::Mib(mib) => {
                (u64::from(mib) * WHOLE).checked_div(self.cards[card].memory_mib.into()).unwrap_or(WHOLE)
            }
            _ => WHOLE,
        }
    }
}
