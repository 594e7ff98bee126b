//! The planner beside a cluster that is compiled afresh.

use fastrand::Rng;

use super::*;
use crate::model::{Owner, OwnerKind, ShapeId};
use crate::tests::{laws::seeds, random};
use crate::{Binding, Effort, Objective, Options, Plan, plan, verify};

/// The same events, applied to a plain cluster. `None` stands for what is gone.
struct Twin {
    source: Cluster,
    nodes: Vec<Option<Node>>,
    pods: BTreeMap<PodId, Pod>,
}

impl Twin {
    /// With that one of the waiting pods last, and the ids that the nodes have in it.
    fn cluster(&self, waiting: PodId) -> (Cluster, Vec<NodeId>) {
        let (mut cluster, mut ids) =
            (Cluster { nodes: Vec::new(), pods: Vec::new(), ..self.source.clone() }, Vec::new());
        for node in &self.nodes {
            ids.push(node.clone().map_or(NodeId::default(), |node| cluster.add_node(node)));
        }
        for pod in self.pods.values().filter(|pod| pod.node.is_some()).chain([&self.pods[&waiting]]) {
            cluster.add_pod(Pod { node: pod.node.map(|node| ids[node.index()]), ..pod.clone() });
        }
        cluster.expect_usage();
        (cluster, ids)
    }

    fn add_node(&mut self, planner: &mut Planner, model: &Node, name: String) {
        let mut node = Node { name: name.as_str().into(), ..model.clone() };
        node.labels.set("kubernetes.io/hostname", name);
        let at = planner.add_node(node.clone()).index();
        self.nodes.resize(self.nodes.len().max(at + 1), None);
        self.nodes[at] = Some(node);
    }
}

#[test]
fn after_any_events_a_pod_is_placed_as_validly_and_as_often_as_by_a_fresh_compile() {
    let (mut placed, mut refused, mut narrowed) = (0, 0, 0);
    for seed in seeds(120) {
        let ((mut source, guards), mut rng) = (random::cluster(seed), Rng::with_seed(seed));
        source.templates.iter_mut().for_each(|template| template.gang = None);
        let mut models: Vec<ShapeId> = source
            .pending()
            .filter(|&pod| Planner::accepts(&source, pod))
            .map(|pod| source[pod].shape)
            .collect();
        models.dedup();
        source.pods.retain(|pod| pod.node.is_some());
        (source.storage, source.devices) = Default::default();
        let (mut planner, options) = (
            Planner::new(source.clone()).unwrap(),
            Options { guards, effort: Effort::Fast, ..Options::default() },
        );
        let pods = source.pods.iter().cloned().enumerate().map(|(at, pod)| (PodId::new(at), pod)).collect();
        let mut twin =
            Twin { nodes: source.nodes.iter().cloned().map(Some).collect(), pods, source: source.clone() };
        (0..20).for_each(|at| {
            twin.add_node(&mut planner, rng.choice(&source.nodes).unwrap(), format!("more-{at}"))
        });
        for step in 0..60 {
            let at = rng.usize(..twin.nodes.len());
            match (rng.u8(..12), rng.choice(&models)) {
                (0, _) => {
                    twin.add_node(&mut planner, rng.choice(&source.nodes).unwrap(), format!("new-{step}"))
                }
                (1, _) if twin.nodes[at].take().is_some() => {
                    planner.remove_node(NodeId::new(at));
                    twin.pods.retain(|_, pod| pod.node != Some(NodeId::new(at)));
                }
                (2, _) => twin.nodes[at].iter_mut().for_each(|node| {
                    node.cordoned ^= true;
                    planner.update_node(NodeId::new(at), node.clone());
                }),
                (3 | 4, _) => {
                    rng.choice(twin.pods.keys().copied().collect::<Vec<_>>()).into_iter().for_each(|pod| {
                        planner.remove_pod(pod);
                        twin.pods.remove(&pod);
                    })
                }
                (_, Some(&shape)) => {
                    let pod = Pod::new(format!("p-{step}"), shape);
                    let id = planner.add_pod(
                        pod.clone(),
                        &source[source[shape].template],
                        source[shape].requests.clone(),
                    );
                    twin.pods.insert(id, pod);
                    let (whole, ids) = twin.cluster(id);
                    let breadth = if step % 3 == 0 { Breadth::All } else { Breadth::Likely(Objective::Pack) };
                    let found = planner.plan(&[id], (breadth, &[]), |part| plan(part, &options)).unwrap();
                    let seat =
                        found.as_ref().and_then(|(part, it)| Some(part.translate(it.plan.bindings.first()?)));
                    assert_eq!(
                        seat.is_some(),
                        plan(&whole, &options).unwrap().unplaced.is_empty(),
                        "seed {seed}, step {step}"
                    );
                    let Some(seat) = seat else {
                        refused += 1;
                        continue;
                    };
                    let bindings = vec![Binding {
                        pod: PodId::new(whole.pods.len() - 1),
                        node: ids[seat.node.index()],
                        ..seat.clone()
                    }];
                    let faults =
                        verify(&whole, &Plan { bindings, ..Plan::default() }, &options.guards).unwrap();
                    assert_eq!(faults, [], "seed {seed}, step {step}");
                    planner.bind(id, seat.node, &seat.cards);
                    twin.pods.insert(id, planner.pod(id).clone());
                    placed += 1;
                    narrowed +=
                        usize::from(found.is_some_and(|(part, _)| 2 * part.nodes.len() < whole.nodes.len()));
                }
                _ => {}
            }
        }
    }
    assert!(placed > 500 && refused > 100 && narrowed > 200, "{placed} {refused} {narrowed}");
}

#[test]
fn a_million_events_leave_nothing_behind() {
    let mut planner = Planner::new(Cluster::default()).unwrap();
    let mut sizes = Vec::new();
    for round in 0..250_000 {
        let node = planner.add_node(Node::new(format!("n{round}"), [("pods", 9)]));
        let mut template =
            Template { owner: Some(Owner::new(OwnerKind::Job, format!("j{round}"))), ..Template::default() };
        template.labels.set("job", format!("j{round}"));
        let pod = planner.add_pod(Pod::default(), &template, Amounts::default());
        planner.bind(pod, node, &[]);
        planner.remove_node(node);
        sizes.push(
            planner.hosts.capacity()
                + planner.members.capacity()
                + planner.kin.size()
                + planner.room.is_used.len(),
        );
    }
    assert!(sizes.iter().all(|&size| size < 100));
}

#[test]
fn the_last_nodes_of_a_type_are_opened_last() {
    let node = |at: usize| Node::new(format!("n{at}"), [("cpu", if at < 4 { 3 } else { 2 }), ("pods", 9)]);
    let mut planner =
        Planner::new(Cluster { nodes: (0..6).map(node).collect(), ..Cluster::default() }).unwrap();
    let mut place = |_| {
        let pod = planner.add_pod(Pod::default(), &Template::default(), [("cpu", 2)].into());
        let planned = planner
            .plan(&[pod], (Breadth::Likely(Objective::Pack), &[]), |part| plan(part, &Options::default()));
        let (part, outcome) = planned.unwrap().unwrap();
        let seat = part.translate(&outcome.plan.bindings[0]);
        planner.bind(pod, seat.node, &[]);
        seat.node.index()
    };
    let order: Vec<usize> = (0..6).map(&mut place).collect();
    assert_eq!(order[..4], [0, 1, 2, 4]);
}
