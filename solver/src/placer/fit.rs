//! How well a node suits a pod. Lower is better.

use smallvec::SmallVec;

use crate::forms::cards::MILLION;
use crate::goals::Goals;
use crate::gpus::Gpus;
use crate::model::{CardRequest, CardShare};
use crate::problem::{ClassId, Problem};
use crate::state::Counters;
use crate::tables::kernel::Term;

/// What leaving a whole card's worth free beside a pod weighs.
pub(super) const CARD_SLACK: f32 = 2.0;

pub(super) type Terms = SmallVec<[Term; 6]>;

/// Amounts are measured in typical nodes, and count for less in dimensions that are far from running out.
#[derive(Clone)]
pub(super) struct Fit {
    /// Each dimension that counts, with its unit and its part in the direction of all demand.
    dims: SmallVec<[(usize, f32, f32); 6]>,
}

impl Fit {
    pub(super) fn new(problem: &Problem, pressure: &[f64]) -> Self {
        let highest = pressure.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let tightness = |dim: usize| (pressure[dim] / highest).max(0.0) as f32;
        let length = (0..pressure.len()).map(|dim| tightness(dim).powi(6)).sum::<f32>().sqrt();
        let dims = (0..pressure.len()).filter(|&dim| tightness(dim) > 0.1).map(|dim| {
            let sample = (0..problem.nodes)
                .step_by(problem.nodes / 256 + 1)
                .map(|node| problem.capacity.get(node, dim));
            let (count, sum) = sample
                .filter(|&it| it > 0)
                .fold((0.0, 0.0), |(count, sum), it| (count + 1.0, sum + it as f32));
            (dim, tightness(dim).powi(2) * count / f32::max(sum, 1.0), tightness(dim).powi(3) / length)
        });
        Self { dims: dims.collect() }
    }

    /// A linear measure of free amounts: low if they lean off the common direction the way the pod does, and if they are small.
    #[inline]
    pub(super) fn terms(&self, tightness: f32, amount: impl Fn(usize) -> f32) -> Terms {
        let (mut along, mut length) = (0.0, f32::MIN_POSITIVE);
        for &(dim, unit, mix) in &self.dims {
            let size = amount(dim) * unit;
            (along, length) = (along + size * mix, length + size * size);
        }
        let length = length.sqrt();
        let term = |&(dim, unit, mix): &(usize, f32, f32)| {
            let lean = (amount(dim) * unit - along * mix) / length;
            Term { dim, weight: unit * (tightness * mix - lean) }
        };
        self.dims.iter().map(term).collect()
    }
}

/// The scalar twin of the kernel's weighing.
#[inline]
pub(super) fn weigh(terms: &[Term], free: impl Fn(usize) -> i64) -> f32 {
    terms.iter().map(|term| free(term.dim).max(0) as f32 * term.weight).sum()
}

/// The price of opening the node, for what it offers. GPU nodes are kept for pods that use them.
pub(super) fn dearness(counters: &Counters, goals: &Goals, class: ClassId, node: usize) -> f32 {
    let problem = counters.problem;
    let asked = || problem.demand(class).iter().enumerate().filter(|&(_, &amount)| amount > 0);
    let copies = asked().map(|(dim, &amount)| counters.free.get(node, dim) as f32 / amount as f32);
    let per_pod = (goals.price(node) as f32 + 0.01) / copies.fold(f32::MAX, f32::min).max(1.0);
    let strands_gpus = Gpus::offered(&counters.cluster.nodes[node]) > 0
        && !asked().any(|(dim, _)| Gpus::are_counted_by(&problem.dims[dim].resource));
    0.2 * per_pod.ln() + if strands_gpus { 1.0 } else { 0.0 }
}

/// The class's first request for less than a whole card.
#[inline]
pub(super) fn fraction(problem: &Problem, class: ClassId) -> Option<&CardRequest> {
    problem.extras(class).cards.iter().find(|request| request.share != CardShare::Millionths(MILLION as u32))
}
