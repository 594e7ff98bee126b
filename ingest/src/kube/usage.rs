//! Measurements: the metrics API, kubelet summaries, and the kubelet's eviction thresholds.

use stowage_solver::model::{Amounts, Text};

use super::context::amounts;
use super::{Body, Context};
use crate::json::{Keep, Value, keep};
use crate::quantity;

pub(super) const METRICS: Keep =
    keep! { timestamp, usage { cpu, memory }, containers { usage { cpu, memory } } };
const FILESYSTEM: Keep = keep! { availableBytes, capacityBytes };
pub(super) const SUMMARY: Keep = keep! {
    node {
        cpu { usageNanoCores, time }, memory { workingSetBytes, availableBytes, time },
        fs: FILESYSTEM, runtime { imageFs: FILESYSTEM },
    },
    pods { podRef, cpu { usageNanoCores }, memory { workingSetBytes }, "ephemeral-storage" { usedBytes } },
};
pub(super) const CONFIG: Keep = keep! { evictionHard, evictionSoft, mergeDefaultEvictionSettings };

pub(crate) struct Measured {
    pub(crate) usage: Amounts,
    pub(crate) time: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Filesystem {
    pub(crate) capacity: u64,
    pub(crate) available: u64,
}

pub(crate) struct Summary {
    pub(crate) node: Measured,
    pub(crate) available_memory: Option<u64>,
    pub(crate) root: Option<Filesystem>,
    pub(crate) images: Option<Filesystem>,
    /// Namespace, name, uid and use.
    pub(crate) pods: Vec<(Text, Text, Option<Text>, Amounts)>,
}

/// The free space under which the kubelet acts: the larger of a size and a share of the disk.
#[derive(Clone, Copy, Default)]
pub(crate) struct Threshold {
    bytes: u64,
    millionths: u64,
}

impl Threshold {
    const fn percent(percent: u64) -> Self {
        Self { bytes: 0, millionths: percent * 10_000 }
    }

    pub(crate) fn of(self, capacity: u64) -> u64 {
        self.bytes.max((u128::from(capacity) * u128::from(self.millionths)).div_ceil(1_000_000) as u64)
    }

    pub(crate) fn stricter(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), millionths: self.millionths.max(other.millionths) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    pub(crate) root: Threshold,
    pub(crate) images: Threshold,
}

impl Thresholds {
    pub(crate) const DEFAULT: Self = Self { root: Threshold::percent(10), images: Threshold::percent(15) };
}

pub(super) fn node_metrics(object: Value, _: &mut Context) -> Body {
    Body::NodeUsage(Box::new(Measured {
        usage: amounts(object.get("usage")),
        time: object.get("timestamp").time(),
    }))
}

pub(super) fn pod_metrics(object: Value, _: &mut Context) -> Body {
    let mut usage = Amounts::default();
    object.get("containers").items().for_each(|container| usage.add(&amounts(container.get("usage"))));
    Body::PodUsage(Box::new(Measured { usage, time: object.get("timestamp").time() }))
}

pub(super) fn summary(object: Value, context: &mut Context) -> Body {
    let used = |stats: Value| {
        let number = |path| stats.path(path).int::<u64>().unwrap_or(0);
        Amounts::from([
            (Amounts::CPU, number("cpu.usageNanoCores").div_ceil(1_000_000)),
            (Amounts::MEMORY, number("memory.workingSetBytes")),
            (Amounts::STORAGE, number("ephemeral-storage.usedBytes")),
        ])
    };
    let filesystem = |stats: Value| {
        let [capacity, available] =
            ["capacityBytes", "availableBytes"].map(|key| stats.get(key).int::<u64>());
        let capacity = capacity.filter(|&bytes| bytes > 0)?.min(Amounts::MAX);
        Some(Filesystem { capacity, available: available?.min(capacity) })
    };
    let pod = |stats: Value| {
        let pod = stats.get("podRef");
        (
            context.text(pod.get("namespace")),
            context.text(pod.get("name")),
            context.some_text(pod.get("uid")),
            used(stats),
        )
    };
    let node = object.get("node");
    Body::Summary(Box::new(Summary {
        node: Measured { usage: used(node), time: node.path("memory.time").or(node.path("cpu.time")).time() },
        available_memory: node.path("memory.availableBytes").int(),
        root: filesystem(node.get("fs")),
        images: filesystem(node.path("runtime.imageFs")),
        pods: object.get("pods").items().map(pod).collect(),
    }))
}

pub(super) fn kubelet_config(config: Value, _: &mut Context) -> Body {
    let (hard, soft) = (config.get("evictionHard"), config.get("evictionSoft"));
    let keeps_defaults = !hard.is_set() || config.get("mergeDefaultEvictionSettings").is_true();
    let signal = |name, default| {
        let hard = threshold(hard.get(name)).or(keeps_defaults.then_some(default)).unwrap_or_default();
        // A soft threshold raises the pressure condition at once.
        hard.stricter(threshold(soft.get(name)).unwrap_or_default())
    };
    Body::KubeletConfig(Thresholds {
        root: signal("nodefs.available", Thresholds::DEFAULT.root),
        images: signal("imagefs.available", Thresholds::DEFAULT.images),
    })
}

fn threshold(value: Value) -> Option<Threshold> {
    value.parsed("a percentage or a quantity", |text| match text.strip_suffix('%').map(quantity::millis) {
        Some(Ok(100_000)) => Some(Threshold::default()),
        Some(Ok(millis @ ..100_000)) => Some(Threshold { bytes: 0, millionths: millis as u64 * 10 }),
        Some(_) => None,
        None => Some(Threshold { bytes: quantity::amount("", quantity::millis(text).ok()?), millionths: 0 }),
    })
}
