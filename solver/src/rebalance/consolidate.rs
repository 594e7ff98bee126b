//! Empties nodes: greedily under every rule, and by dense search for the tight end.

use rayon::prelude::*;

use super::ejection::EjectionChain;
use super::mover::Mover;
use super::{Destinations, RebalanceContext};
use crate::budget::Budget;
use crate::dense::layout::{Homes, Layout};
use crate::dense::{regroup, shrink};
use crate::model::PodId;
use crate::moves::extract::{Changes, Cut, Extract};
use crate::moves::tethers::Tethers;
use crate::pack::Context;
use crate::relax::{Demand, Families, Lot, Reaches, Supply};
use crate::tables::node_set::NodeSet;

const NODES_PER_SHARD: usize = 600;
/// How many sets of pods are tried to seat one that fits nowhere as things stand.
const PATIENCE: usize = 12;

/// Empties what single moves and short chains of them can, the cheapest nodes to empty first.
pub(super) fn greedily(context: &RebalanceContext, most_moves: usize, clock: &Budget) -> Destinations {
    let (Context { problem, goals, .. }, mut mover) = (&context.pack, Mover::new(context, &context.start));
    mover.targets = mover.state.counters.used.clone();
    let mut candidates: Vec<(f64, usize)> = (mover.targets.iter())
        .filter(|&node| mover.occupants(node).iter().all(|&pod| context.may_move(pod)))
        .map(|node| {
            (f64::from(context.as_read.counters.occupants[node]) / (goals.price(node) as f64 + 1e-6), node)
        })
        .collect();
    candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut spare = NodeSet::all(problem.nodes);
    spare.subtract(&mover.targets);
    let mut score = goals.score(&mover.state);
    let mut attempt = |mover: &mut Mover, nodes: &[usize], spare: Option<&NodeSet>| {
        let (before, mark) = (mover.targets.clone(), mover.state.mark());
        spare.inspect(|spare| mover.targets.unite(spare));
        nodes.iter().for_each(|&node| mover.targets.remove(node));
        let is_empty = !clock.is_cut_short()
            && nodes.iter().all(|&node| empty(mover, node, 3))
            && mover.state.displaced() <= most_moves;
        let delta = is_empty.then(|| goals.delta(&mover.state, &score, &mover.state.changes_since(&mark)));
        let Some(delta) = delta.filter(|delta| delta.sign().is_lt()) else {
            mover.state.undo(mark);
            mover.targets = before;
            return false;
        };
        mover.state.keep(mark);
        score.apply(&delta);
        mover.targets.intersect(&mover.state.counters.used);
        true
    };
    let stubborn: Vec<usize> =
        candidates.into_iter().map(|it| it.1).filter(|&node| !attempt(&mut mover, &[node], None)).collect();
    // An unused node may replace a dearer one, or two.
    let mut rest = if spare.is_empty() { &[] } else { &stubborn[..] };
    while !rest.is_empty() {
        let replaced =
            (1..=rest.len().min(2)).find(|&count| attempt(&mut mover, &rest[..count], Some(&spare)));
        spare.subtract(&mover.targets);
        rest = &rest[replaced.unwrap_or(1)..];
    }
    mover.destinations()
}

/// Empties the given nodes where that can be done, onto any others.
pub(super) fn drain(context: &RebalanceContext, most_moves: usize, clock: &Budget) -> Destinations {
    let mut mover = Mover::new(context, &context.start);
    let mut nodes: Vec<usize> = context.wanted.drain.iter().map(|node| node.index()).collect();
    nodes.sort_by_key(|&node| (mover.state.counters.occupants[node], node));
    for node in nodes.into_iter().take_while(|_| !clock.is_cut_short()) {
        mover.try_out(|mover| {
            empty(mover, node, usize::MAX)
                && mover.state.displaced() <= most_moves
                && mover.state.counters.tallies.breaches.harm() == 0
        });
    }
    mover.destinations()
}

/// Moves every pod off the node, and at most `extra` others. The caller undoes a failure.
fn empty(mover: &mut Mover, node: usize, mut extra: usize) -> bool {
    let (pods, patience) =
        (mover.occupants(node), if extra == usize::MAX { 100 * PATIENCE } else { PATIENCE });
    let is_movable = pods.iter().all(|&pod| mover.context.may_move(pod));
    is_movable
        && pods.into_iter().all(|pod| {
            let before = mover.state.displaced();
            let is_seated = EjectionChain::new(mover, patience).seat(pod, None, extra);
            extra = extra.saturating_sub(mover.state.displaced().saturating_sub(before + 1));
            is_seated
        })
}

