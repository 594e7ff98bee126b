//! Waits in small traces that can be worked out on paper.

use super::*;
use crate::heuristics::{self, Classic};
use crate::model::Node;

/// Each job is its submission, duration, pods and GPUs for each.
fn play(nodes: usize, jobs: &[(u64, u64, u32, u64)], policy: Policy) -> Played {
    let node = |at| Node::new(format!("n{at}"), [(Amounts::GPU, 8), ("pods", 110)]);
    let cluster = Cluster { nodes: (0..nodes).map(node).collect(), ..Cluster::default() };
    let mut trace = Trace::default();
    for (kind, &(submitted, duration, pods, gpus)) in jobs.iter().enumerate() {
        let template = Template { namespace: "trace".into(), ..Template::default() };
        trace.kinds.push(JobKind { template, requests: [(Amounts::GPU, gpus)].into(), pods });
        trace.jobs.push(Job { kind, submitted, duration: Some(duration) });
    }
    let options = Options::default();
    let mut solve = |cluster: &Cluster| heuristics::plan(cluster, &options, &mut Classic::BestFit);
    simulate(&cluster, &trace, (&policy, &options), &mut solve).unwrap()
}

#[test]
fn each_order_treats_the_jobs_behind_a_large_one_in_its_own_way() {
    let jobs = [(0, 100, 1, 4), (1, 10, 1, 8), (2, 500, 1, 2), (3, 50, 1, 2)];
    let waits = |order| play(1, &jobs, Policy { order, ..Policy::default() }).waits;
    assert_eq!(waits(Order::Strict), [0, 99, 107, 108]);
    assert_eq!(waits(Order::Skip), [0, 0, 0, 501]);
    assert_eq!(waits(Order::Backfill), [0, 0, 99, 108]);
}

#[test]
fn a_gang_starts_whole_and_one_that_never_could_holds_up_nothing() {
    let played = play(
        2,
        &[(0, 10, 1, 1), (0, 10, 3, 8), (0, 10, 2, 8)],
        Policy { order: Order::Strict, ..Policy::default() },
    );
    assert_eq!((&played.waits[..], played.too_large), (&[0, 10][..], 1));
    assert_eq!(played.means(2, |it| it.utilisation), [1.0 / 16.0, 1.0]);
    assert_eq!(played.means(1, |it| it.fragmentation), [7.0 / 32.0]);
}

#[test]
fn a_window_delays_jobs_to_its_end() {
    assert_eq!(
        play(1, &[(1, 5, 1, 1), (7, 5, 1, 1)], Policy { window: 10, is_offline: true, ..Policy::default() })
            .waits,
        [3, 9]
    );
}

#[test]
fn a_rebalance_gathers_the_room_for_a_waiting_job() {
    let jobs = [(0, 1000, 1, 4), (0, 5, 1, 4), (0, 1000, 1, 4), (6, 10, 1, 8)];
    assert_eq!(play(2, &jobs, Policy::default()).waits[3], 994);
    let played = play(2, &jobs, Policy { rebalance_every: 60, ..Policy::default() });
    assert_eq!((played.waits[3], played.moves), (54, 1));
}
