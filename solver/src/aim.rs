//! What makes one placement better than another.

use std::cmp::Reverse;

use crate::model::{Amounts, Cluster, Node, Shape};
use crate::problem::Problem;
use crate::problem::classes::ClassId;
use crate::problem::dims::Measure;
use crate::relax::Lot;
use crate::rules::cards::{self, MILLION};
use crate::state::State;
use crate::{Maximize, Objective, Options};

/// The options' goals, compiled for one problem.
pub(crate) struct Aim {
    pub(crate) objective: Objective,
    pub(crate) tiers: usize,
    /// By profile; tier 0 has the highest priority.
    tier_of: Vec<u32>,
    /// By class; empty when pods are what is maximised.
    values: Vec<u64>,
    /// By node; empty unless the objective is cost.
    prices: Vec<u64>,
}

/// What is placed of one priority: first the maximised amount, then pods.
pub(crate) type Worth = (u128, usize);

/// Greater is better.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Score {
    pub(crate) placed: Vec<Worth>,
    /// The price or the peak load, if that is the objective.
    objective: Reverse<u128>,
    nodes: Reverse<usize>,
}

impl Score {
    pub(crate) fn objective(&self) -> u128 {
        self.objective.0
    }
}

impl Aim {
    pub(crate) fn new(problem: &Problem, options: &Options) -> Self {
        let cluster = problem.cluster;
        let mut priorities: Vec<Reverse<i32>> = Vec::new();
        let mut waits = vec![false; problem.profiles.len()];
        for class in problem.pending_classes() {
            waits[problem.classes[class as usize].profile as usize] = true;
        }
        priorities.extend(
            problem.profiles.iter().zip(waits).filter(|(_, waits)| *waits).map(|(p, _)| Reverse(p.priority)),
        );
        priorities.sort_unstable();
        priorities.dedup();
        let tiers = priorities.len().max(1);
        let tier =
            |priority| priorities.partition_point(|&higher| higher < Reverse(priority)).min(tiers - 1) as u32;
        let shapes = problem.classes.iter().map(|class| &cluster[class.shape]);
        let values = match &options.maximize {
            Maximize::Gpu => {
                let largest_card_mib = problem.dims.iter().find_map(|dim| match dim.measure {
                    Measure::CardShare { largest_card_mib } => Some(largest_card_mib),
                    _ => None,
                });
                shapes
                    .map(|shape| gpu_millionths(cluster, shape, largest_card_mib.unwrap_or(u32::MAX)))
                    .collect()
            }
            Maximize::Resource(name) if &**name != Amounts::PODS => {
                shapes.map(|shape| shape.requests.get(name)).collect()
            }
            _ => Vec::new(),
        };
        let dearest = || cluster.nodes.iter().filter_map(|node| node.price).max().unwrap_or(MILLION as u64);
        let prices = match (options.objective == Objective::Cost).then(dearest) {
            Some(dearest) => cluster.nodes.iter().map(|node| node.price.unwrap_or(dearest)).collect(),
            None => Vec::new(),
        };
        let tier_of = problem.profiles.iter().map(|profile| tier(profile.priority)).collect();
        Self { objective: options.objective, tiers, tier_of, values, prices }
    }

    #[inline]
    pub(crate) fn tier(&self, problem: &Problem, class: ClassId) -> usize {
        self.tier_of[problem.classes[class as usize].profile as usize] as usize
    }

    /// How much of the maximised amount one pod of the class brings.
    #[inline]
    pub(crate) fn value(&self, class: ClassId) -> u64 {
        self.values.get(class as usize).copied().unwrap_or(1)
    }

    pub(crate) fn maximizes_pods(&self) -> bool {
        self.values.is_empty()
    }

    /// What using the node adds to the objective: one, unless prices count.
    #[inline]
    pub(crate) fn price(&self, node: usize) -> u64 {
        self.prices.get(node).copied().unwrap_or(1)
    }

    pub(crate) fn cost(&self, state: &State) -> u128 {
        (0..state.problem.nodes())
            .filter(|&node| state.is_used(node))
            .map(|node| u128::from(self.price(node)))
            .sum()
    }

    /// The price, with a trifle added that breaks ties against GPU nodes and against more nodes.
    pub(crate) fn reluctance(&self, problem: &Problem, node: usize) -> f64 {
        let price = self.price(node) as f64 + 1e-3;
        if has_gpus(&problem.cluster.nodes[node]) { price * 1.001 } else { price }
    }

    /// What the lots are worth, by tier.
    pub(crate) fn worth(&self, problem: &Problem, lots: &[Lot]) -> Vec<Worth> {
        let mut tiers = vec![(0, 0); self.tiers];
        for lot in lots {
            let worth = &mut tiers[self.tier(problem, lot.class)];
            *worth = (
                worth.0 + u128::from(self.value(lot.class)) * u128::from(lot.count),
                worth.1 + lot.count as usize,
            );
        }
        tiers
    }

    pub(crate) fn score(&self, state: &State) -> Score {
        let placed = self.worth(state.problem, &crate::bounds::placed_lots(state));
        let (objective, nodes) = match self.objective {
            Objective::Spread => (peak_load(state).into(), 0),
            _ => (self.cost(state), state.books.nodes_used),
        };
        Score { placed, objective: Reverse(objective), nodes: Reverse(nodes) }
    }
}

fn gpu_millionths(cluster: &Cluster, shape: &Shape, largest_card_mib: u32) -> u64 {
    let shared = &cluster[shape.template].spec.cards;
    if !shared.is_empty() {
        return cards::total_share(shared, largest_card_mib) as u64;
    }
    let whole = shape.requests.iter().filter(|(name, _)| is_gpu(name)).map(|(_, amount)| amount);
    whole.fold(0, u64::saturating_add).saturating_mul(MILLION as u64)
}

pub(crate) fn has_gpus(node: &Node) -> bool {
    !node.cards.is_empty() || node.allocatable.extended.iter().any(|(name, _)| is_gpu(name))
}

/// Whether a resource counts GPUs, whole or as the vendor slices them.
pub(crate) fn is_gpu(resource: &str) -> bool {
    let Some((vendor, name)) = resource.split_once('/') else { return resource == "gpu" };
    ["gpu", "gpu.shared", "vgpu"].contains(&name)
        || name.starts_with("mig-")
        || (vendor == "gpu.intel.com" && ["i915", "xe"].contains(&name))
}

/// The node's highest share of any resource that is taken, in millionths, were `extra` added.
pub(crate) fn load(state: &State, node: usize, extra: impl Fn(usize) -> i64) -> u64 {
    let problem = state.problem;
    let shares = (0..problem.dims.len()).filter(|&at| problem.is_load(at));
    let shares = shares.filter_map(|at| {
        let capacity = problem.capacity.get(node, at) as f64;
        let taken = capacity - state.books.free.get(node, at) as f64 + extra(at) as f64;
        (capacity > 0.0).then(|| (taken / capacity * MILLION as f64).round() as u64)
    });
    shares.max().unwrap_or(0)
}

pub(crate) fn peak_load(state: &State) -> u64 {
    (0..state.problem.nodes()).map(|node| load(state, node, |_| 0)).max().unwrap_or(0)
}
