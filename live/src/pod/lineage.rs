//! Which workload a live pod is of, as its owner and labels tell.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use stowage_ingest::{Kinds, WorkloadKind};

use super::{Metadata, Owner};

/// Where in which workload a pod comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lineage {
    /// A pod has several if controllers make controllers: a Job's, and its JobSet's.
    pub(crate) workloads: Vec<String>,
    /// In lower case.
    pub(crate) roles: Vec<String>,
    pub(crate) index: Option<u32>,
}

static WORKLOAD_LABELS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    // An operator's label without a domain, such as `app`, is on other pods too.
    let labels = |kind: WorkloadKind| {
        kind.name_labels.iter().filter(move |label| !kind.by_operator || label.contains('/'))
    };
    distinct(
        Kinds::default().workloads().into_iter().flat_map(labels).copied(),
        &["ray.io/originated-from-cr-name"],
    )
});
static ROLE_LABELS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let labels = Kinds::default().workloads().into_iter().filter_map(|kind| kind.role_label);
    distinct(labels, &["ray.io/node-type", "spark-role", "volcano.sh/task-spec"])
});
const INDEX_KEYS: &[&str] = &[
    "batch.kubernetes.io/job-completion-index",
    "apps.kubernetes.io/pod-index",
    "training.kubeflow.org/replica-index",
    "volcano.sh/task-index",
];

fn distinct(labels: impl Iterator<Item = &'static str>, more: &[&'static str]) -> Vec<&'static str> {
    let mut seen = BTreeSet::new();
    labels.chain(more.iter().copied()).filter(|label| seen.insert(*label)).collect()
}

pub(super) fn lineage(metadata: &Metadata, owner: Option<&Owner>) -> Lineage {
    let value =
        |key: &&str| metadata.labels.get(*key).or_else(|| metadata.annotations.get(*key)).map(|v| &**v);
    let mut workloads: Vec<&str> = WORKLOAD_LABELS.iter().filter_map(value).collect();
    let mut roles: Vec<String> = ROLE_LABELS.iter().filter_map(value).map(str::to_lowercase).collect();
    let mut index = INDEX_KEYS.iter().find_map(value).and_then(|index| index.parse().ok());
    match owner {
        Some(owner) => {
            workloads.push(&owner.name);
            // Controllers name what they make after themselves, with a hash or a time.
            if let Some((maker, suffix)) = owner.name.rsplit_once('-') {
                let hashed = value(&"pod-template-hash") == Some(suffix);
                let timed = suffix.len() >= 8 && suffix.bytes().all(|byte| byte.is_ascii_digit());
                if hashed || (timed && owner.kind == "Job") {
                    workloads.push(maker);
                }
            }
        }
        None => workloads.extend(metadata.generate_name.as_deref().map(|name| name.trim_end_matches('-'))),
    }
    if let Some((job, _)) = value(&"ray.io/cluster").and_then(|name| name.rsplit_once('-')) {
        workloads.push(job.trim_end_matches("-raycluster"));
    }
    if let Some(worker) = value(&"leaderworkerset.sigs.k8s.io/worker-index") {
        roles.push(if worker == "0" { "leader" } else { "worker" }.into());
    }
    // These count within one Job or group, and a plan counts across them.
    if ["jobset.sigs.k8s.io/job-index", "leaderworkerset.sigs.k8s.io/group-index"]
        .iter()
        .any(|key| value(key).is_some())
    {
        index = None;
    }
    workloads.sort_unstable();
    workloads.dedup();
    roles.sort_unstable();
    roles.dedup();
    Lineage { workloads: workloads.into_iter().map(str::to_owned).collect(), roles, index }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pod::tests::parsed;

    fn lineage_of(kind: &str, owner: &str, labels: Value) -> Lineage {
        let owners = [json!({"kind": kind, "name": owner, "controller": true})];
        parsed(&json!({"metadata": {"ownerReferences": owners, "labels": labels}})).lineage
    }

    #[test]
    fn a_pod_belongs_to_its_controller_and_to_what_made_that() {
        let deployed = lineage_of("ReplicaSet", "web-7d9f", json!({"pod-template-hash": "7d9f"}));
        assert_eq!(deployed.workloads, ["web", "web-7d9f"]);
        assert_eq!(
            lineage_of("Job", "nightly-29970000", json!({})).workloads,
            ["nightly", "nightly-29970000"]
        );
        assert_eq!(lineage_of("Job", "train-2", json!({})).workloads, ["train-2"]);
    }

    #[test]
    fn an_index_counts_only_if_it_spans_the_role() {
        let indexed = json!({"batch.kubernetes.io/job-completion-index": "3"});
        assert_eq!(lineage_of("Job", "train", indexed.clone()).index, Some(3));
        let mut in_set = indexed;
        in_set["jobset.sigs.k8s.io/job-index"] = "1".into();
        in_set["jobset.sigs.k8s.io/replicatedjob-name"] = "Workers".into();
        let lineage = lineage_of("Job", "set-workers-1", in_set);
        assert_eq!((lineage.index, lineage.roles), (None, vec!["workers".to_owned()]));
    }
}
