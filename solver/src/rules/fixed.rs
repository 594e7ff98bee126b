//! Rules that no placement changes, compiled to node sets: NodeUnschedulable, TaintToleration,
//! NodeAffinity and the health guard.

use rustc_hash::FxHashMap;

use crate::model::{Cluster, Effect, Health, NodeSelector, PodSpec, Selector, Taint, Toleration};
use crate::tables::interner::Interner;
use crate::tables::node_index::{KeyId, NodeIndex};
use crate::tables::node_set::NodeSet;
use crate::{Guards, Rule};

/// A position in [`Problem::masks`](crate::problem::Problem::masks). Equal sets have equal ids.
pub(crate) type MaskId = u32;

/// The mask of every node.
pub(crate) const EVERYWHERE: MaskId = 0;

/// The nodes that each fixed rule lets a pod onto.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fixed {
    cordon: MaskId,
    pub(crate) taints: MaskId,
    pub(crate) affinity: MaskId,
    health: MaskId,
    /// What all of them leave.
    pub(crate) allowed: MaskId,
}

impl Fixed {
    pub(crate) fn by_rule(&self) -> [(Rule, MaskId); 4] {
        [
            (Rule::Cordon, self.cordon),
            (Rule::Taint, self.taints),
            (Rule::NodeAffinity, self.affinity),
            (Rule::NodeHealth, self.health),
        ]
    }
}

pub(crate) struct MaskBuilder<'a> {
    pub(crate) index: NodeIndex<'a>,
    pub(crate) masks: Interner<NodeSet>,
    /// Each distinct hard taint with the nodes that carry it.
    tainted: Vec<(&'a Taint, Vec<usize>)>,
    uncordoned: MaskId,
    healthy: MaskId,
    by_tolerations: FxHashMap<&'a [Toleration], (MaskId, MaskId)>,
    by_selectors: FxHashMap<(&'a Selector, Option<&'a NodeSelector>), MaskId>,
    by_key: FxHashMap<KeyId, MaskId>,
    intersections: FxHashMap<(MaskId, MaskId), MaskId>,
}

impl<'a> MaskBuilder<'a> {
    pub(crate) fn new(cluster: &'a Cluster, guards: &Guards) -> Self {
        let everywhere = NodeSet::all(cluster.nodes.len());
        let (mut uncordoned, mut healthy) = (everywhere.clone(), everywhere.clone());
        let (mut taints, mut tainted) = (Interner::default(), Vec::new());
        for (at, node) in cluster.nodes.iter().enumerate() {
            if node.cordoned {
                uncordoned.remove(at);
            }
            if guards.enabled && node.health != Health::Ready {
                healthy.remove(at);
            }
            for taint in node.taints.iter().filter(|taint| taint.effect != Effect::PreferNoSchedule) {
                let id = taints.intern(taint) as usize;
                if id == tainted.len() {
                    tainted.push((taint, Vec::new()));
                }
                tainted[id].1.push(at);
            }
        }
        let mut masks = Interner::default();
        masks.intern(everywhere);
        Self {
            index: NodeIndex::new(&cluster.nodes),
            uncordoned: masks.intern(uncordoned),
            healthy: masks.intern(healthy),
            masks,
            tainted,
            by_tolerations: FxHashMap::default(),
            by_selectors: FxHashMap::default(),
            by_key: FxHashMap::default(),
            intersections: FxHashMap::default(),
        }
    }

    pub(crate) fn fixed(&mut self, spec: &'a PodSpec) -> Fixed {
        let (cordon, taints) = self.tolerated(spec);
        let (affinity, health) = (self.selected(spec), self.healthy);
        let allowed = [taints, affinity, health].into_iter().fold(cordon, |all, mask| self.both(all, mask));
        Fixed { cordon, taints, affinity, health, allowed }
    }

    pub(crate) fn both(&mut self, first: MaskId, second: MaskId) -> MaskId {
        if first == EVERYWHERE || second == EVERYWHERE || first == second {
            return first.max(second);
        }
        *self.intersections.entry((first, second)).or_insert_with(|| {
            let mut set = self.masks[first as usize].clone();
            set.intersect(&self.masks[second as usize]);
            self.masks.intern(set)
        })
    }

    pub(crate) fn labelled(&mut self, key: KeyId) -> MaskId {
        *self
            .by_key
            .entry(key)
            .or_insert_with(|| self.masks.intern(self.index.topologies[key as usize].labelled.clone()))
    }

    fn tolerated(&mut self, spec: &'a PodSpec) -> (MaskId, MaskId) {
        *self.by_tolerations.entry(&spec.tolerations).or_insert_with(|| {
            let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
            let mut set = self.masks[EVERYWHERE as usize].clone();
            for (_, nodes) in self.tainted.iter().filter(|(taint, _)| !spec.tolerates(taint)) {
                nodes.iter().for_each(|&node| set.remove(node));
            }
            (if spec.tolerates(&cordon) { EVERYWHERE } else { self.uncordoned }, self.masks.intern(set))
        })
    }

    fn selected(&mut self, spec: &'a PodSpec) -> MaskId {
        *self.by_selectors.entry((&spec.node_selector, spec.node_affinity.as_ref())).or_insert_with(|| {
            let mut set = self.index.selected_by(&spec.node_selector);
            if let Some(affinity) = &spec.node_affinity {
                set.intersect(&self.index.selected_by_terms(affinity));
            }
            self.masks.intern(set)
        })
    }
}
