//! Features that a kubelet declares and a pod needs (NodeDeclaredFeatures).
//!
//! Each becomes a label of the node, which the pod selects.

use stowage_solver::model::{Labels, Operator, Requirement};

use super::Context;
use crate::json::{Keep, Value, keep};

const LABEL: &str = "declared-feature.stowage/";

pub(super) const RESTART_RULES: Keep = keep! { action };
/// Only mounts with options, so that the others do not tell pods apart.
pub(super) const MOUNTS: Keep = Keep::Beyond(
    &["name", "mountPath", "readOnly", "subPath", "subPathExpr", "mountPropagation", "recursiveReadOnly"],
    &keep! { bindMountOptions },
);

type Test = fn(Value) -> bool;

/// Those that a pod's spec can call for. The others bear only on changes to running pods.
const INFERRED: [(&str, Test); 3] = [
    ("RestartAllContainersOnContainerExits", |spec| {
        in_containers(spec, "restartPolicyRules")
            .any(|rule| rule.get("action").str() == "RestartAllContainers")
    }),
    ("UserNamespacesHostNetworkSupport", |spec| {
        spec.get("hostNetwork").is_true() && spec.get("hostUsers").boolean() == Some(false)
    }),
    ("VolumeBindMountOptions", |spec| {
        in_containers(spec, "volumeMounts")
            .any(|mount| mount.get("bindMountOptions").items().next().is_some())
    }),
];

fn in_containers<'a>(spec: Value<'a>, list: &'static str) -> impl Iterator<Item = Value<'a>> {
    let containers = spec.get("initContainers").items().chain(spec.get("containers").items());
    containers.flat_map(move |container| container.get(list).items())
}

pub(super) fn declare(declared: Value, labels: &mut Labels, context: &mut Context) {
    for (name, _) in INFERRED.iter().filter(|(name, _)| declared.items().any(|it| it.str() == *name)) {
        labels.set(context.intern(&format!("{LABEL}{name}")), context.intern("true"));
    }
}

pub(super) fn needed(spec: Value) -> impl Iterator<Item = Requirement> {
    let needed = INFERRED.into_iter().filter(move |(_, test)| test(spec));
    needed.map(|(name, _)| Requirement::new(format!("{LABEL}{name}"), Operator::In, ["true"]))
}
