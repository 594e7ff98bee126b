//! Mends running pods that break their rules or preferences, or sit with their replicas.

use super::ejection::EjectionChain;
use super::mover::Mover;
use super::{Destinations, RebalanceContext};
use crate::budget::Budget;
use crate::model::PodId;
use crate::state::State;
use crate::tables::node_set::Word;

/// How many sets of pods are tried to make room for one that must move.
const PATIENCE: usize = 48;
/// How many others may make way for it.
const MOST_DISPLACED: usize = 3;

pub(super) fn repair(context: &RebalanceContext, most_moves: usize, clock: &Budget) -> Destinations {
    let (goals, mut mover) = (context.pack.goals, Mover::new(context, &context.start));
    let mut score = goals.score(&mover.state);
    let is_broken = |state: &State, pod: PodId| state.is_in_violation(pod) || state.lacks_availability(pod);
    let mut pods: Vec<PodId> = context.movable().filter(|&pod| is_broken(&mover.state, pod)).collect();
    // One move may mend several breaches, and a small pod finds a place more easily.
    pods.sort_by_cached_key(|&pod| {
        let before = mover.state.counters.tallies.breaches;
        let after = mover.foresee(|mover| {
            mover.state.remove(pod).map_or(before, |_| mover.state.counters.tallies.breaches)
        });
        let is_misplaced = mover.state.is_misplaced(pod, mover.state.node_of(pod));
        (!is_misplaced, after.hard - before.hard, after.soft - before.soft, context.bulk(pod).to_bits())
    });
    let mut displaces = false;
    loop {
        let before = score.clone();
        for &pod in pods.iter().take_while(|_| !clock.is_cut_short()) {
            if mover.state.node_of(pod) != mover.state.home(pod) || !is_broken(&mover.state, pod) {
                continue;
            }
            let mark = mover.state.mark();
            let has_moved = match displaces.then(|| better_nodes(&mut mover, pod)) {
                None => mover.send(pod, None),
                Some(words) => {
                    EjectionChain::new(&mut mover, PATIENCE).seat(pod, Some(&words), MOST_DISPLACED)
                }
            };
            let delta =
                has_moved.then(|| goals.delta(&mover.state, &score, &mover.state.changes_since(&mark)));
            match delta.filter(|delta| delta.sign().is_lt() && mover.state.displaced() <= most_moves) {
                Some(delta) => (score.apply(&delta), mover.state.keep(mark)).1,
                None => mover.state.undo(mark),
            }
        }
        if score == before && displaces {
            return mover.destinations();
        }
        displaces = score == before;
    }
}

/// The nodes, full or not, where the pod would be better off.
fn better_nodes(mover: &mut Mover, pod: PodId) -> Vec<Word> {
    let (problem, class) = (mover.state.problem, mover.state.problem.class_of(pod));
    let (profile, own) =
        (problem.profile(class), mover.state.node_of(pod).filter(|_| !mover.state.is_in_violation(pod)));
    mover.as_departed(pod, |mover| {
        let counters = &mover.state.counters;
        let present = own.map_or(u64::MAX, |node| counters.shortfall_of(profile, node));
        let is_better = |&node: &usize| {
            counters.shortfall_of(profile, node) < present
                && counters
                    .tallies
                    .refusals(problem, profile, node, |tally| !tally.is_fixed_cap())
                    .next()
                    .is_none()
        };
        let narrowed = |&word: &Word| Word {
            bits: word.nodes().filter(is_better).fold(0, |bits, node| bits | Word::of(node).bits),
            ..word
        };
        problem
            .words(problem.classes[class].reach)
            .iter()
            .map(narrowed)
            .filter(|word| word.bits != 0)
            .collect()
    })
}
