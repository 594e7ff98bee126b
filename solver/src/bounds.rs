//! Proven limits on what any valid plan achieves.

use crate::aim::{Aim, Worth};
use crate::problem::Problem;
use crate::problem::classes::ClassId;
use crate::problem::dims::SLOTS;
use crate::relax::{Demand, Families, Lot, Reaches, Supply};
use crate::rules::cards::MILLION;
use crate::state::{Books, State};
use crate::tables::kernel::Columns;
use crate::tables::node_set::nodes_in;

/// Counting how many pods of a class fit scans the nodes, so only so many classes are counted.
const NODE_VISITS: usize = 20_000_000;

/// The pending pods that have a node, class by class.
pub(crate) fn placed_lots(state: &State) -> Vec<Lot> {
    let problem = state.problem;
    let placed =
        |class| problem.pending_of(class).iter().filter(|&&pod| state.node_of(pod).is_some()).count();
    problem
        .pending_classes()
        .map(|class| Lot::new(problem, class, placed(class)))
        .filter(|lot| lot.count > 0)
        .collect()
}

/// The least total price of nodes that hold the lots, on top of what `free` already allows for.
///
/// Nodes for which `is_open` holds are paid for in any case.
pub(crate) fn least_price(
    problem: &Problem,
    free: &Columns,
    is_open: impl Fn(usize) -> bool,
    price: impl Fn(usize) -> u64,
    lots: &[Lot],
) -> u128 {
    // DaemonSet and mirror pods take room without making a node count as used.
    let lots = || lots.iter().copied().filter(|lot| !problem.profile(lot.class).belongs_to_node);
    let families = Families::new(problem, &Reaches::new(problem), lots());
    let opened = families.list.iter().zip(families.sort(lots())).map(|(family, lots)| {
        let nodes = || family.nodes.iter().map(|&node| node as usize);
        let priced = nodes().map(|node| (node as u32, (!is_open(node)).then(|| price(node) as f64)));
        let cover = Supply::new(problem, &families, family, free, priced)
            .cover(&Demand::of(problem, &families, family, &lots));
        let cheapest = nodes().filter(|&node| !is_open(node)).map(&price).min().unwrap_or(0);
        let (apart, open) =
            (pods_kept_apart(problem, free, nodes(), &lots), nodes().filter(|&node| is_open(node)).count());
        // Some node must be opened even for a trickle.
        let poured = (cover.least_price.ceil() as u128)
            .max(u128::from(cheapest) * u128::from(cover.least_price > 0.0));
        poured.max(u128::from(cheapest) * apart.saturating_sub(open as u64) as u128)
    });
    opened.sum::<u128>()
        + (0..problem.nodes()).filter(|&node| is_open(node)).map(|node| u128::from(price(node))).sum::<u128>()
}

/// The nodes needed because only so many of some pods fit on any one.
fn pods_kept_apart(
    problem: &Problem,
    free: &Columns,
    nodes: impl Iterator<Item = usize> + Clone,
    lots: &[Lot],
) -> u64 {
    const MOST_PER_NODE: usize = 8;
    let by_size = (0..problem.dims.len()).filter(|&dim| dim != SLOTS).flat_map(|dim| {
        let most_free = nodes.clone().map(|node| free.get(node, dim)).max().unwrap_or(0);
        // A pod of which exactly `k` fit takes at least a `k`th of a node, as far as such pods go.
        let mut pods = [0u64; MOST_PER_NODE + 1];
        for lot in lots {
            let amount = problem.demand(lot.class)[dim];
            if amount > most_free / (MOST_PER_NODE as i64 + 1) && amount > 0 {
                pods[((most_free / amount).max(0) as usize).min(MOST_PER_NODE)] += u64::from(lot.count);
            }
        }
        (1..=MOST_PER_NODE).map(move |fitting| pods[..=fitting].iter().sum::<u64>().div_ceil(fitting as u64))
    });
    let by_rule = lots.iter().filter(|lot| !problem.profile(lot.class).parts.is_empty()).map(|lot| {
        let on_every_node = |exclusion: u32| match problem.couplings.exclusions[exclusion as usize].key() {
            Some(key) => problem.reach(lot.class).is_subset(&problem.topologies[key as usize].labelled),
            None => true,
        };
        let parts = problem.profile(lot.class).parts.iter().filter(|part| on_every_node(part.exclusion));
        let per_node = parts.map(|part| part.room(Default::default())).min().unwrap_or(u32::MAX);
        u64::from(lot.count.div_ceil(per_node.max(1)))
    });
    by_size.chain(by_rule).max().unwrap_or(0)
}

