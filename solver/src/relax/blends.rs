//! Derived dimensions that let a relaxation see the shape of pods, and not only their sum.
//!
//! For any ratio `r`, `min(r * cpu, memory)` summed over a node's pods is at most the same of the
//! node. So it can be counted like a resource, and it runs out when lopsided nodes get too few pods
//! that lean their way. With the nodes' own ratios this gives the full fluid LP of two resources.

use smallvec::SmallVec;

/// The two dimensions that are blended: the first after pod slots, which are CPU and memory.
const PAIR: [usize; 2] = [1, 2];
const MOST_RATIOS: usize = 4;
const SAMPLE: usize = 509;

pub(crate) type Amounts = SmallVec<[f64; 10]>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Blends(SmallVec<[f64; MOST_RATIOS]>);

impl Blends {
    /// Takes the commonest ratios of a sample of the nodes, or none if all are alike.
    pub(crate) fn new(nodes: usize, dims: usize, room: impl Fn(usize, usize) -> f64) -> Self {
        let sample = (0..nodes.min(SAMPLE))
            .filter(|_| dims > PAIR[1])
            .map(|at| if nodes > SAMPLE { at * 7919 % nodes } else { at });
        let mut ratios: Vec<(usize, f64)> = Vec::new();
        for ratio in sample
            .map(|node| room(node, PAIR[1]) / room(node, PAIR[0]))
            .filter(|ratio| ratio.is_normal() && *ratio > 0.0)
        {
            match ratios.iter_mut().find(|known| (known.1 / ratio - 1.0).abs() < 0.1) {
                Some(known) => known.0 += 1,
                None => ratios.push((1, ratio)),
            }
        }
        ratios.sort_by_key(|known| std::cmp::Reverse(known.0));
        Self(ratios.iter().filter(|_| ratios.len() > 1).take(MOST_RATIOS).map(|known| known.1).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds some times the amounts, and after them their blends, to the sums.
    #[inline]
    pub(crate) fn add(&self, sums: &mut [f64], amount: impl Fn(usize) -> f64, times: f64) {
        let (plain, blended) = sums.split_at_mut(sums.len() - self.0.len());
        plain.iter_mut().enumerate().for_each(|(dim, sum)| *sum += amount(dim) * times);
        for (sum, ratio) in blended.iter_mut().zip(&self.0) {
            *sum += (amount(PAIR[0]) * ratio).min(amount(PAIR[1])) * times;
        }
    }

    /// The amounts of so many dimensions, followed by their blends.
    #[inline]
    pub(crate) fn of(&self, dims: usize, amount: impl Fn(usize) -> f64) -> Amounts {
        let mut amounts = smallvec::smallvec![0.0; dims + self.0.len()];
        self.add(&mut amounts, amount, 1.0);
        amounts
    }
}
