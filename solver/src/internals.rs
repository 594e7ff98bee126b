//! Single stages of the solver, for its benchmarks. Nothing here is promised.

use crate::aim::Aim;
use crate::model::Cluster;
use crate::pack::{self, Context};
use crate::problem::{Needs, Problem, Scope};
use crate::tables::kernel::BLOCK;
use crate::{Error, Guards, Options};

/// A cluster compiled into classes and feasibility tables.
pub struct Tables<'a>(Problem<'a>);

impl<'a> Tables<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self, Error> {
        Problem::new(cluster, &Guards::default(), Scope::Pending).map(Self)
    }

    /// Constructs a placement, and returns how many nodes it uses.
    pub fn pack(&self) -> usize {
        let aim = Aim::new(&self.0, &Options::default());
        pack::construct(&Context::new(&self.0, &aim)).0.books.nodes_used
    }

    /// Tests every pending class against every node, and returns a checksum of the answers.
    pub fn scan_vector(&self) -> u64 {
        self.scan(|block, needs| self.0.free_at_start.fitting(self.0.level, block, needs))
    }

    /// The same with the kernel's scalar twin.
    pub fn scan_scalar(&self) -> u64 {
        self.scan(|block, needs| self.0.free_at_start.fitting_scalar(block, needs))
    }

    fn scan(&self, kernel: impl Fn(usize, &Needs) -> u64) -> u64 {
        let blocks = 0..self.0.nodes().div_ceil(BLOCK);
        let scan_class = |needs| blocks.clone().map(|block| kernel(block, &needs)).fold(0, u64::wrapping_add);
        self.0.pending_classes().map(|class| scan_class(self.0.needs(class))).fold(0, u64::wrapping_add)
    }
}
