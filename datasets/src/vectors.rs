//! The standard classes of random vector packing instances.

use std::fmt;
use std::str::FromStr;

use fastrand::Rng;

use crate::error::Limit;
use crate::instance::Items;
use crate::random::Draw;
use crate::{Error, Instance};

/// A family of random instances, named as in `panigrahy-1`, `new-4` or `triplet-f`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VectorClass {
    name: &'static str,
    capacity: u64,
    sizes: Sizes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sizes {
    Uniform(u64, u64),
    /// Every second dimension follows the one before it.
    Correlated,
    Opposed,
    /// A base size times the number of balls, of twice as many as dimensions, that fall in each.
    BallsInBins,
    LargeInOneDimension,
    /// One size in ten has the second mean.
    Normal {
        means: [f64; 2],
        deviation: f64,
    },
    /// Three items fill a bin exactly, with no size under a quarter.
    FalkenauerTriplets,
    /// Likewise, but the third item is whatever two of a quarter to a half leave.
    CapraraTriplets,
}

const fn class(name: &'static str, capacity: u64, sizes: Sizes) -> VectorClass {
    VectorClass { name, capacity, sizes }
}

const fn normal(usual: f64, rare: f64, deviation: f64) -> Sizes {
    Sizes::Normal { means: [usual, rare], deviation }
}

impl VectorClass {
    pub const ALL: &[Self] = &[
        class("panigrahy-1", 1000, Sizes::Uniform(100, 400)),
        class("panigrahy-2", 1000, Sizes::Uniform(1, 1000)),
        class("panigrahy-3", 1000, Sizes::Uniform(200, 800)),
        class("panigrahy-4", 1000, Sizes::Uniform(50, 200)),
        class("panigrahy-5", 1000, Sizes::Uniform(25, 100)),
        class("panigrahy-6", 150, Sizes::Uniform(20, 100)),
        class("panigrahy-7", 150, Sizes::Correlated),
        class("panigrahy-8", 150, Sizes::Opposed),
        class("panigrahy-9", 100, Sizes::BallsInBins),
        class("new-1", 100, Sizes::LargeInOneDimension),
        class("new-2", 100, normal(20.0, 20.0, 10.0)),
        class("new-3", 100, normal(30.0, 30.0, 15.0)),
        class("new-4", 100, normal(30.0, 70.0, 15.0)),
        class("new-5", 100, normal(20.0, 80.0, 10.0)),
        class("new-6", 100, normal(15.0, 70.0, 10.0)),
        class("triplet-f", 100, Sizes::FalkenauerTriplets),
        class("triplet-c", 100, Sizes::CapraraTriplets),
    ];

    pub fn name(self) -> &'static str {
        self.name
    }

    /// The items come in random order. Triplet classes need a multiple of three.
    pub fn generate(self, items: usize, dimensions: usize, seed: u64) -> Result<Instance, Error> {
        Limit::ITEMS.check(items as u64)?;
        Limit::DIMENSIONS.check(dimensions as u64)?;
        Limit::SIZES.check((items * dimensions) as u64)?;
        if dimensions == 0 {
            return Err(Error::new("there must be at least one dimension"));
        }
        let mut rng = Rng::with_seed(seed);
        let mut sizes: Vec<Vec<u64>> = Vec::with_capacity(items);
        while sizes.len() < items {
            sizes.extend(self.draw(sizes.len(), dimensions, &mut rng));
        }
        if sizes.len() != items {
            return Err(Error::new(format!("{self} needs a multiple of 3 items, not {items}")));
        }
        rng.shuffle(&mut sizes);
        let items = sizes.into_iter().map(|size| Items::new(size, 1)).collect();
        Ok(Instance::with_unlimited_bins(vec![self.capacity; dimensions], items))
    }

    /// One item, three for a triplet, or none if the draw was too large.
    fn draw(self, serial: usize, dimensions: usize, rng: &mut Rng) -> Vec<Vec<u64>> {
        let each = 0..dimensions;
        let size: Vec<u64> = match self.sizes {
            Sizes::Uniform(low, high) => each.map(|_| rng.u64(low..=high)).collect(),
            Sizes::Correlated | Sizes::Opposed => {
                let pair = |_| {
                    let first = rng.u64(20..100);
                    let centre = if self.sizes == Sizes::Opposed { 120 - first } else { first };
                    [first, rng.u64(centre - 10..=centre + 10)]
                };
                each.flat_map(pair).take(dimensions).collect()
            }
            Sizes::BallsInBins => {
                let (base, mut size) = (rng.u64(10..=40), each.map(|_| rng.u64(0..=1)).collect::<Vec<_>>());
                (0..2 * dimensions).for_each(|_| size[rng.usize(..dimensions)] += base);
                size
            }
            Sizes::LargeInOneDimension => each
                .map(|at| if at == serial % dimensions { rng.u64(50..=100) } else { rng.u64(0..=25) })
                .collect(),
            Sizes::Normal { means, deviation } => {
                let size = |_| {
                    let mean = means[usize::from(rng.chance(0.1))];
                    let mut draws = std::iter::repeat_with(|| rng.normal(mean, deviation).round());
                    draws.find(|size| (0.0..=100.0).contains(size)).unwrap_or(mean) as u64
                };
                each.map(size).collect()
            }
            Sizes::FalkenauerTriplets | Sizes::CapraraTriplets => {
                let cuts: Vec<[u64; 3]> = each.map(|_| self.cut_in_three(rng)).collect();
                return (0..3).map(|part| cuts.iter().map(|cut| cut[part]).collect()).collect();
            }
        };
        if size.iter().all(|&size| size <= self.capacity) { vec![size] } else { Vec::new() }
    }

    fn cut_in_three(self, rng: &mut Rng) -> [u64; 3] {
        let (first, second) = if self.sizes == Sizes::FalkenauerTriplets {
            let first = rng.u64(38..=49);
            (first, rng.u64(25..=(100 - first) / 2))
        } else {
            (rng.u64(25..=50), rng.u64(25..=50))
        };
        [first, second, 100 - first - second]
    }
}

impl fmt::Display for VectorClass {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl FromStr for VectorClass {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|class| class.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::new(format!("there is no vector class {name:?}")))
    }
}
