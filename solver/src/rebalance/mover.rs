//! Makes single moves that are valid at their turn, and takes them back.

use super::Scene;
use crate::model::PodId;
use crate::pack::single::Placer;
use crate::rules::cards::Held;
use crate::state::State;
use crate::tables::node_set::NodeSet;

/// One change: a move, a binding (no `from`) or an eviction (no `to`).
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) pod: PodId,
    from: Option<(usize, Held)>,
    pub(super) to: Option<usize>,
}

pub(super) struct Mover<'a> {
    pub(super) scene: &'a Scene<'a>,
    pub(super) state: State<'a>,
    pub(super) placer: Placer<'a>,
    /// By node.
    tenants: Vec<Vec<PodId>>,
    pub(super) steps: Vec<Step>,
    /// The nodes that may receive pods.
    pub(super) targets: NodeSet,
}

impl<'a> Mover<'a> {
    pub(super) fn new(scene: &'a Scene<'a>, state: State<'a>) -> Self {
        let problem = scene.context.problem;
        let mut tenants = vec![Vec::new(); problem.nodes()];
        for pod in (0..problem.cluster.pods.len()).map(PodId::new) {
            state.node_of(pod).inspect(|&node| tenants[node].push(pod));
        }
        let placer = Placer::new(&state, scene.context.aim, &scene.pressure);
        Self { scene, state, placer, tenants, steps: Vec::new(), targets: NodeSet::all(problem.nodes()) }
    }

    /// The pods on the node that make it count as used, in a fixed order.
    pub(super) fn occupants(&self, node: usize) -> Vec<PodId> {
        let problem = self.state.problem;
        let counts = |pod: &PodId| !problem.profile(problem.class_of(*pod)).belongs_to_node;
        let mut pods: Vec<PodId> = self.tenants[node].iter().copied().filter(counts).collect();
        pods.sort_unstable();
        pods
    }

    /// Whether the pod may go to the node now.
    pub(super) fn may_go(&mut self, pod: PodId, to: usize) -> bool {
        self.state.node_of(pod) != Some(to)
            && self.as_departed(pod, |mover| mover.state.books.allows(pod, to))
    }

    /// Sends the pod to the best of the targets, or of those within a set.
    pub(super) fn send(&mut self, pod: PodId, within: Option<&NodeSet>) -> bool {
        let mut allowed = self.targets.clone();
        within.inspect(|within| allowed.intersect(within));
        self.state.node_of(pod).inspect(|&node| allowed.remove(node));
        let to =
            self.as_departed(pod, |mover| mover.placer.choose(&mover.state, pod, Some(&allowed), || 0.0));
        to.inspect(|&to| self.put(pod, Some(to))).is_some()
    }

    /// The replacement of a moving pod no longer sees it for spread and affinity, but may start
    /// while it still holds everything else.
    fn as_departed<T>(&mut self, pod: PodId, look: impl FnOnce(&mut Self) -> T) -> T {
        let from = self.state.node_of(pod);
        from.inspect(|&node| self.state.books.count_presence(pod, node, -1));
        let seen = look(self);
        from.inspect(|&node| self.state.books.count_presence(pod, node, 1));
        seen
    }

    /// Changes a pod's node without any check.
    pub(super) fn put(&mut self, pod: PodId, to: Option<usize>) {
        let from = self.take_off(pod);
        if let Some(node) = to {
            self.placer.place_on(&mut self.state, pod, node);
            self.tenants[node].push(pod);
        }
        self.steps.push(Step { pod, from, to });
    }

    /// Takes back all but the first `keep` steps.
    pub(super) fn undo(&mut self, keep: usize) {
        for Step { pod, from, .. } in self.steps.split_off(keep).into_iter().rev() {
            self.take_off(pod);
            if let Some((node, held)) = from {
                self.state.place_on_cards(pod, node, held);
                self.placer.open.insert(node);
                self.tenants[node].push(pod);
            }
        }
    }

    /// Where each pod that was touched has ended up, in the order of their last steps.
    pub(super) fn outcome(&self) -> Vec<(PodId, Option<usize>)> {
        super::last_of_each(self.steps.iter().map(|step| (step.pod, step.to)).collect())
    }

    fn take_off(&mut self, pod: PodId) -> Option<(usize, Held)> {
        let node = self.state.node_of(pod)?;
        let held = self.state.held(pod).iter().cloned().collect();
        self.placer.remove(&mut self.state, pod);
        self.tenants[node].retain(|&other| other != pod);
        Some((node, held))
    }
}
