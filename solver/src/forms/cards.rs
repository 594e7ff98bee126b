//! Shared GPUs, card by card.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::model::{Amounts, Card, CardRequest, CardShare, CardUse, Cluster, Node, PodSpec};

pub(crate) const MILLION: i64 = 1_000_000;

/// What a pod holds on its node's cards.
pub(crate) type Held = SmallVec<[CardUse; 2]>;

/// The requests that a pod makes of a node with cards.
pub(crate) fn requests_of(spec: &PodSpec, requests: &Amounts) -> Vec<CardRequest> {
    match requests.get(Amounts::GPU) {
        whole if whole > 0 && spec.cards.is_empty() => {
            vec![CardRequest { count: u32::try_from(whole).unwrap_or(u32::MAX), ..CardRequest::default() }]
        }
        _ => spec.cards.clone(),
    }
}

/// A card's MiB and cores.
type Size = (u32, u32);

/// Amounts of one card. Memory is in millionths of a MiB, or of the card if its size is unknown, and
/// cores are in millionths of a percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CardRoom {
    pub(crate) memory: i64,
    pub(crate) cores: i64,
    pub(crate) sharers: i64,
}

impl CardRoom {
    pub(crate) fn of(card: &Card) -> Self {
        let memory = i64::from(card.memory_mib.max(1)) * MILLION;
        Self { memory, cores: i64::from(card.cores) * MILLION, sharers: card.max_sharers.into() }
    }

    /// Nothing takes no memory or cores at all, so all of either excludes every other user in any order.
    pub(crate) fn taken_by(card: &Card, share: CardShare, cores: u32) -> Self {
        Self::taken_of((card.memory_mib, card.cores), share, cores)
    }

    #[inline]
    fn taken_of((its_mib, its_cores): Size, share: CardShare, cores: u32) -> Self {
        let whole = i64::from(its_mib.max(1)) * MILLION;
        let memory = match share {
            CardShare::Millionths(share) => i64::from(share).min(MILLION + 1) * (whole / MILLION),
            CardShare::Mib(mib) => i64::from(mib) * MILLION,
        };
        let cores = (i64::from(cores) * MILLION).max(its_cores.min(1).into());
        Self { memory: memory.clamp(1, whole + 1), cores, sharers: 1 }
    }

    #[inline]
    pub(crate) fn holds(&self, need: &Self) -> bool {
        need.memory <= self.memory && need.cores <= self.cores.max(0) && need.sharers <= self.sharers
    }

    #[inline]
    pub(crate) fn take(&mut self, need: &Self, times: i64) {
        self.memory = self.memory.saturating_sub(need.memory * times);
        self.cores = self.cores.saturating_sub(need.cores * times);
        self.sharers -= need.sharers * times;
    }
}

/// The cards' columns in the fit kernel, after the dimensions: the most that one card has free, in
/// millionths of itself and in MiB. Unlike dimensions they do not add up.
pub(crate) const GAUGES: usize = 2;

/// The gauge that a request reads, and what it must show.
pub(crate) fn gauge(request: &CardRequest) -> (usize, i64) {
    match request.share {
        _ if request.count == 0 => (0, 0),
        CardShare::Millionths(share) => (0, share.into()),
        CardShare::Mib(mib) => (1, mib.into()),
    }
}

/// What is left of every card.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cards {
    /// By node; empty if the cluster has no cards.
    rooms: Vec<SmallVec<[CardRoom; 8]>>,
    /// Likewise. A scan reads these in a fraction of the time that the model's cards take.
    sizes: Arc<[SmallVec<[Size; 8]>]>,
}

impl Cards {
    pub(crate) fn new(cluster: &Cluster, has_cards: bool) -> Self {
        let nodes = cluster.nodes.iter().filter(|_| has_cards);
        let sizes = |node: &Node| node.cards.iter().map(|card| (card.memory_mib, card.cores)).collect();
        let rooms = nodes.clone().map(|node| node.cards.iter().map(CardRoom::of).collect()).collect();
        Self { rooms, sizes: nodes.map(sizes).collect() }
    }

    pub(crate) fn rooms(&self, node: usize) -> &[CardRoom] {
        self.rooms.get(node).map_or(&[], |rooms| rooms)
    }

    /// The least share of a card that the request would leave free beside itself.
    #[inline]
    pub(crate) fn slack(&self, node: usize, request: &CardRequest) -> f32 {
        let cards = self.sizes.get(node).into_iter().flatten().zip(self.rooms(node));
        let slack = cards.filter_map(|(&size, room)| {
            let (need, whole) =
                (CardRoom::taken_of(size, request.share, request.cores), i64::from(size.0.max(1)) * MILLION);
            room.holds(&need).then(|| (room.memory - need.memory) as f32 / whole as f32)
        });
        slack.fold(1.0, f32::min)
    }

    pub(crate) fn gauges(&self, at: usize, node: &Node) -> [i64; GAUGES] {
        let mut most = [if node.cards.is_empty() { i32::MAX.into() } else { -1 }; GAUGES];
        for (room, card) in self.rooms(at).iter().zip(&node.cards).filter(|(room, _)| room.sharers > 0) {
            let size = i64::from(card.memory_mib.max(1));
            if room.memory > most[0] * size {
                most[0] = room.memory / size;
            }
            most[1] = most[1].max(room.memory / MILLION);
        }
        most
    }

    /// The fullest cards that serve the requests, which leaves the emptier ones whole.
    #[inline]
    pub(crate) fn choose(&self, at: usize, node: &Node, requests: &[CardRequest]) -> Option<Held> {
        let mut rooms: SmallVec<[CardRoom; 8]> = SmallVec::from_slice(self.rooms(at));
        let mut held = Held::new();
        for request in requests {
            let need = |card: usize| CardRoom::taken_by(&node.cards[card], request.share, request.cores);
            let first = held.len();
            for _ in 0..request.count {
                let is_new = |&card: &usize| held[first..].iter().all(|held| held.card as usize != card);
                let serves =
                    |&card: &usize| rooms[card].holds(&need(card)) && request.accepts(&node.cards[card]);
                let card =
                    (0..rooms.len()).filter(is_new).filter(serves).min_by_key(|&card| rooms[card].memory)?;
                rooms[card].take(&need(card), 1);
                held.push(CardUse { card: card as u32, share: request.share, cores: request.cores });
            }
            held[first..].sort_unstable_by_key(|held| held.card);
        }
        Some(held)
    }

    pub(crate) fn count(&mut self, at: usize, node: &Node, held: &[CardUse], pods: i32) {
        for held in held {
            let need = CardRoom::taken_by(&node.cards[held.card as usize], held.share, held.cores);
            self.rooms[at][held.card as usize].take(&need, pods.into());
        }
    }
}
