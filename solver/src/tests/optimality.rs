//! Bounds and results against brute force, which knows only the verifier.

use fastrand::Rng;

use super::build::{GI, HOST, ZONE, app, bindings, nodes, term};
use super::laws::seeds;
use crate::model::{Amounts, Cluster, PodId, Selector};
use crate::{Effort, Guards, Maximize, Objective, Options, plan, verify};

/// Uneven nodes and a few pods, with rules that do not depend on the order of binding.
fn tiny(seed: u64) -> Cluster {
    let mut rng = Rng::with_seed(seed);
    let mut cluster = nodes(rng.usize(1..=3));
    for node in &mut cluster.nodes {
        let room =
            [("pods", rng.u64(2..6)), ("cpu", 2000 * rng.u64(1..6)), ("memory", 4 * GI * rng.u64(1..6))];
        node.allocatable = room.into();
        node.allocatable.set(Amounts::GPU, rng.u64(0..3));
        node.price = Some(rng.u64(0..5));
    }
    while cluster.pods.len() < 5 {
        let name = format!("app{}", cluster.pods.len());
        let requests = [
            ("cpu", 500 * rng.u64(0..10)),
            ("memory", GI * rng.u64(0..10)),
            (Amounts::GPU, rng.u64(0..4) / 3),
        ];
        let pod = cluster.pod(&name, &requests, |spec| {
            spec.priority = rng.i32(0..4) / 3;
            match rng.u8(..8) {
                0 => spec.node_selector = Selector::equals(ZONE, "z0"),
                1 => spec.pod_anti_affinity.push(term(app(&name), HOST)),
                2 => spec.pod_anti_affinity.push(term(app("app0"), ZONE)),
                _ => {}
            }
        });
        match rng.u8(..6) {
            0 => _ = cluster.run(pod, rng.usize(..cluster.nodes.len())),
            1 => _ = cluster.twin(pod),
            2 => _ = (cluster.twin(pod), cluster.gang(pod, 2)),
            _ => {}
        }
    }
    cluster
}

/// Every valid plan, as a node or none for each pending pod.
fn valid_plans(cluster: &Cluster) -> Vec<Vec<(PodId, usize)>> {
    let (pods, choices): (Vec<PodId>, _) = (cluster.pending().collect(), cluster.nodes.len() + 1);
    let plan = |code: usize| {
        let nodes = (0..pods.len() as u32).map(|digit| code / choices.pow(digit) % choices);
        pods.iter().copied().zip(nodes).filter(|&(_, node)| node < cluster.nodes.len()).collect::<Vec<_>>()
    };
    let is_valid = |steps: &Vec<_>| verify(cluster, &bindings(steps), &Guards::default()).unwrap().is_empty();
    (0..choices.pow(pods.len() as u32)).map(plan).filter(is_valid).collect()
}

/// By priority, highest first: the maximised amount, then pods.
fn worth(cluster: &Cluster, steps: &[(PodId, usize)], maximize: &Maximize) -> [(u64, usize); 2] {
    [1, 0].map(|priority| {
        let pods =
            steps.iter().map(|step| step.0).filter(|&pod| cluster.template_of(pod).spec.priority == priority);
        let value =
            |pod| if *maximize == Maximize::Pods { 1 } else { cluster.shape_of(pod).requests.get("cpu") };
        (pods.clone().map(value).sum(), pods.count())
    })
}

fn price(cluster: &Cluster, steps: &[(PodId, usize)], objective: Objective) -> u64 {
    let is_used = |&at: &usize| {
        steps.iter().any(|step| step.1 == at)
            || cluster.pods.iter().any(|pod| pod.node.is_some_and(|node| node.index() == at))
    };
    let price = |at: usize| if objective == Objective::Cost { cluster.nodes[at].price.unwrap() } else { 1 };
    (0..cluster.nodes.len()).filter(is_used).map(price).sum()
}

