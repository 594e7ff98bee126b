//! Turns the commonest spread rule, even counts over a few zones, into plain quotas.
//!
//! Each zone's share becomes a lot confined to that zone. Once the lots have nodes, placing into
//! the emptiest zone first gives an order that the scheduler accepts.

use rustc_hash::FxHashMap;

use crate::model::PodId;
use crate::problem::Problem;
use crate::problem::classes::ClassId;
use crate::relax::{Lot, ReachId, Reaches};
use crate::rules::spread::SkewLimit;
use crate::state::State;
use crate::tables::node_set::NodeSet;

const MOST_DOMAINS: usize = 16;

/// The class's one spread rule, if nothing else ties it to an order or to a domain.
pub(super) fn only_rule<'a>(problem: &'a Problem, class: ClassId) -> Option<&'a SkewLimit> {
    let profile = problem.profile(class);
    let [limit] = &profile.skew_limits[..] else { return None };
    let topology = &problem.topologies[problem.couplings.censuses[limit.census as usize].key as usize];
    let is_simple =
        profile.counted_in == [limit.census] && profile.attraction.is_none() && profile.anchors.is_empty();
    (is_simple && topology.domains() <= MOST_DOMAINS).then_some(limit)
}

#[derive(Default)]
pub(super) struct Zoned {
    /// By a class's reach and census, its part in each domain that it has nodes in.
    parts: FxHashMap<(ReachId, u32, u32), Vec<(u32, ReachId)>>,
    /// By census, the pods that each domain will hold.
    planned: FxHashMap<u32, Vec<u32>>,
    /// By census, pods whose room is counted already, with their nodes.
    reserved: Vec<Vec<(PodId, u32)>>,
}

impl Zoned {
    /// Shares the lot out among the domains, filling the emptiest first.
    pub(super) fn split(
        &mut self,
        state: &State,
        reaches: &mut Reaches,
        lot: Lot,
        limit: &SkewLimit,
    ) -> Vec<Lot> {
        let problem = state.problem;
        let census = &problem.couplings.censuses[limit.census as usize];
        let topology = &problem.topologies[census.key as usize];
        let domains = 0..topology.domains() as u32;
        let parts = self.parts.entry((lot.reach, census.key, census.nodes)).or_insert_with(|| {
            let part = |domain| {
                let mut nodes = NodeSet::of(problem.nodes(), topology.nodes(domain));
                nodes.intersect(problem.mask(census.nodes));
                nodes.intersect(reaches.get(lot.reach));
                (nodes.count() > 0).then(|| (domain, reaches.add(nodes)))
            };
            domains.clone().filter_map(part).collect()
        });
        let skews = &state.books.skews;
        let planned = self
            .planned
            .entry(limit.census)
            .or_insert_with(|| domains.map(|at| skews.pods(limit.census, at)).collect());
        // A domain that counts but is out of reach holds all the others down.
        let is_held_down = parts.len() < skews.domains(limit.census).max(limit.min_domains) as usize;
        let mut lots: Vec<Lot> = parts.iter().map(|&(_, reach)| Lot { reach, count: 0, ..lot }).collect();
        for _ in 0..lot.count {
            let emptiest =
                parts.iter().enumerate().map(|(at, &(domain, _))| (planned[domain as usize], at)).min();
            let Some((_, at)) = emptiest.filter(|&(pods, _)| !is_held_down || pods < skews.ceiling(limit))
            else {
                break;
            };
            planned[parts[at].0 as usize] += 1;
            lots[at].count += 1;
        }
        lots.retain(|lot| lot.count > 0);
        lots
    }

    /// Keeps pods whose room is counted until every pod of their census has a node.
    pub(super) fn hold(&mut self, census: u32, pods: &[PodId], node: usize) {
        self.reserved.resize(self.reserved.len().max(census as usize + 1), Vec::new());
        self.reserved[census as usize].extend(pods.iter().map(|&pod| (pod, node as u32)));
    }

    /// Places the reserved pods in a valid order, and frees the room of those that have none.
    pub(super) fn settle(self, state: &mut State) {
        let problem = state.problem;

        let mut queues: Vec<Vec<(PodId, usize)>> = vec![Vec::new(); MOST_DOMAINS];
        for (census, pods) in (0..).zip(&self.reserved).filter(|(_, pods)| !pods.is_empty()) {
            let topology = &problem.topologies[problem.couplings.censuses[census as usize].key as usize];
            for &(pod, node) in pods.iter().rev() {
                queues[topology.domain(node as usize).unwrap_or(0) as usize].push((pod, node as usize));
            }
            let mut counts: Vec<u32> =
                (0..topology.domains() as u32).map(|at| state.books.skews.pods(census, at)).collect();
            while let Some(domain) =
                (0..counts.len()).filter(|&at| !queues[at].is_empty()).min_by_key(|&at| counts[at])
            {
                let Some((pod, node)) = queues[domain].pop() else { break };
                let class = problem.class_of(pod);
                if problem.classes[class as usize].extras == 0
                    && state.books.chain_refusal(problem.profile(class), node).is_none()
                {
                    state.confirm(pod, node);
                    counts[domain] += 1;
                    continue;
                }
                state.books.reserve(class, node, -1);
                if state.books.veto(pod).is_none() && state.books.couplings_allow(pod, class, node) {
                    state.place(pod, node);
                    counts[domain] += 1;
                }
            }
        }
    }
}
