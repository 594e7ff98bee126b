//! What a plan's bindings leave open: whether all that was submitted is in it, whether the pods that come
//! later will fit, and whether it holds when kube-scheduler does the placing.

mod default_scheduler;
mod sequels;

use anyhow::Result;
use stowage_ingest::plan::{DefaultScheduler, Summary};
use stowage_solver::model::Cluster;
use stowage_solver::{Options, Outcome};

/// The code of the warning that a rollout or a workflow cannot finish.
pub(crate) const STALLS: &str = "stalls";

pub(crate) struct Forecast {
    later_pods_fit: Vec<String>,
    default_scheduler: Option<DefaultScheduler>,
}

impl Forecast {
    /// Adds what goes wrong to the outcome's warnings. `by_solver` is false for another algorithm's plan.
    pub(crate) fn new(
        cluster: &Cluster,
        outcome: &mut Outcome,
        options: &Options,
        by_solver: bool,
    ) -> Result<Self> {
        let played = sequels::play(cluster, &outcome.plan, options)?;
        outcome.warnings.extend(
            [played.stalled, played.untried, played.cannot_grow, played.cannot_surge].into_iter().flatten(),
        );
        let default_scheduler =
            if by_solver { default_scheduler::try_out(cluster, outcome, options)? } else { None };
        Ok(Self { later_pods_fit: played.completed, default_scheduler })
    }

    pub(crate) fn record(self, summary: &mut Summary) {
        (summary.later_pods_fit, summary.default_scheduler) = (self.later_pods_fit, self.default_scheduler);
    }
}
