//! The hard rules, one to a module, as the packers see them.

pub(crate) mod affinity;
pub(crate) mod cards;
pub(crate) mod exclusion;
pub(crate) mod fixed;
pub(crate) mod ledgers;
pub(crate) mod spread;
