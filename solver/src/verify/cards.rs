//! GPUs, card by card.

use std::cmp::Reverse;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Violation;
use crate::Rule;
use crate::model::{Amounts, Card, CardRequest, CardShare, Cluster, NodeId, Pod, Shape};

const MILLION: i128 = 1_000_000;
/// Bounds on the search for an assignment that a plan leaves open.
const MOST_OPEN_SHARES: usize = 512;
const MOST_TRIES: u32 = 50_000;

static WHOLE_CARD: LazyLock<CardRequest> = LazyLock::new(CardRequest::default);

#[derive(Clone, Copy, Default, PartialEq)]
struct Load {
    /// In millionths of a MiB, or of the card if its size is unknown.
    memory: i128,
    cores: i128,
    sharers: i128,
    whole_holders: i128,
    /// The sharers that state no cores. Each still needs some.
    coreless: i128,
}

fn size(card: &Card) -> i128 {
    i128::from(card.memory_mib.max(1)) * MILLION
}

fn memory(share: CardShare, card: &Card) -> i128 {
    match share {
        CardShare::Millionths(part) => i128::from(part) * i128::from(card.memory_mib.max(1)),
        CardShare::Mib(_) if card.memory_mib == 0 => MILLION,
        CardShare::Mib(mib) => i128::from(mib) * MILLION,
    }
}

impl Load {
    fn count(&mut self, card: &Card, share: CardShare, cores: u32, sign: i128) {
        self.memory += sign * memory(share, card);
        self.cores += sign * i128::from(cores);
        self.sharers += sign;
        self.whole_holders += sign * i128::from(share == CardShare::WHOLE);
        self.coreless += sign * i128::from(cores == 0);
    }

    fn takes(&self, card: &Card, request: &CardRequest) -> bool {
        self.sharers < i128::from(card.max_sharers)
            && self.whole_holders == 0
            && (request.share != CardShare::WHOLE || self.sharers == 0)
            && self.memory + memory(request.share, card) <= size(card)
            && self.has_cores(card, request.cores)
            && request.accepts(card)
    }

    fn has_cores(&self, card: &Card, asked: u32) -> bool {
        let spare = i128::from(card.cores) - self.cores - i128::from(asked);
        match asked {
            0 => spare > 0 || card.cores == 0,
            _ => spare > 0 || (spare == 0 && self.coreless == 0),
        }
    }
}

/// One card's worth of a request.
#[derive(Clone, Copy)]
struct Share<'a> {
    request: &'a CardRequest,
    /// The share before it is of the same request, and so on another card.
    follows: bool,
    card: usize,
}

#[derive(Clone, Default)]
pub(super) struct NodeCards<'a> {
    loads: Vec<Load>,
    /// The shares whose cards the plan did not give. They may be dealt out again.
    open: Vec<Share<'a>>,
}

pub(super) struct Cards<'a> {
    cluster: &'a Cluster,
    nodes: FxHashMap<NodeId, NodeCards<'a>>,
}

