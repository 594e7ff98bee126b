//! The way from a cluster to a verified plan.

use std::time::Instant;

use crate::aim::{Aim, Score, Worth};
use crate::model::{Cluster, NodeId, PodId};
use crate::pack::{self, Context};
use crate::problem::{Problem, Scope};
use crate::relax::Lot;
use crate::rules::cards::MILLION;
use crate::search::{self, Budget};
use crate::state::State;
use crate::{
    Binding, Bounds, Error, Maximize, Objective, Options, Outcome, Plan, Timings, bounds, explain, verify,
    warnings,
};

/// Finds a node for as many pending pods as possible, and proves how good that is.
///
/// Work is spread over rayon's current thread pool.
pub fn plan(cluster: &Cluster, options: &Options) -> Result<Outcome, Error> {
    let (mut watch, clock) = (Stopwatch::start(), Budget::new(options, Instant::now()));
    let problem = Problem::new(cluster, &options.guards, Scope::Pending)?;
    let aim = Aim::new(&problem, options);
    let context = Context::new(&problem, &aim);
    let index = watch.lap();

    // Usually all pods find a node, and then the proof need not wait to learn which.
    let hopeful = || Proof::for_all(&problem, &aim);
    let ((mut state, is_complete), proof) = rayon::join(|| pack::construct(&context), hopeful);
    let mut proof = if is_complete { proof } else { Proof::new(&state, &aim) };
    let pack = watch.lap();

    search::improve(&context, &mut state, &mut proof, options, &clock);
    if search::prefer::honour(&context, &mut state) {
        search::top_up(&context, &mut state, &mut proof);
    }
    let improve = watch.lap();

    let mut outcome = conclude(
        &state,
        &aim,
        &proof,
        options,
        Plan { bindings: bindings(&state), ..Plan::default() },
        true,
    )?;
    outcome.timings = Timings { index, pack, improve, verify: watch.lap() };
    Ok(outcome)
}

pub(crate) struct Stopwatch(Instant);

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn lap(&mut self) -> std::time::Duration {
        let previous = std::mem::replace(&mut self.0, Instant::now());
        self.0 - previous
    }
}

/// The bounds that hold for the pods that a state has placed.
#[derive(Clone, Debug)]
pub(crate) struct Proof {
    /// For each priority together with the higher ones.
    pub(crate) placed: Vec<Worth>,
    pub(crate) nodes: usize,
    /// On the number of nodes, their price or the peak load, whichever is the objective.
    pub(crate) objective: u128,
}

impl Proof {
    pub(crate) fn new(state: &State, aim: &Aim) -> Self {
        let problem = state.problem;
        let lots = bounds::placed_lots(state);
        let is_complete = lots.iter().map(|lot| lot.count as usize).sum::<usize>() == problem.pending().len();
        let placed = if is_complete {
            running_totals(&aim.worth(problem, &lots))
        } else {
            bounds::most_placed(state, aim)
        };
        Self::for_lots(problem, aim, &lots, placed)
    }

    fn for_all(problem: &Problem, aim: &Aim) -> Self {
        let lots: Vec<Lot> = Lot::all(problem).collect();
        Self::for_lots(problem, aim, &lots, running_totals(&aim.worth(problem, &lots)))
    }

    fn for_lots(problem: &Problem, aim: &Aim, lots: &[Lot], placed: Vec<Worth>) -> Self {
        let is_open = problem.used_at_start();
        let least = |price: &dyn Fn(usize) -> u64| {
            bounds::least_price(problem, &problem.free_at_start, |node| is_open.contains(node), price, lots)
        };
        let nodes = least(&|_| 1);
        let objective = match aim.objective {
            Objective::Pack => nodes,
            Objective::Spread => bounds::least_peak(problem, lots).into(),
            Objective::Cost => least(&|node| aim.price(node)),
        };
        Self { placed, nodes: nodes as usize, objective }
    }

