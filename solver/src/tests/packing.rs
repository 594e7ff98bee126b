//! What construction and search achieve, beyond being valid.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use fastrand::Rng;

use super::build::{GI, HOST, ZONE, app, card, nodes, share, spread, term};
use crate::model::*;
use crate::{Availability, Effort, Maximize, Objective, Options, Outcome, plan};

fn fast() -> Options {
    Options { effort: Effort::Fast, ..Options::default() }
}

fn node_of(outcome: &Outcome, pod: PodId) -> Option<usize> {
    outcome.plan.bindings.iter().find(|binding| binding.pod == pod).map(|binding| binding.node.index())
}

fn replicas(
    cluster: &mut Cluster,
    count: usize,
    name: &str,
    requests: &[(&str, u64)],
    rules: impl FnOnce(&mut PodSpec),
) -> PodId {
    let first = cluster.pod(name, requests, rules);
    for _ in 1..count {
        cluster.twin(first);
    }
    first
}

/// Enough nodes and lots for several shards, in three zones, with jobs that keep apart or spread.
fn burst(jobs: usize) -> Cluster {
    let (mut cluster, mut rng) = (nodes(1000), Rng::with_seed(7));
    for (at, node) in cluster.nodes.iter_mut().enumerate() {
        node.labels.set(ZONE, format!("z{}", at % 3));
        node.allocatable = [("pods", 110), ("cpu", 8000 << (at % 2)), ("memory", 32 * GI)].into();
    }
    for job in 0..jobs {
        let (name, cpu) = (format!("job{job}"), rng.u64(1..20) * 100);
        let requests = [("cpu", cpu), ("memory", (cpu * rng.u64(1..6)) << 20)];
        replicas(&mut cluster, 1 + rng.usize(..12_000 / jobs), &name, &requests, |spec| match job % 12 {
            0 => spec.node_selector = Selector::equals(ZONE, "z1"),
            1 => spec.pod_anti_affinity.push(term(app(&name), HOST)),
            2 => spec.spread.push(spread(app(&name), ZONE)),
            _ => {}
        });
    }
    cluster
}

#[test]
fn a_burst_is_placed_whole_near_the_bound_and_alike_on_any_thread_count() {
    for (jobs, options) in
        [(200, Options::default()), (3000, Options { availability: Availability::Ignore, ..fast() })]
    {
        let cluster = burst(jobs);
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| plan(&cluster, &options)).unwrap()
        });
        assert_eq!(one.plan, three.plan);
        assert_eq!(one.plan.bindings.len(), cluster.pods.len());
        assert!(
            one.nodes_used * 100 <= one.bounds.nodes_used * 105,
            "{} for {:?}",
            one.nodes_used,
            one.bounds
        );
    }
}

#[test]
fn pods_with_few_nodes_do_not_lose_them() {
    let mut cluster = nodes(8);
    replicas(&mut cluster, 12, "anywhere", &[("cpu", 4000)], |_| {});
    replicas(&mut cluster, 16, "choosy", &[("cpu", 1000)], |spec| {
        spec.node_selector = Selector::equals(ZONE, "z0")
    });
    assert!(plan(&cluster, &fast()).unwrap().optimal);
}

#[test]
fn cpu_pods_do_not_strand_gpus() {
    let mut cluster = nodes(4);
    cluster.nodes[..2].iter_mut().for_each(|node| node.allocatable.set(Amounts::GPU, 4));
    let plain = replicas(&mut cluster, 2, "plain", &[("cpu", 7000)], |_| {});
    let alone = plan(&cluster, &fast()).unwrap();
    assert!(node_of(&alone, plain) >= Some(2));
    replicas(&mut cluster, 8, "train", &[("cpu", 2000), (Amounts::GPU, 1)], |_| {});
    assert_eq!(plan(&cluster, &fast()).unwrap().plan.bindings.len(), 10);
}

#[test]
fn one_important_pod_outranks_many_others() {
    let mut cluster = nodes(1);
    replicas(&mut cluster, 8, "many", &[("cpu", 1000)], |_| {});
    let important = cluster.pod("important", &[("cpu", 7000)], |spec| spec.priority = 10);
    for options in [fast(), Options::default()] {
        let outcome = plan(&cluster, &options).unwrap();
        assert_eq!((node_of(&outcome, important), outcome.plan.bindings.len()), (Some(0), 2));
    }
}

