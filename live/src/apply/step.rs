//! The steps of a plan, and how far each has come.

use stowage_ingest::plan::{Document, Workload};
use stowage_solver::model::Text;

use crate::Reason;
use crate::pod::{Key, LivePod};
use crate::store::Store;

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub state: State,
    pub namespace: Text,
    /// The real pod's name, or the plan's while no pod matches.
    pub pod: Text,
    /// The plan's name for a pod that it took from a manifest.
    pub planned_as: Option<Text>,
    pub from: Option<Text>,
    pub to: Option<Text>,
    /// Zero for a binding.
    pub wave: u32,
    /// The node that a steered pod, or a moved pod's replacement, really got.
    pub landed: Option<Text>,
    /// The target of a move whose planned one no longer takes it.
    pub(super) detour: Option<Text>,
    /// What the plan says that a move is for.
    pub(super) purpose: Text,
    /// Its pod must be bound before the rest of its gang can exist.
    pub(super) goes_first: bool,
    pub(super) uid: Option<Text>,
    pub(super) cards: Vec<u32>,
    pub(super) gang: Option<Text>,
    pub(super) workload: Option<Workload>,
    /// The pod has left its node, or is leaving it.
    pub(super) evicted: bool,
    /// The name and uid of the pod that its controller made instead.
    pub(super) replacement: Option<(Text, Text)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    Evict,
    Move,
    Bind,
    /// A binding that the pod's own scheduler is left to finish.
    Steer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// Its pod, or one that it depends on, does not exist yet.
    Waiting,
    Done,
    AlreadyDone,
    Skipped(Reason),
}

impl Step {
    pub(super) fn new(action: Action, namespace: &Text, pod: &Text, uid: Option<&Text>) -> Self {
        Self {
            action,
            state: State::Ready,
            namespace: namespace.clone(),
            pod: pod.clone(),
            planned_as: None,
            from: None,
            to: None,
            wave: 0,
            landed: None,
            detour: None,
            purpose: Text::default(),
            goes_first: false,
            uid: uid.filter(|uid| !uid.is_empty()).cloned(),
            cards: Vec::new(),
            gang: None,
            workload: None,
            evicted: false,
            replacement: None,
        }
    }

    /// Evictions and moves by wave, then bindings.
    pub(super) fn all_of(plan: &Document) -> Vec<Self> {
        let evictions = plan.evictions.iter().map(|step| Self {
            from: Some(step.from.clone()),
            wave: step.wave,
            ..Self::new(Action::Evict, &step.namespace, &step.pod, step.uid.as_ref())
        });
        let moves = plan.moves.iter().map(|step| Self {
            from: Some(step.from.clone()),
            to: Some(step.to.clone()),
            wave: step.wave,
            purpose: step.reason.clone(),
            cards: step.devices.clone(),
            ..Self::new(Action::Move, &step.namespace, &step.pod, step.uid.as_ref())
        });
        let bindings = plan.bindings.iter().map(|step| Self {
            planned_as: step.workload.as_ref().map(|_| step.pod.clone()),
            to: Some(step.node.clone()),
            cards: step.devices.clone(),
            gang: step.gang.clone(),
            workload: step.workload.clone(),
            ..Self::new(Action::Bind, &step.namespace, &step.pod, step.uid.as_ref())
        });
        let mut steps: Vec<Self> = evictions.chain(moves).collect();
        steps.sort_by_key(|step| step.wave);
        steps.extend(bindings);
        steps
    }

    /// Whether it has been taken, now or before.
    pub fn is_done(&self) -> bool {
        matches!(self.state, State::Done | State::AlreadyDone)
    }

    /// Whether it may still be taken.
    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Ready | State::Waiting)
    }

    pub(super) fn is_binding(&self) -> bool {
        matches!(self.action, Action::Bind | Action::Steer)
    }

    /// Ready, and nothing of it has happened.
    pub(super) fn is_ahead(&self) -> bool {
        self.state == State::Ready && !self.evicted
    }

    pub(super) fn target(&self) -> Option<&Text> {
        self.detour.as_ref().or(self.to.as_ref())
    }

    pub(super) fn key(&self) -> Key {
        (self.namespace.clone(), self.pod.clone())
    }

    pub(super) fn gang_key(&self) -> Option<Key> {
        Some((self.namespace.clone(), self.gang.clone()?))
    }

    pub(super) fn live_pod<'a>(&self, store: &'a Store) -> Option<&'a LivePod> {
        store.pod(&self.key(), self.uid.as_ref()?)
    }

    /// Its pod has been evicted, and still holds its place.
    pub(super) fn is_leaving(&self, store: &Store) -> bool {
        self.evicted && self.live_pod(store).is_some_and(|pod| !pod.finished)
    }

    pub(super) fn live_replacement<'a>(&self, store: &'a Store) -> Option<&'a LivePod> {
        let (name, uid) = self.replacement.as_ref()?;
        store.pod(&(self.namespace.clone(), name.clone()), uid).filter(|pod| !pod.terminating)
    }
}
