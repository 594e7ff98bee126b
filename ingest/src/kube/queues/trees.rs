//! The queues of Volcano and KAI, and Koordinator's elastic quotas.

use stowage_solver::Shortfall;
use stowage_solver::model::{Amounts, Text};

use super::{Limits, Queue, System};
use crate::json::{Keep, Value, keep};
use crate::kube::context::{amounts, quantities};
use crate::kube::{Body, Context};
use crate::quantity;

const PARENT: &str = "quota.scheduling.koordinator.sh/parent";
const NAMESPACES: &str = "quota.scheduling.koordinator.sh/namespaces";

pub(in crate::kube) const VOLCANO: Keep =
    keep! { spec { parent, capability, deserved, guarantee }, status { state, allocated } };
pub(in crate::kube) const KAI: Keep = keep! { spec { parentQueue, resources } };
pub(in crate::kube) const ELASTIC: Keep = keep! {
    metadata { name, labels: Keep::Keys(&[&[PARENT]]), annotations: Keep::Keys(&[&[NAMESPACES]]) },
    spec { min, max }, status { used },
};

pub(in crate::kube) fn limits(list: Value, context: &mut Context) -> Limits {
    quantities(list).map(|(name, millis)| (context.intern(&name), quantity::amount(&name, millis))).collect()
}

pub(in crate::kube) fn volcano(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let mut most = limits(spec.get("capability"), context);
    // Volcano cannot tell these at zero from absent.
    most.retain(|(resource, most)| *most > 0 || ![Amounts::CPU, Amounts::MEMORY].contains(&&**resource));
    Body::Queue(Box::new(Queue {
        deserved: limits(spec.get("deserved"), context),
        reserved: amounts(spec.path("guarantee.resource")),
        used: amounts(object.path("status.allocated")),
        closed: context.some_text(object.path("status.state")).filter(|state| **state != *"Open"),
        ..Queue::new(System::Volcano, context.some_text(spec.get("parent")), most)
    }))
}

/// KAI counts GPUs with fractions, millicores and megabytes. It takes absent for zero, and -1 for no limit.
pub(in crate::kube) fn kai(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let read = |field: &str| {
        let units = [
            ("gpu", Shortfall::CARD_SHARE, 1000),
            ("cpu", Amounts::CPU, 1),
            ("memory", Amounts::MEMORY, 1_000_000),
        ];
        let each = units.into_iter().filter_map(|(key, resource, unit)| {
            let written = spec.get("resources").get(key).get(field);
            let millis = (!written.str().starts_with('-')).then(|| written.millis().unwrap_or(0))?;
            Some((Text::from(resource), (millis.saturating_mul(unit) / 1000).min(Amounts::MAX.into()) as u64))
        });
        each.collect()
    };
    let parent = context.some_text(spec.get("parentQueue"));
    Body::Queue(Box::new(Queue { deserved: read("quota"), ..Queue::new(System::Kai, parent, read("limit")) }))
}

pub(in crate::kube) fn elastic(object: Value, context: &mut Context) -> Body {
    let metadata = object.get("metadata");
    let listed = metadata.get("annotations").label(NAMESPACES).lossy();
    let mut namespaces =
        context.parse_json(listed.as_bytes(), |list, context| context.texts(list)).unwrap_or_default();
    namespaces.extend((*metadata.get("name").str() == *context.namespace).then(|| context.namespace.clone()));
    let parent = context.some_text(metadata.get("labels").label(PARENT));
    Body::Queue(Box::new(Queue {
        deserved: limits(object.path("spec.min"), context),
        used: amounts(object.path("status.used")),
        namespaces,
        ..Queue::new(System::Koordinator, parent, limits(object.path("spec.max"), context))
    }))
}
