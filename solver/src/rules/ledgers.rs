//! The rules that follow single objects: volumes, DRA devices and images on disk.

use super::devices::Devices;
use super::disk::Disks;
use super::reach::shorter;
use super::volumes::Volumes;
use crate::model::{Cluster, NodeId, PodId, ShapeId, Text};
use crate::{Guards, Rule};

/// How the ledgers bear on a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Concern {
    None,
    /// Removing another pod never makes this one's place invalid.
    Unordered,
    /// What the pod gets depends on which such pods came before it.
    Ordered,
}

/// Starts with the running pods counted. `place` and `remove` are exact inverses.
#[derive(Clone)]
pub(crate) struct Ledgers<'a> {
    cluster: &'a Cluster,
    volumes: Option<Volumes<'a>>,
    devices: Option<Devices<'a>>,
    disks: Option<Disks<'a>>,
}

impl<'a> Ledgers<'a> {
    pub(crate) fn new(cluster: &'a Cluster, guards: &Guards) -> Self {
        let (volumes, devices) = (Volumes::new(cluster), Devices::new(cluster));
        Self { cluster, volumes, devices, disks: Disks::new(cluster, guards) }
    }

    #[inline]
    pub(crate) fn concern(&self, shape: ShapeId) -> Concern {
        let on_disk = self.disks.as_ref().is_some_and(|disks| disks.concerns(shape));
        let plain = if on_disk { Concern::Unordered } else { Concern::None };
        if self.volumes.is_none() && self.devices.is_none() {
            return plain;
        }
        let template = self.cluster[shape].template;
        let spec = &self.cluster[template].spec;
        if spec.volumes.is_empty() && spec.device_claims.is_empty() {
            plain
        } else if self.volumes.as_ref().is_some_and(|volumes| volumes.is_ordered(template))
            || self.devices.as_ref().is_some_and(|devices| devices.is_ordered(template))
        {
            Concern::Ordered
        } else {
            Concern::Unordered
        }
    }

    /// The first rule that keeps the pod off every node, whatever else is placed.
    pub(crate) fn veto(&self, pod: PodId) -> Option<Rule> {
        let volumes = self.volumes.as_ref().and_then(|volumes| volumes.broken_claim(pod));
        let devices = || self.devices.as_ref()?.broken_claim(pod);
        volumes.map(|_| Rule::VolumeClaim).or_else(|| devices().map(|_| Rule::Devices))
    }

    /// A superset of the nodes that could ever take the pod, if it is a short list.
    pub(crate) fn shortlist(&self, pod: PodId) -> Option<Vec<NodeId>> {
        let volumes = self.volumes.as_ref().and_then(|volumes| volumes.shortlist(pod));
        shorter(volumes, self.devices.as_ref().and_then(|devices| devices.shortlist(pod)))
    }

    #[inline]
    pub(crate) fn refusal(&self, pod: PodId, node: NodeId) -> Option<Rule> {
        if let Some((rule, _)) = self.volumes.as_ref().and_then(|volumes| volumes.refusal(pod, node)) {
            Some(rule)
        } else if self.devices.as_ref().is_some_and(|devices| devices.refuses(pod, node)) {
            Some(Rule::Devices)
        } else {
            self.disk_shortage(pod, node).map(|_| Rule::Disk)
        }
    }

    /// The claim, volume, driver or class that [`Self::refusal`] objects to, if it has a name.
    pub(crate) fn subject(&self, pod: PodId, node: NodeId) -> Option<Text> {
        let volumes = self.volumes.as_ref().and_then(|volumes| volumes.refusal(pod, node));
        volumes.map(|(_, name)| name.into()).or_else(|| self.devices.as_ref()?.broken_claim(pod).cloned())
    }

    /// The bytes asked and the bytes free, if the disk guard refuses.
    #[inline]
    pub(crate) fn disk_shortage(&self, pod: PodId, node: NodeId) -> Option<(u64, u64)> {
        self.disks.as_ref()?.shortage(pod, node)
    }

    pub(crate) fn place(&mut self, pod: PodId, node: NodeId) {
        self.count(pod, node, true);
    }

    pub(crate) fn remove(&mut self, pod: PodId, node: NodeId) {
        self.count(pod, node, false);
    }

    fn count(&mut self, pod: PodId, node: NodeId, arrives: bool) {
        self.volumes.iter_mut().for_each(|volumes| volumes.count(pod, node, arrives));
        self.devices.iter_mut().for_each(|devices| devices.count(pod, node, arrives));
        self.disks.iter_mut().for_each(|disks| disks.count(pod, node, arrives));
    }

    /// All that `place` and `remove` change.
    #[cfg(test)]
    pub(crate) fn books(&self) -> impl PartialEq + std::fmt::Debug {
        let volumes = self.volumes.as_ref().map(Volumes::books);
        (volumes, self.devices.as_ref().map(Devices::books), self.disks.as_ref().map(Disks::books))
    }
}
