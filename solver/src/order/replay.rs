//! Lets the placed pods arrive in their turns. One that a law refuses waits until that may have changed.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::forms::Order;
use crate::forms::tally::{Law, Tally, TallyId};
use crate::model::PodId;
use crate::state::{State, Tallies};

/// The tally that refuses some pods, and their domain.
type Gate = (TallyId, u32);

/// An order that the scheduler accepts, and the pods that have no turn in it.
pub(super) fn replay(state: &State) -> (Vec<PodId>, Vec<PodId>) {
    let problem = state.problem;
    let classes = problem.pending_classes().filter(|&class| problem.profile(class).is_ordered);
    let pods = classes.flat_map(|class| problem.pending_of(class));
    let mut pods: Vec<(u32, PodId, u32)> =
        pods.filter_map(|&pod| Some((state.turn(pod), pod, state.node_of(pod)? as u32))).collect();
    pods.sort_unstable_by_key(|&(turn, ..)| turn);
    let mut replay = Replay {
        state,
        tallies: Tallies::new(state.cluster, problem, is_judged_on_arrival),
        order: Vec::with_capacity(pods.len()),
        queues: FxHashMap::default(),
        gates: FxHashMap::default(),
        opened: Vec::new(),
    };
    let mut stuck = Vec::new();
    for (_, pod, node) in pods {
        match replay.arrive(pod, node as usize) {
            None => replay.let_through(),
            // What a check gave it rests on its turn.
            Some(_) if problem.profile(problem.class_of(pod)).order != Order::None => stuck.push(pod),
            Some(gate) => replay.wait(gate, pod, node as usize),
        }
    }
    stuck.extend(replay.queues.into_values().flatten().map(|(pod, _)| pod));
    stuck.sort_unstable();
    (replay.order, stuck)
}

fn is_judged_on_arrival(tally: &Tally) -> bool {
    tally.is_hard() && !tally.is_fixed_cap()
}

struct Replay<'s, 'a> {
    state: &'s State<'a>,
    tallies: Tallies,
    order: Vec<PodId>,
    queues: FxHashMap<Gate, VecDeque<(PodId, usize)>>,
    /// By tally, the domains that have a queue.
    gates: FxHashMap<TallyId, Vec<u32>>,
    opened: Vec<Gate>,
}

impl Replay<'_, '_> {
    /// Counts the pod in, or says what refuses it.
    #[inline]
    fn arrive(&mut self, pod: PodId, node: usize) -> Option<Gate> {
        let problem = self.state.problem;
        let profile = problem.profile(problem.class_of(pod));
        if let Some((_, id)) = self.tallies.refusals(problem, profile, node, is_judged_on_arrival).next() {
            return Some((id, problem.domain(&problem.tallies[id], node).unwrap_or(0)));
        }
        for &part in profile.parts.iter().filter(|part| is_judged_on_arrival(&problem.tallies[part.tally])) {
            let (id, least) = (part.tally, self.tallies[part.tally].least());
            self.tallies.count(problem, part, node, 1);
            let has_eased = || match problem.tallies[id].law {
                Law::Near => problem
                    .domain(&problem.tallies[id], node)
                    .is_some_and(|at| self.tallies[id].cell(at).members == 1),
                _ => self.tallies[id].least() > least,
            };
            if part.is_member && !self.gates.is_empty() && has_eased() {
                self.opened.extend(self.gates.get(&id).into_iter().flatten().map(|&domain| (id, domain)));
            }
        }
        self.order.push(pod);
        None
    }

    fn wait(&mut self, gate: Gate, pod: PodId, node: usize) {
        let queue = self.queues.entry(gate).or_insert_with(|| {
            self.gates.entry(gate.0).or_default().push(gate.1);
            VecDeque::new()
        });
        queue.push_back((pod, node));
    }

    fn let_through(&mut self) {
        while let Some(gate) = self.opened.pop() {
            while let Some((pod, node)) = self.queues.get_mut(&gate).and_then(VecDeque::pop_front) {
                match self.arrive(pod, node) {
                    None => {}
                    Some(other) if other != gate => self.wait(other, pod, node),
                    Some(_) => {
                        self.queues.entry(gate).or_default().push_front((pod, node));
                        break;
                    }
                }
            }
        }
    }
}