    pub(crate) fn is_met(&self, score: &Score) -> bool {
        self.places_most(&score.placed) && score.objective() <= self.objective
    }

    /// Whether no plan places more, priority by priority.
    pub(crate) fn places_most(&self, placed: &[Worth]) -> bool {
        running_totals(placed)
            .iter()
            .zip(&self.placed)
            .all(|(placed, bound)| placed.0 >= bound.0 && placed.1 >= bound.1)
    }
}

pub(crate) fn running_totals(tiers: &[Worth]) -> Vec<Worth> {
    let add = |sum: &mut Worth, tier: &Worth| {
        *sum = (sum.0 + tier.0, sum.1 + tier.1);
        Some(*sum)
    };
    tiers.iter().scan((0, 0), add).collect()
}

/// Pods whose order is free come first, by priority, and then each chain in its own order.
pub(crate) fn bindings(state: &State) -> Vec<Binding> {
    let problem = state.problem;
    let is_free = |&pod: &PodId| problem.ties.chain(problem.class_of(pod)).is_none();
    let mut free: Vec<PodId> = problem.pending_in_order().filter(is_free).collect();
    if problem.profiles.iter().any(|profile| profile.priority != 0) {
        free.sort_by_key(|&pod| std::cmp::Reverse(problem.profile(problem.class_of(pod)).priority));
    }
    let chained = (0..problem.ties.chains as u32).flat_map(|chain| state.chain(chain)).copied();
    let chained = chained.filter(|&pod| problem.cluster[pod].node.is_none());
    let binding = |pod| {
        let node = NodeId::new(state.node_of(pod)?);
        Some(Binding { pod, node, cards: state.held(pod).iter().map(|held| held.card).collect() })
    };
    let mut bindings = Vec::with_capacity(problem.pending().len());
    bindings.extend(free.into_iter().chain(chained).filter_map(binding));
    bindings
}

/// Verifies the plan that leads to the state, and gathers its figures. Pending pods that it
/// leaves are explained if binding them was its job.
pub(crate) fn conclude(
    state: &State,
    aim: &Aim,
    proof: &Proof,
    options: &Options,
    plan: Plan,
    binds: bool,
) -> Result<Outcome, Error> {
    let (problem, cluster) = (state.problem, state.problem.cluster);
    if let Some(fault) = verify::faults(cluster, &plan, &options.guards)?.into_iter().next() {
        return Err(Error::Unverified(Box::new(fault)));
    }
    let waiting: Vec<PodId> =
        problem.pending_in_order().filter(|&pod| binds && state.node_of(pod).is_none()).collect();
    let score = aim.score(state);
    let narrow = |amount: u128| u64::try_from(amount).unwrap_or(u64::MAX);
    let under = |objective, amount| (aim.objective == objective).then(|| narrow(amount));
    let unit = if options.maximize == Maximize::Gpu { MILLION as u128 / 1000 } else { 1 };
    let maximized =
        |tiers: &[Worth]| (!aim.maximizes_pods()).then(|| narrow(tiers.last().map_or(0, |all| all.0) / unit));
    Ok(Outcome {
        unplaced: explain::unplaced(state, &waiting),
        nodes_used_before: problem.used_at_start().count(),
        nodes_used: state.books.nodes_used,
        cost: under(Objective::Cost, score.objective()),
        peak_load: under(Objective::Spread, score.objective()),
        maximized: maximized(&running_totals(&score.placed)),
        bounds: Bounds {
            placed: proof.placed.last().map_or(0, |all| all.1),
            nodes_used: proof.nodes,
            cost: under(Objective::Cost, proof.objective),
            peak_load: under(Objective::Spread, proof.objective),
            maximized: maximized(&proof.placed),
        },
        optimal: proof.is_met(&score),
        warnings: cluster
            .warnings
            .iter()
            .cloned()
            .chain(warnings::warnings(cluster, &options.guards))
            .collect(),
        plan,
        ..Outcome::default()
    })
}
