//! What partitions and shares of devices take from counters.

use crate::model::{Device, Text};

/// Places in the stock, each with an amount.
pub(super) type Draw<Amount = u32> = Vec<(u32, Amount)>;

/// Of one device.
pub(super) struct Draws<Amount = u32> {
    pub(super) shared: bool,
    /// By its first user.
    pub(super) once: Draw<Amount>,
    /// By each user, filter by filter.
    pub(super) each: Vec<Draw<Amount>>,
}

impl Draws<u128> {
    /// `None` for a device that is simply free or taken.
    pub(super) fn of<'a>(device: &Device, asked: impl Iterator<Item = &'a [(Text, u128)]>) -> Option<Self> {
        (device.shared || !device.consumes.is_empty()).then(|| Self {
            shared: device.shared,
            once: device.consumes.clone(),
            each: asked.map(|asked| share(device, asked).unwrap_or_default()).collect(),
        })
    }
}

/// What a request with these amounts takes of a device's capacities. `None` if the device cannot serve it.
pub(super) fn share(device: &Device, asked: &[(Text, u128)]) -> Option<Draw<u128>> {
    fn bare<'a>(device: &Device, name: &'a str) -> &'a str {
        name.strip_prefix(&*device.id.driver).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name)
    }
    let is_same = |a: &str, b: &str| bare(device, a) == bare(device, b);
    let has = |(name, amount): &(Text, u128)| {
        device.capacity.iter().any(|capacity| is_same(name, &capacity.name) && capacity.amount >= *amount)
    };
    let policies = device.capacity.iter().filter_map(|it| Some((&it.name, it.shares.as_ref()?)));
    let taken = policies.filter(|_| device.shared).map(|(name, policy)| {
        Some((policy.counter, policy.grant(asked.iter().find(|it| is_same(&it.0, name)).map(|it| it.1))?))
    });
    asked.iter().all(has).then(|| taken.collect()).flatten()
}

/// Measures each counter in a unit that the stock can count: exactly if it can be, and else against the pod.
pub(super) struct Units {
    units: Vec<u128>,
    /// The place of the first counter in the stock.
    first: u32,
}

impl Units {
    pub(super) fn new<'a>(left: &[u128], draws: impl Iterator<Item = &'a Draws<u128>>, first: u32) -> Self {
        let mut units = vec![0; left.len()];
        for &(counter, mut amount) in draws.flat_map(|it| it.each.iter().flatten().chain(&it.once)) {
            let unit = &mut units[counter as usize];
            while amount > 0 {
                (*unit, amount) = (amount, *unit % amount);
            }
        }
        let smallest = left.iter().map(|left| left / u128::from(u32::MAX) + 1);
        Self {
            units: units.into_iter().zip(smallest).map(|(unit, smallest)| unit.max(smallest)).collect(),
            first,
        }
    }

    /// Always less than `u32::MAX`.
    pub(super) fn stock(&self, left: &[u128]) -> Vec<u32> {
        left.iter().zip(&self.units).map(|(left, unit)| (left / unit) as u32).collect()
    }

    pub(super) fn measure(&self, draws: &Draws<u128>) -> Draws {
        let entry = |&(counter, amount): &(u32, u128)| {
            let amount = amount.div_ceil(self.units[counter as usize]);
            (self.first + counter, u32::try_from(amount).unwrap_or(u32::MAX))
        };
        let measure = |draw: &Draw<u128>| draw.iter().map(entry).collect();
        Draws {
            shared: draws.shared,
            once: measure(&draws.once),
            each: draws.each.iter().map(measure).collect(),
        }
    }
}
