//! Simulated annealing for shared GPUs, where what counts is which shares meet on a card.

mod card_shard;

use fastrand::Rng;
use rayon::prelude::*;
use smallvec::SmallVec;

use self::card_shard::{CardSet, CardShard, Seat, WAITING};
use super::tethers::Tethers;
use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::forms::tally::Law;
use crate::model::PodId;
use crate::pack::{self, Context};
use crate::problem::{ClassId, Problem};
use crate::state::State;
use crate::tables::id::NONE;
use crate::tables::lists::Lists;

const NODES_PER_SHARD: usize = 700;
/// Temperatures, in values of a typical pod.
const HOT: f32 = 0.08;
const COLD: f32 = 0.005;
/// So that pods which add nothing to what is maximised are not thrown out for nothing.
const WORTH_OF_ANY_POD: f32 = 0.002;
/// The share of steps that start from a waiting pod.
const WAITING_SHARE: f32 = 0.3;
const STEP_WORK: u64 = 100;
const STEPS_PER_TEMPERATURE: u64 = 4096;

/// Whether pods of the class are constrained by nothing but reach, amounts and one card request.
fn is_simple(problem: &Problem, class: ClassId) -> bool {
    let (profile, extras) = (problem.profile(class), problem.extras(class));
    let names_no_card =
        extras.cards.iter().all(|request| request.uuids.is_empty() && request.excluded_uuids.is_empty());
    let has_only_spans =
        profile.parts.iter().all(|part| matches!(problem.tallies[part.tally].law, Law::Span(_)));
    (extras.cards.len() <= 1 && names_no_card && extras.charges.is_empty() && profile.checks.is_empty())
        && (profile.veto.is_none() && profile.gang.is_none() && profile.wishes.is_empty() && has_only_spans)
}

/// It gains most at first, and ruin and recreate goes on from where it stalls.
pub(super) struct Anneal;

impl Neighbourhood for Anneal {
    fn share(&self, search: &Search) -> f64 {
        let applies = search.round == 0
            && !search.proof.places_most
            && first_waiting_tier(search.context, &search.best.state).is_some();
        if applies { 24.0 } else { 0.0 }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        let most = search.context.problem.pending().len() as u64 * 20_000_000;
        let budget =
            budget.with_time_share(0.1).with_work(if search.is_timed { most } else { budget.left() });
        anneal(search.context, &mut search.best.state, &budget, &mut search.rng);
        pack::top_up(
            search.context,
            &mut search.best.state,
            &mut budget.with_grace(u64::MAX).with_work(u64::MAX),
        );
    }
}

fn first_waiting_tier(context: &Context, state: &State) -> Option<usize> {
    let problem = context.problem;
    let wants_cards = |&class: &ClassId| !problem.extras(class).cards.is_empty() && is_simple(problem, class);
    let waits = |&class: &ClassId| {
        problem.pending_of(class).iter().any(|&pod| state.node_of(pod).is_none()) && problem.is_hopeful(class)
    };
    problem
        .pending_classes()
        .filter(wants_cards)
        .filter(waits)
        .map(|class| context.goals.tier(problem, class))
        .min()
}

