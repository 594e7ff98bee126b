//! Improvement: rounds of local search, none of which ever makes the placement worse.

mod anneal;
mod budget;
pub(crate) mod extract;
mod gain;
mod level;
pub(crate) mod prefer;
mod ruin;
mod shards;

use fastrand::Rng;
use rayon::prelude::*;

pub(crate) use self::budget::Budget;
pub(crate) use self::gain::Gain;
use self::ruin::Ruin;
use self::shards::Task;
use crate::aim::Score;
use crate::pack::{self, Context};
use crate::solve::Proof;
use crate::state::State;
use crate::{Effort, Objective, Options, bounds, ilp};

/// The work of one round at normal effort: so much in any case, and so much for each pod.
const ROUND_WORK: (u64, u64) = (10_000_000, 300);
/// A handful of pods has few arrangements to try.
const MOST_WORK_PER_POD: u64 = 200_000;
/// Placing a pod at all matters more than saving a node, so it gets this many times the work.
const ADMISSION_FACTOR: u64 = 6;
const ILP_WORK: u64 = 1_000_000_000;

/// How long a search goes on.
#[derive(Clone, Copy)]
struct Stamina {
    /// A multiple of the normal work.
    scale: u64,
    rounds: usize,
    /// How many rounds may bring nothing. Each doubles the work of the next.
    patience: usize,
}

/// Improves the state until it is proven optimal or the effort or time is spent.
pub(crate) fn improve<'a>(
    context: &Context<'a>,
    state: &mut State<'a>,
    proof: &mut Proof,
    options: &Options,
    clock: &Budget,
) {
    let is_timed = options.time_limit.is_some();
    let stamina = match options.effort {
        _ if is_timed => Stamina { scale: 1, rounds: usize::MAX, patience: usize::MAX },
        Effort::Fast if !options.ilp => return,
        Effort::Fast => Stamina { scale: 1, rounds: 0, patience: 0 },
        Effort::Normal => Stamina { scale: 1, rounds: 6, patience: 1 },
        Effort::Thorough => Stamina { scale: 4, rounds: 16, patience: 4 },
    };
    let (score, rng) = (context.aim.score(state), Rng::with_seed(options.seed));
    let mut search = Search { context, state, score, proof, is_timed, rng };
    if !options.ilp || context.aim.objective == Objective::Spread {
        search.run(stamina, clock);
        return top_up(context, state, proof);
    }
    search.run(stamina, &clock.with_time_share(0.1));
    if !search.is_over(clock) {
        search.refine(&clock.with_time_share(0.85).with_work(if is_timed {
            u64::MAX
        } else {
            ILP_WORK * stamina.scale
        }));
    }
    search.run(stamina, clock);
    top_up(context, state, proof);
}

/// Places the waiting pods for which the last changes have made room.
pub(crate) fn top_up(context: &Context, state: &mut State, proof: &mut Proof) {
    if state.placed() < context.problem.pending().len()
        && !proof.places_most(&context.aim.score(state).placed)
    {
        let before = state.placed();
        pack::top_up(context, state);
        if state.placed() > before {
            *proof = Proof::new(state, context.aim);
        }
    }
}

struct Search<'s, 'a> {
    context: &'s Context<'a>,
    state: &'s mut State<'a>,
    /// Of the state.
    score: Score,
    proof: &'s mut Proof,
    is_timed: bool,
    rng: Rng,
}

