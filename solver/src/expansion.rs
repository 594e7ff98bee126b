//! The cheapest set of nodes to add so that everything fits.
//!
//! Copies of each node type join the cluster as candidates, existing nodes cost nothing, and the cost
//! objective chooses. Candidates that stay empty are dropped again.

use rustc_hash::FxHashSet;

use crate::model::{Amounts, Cluster, Effect, Node, NodeId, Pod, PodId, PodSpec, Shape, Text};
use crate::{Effort, Error, Objective, Options, Outcome, plan, verify};

const HOSTNAME: &str = "kubernetes.io/hostname";
/// Taints that tell of a node's present state, which a new copy does not share.
const STATE_TAINTS: [&str; 4] = ["node.kubernetes.io/", "stowage/", "karpenter.sh/disrupt", "ToBeDeleted"];
const MOST_CANDIDATES: usize = 200_000;
/// Each is tried on every node.
const SHAPES_BOUNDED: usize = 256;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Expansion {
    /// Its cost and the bound on it are those of the added nodes alone.
    pub outcome: Outcome,
    pub added: Vec<Added>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Added {
    pub node: NodeId,
    /// A position in the types that were offered.
    pub of_type: usize,
}

/// Adds a new node, with a pod of each DaemonSet that would run there.
pub fn provision(cluster: &mut Cluster, node: Node) -> Result<NodeId, Error> {
    let id = cluster.add_node(node);
    for at in 0..cluster.daemons.len() {
        let shape = cluster.daemons[at];
        let template =
            cluster.shapes.get(shape.index()).and_then(|shape| cluster.templates.get(shape.template.index()));
        let template =
            template.ok_or(Error::Inconsistent("a DaemonSet names a shape that does not exist"))?;
        if may_run_on(&template.spec, &cluster[id]) {
            let owner = template.owner.as_ref().map_or("daemon", |owner| &owner.name);
            let pod = Pod::new(format!("{owner}-{}", cluster[id].name), shape);
            cluster.add_pod(Pod { node: Some(id), ..pod });
        }
    }
    Ok(id)
}

/// Plans `cluster` with as cheap a set of copies of `types` as the search finds, and leaves those in it.
///
/// Every type needs a price. The copies of type `t` are named `new-t-0`, `new-t-1` and so on.
pub fn expand(cluster: &mut Cluster, types: &[Node], options: &Options) -> Result<Expansion, Error> {
    if let Some(unpriced) = types.iter().find(|node| node.price.is_none()) {
        return Err(Error::Options(format!("the node type {} has no price", unpriced.name)));
    }
    let prices: Vec<_> = cluster.nodes.iter_mut().map(|node| node.price.replace(0)).collect();
    let mut yard = Yard { nodes: cluster.nodes.len(), pods: cluster.pods.len(), cluster, types };
    let expansion = yard.choose(&Options { objective: Objective::Cost, ..options.clone() });
    if expansion.is_err() {
        yard.clear();
    }
    cluster.nodes.iter_mut().zip(prices).for_each(|(node, price)| node.price = price);
    expansion
}

/// A cluster with candidates, and its size without them.
struct Yard<'a> {
    cluster: &'a mut Cluster,
    types: &'a [Node],
    nodes: usize,
    pods: usize,
}

