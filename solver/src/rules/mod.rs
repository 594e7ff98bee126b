//! The hard rules, one to a module, as the packers see them.

pub(crate) mod ledgers;
