//! Ruin and recreate under every rule: clears a few nodes and refills them in another order.
//!
//! It is far slower per step than dense search, but it alone can move pods with volumes, devices or
//! an order to keep, and gangs with a topology.

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::{Budget, Gain};
use crate::aim::{self, Aim};
use crate::model::PodId;
use crate::pack::single::Placer;
use crate::pack::{self, Context, gang};
use crate::rules::cards::Held;
use crate::state::State;
use crate::tables::node_set::NodeSet;
use crate::{Objective, bounds};

/// A ruin that drags more pods than this along is given up.
const MOST_REMOVED: usize = 160;
/// At most so many waiting pods get a try in one step.
const MOST_INVITED: usize = 10;
const POD_WORK: u64 = 500;

pub(super) struct Ruin<'s, 'a> {
    context: &'s Context<'a>,
    state: &'s mut State<'a>,
    placer: Placer<'s>,
    rng: Rng,
    /// By node, the pods of this plan.
    tenants: Vec<Vec<PodId>>,
    placed: Vec<PodId>,
    waiting: Vec<PodId>,
    room: Vec<f64>,
    peak: u64,
}

/// One step, with what it takes to undo it.
#[derive(Default)]
struct Step {
    removed: Vec<(PodId, usize, Held)>,
    added: Vec<PodId>,
    gain: Gain,
    /// The nodes touched, each with its standing before.
    touched: Vec<(usize, Standing)>,
}

/// A node's part in the objective.
#[derive(Clone, Copy, Default)]
struct Standing {
    price: u128,
    used: usize,
    /// Lower is better. It rewards uneven loads when packing, which is how nodes come to be empty.
    promise: f64,
}

impl<'s, 'a> Ruin<'s, 'a> {
    pub(super) fn new(context: &'s Context<'a>, state: &'s mut State<'a>, seed: u64) -> Self {
        let problem = context.problem;
        let mut tenants = vec![Vec::new(); problem.nodes()];
        let (mut placed, mut waiting) = (Vec::new(), Vec::new());
        let start = crate::state::Books::new(problem);
        for class in problem.pending_classes() {
            let mut is_hopeful = None;
            for &pod in problem.pending_of(class) {
                if let Some(node) = state.node_of(pod) {
                    tenants[node].push(pod);
                    placed.push(pod);
                } else if *is_hopeful.get_or_insert_with(|| context.is_hopeful(class))
                    && start.veto(pod).is_none()
                {
                    waiting.push(pod);
                }
            }
        }
        let room = pack::totals(state);
        let lots = bounds::placed_lots(state);
        let taken = |dim: usize| {
            lots.iter().map(|lot| problem.demand(lot.class)[dim] as f64 * f64::from(lot.count)).sum::<f64>()
        };
        let room: Vec<f64> = room.iter().enumerate().map(|(dim, free)| free + taken(dim)).collect();
        let pressure: Vec<f64> =
            room.iter().enumerate().map(|(dim, room)| taken(dim) / room.max(1.0)).collect();
        let placer = Placer::new(state, context.aim, &pressure);
        let peak = if context.aim.objective == Objective::Spread { aim::peak_load(state) } else { u64::MAX };
        Self { context, state, placer, rng: Rng::with_seed(seed), tenants, placed, waiting, room, peak }
    }

    /// Runs until the budget is spent or `is_done` holds, which is asked after each improvement.
    pub(super) fn run(mut self, budget: &mut Budget, is_done: impl Fn(&State) -> bool) {
        while !(self.waiting.is_empty() && self.placed.is_empty()) {
            let mut step = Step::default();
            let (invited, doomed) = self.choose();
            let pods = doomed.len() + invited.len();
            for &pod in &doomed {
                self.remove(pod, &mut step);
            }
            self.recreate(doomed, &invited, &mut step);
            let work = POD_WORK * (4 + pods as u64) + std::mem::take(&mut self.placer.work);
            if self.settle(step) && is_done(self.state) || !budget.spend(work) {
                return;
            }
        }
    }

