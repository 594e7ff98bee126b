//! Decides, from the cluster alone, which steps are done, stale or still to take.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Text, Warning};
use stowage_solver::{Rule, Violation};

use super::matching::{could_replace, match_workloads};
use super::trial::{Objection, Trial};
use super::{Action, Application, State, Step, positions};
use crate::place::Placement;
use crate::pod::{Key, LivePod};
use crate::route::Route;
use crate::store::Store;
use crate::{Error, Reason};

impl Application<'_> {
    /// Settles the state of every open step, and returns the bindings that can be written.
    /// Unless it `may_wait`, a step that would wait is skipped.
    pub(super) fn review(&mut self, may_wait: bool) -> Result<Vec<(usize, Placement)>, Error> {
        let (store, steps) = (&self.view.store, &mut self.steps);
        match_workloads(steps, store);
        for step in steps.iter_mut().filter(|step| step.is_open() && !step.evicted) {
            step.state =
                if step.is_binding() { binding(step, store, may_wait) } else { departure(step, store) };
        }
        find_earlier_replacements(steps, store);

        let mut trial = Trial::new(store, steps, &self.guards, self.voice)?;
        // Only a preemption must know its budgets beforehand: half a gang is not worth evicting.
        let preempts = steps.iter().any(|step| step.action == Action::Evict && step.is_ahead());
        if !preempts || steps.iter().any(|step| step.evicted) {
            trial = trial.without_budgets();
        }
        let bindings = positions(steps, |step| step.is_binding() && step.is_ahead());
        for step in steps.iter_mut().filter(|step| step.is_binding() && step.gang.is_none()) {
            step.gang = trial.gang_of(step);
        }
        let mut placements = Vec::new();
        for (&at, placement) in
            bindings.iter().zip(trial.placements(steps, &bindings, &self.options.take_over))
        {
            match placement {
                Ok(placement) => {
                    steps[at].action =
                        if placement.route == Route::Steer { Action::Steer } else { Action::Bind };
                    placements.push((at, placement));
                }
                Err(reason) => steps[at].state = State::Skipped(reason),
            }
        }

        loop {
            hold_back_gangs(steps);
            if self.makes_room {
                drop_pointless_moves(steps);
            }
            let mut objections = trial.objections(steps, &positions(steps, Step::is_ahead))?;
            if objections.iter().any(depends_on_order) && steps.iter().any(Step::is_done) {
                let fresh = Trial::new(store, steps, &self.guards, self.voice)?.without_budgets();
                objections = replay(fresh, steps)?.unwrap_or(objections);
            }
            let is_incomplete = |it: &Objection| it.violation == Some(Violation::Rule(Rule::GangMinimum));
            objections.retain(|objection| !(steps[objection.at].goes_first && is_incomplete(objection)));
            if objections.is_empty() {
                placements.retain(|(at, _)| steps[*at].is_ahead());
                return Ok(placements);
            }
            let pods_to_come = steps.iter().any(|step| step.state == State::Waiting);
            for objection in objections {
                let step = &mut steps[objection.at];
                let curable = pods_to_come && step.is_binding() && depends_on_order(&objection);
                step.state = if curable { State::Waiting } else { State::Skipped(objection.reason) };
            }
        }
    }

    /// What the person who confirms the plan should know about its moves.
    pub(super) fn cautions(&self) -> Result<Vec<Warning>, Error> {
        let (store, steps) = (&self.view.store, &self.steps);
        let moves = positions(steps, |step| step.action == Action::Move && step.is_ahead());
        if moves.is_empty() {
            return Ok(Vec::new());
        }
        let count = |test: fn(&LivePod) -> bool| {
            moves.iter().filter_map(|&at| steps[at].live_pod(store)).filter(|pod| test(pod)).count()
        };
        let objections = Trial::new(store, steps, &self.guards, self.voice)?.objections(steps, &moves)?;
        let over_budget = |o: &&Objection| matches!(o.violation, Some(Violation::DisruptionBudget(_)));
        let cautions = [
            (
                "budget-exceeded",
                objections.iter().filter(over_budget).count(),
                "exceed a disruption budget as it stands now, and may be refused",
            ),
            (
                "no-controller",
                count(|pod| pod.owner.is_none()),
                "evict a pod that no controller will make again",
            ),
        ];
        let warning = |(code, count, text)| {
            (count > 0)
                .then(|| Warning::new(code, count as u64, format!("{count} of {} moves {text}", moves.len())))
        };
        Ok(cautions.into_iter().filter_map(warning).collect())
    }
}

fn binding(step: &mut Step, store: &Store, may_wait: bool) -> State {
    let unmatched = step.uid.is_none() && step.workload.is_some();
    let Some(pod) = store.pods.get(&step.key()).filter(|_| !unmatched) else {
        return match (unmatched, may_wait) {
            (true, true) => State::Waiting,
            (true, false) => State::Skipped(Reason::NotCreated),
            (false, _) => State::Skipped(Reason::Gone),
        };
    };
    if *step.uid.get_or_insert_with(|| pod.uid.clone()) != pod.uid {
        return State::Skipped(Reason::Recreated);
    }
    step.goes_first = pod.goes_first;
    if pod.steered_to.is_some() && pod.steered_to == step.to && !pod.gated && !pod.ours {
        step.action = Action::Steer;
    }
    match pod.place() {
        // Its scheduler had the last word, and the report says where it landed.
        Some(_) if step.action == Action::Steer && pod.node.is_some() => State::AlreadyDone,
        Some(node) if step.to.as_ref() == Some(node) => State::AlreadyDone,
        Some(node) => State::Skipped(Reason::Elsewhere(node.clone())),
        None if pod.is_alive() => State::Ready,
        None => State::Skipped(Reason::Gone),
    }
}

