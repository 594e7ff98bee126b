//! Enters what the shards have filled into the state.

use super::batch::Packing;
use super::rounds::Slice;
use crate::dense::fill::Filled;
use crate::model::PodId;
use crate::problem::Problem;

/// What a shard can add up by itself, so that little is left for the one thread that holds the state.
pub(super) struct Loads {
    /// Pods that are a class of their own and only take amounts, bin by bin.
    pub(super) lone_pods: Vec<PodId>,
    /// By bin: how many of those it has, and their sum in each dimension.
    counts: Vec<u32>,
    sums: Vec<i64>,
}

impl Loads {
    /// Leaves the runs that need more than this.
    pub(super) fn take_from(problem: &Problem, slice: &Slice, filled: &mut Filled) -> Self {
        let (dims, bins) = (problem.dims.len(), filled.finished);
        let mut loads = Self { lone_pods: Vec::new(), counts: vec![0; bins], sums: vec![0; bins * dims] };
        filled.runs.retain(|run| {
            let class = slice.lots[run.item as usize].class;
            let (&[pod], profile) = (problem.pending_of(class), problem.profile(class)) else { return true };
            let is_bare = profile.parts.is_empty() && profile.wishes.is_empty() && profile.checks.is_empty();
            if !is_bare || profile.belongs_to_node || problem.classes[class].extras != 0 {
                return true;
            }
            loads.sums[run.bin as usize * dims..]
                .iter_mut()
                .zip(problem.demand(class))
                .for_each(|(sum, amount)| *sum += amount);
            loads.counts[run.bin as usize] += 1;
            loads.lone_pods.push(pod);
            false
        });
        loads
    }
}

impl Packing<'_, '_> {
    /// Pods that a quota or a check refuses stay waiting.
    pub(super) fn commit(&mut self, slice: &Slice, filled: &Filled, loads: &Loads) {
        let (state, mut lone_pods) = (&mut *self.state, &loads.lone_pods[..]);
        let problem = state.problem;
        let bins = slice.nodes.iter().zip(&loads.counts).zip(loads.sums.chunks_exact(problem.dims.len()));
        for ((&node, &count), sums) in bins.filter(|&((_, &count), _)| count > 0) {
            let pods;
            (pods, lone_pods) = lone_pods.split_at(count as usize);
            state.place_summed(pods, node as usize, sums);
        }
        for run in &filled.runs {
            let (class, node) = (slice.lots[run.item as usize].class, slice.nodes[run.bin as usize] as usize);
            let next = &mut self.handed_out[class];
            let pods = &problem.pending_of(class)[*next as usize..][..run.count as usize];
            *next += run.count;
            if problem.checks_at_start.is_empty()
                || (problem.profile(class).checks.is_empty()
                    && state.counters.has_room_for(class, node, run.count))
            {
                let allowed = state.counters.quota_allows(class).min(run.count.into());
                state.place_all(class, &pods[..allowed as usize], node);
                continue;
            }
            for &pod in pods {
                if let Some(held) = state.counters.admits_out_of_turn(pod, node) {
                    state.place_out_of_turn(pod, node, held);
                }
            }
        }
    }
}
