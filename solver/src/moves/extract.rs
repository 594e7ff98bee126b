//! Cuts a dense shard out of the state, and enters what became of it.

use smallvec::SmallVec;

use super::tethers::{Berth, Tethers};
use crate::dense::Shard;
use crate::dense::layout::Piece;
use crate::forms::tally::Law;
use crate::model::PodId;
use crate::pack::Context;
use crate::placer::{Ask, Placer};
use crate::problem::ClassId;
use crate::state::State;
use crate::tables::id::NONE;
use crate::tables::interner::Interner;
use crate::tables::masks::MaskId;
use crate::tables::node_set::NodeSet;
use crate::tables::topology::EACH_NODE;

/// Pods with their new node, if they have one.
pub(crate) type Changes = Vec<(PodId, Option<usize>)>;

/// What goes into a shard.
pub(crate) struct Cut<'s> {
    pub(crate) nodes: &'s [u32],
    /// Which of the pods on those nodes may move, as far as their tethers allow.
    pub(crate) may_move: &'s (dyn Fn(PodId) -> bool + Sync),
    /// Pods without a node, each with where it may go.
    pub(crate) waiting: &'s [(PodId, Berth)],
    /// Those may go without their preferences.
    pub(crate) is_lenient: bool,
    pub(crate) seed: u64,
}

/// A shard with the pod of each piece.
pub(crate) struct Extract {
    pub(crate) shard: Shard,
    pub(crate) pods: Vec<PodId>,
    pub(crate) pieces: Vec<Piece>,
    /// By bin; `None` if a pod that is no piece keeps it used.
    pub(crate) prices: Vec<Option<u64>>,
    nodes: Vec<u32>,
}

/// The bins that some pods may use. A class stands for the laws that its waiting pods must meet there.
type Reach = (MaskId, Berth, Option<ClassId>);

impl Extract {
    pub(crate) fn new(context: &Context, state: &State, tethers: &Tethers, cut: &Cut) -> Self {
        let Context { problem, goals, scale, .. } = context;
        let mut entries: Vec<(PodId, u32, Berth)> = Vec::new();
        for (bin, &node) in (0..).zip(cut.nodes) {
            let pods = state.residents(node as usize).iter().filter(|&&pod| (cut.may_move)(pod));
            entries
                .extend(pods.filter_map(|&pod| Some((pod, bin, tethers.berth(state, pod, node as usize)?))));
        }
        let placed = entries.len();
        entries.extend(cut.waiting.iter().map(|(pod, berth)| (*pod, NONE, berth.clone())));
        let demand = |pod: PodId| problem.demand(problem.class_of(pod));
        let is_taken = |&dim: &usize| entries.iter().any(|entry| demand(entry.0)[dim] > 0);
        let mut shard = Shard::new((0..problem.dims.len()).filter(is_taken).collect());

        let (mut prices, mut receives, mut rest) =
            (Vec::new(), NodeSet::none(cut.nodes.len()), &entries[..placed]);
        for (bin, node) in cut.nodes.iter().map(|&node| node as usize).enumerate() {
            let pods;
            (pods, rest) = rest.split_at(rest.iter().take_while(|entry| entry.1 as usize == bin).count());
            let amounts = |dim: usize| {
                let amounts = || pods.iter().map(|entry| demand(entry.0)[dim]);
                let free = amounts().fold(state.counters.free.get(node, dim), i64::saturating_add);
                (scale.room(dim, free), amounts().map(|amount| scale.size(dim, amount)).sum::<f32>())
            };
            let amounts: SmallVec<[(f32, f32); 8]> = (0..problem.dims.len()).map(amounts).collect();
            // A node that is overloaded, in truth or by rounding, can only lose pods.
            if state.counters.takes_pods(node) && amounts.iter().all(|(room, load)| load <= room) {
                receives.insert(bin);
            }
            shard.add_bin(|dim| amounts[dim].0.max(amounts[dim].1));
            prices.push((state.counters.occupants[node] as usize == pods.len()).then(|| goals.price(node)));
        }
        fastrand::Rng::with_seed(cut.seed).shuffle(&mut entries);

        let (mut items, mut reaches) = (Interner::default(), Interner::<Reach>::default());
        let (mut pods, mut pieces) = (Vec::with_capacity(entries.len()), Vec::with_capacity(entries.len()));
        for (pod, bin, berth) in entries {
            let (class, is_waiting) = (problem.class_of(pod), bin == NONE);
            let (profile, masks) = (problem.profile(class), problem.classes[class]);
            let mask = if is_waiting && !cut.is_lenient { masks.preferred } else { masks.reach };
            let has_laws =
                is_waiting && profile.parts.iter().any(|&part| is_unseen(context, part, cut.is_lenient));
            let reach = reaches.intern((mask, berth, has_laws.then_some(class)));
            let drops_soft_caps = is_waiting && cut.is_lenient;
            let item = items.intern((class, reach, drops_soft_caps));
            if item as usize == shard.items.len() {
                let caps = tethers
                    .caps
                    .of(profile)
                    .filter(|cap| !drops_soft_caps || problem.tallies[cap.part.tally].is_hard());
                shard.add_item(scale, problem.demand(class), caps, reach, 0);
            }
            shard.items[item as usize].count += 1;
            pods.push(pod);
            pieces.push(Piece { item, bin, home: NONE });
        }
        shard.meet_company(&state.counters.tallies, cut.nodes);
        for piece in pieces.iter().filter(|piece| piece.bin != NONE) {
            let node = cut.nodes[piece.bin as usize] as usize;
            shard.part_company(piece.item as usize, piece.bin as usize, |id| {
                problem.domain(&problem.tallies[id], node).is_some()
            });
        }
        let bins_of = |(mask, berth, class): &Reach| {
            let parts = class.map_or(&[][..], |class| &problem.profile(class).parts);
            let parts: SmallVec<[_; 2]> =
                parts.iter().copied().filter(|&part| is_unseen(context, part, cut.is_lenient)).collect();
            let is_within = |&bin: &usize| {
                let node = cut.nodes[bin] as usize;
                problem.masks[*mask].contains(node)
                    && berth.iter().all(|tether| tether.allows(problem, node))
                    && parts.iter().all(|&part| state.counters.tallies.regret(problem, part, node) == 0)
            };
            NodeSet::of(cut.nodes.len(), receives.iter().filter(is_within))
        };
        shard.reaches = reaches.iter().map(bins_of).collect();
        Self { shard, nodes: cut.nodes.to_vec(), pods, pieces, prices }
    }

