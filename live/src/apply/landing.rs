//! Sees the replacements of evicted pods onto nodes.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::Text;

use super::matching::could_replace;
use super::trial::Trial;
use super::{Action, Application, Halt, State, Step};
use crate::Reason;
use crate::place::{lift_gate, place_all};
use crate::pod::LivePod;

/// A replacement's own scheduler gets this long. If it has said nothing by then, none is taken to
/// serve the pod; if it has refused, that stands. Binding sooner would race it for room.
const SCHEDULER_TURN: Duration = Duration::from_secs(15);

impl Application<'_> {
    /// Waits until each open move of `batch` has landed. `evicted` has the pods as they last were.
    pub(super) fn await_replacements(
        &mut self,
        batch: &[usize],
        evicted: Vec<(usize, LivePod)>,
    ) -> Result<(), Halt> {
        let mut old: FxHashMap<usize, LivePod> = evicted.into_iter().collect();
        if old.is_empty() {
            let store = &self.view.store;
            old.extend(batch.iter().filter_map(|&at| Some((at, self.steps[at].live_pod(store)?.clone()))));
        }
        let began = Instant::now();
        let (mut first_seen, mut tried, mut trouble) = (FxHashMap::default(), FxHashSet::default(), None);
        loop {
            let flying: Vec<usize> = batch.iter().copied().filter(|&at| self.steps[at].is_open()).collect();
            if flying.is_empty() {
                return trouble.map_or(Ok(()), |trouble| Err(Halt(trouble)));
            }
            self.pause()?;
            self.find_replacements(&flying, &old);
            let timed_out = began.elapsed() > self.options.timeout;
            let mut ours_to_place = Vec::new();
            for at in flying {
                let step = &mut self.steps[at];
                let pod = step.live_replacement(&self.view.store);
                let had_turn = pod.is_some_and(|pod| {
                    first_seen.entry(pod.uid.clone()).or_insert_with(Instant::now).elapsed() > SCHEDULER_TURN
                });
                let failure = match pod {
                    Some(pod) if pod.node.is_some() => {
                        (step.landed, step.state) = (pod.node.clone(), State::Done);
                        if step.landed == step.from {
                            trouble = Some(format!("the replacement of {} went back to its node", step.pod));
                        }
                        continue;
                    }
                    Some(pod) if pod.unschedulable && had_turn => {
                        format!(
                            "its replacement {} is unschedulable: {}",
                            pod.key.1,
                            pod.refusal.as_deref().unwrap_or("")
                        )
                    }
                    Some(pod) if timed_out => format!("its replacement {} got no node in time", pod.key.1),
                    None if timed_out => "no replacement appeared in time".to_owned(),
                    Some(pod)
                        if pod.is_waiting() && !pod.other_gates && (pod.gated || pod.ours || had_turn) =>
                    {
                        if self.view.is_current() && tried.insert(pod.uid.clone()) {
                            ours_to_place.push(at);
                        }
                        continue;
                    }
                    _ => continue,
                };
                trouble = Some(format!("{}/{} was evicted, but {failure}", step.namespace, step.pod));
                step.state = State::Skipped(Reason::NoReplacement(failure));
            }
            if !ours_to_place.is_empty() {
                trouble = self.place_replacements(&ours_to_place)?.or(trouble);
            }
        }
    }

    fn find_replacements(&mut self, flying: &[usize], old: &FxHashMap<usize, LivePod>) {
        let store = &self.view.store;
        let lacks = |at: &usize| self.steps[*at].live_replacement(store).is_none();
        let lacking: Vec<usize> = flying.iter().copied().filter(lacks).collect();
        if lacking.is_empty() {
            return;
        }
        let mut fresh: Vec<&LivePod> =
            store.pods.values().filter(|pod| !self.known_pods.contains(&pod.uid)).collect();
        for at in lacking {
            let step = &mut self.steps[at];
            let candidates =
                fresh.iter().enumerate().filter(|(_, pod)| could_replace(pod, step, old.get(&at)));
            if let Some((position, _)) = candidates.max_by_key(|(_, pod)| pod.place() == step.to.as_ref()) {
                let pod = fresh.swap_remove(position);
                self.known_pods.insert(pod.uid.clone());
                step.replacement = Some((pod.key.1.clone(), pod.uid.clone()));
            }
        }
    }

    /// Sends replacements to their planned nodes, and says what went wrong, if anything. A
    /// replacement is verified afresh, since its template may have changed.
    fn place_replacements(&mut self, moves: &[usize]) -> Result<Option<String>, Halt> {
        let binding = |step: &Step| {
            let (name, uid): &(Text, Text) = step.replacement.as_ref()?;
            let binding = Step::new(Action::Bind, &step.namespace, name, Some(uid));
            Some(Step { to: step.to.clone(), cards: step.cards.clone(), ..binding })
        };
        let (moves, bindings): (Vec<usize>, Vec<Step>) =
            moves.iter().filter_map(|&at| Some((at, binding(&self.steps[at])?))).unzip();
        let all: Vec<usize> = (0..bindings.len()).collect();
        let trial = Trial::new(&self.view.store, &[], &self.guards, self.voice)?;
        let mut routed = trial.placements(&bindings, &all);
        for objection in trial.objections(&bindings, &all)? {
            routed[objection.at] = Err(objection.reason);
        }
        let (mut placements, mut placed, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (at, placement) in moves.into_iter().zip(routed) {
            match placement {
                Ok(placement) => {
                    placements.push(placement);
                    placed.push(at);
                }
                Err(reason) => failures.push((at, reason)),
            }
        }
        let (api, runtime) = (&self.connection.api, &self.connection.runtime);
        let results = runtime.block_on(place_all(api, &placements, self.options.concurrency, |_| true));
        for ((at, placement), result) in placed.into_iter().zip(&placements).zip(results) {
            match result {
                Ok(()) => self.view.store.assume(placement)?,
                // The watch will show where it went, or the next replacement.
                Err(Reason::Elsewhere(_) | Reason::Gone | Reason::Recreated) => {}
                Err(reason) => failures.push((at, reason)),
            }
        }
        let mut trouble = None;
        for (at, reason) in failures {
            let step = &mut self.steps[at];
            let failure = format!("its replacement cannot go to the planned node: {reason}");
            trouble = Some(format!("{}/{} was evicted, but {failure}", step.namespace, step.pod));
            // Running anywhere is better than waiting behind the gate.
            let gated = step.live_replacement(&self.view.store).filter(|pod| pod.gated && !pod.ours);
            if gated.is_none_or(|pod| runtime.block_on(lift_gate(api, pod, None, "")).is_err()) {
                step.state = State::Skipped(Reason::NoReplacement(failure));
            }
        }
        Ok(trouble)
    }
}
