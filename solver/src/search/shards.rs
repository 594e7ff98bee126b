//! One round of dense search, on shards in parallel.

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Budget;
use super::extract::{self, Changes, Extract, Tenants};
use crate::dense::admit::{self, Unit};
use crate::dense::layout::Layout;
use crate::dense::{Company, shrink};
use crate::model::PodId;
use crate::pack::{self, Context};
use crate::problem::classes::ClassId;
use crate::relax::{Families, Lot, Reaches};
use crate::state::State;

/// A shard can only give up whole nodes, so it must be large for a fraction of a percent to count.
const NODES_PER_SHARD: usize = 450;
/// Unused nodes that a shard may trade for.
const SPARES: usize = 48;
const WAITING_PER_SHARD: usize = 2000;

#[derive(Clone, Copy)]
pub(super) enum Task {
    Admit,
    /// Stop once this much is saved.
    Shrink {
        enough: u128,
    },
}

struct Slice {
    nodes: Vec<u32>,
    waiting: Vec<PodId>,
    pods: usize,
    seed: u64,
}

/// Shares the budget out by the size of each shard. `rivals` searches run on each, and the best counts.
pub(super) fn round<'a>(
    context: &Context<'a>,
    state: &mut State<'a>,
    task: Task,
    rivals: usize,
    budget: &Budget,
    rng: &mut Rng,
) {
    let problem = context.problem;
    let classes: Vec<ClassId> =
        problem.pending_classes().filter(|&class| extract::is_loose(problem, class)).collect();
    let loose = Tenants::new(state, classes.iter().flat_map(|&class| problem.pending_of(class)).copied());
    let slices = cut(context, state, &classes, &loose, task, rng);
    let pods: usize = slices.iter().map(|slice| slice.pods).sum();
    let companies =
        Company::of_nodes(state, &slices.iter().flat_map(|slice| &slice.nodes).copied().collect::<Vec<_>>());
    let shared = &*state;
    let search = |slice: &Slice| {
        let extract =
            Extract::new(context, shared, (&loose, &companies), &slice.nodes, &slice.waiting, slice.seed);
        let work = (u128::from(budget.left()) * slice.pods as u128 / pods.max(1) as u128) as u64;
        let rivals = if slice.pods * 2 > pods { rivals } else { 1 };
        let run = |rival: usize| {
            search(context, shared, &extract, task, &mut budget.with_work(work), slice.seed ^ rival as u64)
        };
        let results: Vec<_> = (0..rivals).into_par_iter().map(run).collect();
        results.into_iter().flatten().min_by_key(|result| result.0).map(|result| result.1)
    };
    let results: Vec<Changes> = slices.par_iter().filter_map(search).collect();
    for changes in results {
        extract::enter(state, &changes);
    }
}

/// Returns the changes, if they are worth making, with a rank among rivals: lower is better.
fn search(
    context: &Context,
    state: &State,
    extract: &Extract,
    task: Task,
    budget: &mut Budget,
    seed: u64,
) -> Option<(u128, Changes)> {
    if extract.pieces.is_empty() || extract.nodes.is_empty() {
        return None;
    }
    let mut layout = Layout::new(context.problem.level, &extract.shard, extract.pieces.clone(), seed, None);
    let price = |layout: &Layout| {
        let used = extract.prices.iter().enumerate().filter(|&(bin, _)| !layout.pieces_in(bin).is_empty());
        used.map(|(_, price)| price.map_or((0, 0), |price| (u128::from(price), 1)))
            .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
    };
    let before = price(&layout);
    let has_gained = match task {
        Task::Admit => admit::admit(&mut layout, &units(context, state, extract), budget),
        Task::Shrink { enough } => {
            shrink::shrink(&mut layout, &extract.prices, enough, budget);
            false
        }
    };
    let after = price(&layout);
    (has_gained || after <= before).then(|| (after.0, extract.changes(layout.pieces())))
}

