//! Solves the pods that wait for us.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use stowage_solver::model::{Cluster, PodId, Text};

use super::RunOptions;
use super::refusals::Refusal;
use crate::place::Placement;
use crate::pod::{Key, LivePod};
use crate::route::Router;
use crate::store::Store;
use crate::{Error, Voice};

#[derive(Default)]
pub(super) struct Batch {
    pub(super) placements: Vec<Placement>,
    pub(super) refused: Vec<(Key, Refusal)>,
    pub(super) building: Duration,
    pub(super) solving: Duration,
}

fn key_of(cluster: &Cluster, pod: PodId) -> Key {
    (cluster.template_of(pod).namespace.clone(), cluster[pod].name.clone())
}

impl Batch {
    pub(super) fn solve(
        store: &Store,
        pods: &[&LivePod],
        options: &RunOptions,
        voice: &dyn Voice,
    ) -> Result<Self, Error> {
        let (mut batch, began) = (Self::default(), Instant::now());
        let mut cluster = store.cluster()?;
        batch.building = began.elapsed();
        let mut uids: FxHashSet<&Text> = pods.iter().map(|pod| &pod.uid).collect();
        // A pod that turns out to need a scheduler leaves, and the rest is solved without it:
        // its gang or its neighbours may have counted on it.
        loop {
            cluster
                .pods
                .retain(|pod| pod.node.is_some() || pod.uid.as_ref().is_some_and(|uid| uids.contains(uid)));
            let outcome = stowage_solver::plan(&cluster, &options.solver)?;
            let (router, asked) = (Router::new(store, &cluster), uids.len());
            batch.placements.clear();
            for binding in &outcome.plan.bindings {
                let Some(pod) = store.pods.get(&key_of(&cluster, binding.pod)) else { continue };
                let gang =
                    cluster.template_of(binding.pod).gang.map(|member| &cluster.gangs[member.gang as usize]);
                match router.route(pod, binding.pod, binding.node) {
                    Ok(route) => batch.placements.push(Placement {
                        cards: binding.cards.clone(),
                        gang: gang.map(|gang| (gang.namespace.clone(), gang.name.clone())),
                        ..Placement::new(pod.clone(), cluster[binding.node].name.clone(), route)
                    }),
                    Err(reason) => {
                        let message = reason.to_string();
                        batch.refused.push((pod.key.clone(), Refusal::new(&message, &message)));
                        uids.remove(&pod.uid);
                    }
                }
            }
            if uids.len() < asked {
                continue;
            }
            for unplaced in &outcome.unplaced {
                let refusal = Refusal::explained(
                    &unplaced.explanation,
                    &voice.refusal(&cluster, &unplaced.explanation),
                );
                batch
                    .refused
                    .extend(unplaced.pods.iter().map(|&pod| (key_of(&cluster, pod), refusal.clone())));
            }
            batch.solving = began.elapsed() - batch.building;
            return Ok(batch);
        }
    }
}
