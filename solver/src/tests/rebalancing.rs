//! What a rebalance proposes, and that it comes to rest.

use fastrand::Rng;

use super::build::{GI, HOST, ZONE, app, nodes, spread, term};
use super::laws::seeds;
use crate::model::*;
use crate::{Availability, Effort, Goal, Move, Options, Outcome, Pin, Plan, Rebalance, rebalance};

fn towards(goal: Goal) -> Rebalance {
    Rebalance { goal, min_gain: 1, thresholds: vec![("cpu".into(), 75)], ..Rebalance::default() }
}

fn under(availability: Availability, cluster: &Cluster, wanted: &Rebalance) -> Outcome {
    rebalance(cluster, &Options { effort: Effort::Fast, availability, ..Options::default() }, wanted).unwrap()
}

fn run(cluster: &Cluster, wanted: &Rebalance) -> Outcome {
    under(Availability::Ignore, cluster, wanted)
}

/// A node for each list, holding pods that take so many units of the resource.
fn holding(resource: &str, unit: u64, loads: &[&[u64]]) -> Cluster {
    let mut cluster = nodes(loads.len());
    for (node, load) in loads.iter().enumerate() {
        cluster.nodes[node].allocatable.set(resource, 8 * unit);
        for &size in *load {
            let pod = cluster.pod("web", &[(resource, size * unit)], |_| {});
            cluster.run(pod, node);
        }
    }
    cluster
}

fn carried_out(cluster: &Cluster, plan: &Plan) -> Cluster {
    let mut after = cluster.clone();
    plan.moves.iter().for_each(|step| after.pods[step.pod.index()].node = Some(step.to));
    plan.bindings.iter().for_each(|step| after.pods[step.pod.index()].node = Some(step.node));
    let mut ids = (0..).map(PodId::new);
    after.pods.retain(|_| ids.next().is_some_and(|pod| plan.evictions.iter().all(|step| step.pod != pod)));
    after
}

fn scattered(seed: u64) -> Cluster {
    let mut rng = Rng::with_seed(seed);
    let mut cluster = nodes(rng.usize(2..9));
    cluster.nodes.iter_mut().for_each(|node| node.allocatable.set("cpu", 4000 * rng.u64(1..4)));
    let mut free: Vec<u64> = cluster.nodes.iter().map(|node| node.allocatable.get("cpu")).collect();
    for at in 0..rng.usize(2..14) {
        let (name, cpu) = (format!("app{at}"), 500 * rng.u64(1..10));
        let first = cluster.pod(&name, &[("cpu", cpu), ("memory", rng.u64(1..9) * GI)], |spec| {
            spec.priority = rng.i32(0..3);
            match rng.u8(..12) {
                0 | 1 => spec.pod_anti_affinity.push(term(app(&name), HOST)),
                2 => spec.spread.push(spread(app(&name), ZONE)),
                3 => spec.opt_out = Some("karpenter.sh/do-not-disrupt".into()),
                _ => {}
            }
        });
        let pods: Vec<PodId> =
            [first].into_iter().chain((0..rng.u8(..3)).map(|_| cluster.twin(first))).collect();
        for pod in pods {
            let node = rng.usize(..free.len());
            if free[node] >= cpu {
                free[node] -= cpu;
                cluster.run(pod, node);
            }
        }
        if rng.u8(..4) == 0 {
            let budget =
                DisruptionBudget { namespace: "default".into(), selector: app(&name), ..Default::default() };
            cluster.disruption_budgets.push(DisruptionBudget { disruptions_allowed: rng.u32(..3), ..budget });
        }
    }
    cluster
}

#[test]
fn rebalancing_the_result_proposes_nothing() {
    for goal in [Goal::Consolidate, Goal::Relieve, Goal::MakeRoom, Goal::Repair] {
        let mut moves = 0;
        for (seed, availability) in
            seeds(120).flat_map(|seed| [(seed, Availability::Keep), (seed, Availability::Ignore)])
        {
            let (cluster, wanted) = (scattered(seed), Rebalance { preempt: seed % 4 == 0, ..towards(goal) });
            let first = under(availability, &cluster, &wanted);
            moves += first.plan.moves.len();
            assert!(first.nodes_used >= first.bounds.nodes_used, "{goal:?}, seed {seed}");
            let second = under(availability, &carried_out(&cluster, &first.plan), &wanted).plan;
            // A service that got the replica that it lacked may lose another for a while.
            let was_short = |step: &Move| {
                first
                    .plan
                    .bindings
                    .iter()
                    .any(|it| cluster[it.pod].shape == carried_out(&cluster, &first.plan)[step.pod].shape)
            };
            let is_unblocked = availability == Availability::Keep && second.moves.iter().any(was_short);
            assert!(
                second == Plan::default() || is_unblocked,
                "{goal:?}, {availability:?}, seed {seed}: {second:?}"
            );
        }
        assert!(moves > 20, "{goal:?} hardly moved anything");
    }
}

