//! What every part of a rebalance needs to know.

use super::mobility::Pins;
use crate::aim::Aim;
use crate::model::{Cluster, PodId};
use crate::pack::{self, Context};
use crate::problem::Problem;
use crate::relax::Lot;
use crate::rules::fixed::EVERYWHERE;
use crate::state::State;
use crate::{Error, Goal, Options, Rebalance};

pub(super) struct Scene<'a> {
    pub(super) context: Context<'a>,
    pub(super) wanted: &'a Rebalance,
    pub(super) pins: Pins,
    pub(super) seed: u64,
    /// By dimension, what the nodes offer in all, and the share of it that is taken.
    capacity: Vec<f64>,
    pub(super) pressure: Vec<f64>,
}

/// The cluster with only its pinned pods, and the others as a demand that any valid plan must house.
pub(super) struct Bare<'a> {
    pub(super) state: State<'a>,
    pub(super) lots: Vec<Lot>,
}

impl<'a> Scene<'a> {
    pub(super) fn problem(
        cluster: &'a Cluster,
        options: &Options,
        wanted: &Rebalance,
    ) -> Result<Problem<'a>, Error> {
        let thresholds = if wanted.goal == Goal::Relieve { &wanted.thresholds[..] } else { &[] };
        Problem::with_thresholds(cluster, &options.guards, crate::problem::Scope::All, thresholds)
    }

    pub(super) fn new(
        problem: &'a Problem<'a>,
        aim: &'a Aim,
        options: &Options,
        wanted: &'a Rebalance,
    ) -> Self {
        let nodes = &problem.cluster.nodes;
        let capacity: Vec<f64> =
            problem.dims.iter().map(|dim| nodes.iter().map(|node| dim.capacity(node) as f64).sum()).collect();
        let free = pack::totals(&State::new(problem));
        let pressure =
            capacity.iter().zip(free).map(|(capacity, free)| 1.0 - free / capacity.max(1.0)).collect();
        let pins = Pins::new(problem, &wanted.mobility);
        Self { context: Context::new(problem, aim), wanted, pins, seed: options.seed, capacity, pressure }
    }

    /// The share of the cluster that the pod takes.
    pub(super) fn bulk(&self, pod: PodId) -> f64 {
        pack::bulk(self.context.problem, self.context.problem.class_of(pod), &self.capacity)
    }

    pub(super) fn movable(&self) -> impl Iterator<Item = PodId> + Clone {
        self.context.problem.running.iter().map(|&(pod, _)| pod).filter(|&pod| self.pins.of(pod).is_none())
    }

    pub(super) fn without_movable(&self) -> Bare<'a> {
        let problem = self.context.problem;
        let (mut state, mut lots) = (State::new(problem), Vec::new());
        for pod in self.movable() {
            let (class, Some((node, _))) = (problem.class_of(pod), state.remove(pod)) else { continue };
            // A pod may stay where the rules would not put it, so such a pod proves less or nothing.
            if state.books.has_room(class, node)
                && state.books.exclusion_refusal(problem.profile(class), node).is_none()
            {
                let lot = Lot::new(problem, class, 1);
                lots.push(if problem.reach(class).contains(node) {
                    lot
                } else {
                    Lot { reach: EVERYWHERE, ..lot }
                });
            }
        }
        Bare { state, lots: Lot::merged(lots) }
    }
}
