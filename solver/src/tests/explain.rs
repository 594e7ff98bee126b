//! The figures, causes and remedies of explanations.

use super::build::*;
use crate::model::*;
use crate::{Cause, Change, Explanation, Guards, Options, Remedy, Rule, Shortfall, explain, plan};

fn explained(cluster: &Cluster, pod: PodId) -> Explanation {
    explain(cluster, &[pod], &Guards::default()).unwrap().remove(0).explanation
}

fn with_free_cpu(free: &[u64]) -> Cluster {
    let mut cluster = nodes(free.len());
    cluster.nodes.iter_mut().zip(free).for_each(|(node, free)| node.occupied.set("cpu", 8000 - free));
    cluster
}

#[test]
fn a_refusal_has_amounts_and_the_smallest_change_that_fits() {
    let mut cluster = with_free_cpu(&[6000, 6000, 1000, 8000]);
    cluster.nodes[3].taints.push(Taint::new("team", "ml", Effect::NoSchedule));
    let pod = cluster.pod("a", &[("cpu", 8000), ("memory", GI)], |_| {});
    let told = explained(&cluster, pod);
    let refusals: Vec<_> =
        told.refusals.iter().map(|it| (it.rule, it.nodes, it.subject.as_deref())).collect();
    assert_eq!(refusals, [(Rule::Taint, 1, Some("team=ml")), (Rule::Resources, 3, None)]);
    let cpu =
        Shortfall { resource: "cpu".into(), nodes: 3, asked: 8000, most_free: 6000, total_free: 13_000 };
    assert_eq!(told.refusals[1].shortfalls, [cpu]);
    let smaller = Remedy { change: Change::Request(vec![("cpu".into(), 6000)]), nodes: 2 };
    assert_eq!(told.remedies, [smaller, Remedy { change: Change::Lift(Rule::Taint), nodes: 1 }]);
}

#[test]
fn causes_tell_size_capacity_fragmentation_and_rules_apart() {
    let mut cluster = with_free_cpu(&[3000, 3000]);
    for (cpu, cause) in [
        (3000, None),
        (6000, Some(Cause::Fragmentation)),
        (6001, Some(Cause::Capacity)),
        (8001, Some(Cause::TooLarge)),
    ] {
        let pod = cluster.pod("a", &[("cpu", cpu)], |_| {});
        assert_eq!(explained(&cluster, pod).cause, cause, "{cpu}");
    }
    let picky = cluster.pod("b", &[], |spec| spec.node_affinity = Some(on(ZONE, "elsewhere")));
    assert_eq!(explained(&cluster, picky).cause, Some(Cause::Rules));
}

#[test]
fn a_pod_that_fits_alone_blames_the_batch() {
    let mut cluster = nodes(1);
    let pod = cluster.pod("a", &[("cpu", 5000)], |_| {});
    cluster.twin(pod);
    let unplaced = plan(&cluster, &Options::default()).unwrap().unplaced;
    let told = &unplaced[0].explanation;
    assert_eq!((told.cause, told.refusals[0].shortfalls[0].most_free), (Some(Cause::Batch), 3000));
}

#[test]
fn a_refused_gang_says_how_many_fit_and_what_blocks_the_next() {
    let mut cluster = nodes(4);
    let pod = cluster.pod("a", &[("cpu", 5000)], |_| {});
    (0..4).for_each(|_| _ = cluster.twin(pod));
    cluster.gang(pod, 5);
    let summary = |told: Explanation| {
        let gang = told.gang.unwrap();
        (told.cause, gang.fit, gang.blockers.iter().map(|it| (it.rule, it.nodes)).collect::<Vec<_>>())
    };
    let expected = (Some(Cause::Gang), 4, vec![(Rule::Resources, 4)]);
    assert_eq!(summary(explained(&cluster, pod)), expected);
    assert_eq!(
        summary(plan(&cluster, &Options::default()).unwrap().unplaced.remove(0).explanation),
        expected
    );

    cluster.gangs[0].topology.push(Topology { key: ZONE.into(), required: true, ..Topology::default() });
    let in_one_zone = (Some(Cause::Gang), 2, vec![(Rule::Resources, 2), (Rule::GangTopology, 2)]);
    assert_eq!(summary(explained(&cluster, pod)), in_one_zone);
    cluster.gangs[0].min_members = 6;
    assert_eq!(explained(&cluster, pod).gang.unwrap().next, None);
}

#[test]
fn thousands_of_different_unplaceable_pods_make_a_group_for_each_cause() {
    let mut cluster = nodes(500);
    for at in 0..3000 {
        cluster.pod(&format!("cpu-{at}"), &[("cpu", 9000 + at)], |_| {});
        cluster.pod(&format!("memory-{at}"), &[("memory", 33 * GI + at)], |_| {});
    }
    let unplaced = plan(&cluster, &Options::default()).unwrap().unplaced;
    let smallest: Vec<_> =
        unplaced.iter().map(|it| (it.pods.len(), it.explanation.refusals[0].shortfalls[0].asked)).collect();
    assert_eq!(smallest, [(3000, 9000), (3000, 33 * GI)]);
}
