//! Seats one pod with the fewest moves of others, by iterative deepening.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};

use super::mover::Mover;
use crate::model::PodId;
use crate::problem::classes::ClassId;
use crate::tables::node_set::NodeSet;

/// The move budgets that are tried in turn.
const ALLOWANCES: [usize; 8] = [1, 2, 3, 4, 6, 10, 24, 128];
/// A pod that makes way may displace others in its turn, to this depth.
const DEPTH: usize = 3;
/// How many nodes are looked at for one pod, and how many of the sets of pods on them are tried.
const NODES: usize = 256;
const CLEARANCES: usize = 48;
/// With less patience than this, far fewer nodes are looked at.
const HASTY: usize = 32;

type Pods = SmallVec<[PodId; 4]>;

pub(super) struct Usher<'m, 'a> {
    mover: &'m mut Mover<'a>,
    /// How many more sets of pods may be tried.
    patience: usize,
    /// Pods below this priority may be evicted if they find no node.
    evicts_below: Option<i32>,
    /// The first step that this search made. Nothing moves twice after it.
    start: usize,
}

impl<'m, 'a> Usher<'m, 'a> {
    pub(super) fn new(mover: &'m mut Mover<'a>, patience: usize) -> Self {
        Self { start: mover.steps.len(), mover, patience, evicts_below: None }
    }

    /// Sends the pod to a node, moving at most `most` others. Changes nothing if it fails.
    pub(super) fn seat(&mut self, pod: PodId, within: Option<&NodeSet>, most: usize) -> bool {
        let patience = self.patience;
        let mut allowances: Vec<usize> =
            ALLOWANCES.iter().map(|&allowance| allowance.min(most)).filter(|&moves| moves > 0).collect();
        allowances.dedup();
        self.mover.send(pod, within)
            || allowances.into_iter().any(|moves| {
                self.patience = patience;
                self.displace(pod, within, moves, DEPTH)
            })
    }

    /// As a last resort: evicts the least that lets the pod in, if moves alone do not.
    pub(super) fn preempt(&mut self, pod: PodId, within: Option<&NodeSet>, most: usize) -> bool {
        let spec = &self.mover.state.problem.cluster.template_of(pod).spec;
        self.evicts_below = Some(spec.priority).filter(|_| !spec.never_preempts);
        self.evicts_below.is_some() && self.displace(pod, within, most, 1)
    }

    fn displace(&mut self, pod: PodId, within: Option<&NodeSet>, moves: usize, depth: usize) -> bool {
        for (node, leaving) in self.clearances(pod, within, moves) {
            if self.patience == 0 {
                break;
            }
            self.patience -= 1;
            let start = self.mover.steps.len();
            self.mover.targets.remove(node);
            let is_clear = leaving.iter().enumerate().all(|(at, &other)| {
                let spare = moves.checked_sub(self.moves_since(start) + self.price(&leaving[at..]));
                self.mover.state.node_of(other).is_none()
                    || spare.is_some_and(|spare| self.make_way(other, spare, depth))
            });
            self.mover.targets.insert(node);
            if is_clear && self.moves_since(start) <= moves && self.mover.may_go(pod, node) {
                self.mover.put(pod, Some(node));
                return true;
            }
            self.mover.undo(start);
        }
        false
    }

    fn make_way(&mut self, pod: PodId, spare: usize, depth: usize) -> bool {
        let is_moved = self.is_movable(pod)
            && (self.mover.send(pod, None)
                || (depth > 1 && spare > 0 && self.displace(pod, None, spare, depth - 1)));
        is_moved
            || self
                .victims(pod)
                .map(|victims| victims.into_iter().for_each(|victim| self.mover.put(victim, None)))
                .is_some()
    }

    /// A pod that this plan binds has no place yet, so choosing another for it is no move.
    fn price(&self, pods: &[PodId]) -> usize {
        pods.iter().filter(|&&pod| self.mover.state.problem.cluster[pod].node.is_some()).count()
    }

    fn moves_since(&self, start: usize) -> usize {
        self.mover.steps[start..].iter().map(|step| self.price(&[step.pod])).sum()
    }

