//! What the API server would add to a manifest, or refuse it for.

use serde_json::json;
use stowage_solver::model::{Cluster, PodDeviceClaim, PodVolume, Selector};

use crate::support::*;

fn manifest(spec: &str) -> String {
    format!("{{kind: Job, metadata: {{name: j}}, spec: {{template: {{spec: {{{spec}}}}}}}}}")
}

fn blocked(cluster: &Cluster) -> &str {
    spec(cluster, "j-0").blocked.as_deref().unwrap_or_default()
}

const LIMITS: &str = "{kind: LimitRange, metadata: {name: sane}, spec: {limits:
    [{type: Container, default: {memory: 1Gi}, defaultRequest: {cpu: 100m}, max: {cpu: 2}}]}}";

#[test]
fn a_limit_range_fills_manifests_and_leaves_existing_pods_alone() {
    let cluster = read(&[&manifest("containers: [{}, {}]"), &pod("old", json!({}), json!({})), LIMITS]);
    assert_eq!((request(&cluster, "j-0", "cpu"), request(&cluster, "j-0", "memory")), (200, 2 * GIB));
    assert_eq!((request(&cluster, "old", "memory"), blocked(&cluster)), (0, ""));
}

#[test]
fn a_limit_range_refuses_what_is_out_of_range() {
    for (resources, cause) in
        [("limits: {cpu: 3}", "maximum for cpu"), ("requests: {memory: 2Gi}", "above the default limit")]
    {
        let cluster = read(&[LIMITS, &manifest(&format!("containers: [{{resources: {{{resources}}}}}]"))]);
        assert!(blocked(&cluster).contains(cause), "{}", blocked(&cluster));
    }
}

#[test]
fn classes_add_priority_overhead_and_scheduling() {
    let cluster = read(&[
        "{kind: PriorityClass, metadata: {name: usual}, value: 7, globalDefault: true, preemptionPolicy: Never}",
        "{kind: RuntimeClass, metadata: {name: vm}, overhead: {podFixed: {cpu: 250m}},
          scheduling: {nodeSelector: {vm: yes}, tolerations: [{key: vm, operator: Exists}]}}",
        &manifest("runtimeClassName: vm, containers: [{}]"),
    ]);
    let spec = spec(&cluster, "j-0");
    assert_eq!((spec.priority, spec.never_preempts, request(&cluster, "j-0", "cpu")), (7, true, 250));
    assert_eq!(spec.node_selector, Selector::equals("vm", "yes"));
    let tolerated: Vec<_> = spec.tolerations.iter().map(|toleration| &*toleration.key).collect();
    assert_eq!(tolerated, ["vm", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]);
}

#[test]
fn a_missing_class_blocks_only_when_the_input_lists_the_classes() {
    let job = manifest("priorityClassName: urgent, containers: [{}]");
    let unlisted = read(&[&job]);
    assert_eq!((blocked(&unlisted), codes(&unlisted)), ("", vec!["missing-class"]));
    let listed =
        read(&[&job, "{kind: PriorityClass, metadata: {name: system-cluster-critical}, value: 2000000000}"]);
    assert!(blocked(&listed).contains("no PriorityClass urgent"));
}

#[test]
fn a_quota_charges_manifests_against_what_existing_pods_leave() {
    let quota = "{kind: ResourceQuota, metadata: {name: q}, spec: {hard: {requests.cpu: 4, pods: 10, services: 1}}, status: {used: {pods: 6}}}";
    let cluster = read(&[
        quota,
        &pod("old", json!({}), json!({})),
        &manifest("containers: [{resources: {limits: {cpu: 2}}}]"),
    ]);
    let rooms: Vec<_> = cluster.quotas.iter().map(|quota| (&*quota.resource, quota.room)).collect();
    assert_eq!(rooms, [("requests.cpu", 3000), ("pods", 4)]);
    let charges = |name| {
        cluster.shape_of(id(&cluster, name)).charges.iter().map(|charge| charge.amount).collect::<Vec<_>>()
    };
    assert_eq!((charges("j-0"), charges("old")), (vec![2000, 1], vec![]));
    assert!(blocked(&read(&[quota, &manifest("containers: [{}]")])).contains("must state requests.cpu"));
    let scoped = quota.replace("spec: {", "spec: {scopes: [NotBestEffort], ");
    assert_eq!(blocked(&read(&[&scoped, &manifest("containers: [{}]")])), "");
}

#[test]
fn a_stateful_set_finds_its_old_claims_and_makes_the_rest_in_the_default_class() {
    let cluster = read(&[
        "{kind: StorageClass, metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}",
        "{kind: PersistentVolumeClaim, metadata: {name: data-db-0}}",
        "{kind: StatefulSet, metadata: {name: db}, spec: {replicas: 2, template: TEMPLATE,
          volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 1Gi}}}}]}}",
    ]);
    assert_eq!(spec(&cluster, "db-0").volumes, [PodVolume::Claim("data-db-0".into())]);
    let [PodVolume::NewClaim(claim)] = &spec(&cluster, "db-1").volumes[..] else { panic!("no new claim") };
    assert_eq!((&*claim.class, claim.bytes), ("fast", GIB));
}

#[test]
fn a_device_claim_template_gives_each_pod_a_new_claim() {
    let job = manifest("containers: [{}], resourceClaims: [{name: gpu, resourceClaimTemplateName: two}]");
    let template = "{kind: ResourceClaimTemplate, metadata: {name: two}, spec: {spec: {devices:
        {requests: [{name: r, exactly: {deviceClassName: gpu, count: 2}}]}}}}";
    let slice = |name, generation| {
        format!("{{kind: ResourceSlice, metadata: {{name: {name}}}, spec: {{driver: d, nodeName: n,
            pool: {{name: p, generation: {generation}, resourceSliceCount: 2}}, devices: [{{name: {name}}}]}}}}")
    };
    let cluster = read(&[&job, template, &slice("new", 2), &slice("old", 1)]);
    let [PodDeviceClaim::NewClaim(claim)] = &spec(&cluster, "j-0").device_claims[..] else {
        panic!("no new claim")
    };
    assert_eq!(claim.requests[0].alternatives[0].count, Some(2));
    let devices: Vec<_> =
        cluster.devices.devices.iter().map(|device| (&*device.id.name, device.pool_incomplete)).collect();
    assert_eq!(devices, [("new", true)]);
    assert!(blocked(&read(&[&job])).contains("ResourceClaimTemplate default/two"));
}