fn departure(step: &mut Step, store: &Store) -> State {
    if let Some(pod) = store.pods.get(&step.key()) {
        let at_source = pod.node == step.from;
        if at_source {
            step.uid.get_or_insert_with(|| pod.uid.clone());
        }
        let same = step.uid.as_ref() == Some(&pod.uid);
        match (&pod.node, same, at_source) {
            _ if !pod.is_alive() => {}
            (_, true, true) => return State::Ready,
            (_, false, true) => return State::Skipped(Reason::Recreated),
            (Some(node), true, false) => return State::Skipped(Reason::Elsewhere(node.clone())),
            (None, true, false) => return State::Skipped(Reason::Invalid("the pod is on no node".into())),
            // A namesake that is not on the source is the replacement.
            (_, false, false) => {}
        }
    }
    step.evicted = true;
    if step.action == Action::Move { State::Ready } else { State::AlreadyDone }
}

/// A move whose pod an earlier run evicted is done, once its replacement is ready.
fn find_earlier_replacements(steps: &mut [Step], store: &Store) {
    let resumed = positions(steps, |step| step.is_open() && step.evicted && step.replacement.is_none());
    if resumed.is_empty() {
        return;
    }
    let mut taken: FxHashSet<Text> = steps
        .iter()
        .flat_map(|step| step.uid.iter().chain(step.replacement.iter().map(|r| &r.1)))
        .cloned()
        .collect();
    // Siblings and namesakes start alike, which keeps the search short.
    let family =
        |namespace: &Text, name: &str| (namespace.clone(), name.split('-').next().unwrap_or(name).to_owned());
    let mut families: FxHashMap<_, Vec<&LivePod>> = FxHashMap::default();
    for pod in store.pods.values() {
        families.entry(family(&pod.key.0, &pod.key.1)).or_default().push(pod);
    }
    for at in resumed {
        let step = &mut steps[at];
        let old = step.live_pod(store).filter(|old| !old.finished);
        let evicted_at = old.and_then(|old| old.evicted_at);
        let is_likely = |pod: &LivePod| match evicted_at {
            _ if pod.key.1 == step.pod => true,
            Some(time) => pod.created >= time,
            None => pod.is_waiting() || pod.place() == step.to.as_ref(),
        };
        let relatives = families.get(&family(&step.namespace, &step.pod)).into_iter().flatten();
        let found = relatives
            .filter(|pod| !taken.contains(&pod.uid) && could_replace(pod, step, old) && is_likely(pod))
            .max_by_key(|pod| (pod.is_waiting(), pod.place() == step.to.as_ref(), pod.created, &pod.key.1));
        if let Some(pod) = found {
            taken.insert(pod.uid.clone());
            (step.replacement, step.landed) = (Some((pod.key.1.clone(), pod.uid.clone())), pod.node.clone());
        }
        if found.map_or(old.is_none_or(|old| old.owner.is_none()), |pod| pod.ready || pod.finished) {
            step.state = State::AlreadyDone;
        }
    }
}

/// A gang that has not started shares the fate of its worst-off member, but a pod does not wait for
/// those that are made only once it has a node.
fn hold_back_gangs(steps: &mut [Step]) {
    let (mut started, mut fates) = (FxHashSet::default(), FxHashMap::<Key, State>::default());
    for (gang, step) in steps.iter().filter_map(|step| Some((step.gang_key()?, step))) {
        match step.state {
            State::Done | State::AlreadyDone if step.goes_first => {}
            State::Done | State::AlreadyDone | State::Skipped(Reason::Elsewhere(_)) => {
                started.insert(gang);
            }
            State::Skipped(_) => drop(fates.insert(gang, State::Skipped(Reason::Gang))),
            State::Waiting => drop(fates.entry(gang).or_insert(State::Waiting)),
            State::Ready => {}
        }
    }
    for step in steps.iter_mut().filter(|step| step.is_open()) {
        if let Some(fate) =
            step.gang_key().filter(|gang| !started.contains(gang)).and_then(|gang| fates.get(&gang))
            && !(step.goes_first && *fate == State::Waiting)
        {
            step.state = fate.clone();
        }
    }
}

fn drop_pointless_moves(steps: &mut [Step]) {
    if !steps.iter().any(|step| step.is_binding() && step.is_open()) {
        for step in steps.iter_mut().filter(|step| step.is_ahead()) {
            step.state = State::Skipped(Reason::Pointless);
        }
    }
}

/// Whether the step might be valid with other pods of the plan in place, or not yet in place.
fn depends_on_order(objection: &Objection) -> bool {
    matches!(objection.violation, Some(Violation::Rule(Rule::Spread | Rule::PodAffinity | Rule::GangMinimum)))
}

/// Bindings are written concurrently, so a killed run leaves gaps that the rest seems not to fit.
/// This judges the rest in the plan's own order, if what is done still holds in that order.
fn replay(mut trial: Trial, steps: &[Step]) -> Result<Option<Vec<Objection>>, Error> {
    let chosen = positions(steps, |step| {
        step.is_ahead() || (step.is_binding() && step.is_done() && trial.unbind(step))
    });
    let objections = trial.objections(steps, &chosen)?;
    Ok(objections.iter().all(|objection| steps[objection.at].is_ahead()).then_some(objections))
}
