//! Whole GPUs through DRA, and parts of them through HAMi.

use fastrand::Rng;
use serde_json::{Value, json};
use stowage_solver::model::Amounts;

use super::{App, MEDIUM, NodeType, Recipe, Replica, add_resource};
use crate::random::Draw;
use crate::synthetic::objects::{HOST, confined_to, node_name, object};

const CARDS: usize = 8;
const DRA_API: &str = "resource.k8s.io/v1";
const DRIVER: &str = "gpu.example.com";
/// Names and GiB. Nodes take them in turn.
const MODELS: [(&str, u64); 3] = [("l4", 24), ("a100", 40), ("h100", 80)];

pub(super) struct Dra {
    /// How many devices, and of how many GiB at least.
    wanted: Option<(usize, u64)>,
    taken: Vec<usize>,
}

impl Dra {
    pub(super) fn new(nodes: usize) -> Self {
        Self { wanted: None, taken: vec![0; nodes] }
    }
}

fn selectors(expression: String) -> Value {
    json!([{"cel": {"expression": expression}}])
}

impl Recipe for Dra {
    fn begin_app(&mut self, _: &App, _: Option<&App>, _: usize, rng: &mut Rng) {
        self.wanted = rng.chance(0.2).then(|| (rng.pick([1, 1, 2]), rng.pick([16, 32, 64])));
    }

    fn admits(&self, _: &App, node: usize) -> bool {
        self.wanted.is_none_or(|(count, gib)| {
            MODELS[node % MODELS.len()].1 >= gib && self.taken[node] + count <= CARDS
        })
    }

    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        let Some((count, gib)) = self.wanted else { return Vec::new() };
        pod.json["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": pod.name}]);
        let is_large = format!(r#"device.capacity["{DRIVER}"].memory.compareTo(quantity("{gib}Gi")) >= 0"#);
        let exactly = json!({"deviceClassName": "gpu", "count": count, "selectors": selectors(is_large)});
        let mut claim = json!({"spec": {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}});
        if let Some(node) = pod.home {
            let (first, pool) = (self.taken[node], node_name(node));
            self.taken[node] += count;
            let result =
                |at| json!({"request": "gpu", "driver": DRIVER, "pool": pool, "device": format!("gpu-{at}")});
            let results: Vec<_> = (first..first + count).map(result).collect();
            claim["status"] = json!({
                "allocation": {"devices": {"results": results}, "nodeSelector": confined_to(HOST, &pool)},
                "reservedFor": [{"resource": "pods", "name": pod.name, "uid": pod.name}],
            });
        }
        vec![object(DRA_API, "ResourceClaim", &pod.app.namespace, &pod.name, claim)]
    }

    fn dress_node(&self, _: &mut Value, at: usize, _: NodeType) -> Vec<Value> {
        let (name, (model, gib)) = (node_name(at), MODELS[at % MODELS.len()]);
        let device = |card| {
            json!({
                "name": format!("gpu-{card}"),
                "attributes": {"model": {"string": model}, "uuid": {"string": format!("{name}-{card}")}},
                "capacity": {"memory": {"value": format!("{gib}Gi")}},
            })
        };
        let spec = json!({
            "driver": DRIVER, "nodeName": name, "devices": (0..CARDS).map(device).collect::<Vec<_>>(),
            "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
        });
        vec![object(DRA_API, "ResourceSlice", "", &name, json!({"spec": spec}))]
    }

    fn other_objects(&self, _: &[App], _: &mut Rng) -> Vec<Value> {
        let spec = json!({"selectors": selectors(format!(r#"device.driver == "{DRIVER}""#))});
        vec![object(DRA_API, "DeviceClass", "", "gpu", json!({"spec": spec}))]
    }
}

const CARD_MIB: u64 = 32_768;
const SHARERS: usize = 10;

#[derive(Clone, Copy, Default)]
struct Card {
    mib: u64,
    sharers: usize,
}

pub(super) struct SharedGpu {
    mib: u64,
    taken: Vec<[Card; CARDS]>,
}

impl SharedGpu {
    pub(super) fn new(nodes: usize) -> Self {
        Self { mib: 0, taken: vec![Default::default(); nodes] }
    }

    fn free_card(&self, node: usize) -> Option<usize> {
        self.taken[node].iter().position(|card| card.mib + self.mib <= CARD_MIB && card.sharers < SHARERS)
    }
}

impl Recipe for SharedGpu {
    fn node_type(&self, _: &mut Rng) -> NodeType {
        MEDIUM
    }

    /// About the share of a node's cards that the pod takes of its CPU, in whole GiB.
    fn begin_app(&mut self, app: &App, _: Option<&App>, _: usize, rng: &mut Rng) {
        let cards =
            (app.millicores * CARDS as u64) as f64 / MEDIUM.millicores() as f64 * rng.log_between(0.6, 1.6);
        self.mib = ((cards * CARD_MIB as f64).ceil() as u64).next_multiple_of(1024).min(CARD_MIB);
    }

    fn admits(&self, _: &App, node: usize) -> bool {
        self.free_card(node).is_some()
    }

    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        let resources = &mut pod.json["spec"]["containers"][0]["resources"];
        for list in ["requests", "limits"] {
            resources[list][Amounts::GPU] = "1".into();
            resources[list]["nvidia.com/gpumem"] = self.mib.to_string().into();
        }
        if let Some(node) = pod.home
            && let Some(at) = self.free_card(node)
        {
            let card = &mut self.taken[node][at];
            (card.mib, card.sharers) = (card.mib + self.mib, card.sharers + 1);
            let held = format!("GPU-{node}-{at},NVIDIA,{},0:;", self.mib);
            pod.json["metadata"]["annotations"] = json!({"hami.io/vgpu-devices-allocated": held});
        }
        Vec::new()
    }

    fn dress_node(&self, node: &mut Value, at: usize, _: NodeType) -> Vec<Value> {
        let cards = (0..CARDS).map(|card| format!("GPU-{at}-{card},{SHARERS},{CARD_MIB},100,V100,0,true:"));
        node["metadata"]["annotations"] = json!({"hami.io/node-nvidia-register": cards.collect::<String>()});
        add_resource(node, Amounts::GPU, &(CARDS * SHARERS).to_string());
        Vec::new()
    }
}
