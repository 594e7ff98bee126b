//! A generated cluster as a `v1` List that an API server accepts.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};
use stowage_solver::model::Amounts;

use super::{
    APP, App, Controller, HOST, IMAGE, NODE_STORAGE_GIB, OPT_OUT, Pool, Rule, Size, Synthetic, ZONE,
    node_labels, node_name,
};

impl Synthetic {
    /// Writes one object to a line or, if `full`, what kubectl would print: indented, and with the
    /// environment, probes and volumes that real pods carry and placement skips.
    pub fn write_json(&self, out: &mut dyn Write, full: bool) -> io::Result<()> {
        let mut list = List { out, indented: full, written: 0, buffer: Vec::new() };
        list.out.write_all(b"{\n    \"apiVersion\": \"v1\",\n    \"items\": [")?;
        for (at, pool) in self.nodes.iter().enumerate() {
            list.push(&node(at, pool))?;
        }
        for app in &self.apps {
            if app.controller == Controller::NewJob {
                list.push(&job(app))?;
                continue;
            }
            for index in 0..app.pods.len() {
                let mut pod = pod(app, index);
                if full {
                    add_detail(&mut pod, list.written);
                }
                list.push(&pod)?;
            }
            if let Rule::Budget(allowed) = app.rule {
                list.push(&budget(app, allowed))?;
            }
        }
        let end = "\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n";
        list.out.write_all(end.as_bytes())
    }
}

struct List<'a> {
    out: &'a mut dyn Write,
    indented: bool,
    written: usize,
    buffer: Vec<u8>,
}

impl List<'_> {
    fn push(&mut self, object: &Value) -> io::Result<()> {
        self.buffer.clear();
        if self.indented {
            let formatter = PrettyFormatter::with_indent(b"    ");
            object.serialize(&mut Serializer::with_formatter(&mut self.buffer, formatter))?;
        } else {
            serde_json::to_writer(&mut self.buffer, object)?;
        }
        self.out.write_all(if self.written == 0 { b"" } else { b"," })?;
        self.written += 1;
        self.buffer.split(|&byte| byte == b'\n').try_for_each(|line| {
            self.out.write_all(if self.indented { b"\n        " } else { b"\n" })?;
            self.out.write_all(line)
        })
    }
}

fn quantities(size: Size) -> Value {
    let mut quantities = json!({"cpu": format!("{}m", size.millicores), "memory": format!("{}Mi", size.mib)});
    if size.gpus > 0 {
        quantities[Amounts::GPU] = size.gpus.to_string().into();
    }
    quantities
}

fn node(at: usize, pool: &Pool) -> Value {
    let mut size = quantities(pool.size);
    size[Amounts::PODS] = pool.slots.to_string().into();
    size[Amounts::STORAGE] = format!("{NODE_STORAGE_GIB}Gi").into();
    let labels: Map<_, _> =
        node_labels(at, pool).into_iter().map(|(k, v)| (k.to_owned(), v.into())).collect();
    let taints = json!({"taints": [{"key": Amounts::GPU, "value": "present", "effect": "NoSchedule"}]});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node_name(at), "labels": labels},
        "spec": if pool.size.gpus > 0 { taints } else { json!({}) },
        "status": {"allocatable": size, "capacity": size, "conditions": ready()},
    })
}

fn ready() -> Value {
    json!([{"type": "Ready", "status": "True"}])
}

fn own_pods(app: &App) -> Value {
    json!({"matchLabels": {APP: app.name}})
}

