//! DaemonSets: what a new or changed one puts on today's nodes, and what a new node would have to run.

use rustc_hash::FxHashSet;
use stowage_solver::model::{
    Cluster, Effect, Health, Node, Origin, Owner, OwnerKind, Pod, PodSpec, ShapeId, Workload,
};

use super::admission::{UNHEALTHY_NODE_TAINTS, toleration};
use super::layers::{Additions, Layers};
use super::{Owners, Warnings, changes, spec};
use crate::kube::pod::Controller;
use crate::kube::workloads::Strategy;
use crate::kube::workloads::native::DaemonSet;
use crate::kube::{Body, Object, PodEntry};
use crate::{Error, ErrorKind, limits};

/// Besides those of an unhealthy node, the taints that every DaemonSet's pods tolerate.
const TOLERATED: [&str; 4] = [
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
];

/// A DaemonSet's manifest that brings pods.
pub(super) struct Arrival<'a> {
    object: &'a Object,
    set: &'a DaemonSet,
    /// The nodes that have their pod already.
    served: FxHashSet<&'a str>,
    /// Old pods that go before the new ones come.
    pub(super) gone: Vec<&'a PodEntry>,
}

pub(super) fn arrivals<'a>(
    objects: &[&'a Object],
    owners: &Owners<'a>,
    warnings: &mut Warnings,
) -> Vec<Arrival<'a>> {
    let arrival = |&object: &&'a Object| {
        let Body::DaemonSet(set) = &object.body else { return None };
        let members = owners.members(object);
        if object.new || (set.running.is_some() && (object.listed || members.is_empty())) {
            return None;
        }
        let (mut current, mut old) = (Vec::new(), Vec::new());
        for (&pod, is_current) in members.iter().zip(changes::made_from(&set.parts, members)) {
            if is_current || set.strategy == Strategy::OnDelete { &mut current } else { &mut old }.push(pod);
        }
        if old.is_empty() && !current.is_empty() {
            if object.listed {
                return None;
            }
            let cause = "a manifest adds no pods, because its pods exist and nothing that placement reads has changed";
            set.running.is_none().then(|| warnings.about("workload-exists", cause, &object.title()));
            return None;
        }
        old.retain(|pod| set.strategy == Strategy::Recreate || pod.node.is_none() || pod.parts.meta.unready);
        let served = current.iter().filter_map(|pod| pod.node.as_deref()).collect();
        Some(Arrival { object, set, served, gone: old })
    };
    objects.iter().filter_map(arrival).collect()
}

pub(super) fn add_pods(
    arrivals: &[Arrival],
    layers: &mut Layers,
    cluster: &mut Cluster,
) -> Result<(), Error> {
    for Arrival { object, set, served, .. } in arrivals {
        let anywhere = layers.planned_shape(&set.parts, additions(object));
        let spec = layers.spec_of(anywhere).clone();
        for node in cluster.nodes.iter().filter(|node| runs_on(&spec, node) && !served.contains(&*node.name))
        {
            if cluster.pods.len() >= limits::PODS {
                return Err(Error::new(
                    ErrorKind::Limit,
                    "",
                    format!("the input is limited to {} pods", limits::PODS),
                ));
            }
            let origin = Some(Origin {
                kind: object.kind.name.into(),
                name: object.name.clone(),
                ..Origin::default()
            });
            let refusal = layers.gate.counts.refusal(super::owners::key(object));
            let shape = layers.planned_shape(
                &set.parts,
                Additions { origin, refusal, node: Some(node.name.clone()), ..additions(object) },
            );
            cluster.pods.push(Pod::new(format!("{}-{}", object.name, node.name), shape));
        }
    }
    Ok(())
}

/// A node that is down gets a pod too, but that says nothing of whether the DaemonSet fits.
fn runs_on(spec: &PodSpec, node: &Node) -> bool {
    node.health != Health::NotReady
        && spec.node_selector.matches(&node.labels)
        && spec.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
        && node.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
}

fn additions(object: &Object) -> Additions {
    let unhealthy = UNHEALTHY_NODE_TAINTS.map(|key| toleration(key, Effect::NoExecute));
    Additions {
        owner: Some(Owner::new(OwnerKind::DaemonSet, object.name.clone())),
        workload: Some(Workload { kind: object.kind.name.into(), name: object.name.clone() }),
        tolerations: unhealthy
            .into_iter()
            .chain(TOLERATED.map(|key| toleration(key, Effect::NoSchedule)))
            .collect(),
        ..Additions::default()
    }
}

/// One shape for each DaemonSet, from its object or else from the first of its pods.
pub(super) fn shapes(
    objects: &[&Object],
    pods: &[(&PodEntry, ShapeId)],
    layers: &mut Layers,
) -> Vec<ShapeId> {
    let (mut shapes, mut known) = (Vec::new(), FxHashSet::default());
    for object in objects {
        let Body::DaemonSet(set) = &object.body else { continue };
        let shape = layers.planned_shape(&set.parts, additions(object));
        shapes.push(layers.amend(shape, |_, _| {}));
        known.insert((&object.namespace, &object.name));
    }
    for &(entry, shape) in pods {
        if let Some(Controller { name, manner: OwnerKind::DaemonSet, .. }) = &entry.parts.meta.owner
            && known.insert((entry.namespace(), name))
        {
            shapes.push(layers.amend(shape, |_, spec| spec::unpin(spec)));
        }
    }
    shapes
}
