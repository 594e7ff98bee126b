//! Kueue's objects, in v1beta1 and v1beta2.

use stowage_solver::model::{Labels, Selector, Taint, Text, Toleration};

use crate::json::{Keep, Value, keep};
use crate::kube::context::quantities;
use crate::kube::pod::{Controller, OWNERS, controller};
use crate::kube::{Body, Context};
use crate::{ErrorKind, limits, quantity};

pub(in crate::kube) const CLUSTER_QUEUE: Keep = keep! {
    spec { cohort, cohortName, namespaceSelector, resourceGroups, stopPolicy, flavorFungibility { whenCanBorrow } },
    status { flavorsReservation },
};
pub(in crate::kube) const COHORT: Keep = keep! { spec { parent, parentName, resourceGroups } };
pub(in crate::kube) const LOCAL_QUEUE: Keep = keep! { metadata { uid }, spec { clusterQueue, stopPolicy } };
pub(in crate::kube) const FLAVOR: Keep = keep! { spec { nodeLabels, nodeTaints, tolerations, topologyName } };
pub(in crate::kube) const WORKLOAD: Keep = keep! {
    metadata { ownerReferences: OWNERS },
    status {
        admission { clusterQueue, podSetAssignments { name, count, flavors, resourceUsage } },
        reclaimablePods, conditions: Keep::OfType("Finished", &keep! { type, status }),
    },
};

pub(crate) enum Object {
    ClusterQueue(ClusterQueue),
    Cohort(Holder),
    LocalQueue(LocalQueue),
    Flavor(Flavor),
    /// `None` unless it holds quota.
    Workload(Option<Admission>),
    Priority(i32),
}

/// What has quota to use or to lend.
#[derive(Default)]
pub(crate) struct Holder {
    pub(crate) cohort: Option<Text>,
    pub(crate) groups: Vec<ResourceGroup>,
}

/// Resources for all of which a pod takes one flavor.
pub(crate) struct ResourceGroup {
    pub(crate) resources: Vec<Text>,
    /// In the order in which they are tried.
    pub(crate) flavors: Vec<(Text, Vec<ResourceLimit>)>,
}

pub(crate) struct ResourceLimit {
    pub(crate) resource: Text,
    pub(crate) nominal: u64,
    pub(crate) borrowing: Option<u64>,
    pub(crate) lending: Option<u64>,
}

/// A flavor, a resource and an amount.
pub(crate) type Usage = (Text, Text, u64);

pub(crate) struct ClusterQueue {
    pub(crate) holder: Holder,
    pub(crate) namespaces: Selector,
    pub(crate) is_stopped: bool,
    pub(crate) avoids_borrowing: bool,
    pub(crate) reserved: Vec<Usage>,
}

pub(crate) struct LocalQueue {
    pub(crate) cluster_queue: Text,
    pub(crate) is_stopped: bool,
    pub(crate) is_stored: bool,
}

pub(crate) struct Flavor {
    pub(crate) labels: Labels,
    pub(crate) taints: Vec<Taint>,
    pub(crate) tolerations: Vec<Toleration>,
    pub(crate) has_topology: bool,
}

pub(crate) struct Admission {
    pub(crate) cluster_queue: Text,
    pub(crate) owner: Option<Controller>,
    pub(crate) usage: Vec<Usage>,
}

fn body(object: Object) -> Body {
    Body::Kueue(Box::new(object))
}

fn is_stopped(spec: Value) -> bool {
    !matches!(&*spec.get("stopPolicy").str(), "" | "None")
}

fn amount(resource: &str, value: Value) -> Option<u64> {
    value.millis().map(|millis| quantity::amount(resource, millis))
}