/// Empties nodes by dense search, with so much work for each pod that may move.
pub(super) fn densely(
    context: &RebalanceContext,
    homes: Homes,
    work_per_pod: u64,
    clock: &Budget,
) -> Destinations {
    let (Context { cluster, problem, .. }, mut mover) = (&context.pack, Mover::new(context, &context.start));
    clear_the_way(&mut mover);
    let (state, seed) = (&mover.state, context.options.seed);
    let tethers = Tethers::new(state, 0..problem.nodes);
    let may_move = |pod: PodId| context.may_move(pod);
    let lots =
        Lot::merged(context.movable().map(|pod| Lot::new(problem, problem.class_of(pod), 1)).collect());
    let families = Families::new(problem, &Reaches::new(problem), lots.into_iter());
    let slices = families.list.iter().flat_map(|family| {
        let mut nodes = family.nodes.clone();
        // Neighbours in this order are alike, and go to different shards.
        nodes.sort_by_cached_key(|&node| {
            let at = node as usize;
            let loose = state.residents(at).iter().filter(|&&pod| may_move(pod)).count();
            (
                state.counters.occupants[at] as usize > loose,
                cluster.nodes[at].allocatable.common,
                families.signatures[at],
                loose,
            )
        });
        let count = nodes.len().div_ceil(NODES_PER_SHARD);
        (0..count).map(move |at| nodes.iter().skip(at).step_by(count).copied().collect::<Vec<u32>>())
    });
    let search = |nodes: &Vec<u32>| {
        let extract = Extract::new(
            &context.pack,
            state,
            &tethers,
            &Cut { nodes, may_move: &may_move, waiting: &[], is_lenient: false, seed },
        );
        let mut pieces = extract.pieces.clone();
        if pieces.is_empty() {
            return Changes::new();
        }
        pieces.iter_mut().for_each(|piece| piece.home = piece.bin);
        let mut budget = clock.with_work(work_per_pod.saturating_mul(pieces.len().max(100) as u64));
        let mut layout = Layout::new(problem.level, &extract.shard, pieces, seed, Some(homes));
        regroup::regroup(&mut layout, &extract.prices, &mut budget);
        shrink::shrink(&mut layout, &extract.prices, u128::MAX, &mut budget);
        extract.changes(layout.pieces())
    };
    let found: Destinations = slices.collect::<Vec<_>>().par_iter().flat_map_iter(search).collect();
    super::last_of_each(mover.destinations().into_iter().chain(found))
}

/// Takes the pods that dense search cannot move off the nodes that the relaxation would close.
fn clear_the_way(mover: &mut Mover) {
    let (context, problem) = (mover.context, mover.state.problem);
    let tethers = Tethers::new(&mover.state, 0..problem.nodes);
    let is_awkward = |pod: PodId| {
        context.start.node_of(pod).is_some_and(|node| tethers.berth(&context.start, pod, node).is_none())
    };
    let awkward = NodeSet::of(
        problem.nodes,
        context.movable().filter(|&pod| is_awkward(pod)).filter_map(|pod| context.start.node_of(pod)),
    );
    if awkward.is_empty() {
        return;
    }
    let bare = context.without_movable();
    let families = Families::new(problem, &Reaches::new(problem), bare.lots.iter().copied());
    let mut kept = bare.state.counters.used.clone();
    for (family, mut lots) in families.list.iter().zip(families.sort(bare.lots.iter().copied())) {
        // No search fills nodes to the brim.
        lots.extend(lots.clone().into_iter().step_by(16));
        let price = |node: usize| {
            context.pack.goals.reluctance(context.pack.cluster, node)
                * if awkward.contains(node) { 0.98 } else { 1.0 }
        };
        let nodes = family.nodes.iter().filter(|&&node| mover.state.is_used(node as usize));
        let nodes = nodes.map(|&node| (node, (!kept.contains(node as usize)).then(|| price(node as usize))));
        let supply = Supply::new(problem, &families, family, &bare.state.counters.free, nodes);
        supply
            .cover(&Demand::of(problem, &families, family, &lots))
            .nodes
            .into_iter()
            .for_each(|node| kept.insert(node as usize));
    }
    mover.targets = kept.clone();
    for node in awkward.iter().filter(|&node| !kept.contains(node)) {
        let pods = mover.occupants(node).into_iter().filter(|&pod| context.may_move(pod) && is_awkward(pod));
        mover.try_out(|mover| pods.clone().all(|pod| mover.send(pod, None)));
    }
}
