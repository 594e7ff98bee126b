//! Sets of nodes, one bit each.

use std::hash::{Hash, Hasher};

use bitvec::prelude::{BitVec, Lsb0};

/// Bits past the last node are always zero, so whole words can be compared and counted.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct NodeSet(BitVec<u64, Lsb0>);

/// Some nodes of one block of 64. A list of these is a set that costs nothing for the nodes it lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    pub(crate) block: u32,
    pub(crate) bits: u64,
}

impl Word {
    pub(crate) fn of(node: usize) -> Self {
        Self { block: (node / 64) as u32, bits: 1 << (node % 64) }
    }

    #[inline]
    pub(crate) fn nodes(self) -> impl Iterator<Item = usize> {
        nodes_in(self.block as usize, self.bits)
    }
}

impl NodeSet {
    pub(crate) fn none(nodes: usize) -> Self {
        Self(BitVec::repeat(false, nodes))
    }

    pub(crate) fn all(nodes: usize) -> Self {
        let mut bits = BitVec::repeat(true, nodes);
        bits.set_uninitialized(false);
        Self(bits)
    }

    pub(crate) fn of(nodes: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self::none(nodes);
        members.into_iter().for_each(|node| set.insert(node));
        set
    }

    /// Hot loops read words: bit by bit access through `bitvec` is over ten times slower.
    #[inline]
    pub(crate) fn words(&self) -> &[u64] {
        self.0.as_raw_slice()
    }

    pub(crate) fn sparse(&self) -> Vec<Word> {
        (0..)
            .zip(self.words())
            .filter(|&(_, &bits)| bits != 0)
            .map(|(block, &bits)| Word { block, bits })
            .collect()
    }

    #[inline]
    pub(crate) fn contains(&self, node: usize) -> bool {
        self.words()[node / 64] >> (node % 64) & 1 == 1
    }

    #[inline]
    pub(crate) fn insert(&mut self, node: usize) {
        self.0.as_raw_mut_slice()[node / 64] |= 1 << (node % 64);
    }

    #[inline]
    pub(crate) fn remove(&mut self, node: usize) {
        self.0.as_raw_mut_slice()[node / 64] &= !(1 << (node % 64));
    }

    pub(crate) fn intersect(&mut self, other: &Self) {
        self.combine(other, |mine, theirs| mine & theirs);
    }

    pub(crate) fn unite(&mut self, other: &Self) {
        self.combine(other, |mine, theirs| mine | theirs);
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.combine(other, |mine, theirs| mine & !theirs);
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        self.words().iter().zip(other.words()).all(|(mine, theirs)| mine & !theirs == 0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words().iter().all(|&word| word == 0)
    }

    pub(crate) fn count(&self) -> usize {
        self.words().iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        self.words().iter().enumerate().flat_map(|(block, &word)| nodes_in(block, word))
    }

    fn combine(&mut self, other: &Self, rule: impl Fn(u64, u64) -> u64) {
        for (mine, &theirs) in self.0.as_raw_mut_slice().iter_mut().zip(other.words()) {
            *mine = rule(*mine, theirs);
        }
    }
}

/// The members of one word of a set.
#[inline]
pub(crate) fn nodes_in(block: usize, mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(block * 64 + bit as usize)
    })
}

impl PartialEq for NodeSet {
    fn eq(&self, other: &Self) -> bool {
        self.words() == other.words()
    }
}

impl Hash for NodeSet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.words().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_set_has_no_bits_past_its_end() {
        assert_eq!(NodeSet::all(70), NodeSet::of(70, 0..70));
        assert_eq!(NodeSet::all(70).iter().last(), Some(69));
    }
}
