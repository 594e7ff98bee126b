//! Places one pod at a time under every rule. It serves whatever a dense shard cannot express.

use smallvec::SmallVec;

use crate::Objective;
use crate::aim::{self, Aim};
use crate::model::PodId;
use crate::problem::classes::ClassId;
use crate::problem::dims::Measure;
use crate::problem::{Needs, Problem};
use crate::rules::cards::MILLION;
use crate::rules::ledgers::Concern;
use crate::state::State;
use crate::tables::kernel::BLOCK;
use crate::tables::node_set::{NodeSet, nodes_in};

/// A search ends with the block in which it has seen this many nodes, so it does not grow with the cluster.
const CANDIDATES: usize = 32;

#[derive(Clone)]
pub(crate) struct Placer<'a> {
    aim: &'a Aim,
    /// Nodes that are used or meant to be. Others are opened only for want of room on these.
    pub(crate) open: NodeSet,
    /// By dimension, its demand over supply, relative to the highest.
    tightness: Vec<f32>,
    /// By block and dimension, at least as much as any of its nodes has free.
    most_free: Vec<i64>,
    /// The block where the next search starts. Packing starts from the first for each new class.
    cursor: usize,
    last_class: Option<ClassId>,
    /// Work done that nobody has been charged for yet.
    pub(crate) work: u64,
}

impl<'a> Placer<'a> {
    pub(crate) fn new(state: &State, aim: &'a Aim, pressure: &[f64]) -> Self {
        let nodes = state.problem.nodes();
        let highest = pressure.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        Self {
            aim,
            open: NodeSet::of(nodes, (0..nodes).filter(|&node| state.is_used(node))),
            tightness: pressure.iter().map(|pressure| (pressure / highest).max(0.02) as f32).collect(),
            most_free: vec![i64::MAX; nodes.div_ceil(BLOCK) * pressure.len()],
            cursor: 0,
            last_class: None,
            work: 0,
        }
    }

    pub(crate) fn place(&mut self, state: &mut State, pod: PodId, within: Option<&NodeSet>) -> bool {
        self.choose(state, pod, within, || 0.0).map(|node| self.place_on(state, pod, node)).is_some()
    }

    pub(crate) fn place_on(&mut self, state: &mut State, pod: PodId, node: usize) {
        state.place(pod, node);
        self.open.insert(node);
    }

    pub(crate) fn remove(&mut self, state: &mut State, pod: PodId) {
        if let Some((node, _)) = state.remove(pod) {
            self.room_grew(node);
            if !state.is_used(node) {
                self.open.remove(node);
            }
        }
    }

    /// Must be told of every node that gains room other than through [`Self::remove`].
    pub(crate) fn room_grew(&mut self, node: usize) {
        let dims = self.tightness.len();
        self.last_class = None;
        self.most_free[node / BLOCK * dims..][..dims].fill(i64::MAX);
    }

    /// The best node for the pod. `noise` is added to each candidate's badness, which is about 0 to 1.
    pub(crate) fn choose(
        &mut self,
        state: &State,
        pod: PodId,
        within: Option<&NodeSet>,
        mut noise: impl FnMut() -> f32,
    ) -> Option<usize> {
        let problem = state.problem;
        let class = problem.class_of(pod);
        if state.books.veto(pod).is_some() {
            return None;
        }
        let shortlist =
            (problem.extras(class).concern != Concern::None).then(|| state.books.ledgers.shortlist(pod));
        let shortlist = shortlist
            .flatten()
            .map(|nodes| NodeSet::of(problem.nodes(), nodes.iter().map(|node| node.index())));
        let sets: SmallVec<[&[u64]; 3]> = [Some(problem.reach(class)), within, shortlist.as_ref()]
            .into_iter()
            .flatten()
            .map(NodeSet::words)
            .collect();
        let (needs, blocks) = (problem.needs(class), sets[0].len());
        let node_work = if problem.classes[class as usize].extras == 0 { 30 } else { 200 };
        let spreads = self.aim.objective == Objective::Spread;
        if self.last_class.replace(class) != Some(class) && !spreads {
            self.cursor = 0;
        }
        let in_reach = problem.blocks_in_reach(class);
        let (behind, ahead) =
            in_reach.split_at(in_reach.partition_point(|&block| (block as usize) < self.cursor));
        for wants_open in [true, false] {
            let (mut best, mut seen, mut first) = (None::<(f32, usize)>, 0, None);
            for block in ahead.iter().chain(behind).map(|&block| block as usize) {
                let open = if spreads { u64::MAX } else { self.open.words()[block] };
                let allowed =
                    sets.iter().fold(if wants_open { open } else { !open }, |word, set| word & set[block]);
                let roomy = if allowed == 0 { 0 } else { allowed & self.fitting(state, block, &needs) };
                self.work += 10 + node_work * u64::from(roomy.count_ones());
                for node in
                    nodes_in(block, roomy).filter(|&node| state.books.couplings_allow(pod, class, node))
                {
                    let badness = noise()
                        + match (spreads, wants_open) {
                            (true, _) => {
                                aim::load(state, node, |dim| problem.demand(class)[dim]) as f32
                                    / MILLION as f32
                            }
                            (_, true) => self.misfit(state, class, node),
                            (_, false) => self.dearness(state, class, node),
                        };
                    best = best.filter(|&(least, _)| least <= badness).or(Some((badness, node)));
                    seen += 1;
                    first.get_or_insert(block);
                }
                if seen >= CANDIDATES {
                    self.cursor = if spreads {
                        (block + 1) % blocks
                    } else {
                        first.filter(|_| wants_open).unwrap_or(0)
                    };
                    break;
                }
            }
            if let Some((_, node)) = best {
                return Some(node);
            }
        }
        None
    }

