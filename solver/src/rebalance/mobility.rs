//! Which running pods may move, and which disruption budget each draws on.

use rustc_hash::FxHashSet;

use crate::model::{Cluster, OwnerKind, PodId, PodVolume, Storage, Text};
use crate::problem::Problem;
use crate::rules::ledgers::Concern;
use crate::state::Books;
use crate::tables::interner::Interner;
use crate::tables::pod_groups::{Group, GroupMatcher};
use crate::{Mobility, Pin};

/// Where Kubernetes' own critical priority classes start.
const SYSTEM_PRIORITY: i32 = 2_000_000_000;

pub(super) struct Pins {
    /// The namespace and name of each claim whose volume lies on a node's own disk.
    local_claims: FxHashSet<(Text, Text)>,
    /// By pod.
    pins: Vec<Option<Pin>>,
    is_preemptible: Vec<bool>,
    /// By template, the budgets that select it.
    budgets: Vec<Vec<u32>>,
}

impl Pins {
    pub(super) fn new(problem: &Problem, mobility: &Mobility) -> Self {
        let cluster = problem.cluster;
        let pods = cluster.pods.len();
        let mut pins = Self {
            local_claims: local_claims(cluster),
            pins: vec![None; pods],
            is_preemptible: vec![false; pods],
            budgets: budgets_by_template(cluster),
        };
        let books = Books::new(problem);
        for &(pod, node) in &problem.running {
            let is_held = |pin: &Pin| !(pin.can_be_lifted() && mobility.lifted.contains(pin));
            let mut held = pins.reasons(&books, mobility, pod, node as usize).filter(is_held);
            let first = held.clone().next();
            // These pins are about starting again elsewhere, which a preempted pod is not promised.
            let is_preemptible =
                held.all(|pin| matches!(pin, Pin::Unsupported | Pin::Ownerless | Pin::Job | Pin::GangMember));
            pins.pins[pod.index()] = first;
            pins.is_preemptible[pod.index()] =
                is_preemptible && !problem.saturated.contains(&(node as usize));
        }
        pins
    }

    pub(super) fn of(&self, pod: PodId) -> Option<Pin> {
        self.pins[pod.index()]
    }

    pub(super) fn is_preemptible(&self, pod: PodId) -> bool {
        self.is_preemptible[pod.index()]
    }

    pub(super) fn budget(&self, cluster: &Cluster, pod: PodId) -> Option<usize> {
        self.budgets[cluster.shape_of(pod).template.index()].first().map(|&budget| budget as usize)
    }

    fn reasons(
        &self,
        books: &Books,
        mobility: &Mobility,
        id: PodId,
        node: usize,
    ) -> impl Iterator<Item = Pin> + Clone + use<> {
        let (problem, cluster) = (books.problem, books.problem.cluster);
        let (pod, template) = (&cluster[id], cluster.template_of(id));
        let spec = &template.spec;
        let age = pod.started.map(|started| mobility.now.saturating_sub(started));
        let has_no_budget = match self.budgets[cluster.shape_of(id).template.index()][..] {
            [] => false,
            [only] => cluster.disruption_budgets[only as usize].disruptions_allowed == 0,
            // The eviction API refuses a pod that several budgets select.
            _ => true,
        };
        let has_topology = template.gang.is_some_and(|member| {
            cluster.gangs[member.gang as usize].topology.iter().any(|rule| rule.required)
        });
        let is_unsupported = has_topology
            || !spec.device_claims.is_empty()
            || problem.extras(problem.class_of(id)).concern == Concern::Ordered
            || books.veto(id).is_some()
            || problem.saturated.contains(&node);
        let is_selected = (mobility.namespaces.is_empty()
            || mobility.namespaces.contains(&template.namespace))
            && !mobility.excluded_namespaces.contains(&template.namespace)
            && mobility.selector.matches(&template.labels)
            && !mobility
                .excluded_selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&template.labels));
        let has_expired = spec.opt_out_seconds.zip(age).is_some_and(|(seconds, age)| age >= seconds);
        let is_local = |volume: &PodVolume| matches!(volume, PodVolume::Claim(name) if self.local_claims.contains(&(template.namespace.clone(), name.clone())));
        let has_local_volume = (spec.local_data || spec.volumes.iter().any(is_local)) && !spec.safe_to_evict;
        let reasons = [
            (template.belongs_to_node(), Pin::BelongsToNode),
            (pod.terminating, Pin::Terminating),
            (has_no_budget, Pin::DisruptionBudget),
            (!is_selected, Pin::NotSelected),
            (age.is_some_and(|age| u64::from(age) < mobility.min_age.as_secs()), Pin::TooYoung),
            (template.owner.is_none(), Pin::Ownerless),
            (spec.priority >= SYSTEM_PRIORITY, Pin::SystemCritical),
            (template.owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::Job), Pin::Job),
            (template.gang.is_some(), Pin::GangMember),
            (has_local_volume, Pin::LocalData),
            (spec.opt_out.is_some() && !has_expired, Pin::OptOut),
            (cluster.nodes[node].opt_out.is_some(), Pin::NodeOptOut),
            (is_unsupported, Pin::Unsupported),
        ];
        reasons.into_iter().filter_map(|(applies, pin)| applies.then_some(pin))
    }
}

fn local_claims(cluster: &Cluster) -> FxHashSet<(Text, Text)> {
    let Storage { claims, volumes, .. } = &cluster.storage;
    // Node affinity keeps a pod with its data anyway.
    let local = volumes.iter().filter(|volume| volume.node_local && volume.node_affinity.is_none());
    let local: FxHashSet<&Text> = local.map(|volume| &volume.name).collect();
    let claims =
        claims.iter().filter(|claim| claim.volume_name.as_ref().is_some_and(|name| local.contains(name)));
    claims.map(|claim| (claim.namespace.clone(), claim.name.clone())).collect()
}

fn budgets_by_template(cluster: &Cluster) -> Vec<Vec<u32>> {
    let (mut groups, mut budgets_of) = (Interner::default(), Vec::new());
    for (budget, at) in cluster.disruption_budgets.iter().zip(0..) {
        let group = groups.intern(Group::within(&budget.namespace, &budget.selector)) as usize;
        budgets_of.resize(budgets_of.len().max(group + 1), Vec::new());
        budgets_of[group].push(at);
    }
    let matcher = GroupMatcher::new(cluster, groups, Default::default());
    let budgets = |template| {
        matcher
            .groups_of(template)
            .into_iter()
            .flat_map(|group| &budgets_of[group as usize])
            .copied()
            .collect()
    };
    cluster.templates.iter().map(budgets).collect()
}
