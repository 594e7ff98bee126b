//! Ruin and recreate under every rule: clears a few nodes and refills them in another order.
//!
//! It is far slower per step than dense search, but it alone can move pods with cards or choices of
//! volumes and devices, and take a group or a gang to another domain.

use fastrand::Rng;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::tethers::is_loose;
use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::forms::cards::MILLION;
use crate::goals::Incumbent;
use crate::model::PodId;
use crate::options::Objective;
use crate::placer::{Ask, Placer, gangs, leader};
use crate::problem::{ClassId, Problem};
use crate::state::{Change, State};

/// A ruin takes no more pods once it has this many.
const MOST_REMOVED: usize = 160;
/// At most so many waiting pods get a try in one step.
const MOST_INVITED: usize = 10;
const POD_WORK: u64 = 400;
/// Where dense search can move every pod, ruin pays as far as it gets round the pods about this often.
const PODS_FOR_FULL_SHARE: f64 = 200.0;

pub(super) struct RuinToAdmit;

impl Neighbourhood for RuinToAdmit {
    fn share(&self, search: &Search) -> f64 {
        if search.proof.places_most { 0.0 } else { 1.5 + 4.5 * awkward_share(search.context.problem) }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        run(search, budget);
    }
}

pub(super) struct RuinToSave;

impl Neighbourhood for RuinToSave {
    fn share(&self, search: &Search) -> f64 {
        let (problem, has_aim) =
            (search.context.problem, search.gap() > 0 || search.best.state.counters.shortfall() > 0);
        let reach = (PODS_FOR_FULL_SHARE / problem.pending().len() as f64).min(1.0).powi(2);
        if has_aim {
            Some(reach / 8.0 + awkward_share(problem)).filter(|&share| share > 0.001).unwrap_or(0.0)
        } else {
            0.0
        }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        run(search, budget);
    }
}

/// How much need there is of it: none if shards can take every pod anywhere, and one if a tenth is beyond them.
fn awkward_share(problem: &Problem) -> f64 {
    let is_awkward = |&class: &ClassId| {
        let profile = problem.profile(class);
        let has_topology =
            profile.gang.is_some_and(|member| !problem.gangs[member.gang as usize].keys.is_empty());
        !is_loose(problem, class) || has_topology || leader(problem, class).is_some()
    };
    let awkward: usize =
        problem.pending_classes().filter(is_awkward).map(|class| problem.pending_of(class).len()).sum();
    (10.0 * awkward as f64 / problem.pending().len().max(1) as f64).min(1.0)
}

/// Two or more searches from the same start.
fn run(search: &mut Search, budget: &Budget) {
    let seeds: Vec<u64> = (0..search.rivals().max(2)).map(|_| search.rng.u64(..)).collect();
    let Search { best, proof, start, .. } = &*search;
    let problem = best.state.problem;
    let is_hopeful = |&pod: &PodId| problem.is_hopeful(problem.class_of(pod)) && start.veto(pod).is_none();
    let waiting: Vec<PodId> =
        problem.pending_classes().flat_map(|class| best.state.waiting(class)).filter(is_hopeful).collect();
    let run = |&seed: &u64| {
        let mut ruin = Ruin::new(best.clone(), waiting.clone(), seed);
        let mut budget = budget.clone();
        while budget.spend(POD_WORK * 4 + std::mem::take(&mut ruin.placer.work)) {
            let is_small = problem.pending().len() <= 1000;
            if ruin.step()
                && is_small
                && (proof.places_most && proof.is_met(best.goals, &ruin.best.state)
                    || !proof.places_most && ruin.waiting.is_empty())
            {
                break;
            }
        }
        ruin.best
    };
    let results: Vec<Incumbent> = seeds.par_iter().map(run).collect();
    if let Some(found) = results.into_iter().min_by(|a, b| a.score.cmp(&b.score)) {
        search.best = found;
    }
}

struct Ruin<'a> {
    best: Incumbent<'a>,
    placer: Placer<'a>,
    rng: Rng,
    waiting: Vec<PodId>,
    /// By dimension, what the nodes offer in all.
    room: Vec<f64>,
}

impl<'a> Ruin<'a> {
    fn new(best: Incumbent<'a>, waiting: Vec<PodId>, seed: u64) -> Self {
        let (problem, mut rng) = (best.state.problem, Rng::with_seed(seed));
        let mut placer = Placer::for_what_is_taken(&best.state.counters, best.goals);
        placer.rng = rng.fork();
        let room = |dim| (0..problem.nodes).map(|node| problem.capacity.get(node, dim) as f64).sum();
        Self { placer, rng, waiting, room: (0..problem.dims.len()).map(room).collect(), best }
    }

