//! Runs the real binary as a user would. It is one test program, since linking is slow.

mod commands;
mod config;
mod failures;
mod files;
mod harness;
#[cfg(unix)]
mod live;
mod manual;
mod plan_format;
mod rebalance;
mod report;
mod research;
mod slips;
mod submit;
