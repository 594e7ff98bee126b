//! Construction: a good first placement, made in one sweep.

pub(crate) mod gang;
mod rounds;
pub(crate) mod single;
mod zoned;

use self::gang::Rosters;
use self::single::Placer;
use self::zoned::Zoned;
use crate::Objective;
use crate::aim::Aim;
use crate::dense::Scale;
use crate::model::PodId;
use crate::problem::Problem;
use crate::problem::classes::ClassId;
use crate::relax::{Demand, Families, Family, Lot, Reaches};
use crate::rules::ledgers::Concern;
use crate::state::State;

/// A reach under this share of its family is served before the shards, which might not hold its nodes.
const NARROW: usize = 16;
/// When not all fits, shards get this share of the room, and the next best pods fill the gaps.
const FIRST_HELPING: f64 = 0.97;
/// Up to this many pods, a second construction is cheap enough to try when the first leaves some out.
const FEW_PODS: usize = 4000;

/// What construction and search share.
pub(crate) struct Context<'a> {
    pub(crate) problem: &'a Problem<'a>,
    pub(crate) aim: &'a Aim,
    pub(crate) scale: Scale,
    pub(crate) rosters: Rosters,
}

impl<'a> Context<'a> {
    pub(crate) fn new(problem: &'a Problem<'a>, aim: &'a Aim) -> Self {
        Self { problem, aim, scale: Scale::new(problem), rosters: Rosters::new(problem) }
    }

    /// Whether some node in reach had room for a pod of the class before any was placed.
    pub(crate) fn fits_somewhere(&self, class: ClassId) -> bool {
        let (problem, needs) = (self.problem, self.problem.needs(class));
        let mut blocks = problem.reach(class).words().iter().enumerate();
        blocks.any(|(at, &word)| {
            word != 0 && word & problem.free_at_start.fitting(problem.level, at, &needs) != 0
        })
    }
}

/// Whether pods are packed in dense shards where their rules allow it, or all one at a time.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Dense,
    Singly,
}

pub(crate) fn construct<'a>(context: &Context<'a>) -> State<'a> {
    let Context { problem, aim, .. } = *context;
    let build = |way, by_tier: bool| {
        let mut state = State::new(problem);
        let mut batches = vec![Vec::new(); if by_tier { aim.tiers } else { 1 }];
        for class in problem.pending_classes().filter(|&class| problem.profile(class).veto.is_none()) {
            let lot = Lot::new(problem, class, problem.pending_of(class).len());
            batches[if by_tier { aim.tier(problem, class) } else { 0 }].push(lot);
        }
        let mut is_complete = true;
        for lots in batches {
            is_complete &= pack_batch(context, &mut state, lots, way);
        }
        (state, is_complete)
    };
    let first = if aim.objective == Objective::Spread { Way::Singly } else { Way::Dense };
    let (state, is_complete) = build(first, false);
    if is_complete {
        return state;
    }
    let others = [
        (aim.tiers > 1 || first == Way::Singly).then_some(Way::Dense),
        (problem.pending().len() <= FEW_PODS).then_some(Way::Singly),
    ];
    let others = others.into_iter().flatten().map(|way| build(way, true).0);
    let scored = [state].into_iter().chain(others).map(|state| (aim.score(&state), state));
    scored
        .reduce(|best, other| if other.0 > best.0 { other } else { best })
        .map_or_else(|| State::new(problem), |best| best.1)
}

/// Whether a dense shard can express all that constrains the class, but for checks made on entry.
pub(crate) fn is_dense(problem: &Problem, class: ClassId) -> bool {
    has_plain_extras(problem, class)
        && problem.profile(class).parts.iter().all(|part| problem.is_per_node(part.exclusion))
}

/// Whether the class has neither cards nor claims.
pub(crate) fn has_plain_extras(problem: &Problem, class: ClassId) -> bool {
    let extras = problem.extras(class);
    let has_claims = || {
        let spec = &problem.cluster[problem.cluster[problem.classes[class as usize].shape].template].spec;
        !(spec.volumes.is_empty() && spec.device_claims.is_empty())
    };
    extras.cards.is_empty() && (extras.concern == Concern::None || !has_claims())
}

