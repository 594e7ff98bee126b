//! Adds DRA devices, with their counters and taints, and the extended resources that they provide.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use stowage_solver::model::{
    Amounts, Cluster, Device, DeviceAlternative, DeviceClass, DeviceId, DeviceRequest, DeviceRequirements,
    Devices, PodDeviceClaim, Text,
};

use crate::Error;
use crate::kube::devices::{ClaimInfo, Slice, TaintRule};
use crate::kube::{Body, Object};

/// Followed by a class's name, the extended resource that every class provides.
const IMPLICIT_RESOURCE: &str = "deviceclass.resource.kubernetes.io/";

pub(super) fn collect(objects: &[&Object]) -> Devices {
    let (mut devices, mut slices, mut rules, mut claims) =
        (Devices::default(), Vec::new(), Vec::new(), Vec::new());
    for Object { namespace, name, body, .. } in objects {
        match body {
            Body::DeviceSlice(slice) => slices.push((name, &**slice)),
            Body::DeviceTaintRule(rule) => rules.push(&**rule),
            Body::DeviceClass(class) => {
                devices.classes.push(DeviceClass { name: name.clone(), selectors: class.selectors.clone() });
            }
            Body::DeviceClaim(read) => {
                let claim = devices.claims.push_mut(read.claim.clone());
                (claim.namespace, claim.name) = (namespace.clone(), name.clone());
                claims.push(&**read);
            }
            _ => {}
        }
    }
    slices.sort_by_key(|&(name, slice)| (&slice.driver, &slice.pool, Reverse(slice.generation), name));
    let slices: Vec<&Slice> = slices.into_iter().map(|(_, slice)| slice).collect();
    devices.devices.reserve(slices.iter().map(|slice| slice.devices.len()).sum());
    for pool in slices.chunk_by(|a, b| (&a.driver, &a.pool) == (&b.driver, &b.pool)) {
        add_pool(&pool[..pool.partition_point(|slice| slice.generation == pool[0].generation)], &mut devices);
    }
    rules.into_iter().for_each(|rule| taint(rule, &mut devices.devices));
    if devices.devices.iter().any(|device| device.shared || !device.consumes.is_empty()) {
        charge_counters(&claims, &mut devices);
    }
    devices
}

fn add_pool(slices: &[&Slice], Devices { devices, counters, .. }: &mut Devices) {
    let mut add_counter = |amount| {
        counters.push(amount);
        counters.len() as u32 - 1
    };
    let defined = slices.iter().flat_map(|slice| &slice.counters);
    let mut named: FxHashMap<_, _> =
        defined.map(|(set, name, amount)| ((set, name), add_counter(*amount))).collect();
    for slice in slices {
        let first = devices.len();
        for device in &slice.devices {
            let device = devices.push_mut(device.clone());
            device.pool_incomplete = slices.len() != slice.slices_in_pool as usize;
            for capacity in &mut device.capacity {
                capacity.shares.iter_mut().for_each(|policy| policy.counter = add_counter(capacity.amount));
            }
        }
        for (at, (set, name, amount)) in &slice.consumed {
            // A counter that the pool does not define has nothing to give.
            let counter = *named.entry((set, name)).or_insert_with(|| add_counter(0));
            devices[first + at].consumes.push((counter, *amount));
        }
    }
}

fn taint(rule: &TaintRule, devices: &mut [Device]) {
    let (Some(wanted), Some(taint)) = (&rule.devices, &rule.taint) else { return };
    let matches = |id: &DeviceId| {
        let parts = [(&wanted.driver, &id.driver), (&wanted.pool, &id.pool), (&wanted.name, &id.name)];
        parts.into_iter().all(|(wanted, part)| wanted.is_empty() || wanted == part)
    };
    devices
        .iter_mut()
        .filter(|device| matches(&device.id))
        .for_each(|device| device.taints.push(taint.clone()));
}

