//! Placing pods for as long as the Lease is held without a break.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::Text;

use super::Service;
use super::batch::Batch;
use super::refusals::{Refusal, Refusals};
use crate::api::Api;
use crate::place::{fetch, place_all};
use crate::pod::LivePod;
use crate::route::Route;
use crate::store::Store;
use crate::view::View;
use crate::{Error, Reason};

/// A burst that never pauses is cut after this many windows.
const LONGEST_GATHERING: u32 = 10;
/// Pods that did not fit are tried again no sooner than this after the cluster changes.
const RETRY: Duration = Duration::from_secs(1);
/// They are also tried this often without a change, since a refusal by admission may pass.
const IDLE_RETRY: Duration = Duration::from_secs(60);
/// While moves are under way, new pods are left this long to whoever moves them.
const HEAD_START: Duration = Duration::from_secs(2);
/// A write that got no answer may still take effect for this long.
const DOUBT: Duration = Duration::from_secs(10);
/// How often kinds that could not be read are tried again.
const NEW_READING: Duration = Duration::from_secs(600);

pub(super) struct Term<'a> {
    service: &'a Service<'a>,
    number: u64,
    /// Gives up on a write well before the Lease could pass to another replica.
    api: Api,
    view: View<'a>,
    /// When each waiting pod of ours was first seen, by uid.
    arrivals: FxHashMap<Text, Instant>,
    /// The first and the last arrival since the last batch.
    burst: Option<(Instant, Instant)>,
    changed: bool,
    earliest_retry: Instant,
    refusals: Refusals,
    /// Pods whose write got no answer. They keep their room until it is known what happened.
    in_doubt: Vec<(LivePod, Instant)>,
    warned_of_events: bool,
}

impl<'a> Term<'a> {
    pub(super) fn serve(service: &'a Service<'a>, number: u64) -> Result<(), Error> {
        let view = View::read(service.connection, service.options.usage, service.voice)?;
        view.store.warnings.iter().for_each(|warning| service.voice.warn(warning));
        service.voice.note(&format!(
            "watching {} nodes and {} pods",
            view.store.nodes.len(),
            view.store.pods.len()
        ));
        let mut term = Self {
            service,
            number,
            api: service.connection.api.hurried(Duration::from_secs(3), Duration::from_secs(10)),
            view,
            arrivals: FxHashMap::default(),
            burst: None,
            changed: false,
            earliest_retry: Instant::now(),
            refusals: Refusals::default(),
            in_doubt: Vec::new(),
            warned_of_events: false,
        };
        term.note_arrivals();
        while term.leads() && !service.is_stopping() && !term.wants_new_reading() {
            term.step()?;
        }
        Ok(())
    }

    fn leads(&self) -> bool {
        self.service.leadership.term() == Some(self.number)
    }

    fn wants_new_reading(&self) -> bool {
        self.view.is_partial && self.in_doubt.is_empty() && self.view.read_at.elapsed() > NEW_READING
    }

    fn step(&mut self) -> Result<(), Error> {
        if self.view.catch_up()? {
            self.changed = true;
            self.note_arrivals();
        }
        {
            let mut figures = self.service.metrics.figures();
            figures.synced = self.view.is_current();
            figures.lost_watches += std::mem::take(&mut self.view.lost_watches);
        }
        if !self.view.is_current() {
            return Ok(());
        }
        self.resolve_doubts()?;
        if self.is_due() {
            return self.place_batch();
        }
        let telling = self.refusals.tell_some(&self.api, &self.view.store, self.service.options.concurrency);
        if let Some(failure) = self.service.connection.runtime.block_on(telling)
            && !std::mem::replace(&mut self.warned_of_events, true)
        {
            self.service.voice.note(&format!("cannot tell pods why they wait: {failure}"));
        }
        Ok(())
    }

