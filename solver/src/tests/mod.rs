//! Tests that cross modules: the packers' rules, the verifier and the explanations.

mod build;
mod capacity;
mod devices;
mod explain;
mod guards;
mod harm;
pub(crate) mod laws;
mod layers;
mod moves;
mod optimality;
mod packing;
pub(crate) mod random;
mod rebalancing;
mod rejections;
mod volumes;
