//! Gangs in every dialect.

use serde_json::json;
use stowage_ingest::ReadOptions;
use stowage_solver::model::Cluster;

use crate::support::*;

/// A Job of four pods, with more in its own metadata, its template's metadata and its pod spec.
fn job(own: &str, metadata: &str, spec: &str) -> String {
    format!(
        "{{kind: Job, metadata: {{name: j, {own}}}, spec: {{parallelism: 4, template: {{metadata: {{{metadata}}}, spec: {{containers: [{{}}], {spec}}}}}}}}}"
    )
}

fn group(version: &str, kind: &str, spec: &str) -> String {
    format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: g}}, spec: {{{spec}}}}}")
}

fn minimums(cluster: &Cluster) -> Vec<u32> {
    cluster.gangs.iter().map(|gang| gang.min_members).collect()
}

/// Each rule of the first gang: its key, whether it is required, its roles and its slice size.
fn rules(cluster: &Cluster) -> Vec<(&str, bool, &[u32], Option<u32>)> {
    cluster.gangs[0]
        .topology
        .iter()
        .map(|rule| (&*rule.key, rule.required, &rule.roles[..], rule.slice_size))
        .collect()
}

#[test]
fn a_group_object_sizes_its_gang_in_either_order() {
    let three = "minMember: 3";
    for (group, job) in [
        (
            group("scheduling.x-k8s.io/v1alpha1", "PodGroup", three),
            job("", "labels: {scheduling.x-k8s.io/pod-group: g}", ""),
        ),
        (
            group("scheduling.volcano.sh/v1beta1", "PodGroup", three),
            job("", "annotations: {scheduling.k8s.io/group-name: g}", ""),
        ),
        (
            group("scheduling.run.ai/v2alpha2", "PodGroup", three),
            job("", "annotations: {pod-group-name: g}", ""),
        ),
        (
            group("scheduling.k8s.io/v1alpha2", "PodGroup", "schedulingPolicy: {gang: {minCount: 3}}"),
            job("", "", "schedulingGroup: {podGroupName: g}"),
        ),
        (
            group(
                "scheduling.k8s.io/v1alpha1",
                "Workload",
                "podGroups: [{name: p, policy: {gang: {minCount: 3}}}]",
            ),
            job("", "", "workloadRef: {name: g, podGroup: p}"),
        ),
    ] {
        assert_eq!(
            (minimums(&read(&[&group, &job])), minimums(&read(&[&job, &group]))),
            (vec![3], vec![3]),
            "{group}"
        );
        let alone = read(&[&job]);
        assert_eq!((minimums(&alone), codes(&alone)), (vec![4], vec!["missing-pod-group"]));
        assert!(read(&[&group.replace('3', "1"), &job]).gangs.is_empty());
    }
}

#[test]
fn kueue_admits_a_job_whole_unless_it_may_shrink() {
    let queued = "labels: {kueue.x-k8s.io/queue-name: q}";
    assert_eq!(minimums(&read(&[&job(queued, "", "")])), [4]);
    assert_eq!(
        minimums(&read(&[&job(
            &format!("{queued}, annotations: {{kueue.x-k8s.io/job-min-parallelism: 2}}"),
            "",
            ""
        )])),
        [2]
    );
    let existing = pod("j-x", owned_by("Job", "j"), json!({}));
    assert_eq!(minimums(&read(&[&existing, &job(queued, "", "")])), [4]);
    let sliced = "annotations: {kueue.x-k8s.io/podset-preferred-topology: block,
        kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: 2}";
    assert_eq!(
        rules(&read(&[&job(queued, sliced, "")])),
        [("block", false, &[][..], None), ("rack", true, &[], Some(2))]
    );
}

#[test]
fn the_option_makes_any_workload_a_gang() {
    let options = ReadOptions { gang: true, ..ReadOptions::default() };
    let waiting = |name| pod(name, owned_by("Job", "other"), json!({}));
    assert_eq!(minimums(&read_with(&[&waiting("a"), &waiting("b"), &job("", "", "")], options)), [2, 4]);
}

