//! `--live`, `apply` and `run`: against a mock API server, and against the real one of tools/kube-lab.
//!
//! Tests wait for conditions, never for a length of time, and stop whatever they start.

mod apply;
mod deploy;
mod lab;
mod mock;
mod moves;
mod objects;
mod reading;
mod run;
mod user;
mod writing;
