//! Keeps the room of Koordinator's Reservations from other pods, and plans their owners into it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use stowage_solver::model::{Amounts, Cluster, Effect, NodeId, PodId, ShapeId};

use super::{NodeIndex, spec};
use crate::kube::reservation::{OwnerRule, Reservation};
use crate::kube::{Body, Object};

pub(super) fn apply(objects: &[&Object], nodes: &NodeIndex, cluster: &mut Cluster) {
    let on_node = |object: &'_ &Object| match &object.body {
        Body::Reservation(Some(reservation)) => nodes.get(&reservation.node).copied(),
        _ => None,
    };
    let mut taken: FxHashMap<NodeId, Amounts> =
        objects.iter().filter_map(on_node).map(|node| (node, Amounts::default())).collect();
    if taken.is_empty() {
        return;
    }
    for pod in &cluster.pods {
        let sum = pod.node.and_then(|node| taken.get_mut(&node));
        sum.into_iter().for_each(|sum| sum.add(&cluster[pod.shape].requests));
    }
    let reservations = objects.iter().filter_map(|object| match &object.body {
        Body::Reservation(Some(reservation)) => Some((&**reservation, on_node(object)?)),
        _ => None,
    });
    let reservations: Vec<_> = reservations.collect();
    for (reservation, node) in &reservations {
        cluster.nodes[node.index()].occupied.add(&reservation.held);
    }
    let mut waiting: Vec<PodId> = cluster.pending().collect();
    for (reservation, node) in reservations {
        serve(reservation, node, taken.entry(node).or_default(), &mut waiting, cluster);
    }
}

/// `taken` is what pods have of the node outside reservations.
fn serve(
    reservation: &Reservation,
    node: NodeId,
    taken: &mut Amounts,
    waiting: &mut Vec<PodId>,
    cluster: &mut Cluster,
) {
    let mut held = reservation.held.clone();
    waiting.retain(|&pod| {
        let requests = &cluster.shape_of(pod).requests;
        if !requests.iter().any(|(resource, _)| held.get(resource) > 0)
            || !reservation.owners.iter().any(|rule| is_owner(rule, pod, cluster))
        {
            return true;
        }
        let less = |a: &Amounts, b: &Amounts| -> Amounts {
            a.iter().map(|(resource, amount)| (resource, amount.saturating_sub(b.get(resource)))).collect()
        };
        let (rest, host) = (less(requests, &held), &cluster[node]);
        let free = less(&less(&host.allocatable, &host.occupied), taken);
        if less(&rest, &free) != Amounts::default() || !may_run(pod, node, cluster) {
            return true;
        }
        held = if reservation.serves_one { Amounts::default() } else { less(&held, requests) };
        taken.add(&rest);
        cluster.pods[pod.index()].shape = pinned(pod, node, rest, cluster);
        false
    });
}

fn is_owner(rule: &OwnerRule, pod: PodId, cluster: &Cluster) -> bool {
    let template = cluster.template_of(pod);
    rule.labels.matches(&template.labels)
        && rule.namespace.as_ref().is_none_or(|namespace| *namespace == template.namespace)
        && rule.pod.as_ref().is_none_or(|name| *name == cluster[pod].name)
        && rule
            .controller
            .as_ref()
            .is_none_or(|name| template.owner.as_ref().is_some_and(|it| it.name == *name))
}

fn may_run(pod: PodId, node: NodeId, cluster: &Cluster) -> bool {
    let (spec, node) = (&cluster.template_of(pod).spec, &cluster[node]);
    !node.cordoned
        && spec.node_selector.matches(&node.labels)
        && spec.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
        && node.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
}

fn pinned(pod: PodId, node: NodeId, requests: Amounts, cluster: &mut Cluster) -> ShapeId {
    let (mut shape, mut template) = (cluster.shape_of(pod).clone(), cluster.template_of(pod).clone());
    spec::pin(Arc::make_mut(&mut template.spec), &cluster[node].name);
    (shape.template, shape.requests) = (cluster.add_template(template), requests);
    cluster.shapes.push(shape);
    ShapeId::new(cluster.shapes.len() - 1)
}