/// Takes off the counters what allocated claims hold.
fn charge_counters(claims: &[&ClaimInfo], Devices { devices, counters, .. }: &mut Devices) {
    // A user that has no share holds the whole device.
    let mut users: FxHashMap<&DeviceId, Vec<Option<&Vec<_>>>> = FxHashMap::default();
    for ClaimInfo { claim, shares, .. } in claims {
        let whole = claim.allocation.iter().flatten().filter(|&id| shares.iter().all(|share| share.0 != *id));
        for (id, share) in
            whole.map(|id| (id, None)).chain(shares.iter().map(|(id, share)| (id, Some(share))))
        {
            users.entry(id).or_default().push(share);
        }
    }
    let mut take =
        |counter: u32, amount| counters[counter as usize] = counters[counter as usize].saturating_sub(amount);
    for device in devices {
        let Some(users) = users.get(&device.id) else { continue };
        device.consumes.iter().for_each(|&(counter, amount)| take(counter, amount));
        device.shared &= users.iter().all(Option::is_some);
        for (name, amount) in users.iter().flatten().copied().flatten() {
            let named = device.capacity.iter().filter(|capacity| capacity.name == *name);
            named
                .filter_map(|capacity| capacity.shares.as_ref())
                .for_each(|policy| take(policy.counter, *amount));
        }
    }
}

/// The extended resources that device classes provide, each with its class and whether a device plugin
/// serves it on some node.
#[derive(Default)]
pub(super) struct DeviceResources(FxHashMap<Text, (Text, bool)>);

impl DeviceResources {
    pub(super) fn new(objects: &[&Object], cluster: &Cluster) -> Self {
        let mut offers = Vec::new();
        for Object { name, body, .. } in objects.iter().take_while(|_| !cluster.devices.devices.is_empty()) {
            let Body::DeviceClass(class) = body else { continue };
            offers.push((None, name, format!("{IMPLICIT_RESOURCE}{name}").into()));
            offers.extend(class.resource.clone().map(|(resource, made)| (made, name, resource)));
        }
        // The newest class wins, and then the first by name.
        offers.sort_by_key(|&(made, class, _)| (made, Reverse(class)));
        let entry = |(_, class, resource): (_, &Text, Text)| {
            let has_plugin = cluster.nodes.iter().any(|node| node.allocatable.get(&resource) > 0);
            (resource, (class.clone(), has_plugin))
        };
        Self(offers.into_iter().map(entry).collect())
    }

    /// The claims that the scheduler makes for a pod with these requests.
    pub(super) fn claims(&self, requests: &Amounts) -> Vec<PodDeviceClaim> {
        let asked = requests.iter().take_while(|_| !self.0.is_empty());
        asked
            .filter_map(|(resource, count)| self.claim(resource, count))
            .map(PodDeviceClaim::NewClaim)
            .collect()
    }

    fn claim(&self, resource: &str, count: u64) -> Option<DeviceRequirements> {
        let (resource, (class, has_plugin)) = self.0.get_key_value(resource)?;
        let count = Some(u32::try_from(count).unwrap_or(u32::MAX));
        let alternatives =
            vec![DeviceAlternative { class: class.clone(), count, ..DeviceAlternative::default() }];
        Some(DeviceRequirements {
            requests: vec![DeviceRequest { name: resource.clone(), alternatives }],
            for_resource: has_plugin.then(|| resource.clone()),
            ..DeviceRequirements::default()
        })
    }

    /// Lets nodes without a device plugin offer the resources that pods ask for.
    pub(super) fn offer(&self, cluster: &mut Cluster) -> Result<(), Error> {
        let is_asked = |resource: &&Text| cluster.shapes.iter().any(|shape| shape.requests.get(resource) > 0);
        let mut asked: Vec<&Text> = self.0.keys().filter(is_asked).collect();
        asked.sort();
        for (resource, claim) in asked.into_iter().filter_map(|it| Some((it, self.claim(it, 1)?))) {
            let counts = stowage_solver::device_counts(cluster, &claim)
                .map_err(|error| Error::invalid("", error.to_string()))?;
            for (node, count) in cluster.nodes.iter_mut().zip(counts) {
                if count > 0 && node.allocatable.get(resource) == 0 {
                    node.allocatable.set(resource, count);
                    node.device_resources.push(resource.clone());
                }
            }
        }
        Ok(())
    }
}
