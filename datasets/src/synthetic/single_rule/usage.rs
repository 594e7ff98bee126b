//! Measured use, and images on small disks.

use fastrand::Rng;
use serde_json::{Value, json};
use stowage_solver::model::Amounts;

use super::{App, NodeType, Recipe, Replica, add_resource};
use crate::random::Draw;
use crate::synthetic::objects::{node_name, object, quantities};

const METRICS_API: &str = "metrics.k8s.io/v1beta1";
const MEASURED_AT: &str = "2026-03-02T08:05:00Z";
/// What a node uses beside its pods, in millicores and MiB.
const SYSTEM_USE: [u64; 2] = [200, 1024];
/// A kubelet reports no more.
const LISTED_IMAGES: usize = 50;

pub(super) struct Usage {
    image_bytes: u64,
    use_over_request: f64,
    used: Vec<[u64; 2]>,
    /// By node: apps, and the size of their images.
    images: Vec<Vec<(usize, u64)>>,
}

impl Usage {
    pub(super) fn new(nodes: usize) -> Self {
        Self {
            image_bytes: 0,
            use_over_request: 1.0,
            used: vec![SYSTEM_USE; nodes],
            images: vec![Vec::new(); nodes],
        }
    }
}

fn image(app: usize) -> String {
    format!("example.com/app-{app}:1")
}

impl Recipe for Usage {
    fn begin_app(&mut self, _: &App, _: Option<&App>, _: usize, rng: &mut Rng) {
        self.image_bytes = (rng.log_between(0.1, 6.0) * f64::from(1 << 30)) as u64;
        self.use_over_request = rng.log_between(0.4, 1.8);
    }

    fn dress_pod(&mut self, pod: &mut Replica, rng: &mut Rng) -> Vec<Value> {
        let app = pod.app;
        pod.json["spec"]["containers"][0]["image"] = image(app.serial).into();
        // Some node has a pending pod's image too, or its size would be unknown.
        let holder = pod.home.unwrap_or_else(|| rng.usize(..self.images.len()));
        if self.images[holder].last().is_none_or(|&(last, _)| last != app.serial) {
            self.images[holder].push((app.serial, self.image_bytes));
        }
        let Some(node) = pod.home else { return Vec::new() };
        let factor = self.use_over_request * rng.between(0.9, 1.1);
        let [millicores, mib] =
            [app.millicores, app.mib].map(|request| (request as f64 * factor).round() as u64);
        self.used[node] = [self.used[node][0] + millicores, self.used[node][1] + mib];
        let container = json!({"name": "main", "usage": quantities(millicores, mib)});
        let fields = json!({"timestamp": MEASURED_AT, "containers": [container]});
        vec![object(METRICS_API, "PodMetrics", &app.namespace, &pod.name, fields)]
    }

    fn dress_node(&self, node: &mut Value, at: usize, kind: NodeType) -> Vec<Value> {
        let listed = |&(app, bytes): &(usize, u64)| json!({"names": [image(app)], "sizeBytes": bytes});
        node["status"]["images"] = self.images[at].iter().take(LISTED_IMAGES).map(listed).collect();
        add_resource(node, Amounts::STORAGE, "150Gi");
        let [millicores, mib] = self.used[at];
        let usage = quantities(millicores.min(kind.millicores()), mib.min(kind.mib()));
        vec![object(
            METRICS_API,
            "NodeMetrics",
            "",
            &node_name(at),
            json!({"timestamp": MEASURED_AT, "usage": usage}),
        )]
    }
}
