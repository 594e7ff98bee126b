//! Room that is kept for pods that do not fit yet.
//!
//! A hold binds pods of its own priority and below. So waiting pods are placed in stages, one more than
//! there are priorities among the holds, and each stage respects the holds of the stages before it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use stowage_solver::model::Text;

use crate::api::now;
use crate::pod::{Key, LivePod};
use crate::store::Store;

/// A pod that is still there this long after its grace period may never go.
const OVERDUE: Duration = Duration::from_secs(30);

/// A waiting pod, and the node on which its room is kept.
#[derive(Clone)]
pub(super) struct Seat {
    pub(super) key: Key,
    pub(super) uid: Text,
    pub(super) node: Text,
    pub(super) priority: i32,
    /// It is bound by us, so other schedulers disregard its nomination.
    is_ours: bool,
}

impl Seat {
    pub(super) fn new(pod: &LivePod, node: Text) -> Self {
        Self { key: pod.key.clone(), uid: pod.uid.clone(), node, priority: pod.priority, is_ours: pod.ours }
    }
}

struct Preemption {
    seats: Vec<Seat>,
    /// The pods on the seats' nodes that are going, by name and uid.
    leaving: Vec<(Key, Text)>,
    since: Instant,
}

#[derive(Default)]
pub(super) struct Holds {
    preemptions: Vec<Preemption>,
    /// For the one pod or gang that has been overtaken for too long. It is not nominated, since
    /// autoscalers buy no node for a nominated pod.
    pub(super) reservation: Vec<Seat>,
}

/// Whether the pod is being deleted, and can be expected to go.
pub(super) fn is_leaving(pod: &LivePod) -> bool {
    !pod.finished && pod.gone_by.is_some_and(|time| now() < time.saturating_add_unsigned(OVERDUE.as_secs()))
}

impl Holds {
    /// Takes up the nominations that an earlier leader gave to the `waiting` pods.
    pub(super) fn resume(store: &Store, waiting: &[&LivePod]) -> Self {
        let seats = waiting.iter().filter_map(|pod| Some(Seat::new(pod, pod.nominated.clone()?))).collect();
        let mut holds = Self::default();
        holds.add_preemption(store, seats, &[]);
        holds
    }

    /// Returns when it began, by which it is known.
    pub(super) fn add_preemption(
        &mut self,
        store: &Store,
        seats: Vec<Seat>,
        victims: &[&LivePod],
    ) -> Instant {
        let nodes: BTreeSet<&Text> = seats.iter().map(|seat| &seat.node).collect();
        let is_in_the_way =
            |pod: &&LivePod| pod.node.as_ref().is_some_and(|node| nodes.contains(node)) && is_leaving(pod);
        let leaving = store.pods.values().filter(is_in_the_way).chain(victims.iter().copied());
        let leaving = leaving.map(|pod| (pod.key.clone(), pod.uid.clone())).collect();
        if self.reservation.iter().any(|old| seats.iter().any(|seat| seat.uid == old.uid)) {
            self.reservation.clear();
        }
        self.preemptions.push_mut(Preemption { seats, leaving, since: Instant::now() }).since
    }

    pub(super) fn nominations(&self) -> impl Iterator<Item = &Seat> {
        self.preemptions.iter().flat_map(|preemption| &preemption.seats)
    }

