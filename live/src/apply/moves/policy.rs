//! Tells the admission policy of `deploy/steering` whose new pods to gate.
//!
//! The policy's parameter is the mover's own pod, so it is inert as soon as that pod is not ready. It
//! answers a dry run on that pod with the announcement that it has, which shows that it is in force.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::api::{Api, DRY_RUN, Failure, escaped, parse};
use crate::pod::Key;

/// The uids of the controllers whose new pods are to be gated.
const ANNOUNCEMENT: &str = "stowage/moving-owners";
const PROBE: &str = "stowage/probe";
const UNANSWERED: &str = "?";
/// A pod that has just started may not be marked ready yet.
const PATIENCE: Duration = Duration::from_secs(15);

pub(in crate::apply) struct Policy {
    path: String,
}

impl Policy {
    /// The policy, if it is installed and takes `own_pod` for its parameter.
    pub(super) async fn find(api: &Api, own_pod: &Key) -> Option<Self> {
        let policy =
            Self { path: format!("/api/v1/namespaces/{}/pods/{}", escaped(&own_pod.0), escaped(&own_pod.1)) };
        let is_installed = policy.probe(api).await.is_ok_and(|answer| answer != UNANSWERED);
        (is_installed && policy.announce(api, &[]).await.is_ok()).then_some(policy)
    }

    /// Returns once the policy gates the new pods of these controllers, and of no others.
    pub(super) async fn announce(&self, api: &Api, owners: &[&str]) -> Result<(), Failure> {
        let (announcement, began) = (owners.join(" "), Instant::now());
        api.merge(&self.path, &json!({"metadata": {"annotations": {ANNOUNCEMENT: announcement}}})).await?;
        while self.probe(api).await? != announcement {
            if began.elapsed() > PATIENCE {
                return Err(Failure::unanswered("the admission policy does not answer"));
            }
            tokio::time::sleep(Duration::from_millis(20) + began.elapsed() / 4).await;
        }
        Ok(())
    }

    async fn probe(&self, api: &Api) -> Result<String, Failure> {
        let patch = json!({"metadata": {"annotations": {PROBE: UNANSWERED}}});
        let pod: Value = parse(&api.merge(&format!("{}{DRY_RUN}", self.path), &patch).await?)?;
        Ok(pod["metadata"]["annotations"][PROBE].as_str().unwrap_or(UNANSWERED).to_owned())
    }
}
