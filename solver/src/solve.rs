//! The way from a cluster to a verified plan.

use std::time::Instant;

use crate::bounds::Proof;
use crate::budget::{Budget, Stopwatch};
use crate::conclude::conclude;
use crate::error::Error;
use crate::forms::Scope;
use crate::goals::Goals;
use crate::model::Cluster;
use crate::options::Options;
use crate::outcome::{Binding, Outcome, Plan, Timings};
use crate::pack::{self, Context};
use crate::problem::Problem;
use crate::relax::Lot;
use crate::state::State;
use crate::{moves, order};

/// Finds a node for as many pending pods as possible, and proves how good that is.
///
/// Work is spread over rayon's current thread pool.
pub fn plan(cluster: &Cluster, options: &Options) -> Result<Outcome, Error> {
    resume(cluster, options, &[])
}

/// The same, starting from as many of these bindings as hold.
pub(crate) fn resume(cluster: &Cluster, options: &Options, begun: &[Binding]) -> Result<Outcome, Error> {
    place(cluster, options, begun, &Budget::new(options, Instant::now()), |state, goals, proof, timings| {
        let mut watch = Stopwatch::start();
        let plan = Plan { bindings: order::bindings(state), ..Plan::default() };
        let outcome = conclude(state, goals, proof, options, plan, true)?;
        Ok(Outcome { timings: Timings { verify: watch.lap(), ..timings }, ..outcome })
    })?
}

/// Constructs and improves a placement of the pending pods, and hands it to `finish`.
pub(crate) fn place<T>(
    cluster: &Cluster,
    options: &Options,
    begun: &[Binding],
    clock: &Budget,
    finish: impl FnOnce(&State, &Goals, &Proof, Timings) -> T,
) -> Result<T, Error> {
    let mut watch = Stopwatch::start();
    let problem = Problem::new(cluster, Scope::of(options))?;
    let goals = Goals::of_plan(cluster, &problem, options);
    let (context, start) = (Context::new(cluster, &problem, &goals), State::new(cluster, &problem));
    let seeded = (!begun.is_empty()).then(|| seeded(&start, begun));
    let index = watch.lap();

    // Usually all pods find a node, and then the proof need not wait to learn which.
    let hopeful = || Proof::for_lots(&start.counters, &goals, &Lot::all(&problem).collect::<Vec<_>>());
    let (state, proof) = crate::parallel::both(
        cluster,
        || pack::construct(&context, seeded.as_ref().unwrap_or(&start), clock),
        hopeful,
    );
    let mut proof = if state.is_complete() { proof } else { Proof::new(&start.counters, &goals, &state) };
    let pack = watch.lap();

    let state = moves::improve((&context, &start.counters), state, &mut proof, options, clock);
    Ok(finish(&state, &goals, &proof, Timings { index, pack, improve: watch.lap(), ..Timings::default() }))
}

fn seeded<'a>(start: &State<'a>, begun: &[Binding]) -> State<'a> {
    let mut state = start.clone();
    for &Binding { pod, node, .. } in begun {
        if state.counters.allows(pod, node.index()) {
            state.place(pod, node.index());
        }
    }
    order::settle(&mut state);
    state
}
