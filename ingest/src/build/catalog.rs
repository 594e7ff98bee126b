//! The objects that pods refer to, by name.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Cluster, Text};

use super::devices::DeviceResources;
use super::storage;
use crate::kube::devices::ClaimInfo;
use crate::kube::groups::{Dialect, Group};
use crate::kube::namespace::Namespace;
use crate::kube::policy::{Limits, PriorityClass, RuntimeClass};
use crate::kube::{Body, Object};

type Namespaced<'a, T> = FxHashMap<(&'a str, &'a str), T>;

#[derive(Default)]
pub(super) struct Catalog<'a> {
    pub(super) priority_classes: FxHashMap<&'a str, PriorityClass>,
    pub(super) runtime_classes: FxHashMap<&'a str, &'a RuntimeClass>,
    /// By namespace, each with its LimitRange's name.
    pub(super) limits: FxHashMap<&'a str, Vec<(&'a str, &'a Limits)>>,
    pub(super) default_storage_class: Text,
    pub(super) claims: FxHashSet<(&'a str, &'a str)>,
    pub(super) device_claims: Namespaced<'a, &'a ClaimInfo>,
    pub(super) device_claim_templates: Namespaced<'a, &'a ClaimInfo>,
    pub(super) device_resources: DeviceResources,
    /// The queue of each YuniKorn application.
    pub(super) queues: FxHashMap<&'a str, &'a Text>,
    pub(super) namespaces: FxHashMap<&'a str, &'a Namespace>,
    /// Admission lets a pod tolerate the taints that are named after the extended resources that it asks for.
    pub(super) tolerates_resources: bool,
    /// Sorted.
    pub(super) card_models: Vec<Text>,
    groups: FxHashMap<(Dialect, &'a str, String), &'a Group>,
}

impl<'a> Catalog<'a> {
    pub(super) fn new(objects: &[&'a Object], cluster: &Cluster) -> Self {
        let models = cluster.nodes.iter().filter_map(|node| Some(&node.cards.first()?.model));
        let card_models = models.collect::<std::collections::BTreeSet<_>>().into_iter().cloned().collect();
        let mut catalog = Self {
            default_storage_class: storage::default_class(objects),
            card_models,
            device_resources: DeviceResources::new(objects, cluster),
            ..Self::default()
        };
        objects.iter().for_each(|object| catalog.add(object));
        catalog
    }

    fn add(&mut self, object: &'a Object) {
        let key @ (namespace, name) = (&*object.namespace, &*object.name);
        match &object.body {
            Body::PriorityClass(class) => self.priority_classes.extend([(name, *class)]),
            Body::RuntimeClass(class) => self.runtime_classes.extend([(name, &**class)]),
            Body::LimitRange(entries) => {
                self.limits.entry(namespace).or_default().extend(entries.iter().map(|entry| (name, entry)));
            }
            Body::Namespace(read) => self.namespaces.extend([(name, &**read)]),
            Body::Node(info) => self.tolerates_resources |= info.is_hosted,
            Body::Claim(_) => self.claims.extend([key]),
            Body::DeviceClaim(claim) => self.device_claims.extend([(key, &**claim)]),
            Body::DeviceClaimTemplate(claim) => self.device_claim_templates.extend([(key, &**claim)]),
            Body::Groups(groups) => groups.iter().for_each(|group| self.add_group(namespace, name, group)),
            Body::Application(application) => {
                self.queues.extend(application.queue.as_ref().map(|queue| (name, queue)));
                application.gang.iter().for_each(|group| self.add_group("", name, group));
            }
            _ => {}
        }
    }

    fn add_group(&mut self, namespace: &'a str, name: &str, group: &'a Group) {
        let name = group.part.as_ref().map_or_else(|| name.to_owned(), |part| format!("{name}/{part}"));
        self.groups.insert((group.dialect, namespace, name), group);
    }

    pub(super) fn group(&self, dialect: Dialect, namespace: &str, name: &str) -> Option<&Group> {
        let namespace = if dialect == Dialect::YuniKorn { "" } else { namespace };
        let groups: &FxHashMap<(Dialect, &str, String), &Group> = &self.groups;
        groups.get(&(dialect, namespace, name.to_owned())).copied()
    }
}

pub(super) fn add_namespaces_and_budgets(objects: &[&Object], cluster: &mut Cluster) {
    for template in &cluster.templates {
        if !cluster.namespaces.contains_key(&template.namespace) {
            cluster.namespaces.insert(template.namespace.clone(), Default::default());
        }
    }
    for object in objects {
        match &object.body {
            Body::Namespace(read) => cluster.namespaces.extend([(object.name.clone(), read.labels.clone())]),
            Body::Budget(budget) => {
                let budget = cluster.disruption_budgets.push_mut((**budget).clone());
                (budget.namespace, budget.name) = (object.namespace.clone(), object.name.clone());
            }
            _ => {}
        }
    }
    for (name, labels) in &mut cluster.namespaces {
        labels.set(super::completeness::NAMESPACE_NAME, name.clone());
    }
}
