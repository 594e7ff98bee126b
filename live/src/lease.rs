//! Election by a Lease, so that only one process places pods, and only one moves them.
//!
//! The kube crate has no election.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::SCHEDULER;
use crate::api::{Api, Failure, escaped};

/// Others take over once the Lease has stood unchanged for this long.
pub(crate) const DURATION: Duration = Duration::from_secs(15);
/// The holder starts no write later than this after it last asked to renew.
const VALIDITY: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for LeaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// What the election has come to, as the rest of the process sees it.
#[derive(Default)]
pub(crate) struct Leadership(Mutex<Standing>);

#[derive(Default)]
struct Standing {
    /// Counts the spells of holding the Lease. Another replica may have acted between two.
    term: u64,
    valid_until: Option<Instant>,
    /// How often this process has taken the Lease from another, or from none.
    acquisitions: u64,
    /// Why the Lease is not held.
    obstacle: Option<Result<String, Failure>>,
}

impl Leadership {
    fn standing(&self) -> std::sync::MutexGuard<'_, Standing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The present term, if this process leads.
    pub(crate) fn term(&self) -> Option<u64> {
        let standing = self.standing();
        standing.valid_until.is_some_and(|until| Instant::now() < until).then_some(standing.term)
    }

    /// Whether another process has held the Lease since this one first did.
    pub(crate) fn was_displaced(&self) -> bool {
        let standing = self.standing();
        standing.acquisitions > 1 || (standing.acquisitions == 1 && matches!(standing.obstacle, Some(Ok(_))))
    }

    /// The other holder, or why the Lease could not be read or written.
    pub(crate) fn obstacle(&self) -> Option<Result<String, Failure>> {
        self.standing().obstacle.clone()
    }
}

#[derive(Clone)]
pub(crate) struct Lease {
    api: Api,
    name: LeaseName,
    identity: String,
}

enum Bid {
    Acquired,
    Renewed,
    HeldBy(String),
}

impl Lease {
    pub(crate) fn new(api: &Api, name: LeaseName) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| SCHEDULER.into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        Self { api: api.hurried(Duration::ZERO, VALIDITY), name, identity }
    }

    fn path(&self) -> String {
        let (namespace, name) = (escaped(&self.name.namespace), escaped(&self.name.name));
        format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}")
    }

    pub(crate) async fn campaign(self, leadership: Arc<Leadership>) {
        let mut seen = (Value::Null, Instant::now());
        loop {
            let asked = Instant::now();
            let bid = self.try_to_hold(&mut seen).await;
            let unbroken = leadership.term().is_some();
            {
                let mut standing = leadership.standing();
                standing.acquisitions += u64::from(matches!(bid, Ok(Bid::Acquired)));
                standing.obstacle = match bid {
                    Ok(Bid::Acquired | Bid::Renewed) => None,
                    Ok(Bid::HeldBy(holder)) => Some(Ok(holder)),
                    Err(failure) => Some(Err(failure)),
                };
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
    async fn try_to_hold(&self, seen: &mut (Value, Instant)) -> Result<Bid, Failure> {
        let mut lease = match self.api.get_json::<Value>(&self.path()).await {
            Err(failure) if failure.is(404) => {
                json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name.name}})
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
            return Ok(Bid::HeldBy(holder.to_owned()));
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
        // A PUT also creates a Lease, and unlike a POST it can be granted for one name.
        self.api.put(&self.path(), &lease).await?;
        Ok(if ours { Bid::Renewed } else { Bid::Acquired })
    }

    /// Lets another process take over at once.
    pub(crate) async fn release(&self) -> Result<(), Failure> {
        self.update(|lease| lease["spec"]["holderIdentity"] = Value::Null).await
    }

    /// Changes the Lease, if it is still ours.
    pub(crate) async fn update(&self, change: impl Fn(&mut Value)) -> Result<(), Failure> {
        loop {
            let mut lease: Value = self.api.get_json(&self.path()).await?;
            if lease["spec"]["holderIdentity"] != self.identity.as_str() {
                return Ok(());
            }
            change(&mut lease);
            match self.api.put(&self.path(), &lease).await {
                // A renewal was on its way.
                Err(failure) if failure.is(409) => {}
                result => return result.map(drop),
            }
        }
    }
}

/// Whether a failure to take the Lease will last, unlike that of losing a race to write it.
pub(crate) fn is_lasting(failure: &Failure) -> bool {
    !failure.is_transient() && !failure.is(409) && !failure.message.contains("resourceVersion")
}
