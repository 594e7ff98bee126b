//! Puts steps to the solver's verifier, against the cluster as it is now.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Cluster, Effect, Node, NodeId, Pod, PodId, PodVolume, Text};
use stowage_solver::{self as solver, Binding, Eviction, Guards, Move, Plan, Violation};

use super::{Action, Step};
use crate::place::Placement;
use crate::pod::Key;
use crate::route::Router;
use crate::store::Store;
use crate::taints::{AVOID, CLOSED};
use crate::{Error, Reason, Voice};

pub(super) struct Trial<'a> {
    pub(super) cluster: Cluster,
    store: &'a Store,
    guards: &'a Guards,
    voice: &'a dyn Voice,
    pods: FxHashMap<Key, PodId>,
    nodes: FxHashMap<Text, NodeId>,
}

/// Why the step at a position is not valid.
pub(super) struct Objection {
    pub(super) at: usize,
    pub(super) reason: Reason,
    pub(super) violation: Option<Violation>,
}

impl<'a> Trial<'a> {
    /// The pods that have been evicted for the `steps` are taken to be gone already.
    pub(super) fn new(
        store: &'a Store,
        steps: &[Step],
        guards: &'a Guards,
        voice: &'a dyn Voice,
    ) -> Result<Self, Error> {
        let mut cluster = store.cluster()?;
        let gone: FxHashSet<&Text> =
            steps.iter().filter(|step| step.evicted).flat_map(|step| &step.uid).collect();
        cluster.pods.retain(|pod| !pod.uid.as_ref().is_some_and(|uid| gone.contains(uid)));
        // The verifier binds no nominee while a pod is leaving its node, not even to that node.
        let is_as_nominated = |step: &&Step| {
            step.is_binding() && step.live_pod(store).is_some_and(|pod| pod.nominated == step.to)
        };
        let nominees: FxHashSet<&Text> =
            steps.iter().filter(is_as_nominated).flat_map(|step| &step.uid).collect();
        for pod in
            cluster.pods.iter_mut().filter(|pod| pod.uid.as_ref().is_some_and(|uid| nominees.contains(uid)))
        {
            pod.details.iter_mut().for_each(|details| details.nominated = None);
        }
        [AVOID, CLOSED].into_iter().for_each(|taint| taint.disregard(&mut cluster));
        let key = |id: PodId| ((cluster.template_of(id).namespace.clone(), cluster[id].name.clone()), id);
        let pods = (0..cluster.pods.len()).map(PodId::new).map(key).collect();
        let nodes =
            cluster.nodes.iter().enumerate().map(|(at, node)| (node.name.clone(), NodeId::new(at))).collect();
        Ok(Self { cluster, store, guards, voice, pods, nodes })
    }

    /// A budget's count lags behind the pods, and the eviction API enforces it anyway.
    pub(super) fn without_budgets(mut self) -> Self {
        self.cluster.disruption_budgets.clear();
        self
    }

    fn pod(&self, step: &Step) -> Result<PodId, Reason> {
        let id = *self.pods.get(&step.key()).ok_or(Reason::Gone)?;
        if self.cluster[id].uid == step.uid { Ok(id) } else { Err(Reason::Recreated) }
    }

    fn node(&self, name: Option<&Text>) -> Result<NodeId, Reason> {
        let name = name.cloned().unwrap_or_default();
        self.nodes.get(&name).copied().ok_or(Reason::UnknownNode(name))
    }

    pub(super) fn gang_of(&self, step: &Step) -> Option<Text> {
        let member = self.cluster.template_of(self.pod(step).ok()?).gang?;
        Some(self.cluster.gangs.get(member.gang as usize)?.name.clone())
    }

    /// Takes the step's pod off its node, and says whether it was there to take.
    pub(super) fn unbind(&mut self, step: &Step) -> bool {
        let Ok(id) = self.pod(step) else { return false };
        let pod = &mut self.cluster.pods[id.index()];
        (pod.node, pod.details) = (None, None);
        true
    }

    /// For each chosen step, the nodes that would take a pod like its own: `beside` that, or instead of it.
    pub(super) fn choices(
        &mut self,
        steps: &[Step],
        chosen: &[usize],
        beside: bool,
        guards: &Guards,
    ) -> Result<FxHashMap<usize, Vec<Text>>, Error> {
        if chosen.is_empty() {
            return Ok(FxHashMap::default());
        }
        let (count, mut unbound, mut asked) = (self.cluster.pods.len(), Vec::new(), FxHashMap::default());
        for &at in chosen {
            let Ok(mut id) = self.pod(&steps[at]) else { continue };
            let waiting = Pod::new(self.cluster[id].name.clone(), self.cluster[id].shape);
            if beside {
                id = self.cluster.add_pod(waiting);
            } else {
                unbound.push((id, std::mem::replace(&mut self.cluster.pods[id.index()], waiting)));
            }
            self.cluster.pods[id.index()].uid = steps[at].uid.clone();
            asked.insert(id, at);
        }
        let explained = solver::explain(&self.cluster, &asked.keys().copied().collect::<Vec<_>>(), guards);
        self.cluster.pods.truncate(count);
        unbound.into_iter().for_each(|(id, pod)| self.cluster.pods[id.index()] = pod);
        let mut choices = FxHashMap::default();
        for group in explained? {
            let nodes = group.explanation.feasible.iter().map(|&node| self.cluster[node].name.clone());
            choices.extend(group.pods.iter().map(|pod| (asked[pod], nodes.clone().collect())));
        }
        Ok(choices)
    }

