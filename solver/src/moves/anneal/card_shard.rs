//! A slice of a cluster with shared GPUs, in the few arrays that annealing needs.

use smallvec::SmallVec;

use crate::forms::cards::{CardRoom, Held};
use crate::model::{CardRequest, CardUse, PodId};
use crate::pack::Context;
use crate::problem::ClassId;
use crate::state::State;
use crate::tables::id::NONE;
use crate::tables::interner::Interner;
use crate::tables::masks::MaskId;

/// A set of one node's cards.
pub(super) type CardSet = u32;

pub(super) struct Kind<'a> {
    pub(super) demand: &'a [i64],
    pub(super) value: f32,
    pub(super) cards: u32,
    /// By model of card, what a pod takes of one.
    takes: Vec<CardRoom>,
    /// The hosts that it may use.
    pub(super) hosts: u32,
    request: Option<&'a CardRequest>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Seat {
    /// [`NONE`] for a pod that waits.
    pub(super) host: u32,
    pub(super) cards: CardSet,
}

pub(super) const WAITING: Seat = Seat { host: NONE, cards: 0 };

pub(super) struct Card {
    pub(super) room: CardRoom,
    model: u32,
}

pub(super) struct Host {
    node: u32,
    pub(super) cards: SmallVec<[Card; 8]>,
    pub(super) free: SmallVec<[i64; 6]>,
    pub(super) guests: SmallVec<[u32; 24]>,
}

pub(super) struct CardShard<'a> {
    pub(super) hosts: Vec<Host>,
    /// For each distinct reach: its hosts as a list, and as a flag by host.
    pub(super) reaches: Vec<(Vec<u32>, Vec<bool>)>,
    kinds: Vec<Kind<'a>>,
    kind_of: Vec<u32>,
    pub(super) seats: Vec<Seat>,
    pub(super) pods: Vec<PodId>,
}

