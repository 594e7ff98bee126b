//! Whether a pod may leave now: its service is whole, and its eviction would be granted.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde_json::json;
use stowage_solver::model::{Text, Warning};

use super::service::Service;
use crate::Reason;
use crate::api::{DRY_RUN, now, timestamp};
use crate::apply::trial::Trial;
use crate::apply::{Action, Application, Halt, State};
use crate::evict::evict_all;
use crate::pod::marks::{self, DO_NOT_MOVE, REPLACEMENT_FAILED};
use crate::pod::{Key, LivePod};
use crate::store::Store;

/// How long a budget's or a controller's count is given to catch up: before any replacement has been
/// made, and after.
const LAG: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(30)];
const RETRY: Duration = Duration::from_millis(400);
/// How long a pod whose move failed is left alone.
const RESPITE_SECONDS: i64 = 24 * 3600;

/// A step whose pod may leave.
pub(super) struct Departure {
    pub(super) at: usize,
    pub(super) pod: LivePod,
    pub(super) service: Service,
    /// Its service would be down until the replacement is ready.
    pub(super) is_only_replica: bool,
    /// The ready replicas of its service, by name and uid.
    replicas: Vec<(Key, Text)>,
}

impl Departure {
    /// Whether its service is as whole as when it was cleared.
    pub(super) fn still_holds(&self, store: &Store) -> bool {
        self.replicas.iter().all(|(key, uid)| store.pod(key, uid).is_some_and(LivePod::is_serving))
    }
}

/// Whether anyone depends on the pod being up, and a controller keeps it so.
pub(super) fn is_replica(pod: &LivePod) -> bool {
    pod.ready && pod.owner.is_some() && &*pod.owner_kind != "Job"
}

