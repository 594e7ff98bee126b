//! The nodes that are worth a look for one pod, as far as whole words of them can be told.

use smallvec::SmallVec;

use super::{Ask, FEW_LANES, Preferences};
use crate::forms::tally::{Law, TallyId};
use crate::model::PodId;
use crate::problem::{ClassId, Needs, Problem};
use crate::state::Counters;
use crate::tables::node_set::{NodeSet, Word};
use crate::tables::topology::EACH_NODE;

pub(super) struct Field<'s> {
    pub(super) pod: PodId,
    pub(super) class: ClassId,
    /// In ascending order. They may hold nodes that the sets below leave out.
    pub(super) words: &'s [Word],
    sets: SmallVec<[&'s [u64]; 4]>,
    /// Domains that a law refuses, each with the nodes where that law counts.
    barred: SmallVec<[(&'s [u64], &'s [u64]); 4]>,
    /// A tally whose few members it must be near.
    near: Option<TallyId>,
    needs: Needs,
    followers: Option<(ClassId, u32)>,
    pub(super) has_preferences: bool,
    /// Some preference has left nodes out.
    pub(super) is_narrowed: bool,
    /// Of asking one node about the rest of the rules.
    pub(super) work_per_node: u64,
}

impl<'s> Field<'s> {
    #[inline]
    pub(super) fn new(counters: &Counters<'s>, pod: PodId, ask: Ask<'s>, heeds_preferences: bool) -> Self {
        let (problem, class) = (counters.problem, counters.problem.class_of(pod));
        let (profile, reach) = (problem.profile(class), problem.classes[class].reach);
        let mask = if heeds_preferences { problem.classes[class].preferred } else { reach };
        let mut field = Self {
            pod,
            class,
            words: ask.within.unwrap_or_else(|| problem.words(mask)),
            sets: SmallVec::new(),
            barred: SmallVec::new(),
            near: None,
            needs: problem.needs(class),
            followers: ask.followers,
            has_preferences: !profile.wishes.is_empty(),
            is_narrowed: mask != reach,
            work_per_node: 20 + 20 * profile.parts.len() as u64 + 200 * profile.checks.len() as u64,
        };
        field.sets.push(problem.masks[mask].words());
        field.sets.extend(ask.among.map(NodeSet::words));
        if let Some((other, count)) = ask.followers {
            field.sets.push(problem.reach(other).words());
            for (dim, amount) in problem.amounts_needed(other) {
                let more = amount.saturating_mul(count.into());
                match field.needs.iter_mut().find(|need| need.0 == dim) {
                    Some(need) => need.1 = need.1.saturating_add(more),
                    None => field.needs.push((dim, more)),
                }
            }
        }
        for &part in &profile.parts {
            let (tally, counts) = (&problem.tallies[part.tally], &counters.tallies[part.tally]);
            field.has_preferences |= !tally.is_hard();
            if !(tally.is_hard() || heeds_preferences) || counts.is_indifferent(tally.law, part) {
                continue;
            }
            let topology = &problem.topologies[tally.key];
            if let Some(sets) = topology.sets().filter(|_| tally.key != EACH_NODE) {
                let refused =
                    (0..).zip(sets).filter(|&(domain, _)| counts.regret(tally.law, part, domain) > 0);
                let known = field.barred.len();
                field
                    .barred
                    .extend(refused.map(|(_, set)| (set.words(), problem.masks[tally.nodes].words())));
                field.is_narrowed |= !tally.is_hard() && field.barred.len() > known;
            } else if tally.law == Law::Near
                && ask.within.is_none()
                && counts.cells().len() * 4 < topology.domains()
            {
                field.near = Some(part.tally);
                field.is_narrowed |= !tally.is_hard();
            }
        }
        field.has_preferences &= ask.preferences != Preferences::Ignore;
        field
    }

    /// The nodes beside the pods that it must be near, if those are few.
    pub(super) fn anchors<'c>(&self, counters: &'c Counters) -> Option<impl Iterator<Item = Word> + use<'c>> {
        let (id, problem): (_, &'c Problem) = (self.near?, counters.problem);
        let topology = &problem.topologies[problem.tallies[id].key];
        let held = counters.tallies[id].cells().filter(|(_, cell)| cell.members > 0);
        Some(held.flat_map(move |(domain, _)| topology.words(domain)).copied())
    }

    /// Those of the word's nodes that are in the field and have room.
    #[inline]
    pub(super) fn roomy(&self, counters: &Counters, Word { block, bits }: Word) -> u64 {
        let at = block as usize;
        let bits = self.sets.iter().fold(bits, |bits, set| bits & set[at]);
        let bits =
            self.barred.iter().fold(bits, |bits, (domain, counted)| bits & !(domain[at] & counted[at]));
        if bits.count_ones() > FEW_LANES {
            return bits & counters.free.fitting(counters.problem.level, at, &self.needs);
        }
        let has_room =
            |&node: &usize| self.needs.iter().all(|&(dim, amount)| counters.free.get(node, dim) >= amount);
        Word { block, bits }.nodes().filter(has_room).fold(0, |bits, node| bits | Word::of(node).bits)
    }

    /// What the pod and its followers take.
    #[inline]
    pub(super) fn amount(&self, problem: &Problem, dim: usize) -> f32 {
        let followers =
            self.followers.map_or(0.0, |(class, count)| problem.demand(class)[dim] as f32 * count as f32);
        problem.demand(self.class)[dim] as f32 + followers
    }
}