    fn fitting(&mut self, state: &State, block: usize, needs: &Needs) -> u64 {
        let dims = self.tightness.len();
        let most_free = &mut self.most_free[block * dims..][..dims];
        if needs.iter().any(|&(dim, amount)| most_free[dim] < amount) {
            return 0;
        }
        let fitting = state.books.free.fitting(state.problem.level, block, needs);
        if fitting == 0 {
            for &(dim, _) in needs {
                most_free[dim] = state.books.free.column(block, dim).iter().copied().max().unwrap_or(0);
            }
        }
        fitting
    }

    /// How much room the pod would leave, and how much more of it could not be used.
    fn misfit(&self, state: &State, class: ClassId, node: usize) -> f32 {
        let problem = state.problem;
        let (mut before, mut after) = (Balance::default(), Balance::default());
        for (at, &amount) in problem.demand(class).iter().enumerate() {
            let capacity = problem.capacity.get(node, at) as f32;
            if capacity > 0.0 {
                let free = state.books.free.get(node, at).max(0);
                before.add(free as f32 / capacity, self.tightness[at]);
                after.add((free - amount).max(0) as f32 / capacity, self.tightness[at]);
            }
        }
        after.stranded() - before.stranded() + 0.3 * after.free + card_slack(state, class, node)
    }

    /// The price of opening the node, for what it offers. GPU nodes are kept for pods that use them.
    fn dearness(&self, state: &State, class: ClassId, at: usize) -> f32 {
        let problem = state.problem;
        let dims = problem
            .dims
            .iter()
            .zip(problem.demand(class))
            .enumerate()
            .filter(|&(_, (_, &amount))| amount > 0);
        let copies = dims.map(|(dim, (_, &amount))| state.books.free.get(at, dim) as f32 / amount as f32);
        let per_pod = (self.aim.price(at) as f32 + 0.01) / copies.fold(f32::MAX, f32::min).max(1.0);
        let penalty = if strands_gpus(problem, class, at) { 1.0 } else { 0.0 };
        0.2 * per_pod.ln() + penalty
    }
}

fn strands_gpus(problem: &Problem, class: ClassId, node: usize) -> bool {
    let mut asked = problem.dims.iter().zip(problem.demand(class));
    aim::has_gpus(&problem.cluster.nodes[node])
        && !asked.any(|(dim, &amount)| amount > 0 && aim::is_gpu(&dim.resource))
}

/// The share of a card that a pod would leave free beside itself.
fn card_slack(state: &State, class: ClassId, node: usize) -> f32 {
    let problem = state.problem;
    let share = problem.dims.iter().position(|dim| matches!(dim.measure, Measure::CardShare { .. }));
    let Some(share) = share.map(|dim| problem.demand(class)[dim]).filter(|share| share % MILLION != 0) else {
        return 0.0;
    };
    let held = state.books.choose_cards(class, node).unwrap_or_default();
    let cards = &problem.cluster.nodes[node].cards;
    let free = held
        .iter()
        .map(|held| held.card as usize)
        .map(|card| state.books.cards.rooms(node)[card].memory as f32 / cards[card].memory_mib.max(1) as f32);
    (free.sum::<f32>() - share as f32) / MILLION as f32
}

/// A node's free shares, weighted by how scarce each dimension is.
struct Balance {
    free: f32,
    /// What a node full of typical pods would take of that.
    typical: f32,
    /// The share of such a load that still fits.
    usable: f32,
}

impl Default for Balance {
    fn default() -> Self {
        Self { free: 0.0, typical: 0.0, usable: 1.0 }
    }
}

impl Balance {
    fn add(&mut self, share: f32, tightness: f32) {
        let weight = tightness * tightness;
        self.free += weight * share.min(tightness);
        self.typical += weight * tightness;
        self.usable = self.usable.min(share / tightness);
    }

    fn stranded(&self) -> f32 {
        self.free - self.usable * self.typical
    }
}
