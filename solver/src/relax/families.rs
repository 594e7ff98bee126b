//! Splits a problem into parts that share no node, such as a tainted GPU pool and the rest.

use std::cmp::Reverse;

use super::{Blends, Lot, ReachId, Reaches};
use crate::problem::Problem;
use crate::tables::id::NONE;
use crate::tables::node_set::NodeSet;

/// How many node sets of a family the relaxation watches; one bit each in a signature.
const WATCHED_SETS: usize = u16::BITS as usize;

pub(crate) struct Family {
    pub(crate) nodes: Vec<u32>,
    /// The first watched set is the whole family; the others are its most crowded reaches.
    pub(crate) watched: usize,
    pub(crate) blends: Blends,
    lots: usize,
}

pub(crate) struct Families {
    pub(crate) list: Vec<Family>,
    /// By node, the watched sets of its family that hold it.
    pub(crate) signatures: Vec<u16>,
    /// By reach.
    places: Vec<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    family: u32,
    /// The watched sets that hold the whole reach.
    within: u16,
    nodes: u32,
}

impl Families {
    pub(crate) fn new(problem: &Problem, reaches: &Reaches, lots: impl Iterator<Item = Lot>) -> Self {
        let (mut pods, mut lot_counts) = (vec![0u64; reaches.len()], vec![0; reaches.len()]);
        for lot in lots {
            pods[lot.reach as usize] += u64::from(lot.count);
            lot_counts[lot.reach as usize] += 1;
        }
        let mut places = vec![Place { family: NONE, within: 1, nodes: 0 }; reaches.len()];
        let mut used: Vec<ReachId> =
            (0..reaches.len() as ReachId).filter(|&id| pods[id as usize] > 0).collect();
        used.iter().for_each(|&id| places[id as usize].nodes = reaches.get(id).count() as u32);
        used.retain(|&id| places[id as usize].nodes > 0);
        used.sort_by_key(|&id| Reverse(places[id as usize].nodes));

        let (sets, family_of) = merge_overlapping(problem.nodes, used.iter().map(|&id| reaches.get(id)));
        let mut members = vec![Vec::new(); sets.len()];
        for &id in &used {
            let family = reaches.get(id).iter().next().map_or(NONE, |node| family_of[node]);
            places[id as usize].family = family;
            members[family as usize].push(id);
        }
        let mut signatures = vec![1; problem.nodes];
        let list = (sets.iter().zip(members))
            .map(|(set, members)| {
                let nodes: Vec<u32> = set.iter().map(|node| node as u32).collect();
                let mut watched = members.clone();
                watched.retain(|&id| (places[id as usize].nodes as usize) < nodes.len());
                watched.sort_by_key(|&id| Reverse(pods[id as usize]));
                watched.truncate(WATCHED_SETS - 1);
                let sets = || (1..).zip(watched.iter().map(|&id| reaches.get(id)));
                sets().for_each(|(bit, set)| set.iter().for_each(|node| signatures[node] |= 1 << bit));
                for &id in &members {
                    let (place, reach) = (&mut places[id as usize], reaches.get(id));
                    // Whichever is shorter to read: its nodes, or its words once for each set.
                    place.within = if (place.nodes as usize) < reach.words().len() {
                        reach.iter().fold(u16::MAX, |within, node| within & signatures[node])
                    } else {
                        sets().fold(1, |within, (bit, set)| within | u16::from(reach.is_subset(set)) << bit)
                    };
                }
                let capacity = |at: usize, dim| problem.capacity.get(nodes[at] as usize, dim) as f64;
                let blends = Blends::new(nodes.len(), problem.dims.len(), capacity);
                Family {
                    nodes,
                    blends,
                    watched: watched.len() + 1,
                    lots: members.iter().map(|&id| lot_counts[id as usize]).sum(),
                }
            })
            .collect();
        Self { list, signatures, places }
    }

    /// `None` for a reach without nodes.
    #[inline]
    pub(crate) fn family_of(&self, reach: ReachId) -> Option<usize> {
        Some(self.places[reach as usize].family)
            .filter(|&family| family != NONE)
            .map(|family| family as usize)
    }

    #[inline]
    pub(crate) fn within(&self, reach: ReachId) -> u16 {
        self.places[reach as usize].within
    }

    /// How many nodes the reach has.
    #[inline]
    pub(crate) fn width(&self, reach: ReachId) -> usize {
        self.places[reach as usize].nodes as usize
    }

    /// The lots of each family, without those that reach no node.
    pub(crate) fn sort(&self, lots: impl IntoIterator<Item = Lot>) -> Vec<Vec<Lot>> {
        let mut sorted: Vec<Vec<Lot>> =
            self.list.iter().map(|family| Vec::with_capacity(family.lots)).collect();
        for lot in lots {
            self.family_of(lot.reach).inspect(|&family| sorted[family].push(lot));
        }
        sorted
    }
}

/// Unites sets that overlap. Given the largest first, most turn out to be subsets and cost little.
fn merge_overlapping<'a>(nodes: usize, sets: impl Iterator<Item = &'a NodeSet>) -> (Vec<NodeSet>, Vec<u32>) {
    let mut merged: Vec<Option<NodeSet>> = Vec::new();
    let mut owner = vec![NONE; nodes];
    for set in sets {
        let home = set.iter().next().and_then(|node| merged.get(owner[node] as usize)?.as_ref());
        if home.is_some_and(|home| set.is_subset(home)) {
            continue;
        }
        let mut union = set.clone();
        for node in set.iter() {
            merged.get_mut(owner[node] as usize).and_then(Option::take).inspect(|other| union.unite(other));
        }
        union.iter().for_each(|node| owner[node] = merged.len() as u32);
        merged.push(Some(union));
    }
    let merged: Vec<NodeSet> = merged.into_iter().flatten().collect();
    for (family, set) in merged.iter().enumerate() {
        set.iter().for_each(|node| owner[node] = family as u32);
    }
    (merged, owner)
}
