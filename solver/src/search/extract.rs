//! Cuts a dense shard out of the state, and enters what became of it.

use smallvec::SmallVec;

use crate::dense::layout::Piece;
use crate::dense::{Company, Shard};
use crate::model::PodId;
use crate::pack::{self, Context};
use crate::problem::classes::ClassId;
use crate::problem::{NONE, Problem};
use crate::rules::cards::Held;
use crate::rules::ledgers::Concern;
use crate::state::State;
use crate::tables::interner::Interner;
use crate::tables::node_index::group_by;
use crate::tables::node_set::NodeSet;

/// Whether a shard may move placed pods of the class, within their tether.
pub(crate) fn is_loose(problem: &Problem, class: ClassId) -> bool {
    let tether = &problem.ties.tethers[problem.ties.tether(problem.classes[class as usize].profile) as usize];
    pack::has_plain_extras(problem, class)
        && !problem.profile(class).belongs_to_node
        && tether.keys.iter().all(|&key| !problem.topologies[key as usize].is_per_node())
}

/// Some pods, listed by node.
pub(crate) struct Tenants {
    starts: Vec<u32>,
    pods: Vec<PodId>,
}

impl Tenants {
    /// Pods without a node are left out.
    pub(crate) fn new(state: &State, pods: impl Iterator<Item = PodId> + Clone) -> Self {
        let placed = pods.filter_map(|pod| Some((state.node_of(pod)? as u32, pod)));
        let (starts, pods) = group_by(state.problem.nodes(), placed);
        Self { starts, pods }
    }

