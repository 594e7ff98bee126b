//! The policies that the FGD paper compares itself with, scored as in its authors' scheduler.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Packing;
use super::classic::best;
use super::fgd::{CARD, Demand, Free, Gauge, tie_breakers};
use crate::model::{NodeId, PodId};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    Random,
    DotProduct,
    GpuClustering,
    GpuPacking,
    BestFit,
}

pub(super) fn pack(policy: Policy, pods: &[PodId], packing: &mut Packing) {
    let (gauge, ties) = (Gauge::new(packing), tie_breakers(packing));
    let largest = Gauge::largest(packing).map(|amount| amount.max(1) as f64);
    let mut rng = fastrand::Rng::with_seed(packing.seed());
    // By node, the numbers of whole cards that its pods have asked for, with 0 for a share.
    let mut sorts = FxHashMap::<NodeId, SmallVec<[u64; 4]>>::default();
    for &pod in pods {
        if packing.is_interrupted() {
            return;
        }
        let demand = gauge.demand(pod, packing);
        let sort = if demand.of_each < CARD { 0 } else { demand.cards };
        let asked = [demand.cpu as f64 / largest[0], (demand.cards * demand.of_each) as f64 / largest[1]];
        let mut score = |node: NodeId| {
            let free = gauge.free(node, packing);
            let room = [free.cpu as f64 / largest[0], free.cards.iter().sum::<u64>() as f64 / largest[1]];
            match policy {
                Policy::Random => rng.f64() * 1e9,
                Policy::BestFit => 100.0 - 50.0 * (room[0] - asked[0] + room[1] - asked[1]),
                Policy::DotProduct => 100.0 - 50.0 * (room[0] * asked[0] + room[1] * asked[1]),
                _ if demand.cards == 0 => 0.0,
                Policy::GpuPacking => packing_score(demand, free) as f64,
                Policy::GpuClustering => {
                    let company = match sorts.get(&node).map_or(&[][..], |sorts| sorts) {
                        [only] if *only == sort => 75.0,
                        several if several.contains(&sort) => 50.0,
                        [] => 25.0,
                        _ => 0.0,
                    };
                    company + 25.0 * (1.0 - room[1])
                }
            }
        };
        let nodes = packing.used_nodes_for(pod).chain(packing.unused_nodes_for(pod));
        let Some(node) = best(nodes.map(|node| (score(node).floor() - ties[node.index()], node))) else {
            continue;
        };
        let roomy = packing.card_room(node).enumerate().filter(|&(_, room)| room >= demand.of_each);
        let card = rng.choice(roomy.filter(|_| policy == Policy::Random).collect::<Vec<_>>());
        if !card.is_some_and(|(card, _)| packing.place_on_card(pod, node, card)) {
            packing.place(pod, node);
        }
        let known = sorts.entry(node).or_default();
        known.extend((demand.cards > 0 && !known.contains(&sort)).then_some(sort));
    }
}

/// Shared cards rank above idle cards of a used node, and those above an idle node.
fn packing_score(demand: Demand, mut free: Free) -> u64 {
    let idle = free.cards.iter().filter(|&&room| room >= CARD).count() as u64;
    if idle == free.cards.len() as u64 {
        return 33u64.saturating_sub(idle).max(idle);
    }
    free.cards.sort_unstable();
    let taken = free.cards.iter().filter(|&&room| room >= demand.of_each).take(demand.cards as usize);
    match taken.clone().filter(|&&room| room >= CARD).count() as u64 {
        0 => 100u64.saturating_sub(taken.map(|room| room * 100 / CARD).sum::<u64>() / 10).max(50),
        opened => 50u64.saturating_sub(opened).max(33),
    }
}
