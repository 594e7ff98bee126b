//! Where every pod is. Packing, search and rebalancing all work on this.

mod content;
mod counters;
mod journal;
mod tallies;

use rustc_hash::FxHashMap;

pub(crate) use self::counters::Counters;
pub(crate) use self::journal::{Change, Mark};
use self::journal::{Entry, Journal};
pub(crate) use self::tallies::Tallies;
use crate::forms::Order;
use crate::forms::cards::Held;
use crate::model::{CardUse, Cluster, PodId};
use crate::problem::{ClassId, Problem};
use crate::tables::id::NONE;

#[derive(Clone)]
pub(crate) struct State<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) problem: &'a Problem,
    pub(crate) counters: Counters<'a>,
    node_of: Vec<u32>,
    /// How many pods have a node.
    seated: usize,
    /// How many running pods are not on their own node.
    displaced: usize,
    held: FxHashMap<PodId, Held>,
    /// By pod, its place in the order of arrival. Empty if no order matters.
    turns: Vec<u32>,
    next_turn: u32,
    /// The scheduler is known to accept the pods in the order of their turns.
    is_in_order: bool,
    /// The pending pods that ordered checks have counted, by node or under [`NONE`].
    stacks: FxHashMap<u32, Vec<PodId>>,
    /// By node, the pods that have a class. Empty until somebody asks.
    residents: Vec<Vec<PodId>>,
    journal: Journal,
}

impl<'a> State<'a> {
    /// The cluster as it was read.
    pub(crate) fn new(cluster: &'a Cluster, problem: &'a Problem) -> Self {
        let (mut node_of, mut held) = (vec![NONE; cluster.pods.len()], FxHashMap::default());
        for &(pod, node) in &problem.running {
            node_of[pod.index()] = node;
            if let Some(details) = cluster[pod].details.as_ref().filter(|details| !details.cards.is_empty()) {
                held.insert(pod, details.cards.iter().cloned().collect());
            }
        }
        let has_order = problem.profiles.iter().any(|profile| profile.is_ordered);
        Self {
            cluster,
            problem,
            counters: Counters::new(cluster, problem),
            node_of,
            seated: problem.running.len(),
            displaced: 0,
            held,
            turns: vec![0; if has_order { cluster.pods.len() } else { 0 }],
            next_turn: 1,
            is_in_order: true,
            stacks: FxHashMap::default(),
            residents: Vec::new(),
            journal: Journal::default(),
        }
    }

    #[inline]
    pub(crate) fn node_of(&self, pod: PodId) -> Option<usize> {
        Some(self.node_of[pod.index()]).filter(|&node| node != NONE).map(|node| node as usize)
    }

    #[inline]
    pub(crate) fn held(&self, pod: PodId) -> &[CardUse] {
        self.held.get(&pod).map_or(&[], |held| held)
    }

    /// How many more pods have a node than at the start.
    pub(crate) fn placed(&self) -> usize {
        self.seated.saturating_sub(self.problem.running.len())
    }

    /// How many running pods have been moved or evicted.
    pub(crate) fn displaced(&self) -> usize {
        self.displaced
    }

    /// The node that the pod ran on when the cluster was read.
    #[inline]
    pub(crate) fn home(&self, pod: PodId) -> Option<usize> {
        self.cluster[pod].node.map(|node| node.index())
    }

    /// Whether every pod has a node.
    pub(crate) fn is_complete(&self) -> bool {
        self.seated == self.node_of.len()
    }

    /// The pending pods of a class that have no node, those that have waited longest first.
    #[inline]
    pub(crate) fn waiting(&self, class: ClassId) -> impl Iterator<Item = PodId> + Clone {
        self.problem.pending_of(class).iter().copied().filter(|&pod| self.node_of(pod).is_none())
    }

    #[inline]
    pub(crate) fn is_used(&self, node: usize) -> bool {
        self.counters.occupants[node] > 0
    }

    /// From now on, [`Self::residents`] may be asked.
    pub(crate) fn list_residents(&mut self) {
        if self.residents.is_empty() {
            let mut residents = vec![Vec::new(); self.problem.nodes];
            self.problem
                .in_scope()
                .for_each(|pod| _ = self.node_of(pod).map(|node| residents[node].push(pod)));
            self.residents = residents;
        }
    }

    #[inline]
    pub(crate) fn residents(&self, node: usize) -> &[PodId] {
        &self.residents[node]
    }

    /// Puts a pod that has no node onto one that takes it.
    #[inline]
    pub(crate) fn place(&mut self, pod: PodId, node: usize) {
        let held = self.counters.choose_cards(self.problem.class_of(pod), node).unwrap_or_default();
        self.place_on_cards(pod, node, held);
    }

    #[inline]
    pub(crate) fn place_on_cards(&mut self, pod: PodId, node: usize, held: Held) {
        self.deal_turn(pod);
        self.count_in(pod, node, held);
    }

    /// Puts a pod onto a node that has not been asked about the laws that are judged on arrival.
    pub(crate) fn place_out_of_turn(&mut self, pod: PodId, node: usize, held: Held) {
        self.is_in_order &= !self.problem.profile(self.problem.class_of(pod)).is_ordered;
        self.place_on_cards(pod, node, held);
    }

    /// Puts a pod that was removed onto a node, in the turn that it had. Whether that holds is settled later.
    pub(crate) fn place_in_turn(&mut self, pod: PodId, node: usize, held: Held) {
        if self.stack_of(pod, node).is_some() {
            return self.place_on_cards(pod, node, held);
        }
        self.journal.write(|| Entry::Placed(pod, self.turns.get(pod.index()).copied().unwrap_or(0)));
        self.count_in(pod, node, held);
    }

