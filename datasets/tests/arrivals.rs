use stowage_datasets::Arrivals;
use stowage_solver::Gpus;
use stowage_solver::model::{Cluster, Node, Pod, Template};

/// Eight GPUs, and pods that ask for 1, 2 and none.
fn trace() -> Cluster {
    let mut cluster = Cluster::default();
    cluster.add_node(Node::new("n", [("nvidia.com/gpu", 8)]));
    let template = cluster.add_template(Template::default());
    for (name, gpus) in [("a", 1), ("b", 2), ("c", 0)] {
        let shape = cluster.add_shape(template, [("nvidia.com/gpu", gpus)]);
        cluster.add_pod(Pod::new(name, shape));
    }
    cluster
}

#[test]
fn the_workload_is_the_longest_prefix_within_the_demand() {
    let cluster =
        Arrivals::read(b"1\r\n0\r\n2\r\n0\r\n1\r\n2\r\n").unwrap().apply(&trace(), Some(50)).unwrap();
    assert_eq!(cluster.pods.iter().map(|pod| &*pod.name).collect::<Vec<_>>(), ["b", "a", "c", "a-2"]);
}

#[test]
fn drawn_arrivals_come_close_to_the_demand() {
    let cluster = Arrivals::draw(&trace(), 100, 1).unwrap().apply(&trace(), Some(100)).unwrap();
    let demand: u64 = cluster.pods.iter().map(|pod| Gpus::of(&cluster).asked(pod.shape)).sum();
    assert!((7 * Gpus::ONE..=Gpus::of(&cluster).total()).contains(&demand));
}

#[test]
fn a_row_outside_the_trace_is_refused() {
    assert!(Arrivals::read(b"3\n").unwrap().apply(&trace(), None).is_err());
    assert_eq!(Arrivals::read(b"0\nx\n").unwrap_err().line, Some(2));
}