/// Places pods that count as equally important. Returns whether all found a node.
fn pack_batch(context: &Context, state: &mut State, lots: Vec<Lot>, way: Way) -> bool {
    let problem = context.problem;
    let (mut reaches, mut zoned) = (Reaches::new(problem), Zoned::default());
    let (mut dense, mut singles) = (Vec::with_capacity(lots.len()), Vec::new());
    for &lot in &lots {
        let is_dense =
            way == Way::Dense && problem.profile(lot.class).gang.is_none() && is_dense(problem, lot.class);
        match (is_dense, problem.ties.chain(lot.class)) {
            (true, None) => dense.push(lot),
            (true, Some(_)) if let Some(limit) = zoned::only_rule(problem, lot.class) => {
                dense.extend(zoned.split(state, &mut reaches, lot, limit));
            }
            _ => singles.push(lot),
        }
    }
    let families = Families::new(problem, &reaches, dense.iter().chain(&singles).copied());
    let handed_out = vec![0; problem.classes.len()];
    let Context { aim, scale, rosters, .. } = context;
    let mut packing =
        Packing { state, aim, scale, rosters, reaches: &reaches, families: &families, zoned, handed_out };
    let mut pressure = vec![0.0f64; problem.dims.len()];
    for (family, (dense, singles)) in
        families.list.iter().zip(families.sort(dense).into_iter().zip(families.sort(singles)))
    {
        let own = packing.pack_family(family, dense, singles);
        pressure.iter_mut().zip(own).for_each(|(highest, own)| *highest = highest.max(own));
    }
    let Packing { zoned, .. } = packing;
    zoned.settle(state);

    place_rest(context, state, lots, &pressure)
}

/// Places any waiting pod that fits as things stand.
pub(crate) fn top_up(context: &Context, state: &mut State) {
    let problem = context.problem;
    let lots =
        problem.pending_classes().map(|class| Lot::new(problem, class, problem.pending_of(class).len()));
    place_rest(context, state, lots.collect(), &vec![1.0; problem.dims.len()]);
}

/// Places the waiting pods of the lots' classes, the best first. Returns whether all found a node.
fn place_rest(context: &Context, state: &mut State, mut lots: Vec<Lot>, pressure: &[f64]) -> bool {
    let Context { problem, aim, rosters, .. } = context;
    lots.retain(|lot| problem.pending_of(lot.class).iter().any(|&pod| state.node_of(pod).is_none()));
    if lots.is_empty() {
        return true;
    }
    sort_by_merit(problem, aim, &mut lots, &totals(state));
    place_singly(state, &mut Placer::new(state, aim, pressure), rosters, &lots)
}

/// By dimension, what is free in the whole cluster.
pub(crate) fn totals(state: &State) -> Vec<f64> {
    let total =
        |dim| (0..state.problem.nodes()).map(|node| state.books.free.get(node, dim).max(0) as f64).sum();
    (0..state.problem.dims.len()).map(total).collect()
}

/// The share of the room that one pod of the class takes, summed over the dimensions.
pub(crate) fn bulk(problem: &Problem, class: ClassId, room: &[f64]) -> f64 {
    problem.demand(class).iter().zip(room).map(|(&amount, room)| amount as f64 / room.max(1.0)).sum()
}

/// Highest priority first, then most value for the room taken.
fn sort_by_merit(problem: &Problem, aim: &Aim, lots: &mut [Lot], room: &[f64]) {
    lots.sort_by_cached_key(|lot| {
        let bulk = bulk(problem, lot.class, room);
        (aim.tier(problem, lot.class), (bulk / aim.value(lot.class) as f64).to_bits(), bulk.to_bits())
    });
}

/// Places the waiting pods of the lots' classes in that order, a gang when its first member comes up.
fn place_singly(state: &mut State, placer: &mut Placer, rosters: &Rosters, lots: &[Lot]) -> bool {
    let problem = state.problem;
    let mut lots = lots.to_vec();
    loop {
        let mut tried = rustc_hash::FxHashSet::default();
        let mut has_progress = false;
        lots.retain(|lot| {
            let pods = problem.pending_of(lot.class);
            if let Some(member) = problem.profile(lot.class).gang {
                has_progress |= tried.insert(member.gang)
                    && !gang::place(state, placer, rosters, member.gang as usize).is_empty();
            } else {
                // Ledgers can tell the pods of a class apart; otherwise one refusal speaks for all.
                let are_alike = problem.extras(lot.class).concern == Concern::None;
                for &pod in pods {
                    let is_refused = state.node_of(pod).is_none() && {
                        let is_placed = placer.place(state, pod, None);
                        has_progress |= is_placed;
                        !is_placed
                    };
                    if is_refused && are_alike {
                        break;
                    }
                }
            }
            pods.iter().any(|&pod| state.node_of(pod).is_none())
        });
        let is_complete = lots.is_empty();
        // Only spread and affinity can turn a no into a yes as more pods arrive.
        let total = lots.len();
        lots.retain(|lot| problem.ties.chain(lot.class).is_some());
        if lots.len() < total && has_progress && !lots.is_empty() {
            place_singly(state, placer, rosters, &lots);
            return false;
        }
        if lots.is_empty() || !has_progress {
            return is_complete;
        }
    }
}

