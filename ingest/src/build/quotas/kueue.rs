//! Kueue, which admits a pod before it is created, under one flavor for each group of resources.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use stowage_solver::model::{
    Amounts, Charge, Effect, Labels, NodeSelectorTerm, Operator, PodSpec, Quota, Requirement, Selector, Text,
};

use super::books::{self, Books};
use super::{Applicant, Bill, MISSING_QUEUE};
use crate::build::admission::extend_without_repeats;
use crate::build::completeness::NAMESPACE_NAME;
use crate::build::owners::{self, Key};
use crate::build::{Catalog, Standing, Warnings};
use crate::kube::queues::kueue::{self, ClusterQueue, Flavor, Holder, LocalQueue};
use crate::kube::queues::marks;
use crate::kube::{Body, Object};
use crate::limits;

const DEFAULT_QUEUE: &str = "default";
const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";
const MISSING: &str = "a Kueue queue is not in the input, so its quota and flavors are not applied; add the output of \
    `kubectl get localqueues,clusterqueues,cohorts,resourceflavors,workloadpriorityclasses,workloads.kueue.x-k8s.io -A -o json`";

/// One way to be admitted.
#[derive(Clone, Default)]
pub(in crate::build) struct Offer<'a> {
    flavors: Vec<&'a Flavor>,
    pub(in crate::build) charges: Vec<Charge>,
}

impl Offer<'_> {
    pub(in crate::build) fn apply(&self, spec: &mut PodSpec) {
        for flavor in &self.flavors {
            let equal =
                |(key, value): (&Text, &Text)| Requirement::new(key.clone(), Operator::In, [value.clone()]);
            extend_without_repeats(&mut spec.node_selector.requirements, flavor.labels.iter().map(equal));
            extend_without_repeats(&mut spec.tolerations, flavor.tolerations.iter().cloned());
        }
    }

    /// Only with a topology does Kueue look at nodes.
    pub(in crate::build) fn needs_room(&self) -> bool {
        self.flavors.iter().any(|flavor| flavor.has_topology)
    }

    pub(super) fn selects(&self, node: &Labels) -> bool {
        self.flavors
            .iter()
            .flat_map(|flavor| flavor.labels.iter())
            .all(|(key, value)| node.get(key) == Some(value))
    }
}

/// A holder's name, and whether it is a cohort.
type HolderName<'a> = (&'a str, bool);
/// A flavor and a resource.
type Pair<'a> = (&'a str, &'a str);

pub(in crate::build) struct Kueue<'a> {
    catalog: &'a Catalog<'a>,
    local_queues: FxHashMap<(&'a str, &'a str), &'a LocalQueue>,
    cluster_queues: FxHashMap<&'a str, &'a ClusterQueue>,
    flavors: FxHashMap<&'a str, &'a Flavor>,
    priorities: FxHashMap<&'a str, i32>,
    admitted: FxHashSet<Key<'a>>,
    /// By ClusterQueue.
    accounts: FxHashMap<(&'a str, Pair<'a>), u32>,
}

