//! Seeded Kubernetes clusters, as a [`Cluster`](stowage_solver::model::Cluster) or as kubectl's JSON.

mod burst;
mod cluster;
mod json;
mod scenarios;

use fastrand::Rng;

pub use burst::Burst;

use crate::Error;
use crate::error::Limit;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scenario {
    /// Mixed node pools, a few running pods, and many small pending ones.
    Burst(Burst),
    /// Equal nodes, and pods that fill exactly four fifths of them, which is therefore the optimum.
    Planted,
    /// Partly taken 8-GPU nodes, and YuniKorn gangs that ask for more than is free.
    Gangs,
    /// A running cluster that is less than half full, with disruption budgets and pinned pods.
    Fragmented,
}

/// A generated cluster.
#[derive(Clone, Debug, Default)]
pub struct Synthetic {
    nodes: Vec<&'static Pool>,
    apps: Vec<App>,
}

impl Synthetic {
    pub fn generate(scenario: &Scenario, nodes: usize, seed: u64) -> Result<Self, Error> {
        if Limit::NODES.check(nodes as u64)? == 0 {
            return Err(Error::new("there must be at least one node"));
        }
        let rng = &mut Rng::with_seed(seed);
        match scenario {
            Scenario::Burst(burst) => burst.generate(nodes, rng),
            Scenario::Planted => Ok(scenarios::planted(nodes, rng)),
            Scenario::Gangs => Ok(scenarios::gangs(nodes, rng)),
            Scenario::Fragmented => Ok(scenarios::fragmented(nodes, rng)),
        }
    }

    /// Nodes from the pools in turn, each running the DaemonSet's pod.
    fn with_daemons(pools: &[&'static Pool], nodes: usize) -> Self {
        let mut daemons =
            App::new("agent", Controller::DaemonSet, (0..nodes).map(|node| (DAEMON, Some(node))));
        daemons.tolerates_gpu_nodes = true;
        Self { nodes: pools.iter().copied().cycle().take(nodes).collect(), apps: vec![daemons] }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Size {
    millicores: u64,
    mib: u64,
    gpus: u64,
}

impl Size {
    const fn new(millicores: u64, mib: u64) -> Self {
        Self { millicores, mib, gpus: 0 }
    }

    fn scaled(self, cpu: f64, memory: f64) -> Self {
        let scale = |amount: u64, by: f64| ((amount as f64 * by).round() as u64).max(1);
        Self { millicores: scale(self.millicores, cpu), mib: scale(self.mib, memory), ..self }
    }

    /// CPU and memory around an even share for so many GPUs, so that they are sometimes what runs out.
    fn with_gpus(gpus: u64, rng: &mut Rng) -> Self {
        let (cores, gib) = (gpus * rng.u64(5..=14), gpus * rng.u64(24..=112));
        Self { millicores: cores.min(88) * 1000, mib: gib.min(720) << 10, gpus }
    }
}

#[derive(Debug)]
struct Pool {
    name: &'static str,
    size: Size,
    slots: u64,
}

const GENERAL: &Pool = &Pool { name: "general", size: Size::new(31_850, 124_000), slots: 110 };
const COMPUTE: &Pool = &Pool { name: "compute", size: Size::new(63_770, 122_000), slots: 110 };
const MEMORY: &Pool = &Pool { name: "memory", size: Size::new(31_850, 250_000), slots: 110 };
const SMALL: &Pool = &Pool { name: "small", size: Size::new(7_910, 29_000), slots: 29 };
const TRAINING: &Pool =
    &Pool { name: "gpu", size: Size { gpus: 8, ..Size::new(95_690, 750_000) }, slots: 110 };
const DAEMON: Size = Size::new(100, 128);
const NODE_STORAGE_GIB: u64 = 450;

const APP: &str = "app";
const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const POOL: &str = "example.com/pool";
const OPT_OUT: &str = "karpenter.sh/do-not-disrupt";
const IMAGE: &str = "example.com/work:1";
const ZONES: usize = 3;

fn node_name(node: usize) -> String {
    format!("node-{node:06}")
}

fn node_labels(node: usize, pool: &Pool) -> [(&'static str, String); 5] {
    let rack = node / 16;
    [
        (HOST, node_name(node)),
        (ZONE, format!("zone-{}", rack % ZONES)),
        (POOL, pool.name.to_owned()),
        ("example.com/rack", format!("rack-{rack:05}")),
        ("kubernetes.io/os", "linux".to_owned()),
    ]
}

/// The pods of one controller.
#[derive(Clone, Debug)]
struct App {
    name: String,
    controller: Controller,
    /// Each pod's size, and its node if it runs.
    pods: Vec<(Size, Option<usize>)>,
    rule: Rule,
    tolerates_gpu_nodes: bool,
}

impl App {
    fn new(
        name: impl Into<String>,
        controller: Controller,
        pods: impl IntoIterator<Item = (Size, Option<usize>)>,
    ) -> Self {
        let pods: Vec<_> = pods.into_iter().collect();
        let tolerates_gpu_nodes = pods.iter().any(|(size, _)| size.gpus > 0);
        Self { name: name.into(), controller, pods, rule: Rule::None, tolerates_gpu_nodes }
    }

    fn job(name: String, size: Size, pods: usize) -> Self {
        Self::new(name, Controller::Job, std::iter::repeat_n((size, None), pods))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Controller {
    None,
    DaemonSet,
    ReplicaSet,
    Job,
    /// A Job whose pods do not exist yet.
    NewJob,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rule {
    None,
    NodeSelector(&'static str, String),
    OnePerNode,
    EvenZones,
    Gang,
    OptOut,
    /// A disruption budget that lets so many pods go.
    Budget(usize),
}
