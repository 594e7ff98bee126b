//! What the scheduler would accept, and would still harm a running pod.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fault, Step, Violation};
use crate::model::{Cluster, NodeId, PodId};
use crate::rules::destinations::{platform, runs_on};

pub(super) fn check_destination(
    cluster: &Cluster,
    pod: PodId,
    from: NodeId,
    to: NodeId,
) -> Result<(), Violation> {
    if cluster[to].leaving {
        Err(Violation::LeavingNode)
    } else if !runs_on(platform(&cluster.template_of(pod).spec, &cluster[from]), &cluster[to]) {
        Err(Violation::OtherPlatform)
    } else {
        Ok(())
    }
}

/// The pending pods whose victims are still leaving a node, with that node.
pub(super) fn nominees(cluster: &Cluster) -> FxHashMap<PodId, NodeId> {
    let (mut nominated, mut leaving) = (Vec::new(), FxHashMap::<NodeId, i32>::default());
    for (id, pod) in
        cluster.pods.iter().enumerate().filter(|(_, pod)| pod.terminating || pod.details.is_some())
    {
        let priority = cluster.template_of(PodId::new(id)).spec.priority;
        match (pod.node, pod.terminating) {
            (Some(node), true) => {
                _ = leaving.entry(node).and_modify(|it| *it = priority.min(*it)).or_insert(priority)
            }
            (None, false) => nominated
                .extend(pod.details.iter().filter_map(|it| Some((PodId::new(id), it.nominated?, priority)))),
            _ => {}
        }
    }
    let awaits = |&(_, node, priority): &(PodId, NodeId, i32)| {
        leaving.get(&node).is_some_and(|&lowest| lowest < priority)
    };
    nominated.into_iter().filter(awaits).map(|(pod, node, _)| (pod, node)).collect()
}

/// The evictions that leave running some of the pods that restart together.
pub(super) fn split_groups(
    cluster: &Cluster,
    taken: impl Iterator<Item = (Step, PodId, NodeId)>,
) -> Vec<Fault> {
    let group = |pod: PodId| {
        let template = cluster.template_of(pod);
        template
            .restart_group
            .as_ref()
            .filter(|_| template.gang.is_none())
            .map(|name| (&template.namespace, name))
    };
    let evictions: Vec<_> = taken.filter(|step| matches!(step.0, Step::Eviction(_))).collect();
    let evicted: FxHashSet<PodId> = evictions.iter().map(|step| step.1).collect();
    let survives =
        |pod: &PodId| cluster[*pod].node.is_some() && !cluster[*pod].terminating && !evicted.contains(pod);
    let surviving: FxHashSet<_> =
        (0..cluster.pods.len()).map(PodId::new).filter(survives).filter_map(group).collect();
    let splits =
        evictions.into_iter().filter(|step| group(step.1).is_some_and(|group| surviving.contains(&group)));
    splits.map(|(step, pod, node)| Fault { step, pod, node, violation: Violation::SplitsGang }).collect()
}
