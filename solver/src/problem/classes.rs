//! Merges pods that every rule treats alike into classes.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::dims::{Dim, Measure};
use super::profile::Profile;
use crate::model::{Amounts, CardRequest, Charge, Cluster, ShapeId};
use crate::rules::cards;
use crate::rules::fixed::{MaskBuilder, MaskId};
use crate::rules::ledgers::{Concern, Ledgers};
use crate::tables::interner::Interner;
use crate::tables::node_set::NodeSet;

pub(crate) type ClassId = u32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    /// One of the shapes that it stands for.
    pub(crate) shape: ShapeId,
    pub(crate) profile: u32,
    /// The nodes that pass the fixed rules and offer the special resources that it needs.
    pub(crate) reach: MaskId,
    /// A position in the list of [`Extras`]; zero for the usual pod, which has none.
    pub(crate) extras: u32,
}

/// The rules that depend on a pod's shape, and that most pods lack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Extras<'a> {
    /// What it asks of a node with cards.
    pub(crate) cards: Vec<CardRequest>,
    /// It cannot do with GPUs that are only counted.
    pub(crate) needs_cards: bool,
    pub(crate) charges: &'a [Charge],
    pub(crate) concern: Concern,
    /// Ledgers read the whole spec, so only pods that share one are alike.
    spec: usize,
}

pub(super) struct ClassBuilder<'a, 'b> {
    cluster: &'a Cluster,
    dims: &'b [Dim],
    profiles: &'b [Profile],
    ledgers: &'b Ledgers<'a>,
    masks: &'b mut MaskBuilder<'a>,
    /// For each dimension that some nodes lack, the nodes that have it.
    special: Vec<(usize, MaskId)>,
    has_cards: bool,
    reaches: FxHashMap<(MaskId, u32), MaskId>,
    known: HashTable<ClassId>,
    pub(super) classes: Vec<Class>,
    pub(super) demands: Vec<i64>,
    pub(super) extras: Interner<Extras<'a>>,
}

impl<'a, 'b> ClassBuilder<'a, 'b> {
    pub(super) fn new(
        cluster: &'a Cluster,
        dims: &'b [Dim],
        profiles: &'b [Profile],
        ledgers: &'b Ledgers<'a>,
        masks: &'b mut MaskBuilder<'a>,
        shapes: usize,
    ) -> Self {
        let count = cluster.nodes.len();
        let special = (dims.iter().enumerate())
            .filter(|(_, dim)| Amounts::common_slot(&dim.resource).is_none())
            .filter(|(_, dim)| !dim.checks(0))
            .map(|(at, dim)| {
                (at, NodeSet::of(count, (0..count).filter(|&node| dim.capacity(&cluster.nodes[node]) > 0)))
            })
            .filter(|(_, nodes)| nodes.count() < count)
            .map(|(at, nodes)| (at, masks.masks.intern(nodes)))
            .collect();
        let mut extras = Interner::default();
        extras.intern(Extras {
            cards: Vec::new(),
            needs_cards: false,
            charges: &[],
            concern: Concern::None,
            spec: 0,
        });
        Self {
            cluster,
            dims,
            profiles,
            ledgers,
            masks,
            special,
            has_cards: dims.iter().any(|dim| matches!(dim.measure, Measure::CardShare { .. })),
            reaches: FxHashMap::default(),
            known: HashTable::with_capacity(shapes),
            classes: Vec::with_capacity(shapes),
            demands: Vec::with_capacity(shapes * dims.len()),
            extras,
        }
    }

    pub(super) fn class(&mut self, shape: ShapeId, profile: u32, usage: Option<&Amounts>) -> ClassId {
        let (cluster, width, start) = (self.cluster, self.dims.len(), self.demands.len());
        let extras = self.extras_of(shape);
        self.demands.extend(self.dims.iter().map(|dim| dim.demand(cluster, &cluster[shape], usage)));
        let key_of = |id: ClassId| {
            let class = &self.classes[id as usize];
            (class.profile, class.extras, &self.demands[id as usize * width..][..width])
        };
        let key = (profile, extras, &self.demands[start..]);
        let hash = FxBuildHasher.hash_one(key);
        if let Some(&id) = self.known.find(hash, |&id| key_of(id) == key) {
            self.demands.truncate(start);
            return id;
        }
        let id = self.classes.len() as ClassId;
        self.known.insert_unique(hash, id, |&id| FxBuildHasher.hash_one(key_of(id)));
        let mut reach = self.reach_with_cards(self.profiles[profile as usize].fixed.allowed, extras);
        for &(_, nodes) in self.special.iter().filter(|&&(dim, _)| self.demands[start + dim] > 0) {
            reach = self.masks.both(reach, nodes);
        }
        self.classes.push(Class { shape, profile, reach, extras });
        id
    }

    fn extras_of(&mut self, id: ShapeId) -> u32 {
        let shape = &self.cluster[id];
        let spec = &self.cluster[shape.template].spec;
        let (concern, needs_cards) = (self.ledgers.concern(id), !spec.cards.is_empty());
        let cards = if self.has_cards || needs_cards {
            cards::requests_of(spec, &shape.requests)
        } else {
            Vec::new()
        };
        if cards.is_empty() && shape.charges.is_empty() && concern == Concern::None {
            return 0;
        }
        let spec = if concern == Concern::None { 0 } else { std::sync::Arc::as_ptr(spec).addr() };
        self.extras.intern(Extras { cards, needs_cards, charges: &shape.charges, concern, spec })
    }

    fn reach_with_cards(&mut self, allowed: MaskId, extras: u32) -> MaskId {
        let Extras { cards, needs_cards: true, .. } = &self.extras[extras as usize] else { return allowed };
        *self.reaches.entry((allowed, extras)).or_insert_with(|| {
            let nodes = &self.cluster.nodes;
            let serves = |&node: &usize| {
                let usable = |request: &CardRequest| {
                    nodes[node].cards.iter().filter(|card| request.accepts(card)).count()
                };
                !nodes[node].cards.is_empty()
                    && cards.iter().all(|request| usable(request) >= request.count as usize)
            };
            let reach = NodeSet::of(nodes.len(), self.masks.masks[allowed as usize].iter().filter(serves));
            self.masks.masks.intern(reach)
        })
    }
}
