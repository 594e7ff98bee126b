//! Rules that keep pods apart: NodePorts, InterPodAffinity's anti-affinity, and node limits.
//!
//! Each says that a domain which holds an *owner* holds at most so many *subjects*. None depends
//! on the order of placement.

use rustc_hash::FxHashMap;

use crate::Rule;
use crate::tables::node_index::KeyId;
use crate::tables::pod_groups::GroupId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Exclusion<'a> {
    /// Without an address, wildcard users own it and all users of the port are its subjects.
    Port {
        port: u16,
        protocol: &'a str,
        address: Option<&'a str>,
    },
    AntiAffinity {
        group: GroupId,
        key: KeyId,
    },
    Limit {
        group: GroupId,
        most: u32,
    },
}

impl Exclusion<'_> {
    pub(crate) fn rule(&self) -> Rule {
        match self {
            Self::Port { .. } => Rule::HostPort,
            Self::AntiAffinity { .. } => Rule::PodAntiAffinity,
            Self::Limit { .. } => Rule::NodeLimit,
        }
    }

    /// The label that gives the domains; `None` if each node is one.
    pub(crate) fn key(&self) -> Option<KeyId> {
        match *self {
            Self::AntiAffinity { key, .. } => Some(key),
            _ => None,
        }
    }

    pub(crate) fn group(&self) -> Option<GroupId> {
        match *self {
            Self::AntiAffinity { group, .. } | Self::Limit { group, .. } => Some(group),
            Self::Port { .. } => None,
        }
    }

    pub(crate) fn part(&self, id: u32, owner: bool, subject: bool) -> Part {
        let (most, counts_self) =
            if let Self::Limit { most, .. } = *self { (most, true) } else { (0, false) };
        Part { exclusion: id, most, counts_self, owner, subject }
    }
}

/// A pod's part in one exclusion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Part {
    pub(crate) exclusion: u32,
    most: u32,
    counts_self: bool,
    pub(crate) owner: bool,
    pub(crate) subject: bool,
}

impl Part {
    /// How many more such pods the domain takes.
    #[inline]
    pub(crate) fn room(&self, present: Presence) -> u32 {
        let left = self.most.saturating_sub(present.subjects);
        match (self.owner, self.subject) {
            (true, true) if self.counts_self => left,
            (true, true) => u32::from(present == Presence::default()),
            (true, false) if present.subjects > self.most => 0,
            (false, true) if present.owners > 0 => left,
            _ => u32::MAX,
        }
    }
}

/// Who is in one domain of one exclusion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Presence {
    owners: u32,
    subjects: u32,
}

impl Presence {
    #[inline]
    pub(crate) fn count(&mut self, part: &Part, pods: i32) {
        self.owners = self.owners.wrapping_add_signed(pods * i32::from(part.owner));
        self.subjects = self.subjects.wrapping_add_signed(pods * i32::from(part.subject));
    }
}

/// Sparse, so that it does not grow with rules times nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Presences(FxHashMap<(u32, u32), Presence>);

impl Presences {
    pub(crate) fn with_capacity(entries: usize) -> Self {
        Self(FxHashMap::with_capacity_and_hasher(entries, Default::default()))
    }

    #[inline]
    pub(crate) fn get(&self, exclusion: u32, domain: u32) -> Presence {
        self.0.get(&(exclusion, domain)).copied().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn count(&mut self, part: &Part, domain: u32, pods: i32) {
        let present = self.0.entry((part.exclusion, domain)).or_default();
        present.count(part, pods);
        if *present == Presence::default() {
            self.0.remove(&(part.exclusion, domain));
        }
    }

    /// Each exclusion and domain that holds anyone, in no set order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, u32, Presence)> {
        self.0.iter().map(|(&(exclusion, domain), &present)| (exclusion, domain, present))
    }
}
