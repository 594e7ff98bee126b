//! A broken plan for each rule that is about nodes, other pods or gangs.

use super::build::*;
use crate::model::*;
use crate::{Error, Guards, Rule, Shortage, Step, Violation, verify};

#[test]
fn a_gated_or_blocked_pod_goes_nowhere() {
    let mut cluster = nodes(1);
    let gated = cluster.pod("a", &[], |spec| spec.gates.push("wait".into()));
    let blocked = cluster.pod("b", &[], |spec| spec.blocked = Some("unknown".into()));
    assert_eq!(verdict(&cluster, &[(gated, 0)]), Some(Rule::SchedulingGate));
    assert_eq!(verdict(&cluster, &[(blocked, 0)]), Some(Rule::Blocked));
}

#[test]
fn a_quota_is_shared_by_the_pods_of_a_plan() {
    let mut cluster = nodes(2);
    cluster.quotas.push(Quota { room: 3, ..Quota::default() });
    let first = cluster.pod("a", &[], |_| {});
    cluster.shapes[0].charges.push(Charge { quota: 0, amount: 2 });
    let second = cluster.twin(first);
    assert_eq!(verdict(&cluster, &[(first, 0), (second, 1)]), Some(Rule::Quota));
}

#[test]
fn cordons_taints_and_selectors_each_refuse() {
    let mut cluster = nodes(4);
    cluster.nodes[0].cordoned = true;
    cluster.nodes[1].taints.push(Taint::new("gpu", "", Effect::NoExecute));
    cluster.nodes[2].taints.push(Taint::new("soft", "", Effect::PreferNoSchedule));
    let picky = cluster.pod("a", &[], |spec| spec.node_selector = Selector::equals(HOST, "n2"));
    let tolerant = cluster.pod("b", &[], |spec| spec.tolerations.push(Toleration::default()));
    let verdicts = [0, 1, 2, 3].map(|node| verdict(&cluster, &[(picky, node)]));
    assert_eq!(verdicts, [Some(Rule::Cordon), Some(Rule::Taint), None, Some(Rule::NodeAffinity)]);
    assert_eq!(takers(&cluster, &[], tolerant), [0, 1, 2, 3]);
}

#[test]
fn only_the_unspecified_ipv4_address_clashes_with_every_other() {
    let mut cluster = nodes(1);
    let [any, six, four] = [None, Some("::"), Some("10.0.0.1")]
        .map(|address| cluster.pod("a", &[], |spec| spec.host_ports.push(port(80, address))));
    assert_eq!(verdict(&cluster, &[(six, 0), (four, 0)]), None);
    assert_eq!(verdict(&cluster, &[(four, 0), (any, 0)]), Some(Rule::HostPort));
    assert_eq!(verdict(&cluster, &[(any, 0), (six, 0)]), Some(Rule::HostPort));
}

#[test]
fn only_requested_resources_are_checked() {
    let mut cluster = nodes(1);
    cluster.nodes[0].occupied = [("memory", 40 * GI), ("cpu", 1000)].into();
    let first = cluster.pod("a", &[("cpu", 4000)], |_| {});
    let second = cluster.twin(first);
    let shortage = Shortage { rule: Rule::Resources, resource: "cpu".into(), asked: 4000, free: 3000 };
    let found = violations(&cluster, &bindings(&[(first, 0), (second, 0)]), &Guards::default());
    assert_eq!(found, [Violation::Short(shortage)]);
}

#[test]
fn a_pod_that_requests_nothing_takes_a_slot() {
    let mut cluster = nodes(1);
    cluster.nodes[0].allocatable.set("pods", 1);
    let first = cluster.pod("a", &[], |_| {});
    let second = cluster.twin(first);
    assert_eq!(verdict(&cluster, &[(first, 0), (second, 0)]), Some(Rule::Resources));
}

#[test]
fn the_largest_quantities_do_not_overflow() {
    let mut cluster = nodes(1);
    cluster.nodes[0].allocatable.set("memory", u64::MAX);
    let huge = cluster.pod("a", &[("memory", u64::MAX)], |_| {});
    for _ in 0..4 {
        let twin = cluster.twin(huge);
        cluster.run(twin, 0);
    }
    assert_eq!(verdict(&cluster, &[(huge, 0)]), Some(Rule::Resources));
}

