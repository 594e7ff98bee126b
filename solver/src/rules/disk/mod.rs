//! The guard that keeps images and ephemeral storage from filling a node's disk.

mod sizes;

use std::sync::Arc;

pub(crate) use self::sizes::{Bytes, Sizes};
use super::counts::Counter;
use crate::Guards;
use crate::model::{Amounts, Cluster, NodeId, PodId, ShapeId};

#[derive(Clone)]
pub(super) struct Disks<'a> {
    cluster: &'a Cluster,
    sizes: Arc<Sizes<'a>>,
    /// By shape: some pod of it could add to a disk.
    concerned: Arc<[bool]>,
    books: Books,
}

/// Only what the plan adds. A running pod that leaves frees nothing: its images stay, and its
/// files go at a time of the kubelet's choosing.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Books {
    added: Vec<Bytes>,
    pulls: Counter<(NodeId, u32)>,
}

impl<'a> Disks<'a> {
    /// `None` if no plan could fill a disk.
    pub(super) fn new(cluster: &'a Cluster, guards: &Guards) -> Option<Self> {
        let sizes = Sizes::new(cluster, guards)?;
        let mut concerned = vec![false; cluster.shapes.len()];
        let (mut most_scratch, mut most_images) = (0, 0);
        let mut all_images = rustc_hash::FxHashMap::default();
        for (at, pod) in cluster.pods.iter().enumerate() {
            let (scratch, images) =
                (sizes.scratch(PodId::new(at)), sizes.images(cluster[pod.shape].template));
            most_scratch = most_scratch.max(i128::from(scratch));
            if !concerned[pod.shape.index()] {
                concerned[pod.shape.index()] = scratch > 0 || !images.is_empty();
                most_images = most_images.max(images.iter().map(|it| i128::from(it.1)).sum());
                all_images.extend(images.iter().copied());
            }
        }
        let all_images: i128 = all_images.into_values().map(i128::from).sum();
        let could_fill = cluster.nodes.iter().zip(&sizes.rooms).any(|(node, room)| {
            let Some(room) = room else { return false };
            let slots = i128::from(node.allocatable.get(Amounts::PODS).min(cluster.pods.len() as u64));
            let mut most = [slots * most_scratch, 0];
            most[room.images_on] += all_images.min(slots.saturating_mul(most_images));
            most.into_iter().zip(room.free).any(|(most, free)| most > free.max(0))
        });
        let books = Books { added: vec![[0; 2]; cluster.nodes.len()], pulls: Counter::default() };
        could_fill.then(|| Self { cluster, sizes: Arc::new(sizes), concerned: concerned.into(), books })
    }

    #[inline]
    pub(super) fn concerns(&self, shape: ShapeId) -> bool {
        self.concerned[shape.index()]
    }

    /// The bytes that the pod would add to a filesystem that has too few, and the bytes it has.
    #[inline]
    pub(super) fn shortage(&self, pod: PodId, node: NodeId) -> Option<(u64, u64)> {
        let room =
            self.sizes.rooms[node.index()].as_ref().filter(|_| self.cluster[pod].node != Some(node))?;
        let added = self.books.added[node.index()];
        let short_with = |images: i128| {
            let mut asked = [i128::from(self.sizes.scratch(pod)), 0];
            asked[room.images_on] += images;
            let both = [0, 1].map(|at| (asked[at], (room.free[at] - added[at]).max(0)));
            both.into_iter().find(|(asked, free)| asked > free)
        };
        // Most nodes have room even if they hold none of the images, which spares the look-ups.
        let bytes = |(_, bytes): (u32, u64)| i128::from(bytes);
        short_with(self.sizes.images(self.cluster.shape_of(pod).template).iter().copied().map(bytes).sum())?;
        let missing =
            self.sizes.missing(pod, node).filter(|&(image, _)| self.books.pulls.get(&(node, image)) == 0);
        let clamp = |bytes: i128| u64::try_from(bytes).unwrap_or(u64::MAX);
        short_with(missing.map(bytes).sum()).map(|(asked, free)| (clamp(asked), clamp(free)))
    }

    pub(super) fn count(&mut self, pod: PodId, node: NodeId, arrives: bool) {
        let Some(room) = self.sizes.rooms[node.index()].filter(|_| self.cluster[pod].node != Some(node))
        else {
            return;
        };
        let (added, sign) = (&mut self.books.added[node.index()], if arrives { 1 } else { -1 });
        added[0] += sign * i128::from(self.sizes.scratch(pod));
        for (image, bytes) in self.sizes.missing(pod, node) {
            if self.books.pulls.change((node, image), arrives) {
                added[room.images_on] += sign * i128::from(bytes);
            }
        }
    }

    #[cfg(test)]
    pub(super) fn books(&self) -> &Books {
        &self.books
    }
}
