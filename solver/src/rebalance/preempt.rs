//! Lets pods in by evicting others of lower priority: the lowest, the fewest and the youngest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::RebalanceContext;
use super::mover::Mover;
use crate::model::PodId;
use crate::problem::ClassId;
use crate::tables::node_set::Word;

/// So many nodes with victims are compared in all, shared out among the classes that wait.
const CANDIDATES: usize = 100_000;
const FEWEST_CANDIDATES: usize = 8;

/// Lower is better: the highest priority among the victims, their number, and when the oldest started.
type Cost = (Option<i32>, usize, Reverse<u32>);

/// Lower goes first when victims are spared: high priority, then small, so that few go, then old.
pub(super) fn claim_to_stay(context: &RebalanceContext, pod: PodId) -> impl Ord + use<> {
    let cluster = context.pack.cluster;
    let priority = cluster.template_of(pod).spec.priority;
    (
        cluster[pod].node.is_none(),
        Reverse(priority),
        context.bulk(pod).to_bits(),
        cluster[pod].started.unwrap_or(u32::MAX),
        pod,
    )
}

/// Remembers the nodes that it has judged for one class, since the next pod is usually alike.
pub(super) struct Preemptor {
    window: usize,
    class: Option<ClassId>,
    /// A node's cost may have changed since.
    candidates: BinaryHeap<Reverse<(Cost, usize)>>,
    /// The next to judge is last.
    unseen: Vec<usize>,
    cursor: usize,
}

impl Preemptor {
    pub(super) fn new(classes: usize) -> Self {
        let window = (CANDIDATES / classes.max(1)).max(FEWEST_CANDIDATES);
        Self { window, class: None, candidates: BinaryHeap::new(), unseen: Vec::new(), cursor: 0 }
    }

    /// Places the pod, with at most `most` evictions. Changes nothing if it fails.
    pub(super) fn seat(
        &mut self,
        mover: &mut Mover,
        pod: PodId,
        within: Option<&[Word]>,
        most: usize,
    ) -> bool {
        let (problem, class) = (mover.state.problem, mover.state.problem.class_of(pod));
        if mover.state.cluster.template_of(pod).spec.never_preempts {
            return false;
        }
        // Spread and affinity can open a node that was refused.
        let keeps = within.is_none() && problem.profile(class).gang.is_none();
        if self.class != Some(class)
            || !keeps
            || (problem.profile(class).is_ordered && self.candidates.is_empty())
        {
            let nodes = within
                .unwrap_or(problem.words(problem.classes[class].reach))
                .iter()
                .flat_map(|word| word.nodes());
            self.unseen = nodes.filter(|&node| problem.reach(class).contains(node)).collect();
            let behind = self.unseen.partition_point(|&node| node < self.cursor);
            self.unseen.rotate_left(behind);
            self.unseen.reverse();
            self.candidates.clear();
            self.class = keeps.then_some(class);
        }
        let judge = |mover: &mut Mover, node| {
            mover.foresee(|mover| clear(mover, pod, node)).filter(|cost| cost.1 <= most)
        };
        loop {
            while self.candidates.len() < self.window
                && let Some(node) = self.unseen.pop()
            {
                self.cursor = node + 1;
                self.candidates.extend(judge(mover, node).map(|cost| Reverse((cost, node))));
            }
            let Some(Reverse((known, node))) = self.candidates.pop() else { return false };
            let Some(cost) = judge(mover, node) else { continue };
            self.candidates.push(Reverse((cost, node)));
            if cost <= known {
                return clear(mover, pod, node).is_some();
            }
        }
    }
}

