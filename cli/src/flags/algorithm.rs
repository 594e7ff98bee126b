//! Who packs: the solver, a classic heuristic or another program.

use anyhow::Result;
use clap::builder::{PossibleValue, TypedValueParser};
use stowage_solver::heuristics::{self, Classic};
use stowage_solver::model::Cluster;
use stowage_solver::{Effort, Options, Outcome};

use crate::external;
use crate::solved::solver_error;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Algorithm {
    /// The solver, as the search flags set it.
    #[default]
    Solver,
    /// Only its construction.
    SolverFast,
    /// With the ILP refinement.
    SolverIlp,
    Classic(Classic),
    /// A shell command.
    External(String),
}

impl Algorithm {
    pub(crate) fn built_in() -> impl Iterator<Item = Self> {
        [Self::Solver, Self::SolverFast, Self::SolverIlp].into_iter().chain(Classic::all().map(Self::Classic))
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Solver => "stowage",
            Self::SolverFast => "stowage-fast",
            Self::SolverIlp => "stowage-ilp",
            Self::Classic(classic) => classic.name(),
            Self::External(command) => command,
        }
    }

    pub(crate) fn is_solver(&self) -> bool {
        !matches!(self, Self::Classic(_) | Self::External(_))
    }

    /// Whether it places each pod in turn, without choosing among those that come later.
    pub(crate) fn is_online(&self) -> bool {
        matches!(self, Self::Classic(classic) if classic.is_online())
    }

    /// The options that it runs with.
    pub(crate) fn options(&self, given: &Options) -> Options {
        let mut options = given.clone();
        match self {
            Self::Solver => {}
            Self::SolverIlp => options.ilp = true,
            Self::SolverFast => {
                (options.effort, options.time_limit, options.ilp) = (Effort::Fast, None, false)
            }
            Self::Classic(_) => {
                (options.effort, options.time_limit, options.ilp) = (Effort::Normal, None, false)
            }
            Self::External(_) => (options.effort, options.ilp) = (Effort::Normal, false),
        }
        options
    }

    /// A verified plan.
    pub(crate) fn solve(&self, cluster: &Cluster, options: &Options) -> Result<Outcome> {
        let options = self.options(options);
        let outcome = match self {
            Self::Solver | Self::SolverFast | Self::SolverIlp => stowage_solver::plan(cluster, &options),
            Self::Classic(classic) => heuristics::plan(cluster, &options, &mut { *classic }),
            Self::External(command) => return external::solve(command, cluster, &options),
        };
        outcome.map_err(|error| solver_error(cluster, error))
    }
}

/// Lists the full names in the help, and also takes the classics' short ones.
#[derive(Clone)]
pub(crate) struct AlgorithmParser;

impl TypedValueParser for AlgorithmParser {
    type Value = Algorithm;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<Algorithm, clap::Error> {
        let parse = |name: &str| {
            let found = Algorithm::built_in().find(|known| known.name() == name);
            found.or_else(|| name.parse().ok().map(Algorithm::Classic)).ok_or_else(|| {
                let names: Vec<String> = Algorithm::built_in().map(|known| known.name().to_owned()).collect();
                format!("choose one of {}", names.join(", "))
            })
        };
        parse.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let solvers = ["stowage", "stowage-fast", "stowage-ilp"].into_iter();
        Some(Box::new(solvers.chain(Classic::all().map(Classic::name)).map(PossibleValue::new)))
    }
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Search")]
pub(crate) struct AlgorithmFlags {
    /// Pack with a classic heuristic in place of the solver [default: stowage]
    #[arg(long, value_name = "NAME", value_parser = AlgorithmParser)]
    algorithm: Option<Algorithm>,
    /// Pack with this shell command, which reads the instance as JSON and prints a bin for each item
    #[arg(long, value_name = "COMMAND", conflicts_with = "algorithm")]
    external: Option<String>,
}

impl AlgorithmFlags {
    pub(crate) fn algorithm(&self) -> Algorithm {
        self.external.clone().map(Algorithm::External).or(self.algorithm.clone()).unwrap_or_default()
    }
}
