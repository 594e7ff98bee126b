//! Merges pods that every rule treats alike into classes.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::forms::dims::{Dim, Measure};
use crate::forms::{Profile, cards};
use crate::model::{Amounts, CardRequest, Charge, Cluster, ShapeId};
use crate::tables::id::{NONE, id};
use crate::tables::interner::Interner;
use crate::tables::kernel::Columns;
use crate::tables::masks::{EVERYWHERE, MaskId, Masks};

id!(ClassId);

/// Merging is for templates that differ only in idle labels. The shapes of one template differ in
/// size, so past this many they are not worth hashing.
const MERGED_SIBLINGS: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    /// One of the shapes that it stands for.
    pub(crate) shape: ShapeId,
    pub(crate) profile: u32,
    /// The nodes that its node sets allow, and that offer the special resources that it needs.
    pub(crate) reach: MaskId,
    /// The reach, narrowed by each wish that leaves any node, the strongest first.
    pub(crate) preferred: MaskId,
    /// A position in the list of [`Extras`]; zero for the usual pod, which has none.
    pub(crate) extras: u32,
}

/// The rules that depend on a pod's shape, and that most pods lack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Extras {
    /// What it asks of a node with cards.
    pub(crate) cards: Vec<CardRequest>,
    /// It cannot do with GPUs that are only counted.
    pub(crate) needs_cards: bool,
    /// One for each quota, and none for nothing. A running pod has paid already, wherever it goes.
    pub(crate) charges: SmallVec<[Charge; 4]>,
}

pub(super) struct ClassBuilder<'a, 'b> {
    cluster: &'a Cluster,
    dims: &'b [Dim],
    profiles: &'b [Profile],
    masks: &'b mut Masks<'a>,
    /// For each dimension that some nodes lack, the nodes that have it.
    special: Vec<(usize, MaskId)>,
    has_cards: bool,
    reaches: FxHashMap<(MaskId, u32), MaskId>,
    known: HashTable<ClassId>,
    pub(super) classes: Vec<Class>,
    pub(super) demands: Vec<i64>,
    pub(super) extras: Interner<Extras>,
}

