//! Why a step was not taken, and who puts such things into words.

use std::fmt;

use stowage_solver::model::{Cluster, Text, Warning};
use stowage_solver::{Explanation, Fault};

use crate::GATE;

/// The front end: it words the solver's findings, and shows what happens.
pub trait Voice {
    /// What is wrong with a step, without the pod's name.
    fn fault(&self, cluster: &Cluster, fault: &Fault) -> String;
    /// Why a pod stays pending, for its event and condition.
    fn refusal(&self, cluster: &Cluster, explanation: &Explanation) -> String;
    fn warn(&self, warning: &Warning);
    /// One line of progress.
    fn note(&self, message: &str);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Gone,
    /// A pod of that name exists, with another uid.
    Recreated,
    /// It comes from a manifest, and no such pod appeared.
    NotCreated,
    /// The pod is on this node, which the plan did not expect.
    Elsewhere(Text),
    UnknownNode(Text),
    /// The plan adds this node, and it is not there yet.
    NotAdded(Text),
    /// The verifier refuses the step, in the words of [`Voice::fault`].
    Invalid(String),
    /// The pod needs this from its own scheduler, and cannot be steered.
    NeedsScheduler(&'static str),
    /// The pod waits in the queue of the scheduler of this name.
    OtherScheduler(Text),
    /// It was handed to its own scheduler, which did not bind it.
    NotBound(String),
    /// Another member of its gang cannot be placed.
    Gang,
    /// The pods that it would make room for cannot be placed.
    Pointless,
    /// A disruption budget refused the eviction.
    Budget(String),
    /// The API server refused the request.
    Refused(String),
    /// The API server did not say whether the request took effect.
    Unanswered(String),
    /// The pod was evicted, but no replacement reached a node.
    NoReplacement(String),
    /// Its service is rolling out, lacks replicas, or has lately failed to start one.
    Unsettled(&'static str),
    /// It is its service's only ready replica, and this keeps its replacement from starting first.
    OnlyReplica(&'static str),
    /// Nothing would keep its replacement off the node that it leaves.
    NotSteerable,
    /// The move was taken back, and the pod runs where it did.
    Undone(String),
    /// The pod is gone, and its replacement did not become ready.
    NotReady(String),
    /// This pod stays on the node, so the move would free nothing.
    NodeKept(String),
    /// The work stopped before this step's turn.
    NotReached,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gone => write!(f, "stale: the pod is gone or being deleted"),
            Self::Recreated => write!(f, "stale: the pod was recreated, and has another uid"),
            Self::NotCreated => write!(f, "the pod does not exist yet; create its workload and apply again"),
            Self::Elsewhere(node) => write!(f, "stale: the pod is already on {node}"),
            Self::UnknownNode(node) => write!(f, "stale: there is no node {node}"),
            Self::NotAdded(node) => write!(f, "the plan adds node {node}, which does not exist yet"),
            Self::Invalid(fault) => write!(f, "stale: {fault}"),
            Self::NeedsScheduler(work) => write!(
                f,
                "its own scheduler must {work}: create the pod with the scheduling gate {GATE} and that \
                 scheduler's name"
            ),
            Self::OtherScheduler(name) => write!(
                f,
                "it waits in the queue of {name}: give it the scheduling gate {GATE}, or bind it past that \
                 queue with --take-over {name}"
            ),
            Self::NotBound(why) => write!(f, "steered, but {why}"),
            Self::Unsettled(why) => write!(f, "its service {why}"),
            Self::OnlyReplica(why) => {
                write!(f, "it is the only replica of its service, and {why}; --allow-downtime moves it")
            }
            Self::NotSteerable => write!(f, "it tolerates every taint, so its replacement cannot be steered"),
            Self::Undone(why) => write!(f, "left where it was, since {why}"),
            Self::NodeKept(pod) => write!(f, "its node cannot be freed, since {pod} stays there"),
            Self::Gang => write!(f, "held back, since not all of its gang can be placed"),
            Self::Pointless => write!(f, "none of the pods that it makes room for can be placed"),
            Self::Budget(message) => write!(f, "a disruption budget refused the eviction: {message}"),
            Self::Refused(message) => write!(f, "the API server refused: {message}"),
            Self::Unanswered(message) => write!(f, "the API server did not confirm it: {message}"),
            Self::NoReplacement(why) | Self::NotReady(why) => write!(f, "evicted, but {why}"),
            Self::NotReached => write!(f, "not reached"),
        }
    }
}
