//! The labels and annotations that moving a pod reads or leaves on it.

use serde_json::{Value, json};
pub(crate) use stowage_ingest::keys::DO_NOT_MOVE;

use super::LivePod;
use crate::api::{Api, Failure};

/// The label by which a Deployment's ReplicaSet selects its pods.
pub(crate) const REVISION: &str = "pod-template-hash";
/// `REPLICASET/REVISION`, on a pod that has been taken out of that ReplicaSet.
pub(crate) const RELEASED_FROM: &str = "stowage/released-from";
/// Set by the admission policy, together with the gate.
pub(crate) const GATED_BY_POLICY: &str = "stowage/gated-by-policy";
/// The time at which a replacement in the pod's service did not become ready.
pub(crate) const REPLACEMENT_FAILED: &str = "stowage/replacement-failed";

/// Merges `metadata` into the pod's. A pod that is gone, or is another by now, needs no mark.
pub(crate) async fn write(api: &Api, pod: &LivePod, mut metadata: Value) -> Result<(), Failure> {
    metadata["uid"] = json!(pod.uid);
    match api.merge(&pod.path(), &json!({"metadata": metadata})).await {
        Err(failure) if failure.is(404) || failure.message.contains("metadata.uid") => Ok(()),
        result => result.map(drop),
    }
}
