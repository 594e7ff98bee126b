//! The recordings in `conformance/`.

use std::path::{Path, PathBuf};

use stowage_solver::model::Cluster;
use stowage_solver::{Effort, Options, plan};

use crate::feasible::disagreements;

/// Each cluster, with the path of the scheduler's answers.
fn recordings() -> Vec<(Cluster, PathBuf)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let read = |answers: PathBuf| {
        let topic = answers.to_str()?.strip_suffix(".expected.json.gz")?;
        Some((stowage_ingest::read([format!("{topic}.json.gz")]).unwrap(), answers))
    };
    let recordings: Vec<_> = paths.into_iter().filter_map(read).collect();
    assert!(!recordings.is_empty());
    recordings
}

#[test]
fn explain_and_verify_match_every_probe() {
    let found: Vec<_> =
        recordings().iter().flat_map(|(cluster, answers)| disagreements(cluster, answers)).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_probes_of_each_recording_can_be_planned_together() {
    let options = Options { effort: Effort::Fast, ..Options::default() };
    for (cluster, answers) in recordings() {
        let outcome =
            plan(&cluster, &options).unwrap_or_else(|error| panic!("{}: {error}", answers.display()));
        assert!(!outcome.plan.bindings.is_empty(), "{}", answers.display());
    }
}
