//! What a new node would have to run.

use rustc_hash::FxHashSet;
use stowage_solver::model::{Effect, Owner, OwnerKind, ShapeId, Workload};

use super::admission::{UNHEALTHY_NODE_TAINTS, extend_without_repeats, toleration};
use super::layers::{Additions, Layers};
use super::{Warnings, spec};
use crate::kube::pod::Controller;
use crate::kube::{Body, Object, PodEntry};

/// Besides those of an unhealthy node, the taints that every DaemonSet's pods tolerate.
const TOLERATED: [&str; 4] = [
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unschedulable",
];

/// One shape for each DaemonSet, from its object or else from the first of its pods.
pub(super) fn shapes(
    objects: &[&Object],
    pods: &[(&PodEntry, ShapeId)],
    layers: &mut Layers,
    warnings: &mut Warnings,
) -> Vec<ShapeId> {
    let (mut shapes, mut known, mut undeployed) = (Vec::new(), FxHashSet::default(), Vec::new());
    for object in objects {
        let Body::DaemonSet(parts, status) = &object.body else { continue };
        let owner = Some(Owner::new(OwnerKind::DaemonSet, object.name.clone()));
        let workload = Some(Workload { kind: object.kind.name.into(), name: object.name.clone() });
        let shape = layers.planned_shape(parts, Additions { owner, workload, ..Additions::default() });
        shapes.push(layers.amend(shape, |_, spec| {
            let unhealthy = UNHEALTHY_NODE_TAINTS.map(|key| toleration(key, Effect::NoExecute));
            let others = TOLERATED.map(|key| toleration(key, Effect::NoSchedule));
            extend_without_repeats(&mut spec.tolerations, unhealthy.into_iter().chain(others));
        }));
        known.insert((&object.namespace, &object.name));
        undeployed.extend(status.is_none().then_some((&object.namespace, &object.name)));
    }
    for &(entry, shape) in pods {
        let Some(Controller { name, manner: OwnerKind::DaemonSet, .. }) = &entry.parts.meta.owner else {
            continue;
        };
        undeployed.retain(|&set| set != (entry.namespace(), name));
        if known.insert((entry.namespace(), name)) {
            shapes.push(layers.amend(shape, |_, spec| spec::unpin(spec)));
        }
    }
    for (_, name) in undeployed {
        warnings.about(
            "new-daemon-set",
            "a DaemonSet that does not exist yet is counted only on added nodes",
            name,
        );
    }
    shapes
}
