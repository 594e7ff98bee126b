//! The near-line scheduler: it gathers pods as they arrive, and places them in batches.

mod batch;
mod holds;
mod metrics;
mod model;
mod preempt;
mod refusals;
mod room;
mod term;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use crate::api::Backoff;
use crate::lease::{Leadership, Lease, is_lasting};
use crate::view::TICK;
use crate::{Connection, Error, LeaseName, Usage, Voice};
use metrics::Metrics;
use term::Term;

#[derive(Clone, Debug)]
pub struct RunOptions {
    pub solver: stowage_solver::Options,
    /// A burst ends when no pod has arrived for this long, or after ten times as long.
    pub window: Duration,
    /// Requests in flight at once.
    pub concurrency: usize,
    /// Place only the pods of this namespace.
    pub namespace: Option<String>,
    pub lease: LeaseName,
    pub usage: Usage,
    /// Evict pods of lower priority for those that do not fit.
    pub preempts: bool,
    /// After this long, room is kept for a pod that later ones overtake.
    pub reserve_after: Duration,
}

struct Service<'a> {
    connection: &'a Connection,
    options: &'a RunOptions,
    voice: &'a dyn Voice,
    stop: &'a AtomicBool,
    leadership: Arc<Leadership>,
    metrics: Arc<Metrics>,
    /// The value of our taints, which tells them from those of a `run` with another Lease.
    mark: String,
}

impl Connection {
    /// Places pods with our `schedulerName` or gate until `stop` is set, and serves `/healthz` and
    /// `/metrics` on `listener`. It fails on what would never mend itself, such as a missing
    /// permission at the start, and outlasts the rest.
    pub fn run(
        &self,
        options: &RunOptions,
        listener: TcpListener,
        stop: &AtomicBool,
        voice: &dyn Voice,
    ) -> Result<(), Error> {
        let listener = listener.set_nonblocking(true).and_then(|()| {
            let _runtime = self.runtime.enter();
            tokio::net::TcpListener::from_std(listener)
        });
        let listener = listener.map_err(|cause| Error::System { action: "listen".into(), cause })?;
        let lease = Lease::new(&self.api, options.lease.clone());
        let service = Service {
            connection: self,
            options,
            voice,
            stop,
            leadership: Arc::default(),
            metrics: Arc::default(),
            mark: mark_of(&options.lease),
        };

        let mut tasks = JoinSet::new();
        tasks.spawn_on(service.metrics.clone().serve(listener), self.runtime.handle());
        tasks.spawn_on(lease.clone().campaign(service.leadership.clone()), self.runtime.handle());
        let result = service.serve(&options.lease);
        self.runtime.block_on(tasks.shutdown());
        if let (Ok(()), Err(failure)) = (&result, self.runtime.block_on(lease.release())) {
            voice.note(&format!("the Lease was not released, and will expire: {failure}"));
        }
        result
    }
}

/// The end of the Lease's full name, as far as it fits a taint's value.
fn mark_of(lease: &LeaseName) -> String {
    let name = format!("{}_{}", lease.namespace, lease.name);
    name[name.ceil_char_boundary(name.len().saturating_sub(63))..]
        .trim_start_matches(['-', '.', '_'])
        .to_owned()
}

impl Service<'_> {
    fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn serve(&self, lease: &LeaseName) -> Result<(), Error> {
        let (mut said, mut has_served) = (String::new(), false);
        let (mut backoff, mut next_try) = (Backoff::new(), Instant::now());
        let mut say = |message: String| {
            if message != said {
                self.voice.note(&message);
                said = message;
            }
        };
        while !self.is_stopping() {
            let term = self.leadership.term();
            let mut figures = self.metrics.figures();
            (figures.leader, has_served) = (term.is_some(), has_served || figures.synced);
            figures.synced = false;
            drop(figures);
            match (term, self.leadership.obstacle()) {
                (Some(term), _) if Instant::now() >= next_try => {
                    if let Err(error) = Term::serve(self, term) {
                        if !has_served && !self.metrics.figures().synced {
                            return Err(error);
                        }
                        say(format!("starting over: {error}"));
                        next_try = Instant::now() + backoff.next();
                    }
                }
                (None, Some(Ok(holder))) => say(format!("standing by: {holder} holds the Lease {lease}")),
                (None, Some(Err(failure))) if !has_served && is_lasting(&failure) => {
                    return Err(failure.during(format!("hold the Lease {lease}")));
                }
                (None, Some(Err(failure))) => {
                    say(format!("paused until the Lease {lease} is held: {failure}"))
                }
                _ => {}
            }
            std::thread::sleep(TICK);
        }
        Ok(())
    }
}
