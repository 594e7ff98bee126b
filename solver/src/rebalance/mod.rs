//! Plans that move running pods.
//!
//! A goal's search proposes where pods should end up, and [`sequence`] keeps what can be reached by
//! valid steps. A run then looks at its own result as the next run would, and takes in whatever that
//! would still propose, so that the next run finds nothing.

mod consolidate;
mod make_room;
mod mobility;
mod mover;
mod relieve;
mod report;
mod scene;
mod sequence;
mod usher;

use std::time::Instant;

use rustc_hash::FxHashSet;

use self::mover::Mover;
use self::scene::Scene;
use crate::aim::{Aim, Score};
use crate::dense::layout::Homes;
use crate::model::{Amounts, Cluster, PodId};
use crate::problem::Problem;
use crate::search::Budget;
use crate::solve::Stopwatch;
use crate::state::State;
use crate::{Effort, Error, Goal, Objective, Options, Outcome, Rebalance, Timings};

/// Dense search for each movable pod: in the look that decides whether to act, and at normal effort.
const WORK_TO_LOOK: u64 = 4_000;
const WORK_TO_PLAN: u64 = 100_000;

/// Where some pods should end up, in the order that their steps were found; `None` evicts.
type Destinations = Vec<(PodId, Option<usize>)>;

/// Finds a few moves that free nodes, relieve them, or make room for pending pods.
pub fn rebalance(cluster: &Cluster, options: &Options, wanted: &Rebalance) -> Result<Outcome, Error> {
    if wanted.drain.iter().any(|node| node.index() >= cluster.nodes.len()) {
        return Err(Error::Options("a node to drain does not exist".into()));
    }
    if !wanted.drain.is_empty() && wanted.goal != Goal::Consolidate {
        return Err(Error::Options("only consolidation drains nodes".into()));
    }
    if wanted.goal == Goal::Relieve && wanted.thresholds.is_empty() {
        return Err(Error::Options("relieving nodes needs a threshold".into()));
    }
    if !wanted.mobility.min_age.is_zero() && wanted.mobility.now == 0 {
        return Err(Error::Options("a minimum age needs the present time".into()));
    }
    let (mut watch, clock) = (Stopwatch::start(), Budget::new(options, Instant::now()));
    let objective = match wanted.goal {
        Goal::Consolidate if options.objective == Objective::Spread => {
            return Err(Error::Options(
                "consolidation cannot spread pods; to even out load, relieve nodes".into(),
            ));
        }
        Goal::Relieve => Objective::Spread,
        _ => options.objective,
    };
    let options = &Options { objective, ..options.clone() };
    let problem = Scene::problem(cluster, options, wanted)?;
    let aim = Aim::new(&problem, options);
    let scene = Scene::new(&problem, &aim, options, wanted);
    let index = watch.lap();

    let most_moves = wanted.max_moves.unwrap_or(usize::MAX);
    let mut best = look(&scene, options, most_moves, &clock);
    let pack = watch.lap();
    if !best.steps.is_empty() && wanted.goal == Goal::Consolidate && wanted.drain.is_empty() {
        let work = match options.effort {
            Effort::Fast => WORK_TO_PLAN / 10,
            Effort::Normal => WORK_TO_PLAN,
            Effort::Thorough => WORK_TO_PLAN * 10,
        };
        let work = if options.time_limit.is_some() { WORK_TO_PLAN * 100 } else { work };
        let clock = clock.with_time_share(0.8);
        let planned = |homes| sequence::realise(&scene, consolidate::densely(&scene, homes, work, &clock));
        let (thrifty, tight) = rayon::join(|| planned(Homes::FewestMoves), || planned(Homes::FewestBins));
        best = better(better(best, thrifty, most_moves), tight, most_moves);
    }
    while !best.steps.is_empty() && !clock.is_cut_short() && disruptions(&best) < most_moves {
        let next = after(&sequence::in_waves(&best).1);
        let next_problem = Scene::problem(&next, options, wanted)?;
        let next_aim = Aim::new(&next_problem, options);
        let next_scene = Scene::new(&next_problem, &next_aim, options, wanted);
        let further = look(&next_scene, options, most_moves - disruptions(&best), &clock).outcome();
        let survivors: Vec<PodId> =
            (0..cluster.pods.len()).map(PodId::new).filter(|&pod| !is_evicted(&best.state, pod)).collect();
        let further = further.into_iter().map(|(pod, to)| (survivors[pod.index()], to));
        let (before, joined) =
            (merit(&best), last_of_each(best.outcome().into_iter().chain(further).collect()));
        best = better(best, sequence::realise(&scene, joined), most_moves);
        if merit(&best).0 == before.0 {
            break;
        }
    }
    let improve = watch.lap();

    let mut outcome = report::outcome(&scene, options, &best)?;
    outcome.timings = Timings { index, pack, improve, verify: watch.lap() };
    Ok(outcome)
}

