//! A real control plane on loopback, from tools/kube-lab.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::kubelet::Kubelet;
use super::objects::{PODS, is_serving, list, name_of, node, node_of, pod, urgent};
use super::user::{Process, User, until};

pub(super) fn repository(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", path].iter().collect()
}

pub(super) struct Lab {
    pub(super) admin: User,
    pub(super) api: Api,
    cluster: Value,
    kubelet: Option<Kubelet>,
    servers: Servers,
}

/// A shell takes the servers down when its input closes, so even a killed test leaves none behind.
struct Servers {
    keeper: Child,
    home: TempDir,
}

impl Drop for Servers {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

impl Lab {
    /// `flags` are those of `kube-lab up`.
    pub(super) fn up(flags: &[&str]) -> Self {
        let home = TempDir::new().unwrap();
        let mut keeper = Command::new("sh");
        keeper
            .args(["-c", r#"read -r _; exec "$0" down "$1""#])
            .arg(repository("tools/kube-lab"))
            .arg(home.path());
        let servers =
            Servers { keeper: keeper.stdin(Stdio::piped()).process_group(0).spawn().unwrap(), home };
        servers.tool("up", flags);
        let kubeconfig = std::fs::read_to_string(servers.home.path().join("kubeconfig")).unwrap();
        let config: Value = serde_json::from_str(&kubeconfig).unwrap();
        let cluster = config["clusters"][0]["cluster"].clone();
        let admin = User::new(&cluster, &config["users"][0]["user"]);
        let api = Api::new(&kubeconfig);
        until("the default namespace", || api.try_call("GET", "/api/v1/namespaces/default", None).is_ok());
        Self { admin, api, cluster, kubelet: None, servers }
    }

    pub(super) fn restart_api_server(&self) {
        self.servers.tool("restart", &[]);
    }

    /// Loads a workload of `stowage generate`.
    pub(super) fn load_workload(&self, arguments: &str) {
        self.admin.run(&format!("generate {arguments} -o workload.json"), 0);
        let path = self.admin.path("workload.json");
        self.servers.tool("load", &[path.to_str().unwrap()]);
    }

    /// Nodes `n1`, `n2` and so on.
    pub(super) fn add_nodes(&self, count: usize, cpus: u32) {
        (1..=count).for_each(|at| self.create(node(&format!("n{at}"), cpus)));
    }

    #[track_caller]
    pub(super) fn create(&self, object: Value) {
        let (version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        let root = if version == "v1" { "api" } else { "apis" };
        let scope = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
        let plural = match kind.to_lowercase() {
            kind if kind.ends_with('y') => format!("{}ies", kind.trim_end_matches('y')),
            kind if kind.ends_with('s') => kind + "es",
            kind => kind + "s",
        };
        self.api.call(
            "POST",
            &format!("/{root}/{version}{}/{plural}", scope.unwrap_or_default()),
            Some(&object),
        );
    }

    pub(super) fn delete_pod(&self, name: &str) {
        self.api.call("DELETE", &format!("{PODS}/{name}?gracePeriodSeconds=0"), None);
    }

    /// A finalizer keeps a deleted pod in its place for as long as it is held.
    pub(super) fn hold(&self, name: &str, is_held: bool) {
        let patch = json!({"metadata": {"finalizers": is_held.then_some(["example.com/hold"])}});
        self.api.call("PATCH", &format!("{PODS}/{name}"), Some(&patch));
    }

    pub(super) fn pod(&self, name: &str) -> Value {
        self.api.call("GET", &format!("{PODS}/{name}"), None)
    }

    pub(super) fn items(&self, path: &str) -> Vec<Value> {
        list(&self.api.call("GET", path, None)["items"]).to_vec()
    }

    /// The default namespace's pods that are not being deleted.
    pub(super) fn pods(&self) -> Vec<Value> {
        self.items(PODS).into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect()
    }

    /// The node of each of those pods that has one.
    pub(super) fn places(&self) -> BTreeMap<String, String> {
        self.pods().iter().filter_map(|pod| Some((name_of(pod).into(), node_of(pod)?.into()))).collect()
    }

    /// How many of them each node holds, as `n1:2 n3:1`.
    pub(super) fn census(&self) -> String {
        let mut counts = BTreeMap::new();
        self.places().into_values().for_each(|node| *counts.entry(node).or_insert(0) += 1);
        counts.iter().map(|(node, count)| format!("{node}:{count}")).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn await_running(&self, count: usize) {
        until("the pods to run", || {
            let pods = self.items(PODS);
            pods.len() == count && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
        });
    }

    pub(super) fn await_budget(&self, name: &str, healthy: u32) {
        let path = format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}");
        until("the budget's status", || {
            self.api.call("GET", &path, None)["status"]["currentHealthy"] == healthy
        });
    }

    pub(super) fn set_taints(&self, node: &str, taints: Value) {
        self.api.call("PATCH", &format!("/api/v1/nodes/{node}"), Some(&json!({"spec": {"taints": taints}})));
    }

    pub(super) fn taint_keys(&self) -> Vec<String> {
        let nodes = self.items("/api/v1/nodes");
        let taints = nodes.iter().flat_map(|node| list(&node["spec"]["taints"]));
        taints.map(|taint| taint["key"].as_str().unwrap().to_owned()).collect()
    }

    /// The nodes that have a taint with this key.
    pub(super) fn tainted(&self, key: &str) -> Vec<String> {
        let has_it = |node: &&Value| list(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == key);
        self.items("/api/v1/nodes").iter().filter(has_it).map(|node| name_of(node).to_owned()).collect()
    }

    /// The pods that have an event with this reason.
    pub(super) fn pods_with_event(&self, reason: &str) -> BTreeSet<String> {
        let events = self.items(&format!(
            "/api/v1/namespaces/default/events?fieldSelector=reason={reason},source=stowage"
        ));
        events.iter().map(|event| event["involvedObject"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// The nodes of an app's pods, in order.
    pub(super) fn homes(&self, app: &str) -> Vec<String> {
        let mut homes: Vec<String> =
            self.places().into_iter().filter(|(pod, _)| pod.starts_with(app)).map(|(_, node)| node).collect();
        homes.sort();
        homes
    }

    /// Adds the priority class `high`, and waits until admission knows it.
    pub(super) fn add_high_priority(&self) {
        let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9});
        self.create(class);
        let (path, probe) = (format!("{PODS}?dryRun=All"), urgent(pod("probe", 1)));
        until("admission to know the class", || self.api.try_call("POST", &path, Some(&probe)).is_ok());
    }

    /// Has admission refuse to evict the pods whose names start so.
    pub(super) fn deny_evictions(&self, prefix: &str) {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]});
        let validation =
            json!({"expression": format!("!request.name.startsWith('{prefix}')"), "reason": "Forbidden"});
        for (kind, spec) in [
            (
                "ValidatingAdmissionPolicy",
                json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}),
            ),
            (
                "ValidatingAdmissionPolicyBinding",
                json!({"policyName": "keep", "validationActions": ["Deny"]}),
            ),
        ] {
            let version = "admissionregistration.k8s.io/v1";
            self.create(
                json!({"apiVersion": version, "kind": kind, "metadata": {"name": "keep"}, "spec": spec}),
            );
        }
        let probe = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": prefix}});
        until("the policy to be in force", || {
            let answer =
                self.api.try_call("POST", &format!("{PODS}/{prefix}/eviction?dryRun=All"), Some(&probe));
            answer.is_err_and(|error| error.to_string().contains("denied request"))
        });
    }

