//! Reads cluster dumps, manifests, snapshots and plans for stowage.

pub mod plan;
