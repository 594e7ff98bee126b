//! Disjoint sets of small numbers.

pub(crate) struct Partition(Vec<usize>);

impl Partition {
    pub(crate) fn new(size: usize) -> Self {
        Self((0..size).collect())
    }

    /// The member that stands for the set.
    pub(crate) fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    pub(crate) fn unite(&mut self, members: impl IntoIterator<Item = usize>) {
        let mut first = None;
        for member in members {
            let root = self.root(member);
            self.0[root] = *first.get_or_insert(root);
        }
    }
}
