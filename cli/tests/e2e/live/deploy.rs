//! The manifests of deploy/, and their own commands under their own service accounts.

use std::collections::BTreeSet;

use serde_json::Value;

use super::lab::Lab;
use super::objects::*;

/// The arguments of a pod spec's container.
pub(super) fn command_of(pod_spec: &Value) -> String {
    let arguments: Vec<&str> =
        list(&pod_spec["containers"][0]["args"]).iter().flat_map(Value::as_str).collect();
    arguments.join(" ")
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn the_server_accepts_every_base_and_kubectl_finds_the_plugin() {
    let lab = Lab::up(&["--pod-security", "--policies"]);
    ["common", "rebalance", "rebalance-apply", "steering", "nearline", "bench"]
        .into_iter()
        .for_each(|base| lab.deploy(base));

    lab.add_nodes(1, 4);
    lab.create(pod("waiting", 1));
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_stowage"), lab.admin.path("kubectl-stowage")).unwrap();
    lab.kubectl(&["stowage", "plan", "--live", "--format", "csv"]).exits_with(0).said("waiting");
    lab.kubectl(&["stowage", "apply", "--help"]).exits_with(0).said("kubectl stowage apply");
}

#[test]
#[ignore = "needs tools/kube-lab"]
fn the_cron_job_reports_and_once_switched_on_consolidates() {
    let lab = Lab::up(&["--controllers", "--scheduler"]).with_kubelet();
    lab.add_nodes(6, 4);
    for app in ["api", "web"] {
        lab.create(deployment(6, template(app, 1)));
        lab.create(budget(app, 2));
    }
    lab.await_running(12);
    ["api", "web"].into_iter().for_each(|app| lab.await_budget(app, 6));
    let before = lab.places();
    let nodes_used = || lab.places().into_values().collect::<BTreeSet<_>>().len();
    assert_eq!(nodes_used(), 6);

    let cron_job = |base, proof: &[&str]| {
        lab.deploy(base);
        let path = "/apis/batch/v1/namespaces/stowage/cronjobs/stowage-rebalance";
        let spec = &lab.api.call("GET", path, None)["spec"];
        assert_eq!(spec["concurrencyPolicy"], "Forbid");
        let pod_spec = &spec["jobTemplate"]["spec"]["template"]["spec"];
        (lab.act_as(pod_spec, proof), command_of(pod_spec))
    };
    let (account, command) = cron_job("rebalance", &["list pods -A"]);
    assert!(!account.run(&command, 0).stderr().contains("permission"));
    account.run(&format!("{command} --apply --yes"), 1).said("forbidden");
    assert_eq!(lab.places(), before);

    let (account, command) = cron_job("rebalance-apply", &["patch nodes -A"]);
    // Pure packing, so that how many nodes are needed is plain.
    let command = format!("{command} --headroom=0 --availability=ignore");
    assert!(!account.run(&command, 0).said("freed 3 of 3 nodes promised").stderr().contains("permission"));
    lab.await_running(12);
    assert_eq!((nodes_used(), lab.taint_keys()), (3, vec!["stowage/closed".to_owned(); 3]));

    let settled = lab.places();
    account.run(&command, 0);
    assert_eq!(lab.places(), settled);
}
