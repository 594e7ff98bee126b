//! A few nodes with their movable pods, which may be overloaded but keep every law.

use fastrand::Rng;

use super::Terms;
use crate::forms::Order;
use crate::model::PodId;
use crate::pack::Context;
use crate::problem::{ClassId, Problem};
use crate::state::{State, Tallies};

/// So that a set of bins is one word.
pub(super) const MOST_BINS: usize = 64;
/// The bin of a pod that waits, and the home of one that has none in the region.
pub(super) const NOWHERE: usize = MOST_BINS;
/// Dimensions are padded to a multiple of this, so that they are weighed together.
pub(super) const LANES: usize = 4;
const MOST_WAITING: usize = 64;

pub(super) type Bins = u64;

pub(super) fn bins_in(mut bins: Bins) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bin = (bins != 0).then(|| bins.trailing_zeros() as usize);
        bins &= bins.wrapping_sub(1);
        bin
    })
}

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pod: PodId,
    pub(super) class: ClassId,
    pub(super) bin: usize,
    /// Where it was when the region was cut.
    first: usize,
    pub(super) home: usize,
    pub(super) reach: Bins,
    /// For a pending pod, its priority's tier and its value. Equals may take each other's place.
    pub(super) worth: Option<(usize, u64)>,
    pub(super) has_laws: bool,
}

impl Piece {
    /// The moves that it takes to be in the bin.
    #[inline]
    pub(super) fn moves_to(&self, bin: usize) -> i32 {
        i32::from(self.home != NOWHERE && self.home != bin)
    }
}

pub(super) struct Region<'a> {
    pub(super) problem: &'a Problem,
    pub(super) tallies: Tallies,
    pub(super) nodes: Vec<usize>,
    pub(super) dims: usize,
    pub(super) pieces: Vec<Piece>,
    sizes: Vec<f32>,
    /// By bin and dimension: the room for pieces, and what of that is left.
    rooms: Vec<f32>,
    pub(super) slack: Vec<f32>,
    /// By bin, and last those that wait.
    pub(super) members: Vec<Vec<usize>>,
    /// The bins that other pods keep in use.
    pub(super) pinned: Bins,
    /// The pieces that are away from a home in the region.
    pub(super) moves: i32,
}

impl<'a> Region<'a> {
    pub(super) fn new(context: &Context<'a>, state: &State<'a>, terms: &Terms, rng: &mut Rng) -> Self {
        let (problem, goals, scale) = (state.problem, context.goals, &context.scale);
        let nodes = choose_nodes(state, rng);
        let bin_of =
            |node: Option<usize>| node.and_then(|node| nodes.binary_search(&node).ok()).unwrap_or(NOWHERE);
        let is_loose = |&pod: &PodId| {
            let (class, profile) = (problem.class_of(pod), problem.profile(problem.class_of(pod)));
            (terms.may_move)(pod)
                && (profile.order == Order::None && profile.checks.is_empty() && profile.gang.is_none())
                && (profile.veto.is_none() && problem.classes[class].extras == 0 && !profile.belongs_to_node)
        };
        let mut waiting: Vec<PodId> =
            problem.pending().iter().copied().filter(|&pod| state.node_of(pod).is_none()).collect();
        waiting.retain(|pod| terms.admits && is_loose(pod) && problem.is_hopeful(problem.class_of(*pod)));
        rng.shuffle(&mut waiting);
        waiting.sort_by_key(|&pod| goals.tier(problem, problem.class_of(pod)));
        waiting.truncate(MOST_WAITING);
        let residents = nodes.iter().flat_map(|&node| state.residents(node)).copied().filter(is_loose);
        let pods: Vec<PodId> = residents.chain(waiting).collect();

        let receives = |node: usize| {
            state.counters.takes_pods(node)
                && (0..problem.dims.len()).all(|dim| state.counters.free.get(node, dim) >= 0)
        };
        let receiving =
            (0..nodes.len()).filter(|&bin| receives(nodes[bin])).fold(0, |bins, bin| bins | 1 << bin);
        let piece = |&pod: &PodId| {
            let (class, bin, home) =
                (problem.class_of(pod), bin_of(state.node_of(pod)), bin_of(state.home(pod)));
            let is_in_reach =
                |&at: &usize| problem.masks[problem.classes[class].preferred].contains(nodes[at]);
            let reach = bins_in(receiving).filter(is_in_reach).chain([bin, home]).filter(|&at| at != NOWHERE);
            Piece {
                pod,
                class,
                bin,
                first: bin,
                home,
                reach: reach.fold(0, |bins, at| bins | 1 << at),
                worth: state.home(pod).is_none().then(|| (goals.tier(problem, class), goals.value(class))),
                has_laws: !problem.profile(class).parts.is_empty(),
            }
        };
        let pieces: Vec<Piece> = pods.iter().map(piece).collect();
        let is_taken = |&dim: &usize| pieces.iter().any(|piece| problem.demand(piece.class)[dim] > 0);
        let mut counted: Vec<Option<usize>> = (0..problem.dims.len()).filter(is_taken).map(Some).collect();
        counted.resize(counted.len().max(1).next_multiple_of(LANES), None);
        let dims = counted.len();
        let size = |piece: &Piece| {
            let demand = problem.demand(piece.class);
            counted.iter().map(move |dim| dim.map_or(0.0, |dim| scale.size(dim, demand[dim])))
        };
        let sizes: Vec<f32> = pieces.iter().flat_map(size).collect();
        let mut members = vec![Vec::new(); NOWHERE + 1];
        pieces.iter().enumerate().for_each(|(at, piece)| members[piece.bin].push(at));
        let (mut rooms, mut slack) = (Vec::new(), Vec::new());
        for (&node, members) in nodes.iter().zip(&members) {
            for (lane, dim) in counted.iter().enumerate() {
                let room = dim.map_or(0.0, |dim| {
                    let amounts = members.iter().map(|&at| problem.demand(pieces[at].class)[dim]);
                    scale.room(dim, amounts.fold(state.counters.free.get(node, dim), i64::saturating_add))
                });
                let load: f32 = members.iter().map(|&at| sizes[at * dims + lane]).sum();
                rooms.push(room.max(load));
                slack.push((room - load).max(0.0));
            }
        }
        let is_pinned = |&bin: &usize| state.counters.occupants[nodes[bin]] as usize > members[bin].len();
        Self {
            problem,
            tallies: state.counters.tallies.clone(),
            pinned: (0..nodes.len()).filter(is_pinned).fold(0, |bins, bin| bins | 1 << bin),
            moves: pieces.iter().map(|piece| piece.moves_to(piece.bin)).sum(),
            nodes,
            dims,
            pieces,
            sizes,
            rooms,
            slack,
            members,
        }
    }