    pub(super) fn zone_of(&self, node: &Text) -> Option<&Text> {
        self.cluster[*self.nodes.get(node)?].labels.get(Node::ZONE)
    }

    pub(super) fn tolerates_soft_taints(&self, step: &Step) -> bool {
        let mut tolerations =
            self.pod(step).into_iter().flat_map(|id| &self.cluster.template_of(id).spec.tolerations);
        tolerations
            .any(|it| it.key.is_empty() && it.effect.is_none_or(|effect| effect == Effect::PreferNoSchedule))
    }

    /// Whether a second pod on another node would wait in vain for a disk of the step's pod.
    pub(super) fn has_exclusive_volume(&self, step: &Step) -> bool {
        let is_exclusive = |volume: &PodVolume| match volume {
            PodVolume::Claim(name) => !self.cluster.storage.claims.iter().any(|claim| {
                let modes = claim.request.modes;
                (&claim.namespace, &claim.name) == (&step.namespace, name)
                    && (modes.read_write_many || modes.read_only_many)
            }),
            PodVolume::Inline(disk) => !disk.shareable,
            _ => false,
        };
        self.pod(step).is_ok_and(|id| self.cluster.template_of(id).spec.volumes.iter().any(is_exclusive))
    }

    /// How each of these bindings would be written.
    pub(super) fn placements(
        &self,
        steps: &[Step],
        chosen: &[usize],
        take_over: &[Text],
    ) -> Vec<Result<Placement, Reason>> {
        let router = Router::new(&self.cluster, take_over);
        let placement = |step: &Step| {
            let (pod, node) = (step.live_pod(self.store).ok_or(Reason::Gone)?, self.node(step.target())?);
            Ok(Placement {
                cards: step.cards.clone(),
                planned_as: step.planned_as.clone(),
                gang: step.gang_key(),
                ..router.placement(pod, self.pod(step)?, node)?
            })
        };
        chosen.iter().map(|&at| placement(&steps[at])).collect()
    }

    /// Verifies the `chosen` steps as one plan.
    pub(super) fn objections(&self, steps: &[Step], chosen: &[usize]) -> Result<Vec<Objection>, Error> {
        let (mut plan, mut objections) = (Plan::default(), Vec::new());
        let mut positions = FxHashMap::default();
        for &at in chosen {
            match self.add(&steps[at], &mut plan) {
                Ok(position) => drop(positions.insert(position, at)),
                Err(reason) => objections.push(Objection { at, reason, violation: None }),
            }
        }
        for fault in solver::verify(&self.cluster, &plan, self.guards)? {
            let position = match fault.step {
                solver::Step::Eviction(at) => (Action::Evict, at),
                solver::Step::Move(at) => (Action::Move, at),
                solver::Step::Binding(at) => (Action::Bind, at),
            };
            let reason = Reason::Invalid(self.voice.fault(&self.cluster, &fault));
            objections.push(Objection { at: positions[&position], reason, violation: Some(fault.violation) });
        }
        Ok(objections)
    }

    /// Returns the list that the step went into, and where.
    fn add(&self, step: &Step, plan: &mut Plan) -> Result<(Action, usize), Reason> {
        let pod = self.pod(step)?;
        Ok(match step.action {
            Action::Evict => {
                let mut eviction = Eviction::default();
                (eviction.pod, eviction.from, eviction.wave) =
                    (pod, self.node(step.from.as_ref())?, step.wave);
                plan.evictions.push(eviction);
                (Action::Evict, plan.evictions.len() - 1)
            }
            Action::Move => {
                let mut moved = Move::default();
                (moved.pod, moved.from, moved.to) =
                    (pod, self.node(step.from.as_ref())?, self.node(step.target())?);
                (moved.wave, moved.cards) = (step.wave, step.cards.clone());
                plan.moves.push(moved);
                (Action::Move, plan.moves.len() - 1)
            }
            Action::Bind | Action::Steer => {
                let mut binding = Binding::new(pod, self.node(step.target())?);
                binding.cards = step.cards.clone();
                plan.bindings.push(binding);
                (Action::Bind, plan.bindings.len() - 1)
            }
        })
    }
}
