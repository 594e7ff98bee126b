//! Finds the real pods behind a plan's entries: those made from a manifest, and those made anew.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use stowage_solver::model::Text;

use super::Step;
use crate::pod::LivePod;
use crate::store::Store;

/// Gives each unmatched entry of a workload one of its real pods, if one is left.
pub(super) fn match_workloads(steps: &mut [Step], store: &Store) {
    let mut workloads: BTreeMap<(Text, Text), BTreeMap<Option<String>, Vec<usize>>> = BTreeMap::new();
    for (at, step) in steps.iter().enumerate().filter(|(_, step)| step.is_open() && step.uid.is_none()) {
        if let Some(workload) = &step.workload {
            let name = (step.namespace.clone(), workload.name.trim_end_matches('-').into());
            let role = workload.role.as_ref().map(|role| role.to_lowercase());
            workloads.entry(name).or_default().entry(role).or_default().push(at);
        }
    }
    if workloads.is_empty() {
        return;
    }
    let mut taken: FxHashSet<Text> = steps.iter().filter_map(|step| step.uid.clone()).collect();
    let mut members: FxHashMap<(&str, &str), Vec<&LivePod>> = FxHashMap::default();
    for pod in store.pods.values().filter(|pod| !pod.terminating) {
        // A manifest may be of the pod itself.
        for name in pod.lineage.workloads.iter().map(String::as_str).chain([&*pod.key.1]) {
            members.entry((&pod.key.0, name)).or_default().push(pod);
        }
    }
    for ((namespace, name), roles) in &workloads {
        let Some(pods) = members.get_mut(&(&**namespace, &**name)) else { continue };
        pods.sort_by_key(|pod| (Reverse(pod.created), &pod.key.1));
        let has =
            |pod: &LivePod, role: &Option<String>| role.iter().all(|role| pod.lineage.roles.contains(role));
        let unlabelled = roles.keys().filter(|role| !pods.iter().any(|pod| has(pod, role))).count();
        for (role, entries) in roles {
            // Pods that name no role can only be told to have one by elimination.
            let fits = |pod: &&LivePod| has(pod, role) || (unlabelled == 1 && pod.lineage.roles.is_empty());
            match_role(steps, entries, &pods.iter().copied().filter(fits).collect::<Vec<_>>(), &mut taken);
        }
    }
}

/// What an entry and a pod can have in common.
#[derive(PartialEq, Eq, Hash)]
enum Likeness {
    /// An earlier run sent the pod to the entry's node, under the entry's name.
    Placed(Text, Text),
    Name(Text),
    Index(u32),
    Node(Text),
    /// Pods of one role come from one template, so any will do.
    Shape,
}

type Pass = (fn(&Step) -> Option<Likeness>, fn(&LivePod) -> Option<Likeness>);

fn match_role(steps: &mut [Step], entries: &[usize], pods: &[&LivePod], taken: &mut FxHashSet<Text>) {
    use Likeness::{Index, Name, Node, Placed, Shape};
    let entry_placed = |step: &Step| Some(Placed(step.planned_as.clone()?, step.to.clone()?));
    fn pod_placed(pod: &LivePod) -> Option<Likeness> {
        Some(Placed(pod.planned_as.clone()?, pod.place()?.clone()))
    }
    fn plain(pod: &LivePod) -> bool {
        !pod.finished && pod.lineage.index.is_none()
    }
    let passes: [Pass; 7] = [
        (entry_placed, |pod| pod_placed(pod).filter(|_| !pod.finished)),
        (|step| Some(Name(step.pod.clone())), |pod| Some(Name(pod.key.1.clone()))),
        (
            |step| step.pod.rsplit('-').next()?.parse().ok().map(Index),
            |pod| pod.lineage.index.filter(|_| !pod.finished).map(Index),
        ),
        (|_| Some(Shape), |pod| (plain(pod) && pod.is_waiting()).then_some(Shape)),
        (entry_placed, pod_placed),
        // Another scheduler was faster: it took the planned node, or else the entry is stale.
        (|step| step.to.clone().map(Node), |pod| pod.place().filter(|_| plain(pod)).cloned().map(Node)),
        (|_| Some(Shape), |pod| (plain(pod) && pod.planned_as.is_none()).then_some(Shape)),
    ];
    for (of_entry, of_pod) in passes {
        let mut alike: FxHashMap<Likeness, Vec<&LivePod>> = FxHashMap::default();
        for pod in pods.iter().rev().filter(|pod| !taken.contains(&pod.uid)) {
            of_pod(pod).into_iter().for_each(|likeness| alike.entry(likeness).or_default().push(pod));
        }
        for &at in entries {
            let step = &mut steps[at];
            let likeness = of_entry(step).filter(|_| step.uid.is_none());
            if let Some(pod) = likeness.and_then(|likeness| alike.get_mut(&likeness)?.pop()) {
                taken.insert(pod.uid.clone());
                (step.pod, step.uid) = (pod.key.1.clone(), Some(pod.uid.clone()));
            }
        }
    }
}