    fn ours<'s>(service: &Service, store: &'s Store) -> Vec<&'s LivePod> {
        let in_scope =
            |pod: &LivePod| service.options.namespace.as_ref().is_none_or(|only| **only == *pod.key.0);
        store.waiting().filter(|pod| (pod.ours || pod.gated) && !pod.other_gates && in_scope(pod)).collect()
    }

    fn note_arrivals(&mut self) {
        let (now, pods) = (Instant::now(), Self::ours(self.service, &self.view.store));
        for pod in &pods {
            self.arrivals.entry(pod.uid.clone()).or_insert_with(|| {
                self.burst = Some((self.burst.map_or(now, |(first, _)| first), now));
                now
            });
        }
        if self.arrivals.len() > pods.len() {
            let waiting: FxHashSet<&Text> = pods.iter().map(|pod| &pod.uid).collect();
            self.arrivals.retain(|uid, _| waiting.contains(uid));
        }
        if pods.is_empty() {
            self.burst = None;
            self.service.metrics.figures().unplaced = 0;
        }
    }

    fn is_due(&self) -> bool {
        let Some((first, last)) = self.burst else {
            let wait = if self.changed { Duration::ZERO } else { IDLE_RETRY };
            return !self.arrivals.is_empty() && Instant::now() >= self.earliest_retry + wait;
        };
        let mut window = self.service.options.window;
        if self.view.store.nodes.values().any(|node| node.tainted) {
            window = window.max(HEAD_START);
        }
        last.elapsed() >= window || first.elapsed() >= window.saturating_mul(LONGEST_GATHERING)
    }

    fn place_batch(&mut self) -> Result<(), Error> {
        let Service { connection, options, voice, metrics, .. } = self.service;
        let pods = Self::ours(self.service, &self.view.store);
        let Batch { placements, mut refused, building, solving } =
            Batch::solve(&self.view.store, &pods, options, *voice)?;
        (self.burst, self.changed) = (None, false);

        let began = Instant::now();
        let may_write = |gang_started| self.leads() && (gang_started || !self.service.is_stopping());
        let results =
            connection.runtime.block_on(place_all(&self.api, &placements, options.concurrency, may_write));
        let (writing, mut placed) = (began.elapsed(), 0);
        let mut figures = metrics.figures();
        for (placement, result) in placements.iter().zip(&results) {
            figures.failed += u64::from(result.as_ref().is_err_and(|reason| *reason != Reason::NotReached));
            match result {
                Ok(()) => {
                    placed += 1;
                    *if placement.route == Route::Steer {
                        &mut figures.steered
                    } else {
                        &mut figures.bound
                    } += 1;
                    let arrival = self.arrivals.remove(&placement.pod.uid);
                    figures.observe_latency(arrival.map_or(writing, |at| at.elapsed()));
                }
                Err(Reason::Unanswered(_)) => self.in_doubt.push((placement.pod.clone(), Instant::now())),
                Err(reason @ (Reason::Refused(_) | Reason::Gang)) => {
                    let refusal = Refusal::new(std::mem::discriminant(reason), &reason.to_string());
                    refused.push((placement.pod.key.clone(), refusal));
                }
                Err(_) => self.changed = true,
            }
        }
        figures.batches += 1;
        figures.unplaced = refused.len();
        figures.building += building;
        figures.solving += solving;
        figures.writing += writing;
        drop(figures);
        for (placement, result) in placements.iter().zip(results) {
            if matches!(result, Ok(()) | Err(Reason::Unanswered(_))) {
                self.view.store.assume(placement)?;
            }
        }
        self.note_arrivals();
        // Pods that keep not fitting get a fifth of the time at most.
        self.earliest_retry = Instant::now() + RETRY.max(4 * (building + solving));

        if placed > 0 {
            let (total, solving) = (placements.len() + refused.len(), building + solving);
            voice.note(&format!(
                "placed {placed} of {total} pods: solved in {solving:.1?}, written in {writing:.1?}"
            ));
        }
        let pods = &self.view.store.pods;
        let refused =
            refused.into_iter().filter_map(|(key, refusal)| Some((pods.get(&key)?, refusal))).collect();
        let mut counts = BTreeMap::new();
        self.refusals.update(refused).for_each(|refusal| *counts.entry(&refusal.message).or_insert(0) += 1);
        if let Some((message, count)) = counts.iter().max_by_key(|(_, count)| **count) {
            let total: usize = counts.values().sum();
            voice.note(&format!("pods waiting for a new reason: {total}; for {count} of them: {message}"));
        }
        Ok(())
    }

    fn resolve_doubts(&mut self) -> Result<(), Error> {
        while let Some((pod, _)) = self.in_doubt.first().filter(|(_, since)| since.elapsed() > DOUBT) {
            let store = &mut self.view.store;
            if store.pod(&pod.key, &pod.uid).is_some_and(|pod| pod.node.is_none()) {
                match self.service.connection.runtime.block_on(fetch(&self.api, pod)) {
                    Err(Reason::Unanswered(_)) => break,
                    Ok(now) if now.node.is_some() || now.handed_over_to().is_some() => {}
                    _ => store.forget(&pod.key)?,
                }
            }
            self.in_doubt.remove(0);
            self.note_arrivals();
        }
        Ok(())
    }
}