impl<'a, 'b> ClassBuilder<'a, 'b> {
    pub(super) fn new(
        cluster: &'a Cluster,
        (dims, capacity): (&'b [Dim], &Columns),
        profiles: &'b [Profile],
        masks: &'b mut Masks<'a>,
    ) -> Self {
        let special = (dims.iter().enumerate())
            .filter(|(_, dim)| Amounts::common_slot(&dim.resource).is_none() && !dim.checks(0))
            .map(|(at, _)| (at, masks.matching(|node, _| capacity.get(node, at) > 0)))
            .filter(|&(_, nodes)| nodes != EVERYWHERE)
            .collect();
        let mut extras = Interner::default();
        extras.intern(Extras::default());
        Self {
            cluster,
            dims,
            profiles,
            masks,
            special,
            has_cards: dims.iter().any(Dim::is_card_share),
            reaches: FxHashMap::default(),
            known: HashTable::new(),
            classes: Vec::new(),
            demands: Vec::new(),
            extras,
        }
    }

    /// Gives the shapes the classes of their pending pods, by shape. It must be the first call.
    pub(super) fn classes_of_shapes(&mut self, shapes: &[ShapeId], profile_of: &[u32]) -> Vec<ClassId> {
        let Self { cluster, dims, profiles, has_cards, .. } = *self;
        let mut demands = vec![0; shapes.len() * dims.len()];
        let sketch = |(demand, &id): (&mut [i64], &ShapeId)| {
            let shape = &cluster[id];
            let profile = &profiles[profile_of[shape.template.index()] as usize];
            measure(demand, cluster, dims, (id, profile), None, false);
            (
                shape.template,
                !has_cards && shape.charges.is_empty() && cluster[shape.template].spec.cards.is_empty(),
            )
        };
        let sketches: Vec<_> =
            demands.par_chunks_mut(dims.len()).zip(shapes).with_min_len(4096).map(sketch).collect();
        let mut siblings = vec![0u32; cluster.templates.len()];
        self.demands = demands;
        self.classes.reserve(shapes.len());
        let mut class_of_shape = vec![ClassId(NONE); cluster.shapes.len()];
        for (row, (&shape, (template, is_usual))) in shapes.iter().zip(sketches).enumerate() {
            let extras = if is_usual { 0 } else { self.extras_of(shape, false) };
            siblings[template.index()] += 1;
            let may_merge = siblings[template.index()] <= MERGED_SIBLINGS;
            class_of_shape[shape.index()] =
                self.file((shape, profile_of[template.index()], extras), EVERYWHERE, row, may_merge);
        }
        self.demands.truncate(self.classes.len() * dims.len());
        class_of_shape
    }

    /// The class of a pod that its shape does not fully describe. A running one has `destinations`.
    pub(super) fn class(
        &mut self,
        (shape, profile): (ShapeId, u32),
        usage: Option<&Amounts>,
        destinations: Option<MaskId>,
    ) -> ClassId {
        let (row, is_running) = (self.classes.len(), destinations.is_some());
        let extras = self.extras_of(shape, is_running);
        self.demands.resize((row + 1) * self.dims.len(), 0);
        let demand = &mut self.demands[row * self.dims.len()..];
        measure(
            demand,
            self.cluster,
            self.dims,
            (shape, &self.profiles[profile as usize]),
            usage,
            is_running,
        );
        let class = self.file((shape, profile, extras), destinations.unwrap_or(EVERYWHERE), row, true);
        self.demands.truncate(self.classes.len() * self.dims.len());
        class
    }

    /// Finds or adds the class whose demand is in this row, which is not that of a class yet.
    #[inline]
    fn file(
        &mut self,
        (shape, profile, extras): (ShapeId, u32, u32),
        within: MaskId,
        row: usize,
        may_merge: bool,
    ) -> ClassId {
        let (width, id) = (self.dims.len(), self.classes.len());
        let mut reach = self.reach_with_cards(self.profiles[profile as usize].allowed, extras);
        reach = self.masks.both(reach, within);
        for &(_, nodes) in self.special.iter().filter(|&&(dim, _)| self.demands[row * width + dim] > 0) {
            reach = self.masks.both(reach, nodes);
        }
        let class = Class { shape, profile, reach, preferred: self.preferred(profile, reach), extras };
        if may_merge {
            let key_of = |class: &Class, row: usize| {
                (class.profile, class.extras, class.reach, &self.demands[row * width..][..width])
            };
            let known_key = |&id: &ClassId| key_of(&self.classes[id], id.0 as usize);
            let hash = FxBuildHasher.hash_one(key_of(&class, row));
            if let Some(&id) = self.known.find(hash, |id| known_key(id) == key_of(&class, row)) {
                return id;
            }
            self.known.insert_unique(hash, ClassId(id as u32), |id| FxBuildHasher.hash_one(known_key(id)));
        }
        if row != id {
            self.demands.copy_within(row * width..(row + 1) * width, id * width);
        }
        self.classes.push(class);
        ClassId(id as u32)
    }

    #[inline]
    fn preferred(&mut self, profile: u32, reach: MaskId) -> MaskId {
        let wishes = &self.profiles[profile as usize].wishes;
        if wishes.is_empty() {
            return reach;
        }
        let mut wishes = wishes.clone();
        wishes.sort_by_key(|wish| Reverse(wish.weight));
        wishes.iter().fold(reach, |nodes, wish| self.masks.narrowed(nodes, wish.nodes))
    }

    fn extras_of(&mut self, id: ShapeId, is_running: bool) -> u32 {
        let shape = &self.cluster[id];
        let spec = &self.cluster[shape.template].spec;
        let mut extras = Extras { needs_cards: !spec.cards.is_empty(), ..Extras::default() };
        if self.has_cards || extras.needs_cards {
            extras.cards = cards::requests_of(spec, &shape.requests);
        }
        for charge in shape.charges.iter().filter(|charge| charge.amount > 0 && !is_running) {
            match extras.charges.iter_mut().find(|known| known.quota == charge.quota) {
                Some(known) => known.amount = known.amount.saturating_add(charge.amount),
                None => extras.charges.push(*charge),
            }
        }
        self.extras.intern(extras)
    }

    #[inline]
    fn reach_with_cards(&mut self, allowed: MaskId, extras: u32) -> MaskId {
        let Extras { cards, needs_cards: true, .. } = &self.extras[extras as usize] else { return allowed };
        *self.reaches.entry((allowed, extras)).or_insert_with(|| {
            let serving = self.masks.matching(|_, node| {
                let usable =
                    |request: &CardRequest| node.cards.iter().filter(|card| request.accepts(card)).count();
                !node.cards.is_empty()
                    && cards.iter().all(|request| usable(request) >= request.count as usize)
            });
            self.masks.both(allowed, serving)
        })
    }
}

/// Headroom is for moves to leave, so a pending pod may use it.
#[inline]
fn measure(
    demand: &mut [i64],
    cluster: &Cluster,
    dims: &[Dim],
    (shape, profile): (ShapeId, &Profile),
    usage: Option<&Amounts>,
    is_running: bool,
) {
    for (amount, dim) in demand.iter_mut().zip(dims) {
        let is_waived = !is_running && matches!(dim.measure, Measure::Headroom { .. });
        *amount = if is_waived { 0 } else { dim.demand(cluster, &cluster[shape], usage) };
    }
    profile.takes.iter().for_each(|&(dim, amount)| demand[dim as usize] += i64::from(amount));
}
