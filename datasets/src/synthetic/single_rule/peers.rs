//! Rules between pods.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{App, Recipe, Replica};
use crate::random::Draw;
use crate::synthetic::objects::{self, HOST, NODES_IN_RACK, RACK, REQUIRED};

#[derive(Default)]
pub(super) struct HostSpread {
    max_skew: u32,
}

impl Recipe for HostSpread {
    fn begin_app(&mut self, _: &App, _: Option<&App>, _: usize, rng: &mut Rng) {
        self.max_skew = rng.pick([1, 1, 2]);
    }

    fn admits(&self, app: &App, node: usize) -> bool {
        !app.homes.contains(&node)
    }

    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        let spread = objects::spread(&pod.app.name, HOST, self.max_skew, "DoNotSchedule");
        pod.json["spec"]["topologySpreadConstraints"] = json!([spread]);
        Vec::new()
    }
}

#[derive(Default)]
pub(super) struct Affinity {
    /// The term that selects the partner, and the nodes that it runs on.
    partner: Option<(Value, Vec<usize>)>,
}

impl Recipe for Affinity {
    fn begin_app(&mut self, app: &App, previous: Option<&App>, _: usize, rng: &mut Rng) {
        self.partner = previous
            .filter(|_| app.serial % 2 == 1)
            .map(|partner| (objects::term(&partner.name, rng.pick([HOST, RACK])), partner.homes.clone()));
    }

    fn candidates(&self) -> Option<Vec<usize>> {
        self.partner.as_ref().map(|(_, homes)| homes.clone())
    }

    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        if let Some((term, _)) = &self.partner {
            pod.json["spec"]["affinity"]["podAffinity"][REQUIRED] = json!([term]);
        }
        Vec::new()
    }
}

#[derive(Default)]
pub(super) struct RackGangs {
    rack: Range<usize>,
}

impl Recipe for RackGangs {
    fn most_replicas(&self) -> f64 {
        24.0
    }

    fn begin_app(&mut self, _: &App, _: Option<&App>, nodes: usize, rng: &mut Rng) {
        let first = rng.usize(..nodes) / NODES_IN_RACK * NODES_IN_RACK;
        self.rack = first..nodes.min(first + NODES_IN_RACK);
    }

    fn candidates(&self) -> Option<Vec<usize>> {
        Some(self.rack.clone().collect())
    }

    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        let metadata = &mut pod.json["metadata"];
        metadata["labels"]["kueue.x-k8s.io/pod-group-name"] = pod.app.name.as_str().into();
        metadata["annotations"] = json!({
            "kueue.x-k8s.io/pod-group-total-count": pod.app.replicas.to_string(),
            "kueue.x-k8s.io/podset-required-topology": RACK,
        });
        Vec::new()
    }
}