#[test]
fn search_finds_the_perfect_packing_that_construction_misses() {
    let (mut cluster, mut rng) = (nodes(30), Rng::with_seed(3));
    for _ in 0..12 {
        let (cpu, memory) = ([rng.u64(21..35), rng.u64(21..35)], [rng.u64(8..13), rng.u64(8..13)]);
        let rest = (80 - cpu[0] - cpu[1], 32 - memory[0] - memory[1]);
        for (cpu, memory) in [(cpu[0], memory[0]), (cpu[1], memory[1]), rest] {
            cluster.pod("part", &[("cpu", cpu * 100), ("memory", memory * GI)], |_| {});
        }
    }
    assert!(plan(&cluster, &fast()).unwrap().nodes_used > 12);
    let outcome = plan(&cluster, &Options { effort: Effort::Thorough, ..Options::default() }).unwrap();
    assert_eq!((outcome.nodes_used, outcome.optimal), (12, true));
}

#[test]
fn an_interrupt_returns_the_plan_so_far() {
    let interrupt = Some(Arc::new(AtomicBool::new(true)));
    let options = Options { interrupt, time_limit: Some(Duration::from_secs(3600)), ..Options::default() };
    assert_eq!(plan(&burst(100), &options).unwrap().plan, plan(&burst(100), &fast()).unwrap().plan);
}

#[test]
fn search_matches_shares_up_until_the_cards_are_nearly_full() {
    let mut cluster = nodes(6);
    cluster.nodes.iter_mut().for_each(|node| node.cards = vec![card(0); 2]);
    for (count, millionths) in [(12, 450_000), (12, 350_000), (12, 200_000), (6, 600_000)] {
        replicas(&mut cluster, count, "shared", &[], |spec| spec.cards.push(share(millionths)));
    }
    let filled = |effort| {
        plan(
            &cluster,
            &Options {
                maximize: Maximize::Gpu,
                effort,
                availability: Availability::Ignore,
                ..Options::default()
            },
        )
        .unwrap()
    };
    let (constructed, annealed) = (filled(Effort::Fast), filled(Effort::Normal));
    assert_eq!(annealed.bounds.maximized, Some(12_000));
    assert!(
        constructed.maximized < Some(11_900) && annealed.maximized >= Some(11_900),
        "{:?}",
        annealed.maximized
    );
}

#[test]
fn a_gang_takes_the_tightest_zone_that_holds_it_or_stays_out() {
    let mut cluster = nodes(6);
    for (node, cpu) in [(0, 6000), (2, 2000)] {
        let busy = cluster.pod("busy", &[("cpu", cpu)], |_| {});
        cluster.run(busy, node);
    }
    let member = replicas(&mut cluster, 7, "member", &[("cpu", 2000)], |_| {});
    cluster.gang(member, 7).topology.push(Topology {
        key: ZONE.into(),
        required: true,
        ..Topology::default()
    });
    let outcome = plan(&cluster, &fast()).unwrap();
    assert_eq!(outcome.plan.bindings.iter().filter(|binding| binding.node.index() / 2 == 1).count(), 7);

    cluster.twin(member);
    cluster.twin(member);
    cluster.gangs[0].min_members = 9;
    assert_eq!(plan(&cluster, &Options::default()).unwrap().plan.bindings, []);
    cluster.gangs[0].topology[0].slice_size = Some(3);
    assert_eq!(plan(&cluster, &fast()).unwrap().plan.bindings.len(), 9);
}

#[test]
fn spread_evens_out_the_load_and_cost_takes_the_cheap_nodes() {
    let mut cluster = nodes(4);
    replicas(&mut cluster, 8, "web", &[("cpu", 1000)], |_| {});
    let even = plan(&cluster, &Options { objective: Objective::Spread, ..Options::default() }).unwrap();
    assert_eq!((even.peak_load, even.optimal), (Some(250_000), true));

    for (node, (cpu, price)) in cluster.nodes.iter_mut().zip([(8000, 10), (4000, 3), (4000, 9), (4000, 4)]) {
        node.allocatable.set("cpu", cpu);
        node.price = Some(price);
    }
    let cheap = plan(&cluster, &Options { objective: Objective::Cost, ..Options::default() }).unwrap();
    assert_eq!((cheap.cost, cheap.nodes_used, cheap.optimal), (Some(7), 2, true));
}

