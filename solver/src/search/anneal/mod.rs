//! Simulated annealing for shared GPUs, where what counts is which shares meet on a card.

mod floor;

use fastrand::Rng;
use rayon::prelude::*;
use smallvec::SmallVec;

use self::floor::{CardSet, Floor, Seat, WAITING};
use super::Budget;
use super::extract::Tenants;
use crate::model::PodId;
use crate::pack::Context;
use crate::problem::classes::ClassId;
use crate::problem::{NONE, Problem};
use crate::rules::ledgers::Concern;
use crate::state::State;

const NODES_PER_FLOOR: usize = 700;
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
    (extras.cards.len() <= 1 && names_no_card && extras.charges.is_empty() && extras.concern == Concern::None)
        && (profile.veto.is_none() && profile.gang.is_none() && !profile.is_counted())
        && problem.ties.chain(class).is_none()
}

/// Whether some pod that wants a card waits.
pub(super) fn applies(context: &Context, state: &State) -> bool {
    first_waiting_tier(context, state).is_some()
}

fn first_waiting_tier(context: &Context, state: &State) -> Option<usize> {
    let problem = context.problem;
    let wants_cards = |&class: &ClassId| !problem.extras(class).cards.is_empty() && is_simple(problem, class);
    let waits = |&class: &ClassId| {
        problem.pending_of(class).iter().any(|&pod| state.node_of(pod).is_none()) && context.is_hopeful(class)
    };
    problem
        .pending_classes()
        .filter(wants_cards)
        .filter(waits)
        .map(|class| context.aim.tier(problem, class))
        .min()
}

/// Anneals the highest priority that has pods waiting for cards. The result may be worse than the start.
pub(super) fn anneal<'a>(context: &Context<'a>, state: &mut State<'a>, budget: &Budget, rng: &mut Rng) {
    let problem = context.problem;
    let tier = first_waiting_tier(context, state);
    let classes = problem
        .pending_classes()
        .filter(|&class| Some(context.aim.tier(problem, class)) == tier && is_simple(problem, class));
    let pods: Vec<PodId> = classes.flat_map(|class| problem.pending_of(class)).copied().collect();
    let tenants = Tenants::new(state, pods.iter().copied());
    let waiting: Vec<PodId> = pods.into_iter().filter(|&pod| state.node_of(pod).is_none()).collect();
    let is_usable = |&node: &u32| {
        problem.cluster.nodes[node as usize].cards.len() <= CardSet::BITS as usize
            && state.books.takes_pods(node as usize)
    };
    let mut nodes: Vec<u32> = (0..problem.nodes() as u32).filter(is_usable).collect();
    // Neighbours in this order are alike, and go to different floors.
    nodes.sort_by_cached_key(|&node| {
        let (cards, first) = (&problem.cluster.nodes[node as usize].cards, tenants.on(node as usize).first());
        (cards.first().map(|card| card.model.clone()), cards.len(), first.map(|&pod| problem.class_of(pod)))
    });
    let count = nodes.len().div_ceil(NODES_PER_FLOOR);
    let seeds: Vec<u64> = (0..count).map(|_| rng.u64(..)).collect();
    let at_once = rayon::current_num_threads().min(count).max(1);
    let turns = count.div_ceil(at_once);
    let run = |at: usize, budget: &Budget| {
        let nodes: Vec<u32> = nodes.iter().skip(at).step_by(count).copied().collect();
        let pods = nodes
            .iter()
            .flat_map(|&node| tenants.on(node as usize))
            .chain(waiting.iter().skip(at).step_by(count));
        let mut floor = Floor::new(context, state, &nodes, pods.copied().collect());
        Annealer::new(&mut floor, seeds[at]).run(budget.with_work(budget.left() / count as u64));
        (0..floor.pods.len())
            .map(|guest| (floor.pods[guest], floor.place(guest as u32, floor.seats[guest])))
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
    floor: &'f mut Floor<'a>,
    rng: Rng,
    waiting: Vec<u32>,
    /// The value of a typical pod, which is the unit of energy.
    unit: f32,
    /// The seats changed in this step, as they were before.
    undo: SmallVec<[(u32, Seat); 16]>,
}

