//! A store, and the watches that keep it up to date.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use crate::store::Store;
use crate::survey::{Versions, survey};
use crate::watch::{Change, Watcher};
use crate::{Connection, Error, Usage, Voice, usage};

const USAGE_REFRESH: Duration = Duration::from_secs(60);
/// The longest that anything blocks without looking for a signal.
pub(crate) const TICK: Duration = Duration::from_millis(50);

pub(crate) struct View<'a> {
    pub(crate) store: Store,
    pub(crate) read_at: Instant,
    pub(crate) lost_watches: u64,
    /// Some kind could not be read, and so is not watched either.
    pub(crate) is_partial: bool,
    connection: &'a Connection,
    voice: &'a dyn Voice,
    usage: Usage,
    measured_at: Option<Instant>,
    unwatched: Versions,
    out_of_date: BTreeSet<usize>,
    sender: Sender<Change>,
    changes: Receiver<Change>,
    tasks: JoinSet<()>,
}

impl<'a> View<'a> {
    pub(crate) fn read(
        connection: &'a Connection,
        usage: Usage,
        voice: &'a dyn Voice,
    ) -> Result<Self, Error> {
        let (store, unwatched) =
            survey(connection, usage, || Store::new(&connection.collections), Store::take)?;
        let is_read = |at| unwatched.iter().any(|(read, _)| *read == at);
        let is_partial = store.warnings.iter().any(|warning| warning.code.ends_with("-missing"))
            && !(0..connection.collections.len()).all(is_read);
        let (sender, changes) = channel();
        Ok(Self {
            store,
            read_at: Instant::now(),
            lost_watches: 0,
            is_partial,
            connection,
            voice,
            usage,
            measured_at: Some(Instant::now()),
            unwatched,
            out_of_date: BTreeSet::new(),
            sender,
            changes,
            tasks: JoinSet::new(),
        })
    }

    /// False while a watch is broken: others may be filling nodes unseen.
    pub(crate) fn is_current(&self) -> bool {
        self.out_of_date.is_empty()
    }

    /// Waits a [`TICK`] at most for a change, takes in all that have come, and says if there were any.
    /// The first call starts the watches.
    pub(crate) fn catch_up(&mut self) -> Result<bool, Error> {
        self.catch_up_within(TICK)
    }

    pub(crate) fn catch_up_within(&mut self, wait: Duration) -> Result<bool, Error> {
        self.start_tasks();
        let Ok(first) = self.changes.recv_timeout(wait) else { return Ok(false) };
        let (was_current, warnings) = (self.is_current(), self.store.warnings.len());
        self.take(first)?;
        while let Ok(change) = self.changes.try_recv() {
            self.take(change)?;
        }
        for warning in &self.store.warnings[warnings..] {
            self.voice.warn(warning);
        }
        if !was_current && self.is_current() {
            self.voice.note("the cluster is in view again");
        }
        Ok(true)
    }

    fn start_tasks(&mut self) {
        let Connection { api, collections, runtime, .. } = self.connection;
        for (at, version) in self.unwatched.drain(..) {
            let (collection, changes) = (collections[at].clone(), self.sender.clone());
            let watcher = Watcher { api: api.clone(), at, collection, version, changes };
            self.tasks.spawn_on(watcher.follow(), runtime.handle());
        }
        // Watchers never end, so a task that has is a measurement.
        if self.tasks.try_join_next().is_some() {
            self.measured_at = Some(Instant::now());
        }
        if self.measured_at.take_if(|at| at.elapsed() > USAGE_REFRESH).is_some() {
            let (api, usage, changes) = (api.clone(), self.usage, self.sender.clone());
            let nodes: Vec<String> = self.store.nodes.keys().map(|name| name.to_string()).collect();
            let measure = async move {
                let mut pieces = Vec::new();
                let Ok(()) = usage::measure(&api, usage, &nodes, &mut |piece| {
                    pieces.push(piece);
                    Ok::<_, Infallible>(())
                })
                .await;
                let _ = changes.send(Change::Measured(pieces));
            };
            self.tasks.spawn_on(measure, runtime.handle());
        }
    }

    fn take(&mut self, change: Change) -> Result<(), Error> {
        match change {
            Change::Put(at, json) => self.store.put(at, &json)?,
            Change::Deleted(at, json) => self.store.delete(at, &json)?,
            Change::Lost(at, failure) => {
                if self.is_current() {
                    let resource = self.connection.collections[at].resource();
                    self.voice
                        .note(&format!("lost the watch on {resource}; waiting for a new list: {failure}"));
                }
                self.lost_watches += u64::from(self.out_of_date.insert(at));
            }
            Change::ListBegins(at) => self.store.begin_list(at),
            Change::Piece(piece) => self.store.take(piece)?,
            Change::Measured(pieces) => {
                self.store.drop_metrics();
                pieces.into_iter().try_for_each(|piece| self.store.take(piece))?;
            }
            Change::ListEnds(at) => {
                self.store.end_list(at);
                self.out_of_date.remove(&at);
            }
        }
        Ok(())
    }
}
