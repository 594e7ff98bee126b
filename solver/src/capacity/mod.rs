//! How many more copies of some pods fit.

mod copies;
mod limit;

use std::time::Instant;

use self::copies::Copies;
use crate::explain::{explain, require_pending};
use crate::model::{Cluster, PodId, Text};
use crate::{Availability, Effort, Error, Explanation, Options, Outcome, Rule, plan};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capacity {
    /// Whole copies for which a verified plan was found.
    pub fits: u64,
    /// No plan places more copies.
    pub bound: u64,
    /// What runs out first. `None` if counting stopped at [`Capacity::MOST_PODS`].
    pub limited_by: Option<Limit>,
    /// Why a pod of the next copy finds no node. Its pod ids are those of the original set.
    pub next: Explanation,
}

impl Capacity {
    /// Counting stops when the copies have this many pods.
    pub const MOST_PODS: u64 = 2_000_000;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    pub rule: Rule,
    /// For rules that count amounts.
    pub resource: Option<Text>,
}

/// Counts the copies of `set`, some pending pods of the cluster, that fit beside the running
/// pods. Other pending pods are left out. Each copy of a gang is a gang of its own.
pub fn capacity(cluster: &Cluster, set: &[PodId], options: &Options) -> Result<Capacity, Error> {
    cluster.validate()?;
    require_pending(cluster, set)?;
    if set.is_empty() {
        return Err(Error::Options("there is no pod to count copies of".into()));
    }
    let mut copies = Copies::new(cluster, set);
    let most = (Capacity::MOST_PODS / set.len() as u64).max(1);
    let bound = copies.bound(&options.guards)?;
    let quick = Options {
        effort: Effort::Fast,
        guards: options.guards.clone(),
        seed: options.seed,
        availability: Availability::Ignore,
        ..Options::default()
    };
    let mut search = Search { copies, fits: 0, bound, refused: None };
    search.bisect(most, &quick)?;
    if options.effort != Effort::Fast || options.time_limit.is_some() {
        search.extend(most, options)?;
    }
    if search.fits == most {
        return Ok(Capacity { fits: most, bound: search.bound, ..Capacity::default() });
    }
    search.conclude(set, &quick)
}

const FIRST_TRY: u64 = 16;
const GROWTH: u64 = 8;

struct Search {
    copies: Copies,
    fits: u64,
    bound: u64,
    /// The last number of copies that did not fit, with why.
    refused: Option<(u64, Explanation)>,
}

impl Search {
    /// Returns how many copies' worth of pods the plan places.
    fn try_count(&mut self, count: u64, options: &Options) -> Result<u64, Error> {
        let (cluster, size) = self.copies.cluster_with(count)?;
        let Outcome { plan, unplaced, bounds, .. } = plan(cluster, options)?;
        let placed = plan.bindings.len() as u64 / size;
        match unplaced.into_iter().max_by_key(|group| group.pods.len()) {
            None => self.fits = self.fits.max(count),
            Some(group) => self.refused = Some((count, group.explanation)),
        }
        if (bounds.placed as u64) < count * size {
            self.bound = self.bound.min(bounds.placed as u64 / size);
        }
        if self.copies.is_single() {
            self.fits = self.fits.max(placed);
        }
        Ok(placed)
    }

    /// A plan that falls short shows roughly how many copies would fit, so that is tried next.
    fn bisect(&mut self, most: u64, options: &Options) -> Result<(), Error> {
        let mut highest = self.bound.min(most);
        // Rules that the bound does not see may allow far fewer, and small plans find that out cheaply.
        while self.fits.max(FIRST_TRY) * GROWTH < highest {
            let count = self.fits.max(FIRST_TRY) * GROWTH;
            if self.try_count(count, options)? < count {
                highest = if self.copies.is_single() { self.fits } else { (count - 1).min(self.bound) };
            }
        }
        let (mut count, mut is_guess) = (highest, false);
        while self.fits < highest {
            let placed = self.try_count(count, options)?;
            if placed < count {
                highest = if self.copies.is_single() { self.fits } else { (count - 1).min(self.bound) };
            }
            is_guess = !is_guess && placed < count;
            count = if is_guess { placed } else { (self.fits + highest).div_ceil(2) }
                .min(highest)
                .max(self.fits + 1);
        }
        Ok(())
    }

    /// Tries for more at the effort that was asked for, in steps that grow while they succeed.
    fn extend(&mut self, most: u64, options: &Options) -> Result<(), Error> {
        let (started, mut step) = (Instant::now(), 1);

        while self.fits < self.bound.min(most) && !options.is_interrupted() {
            let left = options.time_limit.map(|limit| limit.saturating_sub(started.elapsed()));
            if left.is_some_and(|left| left.is_zero()) {
                break;
            }
            // A plan that places everything would spend all its time on using fewer nodes.
            let options = Options {
                time_limit: left.map(|left| left / 4),
                availability: Availability::Ignore,
                ..options.clone()
            };
            let count = (self.fits + step).min(self.bound).min(most);
            match (self.try_count(count, &options)? == count, step) {
                (true, _) => step *= 2,
                (false, 1) => break,
                (false, _) => step = 1,
            }
        }
        Ok(())
    }

    fn conclude(mut self, set: &[PodId], quick: &Options) -> Result<Capacity, Error> {
        let mut next = loop {
            match self.refused.take() {
                Some((count, next)) if count == self.fits + 1 => break next,
                _ => self.try_count(self.fits + 1, quick)?,
            };
        };
        let blocked = next.gang.as_ref().and_then(|gang| gang.next).unwrap_or(next.pod);
        let first = self.copies.in_first_copy(blocked);
        let before = explain(self.copies.cluster_with(1)?.0, &[first], &quick.guards)?;
        let limited_by = limit::find(&next, before.first().map_or(&[], |it| &it.explanation.refusals));
        self.copies.restore_ids(&mut next, set);
        Ok(Capacity { fits: self.fits, bound: self.bound.max(self.fits), limited_by: Some(limited_by), next })
    }
}
