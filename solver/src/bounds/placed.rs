//! The most that any plan places.

use crate::forms::tally::{Law, TallyId};
use crate::goals::{Goals, Worth};
use crate::problem::ClassId;
use crate::relax::{Families, Knapsack, Lot, Reaches};
use crate::state::{Counters, State};
use crate::tables::gcd;

/// Counting how many pods of a class fit scans the nodes, so only so many classes are counted.
const NODE_VISITS: usize = 20_000_000;
/// Each priority that is not placed whole takes a knapsack of its own.
const SHORT_TIERS: usize = 8;

pub(super) fn sum(tiers: &[Worth]) -> Worth {
    tiers.iter().fold((0, 0), |sum, tier| (sum.0 + tier.0, sum.1 + tier.1))
}

/// The bound for all priorities together, and whether no plan places more than `placed`, priority by priority.
pub(super) fn most_placed(start: &Counters, goals: &Goals, state: &State, placed: &[Lot]) -> (Worth, bool) {
    let problem = start.problem;
    let lots = placeable(start, state);
    let families = Families::new(problem, &Reaches::new(problem), lots.iter().copied());
    let down_to = |tier: usize| {
        let lots: Vec<Lot> =
            lots.iter().copied().filter(|lot| goals.tier(problem, lot.class) <= tier).collect();
        let knapsack = Knapsack::new(start, &families, &lots, 1.0);
        let pods = most_value(&knapsack, &lots, |_| 1);
        (
            if goals.maximizes_pods() {
                pods
            } else {
                most_value(&knapsack, &lots, |class| goals.value(class))
            },
            pods as usize,
        )
    };
    let (most, placed) = (down_to(goals.tiers - 1), goals.worth(problem, placed));
    let wanted = goals.worth(problem, &lots);
    let short = (0..goals.tiers).filter(|&tier| placed[tier] != wanted[tier]);
    let is_met = |(nth, tier): (usize, usize)| {
        let bound = if tier + 1 == goals.tiers { most } else { down_to(tier) };
        let placed = sum(&placed[..=tier]);
        nth < SHORT_TIERS && placed.0 >= bound.0 && placed.1 >= bound.1
    };
    (most, short.enumerate().all(is_met))
}

fn most_value(knapsack: &Knapsack, lots: &[Lot], value: impl Fn(ClassId) -> u64) -> u128 {
    let all: u128 = lots.iter().map(|lot| u128::from(value(lot.class)) * u128::from(lot.count)).sum();
    if knapsack.holds_all() {
        return all;
    }
    let most =
        knapsack.prices(&lots.iter().map(|lot| value(lot.class) as f64).collect::<Vec<_>>()).most as u128;
    let step = lots.iter().fold(0, |step, lot| gcd(step, value(lot.class))).max(1);
    (most - most % u128::from(step)).min(all)
}

/// Of each class, the pods that could be placed if no others came.
fn placeable(start: &Counters, state: &State) -> Vec<Lot> {
    let (problem, mut visits) = (start.problem, 0);
    let count = |lot: Lot| {
        if state.waiting(lot.class).next().is_none() {
            return lot;
        }
        let unvetoed = problem.pending_of(lot.class).iter().filter(|&&pod| start.veto(pod).is_none()).count();
        let mut count = (unvetoed as u64).min(start.quota_allows(lot.class));
        if visits < NODE_VISITS || problem.words(problem.classes[lot.class].reach).is_empty() {
            count = fitting_alone(start, lot.class, count, &mut visits);
        }
        Lot { count: count as u32, ..lot }
    };
    let mut lots: Vec<Lot> = Lot::all(problem).map(count).collect();
    let mut members: Vec<u64> = problem.gangs.iter().map(|roster| roster.running.len() as u64).collect();
    let gang_of = |lot: &Lot| problem.profile(lot.class).gang.map(|member| member.gang as usize);
    lots.iter().for_each(|lot| _ = gang_of(lot).map(|gang| members[gang] += u64::from(lot.count)));
    let may_start = |gang: usize| members[gang] >= start.cluster.gangs[gang].min_members.into();
    lots.retain(|lot| lot.count > 0 && gang_of(lot).is_none_or(may_start));
    lots
}

fn fitting_alone(start: &Counters, class: ClassId, wanted: u64, visits: &mut usize) -> u64 {
    let (problem, profile) = (start.problem, start.problem.profile(class));
    // Spread and affinity may be met later, unless no pending pod can change them.
    let is_final = |id: TallyId| {
        let tally = &problem.tallies[id];
        tally.is_fixed_cap()
            || problem.pending_members(id).iter().all(|&other| other == class && tally.law == Law::Near)
    };
    let are_final =
        profile.parts.iter().all(|part| !problem.tallies[part.tally].is_hard() || is_final(part.tally));
    *visits += problem.words(problem.classes[class].reach).len();
    let mut count = 0u64;
    for node in start.roomy(class) {
        *visits += 4;
        let is_refused = start.choose_cards(class, node).is_none()
            || start
                .tallies
                .refusals(problem, profile, node, |tally| are_final || tally.is_fixed_cap())
                .next()
                .is_some();
        count = count.saturating_add(if is_refused { 0 } else { start.copies(class, node) });
        if count >= wanted {
            return wanted;
        }
    }
    count
}
