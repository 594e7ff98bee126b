//! ResourceQuotas, which the API server charges when a pod is created, and HAMi when it is placed.

use rustc_hash::FxHashMap;
use stowage_solver::Gpus;
use stowage_solver::model::{
    Amounts, CardShare, Cluster, DeviceRequirements, Operator, PodDeviceClaim, PodVolume, Quota, Requirement,
    Text,
};

use super::books::{self, Books};
use super::{Applicant, Bill};
use crate::build::counts::Counts;
use crate::build::{Catalog, Standing, admission};
use crate::kube::pod::Resources;
use crate::kube::policy::ResourceQuota;
use crate::kube::{Body, Object, PodParts, cards};
use crate::quantity;

/// The most that a claim can be given, which a request for all devices is charged.
const ALL_DEVICES: u32 = 32;

pub(super) struct ResourceQuotas<'a> {
    catalog: &'a Catalog<'a>,
    /// Each with the positions of its limits in the books.
    by_namespace: FxHashMap<&'a str, Vec<(&'a ResourceQuota, Vec<u32>)>>,
    /// Zero if HAMi does not run.
    largest_card_mib: u32,
}

impl<'a> ResourceQuotas<'a> {
    pub(super) fn new(
        objects: &[&'a Object],
        catalog: &'a Catalog,
        counts: &Counts,
        cluster: &Cluster,
        books: &mut Books,
    ) -> Self {
        let mut by_namespace: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for object in objects {
            let Body::ResourceQuota(quota) = &object.body else { continue };
            let name = Text::from(format!("ResourceQuota {}/{}", object.namespace, object.name));
            let known = quota.hard.iter().filter(|(resource, _)| Measure::of(resource).is_some());
            let accounts = known.map(|(resource, most)| {
                let amount =
                    |millis| quantity::amount(resource.rsplit('.').next().unwrap_or_default(), millis);
                books.open(Quota {
                    name: name.clone(),
                    resource: resource.clone(),
                    limit: amount(most),
                    used: quota.used.get(resource).map_or(0, amount).max(counts.used(&name, resource)),
                    ..Quota::default()
                })
            });
            by_namespace.entry(&*object.namespace).or_default().push((&**quota, accounts.collect()));
        }
        let has_hami = !by_namespace.is_empty() && cluster.nodes.iter().any(|node| node.hands_out_cards);
        Self {
            catalog,
            by_namespace,
            largest_card_mib: if has_hami { Gpus::of(cluster).largest_card_mib } else { 0 },
        }
    }

    pub(super) fn charge(&self, applicant: &Applicant, books: &Books, bill: &mut Bill) {
        let Some(quotas) = self.by_namespace.get(&*applicant.parts.meta.namespace) else { return };
        let own = applicant.resources.is_none().then(|| admission::resources(applicant.parts)).flatten();
        let Some(resources) = applicant.resources.as_ref().or(own.as_ref()) else { return };
        let applies = |quota: &ResourceQuota| {
            quota.scopes.iter().all(|scope| self.in_scope(scope, applicant.parts, resources))
        };
        for &at in quotas.iter().filter(|(quota, _)| applies(quota)).flat_map(|(_, accounts)| accounts) {
            let Quota { name, resource: entry, .. } = &books.quotas[at as usize];
            let Some(measure) = Measure::of(entry) else { continue };
            let charge = books::charge(at, self.amount(&measure, applicant, resources));
            match measure {
                Measure::CardMemory | Measure::CardCores => bill.at_placement.extend(charge),
                _ => bill.at_creation.extend(charge),
            }
            if applicant.standing == Standing::Manifest && measure.is_unstated(resources) {
                bill.refuse(format!("{name} would refuse it: every container must state {entry}"));
            }
        }
    }

    fn amount(
        &self,
        measure: &Measure,
        Applicant { size, spec, .. }: &Applicant,
        resources: &Resources,
    ) -> u64 {
        let claims = spec.device_claims.iter().filter_map(|claim| match claim {
            PodDeviceClaim::NewClaim(claim) if claim.for_resource.is_none() => Some(claim),
            _ => None,
        });
        let of_cards = |each: &dyn Fn(CardShare, u32) -> u64| {
            let asked = size.cards.iter().filter(|_| self.largest_card_mib > 0);
            sum(asked.map(|it| each(it.share, it.cores).saturating_mul(it.count.into())))
        };
        match *measure {
            Measure::Pods => 1,
            Measure::Requests(resource) if cards::is_setting(resource) => {
                resources.requests().amount(resource).unwrap_or(0)
            }
            Measure::Requests(resource) => size.requests.get(resource),
            Measure::Limits(resource) => {
                let overhead = resources.overhead.amount(resource).unwrap_or(0);
                resources.limits().amount(resource).map_or(0, |limit| limit + overhead)
            }
            Measure::Claims { class, bytes } => sum(spec.volumes.iter().filter_map(|volume| match volume {
                PodVolume::NewClaim(claim) if class.is_none_or(|class| *claim.class == *class) => {
                    Some(if bytes { claim.bytes } else { 1 })
                }
                _ => None,
            })),
            Measure::DeviceClaims => claims.count() as u64,
            Measure::Devices(class) => {
                sum(claims.flat_map(devices_by_class).filter(|it| **it.0 == *class).map(|it| it.1))
            }
            Measure::CardMemory => of_cards(&|share, _| match share {
                CardShare::Mib(mib) => mib.into(),
                part => part.of(0) * u64::from(self.largest_card_mib) / Gpus::ONE,
            }),
            Measure::CardCores => of_cards(&|_, cores| cores.into()),
        }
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
}

fn sum(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

/// For each request and class, the most devices that any of its alternatives takes.
pub(in crate::build) fn devices_by_class(claim: &DeviceRequirements) -> Vec<(&Text, u64)> {
    let mut all = Vec::new();
    for request in &claim.requests {
        let mut most: Vec<_> = request
            .alternatives
            .iter()
            .map(|it| (&it.class, it.count.unwrap_or(ALL_DEVICES).into()))
            .collect();
        most.sort_by(|a, b| b.cmp(a));
        most.dedup_by_key(|it| it.0);
        all.append(&mut most);
    }
    all
}

/// What an entry of a ResourceQuota counts.
enum Measure<'a> {
    Pods,
    Requests(&'a str),
    Limits(&'a str),
    Claims { class: Option<&'a str>, bytes: bool },
    DeviceClaims,
    Devices(&'a str),
    CardMemory,
    CardCores,
}

impl<'a> Measure<'a> {
    fn of(entry: &'a str) -> Option<Self> {
        if let Some(class) = entry.strip_suffix(".deviceclass.resource.k8s.io/devices") {
            return Some(Self::Devices(class));
        }
        let (class, entry) = entry
            .split_once(".storageclass.storage.k8s.io/")
            .map_or((None, entry), |(class, rest)| (Some(class), rest));
        Some(match entry {
            "pods" | "count/pods" => Self::Pods,
            "count/resourceclaims.resource.k8s.io" => Self::DeviceClaims,
            "limits.nvidia.com/gpumem" => Self::CardMemory,
            "limits.nvidia.com/gpucores" => Self::CardCores,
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

    /// A quota on CPU or memory refuses a container that does not state it.
    fn is_unstated(&self, resources: &Resources) -> bool {
        let (Self::Requests(resource) | Self::Limits(resource)) = self else { return false };
        let mut stated = (resources.containers.iter())
            .map(|it| if matches!(self, Self::Limits(_)) { &it.limits } else { &it.requests });
        [Amounts::CPU, Amounts::MEMORY].contains(resource)
            && !resources.has_pod_level()
            && stated.any(|stated| stated.get(resource).is_none())
    }
}