fn template(app: &App, size: Size) -> Value {
    let mut metadata = json!({"labels": {APP: app.name}});
    let mut spec = json!({"containers": [{"name": "main", "image": IMAGE, "resources": {"requests": quantities(size)}}]});
    if size.gpus > 0 {
        spec["containers"][0]["resources"]["limits"] = json!({Amounts::GPU: size.gpus.to_string()});
    }
    if app.tolerates_gpu_nodes {
        spec["tolerations"] = json!([{"key": Amounts::GPU, "operator": "Exists", "effect": "NoSchedule"}]);
    }
    match &app.rule {
        Rule::NodeSelector(key, value) => spec["nodeSelector"] = json!({*key: value}),
        Rule::OnePerNode => {
            spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                json!([{"labelSelector": own_pods(app), "topologyKey": HOST}]);
        }
        Rule::EvenZones => {
            spec["topologySpreadConstraints"] = json!([{
                "labelSelector": own_pods(app), "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
            }]);
        }
        Rule::Gang => {
            let group = json!([{
                "name": "workers", "minMember": app.pods.len(), "minResource": quantities(size),
                "tolerations": spec["tolerations"],
            }]);
            metadata["labels"]["applicationId"] = app.name.as_str().into();
            metadata["annotations"] = json!({
                "yunikorn.apache.org/task-group-name": "workers",
                "yunikorn.apache.org/task-groups": group.to_string(),
                "yunikorn.apache.org/schedulingPolicyParameters": "gangSchedulingStyle=Hard",
            });
        }
        Rule::OptOut => metadata["annotations"] = json!({OPT_OUT: "true"}),
        Rule::None | Rule::Budget(_) => {}
    }
    [("metadata", metadata), ("spec", spec)].into_iter().collect()
}

fn pod(app: &App, index: usize) -> Value {
    let (size, node) = app.pods[index];
    let mut pod = template(app, size);
    (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
    pod["metadata"]["name"] = format!("{}-{index}", app.name).into();
    pod["metadata"]["namespace"] = "default".into();
    let owner = match app.controller {
        Controller::None => None,
        Controller::DaemonSet => Some(("apps/v1", "DaemonSet")),
        Controller::ReplicaSet => Some(("apps/v1", "ReplicaSet")),
        Controller::Job | Controller::NewJob => Some(("batch/v1", "Job")),
    };
    if let Some((version, kind)) = owner {
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": version, "kind": kind, "name": app.name, "uid": app.name, "controller": true}]);
    }
    pod["status"] = json!({"phase": "Pending"});
    if let Some(node) = node {
        pod["spec"]["nodeName"] = node_name(node).into();
        pod["status"] = json!({"phase": "Running", "conditions": ready()});
    }
    pod
}

fn job(app: &App) -> Value {
    let mut template = template(app, app.pods[0].0);
    template["spec"]["restartPolicy"] = "Never".into();
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": app.name, "namespace": "default"},
        "spec": {"parallelism": app.pods.len(), "completions": app.pods.len(), "template": template},
    })
}

fn budget(app: &App, allowed: usize) -> Value {
    let pods = app.pods.len();
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app.name, "namespace": "default", "generation": 1},
        "spec": {"maxUnavailable": allowed, "selector": own_pods(app)},
        "status": {
            "observedGeneration": 1, "disruptionsAllowed": allowed,
            "expectedPods": pods, "currentHealthy": pods, "desiredHealthy": pods - allowed,
        },
    })
}

fn add_detail(pod: &mut Value, serial: usize) {
    let mut extend = |path: &str, more: Value| {
        if let (Some(Value::Object(object)), Value::Object(more)) = (pod.pointer_mut(path), more) {
            object.extend(more);
        }
    };
    let volume = format!("kube-api-access-{:05x}", serial % 0x10_0000);
    let variable = |n| json!({"name": format!("OPTION_{n}"), "value": format!("choice-{n}-{serial}")});
    let metadata = json!({
        "uid": format!("5709a9e0-0000-4000-8000-{serial:012x}"),
        "resourceVersion": (serial + 1).to_string(),
        "creationTimestamp": "2026-03-02T08:00:00Z",
    });
    let container = json!({
        "args": ["--shard", format!("https://example.com/shards/{serial}"), "--retry", "{\"times\": 3}"],
        "env": (0..10).map(variable).collect::<Vec<_>>(),
        "imagePullPolicy": "IfNotPresent",
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 9000}, "periodSeconds": 5},
        "terminationMessagePath": "/dev/termination-log",
        "volumeMounts": [{"name": volume, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
    });
    let spec = json!({
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
        "volumes": [{"name": volume, "projected": {"defaultMode": 420, "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        ]}}],
    });
    extend("/metadata", metadata);
    extend("/spec/containers/0", container);
    extend("/spec", spec);
}
