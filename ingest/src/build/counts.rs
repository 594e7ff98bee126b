//! The limits of ResourceQuotas on objects other than pods: the workloads and claims that manifests create.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::Text;

use super::owners::{Key, Owners, key};
use super::quotas::devices_by_class;
use crate::kube::storage::Class;
use crate::kube::{Body, Object};
use crate::quantity;

#[derive(Default)]
pub(super) struct Counts<'a> {
    refusals: FxHashMap<Key<'a>, String>,
    /// What objects take before the claims of new pods, by quota and entry.
    used: FxHashMap<(String, &'a str), u64>,
}

impl<'a> Counts<'a> {
    /// `read` is every object of the input, with those that a manifest has replaced in `objects`.
    pub(super) fn new(
        objects: &[&'a Object],
        read: &[&'a Object],
        owners: &Owners,
        default_class: &Text,
    ) -> Self {
        let mut counts = Self::default();
        // By namespace and entry: the quota, its limit, and what its status says is used.
        let mut limits: FxHashMap<(&str, String), Vec<_>> = FxHashMap::default();
        for object in objects {
            let Body::ResourceQuota(quota) = &object.body else { continue };
            for (entry, most) in quota.hard.iter().filter(|_| quota.scopes.is_empty()) {
                let used = quota.used.amount(entry).unwrap_or(0);
                let name = format!("ResourceQuota {}/{}", object.namespace, object.name);
                limits.entry((&object.namespace, entry.to_string())).or_default().push((
                    name,
                    &**entry,
                    quantity::amount(entry, most),
                    used,
                ));
            }
        }
        if limits.is_empty() {
            return counts;
        }
        let stored: FxHashSet<Key> =
            read.iter().filter(|object| object.is_stored()).map(|object| key(object)).collect();
        let is_new = |object: &Object| {
            (object.new && object.is_workload())
                || !(stored.contains(&key(object)) || owners.seen(object).active > 0)
        };
        let (new, old): (Vec<&Object>, Vec<_>) = objects.iter().partition(|object| is_new(object));
        let mut counted: FxHashMap<(&str, String), u64> = FxHashMap::default();
        for (object, is_new) in old.iter().map(|&it| (it, false)).chain(new.iter().map(|&it| (it, true))) {
            for (entry, amount) in takes(object, default_class) {
                let entry = (&*object.namespace, entry);
                let Some(quotas) = limits.get_mut(&entry) else { continue };
                let counted = counted.entry(entry).or_default();
                *counted = counted.saturating_add(amount);
                for (name, entry, most, used) in quotas {
                    *used = if is_new { used.saturating_add(amount) } else { (*used).max(*counted) };
                    if is_new && used > most {
                        let refusal = format!(
                            "{name} would refuse {}: it is over the limit on {entry}",
                            object.title()
                        );
                        counts.refusals.entry(key(object)).or_insert(refusal);
                        *used -= amount;
                    }
                    counts.used.insert((name.clone(), entry), *used);
                }
            }
        }
        counts
    }

    pub(super) fn refusal(&self, key: Key) -> Option<String> {
        let refusals: &FxHashMap<Key, String> = &self.refusals;
        refusals.get(&key).cloned()
    }

    pub(super) fn used(&self, quota: &str, entry: &str) -> u64 {
        let used: &FxHashMap<(String, &str), u64> = &self.used;
        used.get(&(quota.to_owned(), entry)).copied().unwrap_or(0)
    }
}

/// The entries of a quota that count an object, each with the amount.
fn takes(object: &Object, default_class: &Text) -> Vec<(String, u64)> {
    let kind = object.kind;
    let count = || (format!("count/{}.{}", kind.plural(), kind.group).trim_end_matches('.').to_owned(), 1);
    match &object.body {
        Body::Claim(claim) => {
            let request = &claim.0.request;
            let class = if claim.1 == Class::Default { default_class } else { &request.class };
            let of_all =
                [("persistentvolumeclaims".to_owned(), 1), ("requests.storage".to_owned(), request.bytes)];
            let of_class = of_all
                .clone()
                .map(|(entry, amount)| (format!("{class}.storageclass.storage.k8s.io/{entry}"), amount));
            of_all.into_iter().chain(of_class).chain([count()]).collect()
        }
        Body::DeviceClaim(read) => {
            let devices = devices_by_class(&read.claim.requirements).into_iter();
            let entries =
                devices.map(|(class, count)| (format!("{class}.deviceclass.resource.k8s.io/devices"), count));
            entries.chain([count()]).collect()
        }
        _ if kind.is_workload && kind.name != "Pod" => vec![count()],
        _ => Vec::new(),
    }
}
