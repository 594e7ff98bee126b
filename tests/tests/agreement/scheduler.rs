//! Random clusters, put to a real kube-scheduler by `tools/kube-lab`.
//!
//! `STOWAGE_LAB_SEEDS=101..131` tries other seeds, and `STOWAGE_LAB_CACHE` names a folder that
//! keeps the scheduler's answers between runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use stowage_solver::model::{Cluster, PodId};
use stowage_solver::{Options, plan};

use crate::feasible::{disagreements, full_name};

/// The tool's standard output, or all its output if it fails.
fn tool(name: &str, arguments: &[&str]) -> Result<Vec<u8>, String> {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tools").join(name);
    let output = Command::new(program).args(arguments).output().unwrap();
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()),
    }
}

/// Pods placed at each priority that waits, the highest first.
fn placed_by_priority(cluster: &Cluster, is_placed: impl Fn(PodId) -> bool) -> Vec<usize> {
    let mut placed = BTreeMap::new();
    for pod in cluster.pending() {
        *placed.entry(Reverse(cluster.template_of(pod).spec.priority)).or_default() +=
            usize::from(is_placed(pod));
    }
    placed.into_values().collect()
}

fn complaints(seed: u32, folder: &Path) -> Vec<String> {
    let file = |ending: &str| folder.join(format!("{seed}.{ending}")).to_str().unwrap().to_owned();
    let [snapshot, answers, their_plan, our_plan] =
        ["json", "expected.json", "sched.json", "plan.json"].map(file);
    if !Path::new(&their_plan).exists() {
        let seed_text = seed.to_string();
        let arguments = if seed.is_multiple_of(3) { &[&seed_text, "--dra"][..] } else { &[&*seed_text] };
        fs::write(&snapshot, tool("random-cluster", arguments).unwrap()).unwrap();
        fs::write(&answers, tool("kube-lab", &["feasible", &snapshot]).unwrap()).unwrap();
        tool("kube-lab", &["schedule", &snapshot, "--out", &their_plan]).unwrap();
    }
    let cluster = stowage_ingest::read([&snapshot]).unwrap();
    let mut found = disagreements(&cluster, Path::new(&answers));

    let bindings = plan(&cluster, &Options::default()).unwrap().plan.bindings;
    let steps = bindings.iter().map(|step| {
        let namespace = &cluster.template_of(step.pod).namespace;
        json!({"namespace": namespace, "pod": cluster[step.pod].name, "node": cluster[step.node].name})
    });
    fs::write(&our_plan, json!({"bindings": steps.collect::<Vec<_>>()}).to_string()).unwrap();
    found.extend(
        tool("kube-lab", &["replay", &snapshot, &our_plan]).err().map(|why| format!("seed {seed}: {why}")),
    );

    let theirs: Value = serde_json::from_slice(&fs::read(&their_plan).unwrap()).unwrap();
    let name =
        |step: &Value| format!("{}/{}", step["namespace"].as_str().unwrap(), step["pod"].as_str().unwrap());
    let theirs: BTreeSet<String> = theirs["bindings"].as_array().unwrap().iter().map(name).collect();
    let theirs = placed_by_priority(&cluster, |pod| theirs.contains(&full_name(&cluster, pod)));
    let ours = placed_by_priority(&cluster, |pod| bindings.iter().any(|step| step.pod == pod));
    println!("seed {seed}: stowage places {ours:?}, kube-scheduler {theirs:?}");
    found.extend((ours < theirs).then(|| format!("seed {seed}: {ours:?} is worse than {theirs:?}")));
    found
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn random_clusters_get_the_same_nodes_and_a_valid_plan_that_is_no_worse() {
    let seeds = env::var("STOWAGE_LAB_SEEDS").unwrap_or_else(|_| "101..104".into());
    let (first, end) = seeds.split_once("..").expect("seeds are given as FIRST..END");
    let temporary = tempfile::tempdir().unwrap();
    let folder = env::var_os("STOWAGE_LAB_CACHE").map_or_else(|| temporary.path().to_owned(), PathBuf::from);
    let found: Vec<_> =
        (first.parse().unwrap()..end.parse().unwrap()).flat_map(|seed| complaints(seed, &folder)).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}