/// Anneals the highest priority that has pods waiting for cards.
fn anneal<'a>(context: &Context<'a>, state: &mut State<'a>, budget: &Budget, rng: &mut Rng) {
    let problem = context.problem;
    let tier = first_waiting_tier(context, state);
    let classes = problem
        .pending_classes()
        .filter(|&class| Some(context.goals.tier(problem, class)) == tier && is_simple(problem, class));
    let pods: Vec<PodId> = classes.flat_map(|class| problem.pending_of(class)).copied().collect();
    let tethers = Tethers::new(state, 0..problem.nodes);
    let is_free = |&&pod: &&PodId| {
        problem.profile(problem.class_of(pod)).parts.iter().all(|part| !tethers.is_witness(pod, part.tally))
    };
    let tenants = Lists::new(
        problem.nodes,
        pods.iter().filter(is_free).filter_map(|&pod| Some((state.node_of(pod)? as u32, pod))),
    );
    let waiting: Vec<PodId> = pods.into_iter().filter(|&pod| state.node_of(pod).is_none()).collect();
    let is_usable = |&node: &u32| {
        state.cluster.nodes[node as usize].cards.len() <= CardSet::BITS as usize
            && state.counters.takes_pods(node as usize)
    };
    let mut nodes: Vec<u32> = (0..problem.nodes as u32).filter(is_usable).collect();
    // Neighbours in this order are alike, and go to different shards.
    nodes.sort_by_cached_key(|&node| {
        let (cards, first) = (&state.cluster.nodes[node as usize].cards, tenants.get(node as usize).first());
        (cards.first().map(|card| card.model.clone()), cards.len(), first.map(|&pod| problem.class_of(pod)))
    });
    let count = nodes.len().div_ceil(NODES_PER_SHARD);
    let seeds: Vec<u64> = (0..count).map(|_| rng.u64(..)).collect();
    let at_once = rayon::current_num_threads().min(count).max(1);
    let turns = count.div_ceil(at_once);
    let run = |at: usize, budget: &Budget| {
        let nodes: Vec<u32> = nodes.iter().skip(at).step_by(count).copied().collect();
        let pods = nodes
            .iter()
            .flat_map(|&node| tenants.get(node as usize))
            .chain(waiting.iter().skip(at).step_by(count));
        let mut shard = CardShard::new(context, state, &nodes, pods.copied().collect());
        let seats = Annealer::new(&mut shard, seeds[at]).run(budget.with_work(budget.left() / count as u64));
        (0..shard.pods.len())
            .map(|guest| (shard.pods[guest], shard.place(guest as u32, seats[guest])))
            .collect::<Vec<_>>()
    };
    let mut places = Vec::new();
    for turn in 0..turns {
        let budget = budget.with_time_share(1.0 / (turns - turn) as f64);
        places.par_extend(
            (turn * at_once..count.min((turn + 1) * at_once))
                .into_par_iter()
                .flat_map_iter(|at| run(at, &budget)),
        );
    }
    places.iter().for_each(|&(pod, _)| drop(state.remove(pod)));
    for (pod, place) in places {
        if let Some((node, held)) = place {
            state.place_on_cards(pod, node, held)
        }
    }
}

struct Annealer<'f, 'a> {
    shard: &'f mut CardShard<'a>,
    rng: Rng,
    waiting: Vec<u32>,
    /// The value of a typical pod, which is the unit of energy.
    unit: f32,
    gained: f64,
    /// The seats changed in this step, as they were before.
    undo: SmallVec<[(u32, Seat); 16]>,
}

impl<'f, 'a> Annealer<'f, 'a> {
    fn new(shard: &'f mut CardShard<'a>, seed: u64) -> Self {
        let guests = 0..shard.pods.len() as u32;
        let mut values: Vec<f32> =
            guests.clone().map(|guest| shard.kind(guest).value).filter(|&value| value > 0.0).collect();
        values.sort_by(f32::total_cmp);
        let unit = values.get(values.len() * 9 / 10).copied().unwrap_or(1.0);
        let waiting = guests.filter(|&guest| shard.seats[guest as usize] == WAITING).collect();
        Self { shard, rng: Rng::with_seed(seed), waiting, unit, gained: 0.0, undo: SmallVec::new() }
    }

    /// Returns the best seats that it saw.
    fn run(mut self, mut budget: Budget) -> Vec<Seat> {
        let (mut best, mut until_copy) = ((0.0, self.shard.seats.clone()), 0usize);
        let start = budget.clone();
        while !self.waiting.is_empty() && budget.spend(STEP_WORK * STEPS_PER_TEMPERATURE) {
            let progress = budget.share_spent_since(&start) as f32;
            let temperature = HOT * (COLD / HOT).powf(progress);
            for _ in 0..STEPS_PER_TEMPERATURE {
                self.step(temperature);
                // A copy costs a little for each pod, so it is made only once in many steps.
                until_copy = until_copy.saturating_sub(1);
                if self.gained > best.0 + 1e-3 && until_copy == 0 {
                    best.0 = self.gained;
                    best.1.clone_from(&self.shard.seats);
                    until_copy = best.1.len() / 16;
                }
            }
        }
        if self.gained < best.0 { best.1 } else { self.shard.seats.clone() }
    }

    #[inline]
    fn worth(&self, guest: u32) -> f32 {
        self.shard.kind(guest).value / self.unit + WORTH_OF_ANY_POD
    }