#[test]
fn bounds_hold_and_results_match_brute_force() {
    let (mut proven, mut best_found, total) = (0, 0, seeds(150).end);
    for seed in seeds(150) {
        let cluster = tiny(seed);
        let objective = [Objective::Pack, Objective::Cost][seed as usize % 2];
        let maximize = if seed % 3 == 0 { Maximize::Resource("cpu".into()) } else { Maximize::Pods };
        let options =
            Options { objective, maximize: maximize.clone(), ilp: seed % 5 == 0, ..Options::default() };
        let outcome = plan(&cluster, &options).unwrap();
        let ours: Vec<_> =
            outcome.plan.bindings.iter().map(|binding| (binding.pod, binding.node.index())).collect();
        let rank = |steps: &[_]| {
            (worth(&cluster, steps, &maximize), std::cmp::Reverse(price(&cluster, steps, objective)))
        };

        let plans = valid_plans(&cluster);
        for steps in &plans {
            assert!(steps.len() <= outcome.bounds.placed, "seed {seed}");
            let value: u64 = worth(&cluster, steps, &maximize).iter().map(|tier| tier.0).sum();
            assert!(outcome.bounds.maximized.is_none_or(|bound| value <= bound), "seed {seed}");
            if steps.len() == ours.len() && steps.iter().all(|step| ours.iter().any(|own| own.0 == step.0)) {
                assert!(
                    price(&cluster, steps, Objective::Pack) >= outcome.bounds.nodes_used as u64,
                    "seed {seed}"
                );
                assert!(
                    outcome.bounds.cost.is_none_or(|bound| price(&cluster, steps, objective) >= bound),
                    "seed {seed}"
                );
            }
        }
        let best = plans.iter().map(|steps| rank(steps)).max().unwrap();
        assert!(!outcome.optimal || rank(&ours).0 == best.0, "seed {seed}");
        let fast = plan(&cluster, &Options { effort: Effort::Fast, ilp: false, ..options }).unwrap();
        let start: Vec<_> =
            fast.plan.bindings.iter().map(|binding| (binding.pod, binding.node.index())).collect();
        assert!(rank(&ours) >= rank(&start), "seed {seed}: search lost ground");
        proven += u64::from(outcome.optimal);
        best_found += u64::from(rank(&ours) == best);
    }
    assert!(proven * 4 > total && proven < total, "{proven} of {total} proven");
    assert!(best_found * 100 >= total * 98, "the best plan was found {best_found} times of {total}");
}

#[test]
fn no_plan_has_a_lower_peak_load_than_the_bound() {
    for seed in seeds(60) {
        let cluster = tiny(seed);
        let outcome =
            plan(&cluster, &Options { objective: Objective::Spread, ..Options::default() }).unwrap();
        let placed = |pod: PodId| outcome.plan.bindings.iter().any(|binding| binding.pod == pod);
        let peak = |steps: &[(PodId, usize)]| {
            let loads = cluster.nodes.iter().enumerate().flat_map(|(at, node)| {
                let running = (0..cluster.pods.len())
                    .map(PodId::new)
                    .filter(|&pod| cluster[pod].node.is_some_and(|on| on.index() == at));
                let pods: Vec<PodId> =
                    running.chain(steps.iter().filter(|step| step.1 == at).map(|step| step.0)).collect();
                let resources = node.allocatable.iter().filter(|(name, _)| *name != "pods");
                let taken =
                    |name| pods.iter().map(|&pod| cluster.shape_of(pod).requests.get(name)).sum::<u64>();
                resources
                    .map(|(name, capacity)| (taken(name) * 1_000_000).div_ceil(capacity))
                    .collect::<Vec<_>>()
            });
            loads.max().unwrap()
        };
        for steps in valid_plans(&cluster) {
            if steps.len() == outcome.plan.bindings.len() && steps.iter().all(|step| placed(step.0)) {
                assert!(peak(&steps) >= outcome.bounds.peak_load.unwrap(), "seed {seed}");
            }
        }
    }
}
