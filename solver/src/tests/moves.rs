//! Moves, waves and evictions.

use super::build::*;
use crate::model::*;
use crate::{Eviction, Guards, Move, Plan, Rule, Violation};

/// Each move is a pod, its target and its wave.
fn judge(cluster: &Cluster, moves: &[(PodId, usize, u32)]) -> Vec<Violation> {
    let step = |&(pod, to, wave): &(PodId, usize, u32)| Move {
        pod,
        from: cluster[pod].node.unwrap_or_default(),
        to: NodeId::new(to),
        wave,
        ..Move::default()
    };
    violations(
        cluster,
        &Plan { moves: moves.iter().map(step).collect(), ..Plan::default() },
        &Guards::default(),
    )
}

/// Two equal pods on the first two nodes.
fn pair(requests: &[(&str, u64)], rules: impl FnOnce(&mut PodSpec)) -> (Cluster, PodId, PodId) {
    let mut cluster = nodes(4);
    let first = cluster.pod("a", requests, rules);
    let second = cluster.twin(first);
    cluster.run(first, 0);
    cluster.run(second, 1);
    (cluster, first, second)
}

#[test]
fn what_a_pod_holds_is_free_only_from_the_next_wave() {
    let cases = [
        (Rule::Resources, pair(&[("cpu", 5000)], |_| {})),
        (Rule::HostPort, pair(&[], |spec| spec.host_ports.push(port(80, None)))),
        (Rule::PodAntiAffinity, pair(&[], |spec| spec.pod_anti_affinity.push(term(app("a"), HOST)))),
    ];
    for (rule, (cluster, first, second)) in cases {
        assert_eq!(
            judge(&cluster, &[(first, 2, 1), (second, 0, 1)]).iter().map(rule_of).collect::<Vec<_>>(),
            [rule]
        );
        assert_eq!(judge(&cluster, &[(first, 2, 1), (second, 0, 2)]), []);
    }
}

#[test]
fn spread_and_affinity_do_not_count_a_pod_that_has_been_told_to_go() {
    let (cluster, first, second) = pair(&[], |spec| spec.spread.push(spread(app("a"), ZONE)));
    assert_eq!(judge(&cluster, &[(first, 2, 1), (second, 0, 1)]), []);
    assert_eq!(judge(&cluster, &[(first, 2, 1), (second, 3, 1)]), [Violation::Rule(Rule::Spread)]);

    let mut cluster = nodes(4);
    let anchor = cluster.pod("a", &[], |_| {});
    let follower = cluster.pod("b", &[], |spec| spec.pod_affinity.push(term(app("a"), ZONE)));
    cluster.run(anchor, 0);
    cluster.run(follower, 0);
    assert_eq!(
        judge(&cluster, &[(anchor, 2, 1), (follower, 1, 1)]),
        [Violation::Strands(follower), Violation::Rule(Rule::PodAffinity)]
    );
    assert_eq!(judge(&cluster, &[(anchor, 2, 1), (follower, 3, 1)]), []);
}

#[test]
fn a_pod_moves_once_from_where_it_is_in_rising_waves() {
    let (mut cluster, first, second) = pair(&[], |_| {});
    let pending = cluster.twin(first);
    assert_eq!(judge(&cluster, &[(first, 2, 1), (first, 3, 2)]), [Violation::Repeated]);
    assert_eq!(judge(&cluster, &[(first, 0, 1)]), [Violation::Repeated]);
    assert_eq!(judge(&cluster, &[(pending, 2, 1)]), [Violation::NotThere]);
    assert_eq!(judge(&cluster, &[(first, 2, 2), (second, 2, 1)]), [Violation::WaveOrder]);
    assert_eq!(judge(&cluster, &[(first, 2, 0)]), [Violation::WaveOrder]);
}

#[test]
fn terminating_and_daemon_pods_stay() {
    let (mut cluster, first, second) = pair(&[], |_| {});
    cluster.pods[first.index()].terminating = true;
    assert_eq!(judge(&cluster, &[(first, 2, 1), (second, 2, 1)]), [Violation::Immovable]);
    cluster.template_mut(second).owner = Some(Owner::new(OwnerKind::DaemonSet, "agent"));
    assert_eq!(judge(&cluster, &[(second, 2, 1)]), [Violation::Immovable]);
}

#[test]
fn no_wave_exceeds_a_disruption_budget() {
    let (mut cluster, first, second) = pair(&[], |_| {});
    let namespace = "default".into();
    let budget =
        DisruptionBudget { namespace, selector: app("a"), disruptions_allowed: 1, ..Default::default() };
    cluster.disruption_budgets.push(budget.clone());
    assert_eq!(judge(&cluster, &[(first, 2, 1), (second, 2, 1)]), [Violation::DisruptionBudget(0)]);
    assert_eq!(judge(&cluster, &[(first, 2, 1), (second, 2, 2)]), []);
    cluster.disruption_budgets.push(DisruptionBudget { selector: Selector::default(), ..budget });
    assert_eq!(judge(&cluster, &[(first, 2, 1)]), [Violation::DisruptionBudget(0)]);
}

#[test]
fn evictions_need_a_higher_priority_and_take_a_gang_whole() {
    let (mut cluster, first, second) = pair(&[("cpu", 8000)], |_| {});
    let [equal, higher] =
        [0, 1].map(|priority| cluster.pod("b", &[("cpu", 1000)], |spec| spec.priority = priority));
    let meek = cluster.pod("c", &[("cpu", 1000)], |spec| (spec.priority, spec.never_preempts) = (1, true));
    let evict = |cluster: &Cluster, victims: &[PodId], pod| {
        let eviction = |&pod: &PodId| Eviction { pod, from: cluster[pod].node.unwrap(), wave: 1 };
        let plan = Plan { evictions: victims.iter().map(eviction).collect(), ..bindings(&[(pod, 0)]) };
        violations(cluster, &plan, &Guards::default())
    };
    assert_eq!(evict(&cluster, &[first], higher), []);
    assert_eq!(evict(&cluster, &[first], equal), [Violation::NoPreemptor]);
    assert_eq!(evict(&cluster, &[first], meek), [Violation::NoPreemptor]);
    cluster.gang(first, 2);
    assert_eq!(evict(&cluster, &[first], higher), [Violation::SplitsGang]);
    assert_eq!(evict(&cluster, &[first, second], higher), []);
}
