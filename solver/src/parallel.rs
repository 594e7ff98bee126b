//! Shares work between threads where that pays.

use crate::model::Cluster;

/// Handing a task to another thread takes as long as a pass over about so many pods and nodes.
const WORTH_A_THREAD: usize = 2000;

/// Runs two tasks whose work grows with the cluster.
pub(crate) fn both<A: Send, B: Send>(
    cluster: &Cluster,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if cluster.pods.len() + cluster.nodes.len() < WORTH_A_THREAD { (a(), b()) } else { rayon::join(a, b) }
}
