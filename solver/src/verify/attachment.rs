//! Where the volumes that attach to one node are in use.

use rustc_hash::FxHashMap;

use super::volumes::remove_one;
use crate::model::{Cluster, NodeId, Template, Text};

/// By namespace and claim, the node of each pod that uses it.
pub(super) struct Attachments<'a>(FxHashMap<(&'a Text, &'a Text), Vec<NodeId>>);

impl<'a> Attachments<'a> {
    /// Starts without the running pods. `None` if there is no such volume.
    pub(super) fn new(cluster: &'a Cluster) -> Option<Self> {
        let claims = cluster.storage.claims.iter().filter(|claim| claim.attaches_once);
        let users: FxHashMap<_, _> =
            claims.map(|claim| ((&claim.namespace, &claim.name), Vec::new())).collect();
        (!users.is_empty()).then_some(Self(users))
    }

    pub(super) fn allow(&self, template: &'a Template, node: NodeId) -> bool {
        template
            .claims()
            .filter_map(|claim| self.0.get(&claim))
            .all(|nodes| nodes.is_empty() || nodes.contains(&node))
    }

    pub(super) fn count(&mut self, template: &'a Template, node: NodeId, arrives: bool) {
        for claim in template.claims() {
            match self.0.get_mut(&claim) {
                Some(nodes) if arrives => nodes.push(node),
                Some(nodes) => remove_one(nodes, &node),
                None => {}
            }
        }
    }
}
