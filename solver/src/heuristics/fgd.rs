//! Fragmentation gradient descent (Weng et al., "Beware of Fragmentation", USENIX ATC 2023).
//!
//! A node's fragmentation is the free GPU share that the next pod could not use, averaged over the
//! workload's common pods. Each pod goes where that grows least. As in the authors' scheduler,
//! scores are whole numbers up to 100, and a fixed random order of the nodes breaks ties.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Packing;
use super::classic::best;
use crate::gpus::Gpus;
use crate::model::{Amounts, NodeId, Pod, PodId};
use crate::tables::node_set::NodeSet;

pub(super) const CARD: u64 = 1_000_000;
/// The common pods are the most frequent kinds that make up this share of all, within a limit.
const COMMON_SHARE: f64 = 0.95;
const MOST_COMMON: usize = 256;
const MOST_REMEMBERED: usize = 4_000_000;
const MOST_COUNTED_GPUS: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Demand {
    pub(super) cpu: u64,
    pub(super) cards: u64,
    pub(super) of_each: u64,
}

#[derive(Clone)]
pub(super) struct Free {
    pub(super) cpu: u64,
    pub(super) cards: SmallVec<[u64; 8]>,
}

/// Reads pods and nodes as the paper sees them: CPU and cards.
pub(super) struct Gauge {
    cpu: Option<usize>,
    counted_gpus: Option<usize>,
}

impl Gauge {
    pub(super) fn new(packing: &Packing) -> Self {
        let position = |resource| packing.resources().position(|name| name == resource);
        Self { cpu: position(Amounts::CPU), counted_gpus: position(Amounts::GPU) }
    }

    pub(super) fn demand(&self, pod: PodId, packing: &Packing) -> Demand {
        let (cards, of_each) = packing.card_demand(pod);
        Demand { cpu: self.cpu.map_or(0, |cpu| packing.size(pod)[cpu]), cards, of_each }
    }

    pub(super) fn free(&self, node: NodeId, packing: &Packing) -> Free {
        let room = |dim: Option<usize>| dim.map_or(0, |dim| packing.room(node)[dim]);
        let mut free = Free { cpu: room(self.cpu), cards: packing.card_room(node).collect() };
        if let Some(dim) = self.counted_gpus.filter(|_| free.cards.is_empty()) {
            let all = packing.capacity(node)[dim].min(MOST_COUNTED_GPUS);
            free.cards.extend((0..all).map(|card| if card < room(Some(dim)) { CARD } else { 0 }));
        }
        free
    }

    /// The most CPU and the most millionths of cards that any node has.
    pub(super) fn largest(packing: &Packing) -> [u64; 2] {
        let nodes = packing.cluster().nodes.iter();
        nodes.fold([0; 2], |[cpu, gpus], node| {
            [cpu.max(node.allocatable.get(Amounts::CPU)), gpus.max(Gpus::offered(node))]
        })
    }
}

/// By node, what to take off a whole score so that a fixed random order decides among equals.
pub(super) fn tie_breakers(packing: &Packing) -> Vec<f64> {
    let nodes = packing.cluster().nodes.len();
    let mut ranks: Vec<f64> = (0..nodes).map(|rank| rank as f64 / nodes as f64).collect();
    fastrand::Rng::with_seed(packing.seed()).shuffle(&mut ranks);
    ranks
}

pub(super) struct Scorer<'a> {
    gauge: Gauge,
    /// Each with the nodes that it may use, if they are known, and its frequency among them.
    common: Vec<(Demand, Option<&'a NodeSet>, f64)>,
}

pub(super) fn pack(pods: &[PodId], packing: &mut Packing) {
    let scorer = Scorer::new(pods, packing);
    let nodes = packing.cluster().nodes.len();
    let ties = tie_breakers(packing);
    // A score holds until the node takes another pod.
    let mut scores = vec![FxHashMap::default(); nodes];
    for &pod in pods {
        if packing.is_interrupted() {
            return;
        }
        let demand = scorer.gauge.demand(pod, packing);
        let scored = packing.used_nodes_for(pod).chain(packing.unused_nodes_for(pod)).map(|node| {
            let known = &mut scores[node.index()];
            if known.len() * nodes > MOST_REMEMBERED {
                known.clear();
            }
            let (score, card) = *known.entry(demand).or_insert_with(|| scorer.score(demand, node, packing));
            (score - ties[node.index()], (node, card))
        });
        if let Some((node, card)) = best(scored) {
            if !card.is_some_and(|card| packing.place_on_card(pod, node, card)) {
                packing.place(pod, node);
            }
            scores[node.index()].clear();
        }
    }
}

