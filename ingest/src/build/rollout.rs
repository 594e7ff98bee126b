//! The order in which a controller replaces its pods.
//!
//! A rollout goes on as long as one new pod finds a node at each turn. So only the pods without which
//! it cannot begin are pending, and the others follow in a sequel.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::changes;
use crate::kube::PodEntry;
use crate::kube::workloads::{PodSet, Share, Strategy};

#[derive(Default)]
pub(super) struct Rollout<'a> {
    /// Old pods that go before any new one is needed.
    pub(super) gone: Vec<&'a PodEntry>,
    /// The other old pods, each of which goes in a turn of its own.
    pub(super) old: Vec<&'a PodEntry>,
    /// The new pods that come in those turns, and after.
    pub(super) later: u64,
    /// How many of them may wait for a node at once.
    pub(super) window: u32,
    /// A new pod takes the name of the one that it replaces.
    pub(super) in_place: bool,
}

/// The number of pods that are pending at once, and the rest. `None` if no pod is replaced.
pub(super) fn plan<'a>(
    strategy: Strategy,
    set: &PodSet,
    replicas: u64,
    members: &[&'a PodEntry],
) -> Option<(u64, Rollout<'a>)> {
    let members: Vec<_> = members.iter().copied().filter(|pod| !pod.terminating).collect();
    let is_current = changes::made_from(&set.parts, &members);
    let old: Vec<_> =
        members.iter().zip(is_current).filter(|(_, current)| !current).map(|(&pod, _)| pod).collect();
    let current = (members.len() - old.len()) as u64;
    let new = replicas.saturating_sub(current);
    match strategy {
        _ if old.is_empty() => None,
        Strategy::OnDelete => None,
        Strategy::Recreate => Some((new, Rollout { gone: old, ..Rollout::default() })),
        Strategy::BlueGreen => Some((new, Rollout { old, window: 1, ..Rollout::default() })),
        Strategy::Rolling { surge, unavailable } => {
            let (surge, unavailable) = leeway(surge, unavailable, replicas);
            let (mut gone, mut old): (Vec<_>, Vec<_>) =
                old.into_iter().partition(|pod| pod.node.is_none() || pod.parts.meta.unready);
            sort_for_deletion(&mut old);
            let must_serve = replicas.saturating_sub(unavailable);
            let spare = (old.len() as u64 + current).saturating_sub(must_serve).min(old.len() as u64);
            gone.extend(old.drain(..spare as usize));
            let first = match old.len() as u64 {
                0 => new,
                // One more than must serve lets the next old pod go.
                serving => (must_serve + 1).saturating_sub(serving + current).min(new),
            };
            let window = u32::try_from(surge + unavailable).unwrap_or(u32::MAX);
            Some((first, Rollout { gone, old, later: new - first, window, in_place: false }))
        }
        Strategy::InOrder { partition } => {
            let ordinal = |pod: &PodEntry| {
                let index = pod.name.rsplit('-').next()?.parse::<u64>().ok()?;
                index.checked_sub(set.first_index.into()).filter(|&ordinal| ordinal < replicas)
            };
            let (mut gone, kept): (Vec<_>, Vec<_>) =
                members.iter().copied().partition(|pod| ordinal(pod).is_none());
            let mut old: Vec<_> =
                old.into_iter().filter(|pod| ordinal(pod) >= Some(partition.into())).collect();
            old.sort_by_key(|pod| ordinal(pod));
            gone.push(old.pop()?);
            old.reverse();
            let first = replicas.saturating_sub(kept.len() as u64) + 1;
            Some((first, Rollout { gone, later: old.len() as u64, old, window: 1, in_place: true }))
        }
    }
}

/// Whether a new pod must run before any old one goes.
pub(super) fn needs_surge(strategy: Strategy, replicas: u64) -> bool {
    match strategy {
        Strategy::Rolling { surge, unavailable } => leeway(surge, unavailable, replicas).1 == 0,
        _ => strategy == Strategy::BlueGreen,
    }
}

/// How many pods there may be above the replicas, and how many too few may serve.
fn leeway(surge: Share, unavailable: Share, replicas: u64) -> (u64, u64) {
    let of = u32::try_from(replicas).unwrap_or(u32::MAX);
    let surge = surge.hundredths_of(of).div_ceil(100);
    (surge, (unavailable.hundredths_of(of) / 100).max(u64::from(surge == 0)))
}

/// A ReplicaSet deletes first where it has most pods, and then the youngest.
fn sort_for_deletion(pods: &mut [&PodEntry]) {
    let mut on_node = FxHashMap::default();
    pods.iter().for_each(|&pod| *on_node.entry(pod.node.clone()).or_insert(0u32) += 1);
    pods.sort_by_key(|pod| Reverse((on_node[&pod.node], pod.started)));
}
