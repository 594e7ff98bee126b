use stowage_datasets::{Burst, Instance, Rule, Scenario, Services, SingleRule, Synthetic, VectorClass};
use stowage_solver::model::{Cluster, PodId, Template};
use stowage_solver::{Binding, Effort, Guards, Options, Plan};

fn total(cluster: &Cluster, resource: &str) -> u64 {
    cluster.pending().map(|pod| cluster.shape_of(pod).requests.get(resource)).sum()
}

const RULES: [Rule; 12] = [
    Rule::Plain,
    Rule::HostSpread,
    Rule::Affinity,
    Rule::Pairs,
    Rule::RackGangs,
    Rule::Volumes,
    Rule::Dra,
    Rule::SharedGpu,
    Rule::Priorities,
    Rule::Quotas,
    Rule::Usage,
    Rule::Preempt,
];

fn generate(scenario: Scenario, nodes: usize) -> Cluster {
    Synthetic::generate(&scenario, nodes, 1).unwrap().to_cluster().unwrap()
}

fn single(rule: Rule) -> Scenario {
    Scenario::SingleRule(SingleRule::new(rule))
}

fn all_scenarios() -> impl Iterator<Item = Scenario> {
    let services = [false, true].map(|running| Scenario::Services(Services::new(running)));
    let batch = [Scenario::Fragmented, Scenario::Gangs, Scenario::Planted, Scenario::Burst(Burst::new(100))];
    batch.into_iter().chain(services).chain(RULES.map(single))
}

fn json(scenario: &Scenario, seed: u64, full: bool) -> String {
    let mut text = Vec::new();
    Synthetic::generate(scenario, 5, seed).unwrap().write_json(&mut text, full).unwrap();
    String::from_utf8(text).unwrap()
}

fn placed(cluster: &Cluster) -> usize {
    let options = Options { effort: Effort::Fast, ..Options::default() };
    stowage_solver::plan(cluster, &options).unwrap().plan.bindings.len()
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
    let cluster = generate(Scenario::Burst(Burst::new(3000)), 100);
    assert_eq!(cluster.pending().count(), 3000);
    assert_eq!(total(&cluster, "nvidia.com/gpu"), 56);
    let plain = cluster.shapes.iter().filter(|shape| shape.requests.get("nvidia.com/gpu") == 0).count();
    assert!(plain < 400);
}

#[test]
fn planted_pods_add_up_to_four_fifths_of_the_nodes() {
    let cluster = generate(Scenario::Planted, 50);
    for resource in ["cpu", "memory"] {
        assert_eq!(total(&cluster, resource), 40 * cluster.nodes[0].allocatable.get(resource));
    }
}

#[test]
fn running_pods_never_overfill_a_node() {
    for scenario in all_scenarios().filter(|scenario| *scenario != single(Rule::SharedGpu)) {
        let cluster = generate(scenario, 40);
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
fn every_cluster_is_seeded_and_reads_without_a_warning_in_either_detail() {
    for scenario in all_scenarios() {
        let text = json(&scenario, 1, false);
        assert_eq!(text, json(&scenario, 1, false));
        let is_regular = [Rule::Pairs, Rule::Preempt].map(single).contains(&scenario);
        assert_eq!(text == json(&scenario, 2, false), is_regular, "{scenario:?}");
        let [compact, full] =
            [text, json(&scenario, 1, true)].map(|text| stowage_ingest::read_str(&text).unwrap());
        assert_eq!((&compact.warnings, &full.warnings), (&vec![], &vec![]), "{scenario:?}");
        assert_eq!((compact.pods.len(), placed(&compact)), (full.pods.len(), placed(&full)), "{scenario:?}");
    }
}

#[test]
fn one_rule_has_the_demand_and_density_asked_for() {
    let mut wanted = SingleRule::new(Rule::Plain);
    (wanted.running, wanted.demand, wanted.density) = (0.2, 0.7, 20.0);
    let cluster = generate(Scenario::SingleRule(wanted), 200);
    let capacity = cluster.nodes.iter().map(|node| node.allocatable.get("cpu")).sum::<u64>();
    assert!((48..52).contains(&(100 * total(&cluster, "cpu") / capacity)));
    assert!((17..23).contains(&(cluster.pods.len() / 200)));
}

#[test]
fn each_rule_reaches_the_model() {
    let of = |rule| generate(single(rule), 16);
    let ruled = |cluster: &Cluster, has: fn(&Template) -> bool| {
        let pods = cluster.pods.iter().filter(|pod| has(&cluster[cluster[pod.shape].template]));
        100 * pods.count() / cluster.pods.len()
    };
    assert_eq!(ruled(&of(Rule::HostSpread), |pod| pod.spec.spread.len() == 1), 100);
    assert_eq!(ruled(&of(Rule::Pairs), |pod| pod.spec.pod_affinity.len() == 1), 50);
    assert!(ruled(&of(Rule::Affinity), |pod| pod.spec.pod_affinity.len() == 1) > 25);
    assert_eq!(ruled(&of(Rule::RackGangs), |pod| pod.gang.is_some()), 100);
    assert_eq!(ruled(&of(Rule::Volumes), |pod| pod.spec.volumes.len() == 1), 100);
    assert!(ruled(&of(Rule::Dra), |pod| pod.spec.device_claims.len() == 1) > 0);
    assert!(of(Rule::SharedGpu).nodes.iter().all(|node| node.cards.len() == 8));
    assert!(placed(&of(Rule::Quotas)) < placed(&of(Rule::Plain)));
    assert_eq!((of(Rule::Preempt).pending().count(), placed(&of(Rule::Preempt))), (32, 16));
}

#[test]
fn pending_services_can_go_where_the_running_ones_are() {
    let [pending, running] =
        [false, true].map(|running| generate(Scenario::Services(Services::new(running)), 60));
    let mut plan = Plan::default();
    for pod in pending.pending() {
        assert_eq!(pending[pod].name, running[pod].name);
        plan.bindings.push(Binding::new(pod, running[pod].node.unwrap()));
    }
    assert!(plan.bindings.len() > 600 && !running.disruption_budgets.is_empty());
    assert_eq!(stowage_solver::verify(&pending, &plan, &Guards::default()).unwrap(), []);
}

#[test]
fn impossible_requests_are_refused() {
    let mut burst = Burst::new(10);
    burst.load = f64::NAN;
    assert!(Synthetic::generate(&Scenario::Burst(burst), 10, 1).is_err());
    assert!(Synthetic::generate(&single(Rule::Plain), 200_000, 1).is_err());
    assert!(Synthetic::generate(&Scenario::Planted, 0, 1).is_err());
    assert!(Synthetic::generate(&Scenario::Planted, usize::MAX, 1).is_err());
    assert!(VectorClass::ALL[0].generate(usize::MAX, 3, 1).is_err());
}