/// Puts the pod on the node in place of every pod that it may evict, and then spares all that it can.
fn clear(mover: &mut Mover, pod: PodId, node: usize) -> Option<Cost> {
    let Mover { context, state, .. } = mover;
    let (cluster, problem, pins) = (state.cluster, state.problem, &context.pins);
    let priority = |pod: PodId| cluster.template_of(pod).spec.priority;
    let may_go = |&other: &PodId| {
        let is_free =
            if cluster[other].node.is_some() { pins.is_preemptible(other) } else { context.may_move(other) };
        is_free && priority(other) < priority(pod)
    };
    let is_whole = |other: &&PodId| {
        let gang = cluster.template_of(**other).gang.map(|member| &problem.gangs[member.gang as usize]);
        may_go(other)
            && pins.companions(other).iter().all(may_go)
            && gang.is_none_or(|gang| gang.pending.iter().all(|&it| state.node_of(it).is_none()))
    };
    let mut lower: SmallVec<[PodId; 32]> = state.residents(node).iter().filter(is_whole).copied().collect();
    let frees_enough = |&(dim, amount): &(usize, i64)| {
        let held = lower.iter().map(|&other| problem.demand(problem.class_of(other))[dim]);
        held.fold(state.counters.free.get(node, dim), i64::saturating_add) >= amount
    };
    if !problem.amounts_needed(problem.class_of(pod)).iter().all(frees_enough) {
        return None;
    }
    lower.sort_by_cached_key(|other| (Reverse(pins.companions(other).len()), claim_to_stay(context, *other)));
    let (mut units, mut over_budget) = (Vec::new(), 0);
    for leader in lower.iter().rev() {
        let unit = pins
            .companions(leader)
            .iter()
            .filter_map(|&other| state.remove(other).map(|(node, held)| (other, node, held)));
        let unit: SmallVec<[_; 1]> = unit.collect();
        // Those that a budget cannot spare are the first to be let back.
        if unit.iter().all(|it| pins.is_within_budget(state, it.0)) {
            units.insert(units.len() - over_budget, unit);
        } else {
            units.push(unit);
            over_budget += 1;
        }
    }
    if !state.counters.allows(pod, node) {
        return None;
    }
    let mut victims = Vec::new();
    for unit in units.into_iter().rev() {
        let spared = state.try_out(|state| {
            unit.iter().for_each(|(other, node, held)| state.place_on_cards(*other, *node, held.clone()));
            state.counters.allows(pod, node).then_some(())
        });
        victims.extend(
            unit.iter().map(|it| it.0).filter(|&other| spared.is_none() && cluster[other].node.is_some()),
        );
    }
    state.place(pod, node);
    let oldest =
        victims.iter().map(|&victim| cluster[victim].started.unwrap_or(u32::MAX)).min().unwrap_or(u32::MAX);
    let cost = (victims.iter().map(|&victim| priority(victim)).max(), victims.len(), Reverse(oldest));
    victims.iter().all(|&victim| pins.is_within_budget(state, victim)).then_some(cost)
}

/// Lets back the victims whose room is no longer needed, since later evictions made room elsewhere.
pub(super) fn reprieve(mover: &mut Mover) {
    let (context, problem) = (mover.context, mover.state.problem);
    let mut victims: Vec<PodId> =
        problem.running.iter().map(|it| it.0).filter(|&pod| mover.state.node_of(pod).is_none()).collect();
    // A single victim frees what was needed and little more.
    if victims.iter().all(|pod| context.pins.companions(pod).len() == 1) {
        return;
    }
    victims.retain(|pod| context.pins.companions(pod).first() == Some(pod));
    victims.sort_by_cached_key(|&pod| claim_to_stay(context, pod));
    let may_shift = |pod: PodId| {
        problem
            .profile(problem.class_of(pod))
            .gang
            .is_none_or(|it| problem.gangs[it.gang as usize].keys.is_empty())
    };
    for victim in victims {
        mover.try_out(|mover| {
            let (state, mut shifted) = (&mut mover.state, Vec::new());
            let is_back = context.pins.companions(&victim).iter().all(|&pod| {
                let Some(home) = state.home(pod).filter(|_| state.node_of(pod).is_none()) else {
                    return false;
                };
                let newcomers: Vec<PodId> = state
                    .residents(home)
                    .iter()
                    .copied()
                    .filter(|&it| state.home(it).is_none() && may_shift(it))
                    .collect();
                shifted.extend(newcomers.into_iter().filter(|&it| state.remove(it).is_some()));
                state.counters.allows(pod, home).then(|| state.place(pod, home)).is_some()
            });
            is_back && shifted.into_iter().all(|pod| mover.send(pod, None))
        });
    }
}
