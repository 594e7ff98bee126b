//! Improvement: the driver tries one move after another, and undoes any that makes the score worse.

mod anneal;
pub(crate) mod extract;
mod level;
mod mend;
mod refine;
pub(crate) mod region;
mod ruin;
mod seniority;
mod shards;
pub(crate) mod tethers;
mod top_up;

use fastrand::Rng;

use crate::bounds::Proof;
use crate::budget::Budget;
use crate::goals::Incumbent;
use crate::options::{Effort, Options};
use crate::order;
use crate::pack::Context;
use crate::relax::Lot;
use crate::state::{Counters, State};

/// The moves of one round, in order.
const ROUND: [&dyn Neighbourhood; 10] = [
    &anneal::Anneal,
    &shards::Admit { is_lenient: false },
    &shards::Admit { is_lenient: true },
    &ruin::RuinToAdmit,
    &top_up::TopUp,
    &mend::Mend,
    &level::Level,
    &shards::Shrink,
    &ruin::RuinToSave,
    &region::Closely,
];
/// The moves that end every search, even one of no rounds.
const POLISH: [&dyn Neighbourhood; 2] = [&mend::Mend, &seniority::Seniority];

/// The unit of work at normal effort: so much in any case, and so much for each pod.
const ROUND_WORK: (u64, u64) = (10_000_000, 300);
const POLISH_WORK: (u64, u64) = (300_000, 50);
/// A handful of pods has few arrangements to try.
const MOST_WORK_PER_POD: u64 = 200_000;
/// A move that keeps failing while others gain gets half the work each time, so many times at most.
const MOST_HALVINGS: u32 = 3;

/// A way to look for a better placement.
trait Neighbourhood: Sync {
    /// How many units of work it should get, which is none if it has nothing to gain.
    fn share(&self, search: &Search) -> f64;

    /// It may leave the state worse, or pods that have no valid order.
    fn run(&self, search: &mut Search, budget: &mut Budget);
}

/// How long a search goes on.
#[derive(Clone, Copy)]
struct Stamina {
    /// A multiple of the normal work.
    scale: u64,
    rounds: usize,
    /// How many rounds may bring nothing. Each doubles the work of the next.
    patience: usize,
}

struct Search<'s, 'a> {
    context: &'s Context<'a>,
    start: &'s Counters<'a>,
    best: Incumbent<'a>,
    proof: &'s mut Proof,
    is_timed: bool,
    round: usize,
    rng: Rng,
}

/// Improves the state until it is proven optimal or the effort or time is spent. `start` has only
/// the running pods counted.
pub(crate) fn improve<'a>(
    (context, start): (&Context<'a>, &Counters<'a>),
    state: State<'a>,
    proof: &mut Proof,
    options: &Options,
    clock: &Budget,
) -> State<'a> {
    let is_timed = options.time_limit.is_some();
    let stamina = match options.effort {
        _ if is_timed => Stamina { scale: 1, rounds: usize::MAX, patience: usize::MAX },
        Effort::Fast => Stamina { scale: 1, rounds: 0, patience: 0 },
        Effort::Normal => Stamina { scale: 1, rounds: 6, patience: 1 },
        Effort::Thorough => Stamina { scale: 4, rounds: 16, patience: 4 },
    };
    let (best, rng) = (Incumbent::new(context.goals, state), Rng::with_seed(options.seed));
    let mut search = Search { context, start, best, proof, is_timed, round: 0, rng };
    let refine = refine::Refine { is_asked_for: options.ilp };
    if (options.ilp || stamina.rounds > 0) && refine.share(&search) > 0.0 {
        let rounds = if options.ilp { stamina.rounds } else { 1 };
        search.run(Stamina { rounds, ..stamina }, &clock.with_time_share(0.1));
        if !search.is_over(clock) {
            search.step(&refine, stamina.scale, &clock.with_time_share(0.85));
        }
    }
    search.run(stamina, clock);
    let work = POLISH_WORK.0 + POLISH_WORK.1 * context.problem.pending().len() as u64;
    let polish = |search: &mut Search, step| _ = search.step(step, work, &clock.with_grace(work));
    if stamina.rounds > 0 || options.ilp {
        polish(&mut search, &top_up::TopUp);
    }
    let before = search.best.score.clone();
    POLISH.iter().for_each(|&step| polish(&mut search, step));
    if search.best.score != before {
        polish(&mut search, &top_up::TopUp);
    }
    search.best.state
}

impl Search<'_, '_> {
    fn is_over(&self, clock: &Budget) -> bool {
        self.proof.is_met(self.context.goals, &self.best.state) || clock.is_cut_short()
    }

    /// By how much the objective is above its bound.
    fn gap(&self) -> u128 {
        self.context
            .goals
            .objective_value(&self.best.state)
            .saturating_sub(self.proof.least_objective(&self.best.state))
    }

    /// Against the clock every thread can try its own luck; otherwise threads must not matter.
    fn rivals(&self) -> usize {
        if self.is_timed { rayon::current_num_threads() } else { 1 }
    }

    fn run(&mut self, stamina: Stamina, clock: &Budget) {
        let pods = self.context.problem.pending().len() as u64;
        let mut work = stamina.scale * (ROUND_WORK.0 + ROUND_WORK.1 * pods).min(MOST_WORK_PER_POD * pods);
        let (mut idle, mut misses) = (0, [0; ROUND.len()]);
        for _ in 0..stamina.rounds {
            let mut results = [None; ROUND.len()];
            for (at, &neighbourhood) in ROUND.iter().enumerate() {
                if self.is_over(clock) || idle >= stamina.patience {
                    return;
                }
                results[at] = self.step(neighbourhood, work >> misses[at], clock);
            }
            self.round += 1;
            if results.contains(&Some(true)) {
                let after =
                    |misses: u32, has_gained| if has_gained { 0 } else { (misses + 1).min(MOST_HALVINGS) };
                (0..ROUND.len()).for_each(|at| {
                    misses[at] = results[at].map_or(0, |has_gained| after(misses[at], has_gained))
                });
            } else {
                (idle, work, misses) = (idle + 1, (work * 2).min(u64::MAX >> 16), [0; ROUND.len()]);
            }
        }
    }

    /// Runs one move on its share of so much work. Returns whether it gained, or nothing if it had no share.
    fn step(&mut self, neighbourhood: &dyn Neighbourhood, work: u64, clock: &Budget) -> Option<bool> {
        let (goals, share) =
            (self.context.goals, Some(neighbourhood.share(self)).filter(|&share| share > 0.0)?);
        let (score, placed) = (self.best.score.clone(), Lot::placed(&self.best.state));
        self.best.state.list_residents();
        let mark = self.best.state.mark();
        neighbourhood.run(self, &mut clock.with_work((work as f64 * share) as u64));
        order::settle(&mut self.best.state);
        self.best.rescore();
        let change = self.best.score.since(&score);
        if change.sign().is_gt() {
            self.best.state.undo(mark);
            self.best.score = score;
            return Some(false);
        }
        self.best.state.keep(mark);
        // Bounds on the objective hold only for the pods that they were proven for.
        if Lot::placed(&self.best.state) != placed {
            *self.proof = Proof::new(self.start, goals, &self.best.state);
        }
        Some(goals.progress(&change).is_lt())
    }
}
