//! Starts the replacements of a round's pods, each in a way that takes it to its target.
//!
//! A replacement that waits for us is nominated or bound. Any other is placed at once by its scheduler,
//! so for that moment every other node that could take it gets a soft taint.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::Guards;
use stowage_solver::model::Text;

use super::clearance::{Departure, is_replica};
use super::{Flight, release};
use crate::Reason;
use crate::apply::trial::Trial;
use crate::apply::{Action, Application, Halt, State, Step};
use crate::event::Event;
use crate::evict::evict_all;
use crate::pod::LivePod;
use crate::taints::{AVOID, CLOSED};

/// kube-scheduler stops looking once it has found this many nodes that fit, or a share of a larger
/// cluster. Beyond it the target may not be scored at all, and taints on the others are wasted writes.
const MOST_RIVALS: usize = 100;

/// A move that is valid now.
struct Launch {
    departure: Departure,
    replaces_first: bool,
    /// The nodes among which a scheduler would choose.
    choices: Vec<Text>,
}

impl Application<'_> {
    pub(super) fn launch(&mut self, departures: Vec<Departure>) -> Result<(), Halt> {
        let (mut unreplaced, mut gated, mut by_target) =
            (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for departure in departures {
            let step = &self.steps[departure.at];
            if step.action == Action::Evict || departure.pod.owner.is_none() {
                unreplaced.push(departure);
            } else if departure.service.waits_for_us || self.policy.is_some() {
                gated.push(departure);
            } else {
                by_target.entry(step.target().cloned()).or_default().push(departure);
            }
        }
        let pods: Vec<(usize, &LivePod)> = unreplaced.iter().map(|it| (it.at, &it.pod)).collect();
        for (&(at, _), result) in pods.iter().zip(self.evict(&pods)?) {
            match result {
                Ok(()) => self.steps[at].state = State::Done,
                Err(reason) => self.skip_departure(at, reason)?,
            }
        }
        self.launch_gated(gated)?;
        by_target.into_values().try_for_each(|group| self.launch_by_taints(group))?;
        self.taint(AVOID, BTreeSet::new())
    }

    fn launch_gated(&mut self, group: Vec<Departure>) -> Result<(), Halt> {
        let launches = self.verify_afresh(group)?;
        if launches.is_empty() {
            return Ok(());
        }
        // This also tells a `stowage run` to leave new pods to us for a moment.
        self.taint(AVOID, launches.iter().flat_map(|it| it.departure.pod.node.clone()).collect())?;
        let ungated = launches.iter().map(|it| &it.departure).filter(|it| !it.service.waits_for_us);
        self.announce(&ungated.flat_map(|it| it.pod.owner.as_deref()).collect::<Vec<_>>())?;
        self.start(launches)?;
        self.await_nodes()?;
        self.announce(&[])
    }

    pub(in crate::apply) fn announce(&self, owners: &[&str]) -> Result<(), Halt> {
        let Some(policy) = &self.policy else { return Ok(()) };
        let announced = self.connection.runtime.block_on(policy.announce(&self.connection.api, owners));
        Ok(announced.map_err(|failure| failure.during("announce moves to the admission policy"))?)
    }

    /// The `group` has one target.
    fn launch_by_taints(&mut self, group: Vec<Departure>) -> Result<(), Halt> {
        let launches = self.verify_afresh(group)?;
        let Some(first) = launches.first() else { return Ok(()) };
        let mut avoided: BTreeSet<Text> =
            launches.iter().flat_map(|it| it.departure.pod.node.clone()).collect();
        if launches.iter().all(|launch| launch.choices.len() <= MOST_RIVALS) {
            let standing = self.tainted.get(&AVOID).into_iter().flatten();
            avoided.extend(launches.iter().flat_map(|launch| &launch.choices).chain(standing).cloned());
        } else if launches.len() > 1 {
            // A replacement that goes where its scheduler likes may take the room of the next.
            return launches.into_iter().try_for_each(|launch| self.launch_by_taints(vec![launch.departure]));
        } else {
            let message = "a pod fits more than 100 nodes, so its scheduler picks among those in use; \
                           the admission policy would steer it";
            if self.said.insert(message) {
                self.voice.note(message);
            }
        }
        // The scheduler scales this score by the worst node's count of taints, so none gets two.
        let target = self.steps[first.departure.at].target();
        avoided.retain(|node| Some(node) != target && !self.is_closed(node));
        self.taint(AVOID, avoided)?;
        self.start(launches)?;
        self.await_nodes()
    }

    pub(super) fn is_closed(&self, node: &Text) -> bool {
        self.view.store.nodes.get(node).is_some_and(|node| CLOSED.on(node).is_some())
    }

    /// Keeps the moves that are valid in the cluster as it is now, and decides how each is made.
    fn verify_afresh(&mut self, mut group: Vec<Departure>) -> Result<Vec<Launch>, Halt> {
        if group.is_empty() || self.alarm.is_some() {
            return Ok(Vec::new());
        }
        self.wait_for("the API server", |_, _| true)?;
        self.spare_kept_nodes();
        // One whose service has changed is judged again in the next round.
        group.retain(|it| self.steps[it.at].is_ahead() && it.still_holds(&self.view.store));
        let mut trial = Trial::new(&self.view.store, &[], &self.guards, self.voice)?.without_budgets();
        let objections = trial.objections(&self.steps, &group.iter().map(|it| it.at).collect::<Vec<_>>())?;
        group.retain(|departure| objections.iter().all(|objection| objection.at != departure.at));

        let may_surge = |it: &&Departure| is_replica(&it.pod) && it.service.no_surge.is_none();
        let surging: Vec<usize> = group.iter().filter(may_surge).map(|it| it.at).collect();
        let mut beside = trial.choices(&self.steps, &surging, true, &Guards::none())?;
        beside.retain(|&at, choices| self.steps[at].target().is_some_and(|target| choices.contains(target)));
        let others: Vec<usize> = group.iter().map(|it| it.at).filter(|at| !beside.contains_key(at)).collect();
        let mut instead = trial.choices(&self.steps, &others, false, &Guards::none())?;

        let lost: Vec<usize> =
            objections.iter().filter(|it| it.violation.is_some()).map(|it| it.at).collect();
        let alternatives = trial.choices(&self.steps, &lost, false, &self.guards)?;
        let detours: Vec<Option<Text>> = objections
            .iter()
            .map(|objection| self.detour(&trial, &self.steps[objection.at], alternatives.get(&objection.at)?))
            .collect();
        for (objection, detour) in objections.into_iter().zip(detours) {
            match detour {
                Some(node) => self.steps[objection.at].detour = Some(node),
                None => self.steps[objection.at].state = State::Skipped(objection.reason),
            }
        }
        let mut launches = Vec::new();
        for departure in group {
            let (at, replaces_first) = (departure.at, beside.contains_key(&departure.at));
            if departure.is_only_replica && !replaces_first {
                self.skip_departure(at, Reason::OnlyReplica("its rules leave no place for a second pod"))?;
                continue;
            }
            let choices = beside.remove(&at).or(instead.remove(&at)).unwrap_or_default();
            launches.push(Launch { departure, replaces_first, choices });
        }
        Ok(launches)
    }

    /// Another target that frees the source just as well, and leaves the service as spread as planned.
    fn detour(&self, trial: &Trial, step: &Step, choices: &[Text]) -> Option<Text> {
        if self.promised.is_empty() || step.detour.is_some() || !step.cards.is_empty() {
            return None;
        }
        let owner = &step.live_pod(&self.view.store)?.owner;
        let (mut loads, mut taken) = (FxHashMap::<&Text, usize>::default(), FxHashSet::default());
        for (node, pod) in self.occupants() {
            *loads.entry(node).or_default() += 1;
            taken.extend((pod.owner == *owner).then_some(node));
        }
        let awaited: FxHashSet<&Text> =
            self.steps.iter().filter(|it| it.is_open()).flat_map(Step::target).collect();
        let zone = trial.zone_of(step.to.as_ref()?);
        let will_do = |node: &&Text| {
            loads.contains_key(node)
                && !taken.contains(node)
                && !self.is_closed(node)
                && trial.zone_of(node) == zone
        };
        choices.iter().filter(will_do).min_by_key(|node| (awaited.contains(node), loads[node])).cloned()
    }

    /// Releases or evicts each pod, whereupon its controller makes the replacement.
    fn start(&mut self, launches: Vec<Launch>) -> Result<(), Halt> {
        self.known_pods = self.view.store.pods.values().map(|pod| pod.uid.clone()).collect();
        let (first, after): (Vec<Launch>, Vec<Launch>) =
            launches.into_iter().partition(|it| it.replaces_first);
        for Launch { departure, .. } in first {
            let released =
                self.connection.runtime.block_on(release::release(&self.connection.api, &departure.pod));
            let (at, is_sure) =
                (departure.at, released.as_ref().err().is_none_or(|failure| !failure.is_transient()));
            if released.is_ok() || !is_sure {
                self.flights.push(Flight::new(departure, true));
            }
            released.or_else(|failure| self.skip_departure(at, failure.into()))?;
        }
        let results =
            self.evict(&after.iter().map(|it| (it.departure.at, &it.departure.pod)).collect::<Vec<_>>())?;
        let mut outcome = Ok(());
        for (Launch { departure, .. }, result) in after.into_iter().zip(results) {
            match result {
                Ok(()) => self.flights.push(Flight::new(departure, false)),
                Err(reason) => outcome = outcome.and(self.skip_departure(departure.at, reason)),
            }
        }
        outcome
    }

    /// Evicts the pods of these steps, and leaves an event on each that goes.
    pub(super) fn evict(&mut self, pods: &[(usize, &LivePod)]) -> Result<Vec<Result<(), Reason>>, Halt> {
        if pods.is_empty() {
            return Ok(Vec::new());
        }
        self.wait_for("the API server", |_, _| true)?;
        let targets: Vec<&LivePod> = pods.iter().map(|(_, pod)| *pod).collect();
        let evictions = evict_all(&self.connection.api, &targets, "", self.options.concurrency);
        let results = self.connection.runtime.block_on(evictions);
        for (&(at, pod), _) in pods.iter().zip(&results).filter(|(_, result)| result.is_ok()) {
            let step = &mut self.steps[at];
            step.evicted = true;
            let from = step.from.as_deref().unwrap_or_default();
            let (event, message) = match step.landed.as_ref().or(step.target()) {
                Some(_) if pod.owner.is_none() => {
                    (Event::Moved, format!("Evicted from {from}; no controller replaces it"))
                }
                Some(to) if step.purpose.is_empty() => (Event::Moved, format!("Moved from {from} to {to}")),
                Some(to) => (Event::Moved, format!("Moved from {from} to {to}: {}", step.purpose)),
                None => (Event::Preempted, format!("Evicted from {from} for a pod of higher priority")),
            };
            self.post(event, pod, &message);
        }
        Ok(results)
    }

    pub(super) fn post(&mut self, event: Event, pod: &LivePod, message: &str) {
        if let Err(failure) = self.connection.runtime.block_on(event.post(&self.connection.api, pod, message))
            && self.said.insert("events")
        {
            self.voice.note(&format!("cannot leave events on pods: {failure}"));
        }
    }
}
