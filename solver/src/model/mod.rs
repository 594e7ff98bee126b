//! What placement needs to know of a cluster, free of any wire format.
//!
//! Pods are stored in layers so that a large cluster stays small: a [`Pod`] is little more than a
//! name, a [`Shape`] adds requests, a [`Template`] adds labels and an owner, and a [`PodSpec`]
//! holds the rules. Equal layers should be shared; the answer is the same if they are not.

mod amounts;
mod cards;
mod cluster;
mod devices;
mod gang;
mod handover;
mod ids;
mod labels;
mod node;
mod pod;
mod quota;
mod sequel;
mod spec;
mod storage;
mod text;
mod twins;

pub use amounts::Amounts;
pub use cards::{Card, CardRequest, CardShare, CardUse};
pub use cluster::{Cluster, DisruptionBudget, Rejection, Warning};
pub use devices::{
    Attribute, Device, DeviceAlternative, DeviceCapacity, DeviceClaim, DeviceClass, DeviceConstraint,
    DeviceId, DeviceRequest, DeviceRequirements, Devices, PodDeviceClaim, SharePolicy,
};
pub use gang::{Gang, Membership, Role, Topology};
pub use handover::Handover;
pub use ids::{NodeId, PodId, ShapeId, TemplateId};
pub use labels::{Labels, NodeSelector, NodeSelectorTerm, Operator, Requirement, Selector};
pub use node::{Disk, Effect, Health, Image, Node, NodePool, Taint};
pub use pod::{Charge, Origin, Owner, OwnerKind, Pod, PodDetails, Shape, Template, Workload};
pub use quota::{Flavors, Quota};
pub use sequel::{Sequel, SequelKind, Turn};
pub use spec::{AffinityTerm, HostPort, NodeLimit, PodSpec, Preferences, Spread, Toleration};
pub use storage::{
    AccessModes, Attachment, Claim, ClaimRequest, InlineDisk, PersistentVolume, PodVolume, Storage,
    StorageCapacity, StorageClass,
};
pub use text::Text;
pub use twins::Likeness;