/// For each priority together with the higher ones, the most that any plan places.
pub(crate) fn most_placed(state: &State, aim: &Aim) -> Vec<Worth> {
    let problem = state.problem;
    let start = Books::new(problem);
    let mut visits = 0;
    let mut lots: Vec<Lot> = (problem.pending_classes())
        .map(|class| {
            let pods = problem.pending_of(class);
            let mut count = pods.len();
            if pods.iter().any(|&pod| state.node_of(pod).is_none()) {
                count = pods.iter().filter(|&&pod| start.veto(pod).is_none()).count();
                count = count.min(usize::try_from(start.quota_allows(class)).unwrap_or(usize::MAX));
                if visits < NODE_VISITS {
                    count = fitting_alone(&start, class, count, &mut visits);
                }
            }
            Lot::new(problem, class, count)
        })
        .collect();
    drop_hopeless_gangs(problem, &mut lots);
    let families = Families::new(problem, &Reaches::new(problem), lots.iter().copied());
    let mut bounds = vec![(0, 0); aim.tiers];
    for (family, lots) in
        families.list.iter().zip(families.sort(lots.into_iter().filter(|lot| lot.count > 0)))
    {
        let free = |dim| {
            family.nodes.iter().map(move |&node| problem.free_at_start.get(node as usize, dim).max(0) as u128)
        };
        let room: Vec<u128> = (0..problem.dims.len()).map(|dim| free(dim).sum()).collect();
        let values = most_value(problem, aim, &lots, &room, |class| aim.value(class));
        let pods =
            if aim.maximizes_pods() { values.clone() } else { most_value(problem, aim, &lots, &room, |_| 1) };
        for (bound, (value, pods)) in bounds.iter_mut().zip(values.into_iter().zip(pods)) {
            *bound = (bound.0 + value, bound.1 + pods as usize);
        }
    }
    bounds
}

/// How many pods of the class would fit if no others came, up to `wanted`.
fn fitting_alone(start: &Books, class: ClassId, wanted: usize, visits: &mut usize) -> usize {
    let problem = start.problem;
    let (needs, profile) = (problem.needs(class), problem.profile(class));
    // Spread and affinity may be met later, unless no other pending pod can change them.
    let is_alone = |chain| {
        problem.pending_classes().all(|other| other == class || problem.ties.chain(other) != Some(chain))
    };
    let is_settled = profile.counted_in.is_empty()
        && problem.classes.len() < 1000
        && problem.ties.chain(class).is_some_and(is_alone);
    let mut count = 0u64;
    for (block, &word) in problem.reach(class).words().iter().enumerate() {
        *visits += 1;
        for node in nodes_in(block, word & start.free.fitting(problem.level, block, &needs)) {
            *visits += 4;
            let is_refused = start.choose_cards(class, node).is_none()
                || (is_settled && start.chain_refusal(profile, node).is_some());
            count = count.saturating_add(if is_refused { 0 } else { start.copies(class, node) });
            if count >= wanted as u64 {
                return wanted;
            }
        }
    }
    count as usize
}

