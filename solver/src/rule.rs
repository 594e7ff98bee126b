//! The names of the hard rules.

/// A reason for a node to refuse a pod, in the order that they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    SchedulingGate,
    /// See [`PodSpec::blocked`](crate::model::PodSpec::blocked).
    Blocked,
    /// A scheduler has made room for it, and its victims are still leaving.
    Nominated,
    Quota,
    Cordon,
    Taint,
    /// The node selector or required node affinity.
    NodeAffinity,
    HostPort,
    Resources,
    /// Room on single GPU cards.
    Cards,
    /// A claim is missing, being deleted, lost, or waits for a volume.
    VolumeClaim,
    /// ReadWriteOncePod, or an inline disk in use.
    VolumeConflict,
    AttachLimit,
    /// A bound volume's node affinity or zone.
    VolumeAffinity,
    /// No volume can be bound or provisioned there.
    VolumeBinding,
    Spread,
    PodAffinity,
    PodAntiAffinity,
    NodeLimit,
    Devices,
    GangMinimum,
    GangTopology,
    /// Guard: the node is not ready, or is under pressure.
    NodeHealth,
    /// Guard: the node's kubelet has lately rejected the pod's twins.
    Rejected,
    /// Guard: its volume attaches to one node, and other pods use it elsewhere.
    MultiAttach,
    /// Guard: measured use leaves too little.
    RealUse,
    /// Guard: the reserve of [`Guards::min_free`](crate::Guards::min_free).
    MinFree,
    /// Guard: images and ephemeral storage against free disk.
    Disk,
    /// Guard: a memory limit too low to start, under [`Guards::strict`](crate::Guards::strict).
    MemoryLimit,
}
