//! Dense search, on shards in parallel.

use std::cmp::Ordering;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::extract::{self, Changes, Cut, Extract};
use super::tethers::{Berth, Tether, Tethers, is_loose};
use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::dense::admit::{self, Unit};
use crate::dense::layout::Layout;
use crate::dense::shrink;
use crate::forms::ledger::Ledger;
use crate::forms::tally::Law;
use crate::model::PodId;
use crate::options::Objective;
use crate::order::gangs::Squad;
use crate::pack::Context;
use crate::placer::Placer;
use crate::problem::Problem;
use crate::relax::{Families, Lot, Reaches};
use crate::state::State;
use crate::tables::topology::{EACH_NODE, KeyId};

/// A shard can only give up whole nodes, so it must be large for a fraction of a percent to count.
const NODES_PER_SHARD: usize = 450;
/// Unused nodes that a shard may trade for.
const SPARES: usize = 48;
const WAITING_PER_SHARD: usize = 2000;

/// Lets waiting pods in. Placing a pod at all matters more than saving a node, so it gets more work.
pub(super) struct Admit {
    /// They may go without their preferences.
    pub(super) is_lenient: bool,
}

impl Neighbourhood for Admit {
    fn share(&self, search: &Search) -> f64 {
        let (problem, state) = (search.context.problem, &search.best.state);
        let has_preferences = |lot: &Lot| {
            let profile = problem.profile(lot.class);
            let is_stated = |tally: &crate::forms::tally::Tally| {
                !tally.is_hard()
                    && (problem.nodes < NODES_PER_SHARD / 8 || !matches!(tally.law, Law::Span(_)))
            };
            !profile.wishes.is_empty()
                || profile.parts.iter().any(|part| is_stated(&problem.tallies[part.tally]))
        };
        match self.is_lenient {
            _ if search.proof.places_most => 0.0,
            false => 6.0,
            true if Lot::waiting(state).iter().any(has_preferences) => 2.0,
            true => 0.0,
        }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        round(search, Task::Admit { is_lenient: self.is_lenient }, budget);
    }
}

/// Gives up nodes, or trades them for cheaper ones.
pub(super) struct Shrink;

impl Neighbourhood for Shrink {
    fn share(&self, search: &Search) -> f64 {
        if search.context.goals.objective != Objective::Spread && search.gap() > 0 { 1.0 } else { 0.0 }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        round(search, Task::Shrink { enough: search.gap() }, budget);
    }
}

#[derive(Clone, Copy)]
enum Task {
    Admit {
        is_lenient: bool,
    },
    /// Stop once this much is saved.
    Shrink {
        enough: u128,
    },
}

struct Slice {
    nodes: Vec<u32>,
    waiting: Vec<(PodId, Berth)>,
    pods: usize,
    seed: u64,
}

/// Shares the budget out by the size of each shard.
fn round(search: &mut Search, task: Task, budget: &Budget) {
    let (context, rivals) =
        (search.context, if matches!(task, Task::Admit { .. }) { 1 } else { search.rivals() });
    let state = &search.best.state;
    let slices = cut(state, task, &mut search.rng);
    let mut order: Vec<usize> = (0..context.problem.nodes).collect();
    search.rng.shuffle(&mut order);
    let tethers = Tethers::new(state, order.into_iter());
    let pods: usize = slices.iter().map(|slice| slice.pods).sum();
    let may_move = |pod: PodId| context.cluster[pod].node.is_none();
    let propose = |slice: &Slice| {
        let is_lenient = matches!(task, Task::Admit { is_lenient: true });
        let cut = Cut {
            nodes: &slice.nodes,
            may_move: &may_move,
            waiting: &slice.waiting,
            is_lenient,
            seed: slice.seed,
        };
        let extract = (!budget.is_cut_short()).then(|| Extract::new(context, state, &tethers, &cut))?;
        let work = (u128::from(budget.left()) * slice.pods as u128 / pods.max(1) as u128) as u64;
        let rivals = if slice.pods * 2 > pods { rivals } else { 1 };
        let run = |rival: usize| {
            let units = || units(context, state, &tethers, &extract);
            search_shard(
                context,
                &extract,
                task,
                units,
                &mut budget.with_work(work),
                slice.seed ^ rival as u64,
            )
        };
        let results: Vec<_> = (0..rivals).into_par_iter().map(run).collect();
        results.into_iter().flatten().min_by_key(|result| result.0).map(|result| result.1)
    };
    let results: Vec<Changes> = slices.par_iter().filter_map(propose).collect();
    let mut placer = Placer::for_what_is_taken(&state.counters, context.goals);
    for changes in results {
        search.best.attempt(Ordering::is_le, |state| {
            extract::enter(state, &mut placer, &changes);
            true
        });
    }
}