fn drop_hopeless_gangs(problem: &Problem, lots: &mut [Lot]) {
    let gangs = &problem.cluster.gangs;
    if gangs.is_empty() {
        return;
    }
    let mut members = vec![0u64; gangs.len()];
    let running = problem.running.iter().map(|&(pod, _)| (problem.profile_of_pod(pod), 1));
    for (profile, count) in running.chain(lots.iter().map(|lot| (problem.profile(lot.class), lot.count))) {
        profile.gang.inspect(|member| members[member.gang as usize] += u64::from(count));
    }
    let is_hopeless = |gang: usize| members[gang] < gangs[gang].min_members.into();
    for lot in lots
        .iter_mut()
        .filter(|lot| problem.profile(lot.class).gang.is_some_and(|m| is_hopeless(m.gang as usize)))
    {
        lot.count = 0;
    }
}

/// For each tier with the higher ones, the fractional knapsack of the scarcest dimension.
fn most_value(
    problem: &Problem,
    aim: &Aim,
    lots: &[Lot],
    room: &[u128],
    value: impl Fn(ClassId) -> u64,
) -> Vec<u128> {
    let mut bounds = vec![u128::MAX; aim.tiers];
    let mut lots = lots.to_vec();
    for (dim, &room) in room.iter().enumerate() {
        let size = |lot: &Lot| problem.demand(lot.class)[dim] as u128;
        let worth = |lot: &Lot| u128::from(value(lot.class));
        let total: u128 = lots.iter().map(|lot| size(lot) * u128::from(lot.count)).sum();
        if total > room {
            lots.retain(|lot| worth(lot) > 0);
            lots.sort_by(|a, b| (size(a) * worth(b)).cmp(&(size(b) * worth(a))));
        }
        for (tier, bound) in bounds.iter_mut().enumerate() {
            let (mut left, mut sum) = (room, 0);
            for lot in lots.iter().filter(|lot| aim.tier(problem, lot.class) <= tier) {
                let whole = left.checked_div(size(lot)).unwrap_or(u128::MAX).min(lot.count.into());
                (left, sum) = (left - whole * size(lot), sum + whole * worth(lot));
                if whole < lot.count.into() {
                    sum += left * worth(lot) / size(lot);
                    break;
                }
            }
            *bound = sum.min(*bound);
        }
    }
    bounds
}

/// No plan that places the lots has a lower peak load, in millionths.
pub(crate) fn least_peak(problem: &Problem, lots: &[Lot]) -> u64 {
    let nodes = &problem.cluster.nodes;
    let families = Families::new(problem, &Reaches::new(problem), lots.iter().copied());
    let mut peak = crate::aim::peak_load(&State::new(problem));
    for (family, lots) in families.list.iter().zip(families.sort(lots.iter().copied())) {
        for (at, dim) in problem.dims.iter().enumerate().filter(|&(at, _)| problem.is_load(at)) {
            let offering = || {
                family
                    .nodes
                    .iter()
                    .map(|&node| (node as usize, dim.capacity(&nodes[node as usize]) as f64))
                    .filter(|node| node.1 > 0.0)
            };
            let taken: f64 = offering()
                .map(|(node, capacity)| capacity - problem.free_at_start.get(node, at) as f64)
                .sum();
            let amounts =
                || lots.iter().map(|lot| (problem.demand(lot.class)[at] as f64, f64::from(lot.count)));
            let added: f64 = amounts().map(|(amount, count)| amount * count).sum();
            let mean = (taken + added) / offering().map(|node| node.1).sum::<f64>().max(1.0);
            let largest = amounts().map(|lot| lot.0).fold(0.0, f64::max);
            let alone = offering().map(|(node, capacity)| {
                1.0 - (problem.free_at_start.get(node, at) as f64 - largest) / capacity
            });
            let least = mean.max(alone.reduce(f64::min).unwrap_or(0.0));
            peak = peak.max((least * MILLION as f64 - 1e-3).round() as u64);
        }
    }
    peak
}
