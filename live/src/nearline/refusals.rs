//! Tells pods why they wait: one condition and one event for each change of reason.

use std::hash::{BuildHasher, Hash};

use futures_util::{StreamExt, stream};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::json;
use stowage_solver::Explanation;
use stowage_solver::model::Text;

use crate::api::{Api, Failure, timestamp};
use crate::event::{Event, cut_to_size};
use crate::pod::{Key, LivePod};
use crate::store::Store;

/// Pods told between two looks for new ones to place.
const ROUND: usize = 128;

#[derive(Clone)]
pub(super) struct Refusal {
    /// Stands for the reason without its figures, which change with every pod that comes or goes.
    gist: u64,
    pub(super) message: Text,
}

impl Refusal {
    pub(super) fn new(gist: impl Hash, message: &str) -> Self {
        Self { gist: FxBuildHasher.hash_one(gist), message: cut_to_size(message).into() }
    }

    pub(super) fn explained(explanation: &Explanation, message: &str) -> Self {
        let rules = explanation.refusals.iter().map(|refusal| {
            (refusal.rule, refusal.shortfalls.iter().map(|shortfall| &shortfall.resource).collect::<Vec<_>>())
        });
        Self::new((explanation.gang.is_some(), rules.collect::<Vec<_>>()), message)
    }
}

#[derive(Default)]
pub(super) struct Refusals {
    told: FxHashMap<Text, u64>,
    untold: Vec<(Key, Text, Refusal)>,
}

impl Refusals {
    /// Takes the pods that one batch left waiting, and returns those whose reason is new.
    pub(super) fn update(&mut self, refused: Vec<(&LivePod, Refusal)>) -> impl Iterator<Item = &Refusal> {
        let before = std::mem::take(&mut self.told);
        self.untold.clear();
        for (pod, refusal) in refused {
            let on_pod = pod.unschedulable && pod.refusal.as_deref() == Some(&refusal.message);
            if on_pod || before.get(&pod.uid) == Some(&refusal.gist) {
                self.told.insert(pod.uid.clone(), refusal.gist);
            } else {
                self.untold.push((pod.key.clone(), pod.uid.clone(), refusal));
            }
        }
        self.untold.iter().map(|(.., refusal)| refusal)
    }

    /// Tells some of the pods that have not been told, and returns one of the failures.
    pub(super) async fn tell_some(
        &mut self,
        api: &Api,
        store: &Store,
        concurrency: usize,
    ) -> Option<Failure> {
        let round = self.untold.split_off(self.untold.len().saturating_sub(ROUND));
        let pods =
            round.into_iter().filter_map(|(key, uid, refusal)| Some((store.pod(&key, &uid)?, refusal)));
        let tells = stream::iter(pods.filter(|(pod, _)| pod.is_waiting()))
            .map(async |(pod, refusal)| (tell(api, pod, &refusal.message).await, pod, refusal.gist));
        let mut failures = None;
        for (result, pod, gist) in tells.buffer_unordered(concurrency.max(1)).collect::<Vec<_>>().await {
            match result {
                // The pod has changed, and that change brings another batch.
                Err(failure) if failure.is(409) || failure.is(404) || failure.is_transient() => continue,
                result => failures = result.err().or(failures),
            }
            self.told.insert(pod.uid.clone(), gist);
        }
        failures
    }
}

async fn tell(api: &Api, pod: &LivePod, message: &str) -> Result<(), Failure> {
    // Autoscalers go by this reason alone, so a pod behind our gate gets it too.
    let mut condition =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
    if pod.refusal.is_none() {
        condition["lastTransitionTime"] = timestamp().into();
    }
    // The version keeps a pod that was bound meanwhile from being marked.
    let patch =
        json!({"metadata": {"resourceVersion": pod.resource_version}, "status": {"conditions": [condition]}});
    api.merge_by_key(&format!("{}/status", pod.path()), &patch).await?;
    Event::FailedScheduling.post(api, pod, message).await
}
