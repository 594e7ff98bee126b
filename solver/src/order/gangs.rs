//! Whether a gang may start: its minimums and its required topology.

use smallvec::SmallVec;

use crate::model::{Cluster, Gang, PodId};
use crate::problem::{Problem, Roster};
use crate::state::State;
use crate::tables::topology::Topology;

/// One gang with its members.
#[derive(Clone, Copy)]
pub(crate) struct Squad<'a> {
    cluster: &'a Cluster,
    problem: &'a Problem,
    pub(crate) gang: &'a Gang,
    pub(crate) roster: &'a Roster,
}

/// How many more members each role needs, and the whole gang.
struct Lack {
    by_role: SmallVec<[u32; 4]>,
    in_all: u32,
}

impl<'a> Squad<'a> {
    pub(crate) fn new(state: &State<'a>, id: usize) -> Self {
        let (cluster, problem) = (state.cluster, state.problem);
        Self { cluster, problem, gang: &cluster.gangs[id], roster: &problem.gangs[id] }
    }

    pub(crate) fn role(&self, pod: PodId) -> Option<u32> {
        self.cluster.template_of(pod).gang?.role
    }

    pub(crate) fn topology(&self, rule: usize) -> &'a Topology {
        &self.problem.topologies[self.roster.keys[rule]]
    }

    /// Whether it would meet its minimums if every member had a node.
    pub(crate) fn has_enough(&self) -> bool {
        self.lack(self.members()).is_none()
    }

    /// Whether it binds nobody, or may start as it is.
    pub(crate) fn is_sound(&self, state: &State) -> bool {
        self.roster.pending.iter().all(|&pod| state.node_of(pod).is_none()) || self.may_start(state)
    }

    pub(crate) fn may_start(&self, state: &State) -> bool {
        self.lack(self.placed(state).map(|(pod, _)| pod)).is_none() && self.keeps_topology(state)
    }

    /// The members without a node, and how many of the first are needed for the minimums.
    pub(crate) fn waiting(&self, state: &State) -> (Vec<PodId>, usize) {
        let Lack { mut by_role, in_all } = self.lack(self.placed(state).map(|(pod, _)| pod));
        let waiting = self.roster.pending.iter().copied().filter(|&pod| state.node_of(pod).is_none());
        let (mut needed, mut optional): (Vec<_>, Vec<_>) = waiting.partition(|&pod| {
            let lacking = self.role(pod).map(|role| &mut by_role[role as usize]);
            lacking.filter(|lacking| **lacking > 0).map(|lacking| *lacking -= 1).is_some()
        });
        // The smallest make up the total.
        let more = (in_all as usize).saturating_sub(needed.len()).min(optional.len());
        needed.extend(optional.drain(optional.len() - more..));
        let count = needed.len();
        needed.extend(optional);
        (needed, count)
    }

    /// The domains of the placed members that a rule binds, in order, each with how many it holds.
    pub(crate) fn by_domain(&self, state: &State, rule: usize) -> SmallVec<[(Option<u32>, usize); 4]> {
        let mut counts = SmallVec::<[(Option<u32>, usize); 4]>::new();
        for (_, node) in self.placed(state).filter(|&(pod, _)| self.gang.topology[rule].binds(self.role(pod)))
        {
            let domain = self.topology(rule).domain(node);
            match counts.binary_search_by_key(&domain, |entry| entry.0) {
                Ok(at) => counts[at].1 += 1,
                Err(at) => counts.insert(at, (domain, 1)),
            }
        }
        counts
    }

    fn members(&self) -> impl Iterator<Item = PodId> + use<'a> {
        self.roster.running.iter().chain(&self.roster.pending).copied()
    }

    fn placed(&self, state: &State) -> impl Iterator<Item = (PodId, usize)> {
        self.members().filter_map(|pod| Some((pod, state.node_of(pod)?)))
    }

    fn lack(&self, members: impl Iterator<Item = PodId>) -> Lack {
        let by_role = self.gang.roles.iter().map(|role| role.min_members).collect();
        let mut lack = Lack { by_role, in_all: self.gang.min_members };
        for pod in members {
            lack.in_all = lack.in_all.saturating_sub(1);
            if let Some(role) = self.gang.roles.first().and_then(|_| self.role(pod)) {
                lack.by_role[role as usize] = lack.by_role[role as usize].saturating_sub(1);
            }
        }
        lack
    }

    fn keeps_topology(&self, state: &State) -> bool {
        self.gang.topology.iter().enumerate().filter(|(_, rule)| rule.required).all(|(at, rule)| {
            let counts = self.by_domain(state, at);
            let in_slices = |size: u32| counts.iter().all(|(_, count)| count % size as usize == 0);
            counts.iter().all(|(domain, _)| domain.is_some())
                && rule.slice_size.map_or(counts.len() <= 1, in_slices)
        })
    }
}

impl Lack {
    fn is_none(&self) -> bool {
        self.in_all == 0 && self.by_role.iter().all(|&lacking| lacking == 0)
    }
}
