//! Gangs in every dialect: how a pod names its group, and the objects that size groups.

mod hints;
mod objects;

pub(crate) use hints::GroupHints;
pub(super) use hints::{ANNOTATIONS, APP_ID, PLACEHOLDER, TASK_GROUP, hints, named_in_spec};
pub(super) use objects::{
    HYPER_NODE, POD_GROUP, composite, coscheduling, hyper_node, kai, network_topology, upstream,
    upstream_workload, volcano,
};
pub(crate) use objects::{HyperNode, NETWORK_TIER};
use stowage_solver::model::{Selector, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dialect {
    YuniKorn,
    Coscheduling,
    Volcano,
    Kueue,
    Kai,
    Upstream,
    /// An upstream group of groups.
    Composite,
}

/// How a pod names its group.
#[derive(Clone)]
pub(crate) struct GroupName {
    pub(crate) dialect: Dialect,
    /// Empty for a YuniKorn application that has no id.
    pub(crate) name: Text,
    /// Tells apart groups made from one definition.
    pub(crate) replica: Text,
}

/// The size and shape of a group.
#[derive(Clone)]
pub(crate) struct Group {
    pub(crate) dialect: Dialect,
    /// Set where one object defines several: the part of the name after the object's own.
    pub(crate) part: Option<Text>,
    pub(crate) min_members: u32,
    pub(crate) roles: Vec<GroupRole>,
    pub(crate) domains: Vec<Domain>,
    pub(crate) placeholder_memory: Option<u64>,
    /// The composite group that it belongs to.
    pub(crate) parent: Option<Text>,
    pub(crate) subgroups: Vec<SubgroupPolicy>,
    /// The gangs, as `namespace/name`, that start together with it.
    pub(crate) linked: Vec<Text>,
    pub(crate) queue: Option<Text>,
}

impl Group {
    pub(crate) fn new(dialect: Dialect, min_members: u32) -> Self {
        let (roles, domains, subgroups) = Default::default();
        Self {
            dialect,
            part: None,
            min_members,
            roles,
            domains,
            placeholder_memory: None,
            parent: None,
            subgroups,
            linked: Vec::new(),
            queue: None,
        }
    }

    /// A YuniKorn application, from each task group's name, size and memory per member.
    pub(crate) fn of_task_groups(groups: impl Iterator<Item = (Text, u32, Option<u64>)>) -> Self {
        let mut group = Self::new(Dialect::YuniKorn, 0);
        for (name, min_members, memory) in groups {
            group.min_members = group.min_members.saturating_add(min_members);
            group.roles.push(GroupRole { name, min_members, parent: None, domains: Vec::new() });
            group.placeholder_memory =
                group.placeholder_memory.into_iter().chain(memory.filter(|&bytes| bytes > 0)).min();
        }
        group
    }
}

#[derive(Clone)]
pub(crate) struct GroupRole {
    pub(crate) name: Text,
    pub(crate) min_members: u32,
    /// The role that holds this one.
    pub(crate) parent: Option<Text>,
    pub(crate) domains: Vec<Domain>,
}

/// Keeps some members within one value of a node label.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Domain {
    pub(crate) key: Text,
    pub(crate) required: bool,
    pub(crate) slice_size: Option<u32>,
}

impl Domain {
    pub(crate) fn new(key: Text, required: bool) -> Self {
        Self { key, required, slice_size: None }
    }
}

/// Volcano's rule for dividing a group by the values of some labels.
#[derive(Clone)]
pub(crate) struct SubgroupPolicy {
    pub(crate) name: Text,
    pub(crate) selector: Selector,
    pub(crate) label_keys: Vec<Text>,
    pub(crate) domain: Option<Domain>,
}
