//! Places a gang whole or not at all, within the domains that its topology asks for.

mod search;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use self::search::Search;
use super::single::Placer;
use crate::model::{Gang, PodId};
use crate::problem::Problem;
use crate::state::State;
use crate::tables::node_index::Topology;
use crate::tables::node_set::NodeSet;

/// The pods of every gang.
#[derive(Default)]
pub(crate) struct Rosters {
    /// Largest first, since those are hardest to place.
    pub(crate) pending: Vec<Vec<PodId>>,
    /// Without terminating pods, which count for nothing.
    pub(crate) running: Vec<Vec<PodId>>,
}

impl Rosters {
    pub(crate) fn new(problem: &Problem) -> Self {
        let gangs = problem.cluster.gangs.len();
        let mut rosters = Self { pending: vec![Vec::new(); gangs], running: vec![Vec::new(); gangs] };
        if gangs == 0 {
            return rosters;
        }
        let mut classes: Vec<_> = problem
            .pending_classes()
            .filter_map(|class| Some((class, problem.profile(class).gang?)))
            .collect();
        classes.sort_by(|a, b| problem.demand(b.0).iter().rev().cmp(problem.demand(a.0).iter().rev()));
        for (class, member) in classes {
            rosters.pending[member.gang as usize].extend(problem.pending_of(class));
        }
        for &(pod, _) in problem.running.iter().filter(|&&(pod, _)| !problem.cluster[pod].terminating) {
            problem
                .profile_of_pod(pod)
                .gang
                .inspect(|member| rosters.running[member.gang as usize].push(pod));
        }
        rosters
    }

    /// Whether the gang would meet its minimums if every member had a node.
    pub(crate) fn has_enough(&self, problem: &Problem, gang: usize) -> bool {
        let squad = Squad::new(problem, self, gang);
        squad.is_enough(squad.members.into_iter().flatten().copied())
    }

    /// Whether the members that have a node meet the gang's minimums and required topology.
    pub(crate) fn is_sound(&self, state: &State, gang: usize) -> bool {
        let squad = Squad::new(state.problem, self, gang);
        squad.has_minimum(state) && squad.keeps_topology(state)
    }
}

/// How far a gang got.
pub(crate) struct Attempt {
    /// The members that were placed, in order. They stay placed even if the gang is not sound.
    pub(crate) placed: Vec<PodId>,
    pub(crate) is_sound: bool,
}

/// A way to find a node for one pod.
pub(crate) trait Seater<'a> {
    fn state(&self) -> &State<'a>;

    fn seat(&mut self, pod: PodId, within: Option<&NodeSet>) -> bool;

    /// Takes back the last seating.
    fn unseat(&mut self, last: PodId);

    /// Whether it may succeed where there is no room yet.
    fn makes_room(&self) -> bool {
        false
    }
}

impl<'a> Seater<'a> for (&mut State<'a>, &mut Placer<'_>) {
    fn state(&self) -> &State<'a> {
        self.0
    }

    fn seat(&mut self, pod: PodId, within: Option<&NodeSet>) -> bool {
        self.1.place(self.0, pod, within)
    }

    fn unseat(&mut self, last: PodId) {
        self.1.remove(self.0, last);
    }
}

/// Places as many of the gang's waiting members as fit, or none. Returns them in order.
pub(crate) fn place(state: &mut State, placer: &mut Placer, rosters: &Rosters, gang: usize) -> Vec<PodId> {
    let mut attempt = attempt(state, placer, rosters, gang);
    if !attempt.is_sound {
        attempt.placed.drain(..).rev().for_each(|pod| placer.remove(state, pod));
    }
    attempt.placed
}

pub(crate) fn attempt(state: &mut State, placer: &mut Placer, rosters: &Rosters, gang: usize) -> Attempt {
    attempt_with(&mut (state, placer), rosters, gang)
}

