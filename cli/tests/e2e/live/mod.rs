//! `--live`, `apply` and `run`: against a mock API server, and against the real one of tools/kube-lab.
//!
//! Tests wait for conditions, never for a length of time, and stop whatever they start.

mod apply;
mod availability;
mod chart;
mod deploy;
mod kubelet;
mod lab;
mod losses;
mod mock;
mod moves;
mod objects;
mod preemption;
mod queues;
mod reading;
mod run;
mod steering;
mod user;
mod writing;