    /// Waiting pods to try, and placed ones to remove, in an order that chains allow.
    fn choose(&mut self) -> (Vec<PodId>, Vec<PodId>) {
        let problem = self.context.problem;
        let mut invited: Vec<PodId> = Vec::new();
        for _ in 0..self.waiting.len().min(MOST_INVITED) {
            let pod = self.waiting[self.rng.usize(..self.waiting.len())];
            invited.extend((!invited.contains(&pod)).then_some(pod));
        }
        let mut nodes = Vec::new();
        let mut seeds: Vec<PodId> = Vec::new();
        if let Some(&guest) = invited.first().filter(|_| self.rng.u8(..4) > 0) {
            let class = problem.class_of(guest);
            let members = problem
                .profile(class)
                .gang
                .map_or(1, |member| self.context.rosters.pending[member.gang as usize].len());
            let count = self.rng.usize(1..=2 + members.min(30));
            nodes.extend(self.nodes_near(class, count));
            let chain = problem.ties.chain(class).map_or(&[][..], |chain| self.state.chain(chain));
            seeds.extend(self.rng.choice(chain).filter(|_| self.rng.bool()));
        }
        for _ in 0..self.rng.usize(usize::from(nodes.is_empty())..=2) {
            // Of two, the node with fewer pods is the likelier to be emptied.
            let drawn =
                [(); 2].map(|()| self.rng.choice(&self.placed).and_then(|&pod| self.state.node_of(pod)));
            nodes.extend(drawn.into_iter().flatten().min_by_key(|&node| self.tenants[node].len()));
        }
        for node in nodes {
            let is_partial = self.tenants[node].len() > 2 && self.rng.u8(..3) == 0;
            seeds.extend(self.tenants[node].iter().filter(|_| !is_partial || self.rng.bool()));
        }
        let mut doomed = FxHashSet::default();
        for pod in seeds {
            doomed.extend(self.dependants(pod, &doomed).unwrap_or_default());
        }
        let mut ordered: Vec<PodId> = doomed.into_iter().collect();
        ordered.sort_by_cached_key(|&pod| {
            let chain =
                problem.ties.chain(problem.class_of(pod)).map_or(&[][..], |chain| self.state.chain(chain));
            (chain.iter().rev().position(|&other| other == pod), pod)
        });
        (invited, ordered)
    }

    /// Nodes that the class may use; for a gang with a topology, all in one domain.
    fn nodes_near(&mut self, class: u32, count: usize) -> Vec<usize> {
        let problem = self.context.problem;
        let mut reach: NodeSet = problem.reach(class).clone();
        let key = problem
            .profile(class)
            .gang
            .and_then(|member| self.rng.choice(&problem.gang_keys[member.gang as usize]));
        if let Some(topology) =
            key.map(|&key| &problem.topologies[key as usize]).filter(|topology| topology.domains() > 0)
        {
            reach.intersect(&NodeSet::of(
                problem.nodes(),
                topology.nodes(self.rng.u32(..topology.domains() as u32)),
            ));
        }
        let size = reach.count();
        (0..count.min(size)).filter_map(|_| reach.nth(self.rng.usize(..size))).collect()
    }

    /// The pod, the rest of its gang and all that follow them in a chain, unless that is too many.
    fn dependants(&self, pod: PodId, doomed: &FxHashSet<PodId>) -> Option<Vec<PodId>> {
        let problem = self.context.problem;
        let (mut found, mut queue) = (Vec::new(), vec![pod]);
        while let Some(pod) = queue.pop() {
            if doomed.contains(&pod) || found.contains(&pod) || self.state.node_of(pod).is_none() {
                continue;
            }
            found.push(pod);
            let class = problem.class_of(pod);
            if let Some(chain) = problem.ties.chain(class) {
                let chain = self.state.chain(chain);
                let from_end = chain.iter().rev().take(MOST_REMOVED).position(|&other| other == pod)?;
                queue.extend(chain.get(chain.len() - from_end));
            }
            if let Some(member) = problem.profile(class).gang {
                let members = &self.context.rosters.pending[member.gang as usize];
                if !found[..found.len() - 1].iter().any(|other| members.contains(other)) {
                    queue.extend(members);
                }
            }
            if found.len() + doomed.len() > MOST_REMOVED {
                return None;
            }
        }
        Some(found)
    }

    fn recreate(&mut self, mut pods: Vec<PodId>, invited: &[PodId], step: &mut Step) {
        let Context { problem, aim, .. } = *self.context;
        pods.extend(invited);
        self.rng.shuffle(&mut pods);
        let (manner, noise) = (self.rng.u8(..5), [0.0, 0.1, 1.0][self.rng.usize(..3)]);
        pods.sort_by_cached_key(|&pod| {
            let class = problem.class_of(pod);
            let bulk = pack::bulk(problem, class, &self.room);
            let within_tier = match manner {
                0 => 0,
                1 => !bulk.to_bits(),
                2 => (bulk / aim.value(class) as f64).to_bits(),
                3 => problem.reach(class).count() as u64,
                _ => u64::from(!invited.contains(&pod)),
            };
            (aim.tier(problem, class), within_tier)
        });
        loop {
            let before = step.added.len();
            let mut tried = Vec::new();
            for &pod in &pods {
                let added = match problem.profile(problem.class_of(pod)).gang {
                    _ if self.state.node_of(pod).is_some() => continue,
                    Some(member) if tried.contains(&member.gang) => continue,
                    Some(member) => {
                        tried.push(member.gang);
                        gang::place(self.state, &mut self.placer, &self.context.rosters, member.gang as usize)
                    }
                    None => {
                        let node = self.placer.choose(self.state, pod, None, || noise * self.rng.f32());
                        node.map(|node| self.placer.place_on(self.state, pod, node))
                            .map(|()| pod)
                            .into_iter()
                            .collect()
                    }
                };
                added
                    .into_iter()
                    .for_each(|pod| note(aim, self.state, &mut step.gain, pod, 1, Some(&mut step.added)));
            }
            // Only spread and affinity can turn a no into a yes as more pods arrive.
            pods.retain(|&pod| {
                self.state.node_of(pod).is_none() && problem.ties.chain(problem.class_of(pod)).is_some()
            });
            if step.added.len() == before || pods.is_empty() {
                return;
            }
        }
    }

