//! Leader election by a Lease, so that only one replica places pods.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{Api, Failure, escaped};

/// Others take over once the Lease has stood unchanged for this long.
const DURATION: Duration = Duration::from_secs(15);
/// The holder starts no write later than this after it last asked to renew.
const VALIDITY: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(2);

/// What the election has come to, as the rest of the process sees it.
#[derive(Default)]
pub(super) struct Leadership(Mutex<Standing>);

#[derive(Default)]
struct Standing {
    /// Counts the spells of holding the Lease. Another replica may have acted between two.
    term: u64,
    valid_until: Option<Instant>,
    /// Why the Lease is not held.
    obstacle: Option<Result<String, Failure>>,
}

impl Leadership {
    fn standing(&self) -> std::sync::MutexGuard<'_, Standing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The present term, if this process leads.
    pub(super) fn term(&self) -> Option<u64> {
        let standing = self.standing();
        standing.valid_until.is_some_and(|until| Instant::now() < until).then_some(standing.term)
    }

    /// The other holder, or why the Lease could not be read or written.
    pub(super) fn obstacle(&self) -> Option<Result<String, Failure>> {
        self.standing().obstacle.clone()
    }
}

#[derive(Clone)]
pub(super) struct Lease {
    api: Api,
    collection: String,
    name: String,
    identity: String,
}

impl Lease {
    pub(super) fn new(api: &Api, namespace: &str, name: &str, identity: &str) -> Self {
        Self {
            api: api.hurried(Duration::ZERO, VALIDITY),
            collection: format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", escaped(namespace)),
            name: name.to_owned(),
            identity: identity.to_owned(),
        }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, escaped(&self.name))
    }

    pub(super) async fn campaign(self, leadership: Arc<Leadership>) {
        let mut seen = (Value::Null, Instant::now());
        loop {
            let asked = Instant::now();
            let other_holder = self.try_to_hold(&mut seen).await;
            let unbroken = leadership.term().is_some();
            {
                let mut standing = leadership.standing();
                standing.obstacle = other_holder.transpose();
                match standing.obstacle {
                    None => {
                        standing.term += u64::from(!unbroken);
                        standing.valid_until = Some(asked + VALIDITY);
                    }
                    Some(Ok(_)) => standing.valid_until = None,
                    Some(Err(_)) => {}
                }
            }
            tokio::time::sleep(RENEWAL).await;
        }
    }

    /// Takes or renews the Lease, or names its holder. Expiry is timed from when the Lease was
    /// `seen` to change, so clocks need not agree.
    async fn try_to_hold(&self, seen: &mut (Value, Instant)) -> Result<Option<String>, Failure> {
        let mut lease = match self.api.get_json::<Value>(&self.path()).await {
            Err(failure) if failure.is(404) => {
                json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}})
            }
            found => found?,
        };
        let old = lease["spec"].clone();
        if old != seen.0 {
            *seen = (old.clone(), Instant::now());
        }
        let holder = old["holderIdentity"].as_str().unwrap_or_default();
        let ours = holder == self.identity;
        let duration = old["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
        if !ours && !holder.is_empty() && seen.1.elapsed() < duration {
            return Ok(Some(holder.to_owned()));
        }
        let now = json!(format!("{:.6}", Timestamp::now()));
        let transitions = old["leaseTransitions"].as_u64().map_or(0, |n| n.saturating_add(u64::from(!ours)));
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": if ours { &old["acquireTime"] } else { &now },
            "renewTime": now,
            "leaseTransitions": transitions,
        });
        lease.as_object_mut().map(|lease| lease.insert("spec".into(), spec));
        if lease["metadata"]["resourceVersion"].is_null() {
            self.api.post(&self.collection, &lease).await?;
        } else {
            self.api.put(&self.path(), &lease).await?;
        }
        Ok(None)
    }

    /// Lets another replica take over at once.
    pub(super) async fn release(&self) -> Result<(), Failure> {
        loop {
            let mut lease: Value = self.api.get_json(&self.path()).await?;
            if lease["spec"]["holderIdentity"] != self.identity.as_str() {
                return Ok(());
            }
            lease["spec"]["holderIdentity"] = Value::Null;
            match self.api.put(&self.path(), &lease).await {
                // A renewal was still on its way.
                Err(failure) if failure.is(409) => {}
                result => return result.map(drop),
            }
        }
    }
}
