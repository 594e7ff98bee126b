//! Each stage of `stowage plan` on its own: `cargo bench -p stowage-benches [-- FILTER]`.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use stowage_datasets::{Burst, Scenario, Synthetic};
use stowage_ingest::{ReadOptions, Reader};
use stowage_solver::internals::Tables;
use stowage_solver::model::Cluster;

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

criterion_group! {
    name = stages;
    config = Criterion::default().sample_size(20);
    targets = ingest, tables, kernel, pack
}
criterion_main!(stages);
