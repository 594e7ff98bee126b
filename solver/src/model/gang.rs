//! Pods that start together or not at all.

use super::Text;

/// If any pending member is placed, every minimum must be met, running members included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gang {
    pub namespace: Text,
    pub name: Text,
    /// Across all roles. Zero makes a group that only shares a topology.
    pub min_members: u32,
    pub roles: Vec<Role>,
    pub topology: Vec<Topology>,
    /// The smallest memory size of the gang's placeholder pods.
    pub lowest_placeholder_memory: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Role {
    pub name: Text,
    pub min_members: u32,
}

/// Keeps members, running ones included, on nodes with one value of a label.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    pub key: Text,
    /// Otherwise it is only a wish.
    pub required: bool,
    /// The positions of the roles that it binds together; empty for the whole gang.
    pub roles: Vec<u32>,
    /// If set, members may use several domains, each holding a multiple of this many.
    pub slice_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Membership {
    /// A position in the cluster's gangs.
    pub gang: u32,
    /// A position in that gang's roles.
    pub role: Option<u32>,
}

impl Topology {
    pub(crate) fn binds(&self, role: Option<u32>) -> bool {
        self.roles.is_empty() || role.is_some_and(|role| self.roles.contains(&role))
    }
}
