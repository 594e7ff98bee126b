//! Pending pods for which a scheduler has already made room.

use rustc_hash::FxHashMap;

use crate::model::{Cluster, PodId};

/// The pending pods whose victims are still leaving, each with its node, in the order of their ids.
///
/// That room is theirs. They get no other node, since that would waste the evictions or cause more.
pub(super) fn awaiting_victims(cluster: &Cluster, running: &[(PodId, u32)]) -> Vec<(PodId, u32)> {
    let priority = |pod: PodId| cluster.template_of(pod).spec.priority;
    let mut lowest_leaving = FxHashMap::default();
    for &(pod, node) in running.iter().filter(|&&(pod, _)| cluster[pod].terminating) {
        let lowest = lowest_leaving.entry(node).or_insert(i32::MAX);
        *lowest = priority(pod).min(*lowest);
    }
    if lowest_leaving.is_empty() {
        return Vec::new();
    }
    let awaits = |pod: PodId| {
        let node = cluster[pod].details.as_ref()?.nominated?.index() as u32;
        (!cluster[pod].terminating && *lowest_leaving.get(&node)? < priority(pod)).then_some((pod, node))
    };
    cluster.pending().filter_map(awaits).collect()
}
