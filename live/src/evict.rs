//! The eviction API, which enforces disruption budgets and lets admission object.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::Reason;
use crate::api::Api;
use crate::place::fetch;
use crate::pod::LivePod;

/// Short, since a webhook that is down refuses one pod's eviction with a server error.
const PATIENCE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(40);

/// Asks once for each pod. One that is gone already counts as evicted.
pub(crate) async fn evict_all(
    api: &Api,
    pods: &[&LivePod],
    query: &str,
    concurrency: usize,
) -> Vec<Result<(), Reason>> {
    let api = api.hurried(PATIENCE, TIMEOUT);
    stream::iter(pods).map(|pod| evict(&api, pod, query)).buffered(concurrency.max(1)).collect().await
}

async fn evict(api: &Api, pod: &LivePod, query: &str) -> Result<(), Reason> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.key.0, "name": pod.key.1},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    });
    let Err(failure) = api.post(&format!("{}/eviction{query}", pod.path()), &eviction).await else {
        return Ok(());
    };
    // Whether the pod is still there settles what a conflict or a server error left open.
    let is_unclear = failure.is(409) || failure.is_transient();
    let reason = match if is_unclear { Some(fetch(api, pod).await) } else { None } {
        Some(Err(reason)) => reason,
        Some(Ok(_)) if failure.code.is_some() => Reason::Refused(failure.to_string()),
        _ => failure.into(),
    };
    if reason == Reason::Gone { Ok(()) } else { Err(reason) }
}
