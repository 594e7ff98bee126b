//! FlinkDeployment, whose pods Flink sizes from its own settings.

use serde_json::json;

use super::spark::jvm_mebibytes;
use super::template::overlay;
use super::{METADATA, PodSet, Related, Workload, count};
use crate::json::{Keep, Value, keep};
use crate::kube::Context;
use crate::kube::pod::TEMPLATE;

const MAIN: &str = "flink-main-container";
const MANAGER: Keep = keep! { replicas, resource, resources, podTemplate: TEMPLATE };
/// A setting's name may be written with dots, or as nested mappings.
const SETTINGS: Keep = keep! {
    "taskmanager.numberOfTaskSlots", "parallelism.default", "kubernetes.jobmanager.replicas",
    "jobmanager.memory.process.size", "taskmanager.memory.process.size",
    "kubernetes.jobmanager.cpu.amount", "kubernetes.taskmanager.cpu.amount",
    jobmanager { memory { process } }, taskmanager { numberOfTaskSlots, memory { process } }, parallelism { default },
    kubernetes { jobmanager { replicas, cpu }, taskmanager { cpu } },
};
pub(in crate::kube) const DEPLOYMENT: Keep = keep! {
    metadata: METADATA,
    spec {
        image, mode, podTemplate: TEMPLATE, jobManager: MANAGER, taskManager: MANAGER, job { parallelism },
        flinkConfiguration: SETTINGS,
    },
};

pub(in crate::kube) fn expand(object: Value, _: &Related, context: &mut Context) -> Workload {
    let spec = object.get("spec");
    let slots = count(setting(spec, "taskmanager.numberOfTaskSlots"), 1).max(1);
    let parallelism = Some(count(spec.path("job.parallelism"), 0)).filter(|&tasks| tasks > 0);
    let parallelism = parallelism.unwrap_or_else(|| count(setting(spec, "parallelism.default"), 1));
    let needed = match spec.get("job").is_set() {
        true => parallelism.div_ceil(slots),
        // A native session starts its task managers when a job arrives.
        false => u32::from(spec.get("mode").str() == "standalone"),
    };
    let leaders =
        count(spec.path("jobManager.replicas").or(setting(spec, "kubernetes.jobmanager.replicas")), 1);
    let roles = [
        ("jobmanager", spec.get("jobManager"), leaders, 1),
        ("taskmanager", spec.get("taskManager"), count(spec.path("taskManager.replicas"), needed), slots),
    ];
    let (mut sets, mut is_unsized) = (Vec::new(), false);
    for (role, manager, pods, default_cpus) in roles {
        let stated = |name, old_name| {
            let resources = manager.get("resources");
            resources
                .get("requests")
                .get(name)
                .or(resources.get("limits").get(name))
                .or(manager.get("resource").get(old_name))
        };
        let cpu = stated("cpu", "cpu").or(setting(spec, &format!("kubernetes.{role}.cpu.amount")));
        let cpu = cpu.millis().unwrap_or(u128::from(default_cpus) * 1000);
        let memory = stated("memory", "memory").or(setting(spec, &format!("{role}.memory.process.size")));
        is_unsized |= !memory.is_set();
        // Here `2048m` is mebibytes, as in a JVM's options.
        let memory = jvm_mebibytes(&memory.str().replace(' ', ""), 0)
            .map_or_else(|| memory.to_json(), |mib| format!("{mib}Mi").into());
        let storage = stated("ephemeral-storage", "ephemeralStorage").to_json();
        let size = json!({ "cpu": format!("{cpu}m"), "memory": memory, "ephemeral-storage": storage });
        let main =
            |resources| json!({ "spec": { "containers": [{ "name": MAIN, "resources": resources }] } });

        let mut template = json!({ "metadata": { "labels": { "component": role } } });
        let image =
            json!({ "spec": { "containers": [{ "name": MAIN, "image": spec.get("image").to_json() }] } });
        let layers = [
            spec.get("podTemplate").to_json(),
            manager.get("podTemplate").to_json(),
            image,
            main(manager.get("resources").to_json()),
            main(json!({ "requests": size, "limits": size })),
        ];
        layers.into_iter().for_each(|layer| overlay(&mut template, layer));
        let set = PodSet::generated(role, &template, pods, manager, context);
        sets.extend(set.map(|set| PodSet { on_demand: pods == 0, ..set }));
    }
    let mut workload = Workload::new(object, sets, context);
    if is_unsized {
        workload.doubt("its memory is left to the operator's configuration");
    }
    workload
}

fn setting<'a>(spec: Value<'a>, name: &str) -> Value<'a> {
    let settings = spec.get("flinkConfiguration");
    settings.get(name).or(name.split('.').fold(settings, Value::peek))
}
