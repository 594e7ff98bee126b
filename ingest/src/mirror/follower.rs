//! Keeps a planner in step with a mirror, by building only the nodes and pods that have changed.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use stowage_solver::model::{Cluster, NodeId, Pod, PodId, Template, Text};
use stowage_solver::{Breadth, Options, Outcome, Planner};

use super::{Mirror, PodKey};
use crate::kube::{KUBELET_CONFIG, KUBELET_SUMMARY, Object, PodEntry};
use crate::{Error, build};

/// Kinds that are many, and have no bearing on how a node or a pod that the planner accepts is read.
const BULKY: [&str; 7] = [
    "CSINode",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "VolumeAttachment",
    "ResourceClaim",
    "PodGroup",
    "Workload",
];
/// Kinds that bear on all nodes or pods, so that after a change the planner starts anew.
const SWEEPING: [&str; 7] = [
    "Namespace",
    "DeviceClass",
    "ResourceSlice",
    "NodeMetrics",
    "PodMetrics",
    KUBELET_SUMMARY,
    KUBELET_CONFIG,
];
const NODE: &str = "Node";

pub(super) struct Follower {
    planner: Planner,
    has_cards: bool,
    nodes: FxHashMap<Text, NodeId>,
    pods: FxHashMap<PodKey, PodId>,
    changed_nodes: BTreeSet<Text>,
    changed_pods: BTreeSet<PodKey>,
}

fn key_of(cluster: &Cluster, pod: PodId) -> PodKey {
    (cluster.template_of(pod).namespace.clone(), cluster[pod].name.clone())
}

/// Whether what it is depends on other pods.
pub(super) fn is_entangled(pod: &PodEntry) -> bool {
    let meta = &pod.parts.meta;
    meta.rejected || meta.group.placeholder || meta.cards.dialect.is_some()
}

impl Follower {
    fn new(mut cluster: Cluster) -> Result<Self, Error> {
        cluster.templates.iter_mut().for_each(|template| template.gang = None);
        cluster.pods.retain(|pod| pod.node.is_some());
        Ok(Self {
            has_cards: cluster.nodes.iter().any(|node| !node.cards.is_empty()),
            nodes: cluster
                .nodes
                .iter()
                .enumerate()
                .map(|(at, node)| (node.name.clone(), NodeId::new(at)))
                .collect(),
            pods: (0..cluster.pods.len()).map(PodId::new).map(|pod| (key_of(&cluster, pod), pod)).collect(),
            planner: Planner::new(cluster).map_err(|error| Error::invalid("", error.to_string()))?,
            changed_nodes: BTreeSet::new(),
            changed_pods: BTreeSet::new(),
        })
    }

    /// Says whether it can go on. With many changes it is quicker to start anew.
    pub(super) fn note_pod(&mut self, key: &PodKey) -> bool {
        self.changed_pods.insert(key.clone());
        self.changed_pods.len() < 1000 + self.pods.len() / 2
    }

    /// The same.
    pub(super) fn note_object(&mut self, kind: &str, name: &Text) -> bool {
        self.changed_nodes.extend((kind == NODE).then(|| name.clone()));
        !SWEEPING.contains(&kind)
    }

