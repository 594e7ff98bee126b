//! The distributions that the generators draw from.

use fastrand::Rng;

pub(crate) trait Draw {
    fn between(&mut self, low: f64, high: f64) -> f64;

    /// Every order of magnitude is equally likely.
    fn log_between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.between(0.0, 1.0))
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
