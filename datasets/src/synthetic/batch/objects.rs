//! The pools and their apps as Kubernetes objects.

use std::io;

use serde_json::{Value, json};
use stowage_solver::model::Amounts;

use super::{App, Controller, NODE_STORAGE_GIB, OPT_OUT, POOL, Pool, Pools, Rule, Size};
use crate::synthetic::list::List;
use crate::synthetic::objects::{self, HOST, REQUIRED, ZONE};

const NAMESPACE: &str = "default";

impl Pools {
    pub(in crate::synthetic) fn write(&self, list: &mut List) -> io::Result<()> {
        list.extend(self.nodes.iter().enumerate().map(|(at, pool)| node(at, pool)))?;
        for app in &self.apps {
            if app.controller == Controller::NewJob {
                list.push(job(app))?;
                continue;
            }
            list.extend((0..app.pods.len()).map(|index| pod(app, index)))?;
            if let Rule::Budget(allowed) = app.rule {
                list.push(objects::budget(NAMESPACE, &app.name, app.pods.len(), allowed))?;
            }
        }
        Ok(())
    }
}

fn quantities(size: Size) -> Value {
    let mut quantities = objects::quantities(size.millicores, size.mib);
    if size.gpus > 0 {
        quantities[Amounts::GPU] = size.gpus.to_string().into();
    }
    quantities
}

fn node(at: usize, pool: &Pool) -> Value {
    let mut size = quantities(pool.size);
    size[Amounts::STORAGE] = format!("{NODE_STORAGE_GIB}Gi").into();
    let mut node = objects::racked_node(at, size, pool.slots);
    node["metadata"]["labels"][POOL] = pool.name.into();
    if pool.size.gpus > 0 {
        node["spec"]["taints"] = json!([{"key": Amounts::GPU, "value": "present", "effect": "NoSchedule"}]);
    }
    node
}

fn template(app: &App, size: Size) -> Value {
    let mut template = objects::template(&app.name, quantities(size));
    let spec = &mut template["spec"];
    if size.gpus > 0 {
        spec["containers"][0]["resources"]["limits"] = json!({Amounts::GPU: size.gpus.to_string()});
    }
    if app.tolerates_gpu_nodes {
        spec["tolerations"] = json!([{"key": Amounts::GPU, "operator": "Exists", "effect": "NoSchedule"}]);
    }
    match &app.rule {
        Rule::NodeSelector(key, value) => spec["nodeSelector"] = json!({*key: value}),
        Rule::OnePerNode => {
            spec["affinity"]["podAntiAffinity"][REQUIRED] = json!([objects::term(&app.name, HOST)])
        }
        Rule::EvenZones => {
            spec["topologySpreadConstraints"] = json!([objects::spread(&app.name, ZONE, 1, "DoNotSchedule")]);
        }
        Rule::Gang => {
            let group = json!([{
                "name": "workers", "minMember": app.pods.len(), "minResource": quantities(size),
                "tolerations": spec["tolerations"],
            }]);
            template["metadata"]["labels"]["applicationId"] = app.name.as_str().into();
            template["metadata"]["annotations"] = json!({
                "yunikorn.apache.org/task-group-name": "workers",
                "yunikorn.apache.org/task-groups": group.to_string(),
                "yunikorn.apache.org/schedulingPolicyParameters": "gangSchedulingStyle=Hard",
            });
        }
        Rule::OptOut => template["metadata"]["annotations"] = json!({OPT_OUT: "true"}),
        Rule::None | Rule::Budget(_) => {}
    }
    template
}

fn pod(app: &App, index: usize) -> Value {
    let (size, node) = app.pods[index];
    let mut pod = objects::pod(template(app, size), NAMESPACE, &format!("{}-{index}", app.name), node);
    let kind = match app.controller {
        Controller::None => return pod,
        Controller::DaemonSet => "DaemonSet",
        Controller::ReplicaSet => "ReplicaSet",
        Controller::Job | Controller::NewJob => "Job",
    };
    objects::set_controller(&mut pod, kind, &app.name);
    pod
}

fn job(app: &App) -> Value {
    let mut template = template(app, app.pods[0].0);
    template["spec"]["restartPolicy"] = "Never".into();
    let spec = json!({"parallelism": app.pods.len(), "completions": app.pods.len(), "template": template});
    objects::object("batch/v1", "Job", NAMESPACE, &app.name, json!({"spec": spec}))
}
