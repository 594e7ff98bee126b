//! Verifies a plan, and gathers its figures.

use crate::bounds::Proof;
use crate::error::Error;
use crate::forms::cards::MILLION;
use crate::goals::Goals;
use crate::model::PodId;
use crate::options::{Maximize, Objective, Options};
use crate::outcome::{AvailabilityReport, Bounds, Level, Outcome, Plan};
use crate::relax::Lot;
use crate::state::State;
use crate::{explain, verify, warnings};

/// The plan must lead to the state. Pending pods that it leaves are explained if binding them was its job.
pub(crate) fn conclude(
    state: &State,
    goals: &Goals,
    proof: &Proof,
    options: &Options,
    plan: Plan,
    binds: bool,
) -> Result<Outcome, Error> {
    let (cluster, problem) = (state.cluster, state.problem);
    let waiting = problem.pending_in_order().take_while(|_| binds && !state.is_complete());
    let waiting: Vec<PodId> = waiting.filter(|&pod| state.node_of(pod).is_none()).collect();
    let (faults, unplaced) = crate::parallel::both(
        cluster,
        || verify::faults(cluster, &plan, &options.guards),
        || explain::unplaced(state, &waiting),
    );
    if let Some(fault) = faults?.into_iter().next() {
        return Err(Error::Unverified(Box::new(fault)));
    }
    let narrow = |amount: u128| u64::try_from(amount).unwrap_or(u64::MAX);
    let under = |objective, amount| (goals.objective == objective).then(|| narrow(amount));
    let unit = if options.maximize == Maximize::Gpu { MILLION as u128 / 1000 } else { 1 };
    let maximized = |amount: &dyn Fn() -> u128| (!goals.maximizes_pods()).then(|| narrow(amount() / unit));
    let value = goals.objective_value(state);
    let availability = problem.has_preferences().then(|| {
        let placed = problem.in_scope().take_while(|_| state.counters.shortfall() > 0);
        AvailabilityReport {
            unmet: placed.filter(|&pod| state.lacks_availability(pod)).count(),
            cost_at_most: narrow(value.saturating_sub(proof.objective)),
        }
    });
    let mut levels = vec![(Level::Placed, proof.places_most)];
    levels.extend(availability.as_ref().map(|_| (Level::Availability, state.counters.shortfall() == 0)));
    levels.push((Level::Objective, value <= proof.least_objective(state)));
    let used_before = problem.running.iter().filter(|&&(pod, _)| !cluster.template_of(pod).belongs_to_node());
    let used_before =
        crate::tables::node_set::NodeSet::of(problem.nodes, used_before.map(|&(_, node)| node as usize));
    let mut outcome = Outcome {
        unplaced,
        nodes_used_before: used_before.count(),
        nodes_used: state.counters.used.count(),
        cost: under(Objective::Cost, value),
        peak_load: under(Objective::Spread, value),
        maximized: maximized(&|| goals.worth(problem, &Lot::placed(state)).iter().map(|tier| tier.0).sum()),
        bounds: Bounds {
            placed: proof.placed.1,
            nodes_used: proof.nodes,
            cost: under(Objective::Cost, proof.objective),
            peak_load: under(Objective::Spread, proof.objective),
            maximized: maximized(&|| proof.placed.0),
        },
        availability,
        warnings: cluster
            .warnings
            .iter()
            .cloned()
            .chain(warnings::warnings(cluster, &options.guards))
            .chain(warnings::borrowing(cluster, &state.counters.quotas).filter(|_| binds))
            .collect(),
        plan,
        ..Outcome::default()
    };
    outcome.set_levels(levels);
    Ok(outcome)
}