impl Yard<'_> {
    fn choose(&mut self, options: &Options) -> Result<Expansion, Error> {
        let counts = self.enough_candidates(options)?;
        let offered = self.stock(&counts)?;
        let mut outcome = plan(self.cluster, options)?;
        let used = self.used(&outcome, &offered);
        let added = self.stock(&self.count_by_type(&used))?;
        self.renumber(&mut outcome, &used, &added);
        // Fewer nodes mean fewer topology domains, which `minDomains` can object to.
        if !verify(self.cluster, &outcome.plan, &options.guards)?.is_empty() {
            let bounds = outcome.bounds;
            outcome = plan(self.cluster, options)?;
            outcome.bounds.placed = bounds.placed;
            outcome.bounds.cost = Some(0);
            outcome.optimal = false;
        }
        // The bound knew only of the candidates; a plan that takes more of one type costs at least that many.
        let could_use_more = |&(node, &count): &(&Node, &usize)| {
            let node = fresh_copy(node, node.name.clone());
            let takes = |&pod: &PodId| {
                holds(&node, &self.cluster.shape_of(pod).requests)
                    && may_run_on(&self.cluster.template_of(pod).spec, &node)
            };
            count > 0 && self.cluster.pending().filter(takes).nth(count).is_some()
        };
        let capped = self.types.iter().zip(&counts).filter(could_use_more);
        let beyond =
            capped.map(|(node, &count)| node.price.unwrap_or(0).saturating_mul(count as u64 + 1)).min();
        if beyond.is_some() && beyond < outcome.bounds.cost {
            (outcome.bounds.cost, outcome.optimal) = (beyond, false);
        }
        let needed = self.dearest_node_needed(&outcome);
        if needed > outcome.bounds.cost {
            outcome.bounds.cost = needed;
            outcome.optimal = outcome.cost == needed && outcome.unplaced.is_empty();
        }
        Ok(Expansion {
            outcome,
            added: added.into_iter().map(|(node, of_type)| Added { node, of_type }).collect(),
        })
    }

    /// A bound on the price: a pod that no existing node could ever hold needs a type that does.
    fn dearest_node_needed(&self, outcome: &Outcome) -> Option<u64> {
        let cluster = &*self.cluster;
        let on_new_nodes = outcome.plan.bindings.iter().filter(|step| step.node.index() >= self.nodes);
        let mut seen = FxHashSet::default();
        let shapes = on_new_nodes.map(|step| cluster[step.pod].shape).filter(|&shape| seen.insert(shape));
        let needed = |shape: &Shape| {
            let spec = &cluster[shape.template].spec;
            let takes = |node: &Node| holds(node, &shape.requests) && may_run_on(spec, node);
            let cheapest =
                self.types.iter().filter(|node| holds(node, &shape.requests)).map(|node| node.price).min();
            cheapest?.filter(|_| !cluster.nodes[..self.nodes].iter().any(takes))
        };
        shapes.take(SHAPES_BOUNDED).filter_map(|shape| needed(&cluster[shape])).max()
    }

    /// How many of each type to offer: from an estimate, doubled while a quick plan uses them all.
    fn enough_candidates(&mut self, options: &Options) -> Result<Vec<usize>, Error> {
        let quick = Options { effort: Effort::Fast, time_limit: None, ilp: false, ..options.clone() };
        let alone = plan(self.cluster, &quick)?;
        let waiting: Vec<PodId> = alone.unplaced.into_iter().flat_map(|group| group.pods).collect();
        if waiting.is_empty() {
            return Ok(vec![0; self.types.len()]);
        }
        let pending = self.cluster.pending().count();
        let mut counts: Vec<usize> = self.types.iter().map(|node| self.estimate(node, &waiting)).collect();
        let mut placed = None;
        loop {
            let offered = self.stock(&counts)?;
            let outcome = plan(self.cluster, &quick)?;
            let used = self.count_by_type(&self.used(&outcome, &offered));
            // A refused gang uses no candidate, however few it lacks.
            let mut unplaced = outcome.unplaced.iter().flat_map(|group| &group.pods);
            let gang_waits = unplaced.any(|&pod| self.cluster.template_of(pod).gang.is_some());
            let is_short = |count: usize, used: usize| used == count || (gang_waits && count < waiting.len());
            let grown =
                |(&count, &used)| if is_short(count, used) { (2 * count).min(pending) } else { count };
            let next: Vec<usize> = counts.iter().zip(&used).map(grown).collect();
            let gained = placed.replace(outcome.plan.bindings.len()) < placed;
            if next == counts || (!gained && next.iter().sum::<usize>() > MOST_CANDIDATES) {
                return Ok(counts);
            }
            counts = next;
        }
    }

    /// Twice the nodes of this type that the waiting pods would fill.
    fn estimate(&self, node: &Node, waiting: &[PodId]) -> usize {
        let mut total = Amounts::default();
        let mut pods = 0;
        for requests in waiting.iter().map(|&pod| &self.cluster.shape_of(pod).requests) {
            if holds(node, requests) {
                total.add(requests);
                pods += 1;
            }
        }
        total.set(Amounts::PODS, pods);
        let filled =
            total.iter().map(|(name, amount)| amount.div_ceil(node.allocatable.get(name).max(1))).max();
        (2 * filled.unwrap_or(0)).min(pods) as usize + 1
    }

    /// Replaces the candidates with so many of each type.
    fn stock(&mut self, counts: &[usize]) -> Result<Vec<(NodeId, usize)>, Error> {
        let found = counts.iter().sum();
        if found > MOST_CANDIDATES {
            return Err(Error::Limit {
                what: "the number of candidate nodes",
                limit: MOST_CANDIDATES,
                found,
            });
        }
        self.clear();
        let mut taken: FxHashSet<Text> = self.cluster.nodes.iter().map(|node| node.name.clone()).collect();
        let mut stocked = Vec::new();
        for (of_type, (node, &count)) in self.types.iter().zip(counts).enumerate() {
            let names = (0u64..).map(|index| Text::from(format!("new-{}-{index}", node.name)));
            for name in names.filter(|name| taken.insert(name.clone())).take(count) {
                stocked.push((provision(self.cluster, fresh_copy(node, name))?, of_type));
            }
        }
        Ok(stocked)
    }

    fn clear(&mut self) {
        self.cluster.nodes.truncate(self.nodes);
        self.cluster.pods.truncate(self.pods);
    }

    fn used(&self, outcome: &Outcome, offered: &[(NodeId, usize)]) -> Vec<(NodeId, usize)> {
        let used: FxHashSet<NodeId> = outcome.plan.bindings.iter().map(|step| step.node).collect();
        offered.iter().copied().filter(|(node, _)| used.contains(node)).collect()
    }

    fn count_by_type(&self, nodes: &[(NodeId, usize)]) -> Vec<usize> {
        let mut counts = vec![0; self.types.len()];
        nodes.iter().for_each(|&(_, of_type)| counts[of_type] += 1);
        counts
    }

    /// Gives the used candidates the ids that they have now that the others are gone.
    fn renumber(&self, outcome: &mut Outcome, used: &[(NodeId, usize)], added: &[(NodeId, usize)]) {
        let renumbered = |node: NodeId| match node.index() < self.nodes {
            true => Some(node),
            false => used.binary_search_by_key(&node, |used| used.0).ok().map(|at| added[at].0),
        };
        for step in &mut outcome.plan.bindings {
            step.node = renumbered(step.node).unwrap_or(step.node);
        }
        for feasible in outcome.unplaced.iter_mut().map(|group| &mut group.explanation.feasible) {
            *feasible = feasible.iter().copied().filter_map(renumbered).collect();
        }
    }
}