impl<'a> Kueue<'a> {
    pub(super) fn new(objects: &[&'a Object], catalog: &'a Catalog, books: &mut Books) -> Self {
        let (local_queues, cluster_queues, flavors, priorities, admitted, accounts) = Default::default();
        let mut all = Self { catalog, local_queues, cluster_queues, flavors, priorities, admitted, accounts };
        let mut holders: IndexMap<HolderName, Option<&Holder>, FxBuildHasher> = IndexMap::default();
        let mut used: FxHashMap<(&str, Pair), u64> = FxHashMap::default();
        for object in objects {
            let (Body::Kueue(read), namespace, name) = (&object.body, &*object.namespace, &*object.name)
            else {
                continue;
            };
            match &**read {
                kueue::Object::ClusterQueue(queue) => {
                    all.cluster_queues.insert(name, queue);
                    holders.insert((name, false), Some(&queue.holder));
                }
                kueue::Object::Cohort(holder) => holders.extend([((name, true), Some(holder))]),
                kueue::Object::LocalQueue(queue) => all.local_queues.extend([((namespace, name), queue)]),
                kueue::Object::Flavor(flavor) => all.flavors.extend([(name, flavor)]),
                kueue::Object::Priority(value) => all.priorities.extend([(name, *value)]),
                kueue::Object::Workload(None) => {}
                kueue::Object::Workload(Some(admission)) => {
                    all.admitted.extend(admission.owner.iter().map(|it| (&*it.kind, namespace, &*it.name)));
                    for (flavor, resource, amount) in &admission.usage {
                        let sum = used.entry((&admission.cluster_queue, (flavor, resource))).or_default();
                        *sum = sum.saturating_add(*amount);
                    }
                }
            }
        }
        for (name, queue) in &all.cluster_queues {
            for (flavor, resource, amount) in &queue.reserved {
                let most = used.entry((name, (flavor, resource))).or_default();
                *most = (*amount).max(*most);
            }
        }
        // A cohort needs no object of its own.
        for cohort in holders.values().flatten().filter_map(|it| it.cohort.as_deref()).collect::<Vec<_>>() {
            holders.entry((cohort, true)).or_default();
        }
        all.open_accounts(&holders, &used, books);
        all
    }

    fn open_accounts(
        &mut self,
        holders: &IndexMap<HolderName<'a>, Option<&'a Holder>, FxBuildHasher>,
        used: &FxHashMap<(&'a str, Pair<'a>), u64>,
        books: &mut Books,
    ) {
        let parent_of =
            |holder: &Option<&'a Holder>| holders.get_index_of(&((*holder)?.cohort.as_deref()?, true));
        let parents: Vec<_> = holders.values().map(parent_of).collect();
        let order = books::top_down(&parents);
        let mut shares: Vec<IndexMap<Pair, Share, FxBuildHasher>> =
            holders.values().map(own_shares).collect();
        for (at, parent) in order.iter().rev().filter_map(|&at| Some((at, parents[at]?))) {
            for (pair, share) in shares[at].clone() {
                let sum = &mut shares[parent].entry(pair).or_default().subtree;
                *sum = sum.saturating_add(share.subtree - share.kept());
            }
        }
        for (at, &(name, is_cohort)) in
            order.into_iter().filter_map(|at| Some((at, holders.get_index(at)?.0)))
        {
            for (place, (pair @ (flavor, resource), share)) in shares[at].clone().into_iter().enumerate() {
                let parent = parents[at].and_then(|parent| shares[parent].get(&pair)).map(|it| it.account);
                let borrowing = if parent.is_some() { share.borrowing.unwrap_or(u64::MAX) } else { 0 };
                let kind = if is_cohort { "cohort" } else { "ClusterQueue" };
                let account = books.open(Quota {
                    name: format!("{kind} {name}, flavor {flavor}").into(),
                    resource: resource.into(),
                    parent,
                    kept: share.kept(),
                    used: used.get(&(name, pair)).filter(|_| !is_cohort).copied().unwrap_or(0),
                    limit: share.subtree.saturating_add(borrowing).min(Amounts::MAX),
                    nominal: parent.map(|_| share.subtree),
                    serves_own_first: parent.is_some(),
                    is_queue: true,
                    ..Quota::default()
                });
                shares[at][place].account = account;
                self.accounts.extend((!is_cohort).then_some(((name, pair), account)));
            }
        }
    }

    pub(in crate::build) fn has_admitted(&self, object: &Object) -> bool {
        let admitted: &FxHashSet<Key> = &self.admitted;
        !object.new && admitted.contains(&owners::key(object))
    }

    /// Kueue takes the jobs of this namespace even if they name no queue.
    pub(in crate::build) fn has_default_queue(&self, namespace: &str) -> bool {
        self.local_queue(namespace, DEFAULT_QUEUE).is_some()
    }

    fn local_queue(&self, namespace: &str, name: &str) -> Option<&'a LocalQueue> {
        let queues: &FxHashMap<(&str, &str), &'a LocalQueue> = &self.local_queues;
        queues.get(&(namespace, name)).copied()
    }

    pub(super) fn charge(&self, applicant: &Applicant, bill: &mut Bill<'a>, warnings: &mut Warnings) {
        let (namespace, marks) = (&applicant.parts.meta.namespace, &applicant.sponsor.marks);
        let is_new = applicant.standing == Standing::Manifest;
        let default = (is_new && self.has_default_queue(namespace)).then_some(DEFAULT_QUEUE);
        let Some(name) = marks.get(marks::KUEUE_QUEUE).map(|name| &**name).or(default) else { return };
        bill.priority =
            marks.get(marks::KUEUE_PRIORITY).and_then(|class| self.priorities.get(&**class)).copied();
        if applicant.sponsor.is_admitted || applicant.spec.gates.iter().any(|gate| **gate == *ADMISSION_GATE)
        {
            return;
        }
        let local = self.local_queue(namespace, name);
        let found =
            local.and_then(|local| Some((local, self.cluster_queues.get_key_value(&*local.cluster_queue)?)));
        let Some((local, (&queue_name, &queue))) = found else {
            if is_new && local.is_none() && self.local_queues.values().any(|queue| queue.is_stored) {
                bill.refuse(format!("Kueue would not admit it: there is no LocalQueue {namespace}/{name}"));
            } else if is_new {
                warnings.about(MISSING_QUEUE, MISSING, &format!("{namespace}/{name}"));
            }
            return;
        };
        bill.avoids_borrowing = queue.avoids_borrowing;
        let hold = match (local.is_stopped, queue.is_stopped) {
            (true, _) => Some(format!("LocalQueue {namespace}/{name} is stopped")),
            (_, true) => Some(format!("ClusterQueue {queue_name} is stopped")),
            _ if !is_new || queue.namespaces.matches(&self.namespace_labels(namespace)) => None,
            _ => Some(format!("the namespaceSelector of ClusterQueue {queue_name} leaves out {namespace}")),
        };
        let offers = self.offers(queue_name, queue, applicant);
        // A pod that waits for a node has been admitted.
        let hold = hold.filter(|_| applicant.standing != Standing::Pending);
        if let Some(cause) = hold.or_else(|| offers.as_ref().err().filter(|_| is_new).cloned()) {
            bill.refuse(format!("Kueue would not admit it: {cause}"));
        }
        bill.offers = offers.unwrap_or_default();
    }

