//! What every part of a rebalance needs to know.

use super::mobility::Pins;
use crate::budget::Budget;
use crate::error::Error;
use crate::forms::Scope;
use crate::forms::tally::Tally;
use crate::goals::{self, Criteria, Goals};
use crate::model::{Cluster, PodId};
use crate::options::{Availability, Effort, Goal, Objective, Options, Rebalance};
use crate::outcome::Binding;
use crate::pack::Context;
use crate::placer::{Ask, Placer};
use crate::problem::Problem;
use crate::relax::Lot;
use crate::state::State;
use crate::tables::masks::EVERYWHERE;
use crate::{order, solve};

/// What a context borrows.
pub(super) struct Compiled {
    problem: Problem,
    goals: Goals,
    /// Of the pending pods that fit without any move.
    bindings: Vec<Binding>,
    /// Those are proven to be the most.
    binds_most: bool,
}

impl Compiled {
    pub(super) fn new(
        cluster: &Cluster,
        options: &Options,
        wanted: &Rebalance,
        clock: &Budget,
    ) -> Result<Self, Error> {
        let thresholds = if wanted.goal == Goal::Relieve { &wanted.thresholds[..] } else { &[] };
        let problem = Problem::new(
            cluster,
            Scope {
                moves_pods: true,
                spares_pods: true,
                thresholds,
                headroom: wanted.headroom,
                ..Scope::of(options)
            },
        )?;
        let goals = Goals::new(cluster, &problem, options, criteria(options, wanted), Vec::new());
        let quick = Options { effort: Effort::Fast, time_limit: None, ilp: false, ..options.clone() };
        let options = if wanted.goal == Goal::MakeRoom { options } else { &quick };
        let (bindings, binds_most) = match problem.pending() {
            [] => (Vec::new(), true),
            _ => solve::place(cluster, options, &[], &clock.with_time_share(0.5), |state, _, proof, _| {
                (order::bindings(state), proof.places_most)
            })?,
        };
        Ok(Self { problem, goals, bindings, binds_most })
    }
}

fn criteria(options: &Options, wanted: &Rebalance) -> Criteria {
    let own: Criteria = match wanted.goal {
        Goal::Consolidate if !wanted.drain.is_empty() => {
            vec![Box::new(goals::Undrained(wanted.drain.iter().map(|node| node.index()).collect()))]
        }
        Goal::Consolidate if options.objective == Objective::Cost => {
            vec![Box::new(goals::Price), Box::new(goals::Nodes)]
        }
        Goal::Consolidate => vec![Box::new(goals::Nodes)],
        Goal::Relieve => vec![Box::new(goals::Overloaded)],
        Goal::MakeRoom => vec![Box::new(goals::Evictions)],
        Goal::Repair => vec![Box::new(goals::Violations), Box::new(goals::Shortfall)],
    };
    let mut criteria: Criteria = vec![Box::new(goals::Harm), Box::new(goals::Placed)];
    criteria.extend(own);
    criteria.push(Box::new(goals::Moves));
    criteria
}

pub(super) struct RebalanceContext<'a> {
    pub(super) pack: Context<'a>,
    pub(super) options: &'a Options,
    pub(super) wanted: &'a Rebalance,
    pub(super) pins: Pins,
    /// The cluster as it was read.
    pub(super) as_read: State<'a>,
    /// Searches start here: the pending pods that fit have a node, so that they keep their room.
    pub(super) start: State<'a>,
    /// Those pods with their nodes, in a valid order.
    pub(super) reserved: Vec<(PodId, usize)>,
    /// No plan without moves binds more.
    pub(super) reserves_most: bool,
    pub(super) placer: Placer<'a>,
    /// By dimension, what the nodes offer in all.
    capacity: Vec<f64>,
}

/// The cluster with only its pinned pods, and the others as a demand that any valid plan must house.
pub(super) struct Bare<'a> {
    pub(super) state: State<'a>,
    pub(super) lots: Vec<Lot>,
}

impl<'a> RebalanceContext<'a> {
    pub(super) fn new(
        cluster: &'a Cluster,
        compiled: &'a Compiled,
        options: &'a Options,
        wanted: &'a Rebalance,
    ) -> Self {
        let Compiled { problem, goals, bindings, binds_most } = compiled;
        let mut as_read = State::new(cluster, problem);
        as_read.list_residents();
        let mut placer = Placer::for_what_is_taken(&as_read.counters, goals);
        let (mut start, staying) = (as_read.clone(), super::mover::undrained(problem, wanted));
        for &Binding { pod, node, .. } in bindings {
            if staying.contains(node.index()) && start.counters.allows(pod, node.index()) {
                start.place(pod, node.index());
            } else {
                placer.place(&mut start, pod, Ask { among: Some(&staying), ..Ask::default() });
            }
        }
        order::settle(&mut start);
        start.counters.tallies.tolerate(problem, |_| true);
        let total = |dim| (0..problem.nodes).map(|node| problem.capacity.get(node, dim) as f64).sum();
        Self {
            pack: Context::new(cluster, problem, goals),
            options,
            wanted,
            pins: Pins::new(&as_read, wanted, options.availability),
            reserved: bindings.iter().filter_map(|it| Some((it.pod, start.node_of(it.pod)?))).collect(),
            reserves_most: *binds_most,
            as_read,
            start,
            placer,
            capacity: (0..problem.dims.len()).map(total).collect(),
        }
    }

    /// Whether it frees any nodes that it can.
    pub(super) fn is_open_ended(&self) -> bool {
        self.wanted.goal == Goal::Consolidate && self.wanted.drain.is_empty()
    }

    pub(super) fn keeps_availability(&self) -> bool {
        self.options.availability == Availability::Keep
    }

    /// The share of the cluster that the pod takes.
    pub(super) fn bulk(&self, pod: PodId) -> f64 {
        self.pack.problem.bulk(self.pack.problem.class_of(pod), &self.capacity)
    }

    /// Whether a search may give the pod another node. For a pending pod that is no move.
    pub(super) fn may_move(&self, pod: PodId) -> bool {
        let Context { cluster, problem, .. } = self.pack;
        let profile = problem.profile(problem.class_of(pod));
        match cluster[pod].node {
            Some(_) => self.pins.of(pod).is_none(),
            None => profile.order == crate::forms::Order::None && profile.gang.is_none(),
        }
    }

    /// The running pods that may move.
    pub(super) fn movable(&self) -> impl Iterator<Item = PodId> + Clone {
        self.pack.problem.running.iter().map(|&(pod, _)| pod).filter(|&pod| self.pins.of(pod).is_none())
    }

    pub(super) fn without_movable(&self) -> Bare<'a> {
        let (problem, mut state, mut lots) = (self.pack.problem, self.as_read.clone(), Vec::new());
        for pod in self.movable() {
            let (class, Some((node, _))) = (problem.class_of(pod), state.remove(pod)) else { continue };
            let mut refusals =
                state.counters.tallies.refusals(problem, problem.profile(class), node, Tally::is_fixed_cap);
            // A pod may stay where the rules would not put it, so such a pod proves less or nothing.
            if state.counters.has_room(class, node) && refusals.next().is_none() {
                let lot = Lot::new(problem, class, 1);
                lots.push(if problem.reach(class).contains(node) {
                    lot
                } else {
                    Lot { reach: EVERYWHERE.0, ..lot }
                });
            }
        }
        Bare { state, lots: Lot::merged(lots) }
    }
}