#[test]
fn two_moves_make_room_for_four_gpus() {
    let mut cluster = holding(Amounts::GPU, 1, &[&[4, 2, 1], &[4, 2], &[4, 2, 1]]);
    let waiting = cluster.pod("train", &[(Amounts::GPU, 4)], |_| {});
    let plan = run(&cluster, &towards(Goal::MakeRoom)).plan;
    assert_eq!((plan.moves.len(), plan.bindings[0].pod), (2, waiting));
    assert_eq!(
        run(&cluster, &Rebalance { max_moves: Some(1), ..towards(Goal::MakeRoom) }).plan,
        Plan::default()
    );
}

#[test]
fn nothing_moves_for_a_gang_that_would_still_not_fit() {
    let mut cluster = holding("cpu", 1000, &[&[3], &[3], &[3]]);
    let member = cluster.pod("member", &[("cpu", 7000)], |_| {});
    cluster.gang(member, 2);
    cluster.twin(member);
    assert_eq!(run(&cluster, &towards(Goal::MakeRoom)).plan, Plan::default());
    cluster.nodes[0].allocatable.set("cpu", 9000);
    let plan = run(&cluster, &towards(Goal::MakeRoom)).plan;
    assert_eq!((plan.moves.len(), plan.bindings.len()), (2, 2));
}

#[test]
fn preemption_is_a_last_resort_and_takes_a_gang_whole() {
    let wanted = Rebalance { preempt: true, ..towards(Goal::MakeRoom) };
    let mut cluster = holding("cpu", 1000, &[&[4], &[4]]);
    cluster.pod("urgent", &[("cpu", 8000)], |spec| spec.priority = 5);
    let plan = run(&cluster, &wanted).plan;
    assert_eq!((plan.moves.len(), plan.evictions.len(), plan.bindings.len()), (1, 0, 1));

    cluster.pods[1].shape = cluster.pods[0].shape;
    cluster.gang(PodId::new(0), 2);
    let plan = run(&cluster, &wanted).plan;
    assert_eq!((plan.moves.len(), plan.evictions.len(), plan.bindings.len()), (0, 2, 1));
    assert_eq!(run(&cluster, &towards(Goal::MakeRoom)).plan, Plan::default());
}

#[test]
fn a_small_budget_of_moves_frees_the_nodes_with_fewest_pods() {
    let cluster = holding("cpu", 1000, &[&[1, 1, 1], &[2], &[1, 1, 1, 1], &[2]]);
    let outcome = run(&cluster, &Rebalance { max_moves: Some(2), ..towards(Goal::Consolidate) });
    assert_eq!(outcome.rebalanced.unwrap().freed, [NodeId::new(1), NodeId::new(3)]);
    assert_eq!(run(&cluster, &Rebalance { min_gain: 3, ..towards(Goal::Consolidate) }).plan, Plan::default());
}

#[test]
fn a_disruption_budget_makes_waves_and_at_zero_pins_its_pods() {
    let mut cluster = holding("cpu", 1000, &[&[1], &[1], &[1], &[1, 1]]);
    let budget = DisruptionBudget { namespace: "default".into(), selector: app("web"), ..Default::default() };
    cluster.disruption_budgets.push(DisruptionBudget { disruptions_allowed: 1, ..budget });
    let waves: Vec<u32> =
        run(&cluster, &towards(Goal::Consolidate)).plan.moves.iter().map(|step| step.wave).collect();
    assert_eq!(waves, [1, 2, 3]);

    cluster.disruption_budgets[0].disruptions_allowed = 0;
    let pinned = run(&cluster, &towards(Goal::Consolidate));
    assert!(pinned.plan.moves.is_empty() && pinned.optimal);
    assert_eq!(pinned.rebalanced.unwrap().holdouts[0].pin, Pin::DisruptionBudget);
}