    fn is_movable(&self, pod: PodId) -> bool {
        let (problem, class) = (self.mover.state.problem, self.mover.state.problem.class_of(pod));
        let is_free = match problem.cluster[pod].node {
            Some(_) => self.mover.scene.pins.of(pod).is_none(),
            None => problem.ties.chain(class).is_none() && problem.profile(class).gang.is_none(),
        };
        is_free && self.mover.steps[self.start..].iter().all(|step| step.pod != pod)
    }

    /// The pods that go if this one is evicted, which is its whole gang, if all of them may.
    fn victims(&self, pod: PodId) -> Option<Pods> {
        let (scene, state, below) = (self.mover.scene, &self.mover.state, self.evicts_below?);
        let (cluster, rosters) = (state.problem.cluster, &scene.context.rosters);
        let victims: Pods = match cluster.template_of(pod).gang.map(|member| member.gang as usize) {
            Some(gang) => rosters.running[gang]
                .iter()
                .chain(&rosters.pending[gang])
                .copied()
                .filter(|&pod| state.node_of(pod).is_some())
                .collect(),
            None => smallvec![pod],
        };
        // An evicted pod does not come back, so its budget does not recover between waves.
        let evicted = self
            .mover
            .steps
            .iter()
            .filter(|step| step.to.is_none())
            .map(|step| step.pod)
            .chain(victims.iter().copied());
        let is_within_budget = |budget: usize| {
            let spent =
                evicted.clone().filter(|&other| scene.pins.budget(cluster, other) == Some(budget)).count();
            spent <= cluster.disruption_budgets[budget].disruptions_allowed as usize
        };
        let may_go = |&victim: &PodId| {
            scene.pins.is_preemptible(victim)
                && cluster.template_of(victim).spec.priority < below
                && scene.pins.budget(cluster, victim).is_none_or(is_within_budget)
        };
        (victims.contains(&pod) && victims.iter().all(may_go)).then_some(victims)
    }

    /// Nodes with sets of pods whose leaving would give the pod room, the least disruptive first.
    fn clearances(&self, pod: PodId, within: Option<&NodeSet>, moves: usize) -> Vec<(usize, Pods)> {
        let (state, problem) = (&self.mover.state, self.mover.state.problem);
        let class = problem.class_of(pod);
        let needs = problem.needs(class);
        let is_target = |&node: &usize| {
            self.mover.targets.contains(node)
                && within.is_none_or(|set| set.contains(node))
                && state.node_of(pod) != Some(node)
        };
        let lack = |node: usize| {
            needs.iter().map(move |&(dim, amount)| {
                (amount as f64 - state.books.free.get(node, dim) as f64).max(0.0) / amount.max(1) as f64
            })
        };
        // A hasty search looks only at the nodes that follow the pod's own, so it does not grow with the cluster.
        let (looked_at, wanted) =
            if self.patience < HASTY { (NODES, NODES / 16) } else { (usize::MAX, NODES) };
        let (own, reach) = (state.node_of(pod).unwrap_or(0), problem.reach(class));
        let targets = (own..problem.nodes())
            .chain(0..own)
            .filter(|&node| reach.contains(node))
            .filter(is_target)
            .take(looked_at);
        let mut nodes: Vec<(u64, usize)> =
            targets.map(|node| (lack(node).sum::<f64>().to_bits(), node)).collect();
        if nodes.len() > wanted && self.evicts_below.is_none() {
            nodes.select_nth_unstable(wanted);
            nodes.truncate(wanted);
        }
        let mut found: Vec<(usize, Pods)> = nodes
            .into_iter()
            .flat_map(|(_, node)| self.sets_on(class, node).into_iter().map(move |pods| (node, pods)))
            .collect();
        found.retain(|(_, pods)| self.price(pods) <= moves);
        found.sort_by_cached_key(|(node, pods)| {
            let stuck = pods.iter().filter(|&&pod| {
                self.evicts_below.is_some() && (!self.is_movable(pod) || state.feasible(pod).count() == 0)
            });
            let victims: Pods = stuck.flat_map(|&pod| self.victims(pod).unwrap_or_default()).collect();
            let highest =
                victims.iter().map(|&victim| problem.cluster.template_of(victim).spec.priority).max();
            let bulk: f64 = pods.iter().map(|&pod| self.mover.scene.bulk(pod)).sum();
            // Of equals, the node that it fits most tightly, which keeps the roomier ones for others.
            let room: f64 = needs
                .iter()
                .map(|&(dim, amount)| state.books.free.get(*node, dim).max(0) as f64 / amount.max(1) as f64)
                .sum();
            (highest, victims.len(), self.price(pods), bulk.to_bits(), room.to_bits(), *node)
        });
        found.truncate(CLEARANCES);
        found
    }

