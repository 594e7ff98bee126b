//! Holds one pod against every node and every rule.

use crate::Rule;
use crate::explanation::Cause;
use crate::model::{Amounts, Cluster, NodeId, PodId};
use crate::problem::ClassId;
use crate::problem::{Needs, Problem};
use crate::state::Counters;

/// The rules that refuse one node.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Objections {
    pub(super) first: Option<Rule>,
    bits: u32,
}

/// The rules that a smaller pod could meet.
const ROOM: u32 =
    bit(Rule::Resources) | bit(Rule::Cards) | bit(Rule::RealUse) | bit(Rule::MinFree) | bit(Rule::Disk);

const fn bit(rule: Rule) -> u32 {
    1 << rule as u32
}

impl Objections {
    #[inline]
    fn add(&mut self, rule: Rule) {
        self.first = Some(self.first.map_or(rule, |first| first.min(rule)));
        self.bits |= bit(rule);
    }

    pub(super) fn has(self, rule: Rule) -> bool {
        self.bits & bit(rule) != 0
    }

    pub(super) fn only(self) -> Option<Rule> {
        self.first.filter(|_| self.bits.is_power_of_two())
    }

    pub(super) fn are_about_room(self) -> bool {
        self.bits & !ROOM == 0
    }
}

pub(super) struct Survey<'a> {
    pub(super) counters: &'a Counters<'a>,
    pub(super) cluster: &'a Cluster,
    pub(super) problem: &'a Problem,
    pub(super) pod: PodId,
    pub(super) class: ClassId,
    pub(super) needs: Needs,
    /// By node.
    pub(super) objections: Vec<Objections>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(counters: &'a Counters<'a>, pod: PodId) -> Self {
        let problem = counters.problem;
        let class = problem.class_of(pod);
        let (profile, needs, veto) =
            (problem.profile(class), problem.amounts_needed(class), counters.veto(pod));
        let examine = |node: usize| {
            let mut found = Objections::default();
            profile
                .masks
                .iter()
                .filter(|&&(_, mask)| !problem.masks[mask].contains(node))
                .for_each(|&(rule, _)| found.add(rule));
            let short = needs.iter().filter(|&&(dim, amount)| counters.free.get(node, dim) < amount);
            short.for_each(|&(dim, _)| found.add(problem.dims[dim].rule()));
            let others = (counters.tallies.refusals(problem, profile, node, |_| true).map(|(rule, _)| rule))
                .chain(counters.choose_cards(class, node).is_none().then_some(Rule::Cards))
                .chain(counters.refusals_by_checks(pod, node));
            others.chain(veto).for_each(|rule| found.add(rule));
            Objections { first: veto.or(found.first), ..found }
        };
        let objections = (0..problem.nodes).map(examine).collect();
        Self { counters, cluster: counters.cluster, problem, pod, class, needs, objections }
    }

    pub(super) fn nodes_where(
        &self,
        test: impl Fn(Objections) -> bool + Clone,
    ) -> impl Iterator<Item = usize> + Clone {
        (0..self.objections.len()).filter(move |&node| test(self.objections[node]))
    }

    pub(super) fn feasible(&self) -> impl Iterator<Item = usize> {
        self.nodes_where(|found| found.first.is_none())
    }

    pub(super) fn disk_shortage(&self, node: usize) -> Option<(u64, u64)> {
        self.counters
            .checks
            .iter()
            .find_map(|check| check.shortage(self.cluster, self.pod, NodeId::new(node)))
    }

    /// `None` if a node takes the pod.
    pub(super) fn cause(&self) -> Option<Cause> {
        if self.feasible().next().is_some() {
            return None;
        }
        let allowed = self.nodes_where(Objections::are_about_room);
        let could_hold = |&node: &usize| {
            let capacity = |dim: usize| {
                self.problem.capacity.get(node, dim).saturating_sub(self.problem.dims[dim].reserve() as i64)
            };
            self.needs.iter().all(|&(dim, amount)| capacity(dim) >= amount)
        };
        // Disk cannot be pooled, so a node that lacks it offers nothing.
        let pooled = allowed.clone().filter(|&node| !self.objections[node].has(Rule::Disk));
        let has_enough = |&(dim, amount): &(usize, i64)| {
            let free = pooled.clone().map(|node| i128::from(self.counters.free.get(node, dim)));
            free.filter(|&free| free >= 0).reduce(|a, b| a + b).is_some_and(|free| free >= amount.into())
        };
        let reach = self.problem.reach(self.class);
        // If no node at all has a resource, lifting a rule would not help.
        let is_nowhere = self.needs.iter().any(|&(dim, amount)| {
            amount > 0 && (0..self.problem.nodes).all(|node| self.problem.capacity.get(node, dim) == 0)
        });
        let is_offered = |&node: &usize| reach.contains(node) || is_nowhere;
        Some(if allowed.clone().find(is_offered).is_none() {
            Cause::Rules
        } else if allowed.clone().find(could_hold).is_none() {
            Cause::TooLarge
        } else if self.needs.iter().all(has_enough) {
            Cause::Fragmentation
        } else {
            Cause::Capacity
        })
    }

    /// The most of a requested resource that the node could still give the pod.
    pub(super) fn most_of(&self, resource: &str, node: usize) -> i64 {
        let dims = self.problem.dims.iter().enumerate();
        let counted = dims.filter(|(_, dim)| *dim.resource == *resource && dim.rule() != Rule::Cards);
        let free = counted.map(|(at, _)| self.counters.free.get(node, at)).min().unwrap_or(0);
        let cards = &self.cluster.nodes[node].cards;
        if resource != Amounts::GPU || cards.is_empty() || self.problem.extras(self.class).needs_cards {
            return free;
        }
        let rooms = self.counters.cards.rooms(node).iter().zip(cards);
        free.min(
            rooms.filter(|(room, card)| room.sharers > 0 && room.sharers == card.max_sharers.into()).count()
                as i64,
        )
    }
}
