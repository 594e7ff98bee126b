//! Makes single moves that are valid at their turn and harm nobody.

use super::{Destinations, RebalanceContext};
use crate::forms::tally::{Law, Part};
use crate::model::PodId;
use crate::options::{Goal, Rebalance};
use crate::placer::{Ask, Placer, Preferences};
use crate::problem::Problem;
use crate::state::{Counters, State};
use crate::tables::node_set::{NodeSet, Word};

pub(super) struct Mover<'a> {
    pub(super) context: &'a RebalanceContext<'a>,
    /// Its journal has every step.
    pub(super) state: State<'a>,
    pub(super) placer: Placer<'a>,
    /// The nodes that may receive pods.
    pub(super) targets: NodeSet,
}

/// Every node but those that are to be drained.
pub(super) fn undrained(problem: &Problem, wanted: &Rebalance) -> NodeSet {
    let mut nodes = NodeSet::all(problem.nodes);
    wanted.drain.iter().for_each(|node| nodes.remove(node.index()));
    nodes
}

impl<'a> Mover<'a> {
    pub(super) fn new(context: &'a RebalanceContext<'a>, state: &State<'a>) -> Self {
        let mut state = state.clone();
        state.keep_journal();
        Self {
            context,
            targets: undrained(state.problem, context.wanted),
            state,
            placer: context.placer.clone(),
        }
    }

    /// Runs some steps, and takes them back unless they succeed.
    pub(super) fn try_out(&mut self, steps: impl FnOnce(&mut Self) -> bool) -> bool {
        let mark = self.state.mark();
        let has_succeeded = steps(self);
        if has_succeeded {
            self.state.keep(mark)
        } else {
            self.state.undo(mark)
        }
        has_succeeded
    }

    /// What some steps come to, which are then taken back.
    pub(super) fn foresee<T>(&mut self, steps: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.state.mark();
        let result = steps(self);
        self.state.undo(mark);
        result
    }

    /// The pods on the node that make it count as used, the largest first.
    pub(super) fn occupants(&self, node: usize) -> Vec<PodId> {
        let problem = self.state.problem;
        let counts = |pod: &PodId| !problem.profile(problem.class_of(*pod)).belongs_to_node;
        let mut pods: Vec<PodId> = self.state.residents(node).iter().copied().filter(counts).collect();
        pods.sort_by_cached_key(|&pod| (!self.context.bulk(pod).to_bits(), pod));
        pods
    }

    /// Takes the pod to the node, if it may go there now.
    pub(super) fn go(&mut self, pod: PodId, to: usize) -> bool {
        let from = self.state.node_of(pod);
        let is_allowed = match from {
            Some(from) if self.state.home(pod).is_some() => {
                from != to && may_move(self.context, &mut self.state.counters, pod, from, to)
            }
            _ => from != Some(to) && self.as_departed(pod, |mover| mover.state.counters.allows(pod, to)),
        };
        if !is_allowed || (from.is_some() && self.state.remove(pod).is_none()) {
            return false;
        }
        self.state.place(pod, to);
        true
    }

    /// Sends the pod to the best of the targets, or of those within some words.
    pub(super) fn send(&mut self, pod: PodId, within: Option<&[Word]>) -> bool {
        let (problem, from) = (self.state.problem, self.state.node_of(pod));
        let Some(to) = self.choose(pod, within) else { return false };
        // Nothing that others count on changes for as long as it stays in their domain.
        let own_domain = || {
            let keys = problem
                .profile(problem.class_of(pod))
                .parts
                .iter()
                .map(|part| &problem.topologies[problem.tallies[part.tally].key]);
            let topology =
                keys.filter(|topology| !topology.is_per_node()).max_by_key(|topology| topology.domains())?;
            Some(topology.words(topology.domain(from?)?)).filter(|_| within.is_none())
        };
        self.go(pod, to)
            || own_domain().and_then(|words| self.choose(pod, Some(words))).is_some_and(|to| self.go(pod, to))
    }

    fn choose(&mut self, pod: PodId, within: Option<&[Word]>) -> Option<usize> {
        let own = self.state.node_of(pod).filter(|&node| self.targets.contains(node));
        let is_content = self.state.home(pod).is_some() && !self.state.lacks_availability(pod);
        let preferences = if is_content { Preferences::Require } else { Preferences::Seek };
        own.inspect(|&node| self.targets.remove(node));
        let to = self.as_departed(pod, |Self { placer, state, targets, .. }| {
            placer.choose(
                &state.counters,
                pod,
                Ask { within, among: Some(targets), preferences, ..Ask::default() },
            )
        });
        own.inspect(|&node| self.targets.insert(node));
        to
    }

    /// The replacement of a moving pod no longer sees it for spread and affinity, but may start
    /// while it still holds everything else.
    pub(super) fn as_departed<T>(&mut self, pod: PodId, look: impl FnOnce(&mut Self) -> T) -> T {
        let from = self.state.node_of(pod);
        from.inspect(|&node| self.state.counters.count_presence(pod, node, -1));
        let seen = look(self);
        from.inspect(|&node| self.state.counters.count_presence(pod, node, 1));
        seen
    }

    /// Where each pod that was touched has ended up, in the order of their last steps.
    pub(super) fn destinations(&self) -> Destinations {
        super::last_of_each(self.state.touched_since(0).map(|pod| (pod, self.state.node_of(pod))))
    }
}

/// Whether the scheduler takes a running pod's replacement on the node, and that harms nobody.
///
/// Pure packing may pass through harm, and is judged by where it ends.
pub(super) fn may_move(
    context: &RebalanceContext,
    counters: &mut Counters,
    pod: PodId,
    from: usize,
    to: usize,
) -> bool {
    let (problem, class) = (counters.problem, counters.problem.class_of(pod));
    if !counters.has_room(class, to) {
        return false;
    }
    let harm = counters.tallies.breaches.harm();
    counters.count_presence(pod, from, -1);
    // Sums would let one pod's gain hide another's loss.
    let wrongs_another = |&part: &Part| {
        let (tally, counts) = (&problem.tallies[part.tally], &counters.tallies[part.tally]);
        let left = problem.domain(tally, from).filter(|&domain| Some(domain) != problem.domain(tally, to));
        match tally.law {
            Law::Near => {
                part.is_member
                    && left.map(|at| counts.cell(at)).is_some_and(|cell| cell.members == 0 && cell.owners > 0)
            }
            Law::Apart => {
                left.is_some()
                    && context.wanted.goal != Goal::Repair
                    && counters.tallies.regret(problem, part, to) > 0
            }
            _ => false,
        }
    };
    let mut may_move = counters.allows(pod, to) && !problem.profile(class).parts.iter().any(wrongs_another);
    if may_move && context.keeps_availability() {
        counters.count_presence(pod, to, 1);
        may_move = counters.tallies.breaches.harm() <= harm;
        counters.count_presence(pod, to, -1);
    }
    counters.count_presence(pod, from, 1);
    may_move
}
