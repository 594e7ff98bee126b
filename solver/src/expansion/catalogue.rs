//! The nodes that can be had: each type in each zone and pool where it runs.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    Amounts, Cluster, Labels, Node, NodePool, NodeSelector, Operator, OwnerKind, Requirement, Taint, Text,
};
use crate::rules::replicas::zone_label;

/// Labels by which node groups name themselves.
const POOL_LABELS: [&str; 7] = [
    NodePool::LABEL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "agentpool",
];
/// Parts of the keys of taints and labels that tell of a node's present state, which a new one does not share.
const PASSING: [&str; 8] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/exclude-from",
    "uninitialized",
    "karpenter.sh/disrupt",
    "karpenter.sh/unregistered",
    "ToBeDeleted",
    "DeletionCandidate",
];
/// The zones of a cluster that does not exist yet, if its pods spread over zones and name none.
const NEW_ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];

#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub offers: Vec<Offer>,
    /// For each pool with limits, what it may still grow by in the resources that it limits.
    pub(super) limits: Vec<Vec<(Text, u64)>>,
}

#[derive(Clone, Debug)]
pub struct Offer {
    /// As on its first day, and named after its type. Static pods are taken off its allocatable.
    pub node: Node,
    /// A position in the catalogue's limits.
    pub(super) limit: Option<usize>,
}

impl Offer {
    pub fn zone(&self) -> Option<&Text> {
        self.node.labels.get(Node::ZONE)
    }

    pub fn pool(&self) -> Option<&Text> {
        pool_of(&self.node)
    }
}

impl Catalogue {
    /// Offers each type, which is named by its node, through each of the cluster's NodePools that
    /// accepts it. One that names no zone is on offer in every zone.
    pub fn of_types(cluster: &Cluster, types: &[Node]) -> Self {
        let (zones, mut nodes) = (zones(cluster), Vec::new());
        for model in types {
            let mut node = first_day(model, model.name.clone());
            if node.labels.get(NodePool::INSTANCE_TYPE).is_none() {
                node.labels.set(NodePool::INSTANCE_TYPE, model.name.clone());
            }
            let pooled = cluster.node_pools.iter().filter(|_| pool_of(&node).is_none());
            let pooled: Vec<Node> = pooled.flat_map(|pool| through_pool(&node, pool, &zones)).collect();
            nodes.extend(if pooled.is_empty() { in_zones(&node, &zones) } else { pooled });
        }
        Self::new(cluster, nodes)
    }

    /// Learns types from some of the cluster's nodes, each given with the name of its type.
    pub fn of_nodes(cluster: &Cluster, models: &[(Text, &Node)]) -> Self {
        let mut groups = BTreeMap::<_, Vec<&Node>>::new();
        for (name, node) in models {
            // Without a pool's name, only taints tell pools apart.
            let taints = lasting_taints(node).filter(|_| pool_of(node).is_none());
            let taints: BTreeSet<_> = taints.map(|taint| (&taint.key, &taint.value)).collect();
            groups.entry((name, pool_of(node), taints)).or_default().push(node);
        }
        let (statics, zone_key, mut nodes) =
            (static_pods(cluster), zone_label(cluster).unwrap_or(Node::ZONE), Vec::new());
        for ((name, pool, _), group) in groups {
            let mut by_zone = BTreeMap::<_, Vec<&Node>>::new();
            group.iter().for_each(|&node| by_zone.entry(node.labels.get(zone_key)).or_default().push(node));
            let learnt: Vec<Node> =
                by_zone.values().map(|alike| learn(name, alike, &group, &statics)).collect();
            let pool = cluster.node_pools.iter().find(|known| Some(&known.name) == pool);
            let listed =
                pool.into_iter().flat_map(|pool| listed(&pool.requirements.requirements, Node::ZONE));
            let further: Vec<Text> =
                listed.filter(|&zone| !by_zone.contains_key(&Some(zone))).cloned().collect();
            let mut anywhere = learn(name, &group, &group, &statics);
            anywhere.labels =
                anywhere.labels.iter().filter(|(key, _)| !key.contains("zone")).map(owned).collect();
            nodes.extend(learnt.into_iter().chain(further.iter().map(|zone| in_zone(&anywhere, zone))));
        }
        Self::new(cluster, nodes)
    }

