use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::instance::{BinKind, Instance, ItemType, Pattern};
use super::relaxation::Relaxation;
use super::solve::{Solved, solve};
use super::{exact, refine};
use crate::budget::Budget;
use crate::forms::Scope;
use crate::model::{Cluster, HostPort, Node, Pod, PodSpec, Template};
use crate::problem::Problem;
use crate::state::State;
use crate::{Guards, Options};

fn work(amount: u64) -> Budget<'static> {
    static OPTIONS: LazyLock<Options> = LazyLock::new(Options::default);
    Budget::new(&OPTIONS, Instant::now()).with_work(amount)
}

fn budget() -> Budget<'static> {
    work(300_000_000)
}

/// Equal bins, and a start with one item in each.
fn plain(capacity: &[u64], sizes: Vec<Vec<u64>>) -> (Instance, Vec<Pattern>) {
    let start = (0..sizes.len() as u32).map(|item| Pattern::new(0, [item])).collect();
    let kinds = vec![BinKind { capacity: capacity.to_vec(), count: sizes.len() as u32, cost: 1 }];
    let types = sizes.into_iter().map(|size| ItemType { size, count: 1, allowed: vec![true] }).collect();
    (Instance { types, kinds }, start)
}

fn triplets(bins: usize) -> (Instance, Vec<Pattern>) {
    let (mut rng, mut sizes) = (Rng::with_seed(1), Vec::new());
    for _ in 0..bins {
        let pair = [0; 2].map(|_| [0; 3].map(|_| rng.u64(26..=37)).to_vec());
        sizes.push((0..3).map(|dim| 100 - pair[0][dim] - pair[1][dim]).collect());
        sizes.extend(pair);
    }
    rng.shuffle(&mut sizes);
    plain(&[100; 3], sizes)
}

fn run((instance, start): &(Instance, Vec<Pattern>), budget: &mut Budget) -> Solved {
    let solved = solve(instance, start.clone(), &mut Rng::with_seed(1), budget);
    assert!(instance.accepts(&solved.packing));
    solved
}

#[test]
fn finds_and_proves_a_packing_without_slack() {
    let solved = run(&triplets(30), &mut budget());
    assert_eq!((solved.packing.len(), solved.bound), (30, 30));
}

#[test]
fn the_bound_beats_the_volume() {
    let solved = run(&plain(&[100], (34..46).map(|size| vec![size]).collect()), &mut budget());
    assert_eq!((solved.packing.len(), solved.bound), (6, 6));
}

#[test]
fn the_same_work_gives_the_same_packing() {
    let packing = || run(&triplets(40), &mut work(5_000_000)).packing;
    assert_eq!(packing(), packing());
}

#[test]
fn any_stop_keeps_the_start() {
    let problem = triplets(10);
    let late = Options { time_limit: Some(Duration::ZERO), ..Options::default() };
    let interrupted = Options { interrupt: Some(Arc::new(true.into())), ..Options::default() };
    for mut budget in [work(0), Budget::new(&late, Instant::now()), Budget::new(&interrupted, Instant::now())]
    {
        assert_eq!(run(&problem, &mut budget).packing, problem.1);
    }
}

#[test]
fn the_integer_program_picks_the_cheapest_cover_or_none() {
    let (instance, mut patterns) = plain(&[10], [6, 5, 5, 4].map(|size| vec![size]).to_vec());
    patterns.extend([[1, 3], [0, 3], [1, 2]].map(|items| Pattern::new(0, items)));
    let lp = Relaxation::new(&instance);
    let bins = exact::cover(&lp, &patterns, 3, &mut budget()).unwrap();
    assert!(bins.len() == 2 && instance.accepts(&bins));
    assert_eq!(exact::cover(&lp, &patterns, 1, &mut budget()), None);
    assert_eq!(exact::cover(&lp, &patterns[..2], 9, &mut budget()), None);
}

/// Tries every bin for every item, keeping the cheapest and the dearest packing.
fn extremes(
    instance: &Instance,
    items: &[u32],
    bins: &mut [(usize, Vec<u32>)],
    found: &mut Vec<Vec<Pattern>>,
) {
    let Some((&item, rest)) = items.split_first() else {
        let used = bins.iter().filter(|bin| !bin.1.is_empty());
        found.push(used.map(|(kind, items)| Pattern::new(*kind, items.iter().copied())).collect());
        found.sort_by_key(|packing| instance.cost(packing));
        found.drain(1..found.len().max(2) - 1);
        return;
    };
    for at in 0..bins.len() {
        bins[at].1.push(item);
        if instance.fits(&Pattern::new(bins[at].0, bins[at].1.iter().copied())) {
            extremes(instance, rest, bins, found);
        }
        bins[at].1.pop();
    }
}

