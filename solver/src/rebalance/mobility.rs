//! Which running pods may move, and how many of them at a time.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::forms::Order;
use crate::model::{Cluster, OwnerKind, PodId, PodVolume, Storage, Text};
use crate::options::{Availability, Mobility, Pin, Rebalance};
use crate::rules::replicas::Services;
use crate::state::State;
use crate::tables::id::NONE;
use crate::tables::interner::Interner;
use crate::tables::lists::Lists;
use crate::tables::pod_groups::{Group, GroupMatcher};

/// Where Kubernetes' own critical priority classes start.
const SYSTEM_PRIORITY: i32 = 2_000_000_000;

pub(super) struct Pins {
    /// By pod.
    pins: Vec<Option<Pin>>,
    is_preemptible: Vec<bool>,
    allowances: Vec<Option<Allowance>>,
    /// By budget, the running pods that draw on it.
    budgeted: Lists<PodId>,
    /// By pod, its position in `groups`, if it has one.
    group_of: Vec<u32>,
    /// Gangs, and pods that restart together.
    groups: Lists<PodId>,
}

/// What limits how many pods one wave takes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Allowance {
    Budget(u32),
    /// A service that has no budget.
    Service(u32),
}

impl Allowance {
    pub(super) fn pods(self, cluster: &Cluster) -> u32 {
        match self {
            Self::Budget(at) => cluster.disruption_budgets[at as usize].disruptions_allowed,
            Self::Service(_) => 1,
        }
    }
}

impl Pins {
    pub(super) fn new(state: &State, wanted: &Rebalance, availability: Availability) -> Self {
        let mobility = &wanted.mobility;
        let (cluster, problem, pods) = (state.cluster, state.problem, state.cluster.pods.len());
        let facts = Facts::new(cluster, availability);
        let (mut pins, mut is_preemptible, mut allowances) =
            (vec![None; pods], vec![false; pods], vec![None; pods]);
        let (mut group_of, mut names) = (vec![NONE; pods], Interner::default());
        for &(pod, node) in &problem.running {
            allowances[pod.index()] = facts.allowance(pod);
            let is_held = |pin: &Pin| !(pin.can_be_lifted() && mobility.lifted.contains(pin));
            let mut held = facts.reasons(state, mobility, pod, node as usize).filter(is_held);
            pins[pod.index()] = held.clone().next().or(wanted.only_evicts.then_some(Pin::NotSelected));
            // These pins are about starting again elsewhere, which a preempted pod is not promised.
            use Pin::*;
            is_preemptible[pod.index()] = !problem.saturated.contains(&(node as usize))
                && held.all(|pin| {
                    (wanted.only_evicts && !matches!(pin, BelongsToNode | Terminating | DisruptionBudget))
                        || matches!(
                            pin,
                            Unsupported
                                | Ownerless
                                | Job
                                | GangMember
                                | UnknownOwner
                                | Unsettled
                                | SingleReplica
                        )
                });
            let template = cluster.template_of(pod);
            let name = template
                .gang
                .map(|member| Ok(member.gang))
                .or(template.restart_group.as_ref().map(|name| Err((&template.namespace, name))));
            group_of[pod.index()] =
                name.filter(|_| !cluster[pod].terminating).map_or(NONE, |name| names.intern(name));
        }
        let running = problem.running.iter().map(|&(pod, _)| pod);
        let budget = |pod: PodId| {
            if let Some(Allowance::Budget(at)) = allowances[pod.index()] { Some((at, pod)) } else { None }
        };
        Self {
            budgeted: Lists::new(cluster.disruption_budgets.len(), running.clone().filter_map(budget)),
            groups: Lists::new(
                names.len(),
                running.map(|pod| (group_of[pod.index()], pod)).filter(|entry| entry.0 != NONE),
            ),
            pins,
            is_preemptible,
            allowances,
            group_of,
        }
    }

    pub(super) fn of(&self, pod: PodId) -> Option<Pin> {
        self.pins[pod.index()]
    }

    pub(super) fn is_preemptible(&self, pod: PodId) -> bool {
        self.is_preemptible[pod.index()]
    }

    /// The running pods that are evicted together with this one, itself included.
    pub(super) fn companions<'s>(&'s self, pod: &'s PodId) -> &'s [PodId] {
        match self.group_of[pod.index()] {
            NONE => std::slice::from_ref(pod),
            group => self.groups.get(group as usize),
        }
    }

    /// A service gains nothing from waiting for a pod that does not come back.
    pub(super) fn allowance(&self, pod: PodId, comes_back: bool) -> Option<Allowance> {
        self.allowances[pod.index()]
            .filter(|allowance| comes_back || matches!(allowance, Allowance::Budget(_)))
    }

    /// Whether the pod's budget covers the evictions so far. It does not recover from those between waves.
    pub(super) fn is_within_budget(&self, state: &State, pod: PodId) -> bool {
        let Some(allowance @ Allowance::Budget(at)) = self.allowances[pod.index()] else { return true };
        let evicted = self.budgeted.get(at as usize).iter().filter(|&&other| state.node_of(other).is_none());
        evicted.count() <= allowance.pods(state.cluster) as usize
    }
}

