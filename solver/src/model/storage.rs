//! Persistent volumes, their claims, and what limits attaching them.

use super::{Labels, NodeId, NodeSelector, Selector, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Storage {
    pub claims: Vec<Claim>,
    pub volumes: Vec<PersistentVolume>,
    pub classes: Vec<StorageClass>,
    pub capacities: Vec<StorageCapacity>,
    /// The CSI drivers that publish their capacity.
    pub capacity_drivers: Vec<Text>,
    /// How many volumes a node can attach through a driver.
    pub attach_limits: Vec<(NodeId, Text, u32)>,
    pub attachments: Vec<Attachment>,
}

/// A volume of a pod that bears on placement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PodVolume {
    /// A claim in the pod's namespace, by name.
    Claim(Text),
    /// A generic ephemeral volume of an existing pod: its claim is `<pod>-<this name>`.
    Ephemeral(Text),
    /// A claim that will be made for each pod.
    NewClaim(ClaimRequest),
    Inline(InlineDisk),
}

/// An in-tree disk named in the pod itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct InlineDisk {
    /// The volume type and the disk's id; equal for the same disk.
    pub id: Text,
    /// Another pod on the node may use it too, if that one's use is also shareable.
    pub shareable: bool,
    /// The CSI driver that attaches it, for types that have migrated to one.
    pub driver: Option<Text>,
    /// Its handle under that driver.
    pub handle: Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AccessModes {
    pub read_write_once: bool,
    pub read_only_many: bool,
    pub read_write_many: bool,
    pub read_write_once_pod: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClaimRequest {
    /// Empty for no class.
    pub class: Text,
    pub bytes: u64,
    pub modes: AccessModes,
    pub block: bool,
    pub selector: Selector,
    pub attributes_class: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub namespace: Text,
    pub name: Text,
    pub uid: Option<Text>,
    pub request: ClaimRequest,
    pub volume_name: Option<Text>,
    /// It carries `pv.kubernetes.io/bind-completed`.
    pub bind_completed: bool,
    /// It is yet to be created, together with the pods of manifests.
    pub is_new: bool,
    /// Its volume attaches to one node at a time.
    pub attaches_once: bool,
    pub lost: bool,
    pub terminating: bool,
    /// `volume.kubernetes.io/selected-node`.
    pub selected_node: Option<Text>,
    /// The uid of its controller.
    pub owner_uid: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PersistentVolume {
    pub name: Text,
    pub labels: Labels,
    pub class: Text,
    pub bytes: u64,
    pub modes: AccessModes,
    pub block: bool,
    pub attributes_class: Text,
    pub node_affinity: Option<NodeSelector>,
    /// The namespace, name and uid in `claimRef`.
    pub claim: Option<(Text, Text, Option<Text>)>,
    /// Its phase is Available.
    pub available: bool,
    pub terminating: bool,
    /// The CSI driver and volume handle, for migrated in-tree types too.
    pub csi: Option<(Text, Text)>,
    /// It is of an in-tree type that has migrated to CSI.
    pub migrated: bool,
    /// It is a `local` or `hostPath` volume.
    pub node_local: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageClass {
    pub name: Text,
    pub provisioner: Text,
    pub waits_for_first_consumer: bool,
    /// One must match; empty for anywhere.
    pub allowed_topologies: Vec<Selector>,
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageCapacity {
    pub class: Text,
    pub nodes: Selector,
    /// `maximumVolumeSize`, or else `capacity`.
    pub largest_volume: u64,
}

/// A VolumeAttachment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub node: NodeId,
    pub driver: Text,
    pub volume_name: Text,
}
