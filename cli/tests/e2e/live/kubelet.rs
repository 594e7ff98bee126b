//! Plays every kubelet of a lab, for the default namespace.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::lab::Api;
use super::objects::{PODS, list, name_of, node_of};

pub(super) struct Kubelet {
    stops: Arc<AtomicBool>,
    is_broken: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Kubelet {
    pub(super) fn start(api: Api) -> Self {
        let (stops, is_broken) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let (stopped, broken) = (stops.clone(), is_broken.clone());
        let thread = std::thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                let pods = api.try_call("GET", PODS, None).unwrap_or_default();
                for pod in list(&pods["items"]).iter().filter(|pod| node_of(pod).is_some()) {
                    tend(&api, pod, broken.load(Ordering::Relaxed));
                }
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        Self { stops, is_broken, thread: Some(thread) }
    }

    /// Whether pods that start from now on never become ready.
    pub(super) fn set_broken(&self, is_broken: bool) {
        self.is_broken.store(is_broken, Ordering::Relaxed);
    }
}

/// A write that loses a race is made again in the next round.
fn tend(api: &Api, pod: &Value, is_broken: bool) {
    let (path, uid) = (format!("{PODS}/{}", name_of(pod)), &pod["metadata"]["uid"]);
    if pod["metadata"]["deletionTimestamp"].is_string() {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        let _ = api.try_call("DELETE", &path, Some(&options));
    } else if pod["status"]["phase"] == "Pending" {
        let ready = json!({"type": "Ready", "status": if is_broken { "False" } else { "True" }});
        let patch = json!({"metadata": {"uid": uid}, "status": {"phase": "Running", "conditions": [ready]}});
        let _ = api.try_call("PATCH", &format!("{path}/status"), Some(&patch));
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.stops.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