    /// Small sets of the node's pods that between them hold what the class lacks there.
    fn sets_on(&self, class: ClassId, node: usize) -> Vec<Pods> {
        let (state, problem) = (&self.mover.state, self.mover.state.problem);
        let lacks: SmallVec<[(usize, i128); 4]> = problem
            .needs(class)
            .iter()
            .map(|&(dim, amount)| (dim, i128::from(amount) - i128::from(state.books.free.get(node, dim))))
            .filter(|lack| lack.1 > 0)
            .collect();
        let held = |pods: &[PodId], dim: usize| {
            pods.iter().map(|&pod| i128::from(problem.demand(problem.class_of(pod))[dim])).sum::<i128>()
        };
        let is_enough = |pods: &[PodId]| lacks.iter().all(|&(dim, lack)| held(pods, dim) >= lack);
        let mut pods = self.mover.occupants(node);
        // Those that an exclusion sets against the class must go in any case.
        let rivals: Pods = pods
            .extract_if(.., |&mut pod| {
                problem.profile(class).excludes(problem.profile(problem.class_of(pod)))
            })
            .collect();
        let may_leave = |pod: &PodId| self.is_movable(*pod) || self.victims(*pod).is_some();
        pods.retain(may_leave);
        let with = |more: &[PodId]| rivals.iter().chain(more).copied().collect::<Pods>();
        if !rivals.iter().all(may_leave) || !is_enough(&with(&pods)) {
            return Vec::new();
        }
        if !rivals.is_empty() && is_enough(&rivals) {
            return vec![rivals];
        }
        pods.sort_by_cached_key(|&pod| (self.mover.scene.bulk(pod).to_bits(), problem.class_of(pod)));
        let mut sets: Vec<Pods> = Vec::new();
        let mut add = |set: Pods| {
            let is_same = |other: &Pods| {
                other
                    .iter()
                    .map(|&pod| problem.class_of(pod))
                    .eq(set.iter().map(|&pod| problem.class_of(pod)))
            };
            // Cards can differ where classes do not.
            if sets.len() < 12 && (!problem.extras(class).cards.is_empty() || !sets.iter().any(is_same)) {
                sets.push(set);
            }
        };
        let (singles, small): (Vec<PodId>, Vec<PodId>) =
            pods.iter().partition(|&&pod| is_enough(&with(&[pod])));
        singles.iter().take(4).for_each(|&pod| add(with(&[pod])));
        let partners = if lacks.is_empty() { &singles } else { &small };
        for (at, &pod) in partners.iter().enumerate().take(40) {
            partners[..at].iter().map(|&other| with(&[pod, other])).find(|set| is_enough(set)).map(&mut add);
        }
        // Beyond two: the most useful first, and the smallest first, which are the easiest to seat.
        let relief = |pod: PodId| {
            lacks.iter().map(|&(dim, lack)| (held(&[pod], dim) as f64 / lack as f64).min(1.0)).sum::<f64>()
        };
        let mut useful = small.clone();
        useful.sort_by_cached_key(|&pod| Reverse(relief(pod).to_bits()));
        for order in [useful, small] {
            let Some(count) = (3..=order.len()).find(|&count| is_enough(&with(&order[..count]))) else {
                continue;
            };
            let mut set = order[..count].to_vec();
            for at in (0..count).rev() {
                let spared = set.remove(at);
                if !is_enough(&with(&set)) {
                    set.insert(at, spared);
                }
            }
            sets.push(with(&set));
        }
        sets
    }
}
