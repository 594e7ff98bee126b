//! Adds the nodes, with what other objects say about them.

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::{Amounts, Cluster, NodeId, Text};

use super::Warnings;
use crate::kube::groups::{HyperNode, NETWORK_TIER};
use crate::kube::{Body, Object, PodEntry};
use crate::{Error, ErrorKind, limits};

pub(super) type NodeIndex = FxHashMap<Text, NodeId>;

pub(super) fn add(
    objects: &[&Object],
    cluster: &mut Cluster,
    warnings: &mut Warnings,
) -> Result<NodeIndex, Error> {
    let mut index = NodeIndex::default();
    for object in objects {
        let Body::Node(info) = &object.body else { continue };
        if cluster.nodes.len() == limits::NODES {
            return Err(Error::new(
                ErrorKind::Limit,
                "",
                format!("a cluster is limited to {} nodes", limits::NODES),
            ));
        }
        let mut node = info.node.clone();
        node.name = object.name.clone();
        if node.allocatable == Amounts::default() {
            warnings.about("no-allocatable", "nodes without status.allocatable take no pods", &node.name);
        } else if node.allocatable.get(Amounts::PODS) == 0 {
            warnings.about(
                "no-allocatable",
                "nodes without `pods` in status.allocatable take no pods",
                &node.name,
            );
        }
        index.insert(node.name.clone(), cluster.add_node(node));
    }
    label_network_tiers(objects, &index, cluster);
    Ok(index)
}

/// Gives each node a label for each tier of Volcano's network, so that a gang can keep to one value.
fn label_network_tiers(objects: &[&Object], index: &NodeIndex, cluster: &mut Cluster) {
    let mut parts: Vec<(&Text, &HyperNode)> = (objects.iter())
        .filter_map(|object| {
            if let Body::HyperNode(part) = &object.body { Some((&object.name, &**part)) } else { None }
        })
        .collect();
    parts.sort_by_key(|(_, part)| part.tier);
    let mut members: FxHashMap<&Text, FxHashSet<usize>> = FxHashMap::default();
    for (name, part) in parts {
        let mut nodes: FxHashSet<_> =
            part.node_names.iter().filter_map(|name| Some(index.get(name)?.index())).collect();
        nodes.extend(part.children.iter().filter_map(|child| members.get(child)).flatten());
        if !part.node_patterns.is_empty() || !part.node_selectors.is_empty() {
            nodes.extend((0..cluster.nodes.len()).filter(|&at| {
                let node = &cluster.nodes[at];
                part.node_patterns.iter().any(|pattern| pattern.is_match(&node.name))
                    || part.node_selectors.iter().any(|selector| selector.matches(&node.labels))
            }));
        }
        for tier in [Some(&*part.tier.to_string()), part.tier_name.as_deref()].into_iter().flatten() {
            let key = Text::from(format!("{NETWORK_TIER}{tier}"));
            nodes.iter().for_each(|&at| cluster.nodes[at].labels.set(key.clone(), name.clone()));
        }
        members.insert(name, nodes);
    }
}

/// Charges each node with what YuniKorn counts on it beyond the pods that the input lists.
pub(super) fn add_unlisted_use(
    objects: &[&Object],
    pods: &[&PodEntry],
    index: &NodeIndex,
    cluster: &mut Cluster,
    warnings: &mut Warnings,
) {
    let totals: Vec<_> = (objects.iter())
        .filter_map(|object| {
            if let Body::NodeTotals(totals) = &object.body {
                Some((index.get(&object.name)?, totals))
            } else {
                None
            }
        })
        .collect();
    if totals.is_empty() {
        return;
    }
    let mut listed = vec![Amounts::default(); cluster.nodes.len()];
    for (pod, node) in pods.iter().filter_map(|pod| Some((pod, index.get(pod.node.as_ref()?)?))) {
        let sum = &mut listed[node.index()];
        sum.add(&pod.parts.size.requests);
        sum.set(Amounts::PODS, sum.get(Amounts::PODS) + 1);
    }
    for (id, totals) in totals {
        let (node, listed) = (&mut cluster.nodes[id.index()], &listed[id.index()]);
        node.occupied =
            totals.used.iter().map(|(name, used)| (name, used.saturating_sub(listed.get(name)))).collect();
        let Some(available) = &totals.available else { continue };
        let disagreements = node.allocatable.iter().filter_map(|(name, capacity)| {
            let free = capacity.saturating_sub(listed.get(name)).saturating_sub(node.occupied.get(name));
            (available.get(name) != free)
                .then(|| format!("{name} {} reported, {free} counted", available.get(name)))
        });
        let disagreements: Vec<_> = disagreements.collect();
        if !disagreements.is_empty() {
            let cause = "YuniKorn's `available` disagrees with its allocations, so they were recounted";
            warnings.about(
                "yunikorn-recount",
                cause,
                &format!("{}: {}", node.name, disagreements.join(" and ")),
            );
        }
    }
}

pub(super) fn add_pools(objects: &[&Object], cluster: &mut Cluster) {
    for object in objects {
        if let Body::NodePool(pool) = &object.body {
            cluster.node_pools.push_mut((**pool).clone()).name = object.name.clone();
        }
    }
}