/// Whether `pod` is of the sort that a controller makes in place of the step's pod, which is `old`
/// if it is still known.
pub(super) fn could_replace(pod: &LivePod, step: &Step, old: Option<&LivePod>) -> bool {
    // The API server ends a generated name with five characters, after at most 58 of the prefix.
    let generated = |prefix: &String| {
        step.pod.strip_prefix(prefix.get(..58).unwrap_or(prefix)).is_some_and(|rest| rest.len() == 5)
    };
    let is_sibling = || match old {
        Some(old) => old.owner.is_some() && old.owner == pod.owner && old.lineage.index == pod.lineage.index,
        None => pod.owner.is_some() && pod.generate_name.as_ref().is_some_and(generated),
    };
    pod.key.0 == step.namespace
        && !pod.terminating
        && step.uid.as_ref() != Some(&pod.uid)
        && (pod.key.1 == step.pod || is_sibling())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use stowage_ingest::plan::Document;

    use super::*;
    use crate::store::tests::{pod, store_of};

    fn member(name: &str, labels: Value) -> Value {
        let mut pod = pod(name);
        pod["metadata"]["ownerReferences"] =
            json!([{"kind": "Job", "name": "job", "uid": "j", "controller": true}]);
        pod["metadata"]["labels"] = labels;
        pod
    }

    /// The real pods that `entries`, each a name and a role, are matched to.
    fn matched(entries: &[(&str, Option<&str>)], pods: &[Value]) -> Vec<String> {
        let binding = |(name, role): &(&str, Option<&str>)| json!({"pod": name, "node": "n1", "workload": {"kind": "Job", "name": "job", "role": role}});
        let bindings: Vec<Value> = entries.iter().map(binding).collect();
        let plan = json!({"apiVersion": "stowage/v1", "kind": "Plan", "bindings": bindings});
        let mut steps = Step::all_of(&Document::parse(&plan.to_string()).unwrap());
        match_workloads(&mut steps, &store_of(pods));
        steps.iter().map(|step| step.uid.as_deref().unwrap_or("-").to_owned()).collect()
    }

    #[test]
    fn a_pod_with_an_index_takes_only_the_entry_with_that_index() {
        let pods = [member("a", json!({"batch.kubernetes.io/job-completion-index": "1"}))];
        assert_eq!(matched(&[("job-0", None), ("job-1", None)], &pods), ["-", "a"]);
    }

    #[test]
    fn roles_are_kept_apart_and_one_may_be_found_by_elimination() {
        let role = |role| json!({"training.kubeflow.org/replica-type": role});
        let pods = [member("a", role("worker")), member("b", role("master")), member("c", json!({}))];
        let entries = [
            ("job-master-0", Some("Master")),
            ("job-submitter-0", Some("submitter")),
            ("job-worker-0", Some("Worker")),
        ];
        assert_eq!(matched(&entries, &pods), ["b", "c", "a"]);
    }

    #[test]
    fn a_pod_placed_by_an_earlier_run_keeps_its_entry() {
        let mut placed = member("z", json!({}));
        placed["metadata"]["annotations"] = json!({"stowage/planned-as": "job-0"});
        placed["spec"]["nodeName"] = "n1".into();
        assert_eq!(
            matched(&[("job-0", None), ("job-1", None)], &[member("a", json!({})), placed]),
            ["z", "a"]
        );
    }

    #[test]
    fn a_waiting_pod_comes_before_an_older_one_that_happens_to_be_on_the_node() {
        let mut older = member("a", json!({}));
        older["spec"]["nodeName"] = "n1".into();
        assert_eq!(matched(&[("job-0", None)], &[older, member("b", json!({}))]), ["b"]);
    }

    #[test]
    fn a_stranger_with_the_planned_name_is_left_alone() {
        assert_eq!(matched(&[("job-0", None)], &[pod("job-0")]), ["-"]);
    }
}
