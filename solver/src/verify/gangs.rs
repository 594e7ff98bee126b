//! Gangs, judged by where their members are when the plan is done.

use rustc_hash::FxHashMap;

use super::{Fault, Step, Violation};
use crate::Rule;
use crate::model::{Cluster, Gang, NodeId, PodId, Topology};

struct Member {
    role: Option<u32>,
    node: NodeId,
    /// It stays on the node that it ran on, or moves.
    was_running: bool,
}

/// What is wrong with one gang.
struct Verdict {
    below_minimum: bool,
    has_survivors: bool,
    broken_topologies: Vec<usize>,
}

pub(super) fn faults<Steps: Iterator<Item = (Step, PodId, NodeId)>>(
    cluster: &Cluster,
    taken: impl Fn() -> Steps,
) -> Vec<Fault> {
    let mut places: Vec<Option<NodeId>> =
        cluster.pods.iter().map(|pod| pod.node.filter(|_| !pod.terminating)).collect();
    for (step, pod, node) in taken() {
        places[pod.index()] = (!matches!(step, Step::Eviction(_))).then_some(node);
    }
    let mut members: Vec<Vec<Member>> = cluster.gangs.iter().map(|_| Vec::new()).collect();
    for (at, (pod, place)) in cluster.pods.iter().zip(places).enumerate() {
        if let (Some(node), Some(member)) = (place, cluster.template_of(PodId::new(at)).gang) {
            let was_running = pod.node.is_some();
            members[member.gang as usize].push(Member { role: member.role, node, was_running });
        }
    }
    let verdicts: Vec<Verdict> =
        cluster.gangs.iter().zip(&members).map(|(gang, members)| judge(cluster, gang, members)).collect();

    let fault = |(step, pod, node)| {
        let member = cluster.template_of(pod).gang?;
        let (gang, verdict) = (&cluster.gangs[member.gang as usize], &verdicts[member.gang as usize]);
        let misplaced = verdict.broken_topologies.iter().any(|&at| binds(&gang.topology[at], member.role));
        let violation = match step {
            Step::Eviction(_) => verdict.has_survivors.then_some(Violation::SplitsGang)?,
            Step::Binding(_) if verdict.below_minimum => Violation::Rule(Rule::GangMinimum),
            _ => misplaced.then_some(Violation::Rule(Rule::GangTopology))?,
        };
        Some(Fault { step, pod, node, violation })
    };
    taken().filter_map(fault).collect()
}

fn judge(cluster: &Cluster, gang: &Gang, members: &[Member]) -> Verdict {
    let mut by_role = vec![0; gang.roles.len()];
    for role in members.iter().filter_map(|member| member.role) {
        by_role[role as usize] += 1;
    }
    let is_broken = |&at: &usize| gang.topology[at].required && !holds(cluster, &gang.topology[at], members);
    Verdict {
        below_minimum: members.len() < gang.min_members as usize
            || gang.roles.iter().zip(by_role).any(|(role, count)| count < role.min_members),
        has_survivors: members.iter().any(|member| member.was_running),
        broken_topologies: (0..gang.topology.len()).filter(is_broken).collect(),
    }
}

fn binds(topology: &Topology, role: Option<u32>) -> bool {
    topology.roles.is_empty() || role.is_some_and(|role| topology.roles.contains(&role))
}

fn holds(cluster: &Cluster, topology: &Topology, members: &[Member]) -> bool {
    let mut domains: FxHashMap<&str, u32> = FxHashMap::default();
    for member in members.iter().filter(|member| binds(topology, member.role)) {
        let Some(domain) = cluster[member.node].labels.get(&topology.key) else { return false };
        *domains.entry(domain).or_default() += 1;
    }
    match topology.slice_size {
        Some(size) => domains.values().all(|count| count % size == 0),
        None => domains.len() <= 1,
    }
}
