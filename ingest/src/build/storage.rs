//! Adds the objects behind volumes and devices.

use rustc_hash::FxHashMap;
use stowage_solver::model::{Attachment, Cluster, DeviceClass, Node, NodeId, Text};

use super::NodeIndex;
use crate::kube::devices::Slice;
use crate::kube::storage::Class;
use crate::kube::{Body, Object, model};

pub(super) fn default_class(objects: &[&Object]) -> Text {
    let defaults = objects.iter().filter_map(|object| match object.body {
        Body::StorageClass(_, Some(created)) => Some((std::cmp::Reverse(created), &object.name)),
        _ => None,
    });
    defaults.min().map(|(_, name)| name.clone()).unwrap_or_default()
}

pub(super) fn add(objects: &[&Object], nodes: &NodeIndex, cluster: &mut Cluster) {
    let default_class = default_class(objects);
    let (storage, devices) = (&mut cluster.storage, &mut cluster.devices);
    let (mut slices, mut required, mut registered) = (Vec::new(), Vec::new(), FxHashMap::default());
    for Object { namespace, name, body, .. } in objects {
        match body {
            Body::Claim(read) => {
                let (mut claim, class) = (**read).clone();
                (claim.namespace, claim.name) = (namespace.clone(), name.clone());
                if class == Class::Default {
                    claim.request.class = default_class.clone();
                }
                storage.claims.push(claim);
            }
            Body::Volume(volume) => storage.volumes.push_mut((**volume).clone()).name = name.clone(),
            Body::StorageClass(class, _) => storage.classes.push_mut((**class).clone()).name = name.clone(),
            Body::StorageCapacity(capacity) => storage.capacities.extend(capacity.as_deref().cloned()),
            Body::CsiDriver { publishes_capacity, must_be_present } => {
                storage.capacity_drivers.extend(publishes_capacity.then(|| name.clone()));
                required.extend(must_be_present.then_some(name));
            }
            Body::AttachLimits(limits) => {
                registered.insert(name, limits);
                let limits = limits
                    .iter()
                    .filter_map(|(driver, most)| Some((*nodes.get(name)?, driver.clone(), (*most)?)));
                storage.attach_limits.extend(limits);
            }
            Body::Attachment(read) => {
                if let (Some(&node), Some(volume_name)) = (nodes.get(&read.node), read.volume.clone()) {
                    storage.attachments.push(model!(Attachment {
                        node,
                        driver: read.driver.clone(),
                        volume_name
                    }));
                }
            }
            Body::DeviceSlice(slice) => slices.push(&**slice),
            Body::DeviceClass(selectors) => {
                devices
                    .classes
                    .push(model!(DeviceClass { name: name.clone(), selectors: selectors.clone() }));
            }
            Body::DeviceClaim(read) => {
                let claim = devices.claims.push_mut(read.claim.clone());
                (claim.namespace, claim.name) = (namespace.clone(), name.clone());
            }
            _ => {}
        }
    }
    // An input without any CSINode says nothing of where drivers run.
    for driver in required.into_iter().filter(|_| !registered.is_empty()) {
        let has_it = |node: &Node| registered.get(&node.name).is_some_and(|all| all.iter().any(|it| it.0 == *driver));
        let lacking = cluster.nodes.iter().enumerate().filter(|(_, node)| !has_it(node));
        storage.attach_limits.extend(lacking.map(|(at, _)| (NodeId::new(at), driver.clone(), 0)));
    }
    add_newest_devices(&slices, cluster);
}

fn add_newest_devices(slices: &[&Slice], cluster: &mut Cluster) {
    // For each pool, its newest generation and how many slices of it there are.
    let mut pools = FxHashMap::default();
    for slice in slices {
        let (generation, count) = pools.entry((&slice.driver, &slice.pool)).or_insert((slice.generation, 0));
        if slice.generation > *generation {
            (*generation, *count) = (slice.generation, 0);
        }
        *count += u32::from(slice.generation == *generation);
    }
    for slice in slices {
        let (generation, count) = pools[&(&slice.driver, &slice.pool)];
        for device in slice.devices.iter().filter(|_| slice.generation == generation) {
            cluster.devices.devices.push_mut(device.clone()).pool_incomplete = count != slice.slices_in_pool;
        }
    }
}
