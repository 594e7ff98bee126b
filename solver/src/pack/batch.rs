//! Places pods that count as equally important: chooses the pods, then the nodes, then fills those.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::housing;
use super::route::{Route, route};
use super::zoned::Zones;
use super::{Context, age, place_best_first};
use crate::bounds::nodes_apart;
use crate::budget::Budget;
use crate::dense::{Caps, Scale};
use crate::forms::tally::Law;
use crate::order;
use crate::placer::{Ask, Placer, leader};
use crate::problem::{Class, ClassId};
use crate::relax::{Cover, Demand, Families, Family, Knapsack, Lot, Reaches, Supply};
use crate::state::{Counters, State};
use crate::tables::node_set::NodeSet;
use crate::tables::topology::EACH_NODE;

/// A reach under this share of its family is served before the shards, which might not hold its nodes.
const NARROW: usize = 16;
/// When not all fits, the best pods get this share of the room, and the next best fill the gaps.
const FIRST_HELPING: f64 = 0.97;

/// Whether pods are packed in dense shards where their rules allow it, or all one at a time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way<'w> {
    /// The classes listed, in ascending order, go first and one at a time.
    Dense(&'w [ClassId]),
    Singly,
}

/// What the dense shards of one batch share.
pub(super) struct Packing<'s, 'a> {
    pub(super) state: &'s mut State<'a>,
    pub(super) scale: &'s Scale,
    pub(super) reaches: &'s Reaches<'s>,
    pub(super) families: &'s Families,
    pub(super) caps: Caps,
    /// By class, the position of the next pod to hand out.
    pub(super) handed_out: Vec<u32>,
    pub(super) budget: Budget<'s>,
}