#[test]
fn tiny_mixed_instances_reach_brute_force_and_are_never_bounded_above_it() {
    let mut compared = 0;
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let unit = [1, 1000, 1 << 56][seed as usize % 3];
        let vector =
            |rng: &mut Rng, low: u64, high: u64| vec![rng.u64(low * unit..=high * unit), rng.u64(low..=high)];
        let kinds: Vec<_> = (0..3)
            .map(|_| BinKind { capacity: vector(rng, 8, 20), count: rng.u32(1..=2), cost: rng.u64(0..6) * 3 })
            .collect();
        let item = |_| ItemType {
            size: vector(rng, 0, 9),
            count: rng.u32(1..=2),
            allowed: (0..3).map(|_| rng.u8(..5) > 0).collect(),
        };
        let instance = Instance { types: (0..4).map(item).collect(), kinds };
        let copies = |at: usize, count: u32| std::iter::repeat_n(at, count as usize);
        let items: Vec<u32> = instance
            .types
            .iter()
            .enumerate()
            .flat_map(|(at, item)| copies(at, item.count))
            .map(|at| at as u32)
            .collect();
        let mut bins: Vec<_> = instance
            .kinds
            .iter()
            .enumerate()
            .flat_map(|(at, kind)| copies(at, kind.count))
            .map(|kind| (kind, Vec::new()))
            .collect();
        let mut found = Vec::new();
        extremes(&instance, &items, &mut bins, &mut found);
        let [cheapest, dearest] = &found[..] else { continue };
        let solved = run(&(instance.clone(), dearest.clone()), &mut budget());
        assert!(solved.bound <= instance.cost(cheapest), "seed {seed}");
        assert_eq!(instance.cost(&solved.packing), instance.cost(cheapest), "seed {seed}");
        compared += 1;
    }
    assert!(compared > 60);
}

#[test]
fn nodes_that_all_differ_are_repacked_by_regions() {
    let mut cluster = Cluster::default();
    let template = cluster.add_template(Template::default());
    let shape = cluster.add_shape(template, [("cpu", 40)]);
    for at in 0..24 {
        cluster.add_node(Node::new(format!("n{at}"), [("pods", 9), ("cpu", 80 + at)]));
        cluster.add_pod(Pod::new(format!("p{at}"), shape));
    }
    let problem = Problem::new(&cluster, Scope::pending(&Guards::default())).unwrap();
    let mut state = State::new(&cluster, &problem);
    cluster.pending().for_each(|pod| state.place(pod, pod.index()));
    let bound = refine(&mut state, &|_| 1, 1, &mut budget());
    assert_eq!((state.counters.used.count(), bound), (12, 0));
}

/// Four nodes of 10 CPUs, each given one of the pods.
fn refined(cpus: [u64; 4], with_port: usize) -> (usize, u64) {
    let mut cluster = Cluster::default();
    for (at, cpu) in cpus.into_iter().enumerate() {
        cluster.add_node(Node::new(format!("n{at}"), [("pods", 9), ("cpu", 10)]));
        let host_ports =
            if at < with_port { vec![HostPort { port: 80, ..HostPort::default() }] } else { Vec::new() };
        let spec = PodSpec { host_ports, ..PodSpec::default() }.into();
        let template = cluster.add_template(Template { spec, ..Template::default() });
        let shape = cluster.add_shape(template, [("cpu", cpu)]);
        cluster.add_pod(Pod::new(format!("p{at}"), shape));
    }
    let problem = Problem::new(&cluster, Scope::pending(&Guards::default())).unwrap();
    let mut state = State::new(&cluster, &problem);
    cluster.pending().for_each(|pod| state.place(pod, pod.index()));
    let bound = refine(&mut state, &|_| 1, 1, &mut budget());
    assert!(cluster.pending().all(|pod| state.node_of(pod).is_some()));
    (state.counters.used.count(), bound)
}

#[test]
fn a_state_is_repacked_and_bounded() {
    assert_eq!(refined([6, 5, 5, 4], 0), (2, 2));
    assert_eq!(refined([0; 4], 0), (1, 1));
}

#[test]
fn pods_with_other_rules_stay_and_leave_no_bound() {
    assert_eq!(refined([1, 1, 1, 1], 3), (3, 0));
}
