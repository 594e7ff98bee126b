//! Follows each replacement until it is ready on a node, and takes back the moves that fail.

use std::time::{Duration, Instant};

use stowage_solver::model::Text;

use super::clearance::Departure;
use super::release;
use crate::Reason;
use crate::apply::matching::could_replace;
use crate::apply::trial::Trial;
use crate::apply::{Action, Application, Halt, State, Step};
use crate::event::Event;
use crate::place::{lift_gate, place_all};
use crate::pod::LivePod;

/// A ReplicaSet that has made no pod after this long is refused one, as by a quota.
const CREATION: Duration = Duration::from_secs(20);
/// After this long a scheduler's refusal stands.
const SCHEDULING: Duration = Duration::from_secs(15);
const EVICTION_RETRY: Duration = Duration::from_millis(400);
/// How long the end of a run waits to see what it has just undone.
const WINDING_UP: Duration = Duration::from_secs(10);

/// A move that has begun.
pub(in crate::apply) struct Flight {
    at: usize,
    /// The pod as it was before, if it is known.
    old: Option<LivePod>,
    /// The old pod is out of its ReplicaSet, and still runs.
    is_released: bool,
    /// A pod that was not ready is made up for by any replacement.
    awaits_readiness: bool,
    min_ready: Duration,
    /// When it began, or its replacement got a node.
    since: Instant,
    /// The uid of the replacement that we have steered or bound.
    placed: Option<Text>,
    /// The evicted pod is in its replacement's way, as for an anti-affinity, until it has stopped.
    awaits_departure: bool,
    has_landed: bool,
    refused_since: Option<Instant>,
    ready_since: Option<Instant>,
}

/// What a flight needs now.
enum Need {
    Time,
    Placing,
    Eviction,
    Nothing,
    /// A surge is not possible, so the move should begin again with the eviction.
    EvictionFirst,
    /// It cannot succeed, for a reason that is the move's own.
    Abandoning(String),
    /// Its replacement does not become ready, which may be so for every new pod.
    Alarm(String),
}

impl Flight {
    pub(super) fn new(departure: Departure, is_released: bool) -> Self {
        let Departure { at, pod, service, .. } = departure;
        Self {
            is_released,
            awaits_readiness: pod.ready,
            min_ready: service.min_ready,
            ..Self::resumed(at, Some(pod))
        }
    }

    pub(super) fn resumed(at: usize, old: Option<LivePod>) -> Self {
        let (since, min_ready) = (Instant::now(), Duration::ZERO);
        Self {
            at,
            old,
            is_released: false,
            awaits_readiness: true,
            min_ready,
            since,
            placed: None,
            awaits_departure: false,
            has_landed: false,
            refused_since: None,
            ready_since: None,
        }
    }
}

