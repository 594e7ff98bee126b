//! Carries preemptions out, and keeps the cluster's record of them: nominations and taints.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::json;
use stowage_solver::model::Text;

use super::holds::Seat;
use super::room::{self, Room};
use super::term::Term;
use crate::Error;
use crate::api::DRY_RUN;
use crate::event::Event;
use crate::evict::evict_all;
use crate::pod::{Key, LivePod};
use crate::taints::PREEMPTING;

/// How long a pod whose eviction was refused is not chosen again.
const RESPITE: Duration = Duration::from_secs(60);

impl Term<'_> {
    /// Preempts for the `unplaced` pods, and reserves room for one that has waited too long.
    pub(super) fn make_room(&mut self, unplaced: &[Key]) -> Result<(), Error> {
        self.spared.retain(|_, since| since.elapsed() < RESPITE);
        if self.service.options.preempts {
            self.preempt(unplaced)?;
        }
        let store = &self.view.store;
        let pods: Vec<&LivePod> = unplaced.iter().filter_map(|key| store.pods.get(key)).collect();
        let seats = room::by_waiting(self.service, store, &pods, &self.holds)?;
        let is_new = |seat: &&Seat| self.holds.reservation.iter().all(|old| old.uid != seat.uid);
        if let Some(Seat { key: (namespace, name), node, .. }) = seats.first().filter(is_new) {
            self.service
                .voice
                .note(&format!("keeping room on {node} for {namespace}/{name}, which later pods overtook"));
        }
        self.holds.reservation = seats;
        Ok(())
    }

    fn preempt(&mut self, unplaced: &[Key]) -> Result<(), Error> {
        let store = &self.view.store;
        let pods: Vec<&LivePod> = unplaced.iter().filter_map(|key| store.pods.get(key)).collect();
        let found = room::by_preemption(self.service, store, &pods, &self.holds, |uid| {
            self.spared.contains_key(uid)
        })?;
        let Some(Room { seats, victims }) = found else { return Ok(()) };
        let victims: Vec<LivePod> = victims.into_iter().cloned().collect();
        let victims: Vec<&LivePod> = victims.iter().collect();
        // Half of the room is worth no eviction.
        if !self.leads() || self.evict(&victims, DRY_RUN).len() < victims.len() {
            return Ok(());
        }
        let began = self.holds.add_preemption(&self.view.store, seats.clone(), &victims);
        if !self.guard_nodes() || !self.nominate(&seats, true) || !self.leads() {
            self.end_preemptions(&[began]);
            return Ok(());
        }
        let evicted = self.evict(&victims, "");
        self.service.metrics.figures().preempted += evicted.len() as u64;
        for victim in &evicted {
            let node = victim.node.as_deref().unwrap_or_default();
            let seat = seats.iter().find(|seat| &*seat.node == node).unwrap_or(&seats[0]);
            let message =
                format!("Evicted from {node} for {}/{}, which has a higher priority", seat.key.0, seat.key.1);
            if let Err(failure) = self.block_on(Event::Preempted.post(&self.api, victim, &message)) {
                self.say_once("cannot leave events on pods", &failure);
            }
        }
        if !evicted.is_empty() {
            self.service.voice.note(&format!("preempted {} pods for {}", evicted.len(), seats.len()));
        }
        Ok(())
    }

    /// Returns the pods that went, or would. The others are spared for a while.
    fn evict<'p>(&mut self, pods: &[&'p LivePod], query: &str) -> Vec<&'p LivePod> {
        let results = self.block_on(evict_all(&self.api, pods, query, self.service.options.concurrency));
        let mut evicted = Vec::new();
        for (&pod, result) in pods.iter().zip(results) {
            match result {
                Ok(()) => evicted.push(pod),
                Err(reason) => {
                    self.spared.insert(pod.uid.clone(), Instant::now());
                    self.changed = true;
                    self.say_once(
                        "some pods cannot be preempted, such as",
                        &format!("{}: {reason}", pod.name()),
                    );
                }
            }
        }
        evicted
    }

    /// Ends the preemptions that began at these times. A pod that still waits is shown to autoscalers again.
    pub(super) fn end_preemptions(&mut self, began: &[Instant]) {
        let seats = self.holds.end(began);
        self.nominate(&seats, false);
    }

    /// Sets or clears the nominations, and says whether that worked.
    fn nominate(&mut self, seats: &[Seat], is_set: bool) -> bool {
        let (api, store) = (&self.api, &self.view.store);
        let pods = seats.iter().filter_map(|seat| Some((store.pod(&seat.key, &seat.uid)?, &seat.node)));
        let writes = stream::iter(pods).map(async |(pod, node)| {
            let patch = json!({"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": is_set.then_some(node)}});
            api.merge(&format!("{}/status", pod.path()), &patch).await.err()
        });
        let failures: Vec<_> =
            self.block_on(writes.buffer_unordered(self.service.options.concurrency).collect());
        let Some(failure) = failures.into_iter().flatten().next() else { return true };
        self.say_once("cannot nominate a node for a pod", &failure);
        false
    }

    /// Brings our taint to the nodes that need it and takes it off the others. Says whether that worked.
    pub(super) fn guard_nodes(&mut self) -> bool {
        self.set_guards(self.holds.guarded_nodes())
    }

    pub(super) fn set_guards(&mut self, wanted: BTreeSet<Text>) -> bool {
        let nodes =
            self.guarded.symmetric_difference(&wanted).filter_map(|name| self.view.store.nodes.get(name));
        let writes = nodes.map(|node| (node, wanted.contains(&node.name).then_some(&*self.service.mark)));
        let failures = self.block_on(PREEMPTING.write(&self.api, writes));
        self.guarded = wanted;
        for (node, error) in &failures {
            self.guarded.insert(node.clone());
            self.say_once("cannot keep the room that preemption makes", error);
        }
        failures.is_empty()
    }
}
