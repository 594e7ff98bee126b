//! A packing heuristic of your own, measured beside first-fit decreasing.
//!
//! `cargo run --release -p stowage-datasets --example heuristic [FILE...]` packs the benchmark
//! files, or else one instance of each standard class.

use stowage_datasets::{Instance, VectorClass};
use stowage_solver::Options;
use stowage_solver::heuristics::{self, Classic, Heuristic, Packing};
use stowage_solver::model::{NodeId, PodId};

/// Largest first, each where it leaves the resources most evenly used.
struct MostEven;

impl Heuristic for MostEven {
    fn pack(&mut self, pods: &[PodId], packing: &mut Packing) {
        let mut pods = pods.to_vec();
        pods.sort_by_key(|&pod| std::cmp::Reverse(packing.size(pod).iter().sum::<u64>()));
        for pod in pods {
            let unevenness = |&node: &NodeId| {
                let left =
                    || packing.room(node).iter().zip(packing.size(pod)).map(|(room, size)| room - size);
                left().max().unwrap_or(0) - left().min().unwrap_or(0)
            };
            let used = packing.used_nodes_for(pod).min_by_key(unevenness);
            if let Some(node) = used.or_else(|| packing.unused_nodes_for(pod).next()) {
                packing.place(pod, node);
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut instances = Vec::new();
    for path in std::env::args().skip(1) {
        instances.push((Instance::read(&std::fs::read(&path)?)?, path));
    }
    if instances.is_empty() {
        for class in VectorClass::ALL {
            instances.push((class.generate(240, 3, 1)?, class.to_string()));
        }
    }
    for (instance, name) in instances {
        let (cluster, options) = (instance.to_cluster(), Options::default());
        let own = heuristics::plan(&cluster, &options, &mut MostEven)?;
        let classic = heuristics::plan(&cluster, &options, &mut Classic::FirstFitDecreasing)?;
        println!(
            "{name}: {} bins, FFD {}, bound {}",
            own.nodes_used, classic.nodes_used, own.bounds.nodes_used
        );
    }
    Ok(())
}
