//! Puts steps to the solver's verifier, against the cluster as it is now.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Cluster, NodeId, PodId, Text};
use stowage_solver::{self as solver, Binding, Eviction, Guards, Move, Plan, Violation};

use super::{Action, Step};
use crate::place::Placement;
use crate::pod::Key;
use crate::route::Router;
use crate::store::Store;
use crate::{Error, Reason, TAINT, Voice};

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
    /// The pods that have been evicted for the steps in `departed` are taken to be gone already.
    pub(super) fn new(
        store: &'a Store,
        departed: &[Step],
        guards: &'a Guards,
        voice: &'a dyn Voice,
    ) -> Result<Self, Error> {
        let mut cluster = store.cluster()?;
        let gone: FxHashSet<&Text> =
            departed.iter().filter(|step| step.evicted).flat_map(|step| &step.uid).collect();
        cluster.pods.retain(|pod| !pod.uid.as_ref().is_some_and(|uid| gone.contains(uid)));
        for node in &mut cluster.nodes {
            node.taints.retain(|taint| &*taint.key != TAINT);
        }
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

    fn node(&self, name: &Option<Text>) -> Result<NodeId, Reason> {
        let name = name.clone().unwrap_or_default();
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

    /// The nodes that would take the step's pod if it were waiting.
    pub(super) fn nodes_for(mut self, step: &Step) -> Result<Vec<Text>, Error> {
        let Ok(id) = self.pod(step) else { return Ok(Vec::new()) };
        self.unbind(step);
        let explained = solver::explain(&self.cluster, &[id], self.guards)?;
        let feasible = explained.iter().flat_map(|pods| &pods.explanation.feasible);
        Ok(feasible.map(|&node| self.cluster[node].name.clone()).collect())
    }

    /// How each of these bindings would be written.
    pub(super) fn placements(&self, steps: &[Step], chosen: &[usize]) -> Vec<Result<Placement, Reason>> {
        let router = Router::new(self.store, &self.cluster);
        let placement = |step: &Step| {
            let (pod, node) = (step.live_pod(self.store).ok_or(Reason::Gone)?, self.node(&step.to)?);
            let route = router.route(pod, self.pod(step)?, node)?;
            Ok(Placement {
                cards: step.cards.clone(),
                planned_as: step.planned_as.clone(),
                gang: step.gang_key(),
                ..Placement::new(pod.clone(), self.cluster[node].name.clone(), route)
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
                (eviction.pod, eviction.from, eviction.wave) = (pod, self.node(&step.from)?, step.wave);
                plan.evictions.push(eviction);
                (Action::Evict, plan.evictions.len() - 1)
            }
            Action::Move => {
                let mut moved = Move::default();
                (moved.pod, moved.from, moved.to) = (pod, self.node(&step.from)?, self.node(&step.to)?);
                (moved.wave, moved.cards) = (step.wave, step.cards.clone());
                plan.moves.push(moved);
                (Action::Move, plan.moves.len() - 1)
            }
            Action::Bind | Action::Steer => {
                let mut binding = Binding::new(pod, self.node(&step.to)?);
                binding.cards = step.cards.clone();
                plan.bindings.push(binding);
                (Action::Bind, plan.bindings.len() - 1)
            }
        })
    }
}
