//! The ILP's allowance of work, which the clock or the user may cut short.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// A unit of work takes about a nanosecond.
pub(crate) struct Meter<'a> {
    left: u64,
    until_next_look: u64,
    deadline: Option<Instant>,
    interrupt: Option<&'a AtomicBool>,
}

impl<'a> Meter<'a> {
    const BETWEEN_LOOKS: u64 = 200_000;

    pub(crate) fn new(work: u64, deadline: Option<Instant>, interrupt: Option<&'a AtomicBool>) -> Self {
        Self { left: work, until_next_look: 0, deadline, interrupt }
    }

    pub(super) fn left(&self) -> u64 {
        self.left
    }

    pub(super) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// How much has gone of the work and time that were left `earlier`, whichever is more.
    pub(super) fn share_spent_since(&self, earlier: &(u64, Option<Duration>)) -> f64 {
        let by_time = self.time_left().zip(earlier.1).map_or(1.0, |(now, then)| now.div_duration_f64(then));
        1.0 - by_time.min(self.left as f64 / earlier.0 as f64)
    }

    /// A meter of its own with the same reasons to stop early.
    pub(super) fn with_work(&self, work: u64) -> Self {
        Self::new(work, self.deadline, self.interrupt)
    }

    /// Runs a task on one of `parts` equal shares of the work and time that are left.
    pub(super) fn share<T>(&mut self, parts: u32, task: impl FnOnce(&mut Self) -> T) -> T {
        let work = self.left / u64::from(parts);
        let deadline = self.time_left().map(|time| Instant::now() + time / parts);
        let mut share = Self::new(work, deadline, self.interrupt);
        let result = task(&mut share);
        self.spend(work - share.left);
        result
    }

    /// `None` once nothing is left.
    pub(super) fn spend(&mut self, work: u64) -> Option<()> {
        self.left = self.left.saturating_sub(work);
        self.until_next_look = self.until_next_look.saturating_sub(work);
        if self.until_next_look == 0 {
            let is_interrupted = self.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed));
            if is_interrupted || self.time_left().is_some_and(|time| time.is_zero()) {
                return None;
            }
            self.until_next_look = Self::BETWEEN_LOOKS;
        }
        (self.left > 0).then_some(())
    }
}
