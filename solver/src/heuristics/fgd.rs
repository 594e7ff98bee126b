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
use crate::model::{Amounts, NodeId, PodId};
use crate::tables::node_set::NodeSet;

const CARD: u64 = 1_000_000;
/// The common pods are the most frequent kinds that make up this share of all, within a limit.
const COMMON_SHARE: f64 = 0.95;
const MOST_COMMON: usize = 256;
const MOST_REMEMBERED: usize = 4_000_000;
const MOST_COUNTED_GPUS: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Demand {
    cpu: u64,
    cards: u64,
    of_each: u64,
}

#[derive(Clone)]
struct Free {
    cpu: u64,
    cards: SmallVec<[u64; 8]>,
}

struct Scorer<'a> {
    cpu: Option<usize>,
    counted_gpus: Option<usize>,
    /// Each with the nodes that it may use, and its frequency among them.
    common: Vec<(Demand, &'a NodeSet, f64)>,
}

pub(super) fn pack(pods: &[PodId], packing: &mut Packing) {
    let scorer = Scorer::new(pods, packing);
    let nodes = packing.cluster().nodes.len();
    let mut ranks: Vec<usize> = (0..nodes).collect();
    fastrand::Rng::with_seed(packing.seed()).shuffle(&mut ranks);
    // A score holds until the node takes another pod.
    let mut scores = vec![FxHashMap::default(); nodes];
    for &pod in pods {
        if packing.is_interrupted() {
            return;
        }
        let demand = scorer.demand(pod, packing);
        let scored = packing.used_nodes_for(pod).chain(packing.unused_nodes_for(pod)).map(|node| {
            let known = &mut scores[node.index()];
            if known.len() * nodes > MOST_REMEMBERED {
                known.clear();
            }
            let (score, card) = *known.entry(demand).or_insert_with(|| scorer.score(demand, node, packing));
            (score - ranks[node.index()] as f64 / nodes as f64, (node, card))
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
    fn new(pods: &[PodId], packing: &Packing<'a>) -> Self {
        let position = |resource| packing.resources().position(|name| name == resource);
        let mut scorer =
            Self { cpu: position(Amounts::CPU), counted_gpus: position(Amounts::GPU), common: Vec::new() };
        let mut kinds = IndexMap::<_, _, FxBuildHasher>::default();
        for &pod in pods {
            let (demand, reach) = (scorer.demand(pod, packing), packing.reach(pod));
            kinds.entry((demand, std::ptr::from_ref(reach))).or_insert((demand, reach, 0.0)).2 += 1.0;
        }
        kinds.sort_by(|_, a, _, b| f64::total_cmp(&b.2, &a.2));
        let mut covered = 0.0;
        for kind in kinds.into_values().take(MOST_COMMON) {
            if covered < COMMON_SHARE * pods.len() as f64 {
                covered += kind.2;
                scorer.common.push(kind);
            }
        }
        scorer.common.iter_mut().for_each(|kind| kind.2 /= covered);
        scorer
    }

    fn demand(&self, pod: PodId, packing: &Packing) -> Demand {
        let (cards, of_each) = packing.card_demand(pod);
        Demand { cpu: self.cpu.map_or(0, |cpu| packing.size(pod)[cpu]), cards, of_each }
    }

    /// With the best card, for a pod that shares one.
    fn score(&self, demand: Demand, node: NodeId, packing: &Packing) -> (f64, Option<usize>) {
        let room = |dim: Option<usize>| dim.map_or(0, |dim| packing.room(node)[dim]);
        let mut free = Free { cpu: room(self.cpu), cards: packing.card_room(node).collect() };
        if free.cards.is_empty() {
            free.cards.extend((0..room(self.counted_gpus).min(MOST_COUNTED_GPUS)).map(|_| CARD));
        }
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
        let lost_to = |&(demand, reach, frequency): &(Demand, &NodeSet, f64)| {
            let roomy = free.cards.iter().filter(|&&room| room >= demand.of_each).count() as u64;
            let runs =
                (1..=roomy).contains(&demand.cards) && demand.cpu <= free.cpu && reach.contains(node.index());
            frequency * free.cards.iter().filter(|&&room| !runs || room < demand.of_each).sum::<u64>() as f64
        };
        self.common.iter().map(lost_to).sum()
    }
}
