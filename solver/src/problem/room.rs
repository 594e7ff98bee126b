//! What each node has, and what the running pods leave of it.

use crate::forms::Profile;
use crate::forms::cards::GAUGES;
use crate::forms::dims::{Dim, usage_of};
use crate::model::{Cluster, PodId};
use crate::tables::kernel::Columns;

pub(super) struct Room {
    pub(super) capacity: Columns,
    pub(super) free: Columns,
    /// Nodes overcommitted beyond 64 bits. Their true figure is lost, so nothing may be taken off them.
    pub(super) saturated: Vec<usize>,
}

impl Room {
    /// `counted` has, for each of the last dimensions, what every node has of it.
    pub(super) fn new<'p>(
        cluster: &Cluster,
        (dims, counted): (&[Dim], &[Vec<i64>]),
        holders: impl Iterator<Item = (PodId, u32)>,
        profile_of: impl Fn(PodId) -> &'p Profile,
        has_cards: bool,
    ) -> Self {
        let mut taken = vec![0u64; cluster.nodes.len() * dims.len()];
        for (pod, node) in holders {
            let (shape, usage) = (cluster.shape_of(pod), usage_of(cluster, pod));
            let taken = &mut taken[node as usize * dims.len()..];
            for (taken, dim) in taken.iter_mut().zip(dims) {
                *taken = taken.saturating_add(dim.demand(cluster, shape, usage) as u64);
            }
            if !counted.is_empty() {
                profile_of(pod)
                    .takes
                    .iter()
                    .for_each(|&(dim, amount)| taken[dim as usize] += u64::from(amount));
            }
        }
        let offer = |node: usize, dim: usize| match dim.checked_sub(dims.len() - counted.len()) {
            Some(at) => counted[at][node],
            None => dims[dim].capacity(&cluster.nodes[node]),
        };
        let sample = (0..cluster.nodes.len()).step_by(cluster.nodes.len() / 256 + 1);
        let typical =
            (0..dims.len()).map(|dim| sample.clone().map(|node| offer(node, dim)).max().unwrap_or(0));
        let gauges = std::iter::repeat_n(0, if has_cards { GAUGES } else { 0 });
        let mut free = Columns::new(cluster.nodes.len(), typical.chain(gauges));
        let (mut capacity, mut saturated) = (free.clone(), Vec::new());
        for (at, (node, taken)) in cluster.nodes.iter().zip(taken.chunks_exact(dims.len())).enumerate() {
            for (index, (dim, &by_pods)) in dims.iter().zip(taken).enumerate() {
                let offer = offer(at, index);
                let left = i64::try_from(i128::from(offer) - dim.taken(node, by_pods)).ok();
                let left = left.filter(|_| by_pods < u64::MAX);
                saturated.extend(left.is_none().then_some(at));
                capacity.set(at, index, offer);
                free.set(at, index, left.unwrap_or(i64::MIN));
            }
        }
        Self { capacity, free, saturated }
    }
}
