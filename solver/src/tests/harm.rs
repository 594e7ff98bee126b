//! What a rebalance must not do to running services, and what a repair mends.

use super::build::{HOST, ZONE, app, nodes, spread, term, violations};
use crate::model::*;
use crate::{Effort, Goal, Guards, Move, Options, Outcome, Pin, Plan, Rebalance, Violation, rebalance};

fn run(cluster: &Cluster, wanted: Rebalance) -> Outcome {
    rebalance(cluster, &Options { effort: Effort::Fast, ..Options::default() }, &wanted).unwrap()
}

fn consolidate(cluster: &Cluster) -> Outcome {
    run(cluster, Rebalance::default())
}

/// A service with one small replica on each of the nodes.
fn service(cluster: &mut Cluster, name: &str, homes: &[usize], rules: impl FnOnce(&mut PodSpec)) -> PodId {
    let first = cluster.pod(name, &[("cpu", 1000)], rules);
    for &home in &homes[1..] {
        let twin = cluster.twin(first);
        cluster.run(twin, home);
    }
    cluster.run(first, homes[0])
}

fn pins(outcome: &Outcome) -> Vec<Pin> {
    let mut pins: Vec<Pin> = outcome.rebalanced.iter().flat_map(|it| &it.holdouts).map(|it| it.pin).collect();
    pins.dedup();
    pins
}

fn verdict(cluster: &Cluster, pod: PodId, to: usize) -> Vec<Violation> {
    let step =
        Move { pod, from: cluster[pod].node.unwrap(), to: NodeId::new(to), wave: 1, ..Move::default() };
    violations(cluster, &Plan { moves: vec![step], ..Plan::default() }, &Guards::default())
}

#[test]
fn a_service_keeps_its_zones_and_loses_one_replica_in_a_wave() {
    let mut cluster = nodes(6);
    service(&mut cluster, "web", &[0, 1, 2, 3, 4, 5], |_| {});
    let outcome = consolidate(&cluster);
    assert_eq!(outcome.plan.moves.iter().map(|step| step.wave).collect::<Vec<_>>(), [1, 2, 3]);
    let mut zones: Vec<usize> =
        outcome.rebalanced.iter().flat_map(|it| &it.freed).map(|node| node.index() / 2).collect();
    zones.sort_unstable();
    assert_eq!(zones, [0, 1, 2]);
    assert_eq!(pins(&outcome), [Pin::Availability]);
}

#[test]
fn a_service_is_not_gathered_on_one_node_or_against_its_preference() {
    let mut cluster = nodes(2);
    service(&mut cluster, "web", &[0, 1], |_| {});
    assert_eq!(consolidate(&cluster).plan, Plan::default());

    let mut cluster = nodes(4);
    service(&mut cluster, "web", &[0, 1, 2, 3], |spec| {
        spec.preferences.pods.push((-1, term(app("web"), HOST)))
    });
    assert_eq!(consolidate(&cluster).plan, Plan::default());
}

#[test]
fn a_service_that_is_short_loses_no_ready_replica() {
    let mut cluster = nodes(2);
    service(&mut cluster, "anchor", &[0], |spec| spec.opt_out = Some("stay".into()));
    let web = service(&mut cluster, "web", &[0, 0, 1, 1], |_| {});
    service(&mut cluster, "lone", &[1], |_| {});
    cluster.pods[web.index()].unready = true;
    assert!(pins(&consolidate(&cluster)).contains(&Pin::Unsettled));
}

#[test]
fn a_pod_moves_only_to_where_it_is_known_to_run() {
    let unfit: [(fn(&mut Node), _); 4] = [
        (|node| node.labels.set("kubernetes.io/os", "windows"), Some(Violation::OtherPlatform)),
        (|node| node.labels.set("kubernetes.io/arch", "arm64"), Some(Violation::OtherPlatform)),
        (|node| node.leaving = true, Some(Violation::LeavingNode)),
        (|node| node.allocatable.set(Amounts::GPU, 8), None),
    ];
    for (change, violation) in unfit {
        let mut cluster = nodes(2);
        let pod = service(&mut cluster, "web", &[0], |_| {});
        service(&mut cluster, "anchor", &[1], |spec| spec.opt_out = Some("stay".into()));
        assert_eq!(consolidate(&cluster).plan.moves.len(), 1);
        change(&mut cluster.nodes[1]);
        assert_eq!(consolidate(&cluster).plan, Plan::default());
        assert_eq!(verdict(&cluster, pod, 1), Vec::from_iter(violation));
    }
}

