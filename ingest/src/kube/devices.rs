//! Dynamic resource allocation, in versions v1beta1 to v1.

use std::borrow::Cow;

use stowage_solver::model::{
    Attribute, Device, DeviceAlternative, DeviceCapacity, DeviceClaim, DeviceConstraint, DeviceId,
    DeviceRequest, DeviceRequirements, Effect, SharePolicy, Taint, Text,
};

use super::{Body, Context};
use crate::json::{Keep, Value, keep};
use crate::quantity::Millis;

/// Without `config`, which holds drivers' own parameters.
const SPEC: Keep = keep! { devices { requests, constraints } };
pub(super) const TEMPLATE: Keep = keep! { spec { spec: SPEC } };
pub(super) const CLAIM: Keep = keep! {
    metadata { deletionTimestamp, ownerReferences { uid, controller } },
    spec: SPEC,
    status {
        reservedFor { uid },
        allocation { nodeSelector, devices { results { driver, pool, device, adminAccess, shareID, consumedCapacity } } },
    },
};
pub(super) const CLASS: Keep =
    keep! { metadata { creationTimestamp }, spec { selectors, extendedResourceName } };
pub(super) const TAINT_RULE: Keep =
    keep! { spec { deviceSelector { driver, pool, device }, taint { key, value, effect } } };

/// A set's name, a counter's name in it, and an amount.
pub(crate) type Counter = (Text, Text, Millis);

pub(crate) struct Slice {
    pub(crate) driver: Text,
    pub(crate) pool: Text,
    pub(crate) generation: i64,
    pub(crate) slices_in_pool: u32,
    /// The positions of their counters are not set yet.
    pub(crate) devices: Vec<Device>,
    /// What the pool's devices draw on.
    pub(crate) counters: Vec<Counter>,
    /// By the device's position.
    pub(crate) consumed: Vec<(usize, Counter)>,
}

pub(crate) struct Class {
    pub(crate) selectors: Vec<Text>,
    /// The extended resource that its devices provide, and when the class was made.
    pub(crate) resource: Option<(Text, Option<u32>)>,
}

pub(crate) struct TaintRule {
    /// Empty parts match any device. `None` matches none.
    pub(crate) devices: Option<DeviceId>,
    pub(crate) taint: Option<Taint>,
}

pub(crate) struct ClaimInfo {
    /// Without its namespace and name.
    pub(crate) claim: DeviceClaim,
    /// A field that restricts allocation and is not modelled.
    pub(crate) unmodelled: Option<&'static str>,
    pub(crate) owner_uid: Option<Text>,
    /// The devices that it holds a share of, each with what that takes of its capacities.
    pub(crate) shares: Vec<(DeviceId, Vec<(Text, Millis)>)>,
}

pub(super) fn slice(object: Value, context: &mut Context) -> Body {
    let spec = object.get("spec");
    let (driver, pool) = (context.text(spec.get("driver")), context.text(spec.path("pool.name")));
    let mut consumed = Vec::new();
    let read = |(at, listed): (usize, Value)| {
        let device = listed.get("basic").or(listed);
        let place = if spec.get("perDeviceNodeSelection").is_true() { device } else { spec };
        let shared = device.get("allowMultipleAllocations").is_true();
        consumed.extend(
            counters(device.get("consumesCounters"), "counterSet", context).into_iter().map(|it| (at, it)),
        );
        let attributes = device.get("attributes").entries();
        let capacity = device.get("capacity").entries();
        Device {
            id: DeviceId {
                driver: driver.clone(),
                pool: pool.clone(),
                name: context.text(listed.get("name")),
            },
            node_name: context.some_text(place.get("nodeName")),
            nodes: context.node_selector(place.get("nodeSelector")),
            attributes: attributes
                .filter_map(|(name, value)| Some((context.intern(&name), attribute(value, context)?)))
                .collect(),
            capacity: capacity.map(|(name, size)| read_capacity(&name, size, shared, context)).collect(),
            taints: device.get("taints").items().filter_map(|taint| hard_taint(taint, context)).collect(),
            shared,
            ..Device::default()
        }
    };
    let devices = spec.get("devices").items().enumerate().map(read).collect();
    let counters = counters(spec.get("sharedCounters"), "name", context);
    let generation = spec.path("pool.generation").int().unwrap_or(0);
    let slices_in_pool = spec.path("pool.resourceSliceCount").count().unwrap_or(1);
    Body::DeviceSlice(Box::new(Slice {
        driver,
        pool,
        generation,
        slices_in_pool,
        devices,
        counters,
        consumed,
    }))
}

fn counters(sets: Value, name: &str, context: &mut Context) -> Vec<Counter> {
    let mut counters = Vec::new();
    for set in sets.items() {
        let set_name = context.text(set.get(name));
        let amounts = amounts(set.get("counters"), context).into_iter();
        counters.extend(amounts.map(|(counter, amount)| (set_name.clone(), counter, amount)));
    }
    counters
}

fn amounts(mapping: Value, context: &mut Context) -> Vec<(Text, Millis)> {
    let read = |(name, size): (Cow<str>, Value)| {
        Some((context.intern(&name), size.peek("value").or(size).millis()?))
    };
    mapping.entries().filter_map(read).collect()
}

