//! Dynamic resource allocation (DRA): devices, their classes, and claims for them.

use super::{NodeSelector, Taint, Text, Toleration};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Devices {
    /// The devices of each pool's newest generation, in the order in which the scheduler tries them.
    pub devices: Vec<Device>,
    pub classes: Vec<DeviceClass>,
    pub claims: Vec<DeviceClaim>,
    /// What allocated claims leave of each amount that devices or their sharers draw on, in thousandths.
    pub counters: Vec<u128>,
}

impl Devices {
    /// Frees the claims that only this pod, by its uid, has reserved.
    pub fn release(&mut self, pod: &str) {
        for claim in self.claims.iter_mut().filter(|claim| claim.reserved_for.iter().any(|uid| **uid == *pod))
        {
            claim.reserved_for.retain(|uid| **uid != *pod);
            if claim.reserved_for.is_empty() {
                (claim.allocation, claim.allocated_nodes) = (None, None);
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceId {
    pub driver: Text,
    pub pool: Text,
    pub name: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    pub id: DeviceId,
    /// The one node that reaches it.
    pub node_name: Option<Text>,
    /// The nodes that reach it. With neither this nor a name, all do.
    pub nodes: Option<NodeSelector>,
    /// Some of the pool's slices are missing.
    pub pool_incomplete: bool,
    /// By name as written: one without a domain belongs to the driver's.
    pub attributes: Vec<(Text, Attribute)>,
    pub capacity: Vec<DeviceCapacity>,
    /// Those that keep claims off, its own and those of DeviceTaintRules.
    pub taints: Vec<Taint>,
    /// Counters, each with what the device takes of it while it is in use.
    pub consumes: Vec<(u32, u128)>,
    /// Any number of claims may have it, while its capacities last.
    pub shared: bool,
}

/// Amounts are in thousandths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceCapacity {
    /// As written, like the quantity.
    pub name: Text,
    pub quantity: Text,
    pub amount: u128,
    /// Set on a shared device.
    pub shares: Option<Box<SharePolicy>>,
}

/// How a capacity is handed out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SharePolicy {
    pub counter: u32,
    /// What a request takes that names no amount.
    pub default: u128,
    /// If there are any, a request is raised to the next of them.
    pub values: Vec<u128>,
    /// Otherwise it is raised to `least` and a whole number of steps. A step of zero allows any amount.
    pub least: u128,
    pub step: u128,
    pub most: Option<u128>,
}

impl SharePolicy {
    /// `None` if the policy allows nothing as large.
    pub(crate) fn grant(&self, asked: Option<u128>) -> Option<u128> {
        let Some(asked) = asked else { return Some(self.default) };
        if !self.values.is_empty() {
            return self.values.iter().copied().filter(|&value| value >= asked).min();
        }
        let above = asked.saturating_sub(self.least).checked_next_multiple_of(self.step.max(1))?;
        self.least.checked_add(above).filter(|&granted| self.most.is_none_or(|most| granted <= most))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Int(i64),
    Bool(bool),
    String(Text),
    Version(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceClass {
    pub name: Text,
    /// CEL expressions.
    pub selectors: Vec<Text>,
}

/// An entry of a pod's `resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PodDeviceClaim {
    /// A claim in the pod's namespace, by name.
    Claim(Text),
    /// A claim that will be made from a template for each pod.
    NewClaim(DeviceRequirements),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceClaim {
    pub namespace: Text,
    pub name: Text,
    pub requirements: DeviceRequirements,
    /// The devices that it holds, once allocated; admin access holds none.
    pub allocation: Option<Vec<DeviceId>>,
    /// Where the allocation can be used; `None` for anywhere.
    pub allocated_nodes: Option<NodeSelector>,
    /// The uids in `status.reservedFor`.
    pub reserved_for: Vec<Text>,
    pub terminating: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceRequirements {
    pub requests: Vec<DeviceRequest>,
    pub constraints: Vec<DeviceConstraint>,
    /// The extended resource that this stands for. It is needed only on the nodes that list it in
    /// [`Node::device_resources`](super::Node::device_resources); on the others a device plugin serves the pod.
    pub for_resource: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceRequest {
    pub name: Text,
    /// One for `exactly`, several for `firstAvailable`.
    pub alternatives: Vec<DeviceAlternative>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceAlternative {
    /// The subrequest's name; empty for `exactly`.
    pub name: Text,
    pub class: Text,
    /// CEL expressions.
    pub selectors: Vec<Text>,
    /// `None` for `allocationMode: All`.
    pub count: Option<u32>,
    pub admin_access: bool,
    pub tolerations: Vec<Toleration>,
    /// Thousandths of capacities, by name: the least that the device has, or the share of a shared one.
    pub capacity: Vec<(Text, u128)>,
}

/// The devices of some requests agree on an attribute, or all differ in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceConstraint {
    /// `request` or `request/subrequest`; empty for all.
    pub requests: Vec<Text>,
    pub attribute: Text,
    pub distinct: bool,
}
