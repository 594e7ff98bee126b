//! Enters what the shards have filled into the state.

use super::Packing;
use super::rounds::Slice;
use crate::dense::fill::Filled;
use crate::model::PodId;
use crate::problem::Problem;
use crate::problem::classes::ClassId;
use crate::rules::cards::Held;

/// What a shard can add up by itself, so that little is left for the one thread that holds the state.
pub(super) struct Loads {
    /// By bin: an amount for each dimension, then the number of pods that make it count as used.
    sums: Vec<i64>,
    /// Pods that are a class of their own, with their nodes.
    pub(super) lone_pods: Vec<(PodId, u32)>,
}

/// Whether a shard sees every rule that bears on the class, spread aside.
#[inline]
fn is_plain(problem: &Problem, class: ClassId) -> bool {
    problem.classes[class as usize].extras == 0
}

impl Loads {
    /// Leaves the runs that need more than this.
    pub(super) fn take_from(problem: &Problem, slice: &Slice, filled: &mut Filled) -> Self {
        let width = problem.dims.len() + 1;
        let mut loads = Self { sums: vec![0; filled.finished * width], lone_pods: Vec::new() };
        filled.runs.retain(|run| {
            let (class, count) = (slice.lots[run.item as usize].class, i64::from(run.count));
            if !is_plain(problem, class) {
                return true;
            }
            let (profile, sums) =
                (problem.profile(class), &mut loads.sums[run.bin as usize * width..][..width]);
            sums.iter_mut().zip(problem.demand(class)).for_each(|(sum, amount)| *sum += amount * count);
            sums[width - 1] += count * i64::from(!profile.belongs_to_node);
            let &[pod] = problem.pending_of(class) else { return true };
            loads.lone_pods.extend((!profile.is_counted()).then_some((pod, slice.nodes[run.bin as usize])));
            profile.is_counted()
        });
        loads
    }
}

impl Packing<'_, '_> {
    /// Pods that a rule beyond the shard refuses stay waiting.
    pub(super) fn commit(&mut self, slice: &Slice, filled: &Filled, loads: &Loads) {
        let problem = self.state.problem;
        for (&node, sums) in slice.nodes.iter().zip(loads.sums.chunks_exact(problem.dims.len() + 1)) {
            self.state.books.count_sums(
                node as usize,
                &sums[..problem.dims.len()],
                sums[problem.dims.len()] as i32,
            );
        }
        loads.lone_pods.iter().for_each(|&(pod, node)| self.state.record(&[pod], node as usize));
        for run in &filled.runs {
            let (class, node) = (slice.lots[run.item as usize].class, slice.nodes[run.bin as usize] as usize);
            let next = &mut self.handed_out[class as usize];
            let pods = &problem.pending_of(class)[*next as usize..][..run.count as usize];
            *next += run.count;
            let (profile, is_plain) = (problem.profile(class), is_plain(problem, class));
            if is_plain {
                self.state.books.count_parts(profile, node, run.count as i32);
            }
            match profile.skew_limits.first() {
                Some(limit) => {
                    if !is_plain {
                        self.state.books.reserve(class, node, run.count as i32);
                    }
                    self.zoned.hold(limit.census, pods, node);
                }
                None if is_plain => self.state.record(pods, node),
                None => {
                    for &pod in pods {
                        if self.state.books.allows(pod, node) {
                            self.state.place_on_cards(pod, node, Held::new());
                        }
                    }
                }
            }
        }
    }
}
