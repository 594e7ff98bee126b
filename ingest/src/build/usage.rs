//! Attaches measurements to nodes and pods.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Amounts, Cluster, Disk, NodeId};

use super::{NodeIndex, Warnings};
use crate::kube::usage::{Filesystem, Summary, Threshold, Thresholds};
use crate::kube::{Body, Object, PodEntry};

/// Measurements are stale when the input holds something this much newer.
const STALE_SECONDS: u32 = 15 * 60;

pub(super) fn add(
    objects: &[&Object],
    pods: &[&PodEntry],
    nodes: &NodeIndex,
    cluster: &mut Cluster,
    warnings: &mut Warnings,
) {
    let is_measurement =
        |object: &&Object| matches!(object.body, Body::NodeUsage(_) | Body::PodUsage(_) | Body::Summary(_));
    let mut measurements: Vec<_> = objects.iter().copied().filter(is_measurement).collect();
    if measurements.is_empty() {
        return;
    }
    // The newest comes last and wins; one without a time was most likely taken just now.
    measurements.sort_by_key(|object| time_of(object).unwrap_or(u32::MAX));
    let thresholds = thresholds(objects, nodes);
    let mut of_pods = FxHashMap::default();
    for object in &measurements {
        let (name, node) = (&*object.name, nodes.get(&object.name));
        match (&object.body, node) {
            (Body::PodUsage(measured), _) => {
                of_pods.extend([((&*object.namespace, name), (None, &measured.usage))])
            }
            (Body::NodeUsage(measured), Some(node)) => {
                cluster.nodes[node.index()].usage = Some(Box::new(measured.usage.clone()))
            }
            (Body::Summary(summary), Some(id)) => {
                let node = &mut cluster.nodes[id.index()];
                node.usage = node_usage(summary, &node.allocatable).or(node.usage.take());
                let thresholds =
                    thresholds.get(&Some(*id)).or(thresholds.get(&None)).unwrap_or(&Thresholds::DEFAULT);
                node.disk = disk(summary, thresholds).map(Box::new);
                of_pods.extend(
                    summary.pods.iter().map(|(namespace, name, uid, usage)| {
                        ((&**namespace, &**name), (uid.as_ref(), usage))
                    }),
                );
            }
            _ => warnings.about(
                "usage-unmatched",
                "usage of nodes that are not in the input was ignored",
                name,
            ),
        }
    }
    let mut covered: Vec<_> = cluster.nodes.iter().map(|node| node.usage.is_some()).collect();
    for pod in cluster.pods.iter_mut().filter(|_| !of_pods.is_empty()) {
        let Some(node) = pod.node else { continue };
        let template = &cluster.templates[cluster.shapes[pod.shape.index()].template.index()];
        let measured = [&*template.namespace, ""]
            .into_iter()
            .find_map(|namespace| of_pods.get(&(namespace, &*pod.name)));
        // The kubelet knows a mirror pod by another uid.
        let is_same = |uid: Option<_>| {
            template.belongs_to_node() || uid.zip(pod.uid.as_ref()).is_none_or(|(a, b)| a == b)
        };
        if let Some((_, usage)) = measured.filter(|(uid, _)| is_same(*uid)) {
            pod.details.get_or_insert_default().usage = Some((*usage).clone());
            covered[node.index()] = true;
        }
    }
    for (node, _) in cluster.nodes.iter().zip(covered).filter(|(_, covered)| !covered) {
        warnings.about(
            "usage-partial",
            "usage data covers only some nodes; the others are judged by requests alone",
            &node.name,
        );
    }
    let known: FxHashSet<_> =
        pods.iter().flat_map(|pod| [(&**pod.namespace(), &*pod.name), ("", &*pod.name)]).collect();
    let mut unknown: Vec<_> = of_pods.keys().filter(|key| !known.contains(key)).collect();
    unknown.sort();
    for (_, name) in unknown {
        warnings.about("partial-dump", "usage was measured for pods that are not in the input", name);
    }
    if !of_pods.is_empty() {
        cluster.expect_usage();
    }
    warn_if_stale(&measurements, objects, pods, warnings);
}

