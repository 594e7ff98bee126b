//! Whether a pod is where its rules and preferences would have it.

use super::State;
use crate::forms::tally::{Law, Part, Tally};
use crate::model::{Effect, PodId, Taint};
use crate::rule::Rule;
use crate::tables::masks::MaskId;

/// Taints that tell of a node's passing state, and ask nobody to leave.
const CONDITION_PREFIX: &str = "node.kubernetes.io/";

impl State<'_> {
    /// Whether a running pod's own selectors or tolerations refuse the node.
    pub(crate) fn is_misplaced(&self, pod: PodId, node: Option<usize>) -> bool {
        let (profile, Some(node)) = (self.problem.profile(self.problem.class_of(pod)), node) else {
            return false;
        };
        let repels = |taint: &Taint| {
            taint.effect != Effect::PreferNoSchedule
                && !taint.key.starts_with(CONDITION_PREFIX)
                && !self.cluster.template_of(pod).spec.tolerates(taint)
        };
        let refuses = |&(rule, nodes): &(Rule, MaskId)| {
            !self.problem.masks[nodes].contains(node)
                && (rule == Rule::NodeAffinity
                    || (rule == Rule::Taint && self.cluster.nodes[node].taints.iter().any(repels)))
        };
        !profile.belongs_to_node && !self.cluster[pod].terminating && profile.masks.iter().any(refuses)
    }

    /// Whether the pod has a part in any breach, or is not where it would rather be.
    pub(crate) fn is_discontent(&self, pod: PodId) -> bool {
        let (problem, Some(node)) = (self.problem, self.node_of(pod)) else { return false };
        let mut favoured = problem.profile(problem.class_of(pod)).favoured.iter();
        (self.cluster[pod].node.is_none() && favoured.any(|&nodes| !problem.masks[nodes].contains(node)))
            || self.falls_short(pod, |_| true)
    }

    /// Whether the pod goes without a preference, or sits with its replicas.
    pub(crate) fn lacks_availability(&self, pod: PodId) -> bool {
        self.falls_short(pod, |tally| !tally.is_hard())
    }

    /// Whether the pod has a part in the breach of a hard law.
    pub(crate) fn is_in_violation(&self, pod: PodId) -> bool {
        self.node_of(pod).is_some_and(|node| {
            self.is_misplaced(pod, Some(node)) || self.is_in_breach(pod, node, Tally::is_hard)
        })
    }

    fn falls_short(&self, pod: PodId, asks: impl Fn(&Tally) -> bool) -> bool {
        let profile = self.problem.profile(self.problem.class_of(pod));
        self.node_of(pod).is_some_and(|node| {
            self.problem.unmet_wishes(profile, node) > 0 || self.is_in_breach(pod, node, asks)
        })
    }

    fn is_in_breach(&self, pod: PodId, node: usize, asks: impl Fn(&Tally) -> bool) -> bool {
        let problem = self.problem;
        problem.profile(problem.class_of(pod)).parts.iter().any(|part: &Part| {
            let (tally, counts) = (&problem.tallies[part.tally], &self.counters.tallies[part.tally]);
            let domain = problem.domain(tally, node).filter(|_| counts.breaches > 0 && asks(tally));
            domain.is_some_and(|domain| match tally.law {
                Law::Span(_) => counts.cell(domain).members > 1,
                law => counts.breaches_in(law, counts.cell(domain)) > 0,
            })
        })
    }
}