impl<'a> CardShard<'a> {
    /// Every pod either waits or is on one of the nodes, and asks for cards in at most one request.
    pub(super) fn new(context: &Context<'a>, state: &State, nodes: &[u32], pods: Vec<PodId>) -> Self {
        let Context { problem, goals, .. } = *context;
        let (mut models, mut samples) = (Interner::default(), Vec::new());
        let mut host_of = vec![NONE; problem.nodes];
        let hosts = (nodes.iter().zip(0..))
            .map(|(&node, host)| {
                host_of[node as usize] = host;
                let cards = state.cluster.nodes[node as usize]
                    .cards
                    .iter()
                    .zip(state.counters.cards.rooms(node as usize));
                let cards = cards.map(|(card, &room)| {
                    let model = models.intern((&card.model, card.memory_mib));
                    samples.extend((model as usize == samples.len()).then_some(card));
                    Card { room, model }
                });
                let free =
                    (0..problem.dims.len()).map(|dim| state.counters.free.get(node as usize, dim)).collect();
                Host { node, cards: cards.collect(), free, guests: SmallVec::new() }
            })
            .collect();
        let (mut classes, mut masks) = (Interner::default(), Interner::default());
        let kind_of = pods.iter().map(|&pod| classes.intern(problem.class_of(pod))).collect();
        let kind = |&class: &ClassId| {
            let request = problem.extras(class).cards.first();
            let takes = |request: &'a CardRequest| {
                let never = CardRoom { memory: i64::MAX, ..CardRoom::default() };
                samples.iter().map(move |card| {
                    if request.accepts(card) {
                        CardRoom::taken_by(card, request.share, request.cores)
                    } else {
                        never
                    }
                })
            };
            Kind {
                demand: problem.demand(class),
                value: goals.value(class) as f32,
                cards: request.map_or(0, |request| request.count),
                takes: request.into_iter().flat_map(takes).collect(),
                hosts: masks.intern(problem.classes[class].reach),
                request,
            }
        };
        let kinds = classes.iter().map(kind).collect();
        let reach = |&mask: &MaskId| {
            let flags: Vec<bool> =
                nodes.iter().map(|&node| problem.masks[mask].contains(node as usize)).collect();
            ((0..nodes.len() as u32).filter(|&host| flags[host as usize]).collect(), flags)
        };
        let seat = |&pod: &PodId| {
            let cards = state.held(pod).iter().fold(0, |cards, held| cards | 1 << held.card);
            state.node_of(pod).map_or(WAITING, |node| Seat { host: host_of[node], cards })
        };
        let seats = pods.iter().map(seat).collect();
        let mut shard =
            Self { hosts, reaches: masks.iter().map(reach).collect(), kinds, kind_of, seats, pods };
        for (guest, seat) in shard.seats.iter().enumerate() {
            if let Some(host) = shard.hosts.get_mut(seat.host as usize) {
                host.guests.push(guest as u32)
            }
        }
        shard
    }

    #[inline]
    pub(super) fn kind(&self, guest: u32) -> &Kind<'a> {
        &self.kinds[self.kind_of[guest as usize] as usize]
    }

    #[inline]
    pub(super) fn are_alike(&self, a: u32, b: u32) -> bool {
        self.kind_of[a as usize] == self.kind_of[b as usize]
    }

    #[inline]
    pub(super) fn takes(&self, guest: u32, card: &Card) -> &CardRoom {
        &self.kind(guest).takes[card.model as usize]
    }

    #[inline]
    pub(super) fn has_room(&self, guest: u32, host: u32) -> bool {
        let mut amounts = self.kind(guest).demand.iter().zip(&self.hosts[host as usize].free);
        amounts.all(|(&amount, &free)| amount <= free || amount == 0)
    }

    /// The fullest cards of the host that take the guest, if the host does.
    #[inline]
    pub(super) fn seat_on(&self, guest: u32, host: u32) -> Option<Seat> {
        let kind = self.kind(guest);
        if !(self.reaches[kind.hosts as usize].1[host as usize] && self.has_room(guest, host)) {
            return None;
        }
        let (cards, mut chosen) = (&self.hosts[host as usize].cards, 0);
        for _ in 0..kind.cards {
            let usable = cards
                .iter()
                .enumerate()
                .filter(|&(at, card)| chosen >> at & 1 == 0 && card.room.holds(self.takes(guest, card)));
            chosen |= 1 << usable.min_by_key(|(_, card)| card.room.memory)?.0;
        }
        Some(Seat { host, cards: chosen })
    }

    /// Gives the guest another seat.
    #[inline]
    pub(super) fn reseat(&mut self, guest: u32, seat: Seat) {
        let old = std::mem::replace(&mut self.seats[guest as usize], seat);
        if let Some(host) = self.hosts.get_mut(old.host as usize) {
            host.guests.iter().position(|&other| other == guest).map(|at| host.guests.swap_remove(at));
        }
        if let Some(host) = self.hosts.get_mut(seat.host as usize) {
            host.guests.push(guest)
        }
        self.count(guest, old, -1);
        self.count(guest, seat, 1);
    }

    #[inline]
    fn count(&mut self, guest: u32, seat: Seat, sign: i64) {
        let Some(host) = self.hosts.get_mut(seat.host as usize) else { return };
        let kind = &self.kinds[self.kind_of[guest as usize] as usize];
        host.free.iter_mut().zip(kind.demand).for_each(|(free, amount)| *free -= amount * sign);
        for at in members(seat.cards) {
            let card = &mut host.cards[at];
            card.room.take(&kind.takes[card.model as usize], sign);
        }
    }

    /// A seat in the terms of the state.
    pub(super) fn place(&self, guest: u32, seat: Seat) -> Option<(usize, Held)> {
        let node = self.hosts.get(seat.host as usize)?.node as usize;
        let held = |request: &'a CardRequest| {
            members(seat.cards).map(|card| CardUse {
                card: card as u32,
                share: request.share,
                cores: request.cores,
            })
        };
        Some((node, self.kind(guest).request.into_iter().flat_map(held).collect()))
    }
}

#[inline]
pub(super) fn members(cards: CardSet) -> impl Iterator<Item = usize> {
    crate::tables::node_set::nodes_in(0, cards.into())
}