pub(crate) fn attempt_with<'a>(seater: &mut dyn Seater<'a>, rosters: &Rosters, gang: usize) -> Attempt {
    let squad = Squad::new(seater.state().problem, rosters, gang);
    let (waiting, needed) = squad.waiting(seater.state());
    let mut rules: Vec<usize> = (0..squad.gang.topology.len()).collect();
    rules.sort_by_key(|&at| {
        let rule = &squad.gang.topology[at];
        let members = if rule.roles.is_empty() { usize::MAX } else { rule.roles.len() };
        (Reverse(members), rule.slice_size.is_some(), squad.topology(at).domains())
    });
    let mut search = Search { squad: &squad, seater, placed: Vec::new(), needed: &waiting[..needed] };
    let is_sound = |state: &State| squad.has_minimum(state) && squad.keeps_topology(state);
    search.place_under(&waiting, &rules, None);
    if !is_sound(search.seater.state()) && needed < waiting.len() && needed > 0 {
        // The optional members may have been in the way.
        search.undo(0);
        search.place_under(&waiting[..needed], &rules, None);
    }
    Attempt { is_sound: is_sound(search.seater.state()), placed: search.placed }
}

struct Squad<'a> {
    problem: &'a Problem<'a>,
    id: usize,
    gang: &'a Gang,
    members: [&'a [PodId]; 2],
}

impl<'a> Squad<'a> {
    fn new(problem: &'a Problem<'a>, rosters: &'a Rosters, id: usize) -> Self {
        Self {
            problem,
            id,
            gang: &problem.cluster.gangs[id],
            members: [&rosters.running[id], &rosters.pending[id]],
        }
    }

    fn role(&self, pod: PodId) -> Option<u32> {
        self.problem.profile_of_pod(pod).gang?.role
    }

    fn topology(&self, rule: usize) -> &'a Topology<'a> {
        &self.problem.topologies[self.problem.gang_keys[self.id][rule] as usize]
    }

    fn placed(&self, state: &State) -> impl Iterator<Item = (PodId, usize)> {
        self.members.into_iter().flatten().filter_map(|&pod| Some((pod, state.node_of(pod)?)))
    }

    /// How many more members each role needs, and the whole gang.
    fn lacking(&self, members: impl Iterator<Item = PodId>) -> (Vec<u32>, u32) {
        let mut by_role: Vec<u32> = self.gang.roles.iter().map(|role| role.min_members).collect();
        let mut in_all = self.gang.min_members;
        for pod in members {
            in_all = in_all.saturating_sub(1);
            self.role(pod).inspect(|&role| by_role[role as usize] = by_role[role as usize].saturating_sub(1));
        }
        (by_role, in_all)
    }

    fn has_minimum(&self, state: &State) -> bool {
        self.is_enough(self.placed(state).map(|(pod, _)| pod))
    }

    fn is_enough(&self, members: impl Iterator<Item = PodId>) -> bool {
        let (by_role, in_all) = self.lacking(members);
        in_all == 0 && by_role.iter().all(|&lacking| lacking == 0)
    }

    /// The members without a node, and how many of the first are needed for the minimums.
    fn waiting(&self, state: &State) -> (Vec<PodId>, usize) {
        let (mut by_role, in_all) = self.lacking(self.placed(state).map(|(pod, _)| pod));
        let waiting = self.members[1].iter().copied().filter(|&pod| state.node_of(pod).is_none());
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

    /// The placed members that a rule binds, by domain.
    fn by_domain(&self, state: &State, rule: usize) -> FxHashMap<Option<u32>, usize> {
        let mut counts = FxHashMap::default();
        for (_, node) in self.placed(state).filter(|&(pod, _)| self.gang.topology[rule].binds(self.role(pod)))
        {
            *counts.entry(self.topology(rule).domain(node)).or_default() += 1;
        }
        counts
    }

    fn keeps_topology(&self, state: &State) -> bool {
        self.gang.topology.iter().enumerate().filter(|(_, rule)| rule.required).all(|(at, rule)| {
            let counts = self.by_domain(state, at);
            let in_slices = |size: u32| counts.values().all(|count| count % size as usize == 0);
            !counts.contains_key(&None) && rule.slice_size.map_or(counts.len() <= 1, in_slices)
        })
    }
}
