//! The counters of every form, and what they allow.

use super::tallies::{Tallies, parts_of_running};
use crate::forms::cards::{Cards, Held, MILLION};
use crate::forms::ledger::Ledger;
use crate::forms::tally::Tally;
use crate::forms::{Check, Profile};
use crate::model::{CardUse, Cluster, NodeId, PodId};
use crate::problem::{ClassId, Problem};
use crate::rule::Rule;
use crate::tables::kernel::Columns;
use crate::tables::node_set::{NodeSet, Word};

/// Knows how much is taken where, but not by whom. Counting a pod in and out are exact inverses.
#[derive(Clone)]
pub(crate) struct Counters<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) problem: &'a Problem,
    pub(crate) free: Columns,
    pub(crate) tallies: Tallies,
    pub(crate) cards: Cards,
    pub(crate) quotas: Ledger<'a>,
    pub(crate) checks: Vec<Box<dyn Check>>,
    /// By node, the pods that make it count as used.
    pub(crate) occupants: Vec<u32>,
    pub(crate) used: NodeSet,
    /// The price of the wishes that pods with a class and a node go without.
    pub(crate) unmet_wishes: i128,
}

impl<'a> Counters<'a> {
    /// With the running pods counted.
    pub(crate) fn new(cluster: &'a Cluster, problem: &'a Problem) -> Self {
        let mut counters = Self {
            cluster,
            problem,
            free: problem.free_at_start.clone(),
            tallies: Tallies::new(cluster, problem, |_| true),
            cards: Cards::new(cluster, problem.has_cards),
            quotas: Ledger::new(&cluster.quotas),
            checks: problem.checks_at_start.clone(),
            occupants: vec![0; problem.nodes],
            used: NodeSet::none(problem.nodes),
            unmet_wishes: 0,
        };
        for &(pod, node) in &problem.running {
            let node = node as usize;
            let profile = problem.profile_of_pod(cluster, pod);
            counters.count_occupants(node, i32::from(!profile.belongs_to_node));
            if problem.moves_pods && !cluster[pod].terminating {
                counters.unmet_wishes += i128::from(problem.unmet_wishes(profile, node));
            }
            if let Some(details) = &cluster[pod].details {
                counters.cards.count(node, &cluster.nodes[node], &details.cards, 1);
            }
        }
        (0..problem.nodes).filter(|_| problem.has_cards).for_each(|node| counters.read_gauges(node));
        counters
    }

    /// The rule that keeps the pod off every node.
    #[inline]
    pub(crate) fn veto(&self, pod: PodId) -> Option<Rule> {
        let class = self.problem.class_of(pod);
        let profile = self.problem.profile(class);
        let by_checks =
            || profile.checks.iter().filter_map(|&at| self.checks[at as usize].veto(self.cluster, pod)).min();
        profile.veto.or_else(|| (self.quota_allows(class) == 0).then_some(Rule::Quota)).or_else(by_checks)
    }

    /// How many more pods of the class the quotas admit.
    #[inline]
    pub(crate) fn quota_allows(&self, class: ClassId) -> u64 {
        self.quotas.allows(&self.problem.extras(class).charges)
    }

    /// The first rule, in the order of [`Rule`], that keeps the pod off the node.
    pub(crate) fn refusal(&self, pod: PodId, node: usize) -> Option<Rule> {
        let (problem, class) = (self.problem, self.problem.class_of(pod));
        let profile = problem.profile(class);
        let masks = profile.masks.iter().filter(|&&(_, mask)| !problem.masks[mask].contains(node));
        let short = problem
            .amounts_needed(class)
            .into_iter()
            .filter(|&(dim, amount)| self.free.get(node, dim) < amount);
        let rules = (masks.map(|&(rule, _)| rule))
            .chain(short.map(|(dim, _)| problem.dims[dim].rule()))
            .chain(self.tallies.refusals(problem, profile, node, |_| true).map(|(rule, _)| rule))
            .chain(self.choose_cards(class, node).is_none().then_some(Rule::Cards))
            .chain(self.refusals_by_checks(pod, node));
        self.veto(pod).or_else(|| rules.min())
    }

    /// Whether the node takes the pod. The same as [`Self::refusal`], but it stops at the first no.
    #[inline]
    pub(crate) fn allows(&self, pod: PodId, node: usize) -> bool {
        self.is_open_to(pod, node) && self.rest_allows(pod, node)
    }

    /// Like [`Self::allows`] without the laws that are judged on arrival. Gives the cards that the pod would get.
    pub(crate) fn admits_out_of_turn(&self, pod: PodId, node: usize) -> Option<Held> {
        self.is_open_to(pod, node).then(|| self.seat(pod, node, Tally::is_fixed_cap)).flatten()
    }

