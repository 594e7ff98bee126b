//! What a plan adds to each node's disk.

use rustc_hash::FxHashSet;

use super::Violation;
use super::room::enough;
use crate::model::{Amounts, Cluster, NodeId, PodId};
use crate::rules::disk::{Bytes, Sizes};
use crate::{Guards, Rule};

pub(super) struct Disks<'a> {
    /// Its rooms shrink as pods arrive.
    sizes: Sizes,
    cluster: &'a Cluster,
    pulled: FxHashSet<(NodeId, u32)>,
}

impl<'a> Disks<'a> {
    pub(super) fn new(cluster: &'a Cluster, guards: &Guards) -> Option<Self> {
        Some(Self { sizes: Sizes::new(cluster, guards)?, cluster, pulled: FxHashSet::default() })
    }

    /// What the pod adds, if that fits.
    #[inline]
    pub(super) fn check(&self, pod: PodId, node: NodeId) -> Result<Bytes, Violation> {
        let Some(room) = &self.sizes.rooms[node.index()] else { return Ok([0; 2]) };
        let mut asked = [i128::from(Sizes::scratch(self.cluster, pod)), 0];
        for (image, bytes) in self.sizes.missing(self.cluster.shape_of(pod).template, node) {
            if !self.pulled.contains(&(node, image)) {
                asked[room.images_on] += i128::from(bytes);
            }
        }
        for (asked, free) in asked.into_iter().zip(room.free).filter(|&(asked, _)| asked > 0) {
            enough(Rule::Disk, Amounts::STORAGE, u64::try_from(asked).unwrap_or(u64::MAX), free)?;
        }
        Ok(asked)
    }

    #[inline]
    pub(super) fn add(&mut self, pod: PodId, node: NodeId, bytes: Bytes) {
        if let Some(room) = self.sizes.rooms[node.index()].as_mut().filter(|_| bytes != [0; 2]) {
            room.free = [room.free[0] - bytes[0], room.free[1] - bytes[1]];
            self.pulled.extend(
                self.sizes.missing(self.cluster.shape_of(pod).template, node).map(|(image, _)| (node, image)),
            );
        }
    }
}
