//! Disruption budgets, and who may be evicted.

use rustc_hash::FxHashMap;

use super::selection::SelectorIndex;
use super::{Fault, Step, Violation};
use crate::model::{Cluster, NodeId, PodId, TemplateId};

pub(super) struct Budgets<'a> {
    cluster: &'a Cluster,
    index: SelectorIndex<'a>,
    selecting: FxHashMap<TemplateId, Vec<usize>>,
    spent: FxHashMap<usize, u32>,
}

impl<'a> Budgets<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        let budgets = cluster.disruption_budgets.iter();
        let selectors = budgets.map(|it| (Some(std::slice::from_ref(&it.namespace)), &it.selector));
        let index = SelectorIndex::new(selectors);
        Self { cluster, index, selecting: FxHashMap::default(), spent: FxHashMap::default() }
    }

    pub(super) fn allow(&mut self, pod: PodId) -> Result<(), Violation> {
        match *self.selecting(pod) {
            [] => Ok(()),
            [only] => {
                let allowed = self.cluster.disruption_budgets[only].disruptions_allowed;
                let spent = self.spent.get(&only).copied().unwrap_or(0);
                if spent < allowed || self.goes_free(pod, only) {
                    Ok(())
                } else {
                    Err(Violation::DisruptionBudget(only))
                }
            }
            [first, ..] => Err(Violation::DisruptionBudget(first)),
        }
    }

    pub(super) fn spend(&mut self, pod: PodId) {
        if let [only] = *self.selecting(pod)
            && !self.goes_free(pod, only)
        {
            *self.spent.entry(only).or_default() += 1;
        }
    }

    pub(super) fn end_wave(&mut self) {
        self.spent = FxHashMap::default();
    }

    /// The eviction API lets a pod that is not ready go while the rest are healthy enough.
    fn goes_free(&self, pod: PodId, budget: usize) -> bool {
        let budget = &self.cluster.disruption_budgets[budget];
        let is_healthy = budget.desired_healthy > 0 && budget.current_healthy >= budget.desired_healthy;
        self.cluster[pod].unready && (budget.always_allows_unhealthy || is_healthy)
    }

    fn selecting(&mut self, pod: PodId) -> &[usize] {
        let cluster = self.cluster;
        self.selecting.entry(cluster.shape_of(pod).template).or_insert_with(|| {
            let template = cluster.template_of(pod);
            let mut budgets = self.index.candidates(template);
            budgets.retain(|&at| cluster.disruption_budgets[at].selector.matches(&template.labels));
            budgets
        })
    }
}

/// The evictions that no bound pod has the priority to ask for.
pub(super) fn needless_evictions<Steps: Iterator<Item = (Step, PodId, NodeId)>>(
    cluster: &Cluster,
    taken: impl Fn() -> Steps,
) -> impl Iterator<Item = Fault> {
    let spec = |pod: PodId| &cluster.template_of(pod).spec;
    let preempts = |&(step, pod, _): &_| matches!(step, Step::Binding(_)) && !spec(pod).never_preempts;
    let highest = taken().filter(preempts).map(|(_, pod, _)| spec(pod).priority).max();
    taken()
        .filter(move |&(step, pod, _)| {
            matches!(step, Step::Eviction(_)) && Some(spec(pod).priority) >= highest
        })
        .map(|(step, pod, node)| Fault { step, pod, node, violation: Violation::NoPreemptor })
}
