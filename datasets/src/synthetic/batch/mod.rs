//! Clusters of node pools, whose pods have few rules.

mod burst;
mod objects;
pub(super) mod scenarios;

use fastrand::Rng;

pub use burst::Burst;

pub(super) struct Pools {
    nodes: Vec<&'static Pool>,
    apps: Vec<App>,
}

impl Pools {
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

const POOL: &str = "example.com/pool";
const OPT_OUT: &str = "karpenter.sh/do-not-disrupt";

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