    /// Keeps the step unless it is a loss. Returns whether it is an improvement.
    fn step(&mut self) -> bool {
        let (invited, doomed) = self.choose();
        let mark = self.best.state.mark();
        self.remove(doomed);
        let mut pods: Vec<PodId> =
            self.best.state.changes_since(&mark).into_iter().map(|change| change.pod).collect();
        pods.extend(&invited);
        self.placer.work += POD_WORK * pods.len() as u64;
        self.recreate(pods, &invited);
        let trial = self.best.weigh(mark);
        let verdict = self.best.goals.progress(&trial.delta);
        let is_sound = |change: &Change| {
            let gang = self.best.state.cluster.template_of(change.pod).gang;
            gang.is_none_or(|member| {
                crate::order::gangs::Squad::new(&self.best.state, member.gang as usize)
                    .is_sound(&self.best.state)
            })
        };
        let keeps = (verdict.is_lt()
            || (verdict.is_eq() && self.promise(&trial.changes) <= 0.3 * self.rng.f64()))
            && trial.changes.iter().filter(|change| change.to.is_none()).all(is_sound);
        for &Change { pod, from, to } in trial.changes.iter().filter(|_| keeps) {
            if from.is_none() {
                self.waiting.iter().position(|&other| other == pod).map(|at| self.waiting.swap_remove(at));
            }
            self.waiting.extend(to.is_none().then_some(pod));
        }
        self.best.decide(trial, keeps) && verdict.is_lt()
    }

    /// Waiting pods to try, and placed ones to remove.
    fn choose(&mut self) -> (Vec<PodId>, Vec<PodId>) {
        let problem = self.best.state.problem;
        let mut invited: Vec<PodId> = Vec::new();
        for _ in 0..self.waiting.len().min(MOST_INVITED) {
            let pod = self.waiting[self.rng.usize(..self.waiting.len())];
            invited.extend((!invited.contains(&pod)).then_some(pod));
        }
        let (mut nodes, mut doomed) = (Vec::new(), Vec::new());
        if let Some(&guest) = invited.first().filter(|_| self.rng.u8(..4) > 0) {
            let class = problem.class_of(guest);
            nodes = self.nodes_for(class);
            // Its place may be held by a pod that one of its laws counts, or its quota.
            let tally = self.rng.choice(&problem.profile(class).parts).filter(|_| self.rng.bool());
            let rival = tally.and_then(|part| self.rng.choice(problem.pending_members(part.tally)));
            doomed.extend(rival.and_then(|&class| self.rng.choice(problem.pending_of(class))));
        }
        let state = &self.best.state;
        for _ in 0..self.rng.usize(usize::from(nodes.is_empty())..=2) {
            // Of two, the node with fewer pods is the likelier to be emptied.
            let drawn =
                [(); 2].map(|()| self.rng.choice(problem.pending()).and_then(|&pod| state.node_of(pod)));
            nodes.extend(drawn.into_iter().flatten().min_by_key(|&node| state.residents(node).len()));
        }
        for node in nodes {
            let is_partial = state.residents(node).len() > 2 && self.rng.u8(..3) == 0;
            let pods = state.residents(node).iter().filter(|&&pod| state.cluster[pod].node.is_none());
            doomed.extend(pods.filter(|_| !is_partial || self.rng.bool()));
        }
        (invited, doomed)
    }

    /// Nodes that the class may use: beside those that it follows, or in one domain if its gang must be.
    fn nodes_for(&mut self, class: ClassId) -> Vec<usize> {
        let (state, problem) = (&self.best.state, self.best.state.problem);
        let roster = problem.profile(class).gang.map(|member| &problem.gangs[member.gang as usize]);
        let count = self.rng.usize(1..=2 + roster.map_or(1, |roster| roster.pending.len().min(30)));
        let domain = match (roster.and_then(|roster| self.rng.choice(&roster.keys)), leader(problem, class)) {
            (Some(&key), _) => Some(problem.topologies[key].domains() as u32)
                .filter(|&count| count > 0)
                .map(|count| (key, self.rng.u32(..count))),
            (_, Some(tally)) => self
                .rng
                .choice(state.counters.tallies[tally].cells())
                .map(|(domain, _)| (problem.tallies[tally].key, domain)),
            _ => None,
        };
        let words = domain.map_or(problem.words(problem.classes[class].reach), |(key, domain)| {
            problem.topologies[key].words(domain)
        });
        let draw = |_| {
            let word = self.rng.choice(words)?;
            word.nodes().nth(self.rng.usize(..word.bits.count_ones() as usize))
        };
        (0..count).filter_map(draw).filter(|&node| problem.reach(class).contains(node)).collect()
    }

