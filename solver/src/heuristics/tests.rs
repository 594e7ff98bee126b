use super::{Classic, Heuristic, Packing, plan};
use crate::model::{
    Card, CardRequest, CardShare, Cluster, Gang, HostPort, Membership, Node, NodeId, Pod, PodId, PodSpec,
    Template, Topology,
};
use crate::{Options, Outcome};

fn nodes(count: usize) -> Cluster {
    let mut cluster = Cluster::default();
    for at in 0..count {
        let mut node = Node::new(format!("n{at}"), [("pods", 99), ("cpu", 10), ("memory", 10)]);
        node.labels.set("rack", (at % 2).to_string());
        cluster.add_node(node);
    }
    cluster
}

fn add(cluster: &mut Cluster, template: Template, sizes: &[(u64, u64)]) {
    let template = cluster.add_template(template);
    for &(cpu, memory) in sizes {
        let shape = cluster.add_shape(template, [("cpu", cpu), ("memory", memory)]);
        cluster.add_pod(Pod::new(format!("p{}", cluster.pods.len()), shape));
    }
}

fn with(spec: PodSpec) -> Template {
    Template { spec: spec.into(), ..Template::default() }
}

fn run(cluster: &Cluster, mut heuristic: impl Heuristic) -> Outcome {
    plan(cluster, &Options::default(), &mut heuristic).unwrap()
}

fn homes(cluster: &Cluster, heuristic: impl Heuristic) -> Vec<Option<usize>> {
    let bindings = run(cluster, heuristic).plan.bindings;
    cluster
        .pending()
        .map(|pod| bindings.iter().find(|step| step.pod == pod).map(|step| step.node.index()))
        .collect()
}

#[test]
fn each_classic_makes_its_textbook_choices() {
    let mut cluster = nodes(4);
    add(&mut cluster, Template::default(), &[(6, 6), (8, 8), (5, 5), (2, 2)]);
    for (classic, expected) in [
        (Classic::FirstFit, [0, 1, 2, 0]),
        (Classic::BestFit, [0, 1, 2, 1]),
        (Classic::WorstFit, [0, 1, 2, 2]),
        (Classic::FirstFitDecreasing, [1, 0, 2, 0]),
        (Classic::BestFitDecreasing, [1, 0, 2, 0]),
        (Classic::WorstFitDecreasing, [1, 0, 2, 2]),
        (Classic::DotProduct, [1, 0, 2, 0]),
        (Classic::L2Norm, [1, 0, 2, 0]),
        (Classic::LeastAllocated, [0, 1, 2, 3]),
        (Classic::MostAllocated, [0, 1, 2, 1]),
    ] {
        assert_eq!(homes(&cluster, classic), expected.map(Some), "{classic:?}");
    }
}

#[test]
fn names_lead_back_to_their_classics() {
    assert!(Classic::all().all(|classic| classic.name().parse::<Classic>().unwrap() == classic));
    assert_eq!("FFD".parse::<Classic>().unwrap(), Classic::FirstFitDecreasing);
    assert!("next-fit".parse::<Classic>().is_err());
}

#[test]
fn every_classic_obeys_ports_and_priorities() {
    let mut cluster = nodes(2);
    let host_ports = vec![HostPort { port: 80, ..HostPort::default() }];
    add(&mut cluster, with(PodSpec { host_ports: host_ports.clone(), ..PodSpec::default() }), &[(3, 3)]);
    add(&mut cluster, with(PodSpec { host_ports, priority: 1, ..PodSpec::default() }), &[(1, 1), (1, 1)]);
    for classic in Classic::all() {
        assert_eq!(
            homes(&cluster, classic).iter().map(Option::is_some).collect::<Vec<_>>(),
            [false, true, true]
        );
    }
}

#[test]
fn a_gang_keeps_to_its_rack_or_leaves_its_room_to_others() {
    let mut cluster = nodes(4);
    let topology = vec![Topology { key: "rack".into(), required: true, ..Topology::default() }];
    for (gang, members) in [(0, 3), (1, 2)] {
        cluster.gangs.push(Gang { min_members: members, topology: topology.clone(), ..Gang::default() });
        let template = Template { gang: Some(Membership { gang, role: None }), ..Template::default() };
        add(&mut cluster, template, &vec![(6, 6); members as usize]);
    }
    assert_eq!(homes(&cluster, Classic::FirstFit), [None, None, None, Some(0), Some(2)]);
}

#[test]
fn a_careless_heuristic_cannot_break_a_plan() {
    struct AllOnOne;
    impl Heuristic for AllOnOne {
        fn pack(&mut self, pods: &[PodId], packing: &mut Packing) {
            for &pod in pods.iter().chain(pods) {
                packing.place(pod, NodeId::new(0));
                packing.place_on_card(pod, NodeId::new(1), 7);
            }
        }
    }
    let mut cluster = nodes(2);
    add(&mut cluster, Template::default(), &[(2, 2), (9, 1), (1, 1)]);
    assert_eq!(homes(&cluster, AllOnOne), [Some(0), None, Some(0)]);
}

#[test]
fn fgd_leaves_shares_that_common_pods_can_use() {
    let mut cluster = nodes(1);
    cluster.nodes[0].cards = vec![Card { cores: 100, max_sharers: 10, ..Card::default() }; 2];
    for share in [300_000, 300_000, 700_000, 700_000] {
        let request = CardRequest { count: 1, share: CardShare::Millionths(share), ..CardRequest::default() };
        add(&mut cluster, with(PodSpec { cards: vec![request], ..PodSpec::default() }), &[(1, 1)]);
    }
    assert_eq!(run(&cluster, Classic::BestFit).plan.bindings.len(), 3);
    assert_eq!(run(&cluster, Classic::Fgd).plan.bindings.len(), 4);
}

#[test]
fn no_heuristic_goes_on_past_the_time_limit() {
    let mut cluster = nodes(2);
    add(&mut cluster, Template::default(), &[(2, 2), (1, 1)]);
    let options = Options { time_limit: Some(std::time::Duration::ZERO), ..Options::default() };
    for mut classic in
        [Classic::FirstFit, Classic::DotProduct, Classic::LeastAllocated, Classic::Fgd, Classic::FgdRandom]
    {
        assert_eq!(run(&cluster, classic).plan.bindings.len(), 2, "{classic:?}");
        assert_eq!(super::plan(&cluster, &options, &mut classic).unwrap().plan.bindings, [], "{classic:?}");
    }
}
