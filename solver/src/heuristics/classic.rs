//! The heuristics of the literature, and kube-scheduler's two ways to score resources.

use std::str::FromStr;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::fgd_baselines::{self, Policy};
use super::{Heuristic, Packing, fgd};
use crate::Error;
use crate::model::{Amounts, NodeId, PodId};

/// The decreasing forms sort pods by the L2 norm of their size, with each resource weighted by the
/// demand for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Classic {
    /// The first used node with room, else a new one.
    FirstFit,
    /// The used node that is left fullest.
    BestFit,
    /// The used node that is left emptiest.
    WorstFit,
    FirstFitDecreasing,
    BestFitDecreasing,
    WorstFitDecreasing,
    /// Fills node after node, always with the pod whose size has the largest product with the room.
    DotProduct,
    /// Likewise, with the pod whose size is nearest to the room.
    L2Norm,
    /// Of all nodes, the one left with the lowest mean share of CPU and memory taken.
    LeastAllocated,
    /// Of all nodes, the one left with the highest mean share of CPU, memory and GPUs taken.
    MostAllocated,
    /// Fragmentation gradient descent (Weng et al., 2023), for shared GPUs.
    Fgd,
    /// That paper's baselines, which see CPU and GPUs alone and score all nodes.
    FgdRandom,
    FgdDotProduct,
    FgdGpuClustering,
    FgdGpuPacking,
    FgdBestFit,
}

const NAMES: [(Classic, &str, &str); 16] = [
    (Classic::FirstFit, "first-fit", "ff"),
    (Classic::BestFit, "best-fit", "bf"),
    (Classic::WorstFit, "worst-fit", "wf"),
    (Classic::FirstFitDecreasing, "first-fit-decreasing", "ffd"),
    (Classic::BestFitDecreasing, "best-fit-decreasing", "bfd"),
    (Classic::WorstFitDecreasing, "worst-fit-decreasing", "wfd"),
    (Classic::DotProduct, "dot-product", "dot"),
    (Classic::L2Norm, "l2-norm", "l2"),
    (Classic::LeastAllocated, "least-allocated", "leastallocated"),
    (Classic::MostAllocated, "most-allocated", "mostallocated"),
    (Classic::Fgd, "fgd", "fgd"),
    (Classic::FgdRandom, "fgd-random", "fgd-random"),
    (Classic::FgdDotProduct, "fgd-dot-product", "fgd-dotprod"),
    (Classic::FgdGpuClustering, "fgd-gpu-clustering", "fgd-gpuclustering"),
    (Classic::FgdGpuPacking, "fgd-gpu-packing", "fgd-gpupacking"),
    (Classic::FgdBestFit, "fgd-best-fit", "fgd-bestfit"),
];

impl Classic {
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(classic, ..)| classic)
    }

    /// Whether it places each pod in turn, without choosing among those that come later.
    pub fn is_online(self) -> bool {
        use Classic::*;
        !matches!(self, FirstFitDecreasing | BestFitDecreasing | WorstFitDecreasing | DotProduct | L2Norm)
    }

    /// Such as `first-fit-decreasing`. Parsing also takes the usual short forms, such as `ffd`.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }
}

impl FromStr for Classic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.to_lowercase().replace('_', "-");
        let found = NAMES.into_iter().find(|&(_, long, short)| name == long || name == short);
        found.map(|found| found.0).ok_or_else(|| Error::Options(format!("there is no heuristic {text:?}")))
    }
}

impl Heuristic for Classic {
    fn pack(&mut self, pods: &[PodId], packing: &mut Packing) {
        let weights = Weights::new(pods, packing);
        let mut pods = pods.to_vec();
        if matches!(self, Self::FirstFitDecreasing | Self::BestFitDecreasing | Self::WorstFitDecreasing) {
            let norm = |pod: PodId| weights.sum(packing.size(pod), packing.size(pod), |size, _| size * size);
            pods.sort_by_cached_key(|&pod| std::cmp::Reverse(norm(pod).to_bits()));
        }
        match self {
            Self::FirstFit | Self::FirstFitDecreasing => one_by_one(&pods, packing, |packing, pod| {
                packing.used_nodes_for(pod).chain(packing.unused_nodes_for(pod)).next()
            }),
            Self::BestFit | Self::BestFitDecreasing => any_fit(&pods, packing, &weights, -1.0),
            Self::WorstFit | Self::WorstFitDecreasing => any_fit(&pods, packing, &weights, 1.0),
            Self::DotProduct => node_by_node(&pods, packing, weights, |size, room| size * room),
            Self::L2Norm => node_by_node(&pods, packing, weights, |size, room| -(room - size).powi(2)),
            Self::LeastAllocated => by_allocation(&pods, packing, &[Amounts::CPU, Amounts::MEMORY], -1.0),
            Self::MostAllocated => {
                by_allocation(&pods, packing, &[Amounts::CPU, Amounts::MEMORY, Amounts::GPU], 1.0)
            }
            Self::Fgd => fgd::pack(&pods, packing),
            Self::FgdRandom => fgd_baselines::pack(Policy::Random, &pods, packing),
            Self::FgdDotProduct => fgd_baselines::pack(Policy::DotProduct, &pods, packing),
            Self::FgdGpuClustering => fgd_baselines::pack(Policy::GpuClustering, &pods, packing),
            Self::FgdGpuPacking => fgd_baselines::pack(Policy::GpuPacking, &pods, packing),
            Self::FgdBestFit => fgd_baselines::pack(Policy::BestFit, &pods, packing),
        }
    }
}