    /// Takes in the changes, and returns the waiting pods as a cluster. `None` if it must start anew.
    fn catch_up(&mut self, mirror: &Mirror, waiting: &[PodKey]) -> Result<Option<Cluster>, Error> {
        let (mut keys, changed) =
            (std::mem::take(&mut self.changed_pods), std::mem::take(&mut self.changed_nodes));
        if changed.iter().any(|name| !self.nodes.contains_key(name)) {
            // Pods may have been bound to a node before it was heard of.
            let is_there = |pod: &PodEntry| pod.node.as_ref().is_some_and(|node| changed.contains(node));
            keys.extend(mirror.pods.iter().filter(|(_, pod)| is_there(pod)).map(|(key, _)| key.clone()));
        }
        let mut usages = FxHashMap::default();
        for (key, pod) in keys.iter().filter_map(|key| self.pods.remove_entry(key)) {
            usages.insert(key, self.planner.pod(pod).clone());
            self.planner.remove_pod(pod);
        }
        keys.retain(|key| mirror.pods.get(key).is_some_and(|pod| pod.node.is_some()));
        keys.extend(
            waiting.iter().filter(|&key| mirror.pods.get(key).is_some_and(|pod| pod.node.is_none())).cloned(),
        );
        let entries: Vec<&PodEntry> = keys.iter().filter_map(|key| mirror.pods.get(key)).collect();
        let names: BTreeSet<&Text> =
            entries.iter().filter_map(|pod| pod.node.as_ref()).chain(&changed).collect();
        let nodes =
            names.into_iter().filter_map(|name| mirror.objects.get(&(NODE, "".into(), name.clone(), "")));
        let (part, _) = build::cluster(entries, true, nodes.chain(mirror.settings()), &[], &mirror.options)?;

        for name in changed.iter().filter(|&name| part.nodes.iter().all(|node| node.name != *name)) {
            let Some(node) = self.nodes.remove(name) else { continue };
            self.pods.retain(|_, &mut pod| self.planner.pod(pod).node != Some(node));
            self.planner.remove_node(node);
        }
        for node in part.nodes.iter().filter(|node| changed.contains(&node.name)) {
            let known = self.nodes.get(&node.name).map(|&id| (id, self.planner.node(id)));
            match known {
                _ if !node.cards.is_empty() => return Ok(None),
                Some((_, old)) if !old.device_resources.is_empty() => return Ok(None),
                Some((id, old)) => {
                    let mut node = node.clone();
                    (node.usage, node.disk) = (old.usage.clone(), old.disk.clone());
                    self.planner.update_node(id, node);
                }
                None => drop(self.nodes.insert(node.name.clone(), self.planner.add_node(node.clone()))),
            }
        }
        for id in (0..part.pods.len()).map(PodId::new) {
            let Some(node) = part[id].node else { continue };
            let (key, mut pod) = (key_of(&part, id), part[id].clone());
            pod.node = self.nodes.get(&part[node].name).copied();
            pod.details = usages.remove(&key).filter(|old| old.uid == pod.uid).and_then(|old| old.details);
            let added = self.add(&part, id, pod);
            self.pods.insert(key, added);
        }
        Ok(Some(part))
    }

    fn add(&mut self, part: &Cluster, id: PodId, pod: Pod) -> PodId {
        let Template { namespace, labels, owner, workload, spec, .. } = part.template_of(id).clone();
        let template = Template { namespace, labels, owner, workload, spec, ..Template::default() };
        self.planner.add_pod(pod, &template, part.shape_of(id).requests.clone())
    }
}

impl Mirror {
    /// Plans some pending pods on the part of the cluster that they need, and returns that with the plan.
    ///
    /// `None` unless all find a node, or if their places depend on what the planner does not follow:
    /// volumes, devices, cards, gangs, quotas or reservations. Then plan on [`Mirror::cluster`].
    pub fn place(&self, waiting: &[PodKey], options: &Options) -> Result<Option<(Cluster, Outcome)>, Error> {
        if !self.entangled.is_empty() || self.objects_of("Reservation").next().is_some() {
            return Ok(None);
        }
        let mut kept = self.follower.borrow_mut();
        let mut follower = match kept.take() {
            Some(follower) => follower,
            None => Follower::new(self.cluster()?)?,
        };
        // The cards that a running pod holds are worked out from all pods of its node.
        if follower.has_cards {
            *kept = Some(follower);
            return Ok(None);
        }
        let Some(part) = follower.catch_up(self, waiting)? else { return Ok(None) };
        let follower = kept.insert(follower);
        if !part.pending().all(|pod| Planner::accepts(&part, pod) && part.template_of(pod).gang.is_none()) {
            return Ok(None);
        }
        let pods: Vec<PodId> =
            part.pending().map(|pod| follower.add(&part, pod, part[pod].clone())).collect();
        let breadth = (Breadth::Likely(options.objective), &[][..]);
        let planned = follower.planner.plan(&pods, breadth, |cluster| stowage_solver::plan(cluster, options));
        pods.into_iter().for_each(|pod| follower.planner.remove_pod(pod));
        let planned = planned.map_err(|error| Error::invalid("", error.to_string()))?;
        Ok(planned
            .filter(|(_, outcome)| outcome.unplaced.is_empty())
            .map(|(excerpt, outcome)| (excerpt.cluster, outcome)))
    }

    fn objects_of(&self, kind: &'static str) -> impl Iterator<Item = &Object> {
        let from = self.objects.range((kind, Text::default(), Text::default(), "")..);
        from.take_while(move |(key, _)| key.0 == kind).map(|(_, object)| object)
    }

    /// The objects that may bear on how any pod is read.
    fn settings(&self) -> impl Iterator<Item = &Object> {
        let is_wanted = |kind: &&&str| {
            ["Namespace", "DeviceClass"].contains(kind)
                || !(**kind == NODE || BULKY.contains(kind) || SWEEPING.contains(kind))
        };
        self.kinds.iter().filter(is_wanted).flat_map(|kind| self.objects_of(kind))
    }
}