impl<'a> Cards<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, nodes: FxHashMap::default() }
    }

    pub(super) fn count_running(&mut self, pod: &Pod, node: NodeId, sign: i128) {
        let cards = &self.cluster[node].cards;
        for held in pod.details.iter().flat_map(|details| &details.cards) {
            let loads = &mut self.nodes.entry(node).or_default().loads;
            loads.resize(cards.len(), Load::default());
            loads[held.card as usize].count(&cards[held.card as usize], held.share, held.cores, sign);
        }
    }

    /// The node's cards with the pod on them; `None` if it takes none.
    #[inline]
    pub(super) fn fit(
        &self,
        shape: &'a Shape,
        node: NodeId,
        given: &[u32],
    ) -> Result<Option<NodeCards<'a>>, Violation> {
        let requests = &self.cluster[shape.template].spec.cards;
        let whole = match requests.is_empty() && !self.cluster[node].cards.is_empty() {
            true => shape.requests.get(Amounts::GPU),
            false => 0,
        };
        if requests.is_empty() && whole == 0 && given.is_empty() {
            return Ok(None);
        }
        let listed = requests.iter().map(|request| (request, u64::from(request.count)));
        let after = self.with(listed.chain([(&*WHOLE_CARD, whole)]), node, given);
        after.map(Some).ok_or(Violation::Rule(Rule::Cards))
    }

    pub(super) fn commit(&mut self, node: NodeId, cards: NodeCards<'a>) {
        self.nodes.insert(node, cards);
    }

    fn with(
        &self,
        requests: impl Iterator<Item = (&'a CardRequest, u64)>,
        node: NodeId,
        given: &[u32],
    ) -> Option<NodeCards<'a>> {
        let cards = &self.cluster[node].cards[..];
        let mut shares = Vec::new();
        for (request, count) in requests {
            if cards.is_empty() || count > cards.len() as u64 {
                return None;
            }
            shares.extend((0..count).map(|copy| Share { request, follows: copy > 0, card: 0 }));
        }
        let mut after = self.nodes.get(&node).cloned().unwrap_or_default();
        after.loads.resize(cards.len(), Load::default());
        let fits = match given {
            [] => after.take_any(cards, shares),
            _ => after.take_given(cards, &shares, given),
        };
        fits.then_some(after)
    }
}

impl<'a> NodeCards<'a> {
    fn take_given(&mut self, cards: &[Card], shares: &[Share], given: &[u32]) -> bool {
        let mut first_of_request = 0;
        shares.len() == given.len()
            && shares.iter().enumerate().all(|(at, share)| {
                first_of_request = if share.follows { first_of_request } else { at };
                let card = given[at] as usize;
                let fits = card < cards.len()
                    && !given[first_of_request..at].contains(&given[at])
                    && self.loads[card].takes(&cards[card], share.request);
                if fits {
                    self.loads[card].count(&cards[card], share.request.share, share.request.cores, 1);
                }
                fits
            })
    }

    fn take_any(&mut self, cards: &[Card], mut shares: Vec<Share<'a>>) -> bool {
        if shares.len() > MOST_OPEN_SHARES {
            return false;
        }
        if deal(cards, &mut self.loads, &mut shares, 0, &mut { MOST_TRIES }) {
            self.open.append(&mut shares);
            return true;
        }
        for Share { request, card, .. } in &self.open {
            self.loads[*card].count(&cards[*card], request.share, request.cores, -1);
        }
        self.open.append(&mut shares);
        // The sort is stable, so the shares of one request stay together.
        self.open.sort_by_key(|share| Reverse(memory(share.request.share, &cards[0])));
        self.open.len() <= MOST_OPEN_SHARES
            && deal(cards, &mut self.loads, &mut self.open, 0, &mut { MOST_TRIES })
    }
}

/// Finds cards for `shares[next..]` by backtracking. On failure the loads are as they were.
fn deal(cards: &[Card], loads: &mut [Load], shares: &mut [Share], next: usize, tries: &mut u32) -> bool {
    let Some(&Share { request, follows, .. }) = shares.get(next) else { return true };
    let first = if follows { shares[next - 1].card + 1 } else { 0 };
    for card in first..cards.len() {
        let is_twin = |other: usize| {
            let (a, b) = (&cards[card], &cards[other]);
            loads[card] == loads[other]
                && (a.memory_mib, a.cores, a.max_sharers) == (b.memory_mib, b.cores, b.max_sharers)
                && shares[next..].iter().all(|share| share.request.accepts(a) == share.request.accepts(b))
        };
        if *tries == 0 || !loads[card].takes(&cards[card], request) || (first..card).any(is_twin) {
            continue;
        }
        *tries -= 1;
        shares[next].card = card;
        loads[card].count(&cards[card], request.share, request.cores, 1);
        if deal(cards, loads, shares, next + 1, tries) {
            return true;
        }
        loads[card].count(&cards[card], request.share, request.cores, -1);
    }
    false
}