pub(super) fn pack<'a>(
    context: &Context<'a>,
    state: &mut State<'a>,
    all: &[Lot],
    way: Way,
    budget: &mut Budget,
) {
    let Context { cluster, problem, goals, .. } = *context;
    let (mut reaches, mut zones, before) = (Reaches::new(problem), Zones::default(), state.placed());
    let mut lots: Vec<Lot> = all.iter().map(|lot| lot.preferred(problem)).collect();
    let mut families = Families::new(problem, &reaches, lots.iter().copied());
    choose_first_helping(context, &state.counters, &families, &mut lots);

    let (mut dense, mut zoned, mut singles, mut last) =
        (Vec::with_capacity(lots.len()), Vec::new(), Vec::new(), None);
    for lot in lots {
        let Class { profile, extras, .. } = problem.classes[lot.class];
        let route = match last {
            Some((rules, route)) if rules == (profile, extras) => route,
            _ => last.insert(((profile, extras), route(problem, lot.class))).1,
        };
        let is_narrow =
            |family: usize| families.width(lot.reach) * NARROW < families.list[family].nodes.len();
        match (way, route) {
            (Way::Dense(first), _) if first.binary_search(&lot.class).is_ok() => singles.push(lot),
            (Way::Dense(_), Route::Dense) if !families.family_of(lot.reach).is_some_and(is_narrow) => {
                dense.push(lot)
            }
            (Way::Dense(_), Route::Zoned(tally)) => zoned.push((lot, tally)),
            _ => singles.push(lot),
        }
    }
    let whole = dense.len();
    if !zoned.is_empty() {
        zones.split(&state.counters, &mut reaches, &zoned, &mut dense);
        families = Families::new(problem, &reaches, dense.iter().chain(&singles).copied());
    }
    let is_untouched = before == 0 && singles.is_empty() && problem.tallies.is_empty();
    let waited =
        |state: &State, lot: &Lot| if is_untouched { 0 } else { state.waiting(lot.class).count() as u32 };
    let waited: Vec<u32> =
        dense[..whole].iter().chain(zoned.iter().map(|(lot, _)| lot)).map(|lot| waited(state, lot)).collect();

    let mut sorted = families.sort(dense.iter().copied());
    let (mut offers, mut pressure): (Vec<(Supply, Cover)>, _) =
        (Vec::new(), vec![0.0f64; problem.dims.len()]);
    for ((family, dense), mut singles) in families.list.iter().zip(&sorted).zip(families.sort(singles)) {
        let price = |node: usize| (!state.is_used(node)).then(|| goals.reluctance(cluster, node));
        let priced = family.nodes.iter().map(|&node| (node, price(node as usize)));
        let supply = Supply::new(problem, &families, family, &state.counters.free, priced);
        let cover = supply.cover(&demand(&state.counters, &families, family, dense, &singles));
        if !singles.is_empty() || !problem.tallies.is_empty() {
            let mut placer = Placer::new(&state.counters, goals, &cover.pressure);
            cover.nodes.iter().for_each(|&node| placer.planned.insert(node as usize));
            let goes_first =
                |lot: &Lot| !matches!(way, Way::Dense(first) if first.binary_search(&lot.class).is_err());
            let parties = housing::take_parties(state, &mut singles, goes_first);
            if !parties.is_empty() {
                let mut open = NodeSet::of(
                    problem.nodes,
                    family.nodes.iter().map(|&node| node as usize).filter(|&node| state.is_used(node)),
                );
                open.unite(&placer.planned);
                let mut packing = Packing::new(context, state, (&reaches, &families), budget);
                parties
                    .into_iter()
                    .for_each(|(key, parties)| packing.house(key, parties, &open, &cover.pressure));
            }
            placer.place_lots(
                state,
                hardest_first(context, &state.counters, &families, singles, way),
                budget,
            );
            dense.iter().for_each(|lot| place_witnesses(state, &mut placer, lot));
        }
        pressure.iter_mut().zip(&cover.pressure).for_each(|(highest, &own)| *highest = highest.max(own));
        offers.push((supply, cover));
    }

    let (mut handed_out, are_covers_current) = (vec![0; problem.classes.len()], state.placed() == before);
    if state.placed() > 0 {
        // Some of the dense pods may have gone ahead, as anchors or witnesses.
        dense.truncate(whole);
        for (lot, waited) in dense.iter_mut().chain(zoned.iter_mut().map(|(lot, _)| lot)).zip(waited) {
            let pods = problem.pending_of(lot.class);
            let next = pods.iter().rposition(|&pod| state.node_of(pod).is_some()).map_or(0, |last| last + 1);
            let gone = waited - state.waiting(lot.class).count() as u32;
            (handed_out[lot.class], lot.count) =
                (next as u32, lot.count.saturating_sub(gone).min((pods.len() - next) as u32));
        }
        dense.retain(|lot| lot.count > 0);
        zones.split(&state.counters, &mut reaches, &zoned, &mut dense);
        sorted = families.sort(dense);
    }
    let mut packing = Packing { handed_out, ..Packing::new(context, state, (&reaches, &families), budget) };
    // Pods in several zones are on several nodes.
    for (lot, _) in zoned.iter().filter(|(lot, _)| lot.count > 1) {
        let parts = problem.profile(lot.class).parts.iter();
        parts
            .filter(|part| matches!(problem.tallies[part.tally].law, Law::Span(_)))
            .for_each(|part| packing.caps.lift(part.tally));
    }
    for ((family, lots), (supply, cover)) in families.list.iter().zip(sorted).zip(offers) {
        packing.fill_family(family, lots, supply, are_covers_current.then_some(cover));
    }
    let spent = budget.left() - packing.budget.left();
    budget.spend(spent);
    order::settle(state);

    if !state.is_complete() {
        let rest = all.iter().map(|&lot| Lot { count: state.waiting(lot.class).count() as u32, ..lot });
        let rest: Vec<Lot> = rest.filter(|lot| lot.count > 0).collect();
        place_best_first(context, state, rest, Placer::new(&state.counters, goals, &pressure), budget);
    }
}