    /// Takes along the pods whose allocations rest on these, and as often as not the rest of their gangs.
    fn remove(&mut self, doomed: Vec<PodId>) {
        let state = &mut self.best.state;
        let (before, takes_gangs) = (state.placed(), self.rng.bool());
        for pod in doomed {
            let gang =
                state.cluster.template_of(pod).gang.filter(|_| takes_gangs && state.node_of(pod).is_some());
            let members = gang.map_or(std::slice::from_ref(&pod), |member| {
                &state.problem.gangs[member.gang as usize].pending
            });
            let more =
                members.iter().map(|&pod| 1 + state.allocated_after(pod, MOST_REMOVED)).max().unwrap_or(0);
            if before - state.placed() + members.len().max(more) <= MOST_REMOVED {
                members.iter().for_each(|&pod| state.remove_with_later(pod));
            }
        }
    }

    fn recreate(&mut self, mut pods: Vec<PodId>, invited: &[PodId]) {
        let (state, goals) = (&mut self.best.state, self.best.goals);
        let problem = state.problem;
        self.rng.shuffle(&mut pods);
        let manner = self.rng.u8(..5);
        self.placer.noise = [0.0, 0.1, 1.0][self.rng.usize(..3)];
        pods.sort_by_cached_key(|&pod| {
            let class = problem.class_of(pod);
            let bulk = problem.bulk(class, &self.room);
            let within_tier = match manner {
                0 => 0,
                1 => !bulk.to_bits(),
                2 => (bulk / goals.value(class) as f64).to_bits(),
                3 => problem
                    .words(problem.classes[class].reach)
                    .iter()
                    .map(|word| u64::from(word.bits.count_ones()))
                    .sum(),
                _ => u64::from(!invited.contains(&pod)),
            };
            (goals.tier(problem, class), within_tier)
        });
        // Now and then preferences give way, since they may be what keeps a pod out.
        let ignores = !self.waiting.is_empty() && self.rng.u8(..4) == 0;
        let ask = Ask {
            preferences: if ignores { crate::placer::Preferences::Ignore } else { Default::default() },
            ..Ask::default()
        };
        loop {
            let (before, mut tried) = (state.placed(), SmallVec::<[u32; 8]>::new());
            for &pod in &pods {
                match problem.profile(problem.class_of(pod)).gang {
                    _ if state.node_of(pod).is_some() => {}
                    Some(member) if tried.contains(&member.gang) => {}
                    Some(member) => {
                        tried.push(member.gang);
                        gangs::place(&mut (&mut *state, &mut self.placer), member.gang as usize);
                    }
                    None => drop(self.placer.place(state, pod, ask)),
                }
            }
            // Only spread and affinity can turn a no into a yes as more pods arrive.
            pods.retain(|&pod| {
                state.node_of(pod).is_none() && problem.profile(problem.class_of(pod)).is_ordered
            });
            if state.placed() == before || pods.is_empty() {
                return;
            }
        }
    }

    /// Lower is better. It rewards uneven loads when packing, which is how nodes come to be empty.
    fn promise(&self, changes: &[Change]) -> f64 {
        let state: &State = &self.best.state;
        let mut nodes: Vec<usize> =
            changes.iter().flat_map(|change| [change.from, change.to]).flatten().collect();
        nodes.sort_unstable();
        nodes.dedup();
        let merit = |load: u64| match load as f64 / MILLION as f64 {
            load if self.best.goals.objective == Objective::Spread => load.powi(4),
            load => -load * load,
        };
        let change = |&node: &usize| {
            let arrived =
                |change: &Change| i64::from(change.to == Some(node)) - i64::from(change.from == Some(node));
            let undone = |dim: usize| {
                changes
                    .iter()
                    .map(|it| -arrived(it) * state.problem.demand(state.problem.class_of(it.pod))[dim])
                    .sum()
            };
            merit(state.counters.load(node, |_| 0)) - merit(state.counters.load(node, undone))
        };
        nodes.iter().take_while(|_| self.waiting.is_empty()).map(change).sum()
    }
}
