//! What runs out first.

use std::cmp::Reverse;

use super::Limit;
use crate::model::Text;
use crate::{Explanation, Refusal, Rule};

/// Each rule or resource, with its nodes and how many pods' worth of it they have left, in thousandths.
fn obstacles(refusals: &[Refusal]) -> Vec<(Rule, Option<&Text>, usize, u128)> {
    let mut obstacles = Vec::new();
    for Refusal { rule, nodes, shortfalls, .. } in refusals {
        obstacles.extend(shortfalls.is_empty().then_some((*rule, None, *nodes, 0)));
        obstacles.extend(shortfalls.iter().map(|it| {
            (
                *rule,
                Some(&it.resource),
                it.nodes,
                u128::from(it.total_free) * 1000 / u128::from(it.asked.max(1)),
            )
        }));
    }
    obstacles
}

/// Whatever refuses the most nodes that it did not refuse `before` the first copy.
pub(super) fn find(next: &Explanation, before: &[Refusal]) -> Limit {
    let refusals = next.gang.as_ref().map_or(&next.refusals, |gang| &gang.blockers);
    let before = obstacles(before);
    let worst = obstacles(refusals).into_iter().min_by_key(|&(rule, resource, nodes, left)| {
        let earlier = before.iter().find(|it| (it.0, it.1) == (rule, resource)).map_or(0, |it| it.2);
        let never_runs_out = matches!(
            rule,
            Rule::Cordon | Rule::Taint | Rule::NodeAffinity | Rule::NodeHealth | Rule::Rejected
        );
        (Reverse(nodes.saturating_sub(earlier)), never_runs_out, Reverse(nodes), left)
    });
    match worst {
        Some((rule, resource, ..)) => Limit { rule, resource: resource.cloned() },
        None => Limit {
            rule: if next.gang.is_some() { Rule::GangMinimum } else { Rule::Resources },
            resource: None,
        },
    }
}
