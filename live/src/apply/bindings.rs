//! A plan's bindings: holds their room while pods move, writes them, and sees the steered pods bound.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use stowage_solver::model::Text;

use super::{Action, Application, Halt, State, Step, positions};
use crate::Reason;
use crate::place::{Placement, nominate, place_all};
use crate::route::Route;
use crate::taints::RESERVED;

/// A scheduler's refusal may be an old one, or be followed by a preemption. After this long it stands.
const SECOND_THOUGHTS: Duration = Duration::from_secs(30);

impl Application<'_> {
    /// Keeps other pods, the evicted ones' replacements above all, out of the room that is being made.
    /// A node that moves are still headed for must stay open to them.
    pub(super) fn hold_room(&mut self, placements: &[(usize, Placement)]) -> Result<(), Halt> {
        let departures = || self.steps.iter().filter(|step| !step.is_binding());
        let targets: FxHashSet<&Text> =
            departures().filter(|step| step.is_open()).flat_map(Step::target).collect();
        let sources: FxHashSet<&Text> = departures().flat_map(|step| &step.from).collect();
        let (steered, bound): (Vec<&Placement>, Vec<&Placement>) = placements
            .iter()
            .map(|(_, placement)| placement)
            .filter(|placement| sources.contains(&placement.node) && !targets.contains(&placement.node))
            .partition(|placement| placement.route == Route::Steer);
        for Placement { pod, node, .. } in
            steered.into_iter().filter(|it| it.pod.nominated.as_ref() != Some(&it.node))
        {
            // Without it the pod only competes for the room like any other.
            let _ = self.connection.runtime.block_on(nominate(&self.connection.api, pod, node, ""));
        }
        self.taint(RESERVED, bound.into_iter().map(|placement| placement.node.clone()).collect())
    }

    pub(super) fn take_bindings(&mut self) -> Result<(), Halt> {
        let mut progress = (Instant::now(), usize::MAX);
        while self.steps.iter().any(Step::is_open) {
            let began = Instant::now();
            let (chosen, placements): (Vec<_>, Vec<_>) =
                self.review(progress.0.elapsed() < self.options.wait)?.into_iter().unzip();
            let next_review = Instant::now() + began.elapsed().max(Duration::from_millis(200));
            let may_write = |_: &Placement, gang_started| gang_started || !self.options.is_interrupted();
            let writes = place_all(&self.connection.api, &placements, self.options.concurrency, may_write);
            let results = self.connection.runtime.block_on(writes);
            let waiting = self.steps.iter().filter(|step| step.state == State::Waiting).count();
            let mut server_lost = false;
            for (&at, result) in chosen.iter().zip(results) {
                server_lost |= matches!(result, Err(Reason::Unanswered(_)));
                self.steps[at].state = result.map_or_else(State::Skipped, |()| State::Done);
            }
            if server_lost {
                return Err(Halt("the API server stopped answering".into()));
            }
            if waiting == 0 {
                break;
            }
            for (_, placement) in chosen.iter().zip(&placements).filter(|(at, _)| self.steps[**at].is_done())
            {
                self.view.store.assume(placement)?;
            }
            if progress.1 == usize::MAX {
                self.voice.note(&format!("waiting for the pods of {waiting} steps to be created"));
            }
            if waiting < progress.1 {
                progress = (Instant::now(), waiting);
            }
            self.wait_for("the API server", |_, _| Instant::now() >= next_review)?;
        }
        if self.options.is_interrupted() && !self.steps.iter().all(Step::is_done) {
            return Err(Halt("interrupted".into()));
        }
        self.taint(RESERVED, Default::default())?;
        self.await_steered()
    }

    /// A steered pod's step is done only once its scheduler has bound it.
    fn await_steered(&mut self) -> Result<(), Halt> {
        let mut unbound = positions(&self.steps, |step| step.action == Action::Steer && step.is_done());
        let began = Instant::now();
        while !unbound.is_empty() {
            let halted = self.pause();
            unbound.retain(|&at| {
                let step = &mut self.steps[at];
                let reason = match step.live_pod(&self.view.store) {
                    Some(pod) if pod.node.is_some() => {
                        step.landed = pod.node.clone();
                        return false;
                    }
                    None => Reason::Gone,
                    Some(pod)
                        if pod.unschedulable
                            && began.elapsed() > SECOND_THOUGHTS.min(self.options.timeout) =>
                    {
                        Reason::NotBound(format!(
                            "its scheduler says: {}",
                            pod.refusal.as_deref().unwrap_or("")
                        ))
                    }
                    Some(_) if halted.is_err() || began.elapsed() > self.options.timeout => {
                        Reason::NotBound("its scheduler has not bound it yet".into())
                    }
                    Some(_) => return true,
                };
                step.state = State::Skipped(reason);
                false
            });
            halted?;
        }
        Ok(())
    }
}