fn holder(spec: Value, cohort: Value, context: &mut Context) -> Holder {
    let limit = |entry: Value, context: &mut Context| {
        let resource = context.text(entry.get("name"));
        let [nominal, borrowing, lending] =
            ["nominalQuota", "borrowingLimit", "lendingLimit"].map(|key| amount(&resource, entry.get(key)));
        ResourceLimit { resource, nominal: nominal.unwrap_or(0), borrowing, lending }
    };
    let group = |group: Value| {
        let flavor = |flavor: Value| {
            let limits = flavor.get("resources").items().map(|entry| limit(entry, context)).collect();
            (context.text(flavor.get("name")), limits)
        };
        let flavors = group.get("flavors").items().map(flavor).collect();
        ResourceGroup { flavors, resources: context.texts(group.get("coveredResources")) }
    };
    let groups: Vec<_> = spec.get("resourceGroups").items().map(group).collect();
    if groups.iter().map(|group| group.flavors.len()).sum::<usize>() > limits::FLAVORS {
        spec.fail_as(ErrorKind::Limit, &format!("a queue is limited to {} flavors", limits::FLAVORS));
    }
    Holder { groups, cohort: context.some_text(cohort) }
}

pub(in crate::kube) fn cluster_queue(object: Value, context: &mut Context) -> Body {
    let (spec, mut reserved) = (object.get("spec"), Vec::new());
    for flavor in object.path("status.flavorsReservation").items() {
        for entry in flavor.get("resources").items() {
            let resource = context.text(entry.get("name"));
            let total = amount(&resource, entry.get("total")).unwrap_or(0);
            reserved.push((context.text(flavor.get("name")), resource, total));
        }
    }
    body(Object::ClusterQueue(ClusterQueue {
        holder: holder(spec, spec.get("cohortName").or(spec.get("cohort")), context),
        namespaces: context.selector_or_nothing(spec.get("namespaceSelector")),
        is_stopped: is_stopped(spec),
        avoids_borrowing: spec.path("flavorFungibility.whenCanBorrow").str() == "TryNextFlavor",
        reserved,
    }))
}

pub(in crate::kube) fn cohort(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    body(Object::Cohort(holder(spec, spec.get("parentName").or(spec.get("parent")), context)))
}

pub(in crate::kube) fn local_queue(object: Value, context: &mut Context) -> Body {
    body(Object::LocalQueue(LocalQueue {
        cluster_queue: context.text(object.path("spec.clusterQueue")),
        is_stopped: is_stopped(object.get("spec")),
        is_stored: object.path("metadata.uid").is_set(),
    }))
}

pub(in crate::kube) fn flavor(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    body(Object::Flavor(Flavor {
        labels: context.labels(spec.get("nodeLabels")),
        taints: context.taints(spec.get("nodeTaints")),
        tolerations: context.tolerations(spec.get("tolerations")),
        has_topology: !spec.get("topologyName").str().is_empty(),
    }))
}

pub(in crate::kube) fn priority(object: Value, _: &mut Context) -> Body {
    body(Object::Priority(object.get("value").int().unwrap_or(0)))
}

pub(in crate::kube) fn workload(object: Value, context: &mut Context) -> Body {
    let status = object.get("status");
    let has_ended = |it: Value| it.get("type").str() == "Finished" && it.get("status").str() == "True";
    let admission =
        status.get("admission").if_set().filter(|_| !status.get("conditions").items().any(has_ended));
    body(Object::Workload(admission.map(|admission| {
        let mut usage = Vec::new();
        for set in admission.get("podSetAssignments").items() {
            let pods = set.get("count").count().unwrap_or(1).max(1);
            let mut done = status.get("reclaimablePods").items();
            let done = done.find(|it| it.get("name").str() == set.get("name").str());
            let left = pods.saturating_sub(done.and_then(|it| it.get("count").count()).unwrap_or(0));
            for (resource, millis) in quantities(set.get("resourceUsage")) {
                let held = quantity::amount(&resource, millis * u128::from(left) / u128::from(pods));
                usage.push((
                    context.text(set.get("flavors").label(&resource)),
                    context.intern(&resource),
                    held,
                ));
            }
        }
        let owner = controller(object.get("metadata"), context);
        Admission { cluster_queue: context.text(admission.get("clusterQueue")), owner, usage }
    })))
}
