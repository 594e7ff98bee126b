//! The ways in which the scheduler could serve one pod's claims on one node.

use std::collections::BTreeSet;

use super::catalog::Open;
use super::draws::Draws;
use super::inventory::{Inventory, Looks};
use crate::model::{Attribute, NodeId};
use crate::rules::stock::{Demand, MOST_WORLDS};

/// The most devices that the API lets one claim hold.
pub(super) const MOST_DEVICES: u32 = 32;
/// The scheduler gives up on a long search too.
const MOST_STEPS: u32 = 200_000;
/// Bounds the recursion.
const MOST_REQUESTS: usize = 64;

/// Alternatives, of which the first that leads anywhere is taken.
pub(super) type Request = Vec<Ask>;

pub(super) struct Ask {
    pub(super) filter: usize,
    /// `None` for all.
    pub(super) count: Option<u32>,
    pub(super) admin_access: bool,
    /// The claim's constraints that apply.
    pub(super) constraints: Vec<Constraint>,
}

#[derive(Clone, Copy)]
pub(super) struct Constraint {
    /// Its position in the claim, and its attribute's in the inventory.
    pub(super) position: usize,
    pub(super) attribute: usize,
    pub(super) distinct: bool,
}

pub(crate) struct Allocation<'a> {
    inventory: &'a Inventory,
    /// With the position of their claim.
    requests: Vec<(usize, &'a Request)>,
    /// Places in the stock: kinds of device, then the counters that they draw on, in order.
    kinds: Vec<u32>,
    devices: usize,
    has_incomplete_pool: bool,
}

impl<'a> Allocation<'a> {
    pub(super) fn new(inventory: &'a Inventory, claims: Vec<&'a Open>, node: NodeId) -> Self {
        let asks = claims.iter().flat_map(|claim| claim.asks());
        let here = inventory.sites.kinds_at(node);
        let matters = |&kind: &u32| {
            asks.clone().any(|ask| inventory.looks_of(kind).accepted[ask.filter] != Some(false))
        };
        let mut kinds: Vec<u32> = here.clone().filter(matters).collect();
        let draws = kinds.iter().filter_map(|&kind| inventory.kinds[kind as usize].draws.as_deref());
        let mut counters: Vec<u32> =
            draws.flat_map(|it| it.each.iter().flatten().chain(&it.once)).map(|it| it.0).collect();
        counters.sort_unstable();
        counters.dedup();
        let devices = kinds.len();
        kinds.append(&mut counters);
        let numbered = claims.iter().enumerate();
        Self {
            inventory,
            requests: numbered
                .flat_map(|(at, claim)| claim.requests.iter().map(move |it| (at, it)))
                .collect(),
            kinds,
            devices,
            has_incomplete_pool: here.into_iter().any(|kind| inventory.looks_of(kind).pool_incomplete),
        }
    }

    fn looks(&self, at: usize) -> &'a Looks {
        self.inventory.looks_of(self.kinds[at])
    }

    fn total(&self, at: usize) -> u32 {
        self.inventory.kinds[self.kinds[at] as usize].total
    }

    fn draws(&self, at: usize) -> Option<&'a Draws> {
        self.inventory.kinds[self.kinds[at] as usize].draws.as_deref()
    }

    /// The positions and amounts of the counters that one more user of the device takes.
    fn drawn(&self, draws: &'a Draws, ask: &Ask, is_first: bool) -> impl Iterator<Item = (usize, u32)> {
        let counters = &self.kinds[self.devices..];
        let taken = draws.each[ask.filter].iter().chain(draws.once.iter().filter(move |_| is_first));
        taken.map(move |&(counter, amount)| {
            (self.devices + counters.partition_point(|&it| it < counter), amount)
        })
    }

    /// Stops once `most` outcomes are found.
    fn search(&'a self, free: &[u32], most: usize) -> Search<'a> {
        let mut search = Search {
            demand: self,
            free: free.to_vec(),
            unclaimed: (0..self.devices).map(|at| self.total(at)).collect(),
            agreed: Vec::new(),
            outcomes: BTreeSet::new(),
            most,
            steps: MOST_STEPS,
            failed: self.requests.len() > MOST_REQUESTS,
        };
        search.serve(0, 0);
        search
    }
}

impl Demand for Allocation<'_> {
    fn kinds(&self) -> &[u32] {
        &self.kinds
    }

    fn is_met(&self, free: &[u32]) -> bool {
        let search = self.search(free, 1);
        !search.failed && !search.outcomes.is_empty()
    }

    fn outcomes(&self, free: &[u32]) -> Option<BTreeSet<Vec<u32>>> {
        let search = self.search(free, MOST_WORLDS + 1);
        (!search.is_over()).then_some(search.outcomes)
    }
}

struct Search<'a> {
    demand: &'a Allocation<'a>,
    free: Vec<u32>,
    /// Devices that this pod has not taken, free or not: what admin access can have.
    unclaimed: Vec<u32>,
    /// The values that the devices under a claim's constraint have.
    agreed: Vec<((usize, usize), &'a Attribute)>,
    outcomes: BTreeSet<Vec<u32>>,
    most: usize,
    steps: u32,
    /// The scheduler would stop with an error.
    failed: bool,
}