    pub(crate) fn on(&self, node: usize) -> &[PodId] {
        &self.pods[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

/// A shard with the node of each bin and the pod of each piece.
pub(crate) struct Extract<'a> {
    pub(crate) shard: Shard<'a>,
    pub(crate) nodes: Vec<u32>,
    pub(crate) pods: Vec<PodId>,
    pub(crate) pieces: Vec<Piece>,
    /// By bin; `None` if a pod that is no piece keeps it used.
    pub(crate) prices: Vec<Option<u64>>,
}

impl<'a> Extract<'a> {
    /// The pieces are the `loose` pods on the nodes and the `waiting` ones, in a seeded order.
    pub(crate) fn new(
        context: &Context<'a>,
        state: &State,
        (loose, companies): (&Tenants, &[Company]),
        nodes: &[u32],
        waiting: &[PodId],
        seed: u64,
    ) -> Self {
        let Context { problem, aim, scale, .. } = context;
        let all = nodes.iter().flat_map(|&node| loose.on(node as usize)).chain(waiting);
        let mut is_taken = vec![false; problem.dims.len()];
        for &pod in all {
            is_taken
                .iter_mut()
                .zip(problem.demand(problem.class_of(pod)))
                .for_each(|(taken, &amount)| *taken |= amount > 0);
        }
        let mut shard = Shard::new((0..is_taken.len()).filter(|&dim| is_taken[dim]).collect());
        let (mut kept, mut prices, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for &node in nodes.iter().filter(|&&node| state.books.takes_pods(node as usize)) {
            let (at, pods) = (node as usize, loose.on(node as usize));
            let mut free: SmallVec<[i64; 8]> =
                shard.dims.iter().map(|&dim| state.books.free.get(at, dim)).collect();
            let mut sizes: SmallVec<[f32; 8]> = smallvec::smallvec![0.0; free.len()];
            let mut company = companies.get(at).cloned().unwrap_or_default();
            for class in pods.iter().map(|&pod| problem.class_of(pod)) {
                for ((free, size), &dim) in free.iter_mut().zip(&mut sizes).zip(&shard.dims) {
                    *free += problem.demand(class)[dim];
                    *size += scale.size(dim, problem.demand(class)[dim]);
                }
                let is_counted = |id| problem.is_per_node(id) && problem.exclusion_domain(id, at).is_some();
                for part in problem.profile(class).parts.iter().filter(|part| is_counted(part.exclusion)) {
                    company.count(std::slice::from_ref(part), -1);
                }
            }
            // A node that is overloaded, in truth or by rounding, is left as it is.
            if shard
                .dims
                .iter()
                .zip(&free)
                .zip(sizes)
                .all(|((&dim, &free), size)| size <= scale.room(dim, free))
            {
                let dims = shard.dims.clone();
                shard.add_bin(
                    scale,
                    |dim| dims.iter().position(|&other| other == dim).map_or(0, |at| free[at]),
                    company,
                );
                entries.extend(pods.iter().map(|&pod| (pod, kept.len() as u32)));
                prices.push((state.books.occupants[at] as usize == pods.len()).then(|| aim.price(at)));
                kept.push(node);
            }
        }
        entries.extend(waiting.iter().map(|&pod| (pod, NONE)));
        fastrand::Rng::with_seed(seed).shuffle(&mut entries);

        let (mut items, mut reaches) = (Interner::default(), Interner::default());
        let piece = |&(pod, bin): &(PodId, u32)| {
            let class = problem.class_of(pod);
            let (mask, profile) =
                (problem.classes[class as usize].reach, problem.classes[class as usize].profile);
            let tether = if bin == NONE { 0 } else { problem.ties.tether(profile) };
            let place = kept
                .get(bin as usize)
                .map(|&node| Berth::of(problem, tether, node as usize))
                .unwrap_or_default();
            let reach = reaches.intern((mask, tether, place));
            let item = items.intern((class, reach));
            if item as usize == shard.items.len() {
                shard.add_item(problem, scale, class, reach, 0);
            }
            shard.items[item as usize].count += 1;
            Piece { item, bin, home: NONE }
        };
        let pieces = entries.iter().map(piece).collect();
        let bins_of = |(mask, tether, place): &(u32, u32, Berth)| {
            let is_within = |node: usize| {
                problem.mask(*mask).contains(node) && Berth::of(problem, *tether, node) == *place
            };
            NodeSet::of(kept.len(), (0..kept.len()).filter(|&bin| is_within(kept[bin] as usize)))
        };
        shard.reaches = reaches.iter().map(bins_of).collect();
        Self { shard, nodes: kept, pods: entries.into_iter().map(|(pod, _)| pod).collect(), pieces, prices }
    }

    /// The pods whose place differs in `pieces`, each with its new node if it has one.
    pub(crate) fn changes(&self, pieces: &[Piece]) -> Changes {
        let changed = (0..pieces.len()).filter(|&at| pieces[at].bin != self.pieces[at].bin);
        changed
            .map(|at| (self.pods[at], self.nodes.get(pieces[at].bin as usize).map(|&node| node as usize)))
            .collect()
    }
}

/// Where a node stands as far as one tether can tell.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Berth(SmallVec<[u32; 4]>);

impl Berth {
    #[inline]
    fn of(problem: &Problem, tether: u32, node: usize) -> Self {
        if tether == 0 {
            return Self::default();
        }
        let tether = &problem.ties.tethers[tether as usize];
        let domains =
            tether.keys.iter().map(|&key| problem.topologies[key as usize].domain(node).unwrap_or(NONE));
        Self(
            domains
                .chain(tether.masks.iter().map(|&mask| problem.mask(mask).contains(node).into()))
                .collect(),
        )
    }
}

pub(crate) type Changes = Vec<(PodId, Option<usize>)>;

/// Whether no counter that depends on order could tell the placed pods' new nodes from their old ones.
pub(crate) fn are_tethered(state: &State, changes: &[(PodId, Option<usize>)]) -> bool {
    let problem = state.problem;
    changes.iter().all(|&(pod, to)| {
        let class = problem.class_of(pod);
        let tether = problem.ties.tether(problem.classes[class as usize].profile);
        let berth = |node: Option<usize>| node.map(|node| Berth::of(problem, tether, node));
        problem.extras(class).concern != Concern::Ordered && berth(state.node_of(pod)) == berth(to)
    })
}

/// Makes all the changes, or none if any rule refuses one. Pods of a chain keep their turn, so they
/// must stay within their tether.
pub(crate) fn enter(state: &mut State, changes: &[(PodId, Option<usize>)]) -> bool {
    let before: Vec<Option<(usize, Held)>> = changes.iter().map(|&(pod, _)| state.lift(pod)).collect();
    let is_entered = changes.iter().all(|&(pod, node)| {
        let Some(node) = node else { return true };
        let held = state.books.admits_out_of_turn(pod, node);
        held.map(|held| state.set_down(pod, node, held)).is_some()
    });
    if !is_entered {
        changes.iter().rev().for_each(|&(pod, _)| drop(state.lift(pod)));
        for (&(pod, _), place) in changes.iter().zip(before) {
            if let Some((node, held)) = place {
                state.set_down(pod, node, held)
            }
        }
    }
    is_entered
}
