//! Dynamic resource allocation (DRA): devices, their classes, and claims for them.

use super::{NodeSelector, Text};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Devices {
    /// The devices of each pool's newest generation, in slice order.
    pub devices: Vec<Device>,
    pub classes: Vec<DeviceClass>,
    pub claims: Vec<DeviceClaim>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    pub driver: Text,
    pub pool: Text,
    pub name: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
    /// Names and quantities, both as written.
    pub capacity: Vec<(Text, Text)>,
    /// It has a hard taint or consumes shared counters, so it is never allocated.
    pub unusable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attribute {
    Int(i64),
    Bool(bool),
    String(Text),
    Version(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceClass {
    pub name: Text,
    /// CEL expressions.
    pub selectors: Vec<Text>,
}

/// An entry of a pod's `resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PodDeviceClaim {
    /// A claim in the pod's namespace, by name.
    Claim(Text),
    /// A claim that will be made from a template for each pod.
    NewClaim(DeviceRequirements),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct DeviceRequirements {
    pub requests: Vec<DeviceRequest>,
    pub constraints: Vec<DeviceConstraint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceRequest {
    pub name: Text,
    /// One for `exactly`, several for `firstAvailable`.
    pub alternatives: Vec<DeviceAlternative>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceAlternative {
    /// The subrequest's name; empty for `exactly`.
    pub name: Text,
    pub class: Text,
    /// CEL expressions.
    pub selectors: Vec<Text>,
    /// `None` for `allocationMode: All`.
    pub count: Option<u32>,
    pub admin_access: bool,
}

/// `matchAttribute`: the devices of some requests agree on an attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceConstraint {
    /// `request` or `request/subrequest`; empty for all.
    pub requests: Vec<Text>,
    pub attribute: Text,
}
