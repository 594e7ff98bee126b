//! A state with its score, which is kept up to date change by change.

use std::cmp::Ordering;

use super::{Goals, Score};
use crate::state::{Change, Mark, State};

#[derive(Clone)]
pub(crate) struct Incumbent<'a> {
    pub(crate) goals: &'a Goals,
    /// Whoever changes it outside of a mark that ends here must [rescore](Self::rescore).
    pub(crate) state: State<'a>,
    pub(crate) score: Score,
}

/// Changes that are made but not yet kept or undone.
#[must_use]
pub(crate) struct Trial {
    mark: Mark,
    pub(crate) changes: Vec<Change>,
    pub(crate) delta: Score,
}

impl<'a> Incumbent<'a> {
    pub(crate) fn new(goals: &'a Goals, state: State<'a>) -> Self {
        Self { goals, score: goals.score(&state), state }
    }

    pub(crate) fn rescore(&mut self) {
        self.score = self.goals.score(&self.state);
    }

    /// Scores what has changed since the mark.
    pub(crate) fn weigh(&self, mark: Mark) -> Trial {
        let changes = self.state.changes_since(&mark);
        let delta = self.goals.delta(&self.state, &self.score, &changes);
        Trial { mark, changes, delta }
    }

    pub(crate) fn decide(&mut self, trial: Trial, keeps: bool) -> bool {
        if keeps {
            self.score.apply(&trial.delta);
            self.state.keep(trial.mark);
        } else {
            self.state.undo(trial.mark);
        }
        keeps
    }

    /// Runs a step, and keeps it if it succeeds and makes the score better.
    pub(crate) fn improve(&mut self, step: impl FnOnce(&mut State<'a>) -> bool) -> bool {
        self.attempt(Ordering::is_lt, step)
    }

    /// Runs a step, and keeps it if it succeeds and the sign of its change passes the test.
    pub(crate) fn attempt(
        &mut self,
        accepts: fn(Ordering) -> bool,
        step: impl FnOnce(&mut State<'a>) -> bool,
    ) -> bool {
        let mark = self.state.mark();
        if !step(&mut self.state) {
            self.state.undo(mark);
            return false;
        }
        let trial = self.weigh(mark);
        let keeps = accepts(trial.delta.sign());
        self.decide(trial, keeps)
    }
}