    fn new(cluster: &Cluster, nodes: Vec<Node>) -> Self {
        let is_in = |node: &Node, pool: &NodePool| node.labels.get(NodePool::LABEL) == Some(&pool.name);
        let room = |pool: &NodePool| {
            let members = || cluster.nodes.iter().filter(|node| is_in(node, pool));
            let used = |name: &str| members().map(|node| u128::from(counted(node, name))).sum::<u128>();
            let left = |(name, most): &(Text, u64)| {
                (name.clone(), u128::from(*most).saturating_sub(used(name)) as u64)
            };
            pool.limits.iter().map(left).collect()
        };
        let limited: Vec<&NodePool> =
            cluster.node_pools.iter().filter(|pool| !pool.limits.is_empty()).collect();
        let offer = |node: Node| Offer { limit: limited.iter().position(|pool| is_in(&node, pool)), node };
        Self {
            offers: nodes.into_iter().map(offer).collect(),
            limits: limited.into_iter().map(room).collect(),
        }
    }
}

/// What a node takes of a pool's limit. Karpenter counts capacity, of which only allocatable is
/// known, so CPUs are rounded up to whole ones.
pub(super) fn counted(node: &Node, resource: &str) -> u64 {
    match resource {
        NodePool::NODES => 1,
        Amounts::CPU => node.allocatable.get(resource).div_ceil(1000).saturating_mul(1000),
        _ => node.allocatable.get(resource),
    }
}

fn pool_of(node: &Node) -> Option<&Text> {
    POOL_LABELS.iter().find_map(|label| node.labels.get(label))
}

fn owned((key, value): (&Text, &Text)) -> (Text, Text) {
    (key.clone(), value.clone())
}

fn is_passing(key: &str) -> bool {
    PASSING.iter().any(|part| key.contains(part))
}

fn lasting_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    let is_condition = |key: &str| key.starts_with("node.kubernetes.io/") || key.starts_with("stowage/");
    node.taints.iter().filter(move |taint| !is_condition(&taint.key) && !is_passing(&taint.key))
}

fn first_day(model: &Node, name: Text) -> Node {
    let mut node = Node::new(name, model.allocatable.clone());
    node.labels = model.labels.iter().filter(|(key, _)| !is_passing(key)).map(owned).collect();
    node.taints = lasting_taints(model).cloned().collect();
    node.cards = model.cards.clone();
    node.cards.iter_mut().for_each(|card| card.uuid = Text::default());
    node.price = model.price;
    node
}

/// What all of some like nodes have in common. `pool` has them and those of other zones.
fn learn(name: &Text, alike: &[&Node], pool: &[&Node], statics: &BTreeMap<&Text, Amounts>) -> Node {
    let model = alike
        .iter()
        .max_by_key(|node| (node.price.is_some(), node.allocatable.iter().count()))
        .unwrap_or(&alike[0]);
    let mut node = first_day(model, name.clone());
    let is_shared = |(key, value): &(&Text, &Text)| {
        (***value != *model.name || key.contains("zone"))
            && alike.iter().all(|other| other.labels.get(key) == Some(value))
    };
    let mut labels: Labels = node.labels.iter().filter(is_shared).map(owned).collect();
    model
        .labels
        .get(NodePool::INSTANCE_TYPE)
        .inspect(|&value| labels.set(NodePool::INSTANCE_TYPE, value.clone()));
    node.labels = labels;
    node.taints.retain(|taint| pool.iter().all(|other| other.taints.contains(taint)));
    for (resource, amount) in model.allocatable.iter() {
        let taken =
            alike.iter().map(|other| statics.get(&other.name).map_or(0, |pods| pods.get(resource))).min();
        node.allocatable.set(resource, amount.saturating_sub(taken.unwrap_or(0)));
    }
    node
}

