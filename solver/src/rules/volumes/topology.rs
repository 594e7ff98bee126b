//! Where a persistent volume can be used.

use crate::model::{Node, PersistentVolume, Text};

/// Each zone or region label, and the one that stands in for it on a node that lacks it.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("topology.kubernetes.io/region", "topology.kubernetes.io/region"),
];

/// The scheduler tests a volume's node affinity against labels alone, so `matchFields` always pass.
pub(super) fn admits(volume: &PersistentVolume, node: &Node) -> bool {
    volume.node_affinity.as_ref().is_none_or(|affinity| {
        affinity.terms.iter().any(|term| !term.is_empty() && term.labels.matches(&node.labels))
    })
}

/// The VolumeZone filter. A node with no such label at all is in every zone.
pub(super) fn in_zone(volume: &PersistentVolume, node: &Node) -> bool {
    let agrees = |&(key, successor): &(&str, &str)| {
        let Some(zones) = volume.labels.get(key) else { return true };
        let own = node.labels.get(key).or_else(|| node.labels.get(successor));
        // A list with an empty entry is malformed, and the scheduler skips it.
        zones.split("__").map(str::trim).any(|zone| zone.is_empty() || own.is_some_and(|own| **own == *zone))
    };
    ZONE_LABELS.iter().all(agrees) || ZONE_LABELS.iter().all(|(key, _)| node.labels.get(key).is_none())
}

/// All that [`in_zone`] reads of a volume.
pub(super) fn zone_labels(volume: &PersistentVolume) -> [Option<&Text>; 4] {
    ZONE_LABELS.map(|(key, _)| volume.labels.get(key))
}

pub(super) fn is_everywhere(volume: &PersistentVolume) -> bool {
    volume.node_affinity.is_none() && ZONE_LABELS.iter().all(|(key, _)| volume.labels.get(key).is_none())
}
