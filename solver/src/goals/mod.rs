//! What makes one placement better than another: a ranked list of criteria, and one [`Score`].

mod breaches;
mod disruption;
mod incumbent;
mod nodes;
mod peak;
mod placed;
mod score;
mod ties;
mod unresolved;

use std::cmp::Reverse;

pub(crate) use self::breaches::{Harm, NewViolations, Shortfall, Violations};
pub(crate) use self::disruption::{Evictions, Moves};
pub(crate) use self::incumbent::Incumbent;
pub(crate) use self::nodes::{Nodes, Price};
pub(crate) use self::placed::{Placed, Worth, count_placed};
pub(crate) use self::score::{Levels, Score};
pub(crate) use self::unresolved::{Overloaded, Undrained};
use crate::forms::cards::MILLION;
use crate::gpus::Gpus;
use crate::model::{Amounts, Cluster};
use crate::options::{Maximize, Objective, Options};
use crate::problem::{ClassId, Problem};
use crate::relax::Lot;
use crate::state::{Change, State};

/// One or more levels of the score.
pub(crate) trait Criterion: Send + Sync {
    fn total(&self, goals: &Goals, state: &State, levels: &mut Levels);

    /// What the changes, which the state has made already, added to the total. The default suits a
    /// single level whose total the state keeps.
    fn delta(&self, goals: &Goals, state: &State, _: &[Change], levels: &mut Levels) {
        self.total(goals, state, levels);
        levels.add(-levels.before());
    }
}

/// Highest first.
pub(crate) type Criteria = Vec<Box<dyn Criterion>>;

/// The options' goals, compiled for one problem.
pub(crate) struct Goals {
    pub(crate) objective: Objective,
    pub(crate) tiers: usize,
    /// By profile; tier 0 has the highest priority.
    tier_of: Vec<u32>,
    /// By class; empty when pods are what is maximised.
    values: Vec<u64>,
    /// By node; empty unless the objective is cost.
    prices: Vec<u64>,
    criteria: Criteria,
    /// How many of them are goals. The rest only choose among plans that meet those equally well.
    ranked: usize,
}

impl Goals {
    /// For placing pending pods.
    pub(crate) fn of_plan(cluster: &Cluster, problem: &Problem, options: &Options) -> Self {
        let mut ranked: Criteria = vec![Box::new(NewViolations), Box::new(Placed), Box::new(Shortfall)];
        match options.objective {
            Objective::Pack => ranked.push(Box::new(Nodes)),
            Objective::Spread => ranked.push(Box::new(peak::Peak)),
            Objective::Cost => ranked.extend::<Criteria>(vec![Box::new(Price), Box::new(Nodes)]),
        }
        Self::new(
            cluster,
            problem,
            options,
            ranked,
            vec![Box::new(ties::Seniority), Box::new(ties::Locality)],
        )
    }

    pub(crate) fn new(
        cluster: &Cluster,
        problem: &Problem,
        options: &Options,
        mut ranked: Criteria,
        ties: Criteria,
    ) -> Self {
        let mut waits = vec![false; problem.profiles.len()];
        problem.pending_classes().for_each(|class| waits[problem.classes[class].profile as usize] = true);
        let waiting = problem.profiles.iter().zip(waits).filter(|(_, waits)| *waits);
        let mut priorities: Vec<Reverse<i64>> =
            waiting.map(|(profile, _)| Reverse(profile.priority)).collect();
        priorities.sort_unstable();
        priorities.dedup();
        let tiers = priorities.len().max(1);
        let tier =
            |priority| priorities.partition_point(|&higher| higher < Reverse(priority)).min(tiers - 1) as u32;
        let dearest = || cluster.nodes.iter().filter_map(|node| node.price).max().unwrap_or(MILLION as u64);
        let prices = match (options.objective == Objective::Cost).then(dearest) {
            Some(dearest) => cluster.nodes.iter().map(|node| node.price.unwrap_or(dearest)).collect(),
            None => Vec::new(),
        };
        let count = ranked.len();
        ranked.extend(ties);
        Self {
            objective: options.objective,
            tiers,
            tier_of: problem.profiles.iter().map(|profile| tier(profile.priority)).collect(),
            values: values(cluster, problem, &options.maximize),
            prices,
            criteria: ranked,
            ranked: count,
        }
    }

    pub(crate) fn score(&self, state: &State) -> Score {
        self.sum(&Score::default(), |criterion, levels| criterion.total(self, state, levels))
    }

    /// What the changes, which the state has made already, did to the score that it had.
    pub(crate) fn delta(&self, state: &State, before: &Score, changes: &[Change]) -> Score {
        let delta = self.sum(before, |criterion, levels| criterion.delta(self, state, changes, levels));
        debug_assert_eq!(delta, self.score(state).since(before), "after {changes:?}");
        delta
    }

    fn sum(&self, before: &Score, add: impl Fn(&dyn Criterion, &mut Levels)) -> Score {
        let mut sum = Score::default();
        for (at, criterion) in self.criteria.iter().enumerate() {
            add(&**criterion, &mut Levels { sum: &mut sum, first: first_level(at), before });
        }
        sum
    }

    /// The sign of a change, leaving out the levels that only break ties.
    pub(crate) fn progress(&self, change: &Score) -> std::cmp::Ordering {
        change.sign_above(first_level(self.ranked))
    }

    #[inline]
    pub(crate) fn tier(&self, problem: &Problem, class: ClassId) -> usize {
        self.tier_of[problem.classes[class].profile as usize] as usize
    }

    /// How much of the maximised amount one pod of the class brings.
    #[inline]
    pub(crate) fn value(&self, class: ClassId) -> u64 {
        self.values.get(class.0 as usize).copied().unwrap_or(1)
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
        state.counters.used.iter().map(|node| u128::from(self.price(node))).sum()
    }

    /// The number of nodes, their price or the peak load, whichever is the objective.
    pub(crate) fn objective_value(&self, state: &State) -> u128 {
        if self.objective == Objective::Spread { state.counters.peak_load().into() } else { self.cost(state) }
    }

    /// The price, with a trifle added that breaks ties against GPU nodes and against more nodes.
    pub(crate) fn reluctance(&self, cluster: &Cluster, node: usize) -> f64 {
        let price = self.price(node) as f64 + 1e-3;
        if Gpus::offered(&cluster.nodes[node]) > 0 { price * 1.001 } else { price }
    }

    /// What the lots are worth, by tier.
    pub(crate) fn worth(&self, problem: &Problem, lots: &[Lot]) -> Vec<Worth> {
        let mut tiers = vec![(0, 0); self.tiers];
        for lot in lots {
            let worth = &mut tiers[self.tier(problem, lot.class)];
            worth.0 += u128::from(self.value(lot.class)) * u128::from(lot.count);
            worth.1 += lot.count as usize;
        }
        tiers
    }
}

fn first_level(criterion: usize) -> u64 {
    (criterion as u64) << 40
}

fn values(cluster: &Cluster, problem: &Problem, maximize: &Maximize) -> Vec<u64> {
    let shapes = problem.classes.iter().map(|class| &cluster[class.shape]);
    match maximize {
        Maximize::Gpu => {
            let gpus = Gpus::of(cluster);
            problem.classes.iter().map(|class| gpus.asked(class.shape)).collect()
        }
        Maximize::Resource(name) if &**name != Amounts::PODS => {
            shapes.map(|shape| shape.requests.get(name)).collect()
        }
        _ => Vec::new(),
    }
}
