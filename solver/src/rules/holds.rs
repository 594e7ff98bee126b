//! What keeps a pod off every node: scheduling gates, rules that are not modelled, and the guard
//! against memory limits too low to start.

use crate::forms::Forms;
use crate::model::{Cluster, TemplateId};
use crate::{Guards, Rule};

pub(super) fn compile(forms: &mut Forms) {
    let guards = forms.scope.guards;
    let low_limits = guards.strict.then(|| LowLimits::new(forms.cluster, guards));
    for (id, template) in forms.placed() {
        let reasons = [
            (!template.spec.gates.is_empty(), Rule::SchedulingGate),
            (template.spec.blocked.is_some(), Rule::Blocked),
            (low_limits.as_ref().is_some_and(|limits| limits.keep_out(id)), Rule::MemoryLimit),
        ];
        if let Some((_, rule)) = reasons.into_iter().find(|&(applies, _)| applies) {
            forms.veto(id, rule);
        }
    }
}

/// Finds memory limits so low that a container may be killed as it starts.
pub(crate) struct LowLimits<'a> {
    cluster: &'a Cluster,
    least: u64,
    /// By gang: its placeholders or one of its pending members have such a limit.
    gangs: Vec<bool>,
}

impl<'a> LowLimits<'a> {
    pub(crate) fn new(cluster: &'a Cluster, guards: &Guards) -> Self {
        let mut limits = Self { cluster, least: guards.min_memory_limit, gangs: Vec::new() };
        let placeholders =
            cluster.gangs.iter().map(|gang| limits.low(gang.lowest_placeholder_memory).is_some());
        limits.gangs = placeholders.collect();
        if !cluster.gangs.is_empty() {
            for template in cluster.pending().map(|pod| cluster.template_of(pod)) {
                if let (Some(member), Some(_)) =
                    (template.gang, limits.low(template.spec.lowest_memory_limit))
                {
                    limits.gangs[member.gang as usize] = true;
                }
            }
        }
        limits
    }

    /// Whether [`Guards::strict`] leaves pending pods of this template unplaced.
    pub(crate) fn keep_out(&self, template: TemplateId) -> bool {
        let template = &self.cluster[template];
        self.low(template.spec.lowest_memory_limit).is_some()
            || template.gang.is_some_and(|member| self.gangs[member.gang as usize])
    }

    /// The lower of the template's own limit and its placeholders', if it is too low.
    pub(crate) fn lowest(&self, template: TemplateId) -> Option<u64> {
        let template = &self.cluster[template];
        let gang = template.gang.map(|member| &self.cluster.gangs[member.gang as usize]);
        let limits =
            [template.spec.lowest_memory_limit, gang.and_then(|gang| gang.lowest_placeholder_memory)];
        limits.into_iter().filter_map(|limit| self.low(limit)).min()
    }

    /// A limit of zero is no limit.
    fn low(&self, limit: Option<u64>) -> Option<u64> {
        limit.filter(|limit| (1..self.least).contains(limit))
    }
}
