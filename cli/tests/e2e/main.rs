//! Runs the real binary as a user would. It is one test program, since linking is slow.

mod buying;
mod commands;
mod config;
mod failures;
mod files;
mod harness;
#[cfg(unix)]
mod live;
mod manifests;
mod manual;
mod plan_format;
mod queues;
mod rebalance;
mod report;
mod research;
mod simulate;
mod slips;
mod submit;
mod survive;
