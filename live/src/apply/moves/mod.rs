//! Evictions and moves, wave by wave.
//!
//! A wave is taken in rounds, each with one replica of a service at most. A round's pods get their
//! [`clearance`], [`launch`] starts their replacements and steers them, and [`landing`] sees those
//! ready. The next round begins only then.

mod clearance;
mod landing;
mod launch;
mod policy;
pub(super) mod release;
mod service;

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use stowage_solver::model::Text;

pub(super) use self::landing::Flight;
pub(super) use self::policy::Policy;
use super::{Action, Application, Halt, Step, positions};
use crate::pod::LivePod;

impl Application<'_> {
    pub(super) fn take_moves(&mut self) -> Result<(), Halt> {
        let is_ahead = |step: &Step| !step.is_binding() && step.is_ahead();
        // An earlier run evicted these.
        for at in positions(&self.steps, |step| !step.is_binding() && step.is_open() && step.evicted) {
            self.flights.push(Flight::resumed(at, self.steps[at].live_pod(&self.view.store).cloned()));
        }
        self.await_readiness()?;
        if self.steps.iter().any(is_ahead) {
            let (api, runtime) = (&self.connection.api, &self.connection.runtime);
            self.policy =
                self.options.own_pod.as_ref().and_then(|pod| runtime.block_on(Policy::find(api, pod)));
            if self.policy.is_some() {
                self.voice.note("the admission policy is in force, and steers the replacements");
            }
            // Asking for all at the start keeps a node that cannot be freed from being half emptied.
            self.clear_for_departure(&positions(&self.steps, is_ahead))?;
            self.spare_kept_nodes();
        }
        if self.steps.iter().any(is_ahead) {
            self.close_nodes()?;
        }
        let waves: BTreeSet<u32> =
            self.steps.iter().filter(|step| is_ahead(step)).map(|step| step.wave).collect();
        for wave in waves {
            while self.steps.iter().any(|step| is_ahead(step) && step.wave == wave) {
                self.take_round(wave)?;
            }
        }
        self.await_departures()
    }

    fn take_round(&mut self, wave: u32) -> Result<(), Halt> {
        self.await_departures()?;
        self.drop_pointless_steps()?;
        let mut round =
            positions(&self.steps, |step| !step.is_binding() && step.is_ahead() && step.wave == wave);
        let mut services = FxHashSet::default();
        round.retain(|&at| {
            self.steps[at].live_pod(&self.view.store).is_none_or(|pod| self.is_first(at, pod, &mut services))
        });
        if round.is_empty() {
            return Ok(());
        }
        let mut departures = self.clear_for_departure(&round)?;
        if departures.len() < round.len() {
            self.drop_pointless_steps()?;
        }
        // A pod may have become a ready replica while it was being cleared.
        services.clear();
        departures.retain(|it| self.steps[it.at].is_ahead() && self.is_first(it.at, &it.pod, &mut services));
        if let Some((first, others)) = departures.split_first() {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            self.voice.note(&format!("wave {wave}: starting on {}{more}", first.pod.name()));
        }
        self.launch(departures)?;
        self.await_readiness()
    }

    /// Whether the step takes no second replica from any of the `services`, which it joins.
    fn is_first(&self, at: usize, pod: &LivePod, services: &mut FxHashSet<Option<Text>>) -> bool {
        self.steps[at].action == Action::Evict
            || !clearance::is_replica(pod)
            || services.insert(pod.owner.clone())
    }

    /// Skips the steps that can no longer free their node or let a pod in.
    fn drop_pointless_steps(&mut self) -> Result<(), Halt> {
        self.spare_kept_nodes();
        if self.steps.iter().any(|step| step.is_binding() && step.is_open()) {
            let placements = self.review(true)?;
            self.hold_room(&placements)?;
        }
        Ok(())
    }

    fn await_departures(&mut self) -> Result<(), Halt> {
        if !self.steps.iter().any(|step| step.evicted) {
            return Ok(());
        }
        self.wait_for("the evicted pods to leave", |steps, store| {
            !steps.iter().any(|step| step.is_leaving(store))
        })
    }
}
