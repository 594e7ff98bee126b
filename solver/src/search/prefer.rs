//! Soft preferences, which decide only among placements that are otherwise equally good.

use rustc_hash::FxHashMap;

use super::extract::{self, Changes, Tenants};
use crate::Objective;
use crate::aim;
use crate::model::PodId;
use crate::pack::Context;
use crate::rules::wishes::Wishes;
use crate::state::State;

/// Each pod, and each node's load as a whole, is weighed against at most this many nodes.
const CANDIDATES: usize = 256;
/// The pass ends after this many such comparisons, which keeps it a small part of a large solve.
const COMPARISONS: usize = 1_000_000;

/// Returns whether any pod moved.
pub(crate) fn honour(context: &Context, state: &mut State) -> bool {
    let problem = context.problem;
    let Some(wishes) = Wishes::new(state) else { return false };
    let pods: Vec<PodId> = problem.pending_in_order().filter(|&pod| state.node_of(pod).is_some()).collect();
    let tenants = Tenants::new(state, pods.iter().copied());
    let peak = if context.aim.objective == Objective::Spread { aim::peak_load(state) } else { u64::MAX };
    let tenants = (0..problem.nodes()).map(|node| tenants.on(node).to_vec()).collect();
    let mut pass =
        Pass { context, state, wishes, tenants, peak, comparisons: 0, cursor: 0, has_moved: false };
    for node in 0..problem.nodes() {
        pass.move_whole_load(node);
    }
    for pod in pods {
        pass.move_pod(pod);
    }
    pass.has_moved
}

struct Pass<'s, 'a> {
    context: &'s Context<'s>,
    state: &'s mut State<'a>,
    wishes: Wishes<'a>,
    tenants: Vec<Vec<PodId>>,
    /// The load that no node may pass.
    peak: u64,
    comparisons: usize,
    cursor: usize,
    has_moved: bool,
}

impl Pass<'_, '_> {
    /// The next few nodes that pass the test, going round the cluster from call to call.
    fn candidates(&mut self, is_suitable: impl Fn(&Self, usize) -> bool) -> Vec<usize> {
        let count = if self.comparisons < COMPARISONS { self.tenants.len() } else { 0 };
        let nodes = (self.cursor..count).chain(0..self.cursor.min(count));
        let found: Vec<usize> = nodes.filter(|&node| is_suitable(self, node)).take(CANDIDATES).collect();
        self.comparisons += if found.len() < CANDIDATES { count / 8 + found.len() } else { CANDIDATES };
        self.cursor = found.get(CANDIDATES - 1).copied().unwrap_or(0);
        found
    }

    /// Exchanges a node that this plan opened for an unused one that its pods like better.
    fn move_whole_load(&mut self, from: usize) {
        let (aim, pods) = (self.context.aim, self.tenants[from].clone());
        if pods.is_empty()
            || self.state.books.occupants[from] as usize != pods.len()
            || !pods.iter().any(|&pod| self.wishes.has(pod))
        {
            return;
        }
        let mut alike: FxHashMap<_, (PodId, i64)> = FxHashMap::default();
        for &pod in &pods {
            alike.entry(self.context.problem.cluster.shape_of(pod).template).or_insert((pod, 0)).1 += 1;
        }
        let liking = |pass: &Self, node| {
            alike.values().map(|&(pod, count)| count * pass.wishes.of_node(pod, node)).sum::<i64>()
        };
        let spare =
            self.candidates(|pass, node| !pass.state.is_used(node) && aim.price(node) <= aim.price(from));
        self.comparisons += spare.len() * alike.len();
        let present = liking(self, from);
        let mut better: Vec<(i64, usize)> = spare
            .into_iter()
            .map(|node| (present - liking(self, node), node))
            .filter(|node| node.0 < 0)
            .collect();
        better.sort_unstable();
        better.into_iter().any(|(_, to)| self.try_changes(pods.iter().map(|&pod| (pod, Some(to))).collect()));
    }

    /// Moves the pod to a node that it likes better, in exchange for another pod if need be.
    fn move_pod(&mut self, pod: PodId) {
        let Context { problem, aim, .. } = *self.context;
        let Some(from) = self.state.node_of(pod).filter(|_| self.wishes.has(pod)) else { return };
        let (reach, is_alone) = (problem.reach(problem.class_of(pod)), self.state.books.occupants[from] == 1);
        let costs_nothing = |pass: &Self, node| {
            pass.state.is_used(node)
                || aim.objective == Objective::Spread
                || (is_alone && aim.price(node) <= aim.price(from))
        };
        let nodes =
            self.candidates(|pass, node| node != from && reach.contains(node) && costs_nothing(pass, node));
        self.wishes.count(pod, from, -1);
        let present = self.wishes.of(pod, from);
        let mut better: Vec<(i64, usize)> = nodes
            .into_iter()
            .map(|node| (present - self.wishes.of(pod, node), node))
            .filter(|node| node.0 < 0)
            .collect();
        self.wishes.count(pod, from, 1);
        better.sort_unstable();
        if better.iter().any(|&(_, to)| self.try_changes(vec![(pod, Some(to))])) {
            return;
        }
        for (_, to) in better.into_iter().take(4) {
            let others: Vec<PodId> = self.tenants[to].iter().copied().take(32).collect();
            if others.into_iter().any(|other| self.try_changes(vec![(pod, Some(to)), (other, Some(from))])) {
                return;
            }
        }
    }

    /// Makes the changes if every rule allows them and the pods are happier in all.
    fn try_changes(&mut self, changes: Changes) -> bool {
        self.comparisons += 8 * changes.len();
        let back: Changes = changes.iter().map(|&(pod, _)| (pod, self.state.node_of(pod))).collect();
        let moves =
            || changes.iter().zip(&back).filter_map(|(&(pod, to), &(_, from))| Some((pod, from?, to?)));
        let problem = self.context.problem;
        let is_within_peak = |node| {
            let shift = |(pod, from, to), dim: usize| {
                problem.demand(problem.class_of(pod))[dim] * (i64::from(to == node) - i64::from(from == node))
            };
            self.peak == u64::MAX
                || aim::load(self.state, node, |dim| moves().map(|step| shift(step, dim)).sum()) <= self.peak
        };
        if !(extract::are_tethered(self.state, &changes) && moves().all(|(_, _, to)| is_within_peak(to))) {
            return false;
        }
        let gain: i64 = moves().map(|(pod, from, to)| self.wishes.shift(pod, from, to)).sum();
        let is_made = gain > 0 && extract::enter(self.state, &changes);
        for (pod, from, to) in moves() {
            if is_made {
                self.tenants[from].retain(|&other| other != pod);
                self.tenants[to].push(pod);
            } else {
                self.wishes.shift(pod, to, from);
            }
        }
        self.has_moved |= is_made;
        is_made
    }
}