/// What the pins are read from.
struct Facts<'a> {
    cluster: &'a Cluster,
    /// The namespace and name of each claim whose volume lies on a node's own disk.
    local_claims: FxHashSet<(Text, Text)>,
    /// By template, the budgets that select it.
    budgets: Vec<Vec<u32>>,
    unsettled: FxHashSet<(&'a Text, &'a crate::model::Workload)>,
    /// `None` if availability is ignored.
    services: Option<Services>,
    /// By service: its ready replicas, and whether its pods show it to be short or rolling out.
    health: FxHashMap<usize, (u32, bool)>,
}

impl<'a> Facts<'a> {
    fn new(cluster: &'a Cluster, availability: Availability) -> Self {
        let services = (availability == Availability::Keep).then(|| Services::new(cluster));
        let (mut health, mut owners) = (FxHashMap::<usize, (u32, bool)>::default(), FxHashMap::default());
        for pod in cluster.pods.iter().filter(|pod| !pod.terminating) {
            let template = cluster[pod.shape].template;
            let Some(service) = services.as_ref().and_then(|services| services.of(template)) else {
                continue;
            };
            let (entry, owner) = (health.entry(service).or_default(), &cluster[template].owner);
            let is_ready = pod.node.is_some() && !pod.unready;
            let is_second_revision = *owners.entry(service).or_insert(owner) != owner
                && cluster[template].workload.as_ref().is_some_and(|it| &*it.kind == "Deployment");
            *entry = (entry.0 + u32::from(is_ready), entry.1 || !is_ready || is_second_revision);
        }
        let unsettled = cluster.unsettled.iter().map(|(namespace, workload)| (namespace, workload)).collect();
        Self {
            cluster,
            local_claims: local_claims(cluster),
            budgets: budgets_by_template(cluster),
            unsettled,
            services,
            health,
        }
    }

    fn service(&self, pod: PodId) -> Option<usize> {
        self.services.as_ref()?.of(self.cluster.shape_of(pod).template)
    }

    /// As the eviction API has it, a pod that is not ready may go without drawing on its budget.
    fn allowance(&self, pod: PodId) -> Option<Allowance> {
        let is_ready = !self.cluster[pod].unready;
        match self.budgets[self.cluster.shape_of(pod).template.index()].first() {
            Some(&at) => {
                let budget = &self.cluster.disruption_budgets[at as usize];
                let lets_unready_go = budget.always_allows_unhealthy
                    || (1..=budget.current_healthy).contains(&budget.desired_healthy);
                (is_ready || !lets_unready_go).then_some(Allowance::Budget(at))
            }
            None => self.service(pod).filter(|_| is_ready).map(|service| Allowance::Service(service as u32)),
        }
    }

    fn reasons(
        &self,
        state: &State,
        mobility: &Mobility,
        id: PodId,
        node: usize,
    ) -> impl Iterator<Item = Pin> + Clone + use<> {
        let (problem, cluster) = (state.problem, self.cluster);
        let (pod, template) = (&cluster[id], cluster.template_of(id));
        let spec = &template.spec;
        let age = pod.started.map(|started| mobility.now.saturating_sub(started));
        // The eviction API refuses a pod that several budgets select.
        let has_no_budget = self.budgets[cluster.shape_of(id).template.index()].len() > 1
            || self.allowance(id).is_some_and(|allowance| allowance.pods(cluster) == 0);
        let kind = template.owner.as_ref().map(|owner| owner.kind);
        let (ready, is_short) =
            self.service(id).and_then(|service| self.health.get(&service).copied()).unwrap_or_default();
        let is_unsettled = is_short
            || template
                .workload
                .as_ref()
                .is_some_and(|it| self.unsettled.contains(&(&template.namespace, it)));
        let stops_first = kind == Some(OwnerKind::StatefulSet)
            || spec.volumes.iter().any(|it| matches!(it, PodVolume::Claim(_)));
        let has_topology = template.gang.is_some_and(|member| {
            cluster.gangs[member.gang as usize].topology.iter().any(|rule| rule.required)
        });
        let is_unsupported = has_topology
            || !spec.device_claims.is_empty()
            || problem.profile(problem.class_of(id)).order != Order::None
            || state.counters.veto(id).is_some()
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
            (kind == Some(OwnerKind::Job) || (kind.is_some() && spec.runs_to_completion), Pin::Job),
            (template.gang.is_some() || template.restart_group.is_some(), Pin::GangMember),
            (kind == Some(OwnerKind::Other) && !spec.safe_to_evict, Pin::UnknownOwner),
            (has_local_volume, Pin::LocalData),
            (spec.opt_out.is_some() && !has_expired, Pin::OptOut),
            (cluster.nodes[node].opt_out.is_some(), Pin::NodeOptOut),
            (is_unsupported, Pin::Unsupported),
            (is_unsettled && !pod.unready, Pin::Unsettled),
            (ready == 1 && stops_first && !pod.unready && !spec.safe_to_evict, Pin::SingleReplica),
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