impl<'a> Search<'_, 'a> {
    fn is_over(&self, clock: &Budget) -> bool {
        self.proof.is_met(&self.score) || clock.is_cut_short()
    }

    fn run(&mut self, stamina: Stamina, clock: &Budget) {
        let pods = self.context.problem.pending().len() as u64;
        let mut work = stamina.scale * (ROUND_WORK.0 + ROUND_WORK.1 * pods).min(MOST_WORK_PER_POD * pods);
        let mut idle = 0;
        for round in 0..stamina.rounds {
            if self.is_over(clock) || idle >= stamina.patience {
                return;
            }
            let before = self.score.clone();
            if !self.proof.places_most(&self.score.placed) {
                self.admit(&clock.with_work(work * ADMISSION_FACTOR), round);
            }
            self.economise(&clock.with_work(work));
            if self.score == before {
                (idle, work) = (idle + 1, (work * 2).min(u64::MAX >> 8));
            }
        }
    }

    /// Tries to place more.
    fn admit(&mut self, budget: &Budget, round: usize) {
        let (context, before) = (self.context, bounds::placed_lots(self.state));
        if round == 0 && anneal::applies(context, self.state) {
            // Annealing gains most at first, and ruin and recreate goes on from where it stalls.
            let work = if self.is_timed { u64::MAX } else { budget.left() * 4 };
            let work = work.min(context.problem.pending().len() as u64 * 20_000_000);
            let mut state = self.state.clone();
            anneal::anneal(context, &mut state, &budget.with_time_share(0.1).with_work(work), &mut self.rng);
            pack::top_up(context, &mut state);
            self.keep_best([state]);
        }
        self.in_shards(Task::Admit, budget);
        if !self.proof.places_most(&self.score.placed) && !budget.is_cut_short() {
            self.ruin(&budget.with_work(if self.is_all_dense() { budget.left() / 4 } else { budget.left() }));
        }
        self.renew_proof(&before);
    }

    /// Tries to lower the objective.
    fn economise(&mut self, budget: &Budget) {
        let enough = self.score.objective().saturating_sub(self.proof.objective);
        if enough == 0 || budget.is_cut_short() {
            return;
        }
        if self.context.aim.objective == Objective::Spread {
            level::level(self.state, &mut budget.clone(), &mut self.rng);
            self.score = self.context.aim.score(self.state);
        } else {
            self.in_shards(Task::Shrink { enough }, budget);
        }
        // Ruin and recreate is slow, so it pays only on few pods or where dense search cannot go.
        let (pods, is_all_dense) = (self.context.problem.pending().len(), self.is_all_dense());
        if self.score.objective() > self.proof.objective && pods <= if is_all_dense { 200 } else { 10_000 } {
            let before = bounds::placed_lots(self.state);
            self.ruin(&budget.with_work(if is_all_dense { budget.left() / 8 } else { budget.left() }));
            self.renew_proof(&before);
        }
    }

    fn refine(&mut self, budget: &Budget) {
        let aim = self.context.aim;
        let bound = ilp::refine(self.state, &|node| aim.price(node), self.rng.u64(..), &mut budget.clone());
        self.proof.objective = self.proof.objective.max(bound.into());
        if aim.objective == Objective::Pack {
            self.proof.nodes = self.proof.objective as usize;
        }
        self.score = aim.score(self.state);
    }

    /// Bounds on the objective hold only for the pods that they were proven for.
    fn renew_proof(&mut self, placed_before: &[crate::relax::Lot]) {
        if bounds::placed_lots(self.state) != placed_before {
            *self.proof = Proof::new(self.state, self.context.aim);
        }
    }

    fn is_all_dense(&self) -> bool {
        let problem = self.context.problem;
        let is_untethered = |class: u32| problem.ties.tether(problem.classes[class as usize].profile) == 0;
        problem.pending_classes().all(|class| extract::is_loose(problem, class) && is_untethered(class))
    }

    /// Against the clock every thread can try its own luck; otherwise threads must not matter.
    fn rivals(&self) -> usize {
        if self.is_timed { rayon::current_num_threads() } else { 1 }
    }

    fn in_shards(&mut self, task: Task, budget: &Budget) {
        let rivals = if matches!(task, Task::Admit) { 1 } else { self.rivals() };
        shards::round(self.context, self.state, task, rivals, budget, &mut self.rng);
        self.score = self.context.aim.score(self.state);
    }

    /// Two or more searches from the same start.
    fn ruin(&mut self, budget: &Budget) {
        let seeds: Vec<u64> = (0..self.rivals().max(2)).map(|_| self.rng.u64(..)).collect();
        let Self { context, proof, state, .. } = &*self;
        let is_small = context.problem.pending().len() <= 1000;
        let run = |&seed: &u64| {
            let mut state = (*state).clone();
            let is_done = |state: &State| is_small && proof.is_met(&context.aim.score(state));
            Ruin::new(context, &mut state, seed).run(&mut budget.clone(), is_done);
            state
        };
        let results: Vec<State> = seeds.par_iter().map(run).collect();
        self.keep_best(results);
    }

    fn keep_best(&mut self, states: impl IntoIterator<Item = State<'a>>) {
        for state in states {
            let score = self.context.aim.score(&state);
            if score >= self.score {
                (*self.state, self.score) = (state, score);
            }
        }
    }
}
