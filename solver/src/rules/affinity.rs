//! InterPodAffinity's required affinity.

use rustc_hash::FxHashMap;

use crate::tables::node_index::{KeyId, Topology};
use crate::tables::pod_groups::GroupId;

/// All the affinity terms of a pod. Only a pod that is in every group counts towards them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Attraction {
    pub(crate) groups: Vec<GroupId>,
    pub(crate) keys: Vec<KeyId>,
}

/// Where the pods are that satisfy each attraction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Anchors {
    by_domain: FxHashMap<(u32, KeyId, u32), u32>,
    totals: Vec<u32>,
}

impl Anchors {
    pub(crate) fn new(attractions: usize) -> Self {
        Self { by_domain: FxHashMap::default(), totals: vec![0; attractions] }
    }

    pub(crate) fn allows(
        &self,
        id: u32,
        keys: &[KeyId],
        is_anchor: bool,
        topologies: &[Topology],
        node: usize,
    ) -> bool {
        // The first pod of a group that only wants its own kind may start anywhere.
        let is_first = is_anchor && self.totals[id as usize] == 0;
        keys.iter().all(|&key| {
            let domain = topologies[key as usize].domain(node);
            domain.is_some_and(|domain| is_first || self.by_domain.contains_key(&(id, key, domain)))
        })
    }

    pub(crate) fn count(&mut self, id: u32, keys: &[KeyId], topologies: &[Topology], node: usize, pods: i32) {
        for &key in keys {
            let Some(domain) = topologies[key as usize].domain(node) else { continue };
            self.totals[id as usize] = self.totals[id as usize].wrapping_add_signed(pods);
            let anchors = self.by_domain.entry((id, key, domain)).or_default();
            *anchors = anchors.wrapping_add_signed(pods);
            if *anchors == 0 {
                self.by_domain.remove(&(id, key, domain));
            }
        }
    }
}
