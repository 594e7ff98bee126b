//! Evictions and moves, wave by wave.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use rustc_hash::FxHashSet;
use serde_json::json;
use stowage_solver::model::Text;

use super::trial::Trial;
use super::{Action, Application, Halt, State, Step, positions, taints};
use crate::Reason;
use crate::api::Api;
use crate::place::fetch;
use crate::pod::LivePod;
use crate::store::Store;

/// How long a budget's refusal is put down to its count being late: before any replacement has been
/// made, and after.
const BUDGET_LAG: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(30)];

impl Application<'_> {
    pub(super) fn take_moves(&mut self) -> Result<(), Halt> {
        let waves: BTreeSet<u32> =
            self.steps.iter().filter(|s| !s.is_binding() && s.is_open()).map(|s| s.wave).collect();
        for wave in waves {
            let in_wave = |step: &Step| !step.is_binding() && step.wave == wave && step.is_open();
            let resumed = positions(&self.steps, |step| in_wave(step) && step.evicted);
            if !resumed.is_empty() {
                self.taint_for(&resumed)?;
                self.await_replacements(&resumed, Vec::new())?;
            }
            let ahead = positions(&self.steps, in_wave);
            if ahead.is_empty() {
                continue;
            }
            self.wait_for(
                "the pods of the last wave to leave, and their replacements to be ready",
                |steps, store| {
                    steps
                        .iter()
                        .filter(|step| step.wave < wave)
                        .all(|step| has_left(step, store) && is_served(step, store))
                },
            )?;
            self.voice.note(&format!("wave {wave}: evicting {} pods", ahead.len()));
            // A pod that goes where its scheduler likes may take the room of the next, so those go singly.
            let (together, singly): (Vec<_>, Vec<_>) =
                ahead.into_iter().partition(|&at| self.lands_as_planned(at));
            for batch in [&together[..]].into_iter().filter(|batch| !batch.is_empty()).chain(singly.chunks(1))
            {
                self.take_batch(batch)?;
            }
        }
        if self.steps.iter().any(|step| step.evicted)
            && self.steps.iter().any(|s| s.is_binding() && s.is_open())
        {
            self.wait_for("the evicted pods to leave", |steps, store| {
                steps.iter().all(|step| has_left(step, store))
            })?;
        }
        Ok(())
    }

    fn lands_as_planned(&self, at: usize) -> bool {
        let step = &self.steps[at];
        step.action == Action::Evict || step.live_pod(&self.view.store).is_some_and(LivePod::can_be_steered)
    }

    fn take_batch(&mut self, batch: &[usize]) -> Result<(), Halt> {
        self.check_drift(batch)?;
        self.taint_for(batch)?;
        let store = &self.view.store;
        let pods: Vec<(usize, LivePod)> =
            batch.iter().filter_map(|&at| Some((at, self.steps[at].live_pod(store)?.clone()))).collect();
        self.known_pods = store.pods.values().map(|pod| pod.uid.clone()).collect();

        let (api, options, exhausted) = (&self.connection.api, &self.options, &self.exhausted_budgets);
        let replaced = self.steps.iter().any(|step| step.replacement.is_some());
        let patience = BUDGET_LAG[usize::from(replaced)].min(options.timeout);
        let evictions = stream::iter(&pods).map(async |(at, pod)| {
            (
                *at,
                if options.is_interrupted() {
                    Err(Reason::NotReached)
                } else {
                    evict(api, pod, patience, exhausted).await
                },
            )
        });
        let results: Vec<_> =
            self.connection.runtime.block_on(evictions.buffered(options.concurrency.max(1)).collect());
        batch.iter().for_each(|&at| self.steps[at].state = State::Skipped(Reason::Gone));
        let mut fatal = None;
        for ((at, result), (_, pod)) in results.into_iter().zip(&pods) {
            let step = &mut self.steps[at];
            step.evicted = result.is_ok();
            step.state = match result {
                Ok(()) if step.action == Action::Move && pod.owner.is_some() => State::Ready,
                Ok(()) => State::Done,
                Err(reason) => {
                    if step.action == Action::Evict
                        || matches!(reason, Reason::Refused(_) | Reason::Unanswered(_))
                    {
                        fatal =
                            Some(Halt(format!("{}/{} was not evicted: {reason}", step.namespace, step.pod)));
                    }
                    State::Skipped(reason)
                }
            };
        }
        self.await_replacements(batch, pods)?;
        fatal.map_or(Ok(()), Err)
    }

    /// Stops unless the batch is valid now, and what it makes room for still is.
    fn check_drift(&mut self, batch: &[usize]) -> Result<(), Halt> {
        self.wait_for("the API server", |_, _| true)?;
        let trial = |departed| {
            Trial::new(&self.view.store, departed, &self.guards, self.voice).map(Trial::without_budgets)
        };
        let moves: Vec<usize> =
            batch.iter().copied().filter(|&at| self.steps[at].action == Action::Move).collect();
        let now = trial(&[])?;
        let mut objection = now.objections(&self.steps, &moves)?.into_iter().next();

        // Its scheduler gave this pod's room to an earlier replacement, so that one's may be free.
        let strayed = self.steps.iter().any(|step| step.landed.is_some() && step.landed != step.to);
        if strayed
            && objection.as_ref().is_some_and(|o| o.violation.is_some() && !self.lands_as_planned(o.at))
        {
            let closed = self.nodes_to_taint(batch);
            let was_target = |node: &Text| self.steps.iter().any(|step| step.to.as_ref() == Some(node));
            if now
                .nodes_for(&self.steps[batch[0]])?
                .iter()
                .any(|node| !closed.contains(node) && was_target(node))
            {
                objection = None;
            }
        }
        if objection.is_none() && self.steps.iter().any(|step| step.is_binding() && step.is_open()) {
            let rest =
                trial(&self.steps)?.objections(&self.steps, &positions(&self.steps, Step::is_ahead))?;
            objection = rest.into_iter().find(|objection| self.steps[objection.at].action != Action::Move);
        }
        let Some(objection) = objection else { return Ok(()) };
        let step = &mut self.steps[objection.at];
        step.state = State::Skipped(objection.reason);
        Err(Halt(format!("the cluster has drifted from the plan, at {}/{}", step.namespace, step.pod)))
    }

    /// The batch's sources, and every source that no move is still headed for: a replacement
    /// should not land on a node that is about to be emptied.
    fn nodes_to_taint(&self, batch: &[usize]) -> BTreeSet<Text> {
        fn only_sources<'a>(steps: impl Iterator<Item = &'a Step> + Clone) -> impl Iterator<Item = Text> {
            let targets: FxHashSet<_> =
                steps.clone().filter(|step| step.is_open()).flat_map(|step| &step.to).collect();
            steps.flat_map(|step| &step.from).filter(move |node| !targets.contains(node)).cloned()
        }
        let all = self.steps.iter().filter(|step| !step.is_binding() && (step.is_open() || step.is_done()));
        only_sources(all).chain(only_sources(batch.iter().map(|&at| &self.steps[at]))).collect()
    }

    fn taint_for(&mut self, batch: &[usize]) -> Result<(), Halt> {
        let wanted = self.nodes_to_taint(batch);
        if wanted == self.tainted {
            return Ok(());
        }
        self.connection.runtime.block_on(taints::change(&self.connection.api, &mut self.tainted, &wanted))?;
        // Once our watch has them, a scheduler's very likely has too.
        self.wait_for("the taints to show", |_, store| {
            wanted.iter().all(|node| store.nodes.get(node).is_none_or(|node| node.tainted))
        })
    }
}

