//! The counts of every tally, and how far they are from their laws in all.

use crate::forms::Profile;
use crate::forms::tally::{Counts, Force, Law, Part, Tally, TallyId};
use crate::model::{Cluster, PodId};
use crate::problem::Problem;
use crate::rule::Rule;

/// Sums over the tallies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Breaches {
    pub(crate) hard: i128,
    /// By weight.
    pub(crate) soft: i128,
    /// The same, of what each tally has beyond what is tolerated of it.
    pub(crate) new_hard: i128,
    pub(crate) new_soft: i128,
}

impl Breaches {
    /// All that is not tolerated.
    pub(crate) fn harm(&self) -> i128 {
        self.new_hard + self.new_soft
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tallies {
    counts: Vec<Counts>,
    tolerated: Vec<u64>,
    pub(crate) breaches: Breaches,
}

impl Tallies {
    /// With the running pods counted that pass the test. What those breach already is tolerated.
    pub(crate) fn new(cluster: &Cluster, problem: &Problem, counts_in: impl Fn(&Tally) -> bool) -> Self {
        let counts = |(id, tally): (u32, &Tally)| {
            let members =
                problem.pending_members(TallyId(id)).iter().map(|&class| problem.pending_of(class).len());
            let domains =
                if counts_in(tally) { problem.topologies[tally.key].domains().min(members.sum()) } else { 0 };
            Counts::new(domains, !problem.moves_pods)
        };
        let counts = (0..).zip(&problem.tallies).map(counts).collect();
        let mut tallies =
            Self { counts, tolerated: vec![0; problem.tallies.len()], breaches: Breaches::default() };
        for &(pod, node) in problem.running.iter().filter(|_| !problem.tallies.is_empty()) {
            let parts = parts_of_running(cluster, problem, pod)
                .filter(|part| counts_in(&problem.tallies[part.tally]));
            parts.for_each(|part| tallies.count(problem, part, node as usize, 1));
        }
        tallies.tolerate(problem, |_| true);
        tallies
    }

    /// Takes the present breaches of some tallies as given, besides what was tolerated before.
    pub(crate) fn tolerate(&mut self, problem: &Problem, which: impl Fn(&Tally) -> bool) {
        for (id, tally) in (0..).map(TallyId).zip(&problem.tallies).filter(|(_, tally)| which(tally)) {
            self.note(id, tally, self.counts[id].breaches, -1);
            self.tolerated[id] = self.tolerated[id].max(self.counts[id].breaches);
            self.note(id, tally, self.counts[id].breaches, 1);
        }
    }

    #[inline]
    pub(crate) fn count(&mut self, problem: &Problem, part: Part, node: usize, pods: i32) {
        let tally = &problem.tallies[part.tally];
        let Some(domain) = problem.domain(tally, node) else { return };
        let counts = &mut self.counts[part.tally];
        let before = counts.breaches;
        counts.count(tally.law, part, domain, pods);
        let after = counts.breaches;
        if after != before {
            self.note(part.tally, tally, before, -1);
            self.note(part.tally, tally, after, 1);
        }
    }

    fn note(&mut self, id: TallyId, tally: &Tally, breaches: u64, sign: i128) {
        let Breaches { hard, soft, new_hard, new_soft } = &mut self.breaches;
        let (all, new, weight) =
            if tally.is_hard() { (hard, new_hard, 1) } else { (soft, new_soft, tally.weight()) };
        *all += sign * i128::from(weight) * i128::from(breaches);
        *new += sign * i128::from(weight) * i128::from(breaches.saturating_sub(self.tolerated[id]));
    }

    /// By how much one more pod on the node would fall short of one law.
    #[inline]
    pub(crate) fn regret(&self, problem: &Problem, part: Part, node: usize) -> u32 {
        let tally = &problem.tallies[part.tally];
        problem
            .domain(tally, node)
            .map_or(0, |domain| self.counts[part.tally].regret(tally.law, part, domain))
    }

    /// What one more pod on the node would cost availability by the soft laws.
    #[inline]
    pub(crate) fn price(&self, problem: &Problem, profile: &Profile, node: usize) -> u64 {
        let soft = profile
            .parts
            .iter()
            .map(|&part| (part, problem.tallies[part.tally].weight()))
            .filter(|part| part.1 > 0);
        soft.map(|(part, weight)| weight * u64::from(self.regret(problem, part, node))).sum()
    }

    /// The hard laws, of those that are asked about, that keep a pod off the node.
    #[inline]
    pub(crate) fn refusals<'s>(
        &'s self,
        problem: &'s Problem,
        profile: &'s Profile,
        node: usize,
        asks: impl Fn(&Tally) -> bool + 's,
    ) -> impl Iterator<Item = (Rule, TallyId)> + 's {
        profile.parts.iter().filter_map(move |&part| {
            let tally = &problem.tallies[part.tally];
            let Force::Hard(rule) = tally.force else { return None };
            let refuses =
                || self.regret(problem, part, node) > 0 || self.founds_in_part(problem, profile, part);
            (asks(tally) && refuses()).then_some((rule, part.tally))
        })
    }

    /// A pod may found its group only if none of its terms finds a member.
    #[inline]
    fn founds_in_part(&self, problem: &Problem, profile: &Profile, part: Part) -> bool {
        let is_term = |part: &&Part| {
            let tally = &problem.tallies[part.tally];
            part.is_owner && tally.law == Law::Near && tally.is_hard()
        };
        is_term(&&part)
            && self.counts[part.tally].members == 0
            && profile.parts.iter().filter(is_term).any(|other| self.counts[other.tally].members > 0)
    }
}

impl std::ops::Index<TallyId> for Tallies {
    type Output = Counts;

    #[inline]
    fn index(&self, id: TallyId) -> &Counts {
        &self.counts[id]
    }
}

/// A pod that stays put has arrived, so only fixed caps still bind it. A terminating one is no replica.
pub(crate) fn parts_of_running<'a>(
    cluster: &Cluster,
    problem: &'a Problem,
    pod: PodId,
) -> impl Iterator<Item = Part> + use<'a> {
    let is_terminating = cluster[pod].terminating;
    problem.profile_of_pod(cluster, pod).parts.iter().filter_map(move |&part| {
        let tally = &problem.tallies[part.tally];
        let is_owner = part.is_owner && (tally.is_fixed_cap() || (problem.moves_pods && !is_terminating));
        let is_member =
            part.is_member && !(is_terminating && matches!(tally.law, Law::Even { .. } | Law::Span(_)));
        (is_owner || is_member).then_some(Part { is_owner, is_member, ..part })
    })
}