    #[inline]
    pub(super) fn size(&self, piece: usize) -> &[f32] {
        &self.sizes[piece * self.dims..][..self.dims]
    }

    pub(super) fn room(&self, bin: usize) -> &[f32] {
        &self.rooms[bin * self.dims..][..self.dims]
    }

    #[inline]
    pub(super) fn slack(&self, bin: usize) -> &[f32] {
        &self.slack[bin * self.dims..][..self.dims]
    }

    pub(super) fn all(&self) -> Bins {
        Bins::MAX.checked_shr((MOST_BINS - self.nodes.len()) as u32).unwrap_or(0)
    }

    pub(super) fn used(&self) -> Bins {
        bins_in(self.all())
            .filter(|&bin| !self.members[bin].is_empty())
            .fold(self.pinned, |bins, bin| bins | 1 << bin)
    }

    /// By how much the pods break laws beyond what is tolerated.
    pub(super) fn harm(&self) -> i128 {
        self.tallies.breaches.harm()
    }

    pub(super) fn put(&mut self, at: usize, to: usize) {
        let piece @ Piece { bin: from, .. } = self.pieces[at];
        self.count_laws(at, from, to);
        self.members[from].retain(|&other| other != at);
        self.members[to].push(at);
        self.moves += piece.moves_to(to) - piece.moves_to(from);
        self.pieces[at].bin = to;
        // Recounted, so that rounding under heavy overload cannot build up.
        for bin in [from, to].into_iter().filter(|&bin| bin != NOWHERE) {
            for dim in 0..self.dims {
                let load: f32 =
                    self.members[bin].iter().map(|&other| self.sizes[other * self.dims + dim]).sum();
                self.slack[bin * self.dims + dim] = self.rooms[bin * self.dims + dim] - load;
            }
        }
    }

    /// The harm that there would be after these pieces had gone to these bins.
    pub(super) fn harm_after(&mut self, steps: &[(usize, usize)]) -> i128 {
        steps.iter().for_each(|&(at, to)| self.count_laws(at, self.pieces[at].bin, to));
        let harm = self.harm();
        steps.iter().for_each(|&(at, to)| self.count_laws(at, to, self.pieces[at].bin));
        harm
    }

    fn count_laws(&mut self, at: usize, from: usize, to: usize) {
        for &part in &self.problem.profile(self.pieces[at].class).parts {
            for (bin, sign) in [(from, -1), (to, 1)] {
                self.nodes.get(bin).inspect(|&&node| self.tallies.count(self.problem, part, node, sign));
            }
        }
    }

    /// Puts every piece where it was when the region was cut.
    pub(super) fn reset(&mut self) {
        for at in 0..self.pieces.len() {
            if self.pieces[at].bin != self.pieces[at].first {
                self.put(at, self.pieces[at].first);
            }
        }
    }

    pub(super) fn changes(&self) -> impl DoubleEndedIterator<Item = (PodId, Option<usize>)> {
        let changed = self.pieces.iter().filter(|piece| piece.bin != piece.first);
        changed.map(|piece| (piece.pod, self.nodes.get(piece.bin).copied()))
    }
}

/// Random nodes, each with the homes of the pods that have moved to it. In ascending order.
fn choose_nodes(state: &State, rng: &mut Rng) -> Vec<usize> {
    let mut nodes: Vec<usize> = (0..state.problem.nodes).collect();
    rng.shuffle(&mut nodes);
    let homes = |node: usize| state.residents(node).iter().filter_map(|&pod| state.home(pod));
    let mut chosen = Vec::new();
    for node in nodes.into_iter().flat_map(|node| [node].into_iter().chain(homes(node))) {
        if chosen.len() == MOST_BINS {
            break;
        }
        if let Err(at) = chosen.binary_search(&node) {
            chosen.insert(at, node);
        }
    }
    chosen
}
