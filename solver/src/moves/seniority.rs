//! Gives the place of a pod to one that has waited longer, where nothing else gets worse.

use std::cmp::{Ordering, Reverse};

use super::{Neighbourhood, Search};
use crate::budget::Budget;
use crate::goals::Incumbent;
use crate::model::PodId;
use crate::problem::waits_since;
use crate::relax::Lot;

const TRIAL_WORK: u64 = 500;

pub(super) struct Seniority;

impl Neighbourhood for Seniority {
    fn share(&self, search: &Search) -> f64 {
        if search.context.problem.has_ages && !search.best.state.is_complete() { 4.0 } else { 0.0 }
    }

    fn run(&self, search: &mut Search, budget: &mut Budget) {
        let (best, cluster, problem) = (&mut search.best, search.context.cluster, search.context.problem);
        let since = |pod| waits_since(cluster, pod);
        for lot in Lot::waiting(&best.state) {
            let (older, younger) = problem
                .pending_of(lot.class)
                .split_at(problem.pending_of(lot.class).len() - lot.count as usize);
            let waiting: Vec<PodId> =
                older.iter().copied().filter(|&pod| best.state.node_of(pod).is_none()).collect();
            let placed: Vec<PodId> =
                younger.iter().copied().filter(|&pod| best.state.node_of(pod).is_some()).collect();
            waiting.into_iter().zip(placed).for_each(|(old, young)| _ = replace(best, young, old));
        }

        let (mut placed, mut waiting): (Vec<PodId>, Vec<PodId>) =
            problem.pending().iter().partition(|&&pod| best.state.node_of(pod).is_some());
        waiting.sort_by_key(|&pod| since(pod));
        let rank = |pod: PodId| {
            (
                search.context.goals.tier(problem, problem.class_of(pod)),
                search.context.goals.value(problem.class_of(pod)),
            )
        };
        placed.sort_by_cached_key(|&pod| (rank(pod), Reverse(since(pod))));
        let mut refused = rustc_hash::FxHashSet::default();
        for old in waiting {
            let (class, equals) =
                (problem.class_of(old), &placed[placed.partition_point(|&pod| rank(pod) < rank(old))..]);
            if refused.contains(&class) || !problem.is_hopeful(class) {
                continue;
            }
            let mut younger =
                equals.iter().take_while(|&&young| rank(young) == rank(old) && since(young) > since(old));
            let is_placed = younger.any(|&young| {
                let has_room = |node: usize| {
                    let amounts = problem.demand(class).iter().zip(problem.demand(problem.class_of(young)));
                    amounts.enumerate().all(|(dim, (wanted, held))| {
                        wanted - held <= best.state.counters.free.get(node, dim).max(0)
                    })
                };
                budget.spend(10)
                    && best
                        .state
                        .node_of(young)
                        .is_some_and(|node| problem.reach(class).contains(node) && has_room(node))
                    && budget.spend(TRIAL_WORK)
                    && replace(best, young, old)
            });
            if !budget.spend(0) {
                return;
            }
            refused.extend((!is_placed).then_some(class));
        }
    }
}

/// Members of a gang stand in only for one another.
fn replace(best: &mut Incumbent, young: PodId, old: PodId) -> bool {
    let cluster = best.state.cluster;
    cluster.template_of(young).gang == cluster.template_of(old).gang
        && best.attempt(Ordering::is_lt, |state| {
            let node = state.remove(young).map(|(node, _)| node);
            node.filter(|&node| state.counters.allows(old, node)).map(|node| state.place(old, node)).is_some()
        })
}
