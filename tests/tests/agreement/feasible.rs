//! Compares feasible nodes with what `kube-lab feasible` printed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use stowage_solver::model::{Cluster, NodeId, PodId};
use stowage_solver::{Binding, Guards, Plan, explain, verify};

#[derive(Deserialize)]
struct Recording {
    pods: BTreeMap<String, Answer>,
}

#[derive(Deserialize)]
struct Answer {
    feasible: BTreeSet<String>,
}

pub(crate) fn full_name(cluster: &Cluster, pod: PodId) -> String {
    format!("{}/{}", cluster.template_of(pod).namespace, cluster[pod].name)
}

/// Without the rules of other pending pods, which the verifier would compile for every node.
fn alone(cluster: &Cluster, pod: PodId) -> Cluster {
    let mut alone = cluster.clone();
    let kept = cluster.pods.iter().filter(|other| other.node.is_some()).chain([&cluster[pod]]);
    let kept: BTreeSet<usize> = kept.map(|pod| cluster[pod.shape].template.index()).collect();
    for (_, template) in alone.templates.iter_mut().enumerate().filter(|(at, _)| !kept.contains(at)) {
        template.spec = Default::default();
    }
    alone
}

/// A line for each pod on which `explain` or `verify` differs from the scheduler.
pub(crate) fn disagreements(cluster: &Cluster, answers: &Path) -> Vec<String> {
    let Recording { pods: mut expected } =
        serde_json::from_str(&stowage_ingest::read_text(answers).unwrap()).unwrap();
    assert!(!expected.is_empty(), "{} holds no pod", answers.display());
    let guards = Guards::none();
    let names =
        |nodes: &[NodeId]| nodes.iter().map(|&node| cluster[node].name.to_string()).collect::<BTreeSet<_>>();
    let mut found = Vec::new();
    for group in explain(cluster, &cluster.pending().collect::<Vec<_>>(), &guards).unwrap() {
        for pod in group.pods {
            let name = full_name(cluster, pod);
            let Some(Answer { feasible }) = expected.remove(&name) else {
                found.push(format!("{name} is not pending for the scheduler"));
                continue;
            };
            let alone = alone(cluster, pod);
            let is_valid = |&node: &NodeId| {
                let mut plan = Plan::default();
                plan.bindings.push(Binding::new(pod, node));
                verify(&alone, &plan, &guards).unwrap().is_empty()
            };
            let verified: Vec<_> = (0..cluster.nodes.len()).map(NodeId::new).filter(is_valid).collect();
            for (judge, ours) in
                [("explain", names(&group.explanation.feasible)), ("verify", names(&verified))]
            {
                if ours != feasible {
                    let (extra, missing) = (&ours - &feasible, &feasible - &ours);
                    found.push(format!("{name}: {judge} adds {extra:?} and lacks {missing:?}"));
                }
            }
        }
    }
    found.extend(expected.keys().map(|name| format!("{name} was not read as pending")));
    found.into_iter().map(|line| format!("{}: {line}", answers.file_name().unwrap().display())).collect()
}