    #[inline]
    fn is_open_to(&self, pod: PodId, node: usize) -> bool {
        let class = self.problem.class_of(pod);
        self.problem.reach(class).contains(node) && self.has_room(class, node) && self.veto(pod).is_none()
    }

    /// The rules that neither the reach, the fit kernel nor the veto has settled.
    #[inline]
    pub(crate) fn rest_allows(&self, pod: PodId, node: usize) -> bool {
        self.seat(pod, node, |_| true).is_some()
    }

    /// The cards that the pod would get, if the checks and the laws asked about allow it.
    #[inline]
    pub(crate) fn seat(&self, pod: PodId, node: usize, asks: impl Fn(&Tally) -> bool) -> Option<Held> {
        let class = self.problem.class_of(pod);
        let is_allowed =
            self.tallies.refusals(self.problem, self.problem.profile(class), node, asks).next().is_none()
                && self.refusals_by_checks(pod, node).next().is_none();
        is_allowed.then(|| self.choose_cards(class, node)).flatten()
    }

    #[inline]
    pub(crate) fn refusals_by_checks(&self, pod: PodId, node: usize) -> impl Iterator<Item = Rule> {
        let checks = self.problem.profile(self.problem.class_of(pod)).checks.iter();
        checks.filter_map(move |&at| {
            self.checks[at as usize].refusal(self.cluster, &self.free, pod, NodeId::new(node))
        })
    }

    #[inline]
    pub(crate) fn has_room(&self, class: ClassId, node: usize) -> bool {
        self.has_room_for(class, node, 1)
    }

    #[inline]
    pub(crate) fn has_room_for(&self, class: ClassId, node: usize, pods: u32) -> bool {
        let mut amounts = self.problem.dims.iter().zip(self.problem.demand(class)).enumerate();
        amounts.all(|(at, (dim, &amount))| {
            amount.saturating_mul(pods.into()) <= self.free.get(node, at) || !dim.checks(amount)
        })
    }

    /// The nodes in reach that have room for a pod of the class.
    pub(crate) fn roomy(&self, class: ClassId) -> impl Iterator<Item = usize> {
        let (problem, needs) = (self.problem, self.problem.needs(class));
        problem.words(problem.classes[class].reach).iter().flat_map(move |&Word { block, bits }| {
            Word { block, bits: bits & self.free.fitting(problem.level, block as usize, &needs) }.nodes()
        })
    }

    /// False for a node that is into a reserve, which refuses even the pods that take none of it.
    #[inline]
    pub(crate) fn takes_pods(&self, node: usize) -> bool {
        self.problem.dims.iter().enumerate().all(|(at, dim)| !dim.checks(0) || self.free.get(node, at) >= 0)
    }

    /// At most how many pods of the class a node in reach that has room for one takes, by amounts and fixed caps.
    #[inline]
    pub(crate) fn copies(&self, class: ClassId, node: usize) -> u64 {
        let problem = self.problem;
        let amounts = problem.demand(class).iter().enumerate();
        let by_room =
            amounts.filter_map(|(dim, &amount)| self.free.get(node, dim).max(0).checked_div(amount));
        let by_caps = problem.profile(class).parts.iter().filter_map(|&part| {
            let tally =
                Some(&problem.tallies[part.tally]).filter(|tally| tally.is_hard() && tally.is_fixed_cap())?;
            Some(self.tallies[part.tally].cell(problem.domain(tally, node)?).room(tally.law, part).into())
        });
        by_room.chain(by_caps).min().unwrap_or(0) as u64
    }

    /// The cards that a pod of the class would get, which is none for most.
    #[inline]
    pub(crate) fn choose_cards(&self, class: ClassId, at: usize) -> Option<Held> {
        let extras = self.problem.extras(class);
        if extras.cards.is_empty() {
            return Some(Held::new());
        }
        match &self.cluster.nodes[at] {
            node if node.cards.is_empty() => (!extras.needs_cards).then(Held::new),
            node => self.cards.choose(at, node, &extras.cards),
        }
    }

    /// The node's highest share of any resource that is taken, in millionths, were `extra` added.
    pub(crate) fn load(&self, node: usize, extra: impl Fn(usize) -> i64) -> u64 {
        let problem = self.problem;
        let shares = (0..problem.dims.len()).filter(|&dim| problem.is_load(dim)).filter_map(|dim| {
            let capacity = problem.capacity.get(node, dim) as f64;
            let taken = capacity - self.free.get(node, dim) as f64 + extra(dim) as f64;
            (capacity > 0.0).then(|| (taken / capacity * MILLION as f64).round() as u64)
        });
        shares.max().unwrap_or(0)
    }