impl<'a> Scorer<'a> {
    /// The workload is these pods and those that run.
    pub(super) fn new(pods: &[PodId], packing: &Packing<'a>) -> Self {
        let (cluster, mut scorer) =
            (packing.cluster(), Self { gauge: Gauge::new(packing), common: Vec::new() });
        let gpus = Gpus::of(cluster);
        let of_running = |pod: &Pod| {
            let (asked, cpu) = (gpus.asked(pod.shape), cluster[pod.shape].requests.get(Amounts::CPU));
            let cards = asked.div_ceil(CARD);
            (Demand { cpu, cards, of_each: asked.checked_div(cards).unwrap_or(CARD) }, None)
        };
        let is_work =
            |pod: &&Pod| pod.node.is_some() && !cluster[cluster[pod.shape].template].belongs_to_node();
        let waiting = pods.iter().map(|&pod| (scorer.gauge.demand(pod, packing), Some(packing.reach(pod))));
        let (mut kinds, mut all) = (IndexMap::<_, _, FxBuildHasher>::default(), 0.0);
        for (demand, reach) in waiting.chain(cluster.pods.iter().filter(is_work).map(of_running)) {
            kinds.entry((demand, reach.map(std::ptr::from_ref))).or_insert((demand, reach, 0.0)).2 += 1.0;
            all += 1.0;
        }
        kinds.sort_by(|_, a, _, b| f64::total_cmp(&b.2, &a.2));
        let mut covered = 0.0;
        for kind in kinds.into_values().take(MOST_COMMON) {
            if covered < COMMON_SHARE * all {
                covered += kind.2;
                scorer.common.push(kind);
            }
        }
        scorer.common.iter_mut().for_each(|kind| kind.2 /= covered);
        scorer
    }

    /// The node's fragmentation now, in millionths of a card.
    pub(super) fn lost_on(&self, node: NodeId, packing: &Packing) -> f64 {
        self.fragmentation(&self.gauge.free(node, packing), node)
    }

    /// With the best card, for a pod that shares one.
    fn score(&self, demand: Demand, node: NodeId, packing: &Packing) -> (f64, Option<usize>) {
        let mut free = self.gauge.free(node, packing);
        let before = self.fragmentation(&free, node);
        free.cpu = free.cpu.saturating_sub(demand.cpu);
        let score_with = |cards: &[usize]| {
            let mut after = free.clone();
            cards.iter().for_each(|&card| after.cards[card] -= demand.of_each);
            (100.0 / (1.0 + ((self.fragmentation(&after, node) - before) / CARD as f64).exp())).floor()
        };
        let roomy = (0..free.cards.len()).filter(|&card| free.cards[card] >= demand.of_each);
        if demand.cards != 1 || demand.of_each >= CARD {
            return (score_with(&roomy.take(demand.cards as usize).collect::<Vec<_>>()), None);
        }
        let scored = roomy.map(|card| (score_with(&[card]), card));
        best(scored.map(|(score, card)| (score, (score, Some(card))))).unwrap_or((0.0, None))
    }

    fn fragmentation(&self, free: &Free, node: NodeId) -> f64 {
        let lost_to = |&(demand, reach, frequency): &(Demand, Option<&NodeSet>, f64)| {
            let roomy = free.cards.iter().filter(|&&room| room >= demand.of_each).count() as u64;
            let runs = (1..=roomy).contains(&demand.cards)
                && demand.cpu <= free.cpu
                && reach.is_none_or(|reach| reach.contains(node.index()));
            frequency * free.cards.iter().filter(|&&room| !runs || room < demand.of_each).sum::<u64>() as f64
        };
        self.common.iter().map(lost_to).sum()
    }
}
