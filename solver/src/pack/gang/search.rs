//! Tries a gang's members in one domain after another.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Seater, Squad};
use crate::model::PodId;
use crate::tables::node_set::NodeSet;

pub(super) struct Search<'s, 'a> {
    pub(super) squad: &'s Squad<'s>,
    pub(super) seater: &'s mut dyn Seater<'a>,
    pub(super) placed: Vec<PodId>,
    pub(super) needed: &'s [PodId],
}

impl Search<'_, '_> {
    pub(super) fn undo(&mut self, keep: usize) {
        self.placed.drain(keep..).rev().for_each(|pod| self.seater.unseat(pod));
    }

    /// Places what it can of the pods under the rules, which come widest first.
    pub(super) fn place_under(&mut self, pods: &[PodId], rules: &[usize], within: Option<&NodeSet>) {
        let Some((&at, narrower)) = rules.split_first() else { return self.place_freely(pods, within) };
        let rule = &self.squad.gang.topology[at];
        let (bound, free): (Vec<_>, Vec<_>) = pods.iter().partition(|&&pod| rule.binds(self.squad.role(pod)));
        let present = if bound.is_empty() {
            FxHashMap::default()
        } else {
            self.squad.by_domain(self.seater.state(), at)
        };
        let mut present: Vec<(u32, usize)> =
            present.into_iter().filter_map(|(domain, count)| Some((domain?, count))).collect();
        present.sort_unstable_by_key(|&(domain, count)| (Reverse(count), domain));
        match rule.slice_size.map(|size| size as usize) {
            _ if bound.is_empty() => {}
            None => self.place_together(&bound, at, present.first().map(|first| first.0), narrower, within),
            Some(size) => {
                let mut rest = &bound[..];
                let partial = present.iter().filter(|(_, count)| count % size > 0);
                let partial = partial.map(|&(domain, count)| (Some(domain), size - count % size));
                for (domain, size) in partial.chain(std::iter::repeat((None, size))) {
                    let Some((slice, later)) = rest.split_at_checked(size) else { break };
                    let start = self.placed.len();
                    self.place_together(slice, at, domain, narrower, within);
                    if self.placed.len() - start < size && rule.required {
                        self.undo(start);
                        break;
                    }
                    rest = later;
                }
                if !rule.required {
                    self.place_under(rest, narrower, within);
                }
            }
        }
        if !free.is_empty() {
            self.place_under(&free, narrower, within);
        }
    }

    /// Uses the tightest domain that takes all the pods, or else the one that takes most.
    fn place_together(
        &mut self,
        pods: &[PodId],
        at: usize,
        fixed: Option<u32>,
        rules: &[usize],
        within: Option<&NodeSet>,
    ) {
        let (problem, topology, start) = (self.squad.problem, self.squad.topology(at), self.placed.len());
        let nodes_of =
            |domain| topology.nodes(domain).filter(|&node| within.is_none_or(|set| set.contains(node)));
        let class = problem.class_of(pods[pods.len() / 2]);
        let alike = pods.iter().filter(|&&pod| problem.class_of(pod) == class).count() as u64;
        let copies = |domain| {
            nodes_of(domain)
                .map(|node| self.seater.state().books.copies(class, node))
                .fold(0, u64::saturating_add)
        };
        let domains = fixed.map_or(0..topology.domains() as u32, |domain| domain..domain + 1);
        let mut domains: Vec<(u64, u32)> =
            domains.filter(|&at| nodes_of(at).next().is_some()).map(|at| (copies(at), at)).collect();
        domains.sort_unstable_by_key(|&(copies, domain)| (copies < alike, copies.abs_diff(alike), domain));
        let roomy = domains.iter().filter(|&&(copies, _)| copies >= alike).count();
        let mut best = None;
        for &(_, domain) in domains.iter().take(roomy + if self.seater.makes_room() { 8 } else { 2 }) {
            self.place_under(pods, rules, Some(&NodeSet::of(problem.nodes(), nodes_of(domain))));
            if self.placed.len() - start == pods.len() {
                return;
            }
            let needed =
                self.needed.iter().filter(|&&pod| self.seater.state().node_of(pod).is_some()).count();
            best = best.max(Some((needed, self.placed.len(), Reverse(domain))));
            self.undo(start);
        }
        match best {
            _ if !self.squad.gang.topology[at].required => self.place_under(pods, rules, within),
            Some((.., Reverse(domain))) => {
                self.place_under(pods, rules, Some(&NodeSet::of(problem.nodes(), nodes_of(domain))))
            }
            None => {}
        }
    }

    /// Goes round again while that helps, since a member may want to be near another.
    fn place_freely(&mut self, pods: &[PodId], within: Option<&NodeSet>) {
        let mut waiting = pods.to_vec();
        loop {
            let (before, mut refused) = (self.placed.len(), None);
            waiting.retain(|&pod| {
                let class = Some(self.squad.problem.class_of(pod));
                let is_placed = refused != class && self.seater.seat(pod, within);
                self.placed.extend(is_placed.then_some(pod));
                refused = class.filter(|_| !is_placed);
                !is_placed
            });
            if self.placed.len() == before || self.squad.problem.ties.chains == 0 {
                return;
            }
        }
    }
}
