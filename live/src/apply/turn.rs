//! The Lease that keeps two movers apart.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::task::JoinHandle;

use super::{ApplyOptions, Record, leftovers};
use crate::api::Failure;
use crate::lease::{DURATION, Leadership, Lease, is_lasting};
use crate::view::TICK;
use crate::{Connection, Error, Voice};

/// The Lease's annotation that lists the last runs, oldest first.
const RUNS: &str = "stowage/runs";
const MOST_RUNS: usize = 48;
/// Long enough to see the Lease of a killed run expire.
const PATIENCE: Duration = DURATION.saturating_add(Duration::from_secs(10));

pub(crate) struct Turn {
    lease: Lease,
    pub(super) leadership: Arc<Leadership>,
    campaign: JoinHandle<()>,
}

impl Connection {
    /// Takes the movers' Lease for as long as the connection lives, and clears what earlier runs left,
    /// which would mislead a new plan. Says whether there was anything to clear.
    pub fn take_turn(&self, options: &ApplyOptions, voice: &dyn Voice) -> Result<bool, Error> {
        if self.turn.get().is_some() {
            return Ok(false);
        }
        let (lease, leadership) =
            (Lease::new(&self.api, options.lease.clone()), Arc::<Leadership>::default());
        let campaign = self.runtime.spawn(lease.clone().campaign(leadership.clone()));
        let turn = self.turn.get_or_init(|| Turn { lease, leadership, campaign });
        let (began, name, mut has_said) = (Instant::now(), &options.lease, false);
        while turn.leadership.term().is_none() {
            let gives_up = began.elapsed() > PATIENCE || options.is_interrupted();
            match turn.leadership.obstacle() {
                Some(Ok(holder)) if gives_up => return Err(Error::Busy { holder, lease: name.to_string() }),
                Some(Ok(holder)) if !std::mem::replace(&mut has_said, true) => {
                    voice.note(&format!("{holder} holds the Lease {name}; waiting to see if it is alive"));
                }
                Some(Err(failure)) if gives_up || is_lasting(&failure) => {
                    return Err(
                        failure.during(format!("hold the Lease {name}, which keeps two movers apart"))
                    );
                }
                _ => std::thread::sleep(TICK),
            }
        }
        self.runtime.block_on(leftovers::clear(&self.api, voice))
    }
}

impl Turn {
    /// Earlier entries are kept as they are, whichever release wrote them.
    pub(super) async fn store(&self, record: &Record) -> Result<(), Failure> {
        let append = |lease: &mut Value| {
            let entry = &mut lease["metadata"]["annotations"][RUNS];
            let mut runs: Vec<Value> = serde_json::from_str(entry.as_str().unwrap_or("")).unwrap_or_default();
            runs.push(serde_json::json!(record));
            *entry = Value::from(&runs[runs.len().saturating_sub(MOST_RUNS)..]).to_string().into();
        };
        self.lease.update(append).await
    }

    pub(crate) async fn end(self) {
        self.campaign.abort();
        let _ = self.campaign.await;
        // If this fails, the Lease expires.
        let _ = self.lease.release().await;
    }
}