    fn remove(&mut self, pod: PodId, step: &mut Step) {
        let Some(node) = self.state.node_of(pod) else { return };
        if step.touched.iter().all(|touched| touched.0 != node) {
            step.touched.push((node, self.standing(node, &[])));
        }
        step.removed.push((pod, node, self.state.held(pod).iter().cloned().collect()));
        self.placer.remove(self.state, pod);
        note(self.context.aim, self.state, &mut step.gain, pod, -1, None);
    }

    /// The node's standing, as it would be without some of its pods.
    fn standing(&self, node: usize, without: &[PodId]) -> Standing {
        let Context { problem, aim, .. } = *self.context;
        let gone = || {
            without
                .iter()
                .filter(|&&pod| self.state.node_of(pod) == Some(node))
                .map(|&pod| problem.class_of(pod))
        };
        let load =
            aim::load(self.state, node, |dim| -gone().map(|class| problem.demand(class)[dim]).sum::<i64>())
                as f64
                / 1e6;
        let counted = gone().filter(|&class| !problem.profile(class).belongs_to_node).count();
        match self.state.books.occupants[node] as usize > counted {
            _ if aim.objective == Objective::Spread => {
                Standing { promise: load.powi(4), ..Standing::default() }
            }
            true => Standing { price: aim.price(node).into(), used: 1, promise: -load * load },
            false => Standing::default(),
        }
    }

    /// Keeps the step unless it is a loss. Returns whether it is an improvement.
    fn settle(&mut self, mut step: Step) -> bool {
        for node in step.added.iter().filter_map(|&pod| self.state.node_of(pod)) {
            if step.touched.iter().all(|touched| touched.0 != node) {
                step.touched.push((node, self.standing(node, &step.added)));
            }
        }
        let sum = |standings: &mut dyn Iterator<Item = Standing>| {
            standings
                .fold((0, 0, 0.0), |sum, node| (sum.0 + node.price, sum.1 + node.used, sum.2 + node.promise))
        };
        let before = sum(&mut step.touched.iter().map(|touched| touched.1));
        let after = sum(&mut step.touched.iter().map(|touched| self.standing(touched.0, &[])));
        let is_within_peak = self.peak == u64::MAX
            || step.touched.iter().all(|touched| aim::load(self.state, touched.0, |_| 0) <= self.peak);
        let by_objective = if is_within_peak {
            (before.0, before.1).cmp(&(after.0, after.1))
        } else {
            std::cmp::Ordering::Less
        };
        let verdict = step.gain.sign().then(by_objective);
        if verdict.is_lt()
            || (verdict.is_eq() && after.2 > before.2 + 0.3 * self.rng.f64() && self.waiting.is_empty())
        {
            step.added.iter().rev().for_each(|&pod| self.placer.remove(self.state, pod));
            for (pod, node, held) in step.removed.into_iter().rev() {
                self.state.place_on_cards(pod, node, held);
                self.placer.open.insert(node);
            }
            return false;
        }
        if !is_within_peak {
            self.peak = aim::peak_load(self.state);
        }
        self.record(&step);
        verdict.is_gt()
    }

    fn record(&mut self, step: &Step) {
        for &(pod, node, _) in &step.removed {
            self.tenants[node].retain(|&other| other != pod);
            if self.state.node_of(pod).is_none() {
                self.placed.retain(|&other| other != pod);
                self.waiting.push(pod);
            }
        }
        for &pod in &step.added {
            self.state.node_of(pod).inspect(|&node| self.tenants[node].push(pod));
            if step.removed.iter().all(|removed| removed.0 != pod) {
                self.waiting.retain(|&other| other != pod);
                self.placed.push(pod);
            }
        }
    }
}

fn note(aim: &Aim, state: &State, gain: &mut Gain, pod: PodId, sign: i8, added: Option<&mut Vec<PodId>>) {
    let class = state.problem.class_of(pod);
    gain.add(aim.tier(state.problem, class), aim.value(class).into(), 1, sign);
    if let Some(added) = added {
        added.push(pod)
    }
}
