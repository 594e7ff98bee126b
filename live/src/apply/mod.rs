//! Carries a plan out. All progress is read from the cluster, so a run can be killed and repeated.

mod bindings;
mod leftovers;
mod matching;
mod moves;
mod nodes;
mod record;
mod review;
mod step;
mod trial;
mod turn;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_ingest::plan::Document;
use stowage_solver::Goal;
use stowage_solver::Guards;
use stowage_solver::model::Text;

pub use record::Record;
pub use step::{Action, State, Step};
pub(crate) use turn::Turn;

use self::moves::{Flight, Policy};
use crate::pod::Key;
use crate::store::Store;
use crate::taints::{AVOID, RESERVED, Taint};
use crate::view::View;
use crate::{Connection, Error, LeaseName, Reason, Usage, Voice};

/// A review that has stood for longer, such as at a prompt, is made again.
const SHELF_LIFE: Duration = Duration::from_secs(2);
/// The API server gets this long, however short the timeout for pods is.
const SHORTEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct ApplyOptions {
    /// Requests in flight at once.
    pub concurrency: usize,
    /// How long to wait for the next pod of a manifest to be created.
    pub wait: Duration,
    /// How long to wait for evicted pods to leave, or their replacements to land or be ready.
    pub timeout: Duration,
    pub usage: Usage,
    /// The Lease that every mover of the cluster must agree on.
    pub lease: LeaseName,
    /// How long empty nodes stay closed after a consolidation.
    pub keep_closed: Duration,
    /// Move a service's only replica even if its replacement cannot start first.
    pub allow_downtime: bool,
    /// The schedulers whose pods may be bound past their queues.
    pub take_over: Vec<Text>,
    /// The namespace and name of the pod that this runs in.
    pub own_pod: Option<(Text, Text)>,
    /// What using each node costs, in millionths, where that is known.
    pub prices: BTreeMap<Text, u64>,
    /// Set it to stop early. Gangs that have started are finished, and moves taken back where they can be.
    pub interrupt: Option<Arc<AtomicBool>>,
}

impl ApplyOptions {
    fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}

/// A plan that has been checked against the cluster, and has changed nothing yet.
pub struct Application<'a> {
    connection: &'a Connection,
    voice: &'a dyn Voice,
    options: ApplyOptions,
    guards: Guards,
    makes_room: bool,
    steps: Vec<Step>,
    view: View<'a>,
    /// The nodes that the plan frees.
    promised: BTreeSet<Text>,
    used_before: FxHashSet<Text>,
    /// The nodes that may have a taint of this run.
    tainted: FxHashMap<Taint, BTreeSet<Text>>,
    policy: Option<Policy>,
    flights: Vec<Flight>,
    /// Why no further move begins.
    alarm: Option<Halt>,
    /// The uids of pods that cannot be a new replacement.
    known_pods: FxHashSet<Text>,
    /// The replacements of moves that were taken back, by name and uid.
    surplus: Vec<(Key, Text)>,
    /// The namespaces in which a ReplicaSet could not make an extra pod.
    no_surge_in: FxHashSet<Text>,
    /// What is worth saying only once.
    said: FxHashSet<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Report {
    /// None is open any more.
    pub steps: Vec<Step>,
    /// Why the work ended early, or could not be cleaned up after.
    pub stopped: Option<String>,
    /// Nodes that may still have a taint that should be gone.
    pub tainted: Vec<Text>,
    /// Nodes that the plan frees, and that are still in use.
    pub not_freed: Vec<Text>,
    /// Set if the run held the movers' Lease.
    pub record: Option<Record>,
}

impl Report {
    pub fn is_complete(&self) -> bool {
        self.stopped.is_none() && self.not_freed.is_empty() && self.steps.iter().all(Step::is_done)
    }
}

/// Why the remaining steps are not taken.
struct Halt(String);

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

fn positions(steps: &[Step], mut test: impl FnMut(&Step) -> bool) -> Vec<usize> {
    (0..steps.len()).filter(|&at| test(&steps[at])).collect()
}

