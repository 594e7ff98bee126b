//! Construction: a good first placement, made in one sweep.

mod commit;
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

use crate::problem::Problem;
use crate::problem::classes::{Class, ClassId};
use crate::relax::{Demand, Families, Family, Lot, Reaches, Supply};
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

    /// Whether the class has no veto, and some node in reach had room for it before any pod was placed.
    pub(crate) fn is_hopeful(&self, class: ClassId) -> bool {
        let (problem, needs) = (self.problem, self.problem.needs(class));
        let mut blocks = problem.reach(class).words().iter().enumerate();
        problem.profile(class).veto.is_none()
            && blocks.any(|(at, &word)| {
                word != 0 && word & problem.free_at_start.fitting(problem.level, at, &needs) != 0
            })
    }
}

/// Whether pods are packed in dense shards where their rules allow it, or all one at a time.
#[derive(Clone, Copy, PartialEq)]
enum Way<'a> {
    /// The classes listed, in ascending order, go first and one at a time.
    Dense(&'a [ClassId]),
    Singly,
}

/// Also says whether every pending pod has a node.
pub(crate) fn construct<'a>(context: &Context<'a>) -> (State<'a>, bool) {
    let Context { problem, aim, .. } = *context;
    let build = |way: Way, by_tier: bool| {
        let mut state = State::new(problem);
        for tier in (0..if by_tier { aim.tiers } else { 1 }).map(|tier| by_tier.then_some(tier)) {
            let is_due = |lot: &Lot| {
                problem.profile(lot.class).veto.is_none()
                    && tier.is_none_or(|tier| aim.tier(problem, lot.class) == tier)
            };
            pack_batch(context, &mut state, Lot::all(problem).filter(is_due), way);
        }
        state
    };
    let first = if aim.objective == Objective::Spread { Way::Singly } else { Way::Dense(&[]) };
    let mut best = build(first, false);
    if best.placed() < problem.pending().len()
        && best.placed()
            < Lot::all(problem)
                .filter(|lot| context.is_hopeful(lot.class))
                .map(|lot| lot.count as usize)
                .sum()
    {
        // A few pods left over have usually lost their nodes to others, and get them by going first.
        let is_left = |&class: &ClassId| {
            problem.pending_of(class).iter().any(|&pod| best.node_of(pod).is_none())
                && context.is_hopeful(class)
        };
        let are_few_left = best.placed() * 10 >= problem.pending().len() * 9;
        let left: Vec<ClassId> = problem.pending_classes().filter(|_| are_few_left).filter(is_left).collect();
        let others = [
            (aim.tiers > 1 || first == Way::Singly || !left.is_empty()).then_some(Way::Dense(&left)),
            (problem.pending().len() <= FEW_PODS).then_some(Way::Singly),
        ];
        for other in others.into_iter().flatten().map(|way| build(way, true)) {
            if aim.score(&other) > aim.score(&best) {
                best = other;
            }
        }
    }
    let is_complete = best.placed() == problem.pending().len();
    (best, is_complete)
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

/// Places pods that count as equally important.
fn pack_batch(context: &Context, state: &mut State, lots: impl Iterator<Item = Lot> + Clone, way: Way) {
    let problem = context.problem;
    let (mut reaches, mut zoned) = (Reaches::new(problem), Zoned::default());
    let (mut dense, mut singles) = (Vec::with_capacity(problem.classes.len()), Vec::new());
    let (mut goal, mut last) = (state.placed(), None);
    for lot in lots.clone() {
        goal += lot.count as usize;
        let Class { profile, extras, .. } = problem.classes[lot.class as usize];
        let is_dense = match last {
            Some((rules, is_dense)) if rules == (profile, extras) => is_dense,
            _ => {
                last.insert((
                    (profile, extras),
                    way != Way::Singly
                        && problem.profile(lot.class).gang.is_none()
                        && is_dense(problem, lot.class),
                ))
                .1
            }
        };
        let goes_first = matches!(way, Way::Dense(first) if first.binary_search(&lot.class).is_ok());
        match (is_dense && !goes_first, problem.ties.chain(lot.class)) {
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

    if state.placed() < goal {
        place_rest(context, state, lots.collect(), &pressure);
    }
}

/// Places any waiting pod that fits as things stand.
pub(crate) fn top_up(context: &Context, state: &mut State) {
    let problem = context.problem;
    let lots = Lot::all(problem);
    place_rest(context, state, lots.collect(), &vec![1.0; problem.dims.len()]);
}

/// Places the waiting pods of the lots' classes, the best first.
fn place_rest(context: &Context, state: &mut State, mut lots: Vec<Lot>, pressure: &[f64]) {
    let Context { problem, aim, rosters, .. } = context;
    lots.retain(|lot| problem.pending_of(lot.class).iter().any(|&pod| state.node_of(pod).is_none()));

    sort_by_merit(problem, aim, &mut lots, &totals(state));
    place_singly(state, &mut Placer::new(state, aim, pressure), rosters, &lots);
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
fn place_singly(state: &mut State, placer: &mut Placer, rosters: &Rosters, lots: &[Lot]) {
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
        // Only spread and affinity can turn a no into a yes as more pods arrive.
        lots.retain(|lot| problem.ties.chain(lot.class).is_some());
        if lots.is_empty() || !has_progress {
            return;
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
        let price = |node: usize| (!self.state.is_used(node)).then(|| self.aim.reluctance(problem, node));
        let priced = family.nodes.iter().map(|&node| (node, price(node as usize)));
        let supply = Supply::new(problem, families, family, &self.state.books.free, priced);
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
        self.fill_family(family, dense, supply, is_cover_current.then_some(cover));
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
}
