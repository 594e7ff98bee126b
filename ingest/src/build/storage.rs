//! Adds the objects behind volumes.

use rustc_hash::FxHashMap;
use stowage_solver::model::{Attachment, Cluster, Node, NodeId, Text};

use super::NodeIndex;
use crate::kube::storage::Class;
use crate::kube::{Body, Object};

pub(super) fn default_class(objects: &[&Object]) -> Text {
    let defaults = objects.iter().filter_map(|object| match object.body {
        Body::StorageClass(_, Some(created)) => Some((std::cmp::Reverse(created), &object.name)),
        _ => None,
    });
    defaults.min().map(|(_, name)| name.clone()).unwrap_or_default()
}

pub(super) fn add(objects: &[&Object], nodes: &NodeIndex, cluster: &mut Cluster) {
    let default_class = default_class(objects);
    let storage = &mut cluster.storage;
    let claim = |object: &&Object| {
        let Body::Claim(read) = &object.body else { return None };
        let (mut claim, class) = (**read).clone();
        (claim.namespace, claim.name) = (object.namespace.clone(), object.name.clone());
        if class == Class::Default {
            claim.request.class = default_class.clone();
        }
        Some(claim)
    };
    let volume = |object: &&Object| {
        let Body::Volume(read) = &object.body else { return None };
        let mut volume = (**read).clone();
        volume.name = object.name.clone();
        Some(volume)
    };
    (storage.claims, storage.volumes) = rayon::join(
        || objects.iter().filter_map(claim).collect(),
        || objects.iter().filter_map(volume).collect(),
    );
    let (mut required, mut registered) = (Vec::new(), FxHashMap::default());
    for Object { name, body, .. } in objects {
        match body {
            Body::StorageClass(class, _) => storage.classes.push_mut((**class).clone()).name = name.clone(),
            Body::StorageCapacity(capacity) => storage.capacities.extend(capacity.as_deref().cloned()),
            Body::CsiDriver { publishes_capacity, must_be_present, .. } => {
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
                    storage.attachments.push(Attachment { node, driver: read.driver.clone(), volume_name });
                }
            }
            _ => {}
        }
    }
    // An input without any CSINode says nothing of where drivers run.
    for driver in required.into_iter().filter(|_| !registered.is_empty()) {
        let has_it =
            |node: &Node| registered.get(&node.name).is_some_and(|all| all.iter().any(|it| it.0 == *driver));
        let lacking = cluster.nodes.iter().enumerate().filter(|(_, node)| !has_it(node));
        storage.attach_limits.extend(lacking.map(|(at, _)| (NodeId::new(at), driver.clone(), 0)));
    }
}
