//! Puts what a close search of a few nodes proposes to the test of valid steps.

use std::cmp::Ordering;

use super::RebalanceContext;
use super::sequence::{self, Realised};
use crate::budget::Budget;
use crate::moves::extract::Changes;
use crate::moves::region::{self, Judge, Terms};
use crate::options::Goal;
use crate::state::State;

struct Sequencer<'a> {
    context: &'a RebalanceContext<'a>,
    best: Realised<'a>,
    most_moves: usize,
}

impl<'a> Judge<'a> for Sequencer<'a> {
    fn state(&self) -> &State<'a> {
        &self.best.state
    }

    fn consider(&mut self, changes: Changes) -> Option<Ordering> {
        let found = sequence::realise(self.context, self.best.followed_by(self.context, changes.into_iter()));
        let change = Some(found.score.cmp(&self.best.score))
            .filter(|change| change.is_le() && found.is_allowed(self.most_moves))?;
        self.best = found;
        Some(change)
    }
}

pub(super) fn refine<'a>(
    context: &'a RebalanceContext<'a>,
    best: Realised<'a>,
    most_moves: usize,
    seed: u64,
    mut budget: Budget,
) -> Realised<'a> {
    let terms = Terms {
        may_move: &|pod| context.may_move(pod),
        trades: context.is_open_ended(),
        admits: context.wanted.goal == Goal::MakeRoom,
        drained: &context.wanted.drain,
        most_moves,
    };
    let mut sequencer = Sequencer { context, best, most_moves };
    region::improve(&context.pack, &terms, &mut sequencer, seed, &mut budget);
    sequencer.best
}