fn two_cards() -> Cluster {
    let mut cluster = nodes(1);
    cluster.nodes[0].allocatable.set(Amounts::GPU, 2);
    cluster.nodes[0].cards = vec![card(16_000); 2];
    cluster
}

#[test]
fn shares_do_not_span_cards() {
    let mut cluster = two_cards();
    let pods = [0; 3].map(|_| (cluster.pod("a", &[], |spec| spec.cards.push(share(600_000))), 0));
    assert_eq!(verdict(&cluster, &pods), Some(Rule::Cards));
}

#[test]
fn a_plan_is_held_to_the_cards_that_it_names() {
    let mut cluster = two_cards();
    let small = cluster.pod("a", &[], |spec| spec.cards.push(share(1)));
    let whole = cluster.pod("b", &[(Amounts::GPU, 1)], |_| {});
    for (cards, is_valid) in [(vec![1], true), (vec![0], false), (vec![2], false), (vec![1, 1], false)] {
        let mut plan = bindings(&[(small, 0), (whole, 0)]);
        (plan.bindings[0].cards, plan.bindings[1].cards) = (vec![0], cards);
        assert_eq!(violations(&cluster, &plan, &Guards::default()).is_empty(), is_valid);
    }
}

#[test]
fn a_plan_that_names_no_cards_may_use_any_assignment() {
    let mut cluster = two_cards();
    let sizes = [400_000, 400_000, 600_000, 600_000];
    let pods = sizes.map(|size| (cluster.pod("a", &[], |spec| spec.cards.push(share(size))), 0));
    assert_eq!(violations(&cluster, &bindings(&pods), &Guards::default()), []);
}

#[test]
fn spread_holds_at_each_step_and_skips_terminating_pods() {
    let mut cluster = nodes(4);
    let first = cluster.pod("a", &[], |spec| spec.spread.push(spread(app("a"), ZONE)));
    let [second, leaving] = [0; 2].map(|_| cluster.twin(first));
    cluster.run(leaving, 0);
    cluster.pods[leaving.index()].terminating = true;
    assert_eq!(verdict(&cluster, &[(first, 0), (second, 1)]), Some(Rule::Spread));
    assert_eq!(takers(&cluster, &[(first, 0)], second), [2, 3]);
}

#[test]
fn only_the_first_pod_with_affinity_to_its_own_kind_starts_anywhere() {
    let mut cluster = nodes(4);
    let first = cluster.pod("a", &[], |spec| spec.pod_affinity.push(term(app("a"), ZONE)));
    let second = cluster.twin(first);
    assert_eq!(verdict(&cluster, &[(first, 0), (second, 2)]), Some(Rule::PodAffinity));
    assert_eq!(takers(&cluster, &[(first, 3)], second), [2, 3]);
}

#[test]
fn anti_affinity_works_in_both_directions() {
    let mut cluster = nodes(4);
    let others = [Requirement::new("app", Operator::NotIn, ["a"])].into_iter().collect();
    let loner = cluster.pod("a", &[], |spec| spec.pod_anti_affinity.push(term(others, ZONE)));
    let (twin, plain) = (cluster.twin(loner), cluster.pod("b", &[], |_| {}));
    assert_eq!(verdict(&cluster, &[(loner, 0), (twin, 0)]), None);
    assert_eq!(verdict(&cluster, &[(loner, 0), (plain, 1)]), Some(Rule::PodAntiAffinity));
    assert_eq!(verdict(&cluster, &[(plain, 1), (loner, 0)]), Some(Rule::PodAntiAffinity));
}

#[test]
fn a_node_limit_binds_later_neighbours() {
    let mut cluster = nodes(1);
    let owner =
        cluster.pod("a", &[], |spec| spec.node_limits.push(NodeLimit { selector: app("b"), most: 1 }));
    let [first, second] = [0; 2].map(|_| cluster.pod("b", &[], |_| {}));
    assert_eq!(verdict(&cluster, &[(owner, 0), (first, 0), (second, 0)]), Some(Rule::NodeLimit));
    assert_eq!(verdict(&cluster, &[(first, 0), (second, 0), (owner, 0)]), Some(Rule::NodeLimit));
}

