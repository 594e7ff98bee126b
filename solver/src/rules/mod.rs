//! The hard rules, one to a module, as the packers see them.

pub(crate) mod affinity;
pub(crate) mod cards;
mod counts;
pub(crate) mod devices;
pub(crate) mod disk;
pub(crate) mod exclusion;
pub(crate) mod fixed;
pub(crate) mod ledgers;
mod reach;
pub(crate) mod spread;
pub(crate) mod stock;
pub(crate) mod volumes;
pub(crate) mod wishes;