    pub(super) fn kubectl(&self, arguments: &[&str]) -> Process {
        let mut kubectl = self.admin.command(kube_lab(&["which", "kubectl"]).trim_end());
        // Plugins are looked for there.
        Process::spawn(kubectl.env("PATH", self.admin.path("")).args(arguments))
    }

    /// Creates a base of deploy/, with warnings such as Pod Security's as errors.
    pub(super) fn deploy(&self, base: &str) {
        let folder = repository(&format!("deploy/{base}"));
        self.kubectl(&["apply", "--warnings-as-errors", "--validate=strict", "-k", folder.to_str().unwrap()])
            .exits_with(0);
    }

    /// Acts as the service account of a pod spec from deploy/, once its roles allow `proof`.
    pub(super) fn act_as(&self, pod_spec: &Value, proof: &[&str]) -> User {
        self.act_in("stowage", pod_spec, proof)
    }

    pub(super) fn act_in(&self, namespace: &str, pod_spec: &Value, proof: &[&str]) -> User {
        let account = pod_spec["serviceAccountName"].as_str().unwrap();
        let user = format!("--as=system:serviceaccount:{namespace}:{account}");
        for request in proof {
            let arguments: Vec<&str> =
                ["auth", "can-i", &user].into_iter().chain(request.split(' ')).collect();
            until("the role to take effect", || self.kubectl(&arguments).status() == Some(0));
        }
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let token = self.api.call("POST", &path, Some(&json!({"spec": {}})));
        User::new(&self.cluster, &json!({"token": token["status"]["token"]}))
    }

