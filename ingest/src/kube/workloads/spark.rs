//! SparkApplication, whose pods Spark sizes from JVM settings.

use serde_json::json;

use super::template::merge;
use super::{METADATA, Minimum, PodSet, STATUS, Workload, count};
use crate::json::{Keep, Value, keep};
use crate::kube::pod::{ANNOTATIONS, TEMPLATE};
use crate::kube::queues::marks;
use crate::kube::{Body, Context, storage};

const JVM_SIZE: &str = "a JVM size such as 512m or 2g";
const LEAST_OVERHEAD_MIB: u64 = 384;
const DEFAULT_MEMORY_MIB: u64 = 1024;

const CONTAINER: Keep = keep! { name, image, resources, restartPolicy };
const ROLE: Keep = keep! {
    instances, cores, coreRequest, coreLimit, memory, memoryOverhead, gpu, image, labels, annotations: ANNOTATIONS,
    nodeSelector, tolerations, affinity, priorityClassName, volumeMounts { name },
    sidecars: CONTAINER, initContainers: CONTAINER, template: TEMPLATE,
};
pub(in crate::kube) const APPLICATION: Keep = keep! {
    metadata: METADATA,
    spec {
        type, image, memoryOverheadFactor, nodeSelector, batchScheduler, batchSchedulerOptions { queue },
        dynamicAllocation, volumes: storage::POD_VOLUMES, driver: ROLE, executor: ROLE,
        sparkConf: Keep::Keys(&[SETTINGS]),
    },
    status: STATUS,
};

const SETTINGS: &[&str] = &[
    "*.cores",
    "*.memory",
    "*.memoryOverhead",
    "*.memoryOverheadFactor",
    "*.instances",
    "*Executors",
    "spark.memory.offHeap.*",
    "spark.dynamicAllocation.enabled",
    "spark.kubernetes.node.selector.*",
    "spark.kubernetes.driver.node.selector.*",
    "spark.kubernetes.executor.node.selector.*",
    "spark.driver.resource.*",
    "spark.executor.resource.*",
];

pub(in crate::kube) fn application(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let dynamic =
        |key| spec.get("dynamicAllocation").get(key).or(setting(spec, &format!("dynamicAllocation.{key}")));
    let instances = spec.path("executor.instances").or(setting(spec, "executor.instances"));
    let executors = match dynamic("enabled").is_true() {
        true => [instances, dynamic("initialExecutors"), dynamic("minExecutors")]
            .map(|n| count(n, 0))
            .into_iter()
            .fold(0, u32::max),
        false => count(instances, 1),
    };
    let read = |(role, pods)| PodSet::generated(role, &template(spec, role), pods, spec.get(role), context);
    let mut sets: Vec<_> = [("driver", 1), ("executor", executors)].into_iter().filter_map(read).collect();
    sets.iter_mut().for_each(|set| set.on_demand = set.pods == 0);
    let mut workload = Workload::new(object, sets, context);
    if !spec.get("batchScheduler").str().is_empty() {
        workload.gang = Some(Minimum::All);
        let is_volcano = spec.get("batchScheduler").str() == "volcano";
        let mark = if is_volcano { marks::VOLCANO_QUEUE } else { marks::YUNIKORN_QUEUE };
        workload.marks.set(mark, context.some_text(spec.path("batchSchedulerOptions.queue")));
    }
    workload.into_body()
}

fn setting<'a>(spec: Value<'a>, name: &str) -> Value<'a> {
    spec.get("sparkConf").get(&format!("spark.{name}"))
}

/// Those that start with `spark.` and the prefix, by the rest of their names.
fn settings<'a>(spec: Value<'a>, prefix: &str) -> Vec<(String, Value<'a>)> {
    let rest = |name: &str| Some(name.strip_prefix("spark.")?.strip_prefix(prefix)?.to_owned());
    spec.get("sparkConf").entries().filter_map(|(name, value)| Some((rest(&name)?, value))).collect()
}

