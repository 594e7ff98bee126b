//! What `report.js` draws. Repeated text and sizes are sent once and referred to by position.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Serialize;
use stowage_solver::model::{Health, Node, NodeId, PodId, ShapeId};

use super::loads::{Load, Loads};
use crate::summary::Review;
use crate::text::{price, unit_of};

#[derive(Serialize)]
pub(super) struct Data<'a> {
    resources: Vec<Resource<'a>>,
    texts: Vec<&'a str>,
    sizes: Vec<Vec<u64>>,
    nodes: Vec<NodeEntry<'a>>,
    pods: Vec<PodEntry<'a>>,
}

#[derive(Serialize)]
struct Resource<'a> {
    name: &'a str,
    unit: crate::text::Unit,
}

#[derive(Serialize)]
struct NodeEntry<'a> {
    name: &'a str,
    /// Keys and values, as positions in `texts`.
    labels: Vec<[usize; 2]>,
    notes: Vec<String>,
    added: bool,
    offered: &'a [u64],
    before: &'a Load,
    staying: &'a Load,
    after: &'a Load,
    stranded: &'a [u64],
}

/// Name, namespace, size, node before and after (-1 for none), wave (0 for none) and reason.
#[derive(Serialize)]
struct PodEntry<'a>(&'a str, usize, usize, i64, i64, u32, usize);

/// Gives each distinct value a position.
struct Pool<T> {
    values: Vec<T>,
    positions: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> Pool<T> {
    fn new() -> Self {
        Self { values: Vec::new(), positions: FxHashMap::default() }
    }

    fn position(&mut self, value: T) -> usize {
        *self.positions.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}

impl<'a> Data<'a> {
    pub(super) fn new(review: &'a Review, loads: &'a Loads) -> Self {
        let cluster = review.cluster;
        let (mut texts, mut sizes) = (Pool::new(), Pool::new());
        let shapes = (0..cluster.shapes.len()).map(ShapeId::new);
        let size_of: Vec<usize> = shapes.map(|shape| sizes.position(loads.size(cluster, shape))).collect();
        let pods = pods(review, &size_of, &mut texts);
        let added = review.document.added_nodes.iter().map(|node| (&node.name, node.price()));
        let added: FxHashMap<_, _> = added.collect();
        let nodes = cluster.nodes.iter().zip(&loads.nodes).map(|(node, load)| NodeEntry {
            name: &node.name,
            labels: node
                .labels
                .iter()
                .map(|(key, value)| [key, value].map(|text| texts.position(text)))
                .collect(),
            notes: notes(node, added.get(&node.name).copied()),
            added: added.contains_key(&node.name),
            offered: &load.offered,
            before: &load.before,
            staying: &load.staying,
            after: &load.after,
            stranded: &load.stranded,
        });
        let nodes = nodes.collect();
        let resources =
            loads.resources.iter().map(|&(name, _)| Resource { name, unit: unit_of(name) }).collect();
        Self { resources, texts: texts.values, sizes: sizes.values, nodes, pods }
    }
}

fn pods<'a>(review: &'a Review, size_of: &[usize], texts: &mut Pool<&'a str>) -> Vec<PodEntry<'a>> {
    let Review { cluster, document, plan, .. } = *review;
    let moved = document.moves.iter().map(|step| ((&*step.namespace, &*step.pod), &*step.reason));
    let unplaced = document
        .unplaced
        .iter()
        .flat_map(|group| group.pods.iter().map(|pod| ((&*group.namespace, &**pod), &*group.reason)));
    let reasons: FxHashMap<_, _> = moved.chain(unplaced).collect();
    let place = |node: Option<NodeId>| node.map_or(-1, |node| node.index() as i64);
    let entry = |id: PodId| {
        let (pod, namespace) = (&cluster[id], &*cluster.template_of(id).namespace);
        let reason = texts.position(reasons.get(&(namespace, &*pod.name)).copied().unwrap_or_default());
        let node = place(pod.node);
        PodEntry(&pod.name, texts.position(namespace), size_of[pod.shape.index()], node, node, 0, reason)
    };
    let mut pods: Vec<PodEntry> = (0..cluster.pods.len()).map(PodId::new).map(entry).collect();
    let evictions = plan.evictions.iter().map(|step| (step.pod, None, step.wave));
    let moves = plan.moves.iter().map(|step| (step.pod, Some(step.to), step.wave));
    let bindings = plan.bindings.iter().map(|step| (step.pod, Some(step.node), 0));
    for (pod, node, wave) in evictions.chain(moves).chain(bindings) {
        (pods[pod.index()].4, pods[pod.index()].5) = (place(node), wave);
    }
    pods
}

/// What else bears on a node's pods. A node that the plan adds comes with its price, if it has one.
fn notes(node: &Node, added: Option<Option<u64>>) -> Vec<String> {
    let state = [
        added.map(|cost| {
            format!(
                "Added by the plan{}",
                cost.map_or(String::new(), |it| format!(", at a price of {}", price(it)))
            )
        }),
        node.cordoned.then(|| "Cordoned".to_owned()),
        (node.health != Health::Ready).then(|| format!("Condition {:?}", node.health)),
        node.usage.as_ref().map(|usage| {
            let amounts = usage.iter().map(|(name, amount)| crate::text::amount_of(name, amount));
            format!("Measured use: {}", crate::text::some_of(amounts, 4))
        }),
    ];
    let taints =
        node.taints.iter().map(|taint| format!("Taint {}={}:{:?}", taint.key, taint.value, taint.effect));
    state.into_iter().flatten().chain(taints).collect()
}
