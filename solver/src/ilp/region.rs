//! Some nodes with their movable pods, as an [`Instance`], and the way back.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::instance::{BinKind, Instance, ItemType, Pattern};
use crate::forms::tally::Law;
use crate::model::PodId;
use crate::problem::ClassId;
use crate::problem::Problem;
use crate::rule::Rule;
use crate::state::State;
use crate::tables::masks::MaskId;

/// A node as it would be without its movable pods.
pub(super) struct Bin {
    pub(super) node: usize,
    pub(super) pods: Vec<PodId>,
    pub(super) room: Vec<i64>,
    /// Zero if other pods keep it in use.
    pub(super) cost: u64,
    pub(super) is_kept: bool,
}

/// Pods that only take amounts and only need a node within their reach, but for being kept apart.
pub(super) fn is_movable(problem: &Problem, class: ClassId) -> bool {
    let profile = problem.profile(class);
    let has_topology =
        profile.gang.is_some_and(|member| !problem.gangs[member.gang as usize].keys.is_empty());
    let has_only_spans =
        profile.parts.iter().all(|part| matches!(problem.tallies[part.tally].law, Law::Span(_)));
    let is_plain =
        problem.classes[class].extras == 0 && profile.checks.is_empty() && profile.wishes.is_empty();
    is_plain && has_only_spans && !(profile.belongs_to_node || has_topology)
}

/// A bin for each node.
pub(super) fn bins(state: &State, node_cost: &(dyn Fn(usize) -> u64 + Sync)) -> Vec<Bin> {
    let problem = state.problem;
    let bin = |node: usize| {
        let room = (0..problem.dims.len()).map(|dim| state.counters.free.get(node, dim)).collect();
        Bin { node, pods: Vec::new(), room, cost: 0, is_kept: false }
    };
    let mut bins: Vec<Bin> = (0..problem.nodes).map(bin).collect();
    for &pod in problem.pending() {
        let class = problem.class_of(pod);
        if let Some(node) = state.node_of(pod).filter(|_| is_movable(problem, class)) {
            bins[node].pods.push(pod);
            bins[node].room.iter_mut().zip(problem.demand(class)).for_each(|(room, amount)| *room += amount);
        }
    }
    for bin in &mut bins {
        bin.is_kept = state.counters.occupants[bin.node] as usize > bin.pods.len();
        bin.cost = if bin.is_kept { 0 } else { node_cost(bin.node) };
    }
    bins
}

pub(super) struct Region {
    pub(super) instance: Instance,
    pub(super) packing: Vec<Pattern>,
    /// By item type, and by kind of bin.
    pods: Vec<Vec<PodId>>,
    nodes: Vec<Vec<usize>>,
}

impl Region {
    pub(super) fn new(problem: &Problem, bins: &[Bin]) -> Self {
        let mut pods = IndexMap::<ClassId, Vec<PodId>, FxBuildHasher>::default();
        for &pod in bins.iter().flat_map(|bin| &bin.pods) {
            pods.entry(problem.class_of(pod)).or_default().push(pod);
        }
        let reach_of = |class: ClassId| problem.classes[class].reach;
        let reaches: IndexSet<_, FxBuildHasher> = pods.keys().map(|&class| reach_of(class)).collect();
        let can_bind = |&dim: &usize| {
            let amounts =
                pods.iter().map(|(&class, pods)| i128::from(problem.demand(class)[dim]) * pods.len() as i128);
            let total: i128 = amounts.sum();
            total > 0 && bins.iter().any(|bin| i128::from(bin.room[dim]) < total)
        };
        let dims: Vec<usize> = (0..problem.dims.len()).filter(can_bind).collect();
        let amounts =
            |all: &[i64]| -> Vec<u64> { dims.iter().map(|&dim| all[dim].max(0).unsigned_abs()).collect() };

        let mut nodes = IndexMap::<_, Vec<usize>, FxBuildHasher>::default();
        let mut packing = Vec::new();
        for bin in bins {
            let lacks_reserve = problem
                .dims
                .iter()
                .zip(&bin.room)
                .any(|(dim, &room)| dim.rule() == Rule::MinFree && room < 0);
            let is_open = |&reach: &MaskId| !lacks_reserve && problem.masks[reach].contains(bin.node);
            let kind =
                nodes.entry((amounts(&bin.room), bin.cost, reaches.iter().map(is_open).collect::<Vec<_>>()));
            if !bin.pods.is_empty() {
                let types = bin.pods.iter().filter_map(|&pod| pods.get_index_of(&problem.class_of(pod)));
                packing.push(Pattern::new(kind.index(), types.map(|item| item as u32)));
            }
            kind.or_default().push(bin.node);
        }
        let item_type = |(&class, pods): (&ClassId, &Vec<PodId>)| {
            let reach = reaches.get_index_of(&reach_of(class));
            let allowed = nodes.keys().map(|(_, _, open)| reach.is_some_and(|reach| open[reach])).collect();
            ItemType { size: amounts(problem.demand(class)), count: pods.len() as u32, allowed }
        };
        let bin_kind = |((capacity, cost, _), nodes): (&(Vec<u64>, u64, _), &Vec<usize>)| BinKind {
            capacity: capacity.clone(),
            count: nodes.len() as u32,
            cost: *cost,
        };
        let instance = Instance {
            types: pods.iter().map(item_type).collect(),
            kinds: nodes.iter().map(bin_kind).collect(),
        };
        Self { instance, packing, pods: pods.into_values().collect(), nodes: nodes.into_values().collect() }
    }

    /// Moves the pods to where a valid packing of the instance has them.
    pub(super) fn apply(mut self, packing: &[Pattern], state: &mut State) {
        self.pods.iter().flatten().for_each(|&pod| _ = state.remove(pod));
        self.nodes.iter_mut().for_each(|nodes| nodes.sort_unstable());
        let mut pods: Vec<_> = self.pods.into_iter().map(Vec::into_iter).collect();
        let mut nodes: Vec<_> = self.nodes.into_iter().map(Vec::into_iter).collect();
        for (bin, node) in packing.iter().filter_map(|bin| Some((bin, nodes[bin.kind as usize].next()?))) {
            for &(item, copies) in &bin.items {
                pods[item as usize].by_ref().take(copies as usize).for_each(|pod| state.place(pod, node));
            }
        }
    }
}