impl Application<'_> {
    /// Returns the `chosen` steps that may be taken, and skips the others.
    pub(super) fn clear_for_departure(&mut self, chosen: &[usize]) -> Result<Vec<Departure>, Halt> {
        self.wait_for("the API server", |_, _| true)?;
        let (mut cleared, mut undecided, began) = (Vec::new(), chosen.to_vec(), Instant::now());
        loop {
            let is_final = began.elapsed() >= self.lag();
            let verdicts = self.judge(&undecided)?;
            for (at, verdict) in std::mem::take(&mut undecided).into_iter().zip(verdicts) {
                match verdict {
                    Ok(departure) => cleared.push(departure),
                    Err(Reason::Budget(_) | Reason::Unsettled(_)) if !is_final => undecided.push(at),
                    Err(reason) => self.skip_departure(at, reason)?,
                }
            }
            if undecided.is_empty() {
                cleared.sort_by_key(|departure| departure.at);
                return Ok(cleared);
            }
            self.rest(RETRY)?;
        }
    }

    pub(super) fn lag(&self) -> Duration {
        LAG[usize::from(self.steps.iter().any(|step| step.replacement.is_some()))].min(self.options.timeout)
    }

    fn judge(&mut self, chosen: &[usize]) -> Result<Vec<Result<Departure, Reason>>, Halt> {
        let services = self.read_services(chosen)?;
        let store = &self.view.store;
        let trial = Trial::new(store, &[], &self.guards, self.voice)?;
        let mut replicas: FxHashMap<&Text, Vec<&LivePod>> =
            services.keys().map(|uid| (uid, Vec::new())).collect();
        for pod in store.pods.values().filter(|pod| pod.is_alive()) {
            replicas
                .get_mut(pod.owner.as_ref().unwrap_or(&pod.uid))
                .into_iter()
                .for_each(|pods| pods.push(pod));
        }
        let verdict = |&at: &usize| {
            let step = &self.steps[at];
            let pod = step.live_pod(store).filter(|pod| pod.is_alive()).ok_or(Reason::Gone)?;
            let owner = pod.owner.as_ref().unwrap_or(&pod.uid);
            let mut departure = Departure {
                at,
                pod: pod.clone(),
                service: services[owner].clone(),
                is_only_replica: false,
                replicas: Vec::new(),
            };
            if step.action == Action::Move
                && pod.owner.is_none()
                && (pod.revision.is_some() || pod.released_from.is_some())
            {
                return Err(Reason::Unsettled("has not taken the pod back"));
            }
            if step.action == Action::Evict || pod.owner.is_none() {
                return Ok(departure);
            }
            let service = &mut departure.service;
            if !service.waits_for_us && self.policy.is_none() && trial.tolerates_soft_taints(step) {
                return Err(Reason::NotSteerable);
            }
            if is_replica(pod) {
                check_whole(service, &replicas[owner])?;
                let volume =
                    trial.has_exclusive_volume(step).then_some("its volume serves one node at a time");
                let quota =
                    self.no_surge_in.contains(&pod.key.0).then_some("its namespace admits no extra pod");
                service.no_surge = service.no_surge.or(volume).or(quota);
                departure.replicas =
                    replicas[owner].iter().map(|pod| (pod.key.clone(), pod.uid.clone())).collect();
                departure.is_only_replica = replicas[owner].len() == 1 && !self.options.allow_downtime;
            }
            match departure.service.no_surge {
                Some(why) if departure.is_only_replica => Err(Reason::OnlyReplica(why)),
                _ => Ok(departure),
            }
        };
        let mut verdicts: Vec<Result<Departure, Reason>> = chosen.iter().map(verdict).collect();

        let pods: Vec<&LivePod> = verdicts.iter().flatten().map(|departure| &departure.pod).collect();
        let rehearsal = evict_all(&self.connection.api, &pods, DRY_RUN, self.options.concurrency);
        let results = self.connection.runtime.block_on(rehearsal);
        for (verdict, result) in verdicts.iter_mut().filter(|verdict| verdict.is_ok()).zip(results) {
            if let Err(reason) = result {
                *verdict = Err(reason);
            }
        }
        Ok(verdicts)
    }

    /// By the uid of the controller, or of the pod that has none.
    fn read_services(&mut self, chosen: &[usize]) -> Result<FxHashMap<Text, Service>, Halt> {
        let mut services = FxHashMap::default();
        for pod in chosen.iter().filter_map(|&at| self.steps[at].live_pod(&self.view.store)) {
            let owner = pod.owner.as_ref().unwrap_or(&pod.uid);
            if services.contains_key(owner) {
                continue;
            }
            let service = match self.connection.runtime.block_on(Service::read(&self.connection.api, pod)) {
                Ok(service) => service,
                Err(failure) if failure.is(403) => {
                    let message = "no permission to get Deployments, ReplicaSets or StatefulSets, so \
                                   services are judged by their pods, and no replacement starts first";
                    if self.said.insert(message) {
                        self.voice.warn(&Warning::new("permission-missing", 1, message));
                    }
                    Service::unknown(pod, "its controller cannot be read")
                }
                Err(failure) => {
                    return Err(failure.during(format!("read the controller of {}", pod.name())).into());
                }
            };
            services.insert(owner.clone(), service);
        }
        Ok(services)
    }

    /// Skips the step. If the reason will last, later plans leave the pod alone for a while, so that
    /// they spend their moves on nodes that can be freed.
    pub(super) fn skip_departure(&mut self, at: usize, reason: Reason) -> Result<(), Halt> {
        let lasts = match &reason {
            Reason::Refused(message) => !message.contains("is forbidden: User"),
            Reason::OnlyReplica(_) | Reason::NotSteerable | Reason::Undone(_) => true,
            _ => false,
        };
        if let Some(pod) = self.steps[at].live_pod(&self.view.store).filter(|_| lasts) {
            self.leave_alone(pod, false);
        }
        let is_lost = matches!(reason, Reason::Unanswered(_));
        self.steps[at].state = State::Skipped(reason);
        if is_lost { Err(Halt("the API server stopped answering".into())) } else { Ok(()) }
    }

    /// Keeps later runs from moving any replica of the service that `old` is or was in.
    pub(super) fn protect_service(&self, old: &LivePod) {
        let is_replica =
            |pod: &&LivePod| pod.uid == old.uid || (pod.owner.is_some() && pod.owner == old.owner);
        let replicas = self.view.store.pods.values().filter(is_replica);
        replicas.filter(|pod| pod.is_alive()).for_each(|pod| self.leave_alone(pod, true));
    }

    pub(super) fn leave_alone(&self, pod: &LivePod, replacement_failed: bool) {
        let mut annotations = json!({});
        if !pod.never_moves {
            annotations[DO_NOT_MOVE] = format!("{}s", (now() - pod.started).max(0) + RESPITE_SECONDS).into();
        }
        if replacement_failed {
            annotations[REPLACEMENT_FAILED] = timestamp().into();
        }
        let mark = marks::write(&self.connection.api, pod, json!({"annotations": annotations}));
        if let Err(failure) = self.connection.runtime.block_on(mark) {
            self.voice.note(&format!("cannot mark {} to be left alone: {failure}", pod.name()));
        }
    }
}

fn check_whole(service: &Service, replicas: &[&LivePod]) -> Result<(), Reason> {
    let has_failed =
        |pod: &&LivePod| pod.replacement_failed_at.is_some_and(|at| now() - at < RESPITE_SECONDS);
    let is_short =
        replicas.iter().any(|pod| !pod.ready) || service.replicas.is_some_and(|n| n != replicas.len() as u64);
    if replicas.iter().any(has_failed) {
        Err(Reason::Unsettled("had a replacement that did not become ready, less than a day ago"))
    } else if service.is_rolling_out {
        Err(Reason::Unsettled("is rolling out"))
    } else if is_short {
        Err(Reason::Unsettled("does not have all its replicas ready"))
    } else {
        Ok(())
    }
}
