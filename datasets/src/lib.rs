//! Packing benchmarks for stowage.
//!
//! [`Instance`] reads the public bin packing formats and turns them into a cluster.
//! [`VectorClass`] generates the standard random instances, [`Synthetic`] generates Kubernetes
//! clusters, and [`Arrivals`] draws the workloads of the openb experiment. [`read_trace`] reads jobs with times.

mod arrivals;
mod error;
mod formats;
mod instance;
mod random;
mod synthetic;
mod traces;
mod vectors;

pub use arrivals::Arrivals;
pub use error::Error;
pub use formats::Format;
pub use instance::Instance;
pub use synthetic::{Burst, Rule, Scenario, Services, SingleRule, Synthetic};
pub use traces::{is_trace, read_trace};
pub use vectors::VectorClass;