/// Returns the changes, if they are worth making, with a rank among rivals: lower is better.
fn search_shard(
    context: &Context,
    extract: &Extract,
    task: Task,
    units: impl FnOnce() -> Vec<Unit>,
    budget: &mut Budget,
    seed: u64,
) -> Option<(u128, Changes)> {
    if extract.pieces.is_empty() || extract.shard.bins() == 0 {
        return None;
    }
    let mut layout = Layout::new(context.problem.level, &extract.shard, extract.pieces.clone(), seed, None);
    let price = |layout: &Layout| {
        let used = extract.prices.iter().enumerate().filter(|&(bin, _)| !layout.pieces_in(bin).is_empty());
        used.filter_map(|(_, price)| *price).fold((0, 0), |sum, price| (sum.0 + u128::from(price), sum.1 + 1))
    };
    let before = price(&layout);
    let has_gained = match task {
        Task::Admit { .. } => admit::admit(&mut layout, &units(), budget),
        Task::Shrink { enough } => {
            shrink::shrink(&mut layout, &extract.prices, enough, budget);
            false
        }
    };
    let after = price(&layout);
    (has_gained || after <= before).then(|| (after.0, extract.changes(layout.pieces())))
}

/// A pod may be left out by itself unless others depend on it; a gang only whole.
fn units(context: &Context, state: &State, tethers: &Tethers, extract: &Extract) -> Vec<Unit> {
    let Context { problem, goals, .. } = context;
    let mut units: Vec<(Unit, Option<u32>)> = Vec::new();
    let mut of_gang = FxHashMap::default();
    for (piece, &pod) in
        extract.pods.iter().enumerate().filter(|&(_, &pod)| tethers.may_leave_out(state, pod))
    {
        let class = problem.class_of(pod);
        let gang = problem.profile(class).gang.map(|member| member.gang);
        let at = gang.map_or(units.len(), |gang| *of_gang.entry(gang).or_insert(units.len()));
        if at == units.len() {
            units.push((
                Unit { pieces: Default::default(), tier: goals.tier(problem, class), value: 0 },
                gang,
            ));
        }
        units[at].0.pieces.push(piece as u32);
        units[at].0.value += u128::from(goals.value(class));
    }
    let is_whole = |unit: &Unit, gang: u32| {
        let members = &problem.gangs[gang as usize].pending;
        let is_alike = |&pod: &PodId| {
            state.node_of(pod).is_some() == state.node_of(members[0]).is_some()
                && goals.tier(problem, problem.class_of(pod)) == unit.tier
        };
        unit.pieces.len() == members.len() && members.iter().all(is_alike)
    };
    units
        .into_iter()
        .filter(|(unit, gang)| gang.is_none_or(|gang| is_whole(unit, gang)))
        .map(|(unit, _)| unit)
        .collect()
}

/// The key with the most domains that pods are tied to, if it has so many that a shard must hold whole ones.
pub(crate) fn finest_key(problem: &Problem) -> Option<KeyId> {
    let keys = problem
        .tallies
        .iter()
        .map(|tally| tally.key)
        .chain(problem.gangs.iter().flat_map(|roster| roster.keys.iter().copied()));
    let is_fine = |&key: &KeyId| {
        key != EACH_NODE && !problem.topologies[key].is_per_node() && problem.topologies[key].sets().is_none()
    };
    keys.filter(is_fine).max_by_key(|&key| problem.topologies[key].domains())
}

