use serde_json::Value;
use stowage_datasets::{Burst, Instance, Scenario, Synthetic, VectorClass};
use stowage_solver::model::{Cluster, PodId};

fn total(cluster: &Cluster, resource: &str) -> u64 {
    cluster.pending().map(|pod| cluster.shape_of(pod).requests.get(resource)).sum()
}

fn generate(scenario: Scenario, nodes: usize) -> Synthetic {
    Synthetic::generate(&scenario, nodes, 1).unwrap()
}

#[test]
fn every_class_is_seeded_fits_its_bins_and_reads_back() {
    for &class in VectorClass::ALL {
        let instance = class.generate(60, 5, 1).unwrap();
        assert_eq!(class.name().parse(), Ok(class));
        assert_eq!(class.generate(60, 5, 1).unwrap(), instance);
        assert_ne!(class.generate(60, 5, 2).unwrap(), instance);
        let mut text = Vec::new();
        instance.write_vbp(&mut text).unwrap();
        assert_eq!(Instance::read(&text).unwrap(), instance);
        let cluster = instance.to_cluster();
        let mut sizes = cluster.shapes.iter().flat_map(|shape| shape.requests.iter());
        assert!(sizes.all(|(name, size)| size <= cluster.nodes[0].allocatable.get(name)), "{class}");
    }
}

#[test]
fn triplets_leave_no_slack() {
    let class: VectorClass = "triplet-c".parse().unwrap();
    assert_eq!(total(&class.generate(60, 3, 1).unwrap().to_cluster(), "size-2"), 20 * 100);
    assert!(class.generate(61, 3, 1).is_err());
}

#[test]
fn a_burst_has_the_pods_and_load_asked_for() {
    let cluster = generate(Scenario::Burst(Burst::new(3000)), 100).to_cluster();
    assert_eq!(cluster.pending().count(), 3000);
    assert_eq!(total(&cluster, "nvidia.com/gpu"), 56);
    let plain = cluster.shapes.iter().filter(|shape| shape.requests.get("nvidia.com/gpu") == 0).count();
    assert!(plain < 400);
}

#[test]
fn planted_pods_add_up_to_four_fifths_of_the_nodes() {
    let cluster = generate(Scenario::Planted, 50).to_cluster();
    for resource in ["cpu", "memory"] {
        assert_eq!(total(&cluster, resource), 40 * cluster.nodes[0].allocatable.get(resource));
    }
}

#[test]
fn running_pods_never_overfill_a_node() {
    for scenario in [Scenario::Fragmented, Scenario::Gangs, Scenario::Burst(Burst::new(100))] {
        let cluster = generate(scenario, 40).to_cluster();
        let mut used = vec![stowage_solver::model::Amounts::default(); 40];
        for (at, pod) in cluster.pods.iter().enumerate() {
            if let Some(node) = pod.node {
                used[node.index()].add(&cluster.shape_of(PodId::new(at)).requests);
            }
        }
        for (node, used) in cluster.nodes.iter().zip(used) {
            assert!(used.iter().all(|(name, amount)| amount <= node.allocatable.get(name)));
        }
    }
}

#[test]
fn json_lists_the_pods_of_the_cluster() {
    for (scenario, full) in [(Scenario::Gangs, false), (Scenario::Fragmented, true)] {
        let synthetic = generate(scenario, 8);
        let mut text = Vec::new();
        synthetic.write_json(&mut text, full).unwrap();
        let list: Value = serde_json::from_slice(&text).unwrap();
        let pods = list["items"].as_array().unwrap().iter().filter(|item| item["kind"] == "Pod");
        let cluster = synthetic.to_cluster();
        assert!(
            pods.map(|pod| pod["metadata"]["name"].as_str()).eq(cluster.pods.iter().map(|p| Some(&*p.name)))
        );
    }
}

#[test]
fn impossible_requests_are_refused() {
    let mut burst = Burst::new(10);
    burst.load = f64::NAN;
    assert!(Synthetic::generate(&Scenario::Burst(burst), 10, 1).is_err());
    assert!(Synthetic::generate(&Scenario::Planted, 0, 1).is_err());
    assert!(Synthetic::generate(&Scenario::Planted, usize::MAX, 1).is_err());
    assert!(VectorClass::ALL[0].generate(usize::MAX, 3, 1).is_err());
}
