//! Solves one stage of the pods that wait for us.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::Binding;
use stowage_solver::model::Text;

use super::Service;
use super::holds::Stages;
use super::model::Model;
use super::refusals::Refusal;
use crate::Error;
use crate::place::Placement;
use crate::pod::{Key, LivePod};
use crate::route::Router;
use crate::store::Store;

#[derive(Default)]
pub(super) struct Batch {
    pub(super) placements: Vec<Placement>,
    pub(super) refused: Vec<(Key, Refusal)>,
    /// Those of the refused pods that the solver found no place for.
    pub(super) unplaced: Vec<Key>,
    /// The next stage that has pods.
    pub(super) next: Option<usize>,
    pub(super) building: Duration,
    pub(super) solving: Duration,
}

impl Batch {
    /// Takes the first stage, from `earliest` on, that any of `pods` is in.
    pub(super) fn solve(
        service: &Service,
        store: &Store,
        pods: &[&LivePod],
        stages: &Stages,
        earliest: usize,
    ) -> Result<Self, Error> {
        let (mut batch, began) = (Self::default(), Instant::now());
        if stages.last() == 0
            && let Some(placements) = quickly(service, store, pods)?
        {
            return Ok(Self { placements, solving: began.elapsed(), ..batch });
        }
        let mut model = Model::new(store)?;
        let staged = stages_of(&model, pods, stages);
        let Some(stage) = staged.values().copied().filter(|&stage| stage >= earliest).min() else {
            return Ok(batch);
        };
        batch.next = staged.values().copied().filter(|&later| later > stage).min();
        let mut uids: FxHashSet<&Text> =
            staged.iter().filter(|(_, at)| **at == stage).map(|(uid, _)| *uid).collect();
        model.keep_room(stages.before(stage));
        if stage < stages.last() {
            model.open_guarded_nodes(&service.mark);
        }
        batch.building = began.elapsed();
        // A pod that turns out to need a scheduler leaves, and the rest is solved without it:
        // its gang or its neighbours may have counted on it.
        loop {
            model.keep_waiting(&uids);
            let cluster = &model.cluster;
            let outcome = stowage_solver::plan(cluster, &service.options.solver)?;
            let (router, asked) = (Router::new(cluster, &[]), uids.len());
            batch.placements.clear();
            for binding in &outcome.plan.bindings {
                let Some(pod) = model.live(binding.pod) else { continue };
                let gang = model.gang(binding.pod).map(|gang| &cluster.gangs[gang as usize]);
                match router.placement(pod, binding.pod, binding.node) {
                    Ok(placement) => batch.placements.push(Placement {
                        cards: binding.cards.clone(),
                        gang: gang.map(|gang| (gang.namespace.clone(), gang.name.clone())),
                        ..placement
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
                let message = service.voice.refusal(cluster, &unplaced.explanation);
                let refusal = Refusal::explained(&unplaced.explanation, &message);
                for pod in unplaced.pods.iter().filter_map(|&pod| model.live(pod)) {
                    batch.refused.push((pod.key.clone(), refusal.clone()));
                    batch.unplaced.push(pod.key.clone());
                }
            }
            batch.solving = began.elapsed() - batch.building;
            return Ok(batch);
        }
    }
}

/// The usual batch: no room is being kept, and the planner finds every pod a node that it can be sent to.
fn quickly(service: &Service, store: &Store, pods: &[&LivePod]) -> Result<Option<Vec<Placement>>, Error> {
    if store.waiting().any(|pod| pod.nominated.is_some()) {
        return Ok(None);
    }
    let keys: Vec<Key> = pods.iter().map(|pod| pod.key.clone()).collect();
    let Some((cluster, outcome)) = store.place(&keys, &service.options.solver)? else { return Ok(None) };
    let model = Model { cluster, store };
    let router = Router::new(&model.cluster, &[]);
    let placement = |step: &Binding| router.placement(model.live(step.pod)?, step.pod, step.node).ok();
    Ok(outcome.plan.bindings.iter().map(placement).collect())
}

/// Each pod's stage, by uid. A gang is solved whole, with its earliest member.
fn stages_of<'a>(model: &Model, pods: &[&'a LivePod], stages: &Stages) -> FxHashMap<&'a Text, usize> {
    let mut staged: FxHashMap<&Text, usize> =
        pods.iter().map(|pod| (&pod.uid, stages.of(&pod.uid, pod.priority))).collect();
    let mut gangs = FxHashMap::<u32, Vec<&Text>>::default();
    for pod in model.cluster.pending() {
        let uid = model.cluster[pod].uid.as_ref().and_then(|uid| staged.get_key_value(uid));
        if let Some((gang, (uid, _))) = model.gang(pod).zip(uid) {
            gangs.entry(gang).or_default().push(uid);
        }
    }
    for members in gangs.values() {
        let earliest = members.iter().map(|uid| staged[uid]).min().unwrap_or(0);
        staged.extend(members.iter().map(|&uid| (uid, earliest)));
    }
    staged
}
