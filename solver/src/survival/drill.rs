//! Loses nodes on a state, places their pods greedily, and takes it all back.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Scenario, comes_back};
use crate::error::Error;
use crate::forms::Scope;
use crate::goals::Goals;
use crate::model::{Cluster, NodeId, PodId};
use crate::options::Options;
use crate::placer::{Ask, Placer};
use crate::problem::Problem;
use crate::rule::Rule;
use crate::state::State;
use crate::tables::node_set::NodeSet;

#[derive(Clone)]
pub(crate) struct Drill<'a> {
    pub(crate) state: State<'a>,
    placer: Placer<'a>,
    room: Vec<f64>,
    lowest_priority: i32,
}

impl<'a> Drill<'a> {
    pub(crate) fn compile(cluster: &Cluster, options: &Options) -> Result<Problem, Error> {
        Problem::new(cluster, Scope { moves_pods: true, ..Scope::pending(&options.guards) })
    }

    pub(crate) fn new(cluster: &'a Cluster, problem: &'a Problem, goals: &'a Goals) -> Self {
        let mut state = State::new(cluster, problem);
        state.list_residents();
        let running = problem.running.iter().map(|&(pod, _)| cluster.template_of(pod));
        Self {
            placer: Placer::new(&state.counters, goals, &state.counters.pressure()),
            room: state.counters.total_free(),
            lowest_priority: running
                .filter(|it| !it.belongs_to_node())
                .map(|it| it.spec.priority)
                .min()
                .unwrap_or(0),
            state,
        }
    }

    /// Gives the task the displaced pods and the nodes that are left.
    pub(crate) fn with_loss<T>(
        &mut self,
        lost: &[NodeId],
        task: impl FnOnce(&mut Self, &[PodId], &NodeSet) -> T,
    ) -> T {
        let (mark, placer, mut alive) =
            (self.state.mark(), self.placer.clone(), NodeSet::all(self.state.problem.nodes));
        lost.iter().for_each(|node| alive.remove(node.index()));
        let mut pods: Vec<PodId> =
            lost.iter().flat_map(|node| self.state.residents(node.index())).copied().collect();
        pods.sort_unstable();
        pods.iter().for_each(|&pod| drop(self.state.remove(pod)));
        pods.retain(|&pod| comes_back(self.state.cluster, pod));
        let result = task(self, &pods, &alive);
        self.state.undo(mark);
        self.placer = placer;
        result
    }

    /// Returns the pods that find no node. A gang's topology is left to a plan.
    pub(crate) fn rehouse(&mut self, mut pods: Vec<PodId>, alive: &NodeSet) -> Vec<PodId> {
        let problem = self.state.problem;
        pods.sort_by_cached_key(|&pod| {
            let class = problem.class_of(pod);
            (
                Reverse(problem.profile(class).priority),
                Reverse(problem.bulk(class, &self.room).to_bits()),
                class,
            )
        });
        loop {
            let (count, mut refused) = (pods.len(), None);
            pods.retain(|&pod| {
                let class = problem.class_of(pod);
                let is_placed = refused != Some(class)
                    && !self.has_topology(pod)
                    && self
                        .placer
                        .place(&mut self.state, pod, Ask { among: Some(alive), ..Ask::default() })
                        .is_some();
                refused = Some(class).filter(|_| !is_placed && problem.profile(class).checks.is_empty());
                !is_placed
            });
            if pods.len() == count || pods.is_empty() {
                return pods;
            }
        }
    }

    fn has_topology(&self, pod: PodId) -> bool {
        let cluster = self.state.cluster;
        cluster
            .template_of(pod)
            .gang
            .is_some_and(|it| cluster.gangs[it.gang as usize].topology.iter().any(|rule| rule.required))
    }

    pub(super) fn run(&mut self, lost: &[NodeId]) -> Scenario {
        self.with_loss(lost, |drill, displaced, alive| {
            let mark = drill.state.mark();
            let left = drill.rehouse(displaced.to_vec(), alive);
            let (counters, mut rules) = (&drill.state.counters, FxHashMap::default());
            let furthest = |pod: PodId| {
                alive.iter().filter_map(|node| counters.refusal(pod, node)).max().unwrap_or(Rule::Resources)
            };
            let stranded = left
                .iter()
                .map(|&pod| {
                    (pod, *rules.entry(counters.problem.class_of(pod)).or_insert_with(|| furthest(pod)))
                })
                .collect();
            drill.state.undo(mark);
            let is_proven = left.iter().all(|&pod| drill.is_hopeless(pod, alive));
            Scenario {
                displaced: displaced.len(),
                placed: displaced.len() - left.len(),
                stranded,
                is_proven,
                ..Scenario::default()
            }
        })
    }

    /// Whether no node that is left would take the pod, even before the other displaced pods come.
    fn is_hopeless(&self, pod: PodId, alive: &NodeSet) -> bool {
        let (counters, problem) = (&self.state.counters, self.state.problem);
        let (class, spec) = (problem.class_of(pod), &self.state.cluster.template_of(pod).spec);
        let may_preempt = spec.priority > self.lowest_priority && !spec.never_preempts;
        // A new pod gets new claims for devices.
        spec.device_claims.is_empty()
            && (counters.veto(pod).is_some()
                || problem.reach(class).iter().all(|node| !alive.contains(node))
                || !may_preempt && counters.roomy(class).all(|node| !alive.contains(node)))
    }
}
