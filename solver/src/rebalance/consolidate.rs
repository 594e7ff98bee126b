//! Empties nodes: greedily under every rule, and by dense search for the tight end.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::mover::Mover;
use super::usher::Usher;
use super::{Destinations, Scene};
use crate::dense::layout::{Homes, Layout};
use crate::dense::{Company, regroup, shrink};
use crate::model::PodId;
use crate::relax::{Demand, Families, Lot, Reaches, Supply};
use crate::search::Budget;
use crate::search::extract::{self, Changes, Extract, Tenants};
use crate::state::State;
use crate::tables::node_set::NodeSet;

const NODES_PER_SHARD: usize = 600;
/// How many sets of pods are tried to seat one that fits nowhere as things stand.
const PATIENCE: usize = 12;

/// Empties what single moves and short chains of them can, the cheapest nodes to empty first.
pub(super) fn greedily(scene: &Scene, most_moves: usize) -> Destinations {
    let mut mover = Mover::new(scene, State::new(scene.context.problem));
    let (problem, aim) = (scene.context.problem, scene.context.aim);
    mover.targets = problem.used_at_start();
    let mut candidates: Vec<(f64, usize)> = (mover.targets.iter())
        .filter(|&node| mover.occupants(node).iter().all(|&pod| scene.pins.of(pod).is_none()))
        .map(|node| (f64::from(mover.state.books.occupants[node]) / (aim.price(node) as f64 + 1e-6), node))
        .collect();
    candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut spare =
        NodeSet::of(problem.nodes(), (0..problem.nodes()).filter(|&node| !mover.targets.contains(node)));
    let (mut moved, mut stubborn) = (FxHashSet::default(), Vec::new());
    let mut attempt = |mover: &mut Mover, nodes: &[usize], spare: Option<&mut NodeSet>| {
        let (start, before) = (mover.steps.len(), mover.state.books.nodes_used);
        nodes.iter().for_each(|&node| mover.targets.remove(node));
        spare.as_ref().inspect(|spare| mover.targets.unite(spare));
        let is_empty = nodes.iter().all(|&node| empty(mover, node, 3));
        spare.as_ref().inspect(|spare| mover.targets.subtract(spare));
        let fresh: FxHashSet<PodId> =
            mover.steps[start..].iter().map(|step| step.pod).filter(|pod| !moved.contains(pod)).collect();
        let is_spare = |&node: &usize| spare.as_ref().is_some_and(|spare| spare.contains(node));
        let opened: FxHashSet<usize> =
            mover.steps[start..].iter().filter_map(|step| step.to).filter(is_spare).collect();
        let price = |nodes: &mut dyn Iterator<Item = &usize>| {
            nodes.map(|&node| u128::from(aim.price(node))).sum::<u128>()
        };
        let is_gain = is_empty
            && moved.len() + fresh.len() <= most_moves
            && (price(&mut opened.iter()), mover.state.books.nodes_used) < (price(&mut nodes.iter()), before);
        if !is_gain {
            mover.undo(start);
            nodes.iter().for_each(|&node| mover.targets.insert(node));
            return false;
        }
        moved.extend(fresh);
        if let Some(spare) = spare {
            for node in opened {
                spare.remove(node);
                mover.targets.insert(node);
            }
        }
        true
    };
    for (_, node) in candidates {
        if !attempt(&mut mover, &[node], None) {
            stubborn.push(node);
        }
    }
    // An unused node may replace a dearer one, or two.
    let mut rest = if spare.count() > 0 { &stubborn[..] } else { &[] };
    while !rest.is_empty() {
        let replaced =
            (1..=rest.len().min(2)).find(|&count| attempt(&mut mover, &rest[..count], Some(&mut spare)));
        rest = &rest[replaced.unwrap_or(1)..];
    }
    mover.outcome()
}

/// Empties the given nodes where that can be done, onto any others.
pub(super) fn drain(scene: &Scene, most_moves: usize) -> Destinations {
    let mut mover = Mover::new(scene, State::new(scene.context.problem));
    let mut nodes: Vec<usize> = scene.wanted.drain.iter().map(|node| node.index()).collect();
    nodes.iter().for_each(|&node| mover.targets.remove(node));
    nodes.sort_by_key(|&node| (mover.state.books.occupants[node], node));
    for node in nodes {
        let start = mover.steps.len();
        let may_all_move = mover.occupants(node).iter().all(|&pod| scene.pins.of(pod).is_none());
        if !(may_all_move && empty(&mut mover, node, usize::MAX) && mover.outcome().len() <= most_moves) {
            mover.undo(start);
        }
    }
    mover.outcome()
}

