//! Nodes.

use super::{Amounts, Card, Labels, Selector, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: Text,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    /// It is being deleted, or an autoscaler has marked it for removal.
    pub leaving: bool,
    /// A node without `pods` slots takes no pod.
    pub allocatable: Amounts,
    /// Taken by pods that the input only gives as a total.
    pub occupied: Amounts,
    /// GPUs that are tracked one by one. Empty where they are only counted.
    pub cards: Vec<Card>,
    /// The extended resources in `allocatable` that DRA devices provide.
    pub device_resources: Vec<Text>,
    /// Its device plugin gives out even a whole card only as its own scheduler says, as HAMi's does.
    pub hands_out_cards: bool,
    pub health: Health,
    /// Measured CPU and memory use of the whole node, on the scale of `allocatable`.
    pub usage: Option<Box<Amounts>>,
    /// Measured disk space.
    pub disk: Option<Box<Disk>>,
    pub images: Vec<Image>,
    /// The runtime lists compressed image sizes, as containerd does.
    pub images_compressed: bool,
    /// The price of using the node, in millionths of any one currency.
    pub price: Option<u64>,
    /// The annotation that forbids moving pods off the node.
    pub opt_out: Option<Text>,
}

impl Node {
    pub const ZONE: &str = "topology.kubernetes.io/zone";
    /// The label that names a node's zone, and the one that older clusters have in its place.
    pub const ZONES: [&str; 2] = [Self::ZONE, "failure-domain.beta.kubernetes.io/zone"];

    pub fn new(name: impl Into<Text>, allocatable: impl Into<Amounts>) -> Self {
        Self { name: name.into(), allocatable: allocatable.into(), ..Self::default() }
    }

    pub fn zone(&self) -> Option<&Text> {
        Self::ZONES.iter().find_map(|label| self.labels.get(label))
    }
}

/// A Karpenter NodePool: what its new nodes must be, what they get, and how far it may grow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodePool {
    pub name: Text,
    pub requirements: Selector,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// By resource, or [`NodePool::NODES`], the most that all its nodes may have.
    pub limits: Vec<(Text, u64)>,
}

impl NodePool {
    /// The label by which a node names its pool.
    pub const LABEL: &str = "karpenter.sh/nodepool";
    pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
    pub const NODES: &str = "nodes";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Effect {
    #[default]
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Effect,
}

impl Taint {
    pub fn new(key: impl Into<Text>, value: impl Into<Text>, effect: Effect) -> Self {
        Self { key: key.into(), value: value.into(), effect }
    }
}

/// The worst of a node's conditions. A node that reports none is ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Health {
    #[default]
    Ready,
    NotReady,
    MemoryPressure,
    DiskPressure,
    PidPressure,
}

/// Bytes as the kubelet measured them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Disk {
    pub capacity: u64,
    pub available: u64,
    /// The kubelet evicts when less than this is available.
    pub eviction_threshold: u64,
    /// Set when images live on a filesystem of their own.
    pub images: Option<Box<Disk>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Image {
    /// In the form of [`Image::full_name`].
    pub names: Vec<Text>,
    pub bytes: u64,
}

impl Image {
    /// A reference with the registry and tag that a runtime would assume.
    pub fn full_name(reference: &str) -> String {
        let registry = match reference.split_once('/') {
            None => "docker.io/library/",
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => "",
            Some(_) => "docker.io/",
        };
        let (path, digest) = reference.split_once('@').map_or((reference, None), |(p, d)| (p, Some(d)));
        let tag_at = path.rfind(':').filter(|&at| !path[at..].contains('/'));
        let full = match (digest, tag_at) {
            // A digest decides alone, and nodes list it without the tag.
            (Some(digest), _) => format!("{registry}{}@{digest}", &path[..tag_at.unwrap_or(path.len())]),
            (None, Some(_)) => format!("{registry}{path}"),
            (None, None) => format!("{registry}{path}:latest"),
        };
        match full.strip_prefix("docker.io/") {
            Some(short) if !short.contains('/') => format!("docker.io/library/{short}"),
            _ => full,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn image_names_gain_what_the_runtime_assumes() {
        for (short, full) in [
            ("nginx", "docker.io/library/nginx:latest"),
            ("docker.io/nginx:1", "docker.io/library/nginx:1"),
            ("team/app:2", "docker.io/team/app:2"),
            ("localhost:5000/app", "localhost:5000/app:latest"),
            ("example.com/app:2@sha256:ab", "example.com/app@sha256:ab"),
        ] {
            assert_eq!(Image::full_name(short), full);
            assert_eq!(Image::full_name(full), full);
        }
    }
}