fn template(spec: Value, role: &str) -> serde_json::Value {
    let own = spec.get(role);
    let cores = own.get("coreRequest").or(setting(spec, &format!("kubernetes.{role}.request.cores")));
    let cores = cores.or(own.get("cores")).or(setting(spec, &format!("{role}.cores")));
    let cpu = format!("{}m", cores.millis().unwrap_or(1000));
    let mut limits =
        json!({ "memory": format!("{}Mi", memory_mib(spec, role)), "cpu": own.get("coreLimit").to_json() });
    if let Some(name) = own.path("gpu.name").if_set() {
        limits[&*name.str()] = count(own.path("gpu.quantity"), 0).into();
    }
    for (name, amount) in settings(spec, &format!("{role}.resource.")) {
        let Some(name) = name.strip_suffix(".amount") else { continue };
        if let Some(vendor) = setting(spec, &format!("{role}.resource.{name}.vendor")).if_set() {
            limits[format!("{}/{name}", vendor.str())] = amount.to_json();
        }
    }
    let image = own.get("image").or(spec.get("image")).str();
    let main = json!({ "image": image, "resources": { "requests": { "cpu": cpu }, "limits": limits } });

    let mut template = own.get("template").to_json();
    // Spark overwrites the size of the template's first container.
    match template.pointer_mut("/spec/containers/0") {
        Some(container) => merge(container, main),
        None => merge(&mut template, json!({ "spec": { "containers": [main] } })),
    }
    let mounted = |volume: &Value| {
        own.get("volumeMounts").items().any(|mount| mount.get("name").str() == volume.get("name").str())
    };
    let volumes: Vec<_> = spec.get("volumes").items().filter(mounted).map(Value::to_json).collect();
    let labels = json!({ "spark-role": role });
    merge(&mut template, json!({ "metadata": { "labels": labels }, "spec": { "volumes": volumes } }));
    for prefix in ["kubernetes.node.selector.".into(), format!("kubernetes.{role}.node.selector.")] {
        for (label, value) in settings(spec, &prefix) {
            merge(&mut template, json!({ "spec": { "nodeSelector": { label: value.str() } } }));
        }
    }
    for (value, section, key) in [
        (own.get("labels"), "metadata", "labels"),
        (own.get("annotations"), "metadata", "annotations"),
        (spec.get("nodeSelector"), "spec", "nodeSelector"),
        (own.get("nodeSelector"), "spec", "nodeSelector"),
        (own.get("tolerations"), "spec", "tolerations"),
        (own.get("affinity"), "spec", "affinity"),
        (own.get("priorityClassName"), "spec", "priorityClassName"),
        (own.get("initContainers"), "spec", "initContainers"),
        (own.get("sidecars"), "spec", "containers"),
    ] {
        merge(&mut template, json!({ section: { key: value.to_json() } }));
    }
    template
}

fn memory_mib(spec: Value, role: &str) -> u64 {
    let of_role = |key| spec.get(role).get(key).or(setting(spec, &format!("{role}.{key}")));
    let language = spec.get("type").str();
    let factor = setting(spec, &format!("{role}.memoryOverheadFactor")).or(spec.get("memoryOverheadFactor"));
    let factor = factor.or(setting(spec, "kubernetes.memoryOverheadFactor")).millis();
    let thousandths = factor.unwrap_or(if matches!(&*language, "Java" | "Scala") { 100 } else { 400 });
    let heap = mebibytes(of_role("memory")).unwrap_or(DEFAULT_MEMORY_MIB);
    let by_factor = u64::try_from(thousandths.saturating_mul(heap.into()) / 1000).unwrap_or(u64::MAX);
    let mut parts =
        vec![Some(heap), mebibytes(of_role("memoryOverhead")).or(Some(by_factor.max(LEAST_OVERHEAD_MIB)))];
    if role == "executor" && language == "Python" {
        parts.push(mebibytes(setting(spec, "executor.pyspark.memory")));
    }
    if role == "executor" && setting(spec, "memory.offHeap.enabled").is_true() {
        // Of all sizes, this alone is in bytes if it has no unit.
        parts.push(setting(spec, "memory.offHeap.size").parsed(JVM_SIZE, |text| jvm_mebibytes(text, 0)));
    }
    parts.into_iter().flatten().fold(0, u64::saturating_add)
}

fn mebibytes(size: Value) -> Option<u64> {
    size.parsed(JVM_SIZE, |text| jvm_mebibytes(text, 20))
}

/// A JVM size is binary, in either case. Without a unit it is shifted left by `plain_shift`.
pub(super) fn jvm_mebibytes(text: &str, plain_shift: u32) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match &*unit.to_ascii_lowercase() {
        "" => plain_shift,
        "b" => 0,
        "k" | "kb" | "ki" => 10,
        "m" | "mb" | "mi" => 20,
        "g" | "gb" | "gi" => 30,
        "t" | "tb" | "ti" => 40,
        "p" | "pb" | "pi" => 50,
        _ => return None,
    };
    u64::try_from(u128::from(digits.parse::<u64>().ok()?) << shift >> 20).ok()
}
