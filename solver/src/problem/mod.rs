//! A cluster compiled to ids, integers and node sets. It borrows nothing, so it can be kept.

mod census;
mod classes;
mod compile;
mod gangs;
mod nominees;
mod room;

use std::sync::OnceLock;

use fearless_simd::Level;
use smallvec::SmallVec;

pub(crate) use self::classes::{Class, ClassId, Extras};
pub(crate) use self::gangs::Roster;
use crate::forms::dims::{Dim, Measure, SLOTS};
use crate::forms::tally::{Tally, TallyId};
use crate::forms::{Check, Profile, cards};
use crate::model::{Cluster, PodId};
use crate::tables::kernel::Columns;
use crate::tables::lists::Lists;
use crate::tables::masks::{EVERYWHERE, MaskId};
use crate::tables::node_set::{NodeSet, Word};
use crate::tables::topology::{EACH_NODE, Topology};

/// The columns that a class is checked against, each with the amount that must be free.
pub(crate) type Needs = SmallVec<[(usize, i64); 6]>;

pub(crate) struct Problem {
    pub(crate) level: Level,
    pub(crate) nodes: usize,
    /// Running pods have a class too.
    pub(crate) moves_pods: bool,
    /// The columns of free amounts go on after the dimensions, with the cards' gauges.
    pub(crate) has_cards: bool,
    /// Some pending pod says since when it has waited.
    pub(crate) has_ages: bool,
    pub(crate) dims: Vec<Dim>,
    pub(crate) masks: Vec<NodeSet>,
    pub(crate) topologies: Vec<Topology>,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) profiles: Vec<Profile>,
    pub(crate) classes: Vec<Class>,
    pub(crate) extras: Vec<Extras>,
    pub(crate) gangs: Vec<Roster>,
    /// The pods that hold a node at the start, with that node.
    pub(crate) running: Vec<(PodId, u32)>,
    /// What each node offers when it is empty.
    pub(crate) capacity: Columns,
    pub(crate) free_at_start: Columns,
    /// Nodes so overcommitted that their free amounts are not exact.
    pub(crate) saturated: Vec<usize>,
    pub(crate) checks_at_start: Vec<Box<dyn Check>>,
    mask_words: Vec<OnceLock<Vec<Word>>>,
    profile_of_template: Vec<u32>,
    class_of_pod: Vec<ClassId>,
    demands: Vec<i64>,
    /// By class.
    pending: Lists<PodId>,
    /// By tally.
    members: OnceLock<Lists<ClassId>>,
}

impl Problem {
    /// The class of a pod that may be placed or moved.
    #[inline]
    pub(crate) fn class_of(&self, pod: PodId) -> ClassId {
        self.class_of_pod[pod.index()]
    }

    #[inline]
    pub(crate) fn profile(&self, class: ClassId) -> &Profile {
        &self.profiles[self.classes[class].profile as usize]
    }

    /// The profile of any pod. For one that stays put it holds only what bears on others.
    #[inline]
    pub(crate) fn profile_of_pod(&self, cluster: &Cluster, pod: PodId) -> &Profile {
        &self.profiles[self.profile_of_template[cluster.shape_of(pod).template.index()] as usize]
    }

    #[inline]
    pub(crate) fn extras(&self, class: ClassId) -> &Extras {
        &self.extras[self.classes[class].extras as usize]
    }

    #[inline]
    pub(crate) fn reach(&self, class: ClassId) -> &NodeSet {
        &self.masks[self.classes[class].reach]
    }

    /// A mask in the form that costs nothing for the nodes that it lacks.
    #[inline]
    pub(crate) fn words(&self, mask: MaskId) -> &[Word] {
        self.mask_words[mask].get_or_init(|| self.masks[mask].sparse())
    }

    /// One amount for each dimension.
    #[inline]
    pub(crate) fn demand(&self, class: ClassId) -> &[i64] {
        &self.demands[class.0 as usize * self.dims.len()..][..self.dims.len()]
    }

    #[inline]
    pub(crate) fn amounts_needed(&self, class: ClassId) -> Needs {
        let amounts = self.demand(class).iter().copied().enumerate();
        amounts.filter(|&(dim, amount)| self.dims[dim].checks(amount)).collect()
    }

    /// The amounts, and what one card must have free.
    #[inline]
    pub(crate) fn needs(&self, class: ClassId) -> Needs {
        let mut needs = self.amounts_needed(class);
        if self.has_cards {
            let gauges = self.extras(class).cards.iter().map(cards::gauge).filter(|&(_, least)| least > 0);
            needs.extend(gauges.map(|(gauge, least)| (self.dims.len() + gauge, least)));
        }
        needs
    }

