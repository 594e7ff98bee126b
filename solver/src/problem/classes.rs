//! Merges pods that every rule treats alike into classes.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::NONE;
use super::dims::{Dim, Measure};
use super::profile::Profile;
use crate::model::{Amounts, CardRequest, Charge, Cluster, ShapeId};
use crate::rules::cards;
use crate::rules::fixed::{MaskBuilder, MaskId};
use crate::rules::ledgers::{Concern, Ledgers};
use crate::tables::interner::Interner;
use crate::tables::kernel::Columns;
use crate::tables::node_set::NodeSet;

pub(crate) type ClassId = u32;

/// Merging is for templates that differ only in idle labels. The shapes of one template differ in
/// size, so past this many they are not worth hashing.
const MERGED_SIBLINGS: u32 = 8;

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
        (dims, capacity): (&'b [Dim], &Columns),
        profiles: &'b [Profile],
        ledgers: &'b Ledgers<'a>,
        masks: &'b mut MaskBuilder<'a>,
    ) -> Self {
        let count = cluster.nodes.len();
        let special = (dims.iter().enumerate())
            .filter(|(_, dim)| Amounts::common_slot(&dim.resource).is_none())
            .filter(|(_, dim)| !dim.checks(0))
            .map(|(at, _)| (at, NodeSet::of(count, (0..count).filter(|&node| capacity.get(node, at) > 0))))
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
            known: HashTable::new(),
            classes: Vec::new(),
            demands: Vec::new(),
            extras,
        }
    }

    /// Gives the shapes their classes, and returns the class by shape. It must be the first call.
    pub(super) fn classes_of_shapes(&mut self, shapes: &[ShapeId], profile_of: &[u32]) -> Vec<ClassId> {
        let (cluster, dims, ledgers, has_cards) = (self.cluster, self.dims, self.ledgers, self.has_cards);
        let mut demands = vec![0; shapes.len() * dims.len()];
        let sketch = |(demand, &id): (&mut [i64], &ShapeId)| {
            let shape = &cluster[id];
            demand.iter_mut().zip(dims).for_each(|(amount, dim)| *amount = dim.demand(cluster, shape, None));
            let is_usual =
                !has_cards && shape.charges.is_empty() && cluster[shape.template].spec.cards.is_empty();
            (shape.template, is_usual && ledgers.concern(id) == Concern::None)
        };
        let sketches: Vec<_> =
            demands.par_chunks_mut(dims.len()).zip(shapes).with_min_len(4096).map(sketch).collect();
        let mut siblings = vec![0u32; cluster.templates.len()];
        self.demands = demands;
        self.classes.reserve(shapes.len());
        let mut class_of_shape = vec![NONE; cluster.shapes.len()];
        for (row, (&shape, (template, is_usual))) in shapes.iter().zip(sketches).enumerate() {
            let extras = if is_usual { 0 } else { self.extras_of(shape) };
            siblings[template.index()] += 1;
            let may_merge = siblings[template.index()] <= MERGED_SIBLINGS;
            class_of_shape[shape.index()] = self.file(
                Class { shape, profile: profile_of[template.index()], reach: 0, extras },
                row,
                may_merge,
            );
        }
        self.demands.truncate(self.classes.len() * dims.len());
        class_of_shape
    }

    /// The class of a pod that its shape does not fully describe.
    pub(super) fn class(&mut self, shape: ShapeId, profile: u32, usage: Option<&Amounts>) -> ClassId {
        let (cluster, extras) = (self.cluster, self.extras_of(shape));
        self.demands.extend(self.dims.iter().map(|dim| dim.demand(cluster, &cluster[shape], usage)));
        let class = self.file(Class { shape, profile, reach: 0, extras }, self.classes.len(), true);
        self.demands.truncate(self.classes.len() * self.dims.len());
        class
    }

    /// Finds or adds the class whose demand is in this row, which is not that of a class yet.
    #[inline]
    fn file(&mut self, class: Class, row: usize, may_merge: bool) -> ClassId {
        let (width, id) = (self.dims.len(), self.classes.len());
        if may_merge {
            let key_of = |class: &Class, row: usize| {
                (class.profile, class.extras, &self.demands[row * width..][..width])
            };
            let known_key = |&id: &ClassId| key_of(&self.classes[id as usize], id as usize);
            let hash = FxBuildHasher.hash_one(key_of(&class, row));
            if let Some(&id) = self.known.find(hash, |id| known_key(id) == key_of(&class, row)) {
                return id;
            }
            self.known.insert_unique(hash, id as ClassId, |id| FxBuildHasher.hash_one(known_key(id)));
        }
        if row != id {
            (0..width).for_each(|dim| self.demands[id * width + dim] = self.demands[row * width + dim]);
        }
        let mut reach =
            self.reach_with_cards(self.profiles[class.profile as usize].fixed.allowed, class.extras);
        for &(_, nodes) in self.special.iter().filter(|&&(dim, _)| self.demands[id * width + dim] > 0) {
            reach = self.masks.both(reach, nodes);
        }
        self.classes.push(Class { reach, ..class });
        id as ClassId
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

    #[inline]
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