/// A node like `model`, as it would be on its first day.
fn fresh_copy(model: &Node, name: Text) -> Node {
    let mut node = Node::new(name.clone(), model.allocatable.clone());
    node.labels = model.labels.clone();
    node.labels.set(HOSTNAME, name);
    node.taints = model.taints.clone();
    node.taints.retain(|taint| !STATE_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix)));
    node.cards = model.cards.clone();
    node.cards.iter_mut().for_each(|card| card.uuid = Text::default());
    node.price = model.price;
    node
}

fn holds(node: &Node, requests: &Amounts) -> bool {
    requests.iter().all(|(name, amount)| name == Amounts::PODS || amount <= node.allocatable.get(name))
}

/// The DaemonSet controller's test, which looks at neither room nor other pods.
fn may_run_on(spec: &PodSpec, node: &Node) -> bool {
    spec.node_selector.matches(&node.labels)
        && spec.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
        && node.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.tolerates(taint))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Gang, HostPort, Membership, Owner, OwnerKind, Selector, Template};

    fn node(name: &str, cpu: u64, price: u64) -> Node {
        Node { price: Some(price), ..Node::new(name, [("cpu", cpu), ("pods", 110)]) }
    }

    /// One node of 4 CPUs, and `pods` pending pods of 2.
    fn crowded(pods: usize, template: Template) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.add_node(node("old", 4, 1000));
        let template = cluster.add_template(template);
        let shape = cluster.add_shape(template, [("cpu", 2)]);
        cluster.pods = (0..pods).map(|at| Pod::new(format!("p-{at}"), shape)).collect();
        cluster
    }

    /// The price of the added nodes, and how many of each type there are.
    fn bought(mut cluster: Cluster) -> (Option<u64>, [usize; 2]) {
        let found =
            expand(&mut cluster, &[node("small", 4, 5), node("large", 16, 12)], &Options::default()).unwrap();
        assert_eq!(found.outcome.plan.bindings.len(), cluster.pending().count());
        assert_eq!(verify(&cluster, &found.outcome.plan, &Default::default()).unwrap(), []);
        assert_eq!((cluster.nodes.len(), cluster.nodes[0].price), (1 + found.added.len(), Some(1000)));
        assert!(found.outcome.bounds.cost <= found.outcome.cost);
        (
            found.outcome.cost,
            [0, 1].map(|wanted| found.added.iter().filter(|added| added.of_type == wanted).count()),
        )
    }

    #[test]
    fn nothing_is_added_where_everything_fits() {
        assert_eq!(bought(crowded(2, Template::default())), (Some(0), [0, 0]));
    }

    #[test]
    fn the_cheapest_mix_is_added() {
        assert_eq!(bought(crowded(12, Template::default())), (Some(17), [1, 1]));
    }

    #[test]
    fn a_type_that_holds_no_pod_does_not_weaken_the_bound() {
        let mut cluster = crowded(22, Template::default());
        let found =
            expand(&mut cluster, &[node("tiny", 1, 1), node("small", 4, 5)], &Options::default()).unwrap();
        assert_eq!((found.outcome.cost, found.outcome.bounds.cost), (Some(50), Some(50)));
    }

    #[test]
    fn daemons_take_room_only_where_they_would_run() {
        for (node_selector, expected) in
            [(Selector::default(), (Some(17), [1, 1])), (Selector::nothing(), (Some(12), [0, 1]))]
        {
            let mut cluster = crowded(10, Template::default());
            let spec = PodSpec { node_selector, ..PodSpec::default() }.into();
            let owner = Some(Owner::new(OwnerKind::DaemonSet, "agent"));
            let template = cluster.add_template(Template { owner, spec, ..Template::default() });
            let shape = cluster.add_shape(template, [("cpu", 1)]);
            cluster.daemons.push(shape);
            assert_eq!(bought(cluster), expected);
        }
    }

    #[test]
    fn candidates_grow_until_a_gang_of_one_pod_to_a_node_fits() {
        let spec =
            PodSpec { host_ports: vec![HostPort { port: 80, ..HostPort::default() }], ..PodSpec::default() };
        let mut cluster = crowded(
            40,
            Template { spec: spec.into(), gang: Some(Membership::default()), ..Template::default() },
        );
        cluster.gangs.push(Gang { min_members: 40, ..Gang::default() });
        cluster.shapes[0].requests.set("cpu", 1);
        assert_eq!(bought(cluster).1.iter().sum::<usize>(), 39);
    }
}
