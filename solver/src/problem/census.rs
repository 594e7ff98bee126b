//! The one pass over all pods. Later passes read its few stretches, not the pods.

use std::ops::Range;

use rayon::prelude::*;

use crate::forms::dims::usage_of;
use crate::model::{Cluster, PodId, ShapeId};

const PODS_PER_TASK: usize = 16_384;

/// Pending pods in a row that have one shape.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub(super) shape: ShapeId,
    first: u32,
    count: u32,
    /// It is one pod that is measured, nominated or being deleted, so its shape does not tell all.
    pub(super) is_special: bool,
}

impl Stretch {
    pub(super) fn pods(&self) -> Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }
}

#[derive(Default)]
pub(super) struct Census {
    pub(super) pending: Vec<Stretch>,
    pub(super) running: Vec<(PodId, u32)>,
    pub(super) has_usage: bool,
    /// Some pending pod says since when it has waited.
    pub(super) has_ages: bool,
}

impl Census {
    /// `None` if a pod names something that does not exist.
    pub(super) fn take(cluster: &Cluster) -> Option<Self> {
        let count = cluster.pods.len();
        let part =
            |task: usize| Self::of(cluster, task * PODS_PER_TASK..count.min((task + 1) * PODS_PER_TASK));
        let parts: Vec<Self> =
            (0..count.div_ceil(PODS_PER_TASK)).into_par_iter().map(part).collect::<Option<_>>()?;
        let mut all = Self {
            pending: Vec::with_capacity(parts.iter().map(|part| part.pending.len()).sum()),
            ..Self::default()
        };
        for part in parts {
            all.pending.extend(part.pending);
            all.running.extend(part.running);
            all.has_usage |= part.has_usage;
            all.has_ages |= part.has_ages;
        }
        Some(all)
    }

    fn of(cluster: &Cluster, pods: Range<usize>) -> Option<Self> {
        let (mut census, mut at) = (Self::default(), pods.start);
        while at < pods.end {
            let pod = Some(&cluster.pods[at]).filter(|pod| cluster.is_sound(pod))?;
            let is_measured = usage_of(cluster, PodId::new(at)).is_some();
            census.has_usage |= is_measured;
            let is_nominated = pod.details.as_ref().is_some_and(|details| details.nominated.is_some());
            let (shape, is_special, mut count) =
                (pod.shape, is_measured || is_nominated || pod.terminating, 1);
            if let Some(node) = pod.node {
                census.running.push((PodId::new(at), node.index() as u32));
            } else {
                let later = cluster.pods[at + 1..pods.end].iter().take_while(|_| !is_special);
                count += later
                    .take_while(|pod| {
                        pod.shape == shape && pod.node.is_none() && !pod.terminating && pod.details.is_none()
                    })
                    .inspect(|pod| census.has_ages |= pod.started.is_some())
                    .count();
                census.has_ages |= pod.started.is_some();
                census.pending.push(Stretch { shape, first: at as u32, count: count as u32, is_special });
            }
            at += count;
        }
        Some(census)
    }
}