fn time_of(object: &Object) -> Option<u32> {
    match &object.body {
        Body::NodeUsage(measured) | Body::PodUsage(measured) => measured.time,
        Body::Summary(summary) => summary.node.time,
        Body::Node(node) => node.last_heartbeat,
        _ => None,
    }
}

/// The clock is not read, so that the same input always gives the same plan.
fn warn_if_stale(measurements: &[&Object], objects: &[&Object], pods: &[&PodEntry], warnings: &mut Warnings) {
    let times =
        objects.iter().filter_map(|object| time_of(object)).chain(pods.iter().filter_map(|pod| pod.started));
    let newest = times.max().unwrap_or(0);
    for (object, age) in measurements.iter().filter_map(|object| Some((object, newest - time_of(object)?))) {
        if age > STALE_SECONDS {
            let age = match age / 60 {
                minutes @ ..120 => format!("{minutes} minutes"),
                minutes @ ..2880 => format!("{} hours", minutes / 60),
                minutes => format!("{} days", minutes / 1440),
            };
            warnings.about(
                "usage-stale",
                "usage data is stale: it is older than the rest of the input",
                &format!("{} by {age}", object.name),
            );
        }
    }
}

/// The whole node's use counts against allocatable, as in `kubectl top`.
fn node_usage(summary: &Summary, allocatable: &Amounts) -> Option<Box<Amounts>> {
    let mut usage = summary.node.usage.clone();
    let taken = summary
        .available_memory
        .map_or(0, |available| allocatable.get(Amounts::MEMORY).saturating_sub(available));
    usage.set(Amounts::MEMORY, usage.get(Amounts::MEMORY).max(taken));
    (usage != Amounts::default()).then(|| Box::new(usage))
}

fn disk(summary: &Summary, thresholds: &Thresholds) -> Option<Disk> {
    let disk = |Filesystem { capacity, available }, threshold: Threshold| Disk {
        capacity,
        available,
        eviction_threshold: threshold.of(capacity),
        ..Disk::default()
    };
    let root = summary.root.or(summary.images)?;
    let images = summary.images.unwrap_or(root);
    // The two are measured moments apart, so one disk need not give the very same figure.
    if images.capacity == root.capacity && images.available.abs_diff(root.available) <= root.capacity / 100 {
        let shared = Filesystem { available: root.available.min(images.available), ..root };
        return Some(disk(shared, thresholds.root.stricter(thresholds.images)));
    }
    let mut root = disk(root, thresholds.root);
    root.images = Some(Box::new(disk(images, thresholds.images)));
    Some(root)
}

/// By node. A configuration names no node, so its file's name must; otherwise it is for all.
fn thresholds(objects: &[&Object], nodes: &NodeIndex) -> FxHashMap<Option<NodeId>, Thresholds> {
    let mut by_node: FxHashMap<_, Thresholds> = FxHashMap::default();
    for object in objects {
        let Body::KubeletConfig(read) = object.body else { continue };
        let node = object.name.rsplit(['/', '\\']).take(3).find_map(|part| node_named_in(part, nodes));
        let known = by_node.entry(node).or_insert(read);
        *known =
            Thresholds { root: known.root.stricter(read.root), images: known.images.stricter(read.images) };
    }
    by_node
}

/// The longest node name that stands in `text` between punctuation.
fn node_named_in(text: &str, nodes: &NodeIndex) -> Option<NodeId> {
    let marks: Vec<_> = text.match_indices(['-', '.', '_', ' ']).map(|(at, _)| at).take(64).collect();
    let starts = std::iter::once(0).chain(marks.iter().map(|at| at + 1));
    let words = starts.flat_map(|start| {
        marks.iter().copied().chain([text.len()]).filter_map(move |end| text.get(start..end))
    });
    words.filter_map(|word| Some((word.len(), *nodes.get(word)?))).max().map(|(_, node)| node)
}
