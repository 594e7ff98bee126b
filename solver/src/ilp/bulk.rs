//! One number for the size of an item, and the first guess at prices that it gives.

use super::instance::Instance;

/// How much each dimension counts towards bulk, per unit of size. The scarcest count most.
pub(super) fn bulk_weights(instance: &Instance, capacity: &[u64], wanted: &[u32]) -> Vec<f64> {
    let demand = |dim: usize| -> f64 {
        instance.types.iter().zip(wanted).map(|(item, &count)| item.size[dim] as f64 * f64::from(count)).sum()
    };
    let rooms = || capacity.iter().map(|&room| room.max(1) as f64);
    let loads: Vec<f64> = rooms().enumerate().map(|(dim, room)| demand(dim) / room).collect();
    let highest = loads.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let scarcity: Vec<f64> = loads.iter().map(|load| (load / highest).powi(4) + 1e-9).collect();
    let total: f64 = scarcity.iter().sum();
    scarcity.iter().zip(rooms()).map(|(scarcity, room)| scarcity / total / room).collect()
}

pub(super) fn bulk(size: &[u64], weights: &[f64]) -> f64 {
    size.iter().zip(weights).map(|(&size, weight)| size as f64 * weight).sum()
}

/// Prices for the item types, then the kinds of bin, as if items could be poured into bins: the
/// cheapest room goes first, and the last room needed sets the price of bulk.
pub(super) fn fluid_prices(instance: &Instance, costs: &[f64]) -> Vec<f64> {
    let dims = instance.kinds.first().map_or(0, |kind| kind.capacity.len());
    let largest = |dim: usize| instance.kinds.iter().map(|kind| kind.capacity[dim]).max().unwrap_or(0);
    let weights = bulk_weights(instance, &(0..dims).map(largest).collect::<Vec<_>>(), &instance.counts());
    let rooms: Vec<f64> =
        instance.kinds.iter().map(|kind| bulk(&kind.capacity, &weights).max(1e-9)).collect();
    let mut by_rate: Vec<usize> = (0..costs.len()).collect();
    by_rate.sort_by(|&a, &b| (costs[a] / rooms[a]).total_cmp(&(costs[b] / rooms[b])));
    let bulks = || instance.types.iter().map(|item| bulk(&item.size, &weights));
    let mut left: f64 = bulks().zip(&instance.types).map(|(bulk, item)| bulk * f64::from(item.count)).sum();
    let mut rate = 0.0;
    for kind in by_rate {
        if left > 0.0 || rate == 0.0 {
            rate = costs[kind] / rooms[kind];
        }
        left -= rooms[kind] * f64::from(instance.kinds[kind].count);
    }
    let premiums = rooms.iter().zip(costs).map(|(room, cost)| (room * rate - cost).max(0.0));
    bulks().map(|bulk| bulk * rate).chain(premiums).collect()
}