/// Makes resources comparable: amounts count as shares of the largest node, weighted by demand.
struct Weights {
    units: Vec<f64>,
    demands: Vec<f64>,
}

impl Weights {
    fn new(pods: &[PodId], packing: &Packing) -> Self {
        let largest =
            |dim: usize| all_nodes(packing).map(|node| packing.capacity(node)[dim]).fold(1, u64::max);
        let units: Vec<f64> = (0..packing.resources().len()).map(|dim| 1.0 / largest(dim) as f64).collect();
        let mut weights = Self { demands: vec![0.0; units.len()], units };
        pods.iter().for_each(|&pod| weights.count(packing.size(pod), 1.0));
        weights
    }

    fn count(&mut self, size: &[u64], times: f64) {
        for ((demand, unit), &amount) in self.demands.iter_mut().zip(&self.units).zip(size) {
            *demand += amount as f64 * unit * times;
        }
    }

    fn sum(&self, size: &[u64], room: &[u64], term: impl Fn(f64, f64) -> f64) -> f64 {
        let dims = self.demands.iter().zip(&self.units).zip(size.iter().zip(room));
        dims.map(|((demand, unit), (&size, &room))| demand * term(size as f64 * unit, room as f64 * unit))
            .sum()
    }
}

fn all_nodes(packing: &Packing) -> impl Iterator<Item = NodeId> + use<> {
    (0..packing.cluster().nodes.len()).map(NodeId::new)
}

/// The first of the highest.
pub(super) fn best<T>(scored: impl Iterator<Item = (f64, T)>) -> Option<T> {
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, choice)| choice)
}

fn one_by_one(pods: &[PodId], packing: &mut Packing, choose: impl Fn(&Packing, PodId) -> Option<NodeId>) {
    for &pod in pods {
        if packing.is_interrupted() {
            return;
        }
        if let Some(node) = choose(packing, pod) {
            packing.place(pod, node);
        }
    }
}

fn any_fit(pods: &[PodId], packing: &mut Packing, weights: &Weights, sign: f64) {
    one_by_one(pods, packing, |packing, pod| {
        let left =
            |node| weights.sum(packing.size(pod), packing.room(node), |size, room| (room - size).powi(2));
        let used = best(packing.used_nodes_for(pod).map(|node| (sign * left(node), node)));
        used.or_else(|| packing.unused_nodes_for(pod).next())
    });
}

/// A benchmark has none of the scheduler's resources, so there all count.
fn by_allocation(pods: &[PodId], packing: &mut Packing, resources: &[&str], sign: f64) {
    let named = packing.resources().enumerate().filter(|(_, name)| resources.contains(name));
    let mut dims: Vec<usize> = named.map(|(dim, _)| dim).collect();
    if dims.is_empty() {
        dims.extend(0..packing.resources().len());
    }
    one_by_one(pods, packing, |packing, pod| {
        let allocation = |node| {
            let (size, room, capacity) = (packing.size(pod), packing.room(node), packing.capacity(node));
            let present = dims.iter().filter(|&&dim| capacity[dim] > 0);
            let taken = present
                .clone()
                .map(|&dim| 1.0 - room[dim].saturating_sub(size[dim]) as f64 / capacity[dim] as f64);
            taken.sum::<f64>() / present.count().max(1) as f64
        };
        let nodes = packing.used_nodes_for(pod).chain(packing.unused_nodes_for(pod));
        best(nodes.map(|node| (sign * allocation(node), node)))
    });
}

/// The weights follow the pods that still wait.
fn node_by_node(pods: &[PodId], packing: &mut Packing, mut weights: Weights, term: impl Fn(f64, f64) -> f64) {
    let mut by_shape = IndexMap::<_, Vec<PodId>, FxBuildHasher>::default();
    pods.iter().for_each(|&pod| by_shape.entry(packing.cluster()[pod].shape).or_default().push(pod));
    let mut queues: Vec<&[PodId]> = by_shape.values().map(Vec::as_slice).collect();
    let (used, unused): (Vec<_>, Vec<_>) = all_nodes(packing).partition(|&node| packing.is_used(node));
    for node in used.into_iter().chain(unused) {
        while !packing.is_interrupted() {
            let room = packing.room(node);
            let heads = queues.iter().enumerate().map(|(at, queue)| (at, packing.size(queue[0])));
            let roomy = heads.filter(|(_, size)| size.iter().zip(room).all(|(size, room)| size <= room));
            let mut leader = (f64::NEG_INFINITY, None);
            for (at, size) in roomy {
                let score = weights.sum(size, room, &term);
                if score > leader.0 && packing.fits(queues[at][0], node) {
                    leader = (score, Some(at));
                }
            }
            let Some(at) = leader.1 else { break };
            weights.count(packing.size(queues[at][0]), -1.0);
            packing.place(queues[at][0], node);
            queues[at] = &queues[at][1..];
            if queues[at].is_empty() {
                queues.remove(at);
            }
        }
    }
}
