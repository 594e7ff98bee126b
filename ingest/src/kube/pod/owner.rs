//! The controller of a pod or a workload.

use stowage_solver::model::{OwnerKind, Text};

use crate::json::{Keep, Value, keep};
use crate::kube::Context;

pub(in crate::kube) const OWNERS: Keep = keep! { apiVersion, kind, name, controller };

#[derive(Clone)]
pub(crate) struct Controller {
    pub(crate) kind: Text,
    pub(crate) name: Text,
    pub(crate) manner: OwnerKind,
}

pub(in crate::kube) fn controller(metadata: Value, context: &mut Context) -> Option<Controller> {
    let owners = metadata.get("ownerReferences").items();
    // Dumps made by hand often leave the flag out.
    let implied = |owner: &Value| !owner.get("controller").is_set() && manner(*owner) != OwnerKind::Other;
    let owner = owners
        .clone()
        .find(|owner| owner.get("controller").is_true())
        .or_else(|| owners.clone().find(implied))?;
    Some(Controller {
        kind: context.text(owner.get("kind")),
        name: context.text(owner.get("name")),
        manner: manner(owner),
    })
}

fn manner(owner: Value) -> OwnerKind {
    let version = owner.get("apiVersion").str();
    let group = (!version.is_empty()).then(|| version.split_once('/').map_or("", |(group, _)| group));
    match (group, &*owner.get("kind").str()) {
        (None | Some("" | "apps" | "extensions"), "ReplicaSet" | "ReplicationController")
        | (None | Some("apps.kruise.io"), "CloneSet")
        // A real Deployment makes no pods itself: those that name one are Flink's task managers.
        | (None, "Deployment" | "DeploymentConfig") => OwnerKind::ReplicaSet,
        (None | Some("" | "apps" | "apps.kruise.io" | "apps.pingcap.com"), "StatefulSet") => OwnerKind::StatefulSet,
        (_, "DaemonSet" | "ExtendedDaemonSetReplicaSet") => OwnerKind::DaemonSet,
        (None | Some(""), "Node") => OwnerKind::Node,
        // Spark's executors are owned by their driver pod.
        (_, "JobSet" | "SparkApplication" | "Pod" | "Workflow" | "TaskRun" | "Build") => OwnerKind::Job,
        (_, kind) if kind.ends_with("Job") => OwnerKind::Job,
        _ => OwnerKind::Other,
    }
}