fn gang_faults(cluster: &Cluster, steps: &[(PodId, usize)]) -> Vec<Rule> {
    violations(cluster, &bindings(steps), &Guards::default()).iter().map(rule_of).collect()
}

#[test]
fn a_gang_needs_its_minimum_in_all_and_by_role() {
    let mut cluster = nodes(2);
    let worker = cluster.pod("worker", &[], |_| {});
    let [other, running] = [0; 2].map(|_| cluster.twin(worker));
    cluster.run(running, 0);
    cluster.gang(worker, 3);
    assert_eq!(gang_faults(&cluster, &[(worker, 0)]), [Rule::GangMinimum]);
    assert_eq!(gang_faults(&cluster, &[(worker, 0), (other, 1)]), []);

    let leader = cluster.pod("leader", &[], |_| {});
    cluster.gangs[0].roles.push(Role { name: "leader".into(), min_members: 1 });
    cluster.template_mut(leader).gang = Some(Membership { gang: 0, role: Some(0) });
    assert_eq!(gang_faults(&cluster, &[(worker, 0), (other, 1)]), [Rule::GangMinimum; 2]);
    assert_eq!(gang_faults(&cluster, &[(worker, 0), (leader, 1)]), []);
}

#[test]
fn a_gang_keeps_to_one_domain_or_to_whole_slices() {
    let mut cluster = nodes(4);
    let a = cluster.pod("a", &[], |_| {});
    let [b, c, d] = [0; 3].map(|_| cluster.twin(a));
    cluster.gang(a, 2).topology.push(Topology { key: ZONE.into(), required: true, ..Topology::default() });
    assert_eq!(gang_faults(&cluster, &[(a, 0), (b, 1)]), []);
    assert_eq!(gang_faults(&cluster, &[(a, 0), (b, 2)]), [Rule::GangTopology; 2]);
    cluster.gangs[0].topology[0].slice_size = Some(2);
    assert_eq!(gang_faults(&cluster, &[(a, 0), (b, 2), (c, 1), (d, 3)]), []);
    assert_eq!(gang_faults(&cluster, &[(a, 0), (b, 0), (c, 1), (d, 3)]), [Rule::GangTopology; 4]);
}

#[test]
fn a_refused_step_is_not_taken_and_a_pod_is_bound_once() {
    let mut cluster = nodes(1);
    let large = cluster.pod("a", &[("cpu", 9000)], |_| {});
    let small = cluster.pod("b", &[("cpu", 1000)], |_| {});
    let faults =
        verify(&cluster, &bindings(&[(large, 0), (small, 0), (small, 0)]), &Guards::default()).unwrap();
    assert_eq!(
        faults.iter().map(|fault| fault.step).collect::<Vec<_>>(),
        [Step::Binding(0), Step::Binding(2)]
    );
    assert_eq!(faults[1].violation, Violation::NotPending);
    let unknown = verify(&cluster, &bindings(&[(small, 7)]), &Guards::default());
    assert!(matches!(unknown, Err(Error::Inconsistent(_))));
}

#[test]
fn many_jobs_that_avoid_all_others_share_a_few_rules() {
    let mut cluster = nodes(4);
    let job = |at: usize| {
        let own = format!("job-{at}");
        let others = [Requirement::new("app", Operator::NotIn, [&*own])].into_iter().collect();
        cluster.pod(&own, &[], |spec| spec.pod_anti_affinity.push(term(others, ZONE)))
    };
    let jobs: Vec<PodId> = (0..32).map(job).collect();
    let (twin, bystander) = (cluster.twin(jobs[0]), cluster.pod("other", &[], |_| {}));
    assert_eq!(takers(&cluster, &[(jobs[0], 0)], twin), [0, 1, 2, 3]);
    for &other in jobs[1..].iter().chain([&bystander]) {
        assert_eq!(takers(&cluster, &[(jobs[0], 0)], other), [2, 3]);
        assert_eq!(takers(&cluster, &[(other, 2)], jobs[0]), [0, 1]);
    }
    let problem = crate::problem::Problem::new(&cluster, crate::forms::Scope::pending(&Guards::default()));
    assert_eq!(problem.unwrap().tallies.len(), 12);
}