#[test]
fn kai_subgroups_keep_to_their_own_and_their_parents_domains() {
    let spec = "subGroups: [{name: all, topologyConstraint: {requiredTopologyLevel: zone}},
        {name: a, parent: all, minMember: 1, topologyConstraint: {requiredTopologyLevel: rack}}, {name: b, parent: all, minMember: 2}]";
    let member = job("", "annotations: {pod-group-name: g}, labels: {kai.scheduler/subgroup-name: a}", "");
    let cluster = read(&[&group("scheduling.run.ai/v2alpha2", "PodGroup", spec), &member]);
    assert_eq!(minimums(&cluster), [3]);
    assert_eq!(rules(&cluster), [("rack", true, &[0][..], None), ("zone", true, &[0, 1], None)]);
}

#[test]
fn a_volcano_job_keeps_to_a_network_tier() {
    let cluster = read(&[
        &node("n1"),
        "{kind: HyperNode, metadata: {name: spine}, spec: {tier: 2, members: [{type: HyperNode, selector: {exactMatch: {name: leaf}}}]}}",
        "{kind: HyperNode, metadata: {name: leaf}, spec: {tier: 1, members: [{type: Node, selector: {regexMatch: {pattern: '^n[0-9]$'}}}]}}",
        &group(
            "batch.volcano.sh/v1alpha1",
            "Job",
            "networkTopology: {mode: hard, highestTierAllowed: 2},
             tasks: [{name: ps, replicas: 1, template: TEMPLATE}, {name: w, replicas: 4, minAvailable: 2, template: TEMPLATE}]",
        ),
    ]);
    assert_eq!(cluster.gangs[0].roles.iter().map(|role| role.min_members).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(cluster.nodes[0].labels.get(rules(&cluster)[0].0).map(|name| &**name), Some("spine"));
}

#[test]
fn exclusive_jobs_share_a_domain_within_and_none_between() {
    let cluster = read(&["{kind: JobSet, metadata: {name: s, annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: pool}},
        spec: {replicatedJobs: [{name: r, replicas: 2, template: {spec: {parallelism: 2, template: TEMPLATE}}}]}}"]);
    assert_eq!((minimums(&cluster), rules(&cluster)), (vec![0, 0], vec![("pool", true, &[0][..], None)]));
    let repels = |other| {
        spec(&cluster, "s-r-0").pod_anti_affinity[0]
            .selector
            .matches(&cluster.template_of(id(&cluster, other)).labels)
    };
    assert_eq!((repels("s-r-1"), repels("s-r-2")), (false, true));
}

#[test]
fn a_placeholder_and_its_replacement_count_once() {
    let member = |name, placeholder: bool, node: Option<&str>| {
        let annotations = json!({
            "yunikorn.apache.org/task-group-name": "w",
            "yunikorn.apache.org/task-groups": r#"[{"name": "w", "minMember": 2, "minResource": {"cpu": 1, "memory": "10M"}}]"#,
            "internal.yunikorn.apache.org/placeholder": placeholder.to_string(),
        });
        pod(
            name,
            json!({ "labels": { "applicationId": "app" }, "annotations": annotations }),
            json!({ "nodeName": node }),
        )
    };
    let placeholders = [member("held", true, Some("n")), member("asked", true, None)].concat();
    let cluster = read(&[&node("n"), &placeholders, &member("a", false, None), &member("b", false, None)]);
    assert_eq!((pending(&cluster), cluster.pods.len()), (vec!["a", "b"], 2));
    assert_eq!((minimums(&cluster), cluster.gangs[0].lowest_placeholder_memory), (vec![2], Some(10_000_000)));
    let taken =
        [cluster.nodes[0].occupied.get("cpu"), request(&cluster, "a", "cpu"), request(&cluster, "b", "cpu")];
    assert_eq!(taken, [1000, 0, 1000]);
    assert!(spec(&cluster, "a").node_affinity.is_some() && spec(&cluster, "b").node_affinity.is_none());
}
