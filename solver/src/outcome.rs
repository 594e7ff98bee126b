//! A plan, and what is known about it.

use std::time::Duration;

use crate::explanation::Explanation;
use crate::model::{NodeId, PodId, Warning};
use crate::options::Pin;

/// Steps to take: evictions and moves wave by wave, then bindings in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Sorted by wave.
    pub evictions: Vec<Eviction>,
    /// Sorted by wave. Room that a wave leaves is free from the next one on.
    pub moves: Vec<Move>,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Binding {
    pub pod: PodId,
    pub node: NodeId,
    /// Positions in the node's cards, request by request.
    pub cards: Vec<u32>,
}

impl Binding {
    pub fn new(pod: PodId, node: NodeId) -> Self {
        Self { pod, node, cards: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Move {
    pub pod: PodId,
    pub from: NodeId,
    pub to: NodeId,
    /// Counted from 1.
    pub wave: u32,
    pub cards: Vec<u32>,
    pub purpose: Purpose,
}

/// What a move is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    EmptyNode,
    RelieveNode,
    RoomForMoves,
    RoomForPending,
    /// The pod breaks a rule or a preference where it is.
    Repair,
}

/// A running pod that gives way to one of higher priority, with no new place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Eviction {
    pub pod: PodId,
    pub from: NodeId,
    pub wave: u32,
}

/// A verified plan with its figures.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub plan: Plan,
    pub unplaced: Vec<Unplaced>,
    /// Nodes that hold a pod other than DaemonSet and mirror pods.
    pub nodes_used_before: usize,
    pub nodes_used: usize,
    /// The price of those nodes, under the cost objective.
    pub cost: Option<u64>,
    /// The highest share of any resource on any node, in millionths, under the spread objective.
    pub peak_load: Option<u64>,
    /// How much was placed of what was maximised, unless that is pods. GPUs are in thousandths.
    pub maximized: Option<u64>,
    pub bounds: Bounds,
    /// The bounds prove that no plan is better, on any of the levels.
    pub optimal: bool,
    /// What plans are ranked by, highest first, each with whether this one is proven best on it.
    pub levels: Vec<(Level, bool)>,
    /// Set if any pod has a preference, or replicas to keep apart from.
    pub availability: Option<AvailabilityReport>,
    /// Set by a rebalance.
    pub rebalanced: Option<Rebalanced>,
    /// The cluster's warnings, then the solver's.
    pub warnings: Vec<Warning>,
    pub timings: Timings,
}

impl Outcome {
    pub(crate) fn set_levels(&mut self, levels: Vec<(Level, bool)>) {
        self.optimal = levels.iter().all(|&(_, is_proven)| is_proven);
        self.levels = levels;
    }
}

/// One thing that plans are ranked by. A level counts only among plans that are equal on those above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Pods placed, priority by priority.
    Placed,
    /// Nodes drained or relieved, or rules mended.
    Resolved,
    Availability,
    /// The number of nodes, their price or the peak load.
    Objective,
    /// Evictions, then moves.
    Moves,
}

/// How well replicas are kept apart and preferences met, and what that adds to the objective.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AvailabilityReport {
    /// Pods that go without a preference, or sit with their replicas.
    pub unmet: usize,
    /// By how much the objective is above the bound that pure packing has.
    pub cost_at_most: u64,
}

/// Pods that stay pending for one reason.
#[derive(Clone, Debug, Default)]
pub struct Unplaced {
    pub pods: Vec<PodId>,
    pub explanation: Explanation,
}

/// Proven limits on any valid plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// No plan places more pods.
    pub placed: usize,
    /// No plan that places the same pods uses fewer nodes.
    pub nodes_used: usize,
    /// Nor has a lower price.
    pub cost: Option<u64>,
    /// Nor has a lower peak load.
    pub peak_load: Option<u64>,
    /// No plan places more of what was maximised.
    pub maximized: Option<u64>,
}

/// What a rebalance gains, and what stands in the way of more.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rebalanced {
    pub freed: Vec<NodeId>,
    /// The price of the freed nodes, under the cost objective.
    pub cost_freed: Option<u64>,
    /// Nodes brought back under the thresholds.
    pub relieved: Vec<NodeId>,
    /// For a repair: the running pods that break a rule or preference, before and after.
    pub breaches: Option<(usize, usize)>,
    /// Nodes that were to be drained or relieved and are not.
    pub unresolved: Vec<NodeId>,
    /// Pods that keep a remaining node alive, or an unresolved one as it is.
    pub holdouts: Vec<Holdout>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holdout {
    pub pod: PodId,
    pub pin: Pin,
}

/// Elapsed time by phase. Bounds count towards the phase that uses them.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    pub index: Duration,
    pub pack: Duration,
    pub improve: Duration,
    /// Verifying the plan, and explaining what it leaves out.
    pub verify: Duration,
}