/// A pod may be left out by itself unless others depend on it; a gang only whole.
fn units(context: &Context, state: &State, extract: &Extract) -> Vec<Unit> {
    let Context { problem, aim, rosters, .. } = context;
    let mut units: Vec<(Unit, Option<u32>)> = Vec::new();
    let mut of_gang = FxHashMap::default();
    for (piece, &pod) in extract.pods.iter().enumerate() {
        let class = problem.class_of(pod);
        if problem.ties.chain(class).is_some() {
            continue;
        }
        let gang = problem.profile(class).gang.map(|member| member.gang);
        let at = gang.map_or(units.len(), |gang| *of_gang.entry(gang).or_insert(units.len()));
        if at == units.len() {
            units.push((Unit { pieces: Default::default(), tier: aim.tier(problem, class), value: 0 }, gang));
        }
        units[at].0.pieces.push(piece as u32);
        units[at].0.value += u128::from(aim.value(class));
    }
    let is_whole = |unit: &Unit, gang: u32| {
        let members = &rosters.pending[gang as usize];
        let is_alike = |&pod: &PodId| {
            state.node_of(pod).is_some() == state.node_of(members[0]).is_some()
                && aim.tier(problem, problem.class_of(pod)) == unit.tier
        };
        unit.pieces.len() == members.len()
            && members.iter().all(is_alike)
            && problem.cluster.gangs[gang as usize].topology.is_empty()
    };
    units
        .into_iter()
        .filter(|(unit, gang)| gang.is_none_or(|gang| is_whole(unit, gang)))
        .map(|(unit, _)| unit)
        .collect()
}

fn cut(
    context: &Context,
    state: &State,
    classes: &[ClassId],
    loose: &Tenants,
    task: Task,
    rng: &mut Rng,
) -> Vec<Slice> {
    let problem = context.problem;
    let lots = || classes.iter().map(|&class| Lot::new(problem, class, problem.pending_of(class).len()));
    let families = Families::new(problem, &Reaches::new(problem), lots());
    let mut slices = Vec::new();
    for (family, lots) in families.list.iter().zip(families.sort(lots())) {
        let mut waiting = match task {
            Task::Admit => admissible(context, state, &lots),
            Task::Shrink { .. } => Vec::new(),
        };
        if matches!(task, Task::Admit) && waiting.is_empty() {
            continue;
        }
        let mut nodes = family.nodes.clone();
        rng.shuffle(&mut nodes);
        rng.shuffle(&mut waiting);
        let (used, spare): (Vec<u32>, Vec<u32>) =
            nodes.iter().partition(|&&node| state.is_used(node as usize));
        let count = used.len().div_ceil(NODES_PER_SHARD).max(1);
        for at in 0..count {
            let nodes = used
                .iter()
                .skip(at)
                .step_by(count)
                .chain(spare.iter().skip(at).step_by(count).take(SPARES.max(waiting.len())));
            let nodes: Vec<u32> = nodes.copied().collect();
            let waiting: Vec<PodId> =
                waiting.iter().skip(at).step_by(count).take(WAITING_PER_SHARD).flatten().copied().collect();
            let pods = waiting.len() + nodes.iter().map(|&node| loose.on(node as usize).len()).sum::<usize>();
            if matches!(task, Task::Shrink { .. }) || !waiting.is_empty() {
                slices.push(Slice { nodes, waiting, pods, seed: rng.u64(..) });
            }
        }
    }
    slices
}

/// The waiting pods and whole gangs that a shard could let in.
fn admissible(context: &Context, state: &State, lots: &[Lot]) -> Vec<Vec<PodId>> {
    let problem = context.problem;
    let is_free = |pod: PodId| {
        let class = problem.class_of(pod);
        state.node_of(pod).is_none()
            && pack::is_dense(problem, class)
            && problem.ties.chain(class).is_none()
            && !problem.profile(class).belongs_to_node
            && state.books.veto(pod).is_none()
    };
    let mut waiting = Vec::new();
    for lot in lots {
        let pods = problem.pending_of(lot.class);
        match problem.profile(lot.class).gang.map(|member| member.gang as usize) {
            _ if !pods.iter().any(|&pod| state.node_of(pod).is_none()) || !context.is_hopeful(lot.class) => {}
            None => waiting.extend(
                pods.iter().filter(|&&pod| is_free(pod)).take(WAITING_PER_SHARD).map(|&pod| vec![pod]),
            ),
            Some(gang) => {
                let members = &context.rosters.pending[gang];
                let is_first = members[0] == pods[0];
                let is_plain = problem.cluster.gangs[gang].topology.is_empty()
                    && context.rosters.has_enough(problem, gang);
                waiting.extend(
                    (is_first && is_plain && members.iter().all(|&pod| is_free(pod)))
                        .then(|| members.clone()),
                );
            }
        }
    }
    waiting
}