    /// The pods whose place differs in `pieces`.
    pub(crate) fn changes(&self, pieces: &[Piece]) -> Changes {
        let changed = (0..pieces.len()).filter(|&at| pieces[at].bin != self.pieces[at].bin);
        changed
            .map(|at| (self.pods[at], self.nodes.get(pieces[at].bin as usize).map(|&node| node as usize)))
            .collect()
    }
}

/// Whether the law bears on a newcomer, and is no cap on a bin.
fn is_unseen(context: &Context, part: crate::forms::tally::Part, is_lenient: bool) -> bool {
    let tally = &context.problem.tallies[part.tally];
    match tally.law {
        _ if is_lenient && !tally.is_hard() => false,
        Law::Near => part.is_owner,
        Law::Span(_) => false,
        _ => tally.key != EACH_NODE,
    }
}

/// Makes the changes. A pod that a rule refuses its new node gets any other that it can.
pub(crate) fn enter(state: &mut State, placer: &mut Placer, changes: &[(PodId, Option<usize>)]) {
    let had_node: Vec<bool> = changes.iter().map(|&(pod, _)| state.remove(pod).is_some()).collect();
    let mut refused = Vec::new();
    for is_moving in [true, false] {
        let steps = changes.iter().zip(&had_node).filter(|&(_, &had_node)| had_node == is_moving);
        for (pod, node) in steps.filter_map(|(&(pod, node), _)| Some((pod, node?))) {
            match state.counters.admits_out_of_turn(pod, node) {
                Some(held) if is_moving => state.place_in_turn(pod, node, held),
                Some(held) if state.counters.rest_allows(pod, node) => state.place_on_cards(pod, node, held),
                _ => refused.push(pod),
            }
        }
    }
    refused.into_iter().for_each(|pod| _ = placer.place(state, pod, Ask::default()));
}