/// What a modest search proposes. It depends on nothing but its inputs, so a run can foresee the next.
fn look<'a>(scene: &'a Scene<'a>, options: &Options, most_moves: usize, clock: &Budget) -> Mover<'a> {
    let take = |best, destinations| better(best, sequence::realise(scene, destinations), most_moves);
    let idle = Mover::new(scene, State::new(scene.context.problem));
    match scene.wanted.goal {
        Goal::Consolidate if !scene.wanted.drain.is_empty() => {
            take(idle, consolidate::drain(scene, most_moves))
        }
        Goal::Consolidate => {
            let greedy = take(idle, consolidate::greedily(scene, most_moves));
            if greedy.steps.is_empty() {
                take(greedy, consolidate::densely(scene, Homes::FewestMoves, WORK_TO_LOOK, clock))
            } else {
                greedy
            }
        }
        Goal::Relieve => take(idle, relieve::relieve(scene, most_moves)),
        Goal::MakeRoom => take(idle, make_room::make_room(scene, options, most_moves, clock)),
    }
}

fn disruptions(taken: &Mover) -> usize {
    taken.steps.iter().filter(|step| taken.state.problem.cluster[step.pod].node.is_some()).count()
}

/// What the steps achieve for the goal; greater is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Achievement {
    Nodes(std::cmp::Reverse<usize>),
    Price(Score),
    Pods(Vec<crate::aim::Worth>),
}

fn merit(taken: &Mover) -> (Achievement, std::cmp::Reverse<usize>) {
    let (scene, state) = (taken.scene, &taken.state);
    let achievement = match scene.wanted.goal {
        Goal::Consolidate if scene.wanted.drain.is_empty() => {
            Achievement::Price(scene.context.aim.score(state))
        }
        Goal::MakeRoom => Achievement::Pods(scene.context.aim.score(state).placed),
        _ => Achievement::Nodes(std::cmp::Reverse(report::unresolved(scene, state).len())),
    };
    (achievement, std::cmp::Reverse(disruptions(taken)))
}

fn better<'a>(best: Mover<'a>, other: Mover<'a>, most_moves: usize) -> Mover<'a> {
    let priority = |step: &mover::Step| other.state.problem.cluster.template_of(step.pod).spec.priority;
    let is_preemptor = |step: &&mover::Step| {
        let cluster = other.state.problem.cluster;
        cluster[step.pod].node.is_none() && !cluster.template_of(step.pod).spec.never_preempts
    };
    let highest_victim = other.steps.iter().filter(|step| step.to.is_none()).map(priority).max();
    let is_justified = highest_victim.is_none()
        || highest_victim < other.steps.iter().filter(is_preemptor).map(priority).max();
    if is_justified && disruptions(&other) <= most_moves && merit(&other) > merit(&best) {
        other
    } else {
        best
    }
}

/// Keeps each pod's last entry.
fn last_of_each(mut destinations: Destinations) -> Destinations {
    let mut seen = FxHashSet::default();
    destinations.reverse();
    destinations.retain(|&(pod, _)| seen.insert(pod));
    destinations.reverse();
    destinations
}

fn is_evicted(state: &State, pod: PodId) -> bool {
    state.problem.cluster[pod].node.is_some() && state.node_of(pod).is_none()
}

/// The cluster once the state has come about. Measured use moves with the pods.
fn after(state: &State) -> Cluster {
    let problem: &Problem = state.problem;
    let mut cluster = problem.cluster.clone();
    for id in (0..cluster.pods.len()).map(PodId::new) {
        let (from, to) = (problem.cluster[id].node.map(|node| node.index()), state.node_of(id));
        if from == to {
            continue;
        }
        let (requests, usage) =
            (&problem.cluster.shape_of(id).requests, crate::problem::dims::usage_of(problem.cluster, id));
        for resource in [Amounts::CPU, Amounts::MEMORY] {
            let amount = requests.get(resource).max(usage.map_or(0, |usage| usage.get(resource)));
            if let Some(used) = from.and_then(|node| cluster.nodes[node].usage.as_mut()) {
                used.set(resource, used.get(resource).saturating_sub(amount))
            }
            if let Some(used) = to.and_then(|node| cluster.nodes[node].usage.as_mut()) {
                used.set(resource, used.get(resource) + amount)
            }
        }
        let pod = &mut cluster.pods[id.index()];
        pod.node = to.map(crate::model::NodeId::new);
        if pod.details.is_some() || !state.held(id).is_empty() {
            pod.details.get_or_insert_default().cards = state.held(id).to_vec();
        }
    }
    cluster.quotas.iter_mut().zip(&state.books.quota_room).for_each(|(quota, &room)| quota.room = room);
    let mut ids = (0..).map(PodId::new);
    cluster.pods.retain(|_| ids.next().is_some_and(|pod| !is_evicted(state, pod)));
    cluster
}
