//! Seeded Kubernetes clusters, as the `v1` List that kubectl prints.

mod batch;
mod list;
mod objects;
mod services;
mod single_rule;

use std::io::{self, Write};

use fastrand::Rng;
use stowage_solver::model::Cluster;

pub use batch::Burst;
pub use services::Services;
pub use single_rule::{Rule, SingleRule};

use crate::Error;
use crate::error::Limit;
use batch::scenarios;
use list::List;

#[derive(Clone, Debug, PartialEq)]
pub enum Scenario {
    /// Mixed node pools, a few running pods, and many small pending ones.
    Burst(Burst),
    /// Equal nodes, and pods that fill exactly four fifths of them, which is therefore the optimum.
    Planted,
    /// Partly taken 8-GPU nodes, and YuniKorn gangs that ask for more than is free.
    Gangs,
    /// A running cluster that is less than half full, with disruption budgets and pinned pods.
    Fragmented,
    /// Running and pending pods that all lean on one rule.
    SingleRule(SingleRule),
    /// Long-running services, most of them with rules that keep their replicas apart.
    Services(Services),
}

/// A cluster to generate.
#[derive(Clone, Debug)]
pub struct Synthetic {
    scenario: Scenario,
    nodes: usize,
    seed: u64,
}

impl Synthetic {
    pub fn generate(scenario: &Scenario, nodes: usize, seed: u64) -> Result<Self, Error> {
        if Limit::NODES.check(nodes as u64)? == 0 {
            return Err(Error::new("there must be at least one node"));
        }
        match scenario {
            Scenario::Burst(burst) => burst.check()?,
            Scenario::SingleRule(single) => single.check(nodes)?,
            Scenario::Services(services) => services.check(nodes)?,
            Scenario::Planted | Scenario::Gangs | Scenario::Fragmented => {}
        }
        Ok(Self { scenario: scenario.clone(), nodes, seed })
    }

    /// Writes one object to a line or, if `full`, what kubectl would print: indented, and with the
    /// environment, probes and volumes that real pods carry and placement skips.
    pub fn write_json(&self, out: &mut dyn Write, full: bool) -> io::Result<()> {
        let (nodes, rng, mut list) = (self.nodes, &mut Rng::with_seed(self.seed), List::start(out, full)?);
        match &self.scenario {
            Scenario::Burst(burst) => burst.generate(nodes, rng).write(&mut list),
            Scenario::Planted => scenarios::planted(nodes, rng).write(&mut list),
            Scenario::Gangs => scenarios::gangs(nodes, rng).write(&mut list),
            Scenario::Fragmented => scenarios::fragmented(nodes, rng).write(&mut list),
            Scenario::SingleRule(single) => single.write(nodes, rng, &mut list),
            Scenario::Services(services) => services.write(nodes, rng, &mut list),
        }?;
        list.end()
    }

    /// What [`Synthetic::write_json`] writes, read as any other input is.
    pub fn to_cluster(&self) -> Result<Cluster, Error> {
        let (mut json, mut reader) = (Vec::new(), stowage_ingest::Reader::default());
        self.write_json(&mut json, false).map_err(|error| Error::new(error.to_string()))?;
        reader.read("", &json[..])?;
        Ok(reader.finish()?)
    }
}
