//! Each stage of `stowage plan` on its own: `cargo bench -p stowage-benches [-- FILTER]`.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use stowage_datasets::{Burst, Scenario, Services, Synthetic};
use stowage_ingest::{ReadOptions, Reader};
use stowage_solver::internals::Tables;
use stowage_solver::model::{Cluster, Pod};
use stowage_solver::{Binding, Breadth, Options, Planner, plan};

/// As in the command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn burst(nodes: usize, adjust: fn(&mut Burst)) -> Synthetic {
    let mut burst = Burst::new(30 * nodes);
    adjust(&mut burst);
    Synthetic::generate(&Scenario::Burst(burst), nodes, 1).expect("the burst is within the limits")
}

fn workloads() -> [(&'static str, Cluster); 4] {
    let workloads = [
        ("burst-500", burst(500, |_| {})),
        ("burst-5k", burst(5000, |_| {})),
        ("coupled-5k", burst(5000, |burst| burst.coupled = 0.2)),
        ("distinct-5k", burst(5000, |burst| burst.distinct = true)),
    ];
    workloads.map(|(name, workload)| (name, workload.to_cluster().expect("a generated cluster can be read")))
}

fn compile(cluster: &Cluster) -> Tables<'_> {
    Tables::new(cluster).expect("a generated cluster is consistent")
}

fn read(bytes: &[u8]) -> Reader {
    let mut reader = Reader::new(ReadOptions::default());
    reader.read("workload", bytes).expect("a generated cluster can be read");
    reader
}

fn ingest(criterion: &mut Criterion) {
    let (mut compact, mut full, mut snapshot) = (Vec::new(), Vec::new(), Vec::new());
    let workload = burst(500, |_| {});
    workload.write_json(&mut compact, false).expect("memory takes any write");
    workload.write_json(&mut full, true).expect("memory takes any write");
    read(&full).write_snapshot(&mut snapshot).expect("memory takes any write");
    let mut group = criterion.benchmark_group("ingest");
    for (name, bytes) in [("burst-500", compact), ("full-500", full), ("snapshot-500", snapshot)] {
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function(name, |bencher| bencher.iter_with_large_drop(|| read(&bytes).finish()));
    }
}

fn tables(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("tables");
    for (name, cluster) in &workloads() {
        group.throughput(Throughput::Elements(cluster.pods.len() as u64));
        group.bench_function(*name, |bencher| bencher.iter(|| compile(black_box(cluster))));
    }
}

fn kernel(criterion: &mut Criterion) {
    let cluster = burst(5000, |_| {}).to_cluster().expect("a generated cluster can be read");
    let tables = compile(&cluster);
    let mut group = criterion.benchmark_group("kernel");
    for (name, room) in [("start", tables.room_at_start()), ("in-use", tables.room_in_use())] {
        assert_eq!(room.scan_vector(), room.scan_scalar());
        group.bench_function(format!("vector-{name}"), |bencher| {
            bencher.iter(|| black_box(&room).scan_vector())
        });
        group.bench_function(format!("scalar-{name}"), |bencher| {
            bencher.iter(|| black_box(&room).scan_scalar())
        });
    }
}

fn pack(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pack");
    for (name, cluster) in &workloads() {
        let tables = compile(cluster);
        group.throughput(Throughput::Elements(cluster.pending().count() as u64));
        group.bench_function(*name, |bencher| bencher.iter(|| black_box(&tables).pack()));
    }
}

/// One pod's arrival, plan and verification, among the running pods of 5,000 nodes.
fn planner(criterion: &mut Criterion) {
    let (mut group, options) = (criterion.benchmark_group("planner"), Options::default());
    let mut services = Services::new(false);
    services.load = 0.8;
    let services =
        Synthetic::generate(&Scenario::Services(services), 5000, 1).expect("it is within the limits");
    for (name, workload) in [("burst-5k", burst(5000, |_| {})), ("services-5k", services)] {
        let mut cluster = workload.to_cluster().expect("a generated cluster can be read");
        let placed = plan(&cluster, &options).expect("a generated cluster is consistent").plan.bindings;
        let is_sample = |step: &&Binding| Planner::accepts(&cluster, step.pod);
        let samples: Vec<Pod> =
            placed.iter().filter(is_sample).step_by(997).map(|step| cluster[step.pod].clone()).collect();
        placed.iter().for_each(|step| cluster.pods[step.pod.index()].node = Some(step.node));
        cluster.pods.retain(|pod| pod.node.is_some());
        let (mut planner, mut arrivals) =
            (Planner::new(cluster.clone()).expect("it is consistent"), samples.iter().cycle());
        group.bench_function(format!("kept-{name}"), |bencher| {
            bencher.iter(|| {
                let (pod, breadth) = (arrivals.next()?, (Breadth::Likely(options.objective), &[][..]));
                let shape = &cluster[pod.shape];
                let id = planner.add_pod(pod.clone(), &cluster[shape.template], shape.requests.clone());
                let planned = planner.plan(&[id], breadth, |part| plan(part, &options));
                planner.remove_pod(id);
                Some(planned)
            })
        });
        group.bench_function(format!("afresh-{name}"), |bencher| {
            bencher.iter(|| {
                cluster.pods.push(arrivals.next()?.clone());
                let planned = plan(&cluster, &options);
                cluster.pods.pop().map(|_| planned)
            })
        });
    }
}

criterion_group! {
    name = stages;
    config = Criterion::default().sample_size(20);
    targets = ingest, tables, kernel, pack, planner
}
criterion_main!(stages);
