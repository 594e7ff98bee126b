//! Makes a Deployment start a pod's replacement while the pod still serves.
//!
//! Without its revision label a pod no longer counts for its ReplicaSet, which makes another. Services
//! and disruption budgets still select it. With the label back the ReplicaSet has a pod too many, and
//! deletes one that is not ready if there is one.

use serde_json::json;

use crate::Reason;
use crate::api::{Api, Failure, escaped};
use crate::evict::evict_all;
use crate::pod::LivePod;
use crate::pod::marks::{self, RELEASED_FROM, REVISION};

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

pub(super) async fn release(api: &Api, pod: &LivePod) -> Result<(), Failure> {
    let origin = format!("{}/{}", pod.owner_name, pod.revision.as_deref().unwrap_or_default());
    marks::write(api, pod, json!({"labels": {REVISION: null}, "annotations": {RELEASED_FROM: origin}})).await
}

/// `pod` is as it was before its release. Of the two, `replacement` is the one to go.
pub(super) async fn undo(api: &Api, pod: &LivePod, replacement: Option<&LivePod>) -> Result<(), Failure> {
    if let Some(replacement) = replacement {
        marks::write(api, replacement, json!({"annotations": {DELETION_COST: i32::MIN.to_string()}})).await?;
    }
    give_back(api, pod, pod.revision.as_deref().unwrap_or_default()).await
}

/// Gives back a pod that a killed run released, or evicts it if its ReplicaSet has been deleted since.
pub(in crate::apply) async fn recover(api: &Api, pod: &LivePod) -> Result<(), Reason> {
    let Some((set, revision)) = pod.released_from.as_deref().and_then(|origin| origin.split_once('/')) else {
        return Ok(());
    };
    match api
        .get(&format!("/apis/apps/v1/namespaces/{}/replicasets/{}", escaped(&pod.key.0), escaped(set)))
        .await
    {
        Err(failure) if failure.is(404) && pod.owner.is_none() => {
            evict_all(api, &[pod], "", 1).await.into_iter().collect()
        }
        _ => Ok(give_back(api, pod, revision).await?),
    }
}

async fn give_back(api: &Api, pod: &LivePod, revision: &str) -> Result<(), Failure> {
    marks::write(api, pod, json!({"labels": {REVISION: revision}, "annotations": {RELEASED_FROM: null}}))
        .await
}
