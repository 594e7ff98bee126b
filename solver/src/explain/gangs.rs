//! How far a gang gets, found by placing it and taking it off again.

use rustc_hash::FxHashMap;

use super::refusals;
use super::survey::Survey;
use crate::explanation::{Cause, Explanation, GangRefusal, Refusal};
use crate::forms::ledger::Ledger;
use crate::goals::Goals;
use crate::model::{Gang, PodId};
use crate::placer::{Placer, gangs};
use crate::rule::Rule;
use crate::state::State;

#[derive(Clone)]
enum Verdict {
    Refused(GangRefusal),
    /// It meets its minimums, with this many of the waiting members.
    Sound(usize),
}

pub(super) struct Trials<'a> {
    state: State<'a>,
    placer: Placer<'a>,
    verdicts: FxHashMap<usize, Verdict>,
}

impl<'a> Trials<'a> {
    pub(super) fn new(state: &State<'a>, goals: &'a Goals) -> Self {
        let placer = Placer::for_what_is_taken(&state.counters, goals);
        Self { state: state.clone(), placer, verdicts: FxHashMap::default() }
    }

    /// Why the pod's gang cannot start, if it has one that cannot.
    pub(super) fn refusal(&mut self, pod: PodId) -> Option<GangRefusal> {
        match self.verdict(pod)? {
            Verdict::Refused(refusal) => Some(refusal),
            Verdict::Sound(_) => None,
        }
    }

    /// Completes the explanation of a member that a plan leaves out.
    pub(super) fn add_to(&mut self, explanation: &mut Explanation, at_start: &mut Self) {
        let pod = explanation.pod;
        match self.verdict(pod) {
            Some(Verdict::Refused(refusal)) => {
                explanation.gang = Some(refusal);
                if matches!(explanation.cause, None | Some(Cause::Batch)) {
                    explanation.cause = Some(at_start.refusal(pod).map_or(Cause::Batch, |_| Cause::Gang));
                }
            }
            // The gang runs, and the nodes that have room lie outside its domain.
            Some(Verdict::Sound(0)) if !explanation.feasible.is_empty() => {
                let nodes = std::mem::take(&mut explanation.feasible).len();
                self.add_topology(&mut explanation.refusals, pod, nodes);
                explanation.cause = Some(Cause::Gang);
            }
            _ => {}
        }
    }

    /// Finds out whether the nodes would take a gang that cannot start, if there were no quotas.
    pub(super) fn judge_nodes(&mut self, explanation: &mut Explanation) {
        let (Some(standing), Some(refusal)) = (&mut explanation.quota, &explanation.gang) else { return };
        let quotas = std::mem::replace(&mut self.state.counters.quotas, Ledger::waived());
        let mark = self.state.mark();
        standing.nodes_have_room = !standing.admits
            && gangs::attempt(&mut (&mut self.state, &mut self.placer), refusal.gang as usize);
        self.state.undo(mark);
        self.state.counters.quotas = quotas;
    }

    fn gang_of(&self, pod: PodId) -> Option<(usize, &'a Gang)> {
        let cluster = self.state.cluster;
        let id = cluster.template_of(pod).gang?.gang as usize;
        Some((id, &cluster.gangs[id]))
    }

    fn verdict(&mut self, pod: PodId) -> Option<Verdict> {
        let (id, gang) = self.gang_of(pod)?;
        if !self.verdicts.contains_key(&id) {
            let verdict = self.try_out(id, gang);
            self.verdicts.insert(id, verdict);
        }
        self.verdicts.get(&id).cloned()
    }

    fn try_out(&mut self, id: usize, gang: &Gang) -> Verdict {
        let (before, mark) = (self.state.placed(), self.state.mark());
        let is_sound = gangs::attempt(&mut (&mut self.state, &mut self.placer), id);
        let fit = self.state.placed().saturating_sub(before);
        let verdict =
            if is_sound { Verdict::Sound(fit) } else { Verdict::Refused(self.describe(id, gang, fit)) };
        self.state.undo(mark);
        verdict
    }

    /// With the members that fit still placed.
    fn describe(&self, id: usize, gang: &Gang, fit: usize) -> GangRefusal {
        let (running, pending) =
            (&self.state.problem.gangs[id].running, &self.state.problem.gangs[id].pending);
        let role_of = |pod: PodId| self.state.cluster.template_of(pod).gang?.role.map(|role| role as usize);
        let (mut existing, mut placed) = (vec![0; gang.roles.len()], vec![0; gang.roles.len()]);
        for (pod, role) in running.iter().chain(pending).filter_map(|&pod| Some((pod, role_of(pod)?))) {
            existing[role] += 1;
            placed[role] += u32::from(self.state.node_of(pod).is_some());
        }
        let by_roles = gang.roles.iter().fold(0, |sum, role| role.min_members.saturating_add(sum));
        let needed = gang.min_members.max(by_roles);
        let enough_exist = running.len() + pending.len() >= needed as usize
            && gang.roles.iter().zip(existing).all(|(role, existing)| existing >= role.min_members);
        let is_wanted =
            |pod: PodId| role_of(pod).is_some_and(|role| placed[role] < gang.roles[role].min_members);
        let waiting =
            pending.iter().copied().filter(|&pod| enough_exist && self.state.node_of(pod).is_none());
        let next = waiting.clone().find(|&pod| is_wanted(pod)).or_else(|| waiting.clone().next_back());
        let blockers = next.map_or_else(Vec::new, |next| {
            let survey = Survey::new(&self.state.counters, next);
            let mut blockers = refusals::list(&survey);
            self.add_topology(&mut blockers, next, survey.feasible().count());
            blockers
        });
        let (running, pending) = (running.len() as u32, pending.len() as u32);
        GangRefusal { gang: id as u32, needed, running, pending, fit: fit as u32, next, blockers }
    }

    /// Counts nodes that only the gang's topology keeps a member off.
    fn add_topology(&self, refusals: &mut Vec<Refusal>, pod: PodId, nodes: usize) {
        let required =
            self.gang_of(pod).and_then(|(_, gang)| gang.topology.iter().find(|rule| rule.required));
        if nodes > 0 {
            let subject = required.map(|rule| rule.key.clone());
            refusals.push(Refusal { rule: Rule::GangTopology, nodes, subject, shortfalls: Vec::new() });
            refusals.sort_by_key(|refusal| refusal.rule);
        }
    }
}
