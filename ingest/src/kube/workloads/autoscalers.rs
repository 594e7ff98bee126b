//! Objects that set a workload's number of replicas.

use stowage_solver::model::Text;

use super::count;
use crate::json::{Keep, Value, keep};
use crate::kube::{Body, Context};

pub(in crate::kube) const AUTOSCALER: Keep = keep! {
    spec { scaleTargetRef { kind, name }, minReplicas, maxReplicas, minReplicaCount, maxReplicaCount }
};

pub(crate) struct Autoscaler {
    pub(crate) kind: Text,
    pub(crate) name: Text,
    pub(crate) least: u32,
    pub(crate) most: u32,
    /// It also scales a workload that stands at zero.
    pub(crate) wakes: bool,
}

pub(in crate::kube) fn horizontal(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    read(spec, count(spec.get("minReplicas"), 1), count(spec.get("maxReplicas"), u32::MAX), false, context)
}

pub(in crate::kube) fn scaled_object(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    read(spec, count(spec.get("minReplicaCount"), 0), count(spec.get("maxReplicaCount"), 100), true, context)
}

fn read(spec: Value, least: u32, most: u32, wakes: bool, context: &mut Context) -> Body {
    let target = spec.get("scaleTargetRef");
    let kind = context.some_text(target.get("kind")).unwrap_or_else(|| "Deployment".into());
    if u64::from(least) > crate::limits::REPLICAS {
        spec.fail_as(
            crate::ErrorKind::Limit,
            &format!("a workload is limited to {} pods", crate::limits::REPLICAS),
        );
    }
    Body::Autoscaler(Box::new(Autoscaler {
        kind,
        name: context.text(target.get("name")),
        least,
        most,
        wakes,
    }))
}
