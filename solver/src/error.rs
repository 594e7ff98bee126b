//! Why the solver gave no answer.

use crate::Fault;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster is inconsistent: {0}")]
    Inconsistent(&'static str),
    #[error("{what} is limited to {limit}, and the input has {found}")]
    Limit { what: &'static str, limit: usize, found: usize },
    /// The options do not suit the cluster.
    #[error("{0}")]
    Options(String),
    /// The verifier refused the solver's own plan, which is a defect in the solver.
    #[error("the plan failed its own verification and was withheld: {0:?}")]
    Unverified(Box<Fault>),
}