/// Moves every pod off the node, and at most `extra` others. The caller undoes a failure.
fn empty(mover: &mut Mover, node: usize, extra: usize) -> bool {
    let mut pods = mover.occupants(node);
    pods.sort_by_cached_key(|&pod| Reverse(mover.scene.bulk(pod).to_bits()));
    let limit = (mover.steps.len() + pods.len()).saturating_add(extra);
    let patience = if extra == usize::MAX { 100 * PATIENCE } else { PATIENCE };
    (0..pods.len()).all(|at| {
        let most = limit - mover.steps.len() - (pods.len() - at);
        mover.scene.pins.of(pods[at]).is_none() && Usher::new(mover, patience).seat(pods[at], None, most)
    })
}

/// Empties nodes by dense search, with so much work for each pod that may move.
pub(super) fn densely(scene: &Scene, homes: Homes, work_per_pod: u64, clock: &Budget) -> Destinations {
    let (context, problem) = (&scene.context, scene.context.problem);
    let mut mover = Mover::new(scene, State::new(problem));
    let is_loose = |&pod: &PodId| extract::is_loose(problem, problem.class_of(pod));
    clear_the_way(&mut mover, |pod| !is_loose(&pod));
    let (state, mut destinations) = (&mover.state, mover.outcome());

    let loose = Tenants::new(state, scene.movable().filter(is_loose));
    let companies = Company::of_nodes(state, &(0..problem.nodes() as u32).collect::<Vec<_>>());
    let lots = scene.movable().map(|pod| Lot::new(problem, problem.class_of(pod), 1));
    let families = Families::new(problem, &Reaches::new(problem), lots);
    let slices = families.list.iter().flat_map(|family| {
        let mut nodes = family.nodes.clone();
        // Neighbours in this order are alike, and go to different shards.
        nodes.sort_by_cached_key(|&node| {
            let (at, allocatable) = (node as usize, &problem.cluster.nodes[node as usize].allocatable);
            (
                state.books.occupants[at] as usize - loose.on(at).len() > 0,
                allocatable.common,
                families.signatures[at],
                loose.on(at).len(),
            )
        });
        let count = nodes.len().div_ceil(NODES_PER_SHARD);
        (0..count).map(move |at| nodes.iter().skip(at).step_by(count).copied().collect::<Vec<u32>>())
    });
    let search = |nodes: &Vec<u32>| {
        let extract = Extract::new(context, state, (&loose, &companies), nodes, &[], scene.seed);
        let mut pieces = extract.pieces.clone();
        pieces.iter_mut().for_each(|piece| piece.home = piece.bin);
        if pieces.is_empty() {
            return Changes::new();
        }
        let mut budget = clock.with_work(work_per_pod.saturating_mul(pieces.len().max(100) as u64));
        let mut layout = Layout::new(problem.level, &extract.shard, pieces, scene.seed, Some(homes));
        regroup::regroup(&mut layout, &extract.prices, &mut budget);
        shrink::shrink(&mut layout, &extract.prices, u128::MAX, &mut budget);
        extract.changes(layout.pieces())
    };
    destinations.extend(slices.collect::<Vec<_>>().par_iter().flat_map_iter(search).collect::<Vec<_>>());
    super::last_of_each(destinations)
}

/// Takes the pods that dense search cannot move off the nodes that the relaxation would close.
fn clear_the_way(mover: &mut Mover, is_awkward: impl Fn(PodId) -> bool) {
    let (scene, problem) = (mover.scene, mover.state.problem);
    if !scene.movable().any(&is_awkward) {
        return;
    }
    let bare = scene.without_movable();
    let families = Families::new(problem, &Reaches::new(problem), bare.lots.iter().copied());
    let mut kept =
        NodeSet::of(problem.nodes(), (0..problem.nodes()).filter(|&node| bare.state.is_used(node)));
    for (family, mut lots) in families.list.iter().zip(families.sort(bare.lots.iter().copied())) {
        // No search fills nodes to the brim.
        lots.extend(lots.clone().into_iter().step_by(16));
        let awkward = |node: usize| mover.occupants(node).into_iter().any(&is_awkward);
        let price = |node: usize| {
            scene.context.aim.reluctance(problem, node) * if awkward(node) { 0.98 } else { 1.0 }
        };
        let nodes = family
            .nodes
            .iter()
            .map(|&node| (node, (!kept.contains(node as usize)).then(|| price(node as usize))));
        let supply = Supply::new(
            problem,
            &families,
            family,
            &bare.state.books.free,
            nodes.filter(|node| mover.state.is_used(node.0 as usize)),
        );
        supply
            .cover(&Demand::of(problem, &families, family, &lots))
            .nodes
            .into_iter()
            .for_each(|node| kept.insert(node as usize));
    }
    for node in (0..problem.nodes()).filter(|&node| !kept.contains(node)) {
        let start = mover.steps.len();
        if !mover
            .occupants(node)
            .into_iter()
            .filter(|&pod| is_awkward(pod))
            .all(|pod| mover.send(pod, Some(&kept)))
        {
            mover.undo(start);
        }
    }
}
