//! Which way a class takes through construction, by its forms.

use crate::forms::Order;
use crate::forms::tally::{Law, TallyId};
use crate::problem::{ClassId, Problem};
use crate::tables::topology::EACH_NODE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// A dense shard can express all that constrains it, but for checks made on entry.
    Dense,
    /// The same, once it is shared out among this tally's domains.
    Zoned(TallyId),
    Singly,
}

pub(super) fn route(problem: &Problem, class: ClassId) -> Route {
    if problem.profile(class).gang.is_some() { Route::Singly } else { route_alone(problem, class) }
}

/// The same, were it in no gang.
pub(super) fn route_alone(problem: &Problem, class: ClassId) -> Route {
    let profile = problem.profile(class);
    if profile.order != Order::None || !problem.extras(class).cards.is_empty() {
        return Route::Singly;
    }
    profile.parts.iter().fold(Route::Dense, |route, part| {
        let tally = &problem.tallies[part.tally];
        let may_split = || {
            route == Route::Dense
                && part.is_owner
                && part.is_member
                && problem.topologies[tally.key].sets().is_some()
        };
        match tally.law {
            Law::Near if part.is_owner => Route::Singly,
            Law::Near | Law::Span(_) => route,
            _ if tally.key == EACH_NODE => route,
            Law::Even { .. } if may_split() => Route::Zoned(part.tally),
            Law::Apart if !tally.is_hard() && may_split() => Route::Zoned(part.tally),
            Law::Even { .. } if !tally.is_hard() && !part.is_owner => route,
            _ => Route::Singly,
        }
    })
}
