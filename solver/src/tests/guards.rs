//! The checks that go beyond the scheduler's.

use super::build::*;
use crate::model::*;
use crate::warnings::warnings;
use crate::{Guards, Rule};

const IMAGE: &str = "docker.io/library/large:latest";

fn with_free_disk(cluster: &mut Cluster, node: usize, above_threshold: u64) {
    let available = 15 * GI + above_threshold;
    let disk = Disk { capacity: 100 * GI, available, eviction_threshold: 15 * GI, images: None };
    cluster.nodes[node].disk = Some(Box::new(disk));
}

fn codes(cluster: &Cluster, guards: &Guards) -> Vec<(String, u64)> {
    warnings(cluster, guards).into_iter().map(|warning| (warning.code.to_string(), warning.count)).collect()
}

#[test]
fn only_the_guard_minds_a_node_under_pressure() {
    let mut cluster = nodes(1);
    cluster.nodes[0].health = Health::MemoryPressure;
    let pod = cluster.pod("a", &[], |_| {});
    assert_eq!(verdict(&cluster, &[(pod, 0)]), Some(Rule::NodeHealth));
    assert_eq!(verdict_under(&Guards::none(), &cluster, &[(pod, 0)]), None);
}

#[test]
fn real_use_counts_where_it_exceeds_requests() {
    let mut cluster = nodes(2);
    let third = cluster.pod("a", &[("memory", 8 * GI)], |_| {});
    for _ in 0..2 {
        let hungry = cluster.twin(third);
        cluster.run(hungry, 0);
        let usage = Some([("memory", 14 * GI)].into());
        cluster.pods[hungry.index()].details = Some(Box::new(PodDetails { usage, ..PodDetails::default() }));
    }
    cluster.nodes[1].usage = Some(Box::new([("memory", 20 * GI)].into()));
    let (fourth, idle) = (cluster.twin(third), cluster.pod("b", &[("cpu", 1)], |_| {}));
    assert_eq!(verdict(&cluster, &[(third, 0)]), Some(Rule::RealUse));
    assert_eq!(verdict(&cluster, &[(third, 1), (fourth, 1)]), Some(Rule::RealUse));
    assert_eq!(verdict(&cluster, &[(idle, 0)]), None);
    assert_eq!(verdict_under(&Guards::none(), &cluster, &[(third, 0)]), None);
}

#[test]
fn a_reserve_holds_against_pods_that_do_not_request_it() {
    let mut cluster = nodes(2);
    cluster.nodes[0].occupied.set("memory", 25 * GI);
    let idle = cluster.pod("a", &[], |_| {});
    let [fitting, large] = [0, 1].map(|extra| cluster.pod("b", &[("memory", 24 * GI + extra)], |_| {}));
    let guards = Guards { min_free: [("memory", 8 * GI)].into(), ..Guards::none() };
    assert_eq!(verdict_under(&guards, &cluster, &[(idle, 0)]), Some(Rule::MinFree));
    assert_eq!(verdict_under(&guards, &cluster, &[(fitting, 1)]), None);
    assert_eq!(verdict_under(&guards, &cluster, &[(large, 1)]), Some(Rule::MinFree));
}

#[test]
fn a_missing_image_is_charged_once_per_node_beside_ephemeral_requests() {
    let mut cluster = nodes(3);
    [2, 7, 0].into_iter().enumerate().for_each(|(node, free)| with_free_disk(&mut cluster, node, free * GI));
    cluster.nodes[2].images.push(Image { names: vec![IMAGE.into()], bytes: 5 * GI });
    let pod = cluster.pod("a", &[], |spec| spec.images.push(IMAGE.into()));
    let twin = cluster.twin(pod);
    cluster.nodes[1].allocatable.set(Amounts::STORAGE, 90 * GI);
    let writer = cluster.pod("b", &[(Amounts::STORAGE, 3 * GI)], |_| {});
    assert_eq!(verdict(&cluster, &[(pod, 0)]), Some(Rule::Disk));
    assert_eq!(takers(&cluster, &[(pod, 1)], twin), [1, 2]);
    assert_eq!(verdict(&cluster, &[(pod, 1), (writer, 1)]), Some(Rule::Disk));

    cluster.nodes[2].images_compressed = true;
    assert_eq!(takers(&cluster, &[], pod), [2]);
    let guards = Guards { image_sizes: vec![("large".into(), GI)], ..Guards::default() };
    assert_eq!(verdict_under(&guards, &cluster, &[(pod, 0)]), None);
}

#[test]
fn without_a_summary_free_disk_is_estimated_and_that_is_said() {
    let mut cluster = nodes(2);
    cluster.nodes.iter_mut().for_each(|node| node.allocatable.set(Amounts::STORAGE, 90 * GI));
    cluster.nodes[0].images.push(Image { names: vec!["other".into()], bytes: 81 * GI });
    cluster.nodes[1].images.push(Image { names: vec![IMAGE.into()], bytes: 5 * GI });
    let pod = cluster.pod("a", &[], |spec| spec.images = vec![IMAGE.into(), "unlisted".into()]);
    assert_eq!(takers(&cluster, &[], pod), [1]);
    assert_eq!(
        codes(&cluster, &Guards::default()),
        [("disk-estimated".into(), 2), ("image-size-unknown".into(), 1)]
    );
    assert_eq!(codes(&cluster, &Guards::none()), []);
}

#[test]
fn a_low_memory_limit_warns_once_and_under_strict_keeps_its_gang_out() {
    let mut cluster = nodes(1);
    let frail = cluster.pod("a", &[], |spec| spec.lowest_memory_limit = Some(10_000_000));
    cluster.twin(frail);
    cluster.gang(frail, 0);
    let sturdy = cluster.pod("b", &[], |_| {});
    cluster.template_mut(sturdy).gang = Some(Membership::default());
    assert_eq!(codes(&cluster, &Guards::default()), [("memory-limit-too-low".into(), 2)]);
    assert_eq!(verdict(&cluster, &[(frail, 0)]), None);
    let strict = Guards { strict: true, ..Guards::default() };
    assert_eq!(verdict_under(&strict, &cluster, &[(sturdy, 0)]), Some(Rule::MemoryLimit));
}
