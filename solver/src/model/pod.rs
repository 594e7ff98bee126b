//! Pods, and the layers that they share.

use std::sync::Arc;

use super::{Amounts, CardUse, Labels, Membership, NodeId, PodSpec, PodVolume, ShapeId, TemplateId, Text};

/// A pod that is pending or holds a node. Finished pods are not part of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: Text,
    pub uid: Option<Text>,
    pub shape: ShapeId,
    /// `None` while pending.
    pub node: Option<NodeId>,
    pub terminating: bool,
    /// It holds a node, and its status says that it is not ready.
    pub unready: bool,
    /// When it started, or else was created, in Unix seconds.
    pub started: Option<u32>,
    pub details: Option<Box<PodDetails>>,
}

impl Pod {
    pub fn new(name: impl Into<Text>, shape: ShapeId) -> Self {
        Self { name: name.into(), shape, ..Self::default() }
    }
}

/// What few pods have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodDetails {
    /// Measured CPU, memory and ephemeral storage use. For a pending pod, what is expected.
    pub usage: Option<Amounts>,
    /// Every card that a running pod holds on a node with cards.
    pub cards: Vec<CardUse>,
    /// The node on which a scheduler has made room for a pending pod.
    pub nominated: Option<NodeId>,
}

/// A template with its size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub template: TemplateId,
    /// As the kubelet counts them. The pod's one slot is implied, and `pods` here is not read.
    pub requests: Amounts,
    /// What placing a pending pod takes from quotas.
    pub charges: Vec<Charge>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Charge {
    /// A position in the cluster's quotas.
    pub quota: u32,
    pub amount: u64,
}

/// Who a pod is, apart from its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template {
    pub namespace: Text,
    pub labels: Labels,
    pub owner: Option<Owner>,
    pub workload: Option<Workload>,
    /// Shared, within the namespace, by running pods that fail or restart together.
    pub restart_group: Option<Text>,
    /// Set for pods that a manifest would create and that do not exist yet.
    pub origin: Option<Origin>,
    pub gang: Option<Membership>,
    pub spec: Arc<PodSpec>,
}

impl Template {
    /// The claims that it names, each with its namespace.
    pub(crate) fn claims(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.spec.volumes.iter().filter_map(|volume| match volume {
            PodVolume::Claim(name) => Some((&self.namespace, name)),
            _ => None,
        })
    }

    /// DaemonSet and mirror pods come with the node, so they do not make it count as used.
    pub fn belongs_to_node(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| matches!(owner.kind, OwnerKind::DaemonSet | OwnerKind::Node))
    }
}

/// The controller of a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: OwnerKind,
    pub name: Text,
}

impl Owner {
    pub fn new(kind: OwnerKind, name: impl Into<Text>) -> Self {
        Self { kind, name: name.into() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OwnerKind {
    /// A controller that is known to replace a pod by its like, without loss.
    ReplicaSet,
    /// A controller that is known to bring a pod back under its name, with its volumes.
    StatefulSet,
    DaemonSet,
    /// A Job, or any controller whose pods run to completion.
    Job,
    /// The owner of a mirror pod.
    Node,
    /// Nothing is known of what losing a pod costs.
    #[default]
    Other,
}

/// The top controller of a pod, such as the Deployment behind its ReplicaSet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Workload {
    pub kind: Text,
    pub name: Text,
}

/// The workload that a pod was expanded from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub kind: Text,
    pub name: Text,
    pub role: Option<Text>,
}
