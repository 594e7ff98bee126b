//! When to stop, and how long it took.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::options::Options;

/// How much work passes between two looks at the clock.
const CLOCK_INTERVAL: u64 = 20_000;

/// An allowance of work, in units of roughly a nanosecond, that a deadline or an interrupt cuts short.
#[derive(Clone, Debug)]
pub(crate) struct Budget<'a> {
    left: u64,
    until_clock: u64,
    started: Instant,
    deadline: Option<Instant>,
    interrupt: Option<&'a AtomicBool>,
}

impl<'a> Budget<'a> {
    /// No limit on work. The time limit runs from `started`.
    pub(crate) fn new(options: &'a Options, started: Instant) -> Self {
        let deadline = options.time_limit.and_then(|limit| started.checked_add(limit));
        Self { left: u64::MAX, until_clock: 0, started, deadline, interrupt: options.interrupt.as_deref() }
    }

    /// A separate allowance under the same deadline.
    pub(crate) fn with_work(&self, work: u64) -> Self {
        Self { left: work, ..*self }
    }

    /// The same, but it does so much work before it first looks at the clock.
    pub(crate) fn with_grace(&self, work: u64) -> Self {
        Self { until_clock: work, ..*self }
    }

    /// The same, but it ends once this share of the time that is left has passed.
    pub(crate) fn with_time_share(&self, share: f64) -> Self {
        let now = Instant::now();
        let deadline = self.deadline.map(|end| now + end.saturating_duration_since(now).mul_f64(share));
        Self { deadline, started: now, until_clock: 0, ..*self }
    }

    /// How much has gone of the work or of the time that `start` had, whichever is more.
    pub(crate) fn share_spent_since(&self, start: &Self) -> f64 {
        let by_time = self.deadline.map_or(0.0, |end| {
            start.started.elapsed().div_duration_f64(end.saturating_duration_since(start.started))
        });
        by_time.max(1.0 - self.left as f64 / start.left as f64).min(1.0)
    }

    /// Runs a task on one of `parts` equal shares of the work and time that are left.
    pub(crate) fn share<T>(&mut self, parts: u32, task: impl FnOnce(&mut Self) -> T) -> T {
        let work = self.left / u64::from(parts);
        let mut share = self.with_time_share(1.0 / f64::from(parts)).with_work(work);
        let result = task(&mut share);
        self.spend(work - share.left);
        result
    }

    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|end| end.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn left(&self) -> u64 {
        self.left
    }

    /// Returns whether there is more to spend.
    #[inline]
    pub(crate) fn spend(&mut self, work: u64) -> bool {
        self.left = self.left.saturating_sub(work);
        self.until_clock = self.until_clock.saturating_sub(work);
        if self.until_clock == 0 {
            self.until_clock = CLOCK_INTERVAL;
            self.left = if self.is_cut_short() { 0 } else { self.left };
        }
        self.left > 0
    }

    /// [`Self::spend`], for callers that stop by `?`.
    pub(crate) fn charge(&mut self, work: u64) -> Option<()> {
        self.spend(work).then_some(())
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed))
            || self.deadline.is_some_and(|end| Instant::now() >= end)
    }
}

/// Times one phase after another.
pub(crate) struct Stopwatch(Instant);

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn lap(&mut self) -> Duration {
        let previous = std::mem::replace(&mut self.0, Instant::now());
        self.0 - previous
    }
}
