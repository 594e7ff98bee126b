//! Counting copies.

use super::build::*;
use super::laws::seeds;
use super::random;
use crate::model::*;
use crate::{Effort, Options, Rule, capacity};

fn count(cluster: &Cluster, set: &[PodId]) -> (u64, Rule, Option<String>) {
    let found = capacity(cluster, set, &Options::default()).unwrap();
    let limit = found.limited_by.unwrap();
    assert!(set.contains(&found.next.pod) && found.fits <= found.bound);
    (found.fits, limit.rule, limit.resource.map(|name| name.to_string()))
}

#[test]
fn copies_of_a_pod_ignore_other_pending_pods() {
    let mut cluster = nodes(300);
    cluster.pod("other", &[("cpu", 8000)], |_| {});
    let large = cluster.pod("a", &[("cpu", 1000), ("memory", 10 * GI)], |_| {});
    let empty = cluster.pod("b", &[], |_| {});
    assert_eq!(count(&cluster, &[large]), (900, Rule::Resources, Some("memory".into())));
    assert_eq!(count(&cluster, &[empty]), (3000, Rule::Resources, Some("pods".into())));
}

#[test]
fn nodes_that_never_had_a_resource_are_not_what_runs_out() {
    let mut cluster = nodes(5);
    cluster.nodes[0].allocatable.set(Amounts::GPU, 8);
    let pod = cluster.pod("a", &[("cpu", 4000), (Amounts::GPU, 1)], |_| {});
    assert_eq!(count(&cluster, &[pod]), (2, Rule::Resources, Some("cpu".into())));
    cluster.nodes[0].allocatable.set(Amounts::GPU, 0);
    assert_eq!(count(&cluster, &[pod]), (0, Rule::Resources, Some(Amounts::GPU.into())));
}

#[test]
fn copies_see_each_other() {
    let mut cluster = nodes(6);
    let pod = cluster.pod("a", &[], |spec| spec.pod_anti_affinity.push(term(app("a"), ZONE)));
    assert_eq!(count(&cluster, &[pod]), (3, Rule::PodAntiAffinity, None));
}

#[test]
fn a_mixed_set_counts_only_whole_copies() {
    let mut cluster = nodes(7);
    let set = [5000, 3000, 3000].map(|cpu| cluster.pod("a", &[("cpu", cpu)], |_| {}));
    assert_eq!(count(&cluster, &set), (4, Rule::Resources, Some("cpu".into())));
}

#[test]
fn each_copy_of_a_gang_finds_its_own_domain() {
    let mut cluster = nodes(6);
    let pod = cluster.pod("a", &[("cpu", 4000)], |_| {});
    let set = [pod, cluster.twin(pod), cluster.twin(pod)];
    cluster.gang(pod, 3).topology.push(Topology { key: ZONE.into(), required: true, ..Topology::default() });
    assert_eq!(count(&cluster, &set).0, 3);
}

#[test]
fn any_set_gets_a_count_and_a_limit() {
    for seed in seeds(300) {
        let (cluster, guards) = random::cluster(seed);
        let set: Vec<_> = cluster.pending().take(1 + seed as usize % 4).collect();
        match capacity(&cluster, &set, &Options { guards, effort: Effort::Fast, ..Options::default() }) {
            Ok(found) => assert!(found.limited_by.is_some() && set.contains(&found.next.pod), "seed {seed}"),
            Err(error) => assert!(set.is_empty(), "seed {seed}: {error}"),
        }
    }
}