    fn namespace_labels(&self, name: &Text) -> Labels {
        let mut labels = self.catalog.namespaces.get(&**name).map(|it| it.labels.clone()).unwrap_or_default();
        labels.set(NAMESPACE_NAME, name.clone());
        labels
    }

    fn offers(
        &self,
        name: &'a str,
        queue: &'a ClusterQueue,
        applicant: &Applicant,
    ) -> Result<Vec<Offer<'a>>, String> {
        let (groups, requests) = (&queue.holder.groups, &applicant.size.requests);
        let covers =
            |resource: &str| groups.iter().flat_map(|group| &group.resources).any(|it| **it == *resource);
        if let Some((resource, _)) = requests.iter().find(|(resource, _)| !covers(resource)) {
            return Err(format!("ClusterQueue {name} has no quota for {resource}"));
        }
        let named = || groups.iter().flat_map(|group| &group.flavors).map(|(flavor, _)| flavor);
        if let Some(flavor) = named().find(|flavor| !self.flavors.contains_key(&***flavor)) {
            return Err(format!("ResourceFlavor {flavor} of ClusterQueue {name} is not in the input"));
        }
        // Where every flavor has a topology, a pod need not ask for one.
        let wants_topology = !applicant.parts.meta.group.domains.is_empty()
            || named().all(|flavor| self.flavors[&**flavor].has_topology);
        let amount = |resource: &str| if resource == Amounts::PODS { 1 } else { requests.get(resource) };
        let mut offers = vec![Offer::default()];
        for group in groups.iter().filter(|group| group.resources.iter().any(|it| amount(it) > 0)) {
            let choice = |(flavor_name, _): &'a (Text, _)| {
                let flavor = self.flavors[&**flavor_name];
                let is_new = applicant.standing == Standing::Manifest;
                if (is_new && flavor.has_topology != wants_topology) || !suits(flavor, applicant.spec) {
                    return None;
                }
                let asked = group.resources.iter().filter(|resource| amount(resource) > 0);
                let charge = |resource: &'a Text| {
                    books::charge(
                        *self.accounts.get(&(name, (&**flavor_name, &**resource)))?,
                        amount(resource),
                    )
                };
                Some((flavor, asked.map(charge).collect::<Option<Vec<_>>>()?))
            };
            let choices: Vec<_> = group.flavors.iter().filter_map(choice).collect();
            let pairs = offers.iter().flat_map(|offer| choices.iter().map(move |choice| (offer, choice)));
            let joined = pairs.take(limits::FLAVORS).map(|(offer, (flavor, charges))| Offer {
                flavors: [&offer.flavors[..], &[*flavor]].concat(),
                charges: [&offer.charges[..], charges].concat(),
            });
            offers = joined.collect();
        }
        if offers.is_empty() {
            return Err(format!(
                "no flavor of ClusterQueue {name} suits its node rules, tolerations and topology"
            ));
        }
        Ok(offers)
    }
}

/// What a holder has of one resource in one flavor.
#[derive(Clone, Copy, Default)]
struct Share {
    /// Its own, and what those below it lend.
    subtree: u64,
    borrowing: Option<u64>,
    lending: Option<u64>,
    account: u32,
}

impl Share {
    fn kept(&self) -> u64 {
        self.lending.map_or(0, |lending| self.subtree.saturating_sub(lending))
    }
}

fn own_shares<'a>(holder: &Option<&'a Holder>) -> IndexMap<Pair<'a>, Share, FxBuildHasher> {
    let flavors = holder.iter().flat_map(|holder| &holder.groups).flat_map(|group| &group.flavors);
    let limits = flavors.flat_map(|(flavor, limits)| limits.iter().map(move |limit| (flavor, limit)));
    let shares = limits.map(|(flavor, limit)| {
        let share =
            Share { subtree: limit.nominal, borrowing: limit.borrowing, lending: limit.lending, account: 0 };
        ((&**flavor, &*limit.resource), share)
    });
    shares.collect()
}

/// Kueue tests only those of the pod's node rules that are about the flavor's own labels.
fn suits(flavor: &Flavor, spec: &PodSpec) -> bool {
    let allows = |selector: &Selector| {
        let relevant = selector.requirements.iter().filter(|test| flavor.labels.get(&test.key).is_some());
        relevant.cloned().collect::<Selector>().matches(&flavor.labels)
    };
    let term_allows = |term: &NodeSelectorTerm| allows(&term.labels);
    allows(&spec.node_selector)
        && spec.node_affinity.as_ref().is_none_or(|affinity| affinity.terms.iter().any(term_allows))
        && flavor.taints.iter().all(|taint| {
            taint.effect == Effect::PreferNoSchedule
                || spec.tolerates(taint)
                || flavor.tolerations.iter().any(|toleration| toleration.tolerates(taint))
        })
}
