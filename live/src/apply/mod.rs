//! Carries a plan out. All progress is read from the cluster, so a run can be killed and repeated.

mod landing;
mod matching;
mod moves;
mod review;
mod step;
mod taints;
mod trial;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use stowage_ingest::plan::Document;
use stowage_solver::Guards;
use stowage_solver::model::Text;

pub use step::{Action, State, Step};

use crate::place::place_all;
use crate::store::Store;
use crate::view::View;
use crate::{Connection, Error, Reason, Usage, Voice};

/// A review that has stood for longer, such as at a prompt, is made again.
const SHELF_LIFE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct ApplyOptions {
    /// Requests in flight at once.
    pub concurrency: usize,
    /// How long to wait for the next pod of a manifest to be created.
    pub wait: Duration,
    /// How long to wait for evicted pods to leave, or their replacements to land or be ready.
    pub timeout: Duration,
    pub usage: Usage,
    /// Set it to stop early. Gangs that have started are finished, and taints removed.
    pub interrupt: Option<Arc<AtomicBool>>,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            concurrency: 32,
            wait: Duration::from_secs(30),
            timeout: Duration::from_secs(300),
            usage: Usage::default(),
            interrupt: None,
        }
    }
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
    tainted: BTreeSet<Text>,
    /// The uids of pods that cannot be a new replacement.
    known_pods: FxHashSet<Text>,
    exhausted_budgets: RefCell<FxHashSet<String>>,
}

#[derive(Clone, Debug)]
pub struct Report {
    /// None is open any more.
    pub steps: Vec<Step>,
    /// Why the work ended early, or could not be cleaned up after.
    pub stopped: Option<String>,
    /// Nodes that may still have our taint.
    pub tainted: Vec<Text>,
}

impl Report {
    pub fn is_complete(&self) -> bool {
        self.stopped.is_none() && self.steps.iter().all(Step::is_done)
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
            makes_room: plan.settings.goal.as_deref() == Some("make-room"),
            steps: Step::all_of(plan),
            tainted: BTreeSet::new(),
            known_pods: FxHashSet::default(),
            exhausted_budgets: RefCell::default(),
        };
        application.review(true)?;
        application.view.store.warnings.iter().chain(&application.cautions()?).for_each(|w| voice.warn(w));
        Ok(application)
    }

    /// Removes the taints that a killed run left, which would make nodes look unusable to a new plan.
    pub fn remove_taints(&self) -> Result<(), Error> {
        self.runtime.block_on(async {
            let mut tainted = taints::find(&self.api).await?;
            taints::change(&self.api, &mut tainted, &BTreeSet::new()).await
        })
    }
}

impl Application<'_> {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Takes the open steps, and removes our taints whatever happens, an earlier run's included.
    pub fn carry_out(mut self) -> Report {
        let halted = self.take_steps();
        let cleaned = self.connection.runtime.block_on(taints::change(
            &self.connection.api,
            &mut self.tainted,
            &BTreeSet::new(),
        ));
        for step in self.steps.iter_mut().filter(|step| step.is_open()) {
            let unseen =
                || Reason::NoReplacement("the work stopped before its replacement had a node".into());
            step.state = State::Skipped(if step.evicted { unseen() } else { Reason::NotReached });
        }
        let stopped = halted.and(cleaned.map_err(Halt::from)).err().map(|halt| halt.0);
        Report { steps: self.steps, stopped, tainted: self.tainted.into_iter().collect() }
    }

    fn take_steps(&mut self) -> Result<(), Halt> {
        self.note_taints();
        if self.view.read_at.elapsed() > SHELF_LIFE && self.steps.iter().any(Step::is_open) {
            self.view = View::read(self.connection, self.options.usage, self.voice)?;
            self.note_taints();
            self.review(true)?;
        }
        self.known_pods = self.view.store.pods.values().map(|pod| pod.uid.clone()).collect();
        self.take_moves()?;
        self.take_bindings()
    }

    fn note_taints(&mut self) {
        self.tainted = self
            .view
            .store
            .nodes
            .iter()
            .filter(|(_, node)| node.tainted)
            .map(|(name, _)| name.clone())
            .collect();
    }

    fn take_bindings(&mut self) -> Result<(), Halt> {
        let mut progress = (Instant::now(), usize::MAX);
        while self.steps.iter().any(Step::is_open) {
            let began = Instant::now();
            let (chosen, placements): (Vec<_>, Vec<_>) =
                self.review(progress.0.elapsed() < self.options.wait)?.into_iter().unzip();
            let next_review = Instant::now() + began.elapsed().max(Duration::from_millis(200));
            let may_write = |gang_started| gang_started || !self.options.is_interrupted();
            let writes = place_all(&self.connection.api, &placements, self.options.concurrency, may_write);
            let results = self.connection.runtime.block_on(writes);
            let waiting = self.steps.iter().filter(|step| step.state == State::Waiting).count();
            let mut server_lost = false;
            for (&at, result) in chosen.iter().zip(results) {
                server_lost |= matches!(result, Err(Reason::Unanswered(_)));
                self.steps[at].state = result.map_or_else(State::Skipped, |()| State::Done);
            }
            if server_lost {
                return Err(Halt("the API server stopped answering".into()));
            }
            if waiting == 0 {
                break;
            }
            for (_, placement) in chosen.iter().zip(&placements).filter(|(at, _)| self.steps[**at].is_done())
            {
                self.view.store.assume(placement)?;
            }
            if progress.1 == usize::MAX {
                self.voice.note(&format!("waiting for the pods of {waiting} steps to be created"));
            }
            if waiting < progress.1 {
                progress = (Instant::now(), waiting);
            }
            self.wait_for("the API server", |_, _| Instant::now() >= next_review)?;
        }
        if self.options.is_interrupted() && !self.steps.iter().all(Step::is_done) {
            return Err(Halt("interrupted".into()));
        }
        Ok(())
    }

    /// Takes in what has changed, after a moment's wait if nothing has.
    fn pause(&mut self) -> Result<(), Halt> {
        self.view.catch_up()?;
        if self.options.is_interrupted() { Err(Halt("interrupted".into())) } else { Ok(()) }
    }

    /// Waits until the view is current and `condition` holds.
    fn wait_for(&mut self, what: &str, condition: impl Fn(&[Step], &Store) -> bool) -> Result<(), Halt> {
        let began = Instant::now();
        loop {
            self.pause()?;
            if self.view.is_current() && condition(&self.steps, &self.view.store) {
                return Ok(());
            }
            if began.elapsed() > self.options.timeout.max(Duration::from_secs(1)) {
                return Err(Halt(format!("timed out waiting for {what}")));
            }
        }
    }
}
