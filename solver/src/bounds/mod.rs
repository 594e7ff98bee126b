//! Proven limits on what any valid plan achieves.

mod clique;
mod objective;
mod placed;

pub(crate) use self::objective::{least_price, nodes_apart};
use crate::goals::{Goals, Worth};
use crate::options::Objective;
use crate::relax::Lot;
use crate::state::{Counters, State};

/// The bounds that hold for the pods that a state has placed.
#[derive(Clone, Debug)]
pub(crate) struct Proof {
    /// Of all priorities together.
    pub(crate) placed: Worth,
    /// No plan places more, priority by priority.
    pub(crate) places_most: bool,
    pub(crate) nodes: usize,
    /// On the number of nodes, their price or the peak load, whichever is the objective.
    pub(crate) objective: u128,
    /// The same, for plans that cost availability nothing.
    pub(crate) objective_if_available: u128,
}

impl Proof {
    /// `start` has only the running pods counted.
    pub(crate) fn new(start: &Counters, goals: &Goals, state: &State) -> Self {
        let lots = Lot::placed(state);
        let mut proof = Self::for_lots(start, goals, &lots);
        if !state.is_complete() {
            (proof.placed, proof.places_most) = placed::most_placed(start, goals, state, &lots);
        }
        proof
    }

    /// For a plan that places just these pods, taken to be all that there are.
    pub(crate) fn for_lots(start: &Counters, goals: &Goals, lots: &[Lot]) -> Self {
        let problem = start.problem;
        let nodes = least_price(start, |_| 1, lots, false);
        let least = |is_available| least_price(start, |node| goals.price(node), lots, is_available);
        let objective = match goals.objective {
            Objective::Pack => nodes,
            Objective::Spread => objective::least_peak(start, lots).into(),
            Objective::Cost => least(false),
        };
        let has_more_rules = goals.objective != Objective::Spread && problem.has_preferences();
        Self {
            placed: placed::sum(&goals.worth(problem, lots)),
            places_most: true,
            nodes: nodes as usize,
            objective,
            objective_if_available: if has_more_rules { least(true).max(objective) } else { objective },
        }
    }

    /// The bound on the objective of any plan that is as good as this on the levels above.
    pub(crate) fn least_objective(&self, state: &State) -> u128 {
        if state.counters.shortfall() == 0 {
            self.objective_if_available.max(self.objective)
        } else {
            self.objective
        }
    }

    pub(crate) fn is_met(&self, goals: &Goals, state: &State) -> bool {
        self.places_most
            && state.counters.shortfall() == 0
            && goals.objective_value(state) <= self.least_objective(state)
    }
}
