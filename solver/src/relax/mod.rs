//! The fluid relaxation, in which pods may be poured: it gives bounds and says which nodes to open.

mod blends;
mod cover;
mod families;
mod knapsack;

pub(crate) use blends::Blends;
pub(crate) use cover::{Cover, Demand, Supply};
pub(crate) use families::{Families, Family};
pub(crate) use knapsack::Knapsack;

use crate::problem::{ClassId, Problem};
use crate::state::State;
use crate::tables::node_set::NodeSet;

/// A position in [`Reaches`].
pub(crate) type ReachId = u32;

/// Some pods of one class that have the same nodes open to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lot {
    pub(crate) class: ClassId,
    pub(crate) reach: ReachId,
    pub(crate) count: u32,
}

impl Lot {
    /// Every pending pod, class by class.
    pub(crate) fn all(problem: &Problem) -> impl Iterator<Item = Self> + Clone {
        problem.pending_classes().map(|class| Self::new(problem, class, problem.pending_of(class).len()))
    }

    /// The pending pods that have a node, class by class.
    pub(crate) fn placed(state: &State) -> Vec<Self> {
        let is_complete = state.is_complete();
        let placed = |lot: Self| {
            let waiting = if is_complete { 0 } else { state.waiting(lot.class).count() };
            Self { count: lot.count - waiting as u32, ..lot }
        };
        Self::all(state.problem).map(placed).filter(|lot| lot.count > 0).collect()
    }

    /// The pending pods that have none.
    pub(crate) fn waiting(state: &State) -> Vec<Self> {
        let waiting = |lot: Self| Self { count: state.waiting(lot.class).count() as u32, ..lot };
        Self::all(state.problem).map(waiting).filter(|lot| lot.count > 0).collect()
    }

    /// The same pods, confined to the nodes that they wish for.
    #[inline]
    pub(crate) fn preferred(self, problem: &Problem) -> Self {
        Self { reach: problem.classes[self.class].preferred.0, ..self }
    }

    /// One lot for each class and reach.
    pub(crate) fn merged(mut lots: Vec<Self>) -> Vec<Self> {
        lots.sort_unstable_by_key(|lot| (lot.class, lot.reach));
        lots.dedup_by(|later, kept| {
            let is_same = (later.class, later.reach) == (kept.class, kept.reach);
            kept.count += if is_same { later.count } else { 0 };
            is_same
        });
        lots
    }

    pub(crate) fn new(problem: &Problem, class: ClassId, count: usize) -> Self {
        Self { class, reach: problem.classes[class].reach.0, count: count as u32 }
    }
}

/// The problem's masks under their own ids, then any narrower sets that a packer adds.
pub(crate) struct Reaches<'a> {
    masks: &'a [NodeSet],
    added: Vec<NodeSet>,
}

impl<'a> Reaches<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        Self { masks: &problem.masks, added: Vec::new() }
    }

    pub(crate) fn add(&mut self, nodes: NodeSet) -> ReachId {
        self.added.push(nodes);
        self.len() as ReachId - 1
    }

    #[inline]
    pub(crate) fn get(&self, id: ReachId) -> &NodeSet {
        self.masks.get(id as usize).unwrap_or_else(|| &self.added[id as usize - self.masks.len()])
    }

    pub(crate) fn len(&self) -> usize {
        self.masks.len() + self.added.len()
    }
}