fn read_capacity(name: &str, size: Value, shared: bool, context: &mut Context) -> DeviceCapacity {
    let quantity = size.peek("value").or(size);
    let amount = quantity.millis().unwrap_or(0);
    let shares = shared.then(|| {
        let policy = size.peek("requestPolicy");
        let [least, step, most] =
            ["min", "step", "max"].map(|key| policy.get("validRange").get(key).millis());
        Box::new(SharePolicy {
            default: policy.get("default").millis().unwrap_or(amount),
            values: policy.get("validValues").items().filter_map(Value::millis).collect(),
            least: least.unwrap_or(0),
            step: step.unwrap_or(0),
            most,
            ..SharePolicy::default()
        })
    });
    DeviceCapacity { name: context.intern(name), quantity: context.text(quantity), amount, shares }
}

/// Any other effect only informs.
fn hard_taint(taint: Value, context: &mut Context) -> Option<Taint> {
    let effect = match &*taint.get("effect").str() {
        "NoSchedule" => Effect::NoSchedule,
        "NoExecute" => Effect::NoExecute,
        _ => return None,
    };
    Some(Taint::new(context.text(taint.get("key")), context.text(taint.get("value")), effect))
}

fn id(holder: Value, context: &mut Context) -> DeviceId {
    let [driver, pool, name] = ["driver", "pool", "device"].map(|key| context.text(holder.get(key)));
    DeviceId { driver, pool, name }
}

pub(super) fn taint_rule(object: Value, context: &mut Context) -> Body {
    Body::DeviceTaintRule(Box::new(TaintRule {
        devices: object.path("spec.deviceSelector").if_set().map(|selector| id(selector, context)),
        taint: hard_taint(object.path("spec.taint"), context),
    }))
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
    let resource = context.some_text(object.path("spec.extendedResourceName"));
    Body::DeviceClass(Box::new(Class {
        selectors: expressions(object.get("spec"), context),
        resource: resource.map(|name| (name, object.path("metadata.creationTimestamp").time())),
    }))
}

pub(super) fn template(object: Value, context: &mut Context) -> Body {
    Body::DeviceClaimTemplate(Box::new(unallocated(object.path("spec.spec"), context)))
}

pub(super) fn claim(object: Value, context: &mut Context) -> Body {
    let ClaimInfo { mut claim, mut unmodelled, .. } = unallocated(object.get("spec"), context);
    let mut shares = Vec::new();
    claim.terminating = object.path("metadata.deletionTimestamp").is_set();
    claim.reserved_for =
        object.path("status.reservedFor").items().map(|user| context.text(user.get("uid"))).collect();
    if let Some(allocation) = object.path("status.allocation").if_set() {
        let held =
            allocation.path("devices.results").items().filter(|result| !result.get("adminAccess").is_true());
        claim.allocation = Some(held.clone().map(|result| id(result, context)).collect());
        for result in held.filter(|result| result.get("shareID").or(result.get("consumedCapacity")).is_set())
        {
            shares.push((id(result, context), amounts(result.get("consumedCapacity"), context)));
        }
        claim.allocated_nodes = context.node_selector(allocation.get("nodeSelector"));
        unmodelled = None;
    }
    let owner_uid = context.controller_uid(object.get("metadata"));
    Body::DeviceClaim(Box::new(ClaimInfo { claim, unmodelled, owner_uid, shares }))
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
        let alternatives =
            choices.into_iter().map(|(choice, named)| alternative(choice, named, context)).collect();
        requests.push(DeviceRequest { name: context.text(request.get("name")), alternatives });
    }
    for constraint in spec.path("devices.constraints").items() {
        let distinct = constraint.get("distinctAttribute");
        match context.some_text(distinct.or(constraint.get("matchAttribute"))) {
            Some(attribute) => {
                let requests = context.texts(constraint.get("requests"));
                constraints.push(DeviceConstraint { requests, attribute, distinct: distinct.is_set() });
            }
            None => unmodelled = Some("constraints"),
        }
    }
    let requirements = DeviceRequirements { requests, constraints, ..DeviceRequirements::default() };
    ClaimInfo {
        claim: DeviceClaim { requirements, ..DeviceClaim::default() },
        unmodelled,
        owner_uid: None,
        shares: Vec::new(),
    }
}

fn alternative(choice: Value, named: bool, context: &mut Context) -> DeviceAlternative {
    let takes_all =
        choice.get("allocationMode").one_of(&[("ExactCount", false), ("All", true)]) == Some(true);
    DeviceAlternative {
        name: if named { context.text(choice.get("name")) } else { Text::default() },
        class: context.text(choice.get("deviceClassName")),
        selectors: expressions(choice, context),
        count: (!takes_all).then(|| choice.get("count").count().unwrap_or(1).max(1)),
        admin_access: choice.get("adminAccess").is_true(),
        tolerations: context.tolerations(choice.get("tolerations")),
        capacity: amounts(choice.path("capacity.requests"), context),
    }
}