    /// Does a kubelet's part from now on: bound pods become ready, and deleted ones go away.
    pub(super) fn with_kubelet(mut self) -> Self {
        self.kubelet = Some(Kubelet::start(self.api.clone()));
        self
    }

    pub(super) fn kubelet(&self) -> &Kubelet {
        self.kubelet.as_ref().unwrap()
    }

    /// Starts to follow the default namespace's pods.
    pub(super) fn history(&self) -> History<'_> {
        History { lab: self, start: self.api.call("GET", PODS, None) }
    }
}

pub(super) struct History<'a> {
    lab: &'a Lab,
    start: Value,
}

impl History<'_> {
    /// The fewest ready pods that `app` has had at any moment, by every change that the server has stored.
    pub(super) fn fewest_ready(&self, app: &str) -> usize {
        let of_app = |pod: &&Value| pod["metadata"]["labels"]["app"] == app;
        let serving = list(&self.start["items"]).iter().filter(of_app).filter(|pod| is_serving(pod));
        let mut ready: BTreeSet<String> = serving.map(|pod| name_of(pod).to_owned()).collect();
        let version = self.start["metadata"]["resourceVersion"].as_str().unwrap();
        let request =
            http::Request::get(format!("{PODS}?watch=true&timeoutSeconds=2&resourceVersion={version}"));
        let Api { client, runtime } = &self.lab.api;
        let changes = runtime.block_on(client.request_text(request.body(Vec::new()).unwrap())).unwrap();
        let mut fewest = ready.len();
        for change in changes.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let pod = &change["object"];
            assert_ne!(change["type"], "ERROR", "{pod}");
            if of_app(&pod) && is_serving(pod) && change["type"] != "DELETED" {
                ready.insert(name_of(pod).into());
            } else {
                ready.remove(name_of(pod));
            }
            fewest = fewest.min(ready.len());
        }
        fewest
    }
}

impl Servers {
    fn tool(&self, command: &str, arguments: &[&str]) {
        kube_lab(&[&[command, self.home.path().to_str().unwrap()], arguments].concat());
    }
}

fn kube_lab(arguments: &[&str]) -> String {
    let output = Command::new(repository("tools/kube-lab")).args(arguments).output().unwrap();
    assert!(output.status.success(), "kube-lab {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[derive(Clone)]
pub(super) struct Api {
    client: kube::Client,
    runtime: Arc<Runtime>,
}

impl Api {
    fn new(kubeconfig: &str) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let mut config =
            kube::Config::try_from(kube::config::Kubeconfig::from_yaml(kubeconfig).unwrap()).unwrap();
        config.proxy_url = None;
        let client = runtime.block_on(async { kube::Client::try_from(config) }).unwrap();
        Self { client, runtime: Arc::new(runtime) }
    }

    #[track_caller]
    pub(super) fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        self.try_call(method, path, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    pub(super) fn try_call(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Box<kube::Error>> {
        let media_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media_type);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes()).unwrap();
        Ok(self.runtime.block_on(self.client.request(request))?)
    }
}
