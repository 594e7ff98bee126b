//! What to aim for, and how hard to try.

use std::time::Duration;

use stowage_solver::model::Amounts;
use stowage_solver::{Availability, Effort, Guards, Maximize, Objective, Options};

use super::values;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum EffortFlag {
    /// Only construct
    Fast,
    Normal,
    Thorough,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum ObjectiveFlag {
    /// Fewest nodes
    Pack,
    /// Lowest peak load
    Spread,
    /// Lowest price
    Cost,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum AvailabilityFlag {
    /// Keep replicas apart and honour stated preferences, even if that takes more nodes
    Keep,
    /// Pure packing
    Ignore,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Search")]
pub(crate) struct SearchFlags {
    /// A budget of work, not of time, so the plan is reproducible
    #[arg(long, default_value = "normal")]
    effort: EffortFlag,
    /// Improve until then, or until optimal, such as 10s; Ctrl-C also returns the best plan so far
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    time_limit: Option<Duration>,
    /// Add the ILP refinement
    #[arg(long)]
    ilp: bool,
    /// What to minimise once the most is placed
    #[arg(long, default_value = "pack")]
    objective: ObjectiveFlag,
    /// What to place most of, within each priority, when not all fits
    #[arg(long, default_value = "pods", value_name = "pods|gpu|RESOURCE", value_parser = maximize)]
    maximize: Maximize,
    /// Whether availability ranks above the objective
    #[arg(long, default_value = "keep")]
    availability: AvailabilityFlag,
    /// Seeds the search
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

impl SearchFlags {
    pub(crate) fn options(&self, guards: Guards) -> Options {
        Options {
            effort: match self.effort {
                EffortFlag::Fast => Effort::Fast,
                EffortFlag::Normal => Effort::Normal,
                EffortFlag::Thorough => Effort::Thorough,
            },
            objective: match self.objective {
                ObjectiveFlag::Pack => Objective::Pack,
                ObjectiveFlag::Spread => Objective::Spread,
                ObjectiveFlag::Cost => Objective::Cost,
            },
            availability: match self.availability {
                AvailabilityFlag::Keep => Availability::Keep,
                AvailabilityFlag::Ignore => Availability::Ignore,
            },
            time_limit: self.time_limit,
            ilp: self.ilp,
            maximize: self.maximize.clone(),
            seed: self.seed,
            guards,
            ..Options::default()
        }
    }
}

fn maximize(text: &str) -> Result<Maximize, String> {
    Ok(match text {
        Amounts::PODS => Maximize::Pods,
        "gpu" | "gpus" => Maximize::Gpu,
        other => Maximize::Resource(values::resource(other)?),
    })
}
