//! Where every pod is. Packing, search and rebalancing all work on this.

mod books;

use rustc_hash::FxHashMap;

pub(crate) use self::books::Books;

use crate::model::{CardUse, PodId};

use crate::problem::{NONE, Problem};
use crate::rules::cards::Held;
use crate::tables::node_set::{NodeSet, nodes_in};

#[derive(Clone)]
pub(crate) struct State<'a> {
    pub(crate) problem: &'a Problem<'a>,
    pub(crate) books: Books<'a>,
    node_of: Vec<u32>,
    /// How many pods have a node.
    seated: usize,
    held: FxHashMap<PodId, Held>,
    /// The pods placed in each chain, in an order that the scheduler accepts.
    chains: Vec<Vec<PodId>>,
}

impl<'a> State<'a> {
    /// The cluster as it was read.
    pub(crate) fn new(problem: &'a Problem<'a>) -> Self {
        let mut node_of = vec![NONE; problem.cluster.pods.len()];
        let mut held = FxHashMap::default();
        for &(pod, node) in &problem.running {
            node_of[pod.index()] = node;
            if let Some(details) =
                problem.cluster[pod].details.as_ref().filter(|details| !details.cards.is_empty())
            {
                held.insert(pod, details.cards.iter().cloned().collect());
            }
        }
        Self {
            problem,
            books: Books::new(problem),
            node_of,
            seated: problem.running.len(),
            held,
            chains: vec![Vec::new(); problem.ties.chains],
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

    pub(crate) fn chain(&self, chain: u32) -> &[PodId] {
        &self.chains[chain as usize]
    }

    #[inline]
    pub(crate) fn is_used(&self, node: usize) -> bool {
        self.books.occupants[node] > 0
    }

    /// Every node that takes the pod.
    pub(crate) fn feasible(&self, pod: PodId) -> NodeSet {
        let problem = self.problem;
        let class = problem.class_of(pod);
        let needs = problem.needs(class);
        let blocks = problem.reach(class).words().iter().enumerate().filter(|&(_, &word)| word != 0);
        let roomy = blocks
            .flat_map(|(at, word)| nodes_in(at, word & self.books.free.fitting(problem.level, at, &needs)));
        match self.books.veto(pod) {
            Some(_) => NodeSet::none(problem.nodes()),
            None => NodeSet::of(
                problem.nodes(),
                roomy.filter(|&node| self.books.couplings_allow(pod, class, node)),
            ),
        }
    }

    /// Puts a pod that has no node onto one that takes it.
    pub(crate) fn place(&mut self, pod: PodId, node: usize) {
        let held = self.books.choose_cards(self.problem.class_of(pod), node).unwrap_or_default();
        self.place_on_cards(pod, node, held);
    }

    pub(crate) fn place_on_cards(&mut self, pod: PodId, node: usize, held: Held) {
        if let Some(chain) = self.problem.ties.chain(self.problem.class_of(pod)) {
            self.chains[chain as usize].push(pod);
        }
        self.set_down(pod, node, held);
    }

    /// Notes the node of pods that the books have counted already.
    #[inline]
    pub(crate) fn record(&mut self, pods: &[PodId], node: usize) {
        self.seated += pods.len();
        pods.iter().for_each(|pod| self.node_of[pod.index()] = node as u32);
    }

    /// Places a pod that has no extras, and whose amounts and exclusions are counted already.
    #[inline]
    pub(crate) fn confirm(&mut self, pod: PodId, node: usize) {
        let class = self.problem.class_of(pod);
        self.problem.ties.chain(class).inspect(|&chain| self.chains[chain as usize].push(pod));
        self.books.count_in_chains(self.problem.profile(class), node, false, 1);
        self.record(&[pod], node);
    }

    /// The inverse of placing. Unless the pod is the last of its chain, later ones may lose their footing.
    pub(crate) fn remove(&mut self, pod: PodId) -> Option<(usize, Held)> {
        if let Some(chain) = self.problem.ties.chain(self.problem.class_of(pod)) {
            let chain = &mut self.chains[chain as usize];
            chain.iter().rposition(|&other| other == pod).map(|at| chain.remove(at));
        }
        self.lift(pod)
    }

    /// Takes a pod off its node but keeps its turn, for [`Self::set_down`] within its tether.
    pub(crate) fn lift(&mut self, pod: PodId) -> Option<(usize, Held)> {
        let node = self.node_of(pod)?;
        let held =
            if self.held.is_empty() { Held::new() } else { self.held.remove(&pod).unwrap_or_default() };
        self.books.count(pod, node, &held, -1);
        self.node_of[pod.index()] = NONE;
        self.seated -= 1;
        Some((node, held))
    }

    /// Ends a move whose arrival the books have counted already, or an eviction.
    pub(crate) fn finish_move(&mut self, pod: PodId, to: Option<(usize, Held)>) {
        self.lift(pod);
        if let Some((node, held)) = to {
            self.books.count(pod, node, &held, -1);
            self.set_down(pod, node, held);
        }
    }

    pub(crate) fn set_down(&mut self, pod: PodId, node: usize, held: Held) {
        self.books.count(pod, node, &held, 1);
        self.seated += 1;
        self.node_of[pod.index()] = node as u32;
        if !held.is_empty() {
            self.held.insert(pod, held);
        }
    }
}
