//! A claim for each pod.

use fastrand::Rng;
use serde_json::Value;

use super::{App, NodeType, Recipe, Replica};
use crate::random::Draw;
use crate::synthetic::objects::{self, Storage, zone_of_racked};

/// In every node.
const DISK_GIB: [u64; 6] = [100, 100, 200, 200, 400, 400];
const ATTACH_LIMIT: u32 = 39;

pub(super) struct Volumes {
    storage: Storage,
    gib: u64,
    disks_taken: Vec<[bool; DISK_GIB.len()]>,
    attached: Vec<u32>,
}

impl Volumes {
    pub(super) fn new(nodes: usize) -> Self {
        Self {
            storage: Storage::Zonal,
            gib: 0,
            disks_taken: vec![Default::default(); nodes],
            attached: vec![0; nodes],
        }
    }

    fn free_disks(&self, node: usize) -> impl Iterator<Item = usize> {
        (0..DISK_GIB.len()).filter(move |&disk| !self.disks_taken[node][disk])
    }

    fn fitting_disk(&self, node: usize) -> Option<usize> {
        self.free_disks(node).find(|&disk| DISK_GIB[disk] >= self.gib)
    }
}

impl Recipe for Volumes {
    fn controller(&self) -> &'static str {
        "StatefulSet"
    }

    fn begin_app(&mut self, _: &App, _: Option<&App>, _: usize, rng: &mut Rng) {
        self.storage = if rng.chance(0.2) { Storage::Local } else { Storage::Zonal };
        self.gib = rng.pick([50, 100, 200]);
    }

    fn admits(&self, _: &App, node: usize) -> bool {
        match self.storage {
            Storage::Local => self.fitting_disk(node).is_some(),
            Storage::Zonal => self.attached[node] < ATTACH_LIMIT,
        }
    }

    fn dress_pod(&mut self, pod: &mut Replica, _: &mut Rng) -> Vec<Value> {
        let name = format!("data-{}", pod.name);
        let claim = self.storage.claim(&mut pod.json, &pod.app.namespace, &name, self.gib);
        let Some(node) = pod.home else { return vec![claim] };
        let disk = self.fitting_disk(node).filter(|_| self.storage == Storage::Local);
        match disk {
            Some(disk) => self.disks_taken[node][disk] = true,
            None => self.attached[node] += 1,
        }
        let gib = disk.map_or(self.gib, |disk| DISK_GIB[disk]);
        objects::bound(self.storage.volume(&name, gib, node, zone_of_racked(node)), claim).into()
    }

    fn dress_node(&self, _: &mut Value, at: usize, _: NodeType) -> Vec<Value> {
        let volume = |disk: usize| {
            let name = format!("{}-disk-{disk}", objects::node_name(at));
            Storage::Local.volume(&name, DISK_GIB[disk], at, zone_of_racked(at))
        };
        self.free_disks(at).map(volume).chain([objects::attach_limit(at, ATTACH_LIMIT)]).collect()
    }

    fn other_objects(&self, _: &[App], _: &mut Rng) -> Vec<Value> {
        vec![Storage::Local.class(), Storage::Zonal.class()]
    }
}