    /// The pending pods of a class, those that have waited longest first.
    #[inline]
    pub(crate) fn pending_of(&self, class: ClassId) -> &[PodId] {
        self.pending.get(class.0 as usize)
    }

    /// All pending pods, class by class.
    pub(crate) fn pending(&self) -> &[PodId] {
        self.pending.values()
    }

    /// All pending pods, in input order.
    pub(crate) fn pending_in_order(&self) -> impl Iterator<Item = PodId> + Clone {
        let starts = [0].into_iter().chain(self.running.iter().map(|(pod, _)| pod.index() + 1));
        let ends = self.running.iter().map(|(pod, _)| pod.index()).chain([self.class_of_pod.len()]);
        starts.zip(ends).flat_map(|(start, end)| start..end).map(PodId::new)
    }

    pub(crate) fn pending_classes(&self) -> impl Iterator<Item = ClassId> + Clone {
        self.pending.keys().map(ClassId)
    }

    /// The pods that have a class.
    pub(crate) fn in_scope(&self) -> impl Iterator<Item = PodId> + Clone {
        let running = if self.moves_pods { &self.running[..] } else { &[] };
        self.pending().iter().copied().chain(running.iter().map(|&(pod, _)| pod))
    }

    /// The classes of the pending pods that a tally counts.
    pub(crate) fn pending_members(&self, tally: TallyId) -> &[ClassId] {
        let all = self.members.get_or_init(|| {
            let memberships = self.pending_classes().flat_map(|class| {
                let parts = self.profile(class).parts.iter().filter(|part| part.is_member);
                parts.map(move |part| (part.tally.0, class))
            });
            Lists::new(self.tallies.len(), memberships)
        });
        all.get(tally.0 as usize)
    }

    /// The node's domain under a tally, if pods there are counted.
    #[inline]
    pub(crate) fn domain(&self, tally: &Tally, node: usize) -> Option<u32> {
        match tally.key {
            _ if tally.nodes != EVERYWHERE && !self.masks[tally.nodes].contains(node) => None,
            EACH_NODE => Some(node as u32),
            key => self.topologies[key].domain(node),
        }
    }

    /// Whether any placement could cost availability something.
    pub(crate) fn has_preferences(&self) -> bool {
        self.tallies.iter().any(|tally| !tally.is_hard())
            || self.profiles.iter().any(|profile| !profile.wishes.is_empty())
    }

    /// The price of the wishes that the node does not meet.
    #[inline]
    pub(crate) fn unmet_wishes(&self, profile: &Profile, node: usize) -> u64 {
        profile
            .wishes
            .iter()
            .filter(|wish| !self.masks[wish.nodes].contains(node))
            .map(|wish| wish.price())
            .sum()
    }

    /// The share of the room that one pod of the class takes, summed over the dimensions.
    #[inline]
    pub(crate) fn bulk(&self, class: ClassId, room: &[f64]) -> f64 {
        self.demand(class).iter().zip(room).map(|(&amount, room)| amount as f64 / room.max(1.0)).sum()
    }

    /// Whether the class has no veto, and some node in reach had room for it at the start, or could by moves.
    pub(crate) fn is_hopeful(&self, class: ClassId) -> bool {
        let needs = self.amounts_needed(class);
        let has_room = |word: &Word| {
            let room = if self.moves_pods { &self.capacity } else { &self.free_at_start };
            word.bits & room.fitting(self.level, word.block as usize, &needs) != 0
        };
        self.profile(class).veto.is_none() && self.words(self.classes[class].reach).iter().any(has_room)
    }

    /// Whether a dimension counts towards a node's load. Pod slots do only if nothing else does.
    #[inline]
    pub(crate) fn is_load(&self, dim: usize) -> bool {
        let is_resource = |dim: &Dim| {
            !dim.checks(0) && !matches!(dim.measure, Measure::Counted(_) | Measure::Headroom { .. })
        };
        is_resource(&self.dims[dim]) && (dim != SLOTS || !self.dims.get(1).is_some_and(is_resource))
    }
}

/// Sorts pods of unknown age last.
pub(crate) fn waits_since(cluster: &Cluster, pod: PodId) -> u32 {
    cluster[pod].started.unwrap_or(u32::MAX)
}