impl<'f, 'a> Annealer<'f, 'a> {
    fn new(floor: &'f mut Floor<'a>, seed: u64) -> Self {
        let guests = 0..floor.pods.len() as u32;
        let mut values: Vec<f32> =
            guests.clone().map(|guest| floor.kind(guest).value).filter(|&value| value > 0.0).collect();
        values.sort_by(f32::total_cmp);
        let unit = values.get(values.len() * 9 / 10).copied().unwrap_or(1.0);
        let waiting = guests.filter(|&guest| floor.seats[guest as usize] == WAITING).collect();
        Self { floor, rng: Rng::with_seed(seed), waiting, unit, undo: SmallVec::new() }
    }

    fn run(mut self, mut budget: Budget) {
        let start = budget.clone();
        while !self.waiting.is_empty() && budget.spend(STEP_WORK * STEPS_PER_TEMPERATURE) {
            let progress = budget.share_spent_since(&start) as f32;
            let temperature = HOT * (COLD / HOT).powf(progress);
            for _ in 0..STEPS_PER_TEMPERATURE {
                self.step(temperature);
            }
        }
    }

    #[inline]
    fn worth(&self, guest: u32) -> f32 {
        self.floor.kind(guest).value / self.unit + WORTH_OF_ANY_POD
    }

    #[inline]
    fn reseat(&mut self, guest: u32, seat: Seat) {
        self.undo.push((guest, self.floor.seats[guest as usize]));
        self.floor.reseat(guest, seat);
    }

    /// Puts one pod on a random host, ejects what is in the way, and seats those where it can.
    #[inline]
    fn step(&mut self, temperature: f32) {
        let turn = (!self.waiting.is_empty() && self.rng.f32() < WAITING_SHARE)
            .then(|| self.rng.usize(..self.waiting.len()));
        let guest = turn.map_or_else(|| self.rng.u32(..self.floor.pods.len() as u32), |at| self.waiting[at]);
        let old = self.floor.seats[guest as usize];
        let hosts = &self.floor.reaches[self.floor.kind(guest).hosts as usize].0;
        if hosts.is_empty() || (turn.is_none() && old == WAITING) {
            return;
        }
        let host = hosts[self.rng.usize(..hosts.len())];
        let Some(cards) = self.aim_at(guest, host) else { return };
        self.undo.clear();
        self.reseat(guest, WAITING);
        let mut gain = if old == WAITING { self.worth(guest) } else { 0.0 };
        let mut ejected = SmallVec::<[u32; 12]>::new();
        let most = 1 + 2 * self.floor.kind(guest).cards.max(1) as usize;
        let is_clear = loop {
            match self.obstacle(guest, Seat { host, cards }) {
                None => break true,
                Some(other)
                    if other == NONE || ejected.len() == most || self.floor.are_alike(guest, other) =>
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
                    .find_map(|host| self.floor.seat_on(other, host));
                match seat {
                    Some(seat) => self.reseat(other, seat),
                    None => gain -= self.worth(other),
                }
                seat.is_none()
            });
            if gain >= 0.0 || (gain > -12.0 * temperature && self.rng.f32() < (gain / temperature).exp()) {
                turn.map(|at| self.waiting.swap_remove(at));
                self.waiting.extend(ejected);
                return;
            }
        }
        while let Some((guest, seat)) = self.undo.pop() {
            self.floor.reseat(guest, seat);
        }
    }

    /// Cards of the host for the guest: the emptiest if it needs several, else any, mostly with room to spare.
    #[inline]
    fn aim_at(&mut self, guest: u32, host: u32) -> Option<CardSet> {
        let (cards, wanted) = (&self.floor.hosts[host as usize].cards, self.floor.kind(guest).cards);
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
        let host = &self.floor.hosts[seat.host as usize];
        let crowded = floor::members(seat.cards)
            .find(|&at| !host.cards[at].room.holds(self.floor.takes(guest, &host.cards[at])));
        if crowded.is_none() && self.floor.has_room(guest, seat.host) {
            return None;
        }
        let (before, after) = host.guests.split_at(self.rng.usize(..host.guests.len().max(1)));
        let is_in_the_way = |&&other: &&u32| {
            crowded.is_none_or(|card| self.floor.seats[other as usize].cards >> card & 1 == 1)
        };
        Some(after.iter().chain(before).find(is_in_the_way).copied().unwrap_or(NONE))
    }
}
