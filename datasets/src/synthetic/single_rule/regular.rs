//! The clusters that are not random, so that the best result is plain to see.

use std::io;

use serde_json::json;

use super::policy::{priority_class, set_priority};
use super::{App, SMALL};
use crate::synthetic::list::List;
use crate::synthetic::objects::{self, HOST, REQUIRED};

const NAMESPACE: &str = "shop";
pub(super) const LOW_PODS: usize = 7;
pub(super) const URGENT_PODS: usize = 2;

fn write_nodes(nodes: usize, list: &mut List) -> io::Result<()> {
    list.push(objects::namespace(NAMESPACE))?;
    list.extend((0..nodes).map(|at| SMALL.node(at)))
}

pub(super) fn pairs(nodes: usize, demand: f64, list: &mut List) -> io::Result<()> {
    const REPLICAS: usize = 3;
    write_nodes(nodes, list)?;
    let pairs = (nodes as f64 * SMALL.cpus as f64 * demand / (2 * REPLICAS) as f64).round() as usize;
    for pair in 0..pairs {
        let [first, second] =
            [0, 1].map(|at| App::new(2 * pair + at, NAMESPACE.into(), REPLICAS, 1000, 1024));
        let pod = |app: &App, replica| app.pod(&format!("{}-{replica}", app.name), "ReplicaSet", None);
        list.extend((0..REPLICAS).map(|replica| pod(&first, replica)))?;
        list.extend((0..REPLICAS).map(|replica| {
            let mut pod = pod(&second, replica);
            pod["spec"]["affinity"]["podAffinity"][REQUIRED] = json!([objects::term(&first.name, HOST)]);
            pod
        }))?;
    }
    Ok(())
}

pub(super) fn preempt(nodes: usize, list: &mut List) -> io::Result<()> {
    write_nodes(nodes, list)?;
    for (priority, for_a_node, runs) in [(0, LOW_PODS, true), (1000, URGENT_PODS, false)] {
        let app = App::new(priority as usize, NAMESPACE.into(), nodes * for_a_node, 2000, 2048);
        list.push(priority_class(priority))?;
        list.extend((0..app.replicas).map(|replica| {
            let home = runs.then_some(replica / for_a_node);
            let mut pod = app.pod(&format!("{}-{replica}", app.name), "ReplicaSet", home);
            set_priority(&mut pod, priority);
            pod
        }))?;
    }
    Ok(())
}
