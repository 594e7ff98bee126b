//! The distributions that the generators draw from.

use std::ops::Range;

use fastrand::Rng;

pub(crate) trait Draw {
    fn between(&mut self, low: f64, high: f64) -> f64;

    /// Every order of magnitude is equally likely.
    fn log_between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.between(0.0, 1.0))
    }

    /// `base` times a log-uniform factor, as a whole number of steps, and at least one.
    fn log_multiple(&mut self, base: f64, (low, high): (f64, f64), step: u64) -> u64 {
        ((base * self.log_between(low, high) / step as f64).round() as u64).max(1) * step
    }

    /// A few different numbers, or all if there are no more, in a random order.
    fn sample(&mut self, from: Range<usize>, count: usize) -> Vec<usize> {
        let mut chosen = Vec::new();
        while chosen.len() < count.min(from.len()) {
            let drawn = from.start + self.between(0.0, from.len() as f64) as usize;
            if !chosen.contains(&drawn) {
                chosen.push(drawn);
            }
        }
        chosen
    }

    fn normal(&mut self, mean: f64, deviation: f64) -> f64 {
        let radius = (-2.0 * (1.0 - self.between(0.0, 1.0)).ln()).sqrt();
        mean + deviation * radius * self.between(0.0, std::f64::consts::TAU).cos()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.between(0.0, 1.0) < probability
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.between(0.0, N as f64) as usize]
    }
}

impl Draw for Rng {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.f64()
    }
}
