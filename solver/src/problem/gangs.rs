//! The members of every gang.

use super::Problem;
use crate::model::{Cluster, PodId};
use crate::tables::topology::KeyId;

pub(crate) struct Roster {
    /// The key of each of the gang's topology rules.
    pub(crate) keys: Vec<KeyId>,
    /// Largest first, since those are hardest to place.
    pub(crate) pending: Vec<PodId>,
    /// Without terminating pods, which count for nothing.
    pub(crate) running: Vec<PodId>,
}

pub(super) fn rosters(cluster: &Cluster, problem: &Problem, keys: Vec<Vec<KeyId>>) -> Vec<Roster> {
    let empty = |keys| Roster { keys, pending: Vec::new(), running: Vec::new() };
    let mut rosters: Vec<Roster> = keys.into_iter().map(empty).collect();
    if rosters.is_empty() {
        return rosters;
    }
    let mut classes: Vec<_> =
        problem.pending_classes().filter_map(|class| Some((class, problem.profile(class).gang?))).collect();
    classes.sort_by(|a, b| problem.demand(b.0).iter().rev().cmp(problem.demand(a.0).iter().rev()));
    for (class, member) in classes {
        rosters[member.gang as usize].pending.extend(problem.pending_of(class));
    }
    for &(pod, _) in problem.running.iter().filter(|&&(pod, _)| !cluster[pod].terminating) {
        cluster.template_of(pod).gang.inspect(|member| rosters[member.gang as usize].running.push(pod));
    }
    rosters
}
