//! How far the order and the exact place of a pod matter.
//!
//! Spread and affinity are judged when a pod arrives, so the pods that read or change the same
//! counters form a *chain* whose order must be kept. Even so, such a pod can change nodes freely
//! as long as no counter can tell the two nodes apart.

use super::Problem;
use super::classes::ClassId;
use super::profile::Profile;
use crate::rules::fixed::MaskId;
use crate::rules::ledgers::Concern;
use crate::tables::interner::Interner;
use crate::tables::node_index::KeyId;

/// The ways in which a pod's counters tell nodes apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tether {
    pub(crate) keys: Vec<KeyId>,
    pub(crate) masks: Vec<MaskId>,
}

#[derive(Default)]
pub(crate) struct Ties {
    pub(crate) chains: usize,
    /// The first is the empty tether.
    pub(crate) tethers: Vec<Tether>,
    /// By profile.
    tether_of: Vec<u32>,
    /// By class; empty if there is no chain.
    chain_of: Vec<Option<u32>>,
}

impl Ties {
    pub(super) fn new(problem: &Problem) -> Self {
        let mut tethers = Interner::default();
        tethers.intern(Tether::default());
        let tether_of =
            problem.profiles.iter().map(|profile| tethers.intern(tether(problem, profile))).collect();
        let (chains, chain_of) = chains(problem);
        Self { chains, tethers: tethers.into_values(), tether_of, chain_of }
    }

    #[inline]
    pub(crate) fn chain(&self, class: ClassId) -> Option<u32> {
        *self.chain_of.get(class as usize)?
    }

    #[inline]
    pub(crate) fn tether(&self, profile: u32) -> u32 {
        self.tether_of[profile as usize]
    }
}

fn censuses(profile: &Profile) -> impl Iterator<Item = u32> {
    profile.skew_limits.iter().map(|limit| limit.census).chain(profile.counted_in.iter().copied())
}

fn attractions(profile: &Profile) -> impl Iterator<Item = u32> {
    profile.attraction.into_iter().chain(profile.anchors.iter().copied())
}

fn tether(problem: &Problem, profile: &Profile) -> Tether {
    let couplings = &problem.couplings;
    let mut tether = Tether::default();
    for census in censuses(profile).map(|id| &couplings.censuses[id as usize]) {
        tether.keys.push(census.key);
        if !problem.mask(profile.fixed.allowed).is_subset(problem.mask(census.nodes)) {
            tether.masks.push(census.nodes);
        }
    }
    tether.keys.extend(attractions(profile).flat_map(|id| &couplings.attractions[id as usize].keys));
    let wide = |&key: &KeyId| !problem.topologies[key as usize].is_per_node();
    let exclusions = profile.parts.iter().map(|part| &couplings.exclusions[part.exclusion as usize]);
    tether.keys.extend(exclusions.filter_map(|exclusion| exclusion.key()).filter(wide));
    tether.keys.extend(profile.gang.iter().flat_map(|member| &problem.gang_keys[member.gang as usize]));
    for ids in [&mut tether.keys, &mut tether.masks] {
        ids.sort_unstable();
        ids.dedup();
    }
    tether
}

/// Joins the counters that a class touches, with one more that stands for the ledgers.
fn chains(problem: &Problem) -> (usize, Vec<Option<u32>>) {
    let first_attraction = problem.couplings.censuses.len() as u32;
    let ledgers = first_attraction + problem.couplings.attractions.len() as u32;
    if ledgers == 0 && problem.extras.iter().all(|extras| extras.concern != Concern::Ordered) {
        return (0, Vec::new());
    }
    let mut parent: Vec<u32> = (0..=ledgers).collect();
    fn root(parent: &mut [u32], mut id: u32) -> u32 {
        while parent[id as usize] != id {
            parent[id as usize] = parent[parent[id as usize] as usize];
            id = parent[id as usize];
        }
        id
    }
    let mut chain_of: Vec<Option<u32>> = (0..problem.classes.len() as ClassId)
        .map(|class| {
            let profile = problem.profile(class);
            let in_ledgers = (problem.extras(class).concern == Concern::Ordered).then_some(ledgers);
            let counters = censuses(profile).chain(attractions(profile).map(|id| id + first_attraction));
            counters.chain(in_ledgers).reduce(|first, other| {
                let (first, other) = (root(&mut parent, first), root(&mut parent, other));
                parent[other as usize] = first;
                first
            })
        })
        .collect();
    let mut numbers = Interner::default();
    for chain in chain_of.iter_mut().flatten() {
        *chain = numbers.intern(root(&mut parent, *chain));
    }
    (numbers.len(), chain_of)
}
