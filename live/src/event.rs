//! Events on pods.

use serde_json::json;

use crate::SCHEDULER;
use crate::api::{Api, Failure, escaped, timestamp};
use crate::pod::LivePod;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Moved,
    MoveFailed,
    Preempted,
    FailedScheduling,
}

/// The API server limits an event's message to 1 KiB.
pub(crate) fn cut_to_size(message: &str) -> &str {
    &message[..message.floor_char_boundary(1024)]
}

impl Event {
    pub(crate) async fn post(self, api: &Api, pod: &LivePod, message: &str) -> Result<(), Failure> {
        let (kind, reason) = match self {
            Self::Moved => ("Normal", "Moved"),
            Self::MoveFailed => ("Warning", "MoveFailed"),
            Self::Preempted => ("Normal", "Preempted"),
            Self::FailedScheduling => ("Warning", "FailedScheduling"),
        };
        let ((namespace, name), now) = (&pod.key, timestamp());
        let stem = name[..name.floor_char_boundary(230)].trim_end_matches(['-', '.']);
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{stem}.{:x}", fastrand::u64(..))},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod.uid},
            "type": kind,
            "reason": reason,
            "message": cut_to_size(message),
            "source": {"component": SCHEDULER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        match api.post(&format!("/api/v1/namespaces/{}/events", escaped(namespace)), &event).await {
            // An earlier try went through.
            Err(failure) if failure.is(409) => Ok(()),
            result => result.map(drop),
        }
    }
}