    /// Places pods of one class without cards or checks at once. Whether their order holds is settled later.
    #[inline]
    pub(crate) fn place_all(&mut self, class: ClassId, pods: &[PodId], node: usize) {
        self.counters.count_amounts(class, node, pods.len() as i32);
        self.counters.count_parts(class, node, pods.len() as i32);
        let is_ordered = self.problem.profile(class).is_ordered;
        self.is_in_order &= !is_ordered;
        if is_ordered || self.journal.is_kept() {
            pods.iter().for_each(|&pod| self.deal_turn(pod));
        }
        self.record(pods, node);
    }

    /// Places pods that only take amounts, given their sums. Each makes the node count as used.
    #[inline]
    pub(crate) fn place_summed(&mut self, pods: &[PodId], node: usize, sums: &[i64]) {
        sums.iter().enumerate().for_each(|(dim, &sum)| self.counters.free.take(node, dim, sum));
        self.counters.count_occupants(node, pods.len() as i32);
        if self.journal.is_kept() {
            pods.iter().for_each(|&pod| self.deal_turn(pod));
        }
        self.record(pods, node);
    }

    /// What an ordered check gave a pod depends on those before it, so only the last can be taken back.
    #[inline]
    pub(crate) fn is_removable(&self, pod: PodId) -> bool {
        self.node_of(pod).is_some_and(|node| {
            self.stack_of(pod, node)
                .is_none_or(|stack| self.stacks.get(&stack).and_then(|pods| pods.last()) == Some(&pod))
        })
    }

    /// The inverse of placing. Returns where the pod was, or nothing if it [cannot go](Self::is_removable).
    #[inline]
    pub(crate) fn remove(&mut self, pod: PodId) -> Option<(usize, Held)> {
        let (node, held) = self.is_removable(pod).then(|| self.count_out(pod)).flatten()?;
        self.is_in_order &= !self.problem.profile(self.problem.class_of(pod)).is_ordered;
        self.journal.write(|| Entry::Removed(pod, node as u32, held.clone()));
        Some((node, held))
    }

    /// How many pods [`Self::remove_with_later`] would take along, up to `most`.
    pub(crate) fn allocated_after(&self, pod: PodId, most: usize) -> usize {
        let stack = self.node_of(pod).and_then(|node| self.stacks.get(&self.stack_of(pod, node)?));
        stack.map_or(0, |pods| pods.iter().rev().take(most).take_while(|&&other| other != pod).count())
    }

    /// Removes the pod, and those whose allocations were made after its own.
    pub(crate) fn remove_with_later(&mut self, pod: PodId) {
        while let Some(node) = self.node_of(pod) {
            let last = self.stack_of(pod, node).and_then(|stack| self.stacks.get(&stack)?.last().copied());
            self.remove(last.unwrap_or(pod));
        }
    }

    #[inline]
    pub(crate) fn turn(&self, pod: PodId) -> u32 {
        self.turns.get(pod.index()).copied().unwrap_or(0)
    }

    pub(crate) fn is_in_order(&self) -> bool {
        self.is_in_order
    }

    /// Takes an order that the scheduler accepts, of all placed pods whose order matters.
    pub(crate) fn set_order(&mut self, pods: &[PodId]) {
        self.journal.write(|| Entry::Reordered(self.turns.clone()));
        (1..).zip(pods).for_each(|(turn, pod)| self.turns[pod.index()] = turn);
        self.is_in_order = true;
    }

    #[inline]
    fn deal_turn(&mut self, pod: PodId) {
        let old = self.turns.get_mut(pod.index()).map_or(0, |turn| std::mem::replace(turn, self.next_turn));
        self.next_turn = self.next_turn.saturating_add(1);
        self.journal.write(|| Entry::Placed(pod, old));
    }

    #[inline]
    fn stack_of(&self, pod: PodId, node: usize) -> Option<u32> {
        match self.problem.profile(self.problem.class_of(pod)).order {
            Order::None => None,
            _ if self.cluster[pod].node.is_some() => None,
            _ if self.problem.checks_at_start.iter().any(|check| check.order() == Order::InCluster) => {
                Some(NONE)
            }
            _ => Some(node as u32),
        }
    }

    #[inline]
    fn count_in(&mut self, pod: PodId, node: usize, held: Held) {
        self.counters.count(pod, node, &held, 1);
        self.displaced -= usize::from(self.problem.moves_pods && self.home(pod) == Some(node));
        if !held.is_empty() {
            self.held.insert(pod, held);
        }
        if let Some(stack) = self.stack_of(pod, node) {
            self.stacks.entry(stack).or_default().push(pod);
        }
        self.record(&[pod], node);
    }

    #[inline]
    fn record(&mut self, pods: &[PodId], node: usize) {
        self.seated += pods.len();
        pods.iter().for_each(|pod| self.node_of[pod.index()] = node as u32);
        if let Some(residents) = self.residents.get_mut(node) {
            residents.extend(pods);
        }
    }

    #[inline]
    fn count_out(&mut self, pod: PodId) -> Option<(usize, Held)> {
        let node = self.node_of(pod)?;
        let held =
            if self.held.is_empty() { Held::new() } else { self.held.remove(&pod).unwrap_or_default() };
        self.counters.count(pod, node, &held, -1);
        self.displaced += usize::from(self.problem.moves_pods && self.home(pod) == Some(node));
        self.stack_of(pod, node).and_then(|stack| self.stacks.get_mut(&stack)?.pop());
        if let Some(residents) = self.residents.get_mut(node) {
            residents.iter().rposition(|&other| other == pod).map(|at| residents.swap_remove(at));
        }
        self.node_of[pod.index()] = NONE;
        self.seated -= 1;
        Some((node, held))
    }
}
