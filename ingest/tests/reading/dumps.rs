//! Folders, archives, `kubectl cluster-info dump` and must-gather.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::files::gzip;
use crate::support::*;

fn system_pod() -> String {
    pod("dns", json!({ "namespace": "kube-system" }), json!({ "nodeName": "n" }))
}

pub(crate) fn write(folder: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

#[test]
fn logs_in_a_cluster_info_dump_are_not_data() {
    let log = format!(
        "==== START logs for container c of pod kube-system/dns ====\n{}\n{{\"cut\": ==== END logs for container c of pod kube-system/dns ====\n",
        node("from-a-log")
    );
    let typed = json!({ "kind": "NodeList", "apiVersion": "v1", "items": [{ "metadata": { "name": "n" }, "status": { "allocatable": { "pods": 9 } } }] });
    for separator in ["", "---\n"] {
        let cluster = read(&[&format!("{separator}{typed:#}\n{log}{separator}{}\n{log}", system_pod())]);
        assert_eq!((cluster.nodes.len(), cluster.pods.len(), codes(&cluster)), (1, 1, vec!["partial-dump"]));
    }
}

#[test]
fn a_folder_and_its_archive_give_the_same_cluster() {
    let folder = tempfile::tempdir().unwrap();
    write(
        folder.path(),
        &[
            ("image/cluster-scoped-resources/core/nodes/n.yaml", &node("n")),
            ("image/namespaces/kube-system/core/pods.yaml", &format!("items: [{}]", system_pod())),
            ("image/namespaces/kube-system/pods/dns/dns.yaml", &system_pod()),
            ("image/namespaces/kube-system/pods/dns/c/c/logs/current.log", &node("from-a-log")),
            ("image/namespaces/kube-system/core/secrets.yaml", "kind: Secret\ndata: {a: b}\n"),
            ("image/version", "4.16: [\n"),
            ("image/.hidden/broken.json", "{"),
        ],
    );
    let cluster = stowage_ingest::read([folder.path()]).unwrap();
    assert_eq!((cluster.nodes.len(), cluster.pods.len(), codes(&cluster)), (1, 1, vec!["partial-dump"]));

    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all(".", folder.path()).unwrap();
    let archive = archive.into_inner().unwrap();
    assert_eq!(read_bytes(gzip(&archive)).unwrap(), cluster);
    assert!((1..archive.len() / 512).all(|blocks| read_bytes(&archive[..blocks * 512]).is_err()));
}

#[test]
fn a_broken_file_in_a_folder_is_named() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &[("nodes.json", &node("n")), ("pods.json", "")]);
    assert_eq!(codes(&stowage_ingest::read([folder.path()]).unwrap()), ["empty-file"]);
    write(folder.path(), &[("pods.json", "{\"items\": [")]);
    assert!(stowage_ingest::read([folder.path()]).unwrap_err().to_string().contains("pods.json: line 1"));
}

#[test]
fn signs_of_a_partial_dump_give_a_warning() {
    for input in [
        r#"{"kind": "PodList", "metadata": {"continue": "token"}, "items": []}"#,
        "Error from server (Forbidden): pods is forbidden\n{\"kind\": \"List\", \"items\": []}",
        "{kind: Node, metadata: {name: n}, status: {allocatable: {pods: 9},
          conditions: [{type: Ready, status: 'True', lastHeartbeatTime: '2026-03-01T12:00:00Z'}]}}",
    ] {
        assert_eq!(codes(&read(&[input])), ["partial-dump"], "{input}");
    }
}