impl Application<'_> {
    /// Waits until every replacement has a node. Nothing is evicted meanwhile: the room that it would
    /// free is on a node that nothing turns replacements away from.
    pub(super) fn await_nodes(&mut self) -> Result<(), Halt> {
        while self.flights.iter().any(|flight| self.steps[flight.at].landed.is_none()) {
            self.tend_flights(false)?;
        }
        Ok(())
    }

    /// Waits until every move that has begun has ended, one way or the other.
    pub(super) fn await_readiness(&mut self) -> Result<(), Halt> {
        while !self.flights.is_empty() {
            self.tend_flights(true)?;
        }
        self.alarm.take().map_or(Ok(()), Err)
    }

    fn tend_flights(&mut self, may_finish: bool) -> Result<(), Halt> {
        self.wait_for("the API server", |_, _| true)?;
        self.find_replacements();
        self.lift_stray_gates();
        let (mut to_place, mut position) = (Vec::new(), 0);
        while position < self.flights.len() {
            let (at, count) = (self.flights[position].at, self.flights.len());
            match self.need(position) {
                Need::Placing => to_place.push(at),
                Need::Abandoning(why) => self.abandon(position, why)?,
                Need::EvictionFirst => {
                    self.take_back(position)?;
                    self.no_surge_in.insert(self.steps[at].namespace.clone());
                }
                Need::Eviction if may_finish => self.evict_released(position)?,
                Need::Nothing if may_finish => self.finish(position),
                Need::Alarm(why) if may_finish => self.raise_alarm(position, why)?,
                _ => {}
            }
            position += usize::from(self.flights.len() == count);
        }
        self.place_replacements(&to_place)
    }

    fn need(&mut self, position: usize) -> Need {
        let flight = &mut self.flights[position];
        let (step, timeout) = (&mut self.steps[flight.at], self.options.timeout);
        let Some(pod) = step.live_replacement(&self.view.store) else {
            (step.landed, flight.ready_since) = (None, None);
            return match flight.since.elapsed() {
                waited
                    if flight.is_released && step.replacement.is_none() && waited > CREATION.min(timeout) =>
                {
                    Need::EvictionFirst
                }
                waited if waited > timeout => Need::Abandoning("no replacement appeared in time".into()),
                _ => Need::Time,
            };
        };
        let name = &pod.key.1;
        let Some(node) = &pod.node else {
            let is_leaving = step.is_leaving(&self.view.store);
            let refused = (pod.unschedulable && !is_leaving)
                .then(|| flight.refused_since.get_or_insert_with(Instant::now).elapsed());
            let is_ours = pod.is_waiting() && !pod.other_gates && (pod.gated || pod.ours);
            let is_due = is_ours && !(flight.awaits_departure && is_leaving);
            return if is_due && flight.placed.replace(pod.uid.clone()).is_none_or(|uid| uid != pod.uid) {
                Need::Placing
            } else if refused.is_some_and(|refused| refused > SCHEDULING) {
                Need::Abandoning(format!(
                    "its replacement {name} is unschedulable: {}",
                    pod.refusal.as_deref().unwrap_or("")
                ))
            } else if flight.since.elapsed() > timeout {
                Need::Abandoning(format!("its replacement {name} got no node in time"))
            } else {
                Need::Time
            };
        };
        // Only the first landing starts the clock, or pods that keep failing would never run it out.
        if step.landed.replace(node.clone()).is_none() && !std::mem::replace(&mut flight.has_landed, true) {
            flight.since = Instant::now();
        }
        flight.ready_since = pod.is_serving().then(|| flight.ready_since.unwrap_or_else(Instant::now));
        let is_done = flight.ready_since.is_some_and(|since| since.elapsed() >= flight.min_ready)
            || !flight.awaits_readiness
            || (pod.finished && &*pod.owner_kind == "Job");
        let is_late = flight.since.elapsed() > timeout.saturating_add(flight.min_ready);
        let (is_released, is_back) = (flight.is_released, step.landed == step.from);
        let (node, name) = (node.clone(), name.clone());
        if is_released && (is_back || self.is_closed(&node)) {
            Need::Abandoning(format!("its scheduler put the replacement on {node}, which would gain nothing"))
        } else if is_done {
            if is_released { Need::Eviction } else { Need::Nothing }
        } else if is_late {
            Need::Alarm(format!("its replacement {name} did not become ready in time"))
        } else {
            Need::Time
        }
    }

    fn find_replacements(&mut self) {
        let store = &self.view.store;
        let lacks = |flight: &&Flight| {
            // A service's pod that its kubelet has failed is replaced in turn.
            let is_lost = |pod: &LivePod| pod.finished && &*pod.owner_kind != "Job";
            self.steps[flight.at].live_replacement(store).is_none_or(is_lost)
        };
        let lacking: Vec<&Flight> = self.flights.iter().filter(lacks).collect();
        if lacking.is_empty() {
            return;
        }
        let mut fresh: Vec<&LivePod> =
            store.pods.values().filter(|pod| !self.known_pods.contains(&pod.uid)).collect();
        for flight in lacking {
            let step = &mut self.steps[flight.at];
            let candidates =
                fresh.iter().enumerate().filter(|(_, pod)| could_replace(pod, step, flight.old.as_ref()));
            if let Some((position, _)) = candidates.max_by_key(|(_, pod)| pod.place() == step.target()) {
                let pod = fresh.swap_remove(position);
                self.known_pods.insert(pod.uid.clone());
                step.replacement = Some((pod.key.1.clone(), pod.uid.clone()));
            }
        }
    }

    /// The policy gates every new pod of an announced controller, also one that replaces nothing.
    fn lift_stray_gates(&self) {
        let is_awaited = |pod: &LivePod| {
            let mut replacements = self.flights.iter().flat_map(|flight| &self.steps[flight.at].replacement);
            replacements.any(|(_, uid)| *uid == pod.uid)
        };
        for pod in
            self.view.store.waiting().filter(|pod| pod.gated && pod.gated_by_policy && !is_awaited(pod))
        {
            // It is tried again for as long as the gate shows.
            let _ = self.connection.runtime.block_on(lift_gate(&self.connection.api, pod, None, ""));
        }
    }

    /// Sends replacements to their targets. Each is verified afresh, since its template may have
    /// changed. One that cannot go there is left to its scheduler, or bound to any node that fits.
    fn place_replacements(&mut self, moves: &[usize]) -> Result<(), Halt> {
        if moves.is_empty() {
            return Ok(());
        }
        let binding = |step: &Step| {
            let (name, uid): &(Text, Text) = step.replacement.as_ref()?;
            let binding = Step::new(Action::Bind, &step.namespace, name, Some(uid));
            Some(Step { to: step.target().cloned(), cards: step.cards.clone(), ..binding })
        };
        let (moves, mut bindings): (Vec<usize>, Vec<Step>) =
            moves.iter().filter_map(|&at| Some((at, binding(&self.steps[at])?))).unzip();
        let all: Vec<usize> = (0..bindings.len()).collect();
        let mut trial = Trial::new(&self.view.store, &[], &self.guards, self.voice)?;
        let mut lost: Vec<usize> = trial.objections(&bindings, &all)?.iter().map(|it| it.at).collect();
        let is_blocked = |at: &usize| {
            lost.iter().any(|&it| moves[it] == *at) && self.steps[*at].is_leaving(&self.view.store)
        };
        let (blocked, free): (Vec<usize>, Vec<usize>) = moves.iter().copied().partition(is_blocked);
        if !blocked.is_empty() {
            for flight in self.flights.iter_mut().filter(|flight| blocked.contains(&flight.at)) {
                (flight.awaits_departure, flight.placed) = (true, None);
            }
            return self.place_replacements(&free);
        }
        lost.retain(|&at| bindings[at].live_pod(&self.view.store).is_some_and(|pod| pod.ours));
        for (at, choices) in trial.choices(&bindings, &lost, false, &self.guards)? {
            bindings[at].to = choices.into_iter().min_by_key(|node| self.is_closed(node));
        }
        let mut routed = trial.placements(&bindings, &all, &[]);
        for objection in trial.objections(&bindings, &all)? {
            routed[objection.at] = Err(objection.reason);
        }
        let placements: Vec<_> = routed.into_iter().flatten().collect();
        let (api, runtime) = (&self.connection.api, &self.connection.runtime);
        let results = runtime.block_on(place_all(api, &placements, self.options.concurrency, |_, _| true));
        for (placement, _) in placements.iter().zip(results).filter(|(_, result)| result.is_ok()) {
            self.view.store.assume(placement)?;
        }
        let unplaced = bindings.iter().filter_map(|step| step.live_pod(&self.view.store));
        for pod in unplaced.filter(|pod| pod.is_waiting() && pod.gated && !pod.ours) {
            // If this fails too, the move runs out of time and says so.
            let _ = runtime.block_on(lift_gate(api, pod, None, ""));
        }
        Ok(())
    }

    /// The replacement is ready, so the old pod may go. Its budget may not have counted the new one yet.
    fn evict_released(&mut self, position: usize) -> Result<(), Halt> {
        let Flight { at, old: Some(old), ready_since, min_ready, .. } = &self.flights[position] else {
            return Ok(());
        };
        let is_patient =
            ready_since.is_some_and(|since| since.elapsed() < self.lag().saturating_add(*min_ready));
        let (at, old) = (*at, old.clone());
        match self.evict(&[(at, &old)])?.pop() {
            Some(Err(Reason::Budget(_))) if is_patient => self.rest(EVICTION_RETRY),
            Some(Err(reason)) => {
                self.take_back(position)?;
                self.skip_departure(at, reason)
            }
            _ => {
                self.finish(position);
                Ok(())
            }
        }
    }

    fn finish(&mut self, position: usize) {
        let at = self.flights.remove(position).at;
        self.steps[at].state = State::Done;
        if self.steps[at].landed == self.steps[at].from {
            if let Some(pod) = self.steps[at].live_replacement(&self.view.store) {
                self.leave_alone(pod, false);
            }
            let why = "its scheduler put the replacement back on the same node";
            self.steps[at].state = State::Skipped(Reason::NoReplacement(why.into()));
        }
    }

    /// A released pod stays, and the run goes on. After an eviction the service is short, so it stops.
    fn abandon(&mut self, position: usize, why: String) -> Result<(), Halt> {
        let at = self.flights[position].at;
        if self.flights[position].is_released {
            self.take_back(position)?;
            return self.skip_departure(at, Reason::Undone(why));
        }
        self.flights.remove(position);
        self.stop_for(at, Reason::NoReplacement(why));
        Ok(())
    }

    fn raise_alarm(&mut self, position: usize, why: String) -> Result<(), Halt> {
        let Flight { at, old, is_released, .. } = &self.flights[position];
        let (at, is_released) = (*at, *is_released);
        if let Some(pod) = old.as_ref().or(self.steps[at].live_replacement(&self.view.store)).cloned() {
            self.protect_service(&pod);
            self.post(Event::MoveFailed, &pod, &format!("Its service is left alone for a day, since {why}"));
        }
        self.take_back(position)?;
        self.stop_for(at, if is_released { Reason::Undone(why) } else { Reason::NotReady(why) });
        Ok(())
    }

    /// Ends the run once the other moves that have begun are through.
    fn stop_for(&mut self, at: usize, reason: Reason) {
        let step = &mut self.steps[at];
        self.alarm.get_or_insert(Halt(format!("{}/{} was {reason}", step.namespace, step.pod)));
        step.state = State::Skipped(reason);
    }

    /// Ends the flight. A released pod goes back to its ReplicaSet, which deletes the replacement.
    fn take_back(&mut self, position: usize) -> Result<(), Halt> {
        let Flight { at, old, is_released, .. } = self.flights.remove(position);
        let Some(old) = old.filter(|_| is_released) else { return Ok(()) };
        let step = &mut self.steps[at];
        let undo = release::undo(&self.connection.api, &old, step.live_replacement(&self.view.store));
        let undone = self.connection.runtime.block_on(undo);
        step.landed = None;
        self.surplus.extend(step.replacement.take().map(|(name, uid)| ((step.namespace.clone(), name), uid)));
        Ok(undone.map_err(|failure| failure.during(format!("give {} back to its ReplicaSet", old.name())))?)
    }

    /// Takes back every move that can be, whatever has happened, and leaves no pod behind our gate.
    pub(in crate::apply) fn wind_up(&mut self) -> Result<(), Halt> {
        let mut outcome = self.announce(&[]);
        while let Some(flight) = self.flights.last() {
            let step = &mut self.steps[flight.at];
            if let Some(pod) = step.live_replacement(&self.view.store).filter(|pod| pod.gated && !pod.ours) {
                let _ = self.connection.runtime.block_on(lift_gate(&self.connection.api, pod, None, ""));
            }
            if step.is_open() && !flight.is_released {
                let why = "the work stopped before its replacement was ready".into();
                step.state = State::Skipped(if step.landed.is_some() {
                    Reason::NotReady(why)
                } else {
                    Reason::NoReplacement(why)
                });
            }
            outcome = outcome.and(self.take_back(self.flights.len() - 1));
        }
        let began = Instant::now();
        loop {
            self.view.catch_up()?;
            self.lift_stray_gates();
            let is_alive =
                |(key, uid): &(_, Text)| self.view.store.pod(key, uid).is_some_and(LivePod::is_alive);
            if !self.surplus.iter().any(is_alive) || began.elapsed() > WINDING_UP {
                return outcome;
            }
        }
    }
}
