//! Moves running pods so that waiting pods and gangs fit.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ejection::EjectionChain;
use super::mover::Mover;
use super::preempt::{self, Preemptor};
use super::{Destinations, RebalanceContext};
use crate::budget::Budget;
use crate::model::PodId;
use crate::pack;
use crate::placer::Placer;
use crate::placer::gangs::{self, Seater};
use crate::problem::waits_since;
use crate::state::State;
use crate::tables::node_set::Word;

/// How many sets of pods are tried for one waiting pod, at each number of moves.
const PATIENCE: usize = 400;
/// After so many pods in a row that moves could not let in, the search for each gets hasty.
const FAILURES: usize = 8;

pub(super) fn make_room(context: &RebalanceContext, most_moves: usize, clock: &Budget) -> Destinations {
    let pack::Context { cluster, problem, goals, .. } = context.pack;
    let mover = Mover::new(context, &context.start);
    let mut waiting: Vec<PodId> =
        problem.pending_in_order().filter(|&pod| mover.state.node_of(pod).is_none()).collect();
    waiting.sort_by_cached_key(|&pod| {
        let class = problem.class_of(pod);
        (
            goals.tier(problem, class),
            (context.bulk(pod) / goals.value(class) as f64).to_bits(),
            waits_since(cluster, pod),
            class,
        )
    });
    let classes = waiting.iter().map(|&pod| problem.class_of(pod)).collect::<FxHashSet<_>>().len();
    let mut host =
        Host { free: mover.state.counters.total_free(), mover, most_moves, preemptor: None, failures: 0 };
    host.admit(&waiting, clock);
    if context.wanted.preempt {
        host.preemptor = Some(Preemptor::new(classes));
        host.admit(&waiting, clock);
        preempt::reprieve(&mut host.mover);
        rehouse(&mut host.mover);
        pack::top_up(&context.pack, &mut host.mover.state, &mut clock.clone());
    }
    host.mover.destinations()
}

/// Turns an eviction into a move where the victim fits elsewhere.
fn rehouse(mover: &mut Mover) {
    let context = mover.context;
    let is_alone = |pod: &PodId| context.pins.companions(pod).len() == 1;
    let mut victims: Vec<PodId> =
        context.movable().filter(|pod| mover.state.node_of(*pod).is_none() && is_alone(pod)).collect();
    victims.sort_by_cached_key(|&pod| preempt::claim_to_stay(context, pod));
    let mut refused = FxHashMap::default();
    for pod in victims {
        let is_refused = refused.entry(mover.state.problem.class_of(pod)).or_insert(false);
        *is_refused = *is_refused || !mover.send(pod, None);
    }
}

struct Host<'a> {
    mover: Mover<'a>,
    most_moves: usize,
    /// Set once moves alone have done what they can.
    preemptor: Option<Preemptor>,
    /// By dimension, what the cluster has free. Moves cannot let in a pod that needs more.
    free: Vec<f64>,
    failures: usize,
}

impl Host<'_> {
    fn admit(&mut self, waiting: &[PodId], clock: &Budget) {
        let problem = self.mover.state.problem;
        let (mut refused_classes, mut tried_gangs) = (FxHashSet::default(), FxHashSet::default());
        for &pod in waiting.iter().take_while(|_| !clock.is_cut_short()) {
            let class = problem.class_of(pod);
            let is_due = self.mover.state.node_of(pod).is_none() && !refused_classes.contains(&class);
            let is_in = is_due
                && match problem.profile(class).gang {
                    Some(member) => {
                        tried_gangs.insert(member.gang) && gangs::place(self, member.gang as usize)
                    }
                    None => self.seat(pod, None) || !refused_classes.insert(class),
                };
            if is_in && self.preemptor.is_none() {
                self.free
                    .iter_mut()
                    .zip(problem.demand(class))
                    .for_each(|(free, &amount)| *free -= amount as f64);
            }
        }
    }
}

impl<'a> Seater<'a> for Host<'a> {
    fn parts(&mut self) -> (&mut State<'a>, &mut Placer<'a>) {
        (&mut self.mover.state, &mut self.mover.placer)
    }

    fn seat(&mut self, pod: PodId, within: Option<&[Word]>) -> bool {
        let Self { mover, free, .. } = self;
        let (problem, most) = (mover.state.problem, self.most_moves.saturating_sub(mover.state.displaced()));
        let could_fit = || {
            problem
                .demand(problem.class_of(pod))
                .iter()
                .zip(free.iter())
                .all(|(&amount, &free)| amount as f64 <= free.max(0.0))
        };
        match &mut self.preemptor {
            _ if mover.state.counters.veto(pod).is_some() => false,
            Some(preemptor) => mover.send(pod, within) || preemptor.seat(mover, pod, within, most),
            None if !could_fit() => false,
            None => {
                let patience = if self.failures < FAILURES { PATIENCE } else { PATIENCE / 50 };
                let is_seated = EjectionChain::new(mover, patience).seat(pod, within, most);
                self.failures = if is_seated {
                    self.failures.saturating_sub(1)
                } else {
                    (self.failures + 1).min(4 * FAILURES)
                };
                is_seated
            }
        }
    }

    fn makes_room(&self) -> bool {
        true
    }
}
