//! Builds a cluster in code and plans it: `cargo run -p stowage-solver --example first_plan`.

use stowage_solver::model::{Cluster, Node, Pod, Template};

fn main() -> Result<(), stowage_solver::Error> {
    let mut cluster = Cluster::default();
    for name in ["a", "b", "c"] {
        cluster.add_node(Node::new(name, [("cpu", 8000), ("memory", 32 << 30), ("pods", 110)]));
    }
    let template = cluster.add_template(Template::default());
    let shape = cluster.add_shape(template, [("cpu", 2500), ("memory", 4 << 30)]);
    for index in 0..5 {
        cluster.add_pod(Pod::new(format!("worker-{index}"), shape));
    }
    let outcome = stowage_solver::plan(&cluster, &Default::default())?;
    for binding in &outcome.plan.bindings {
        println!("{} -> {}", cluster[binding.pod].name, cluster[binding.node].name);
    }
    println!("{} nodes; no plan needs fewer than {}", outcome.nodes_used, outcome.bounds.nodes_used);
    Ok(())
}