#[test]
fn a_drain_empties_its_node_or_names_what_prevents_it() {
    let wanted = Rebalance { drain: vec![NodeId::new(0)], ..towards(Goal::Consolidate) };
    let outcome = run(&holding("cpu", 1000, &[&[5, 2], &[2, 2], &[3, 2], &[6]]), &wanted);
    assert_eq!(outcome.rebalanced.unwrap().freed, [NodeId::new(0)]);

    let stuck = run(&holding("cpu", 1000, &[&[5, 1], &[6]]), &wanted);
    assert_eq!(
        (stuck.plan.moves.len(), stuck.rebalanced.unwrap().holdouts),
        (0, vec![crate::Holdout { pod: PodId::new(0), pin: Pin::NoTarget }])
    );
}

#[test]
fn relief_goes_by_real_use_and_overloads_no_other_node() {
    let mut cluster = holding("cpu", 1000, &[&[1, 1], &[1], &[1]]);
    for (at, cpu) in [4000, 3000, 4000, 1000].into_iter().enumerate() {
        cluster.pods[at].details =
            Some(Box::new(PodDetails { usage: Some([("cpu", cpu)].into()), ..Default::default() }));
    }
    let outcome = run(&cluster, &towards(Goal::Relieve));
    assert_eq!(outcome.plan.moves.iter().map(|step| step.to.index()).collect::<Vec<_>>(), [2]);
    assert_eq!(outcome.rebalanced.unwrap().relieved, [NodeId::new(0)]);
}

#[test]
fn a_half_empty_cluster_comes_near_its_bound_with_few_extra_moves() {
    let (mut cluster, mut rng) = (nodes(60), Rng::with_seed(5));
    for node in 0..60 {
        cluster.nodes[node].allocatable.set("pods", 110);
        for _ in 0..5 {
            let cpu = 100 * rng.u64(1..15);
            let pod = cluster.pod("web", &[("cpu", cpu), ("memory", (cpu * rng.u64(1..5)) << 20)], |_| {});
            cluster.run(pod, node);
        }
    }
    let outcome = run(&cluster, &towards(Goal::Consolidate));
    let freed = outcome.rebalanced.unwrap().freed.len();
    assert!(
        outcome.nodes_used <= outcome.bounds.nodes_used + 1,
        "{} for {:?}",
        outcome.nodes_used,
        outcome.bounds
    );
    assert!(outcome.plan.moves.len() <= freed * 6);
}

#[test]
fn a_pod_stays_with_its_host_path_volume() {
    let mut cluster = nodes(2);
    for (node, name) in ["a", "b"].map(Text::from).into_iter().enumerate() {
        let pod =
            cluster.pod(&name, &[("cpu", 1000)], |spec| spec.volumes.push(PodVolume::Claim(name.clone())));
        cluster.run(pod, node);
        cluster.storage.volumes.push(PersistentVolume {
            name: name.clone(),
            node_local: true,
            ..Default::default()
        });
        let (namespace, volume_name) = ("default".into(), Some(name.clone()));
        cluster.storage.claims.push(Claim {
            namespace,
            name,
            volume_name,
            bind_completed: true,
            ..Default::default()
        });
    }
    let moves = |lifted| {
        let wanted =
            Rebalance { mobility: crate::Mobility { lifted, ..Default::default() }, ..Default::default() };
        crate::rebalance(&cluster, &Default::default(), &wanted).unwrap().plan.moves.len()
    };
    assert_eq!([moves(vec![Pin::SingleReplica]), moves(vec![Pin::SingleReplica, Pin::LocalData])], [0, 1]);
}

#[test]
fn wishes_that_could_have_no_effect_are_refused() {
    let ageless = crate::Mobility { min_age: std::time::Duration::from_secs(1), ..Default::default() };
    for wanted in [
        Rebalance { goal: Goal::Relieve, ..Default::default() },
        Rebalance { mobility: ageless, ..Default::default() },
    ] {
        assert!(matches!(
            crate::rebalance(&nodes(1), &Default::default(), &wanted),
            Err(crate::Error::Options(_))
        ));
    }
}
