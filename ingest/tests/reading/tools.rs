//! What `kubectl describe`, helm, kustomize and support bundles leave.

use serde_json::json;
use stowage_solver::model::{Effect, Health, Taint};

use crate::dumps::write;
use crate::support::*;

const DESCRIBED: &str = include_str!("data/described-nodes.txt");

fn deployment(replicas: u32) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec: {{replicas: {replicas}, template: {TEMPLATE}}}\n"
    )
}

#[test]
fn described_nodes_keep_their_rules_their_pods_and_their_totals() {
    let cluster = read(&[DESCRIBED]);
    let [gpu, old] = &cluster.nodes[..] else { panic!("{:?}", cluster.nodes) };
    assert_eq!((gpu.allocatable.get("cpu"), gpu.labels.get("pool").map(|pool| &**pool)), (7910, Some("gpu")));
    assert_eq!(gpu.taints[0], Taint::new("dedicated", "ml", Effect::NoSchedule));
    assert_eq!(gpu.taints[1], Taint::new("spot", "", Effect::NoExecute));
    assert_eq!((gpu.occupied.get("nvidia.com/gpu"), gpu.occupied.get("cpu")), (3, 0));
    assert_eq!((gpu.cordoned, old.cordoned, old.health), (false, true, Health::NotReady));
    // Two of them have one name, in two namespaces.
    let requests: Vec<_> = cluster.pods.iter().map(|pod| cluster[pod.shape].requests.get("memory")).collect();
    assert_eq!((requests, codes(&cluster)), (vec![256 * MIB, 4 * GIB], vec!["described-nodes"]));
}

#[test]
fn a_described_pod_gives_way_to_the_object() {
    let real =
        pod("main", json!({ "namespace": "ml", "labels": { "a": "b" } }), json!({ "nodeName": "gpu-1" }));
    let cluster = read(&[&real, DESCRIBED]);
    assert_eq!((cluster.pods.len(), cluster.pods[0].uid.as_deref()), (2, Some("uid-main")));
}

#[test]
fn a_description_that_is_cut_before_its_totals_end_is_refused() {
    let totals_end = DESCRIBED.lines().position(|line| line.starts_with("Events:")).unwrap();
    let allocatable = DESCRIBED.lines().position(|line| line.starts_with("Roles:")).unwrap() + 1;
    for lines in allocatable..totals_end {
        let cut: String = DESCRIBED.split_inclusive('\n').take(lines).collect();
        assert!(refusal(cut).contains("cut off"), "{lines}");
    }
}

#[test]
fn a_dry_run_of_helm_is_read_for_its_hooks_and_manifest() {
    let header = "Release \"web\" has been upgraded. Happy Helming!\nNAME: web\nNAMESPACE: shop\nSTATUS: pending-upgrade\nREVISION: 2\n";
    let hook = format!("---\nkind: Job\nmetadata: {{name: migrate}}\nspec: {{template: {TEMPLATE}}}\n");
    let report = |manifest: &str| {
        format!(
            "{header}COMPUTED VALUES:\nkind: Pod\n\nHOOKS:\n{hook}MANIFEST:\n---\n{manifest}\nNOTES:\n1. Run: a: b\n  {{\n"
        )
    };
    let cluster = read(&[&report(&deployment(2))]);
    assert_eq!(pending(&cluster), ["migrate-0", "web-0", "web-1"]);
    assert!(cluster.templates.iter().all(|template| &*template.namespace == "shop"));
    assert!(refusal(report(&deployment(2).replace(": 2", ": two"))).starts_with("input: line 19: "));
    assert!(refusal(header).contains("--dry-run"));
}

#[test]
fn a_folder_is_refused_if_its_kustomization_changes_what_is_applied() {
    let read = |kustomization| {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &[("web.yaml", &deployment(1)), ("kustomization.yaml", kustomization)]);
        stowage_ingest::read([folder.path()]).map(|cluster| cluster.pods.len())
    };
    assert_eq!(read("kind: Kustomization\nresources: [./web.yaml]\npatches:\n").unwrap(), 1);
    for changing in
        ["replicas: [{name: web, count: 40}]", "resources: [../base]", "resources: ['https://a.example/b']"]
    {
        assert!(read(changing).unwrap_err().to_string().contains("kubectl kustomize"), "{changing}");
    }
}

#[test]
fn a_support_bundle_is_read_past_redactions_and_unrelated_broken_files() {
    let read = |file: &str, text: &str| {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("cluster-resources"), &[("nodes.json", &node("n")), (file, text)]);
        stowage_ingest::read([folder.path()])
    };
    let redacted = deployment(1) + "status:\n  host: ***HIDDEN***:80\n";
    assert_eq!(pending(&read("deployments/shop.yaml", &redacted).unwrap()), ["web-0"]);
    let broken = "- kind: [\n";
    assert_eq!(
        codes(&read("custom-resources/engines.example.com/a.yaml", broken).unwrap()),
        ["unreadable-file"]
    );
    assert!(read("custom-resources/podgroups.scheduling.volcano.sh/a.yaml", broken).is_err());
    assert!(read("pods/a.yaml", broken).is_err());
}