    pub(super) fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.nominations().chain(&self.reservation)
    }

    /// The uids of the pods that are going for a preemption, even if no watch has shown that yet.
    pub(super) fn victims(&self) -> impl Iterator<Item = &Text> {
        self.preemptions.iter().flat_map(|preemption| &preemption.leaving).map(|(_, uid)| uid)
    }

    /// The nodes whose room only a taint keeps from other schedulers.
    pub(super) fn guarded_nodes(&self) -> BTreeSet<Text> {
        let mut nodes: BTreeSet<Text> = self.nominations().map(|seat| seat.node.clone()).collect();
        for seat in self.nominations().filter(|seat| !seat.is_ours) {
            nodes.remove(&seat.node);
        }
        nodes
    }

    /// Lets go of the seats of pods that no longer wait.
    pub(super) fn prune(&mut self, store: &Store) {
        let waits = |seat: &Seat| store.pod(&seat.key, &seat.uid).is_some_and(LivePod::is_waiting);
        self.reservation.retain(waits);
        self.preemptions.iter_mut().for_each(|preemption| preemption.seats.retain(waits));
        self.preemptions.retain(|preemption| !preemption.seats.is_empty());
    }

    /// When the preemptions began that have nothing left to wait for.
    pub(super) fn finished(&self, store: &Store) -> Vec<Instant> {
        let is_finished = |preemption: &&Preemption| {
            let is_awaited =
                |pod: &LivePod| is_leaving(pod) || (pod.is_alive() && preemption.since.elapsed() < OVERDUE);
            !preemption.leaving.iter().any(|(key, uid)| store.pod(key, uid).is_some_and(is_awaited))
        };
        self.preemptions.iter().filter(is_finished).map(|preemption| preemption.since).collect()
    }

    /// Ends the preemptions that began at these times, and returns the seats that were not taken.
    pub(super) fn end(&mut self, began: &[Instant]) -> Vec<Seat> {
        self.preemptions.extract_if(.., |it| began.contains(&it.since)).flat_map(|it| it.seats).collect()
    }

    pub(super) fn stages(&self) -> Stages {
        let seats: FxHashMap<Text, Seat> =
            self.seats().map(|seat| (seat.uid.clone(), seat.clone())).collect();
        Stages { priorities: seats.values().map(|seat| seat.priority).collect(), seats }
    }
}

pub(super) struct Stages {
    priorities: BTreeSet<i32>,
    /// By uid.
    seats: FxHashMap<Text, Seat>,
}

impl Stages {
    pub(super) fn of(&self, uid: &str, priority: i32) -> usize {
        self.priorities.range(priority..).count()
            - usize::from(self.seats.contains_key(uid) && self.priorities.contains(&priority))
    }

    pub(super) fn last(&self) -> usize {
        self.priorities.len()
    }

    /// The seats that the pods of `stage` must leave free.
    pub(super) fn before(&self, stage: usize) -> impl Iterator<Item = &Seat> {
        self.seats.values().filter(move |seat| self.of(&seat.uid, seat.priority) < stage)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pod::tests::parsed;
    use crate::store::tests::{pod, store_of};

    fn seat(name: &str, priority: i32) -> Seat {
        Seat { priority, ..Seat::new(&parsed(&pod(name)), "n1".into()) }
    }

    #[test]
    fn a_hold_binds_its_own_priority_and_those_below() {
        let mut holds = Holds { reservation: vec![seat("old", 0)], ..Holds::default() };
        holds.add_preemption(&store_of(&[]), vec![seat("urgent", 100)], &[]);
        let stages = holds.stages();
        let pods = [("x", 101), ("urgent", 100), ("x", 100), ("x", 1), ("old", 0), ("x", 0), ("x", -1)];
        assert_eq!(pods.map(|(uid, priority)| stages.of(uid, priority)), [0, 0, 1, 1, 1, 2, 2]);
        assert_eq!([0, 1, 2].map(|stage| stages.before(stage).count()), [0, 1, 2]);
    }

    #[test]
    fn a_preemption_does_not_wait_for_a_pod_that_is_overdue() {
        for (gone_by, is_finished) in [("2999-01-01T00:00:00Z", false), ("2001-01-01T00:00:00Z", true)] {
            let (mut victim, mut nominee) = (pod("victim"), pod("nominee"));
            victim["spec"]["nodeName"] = "n1".into();
            victim["metadata"]["deletionTimestamp"] = gone_by.into();
            nominee["status"] = json!({"nominatedNodeName": "n1"});
            let store = store_of(&[victim, nominee]);
            let holds = Holds::resume(&store, &store.waiting().collect::<Vec<_>>());
            assert_eq!((holds.seats().count(), holds.finished(&store).len()), (1, usize::from(is_finished)));
        }
    }
}