struct Packing<'s, 'a> {
    state: &'s mut State<'a>,
    aim: &'s Aim,
    scale: &'s Scale,
    rosters: &'s Rosters,
    reaches: &'s Reaches<'s>,
    families: &'s Families,
    zoned: Zoned,
    /// By class, how many of its pods the shards have used.
    handed_out: Vec<u32>,
}

impl Packing<'_, '_> {
    /// Returns each dimension's demand over supply.
    fn pack_family(&mut self, family: &Family, mut dense: Vec<Lot>, mut singles: Vec<Lot>) -> Vec<f64> {
        let (problem, families) = (self.state.problem, self.families);
        let supply = self.supply(family, &family.nodes);
        let cover = supply.cover(&Demand::of(problem, families, family, dense.iter().chain(&singles)));
        let (pressure, room) = (cover.pressure.clone(), supply.everything());
        if !cover.is_enough {
            self.choose_first_helping(&room, &mut dense, &mut singles);
        }
        singles.extend(dense.extract_if(.., |lot| {
            families.width(lot.reach) * NARROW < family.nodes.len() && problem.ties.chain(lot.class).is_none()
        }));
        let is_cover_current = cover.is_enough && singles.is_empty();
        if !singles.is_empty() {
            singles.sort_by_cached_key(|lot| {
                let gang = problem
                    .profile(lot.class)
                    .gang
                    .map(|member| self.rosters.pending[member.gang as usize].len());
                let width = families.width(lot.reach).ilog2();
                let bulk = bulk(problem, lot.class, room.total());
                (width, std::cmp::Reverse((bulk.to_bits(), gang)))
            });
            let mut placer = Placer::new(self.state, self.aim, &pressure);
            cover.nodes.iter().for_each(|&node| placer.open.insert(node as usize));
            place_singly(self.state, &mut placer, self.rosters, &singles);
        }
        self.fill_family(family, dense, is_cover_current.then_some(cover));
        pressure
    }

    /// Keeps the best pods that the room would hold if they could be poured.
    fn choose_first_helping(&self, room: &Demand, dense: &mut Vec<Lot>, singles: &mut Vec<Lot>) {
        let problem = self.state.problem;
        let is_dense: rustc_hash::FxHashSet<ClassId> = dense.iter().map(|lot| lot.class).collect();
        let mut lots: Vec<Lot> = dense.drain(..).chain(singles.drain(..)).collect();
        sort_by_merit(problem, self.aim, &mut lots, room.total());
        let mut room = room.clone();
        for lot in lots {
            let (sets, size) = (self.families.within(lot.reach), problem.demand(lot.class));
            let size = size.iter().map(|&amount| amount as f64 / FIRST_HELPING);
            let count = (room.holds(sets, size.clone()) as u32).min(lot.count);
            let is_dense = is_dense.contains(&lot.class);
            if count == lot.count || (is_dense && count > 0) {
                room.add(sets, size.map(|amount| -amount * f64::from(count)));
                if is_dense { &mut *dense } else { &mut *singles }.push(Lot { count, ..lot });
            }
        }
    }

    /// Enters what a shard proposes. Pods that a rule beyond the shard refuses stay waiting.
    #[inline]
    fn commit(&mut self, class: ClassId, node: usize, count: u32) {
        let problem = self.state.problem;
        let next = &mut self.handed_out[class as usize];
        let pods: &[PodId] = &problem.pending_of(class)[*next as usize..][..count as usize];
        *next += count;
        let profile = problem.profile(class);
        if problem.classes[class as usize].extras == 0 && !profile.is_counted() {
            return self.state.place_plain(class, pods, node);
        }
        for &pod in pods {
            match profile.skew_limits.first() {
                Some(limit) => self.zoned.reserve(self.state, pod, node, limit.census),
                None if self.state.books.allows(pod, node) => self.state.place(pod, node),
                None => {}
            }
        }
    }
}
