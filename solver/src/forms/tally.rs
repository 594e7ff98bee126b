//! Counts of pods by node or domain, and the laws that they must keep.
//!
//! A tally counts its *members*, and its law binds its *owners*. A pod that avoids its own kind is both.

use rustc_hash::FxHashMap;

use crate::rule::Rule;
use crate::tables::id::id;
use crate::tables::masks::MaskId;
use crate::tables::topology::KeyId;

id!(TallyId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tally {
    pub(crate) law: Law,
    pub(crate) key: KeyId,
    /// Pods on other nodes are not counted.
    pub(crate) nodes: MaskId,
    pub(crate) force: Force,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Law {
    /// A cap: an owner shares its domain with no other member.
    Apart,
    /// A cap: a domain with an owner holds at most so many members.
    AtMost(u32),
    /// A cap that floats: an owner's domain holds at most `max_skew` more members than the emptiest.
    /// `domains` is how many there are, or `u32::MAX` if the emptiest always counts as empty.
    Even { max_skew: u32, domains: u32 },
    /// A group: an owner shares its domain with a member.
    Near,
    /// A group: the members are in at least so many domains, if they are that many.
    Span(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Force {
    Hard(Rule),
    /// A stated preference, with its weight.
    Preferred(u32),
    /// Nobody stated it, so it yields to what anybody did.
    Implied(u32),
}

/// What a stated weight of one costs availability. Implied weights add up to less.
pub(crate) const STATED: u64 = 4;

impl Tally {
    #[inline]
    pub(crate) fn is_hard(&self) -> bool {
        matches!(self.force, Force::Hard(_))
    }

    /// What one breach costs availability.
    #[inline]
    pub(crate) fn weight(&self) -> u64 {
        match self.force {
            Force::Hard(_) => 0,
            Force::Preferred(weight) => u64::from(weight) * STATED,
            Force::Implied(weight) => weight.into(),
        }
    }

    /// A fixed cap binds those who are there as well as those who come, until they have gone.
    /// The other laws are judged on arrival, and stop seeing a pod once it is told to go.
    #[inline]
    pub(crate) fn is_fixed_cap(&self) -> bool {
        matches!(self.law, Law::Apart | Law::AtMost(_))
    }
}

/// A pod's part in one tally.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Part {
    pub(crate) tally: TallyId,
    pub(crate) is_owner: bool,
    pub(crate) is_member: bool,
}

/// Who is in one domain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cell {
    pub(crate) owners: u32,
    pub(crate) members: u32,
    /// Pods that are among both.
    both: u32,
}

impl Cell {
    #[inline]
    pub(crate) fn count(&mut self, part: Part, pods: i32) {
        let add = |sum: &mut u32, counts: bool| *sum = sum.wrapping_add_signed(pods * i32::from(counts));
        add(&mut self.owners, part.is_owner);
        add(&mut self.members, part.is_member);
        add(&mut self.both, part.is_owner && part.is_member);
    }

    /// How many more pods with this part a fixed cap lets in. Other laws set no such limit.
    #[inline]
    pub(crate) fn room(self, law: Law, part: Part) -> u32 {
        let most = match law {
            Law::Apart if part.is_owner && part.is_member => return u32::from(self == Self::default()),
            Law::Apart => 0,
            Law::AtMost(most) => most,
            _ => return u32::MAX,
        };
        match (part.is_owner || self.owners > 0, part.is_member) {
            (true, true) => most.saturating_sub(self.members),
            (true, false) if self.members > most => 0,
            _ => u32::MAX,
        }
    }
}

/// The counts of one tally. It is sparse, so that nothing grows with rules times nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    cells: FxHashMap<u32, Cell>,
    pub(crate) members: u32,
    /// The domains that hold a member.
    occupied: u32,
    /// Under [`Law::Even`]: the members of the emptiest domain, and how many domains have more.
    least: u32,
    above_least: u32,
    /// By how much the pods fall short of the law where they are.
    pub(crate) breaches: u64,
    /// The owners have all yet to arrive, so those that only want their own kind can found just one group.
    are_new: bool,
}

impl Counts {
    pub(crate) fn new(domains: usize, are_new: bool) -> Self {
        Self {
            cells: FxHashMap::with_capacity_and_hasher(domains, Default::default()),
            are_new,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn cell(&self, domain: u32) -> Cell {
        self.cells.get(&domain).copied().unwrap_or_default()
    }

    /// The domains that hold anyone, in no set order.
    pub(crate) fn cells(&self) -> impl ExactSizeIterator<Item = (u32, Cell)> + Clone {
        self.cells.iter().map(|(&domain, &cell)| (domain, cell))
    }

    #[inline]
    pub(crate) fn count(&mut self, law: Law, part: Part, domain: u32, pods: i32) {
        let cell = self.cells.entry(domain).or_default();
        let old = *cell;
        cell.count(part, pods);
        let new = *cell;
        if new == Cell::default() {
            self.cells.remove(&domain);
        }
        let (least, was_split) = (self.least, self.occupied > 1);
        self.members = self.members + new.members - old.members;
        self.occupied = self.occupied + u32::from(new.members > 0) - u32::from(old.members > 0);
        if let Law::Even { domains, .. } = law {
            self.above_least =
                self.above_least + u32::from(new.members > least) - u32::from(old.members > least);
            if new.members < least || self.above_least == domains {
                let counts = || self.cells.values().map(|cell| cell.members);
                self.least = if self.occupied < domains { 0 } else { counts().min().unwrap_or(0) };
                self.above_least = counts().filter(|&members| members > self.least).count() as u32;
            }
        }
        self.breaches = match law {
            Law::Span(domains) => domains.min(self.members).saturating_sub(self.occupied).into(),
            _ if self.least != least || (law == Law::Near && was_split != (self.occupied > 1)) => {
                self.cells.values().map(|&cell| self.breaches_in(law, cell)).sum()
            }
            _ => self.breaches + self.breaches_in(law, new) - self.breaches_in(law, old),
        };
    }

    /// The domains that hold a member.
    #[inline]
    pub(crate) fn occupied(&self) -> u32 {
        self.occupied
    }

    /// Under [`Law::Even`], the members of the emptiest domain.
    #[inline]
    pub(crate) fn least(&self) -> u32 {
        self.least
    }

    /// By how much one more pod in the domain would fall short of the law, as the scheduler sees it on arrival.
    #[inline]
    pub(crate) fn regret(&self, law: Law, part: Part, domain: u32) -> u32 {
        match law {
            Law::Apart => {
                let cell = self.cell(domain);
                u32::from(part.is_owner) * cell.members + u32::from(part.is_member) * cell.owners
            }
            Law::AtMost(_) => u32::from(self.cell(domain).room(law, part) == 0),
            Law::Even { max_skew, .. } if part.is_owner => (self.cell(domain).members
                + u32::from(part.is_member))
            .saturating_sub(self.least.saturating_add(max_skew)),
            // The first pod of a group that only wants its own kind may start anywhere.
            Law::Near if part.is_owner && !(part.is_member && self.members == 0) => {
                u32::from(self.cell(domain).members == 0)
            }
            Law::Span(least) if self.occupied < least => u32::from(self.cell(domain).members > 0),
            _ => 0,
        }
    }

    /// Whether [`Self::regret`] is zero in every domain.
    #[inline]
    pub(crate) fn is_indifferent(&self, law: Law, part: Part) -> bool {
        match law {
            Law::Apart | Law::AtMost(_) => self.cells.is_empty(),
            Law::Even { .. } => !part.is_owner,
            Law::Near => !part.is_owner || (part.is_member && self.members == 0),
            Law::Span(least) => self.occupied >= least || self.members == 0,
        }
    }

    /// One domain's part in the breaches.
    #[inline]
    pub(crate) fn breaches_in(&self, law: Law, cell: Cell) -> u64 {
        match law {
            _ if cell.owners == 0 => 0,
            Law::Apart => u64::from(cell.owners) * u64::from(cell.members) - u64::from(cell.both),
            Law::AtMost(most) => cell.members.saturating_sub(most).into(),
            Law::Even { max_skew, .. } => {
                cell.members.saturating_sub(self.least.saturating_add(max_skew)).into()
            }
            Law::Near => {
                let has_only_own_kind = cell.members == cell.both && (self.are_new || cell.members == 1);
                let is_adrift = cell.members == 0 || (has_only_own_kind && self.occupied > 1);
                if is_adrift { cell.owners.into() } else { 0 }
            }
            Law::Span(_) => 0,
        }
    }
}
