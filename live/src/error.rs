//! Why work on a cluster could not go on.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to a cluster: {0}")]
    Credentials(String),
    #[error("cannot {action}: {cause}")]
    Request { action: String, cause: String },
    /// The server kept dropping a list before its last page was read.
    #[error("the list of {0} expired before it was read to its end")]
    Expired(String),
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
    #[error("{holder} is moving pods, and holds the Lease {lease}; try again when it has finished")]
    Busy { holder: String, lease: String },
    #[error(transparent)]
    Ingest(#[from] stowage_ingest::Error),
    #[error(transparent)]
    Solver(#[from] stowage_solver::Error),
}