fn has_left(step: &Step, store: &Store) -> bool {
    !step.evicted || step.live_pod(store).is_none_or(|pod| pod.finished)
}

fn is_served(step: &Step, store: &Store) -> bool {
    step.live_replacement(store).is_none_or(|pod| pod.ready || pod.finished)
}

/// `exhausted` holds the refusals that have been waited out once, so that each is only once.
async fn evict(
    api: &Api,
    pod: &LivePod,
    patience: Duration,
    exhausted: &RefCell<FxHashSet<String>>,
) -> Result<(), Reason> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.key.0, "name": pod.key.1},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    });
    let began = Instant::now();
    loop {
        let Err(failure) = api.post(&format!("{}/eviction", pod.path()), &eviction).await else {
            return Ok(());
        };
        if failure.by_budget && failure.is(429) {
            if began.elapsed() < patience && !exhausted.borrow().contains(&failure.message) {
                tokio::time::sleep(Duration::from_millis(500)).await;
                continue;
            }
            exhausted.borrow_mut().insert(failure.message.clone());
        }
        let conflict = if failure.is(409) { fetch(api, pod).await.err() } else { None };
        return match conflict.unwrap_or_else(|| failure.into()) {
            Reason::Gone => Ok(()),
            reason => Err(reason),
        };
    }
}
