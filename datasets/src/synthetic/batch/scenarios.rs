//! The planted, gang and fragmented clusters.

use fastrand::Rng;

use super::{App, COMPUTE, Controller, DAEMON, GENERAL, MEMORY, Pools, Rule, Size, TRAINING};
use crate::random::Draw;

pub(in crate::synthetic) fn planted(nodes: usize, rng: &mut Rng) -> Pools {
    let mut sizes = Vec::new();
    for _ in 0..nodes * 4 / 5 {
        let parts = rng.u64(3..=12);
        let cpu = split(GENERAL.size.millicores, parts, 50, rng);
        let memory = split(GENERAL.size.mib, parts, 64, rng);
        sizes.extend(cpu.into_iter().zip(memory).map(|(cpu, memory)| Size::new(cpu, memory)));
    }
    rng.shuffle(&mut sizes);
    let apps =
        sizes.into_iter().enumerate().map(|(serial, size)| App::job(format!("task-{serial}"), size, 1));
    Pools { nodes: vec![GENERAL; nodes], apps: apps.collect() }
}

/// Random parts, none under `least`, that add up to `whole`.
fn split(whole: u64, parts: u64, least: u64, rng: &mut Rng) -> Vec<u64> {
    let spare = whole - parts * least;
    let mut cuts: Vec<u64> = (1..parts).map(|_| rng.u64(..=spare)).chain([0, spare]).collect();
    cuts.sort_unstable();
    cuts.windows(2).map(|ends| least + ends[1] - ends[0]).collect()
}

pub(in crate::synthetic) fn gangs(nodes: usize, rng: &mut Rng) -> Pools {
    let mut cluster = Pools::with_daemons(&[TRAINING], nodes);
    for node in 0..nodes {
        if rng.chance(0.4) {
            let gpus = rng.pick([1, 2, 3, 4, 6]);
            let size = Size { millicores: gpus * 8000, mib: gpus << 16, gpus };
            cluster.apps.push(App::new(
                format!("serve-{node}"),
                Controller::ReplicaSet,
                [(size, Some(node))],
            ));
        }
    }
    let mut gpus_to_ask = nodes as u64 * TRAINING.size.gpus * 11 / 10;
    for serial in 0.. {
        let (gpus, members) = (rng.pick([1, 2, 4, 8]), rng.pick([2, 3, 4, 8, 16, 32]));
        let gang = App::job(format!("gang-{serial}"), Size::with_gpus(gpus, rng), members);
        cluster.apps.push(App { rule: Rule::Gang, ..gang });
        gpus_to_ask = gpus_to_ask.saturating_sub(gpus * members as u64);
        if gpus_to_ask == 0 {
            break;
        }
    }
    cluster
}

pub(in crate::synthetic) fn fragmented(nodes: usize, rng: &mut Rng) -> Pools {
    let mut cluster = Pools::with_daemons(&[GENERAL, COMPUTE, GENERAL, MEMORY], nodes);
    let room = |pool: &&super::Pool| {
        [pool.size.millicores - DAEMON.millicores, pool.size.mib - DAEMON.mib, pool.slots - 1]
    };
    let mut free: Vec<[u64; 3]> = cluster.nodes.iter().map(room).collect();
    let mut cpu_to_fill = free.iter().map(|room| room[0]).sum::<u64>() * 45 / 100;
    while cpu_to_fill > 0 {
        let millicores = rng.log_between(5.0, 160.0).round() as u64 * 50;
        let size = Size::new(
            millicores,
            (millicores as f64 * rng.log_between(1.0, 10.0) / 64.0).round() as u64 * 64,
        );
        let replicas = rng.log_between(1.0, 30.0).round() as usize;
        let (controller, mut rule, replicas) = match rng.u32(..100) {
            0..2 => (Controller::None, Rule::None, 1),
            2..4 => (Controller::ReplicaSet, Rule::OptOut, 1),
            4 => (Controller::ReplicaSet, Rule::Budget(0), replicas),
            5..25 => (Controller::ReplicaSet, Rule::OnePerNode, replicas),
            25..55 => (Controller::ReplicaSet, Rule::Budget(rng.usize(1..=2)), replicas),
            _ => (Controller::ReplicaSet, Rule::None, replicas),
        };
        let homes = scatter([size.millicores, size.mib, 1], replicas, &mut free, rng);
        if matches!(rule, Rule::Budget(allowed) if allowed >= homes.len()) {
            rule = Rule::None;
        }
        cpu_to_fill = cpu_to_fill.saturating_sub(millicores * homes.len().max(1) as u64);
        let pods = homes.into_iter().map(|node| (size, Some(node)));
        cluster.apps.push(App { rule, ..App::new(format!("app-{}", cluster.apps.len()), controller, pods) });
    }
    cluster
}

/// Takes room on different random nodes, for as many of the replicas as find some.
fn scatter(needs: [u64; 3], replicas: usize, free: &mut [[u64; 3]], rng: &mut Rng) -> Vec<usize> {
    let mut homes = Vec::new();
    for _ in 0..replicas * 8 {
        let node = rng.usize(..free.len());
        let fits = free[node].iter().zip(needs).all(|(&room, need)| room >= need);
        if fits && homes.len() < replicas && !homes.contains(&node) {
            free[node].iter_mut().zip(needs).for_each(|(room, need)| *room -= need);
            homes.push(node);
        }
    }
    homes
}