/// One alternative of one request, being served.
struct Turn<'a> {
    request: usize,
    ask: &'a Ask,
    /// Positions in the demand's kinds.
    accepted: Vec<usize>,
    /// The claim's devices, with this request's.
    held: u32,
}

impl<'a> Search<'a> {
    fn is_over(&self) -> bool {
        self.failed || self.steps == 0 || self.outcomes.len() >= self.most
    }

    /// Returns whether this request and those after it can be served. `held` counts the devices
    /// of the request before, with those of its claim.
    fn serve(&mut self, request: usize, held: u32) -> bool {
        let demand = self.demand;
        let Some(&(claim, alternatives)) = demand.requests.get(request) else {
            self.outcomes.insert(self.free.clone());
            return true;
        };
        let held = if request > 0 && demand.requests[request - 1].0 == claim { held } else { 0 };
        alternatives.iter().any(|ask| {
            let judged = |verdict| {
                (0..demand.devices).filter(move |&at| demand.looks(at).accepted[ask.filter] == verdict)
            };
            self.failed |= match ask.count {
                Some(_) => judged(None).any(|at| self.available(ask, at) > 0),
                None => judged(None).next().is_some() || demand.has_incomplete_pool,
            };
            let accepted: Vec<usize> = judged(Some(true)).collect();
            let count = ask.count.unwrap_or_else(|| accepted.iter().map(|&at| demand.total(at)).sum());
            let turn = Turn { request, ask, accepted, held: held.saturating_add(count) };
            (count > 0 || ask.count.is_some()) && turn.held <= MOST_DEVICES && self.deal(&turn, 0, count)
        })
    }

    /// Takes `missing` more devices from the accepted kinds at `first` and after.
    fn deal(&mut self, turn: &Turn<'a>, first: usize, missing: u32) -> bool {
        if self.is_over() {
            return false;
        }
        self.steps -= 1;
        if missing == 0 {
            return self.serve(turn.request + 1, turn.held);
        }
        let mut left: u32 = turn.accepted[first..].iter().map(|&at| self.available(turn.ask, at)).sum();
        let (mut found, mut has_first_fit) = (false, false);
        for (next, &at) in turn.accepted.iter().enumerate().skip(first) {
            if left < missing || self.is_over() {
                break;
            }
            let available = self.available(turn.ask, at);
            left -= available;
            let agreed = self.agreed.len();
            match self.demand.draws(at).filter(|_| !turn.ask.admin_access) {
                _ if available == 0 => {}
                // Schedulers that have such devices try them in a fixed order.
                Some(draws) => {
                    has_first_fit = has_first_fit
                        || (self.agree(turn, at) && self.deal_drawing(turn, next, draws, missing));
                }
                None if self.agree(turn, at) => {
                    let is_lone = turn.ask.constraints.iter().any(|constraint| constraint.distinct);
                    for count in (1..=available.min(if is_lone { 1 } else { missing })).rev() {
                        let taken = if turn.ask.admin_access { 0 } else { count };
                        (self.free[at], self.unclaimed[at]) =
                            (self.free[at] - taken, self.unclaimed[at] - count);
                        found |= self.deal(turn, next + 1, missing - count);
                        (self.free[at], self.unclaimed[at]) =
                            (self.free[at] + taken, self.unclaimed[at] + count);
                    }
                }
                None => {}
            }
            self.agreed.truncate(agreed);
        }
        found || has_first_fit
    }

    /// Takes the accepted device at `next`, with what it draws, and deals the rest.
    fn deal_drawing(&mut self, turn: &Turn<'a>, next: usize, draws: &'a Draws, missing: u32) -> bool {
        let (at, before) = (turn.accepted[next], self.free.clone());
        for (counter, amount) in self.demand.drawn(draws, turn.ask, before[at] > 0) {
            self.free[counter] = self.free[counter].saturating_sub(amount);
        }
        self.free[at] = 0;
        let found = self.deal(turn, next + 1, missing - 1);
        self.free = before;
        found
    }

    fn available(&self, ask: &Ask, at: usize) -> u32 {
        match self.demand.draws(at) {
            _ if self.demand.looks(at).refusing.contains(&ask.filter) => 0,
            _ if ask.admin_access => self.unclaimed[at],
            None => self.unclaimed[at].min(self.free[at]),
            Some(draws) => {
                let is_unused = self.free[at] > 0;
                let mut drawn = self.demand.drawn(draws, ask, is_unused);
                ((is_unused || draws.shared) && drawn.all(|(counter, amount)| amount <= self.free[counter]))
                    .into()
            }
        }
    }

    /// Whether the kind meets the constraints, under which it is noted.
    fn agree(&mut self, turn: &Turn, at: usize) -> bool {
        let (claim, _) = self.demand.requests[turn.request];
        turn.ask.constraints.iter().all(|&Constraint { position, attribute, distinct }| {
            let Some(value) = &self.demand.looks(at).values[attribute] else { return false };
            let mut earlier = self.agreed.iter().filter(|it| it.0 == (claim, position));
            let holds = earlier.all(|it| (it.1 != value) == distinct);
            self.agreed.push(((claim, position), value));
            holds
        })
    }
}
