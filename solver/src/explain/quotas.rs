//! Whether it is a quota or the nodes that lack room.

use std::cmp::Reverse;

use super::survey::Survey;
use crate::Rule;
use crate::explanation::QuotaStanding;
use crate::model::Charge;
use crate::order::gangs::Squad;
use crate::state::State;

/// For a gang, whether the nodes have room is still to be settled.
pub(super) fn standing(state: &State, survey: &Survey) -> Option<QuotaStanding> {
    let (problem, ledger, quotas) = (state.problem, &state.counters.quotas, &state.cluster.quotas);
    let profile = problem.profile(survey.class);
    if quotas.is_empty() || profile.veto.is_some() {
        return None;
    }
    let mut pods = profile.gang.map_or_else(Vec::new, |member| {
        let (mut waiting, needed) = Squad::new(state, member.gang as usize).waiting(state);
        waiting.truncate(needed);
        waiting
    });
    pods.extend(pods.is_empty().then_some(survey.pod));
    let mut sums: Vec<Charge> = Vec::new();
    for charge in pods.iter().flat_map(|&pod| &problem.extras(problem.class_of(pod)).charges) {
        match sums.iter_mut().find(|sum| sum.quota == charge.quota) {
            Some(sum) => sum.amount = sum.amount.saturating_add(charge.amount),
            None => sums.push(*charge),
        }
    }
    let nodes_have_room =
        survey.objections.iter().any(|found| found.first.is_none() || found.only() == Some(Rule::Quota));
    let describe = |Charge { quota, amount: asked }| {
        let ((available, limiting), own) = (ledger.available(quota), &quotas[quota as usize]);
        let (used, admits) = (own.used.saturating_add(ledger.taken(quota as usize)), asked <= available);
        let most = used.saturating_add(available);
        let allowed = if available == 0 && limiting == quota { own.limit } else { most };
        let borrowed = ledger.borrowed(quota, asked.min(available));
        let standing =
            QuotaStanding { quota, limiting, asked, used, allowed, borrowed, admits, nodes_have_room };
        (!admits || own.is_queue)
            .then_some((standing, (u128::from(asked) << 32) / u128::from(available.max(1))))
    };
    let worst = sums.into_iter().filter_map(describe).min_by_key(|(standing, share)| {
        (standing.admits, standing.admits && standing.borrowed == 0, Reverse(*share))
    });
    worst.map(|(standing, _)| standing)
}
