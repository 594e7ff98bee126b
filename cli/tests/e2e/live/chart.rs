//! The Helm chart, installed by helm on the real API server.

use serde_json::json;

use super::deploy::command_of;
use super::lab::{Lab, repository};
use super::objects::*;
use super::user::{Process, until};

#[test]
#[ignore = "needs tools/kube-lab and helm"]
fn the_chart_installs_and_its_commands_work_with_its_settings_and_accounts() {
    let lab = Lab::up(&["--controllers", "--scheduler", "--pod-security", "--policies"]).with_kubelet();
    let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
    lab.create(
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ops", "labels": labels}}),
    );
    let helm = |values: &str| {
        let mut helm = lab.admin.command("helm");
        helm.env("PATH", std::env::var_os("PATH").unwrap()).args([
            "upgrade",
            "--install",
            "stowage",
            "-n",
            "ops",
        ]);
        Process::spawn(helm.arg(repository("deploy/chart")).args(["--set", values]))
    };
    helm("run.enabled=true").exits_with(1).said("set image.repository");
    helm("image.repository=example.com/stowage,rebalance.aply=true").exits_with(1).said("aply");
    helm("image.repository=example.com/stowage").exits_with(0);
    assert!(
        lab.api
            .try_call("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/stowage-mover", None)
            .is_err()
    );
    let all = "image.repository=example.com/stowage,nodeSelector.pool=system,run.enabled=true,run.settings.lease=ops/stowage,\
               rebalance.apply=true,rebalance.steeringPolicy=true,rebalance.settings.max-moves=1";
    assert!(!helm(all).exits_with(0).stderr().contains("PodSecurity"));

    let config = lab.api.call("GET", "/api/v1/namespaces/ops/configmaps/stowage", None);
    let start = |pod_spec, proof: &[&str]| {
        let account = lab.act_in("ops", pod_spec, proof);
        std::fs::write(account.path("config.yaml"), config["data"]["config.yaml"].as_str().unwrap()).unwrap();
        let command =
            command_of(pod_spec).replace("/etc/stowage/", "").replace("0.0.0.0:9470", "127.0.0.1:0");
        (account.start(&command), account)
    };
    lab.add_nodes(3, 4);
    ["a", "b", "c"].into_iter().for_each(|app| lab.create(deployment(1, template(app, 1))));
    lab.await_running(3);
    let cron_job = lab.api.call("GET", "/apis/batch/v1/namespaces/ops/cronjobs/stowage-rebalance", None);
    let (rebalance, _home) =
        start(&cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"], &["patch nodes -A"]);
    rebalance.exits_with(0).said("moved 1 of 1 pod");

    let deployment = lab.api.call("GET", "/apis/apps/v1/namespaces/ops/deployments/stowage", None);
    let (_run, _home) = start(&deployment["spec"]["template"]["spec"], &["update leases/stowage -n ops"]);
    lab.create(ours(pod("named", 1)));
    until("the pod to be placed", || lab.places().contains_key("named"));
}