/// By the name of a node, what its static pods take.
fn static_pods(cluster: &Cluster) -> BTreeMap<&Text, Amounts> {
    let mut taken = BTreeMap::<_, Amounts>::new();
    for (pod, node) in cluster.pods.iter().filter_map(|pod| Some((pod, pod.node?))) {
        let shape = &cluster[pod.shape];
        if cluster[shape.template].owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::Node) {
            let sum = taken.entry(&cluster[node].name).or_default();
            let slots = sum.get(Amounts::PODS) + 1;
            sum.add(&shape.requests);
            sum.set(Amounts::PODS, slots);
        }
    }
    taken
}

fn listed<'a>(requirements: &'a [Requirement], key: &'a str) -> impl Iterator<Item = &'a Text> {
    requirements
        .iter()
        .filter(move |test| *test.key == *key && test.operator == Operator::In)
        .flat_map(|test| &test.values)
}

/// Those of the nodes, or else those that pods and volumes name.
fn zones(cluster: &Cluster) -> Vec<Text> {
    let mut zones: BTreeSet<&Text> =
        cluster.nodes.iter().filter_map(|node| node.labels.get(Node::ZONE)).collect();
    if cluster.nodes.is_empty() {
        let specs = || cluster.templates.iter().map(|template| &template.spec);
        let volumes = cluster.storage.volumes.iter().map(|volume| &volume.node_affinity);
        let affinities = specs().map(|spec| &spec.node_affinity).chain(volumes).flatten();
        let terms = affinities.flat_map(|affinity: &NodeSelector| &affinity.terms).map(|term| &term.labels);
        let selectors = terms.chain(specs().map(|spec| &spec.node_selector));
        zones.extend(selectors.flat_map(|selector| listed(&selector.requirements, Node::ZONE)));
        let spreads = specs()
            .flat_map(|spec| spec.spread.iter().chain(&spec.preferences.spread))
            .map(|rule| &rule.topology_key);
        let terms = specs()
            .flat_map(|spec| spec.pod_affinity.iter().chain(&spec.pod_anti_affinity))
            .map(|term| &term.topology_key);
        if zones.is_empty() && spreads.chain(terms).any(|key| **key == *Node::ZONE) {
            return NEW_ZONES.map(Text::from).into();
        }
    }
    zones.into_iter().cloned().collect()
}

fn in_zone(node: &Node, zone: &Text) -> Node {
    let mut node = node.clone();
    node.labels.set(Node::ZONE, zone.clone());
    node
}

fn in_zones(node: &Node, zones: &[Text]) -> Vec<Node> {
    match node.labels.get(Node::ZONE).is_some() || zones.is_empty() {
        true => vec![node.clone()],
        false => zones.iter().map(|zone| in_zone(node, zone)).collect(),
    }
}

/// The type as the pool would make it. A requirement on a label that the type does not state is taken to be met.
fn through_pool(model: &Node, pool: &NodePool, zones: &[Text]) -> Vec<Node> {
    let (mut node, requirements) = (model.clone(), &pool.requirements.requirements);
    pool.labels.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
    node.labels.set(NodePool::LABEL, pool.name.clone());
    node.taints.extend(pool.taints.iter().filter(|taint| !model.taints.contains(taint)).cloned());
    for test in requirements.iter().filter(|test| test.operator == Operator::In && *test.key != *Node::ZONE) {
        if let ([only], None) = (&test.values[..], node.labels.get(&test.key)) {
            node.labels.set(test.key.clone(), only.clone());
        }
    }
    let own: Vec<Text> = listed(requirements, Node::ZONE).cloned().collect();
    let is_accepted = |node: &Node| {
        requirements.iter().all(|test| node.labels.get(&test.key).is_none() || test.holds(&node.labels))
    };
    in_zones(&node, if own.is_empty() { zones } else { &own }).into_iter().filter(is_accepted).collect()
}
