//! What is bought, and at what price.

use super::*;
use crate::model::{Cluster, Node, Pod, PodSpec};
use crate::model::{Gang, HostPort, Membership, Owner, OwnerKind, Selector, Template};
use crate::{Error, Options, verify};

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

fn expand_with(cluster: &mut Cluster, types: &[Node], options: &Options) -> Result<Expansion, Error> {
    expand(cluster, &Catalogue::of_types(cluster, types), options)
}

/// The price of the added nodes, and how many of each type there are.
fn bought(mut cluster: Cluster) -> (Option<u64>, [usize; 2]) {
    let found = expand_with(&mut cluster, &[node("small", 4, 5), node("large", 16, 12)], &Options::default())
        .unwrap();
    assert_eq!(found.outcome.plan.bindings.len(), cluster.pending().count());
    assert_eq!(verify(&cluster, &found.outcome.plan, &Default::default()).unwrap(), []);
    assert_eq!((cluster.nodes.len(), cluster.nodes[0].price), (1 + found.added.len(), Some(1000)));
    assert!(found.outcome.bounds.cost <= found.outcome.cost);
    (
        found.outcome.cost,
        [0, 1].map(|wanted| found.added.iter().filter(|added| added.offer == wanted).count()),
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
        expand_with(&mut cluster, &[node("tiny", 1, 1), node("small", 4, 5)], &Options::default()).unwrap();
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
    let mut cluster =
        crowded(40, Template { spec: spec.into(), gang: Some(Membership::default()), ..Template::default() });
    cluster.gangs.push(Gang { min_members: 40, ..Gang::default() });
    cluster.shapes[0].requests.set("cpu", 1);
    assert_eq!(bought(cluster).1.iter().sum::<usize>(), 39);
}
