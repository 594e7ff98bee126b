//! Plans that move running pods.
//!
//! A goal's search proposes where pods should end up, and [`sequence`] keeps what can be reached by
//! valid and harmless steps. A run then looks at its own result as the next run would, and takes in
//! whatever that would still propose, so that the next run finds nothing.

mod aftermath;
mod consolidate;
mod context;
mod ejection;
mod holdouts;
mod make_room;
mod mobility;
mod mover;
mod preempt;
mod refine;
mod relieve;
mod repair;
mod report;
mod sequence;
mod waves;

use std::time::Instant;

use rustc_hash::FxHashSet;

use self::context::{Compiled, RebalanceContext};
use self::sequence::Realised;
use crate::budget::{Budget, Stopwatch};
use crate::dense::layout::Homes;
use crate::error::Error;
use crate::model::{Cluster, PodId};
use crate::options::{Effort, Goal, Objective, Options, Rebalance};
use crate::outcome::{Outcome, Timings};
use crate::relax::Lot;
use crate::state::Counters;

/// Dense search for each movable pod: in the look that decides whether to act, and at normal effort.
const WORK_TO_LOOK: u64 = 4_000;
const WORK_TO_PLAN: u64 = 100_000;
/// Refinement gets this many times as much for each pod, but in all no more than so many pods' worth.
const REFINE_SHARE: u64 = 20;
const REFINE_PODS: u64 = 4_000;

/// Where some pods should end up, in the order that their steps were found; `None` evicts.
type Destinations = Vec<(PodId, Option<usize>)>;

/// Finds a few moves that free nodes, relieve them, mend broken rules, or make room for pending pods.
pub fn rebalance(cluster: &Cluster, options: &Options, wanted: &Rebalance) -> Result<Outcome, Error> {
    check(cluster, options, wanted)?;
    let (mut watch, clock) = (Stopwatch::start(), Budget::new(options, Instant::now()));
    let objective = if wanted.goal == Goal::Relieve { Objective::Spread } else { options.objective };
    let options = &Options { objective, ..options.clone() };
    let compiled = Compiled::new(cluster, options, wanted, &clock)?;
    let context = RebalanceContext::new(cluster, &compiled, options, wanted);
    let index = watch.lap();

    let most_moves = wanted.max_moves.unwrap_or(usize::MAX);
    let mut best = look(&context, most_moves, &clock);
    let pack = watch.lap();
    if best.state.displaced() > 0 || (wanted.goal == Goal::MakeRoom && !best.state.is_complete()) {
        best = improve(&context, best, most_moves, &clock.with_time_share(0.8));
    }
    while (1..most_moves).contains(&best.state.displaced()) && !clock.is_cut_short() {
        let (next, survivors) = aftermath::cluster(&context, &best.state);
        let compiled = Compiled::new(&next, options, wanted, &clock)?;
        let next_context = RebalanceContext::new(&next, &compiled, options, wanted);
        let further = look(&next_context, most_moves - best.state.displaced(), &clock);
        if further.state.displaced() == 0 {
            break;
        }
        let further = further.steps.into_iter().map(|(pod, to)| (survivors[pod.index()], to));
        let (before, joined) = (best.score.clone(), best.followed_by(&context, further));
        best = best.or(sequence::realise(&context, joined), most_moves);
        if best.score == before {
            break;
        }
    }
    let improve = watch.lap();

    let outcome = report::outcome(&context, &best)?;
    Ok(Outcome { timings: Timings { index, pack, improve, verify: watch.lap() }, ..outcome })
}

/// Gives the task the cluster with only its pinned pods, and the others as lots.
pub(crate) fn with_movable<T>(
    cluster: &Cluster,
    options: &Options,
    wanted: &Rebalance,
    task: impl FnOnce(&Counters, &[Lot]) -> T,
) -> Result<T, Error> {
    let compiled = Compiled::new(cluster, options, wanted, &Budget::new(options, Instant::now()))?;
    let context = RebalanceContext::new(cluster, &compiled, options, wanted);
    let bare = context.without_movable();
    Ok(task(&bare.state.counters, &bare.lots))
}

