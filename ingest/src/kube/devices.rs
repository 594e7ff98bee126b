//! Dynamic resource allocation, in versions v1beta1 to v1.

use stowage_solver::model::{
    Attribute, Device, DeviceAlternative, DeviceClaim, DeviceConstraint, DeviceId, DeviceRequest,
    DeviceRequirements, Text,
};

use super::{Body, Context, model};
use crate::json::{Keep, Value, keep};

/// Without `config`, which holds drivers' own parameters.
const SPEC: Keep = keep! { devices { requests, constraints } };
pub(super) const TEMPLATE: Keep = keep! { spec { spec: SPEC } };
pub(super) const CLAIM: Keep = keep! {
    metadata { deletionTimestamp, ownerReferences { uid, controller } },
    spec: SPEC,
    status { reservedFor { uid }, allocation { nodeSelector, devices { results { driver, pool, device, adminAccess } } } },
};

pub(crate) struct Slice {
    pub(crate) driver: Text,
    pub(crate) pool: Text,
    pub(crate) generation: i64,
    pub(crate) slices_in_pool: u32,
    pub(crate) devices: Vec<Device>,
}

pub(crate) struct ClaimInfo {
    /// Without its namespace and name.
    pub(crate) claim: DeviceClaim,
    /// A field that restricts allocation and is not modelled.
    pub(crate) unmodelled: Option<&'static str>,
    pub(crate) owner_uid: Option<Text>,
}

pub(super) fn slice(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let (driver, pool) = (context.text(spec.get("driver")), context.text(spec.path("pool.name")));
    let read = |listed: Value| {
        let device = listed.get("basic").or(listed);
        let place = if spec.get("perDeviceNodeSelection").is_true() { device } else { spec };
        let is_hard = |taint: Value| matches!(&*taint.get("effect").str(), "NoSchedule" | "NoExecute");
        let attributes = device.get("attributes").entries();
        let capacity = device.get("capacity").entries();
        model!(Device {
            id: model!(DeviceId {
                driver: driver.clone(),
                pool: pool.clone(),
                name: context.text(listed.get("name"))
            }),
            node_name: context.some_text(place.get("nodeName")),
            nodes: context.node_selector(place.get("nodeSelector")),
            attributes: attributes
                .filter_map(|(name, value)| Some((context.intern(&name), attribute(value, context)?)))
                .collect(),
            capacity: capacity
                .map(|(name, size)| (context.intern(&name), context.text(size.peek("value").or(size))))
                .collect(),
            unusable: device.get("taints").items().any(is_hard)
                || device.get("consumesCounters").items().next().is_some(),
        })
    };
    let devices = spec.get("devices").items().map(read).collect();
    let generation = spec.path("pool.generation").int().unwrap_or(0);
    let slices_in_pool = spec.path("pool.resourceSliceCount").count().unwrap_or(1);
    Body::DeviceSlice(Box::new(Slice { driver, pool, generation, slices_in_pool, devices }))
}

fn attribute(value: Value, context: &mut Context) -> Option<Attribute> {
    let mut text = |key| value.get(key).if_set().map(|text| context.text(text));
    (text("string").map(Attribute::String).or_else(|| text("version").map(Attribute::Version)))
        .or_else(|| value.get("int").int().map(Attribute::Int))
        .or_else(|| value.get("bool").boolean().map(Attribute::Bool))
}

fn expressions(holder: Value, context: &mut Context) -> Vec<Text> {
    holder.get("selectors").items().map(|selector| context.text(selector.path("cel.expression"))).collect()
}

pub(super) fn class(object: Value, context: &mut Context) -> Body {
    Body::DeviceClass(expressions(object.get("spec"), context))
}

pub(super) fn template(object: Value, context: &mut Context) -> Body {
    Body::DeviceClaimTemplate(Box::new(unallocated(object.path("spec.spec"), context)))
}

pub(super) fn claim(object: Value, context: &mut Context) -> Body {
    let ClaimInfo { mut claim, mut unmodelled, .. } = unallocated(object.get("spec"), context);
    claim.terminating = object.path("metadata.deletionTimestamp").is_set();
    claim.reserved_for =
        object.path("status.reservedFor").items().map(|user| context.text(user.get("uid"))).collect();
    if let Some(allocation) = object.path("status.allocation").if_set() {
        let held =
            allocation.path("devices.results").items().filter(|result| !result.get("adminAccess").is_true());
        let id = |result: Value| {
            let [driver, pool, name] = ["driver", "pool", "device"].map(|key| context.text(result.get(key)));
            model!(DeviceId { driver, pool, name })
        };
        claim.allocation = Some(held.map(id).collect());
        claim.allocated_nodes = context.node_selector(allocation.get("nodeSelector"));
        unmodelled = None;
    }
    let owner_uid = context.controller_uid(object.get("metadata"));
    Body::DeviceClaim(Box::new(ClaimInfo { claim, unmodelled, owner_uid }))
}

fn unallocated(spec: Value, context: &mut Context) -> ClaimInfo {
    let mut unmodelled = None;
    let (mut requests, mut constraints) = (Vec::new(), Vec::new());
    for request in spec.path("devices.requests").items() {
        let mut choices: Vec<_> =
            request.get("firstAvailable").items().map(|choice| (choice, true)).collect();
        if choices.is_empty() {
            choices.push((request.get("exactly").or(request), false));
        }
        if choices.iter().any(|(choice, _)| choice.get("capacity").is_set()) {
            unmodelled = Some("capacity");
        }
        let alternatives =
            choices.into_iter().map(|(choice, named)| alternative(choice, named, context)).collect();
        requests.push(model!(DeviceRequest { name: context.text(request.get("name")), alternatives }));
    }
    for constraint in spec.path("devices.constraints").items() {
        match context.some_text(constraint.get("matchAttribute")) {
            Some(attribute) => {
                constraints.push(model!(DeviceConstraint {
                    requests: context.texts(constraint.get("requests")),
                    attribute
                }));
            }
            None => unmodelled = Some("distinctAttribute"),
        }
    }
    let requirements = model!(DeviceRequirements { requests, constraints });
    ClaimInfo { claim: model!(DeviceClaim { requirements }), unmodelled, owner_uid: None }
}

fn alternative(choice: Value, named: bool, context: &mut Context) -> DeviceAlternative {
    let takes_all =
        choice.get("allocationMode").one_of(&[("ExactCount", false), ("All", true)]) == Some(true);
    model!(DeviceAlternative {
        name: if named { context.text(choice.get("name")) } else { Text::default() },
        class: context.text(choice.get("deviceClassName")),
        selectors: expressions(choice, context),
        count: (!takes_all).then(|| choice.get("count").count().unwrap_or(1).max(1)),
        admin_access: choice.get("adminAccess").is_true(),
    })
}
