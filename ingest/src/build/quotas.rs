//! ResourceQuotas, which charge pods that are yet to be created, and YuniKorn's queue maximums,
//! which charge pods that are yet to be placed.

use rustc_hash::FxHashMap;
use stowage_solver::model::{Amounts, Charge, Cluster, Operator, PodSpec, PodVolume, Quota, Requirement};

use super::{Catalog, Standing, admission};
use crate::kube::pod::{Meta, Resources, Size};
use crate::kube::policy::ResourceQuota;
use crate::kube::{Body, Object, PodEntry, PodParts, Stage, model};
use crate::quantity;

pub(super) struct Quotas<'a> {
    catalog: &'a Catalog<'a>,
    list: Vec<Quota>,
    /// By namespace, each with the positions of its limits in `list`.
    resource_quotas: FxHashMap<&'a str, Vec<(&'a ResourceQuota, Vec<usize>)>>,
    /// By the queue's full name.
    queues: FxHashMap<String, Vec<usize>>,
}

/// What a pod takes, but for its new claims.
#[derive(Default)]
pub(super) struct Bill {
    amounts: Vec<(usize, u64)>,
    pub(super) refusal: Option<String>,
}

impl<'a> Quotas<'a> {
    pub(super) fn new(
        objects: &[&'a Object],
        pods: &[&PodEntry],
        replaced: &[&PodEntry],
        catalog: &'a Catalog,
        cluster: &Cluster,
    ) -> Self {
        let mut quotas = Self {
            catalog,
            list: Vec::new(),
            resource_quotas: Default::default(),
            queues: Default::default(),
        };
        // What each limit allows, and what its own status says is used.
        let mut limits = Vec::new();
        let mut add = |list: &mut Vec<Quota>, name: &str, resource: &str, most: u64, used: u64| {
            limits.push((most, used));
            list.push(model!(Quota { name: name.into(), resource: resource.into() }));
            list.len() - 1
        };
        for object in objects {
            if let Body::ResourceQuota(quota) = &object.body {
                let name = format!("ResourceQuota {}/{}", object.namespace, object.name);
                let entries = quota.hard.iter().filter(|(resource, _)| Measure::of(resource).is_some()).map(
                    |(resource, most)| {
                        let amount = |millis| {
                            quantity::amount(resource.rsplit('.').next().unwrap_or_default(), millis)
                        };
                        add(
                            &mut quotas.list,
                            &name,
                            resource,
                            amount(most),
                            quota.used.get(resource).map_or(0, amount),
                        )
                    },
                );
                quotas.resource_quotas.entry(&object.namespace).or_default().push((quota, entries.collect()));
            } else if let Body::Queue(queue) = &object.body {
                let (most, used) = &**queue;
                // The root's maximum is the size of the cluster, which the nodes enforce by themselves.
                let total = |resource: &str| {
                    cluster
                        .nodes
                        .iter()
                        .fold(0, |sum: u64, node| sum.saturating_add(node.allocatable.get(resource)))
                };
                let binding =
                    most.iter().filter(|(resource, most)| *object.name != *"root" || *most < total(resource));
                let name = format!("queue {}", object.name);
                let entries = binding.map(|(resource, most)| {
                    add(&mut quotas.list, &name, resource, *most, used.get(resource))
                });
                quotas.queues.insert(object.name.to_lowercase(), entries.collect());
            }
        }
        for (at, (counted, freed)) in quotas.count(pods).into_iter().zip(quotas.count(replaced)).enumerate() {
            let (most, reported) = limits[at];
            quotas.list[at].room = most.saturating_sub(reported.saturating_sub(freed).max(counted));
        }
        quotas
    }

    /// What the pods of the input use of each limit, since a status may be missing or behind.
    fn count(&self, pods: &[&PodEntry]) -> Vec<u64> {
        let mut used = vec![0u64; self.list.len()];
        let mut bills = FxHashMap::default();
        for pod in pods.iter().filter(|pod| !self.list.is_empty() && pod.stage == Stage::Created) {
            let (parts, running) = (&pod.parts, pod.node.is_some());
            let key =
                (parts.meta.json.as_ptr(), parts.rules.json.as_ptr(), parts.size.json.as_ptr(), running);
            let held = bills.entry(key).or_insert_with(|| self.held_by(pod));
            for charge in held {
                let used = &mut used[charge.quota as usize];
                *used = used.saturating_add(charge.amount);
            }
        }
        used
    }

    /// What an existing pod has taken.
    pub(super) fn held_by(&self, pod: &PodEntry) -> Vec<Charge> {
        let parts = &pod.parts;
        let mut bill = self.admission_bill(parts, None, &parts.size);
        bill.amounts.extend(self.queue_amounts(&parts.meta, &parts.size).filter(|_| pod.node.is_some()));
        self.charges(bill, &PodSpec::default())
    }

    /// `resources` are the pod's after admission, if that changed them.
    pub(super) fn bill(
        &self,
        parts: &PodParts,
        resources: Option<Resources>,
        size: &Size,
        standing: Standing,
    ) -> Bill {
        if self.list.is_empty() || standing == Standing::Running {
            return Bill::default();
        }
        let mut bill = if standing == Standing::Manifest {
            self.admission_bill(parts, resources, size)
        } else {
            Bill::default()
        };
        bill.amounts.extend(self.queue_amounts(&parts.meta, size));
        bill
    }

    pub(super) fn charges(&self, bill: Bill, spec: &PodSpec) -> Vec<Charge> {
        let charge = |(at, amount): (usize, u64)| {
            let claims = spec.volumes.iter().filter_map(|volume| {
                if let PodVolume::NewClaim(claim) = volume { Some(claim) } else { None }
            });
            let amount = match Measure::of(&self.list[at].resource) {
                Some(Measure::Claims { class, bytes }) => claims
                    .filter(|claim| class.is_none_or(|class| *claim.class == *class))
                    .fold(0, |sum: u64, claim| sum.saturating_add(if bytes { claim.bytes } else { 1 })),
                _ => amount,
            };
            (amount > 0).then(|| model!(Charge { quota: at as u32, amount: amount.min(Amounts::MAX) }))
        };
        bill.amounts.into_iter().filter_map(charge).collect()
    }

    fn admission_bill(&self, parts: &PodParts, resources: Option<Resources>, size: &Size) -> Bill {
        let mut bill = Bill::default();
        let Some(quotas) = self.resource_quotas.get(&*parts.meta.namespace) else { return bill };
        let Some(resources) = resources.or_else(|| admission::resources(parts)) else { return bill };
        let limits = resources.limits();
        let applies =
            |quota: &ResourceQuota| quota.scopes.iter().all(|scope| self.in_scope(scope, parts, &resources));
        for &at in quotas.iter().filter(|(quota, _)| applies(quota)).flat_map(|(_, entries)| entries) {
            let Quota { name, resource: written, .. } = &self.list[at];
            let (resource, amount, of_limits) = match Measure::of(written) {
                Some(Measure::Requests(resource)) => (resource, size.requests.get(resource), false),
                Some(Measure::Limits(resource)) => {
                    let overhead = resources.overhead.amount(resource).unwrap_or(0);
                    (resource, limits.amount(resource).map_or(0, |limit| limit + overhead), true)
                }
                Some(Measure::Pods) => ("", 1, false),
                _ => ("", 0, false),
            };
            bill.amounts.push((at, amount));
            let mut stated = resources
                .containers
                .iter()
                .map(|container| if of_limits { &container.limits } else { &container.requests });
            let must_state =
                [Amounts::CPU, Amounts::MEMORY].contains(&resource) && !resources.has_pod_level();
            if must_state && stated.any(|stated| stated.get(resource).is_none()) {
                bill.refusal.get_or_insert_with(|| {
                    format!("{name} would refuse it: every container must state {written}")
                });
            }
        }
        bill
    }

    fn in_scope(&self, scope: &Requirement, parts: &PodParts, resources: &Resources) -> bool {
        let rules = &parts.rules;
        let is_best_effort = || {
            let stated = [resources.requests(), resources.limits()];
            stated.iter().all(|list| {
                [Amounts::CPU, Amounts::MEMORY].iter().all(|name| list.get(name).unwrap_or(0) == 0)
            })
        };
        match &*scope.key {
            "Terminating" => rules.has_deadline,
            "NotTerminating" => !rules.has_deadline,
            "BestEffort" => is_best_effort(),
            "NotBestEffort" => !is_best_effort(),
            "CrossNamespacePodAffinity" => rules
                .affinity
                .iter()
                .any(|rule| !rule.term.namespaces.is_empty() || rule.term.namespace_selector.is_some()),
            "PriorityClass" => {
                let defaults = self
                    .catalog
                    .priority_classes
                    .iter()
                    .filter(|(_, class)| class.is_default && rules.priority.is_none());
                let class = rules.priority_class.as_deref().or_else(|| defaults.map(|(name, _)| *name).min());
                let listed = class.is_some_and(|class| scope.values.iter().any(|value| **value == *class));
                match scope.operator {
                    Operator::In => listed,
                    Operator::NotIn => !listed,
                    Operator::DoesNotExist => class.is_none(),
                    _ => class.is_some(),
                }
            }
            _ => false,
        }
    }

    /// For the pod's queue and every queue above it.
    fn queue_amounts(&self, meta: &Meta, size: &Size) -> impl Iterator<Item = (usize, u64)> {
        let of_application =
            meta.group.application.as_deref().and_then(|id| self.catalog.queues.get(id).copied());
        let queue = of_application.or(meta.group.queue.as_ref()).map(|queue| match queue.to_lowercase() {
            queue if queue == "root" || queue.starts_with("root.") => queue,
            queue => format!("root.{queue}"),
        });
        let path = std::iter::successors(queue.as_deref(), |queue| Some(queue.rsplit_once('.')?.0));
        let entries: Vec<_> = path.filter_map(|queue| self.queues.get(queue)).flatten().collect();
        entries.into_iter().map(|&at| match &*self.list[at].resource {
            Amounts::PODS => (at, 1),
            resource => (at, size.requests.get(resource)),
        })
    }

    pub(super) fn into_list(self) -> Vec<Quota> {
        self.list
    }
}

/// What an entry of a ResourceQuota counts.
enum Measure<'a> {
    Pods,
    Requests(&'a str),
    Limits(&'a str),
    Claims { class: Option<&'a str>, bytes: bool },
}

impl<'a> Measure<'a> {
    fn of(entry: &'a str) -> Option<Self> {
        let (class, entry) = entry
            .split_once(".storageclass.storage.k8s.io/")
            .map_or((None, entry), |(class, rest)| (Some(class), rest));
        Some(match entry {
            "pods" | "count/pods" => Self::Pods,
            "requests.storage" => Self::Claims { class, bytes: true },
            "persistentvolumeclaims" | "count/persistentvolumeclaims" => Self::Claims { class, bytes: false },
            Amounts::CPU | Amounts::MEMORY | Amounts::STORAGE => Self::Requests(entry),
            "limits.cpu" | "limits.memory" | "limits.ephemeral-storage" => {
                Self::Limits(entry.strip_prefix("limits.")?)
            }
            _ if entry.starts_with("hugepages-") => Self::Requests(entry),
            _ => Self::Requests(entry.strip_prefix("requests.")?),
        })
    }
}
