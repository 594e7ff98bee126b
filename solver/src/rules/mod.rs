//! The rules, one to a module. Each turns what it knows of Kubernetes into [`Forms`].

mod affinity;
mod counts;
pub(crate) mod destinations;
pub(crate) mod devices;
pub(crate) mod disk;
mod health;
pub(crate) mod holds;
mod node_affinity;
mod node_limits;
mod ports;
mod reach;
mod rejections;
pub(crate) mod replicas;
mod spread;
pub(crate) mod stock;
mod taints;
pub(crate) mod volumes;

use crate::forms::Forms;

/// Those that read what node sets have left come last.
pub(crate) const RULES: [fn(&mut Forms); 14] = [
    holds::compile,
    taints::compile,
    node_affinity::compile,
    health::compile,
    rejections::compile,
    ports::compile,
    node_limits::compile,
    volumes::compile,
    devices::compile,
    disk::compile,
    spread::compile,
    affinity::compile,
    replicas::compile,
    destinations::compile,
];