impl Connection {
    /// Reads the cluster and verifies `plan` against it, writing nothing.
    pub fn review<'a>(
        &'a self,
        plan: &Document,
        options: &ApplyOptions,
        voice: &'a dyn Voice,
    ) -> Result<Application<'a>, Error> {
        let (guards, mut options) = (plan.settings.guards(), options.clone());
        if !guards.enabled && guards.min_free.iter().next().is_none() {
            options.usage = Usage::None;
        }
        let mut application = Application {
            connection: self,
            voice,
            view: View::read(self, options.usage, voice)?,
            options,
            guards,
            makes_room: plan.settings.goal() == Some(Goal::MakeRoom),
            steps: Step::all_of(plan),
            promised: plan.summary.iter().flat_map(|summary| &summary.freed_nodes).cloned().collect(),
            used_before: FxHashSet::default(),
            tainted: FxHashMap::default(),
            policy: None,
            flights: Vec::new(),
            alarm: None,
            known_pods: FxHashSet::default(),
            surplus: Vec::new(),
            no_surge_in: FxHashSet::default(),
            said: FxHashSet::default(),
        };
        application.skip_steps_to_missing_nodes(plan);
        application.review(true)?;
        if plan.settings.goal().is_some_and(|goal| goal != Goal::Consolidate) {
            application.promised.clear();
        } else if plan.summary.is_none() {
            application.promised = application.emptied_nodes();
        }
        application.spare_kept_nodes();
        application.view.store.warnings.iter().chain(&application.cautions()?).for_each(|w| voice.warn(w));
        Ok(application)
    }
}

impl Application<'_> {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Takes the open steps, and cleans up whatever happens. It fails only before its first change.
    pub fn carry_out(mut self) -> Result<Report, Error> {
        self.prepare()?;
        let mut outcome = self.take_moves().and_then(|()| self.take_bindings());
        let turn = self.connection.turn.get();
        // Another mover has cleared what we left, and the taints are its own by now.
        if turn.is_some_and(|turn| !turn.leadership.was_displaced()) {
            outcome = outcome.and(self.wind_up()).and(self.reopen_nodes());
        }
        for step in self.steps.iter_mut().filter(|step| step.is_open()) {
            let unseen = || Reason::NoReplacement("the work stopped before its replacement was ready".into());
            step.state = State::Skipped(if step.evicted { unseen() } else { Reason::NotReached });
        }
        let (record, not_freed) = self.record(outcome.is_err());
        if let Some(Err(failure)) = turn.map(|turn| self.connection.runtime.block_on(turn.store(&record))) {
            self.voice.note(&format!("the record of this run was not stored: {failure}"));
        }
        let tainted: BTreeSet<Text> =
            [AVOID, RESERVED].iter().flat_map(|it| self.tainted.remove(it)).flatten().collect();
        Ok(Report {
            steps: self.steps,
            stopped: outcome.err().map(|halt| halt.0),
            tainted: tainted.into_iter().collect(),
            not_freed,
            record: turn.map(|_| record),
        })
    }

    fn prepare(&mut self) -> Result<(), Error> {
        let moves_pods = self.steps.iter().any(|step| !step.is_binding());
        let has_cleared = moves_pods && self.connection.take_turn(&self.options, self.voice)?;
        if has_cleared || (self.view.read_at.elapsed() > SHELF_LIFE && self.steps.iter().any(Step::is_open)) {
            self.view = View::read(self.connection, self.options.usage, self.voice)?;
            self.review(true)?;
            self.spare_kept_nodes();
        }
        if self.connection.turn.get().is_some() {
            self.known_pods = self.view.store.pods.values().map(|pod| pod.uid.clone()).collect();
            self.used_before = self.nodes_in_use();
        }
        Ok(())
    }

    /// Takes in what has changed, after a moment's wait if nothing has.
    fn pause(&mut self) -> Result<(), Halt> {
        self.view.catch_up()?;
        if self.connection.turn.get().is_some_and(|turn| turn.leadership.was_displaced()) {
            return Err(Halt(format!("another mover has taken the Lease {}", self.options.lease)));
        }
        if self.options.is_interrupted() { Err(Halt("interrupted".into())) } else { Ok(()) }
    }

    fn rest(&mut self, span: Duration) -> Result<(), Halt> {
        let began = Instant::now();
        self.wait_for("the API server", |_, _| began.elapsed() >= span)
    }

    /// Waits until the view is current, the Lease is valid if one is needed, and `condition` holds.
    fn wait_for(&mut self, what: &str, condition: impl Fn(&[Step], &Store) -> bool) -> Result<(), Halt> {
        let began = Instant::now();
        loop {
            self.pause()?;
            let may_act = self.connection.turn.get().is_none_or(|turn| turn.leadership.term().is_some());
            if may_act && self.view.is_current() && condition(&self.steps, &self.view.store) {
                return Ok(());
            }
            if began.elapsed() > self.options.timeout.max(SHORTEST_WAIT) {
                return Err(Halt(format!("timed out waiting for {what}")));
            }
        }
    }
}
