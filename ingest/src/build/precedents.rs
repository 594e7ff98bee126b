//! The nodes whose kubelet has turned a workload's pods away.

use rustc_hash::FxHashMap;
use stowage_solver::model::{Amounts, Cluster, Rejection};

use super::Owners;
use crate::kube::{PodEntry, Stage};

/// A rejection counts until the input holds a pod that is this much newer.
const REJECTION_SECONDS: u32 = 60 * 60;

/// Notes the nodes whose kubelet has lately rejected a workload's pods, and has started none of them since.
pub(super) fn add_rejections(pods: &[&PodEntry], owners: &Owners, cluster: &mut Cluster) {
    let is_rejected = |pod: &&&PodEntry| pod.stage == Stage::Finished && pod.parts.meta.rejected;
    // By node, namespace and workload, the latest.
    let mut rejected = indexmap::IndexMap::<_, &PodEntry>::new();
    for &pod in pods.iter().filter(is_rejected) {
        let Some((node, workload)) = pod.node.clone().zip(owners.workload_of(&pod.parts.meta)) else {
            continue;
        };
        let latest = rejected.entry((node, pod.namespace().clone(), workload)).or_insert(pod);
        *latest = std::cmp::max_by_key(*latest, pod, |pod| pod.started);
    }
    if rejected.is_empty() {
        return;
    }
    let newest = pods.iter().filter_map(|pod| pod.started).max().unwrap_or(0);
    rejected.retain(|_, pod| pod.started.is_none_or(|time| newest - time <= REJECTION_SECONDS));
    let mut waiting: FxHashMap<_, Vec<&Amounts>> = FxHashMap::default();
    for pod in &cluster.pods {
        let Some((namespace, workload, requests, _)) = cluster.likeness(pod) else { continue };
        let Some(node) = pod.node else {
            let sizes = waiting.entry((namespace, workload)).or_default();
            sizes.extend((sizes.last() != Some(&requests)).then_some(requests));
            continue;
        };
        let key = (cluster[node].name.clone(), namespace.clone(), workload.clone());
        if !pod.unready && rejected.get(&key).is_some_and(|last| pod.started > last.started) {
            rejected.shift_remove(&key);
        }
    }
    // A workload that has been resized may well pass.
    rejected.retain(|(_, namespace, workload), pod| {
        waiting.get(&(namespace, workload)).is_none_or(|sizes| sizes.contains(&&pod.parts.size.requests))
    });
    cluster.rejections = rejected
        .into_keys()
        .map(|(node, namespace, workload)| Rejection { node, namespace, workload })
        .collect();
}
