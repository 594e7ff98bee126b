//! Placing pods for as long as the Lease is held without a break.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::Text;

use super::Service;
use super::batch::Batch;
use super::holds::Holds;
use super::refusals::{Refusal, Refusals};
use crate::api::Api;
use crate::place::{Placement, fetch, place_all};
use crate::pod::{Key, LivePod};
use crate::route::Route;
use crate::store::Store;
use crate::taints::PREEMPTING;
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
/// A binding checks nothing, so none is written until other schedulers have been idle for this long.
const QUIET: Duration = Duration::from_millis(150);
/// Pods wait this long for that at most.
const LONGEST_COURTESY: Duration = Duration::from_secs(2);
/// A write that got no answer may still take effect for this long.
const DOUBT: Duration = Duration::from_secs(10);
/// How often kinds that could not be read are tried again.
const NEW_READING: Duration = Duration::from_secs(600);

pub(super) struct Term<'a> {
    pub(super) service: &'a Service<'a>,
    number: u64,
    /// Gives up on a write well before the Lease could pass to another replica.
    pub(super) api: Api,
    pub(super) view: View<'a>,
    /// When each waiting pod of ours was first seen, by uid.
    arrivals: FxHashMap<Text, Instant>,
    /// The first and the last arrival since the last batch.
    burst: Option<(Instant, Instant)>,
    /// Since when pods have been waiting for other schedulers to be idle.
    yielding_since: Option<Instant>,
    pub(super) changed: bool,
    earliest_retry: Instant,
    earliest_search_for_room: Instant,
    refusals: Refusals,
    /// Pods whose write got no answer. They keep their room until it is known what happened.
    in_doubt: Vec<(LivePod, Instant)>,
    pub(super) holds: Holds,
    /// The nodes that may have our taint.
    pub(super) guarded: BTreeSet<Text>,
    /// When each pod's eviction was refused, by uid.
    pub(super) spared: FxHashMap<Text, Instant>,
    said: FxHashSet<&'static str>,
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
        let guarded = view.store.nodes.values().filter(|node| PREEMPTING.on(node) == Some(&service.mark));
        let mut term = Self {
            holds: Holds::resume(&view.store, &Self::ours(service, &view.store)),
            guarded: guarded.map(|node| node.name.clone()).collect(),
            spared: FxHashMap::default(),
            service,
            number,
            api: service.connection.api.hurried(Duration::from_secs(3), Duration::from_secs(10)),
            view,
            arrivals: FxHashMap::default(),
            burst: None,
            yielding_since: None,
            earliest_search_for_room: Instant::now(),
            changed: false,
            earliest_retry: Instant::now(),
            refusals: Refusals::default(),
            in_doubt: Vec::new(),
            said: FxHashSet::default(),
        };
        term.note_arrivals();
        while term.leads() && !service.is_stopping() && !term.wants_new_reading() {
            term.step()?;
        }
        if term.leads() && service.is_stopping() {
            term.set_guards(BTreeSet::new());
        }
        Ok(())
    }

    pub(super) fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.service.connection.runtime.block_on(work)
    }

    pub(super) fn say_once(&mut self, what: &'static str, why: &dyn Display) {
        if self.said.insert(what) {
            self.service.voice.note(&format!("{what}: {why}"));
        }
    }

    pub(super) fn leads(&self) -> bool {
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
            figures.held = self.holds.seats().count();
            figures.lost_watches += std::mem::take(&mut self.view.lost_watches);
        }
        if !self.view.is_current() {
            return Ok(());
        }
        self.resolve_doubts()?;
        self.holds.prune(&self.view.store);
        if self.is_due() && !self.yields() {
            return self.place_waiting_pods();
        }
        if self.arrivals.is_empty() && !self.guarded.is_empty() && Instant::now() >= self.earliest_retry {
            self.guard_nodes();
            self.earliest_retry = Instant::now() + RETRY;
        }
        let telling = self.refusals.tell_some(&self.api, &self.view.store, self.service.options.concurrency);
        if let Some(failure) = self.service.connection.runtime.block_on(telling) {
            self.say_once("cannot tell pods why they wait", &failure);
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
            (self.burst, self.yielding_since) = (None, None);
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

    /// Whether to let another scheduler finish first.
    fn yields(&mut self) -> bool {
        self.yielding_since.get_or_insert_with(Instant::now);
        has_active_rival(&self.view.store)
            && self.has_patience()
            && self.view.store.waiting().any(|pod| pod.ours)
    }

    fn has_patience(&self) -> bool {
        self.yielding_since.is_some_and(|since| since.elapsed() < LONGEST_COURTESY)
    }

    fn place_waiting_pods(&mut self) -> Result<(), Error> {
        let (stages, finished) = (self.holds.stages(), self.holds.finished(&self.view.store));
        let (mut refused, mut unplaced, mut work) = (Vec::new(), Vec::new(), Duration::ZERO);
        let (mut next, mut is_whole, began) = (Some(0), true, Instant::now());
        (self.burst, self.changed) = (None, false);
        while let Some(stage) = next.filter(|_| is_whole) {
            self.view.store.disturbed.clear();
            let pods = Self::ours(self.service, &self.view.store);
            let mut batch = Batch::solve(self.service, &self.view.store, &pods, &stages, stage)?;
            is_whole = self.write(&mut batch)?;
            refused.append(&mut batch.refused);
            unplaced.append(&mut batch.unplaced);
            (next, work) = (batch.next, work + batch.building + batch.solving);
        }
        self.holds.prune(&self.view.store);
        self.note_arrivals();
        // Those that came meanwhile have been gathering since then.
        self.burst = self.burst.map(|(_, last)| (began, last));
        if !is_whole {
            // What gave way to another scheduler is planned anew, before anything is concluded from it.
            self.burst.get_or_insert((Instant::now(), Instant::now()));
            return Ok(());
        }
        self.yielding_since = None;
        self.end_preemptions(&finished);
        if Instant::now() >= self.earliest_search_for_room {
            let began = Instant::now();
            self.make_room(&unplaced)?;
            self.earliest_search_for_room = Instant::now() + 4 * began.elapsed();
        } else {
            self.changed |= !unplaced.is_empty();
        }
        self.guard_nodes();
        // Pods that keep not fitting get a fifth of the time at most.
        self.earliest_retry = Instant::now() + RETRY.max(4 * work);
        self.service.metrics.figures().unplaced = refused.len();
        self.tell(refused);
        Ok(())
    }

    /// Writes the placements, and adds those that the API server refuses to the batch's refusals.
    /// Says whether none had to give way to another scheduler.
    fn write(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let (Service { connection, options, voice, metrics, leadership, .. }, placements) =
            (self.service, &batch.placements);
        let (began, has_patience, mut gave_way) = (Instant::now(), self.has_patience(), false);
        let mut gang_nodes = FxHashMap::<&Key, Vec<&Text>>::default();
        for placement in placements {
            placement.gang.iter().for_each(|gang| gang_nodes.entry(gang).or_default().push(&placement.node));
        }
        let mut news = Ok(false);
        let watch = RefCell::new((&mut self.view, &mut news, &mut gave_way));
        let may_write = |placement: &Placement, gang_started: bool| {
            if leadership.term() != Some(self.number) || (self.service.is_stopping() && !gang_started) {
                return false;
            }
            if gang_started || placement.route == Route::Steer {
                return true;
            }
            let (view, news, gave_way) = &mut *watch.borrow_mut();
            if let Ok(had_news) = **news {
                **news = view.catch_up_within(Duration::ZERO).map(|has_news| has_news || had_news);
            }
            let disturbed = &view.store.disturbed;
            let gang = placement.gang.iter().flat_map(|gang| &gang_nodes[gang]).copied();
            let is_stale = news.is_err()
                || !view.is_current()
                || (has_patience && has_active_rival(&view.store))
                || (!disturbed.is_empty()
                    && gang.chain([&placement.node]).any(|node| disturbed.contains(node)));
            **gave_way |= is_stale;
            !is_stale
        };
        let results =
            connection.runtime.block_on(place_all(&self.api, placements, options.concurrency, may_write));
        self.changed |= news?;

        let (writing, mut placed) = (began.elapsed(), 0);
        let total = placements.len() + batch.refused.len();
        let mut figures = metrics.figures();
        for (placement, result) in placements.iter().zip(&results) {
            figures.failed += u64::from(result.as_ref().is_err_and(|reason| *reason != Reason::NotReached));
            match result {
                Ok(()) => {
                    placed += 1;
                    figures.steered += u64::from(placement.route == Route::Steer);
                    figures.bound += u64::from(placement.route == Route::Bind);
                    let arrival = self.arrivals.remove(&placement.pod.uid);
                    figures.observe_latency(arrival.map_or(writing, |at| at.elapsed()));
                }
                Err(Reason::Unanswered(_)) => self.in_doubt.push((placement.pod.clone(), Instant::now())),
                Err(reason @ (Reason::Refused(_) | Reason::Gang)) => {
                    let refusal = Refusal::new(std::mem::discriminant(reason), &reason.to_string());
                    batch.refused.push((placement.pod.key.clone(), refusal));
                }
                Err(_) => self.changed = true,
            }
        }
        figures.batches += 1;
        figures.building += batch.building;
        figures.solving += batch.solving;
        figures.writing += writing;
        drop(figures);
        for (placement, result) in placements.iter().zip(results) {
            if matches!(result, Ok(()) | Err(Reason::Unanswered(_))) {
                self.view.store.assume(placement)?;
            }
        }
        if placed > 0 {
            let solving = batch.building + batch.solving;
            voice.note(&format!(
                "placed {placed} of {total} pods: solved in {solving:.1?}, written in {writing:.1?}"
            ));
        }
        // On a cluster that is never at rest, pods that do not fit must still be told and helped.
        Ok(!(gave_way && has_patience))
    }

    fn tell(&mut self, refused: Vec<(Key, Refusal)>) {
        let pods = &self.view.store.pods;
        let refused =
            refused.into_iter().filter_map(|(key, refusal)| Some((pods.get(&key)?, refusal))).collect();
        let mut counts = BTreeMap::new();
        self.refusals.update(refused).for_each(|refusal| *counts.entry(&refusal.message).or_insert(0) += 1);
        if let Some((message, count)) = counts.iter().max_by_key(|(_, count)| **count) {
            let total: usize = counts.values().sum();
            let line = format!("pods waiting for a new reason: {total}; for {count} of them: {message}");
            self.service.voice.note(&line);
        }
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

fn has_active_rival(store: &Store) -> bool {
    store.rival_active_at.is_some_and(|at| at.elapsed() < QUIET)
}