    /// Each threshold that the node is over, with by how much.
    pub(crate) fn excess(&self, node: usize) -> impl Iterator<Item = (usize, f64)> {
        let thresholds = self.problem.dims.iter().enumerate().filter(|(_, dim)| dim.is_threshold());
        thresholds.map(move |(at, _)| (at, -(self.free.get(node, at) as f64))).filter(|excess| excess.1 > 0.0)
    }

    pub(crate) fn peak_load(&self) -> u64 {
        (0..self.problem.nodes).map(|node| self.load(node, |_| 0)).max().unwrap_or(0)
    }

    /// Counts a pod onto a node (`sign` 1) or off it (-1).
    #[inline]
    pub(crate) fn count(&mut self, pod: PodId, node: usize, held: &[CardUse], sign: i32) {
        let (cluster, problem, class) = (self.cluster, self.problem, self.problem.class_of(pod));
        self.count_amounts(class, node, sign);
        if problem.moves_pods && cluster[pod].terminating {
            parts_of_running(cluster, problem, pod)
                .for_each(|part| self.tallies.count(problem, part, node, sign));
        } else {
            self.count_parts(class, node, sign);
        }
        if !held.is_empty() {
            self.cards.count(node, &cluster.nodes[node], held, sign);
            self.read_gauges(node);
        }
        for &at in &problem.profile(class).checks {
            self.checks[at as usize].count(cluster, &mut self.free, pod, NodeId::new(node), sign > 0);
        }
    }

    /// Counts what pods take of the node and of their quotas.
    #[inline]
    pub(super) fn count_amounts(&mut self, class: ClassId, node: usize, pods: i32) {
        let problem = self.problem;
        for (dim, &amount) in problem.demand(class).iter().enumerate() {
            self.free.take(node, dim, amount * i64::from(pods));
        }
        self.count_occupants(node, pods * i32::from(!problem.profile(class).belongs_to_node));
        self.quotas.count(&problem.extras(class).charges, pods);
    }

    #[inline]
    pub(crate) fn count_parts(&mut self, class: ClassId, node: usize, pods: i32) {
        let (problem, profile) = (self.problem, self.problem.profile(class));
        profile.parts.iter().for_each(|&part| self.tallies.count(problem, part, node, pods));
        self.unmet_wishes += i128::from(problem.unmet_wishes(profile, node)) * i128::from(pods);
    }

    /// Counts a running pod in or out of the laws that stop seeing it once it is told to go.
    pub(crate) fn count_presence(&mut self, pod: PodId, node: usize, sign: i32) {
        let problem = self.problem;
        for &part in &problem.profile(problem.class_of(pod)).parts {
            let tally = &problem.tallies[part.tally];
            if !(tally.is_hard() && tally.is_fixed_cap()) {
                self.tallies.count(problem, part, node, sign);
            }
        }
    }

    /// What the pods cost availability where they are.
    pub(crate) fn shortfall(&self) -> i128 {
        self.tallies.breaches.soft + self.unmet_wishes
    }

    /// What one more pod on the node would add to that.
    #[inline]
    pub(crate) fn shortfall_of(&self, profile: &Profile, node: usize) -> u64 {
        self.tallies.price(self.problem, profile, node) + self.problem.unmet_wishes(profile, node)
    }

    /// By dimension, the share of the whole cluster that is taken.
    pub(crate) fn pressure(&self) -> Vec<f64> {
        let capacity = |dim| {
            (0..self.problem.nodes).map(|node| self.problem.capacity.get(node, dim) as f64).sum::<f64>()
        };
        self.total_free()
            .into_iter()
            .enumerate()
            .map(|(dim, free)| 1.0 - free / capacity(dim).max(1.0))
            .collect()
    }

    /// By dimension, what is free in the whole cluster.
    pub(crate) fn total_free(&self) -> Vec<f64> {
        let total = |dim| (0..self.problem.nodes).map(|node| self.free.get(node, dim).max(0) as f64).sum();
        (0..self.problem.dims.len()).map(total).collect()
    }

    #[inline]
    pub(super) fn count_occupants(&mut self, node: usize, pods: i32) {
        self.occupants[node] = self.occupants[node].wrapping_add_signed(pods);
        if self.occupants[node] > 0 { self.used.insert(node) } else { self.used.remove(node) }
    }

    fn read_gauges(&mut self, node: usize) {
        for (gauge, most) in self.cards.gauges(node, &self.cluster.nodes[node]).into_iter().enumerate() {
            self.free.set(node, self.problem.dims.len() + gauge, most);
        }
    }
}