#[test]
fn preferences_rank_above_nodes_unless_availability_is_ignored() {
    let in_zone = |zone| NodeSelectorTerm { labels: Selector::equals(ZONE, zone), names: Vec::new() };
    let mut cluster = nodes(4);
    cluster.nodes[2].taints.push(Taint::new("spot", "", Effect::PreferNoSchedule));
    let pod = replicas(&mut cluster, 3, "web", &[("cpu", 1000)], |spec| {
        spec.preferences.nodes.push((10, in_zone("z1")))
    });
    let outcome = plan(&cluster, &fast()).unwrap();
    assert_eq!((node_of(&outcome, pod), outcome.nodes_used), (Some(3), 1));

    let running = cluster.pod("old", &[("cpu", 1000)], |_| {});
    cluster.run(running, 0);
    let kept = plan(&cluster, &fast()).unwrap();
    assert_eq!((node_of(&kept, pod), kept.availability.unwrap().cost_at_most), (Some(3), 1));
    assert_eq!(
        node_of(&plan(&cluster, &Options { availability: Availability::Ignore, ..fast() }).unwrap(), pod),
        Some(0)
    );
}

#[test]
fn a_service_gets_two_zones_and_a_job_packs() {
    let mut cluster = nodes(6);
    let web = replicas(&mut cluster, 3, "web", &[("cpu", 1000)], |_| {});
    let outcome = plan(&cluster, &fast()).unwrap();
    let zones: std::collections::BTreeSet<_> =
        outcome.plan.bindings.iter().map(|it| it.node.index() / 2).collect();
    assert_eq!((zones.len(), outcome.nodes_used), (2, 2));
    cluster.template_mut(web).owner = Some(Owner::new(OwnerKind::Job, "web"));
    assert_eq!(plan(&cluster, &fast()).unwrap().nodes_used, 1);
}

#[test]
fn among_equals_the_pod_that_has_waited_longest_is_placed() {
    let mut cluster = nodes(1);
    for (name, since) in [("a", 30), ("b", 10), ("c", 20)] {
        let pod = cluster.pod(name, &[("cpu", 5000)], |_| {});
        cluster.pods[pod.index()].started = Some(since);
    }
    assert_eq!(plan(&cluster, &fast()).unwrap().plan.bindings[0].pod, PodId::new(1));
}

#[test]
fn among_used_nodes_a_pod_prefers_its_image_and_its_own_space() {
    let mut cluster = nodes(3);
    for node in 0..3 {
        let running = cluster.pod("old", &[("cpu", 1000)], |_| {});
        cluster.run(running, node);
    }
    cluster.nodes[1].images.push(Image { names: vec!["example.com/app:1".into()], bytes: 1 << 20 });
    let cached = cluster.pod("cached", &[("cpu", 100)], |spec| spec.images.push("example.com/app:1".into()));
    let first = replicas(&mut cluster, 3, "web", &[("cpu", 100)], |spec| {
        spec.preferences.spread.push(spread(app("web"), HOST))
    });
    let outcome = plan(&cluster, &Options { guards: crate::Guards::none(), ..fast() }).unwrap();
    assert_eq!(node_of(&outcome, cached), Some(1));
    let mut homes: Vec<_> = (0..3).map(|at| node_of(&outcome, PodId::new(first.index() + at))).collect();
    homes.sort_unstable();
    assert_eq!(homes, [Some(0), Some(1), Some(2)]);
}

#[test]
fn amounts_at_the_edge_of_the_integers_are_exact() {
    let mut cluster = nodes(2);
    cluster.nodes.iter_mut().for_each(|node| node.allocatable.set("memory", Amounts::MAX));
    for memory in [Amounts::MAX - 1, 1, Amounts::MAX, 1] {
        cluster.pod("huge", &[("memory", memory)], |_| {});
    }
    assert_eq!(plan(&cluster, &Options::default()).unwrap().plan.bindings.len(), 3);
}