fn check(cluster: &Cluster, options: &Options, wanted: &Rebalance) -> Result<(), Error> {
    let mistakes = [
        (
            wanted.drain.iter().any(|node| node.index() >= cluster.nodes.len()),
            "a node to drain does not exist",
        ),
        (!wanted.drain.is_empty() && wanted.goal != Goal::Consolidate, "only consolidation drains nodes"),
        (wanted.goal == Goal::Relieve && wanted.thresholds.is_empty(), "relieving nodes needs a threshold"),
        (
            !wanted.mobility.min_age.is_zero() && wanted.mobility.now == 0,
            "a minimum age needs the present time",
        ),
        (
            wanted.goal == Goal::Consolidate && options.objective == Objective::Spread,
            "consolidation cannot spread pods; to even out load, relieve nodes",
        ),
    ];
    mistakes
        .into_iter()
        .find(|mistake| mistake.0)
        .map_or(Ok(()), |(_, message)| Err(Error::Options(message.into())))
}

/// What a modest search proposes. It depends on nothing but its inputs, so a run can foresee the next.
fn look<'a>(context: &'a RebalanceContext<'a>, most_moves: usize, clock: &Budget) -> Realised<'a> {
    let take =
        |best: Realised<'a>, destinations| best.or(sequence::realise(context, destinations), most_moves);
    let idle = sequence::realise(context, Destinations::new());
    match context.wanted.goal {
        Goal::Consolidate if !context.is_open_ended() => {
            take(idle, consolidate::drain(context, most_moves, clock))
        }
        Goal::Consolidate => match take(idle, consolidate::greedily(context, most_moves, clock)) {
            greedy if greedy.state.displaced() > 0 => greedy,
            idle => take(idle, consolidate::densely(context, Homes::FewestMoves, WORK_TO_LOOK, clock)),
        },
        Goal::Relieve => take(idle, relieve::relieve(context, most_moves, clock)),
        Goal::MakeRoom => take(idle, make_room::make_room(context, most_moves, clock)),
        Goal::Repair => take(idle, repair::repair(context, most_moves, clock)),
    }
}

/// What the effort allows beyond a look.
fn improve<'a>(
    context: &'a RebalanceContext<'a>,
    mut best: Realised<'a>,
    most_moves: usize,
    clock: &Budget,
) -> Realised<'a> {
    let (options, pods) = (context.options, context.pack.cluster.pods.len() as u64);
    let work = match options.effort {
        _ if options.time_limit.is_some() => WORK_TO_PLAN * 100,
        Effort::Fast => WORK_TO_PLAN / 10,
        Effort::Normal => WORK_TO_PLAN,
        Effort::Thorough => WORK_TO_PLAN * 10,
    };
    if context.is_open_ended() {
        let clock = clock.with_time_share(0.8);
        let planned = |homes| sequence::realise(context, consolidate::densely(context, homes, work, &clock));
        let (thrifty, tight) = rayon::join(|| planned(Homes::FewestMoves), || planned(Homes::FewestBins));
        best = best.or(thrifty, most_moves).or(tight, most_moves);
    }
    if matches!(context.wanted.goal, Goal::Consolidate | Goal::MakeRoom) {
        let work = work * (REFINE_SHARE * pods).min(REFINE_PODS);
        let refined = |seed| {
            refine::refine(
                context,
                best.clone(),
                most_moves,
                options.seed.wrapping_mul(2) ^ seed,
                clock.with_work(work),
            )
        };
        let (one, other) = rayon::join(|| refined(0), || refined(1));
        best = one.or(other, most_moves);
    }
    best
}

/// Keeps each pod's last entry.
fn last_of_each(steps: impl DoubleEndedIterator<Item = (PodId, Option<usize>)>) -> Destinations {
    let mut seen = FxHashSet::default();
    let mut last: Destinations = steps.rev().filter(|&(pod, _)| seen.insert(pod)).collect();
    last.reverse();
    last
}
