//! Single stages of the solver, for its benchmarks. Nothing here is promised.

use std::time::Instant;

use crate::budget::Budget;
use crate::forms::Scope;
use crate::goals::Goals;
use crate::model::Cluster;
use crate::pack::{self, Context};
use crate::problem::Problem;
use crate::state::State;
use crate::tables::kernel::{BLOCK, Columns};
use crate::{Error, Options};

/// A cluster compiled into classes and feasibility tables.
pub struct Tables<'a>(Problem, &'a Cluster);

impl<'a> Tables<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self, Error> {
        Ok(Self(Problem::new(cluster, Scope::of(&Options::default()))?, cluster))
    }

    /// Constructs a placement, and returns how many nodes it uses.
    pub fn pack(&self) -> usize {
        self.construct(|state| state.counters.used.count())
    }

    fn construct<T>(&self, finish: impl FnOnce(State) -> T) -> T {
        let (Self(problem, cluster), options) = (self, Options::default());
        let (goals, clock) =
            (Goals::of_plan(cluster, problem, &options), Budget::new(&options, Instant::now()));
        finish(pack::construct(
            &Context::new(cluster, problem, &goals),
            &State::new(cluster, problem),
            &clock,
        ))
    }

    /// The room before any pod is placed.
    pub fn room_at_start(&self) -> Room<'_> {
        Room { problem: &self.0, free: self.0.free_at_start.clone() }
    }

    /// The room that is left when every second pod of a packing has gone again.
    pub fn room_in_use(&self) -> Room<'_> {
        let free = self.construct(|mut state| {
            self.0.pending().iter().step_by(2).for_each(|&pod| drop(state.remove(pod)));
            state.counters.free
        });
        Room { problem: &self.0, free }
    }
}

/// What each node has free.
pub struct Room<'a> {
    problem: &'a Problem,
    free: Columns,
}

impl Room<'_> {
    /// Tests every pending class against every node, and returns a checksum of the answers.
    pub fn scan_vector(&self) -> u64 {
        self.scan(|block, needs| self.free.fitting(self.problem.level, block, needs))
    }

    /// The same with the kernel's scalar twin.
    pub fn scan_scalar(&self) -> u64 {
        self.scan(|block, needs| self.free.fitting_scalar(block, needs))
    }

    fn scan(&self, kernel: impl Fn(usize, &[(usize, i64)]) -> u64) -> u64 {
        let blocks = 0..self.problem.nodes.div_ceil(BLOCK);
        let scan_class =
            |needs: &[_]| blocks.clone().map(|block| kernel(block, needs)).fold(0, u64::wrapping_add);
        self.problem
            .pending_classes()
            .map(|class| scan_class(&self.problem.needs(class)))
            .fold(0, u64::wrapping_add)
    }
}