    #[inline]
    fn reseat(&mut self, guest: u32, seat: Seat) {
        self.undo.push((guest, self.shard.seats[guest as usize]));
        self.shard.reseat(guest, seat);
    }

    /// Puts one pod on a random host, ejects what is in the way, and seats those where it can.
    #[inline]
    fn step(&mut self, temperature: f32) {
        let turn = (!self.waiting.is_empty() && self.rng.f32() < WAITING_SHARE)
            .then(|| self.rng.usize(..self.waiting.len()));
        let guest = turn.map_or_else(|| self.rng.u32(..self.shard.pods.len() as u32), |at| self.waiting[at]);
        let old = self.shard.seats[guest as usize];
        let hosts = &self.shard.reaches[self.shard.kind(guest).hosts as usize].0;
        if hosts.is_empty() || (turn.is_none() && old == WAITING) {
            return;
        }
        let host = hosts[self.rng.usize(..hosts.len())];
        let Some(cards) = self.aim_at(guest, host) else { return };
        self.undo.clear();
        self.reseat(guest, WAITING);
        let mut gain = if old == WAITING { self.worth(guest) } else { 0.0 };
        let mut ejected = SmallVec::<[u32; 12]>::new();
        let most = 1 + 2 * self.shard.kind(guest).cards.max(1) as usize;
        let is_clear = loop {
            match self.obstacle(guest, Seat { host, cards }) {
                None => break true,
                Some(other)
                    if other == NONE || ejected.len() == most || self.shard.are_alike(guest, other) =>
                {
                    break false;
                }
                Some(other) => {
                    self.reseat(other, WAITING);
                    ejected.push(other);
                }
            }
        };
        if is_clear {
            self.reseat(guest, Seat { host, cards });
            ejected.retain(|&mut other| {
                let seat = [old.host, host]
                    .into_iter()
                    .filter(|&host| host != NONE)
                    .find_map(|host| self.shard.seat_on(other, host));
                match seat {
                    Some(seat) => self.reseat(other, seat),
                    None => gain -= self.worth(other),
                }
                seat.is_none()
            });
            if gain >= 0.0 || (gain > -12.0 * temperature && self.rng.f32() < (gain / temperature).exp()) {
                turn.map(|at| self.waiting.swap_remove(at));
                self.waiting.extend(ejected);
                self.gained += f64::from(gain);
                return;
            }
        }
        while let Some((guest, seat)) = self.undo.pop() {
            self.shard.reseat(guest, seat);
        }
    }

    /// Cards of the host for the guest: the emptiest if it needs several, else any, mostly with room to spare.
    #[inline]
    fn aim_at(&mut self, guest: u32, host: u32) -> Option<CardSet> {
        let (cards, wanted) = (&self.shard.hosts[host as usize].cards, self.shard.kind(guest).cards);
        if wanted as usize > cards.len() {
            return None;
        }
        if wanted == 1 {
            let (first, second) = (self.rng.usize(..cards.len()), self.rng.usize(..cards.len()));
            return Some(
                1 << if cards[first].room.memory >= cards[second].room.memory { first } else { second },
            );
        }
        let mut chosen: CardSet = 0;
        for _ in 0..wanted {
            chosen |= 1
                << (0..cards.len())
                    .filter(|at| chosen >> at & 1 == 0)
                    .max_by_key(|&at| cards[at].room.memory)?;
        }
        Some(chosen)
    }

    /// A guest that must go for the seat to be free; [`NONE`] if there is none that could.
    #[inline]
    fn obstacle(&mut self, guest: u32, seat: Seat) -> Option<u32> {
        let host = &self.shard.hosts[seat.host as usize];
        let crowded = card_shard::members(seat.cards)
            .find(|&at| !host.cards[at].room.holds(self.shard.takes(guest, &host.cards[at])));
        if crowded.is_none() && self.shard.has_room(guest, seat.host) {
            return None;
        }
        let (before, after) = host.guests.split_at(self.rng.usize(..host.guests.len().max(1)));
        let is_in_the_way = |&&other: &&u32| {
            crowded.is_none_or(|card| self.shard.seats[other as usize].cards >> card & 1 == 1)
        };
        Some(after.iter().chain(before).find(is_in_the_way).copied().unwrap_or(NONE))
    }
}
