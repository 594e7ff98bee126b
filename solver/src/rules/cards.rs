//! Shared GPUs, card by card.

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

/// The least that the requests take in all, in millionths of a card.
pub(crate) fn total_share(requests: &[CardRequest], largest_card_mib: u32) -> i64 {
    let each = |request: &CardRequest| match request.share {
        CardShare::Millionths(share) => i64::from(share),
        CardShare::Mib(mib) => i64::from(mib) * MILLION / i64::from(largest_card_mib.max(1)),
    };
    let shares = requests.iter().map(|request| each(request).saturating_mul(request.count.into()));
    shares.fold(0, i64::saturating_add)
}

/// Amounts of one card. Memory is in millionths of a MiB, or of the card if its size is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CardRoom {
    pub(crate) memory: i64,
    pub(crate) cores: i64,
    pub(crate) sharers: i64,
}

impl CardRoom {
    pub(crate) fn of(card: &Card) -> Self {
        let memory = i64::from(card.memory_mib.max(1)) * MILLION;
        Self { memory, cores: card.cores.into(), sharers: card.max_sharers.into() }
    }

    /// Nothing takes no memory at all, so a whole card excludes every other user in any order.
    pub(crate) fn taken_by(card: &Card, share: CardShare, cores: u32) -> Self {
        let whole = Self::of(card).memory;
        let memory = match share {
            CardShare::Millionths(share) => i64::from(share).min(MILLION + 1) * (whole / MILLION),
            CardShare::Mib(mib) => i64::from(mib) * MILLION,
        };
        Self { memory: memory.clamp(1, whole + 1), cores: cores.into(), sharers: 1 }
    }

    #[inline]
    pub(crate) fn holds(&self, need: &Self) -> bool {
        need.memory <= self.memory && need.cores <= self.cores.max(0) && need.sharers <= self.sharers
    }

    #[inline]
    pub(crate) fn take(&mut self, need: &Self, times: i64) {
        self.memory = self.memory.saturating_sub(need.memory * times);
        self.cores -= need.cores * times;
        self.sharers -= need.sharers * times;
    }
}

/// What is left of every card.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cards {
    /// By node; empty if the cluster has no cards.
    rooms: Vec<Vec<CardRoom>>,
}

impl Cards {
    pub(crate) fn new(cluster: &Cluster, has_cards: bool) -> Self {
        let nodes = cluster.nodes.iter().filter(|_| has_cards);
        Self { rooms: nodes.map(|node| node.cards.iter().map(CardRoom::of).collect()).collect() }
    }

    pub(crate) fn rooms(&self, node: usize) -> &[CardRoom] {
        self.rooms.get(node).map_or(&[], |rooms| rooms)
    }

    /// The fullest cards that serve the requests, which leaves the emptier ones whole.
    pub(crate) fn choose(&self, at: usize, node: &Node, requests: &[CardRequest]) -> Option<Held> {
        let mut rooms: SmallVec<[CardRoom; 8]> = self.rooms(at).into();
        let mut held = Held::new();
        for request in requests {
            let need = |card: usize| CardRoom::taken_by(&node.cards[card], request.share, request.cores);
            let serves = |&card: &usize| rooms[card].holds(&need(card)) && request.accepts(&node.cards[card]);
            let mut usable: SmallVec<[usize; 8]> = (0..rooms.len()).filter(serves).collect();
            usable.sort_by_key(|&card| rooms[card].memory);
            let chosen = usable.get_mut(..request.count as usize)?;
            chosen.sort_unstable();
            for &mut card in chosen {
                rooms[card].take(&need(card), 1);
                held.push(CardUse { card: card as u32, share: request.share, cores: request.cores });
            }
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
