//! Tests of reading, through the public API.

mod admission;
mod cards;
mod disruption;
mod dumps;
mod files;
mod fuzz;
mod gangs;
mod mirror;
mod newer;
mod pods;
mod snapshots;
mod support;
mod tools;
mod usage;
mod workloads;
mod yunikorn;