#[test]
fn a_pod_that_another_requires_as_its_neighbour_stays_with_it() {
    let mut cluster = nodes(2);
    let cache = service(&mut cluster, "cache", &[0], |_| {});
    let web = service(&mut cluster, "web", &[0], |spec| {
        spec.pod_affinity.push(term(app("cache"), HOST));
        spec.opt_out = Some("stay".into());
    });
    assert_eq!(verdict(&cluster, cache, 1), [Violation::Strands(web)]);
    let relieve =
        Rebalance { goal: Goal::Relieve, thresholds: vec![("cpu".into(), 20)], ..Rebalance::default() };
    assert_eq!(run(&cluster, relieve).plan, Plan::default());
}

#[test]
fn pending_pods_and_headroom_keep_their_room() {
    let mut cluster = nodes(2);
    service(&mut cluster, "one", &[0], |_| {});
    service(&mut cluster, "other", &[1], |_| {});
    assert_eq!(run(&cluster, Rebalance { headroom: 80, ..Rebalance::default() }).plan, Plan::default());
    assert_eq!(run(&cluster, Rebalance { headroom: 75, ..Rebalance::default() }).plan.moves.len(), 1);
    cluster.pod("large", &[("cpu", 7000)], |_| {});
    assert_eq!(consolidate(&cluster).plan, Plan::default());
}

#[test]
fn a_nominated_pod_holds_its_room_while_its_victim_leaves() {
    let mut cluster = nodes(2);
    for node in 0..2 {
        let pod = cluster.pod("low", &[("cpu", 4000)], |_| {});
        cluster.run(pod, node);
    }
    cluster.pods[0].terminating = true;
    let urgent = cluster.pod("urgent", &[("cpu", 8000)], |spec| spec.priority = 9);
    cluster.pods[urgent.index()].details.get_or_insert_default().nominated = Some(NodeId::new(0));
    let filler = cluster.pod("filler", &[("cpu", 4000)], |_| {});
    let plan = run(&cluster, Rebalance { goal: Goal::MakeRoom, preempt: true, ..Rebalance::default() }).plan;
    assert_eq!(plan, super::build::bindings(&[(filler, 1)]));
}

#[test]
fn a_repair_evens_a_spread_out_in_the_fewest_moves() {
    let mut cluster = nodes(6);
    service(&mut cluster, "web", &[0, 0, 1, 2, 2, 3], |spec| spec.spread.push(spread(app("web"), ZONE)));
    let outcome = run(&cluster, Rebalance { goal: Goal::Repair, ..Rebalance::default() });
    assert_eq!(outcome.plan.moves.iter().map(|step| step.to.index() / 2).collect::<Vec<_>>(), [2, 2]);
    assert_eq!(outcome.rebalanced.unwrap().breaches.unwrap().1, 0);
}

#[test]
fn a_repair_moves_pods_off_nodes_that_no_longer_suit_them_and_apart() {
    let mut cluster = nodes(4);
    let tainted = service(&mut cluster, "tainted", &[0], |_| {});
    cluster.nodes[0].taints.push(Taint::new("broken", "", Effect::NoSchedule));
    service(&mut cluster, "together", &[1, 1], |_| {});
    service(&mut cluster, "fine", &[1, 2], |_| {});
    let moves = run(&cluster, Rebalance { goal: Goal::Repair, ..Rebalance::default() }).plan.moves;
    assert_eq!((moves.len(), moves.iter().any(|step| step.pod == tainted)), (2, true));
}

#[test]
fn preemption_lets_every_pod_in_and_takes_the_youngest() {
    let mut cluster = nodes(400);
    for at in 0..800 {
        let pod = cluster.pod("low", &[("cpu", 4000)], |_| {});
        cluster.run(pod, at / 2);
        cluster.pods[at].started = Some(1000 + at as u32 % 2);
    }
    let urgent = cluster.pod("urgent", &[("cpu", 4000)], |spec| spec.priority = 9);
    (1..400).for_each(|_| _ = cluster.twin(urgent));
    let plan = run(&cluster, Rebalance { goal: Goal::MakeRoom, preempt: true, ..Rebalance::default() }).plan;
    assert_eq!((plan.bindings.len(), plan.evictions.len()), (400, 400));
    assert!(plan.evictions.iter().all(|step| cluster[step.pod].started == Some(1001)));
}