/// If not all fits, keeps the best pods that the room would hold if they could be poured.
fn choose_first_helping(context: &Context, counters: &Counters, families: &Families, lots: &mut Vec<Lot>) {
    let Context { problem, goals, .. } = *context;
    if Knapsack::new(counters, families, lots, 1.0).holds_all() {
        return;
    }
    let knapsack = Knapsack::new(counters, families, lots, FIRST_HELPING);
    let values: Vec<f64> = lots.iter().map(|lot| goals.value(lot.class) as f64).collect();
    let (charges, room) = (knapsack.prices(&values).charges, counters.total_free());
    // A gang is as good a buy as its members are on average.
    let gang_of = |at: usize| problem.profile(lots[at].class).gang.map(|member| member.gang);
    let mut gangs = FxHashMap::<u32, (f64, f64)>::default();
    for (at, gang) in (0..lots.len()).filter_map(|at| Some((at, gang_of(at)?))) {
        let (sums, count) = (gangs.entry(gang).or_default(), f64::from(lots[at].count));
        *sums = (sums.0 + charges[at] * count, sums.1 + values[at] * count);
    }
    let mut order: Vec<usize> = (0..lots.len()).collect();
    order.sort_by_cached_key(|&at| {
        let (charge, value) = gang_of(at).map_or((charges[at], values[at]), |gang| gangs[&gang]);
        let (dearness, bulk) =
            (charge.max(0.0) / value.max(f64::MIN_POSITIVE), problem.bulk(lots[at].class, &room));
        let dearness = if value > 0.0 { dearness as f32 } else { f32::INFINITY };
        (
            goals.tier(problem, lots[at].class),
            dearness.to_bits(),
            gang_of(at),
            (bulk as f32).to_bits(),
            age(context, &lots[at]),
        )
    });
    let taken = knapsack.pour(order.into_iter(), FIRST_HELPING, |at| gang_of(at).is_some());
    lots.iter_mut().zip(taken).for_each(|(lot, count)| lot.count = count);
    lots.retain(|lot| lot.count > 0);
}

/// Followers, which take their anchors along; then the most confined; then the largest.
fn hardest_first(
    context: &Context,
    counters: &Counters,
    families: &Families,
    mut lots: Vec<Lot>,
    way: Way,
) -> Vec<Lot> {
    let problem = context.problem;
    let room = if lots.len() > 1 { counters.total_free() } else { Vec::new() };
    lots.sort_by_cached_key(|lot| {
        let goes_first = matches!(way, Way::Dense(first) if first.binary_search(&lot.class).is_ok());
        let follows = leader(problem, lot.class).map(|tally| problem.tallies[tally].key == EACH_NODE);
        let gang =
            problem.profile(lot.class).gang.map(|member| problem.gangs[member.gang as usize].pending.len());
        let bulk = problem.bulk(lot.class, &room);
        (Reverse((goes_first, follows)), families.width(lot.reach).ilog2(), Reverse((bulk.to_bits(), gang)))
    });
    lots
}

/// A shard does not see zones, so the pods that put a service in enough of them go ahead.
fn place_witnesses(state: &mut State, placer: &mut Placer, lot: &Lot) {
    let problem = state.problem;
    for part in &problem.profile(lot.class).parts {
        let tally = &problem.tallies[part.tally];
        let Law::Span(least) = tally.law else { continue };
        if tally.key == EACH_NODE
            || matches!(route(problem, lot.class), Route::Zoned(by) if problem.tallies[by].key == tally.key)
        {
            continue;
        }
        for _ in (state.counters.tallies[part.tally].occupied()..least).take(lot.count as usize) {
            let pod = state.waiting(lot.class).next();
            pod.and_then(|pod| placer.place(state, pod, Ask::default()));
        }
    }
}

fn demand(counters: &Counters, families: &Families, family: &Family, lots: &[Lot], more: &[Lot]) -> Demand {
    let mut demand = Demand::of(counters.problem, families, family, lots.iter().chain(more));
    for lots in [lots, more] {
        nodes_apart(counters, lots, true, |lot, nodes| demand.spread_over(families.within(lot.reach), nodes));
    }
    demand
}

impl<'s, 'a> Packing<'s, 'a> {
    fn new(
        context: &'s Context,
        state: &'s mut State<'a>,
        (reaches, families): (&'s Reaches, &'s Families),
        budget: &Budget<'s>,
    ) -> Self {
        let caps = Caps::new(state, |counts, members| (counts.occupied() < 2).then_some(members.div_ceil(2)));
        let handed_out = vec![0; state.problem.classes.len()];
        Self { state, scale: &context.scale, reaches, families, caps, handed_out, budget: budget.clone() }
    }

    pub(super) fn demand(&self, family: &Family, lots: &[Lot]) -> Demand {
        demand(&self.state.counters, self.families, family, lots, &[])
    }
}