fn cut(state: &State, task: Task, rng: &mut Rng) -> Vec<Slice> {
    let problem = state.problem;
    let lots = Lot::all(problem).filter(|lot| is_loose(problem, lot.class));
    let families = Families::new(problem, &Reaches::new(problem), lots.clone());
    let (key, mut quotas, mut slices) = (finest_key(problem), state.counters.quotas.clone(), Vec::new());
    for (family, mut lots) in families.list.iter().zip(families.sort(lots)) {
        rng.shuffle(&mut lots);
        let mut waiting = match task {
            Task::Admit { .. } => admissible(state, &lots, &mut quotas),
            Task::Shrink { .. } => Vec::new(),
        };
        if matches!(task, Task::Admit { .. }) && waiting.is_empty() {
            continue;
        }
        let mut nodes = family.nodes.clone();
        rng.shuffle(&mut nodes);
        rng.shuffle(&mut waiting);
        let (mut used, spare): (Vec<u32>, Vec<u32>) =
            nodes.iter().partition(|&&node| state.is_used(node as usize));
        if let Some(topology) = key.map(|key| &problem.topologies[key]) {
            let ranks: Vec<u32> = (0..topology.domains()).map(|_| rng.u32(..)).collect();
            used.sort_by_key(|&node| topology.domain(node as usize).map(|domain| ranks[domain as usize]));
        }
        let count = used.len().div_ceil(NODES_PER_SHARD).max(1);
        for at in 0..count {
            let own = &used[used.len() * at / count..used.len() * (at + 1) / count];
            let spare = spare.iter().skip(at).step_by(count).take(SPARES.max(waiting.len()));
            let nodes: Vec<u32> = own.iter().chain(spare).copied().collect();
            let units =
                waiting.iter().skip(at).step_by(count).take(WAITING_PER_SHARD).filter(|_| !nodes.is_empty());
            let with_berth = |pods: &Vec<PodId>| {
                let keys = problem
                    .profile(problem.class_of(pods[0]))
                    .gang
                    .map_or(&[][..], |it| &problem.gangs[it.gang as usize].keys);
                let node = nodes[rng.usize(..nodes.len())] as usize;
                let berth: Berth = keys
                    .iter()
                    .map(|&key| Tether::Domain(key, problem.topologies[key].domain(node)))
                    .collect();
                pods.iter().map(|&pod| (pod, berth.clone())).collect::<Vec<_>>()
            };
            let waiting: Vec<(PodId, Berth)> = units.flat_map(with_berth).collect();
            let pods =
                waiting.len() + nodes.iter().map(|&node| state.residents(node as usize).len()).sum::<usize>();
            if matches!(task, Task::Shrink { .. }) || !waiting.is_empty() {
                slices.push(Slice { nodes, waiting, pods, seed: rng.u64(..) });
            }
        }
    }
    slices
}

/// The waiting pods and whole gangs that a shard could let in, as many as the quotas have room for.
fn admissible(state: &State, lots: &[Lot], quotas: &mut Ledger) -> Vec<Vec<PodId>> {
    let problem = state.problem;
    let mut is_free = |pod: PodId| {
        let class = problem.class_of(pod);
        let charges = &problem.extras(class).charges;
        let is_free = state.node_of(pod).is_none()
            && is_loose(problem, class)
            && state.counters.veto(pod).is_none()
            && quotas.allows(charges) > 0;
        quotas.count(charges, is_free.into());
        is_free
    };
    let mut waiting = Vec::new();
    for lot in
        lots.iter().filter(|lot| state.waiting(lot.class).next().is_some() && problem.is_hopeful(lot.class))
    {
        let profile = problem.profile(lot.class);
        let Some(gang) = profile.gang.map(|member| member.gang as usize) else {
            // A shard does not see what such pods do to one another's chances.
            let is_wide_cap = |id| {
                let tally: &crate::forms::tally::Tally = &problem.tallies[id];
                tally.is_hard() && tally.key != EACH_NODE && tally.law != Law::Near
            };
            let most =
                if profile.parts.iter().any(|part| is_wide_cap(part.tally)) { 1 } else { WAITING_PER_SHARD };
            waiting
                .extend(state.waiting(lot.class).take(most).filter(|&pod| is_free(pod)).map(|pod| vec![pod]));
            continue;
        };
        let squad = Squad::new(state, gang);
        let members = &squad.roster.pending;
        let has_one_domain = squad
            .gang
            .topology
            .iter()
            .all(|rule| rule.slice_size.is_none() && squad.roster.running.is_empty());
        if problem.class_of(members[0]) == lot.class
            && has_one_domain
            && squad.has_enough()
            && members.iter().all(|&pod| is_free(pod))
        {
            waiting.push(members.clone());
        }
    }
    waiting
}
