//! The cluster that the next run would read.

use super::RebalanceContext;
use crate::forms::dims::usage_of;
use crate::model::{Amounts, Cluster, NodeId, PodId};
use crate::options::Goal;
use crate::state::State;

/// The cluster once the state has come about, and for each of its pods the id that it has now.
/// Measured use moves with the pods.
pub(super) fn cluster(context: &RebalanceContext, state: &State) -> (Cluster, Vec<PodId>) {
    let (before, binds) = (state.cluster, context.wanted.goal == Goal::MakeRoom);
    let (mut cluster, ids) = (before.clone(), (0..before.pods.len()).map(PodId::new));
    for id in ids.clone() {
        let (from, to) = (state.home(id), state.node_of(id));
        if from == to || (from.is_none() && !binds) {
            continue;
        }
        let (requests, usage) = (&before.shape_of(id).requests, usage_of(before, id));
        for resource in [Amounts::CPU, Amounts::MEMORY] {
            let amount = requests.get(resource).max(usage.map_or(0, |usage| usage.get(resource)));
            if let Some(used) = from.and_then(|node| cluster.nodes[node].usage.as_mut()) {
                used.set(resource, used.get(resource).saturating_sub(amount))
            }
            if let Some(used) = to.and_then(|node| cluster.nodes[node].usage.as_mut()) {
                used.set(resource, used.get(resource).saturating_add(amount))
            }
        }
        let pod = &mut cluster.pods[id.index()];
        pod.node = to.map(NodeId::new);
        if pod.details.is_some() || !state.held(id).is_empty() {
            pod.details.get_or_insert_default().cards = state.held(id).to_vec();
        }
    }
    if binds {
        cluster.quotas = state.counters.quotas.settled();
    }
    let survives = |&pod: &PodId| state.home(pod).is_none() || state.node_of(pod).is_some();
    let mut verdicts = ids.clone().map(|pod| survives(&pod));
    cluster.pods.retain(|_| verdicts.next() == Some(true));
    (cluster, ids.filter(survives).collect())
}
